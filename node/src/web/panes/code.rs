//! Carried code as a diff, a page at a time.

use std::fmt::Write;

use askama::Template;
use hnode_core::handoffs::{CommitDiff, Diff, FileDiff, Luggage};
use hnode_protocol::Hash;

use super::Which;
use crate::{
    Error,
    web::{
        commands,
        pager::{Cuts, Pager},
        prose::plain,
        wording::{Wording, counted},
    },
};

/// The most lines of one file that are drawn together, and the most such pieces on a page.
const LINES: usize = 1000;
const PIECES: usize = 40;
/// What drawing a line costs beyond its text, in bytes of a page.
const LINE_COST: usize = 150;
/// The files that the index lists.
const INDEXED: usize = 2000;

#[derive(Template)]
#[template(path = "panes/code.html")]
pub(in crate::web) struct Code<'a> {
    which: &'a Which,
    offers: Offers<'a>,
    /// Without its commits.
    diff: Diff,
    /// Why there is no diff.
    problem: Option<String>,
    totals: String,
    version: Hash,
    /// Each file's link, its path, and how it changes.
    index: Vec<(String, String, String)>,
    unindexed: usize,
    pieces: Vec<Piece>,
    pager: Pager,
}

/// What the pane says and offers beside the diff.
pub(in crate::web) struct Offers<'a> {
    /// The page that it is on.
    pub path: &'static str,
    pub caption: &'static str,
    /// Every commit and file, one a line.
    pub listing: &'a str,
    /// The uncommitted files that can be taken out.
    pub removable: &'a [String],
    pub can_apply: bool,
    /// Whether `open` goes on to start an agent.
    pub starts_agent: bool,
}

/// Some lines of one file.
struct Piece {
    number: usize,
    /// The commit that begins here, or that goes on from the page before.
    commit: Option<CommitDiff>,
    /// Without its hunks. A commit may change none.
    file: Option<FileDiff>,
    /// Its index among those that can be taken out.
    removable: Option<usize>,
    is_continued: bool,
    html: String,
}

/// Where a piece lies.
struct Cut<'a> {
    commit: &'a CommitDiff,
    file: Option<&'a FileDiff>,
    lines: &'a [&'a str],
    before: &'a [&'a str],
}

impl<'a> Code<'a> {
    pub fn of(luggage: &Luggage, which: &'a Which, offers: Offers<'a>) -> Self {
        let (mut diff, problem) = match luggage.diff(which.folder()) {
            Ok(diff) => (diff, None),
            Err(error) => (Diff::default(), Some(Error::from(error).message)),
        };
        let commits = std::mem::take(&mut diff.commits);
        let files = || {
            commits.iter().flat_map(|commit| commit.files.iter().map(move |file| (commit, file)))
        };
        let lines = Vec::from_iter(
            files().map(|(_, file)| Vec::from_iter(file.hunks.split_terminator('\n'))),
        );
        let (mut all, mut of_file) = (Vec::new(), lines.iter());
        for commit in &commits {
            all.extend(commit.files.is_empty().then_some(Cut {
                commit,
                file: None,
                lines: &[],
                before: &[],
            }));
            for (file, lines) in commit.files.iter().zip(&mut of_file) {
                all.extend((0..lines.len().max(1)).step_by(LINES).map(|at| {
                    let (before, rest) = lines.split_at(at);
                    Cut { commit, file: Some(file), lines: &rest[..rest.len().min(LINES)], before }
                }));
            }
        }
        let size = |cut: &Cut| cut.lines.iter().map(|line| line.len() + LINE_COST).sum();
        let (cuts, pages) = (Cuts::new(all.iter().map(size), PIECES), which.pages(offers.path));
        let pager = cuts.pager(pages.clone(), "Parts", which.page);
        let starts = all.iter().enumerate().filter(|(_, cut)| cut.before.is_empty());
        let index = starts.filter_map(|(at, cut)| {
            let page = cuts.page_of(at);
            let elsewhere =
                if page == pager.page { String::new() } else { format!("{pages}{page}") };
            cut.file
                .map(|file| (format!("{elsewhere}#file-{at}"), file.path.clone(), file.wording()))
        });
        let pieces = pager.range.clone().map(|at| {
            let Cut { commit, file, lines, before } = all[at];
            let begins = at == pager.range.start || !std::ptr::eq(all[at - 1].commit, commit);
            let CommitDiff { id, author, message, .. } = commit;
            let (id, author, message) = (id.clone(), author.clone(), message.clone());
            Piece {
                number: at,
                removable: file
                    .filter(|_| id.is_empty())
                    .and_then(|file| offers.removable.iter().position(|it| *it == file.path)),
                commit: begins.then_some(CommitDiff { id, author, message, files: Vec::new() }),
                file: file.map(|it| FileDiff {
                    path: it.path.clone(),
                    notes: it.notes.clone(),
                    hunks: String::new(),
                    ..*it
                }),
                is_continued: !before.is_empty(),
                html: drawn(before, lines),
            }
        });
        let [added, removed] = [|it: &FileDiff| it.added, |it: &FileDiff| it.removed]
            .map(|lines| files().map(|(_, file)| lines(file)).sum::<usize>().wording());
        let paths = std::collections::HashSet::<_>::from_iter(files().map(|(_, file)| &file.path));
        let made = counted(commits.iter().filter(|it| !it.id.is_empty()).count(), "commit");
        Self {
            totals: format!("{made}, {}, +{added} −{removed}", counted(paths.len(), "file")),
            index: index.take(INDEXED).collect(),
            unindexed: lines.len().saturating_sub(INDEXED),
            pieces: pieces.collect(),
            version: luggage.code_version(),
            which,
            offers,
            diff,
            problem,
            pager,
        }
    }

    fn fetch_command(&self) -> String {
        hnode_core::os::SHELL.in_folder(self.which.folder().display(), "git fetch --all")
    }

    fn checkout(&self) -> String {
        self.diff.checkout.clone().unwrap_or_else(|| self.which.folder()).display().to_string()
    }

    fn open_command(&self) -> String {
        commands::hnode_in(self.checkout().as_ref(), &format!("open {:.12} --apply", self.which.id))
    }
}

impl Wording for FileDiff {
    fn wording(&self) -> String {
        let lines =
            (self.added + self.removed > 0).then(|| format!("+{} −{}", self.added, self.removed));
        Vec::from_iter(self.notes.iter().cloned().chain(lines)).join(", ")
    }
}

/// `lines` of a file's hunks, which follow `before`, each with its number in the old file and the new.
fn drawn(before: &[&str], lines: &[&str]) -> String {
    let (mut out, mut old, mut new) = (String::new(), 0usize, 0usize);
    for (at, line) in before.iter().chain(lines).enumerate() {
        let (class, steps) = match line.as_bytes().first() {
            Some(b'+') => ("added", (0, 1)),
            Some(b'-') => ("removed", (1, 0)),
            Some(b' ') => ("same", (1, 1)),
            _ => ("hunk", (0, 0)),
        };
        if line.starts_with("@@") {
            let start = |range: &str| range.get(1..)?.split(',').next()?.parse().ok();
            let mut starts = line.split(' ').skip(1).map(start);
            (old, new) =
                (starts.next().flatten().unwrap_or(0), starts.next().flatten().unwrap_or(0));
        }
        if at >= before.len() {
            let [left, right] = [(old, steps.0), (new, steps.1)]
                .map(|(number, step)| if step == 0 { String::new() } else { number.to_string() });
            // A line end of Windows is no hidden text, and every line may have one.
            let (text, end) = line.strip_suffix('\r').map_or((*line, ""), |text| (text, " crlf"));
            let text = plain(text);
            let _ = write!(
                out,
                "<div class=\"{class}{end}\" data-at=\"{left:>5}{right:>6}\">{text}</div>"
            );
        }
        (old, new) = (old.saturating_add(steps.0), new.saturating_add(steps.1));
    }
    out
}

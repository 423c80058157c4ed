//! Markdown as a brief: our own page after a person has edited it, or anybody's notes.
//!
//! 1. The text is cut into blocks at the headings that we know.
//! 2. Each block is read as prose, a list or a quotation.
//! 3. Text that fits nowhere joins the prose of a section, so none is lost.

use std::collections::HashMap;

use super::layout::{self, Label};
use super::markup::{decode, is_blank, take_code, uncited, uncode};
use super::{Brief, BriefError, Commit, FileEdit, MAX_BYTES, Prose, Provenance};

/// Marks and escapes make the text of a brief longer than its JSON, but never this much.
const MAX_TEXT_BYTES: usize = 8 * MAX_BYTES;

impl Brief {
    /// Reads back [`Brief::to_text`], edited or not. Any other text is taken as notes, whose title
    /// or first line is the task.
    pub fn from_text(text: &str) -> Result<Brief, BriefError> {
        let mut reading = Reading::of(text, true)?;
        let title = reading.title.take();
        let mut brief = reading.finish();
        let first = brief.prose.task.lines().next().filter(|_| title.is_none());
        let title = title.or(first.map(|line| line.trim().to_owned())).ok_or(BriefError::NoTask)?;
        brief.task.insert_str(0, &title);
        Ok(brief)
    }

    /// Reads notes that go with a task given apart from them. Their own title stays in the text.
    pub fn from_notes(task: &str, text: &str) -> Result<Brief, BriefError> {
        let mut brief = Reading::of(text, false)?.finish();
        brief.task.insert_str(0, task);
        Ok(brief)
    }
}

#[derive(Clone, Copy)]
struct Line<'a> {
    text: &'a str,
    /// Inside a code block of somebody's notes, where nothing is structure.
    fenced: bool,
}

/// What has been read so far. Values are still encoded, except where a field says otherwise.
#[derive(Default)]
struct Reading {
    /// Decoded.
    title: Option<String>,
    provenance: Option<Provenance>,
    facts: [Option<String>; 3],
    /// The first prompt is not repeated.
    as_turn_1: bool,
    in_appendix: bool,
    texts: HashMap<Label, String>,
    lists: HashMap<Label, Vec<String>>,
}

impl Reading {
    fn of(text: &str, titled: bool) -> Result<Reading, BriefError> {
        if text.len() > MAX_TEXT_BYTES {
            return Err(BriefError::TooLarge { size: text.len() });
        }
        let text = text.trim_start_matches('\u{feff}');
        // Our own page escapes what needs it, so a fence that an edit left open hides nothing.
        let ours = text.lines().take(20).any(|line| own_title(line).is_some());
        let mut reading = Reading::default();
        let (mut label, mut level, mut block) = (Label::Task, 0, Vec::new());
        let (mut fenced, mut head_seen) = (false, false);
        let mut lines = text.lines().peekable();
        while let Some(text) = lines.next() {
            let text = if ours || fenced { text } else { text.trim_end() };
            let fence = !ours && layout::is_fence(text);
            let line = Line { text, fenced: fenced || fence };
            fenced ^= fence;
            if line.fenced {
                block.push(line);
                continue;
            }
            let heading = layout::heading(text);
            let known = heading.and_then(|(depth, name)| Some((Label::named(name)?, depth)));
            let known = known.or_else(|| {
                let label = (!ours && line.bullet().is_none()).then(|| Label::named(text))??;
                let underlined = lines.next_if(|below| layout::is_underline(below)).is_some();
                (underlined || layout::is_caption(text)).then_some((label, 2))
            });
            let at_top = level == 0;
            if let Some(next) = known {
                reading.block(label, &std::mem::take(&mut block));
                (label, level) = next;
            } else if let Some(title) = title(text, ours, block.iter().all(|l| is_blank(l.text)))
                .filter(|_| at_top && titled && reading.title.is_none())
            {
                reading.title = Some(decode(title));
            } else if at_top && !head_seen && is_head(text) {
                head_seen = true;
            } else if let Some(found) = provenance(text).filter(|_| reading.provenance.is_none()) {
                reading.provenance = Some(found);
                reading.block(label, &std::mem::take(&mut block));
                label = Label::Task;
            } else if !label.is_prose() && heading.is_some_and(|(depth, _)| depth <= level) {
                reading.block(label, &std::mem::replace(&mut block, vec![line]));
                label = Label::Task;
            } else if label == Label::FirstPrompt && text.trim_end() == layout::AS_TURN_1 {
                reading.as_turn_1 = true;
            } else if !layout::is_placeholder(text) {
                block.push(line);
            }
        }
        reading.block(label, &block);
        Ok(reading)
    }

    fn block(&mut self, label: Label, lines: &[Line]) {
        self.in_appendix |= label == Label::Appendix;
        match label {
            Label::Task | Label::Excerpt | Label::Appendix => self.prose(Label::Task, lines),
            Label::Stands => self.prose(label, lines),
            Label::References => {
                let prose: Vec<_> = lines.iter().copied().filter(|line| !self.fact(line)).collect();
                self.prose(label, &prose);
            }
            Label::Decided | Label::Rejected | Label::Open => {
                let first = lines.iter().position(|line| line.bullet().is_some());
                let (prose, points) = lines.split_at(first.unwrap_or(lines.len()));
                self.prose(label, prose);
                self.list(label, points, None);
            }
            Label::Commits
            | Label::EarlierCommits
            | Label::Files
            | Label::MoreFiles
            | Label::Commands => {
                self.list(label, lines, Some(Label::References));
            }
            Label::TaskContinued
            | Label::FirstPrompt
            | Label::Summary
            | Label::User(_)
            | Label::Agent(_) => self.quote(label, lines),
            _ => self.list(label, lines, None),
        }
    }

    /// Takes a line such as "- Branch: `main`", unless that fact is known already.
    fn fact(&mut self, line: &Line) -> bool {
        layout::FACTS.iter().zip(&mut self.facts).any(|(name, fact)| {
            let value = line.text.strip_prefix(name).filter(|_| fact.is_none() && !line.fenced);
            value.map(|value| *fact = Some(value.trim_start().to_owned())).is_some()
        })
    }

    fn prose(&mut self, section: Label, lines: &[Line]) {
        let unescaped = trimmed(lines).iter().map(|line| {
            let escaped = |rest: &&str| {
                layout::looks_structural(rest, section)
                    || layout::is_fence(rest.trim_start_matches('\\'))
            };
            line.text.strip_prefix('\\').filter(escaped).unwrap_or(line.text)
        });
        let text = unescaped.collect::<Vec<_>>().join("\n");
        if !text.is_empty() {
            self.append(section, &text);
        }
    }

    /// Unmarked text becomes an item, or prose of `spill` where an item has to be code. In the
    /// appendix it is a note at the end of the file, and goes on the page.
    fn list(&mut self, label: Label, lines: &[Line], spill: Option<Label>) {
        let spill = if self.in_appendix { Some(Label::Task) } else { spill };
        let mut rest = trimmed(lines);
        while let Some((first, others)) = rest.split_first() {
            let marked = first.bullet();
            let continues = |line: &&Line| match marked {
                Some(_) => is_blank(line.text) || line.text.starts_with([' ', '\t']),
                None => line.bullet().is_none(),
            };
            let (item, after) = rest.split_at(1 + others.iter().take_while(continues).count());
            rest = after;
            if let (None, Some(section)) = (marked, spill) {
                self.prose(section, item);
                continue;
            }
            let mut text = marked.unwrap_or(first.text).to_owned();
            for line in trimmed(item).iter().skip(1) {
                text.extend(["\n", line.text.strip_prefix("  ").unwrap_or(line.text)]);
            }
            self.lists.entry(label).or_default().push(text);
        }
    }

    /// Text below a quotation is the editor's own, so it goes on the page and not into the turn.
    fn quote(&mut self, label: Label, lines: &[Line]) {
        let end = lines.iter().rposition(|line| line.text.starts_with('>'));
        let (quoted, below) = lines.split_at(end.map_or(lines.len(), |last| last + 1));
        let unquoted = trimmed(quoted).iter().map(|line| match line.text.strip_prefix('>') {
            Some(text) => text.strip_prefix(' ').unwrap_or(text),
            None => line.text,
        });
        self.append(label, &unquoted.collect::<Vec<_>>().join("\n"));
        self.prose(Label::Task, below);
    }

    fn append(&mut self, label: Label, more: &str) {
        let text = self.texts.entry(label).or_default();
        text.extend([if text.is_empty() { "" } else { "\n\n" }, more]);
    }

    /// The brief, whose task still lacks its first line.
    fn finish(self) -> Brief {
        let text = |label| self.texts.get(&label).map(|text| decode(text));
        let filled = |label| text(label).unwrap_or_default();
        // A long list is in two places.
        let items = |label| {
            let parts = match label {
                Label::Done => vec![Label::EarlierDone, label],
                Label::Commits => vec![Label::EarlierCommits, label],
                Label::Pending => vec![label, Label::MorePending],
                Label::Context => vec![label, Label::MoreContext],
                Label::Files => vec![label, Label::MoreFiles],
                _ => vec![label],
            };
            parts.into_iter().filter_map(|part| self.lists.get(&part)).flatten()
        };
        let strings = |label| items(label).map(|item| decode(item)).collect();
        let points = |label| items(label).map(|item| uncited(item)).collect();
        let turns = |side: fn(usize) -> Label| {
            let last = self.texts.keys().filter_map(|label| match *label {
                Label::User(turn) | Label::Agent(turn) if side(turn) == *label => Some(turn),
                _ => None,
            });
            (1..=last.max().unwrap_or(0)).map(|turn| filled(side(turn))).collect()
        };
        let [repository, branch, start_commit] =
            self.facts.each_ref().map(|fact| fact.as_deref().map(uncode).unwrap_or_default());
        Brief {
            task: text(Label::TaskContinued).map(|rest| format!("\n{rest}")).unwrap_or_default(),
            prose: Prose {
                task: filled(Label::Task),
                stands: filled(Label::Stands),
                decided: filled(Label::Decided),
                rejected: filled(Label::Rejected),
                open_questions: filled(Label::Open),
                references: filled(Label::References),
            },
            corrections: strings(Label::Corrections),
            constraints: strings(Label::Constraints),
            first_prompt: match filled(Label::FirstPrompt) {
                quoted if quoted.is_empty() && self.as_turn_1 => filled(Label::User(1)),
                quoted => quoted,
            },
            todo_done: strings(Label::Done),
            in_progress: strings(Label::InProgress),
            todo_open: strings(Label::Pending),
            verified: strings(Label::Verified),
            context: strings(Label::Context),
            next_steps: strings(Label::NextSteps),
            summary: filled(Label::Summary),
            decided: points(Label::Decided),
            rejected: points(Label::Rejected),
            open_questions: points(Label::Open),
            repository,
            branch,
            start_commit,
            commits: items(Label::Commits).map(|item| commit(item)).collect(),
            files: items(Label::Files).map(|item| file(item)).collect(),
            commands: items(Label::Commands).map(|item| uncode(item)).collect(),
            review: strings(Label::Review),
            user_messages: turns(Label::User),
            replies: turns(Label::Agent),
            provenance: self.provenance.clone().unwrap_or_default(),
        }
    }
}

impl<'a> Line<'a> {
    fn bullet(&self) -> Option<&'a str> {
        layout::bullet(self.text).filter(|_| !self.fenced)
    }
}

fn trimmed<'a, 'b>(lines: &'a [Line<'b>]) -> &'a [Line<'b>] {
    let filled = |line: &Line| !is_blank(line.text);
    match (lines.iter().position(filled), lines.iter().rposition(filled)) {
        (Some(first), Some(last)) => &lines[first..=last],
        _ => &[],
    }
}

fn own_title(line: &str) -> Option<&str> {
    let title = line.strip_prefix("# ")?.strip_prefix(layout::TITLE)?;
    Some(title.strip_prefix(' ').unwrap_or(title))
}

/// In notes, only a heading that comes `first` is the title.
fn title(line: &str, ours: bool, first: bool) -> Option<&str> {
    own_title(line).or(line.strip_prefix("# ").filter(|_| first && !ours).map(str::trim))
}

fn is_head(line: &str) -> bool {
    line.starts_with("From: ") && line.contains(" · To:")
}

fn commit(item: &str) -> Commit {
    let (sha, subject) = take_code(item).unwrap_or((String::new(), item));
    Commit { sha, subject: decode(subject.strip_prefix(' ').unwrap_or(subject)) }
}

fn file(item: &str) -> FileEdit {
    let counted = take_code(item).and_then(|(path, rest)| {
        let count = rest.trim().strip_prefix('(')?;
        let count = count.strip_suffix(" edits)").or(count.strip_suffix(" edit)"))?;
        Some(FileEdit { path, edits: count.parse().ok()? })
    });
    counted.unwrap_or_else(|| FileEdit { path: uncode(item), edits: 0 })
}

/// Reads the provenance line. One with anything else on it is left to be read as text.
fn provenance(line: &str) -> Option<Provenance> {
    let mut rest = line.strip_prefix(layout::PROVENANCE)?.trim_end();
    let mut found = Provenance::default();
    let mut clause = |name: &str| {
        let after = rest.strip_prefix(name)?;
        let (value, after) = match take_code(after) {
            Some(span) => span,
            None => {
                let (digits, after) =
                    after.split_at(after.bytes().take_while(u8::is_ascii_digit).count());
                (digits.to_owned(), after)
            }
        };
        let takes_value = name.ends_with(' ');
        rest = after.strip_prefix(layout::SEPARATOR).filter(|_| takes_value || value.is_empty())?;
        Some(value)
    };
    clause(layout::BY_SENDER).or_else(|| clause(layout::EXTRACTED));
    [found.writer, found.client, found.session, found.file] =
        layout::SOURCES.map(|name| clause(name).unwrap_or_default());
    found.stopped_midway = clause(layout::MIDWAY).is_some();
    found.unreadable = clause(layout::UNREADABLE).map_or(Some(0), |count| count.parse().ok())?;
    (rest == layout::UNCHECKED).then_some(found)
}

//! A brief from a session or from notes. [`writer`] says what to ask a model for, and checks its answer.

mod claims;
pub mod git;
mod origins;
mod own;
mod page;
pub(crate) mod paths;
mod quote;
mod results;
mod rulings;
pub mod terms;
#[cfg(test)]
mod tests;
mod wording;
mod workplace;
pub mod writer;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;
use std::{io, mem};

use hnode_protocol::brief::{Brief, FileEdit, MAX_BYTES, Provenance};
use hnode_secrets::Scanner;

use self::paths::Paths;
use self::quote::Clean;
pub use self::{origins::Origins, workplace::Workplace};

use crate::transcript::{Edit, Homes, Session, Transcript, Turn};
use crate::{Error, Result, shorten};

/// Earlier commands say little about where the work stands now.
const MAX_COMMANDS: usize = 200;
/// More than the page takes, with the plan and all that prompts point at.
const PAGE_BYTES: usize = 256 << 10;
/// Leaves room in a full brief for the writer's sections, redaction marks and a person's edits.
pub const DRAFT_BYTES: usize = MAX_BYTES - (512 << 10);

/// A brief that nobody has checked yet.
#[derive(Debug, Default)]
pub struct Drafted {
    /// It may hold secrets.
    pub brief: Brief,
    /// What the person should know about how the draft was made.
    pub notes: Vec<String>,
    /// Where the session's work is.
    pub workplace: Workplace,
    /// The turns that its parts came from.
    pub origins: Origins,
}

/// Drafts from `session`. With a blank `task`, the session's first prompt names the work. The page
/// quotes nothing that `secrets` finds, but the excerpt is left for the caller to check.
pub fn from_session(
    task: &str,
    homes: &Homes,
    session: &Session,
    secrets: &Scanner,
) -> Result<Drafted> {
    let mut transcript = Transcript::read(homes, session)?;
    let mut paths = Paths::new(session, &homes.user);
    let edits = transcript.work().flat_map(|(_, turn)| &turn.edits).map(|edit| edit.path.as_str());
    let workplace = Workplace::of(&mut paths, edits);
    let todos = |done| {
        let wanted = transcript.todos().iter().filter(|todo| todo.done == done);
        wanted.map(|todo| paths.scrub(todo.text.clone())).collect()
    };
    let ran = transcript
        .work()
        .flat_map(|(number, turn)| turn.commands.iter().map(move |it| (it, number)));
    let ran =
        ran.rev().take(MAX_COMMANDS).map(|(it, number)| (paths.scrub(it.clone()), vec![number]));
    let (commands, ran_in) = Vec::from_iter(ran).into_iter().rev().unzip();
    let (files, edited_in) = files(&transcript, &paths, session.cwd.is_empty()).into_iter().unzip();
    let mut brief = Brief {
        task: task.trim().into(),
        todo_done: todos(true),
        todo_open: todos(false),
        commands,
        files,
        commits: results::commits(&transcript),
        summary: paths.scrub(transcript.summary.take().unwrap_or_default()),
        branch: transcript.branch.take().unwrap_or_default(),
        start_commit: transcript.start_commit.take().unwrap_or_default(),
        repository: paths.project_name().into(),
        provenance: Provenance {
            client: session.reader.name().into(),
            session: session.id.clone(),
            stopped_midway: transcript.turns.last().is_some_and(|turn| turn.midway),
            unreadable: transcript.unreadable,
            ..Provenance::default()
        },
        ..Brief::default()
    };
    let began = || git::Repository::around(Path::new(&session.cwd));
    let repository = workplace.describe(&mut brief).or_else(began);
    if let Some(repository) = &repository {
        repository.complete(&mut brief, session, &transcript);
    }
    transcript.turns.last_mut().into_iter().for_each(Turn::close);
    brief.user_messages = transcript.turns.iter().map(|turn| turn.prompt.clone()).collect();
    brief.replies = transcript.turns.iter().map(|turn| paths.scrub(turn.reply())).collect();
    brief.first_prompt = brief.user_messages.first().cloned().unwrap_or_default();
    if brief.task.is_empty() {
        brief.task = brief.first_prompt.trim().lines().next().unwrap_or_default().trim().into();
        shorten(&mut brief.task, 300);
    }
    let mut notes = mem::take(&mut transcript.gaps);
    notes.extend(fit(&mut brief, DRAFT_BYTES - PAGE_BYTES));
    let checked_in = page::fill(&mut brief, &transcript, Clean { paths: &paths, secrets }, &notes);
    // This names a folder of this machine, so it stays off the page.
    notes.extend(repository.and_then(|it| it.refusal()));
    let mut origins = Origins::of(&brief, &transcript);
    (origins.commands, origins.files, origins.verified) = (ran_in, edited_in, checked_in);
    Ok(Drafted { brief, notes, workplace, origins })
}

/// Drafts from `notes`, which were read from `path`, for someone working in `cwd`.
pub fn from_notes(task: &str, notes: &str, path: &Path, cwd: &Path) -> Result<Drafted> {
    if notes.trim().is_empty() {
        return Err(Error::EmptyNotes(path.into()));
    }
    let mut brief = Brief::from_notes(task.trim(), notes)?;
    brief.provenance.file = path.file_name().unwrap_or_default().to_string_lossy().into();
    rulings::from_prose(&mut brief);
    let mut notes = Vec::new();
    if let Some(repository) = git::Repository::around(cwd) {
        repository.describe(&mut brief);
        notes.extend(repository.refusal());
    }
    Ok(Drafted { brief, notes, ..Drafted::default() })
}

/// The project's edited files with their turns, most edited first. A moved file keeps its count.
/// Where the project is `unknown`, a file has only its name: its folders may name a person.
fn files(transcript: &Transcript, paths: &Paths, unknown: bool) -> Vec<(FileEdit, Vec<usize>)> {
    let name = |path: &str| {
        let bare = || path.rsplit(['/', '\\']).next().filter(|_| unknown).map(String::from);
        paths.relative(path).or_else(bare)
    };
    let mut edited = BTreeMap::<String, (u32, Vec<usize>)>::new();
    for (number, turn) in transcript.work() {
        for Edit { path, from, .. } in &turn.edits {
            let earlier = from.as_ref().and_then(|from| edited.remove(&name(from)?));
            if let Some(path) = name(path) {
                let (edits, turns) = edited.entry(path).or_default();
                *edits += earlier.map_or(0, |it| it.0) + 1;
                turns.extend((turns.last() != Some(&number)).then_some(number));
            }
        }
    }
    let file = |(path, (edits, turns))| (FileEdit { path, edits }, turns);
    let mut files: Vec<_> = edited.into_iter().map(file).collect();
    files.sort_by_key(|(file, _)| Reverse(file.edits));
    files
}

/// Brings `brief` within `limit` bytes of JSON and says what that took. The longest replies are cut
/// first; typed messages only if they alone are too much.
fn fit(brief: &mut Brief, limit: usize) -> Option<String> {
    if json_size(brief) <= limit {
        return None;
    }
    shorten(&mut brief.summary, limit / 16);
    shorten(&mut brief.first_prompt, limit / 16);
    let caps = || std::iter::successors(Some(limit / 4), |&cap| (cap > 0).then_some(cap * 2 / 3));
    let mut cut = |texts: fn(&mut Brief) -> &mut Vec<String>| {
        caps().find(|&cap| {
            let longest = texts(brief).iter().map(String::len).max().unwrap_or(0);
            texts(brief).iter_mut().for_each(|text| shorten(text, cap));
            (longest > cap || cap == limit / 4) && json_size(brief) <= limit
        })
    };
    let outcome = match cut(|brief| &mut brief.replies) {
        Some(cap) => format!(
            "every typed message is kept, and the agent's replies are shortened to {cap} bytes"
        ),
        None => {
            let cap = cut(|brief| &mut brief.user_messages).unwrap_or(0);
            format!(
                "the agent's replies are left out, and typed messages are shortened to {cap} bytes"
            )
        }
    };
    Some(format!("The session is too long for one brief: {outcome}."))
}

fn json_size(brief: &Brief) -> usize {
    struct Count(usize);
    impl io::Write for Count {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut count = Count(0);
    serde_json::to_writer(&mut count, brief).map_or(usize::MAX, |()| count.0)
}

//! Agent clients' sessions: where they are, and what happened in them.
//!
//! Each client has one [`Reader`], which turns its private format into a stream of [`Event`]s.
//! Nothing here writes to a client's files.

mod bookmark;
mod calls;
mod checkouts;
mod claude;
mod codex;
mod copilot;
mod cursor;
mod document;
mod find;
mod folders;
mod gemini;
mod lines;
mod listing;
mod opencode;
mod opening;
mod rows;
mod shell;
mod turns;
mod unplaced;
mod vscode;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use checkouts::{checkouts, main_checkout, repository_name};
pub use find::{Homes, project_root, real_path};
pub use folders::Folder;
pub use listing::list;
pub use opening::Opening;
pub use rows::tail;
pub(crate) use turns::{Edit, Transcript, Turn};

use crate::text::between;
use crate::{Call, Outcome, Result, shorten};

/// Every client that can be read. A file is offered to them in this order.
const READERS: &[&dyn Reader] = &[
    &claude::Claude,
    &codex::Codex,
    &copilot::Copilot,
    &cursor::Cursor,
    &gemini::Gemini,
    &opencode::Opencode,
    &vscode::VsCode,
];

/// One client's way of keeping sessions.
pub trait Reader: Sync {
    /// The client's name in listings and JSON.
    fn name(&self) -> &'static str;

    /// The variables by which the client tells a command its session, best first.
    fn variables(&self) -> &'static [&'static str] {
        &[]
    }

    /// Whether each file holds one session for good and has its whole id in its path. Such files
    /// can be ruled out unopened; a database cannot.
    fn file_per_session(&self) -> bool {
        false
    }

    /// The files that may hold sessions of `project`, or of any project. Listing too many is harmless.
    fn files(&self, homes: &Homes, project: Option<&Path>) -> Vec<PathBuf>;

    /// The sessions in `file`, from as little of it as will do. Empty if its content is not this client's.
    fn sessions(&self, file: &Path) -> Vec<Session>;

    /// The folder that this row of a session's file says the main agent is in, if a session can move.
    fn folder_in(&self, _row: &str) -> Option<Folder> {
        None
    }

    /// Whether the session's file shows that its client has exited.
    fn has_ended(&self, _session: &Session) -> bool {
        false
    }

    /// Tells `sink` what happened, oldest first. [`Session::read`] calls it, and is what others call.
    fn read(&self, homes: &Homes, session: &Session, sink: &mut dyn Sink) -> Result<()>;
}

/// A session, as far as the head of its file tells.
#[derive(Clone)]
pub struct Session {
    /// Its client.
    pub reader: &'static dyn Reader,
    /// The client's id for it.
    pub id: String,
    /// The transcript or database that holds it.
    pub file: PathBuf,
    /// Where the client was started, as it wrote it: perhaps on another machine or system.
    pub cwd: String,
    /// The client recorded no folder, and `cwd` is the project in which its edits lie.
    pub cwd_inferred: bool,
    /// The client's version, or empty.
    pub version: String,
    /// When it began, in Unix seconds.
    pub started: Option<u64>,
    /// When it was last written to.
    pub modified: std::time::SystemTime,
    /// Started by another agent, not by a person.
    pub subagent: bool,
    /// A file in which drafting may note how far it has read, to go on from there the next time.
    pub bookmark: Option<PathBuf>,
}

impl Session {
    /// A main session last written when `file` was; the reader fills in what else it knows.
    fn new(reader: &'static dyn Reader, file: &Path, id: String, cwd: String) -> Self {
        let modified = find::modified(file);
        let file = file.to_owned();
        Self {
            reader,
            id,
            file,
            cwd,
            cwd_inferred: false,
            version: String::new(),
            started: None,
            modified,
            subagent: false,
            bookmark: None,
        }
    }
}

/// What happened in a session, in terms that all clients share.
#[derive(Debug, Serialize, Deserialize)]
pub enum Event {
    /// The user typed this. It starts a turn.
    Prompt(String),
    /// The agent said this. The last one in a turn is its closing reply.
    Reply(String),
    /// The agent called a tool or was interrupted, so its last words were not the end of its work.
    Working,
    /// The agent had finished, and goes on without a prompt: a hook or a notice woke it.
    Closed,
    /// The client summed up where the work stands.
    Recap(String),
    /// The client linked this pull request to the session.
    PullRequest(String),
    /// The agent put this question to the user. The answer is the next prompt.
    Asked(String),
    /// The next prompt may point at this: a `!` command with its output, or a selection.
    Shown(String),
    /// The user approved this plan.
    Plan(String),
    /// Commands run in this folder from now on. Empty for the one that the session began in.
    Folder(String),
    /// The agent started this shell command.
    Command(String),
    /// A call ended. Readers report other tools than the shell only if [`Sink::wants_output`].
    Called(Call),
    /// This file was changed. The path is absolute, or relative to the session's directory.
    Edit(String),
    /// A file got another path.
    Moved {
        /// The path that it had.
        from: String,
        /// The path that it has.
        to: String,
    },

    /// This branch is checked out.
    Branch(String),
    /// The commit that was checked out when the session began.
    StartCommit(String),
    /// The whole to-do list, as it now stands.
    Todos(Vec<Todo>),
    /// The history was compacted into this, which is empty if it cannot be read.
    Summary(String),
    /// The user went back.
    Rewind {
        /// How many turns still count, from the first.
        keep: usize,
    },
    /// Rows were skipped.
    Damaged {
        /// How many.
        rows: u64,
        /// The line of the first.
        first: u64,
    },
    /// A sentence saying what else could not be read.
    Gap(String),
}

/// An item of the agent's to-do list.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Todo {
    /// What is to be done.
    pub text: String,
    /// Whether it is ticked off.
    pub done: bool,
}

/// Takes a session's events.
pub trait Sink {
    /// Takes the next event.
    fn push(&mut self, event: Event);

    /// Tool output is most of a transcript's bytes, and a brief needs little of it.
    fn wants_output(&self) -> bool {
        false
    }

    /// Whether history is wanted even where finding it means searching other sessions.
    fn wants_all(&self) -> bool {
        true
    }

    /// Whether the reader may stop.
    fn has_enough(&self) -> bool {
        false
    }

    /// Itself, if it is the one sink that a bookmark can hold.
    fn as_transcript(&mut self) -> Option<&mut Transcript> {
        None
    }
}

/// The Unix time of an RFC 3339 timestamp.
fn unix_time(timestamp: &str) -> Option<u64> {
    timestamp.parse::<jiff::Timestamp>().ok()?.as_second().try_into().ok()
}

/// A short stand-in for an id or a path, so that remembering millions of them costs little.
fn fingerprint(value: impl std::hash::Hash) -> u64 {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

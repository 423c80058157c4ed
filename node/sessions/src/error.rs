//! Why no brief could be made.

use std::{io, path::PathBuf};

use hnode_protocol::brief::BriefError;

/// The result of finding or reading a session.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A session that cannot be found or read.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum Error {
    #[error("no agent session was found for {}", .project.display())]
    NoneInProject { project: PathBuf },
    #[error("no session or transcript file is named {0:?}")]
    NoneNamed(String),
    #[error("{count} sessions match {name:?}; give more of the id")]
    Ambiguous { name: String, count: usize },
    #[error("{} is not a readable transcript ({})", .file.display(), .clients.join(", "))]
    NotATranscript { file: PathBuf, clients: Vec<&'static str> },
    #[error("{}, from {client}, cannot be read: {source}", .file.display())]
    Database { file: PathBuf, client: String, source: Box<rusqlite::Error> },
    #[error("no typed message was recognised in {}, written by {client}: {}", .file.display(), match .subagent {
        true => "it is a sub-agent's; name the session that started it",
        false => "the session is empty, or its format is newer than this hnode",
    })]
    NothingTyped { file: PathBuf, client: String, subagent: bool },
    #[error("{} is empty", .0.display())]
    EmptyNotes(PathBuf),
    #[error("`{writer}` did not answer with the sections of a brief")]
    NoSections { writer: String },
    #[error(transparent)]
    Brief(#[from] BriefError),
    #[error("{}: {}", .0.display(), .1)]
    File(PathBuf, #[source] io::Error),
}

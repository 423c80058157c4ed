//! Coding agents' sessions: where they are, what happened in them, and the brief that they make.
//!
//! A [`Reader`] turns one client's transcript into [`Event`]s, and [`from_session`] makes a brief of
//! those. Nothing here uses a node's store, the network or a model.

#![forbid(unsafe_code)]

mod brief;
mod call;
mod commands;
mod error;
mod text;
mod transcript;

pub use brief::{
    DRAFT_BYTES, Drafted, Origins, Workplace, from_notes, from_session,
    git::{Repository, remote_name},
    paths::Paths,
    terms, writer,
};
pub use call::{Call, Outcome};
pub use commands::{hides_failure, only_looks};
pub use error::{Error, Result};
pub use text::{shorten, without_colours};
pub use transcript::{
    Event, Folder, Homes, Opening, Reader, Session, Sink, Todo, checkouts, list, main_checkout,
    project_root, real_path, repository_name, tail,
};

/// How the notice begins with which hnode wakes a session. Codex records it as its user's words.
pub const WAKE_NOTICE: &str = "[hnode wake-up]";

/// A transcript that the real Claude Code wrote, for demonstrations.
pub const SAMPLE: &str = include_str!("../samples/claude/session.jsonl");

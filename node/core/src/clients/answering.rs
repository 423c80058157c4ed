//! A turn in which a client answers somebody else's call.

use std::path::PathBuf;

use super::{Agent, INPUT_FOLLOWS, claude, codex};
use crate::{error::Result, os::prose_for};

/// What a client is to answer, and what it may see as it does.
pub(crate) struct Answering {
    pub system: &'static str,
    pub input: String,
    /// Where it works. It can read nothing outside this, and without `can_read` nothing at all.
    pub dir: PathBuf,
    pub can_read: bool,
    pub hidden: PathBuf,
    pub memory: Memory,
}

/// Whether a turn is part of a session.
pub(crate) enum Memory {
    None,
    /// With the earlier session, if there was one. The client may have deleted it since.
    Kept(Option<String>),
}

impl Agent {
    /// Has the client `say` its answer, in pieces if it `is_streamed`. Returns the session, if it is kept.
    pub(crate) async fn answer(
        self,
        mut turn: Answering,
        is_streamed: bool,
        say: impl FnMut(&str),
    ) -> Result<Option<String>> {
        turn.input.insert_str(0, INPUT_FOLLOWS);
        let system = prose_for(&self.program()?, turn.system).to_string();
        match self {
            Self::Claude => claude::answer(turn, &system, is_streamed, say).await,
            Self::Codex => codex::answer(turn, &system, say).await,
        }
    }

    /// Starts a turn with `notice` in an idle session of Codex.
    pub async fn wake_codex(thread: &str, notice: &str) -> Result<()> {
        codex::queue(thread, notice).await
    }
}

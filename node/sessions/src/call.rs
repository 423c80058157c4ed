//! A tool call and its outcome, whichever client made it.

use serde::{Deserialize, Serialize};

/// A tool call that has ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    /// The client's name for the tool, or [`Call::SHELL`].
    pub tool: String,
    /// The command, or the arguments as JSON.
    pub input: String,
    /// How the client says that it ended.
    pub outcome: Outcome,
    /// What it printed.
    pub output: String,
}

impl Call {
    /// Every client's tool for running commands.
    pub const SHELL: &str = "shell";
}

/// How a tool call ended. A command's is that of its last pipeline, and may hide a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    /// Without an error.
    Succeeded,
    /// With an error, and perhaps this exit status.
    Failed(Option<i64>),
    /// The user or a rule did not let it run.
    Refused,
    /// It was interrupted or left running, or the client does not record results.
    Unknown,
}

impl Outcome {
    pub(crate) fn of_status(status: i64) -> Self {
        if status == 0 { Self::Succeeded } else { Self::Failed(Some(status)) }
    }
}

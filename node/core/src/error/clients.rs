//! Failures to start or to set up an agent client or another program.

use std::{io, path::PathBuf};

/// `agent` and `client` are the names that those go by on a command line.
#[derive(Debug, thiserror::Error)]
pub enum AgentError {
    #[error("cannot run {program}: {source}")]
    CannotRun { program: String, source: io::Error },
    #[error("`{agent}` is not on PATH")]
    Missing { agent: &'static str, package: &'static str },
    #[error("`{agent}` did not finish in {seconds} s; HNODE_AGENT_TIMEOUT sets that limit")]
    TimedOut { agent: &'static str, seconds: u64 },
    /// `login` is the client's own command that says whether it is logged in.
    #[error("`{agent}` failed: {reason}")]
    Failed { agent: &'static str, reason: String, login: &'static str },
    /// `oldest` is the release in which the limits on a first turn were tested.
    #[error(
        "hnode can confine the first turn of `{agent}` only in version {}.{}.{} or a later {}.x, \
         and this one says {found:?}",
        .oldest[0], .oldest[1], .oldest[2], .oldest[0]
    )]
    UntestedVersion { agent: &'static str, package: &'static str, found: String, oldest: [u32; 3] },
    #[error(
        "`{agent}` can read all of the folder that it works in, and {} holds this node's keys",
        .dir.display()
    )]
    KeysInReach { agent: &'static str, dir: PathBuf },
    #[error("HNODE_AGENT_TIMEOUT must be a number of seconds")]
    BadTimeout,
    #[error("{} is not a Unicode path", .0.display())]
    BadPath(PathBuf),
    #[error("{file}: {why}. Nothing was changed; mend that file first")]
    BadSettings { client: &'static str, file: String, why: String },
    #[error("another program changed {} meanwhile, so nothing was changed", .0.display())]
    ChangedMeanwhile(PathBuf),
    #[error("{client} was set up for a node in {}, which is no longer there", .home.display())]
    NodeGone { client: &'static str, home: PathBuf },
    #[error("none of Claude Code, Codex, Cursor and VS Code is on PATH or has settings here")]
    NoClient,
    #[error("the plugin runs `hnode`, which is not on PATH")]
    PluginWithoutProgram { client: &'static str },
    #[error("missing, out of date or for another node: {}", .parts.join(", "))]
    Stale { client: &'static str, parts: Vec<&'static str> },
}

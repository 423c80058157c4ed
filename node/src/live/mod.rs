//! Live calls: `input()` and EXEC.
//!
//! On the serving side, `stream` reads and verifies a call, `desk` judges it by the trust table,
//! and `run` starts what was allowed. On the calling side, `line` finds a way to the peer.

mod desk;
mod line;
#[cfg(test)]
pub(crate) mod model;
mod rate;
mod run;
pub(crate) mod service;
mod stream;

use std::num::{NonZeroU16, NonZeroU32};

pub(crate) use desk::Desk;
pub(crate) use line::Line;
pub use run::Responder;
use serde::Deserialize;

/// The `[live]` table of `config.toml`.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    /// Responders and commands that run at once. Further calls wait their turn.
    pub concurrency: NonZeroU16,
    /// What one caller may ask in a minute, all at once if it likes.
    pub calls_per_minute: NonZeroU32,
    /// The time that a responder or a command gets, in seconds.
    pub seconds: NonZeroU32,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            concurrency: const { NonZeroU16::new(4).unwrap() },
            calls_per_minute: const { NonZeroU32::new(120).unwrap() },
            seconds: const { NonZeroU32::new(300).unwrap() },
        }
    }
}

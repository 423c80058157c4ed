//! What a client tells its hooks.

use std::path::{Path, PathBuf};

use serde::Deserialize;

/// What a client passes to its hooks.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Hook {
    /// As the client spells it. [`Hook::is`] compares it.
    pub hook_event_name: String,
    pub session_id: String,
    /// Cursor's name for the session.
    pub conversation_id: String,
    /// Why a session starts: `startup`, `resume`, `compact` and so on.
    pub source: Option<String>,
    pub transcript_path: Option<String>,
    pub cwd: Option<PathBuf>,
    /// Cursor's name for the project's folders.
    pub workspace_roots: Option<Vec<PathBuf>>,
}

impl Hook {
    /// Whether this is the event `name`, which Cursor spells with a small first letter.
    pub fn is(&self, name: &str) -> bool {
        self.hook_event_name.eq_ignore_ascii_case(name)
    }

    /// The folder that the session works in. Cursor runs a user's hooks in its own.
    pub(super) fn folder(&self) -> &Path {
        self.workspace_roots
            .iter()
            .flatten()
            .chain(&self.cwd)
            .next()
            .map_or(Path::new("."), PathBuf::as_path)
    }

    pub(super) fn session(&self) -> &str {
        if self.session_id.is_empty() { &self.conversation_id } else { &self.session_id }
    }
}

/// A moment in a session's life, as a hook reports it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Moment {
    Started,
    Resumed,
    Working,
    BeforeCompaction,
    AfterCompaction,
    Ended,
}

impl Moment {
    pub fn of(hook: &Hook) -> Option<Self> {
        let event = hook.hook_event_name.to_ascii_lowercase();
        Some(match (event.as_str(), hook.source.as_deref()) {
            ("sessionstart", Some("compact")) => Self::AfterCompaction,
            ("sessionstart", Some("resume" | "fork")) => Self::Resumed,
            ("sessionstart", _) => Self::Started,
            ("userpromptsubmit" | "posttooluse", _) => Self::Working,
            ("precompact", _) => Self::BeforeCompaction,
            ("sessionend", _) => Self::Ended,
            _ => return None,
        })
    }
}

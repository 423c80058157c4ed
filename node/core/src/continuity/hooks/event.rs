//! What a client tells its hooks.

use std::{
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use encoding_rs_io::DecodeReaderBytes;
use hnode_sessions::WAKE_NOTICE;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::error::Result;

/// What may come before the JSON. Cursor on Windows puts one or two byte order marks there.
const MAX_LEAD: u64 = 1024;

/// What a client passes to its hooks.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Hook {
    /// As the client spells it.
    pub hook_event_name: String,
    /// The tool that is to run, or has run.
    pub tool_name: Option<String>,
    session_id: Option<String>,
    /// Cursor's name for the session.
    conversation_id: Option<String>,
    /// Names the sub-agent that the event is of.
    agent_id: Option<String>,
    /// Why a session starts: `startup`, `resume`, `compact` and so on.
    source: Option<String>,
    pub(super) transcript_path: Option<String>,
    /// At the end of a turn. It is left as JSON, where half an emoji does no harm.
    pub(super) last_assistant_message: Option<Box<RawValue>>,
    /// What starts a turn, left as JSON likewise.
    prompt: Option<Box<RawValue>>,
    /// Only Codex sends one.
    turn_id: Option<String>,
    cwd: Option<PathBuf>,
    /// Cursor's name for the project's folders.
    workspace_roots: Option<Vec<PathBuf>>,
    /// Copilot CLI and VS Code send one. Claude Code and Codex do not.
    pub(super) timestamp: Option<Value>,
}

/// Where a client looks for the text in a hook's answer.
#[derive(Debug, Clone, Copy)]
pub enum Dialect {
    /// Claude Code and Codex.
    Claude,
    /// Copilot CLI and VS Code, which share their hooks.
    Copilot,
    Cursor,
}

/// A moment in a session's life, as a hook reports it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    Started,
    Resumed,
    Working,
    TurnOver,
    BeforeCompaction,
    AfterCompaction,
    Ended,
}

impl Hook {
    /// Reads one event, and does not wait for the end of `input`. That may hold a tool's whole
    /// output, which is skipped without being kept.
    pub fn read(input: impl Read) -> Result<Self> {
        let mut input = BufReader::new(DecodeReaderBytes::new(input));
        input.by_ref().take(MAX_LEAD).skip_until(b'{')?;
        Ok(Self::deserialize(&mut serde_json::Deserializer::from_reader(b"{".chain(input)))?)
    }

    pub fn moment(&self) -> Option<Moment> {
        let event = self.hook_event_name.to_ascii_lowercase();
        Some(match (event.as_str(), self.source.as_deref()) {
            ("sessionstart", Some("compact")) => Moment::AfterCompaction,
            ("sessionstart", Some("resume" | "fork")) => Moment::Resumed,
            ("sessionstart", _) => Moment::Started,
            ("userpromptsubmit" | "posttooluse", _) => Moment::Working,
            ("stop", _) => Moment::TurnOver,
            ("precompact", _) => Moment::BeforeCompaction,
            ("sessionend", _) => Moment::Ended,
            _ => return None,
        })
    }

    pub fn dialect(&self) -> Dialect {
        match (self.hook_event_name.starts_with(char::is_lowercase), &self.timestamp) {
            (true, _) => Dialect::Cursor,
            (false, Some(_)) => Dialect::Copilot,
            (false, None) => Dialect::Claude,
        }
    }

    /// Whether an answer at `moment` reaches the agent that talks to the user.
    pub(super) fn is_heard(&self, moment: Moment) -> bool {
        !matches!(moment, Moment::TurnOver | Moment::BeforeCompaction | Moment::Ended)
            && self.is_main()
    }

    /// Whether a turn of Codex has just ended.
    pub fn leaves_codex_idle(&self) -> bool {
        self.moment() == Some(Moment::TurnOver) && self.turn_id.is_some() && self.is_main()
    }

    /// Whether its user has typed. A wake-up comes as a prompt too, and so does the end of a task
    /// that Claude Code ran in the background.
    pub(super) fn is_typed(&self) -> bool {
        let is_notice =
            |json: &str| json.contains(WAKE_NOTICE) || json.starts_with("\"<task-notification>");
        self.prompt.as_ref().is_some_and(|prompt| !is_notice(prompt.get()))
    }

    /// Whether it is of the agent that talks to the user.
    pub(super) fn is_main(&self) -> bool {
        self.agent_id.as_ref().is_none_or(String::is_empty)
    }

    /// The folder that the session works in. Cursor runs a user's hooks in its own.
    pub(super) fn folder(&self) -> &Path {
        let mut named = self.workspace_roots.iter().flatten().chain(&self.cwd);
        let folder = named.find(|it| it != &Path::new("")).map_or(Path::new("."), PathBuf::as_path);
        // Cursor on Windows writes `/c:/…`. Elsewhere, what follows the first slash is relative.
        let drive = folder.to_str().and_then(|it| it.strip_prefix('/')).map(Path::new);
        drive.filter(|it| it.is_absolute()).unwrap_or(folder)
    }

    pub fn session(&self) -> &str {
        let mut ids = self.session_id.iter().chain(&self.conversation_id);
        ids.find(|id| !id.is_empty()).map_or("", String::as_str)
    }
}

//! Gemini CLI: `~/.gemini/tmp/<project>/chats/session-*.jsonl`, as version 0.72 writes it.
//!
//! The first row describes the session. A message is written again, under the same id, each time
//! that it grows. `$patch` rows trim what the model is shown, not what happened, so they are skipped.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::calls::{Calls, items, string};
use super::find::{entries, file_name};
use super::rows::{self, Row};
use super::{
    Event, Homes, Outcome, Reader, Session, Sink, between, fingerprint, project_root, unix_time,
};
use crate::Result;

/// How the rows begin that the client writes in the user's name.
const INJECTED: [&str; 3] =
    ["<session_context>", "<hook_context>", "I ran the following shell command:"];
/// What follows a prompt that names a file with `@`.
const ATTACHED: &str = "\n--- Content from referenced files ---";

pub(super) struct Gemini;

impl Reader for Gemini {
    fn name(&self) -> &'static str {
        "gemini"
    }

    fn files(&self, homes: &Homes, project: Option<&Path>) -> Vec<PathBuf> {
        let wanted = |folder: &PathBuf| {
            project.is_none_or(|root| {
                directory(folder).is_some_and(|dir| project_root(dir.as_ref()) == root)
            })
        };
        let projects = entries(&homes.gemini.join("tmp")).filter(wanted);
        let chats = projects.flat_map(|folder| entries(&folder.join("chats")));
        chats.filter(|file| file_name(file).ends_with(".jsonl")).collect()
    }

    fn sessions(&self, file: &Path) -> Vec<Session> {
        let first = rows::head(file, |row| serde_json::from_str::<Value>(row).ok());
        let Some(first) = first.filter(|row| row["projectHash"].is_string()) else {
            return Vec::new();
        };
        // A copy that was taken out of its folder still names the directory in its opening context.
        let named =
            |row: &str| between(row, r"**Workspace Directories:**\n  - ", r"\n").map(str::to_owned);
        let cwd = file.ancestors().nth(2).and_then(directory).or_else(|| rows::head(file, named));
        vec![Session {
            started: unix_time(string(&first["startTime"])),
            subagent: first["kind"] == "subagent",
            ..Session::new(
                &Gemini,
                file,
                string(&first["sessionId"]).into(),
                cwd.unwrap_or_default(),
            )
        }]
    }

    fn read(&self, _: &Homes, session: &Session, sink: &mut dyn Sink) -> Result<()> {
        let mut chat = Chat::default();
        rows::each(&session.file, sink, |row, sink| {
            let Ok(row) = serde_json::from_str::<Value>(row) else { return Row::Damaged };
            chat.take(&row, sink);
            Row::Taken
        })
    }
}

/// The directory that a folder under `tmp` stands for.
fn directory(project: &Path) -> Option<String> {
    Some(std::fs::read_to_string(project.join(".project_root")).ok()?.trim().to_owned())
}

#[derive(Default)]
struct Chat {
    calls: Calls,
    turns: usize,
    /// How many turns came before each message.
    messages: HashMap<u64, usize>,
    finished_calls: HashSet<u64>,
    /// After a summary, the messages that it spares are written again under new ids.
    repeating: bool,
}

impl Chat {
    fn take(&mut self, row: &Value, sink: &mut dyn Sink) {
        if row["$patch"].is_object()
            || row["$set"]["messages"].is_array()
            || row["model"].is_string()
        {
            self.repeating = false;
        }
        if let Some(id) = row["$rewindTo"].as_str()
            && let Some(&keep) = self.messages.get(&fingerprint(id))
        {
            self.turns = keep;
            sink.push(Event::Rewind { keep });
        }
        let Some(id) = row["id"].as_str().map(fingerprint) else { return };
        if !self.messages.contains_key(&id) {
            let text = text_of(row.get("displayContent").unwrap_or(&row["content"]));
            let turns = self.turns;
            if !self.repeating && !text.trim().is_empty() {
                self.said(string(&row["type"]), &text, sink);
            }
            self.messages.insert(id, turns);
        }
        for call in items(&row["toolCalls"]) {
            let status = string(&call["status"]);
            if !["success", "error", "cancelled"].contains(&status) {
                sink.push(Event::Working);
            } else if self.finished_calls.insert(fingerprint((id, string(&call["id"])))) {
                let output = string(&call["result"][0]["functionResponse"]["response"]["output"]);
                let output = output.replacen("Output: ", "", 1);
                let outcome =
                    if status == "success" { Outcome::Succeeded } else { Outcome::Failed(None) };
                self.calls.take(string(&call["name"]), &call["args"], outcome, &output, sink);
            }
        }
    }

    fn said(&mut self, author: &str, text: &str, sink: &mut dyn Sink) {
        let start = text.trim_start();
        let summary = between(text, "<state_snapshot>", "</state_snapshot>");
        match (author, summary.filter(|_| start.starts_with(['<', '`']))) {
            ("gemini", _) => sink.push(Event::Reply(text.to_owned())),
            ("user", Some(summary)) => {
                self.repeating = true;
                sink.push(Event::Summary(summary.trim().to_owned()));
            }
            ("user", None) if !INJECTED.iter().any(|opening| start.starts_with(opening)) => {
                self.turns += 1;
                sink.push(Event::Prompt(text.split(ATTACHED).next().unwrap_or(text).to_owned()));
            }
            _ => {}
        }
    }
}

/// A message's text, which is a string or a list of parts.
fn text_of(content: &Value) -> String {
    let parts = items(content).iter().filter(|part| part["thought"] != true);
    parts.map(|part| string(&part["text"])).chain(content.as_str()).collect()
}

//! GitHub Copilot CLI: `~/.copilot/session-state/<id>/events.jsonl`, as version 1.0.102 writes it.
//!
//! A rewind cuts the file short. The to-do list is a table in `session.db`, beside it.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags};
use serde_json::Value;

use super::calls::{Calls, answered, exited, field, is_shell, items, ran, shown, string, tell};
use super::find::entries;
use super::rows::{self, Row};
use super::{Event, Homes, Outcome, Reader, Session, Sink, Todo, unix_time};
use crate::Result;

const EVENTS: &str = "events.jsonl";

pub(super) struct Copilot;

impl Reader for Copilot {
    fn name(&self) -> &'static str {
        "copilot"
    }

    fn variables(&self) -> &'static [&'static str] {
        &["COPILOT_AGENT_SESSION_ID"]
    }

    fn file_per_session(&self) -> bool {
        true
    }

    fn files(&self, homes: &Homes, _: Option<&Path>) -> Vec<PathBuf> {
        // Older versions gave a session no folder of its own.
        let file =
            |path: PathBuf| if path.extension().is_some() { path } else { path.join(EVENTS) };
        entries(&homes.copilot.join("session-state")).map(file).collect()
    }

    fn sessions(&self, file: &Path) -> Vec<Session> {
        let first = rows::head(file, |row| serde_json::from_str::<Value>(row).ok());
        let Some(first) = first.filter(|row| row["type"] == "session.start") else {
            return Vec::new();
        };
        let data = &first["data"];
        let noted = || {
            let note = std::fs::read_to_string(beside(file, "workspace.yaml")?).ok()?;
            let cwd = note.lines().find_map(|line| line.strip_prefix("cwd: "))?;
            Some(serde_json::from_str(cwd).unwrap_or_else(|_| cwd.trim_matches('\'').into()))
        };
        let cwd = data["context"]["cwd"].as_str().map(String::from).or_else(noted);
        vec![Session {
            version: string(&data["copilotVersion"]).into(),
            started: unix_time(string(&first["timestamp"])),
            ..Session::new(
                &Copilot,
                file,
                string(&data["sessionId"]).into(),
                cwd.unwrap_or_default(),
            )
        }]
    }

    fn has_ended(&self, session: &Session) -> bool {
        rows::last(&session.file)
            .is_some_and(|row| row.starts_with(r#"{"type":"session.shutdown""#))
    }

    fn read(&self, _: &Homes, session: &Session, sink: &mut dyn Sink) -> Result<()> {
        let mut log = Log {
            calls: Calls::new(session),
            started: BTreeMap::new(),
            running: HashMap::new(),
            ended: Vec::new(),
            plan: String::new(),
        };
        rows::each(&session.file, sink, |row, sink| {
            let Ok(row) = serde_json::from_str::<Value>(row) else { return Row::Damaged };
            log.take(&row, sink);
            Row::Taken
        })?;
        log.settle(sink);
        log.calls.end(sink);
        if let Some(Ok(todos)) = beside(&session.file, "session.db").map(|file| todos(&file))
            && !todos.is_empty()
        {
            sink.push(Event::Todos(todos));
        }
        Ok(())
    }
}

/// The file `name` of the session whose events are in `file`.
fn beside(file: &Path, name: &str) -> Option<PathBuf> {
    file.ends_with(EVENTS).then(|| file.with_file_name(name))
}

fn todos(file: &Path) -> rusqlite::Result<Vec<Todo>> {
    let database = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let mut query = database.prepare("SELECT title, status IS 'done' FROM todos ORDER BY rowid")?;
    query.query_map([], |row| Ok(Todo { text: row.get(0)?, done: row.get(1)? }))?.collect()
}

struct Log {
    calls: Calls,
    /// The tool and arguments of each call that has not ended.
    started: BTreeMap<String, (String, Value)>,
    /// The commands that run in the background, by their shells' ids.
    running: HashMap<String, String>,
    /// Those that have ended, with their exit status, and whose output the agent has not read.
    ended: Vec<(String, Option<i64>)>,
    /// The whole text of the plan last put to the user.
    plan: String,
}

impl Log {
    fn take(&mut self, row: &Value, sink: &mut dyn Sink) {
        let data = &row["data"];
        let kind = string(&row["type"]);
        if row["agentId"].is_string() || data["parentToolCallId"].is_string() {
            // Of all that a sub-agent does, only the user's reason for a refusal is the user's.
            return tell(Event::Prompt, reason(data), sink);
        }
        match kind {
            "session.start" | "session.resume" | "session.context_changed" => {
                let context = data.get("context").unwrap_or(data);
                tell(Event::Branch, string(&context["branch"]), sink);
                tell(Event::StartCommit, string(&context["headCommit"]), sink);
            }
            "user.message" => typed(data, sink),
            "assistant.message" if !string(&data["content"]).trim().is_empty() => {
                self.settle(sink);
                tell(Event::Reply, string(&data["content"]), sink);
            }
            "session.task_complete" => tell(Event::Reply, string(&data["summary"]), sink),
            "session.compaction_complete" => {
                tell(Event::Summary, string(&data["summaryContent"]), sink)
            }
            "abort" | "session.error" => sink.push(Event::Working),
            "human_response.recorded" => {
                self.plan = string(&data["response"]["planContent"]).into()
            }
            "system.notification" if data["kind"]["type"] == "shell_completed" => {
                let about = &data["kind"];
                self.ended.push((string(&about["shellId"]).into(), about["exitCode"].as_i64()));
            }
            "tool.execution_start" | "tool.user_requested" => {
                let (name, input) = (string(&data["toolName"]), &data["arguments"]);
                if kind == "tool.execution_start" {
                    sink.push(Event::Working);
                    if is_shell(name) {
                        tell(Event::Command, string(&input["command"]), sink);
                    }
                }
                self.started
                    .insert(string(&data["toolCallId"]).into(), (name.into(), input.clone()));
            }
            "tool.execution_complete" => {
                if let Some((name, input)) = self.started.remove(string(&data["toolCallId"])) {
                    self.call(&name, &input, data, sink);
                    tell(Event::Prompt, reason(data), sink);
                }
            }
            _ => {}
        }
    }

    fn call(&mut self, name: &str, input: &Value, end: &Value, sink: &mut dyn Sink) {
        let text = end["result"]["content"].as_str().unwrap_or(string(&end["error"]["message"]));
        let command = string(&input["command"]);
        if end["isUserRequested"] == true {
            return sink.push(shown(command, text));
        }
        let outcome = match string(&end["error"]["code"]) {
            "denied" | "rejected" => Outcome::Refused,
            _ if end["success"] == false => Outcome::Failed(None),
            _ => Outcome::Succeeded,
        };
        let (output, remark) = split_remark(text);
        let status = remark.rsplit_once("exit code ").and_then(|it| it.1.parse().ok());
        let status = end["shellExecution"]["exitCode"].as_i64().or(status);
        if is_shell(name) {
            if status.is_none()
                && let Some(id) = shell_id(remark)
            {
                self.running.insert(id.into(), command.into());
            }
            // A command that ran is a success to the client, whatever its exit status.
            return sink.push(match outcome {
                Outcome::Refused => ran(command, outcome, ""),
                Outcome::Failed(_) if status.is_none() => ran(command, outcome, output),
                _ => ran(command, exited(status), output),
            });
        }
        let shell = field(input, &["shellId", "sessionId"]).filter(|_| status.is_some());
        if let Some(command) = shell.and_then(|id| self.running.remove(id)) {
            return sink.push(ran(&command, exited(status), output));
        }
        self.calls.take(name, input, outcome, text, sink);
        match name {
            "ask_user" => {
                let answer =
                    ["User responded: ", "User selected: "].map(|it| text.strip_prefix(it));
                let question = field(input, &["message", "question"]).unwrap_or_default();
                answered(question, answer.into_iter().flatten(), sink);
            }
            "exit_plan_mode" if text.starts_with("Plan approved") => {
                let whole = Some(self.plan.as_str()).filter(|plan| !plan.trim().is_empty());
                tell(Event::Plan, whole.unwrap_or(string(&input["summary"])), sink);
            }
            "exit_plan_mode" => {
                let rest =
                    text.strip_prefix("Plan not approved. User feedback:").unwrap_or_default();
                let reason = rest.rsplit_once("\n\nPlease update the plan").map_or(rest, |it| it.0);
                tell(Event::Prompt, reason.trim(), sink);
            }
            // Older versions kept the list as Markdown.
            "update_todo" => {
                let todos = string(&input["todos"]).lines().filter_map(|line| {
                    let (mark, text) = line.trim().strip_prefix("- [")?.split_once("] ")?;
                    Some(Todo { text: text.into(), done: mark.eq_ignore_ascii_case("x") })
                });
                sink.push(Event::Todos(todos.collect()));
            }
            _ => {}
        }
    }

    /// Reports the commands that were cut off, and those of which only the exit status is known.
    fn settle(&mut self, sink: &mut dyn Sink) {
        for (_, (_, input)) in self.started.extract_if(.., |_, (name, _)| is_shell(name)) {
            sink.push(ran(string(&input["command"]), Outcome::Unknown, ""));
        }
        for (id, status) in self.ended.drain(..) {
            if let Some(command) = self.running.get(&id) {
                sink.push(ran(command, exited(status), ""));
            }
        }
    }
}

/// Skills, schedules, other agents and autopilot also write in the user's name.
fn typed(message: &Value, sink: &mut dyn Sink) {
    let text = string(&message["content"]);
    let source = message["source"].as_str().unwrap_or("user");
    if (source == "user" || (source.starts_with("command") && text.starts_with('/')))
        && message["isAutopilotContinuation"] != true
        && !["<system_notification>", "<system_reminder>"].iter().any(|it| text.starts_with(it))
    {
        for attached in items(&message["attachments"]).iter().filter(|it| it["type"] == "selection")
        {
            tell(Event::Shown, string(&attached["text"]), sink);
        }
        tell(Event::Prompt, text.trim_start_matches("[[PLAN]] "), sink);
    }
}

/// What the user typed on refusing the call that `end` ends, if anything.
fn reason(end: &Value) -> &str {
    let error = string(&end["error"]["message"]);
    error.strip_prefix("The user rejected this tool call. User feedback: ").unwrap_or_default()
}

/// Splits a command's output from the client's last line, such as `<exited with exit code 1>`.
fn split_remark(text: &str) -> (&str, &str) {
    let openings = ["<shellId: ", "<exited with ", "<command "];
    let start = openings.iter().filter_map(|opening| text.rfind(opening)).max();
    let split = start.and_then(|at| Some((&text[..at], text[at..].trim_end().strip_suffix('>')?)));
    split.filter(|(_, remark)| !remark.contains('\n')).unwrap_or((text, ""))
}

fn shell_id(remark: &str) -> Option<&str> {
    let (_, rest) = remark.split_once("Id: ").or_else(|| remark.split_once("id: "))?;
    rest.split_whitespace().next()
}

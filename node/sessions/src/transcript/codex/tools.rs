//! Codex's commands, patches and plans. Depending on the version, each shows as a call, as an
//! event, or as both under one id, and must count once.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Payload, decode, text_of};
use crate::transcript::calls::{items, question, string};
use crate::transcript::{Call, Event, Outcome, Sink, Todo, fingerprint, shell};

/// Of a command that is polled for long, only the end is kept: a runner's verdict is there.
const MAX_OUTPUT_BYTES: usize = 256 << 10;
/// More calls than this are never under way at once; older ones got no result.
const MAX_PENDING: usize = 256;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Tools {
    /// The calls that have not ended, oldest first.
    pending: Vec<Pending>,
    /// For each call that polls a running command, that command's process.
    polls: HashMap<String, i64>,
    /// The ids of commands whose end was passed on.
    ended: HashSet<u64>,
    /// The ids of those that were reported without one, which may still come.
    abandoned: HashSet<u64>,
    /// The edits of patches that are not yet known to have applied.
    patches: HashMap<String, Vec<Event>>,
    /// The ids of patches already passed on.
    applied: HashSet<u64>,
    last_patch: String,
    /// The goal that the agent last set for itself, which is not the user's.
    pub own_goal: String,
}

#[derive(Serialize, Deserialize)]
struct Pending {
    id: String,
    /// Set once the command outlives its call.
    process: Option<i64>,
    call: Call,
}

impl Tools {
    /// Takes a tool call or its output. Returns the agent's questions that the user answered in it.
    pub fn response(&mut self, item: &Payload<'_>, sink: &mut dyn Sink) -> Vec<(Event, String)> {
        let id = || decode::<String>(item.call_id);
        match item.kind {
            "function_call" | "custom_tool_call" => {
                self.call(id(), decode(item.name), text_of(item.arguments.or(item.input)), sink)
            }
            "local_shell_call" => self.run(id(), &decode::<Value>(item.action)["command"], sink),
            "function_call_output" | "custom_tool_call_output" => {
                return self.output(&id(), item, sink);
            }
            _ => {}
        }
        Vec::new()
    }

    /// Takes a finished command, which is the only trace of one called from JavaScript.
    pub fn executed(&mut self, item: &Payload<'_>, sink: &mut dyn Sink) {
        let id: String = decode(item.call_id.or(item.id));
        let (input, output) =
            (command_text(&decode(item.command)), || text_of(item.aggregated_output));
        let outcome = match (decode::<Option<i64>>(item.exit_code), decode(item.status)) {
            (_, "declined") => Outcome::Refused,
            // The call's own output will tell.
            _ if item.aggregated_output.is_none() && self.pending.iter().any(|it| it.id == id) => {
                return;
            }
            (status, _) => {
                status.filter(|&it| it >= 0).map_or(Outcome::Unknown, Outcome::of_status)
            }
        };
        if decode::<&str>(item.source) == "user_shell" {
            return sink.push(Event::Shown(format!("$ {input}\n{}", output())));
        }
        if self.patches.contains_key(&id)
            || (!id.is_empty() && !self.ended.insert(fingerprint(&id)))
        {
            return;
        }
        let earlier =
            self.pending.iter().position(|it| it.id == id).map(|at| self.pending.remove(at).call);
        if earlier.is_none() && !self.abandoned.contains(&fingerprint(&id)) {
            sink.push(Event::Command(input.clone()));
        }
        let (input, polled) =
            earlier.map_or((input, String::new()), |call| (call.input, call.output));
        let output = Some(output()).filter(|it| !it.is_empty()).unwrap_or(polled);
        sink.push(Event::Called(Call { tool: Call::SHELL.into(), input, outcome, output }));
    }

    /// Takes the client's own account of a patch.
    pub fn patched(&mut self, event: &Payload<'_>, sink: &mut dyn Sink) {
        #[derive(Deserialize)]
        struct Change {
            move_path: Option<String>,
        }
        let id = decode::<Option<String>>(event.call_id.or(event.id))
            .unwrap_or_else(|| self.last_patch.clone());
        self.patches.remove(&id);
        let failed = decode::<Option<bool>>(event.success) == Some(false)
            || decode::<Option<&str>>(event.status).is_some_and(|status| status != "completed");
        if failed || (!id.is_empty() && !self.applied.insert(fingerprint(&id))) {
            return;
        }
        for (path, change) in decode::<BTreeMap<String, Change>>(event.changes) {
            sink.push(match change.move_path {
                Some(to) => Event::Moved { from: path, to },
                None => Event::Edit(path),
            });
        }
    }

    /// Reports the calls whose end the transcript does not hold, as far as they got.
    pub fn abandon(&mut self, sink: &mut dyn Sink) {
        for Pending { id, call, .. } in self.pending.drain(..) {
            self.abandoned.insert(fingerprint(id));
            report(call, sink);
        }
    }

    fn call(&mut self, id: String, name: &str, input: String, sink: &mut dyn Sink) {
        sink.push(Event::Working);
        let arguments = || serde_json::from_str::<Value>(&input).unwrap_or_default();
        match name {
            "shell" | "shell_command" | "container.exec" | "exec_command" => {
                let arguments = arguments();
                sink.push(Event::Folder(string(&arguments["workdir"]).into()));
                self.run(id, arguments.get("cmd").unwrap_or(&arguments["command"]), sink);
                return sink.push(Event::Folder(String::new()));
            }
            "write_stdin" => {
                return self
                    .polls
                    .extend(arguments()["session_id"].as_i64().map(|process| (id, process)));
            }
            "apply_patch" => {
                self.propose(id.clone(), arguments()["input"].as_str().unwrap_or(&input))
            }
            "create_goal" => self.own_goal = string(&arguments()["objective"]).into(),
            "update_plan" => plan(&input, sink),
            "exec" if input.contains("update_plan(") => plan(&input, sink),
            _ => {}
        }
        if sink.wants_output() || name == "request_user_input" {
            self.begin(id, name, input);
        }
    }

    fn begin(&mut self, id: String, tool: &str, input: String) {
        if self.pending.len() == MAX_PENDING {
            self.pending.remove(0);
        }
        let call =
            Call { tool: tool.into(), input, outcome: Outcome::Unknown, output: String::new() };
        self.pending.push(Pending { id, process: None, call });
    }

    fn run(&mut self, id: String, command: &Value, sink: &mut dyn Sink) {
        let text = command_text(command);
        if text.contains("apply_patch") && text.contains("*** Begin Patch") {
            let last_word = command.as_array().and_then(|argv| argv.last()?.as_str());
            self.propose(id.clone(), last_word.unwrap_or(&text));
            return self.begin(id, "apply_patch", text);
        }
        // An id may be used again: tools that publish transcripts redact them.
        self.ended.remove(&fingerprint(&id));
        sink.push(Event::Command(text.clone()));
        self.begin(id, Call::SHELL, text);
    }

    fn propose(&mut self, id: String, patch: &str) {
        self.last_patch.clone_from(&id);
        self.patches.insert(id, shell::patch_edits(patch));
    }

    fn output(
        &mut self,
        id: &str,
        item: &Payload<'_>,
        sink: &mut dyn Sink,
    ) -> Vec<(Event, String)> {
        let (polled, patch) = (self.polls.remove(id), self.patches.remove(id));
        let at = match polled {
            Some(_) => self.pending.iter().rposition(|it| it.process == polled),
            None => self.pending.iter().position(|it| it.id == id && it.process.is_none()),
        };
        if at.is_none() && patch.is_none() {
            return Vec::new();
        }
        let (outcome, process, text) = unwrapped(text_of(item.output));
        let applied = text.contains("Success. Updated") || outcome == Some(Outcome::Succeeded);
        let is_patch = patch.is_some();
        if let Some(edits) = patch.filter(|_| applied && self.applied.insert(fingerprint(id))) {
            edits.into_iter().for_each(|edit| sink.push(edit));
        }
        let Some(at) = at else { return Vec::new() };
        let Pending { call, .. } = &mut self.pending[at];
        let is_shell = call.tool == Call::SHELL;
        if is_shell && outcome.is_none() && polled.is_some() && process.is_none() {
            return Vec::new();
        }
        call.output += &text;
        call.output.drain(
            ..call.output.ceil_char_boundary(call.output.len().saturating_sub(MAX_OUTPUT_BYTES)),
        );
        if is_shell && process.is_some() {
            self.pending[at].process = process;
            return Vec::new();
        }
        let Pending { id, mut call, .. } = self.pending.remove(at);
        self.ended.insert(fingerprint(id));
        call.outcome = outcome.unwrap_or(match (is_shell, is_patch && !applied) {
            (true, _) => Outcome::Unknown,
            (_, true) => Outcome::Failed(None),
            _ => Outcome::Succeeded,
        });
        let said = if call.tool == "request_user_input" { answers(&call) } else { Vec::new() };
        report(call, sink);
        said
    }
}

fn report(call: Call, sink: &mut dyn Sink) {
    if call.tool == Call::SHELL || sink.wants_output() {
        sink.push(Event::Called(call));
    }
}

/// A result without the client's wrapping: how it ended, or else the process that still runs.
fn unwrapped(text: String) -> (Option<Outcome>, Option<i64>, String) {
    if text.starts_with('{')
        && let Ok(wrapped) = serde_json::from_str::<Value>(&text)
        && let Some(output) = wrapped["output"].as_str()
    {
        return (
            wrapped["metadata"]["exit_code"].as_i64().map(Outcome::of_status),
            None,
            output.into(),
        );
    }
    let (head, output) = text.split_once("\nOutput:\n").unwrap_or((&text, &text));
    let number = |label: &str| head.lines().find_map(|line| line.strip_prefix(label)?.parse().ok());
    let status = number("Process exited with code ").or(number("Exit code: "));
    let process = number("Process running with session ID ");
    let refused = head.contains("rejected by user") || head.contains("Rejected(");
    let output = if status.or(process).is_some() { output } else { &text };
    (status.map(Outcome::of_status).or(refused.then_some(Outcome::Refused)), process, output.into())
}

fn answers(call: &Call) -> Vec<(Event, String)> {
    let [asked, given] =
        [&call.input, &call.output].map(|it| serde_json::from_str::<Value>(it).unwrap_or_default());
    let answer = |asked: &Value| {
        let parts = items(&given["answers"][string(&asked["id"])]["answers"]).iter();
        let parts: Vec<_> =
            parts.map(|part| string(part).trim_start_matches("user_note: ")).collect();
        (!parts.is_empty()).then(|| (question(asked), parts.join("\n")))
    };
    items(&asked["questions"]).iter().filter_map(answer).collect()
}

fn command_text(command: &Value) -> String {
    match command {
        Value::String(script) => script.clone(),
        argv => shell::script(&Vec::deserialize(argv).unwrap_or_default()),
    }
}

/// Finds a plan's steps in JSON, or in the JavaScript through which newer models call tools.
fn plan(source: &str, sink: &mut dyn Sink) {
    static FIELD: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(
            r#"(?-u:\b)(step|status)["']?\s*:\s*("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`)"#,
        )
        .ok()
    });
    let mut todos: Vec<Todo> = Vec::new();
    let (mut step, mut done) = (None, None);
    for (_, [field, literal]) in
        FIELD.iter().flat_map(|field| field.captures_iter(source)).map(|it| it.extract())
    {
        let value = serde_json::from_str(literal)
            .unwrap_or_else(|_| literal[1..literal.len() - 1].replace("\\'", "'"));
        match (field, value.as_str()) {
            ("step", _) => step = Some(value),
            (_, "pending" | "in_progress" | "completed") => done = Some(value == "completed"),
            _ => {}
        }
        if let Some(finished) = done
            && let Some(text) = step.take()
        {
            done = None;
            // One script may set the plan twice.
            todos.retain(|earlier| earlier.text != text);
            todos.push(Todo { text, done: finished });
        }
    }
    if !todos.is_empty() {
        sink.push(Event::Todos(todos));
    }
}

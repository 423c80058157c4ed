//! Codex's commands, patches and plans. Depending on the version, each shows as a call, as an
//! event, or as both under one id, and must count once.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::{Payload, decode, text_of};
use crate::transcript::{Call, Event, Outcome, Sink, Todo, fingerprint, shell};

#[derive(Default)]
pub(super) struct Tools {
    /// The ids of commands already passed on.
    commands: HashSet<u64>,
    /// Calls whose output may announce a commit.
    git: HashSet<String>,
    /// The edits of patches that are not yet known to have applied.
    patches: HashMap<String, Vec<Event>>,
    /// The ids of patches already passed on.
    applied: HashSet<u64>,
    last_patch: String,
}

impl Tools {
    /// Takes a tool call, or its output.
    pub fn response(&mut self, item: &Payload<'_>, sink: &mut dyn Sink) {
        let id = || decode::<String>(item.call_id);
        match item.kind {
            "function_call" | "custom_tool_call" => {
                sink.push(Event::Working);
                let arguments =
                    || serde_json::from_str::<Value>(&text_of(item.arguments)).unwrap_or_default();
                match decode(item.name) {
                    "shell" | "shell_command" | "container.exec" => {
                        self.run(id(), &arguments()["command"], sink)
                    }
                    "exec_command" => self.run(id(), &arguments()["cmd"], sink),
                    "apply_patch" => self.propose(
                        id(),
                        arguments()["input"].as_str().unwrap_or(&text_of(item.input)),
                    ),
                    "update_plan" => plan(&text_of(item.arguments), sink),
                    "exec" => {
                        let source = text_of(item.input);
                        if source.contains("update_plan(") {
                            plan(&source, sink);
                        }
                    }
                    _ => {}
                }
            }
            "local_shell_call" => self.run(id(), &decode::<Value>(item.action)["command"], sink),
            "function_call_output" | "custom_tool_call_output" => self.output(&id(), item, sink),
            _ => {}
        }
    }

    /// Takes a finished command, which is the only trace of one called from JavaScript.
    pub fn executed(&mut self, item: &Payload<'_>, sink: &mut dyn Sink) {
        if decode::<&str>(item.source) == "user_shell" {
            return;
        }
        let id: String = decode(item.id);
        let command = command_text(&decode(item.command));

        if self.is_new_command(&id) {
            sink.push(Event::Command(command.clone()));
        }
        self.git.remove(&id);
        sink.push(called(command, text_of(item.aggregated_output)));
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

    fn is_new_command(&mut self, id: &str) -> bool {
        id.is_empty() || self.commands.insert(fingerprint(id))
    }

    fn run(&mut self, id: String, command: &Value, sink: &mut dyn Sink) {
        let text = command_text(command);
        if text.contains("apply_patch") && text.contains("*** Begin Patch") {
            let last_word = command.as_array().and_then(|argv| argv.last()?.as_str());
            return self.propose(id, last_word.unwrap_or(&text));
        }
        if self.is_new_command(&id) {
            if shell::may_move_head(&text) {
                self.git.insert(id);
            }
            sink.push(Event::Command(text));
        }
    }

    fn propose(&mut self, id: String, patch: &str) {
        self.last_patch.clone_from(&id);
        self.patches.insert(id, shell::patch_edits(patch));
    }

    fn output(&mut self, id: &str, item: &Payload<'_>, sink: &mut dyn Sink) {
        let (git, patch) = (self.git.remove(id), self.patches.remove(id));
        if !git && patch.is_none() && !sink.wants_output() {
            return;
        }
        let text = text_of(item.output);
        let wrapped = serde_json::from_str::<Value>(&text).unwrap_or_default();
        let text = wrapped["output"].as_str().unwrap_or(&text);

        if let Some(edits) = patch
            && (text.contains("Success. Updated") || wrapped["metadata"]["exit_code"] == 0)
            && self.applied.insert(fingerprint(id))
        {
            edits.into_iter().for_each(|edit| sink.push(edit));
        }
        if git || sink.wants_output() {
            sink.push(called(if git { "git commit" } else { "" }.into(), text.into()));
        }
    }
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

fn called(input: String, output: String) -> Event {
    Event::Called(Call { tool: Call::SHELL.into(), input, outcome: Outcome::Unknown, output })
}

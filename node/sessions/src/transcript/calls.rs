//! The tools of Cursor, Gemini CLI and opencode, which differ in little but their names.

use serde_json::Value;

use super::{Call, Event, Outcome, Sink, Todo, shell};

/// Turns one session's tool calls into events.
#[derive(Default)]
pub(super) struct Calls {
    /// The to-do list with each item's id, because Cursor updates single items.
    todos: Vec<(Value, Todo)>,
}

impl Calls {
    /// Takes a call of the tool `name` that has ended.
    pub fn take(
        &mut self,
        name: &str,
        input: &Value,
        outcome: Outcome,
        output: &str,
        sink: &mut dyn Sink,
    ) {
        let called = |tool: &str, input| {
            Event::Called(Call { tool: tool.into(), input, outcome, output: output.into() })
        };
        let field = |names: &[&str]| names.iter().find_map(|name| input[name].as_str());
        sink.push(Event::Working);
        match (name, outcome) {
            ("Shell" | "run_shell_command" | "bash", _) => {
                let Some(command) = field(&["command"]) else { return };
                sink.push(Event::Command(command.to_owned()));
                return sink.push(called(Call::SHELL, command.to_owned()));
            }
            (_, Outcome::Failed(_) | Outcome::Refused) => {}
            (
                "Write" | "StrReplace" | "Delete" | "write_file" | "replace" | "write" | "edit",
                _,
            ) => {
                if let Some(path) = field(&["path", "file_path", "filePath"]) {
                    sink.push(Event::Edit(path.to_owned()));
                }
            }
            ("ApplyPatch" | "apply_patch", _) => {
                let patch = input.as_str().or(field(&["patchText", "patch"])).unwrap_or_default();
                shell::patch_edits(patch).into_iter().for_each(|edit| sink.push(edit));
            }
            ("TodoWrite" | "write_todos" | "todowrite", _) => self.plan(input, sink),
            _ => {}
        }
        if sink.wants_output() {
            sink.push(called(name, input.to_string()));
        }
    }

    fn plan(&mut self, input: &Value, sink: &mut dyn Sink) {
        if input["merge"] != true {
            self.todos.clear();
        }
        for item in items(&input["todos"]) {
            let known = self.todos.iter().position(|(id, _)| !id.is_null() && *id == item["id"]);
            let at = known.unwrap_or_else(|| {
                self.todos.push((item["id"].clone(), Todo { text: String::new(), done: false }));
                self.todos.len() - 1
            });
            let todo = &mut self.todos[at].1;
            if let Some(text) = item["content"].as_str().or(item["description"].as_str()) {
                todo.text = text.to_owned();
            }
            todo.done = item["status"] == "completed";
            if item["status"] == "cancelled" || todo.text.is_empty() {
                self.todos.remove(at);
            }
        }
        sink.push(Event::Todos(self.todos.iter().map(|(_, todo)| todo.clone()).collect()));
    }
}

/// The elements of a JSON array; none of anything else.
pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// A JSON string; empty for anything else.
pub(super) fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

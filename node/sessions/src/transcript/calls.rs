//! The tools of all clients but Claude Code and Codex, which differ in little but their names.

use serde_json::Value;

use super::unplaced::Unplaced;
use super::{Call, Event, Outcome, Session, Sink, Todo, shell};

const SHELLS: [&str; 6] =
    ["Shell", "run_terminal_cmd", "run_shell_command", "bash", "powershell", Call::SHELL];
const EDITORS: [&str; 13] = [
    "Write",
    "StrReplace",
    "Edit",
    "MultiEdit",
    "Delete",
    "EditNotebook",
    "write_file",
    "replace",
    "write",
    "edit",
    "multiedit",
    "create",
    "str_replace",
];

/// Turns one session's tool calls into events.
pub(super) struct Calls {
    /// The to-do list with each item's id, because Cursor updates single items.
    todos: Vec<(Value, Todo)>,
    /// The path and text of the plan last written. Clients put a plan to the user by its file's name.
    plan: (String, String),
    unplaced: Unplaced,
}

impl Calls {
    pub fn new(session: &Session) -> Self {
        Self { todos: Vec::new(), plan: Default::default(), unplaced: Unplaced::new(session) }
    }

    /// Takes a call of the tool `name` that has ended.
    pub fn take(
        &mut self,
        name: &str,
        input: &Value,
        outcome: Outcome,
        output: &str,
        sink: &mut dyn Sink,
    ) {
        sink.push(Event::Working);
        if is_shell(name) {
            let Some(command) = input["command"].as_str() else { return };
            sink.push(Event::Command(command.to_owned()));
            return sink.push(ran(command, outcome, output));
        }
        match (name, outcome) {
            (_, Outcome::Failed(_) | Outcome::Refused) => {}
            ("str_replace_editor", _) if input["command"] != "view" => self.edit(input, sink),
            _ if EDITORS.contains(&name) => self.edit(input, sink),
            ("ApplyPatch" | "apply_patch" | "patch", _) => {
                let patch = input.as_str().or(field(input, &["patchText", "patch", "input"]));
                for edit in shell::patch_edits(patch.unwrap_or_default()) {
                    self.changed(edit, sink);
                }
            }
            ("TodoWrite" | "write_todos" | "todowrite" | "manage_todo_list", _) => {
                self.todo_list(input, sink)
            }
            _ => {}
        }
        if sink.wants_output() {
            let (tool, input, output) = (name.into(), input.to_string(), output.into());
            sink.push(Event::Called(Call { tool, input, outcome, output }));
        }
    }

    /// Passes on an [`Event::Edit`] or an [`Event::Moved`].
    pub fn changed(&mut self, edit: Event, sink: &mut dyn Sink) {
        self.unplaced.note(&edit);
        sink.push(edit);
    }

    /// The user approved the plan that was last written.
    pub fn plan_approved(&self, sink: &mut dyn Sink) {
        tell(Event::Plan, &self.plan.1, sink);
    }

    /// The session has been read.
    pub fn end(self, sink: &mut dyn Sink) {
        self.unplaced.report(sink);
    }

    fn edit(&mut self, input: &Value, sink: &mut dyn Sink) {
        let Some(path) = field(input, &["path", "file_path", "filePath", "target_notebook"]) else {
            return;
        };
        if let Some(text) = input["content"].as_str()
            && path.ends_with(".md")
            && path.split(['/', '\\']).any(|folder| folder == "plans")
        {
            self.plan = (path.into(), text.into());
        } else if path == self.plan.0
            && let Some(old) = field(input, &["old_string", "oldString"])
            && let Some(new) = field(input, &["new_string", "newString"])
        {
            self.plan.1 = self.plan.1.replacen(old, new, 1);
        }
        self.changed(Event::Edit(path.to_owned()), sink);
    }

    fn todo_list(&mut self, input: &Value, sink: &mut dyn Sink) {
        if input["merge"] != true {
            self.todos.clear();
        }
        for item in items(input.get("todos").unwrap_or(&input["todoList"])) {
            let known = self.todos.iter().position(|(id, _)| !id.is_null() && *id == item["id"]);
            let at = known.unwrap_or_else(|| {
                self.todos.push((item["id"].clone(), Todo { text: String::new(), done: false }));
                self.todos.len() - 1
            });
            let todo = &mut self.todos[at].1;
            if let Some(text) = field(item, &["content", "title", "description"]) {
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

/// The first of the fields `names` that is a string.
pub(super) fn field<'a>(object: &'a Value, names: &[&str]) -> Option<&'a str> {
    names.iter().find_map(|name| object[name].as_str())
}

pub(super) fn is_shell(tool: &str) -> bool {
    SHELLS.contains(&tool)
}

/// How a command ended, if its exit status is known.
pub(super) fn exited(status: Option<i64>) -> Outcome {
    match status {
        None => Outcome::Unknown,
        Some(0) => Outcome::Succeeded,
        status => Outcome::Failed(status),
    }
}

/// The end of a shell command.
pub(super) fn ran(command: &str, outcome: Outcome, output: &str) -> Event {
    let (tool, input, output) = (Call::SHELL.into(), command.into(), output.trim_end().into());
    Event::Called(Call { tool, input, outcome, output })
}

/// A command that the user ran, with what it printed.
pub(super) fn shown(command: &str, output: &str) -> Event {
    Event::Shown(format!("$ {command}\n{output}").trim_end().into())
}

/// Makes an `event` of `text`, unless that is blank.
pub(super) fn tell(event: fn(String) -> Event, text: &str, sink: &mut dyn Sink) {
    if !text.trim().is_empty() {
        sink.push(event(text.to_owned()));
    }
}

/// A question, and what the user picked or typed. One that they skipped is left out.
pub(super) fn answered<'a>(
    question: &str,
    answers: impl IntoIterator<Item = &'a str>,
    sink: &mut dyn Sink,
) {
    let answers: Vec<_> = answers.into_iter().filter(|it| !it.trim().is_empty()).collect();
    if !answers.is_empty() {
        tell(Event::Asked, question, sink);
        sink.push(Event::Prompt(answers.join(", ")));
    }
}

/// The agent's question with its options, in the shape that most clients give it.
pub(super) fn question(asked: &Value) -> Event {
    let option =
        |it: &Value| format!("\n- {}: {}", string(&it["label"]), string(&it["description"]));
    let options: String = items(&asked["options"]).iter().map(option).collect();
    Event::Asked(string(&asked["question"]).replace('\n', " ") + &options)
}

//! Claude Code's rows as events.

use std::collections::{HashMap, HashSet};

use serde_json::Value;
use serde_json::value::RawValue;

use super::Head;
use super::row::{Block, Content, Entry, Input, Queued, decode, summary, typed};
use crate::transcript::rows::Row;
use crate::transcript::{Event, Outcome, Sink, Todo, fingerprint};

/// A tool call that counts only once its result is in.
enum Call {
    Edit(String),
    Shell(String),
    CreateTask(Input),
    UpdateTask(Input),
}

#[derive(Default)]
pub(super) struct State {
    /// Whether the rows wanted are a sub-agent's.
    sidechain: bool,
    /// Resuming can append old rows again.
    seen: HashSet<u64>,
    turns: usize,
    /// For each prompt since the last compaction, by its parent: the turns before it, and its index.
    prompts: HashMap<u64, (usize, Option<u64>)>,
    calls: HashMap<String, Call>,
    tasks: Vec<(String, Todo)>,
    branch: String,
    /// The agent is answering the user's own `!` command, not the turn's prompt.
    aside: bool,
}

impl State {
    pub fn new(sidechain: bool) -> Self {
        Self { sidechain, ..Self::default() }
    }

    pub fn row(&mut self, row: &str, until: Option<&str>, sink: &mut dyn Sink) -> Row {
        let Ok(entry) = serde_json::from_str::<Entry<'_>>(row) else {
            // Rows of other types may use the same field names in other ways.
            let other = serde_json::from_str::<Head>(row)
                .is_ok_and(|it| it.kind != "user" && it.kind != "assistant");
            return if other { Row::Taken } else { Row::Damaged };
        };
        if until.is_some() && entry.uuid == until {
            return Row::Enough;
        }
        if entry.is_sidechain != self.sidechain
            || entry.uuid.is_some_and(|id| !self.seen.insert(fingerprint(id)))
        {
            return Row::Taken;
        }
        if let Some(branch) =
            entry.git_branch.as_ref().filter(|&name| *name != self.branch && !name.is_empty())
        {
            self.branch.clone_from(branch);
            if branch != "HEAD" {
                sink.push(Event::Branch(branch.clone()));
            }
        }
        match &*entry.kind {
            "user" => self.user(&entry, sink),
            "assistant" => self.assistant(&entry, sink),
            "attachment" => self.attachment(&entry, sink),
            "system" if entry.subtype == Some("compact_boundary") => self.prompts.clear(),
            _ => {}
        }
        Row::Taken
    }

    fn user(&mut self, entry: &Entry<'_>, sink: &mut dyn Sink) {
        let content = &entry.message.content;
        let mut results = content.0.iter().filter(|block| block.kind == "tool_result").peekable();
        if results.peek().is_some() {
            results.for_each(|result| self.result(result, entry.tool_use_result, sink));
        } else if entry.is_compact_summary {
            self.prompts.clear();
            sink.push(Event::Summary(summary(&content.text())));
        } else if content.texts().any(|text| text.starts_with("<bash-input>")) {
            self.aside = true;
        } else if !entry.is_meta
            && let Some(text) = typed(content, entry.origin.as_ref())
        {
            self.rewind(entry, sink);
            self.prompt(text, sink);
        }
    }

    /// A prompt that shares its parent with an earlier one replaces it. Parents are also known to
    /// be wrong, so where the client numbers its prompts the numbers must agree, and a doubt keeps both.
    fn rewind(&mut self, entry: &Entry<'_>, sink: &mut dyn Sink) {
        let parent = fingerprint(entry.parent_uuid);
        let index = entry.turn_position.as_ref().and_then(|position| position.prompt_index);
        let known_parent = entry.parent_uuid.is_some_and(|id| self.seen.contains(&fingerprint(id)));
        if let Some(&(keep, earlier)) = self.prompts.get(&parent)
            && index.zip(earlier).map_or(known_parent, |(now, then)| now == then)
        {
            self.turns = keep;
            self.prompts.retain(|_, (before, _)| *before < keep);
            sink.push(Event::Rewind { keep });
        }
        self.prompts.entry(parent).or_insert((self.turns, index));
    }

    fn prompt(&mut self, text: String, sink: &mut dyn Sink) {
        self.turns += 1;
        self.aside = false;
        sink.push(Event::Prompt(text));
    }

    /// A message typed while the agent worked has no `user` row.
    fn attachment(&mut self, entry: &Entry<'_>, sink: &mut dyn Sink) {
        if let Some(queued) = decode::<Queued<'_>>(entry.attachment)
            && queued.kind == "queued_command"
            && queued.command_mode.is_none_or(|mode| mode == "prompt")
            && let Some(text) = typed(&queued.prompt, queued.origin.as_ref())
        {
            self.prompt(text, sink);
        }
    }

    fn assistant(&mut self, entry: &Entry<'_>, sink: &mut dyn Sink) {
        if entry.is_api_error_message {
            return sink.push(Event::Working);
        }
        for block in &entry.message.content.0 {
            match block.kind {
                "text" if self.aside || entry.message.model == Some("<synthetic>") => {}
                "text" if !block.text.trim().is_empty() => {
                    sink.push(Event::Reply(block.text.clone()))
                }
                "tool_use" => self.call(block, sink),
                _ => {}
            }
        }
    }

    fn call(&mut self, block: &Block<'_>, sink: &mut dyn Sink) {
        self.aside = false;
        sink.push(Event::Working);
        let input = || decode::<Input>(block.content).unwrap_or_default();
        let call = match block.name {
            "Edit" | "MultiEdit" | "Write" | "NotebookEdit" => Call::Edit(input().file_path),
            "TaskCreate" => Call::CreateTask(input()),
            "TaskUpdate" => Call::UpdateTask(input()),
            "TodoWrite" => {
                let input = decode::<Value>(block.content).unwrap_or_default();
                let todo = |item: &Value| {
                    Some(Todo {
                        text: item["content"].as_str()?.into(),
                        done: item["status"] == "completed",
                    })
                };
                if let Some(items) = input["todos"].as_array() {
                    sink.push(Event::Todos(items.iter().filter_map(todo).collect()));
                }
                return;
            }
            "Bash" | "PowerShell" => {
                let command = input().command;
                sink.push(Event::Command(command.clone()));
                Call::Shell(command)
            }
            _ => return,
        };
        self.calls.insert(block.id.into(), call);
    }

    fn result(&mut self, block: &Block<'_>, details: Option<&RawValue>, sink: &mut dyn Sink) {
        let output = || decode::<Content<'_>>(block.content).unwrap_or_default().text();
        let outcome =
            if block.is_error == Some(true) { Outcome::Failed(None) } else { Outcome::Succeeded };
        let called = |tool: &str, input| {
            Event::Called(crate::Call { tool: tool.into(), input, outcome, output: output() })
        };
        if sink.wants_output() && !matches!(self.calls.get(block.id), Some(Call::Shell(_))) {
            sink.push(called("tool", String::new()));
        }
        let id_of = |id: &Value| id.as_str().map_or_else(|| id.to_string(), String::from);
        match self.calls.remove(block.id) {
            Some(Call::Shell(command)) => return sink.push(called(crate::Call::SHELL, command)),
            None => return,
            _ if block.is_error == Some(true) => return,
            Some(Call::Edit(path)) => return sink.push(Event::Edit(path)),
            Some(Call::CreateTask(input)) => {
                let id = id_of(&decode::<Value>(details).unwrap_or_default()["task"]["id"]);
                self.tasks
                    .push((id, Todo { text: input.subject.unwrap_or_default(), done: false }));
            }
            Some(Call::UpdateTask(input)) => {
                let Some(at) = self.tasks.iter().rposition(|(id, _)| *id == id_of(&input.task_id))
                else {
                    return;
                };
                let task = &mut self.tasks[at].1;
                if let Some(subject) = input.subject {
                    task.text = subject;
                }
                match input.status.as_str() {
                    "" => {}
                    "deleted" => drop(self.tasks.remove(at)),
                    status => task.done = status == "completed",
                }
            }
        }
        sink.push(Event::Todos(self.tasks.iter().map(|(_, task)| task.clone()).collect()));
    }
}

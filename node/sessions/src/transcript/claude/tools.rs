//! Claude Code's tool calls. A call counts once its result is in, and some results hold the user's words.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::row::{Block, Content, Input, decode, id_of};
use crate::transcript::calls::{items, question, string};
use crate::transcript::{Call, Event, Outcome, Sink, Todo, between, shorten};

/// More calls than this are never under way at once; the results of older ones are lost.
const MAX_PENDING: usize = 256;
const REFUSALS: [&str; 3] = [
    "The user doesn't want to ",
    "Permission for this tool use was denied",
    "The agent proposed a plan that was rejected by the user",
];
/// How a result begins when the client did not run the call.
const NOT_RUN: [&str; 3] = ["<tool_use_error>", "Permission ", "Claude requested permissions"];
const REASON_MARKS: [&str; 2] = ["the user said:\n", "reason for the rejection: "];

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Tools {
    /// Oldest first. Ids need not differ: tools that publish transcripts redact them.
    pending: VecDeque<Pending>,
    /// Commands that were left running, each under its task's id, and how they ended.
    background: Vec<(String, String, Outcome)>,
    tasks: Vec<(String, Todo)>,
}

#[derive(Serialize, Deserialize)]
struct Pending {
    id: String,
    name: String,
    input: Input,
    /// The arguments as JSON, where they will be needed.
    arguments: String,
}

/// Words of the user's in a result, after the event that they answer.
pub(super) type Said = (Event, String);

impl Tools {
    pub fn call(&mut self, block: &Block<'_>, sink: &mut dyn Sink) {
        sink.push(Event::Working);
        let raw = block.content.map_or("", RawValue::get);
        let needed =
            sink.wants_output() || ["AskUserQuestion", "ExitPlanMode"].contains(&block.name);
        let input = decode::<Input>(block.content).unwrap_or_default();
        if is_shell(block.name) {
            sink.push(Event::Command(input.command.clone()));
        } else if block.name == "TodoWrite"
            && let Some(list) =
                decode::<Value>(block.content).unwrap_or_default()["todos"].as_array()
        {
            let todo = |item: &Value| {
                Some(Todo {
                    text: item["content"].as_str()?.into(),
                    done: item["status"] == "completed",
                })
            };
            sink.push(Event::Todos(list.iter().filter_map(todo).collect()));
        }
        if self.pending.len() == MAX_PENDING {
            self.pending.pop_front();
        }
        let arguments = if needed { raw.into() } else { String::new() };
        self.pending.push_back(Pending {
            id: block.id.into(),
            name: block.name.into(),
            input,
            arguments,
        });
    }

    /// Reports the calls that got no result.
    pub fn abandon(&mut self, sink: &mut dyn Sink) {
        self.pending.drain(..).for_each(|call| call.report(Outcome::Unknown, String::new, sink));
    }

    /// Takes the client's notice that something in the background has ended.
    pub fn notice(&mut self, text: &str, sink: &mut dyn Sink) {
        let id = between(text, "<task-id>", "</task-id>");
        let task = self.background.iter_mut().find(|(task, ..)| Some(task.as_str()) == id);
        let summary = between(text, "<summary>", "</summary>").unwrap_or_default();
        if let Some(((_, command, outcome), status)) = task.zip(exit_status(summary, "exit code "))
        {
            *outcome = Outcome::of_status(status);
            sink.push(shell(
                command,
                *outcome,
                format!("(it ran in the background, with status {status})"),
            ));
        }
    }

    pub fn result(
        &mut self,
        block: &Block<'_>,
        details: Option<&RawValue>,
        sink: &mut dyn Sink,
    ) -> Vec<Said> {
        let output = || decode::<Content<'_>>(block.content).unwrap_or_default().text();
        let known = self.pending.iter().position(|call| call.id == block.id);
        let call = known.and_then(|at| self.pending.remove(at));
        let call = call.unwrap_or_else(|| Pending {
            id: String::new(),
            name: "unknown".into(),
            input: Input::default(),
            arguments: String::new(),
        });
        if block.is_error == Some(true) {
            let output = output();
            let refused = REFUSALS.iter().any(|start| output.starts_with(start));
            let said = if refused { call.refusal(&output) } else { Vec::new() };
            let outcome = match output.lines().next().and_then(|it| exit_status(it, "Exit code ")) {
                _ if refused
                    || (is_shell(&call.name)
                        && NOT_RUN.iter().any(|it| output.starts_with(it))) =>
                {
                    Outcome::Refused
                }
                _ if output.contains("[Request interrupted")
                    || output.contains("Command timed out") =>
                {
                    Outcome::Unknown
                }
                status => Outcome::Failed(status),
            };
            call.report(outcome, || output, sink);
            return said;
        }
        if is_shell(&call.name) {
            let output = output();
            let task = output.strip_prefix("Command ").and_then(|it| {
                between(it, "background", ". Output").or(it
                    .lines()
                    .next()?
                    .split_once("background")
                    .map(|it| it.1))
            });
            let task = task
                .and_then(|it| it.split_once("ID: "))
                .map(|(_, id)| id.trim_end_matches([')', '.']).to_owned());
            let outcome = if task.is_some() { Outcome::Unknown } else { Outcome::Succeeded };
            self.background.extend(task.map(|id| (id, call.input.command.clone(), outcome)));
            call.report(outcome, || without_remarks(output), sink);
            return Vec::new();
        }
        let details = || decode::<Value>(details).unwrap_or_default();
        let mut said = Vec::new();
        match call.name.as_str() {
            "Edit" | "MultiEdit" | "Write" | "NotebookEdit" => {
                sink.push(Event::Edit(call.input.file_path.clone()))
            }
            "TaskCreate" | "TaskUpdate" => self.task(&call, &details(), sink),
            "AskUserQuestion" => said = answers(&call.json(), &details(), &output()),
            "ExitPlanMode" => {
                let plans = [details()["plan"].take(), call.json()["plan"].take()];
                plans
                    .iter()
                    .find_map(Value::as_str)
                    .into_iter()
                    .for_each(|it| sink.push(Event::Plan(it.into())));
            }
            "Read" | "TaskOutput" | "BashOutput" => self.read_background(&call, output, sink),
            _ => {}
        }
        call.report(Outcome::Succeeded, output, sink);
        said
    }

    /// Reports a command in the background again, if `call` fetched what it printed.
    fn read_background(&self, call: &Pending, output: impl Fn() -> String, sink: &mut dyn Sink) {
        let Input { file_path, background_id, .. } = &call.input;
        let is_read =
            |id: &str| background_id == id || file_path.ends_with(&format!("{id}.output"));
        let Some((_, command, known)) = self.background.iter().find(|(id, ..)| is_read(id)) else {
            return;
        };
        let text = output();
        let outcome = exit_status(&text, "<exit_code>").map_or(*known, Outcome::of_status);
        let text = between(&text, "<output>", "</output>")
            .or(between(&text, "<stdout>", "</stdout>"))
            .unwrap_or(&text);
        let unnumbered = text.lines().map(|line| match line.split_once(['\t', '→']) {
            Some((number, rest)) if number.trim().parse::<u32>().is_ok() => rest,
            _ => line,
        });
        sink.push(shell(command, outcome, unnumbered.collect::<Vec<_>>().join("\n")));
    }

    fn task(&mut self, call: &Pending, details: &Value, sink: &mut dyn Sink) {
        if call.name == "TaskCreate" {
            self.tasks
                .push((id_of(&details["task"]["id"]), Todo { text: String::new(), done: false }));
        }
        let is_meant =
            |(id, _): &(String, Todo)| call.name == "TaskCreate" || *id == call.input.task_id;
        let Some(at) = self.tasks.iter().rposition(is_meant) else { return };
        let task = &mut self.tasks[at].1;
        if let Some(subject) = &call.input.subject {
            task.text.clone_from(subject);
        }
        match call.input.status.as_str() {
            "" => {}
            "deleted" => drop(self.tasks.remove(at)),
            status => task.done = status == "completed",
        }
        sink.push(Event::Todos(self.tasks.iter().map(|(_, task)| task.clone()).collect()));
    }
}

impl Pending {
    fn json(&self) -> Value {
        serde_json::from_str(&self.arguments).unwrap_or_default()
    }

    fn report(self, outcome: Outcome, output: impl FnOnce() -> String, sink: &mut dyn Sink) {
        if is_shell(&self.name) {
            sink.push(shell(&self.input.command, outcome, output()));
        } else if sink.wants_output() {
            sink.push(Event::Called(Call {
                tool: self.name,
                input: self.arguments,
                outcome,
                output: output(),
            }));
        }
    }

    /// What the user typed when refusing this call, out of what the client made of it for the model.
    fn refusal(&self, output: &str) -> Vec<Said> {
        let reason =
            REASON_MARKS.iter().find_map(|mark| output.split_once(mark)).map_or("", |it| it.1);
        let reason =
            reason.split("\n\nNote: The user's next message").next().unwrap_or(reason).trim();
        if reason.starts_with("The user wants to clarify")
            || reason.starts_with("The user has indicated")
        {
            // The client's words for "Chat about this", and then the answers given so far.
            let answered = reason.split("\n- \"").filter_map(|it| it.split_once("\"\n  Answer: "));
            return answered
                .map(|(asked, answer)| (Event::Asked(asked.into()), answer.trim().into()))
                .collect();
        }
        let arguments = self.json();
        let mut what =
            [&*self.input.command, &self.input.file_path, string(&arguments["plan"])].concat();
        shorten(&mut what, 1000);
        let shown = Event::Shown(
            format!("A call that the user refused: {} {what}", self.name).trim_end().into(),
        );
        Vec::from_iter((!reason.is_empty()).then(|| (shown, reason.into())))
    }
}

/// Each question that was answered, with the answer and the user's notes on it.
fn answers(arguments: &Value, details: &Value, output: &str) -> Vec<Said> {
    let answer = |asked: &Value| {
        let text = string(&asked["question"]);
        let quoted = output.split_once(&format!("\"{text}\"=\"")).and_then(|(_, rest)| {
            ["\", \"", "\". You can"]
                .iter()
                .filter_map(|end| rest.find(end))
                .min()
                .map(|end| &rest[..end])
        });
        let picked: Vec<_> = items(&details["answers"][text]).iter().map(string).collect();
        let picked = Some(picked.join(", ")).filter(|it| !it.is_empty());
        let answer =
            details["answers"][text].as_str().or(picked.as_deref()).or(quoted).unwrap_or_default();
        let words = [answer, string(&details["annotations"][text]["notes"])].join("\n");
        (!words.trim().is_empty()).then(|| (question(asked), words.trim().into()))
    };
    items(&arguments["questions"]).iter().filter_map(answer).collect()
}

fn is_shell(tool: &str) -> bool {
    ["Bash", "PowerShell"].contains(&tool)
}

fn shell(command: &str, outcome: Outcome, output: String) -> Event {
    Event::Called(Call { tool: Call::SHELL.into(), input: command.into(), outcome, output })
}

/// The number after `label`.
fn exit_status(text: &str, label: &str) -> Option<i64> {
    text.split_once(label)?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// A command's output without what the client adds to it.
fn without_remarks(mut output: String) -> String {
    let last_line = output.rfind('\n').map_or(0, |at| at + 1);
    let remarks = ["(Bash completed with no output)", "Shell cwd was reset to "];
    if remarks.iter().any(|remark| output[last_line..].starts_with(remark)) {
        output.truncate(last_line);
    }
    output
}

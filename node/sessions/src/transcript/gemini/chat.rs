//! Gemini CLI's messages.
//!
//! A message is written again, under the same id, each time that it grows, and once more in every
//! `$set` of the whole list. `$patch` rows trim what the model is shown, not what happened.

use std::collections::{HashMap, HashSet, hash_map::Entry};

use serde_json::Value;

use crate::transcript::calls::{
    Calls, answered, exited, field, is_shell, items, shown, string, tell,
};
use crate::transcript::{Event, Outcome, Session, Sink, between, fingerprint, shorten};

/// How the rows begin that the client writes in the user's name.
const INJECTED: [&str; 8] = [
    "<session_context>",
    "<hook_context>",
    "System: Please continue.",
    "This is the Gemini CLI. We are setting up the context",
    "Here is the user's editor context as a JSON object",
    "Here is a summary of changes in the user's editor context",
    "System: Potential loop detected",
    "[System: You ",
];
/// What the client says in the model's name after a summary.
const AFTER_SUMMARY: &str = "Got it. Thanks for the additional context!";
/// What follows a prompt that names a file with `@`.
const ATTACHED: &str = "\n--- Content from referenced files ---";
/// How much of those files stays in a prompt that was recorded as one text with them.
const ATTACHED_BYTES: usize = 2000;
/// The lines that the client puts after a command's output.
const TRAILERS: [&str; 5] =
    ["Error: ", "Exit Code: ", "Signal: ", "Background PIDs: ", "Process Group PGID: "];

pub(super) struct Chat {
    calls: Calls,
    /// How many turns came before each message.
    messages: HashMap<u64, usize>,
    turns: usize,
    finished_calls: HashSet<u64>,
    /// The shell calls that the last message has not finished.
    running: Vec<Value>,
    /// How often each thing was said, to tell a message that comes again under a new id.
    said: HashMap<u64, usize>,
    /// After a summary, the messages that it spares are written again under new ids.
    repeating: bool,
}

/// Counts the prompts on their way to a sink, since a rewind is told in turns.
struct Counting<'a>(&'a mut dyn Sink, usize);

impl Sink for Counting<'_> {
    fn push(&mut self, event: Event) {
        self.1 += usize::from(matches!(event, Event::Prompt(_)));
        self.0.push(event);
    }

    fn wants_output(&self) -> bool {
        self.0.wants_output()
    }
}

impl Chat {
    pub fn new(session: &Session) -> Self {
        Self {
            calls: Calls::new(session),
            messages: HashMap::new(),
            turns: 0,
            finished_calls: HashSet::new(),
            running: Vec::new(),
            said: HashMap::new(),
            repeating: false,
        }
    }

    pub fn take(&mut self, row: &Value, sink: &mut dyn Sink) {
        if let Some(id) = row["$rewindTo"].as_str()
            && let Some(&keep) = self.messages.get(&fingerprint(id))
        {
            self.turns = keep;
            sink.push(Event::Rewind { keep });
        }
        let sink = &mut Counting(sink, self.turns);
        let list = row.get("$set").unwrap_or(row)["messages"].as_array();
        if let Some(list) = list {
            // Only what earlier rows told can be a repeat; a list may well hold "yes" twice.
            let mut earlier = self.said.clone();
            for message in list {
                let left = earlier.entry(words(message)).or_default();
                self.repeating = *left > 0;
                *left = left.saturating_sub(1);
                self.message(message, sink);
            }
        }
        if list.is_some() || row["$patch"].is_object() || row["model"].is_string() {
            self.repeating = false;
        }
        self.message(row, sink);
        self.turns = sink.1;
    }

    pub fn end(mut self, sink: &mut dyn Sink) {
        self.abandon(sink);
        self.calls.end(sink);
    }

    fn abandon(&mut self, sink: &mut dyn Sink) {
        for call in self.running.drain(..) {
            self.calls.take(string(&call["name"]), &call["args"], Outcome::Unknown, "", sink);
        }
    }

    fn message(&mut self, message: &Value, sink: &mut Counting) {
        let Some(id) = message["id"].as_str().map(fingerprint) else { return };
        if let Entry::Vacant(new) = self.messages.entry(id) {
            new.insert(sink.1);
            self.abandon(sink);
            *self.said.entry(words(message)).or_default() += usize::from(!self.repeating);
            match string(&message["type"]) {
                _ if self.repeating => {}
                "gemini" if text_of(&message["content"]) == AFTER_SUMMARY => {}
                "gemini" => tell(Event::Reply, &text_of(&message["content"]), sink),
                "user" => self.user(message, sink),
                _ => {}
            }
        }
        for call in items(&message["toolCalls"]) {
            let key = fingerprint((id, string(&call["id"])));
            self.running.retain(|it| it["id"] != call["id"]);
            if ["success", "error", "cancelled"].contains(&string(&call["status"])) {
                if self.finished_calls.insert(key) {
                    self.call(call, sink);
                }
            } else if !self.repeating && !self.finished_calls.contains(&key) {
                sink.push(Event::Working);
                self.running.extend(is_shell(string(&call["name"])).then(|| call.clone()));
            }
        }
    }

    fn user(&mut self, message: &Value, sink: &mut dyn Sink) {
        let content = message.get("displayContent").unwrap_or(&message["content"]);
        let text = text_of(content);
        let start = text.trim_start();
        let summary = between(&text, "<state_snapshot>", "</state_snapshot>");
        if let Some(summary) = summary.filter(|_| start.starts_with(['<', '`'])) {
            self.repeating = true;
            sink.push(Event::Summary(summary.trim().to_owned()));
        } else if let Some(rest) = start.strip_prefix("I ran the following shell command:\n```sh\n")
        {
            let parts = rest.split_once("\n```\n\nThis produced the following result:\n```\n");
            let (command, output) = parts.unwrap_or((rest, ""));
            sink.push(shown(command, output.trim_end_matches("```")));
        } else if start.starts_with("User steering update:") || start.starts_with("User hints:") {
            let hints = text.split("<user_input>\n").skip(1);
            for (hint, _) in hints.filter_map(|rest| rest.split_once("\n</user_input>")) {
                tell(Event::Prompt, hint, sink);
            }
        } else if !is_injected(message) {
            let (typed, _) = text.split_once(ATTACHED).unwrap_or((&text, ""));
            let mut prompt = text.clone();
            match content.is_string() {
                true if typed.len() < text.len() => {
                    shorten(&mut prompt, typed.len() + ATTACHED_BYTES)
                }
                _ => prompt.truncate(typed.len()),
            }
            tell(Event::Prompt, &prompt, sink);
        }
    }

    fn call(&mut self, call: &Value, sink: &mut dyn Sink) {
        let (name, mut input) = (string(&call["name"]), call["args"].clone());
        let response = &call["result"][0]["functionResponse"]["response"];
        let text = field(response, &["output", "error"]).unwrap_or_default();
        let inner = text.strip_prefix("<untrusted_context>\n");
        let text = inner.and_then(|it| it.strip_suffix("\n</untrusted_context>")).unwrap_or(text);
        let refused = ["User denied", "User did not allow", "denied by policy"];
        let (outcome, output) = match string(&call["status"]) {
            "success" if is_shell(name) => command_result(text).unwrap_or((Outcome::Unknown, text)),
            "success" => (Outcome::Succeeded, text),
            _ if refused.iter().any(|it| string(&response["error"]).contains(it)) => {
                (Outcome::Refused, "")
            }
            "cancelled" if is_shell(name) => (Outcome::Unknown, text),
            "cancelled" => (Outcome::Refused, ""),
            _ => match command_result(text) {
                Some(failed @ (Outcome::Failed(_), _)) if is_shell(name) => failed,
                _ => (Outcome::Failed(None), text),
            },
        };
        // In plan mode a bare name stands for a file outside the project.
        if let Some(path) = input.get_mut("file_path")
            && let Some(written) = call["resultDisplay"].get("filePath")
        {
            path.clone_from(written);
        }
        self.calls.take(name, &input, outcome, output, sink);
        if name == "ask_user" {
            let result: Value = serde_json::from_str(text).unwrap_or_default();
            for (at, question) in items(&input["questions"]).iter().enumerate() {
                let answer = result["answers"][at.to_string()].as_str();
                answered(string(&question["question"]), answer, sink);
            }
        } else if name == "exit_plan_mode" {
            if let Some(rest) = text.strip_prefix("Plan rejected. User feedback: ") {
                let reason =
                    rest.rsplit_once("\n\nThe plan is stored at: ").map_or(rest, |it| it.0);
                tell(Event::Prompt, reason, sink);
            } else if text.starts_with("Plan approved") {
                self.calls.plan_approved(sink);
            }
        }
    }
}

/// The outcome and output of a command that ran to its end. The client calls every such call a
/// success, and newer versions give the exit status only if it is not 0.
fn command_result(text: &str) -> Option<(Outcome, &str)> {
    let older = || Some(text.strip_prefix("Command: ")?.split_once("\nOutput: ")?.1);
    let mut output = text.strip_prefix("Output: ").or_else(older)?;
    let (mut outcome, mut said_status) = (Outcome::Succeeded, false);
    for trailer in TRAILERS.iter().rev() {
        let Some((before, last)) = output.rsplit_once('\n') else { break };
        let Some(value) = last.strip_prefix(trailer) else { continue };
        match *trailer {
            "Signal: " if value != "(none)" && value != "0" => outcome = Outcome::Failed(None),
            "Exit Code: " if outcome == Outcome::Succeeded => {
                (outcome, said_status) = (exited(value.parse().ok()), true);
            }
            // Commands print such lines too.
            "Error: " if !said_status || value != "(none)" => continue,
            _ => {}
        }
        output = before;
    }
    Some((outcome, if output == "(empty)" { "" } else { output }))
}

/// The client's own prompts may be displayed as the typed one that they follow. People type "Please
/// continue." too, but theirs is displayed as itself, and has a UUID where the client's has a hash.
fn is_injected(message: &Value) -> bool {
    let (text, id) = (text_of(&message["content"]), string(&message["id"]));
    let hashed = id.len() == 32 && !id.contains('-');
    INJECTED.iter().any(|opening| text.trim_start().starts_with(opening))
        || (text == "Please continue." && (hashed || message.get("displayContent").is_some()))
}

fn words(message: &Value) -> u64 {
    fingerprint((string(&message["type"]), text_of(&message["content"])))
}

/// A message's text, which is a string or a list of parts. Hooks and background commands add parts.
fn text_of(content: &Value) -> String {
    let parts = items(content).iter().filter(|part| part["thought"] != true);
    let texts = parts.map(|part| string(&part["text"]));
    let added = ["<hook_context>", "Background execution update:"];
    texts
        .filter(|text| !added.iter().any(|it| text.starts_with(it)))
        .chain(content.as_str())
        .collect()
}

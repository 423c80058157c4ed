//! What opencode's messages say, in either version.

use std::collections::HashMap;

use serde_json::Value;

use crate::transcript::calls::{
    Calls, answered, exited, field, is_shell, items, ran, shown, string, tell,
};
use crate::transcript::{Event, Outcome, Session, Sink};

/// In a session from version 1, the whole of the user's message before a `!` command.
const BY_USER: &str = "The following tool was executed by the user";
/// How the errors begin of calls that the user or a rule did not let run.
const REFUSALS: [&str; 5] = [
    "This non-interactive run cannot",
    "The user rejected permission",
    "The user has specified a rule",
    "The user declined",
    "The user dismissed",
];

pub(super) struct Messages {
    calls: Calls,
    /// The last message whose prompt was told.
    prompt: String,
    /// The last reason for a refusal, which is recorded with every call that was waiting.
    reason: String,
    /// The next call is a `!` command.
    by_user: bool,
    /// The commands that run in the background, by their shells' ids.
    running: HashMap<String, String>,
}

impl Messages {
    pub fn new(session: &Session) -> Self {
        let calls = Calls::new(session);
        Self {
            calls,
            prompt: String::new(),
            reason: String::new(),
            by_user: false,
            running: HashMap::new(),
        }
    }

    /// Takes a part of a message of version 1.
    pub fn part(&mut self, message: String, role: &str, part: &Value, sink: &mut dyn Sink) {
        let text = string(&part["text"]);
        match (string(&part["type"]), role) {
            ("step-start", _) => self.reason.clear(),
            ("tool", _) => self.tool(string(&part["tool"]), &part["state"], sink),
            ("text", "user") if part["synthetic"] == true => self.by_user = text == BY_USER,
            ("text", _) if part["synthetic"] == true || part["ignored"] == true => {}
            // Later text parts of one message are added by plug-ins, not typed.
            ("text", "user") if self.prompt == message || text.trim().is_empty() => {}
            ("text", "user") => {
                self.prompt = message;
                sink.push(Event::Prompt(text.into()));
            }
            // A slash command that runs in a sub-agent.
            ("subtask", "user") => tell(Event::Prompt, string(&part["prompt"]), sink),
            ("text", "summary") => tell(Event::Summary, text, sink),
            ("text", _) => tell(Event::Reply, text, sink),
            _ => {}
        }
    }

    /// Takes a message of version 2.
    pub fn message(&mut self, kind: &str, message: &Value, sink: &mut dyn Sink) {
        match kind {
            "user" => tell(Event::Prompt, string(&message["text"]), sink),
            "assistant" => {
                self.reason.clear();
                for part in items(&message["content"]) {
                    match string(&part["type"]) {
                        "text" => tell(Event::Reply, string(&part["text"]), sink),
                        "tool" => self.tool(string(&part["name"]), &part["state"], sink),
                        _ => {}
                    }
                }
                if message["error"].is_object() {
                    sink.push(Event::Working);
                }
            }
            "shell" => {
                let output = message["output"].as_str().or(message["output"]["output"].as_str());
                sink.push(shown(string(&message["command"]), output.unwrap_or_default()));
            }
            "synthetic" => {
                self.by_user = message["text"] == BY_USER;
                let about = &message["metadata"];
                if let Some(command) = self.running.remove(string(&about["shellID"])) {
                    let output = string(&message["text"]).split_once("\">\n").unwrap_or_default().1;
                    let output = printed(output.trim_end_matches("</shell>"));
                    sink.push(ran(&command, exited(about["exit"].as_i64()), output));
                }
            }
            "compaction" => tell(Event::Summary, string(&message["summary"]), sink),
            _ => {}
        }
    }

    fn tool(&mut self, name: &str, state: &Value, sink: &mut dyn Sink) {
        let (input, about) =
            (&state["input"], state.get("metadata").unwrap_or(&state["structured"]));
        let error =
            state["error"].as_str().or(state["error"]["message"].as_str()).unwrap_or_default();
        // In version 2, texts after the first are the client's remarks.
        let output = field(state, &["output"]).or(state["content"][0]["text"].as_str());
        let output = output.map_or(error, printed);
        if std::mem::take(&mut self.by_user) {
            return sink.push(shown(string(&input["command"]), output));
        }
        let rejected = state["error"]["type"] == "permission.rejected";
        let (outcome, output) = match string(&state["status"]) {
            "completed" if is_shell(name) && about["status"] == "running" => {
                self.running
                    .insert(string(&about["shellID"]).into(), string(&input["command"]).into());
                (Outcome::Unknown, "")
            }
            "completed" if is_shell(name) => (exited(about["exit"].as_i64()), output),
            "completed" => (Outcome::Succeeded, output),
            _ if rejected || REFUSALS.iter().any(|it| error.starts_with(it)) => {
                (Outcome::Refused, "")
            }
            "error" if state["error"]["type"] != "aborted" && error != "Tool execution aborted" => {
                (Outcome::Failed(None), output)
            }
            _ if is_shell(name) => (Outcome::Unknown, output),
            // An edit that never finished changed nothing.
            _ => return sink.push(Event::Working),
        };
        self.calls.take(name, input, outcome, output, sink);
        if outcome == Outcome::Refused {
            // In version 2 the error is the reason itself, unless a rule refused the call.
            let own = error.starts_with("Permission denied")
                || REFUSALS.iter().any(|it| error.starts_with(it));
            let reason = error.split_once(" with the following feedback: ").map(|it| it.1);
            let reason = reason.unwrap_or(if own { "" } else { error });
            if std::mem::replace(&mut self.reason, reason.into()) != reason {
                tell(Event::Prompt, reason, sink);
            }
        } else if name == "plan_exit" && outcome == Outcome::Succeeded {
            self.calls.plan_approved(sink);
        } else if name == "question" {
            for (question, answers) in
                items(&input["questions"]).iter().zip(items(&about["answers"]))
            {
                answered(string(&question["question"]), items(answers).iter().map(string), sink);
            }
        }
    }
}

/// A tool's output without the client's remarks.
fn printed(output: &str) -> &str {
    let remarks = ["\n\n<shell_metadata>\n", "\n\n<bash_metadata>\n"];
    let output = remarks.iter().find_map(|it| output.rsplit_once(it)).map_or(output, |it| it.0);
    if output.trim_end() == "(no output)" { "" } else { output }
}

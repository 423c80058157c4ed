//! One message of a VS Code chat, with all that the agent did in answer.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::local_path;
use crate::transcript::calls::{Calls, answered, exited, field, items, shown, string, tell};
use crate::transcript::{Call, Event, Outcome, Sink};

/// A terminal's colours and other controls.
static CONTROLS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(\x07|\x1b\\)|\r").ok()
});

pub(super) fn take(request: &Value, calls: &mut Calls, sink: &mut dyn Sink) {
    // What the user undid stays in the file until their next message.
    let undone = &request["shouldBeRemovedOnSend"];
    if request["isHidden"] == true || (undone.is_object() && undone["afterUndoStop"].is_null()) {
        return;
    }
    // A button such as "Continue" and the end of a background command also make a message.
    if request["confirmation"].is_null() && request["isSystemInitiated"] != true {
        items(&request["variableData"]["variables"]).iter().for_each(|it| attached(it, sink));
        tell(Event::Prompt, text(&request["message"]), sink);
    }
    let about = &request["result"]["metadata"];
    let mut results = command_results(about);
    let mut reply = String::new();
    for part in items(&request["response"]) {
        match string(&part["kind"]) {
            "" => reply += text(part),
            "markdownContent" | "markdownVuln" => reply += text(&part["content"]),
            "inlineReference" => {
                let target = &part["inlineReference"];
                let path = string(&target.get("uri").unwrap_or(target)["path"]);
                let name = part["name"].as_str().or(target["name"].as_str());
                reply.extend(name.or(path.rsplit('/').next()));
            }
            "toolInvocationSerialized" if part["subAgentInvocationId"].is_null() => {
                say(&mut reply, sink);
                tool(part, &mut results, calls, sink);
            }
            "textEditGroup" | "notebookEditGroup" | "externalEdit" => {
                edited(&part["originalUri"], &part["uri"], calls, sink);
            }
            "workspaceEdit" => {
                for edit in items(&part["edits"]) {
                    edited(&edit["oldResource"], &edit["newResource"], calls, sink);
                }
            }
            "questionCarousel" => {
                say(&mut reply, sink);
                items(&part["questions"]).iter().for_each(|it| question(it, &part["data"], sink));
            }
            "planReview" => {
                say(&mut reply, sink);
                let (verdict, feedback) = (
                    &part["data"],
                    field(&part["data"], &["feedbackOverall", "feedback"]).unwrap_or_default(),
                );
                if verdict["rejected"] == false
                    && (feedback.is_empty() || verdict["action"].is_string())
                {
                    tell(Event::Plan, text(&part["content"]), sink);
                }
                tell(Event::Prompt, feedback, sink);
            }
            _ => {}
        }
    }
    say(&mut reply, sink);
    tell(Event::Summary, text(&about["summary"]), sink);
    // State 1 is "complete".
    if request["modelState"]["value"].as_u64().is_some_and(|state| state != 1)
        || request["isCanceled"] == true
        || request["result"]["errorDetails"].is_object()
    {
        sink.push(Event::Working);
    }
}

/// A string, a message or a piece of Markdown.
fn text(value: &Value) -> &str {
    value.as_str().or(field(value, &["text", "value"])).unwrap_or_default()
}

/// Tells the reply so far. Each edit leaves an empty code block in it.
fn say(reply: &mut String, sink: &mut dyn Sink) {
    tell(Event::Reply, std::mem::take(reply).replace("\n```\n\n```\n", "").trim(), sink);
}

fn attached(variable: &Value, sink: &mut dyn Sink) {
    let range = &variable["value"]["range"];
    match string(&variable["kind"]) {
        "paste" => tell(Event::Shown, string(&variable["code"]), sink),
        "diagnostic" => tell(Event::Shown, string(&variable["problemMessage"]), sink),
        "terminalCommand" => {
            sink.push(shown(string(&variable["command"]), string(&variable["output"])))
        }
        // The selected text itself is not recorded.
        _ if variable["id"] == "vscode.implicit.selection" && range.is_object() => {
            let name = string(&variable["name"]).trim_start_matches("file:");
            let (first, last) = (&range["startLineNumber"], &range["endLineNumber"]);
            sink.push(Event::Shown(format!("Selected in {name}: lines {first} to {last}")));
        }
        _ => {}
    }
}

fn edited(old: &Value, new: &Value, calls: &mut Calls, sink: &mut dyn Sink) {
    let path =
        |uri: &Value| uri["path"].as_str().filter(|_| uri["scheme"] != "untitled").map(local_path);
    match (path(old), path(new)) {
        (Some(from), Some(to)) if from != to => calls.changed(Event::Moved { from, to }, sink),
        (_, Some(path)) | (Some(path), _) => calls.changed(Event::Edit(path), sink),
        _ => {}
    }
}

fn question(question: &Value, answers: &Value, sink: &mut dyn Sink) {
    let answer = &answers[string(&question["id"])];
    let picked = items(&answer["selectedValues"]).iter().chain([&answer["selectedValue"]]);
    let picked = picked.filter(|value| !value.is_null()).map(|value| {
        let option = items(&question["options"]).iter().find(|it| it["value"] == *value);
        string(option.map_or(value, |it| &it["label"]))
    });
    let asked = text(question.get("message").unwrap_or(&question["title"]));
    answered(asked, picked.chain([string(answer), string(&answer["freeformValue"])]), sink);
}

fn tool(call: &Value, results: &mut Vec<(String, String)>, calls: &mut Calls, sink: &mut dyn Sink) {
    let (data, details) = (&call["toolSpecificData"], &call["resultDetails"]);
    // Type 0 is "denied" and 5 is "skipped".
    let confirmed = &call["isConfirmed"];
    let refused = *confirmed == false || matches!(confirmed["type"].as_u64(), Some(0 | 5));
    let unless_refused = |outcome| if refused { Outcome::Refused } else { outcome };
    match string(&data["kind"]) {
        "terminal" => {
            let line = &data["commandLine"];
            let asked = line["original"].as_str().unwrap_or(string(&data["command"]));
            let result = results.iter().position(|(command, _)| command == asked);
            let result = result.map(|at| results.remove(at).1).unwrap_or_default();
            let output = data["terminalCommandOutput"]["text"].as_str().unwrap_or(&result);
            let output = if refused { "" } else { output };
            let output = CONTROLS.as_ref().map_or(output.into(), |it| it.replace_all(output, ""));
            let outcome = unless_refused(exited(data["terminalCommandState"]["exitCode"].as_i64()));
            let input = json!({"command": line["userEdited"].as_str().unwrap_or(asked)});
            calls.take(Call::SHELL, &input, outcome, &output, sink);
        }
        "todoList" => {
            calls.take("manage_todo_list", data, unless_refused(Outcome::Succeeded), "", sink)
        }
        _ => {
            let outcome = unless_refused(match details["isError"].as_bool() {
                Some(true) => Outcome::Failed(None),
                Some(false) => Outcome::Succeeded,
                None => Outcome::Unknown,
            });
            // Most tools record no arguments, only the line that the user was shown.
            let input =
                json!(details["input"].as_str().unwrap_or(text(&call["invocationMessage"])));
            let mut output: String = items(&details["output"]).iter().map(text).collect();
            if output.is_empty() {
                output = text(&call["pastTenseMessage"]).into();
            }
            calls.take(string(&call["toolId"]), &input, outcome, &output, sink);
        }
    }
}

/// Each command and its output as the model got it, which is all that older versions keep.
fn command_results(about: &Value) -> Vec<(String, String)> {
    let calls = items(&about["toolCallRounds"]).iter().flat_map(|round| items(&round["toolCalls"]));
    let results = calls.filter(|call| call["name"] == "run_in_terminal").map(|call| {
        let input: Value = serde_json::from_str(string(&call["arguments"])).unwrap_or_default();
        let result = &about["toolCallResults"][string(&call["id"])]["content"];
        (string(&input["command"]).into(), items(result).iter().map(text).collect())
    });
    results.collect()
}

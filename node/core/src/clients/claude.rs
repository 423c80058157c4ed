//! Claude Code's flags and output.
//!
//! `--allowedTools` and the permission modes restrict nothing that the user's settings allow.
//! `--restricted` ignores those settings and their hooks, and confines reads and `@path` mentions
//! to the working directories; `--tools` and `--strict-mcp-config` remove the other tools.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tokio::process::Command;

use super::{
    Answering, Client::Claude, Memory, Scope, Scratch, file_rows, first_turn::Opening, new_uuid,
    read_settings, rows,
};
use crate::{
    error::Result,
    os::{blocking, files, process::Finished},
};

/// The user's settings that say how to reach the model, which `--restricted` would drop.
const LOGIN_SETTINGS: [&str; 5] =
    ["apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "env", "model"];

const READING_TOOLS: &str = "Read,Grep,Glob";

pub(super) async fn one_shot(system: &str, prompt: &str, schema: Option<Value>) -> Result<String> {
    let prepared = blocking::run(|| {
        let scratch = Scratch::new()?;
        Ok((restricted(&scratch, &scratch.empty(), "", &[])?, scratch))
    });
    let (mut command, _scratch) = prepared.await?;
    command.args(["--safe-mode", "--no-session-persistence", "--system-prompt", system]);
    if let Some(schema) = schema {
        command.arg("--json-schema").arg(schema.to_string());
    }
    let result = turn(command, prompt).await?;
    Ok(match &result["structured_output"] {
        Value::Null => reply(&result),
        object => object.to_string(),
    })
}

/// Returns the session's id, if it is kept.
pub(super) async fn answer(
    turn: Answering,
    system: &str,
    is_streamed: bool,
    mut say: impl FnMut(&str),
) -> Result<Option<String>> {
    let Answering { input, dir, can_read, hidden, memory, .. } = turn;
    let prepared = blocking::run(move || {
        let (scratch, tools) = (Scratch::new()?, if can_read { READING_TOOLS } else { "" });
        let mut command = restricted(&scratch, &dir, tools, &[hidden])?;
        let session = match memory {
            Memory::Kept(Some(id)) if has_session(&id) => Some(("--resume", id)),
            Memory::Kept(_) => Some(("--session-id", new_uuid())),
            Memory::None => None,
        };
        match &session {
            Some((flag, id)) => command.args([flag, id.as_str()]),
            None => command.arg("--no-session-persistence"),
        };
        Ok((command, session.map(|(_, id)| id), scratch))
    });
    let (mut command, session, _scratch) = prepared.await?;
    command.args(["--safe-mode", "--system-prompt", system]);
    if !is_streamed {
        say(&reply(&self::turn(command, &input).await?));
        return Ok(session);
    }
    // Of two formats, the last counts.
    command.args(["--output-format", "stream-json", "--verbose", "--include-partial-messages"]);
    let (mut read, mut has_said, mut gap, mut result) = (0, false, "", Value::Null);
    let watch = |stdout: &[u8]| {
        let end = stdout.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
        for row in rows(&stdout[std::mem::replace(&mut read, end)..end]) {
            if let Some(text) = row["event"]["delta"]["text"].as_str() {
                say(&[std::mem::take(&mut gap), text].concat());
                has_said = true;
            } else if row["event"]["type"] == "message_start" && has_said {
                gap = "\n\n";
            } else if row["type"] == "result" {
                result = row;
            }
        }
    };
    let done = Claude.run(command, &input, watch).await?;
    let result = succeeded(result, &done)?;
    // A gateway that cannot stream gives whole messages.
    if !has_said {
        say(&reply(&result));
    }
    Ok(session)
}

/// Returns the session's id and the agent's reply.
pub(super) async fn open(
    scope: Scope,
    prompt: &str,
    previous: Option<String>,
    opening: &Opening,
) -> Result<(String, String)> {
    let prepared = blocking::run(move || {
        let scratch = Scratch::new()?;
        let mut command = restricted(&scratch, &scope.dir, READING_TOOLS, &scope.hidden)?;
        // A client that outlived our crash may be about to write the previous session. Under the same
        // id there is still only one. An id that has a file, however empty, cannot be used again.
        let id = previous.filter(|id| transcript(id).is_none()).unwrap_or_else(new_uuid);
        command.arg("--add-dir").arg(&scope.readable).args(["--session-id", &id]);
        Ok((command, id, scratch))
    });
    let (command, id, _scratch) = prepared.await?;
    opening.remember(id.clone()).await?;
    let result = turn(command, prompt).await?;
    Ok((id, reply(&result)))
}

/// A transcript can be resumed once it holds a prompt.
pub(super) fn has_session(id: &str) -> bool {
    transcript(id).is_some_and(|path| file_rows(&path).any(|row| row["type"] == "user"))
}

fn transcript(id: &str) -> Option<PathBuf> {
    let projects = files::entries(&Claude.home().join("projects"));
    projects.map(|project| project.join(format!("{id}.jsonl"))).find(|path| path.is_file())
}

fn restricted(scratch: &Scratch, dir: &Path, tools: &str, hidden: &[PathBuf]) -> Result<Command> {
    let mut command = Claude.command(dir)?;
    command.args(["-p", "--output-format", "json", "--restricted", "--tools", tools]);
    command.args(["--strict-mcp-config", "--permission-mode", "dontAsk"]);
    let user = read_settings(&Claude.home().join("settings.json"));
    let settings = settings(&serde_json::from_str(&user).unwrap_or_default(), hidden);
    // By file, since `env` may hold a key and anyone can read our arguments.
    command.arg("--settings").arg(scratch.file("settings.json", &settings)?);
    Ok(command)
}

/// Keeps the user's login and prohibitions, and none of their permissions or hooks.
fn settings(user: &Value, hidden: &[PathBuf]) -> Value {
    let mut deny = user["permissions"]["deny"].as_array().cloned().unwrap_or_default();
    for path in hidden {
        let pattern = pattern(&path.to_string_lossy());
        deny.extend([json!(format!("Read({pattern})")), json!(format!("Read({pattern}/**)"))]);
    }
    let mut settings = json!({ "permissions": { "deny": deny } });
    for name in LOGIN_SETTINGS.into_iter().filter(|name| !user[name].is_null()) {
        settings[name] = user[name].clone();
    }
    settings
}

/// An absolute path in a rule: a gitignore pattern, in which `//` is the root of the file system.
/// On Windows the client matches `C:\Users` as `/c/Users`.
fn pattern(path: &str) -> String {
    let posix = match path.split_once(':') {
        _ if path.starts_with('/') => path.into(),
        Some((drive, rest)) => format!("/{}{rest}", drive.to_lowercase()).replace('\\', "/"),
        None => path.replace('\\', "/"),
    };
    let escaped = |c| "\\[]*?".contains(c).then_some('\\').into_iter().chain([c]);
    "/".chars().chain(posix.chars().flat_map(escaped)).collect()
}

async fn turn(command: Command, prompt: &str) -> Result<Value> {
    let done = Claude.run(command, prompt, |_| ()).await?;
    let result = match serde_json::from_slice(&done.stdout.bytes) {
        // With the `verbose` setting, the result comes last in a list of all messages.
        Ok(Value::Array(mut messages)) => messages.pop().unwrap_or_default(),
        other => other.unwrap_or_default(),
    };
    succeeded(result, &done)
}

fn succeeded(result: Value, done: &Finished) -> Result<Value> {
    match (result["is_error"].as_bool(), result["result"].as_str()) {
        (Some(false), _) => Ok(result),
        (_, reason) => Err(reason
            .or(result["errors"][0].as_str())
            .map_or_else(|| Claude.failed_silently(done), |reason| Claude.failed(reason))),
    }
}

fn reply(result: &Value) -> String {
    result["result"].as_str().unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_of_windows_is_hidden_in_the_form_that_the_client_matches() {
        assert_eq!(pattern(r"C:\Users\Jo [2]\hnode\keys"), r"//c/Users/Jo \[2\]/hnode/keys");
        assert_eq!(pattern(r"/a:b\c"), r"//a:b\\c");
    }

    #[test]
    fn settings_keep_the_login_and_prohibitions_only() {
        let user = json!({
            "apiKeyHelper": "pass show claude",
            "hooks": { "Stop": [] },
            "permissions": { "allow": ["Bash"], "deny": ["Read(.env)"] },
        });
        let deny = ["Read(.env)", r"Read(//a/\[b\])", r"Read(//a/\[b\]/**)"];
        assert_eq!(
            settings(&user, &["/a/[b]".into()]),
            json!({ "apiKeyHelper": "pass show claude", "permissions": { "deny": deny } })
        );
    }
}

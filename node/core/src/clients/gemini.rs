//! Gemini CLI's settings and output.
//!
//! No flag turns off the user's hooks or extra folders, and a system settings file counts only if
//! root owns it, so the turn runs from a [`StandIn`]. Restricted mode ignores the project's settings
//! and its GEMINI.md, which could be a link to any file.

use std::{
    env,
    path::{Path, PathBuf},
};

use serde_json::json;
use tokio::process::Command;
use toml::{Table, Value as Toml};

use super::{
    Client::Gemini,
    Scope, file_rows,
    first_turn::Opening,
    new_uuid, read_settings, rows,
    stand_in::{self, StandIn},
};
use crate::{
    error::Result,
    os::{blocking, files, process::Finished},
};

const OLDEST: [u32; 3] = [0, 72, 0];
/// Without `grep_search`: where ripgrep is missing it follows links out of the project, and hands
/// its pattern to `git grep` as an option.
const TOOLS: [&str; 3] = ["read_file", "list_directory", "glob"];
/// The login, and the names of each project's folder under `tmp`.
const SHARED: [&str; 6] = [
    "oauth_creds.json",
    "google_accounts.json",
    "gemini-credentials.json",
    "installation_id",
    "projects.json",
    "history",
];
/// The user's settings that say how to reach the model, and what it must not be sent.
const KEPT_SETTINGS: [&str; 6] =
    ["security.auth", "model.name", "modelConfigs", "billing", "privacy", "context.fileFiltering"];
const KEPT_VARIABLES: [&str; 8] = [
    "GOOGLE_",
    "GEMINI_API_KEY",
    "GEMINI_MODEL",
    "GEMINI_DEFAULT_AUTH_TYPE",
    "GEMINI_FORCE_",
    "GEMINI_CLI_CUSTOM_HEADERS",
    "GEMINI_CLI_USE_COMPUTE_ADC",
    "GEMINI_CLI_SYSTEM_",
];

/// Returns the session's id and the agent's reply.
pub(super) async fn open(
    scope: Scope,
    prompt: &str,
    previous: Option<String>,
    opening: &Opening,
) -> Result<(String, String)> {
    let prepared = blocking::run(move || {
        let home = stand_in(&scope)?;
        // As with Claude Code, an id that has no file yet may be about to get one.
        let id = previous.filter(|id| projects().all(|project| chats(&project, id).is_empty()));
        let commands = [command(&home, &scope.dir)?, command(&home, &scope.dir)?];
        Ok((commands, id.unwrap_or_else(new_uuid), home))
    });
    let ([version, mut turn], id, home) = prepared.await?;
    home.require_version(version, OLDEST).await?;
    turn.args(["--output-format", "stream-json", "--session-id", &id]);
    opening.remember(id.clone()).await?;
    Ok((id, reply(&Gemini.run(turn, prompt, |_| ()).await?)?))
}

/// A session can be resumed once it holds a prompt, and only from the folder that it began in.
pub(super) fn has_session(id: &str, dir: &Path) -> bool {
    let is_here = |project: &PathBuf| {
        let root = read_settings(&project.join(".project_root"));
        hnode_sessions::real_path(root).is_ok_and(|root| root == dir)
    };
    let files = projects().filter(is_here).flat_map(|project| chats(&project, id));
    files.flat_map(|file| file_rows(&file)).any(|row| {
        let text = row["content"][0]["text"].as_str().unwrap_or_default();
        row["type"] == "user" && !text.starts_with("<session_context>")
    })
}

fn projects() -> impl Iterator<Item = PathBuf> {
    files::entries(&Gemini.home().join("tmp"))
}

/// Looks for `chats/session-<time>-<start of id>.jsonl`.
fn chats(project: &Path, id: &str) -> Vec<PathBuf> {
    let end = format!("-{id:.8}.jsonl");
    let all = files::entries(&project.join("chats"));
    all.filter(|file| file.to_string_lossy().ends_with(&end)).collect()
}

fn stand_in(scope: &Scope) -> Result<StandIn> {
    let home = StandIn::new(Gemini, scope)?;
    home.share("tmp", &SHARED)?;
    let settings = json!({
        "tools": { "core": TOOLS },
        // The flag for this would split a path at its commas.
        "context": { "includeDirectories": [scope.readable.to_string_lossy()] },
        // With this check on, restricted mode refuses to run without a terminal.
        "security": { "folderTrust": { "enabled": false } },
        // By default it would delete old sessions that the user's own settings keep.
        "general": { "sessionRetention": { "enabled": false } },
    });
    home.settings("settings.json", settings, &KEPT_SETTINGS)?;
    files::folder(home.folder.join("policies"))?;
    home.write("policies/first-turn.toml", &policy())?;
    Ok(home)
}

/// Rules that outrank the tools which an administrator's settings allow. The user's prohibitions of
/// particular arguments, such as a file's name, outrank these in turn.
fn policy() -> String {
    let mut rules = vec![
        toml::toml! { toolName = "*" decision = "deny" priority = 997 },
        toml::toml! { toolName = (TOOLS.to_vec()) decision = "allow" priority = 998 },
    ];
    let files = files::entries(&Gemini.home().join("policies"));
    for file in files.filter(|file| file.extension().is_some_and(|end| end == "toml")) {
        let mut user: Table = read_settings(&file).parse().unwrap_or_default();
        let own: Option<Vec<Table>> = user.remove("rule").and_then(|own| own.try_into().ok());
        for mut rule in own.into_iter().flatten() {
            if rule.get("decision") == Some(&"deny".into()) && rule.contains_key("argsPattern") {
                rule.insert("priority".into(), 999.into());
                rules.push(rule);
            }
        }
    }
    Table::from_iter([("rule".into(), Toml::from(rules))]).to_string()
}

fn command(home: &StandIn, dir: &Path) -> Result<Command> {
    let mut command = Gemini.command(dir)?;
    // Many keep their key and the model's address in one of these, which the turn would not find.
    let own = [Gemini.home().join(".env"), Gemini.home().with_file_name(".env")];
    let text = own.iter().find(|file| file.exists()).map(|file| read_settings(file));
    let variables = dotenvy::from_read_iter(text.as_deref().unwrap_or_default().as_bytes());
    command.envs(variables.flatten().filter(|(name, _)| env::var_os(name).is_none()));
    stand_in::drop_variables(&mut command, "GEMINI_", &KEPT_VARIABLES);
    command.env("GEMINI_CLI_HOME", home.parent()).env("GEMINI_RESTRICTED_MODE", "true");
    Ok(command)
}

/// What the agent said after its last tool call.
fn reply(done: &Finished) -> Result<String> {
    let mut reply = String::new();
    for event in rows(&done.stdout.bytes[..]) {
        match (event["type"].as_str(), event["error"]["message"].as_str()) {
            (Some("message"), _) if event["role"] == "assistant" => {
                reply += event["content"].as_str().unwrap_or_default();
            }
            (Some("tool_use"), _) => reply.clear(),
            (Some("result"), _) if event["status"] == "success" => return Ok(reply),
            (Some("result"), Some(reason)) => return Err(Gemini.failed(reason)),
            _ => {}
        }
    }
    Err(Gemini.failed_silently(done))
}

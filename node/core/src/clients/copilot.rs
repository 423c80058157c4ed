//! GitHub Copilot CLI's flags and output.
//!
//! No flag turns off the user's hooks, plug-ins or saved approvals, so the turn runs from a
//! [`StandIn`]. That trusts no folder, and so the project's hooks and MCP servers stay off too.

use std::path::{Path, PathBuf};

use serde_json::json;
use tokio::process::Command;

use super::{
    Client::Copilot,
    Scope, file_rows,
    first_turn::Opening,
    new_uuid, rows,
    stand_in::{self, StandIn},
};
use crate::{
    error::Result,
    os::{blocking, process::Finished},
};

const OLDEST: [u32; 3] = [1, 0, 102];
const FLAGS: [&str; 6] = [
    // OpenAI's models know `grep` as `rg`.
    "--available-tools=view,glob,grep,rg",
    "--disallow-temp-dir",
    "--disable-builtin-mcps",
    // AGENTS.md could be a link to any file.
    "--no-custom-instructions",
    "--no-remote-export",
    "--output-format=json",
];
/// The login in `config.json`, which also lists the trusted folders and the plug-ins.
const KEPT_STATE: [&str; 4] = ["authTokens", "copilotTokens", "loggedInUsers", "lastLoggedInUser"];
/// The user's settings that say how to reach the model.
const KEPT_SETTINGS: [&str; 6] = [
    "model",
    "autoTier",
    "contextTier",
    "proxyUrl",
    "proxyKerberosServicePrincipal",
    "storeTokenPlaintext",
];
const KEPT_VARIABLES: [&str; 9] = [
    "COPILOT_PROVIDER",
    "COPILOT_MODEL",
    "COPILOT_AUTO_",
    "COPILOT_GITHUB_TOKEN",
    "COPILOT_GH_HOST",
    "COPILOT_API_URL",
    "COPILOT_PROXY_",
    "COPILOT_OFFLINE",
    "COPILOT_CACHE_HOME",
];

/// Returns the session's id and the agent's reply.
pub(super) async fn open(
    scope: Scope,
    prompt: &str,
    previous: Option<String>,
    opening: &Opening,
) -> Result<(String, String)> {
    let prepared = blocking::run(move || {
        let home = StandIn::new(Copilot, &scope)?;
        home.share("session-state", &["providers.json"])?;
        home.settings("config.json", json!({}), &KEPT_STATE)?;
        let settings = json!({ "disableAllHooks": true, "autoUpdate": false, "ide": { "autoConnect": false } });
        home.settings("settings.json", settings, &KEPT_SETTINGS)?;
        // As with Claude Code, an id that has no folder yet may be about to get one.
        let id = previous.filter(|id| !session(id).exists()).unwrap_or_else(new_uuid);
        let mut turn = command(&home, &scope.dir)?;
        turn.args(FLAGS).arg("--add-dir").arg(&scope.readable).args(["--session-id", &id]);
        Ok((command(&home, &scope.dir)?, turn, id, home))
    });
    let (version, turn, id, home) = prepared.await?;
    home.require_version(version, OLDEST).await?;
    opening.remember(id.clone()).await?;
    Ok((id, reply(&Copilot.run(turn, prompt, |_| ()).await?)?))
}

/// A session can be resumed once it holds a prompt.
pub(super) fn has_session(id: &str) -> bool {
    file_rows(&session(id).join("events.jsonl")).any(|row| row["type"] == "user.message")
}

fn session(id: &str) -> PathBuf {
    Copilot.home().join("session-state").join(id)
}

fn command(home: &StandIn, dir: &Path) -> Result<Command> {
    let mut command = Copilot.command(dir)?;
    stand_in::drop_variables(&mut command, "COPILOT_", &KEPT_VARIABLES);
    // Searches must use the bundled ripgrep with its defaults, under which it follows no link.
    command.env_remove("RIPGREP_CONFIG_PATH").env_remove("USE_BUILTIN_RIPGREP");
    command.env("USE_TGREP", "false").env("COPILOT_HOME", &home.folder);
    Ok(command)
}

fn reply(done: &Finished) -> Result<String> {
    let last = |kind: &str, field: &str| {
        let event = rows(&done.stdout.bytes[..]).filter(|event| event["type"] == kind).last()?;
        event["data"][field].as_str().map(str::to_owned)
    };
    if done.status.is_some_and(|status| status.success()) {
        return Ok(last("assistant.message", "content").unwrap_or_default());
    }
    let reason = last("session.error", "message");
    Err(reason.map_or_else(|| Copilot.failed_silently(done), |reason| Copilot.failed(&reason)))
}

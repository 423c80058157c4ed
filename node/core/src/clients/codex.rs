//! Codex's flags and output.
//!
//! A read-only sandbox is not enough: a command that matches an allow rule runs outside it, MCP
//! tools and hooks never enter it, and it lets the shell read every file.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;
use tokio::process::Command;
use toml::{Table, Value as Toml};

use super::{Answering, Client::Codex, Memory, Scope, Scratch, first_turn::Opening, is_session_id};
use crate::{
    error::Result,
    os::{blocking, files, process::Finished},
};

/// Features that act outside the sandbox. A Codex that does not know one of these names refuses to
/// start, which is the safe way to learn that it was renamed.
const OUTSIDE_SANDBOX: [&str; 3] = ["apps", "plugins", "hooks"];
/// Settings for every run. Unknown ones are ignored, so these suit many releases.
const SETTINGS: [&str; 9] = [
    r#"approval_policy="never""#,
    // For releases without permission profiles; in the others the profile outranks it.
    r#"sandbox_mode="read-only""#,
    r#"web_search="disabled""#,
    "notify=[]",
    "agents.enabled=false",
    "features.multi_agent=false",
    "features.image_generation=false",
    "features.skill_mcp_dependency_install=false",
    // Otherwise a model out of reach takes the whole time limit to report.
    "features.unbounded_connection_retries=false",
];
const NO_TOOLS: [&str; 4] = [
    "features.view_image=false",
    "features.goals=false",
    "features.sleep_tool=false",
    "features.memories=false",
];

pub(super) async fn one_shot(system: &str, prompt: &str, schema: Option<Value>) -> Result<String> {
    let prepared = blocking::run(|| {
        let scratch = Scratch::new()?;
        Ok((schema.map(|schema| scratch.file("schema.json", &schema)).transpose()?, scratch))
    });
    let (schema, scratch) = prepared.await?;
    let mut command = without_tools(&scratch, system).await?;
    command.arg("--ephemeral");
    if let Some(schema) = schema {
        command.arg("--output-schema").arg(schema);
    }
    command.arg("-");
    reply(&Codex.run(command, prompt, |_| ()).await?)
}

/// Returns the thread's id, if it is kept. Codex prints a message only when it is whole.
pub(super) async fn answer(
    turn: Answering,
    system: &str,
    mut say: impl FnMut(&str),
) -> Result<Option<String>> {
    let prepared = blocking::run(move || {
        let (is_kept, earlier) = match turn.memory {
            Memory::Kept(id) => (true, id.filter(|id| has_session(id))),
            Memory::None => (false, None),
        };
        Ok((Scratch::new()?, is_kept, earlier))
    });
    let (scratch, is_kept, earlier) = prepared.await?;
    let mut command = without_tools(&scratch, system).await?;
    command.args((!is_kept).then_some("--ephemeral"));
    command.args(earlier.iter().flat_map(|id| ["resume", id])).arg("-");
    let done = Codex.run(command, &turn.input, |_| ()).await?;
    say(&reply(&done)?);
    Ok(thread_in(&done.stdout.bytes).filter(|_| is_kept))
}

/// Codex records `message` as its user's.
pub(super) async fn queue(thread: &str, message: &str) -> Result<()> {
    let mut command = Codex.command(&Codex.home())?;
    command.args(["queue", &format!("--thread={thread}"), "--message", message]);
    let done = Codex.run(command, "", |_| ()).await?;
    done.status
        .filter(|status| status.success())
        .map(drop)
        .ok_or_else(|| Codex.failed_silently(&done))
}

async fn without_tools(scratch: &Scratch, system: &str) -> Result<Command> {
    // `apply_patch` cannot be removed, and its errors tell what a file holds, so allow no reads.
    let mut command = restricted(&scratch.empty(), [(":minimal".into(), "read")]).await?;
    command.args(["--disable", "shell_tool"]);
    command.args(NO_TOOLS.iter().flat_map(|setting| ["-c", setting]));
    command.arg("-c").arg(format!("developer_instructions={}", Toml::from(system)));
    Ok(command)
}

/// Returns the thread's id and the agent's reply.
pub(super) async fn open(
    scope: &Scope,
    prompt: &str,
    opening: &Opening,
) -> Result<(String, String)> {
    let hidden = scope.hidden.iter().map(|path| (path.to_string_lossy().into_owned(), "deny"));
    let files: Vec<_> = hidden.chain([(":root".into(), "read")]).collect();
    let mut command = restricted(&scope.dir, files).await?;
    command.arg("-");
    let (tell, told) = tokio::sync::oneshot::channel();
    let mut tell = Some(tell);
    let watch = move |stdout: &[u8]| {
        if tell.is_some()
            && let Some(id) = thread_in(stdout)
        {
            tell.take().map(|tell| tell.send(id));
        }
    };
    // The thread is remembered while its turn still runs.
    let thread = async {
        let id: String = told.await.map_err(|_| Codex.failed("it named no thread"))?;
        opening.remember(id.clone()).await.map(|()| id)
    };
    let (done, thread) = tokio::join!(Codex.run(command, prompt, watch), thread);
    let reply = reply(&done?)?;
    Ok((thread?, reply))
}

/// Looks for `sessions/YYYY/MM/DD/rollout-<time>-<id>…`.
pub(super) fn has_session(id: &str) -> bool {
    let months =
        files::entries(&Codex.home().join("sessions")).flat_map(|year| files::entries(&year));
    months.flat_map(|month| files::entries(&month)).flat_map(|day| files::entries(&day)).any(
        |file| {
            file.file_name().is_some_and(|name| name.to_string_lossy().contains(id))
                && file.metadata().is_ok_and(|file| file.len() > 0)
        },
    )
}

/// `codex exec` with no way to write, and the given access to each path.
async fn restricted(
    dir: &Path,
    files: impl IntoIterator<Item = (String, &'static str)>,
) -> Result<Command> {
    let files: Table = files.into_iter().map(|(path, access)| (path, access.into())).collect();
    let mut command = Codex.command(dir)?;
    command.args(["exec", "--json", "--skip-git-repo-check", "--ignore-rules"]);
    command.args(OUTSIDE_SANDBOX.iter().flat_map(|feature| ["--disable", feature]));
    command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
    command.args(["-c", r#"default_permissions="hnode-first-turn""#, "-c"]);
    command.arg(format!("permissions.hnode-first-turn.filesystem={}", Toml::Table(files)));
    command.arg("-c").arg(format!("mcp_servers={}", Toml::Table(servers_off(dir).await?)));
    Ok(command)
}

/// A table that disables each MCP server by name; an empty one would remove none.
async fn servers_off(dir: &Path) -> Result<Table> {
    #[derive(Deserialize)]
    struct Server {
        name: String,
    }
    let mut command = Codex.command(dir)?;
    command.args(["mcp", "list", "--json"]);
    command.args(OUTSIDE_SANDBOX.iter().flat_map(|feature| ["--disable", feature]));
    let done = Codex.run(command, "", |_| ()).await?;
    let servers: Vec<Server> =
        serde_json::from_slice(&done.stdout.bytes).map_err(|_| Codex.failed_silently(&done))?;
    let off = Toml::Table(Table::from_iter([("enabled".into(), false.into())]));
    Ok(servers.into_iter().map(|server| (server.name, off.clone())).collect())
}

#[derive(Deserialize)]
#[serde(tag = "type")]
enum Event {
    #[serde(rename = "thread.started")]
    Started { thread_id: String },
    #[serde(rename = "item.completed")]
    Item { item: Item },
    #[serde(rename = "turn.failed")]
    Failed { error: Failure },
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item {
    AgentMessage { text: String },
}

#[derive(Deserialize)]
struct Failure {
    message: String,
}

/// The lines that we understand; there are many other kinds.
fn events(stdout: &[u8]) -> impl Iterator<Item = Event> {
    stdout.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok())
}

fn thread_in(stdout: &[u8]) -> Option<String> {
    events(stdout).find_map(|event| match event {
        Event::Started { thread_id } => Some(thread_id).filter(|id| is_session_id(id)),
        _ => None,
    })
}

fn reply(done: &Finished) -> Result<String> {
    let mut reply = String::new();
    for event in events(&done.stdout.bytes) {
        match event {
            Event::Item { item: Item::AgentMessage { text } } => reply = text,
            Event::Failed { error } => return Err(Codex.failed(&error.message)),
            Event::Started { .. } => {}
        }
    }
    let succeeded = done.status.is_some_and(|status| status.success());
    succeeded.then_some(reply).ok_or_else(|| Codex.failed_silently(done))
}

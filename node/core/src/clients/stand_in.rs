//! A stand-in for a client's own folder, for clients that have no flag to ignore the user's settings.
//!
//! It holds the user's login, our settings, and links to where sessions are kept. So no hook,
//! plug-in, MCP server or permission of the user's reaches the turn, and the client finds the session
//! afterwards.

use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
};

use jsonc_parser::{ParseOptions, parse_to_ast};
use serde_json::Value;
use tokio::process::Command;

use super::{Client, Scope, Scratch, read_settings};
use crate::{
    error::{AgentError, At, Result},
    os::files,
    text,
};

pub(super) struct StandIn {
    client: Client,
    scratch: Scratch,
    /// The folder that the client takes for its own.
    pub folder: PathBuf,
}

impl StandIn {
    /// These clients keep reads inside the working folder, but can hide no part of it.
    pub fn new(client: Client, scope: &Scope) -> Result<Self> {
        client.program()?;
        let overlaps = |keys: &PathBuf| keys.starts_with(&scope.dir) || scope.dir.starts_with(keys);
        if scope.hidden.iter().any(overlaps) {
            let dir = scope.dir.clone();
            return Err(AgentError::KeysInReach { agent: client.name(), dir }.into());
        }
        let scratch = Scratch::new()?;
        let folder = files::folder(scratch.0.path().join(format!(".{client}")))?;
        Ok(Self { client, scratch, folder })
    }

    /// The folder around [`Self::folder`].
    pub fn parent(&self) -> &Path {
        self.scratch.0.path()
    }

    /// Links to the user's folder of `sessions`, and to those of the `others` that exist.
    pub fn share(&self, sessions: &str, others: &[&str]) -> Result<()> {
        let real = std::path::absolute(self.client.home())?;
        files::folder(real.join(sessions))?;
        let mut names = others.iter().chain([&sessions]).filter(|name| real.join(name).exists());
        names.try_for_each(|name| files::link(&real.join(name), &self.folder.join(name)))
    }

    /// Writes the JSON file `name`: `ours`, and the values that the user's file has at the dotted
    /// paths `kept`.
    pub fn settings(&self, name: &str, mut ours: Value, kept: &[&str]) -> Result<()> {
        let text = read_settings(&self.client.home().join(name));
        let parsed = parse_to_ast(&text, &Default::default(), &ParseOptions::default());
        let user = parsed.ok().and_then(|parsed| parsed.value).map_or(Value::Null, Value::from);
        for path in kept {
            if let Some(value) = path.split('.').try_fold(&user, |value, key| value.get(key)) {
                *path.split('.').fold(&mut ours, |value, key| &mut value[key]) = value.clone();
            }
        }
        self.write(name, &ours.to_string())
    }

    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        let path = self.folder.join(name);
        std::fs::write(&path, text).at(&path)
    }

    /// Refuses a release older than `oldest` or of another major version, since it would silently
    /// ignore a variable or a setting that it does not know. `command` is as for the turn.
    pub async fn require_version(&self, mut command: Command, oldest: [u32; 3]) -> Result<()> {
        command.arg("--version").current_dir(self.scratch.empty());
        let done = self.client.run(command, "", |_| ()).await?;
        let said = done.stdout.text();
        let Some(line) = said.lines().next() else {
            return Err(self.client.failed_silently(&done));
        };
        if version(line).is_some_and(|found| found >= oldest && found[0] == oldest[0]) {
            return Ok(());
        }
        let (agent, package) = (self.client.name(), self.client.package());
        let found = text::terminal(line).chars().take(80).collect();
        Err(AgentError::UntestedVersion { agent, package, found, oldest }.into())
    }
}

/// Removes each variable whose name holds `family`, unless it starts with one of `kept`. Variables
/// grant as much as settings do, and each release adds some.
pub(super) fn drop_variables(command: &mut Command, family: &str, kept: &[&str]) {
    let set = command.as_std().get_envs().map(|(name, _)| name.to_owned());
    let names: Vec<OsString> = set.chain(env::vars_os().map(|(name, _)| name)).collect();
    for name in names {
        let upper = name.to_string_lossy().to_ascii_uppercase();
        if upper.contains(family) && !kept.iter().any(|start| upper.starts_with(start)) {
            command.env_remove(name);
        }
    }
}

/// The first `major.minor.patch` in a line.
fn version(line: &str) -> Option<[u32; 3]> {
    line.split(|c: char| !c.is_ascii_digit() && c != '.').find_map(|word| {
        let mut numbers = word.split('.').map(|number| number.parse().ok());
        Some([numbers.next()??, numbers.next()??, numbers.next()??])
    })
}

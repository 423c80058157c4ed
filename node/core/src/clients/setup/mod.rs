//! Adds our MCP server, skill and hooks to a client's settings, and takes them out again.
//!
//! Every file is read and edited in memory before any is written, so settings that do not parse
//! stop the whole change. Removing restores the files byte for byte.

mod codex;
mod json;

use std::{
    collections::BTreeMap,
    env, fs,
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

use serde::Serialize;
use serde_json::{Value, json};

use self::json::Document;
use super::Client;
use crate::{
    error::{AgentError, At, Result},
    os::{own_program, quote},
};

/// Our name in the clients' settings.
const NAME: &str = "hnode";
/// How many of the server's arguments are ours to set. The user may give the agent another name.
const FIXED_ARGS: usize = 3;
/// The tools that Claude Code and Codex are to run unasked. The first sends nothing, and the second
/// asks in our own form, so the person decides once.
const UNASKED: [&str; 2] = ["draft_handoff", "send_handoff"];
const SKILL: &str = include_str!("skill.md");

/// The events that `hnode hook` is called for, with its seconds for each. Codex allows the last 3.
const HOOKS: [(&str, u32); 5] = [
    ("SessionStart", 10),
    ("UserPromptSubmit", 10),
    ("PostToolUse", 10),
    ("PreCompact", 60),
    ("SessionEnd", 3),
];
const CURSOR_HOOKS: [(&str, u32); 4] =
    [("sessionStart", 10), ("postToolUse", 10), ("preCompact", 60), ("sessionEnd", 3)];

hnode_protocol::words! {
    /// A client that can be set up.
    ClientApp {
        /// Claude Code.
        Claude = "claude",
        /// Codex.
        Codex = "codex",
        /// Cursor.
        Cursor = "cursor",
        /// Visual Studio Code.
        Vscode = "vscode",
    }
}

/// The folders, files and JSON containers that were there but empty, with their text. Removal
/// leaves these, and clears away the others that it empties. It also has the rules that we added.
type Found = BTreeMap<String, String>;

/// One of a client's files, as it is and as it should be. `None` is no file.
#[derive(Serialize)]
pub struct Change {
    pub what: &'static str,
    pub path: PathBuf,
    #[serde(skip)]
    before: Option<String>,
    #[serde(skip)]
    after: Option<String>,
}

/// The set-up of one client for one node.
pub struct Setup {
    client: ClientApp,
    program: String,
    home: String,
    found: Found,
}

impl Setup {
    pub fn new(client: ClientApp, home: &Path) -> Result<Setup> {
        let unicode =
            |path: PathBuf| path.to_str().map(str::to_owned).ok_or(AgentError::BadPath(path));
        let (program, home) = (unicode(own_program()?)?, unicode(std::path::absolute(home)?)?);
        let mut setup = Setup { client, program, home, found: Found::new() };
        let recorded = read(&setup.record())?.and_then(|json| serde_json::from_str(&json).ok());
        setup.found = recorded.unwrap_or_default();
        Ok(setup)
    }

    /// The files that adding, or else removing, would change.
    pub fn plan(&mut self, add: bool) -> Result<Vec<Change>> {
        let [server, hooks, skills] = self.client.places();
        let seed =
            if self.client == ClientApp::Cursor { "{\n  \"version\": 1\n}\n" } else { "{}\n" };
        let skill = skills.join(NAME).join("SKILL.md");
        let mut changes = vec![
            match self.client {
                ClientApp::Codex => self.change("MCP server", server, "", |setup, _, text| {
                    if add {
                        codex::add(&text, &setup.program, &setup.server_args())
                    } else {
                        codex::remove(&text)
                    }
                })?,
                _ => self.change("MCP server", server, "{}\n", |setup, name, text| {
                    setup.server(name, text, add)
                })?,
            },
            self.change("hooks", hooks, seed, |setup, name, text| {
                let text = setup.hooks(name.clone(), text, add)?;
                setup.permissions(name, text, add)
            })?,
            self.change("skill", skill, "", |_, _, _| Ok(if add { SKILL } else { "" }.to_owned()))?,
        ];
        changes.retain(|change| change.before != change.after);
        Ok(changes)
    }

    /// Makes the changes of [`Setup::plan`], and returns them.
    pub fn apply(mut self, add: bool) -> Result<Vec<Change>> {
        let changes = self.plan(add)?;
        for change in changes.iter().filter(|change| change.before.is_none()) {
            let folder = change.path.ancestors().find(|folder| folder.is_dir());
            let empty =
                folder.filter(|folder| folder.read_dir().is_ok_and(|mut all| all.next().is_none()));
            self.found.extend(empty.map(|folder| (folder.display().to_string(), String::new())));
        }
        if add && !self.found.is_empty() {
            write(&self.record(), &serde_json::to_string(&self.found)?)?;
        }
        for Change { path, after, .. } in &changes {
            if let Some(text) = after {
                write(path, text)?;
                continue;
            }
            fs::remove_file(path).at(path)?;
            for folder in path.ancestors().skip(1) {
                if self.found.contains_key(&folder.display().to_string())
                    || fs::remove_dir(folder).is_err()
                {
                    break;
                }
            }
        }
        if !add && self.record().exists() {
            fs::remove_file(self.record()).at(self.record())?;
        }
        Ok(changes)
    }

    /// Edits one file in memory. `seed` stands in for a missing or blank one.
    fn change(
        &mut self,
        what: &'static str,
        path: PathBuf,
        seed: &str,
        edit: impl FnOnce(&mut Setup, String, String) -> Result<String, String>,
    ) -> Result<Change> {
        let (before, name) = (read(&path)?, path.display().to_string());
        let blank =
            |text: &&String| text.trim_start_matches('\u{feff}').trim().is_empty() || *text == seed;
        self.found.extend(before.as_ref().filter(blank).map(|text| (name.clone(), text.clone())));
        let text = before.as_ref().filter(|text| !blank(text)).map_or(seed, String::as_str);
        let after = edit(self, name.clone(), text.to_owned()).map_err(|why| {
            AgentError::BadSettings { client: self.client.as_str(), file: name.clone(), why }
        })?;
        let after = if after == seed { self.found.get(&name).cloned() } else { Some(after) };
        Ok(Change { what, path, before, after })
    }

    fn server(&mut self, name: String, text: String, add: bool) -> Result<String, String> {
        let list = if self.client == ClientApp::Vscode { "servers" } else { "mcpServers" };
        let wanted =
            json!({ "type": "stdio", "command": self.program, "args": self.server_args() });
        let mut file = Document { text, name, found: &mut self.found };
        let settings = file.value()?;
        let found = &settings[list][NAME];
        let args = |server: &Value| server["args"].as_array().cloned().unwrap_or_default();
        let misshapen = || format!("`{list}` is not an object");
        if !add {
            file.remove(&[list, NAME]);
        } else if !found.is_object() {
            file.set(&[list, NAME], &wanted).ok_or_else(misshapen)?;
        } else if found["command"] != wanted["command"]
            || !args(found).starts_with(&args(&wanted)[..FIXED_ARGS])
        {
            for key in ["command", "args"] {
                file.set(&[list, NAME, key], &wanted[key]).ok_or_else(misshapen)?;
            }
        }
        Ok(file.text)
    }

    /// Ours go last and then stay where they are, because Codex trusts a hook by its position.
    fn hooks(&mut self, name: String, text: String, add: bool) -> Result<String, String> {
        let words = [self.program.as_str(), "--home", &self.home, "hook"].into_iter();
        let command = words.map(quote).collect::<Vec<_>>().join(" ");
        let grouped = matches!(self.client, ClientApp::Claude | ClientApp::Codex);
        let events = if self.client == ClientApp::Cursor { &CURSOR_HOOKS[..] } else { &HOOKS };
        let mut file = Document { text, name, found: &mut self.found };
        for &(event, timeout) in events {
            let settings = file.value()?;
            let entries = &settings["hooks"][event];
            let ours = our_hooks(entries, &self.program, &[]);
            let full =
                |inner: &'_ [String]| [&["hooks".to_owned(), event.to_owned()], inner].concat();
            for (inner, _) in ours.iter().skip(add.into()).rev() {
                file.remove(&keys(&full(inner)));
            }
            let hook = json!({ "type": "command", "command": command, "timeout": timeout });
            let (inner, value) = match ours.first() {
                _ if !add => continue,
                Some((_, found)) if *found == command => continue,
                Some((inner, _)) => ([inner, &["command".to_owned()][..]].concat(), json!(command)),
                None => {
                    let end = entries.as_array().map_or(0, Vec::len).to_string();
                    (vec![end], if grouped { json!({ "hooks": [hook] }) } else { hook })
                }
            };
            file.set(&keys(&full(&inner)), &value)
                .ok_or(format!("`hooks.{event}` is not a list"))?;
        }
        Ok(file.text)
    }

    /// Claude Code keeps these beside its hooks. A rule that the user wrote stays when ours go.
    fn permissions(&mut self, name: String, text: String, add: bool) -> Result<String, String> {
        let mut file = Document { text, name, found: &mut self.found };
        for rule in UNASKED.map(claude_rule).iter().filter(|_| self.client == ClientApp::Claude) {
            let (settings, ours) = (file.value()?, format!("{}#{rule}", file.name));
            let rules = settings["permissions"]["allow"].as_array().cloned().unwrap_or_default();
            match rules.iter().position(|it| it == rule) {
                None if add => {
                    file.set(&["permissions", "allow", &rules.len().to_string()], &json!(rule))
                        .ok_or("`permissions.allow` is not a list")?;
                    file.found.insert(ours, String::new());
                }
                Some(at) if !add && file.found.contains_key(&ours) => {
                    file.remove(&["permissions", "allow", &at.to_string()]);
                }
                _ => {}
            }
        }
        Ok(file.text)
    }

    /// The node's folder is spelled out, because Codex passes no variable on.
    fn server_args(&self) -> [&str; 5] {
        ["--home", &self.home, "mcp", "--as", self.client.as_str()]
    }

    fn record(&self) -> PathBuf {
        Path::new(&self.home).join(format!("setup-{}.json", self.client))
    }
}

impl ClientApp {
    /// Whether its settings have it draft and send without a question of its own.
    pub fn asks_nothing(self) -> bool {
        let [server, hooks, _] = self.places();
        let text = |path| read(path).ok().flatten().unwrap_or_default();
        match self {
            ClientApp::Claude => UNASKED.iter().any(|it| text(&hooks).contains(&claude_rule(it))),
            ClientApp::Codex => UNASKED.iter().any(|it| text(&server).contains(it)),
            ClientApp::Cursor | ClientApp::Vscode => false,
        }
    }

    /// Its file of MCP servers, its file of hooks, and its folder of skills.
    fn places(self) -> [PathBuf; 3] {
        let user = env::home_dir().unwrap_or_default();
        let within = |folder: PathBuf, server, hooks| {
            [server, hooks, "skills"].map(|name| folder.join(name))
        };
        match self {
            ClientApp::Claude => {
                let [moved, hooks, skills] =
                    within(Client::Claude.home(), ".claude.json", "settings.json");
                let is_moved =
                    env::var_os("CLAUDE_CONFIG_DIR").is_some_and(|path| !path.is_empty());
                [if is_moved { moved } else { user.join(".claude.json") }, hooks, skills]
            }
            ClientApp::Codex => within(Client::Codex.home(), "config.toml", "hooks.json"),
            ClientApp::Cursor => within(user.join(".cursor"), "mcp.json", "hooks.json"),
            ClientApp::Vscode => [
                dirs::config_dir().unwrap_or_default().join("Code/User/mcp.json"),
                user.join(".copilot/hooks/hnode.json"),
                user.join(".copilot/skills"),
            ],
        }
    }
}

/// The path and command of each hook in a list, or in its groups, that runs `hnode … hook`.
fn our_hooks(entries: &Value, program: &str, at: &[String]) -> Vec<(Vec<String>, String)> {
    let mut ours = Vec::new();
    for (index, entry) in entries.as_array().into_iter().flatten().enumerate() {
        let path = [at, &[index.to_string()]].concat();
        let command = entry["command"].as_str().unwrap_or_default();
        if let [first, .., last] = &shlex::split(command).unwrap_or_default()[..]
            && last == "hook"
            && (first == program || Path::new(first).file_stem().is_some_and(|stem| stem == NAME))
        {
            ours.push((path.clone(), command.to_owned()));
        }
        ours.extend(our_hooks(
            &entry["hooks"],
            program,
            &[path, vec!["hooks".to_owned()]].concat(),
        ));
    }
    ours
}

fn claude_rule(tool: &str) -> String {
    format!("mcp__{NAME}__{tool}")
}

fn keys(path: &[String]) -> Vec<&str> {
    path.iter().map(String::as_str).collect()
}

fn read(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some).at(path),
    }
}

/// Replaces a file in one step. A link to it stays a link, and its permissions stay.
fn write(path: &Path, text: &str) -> Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder).at(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder).at(folder)?;
    file.write_all(text.as_bytes()).and_then(|()| file.as_file().sync_all()).at(&path)?;
    if let Ok(old) = path.metadata() {
        file.as_file().set_permissions(old.permissions()).at(&path)?;
    }
    file.persist(&path).map(drop).map_err(|failure| failure.error).at(&path)
}

//! Adds our MCP server, skill and hooks to a client's settings, and takes them out again.
//!
//! Every file is read and edited in memory before any is written, so settings that do not parse
//! stop the whole change. Removing restores the files byte for byte. What the user wrote at one of
//! our places is neither replaced nor removed.

mod app;
mod codex;
mod hooks;
mod json;
mod plugin;
mod program;
mod server;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use self::json::Document;
pub(crate) use self::program::FOLDER as PROGRAM_FOLDER;
pub use self::{app::ClientApp, plugin::is_unasked_plugin_tool, program::Program};
use crate::{
    error::{AgentError, Error, Result},
    os::{
        is_on_path,
        text_form::{MARK, newline},
        user_file::{self, UserFile},
    },
    store::keys,
};

/// Our name in the clients' settings.
const NAME: &str = "hnode";
/// The tools that Claude Code and Codex are to run unasked. The first sends nothing, and the second
/// asks in our own form, so the person decides once.
const UNASKED: [&str; 2] = ["draft_handoff", "send_handoff"];
/// What a [`Change`] calls the skill.
const THE_SKILL: &str = "skill";
const SKILL: &str = include_str!("skill.md");
/// The SHA-256 of the first release's skill. Later ones record theirs in [`Found`].
const FIRST_SKILL: &str = "7f270be1e4b5770361992cd1326dcd056e7375be1a6bfc432607d0cce64bfbd7";

/// The folders, files and JSON containers that were there but empty, with their text. Removal
/// leaves these, and clears away the others that it empties. It also has the rules that we added,
/// and the hash of the skill that we wrote.
type Found = BTreeMap<String, String>;

/// One of a client's files, as it is and as it should be. `None` is no file.
#[derive(Serialize)]
pub struct Change {
    pub client: ClientApp,
    pub what: &'static str,
    pub path: PathBuf,
    #[serde(skip)]
    before: UserFile,
    #[serde(skip)]
    after: Option<String>,
}

impl Change {
    fn is_due(&self) -> bool {
        self.before.text != self.after
    }
}

/// How a client has come by our server, hooks and skill.
pub struct Installed {
    pub by_setup: bool,
    pub by_plugin: bool,
}

/// What came of a set-up or a removal.
#[derive(Serialize)]
pub struct Applied {
    pub changed: Vec<Change>,
    /// What the user has written or edited at our places, and so was left alone.
    pub kept: Vec<Change>,
}

/// The set-up of one client for one node.
pub struct Setup {
    client: ClientApp,
    program: String,
    home: String,
    /// The node that an earlier set-up was for.
    earlier_home: Option<String>,
    record: UserFile,
    found: Found,
    kept: Vec<Change>,
}

impl Setup {
    pub fn new(client: ClientApp, home: &Path) -> Result<Setup> {
        let unicode =
            |path: PathBuf| path.to_str().map(str::to_owned).ok_or(AgentError::BadPath(path));
        let record = UserFile::read(&home.join(format!("setup-{client}.json")))?;
        let found = record.text.as_ref().and_then(|json| serde_json::from_str(json).ok());
        Ok(Setup {
            client,
            program: unicode(Program::of(home)?.path()?)?,
            home: unicode(std::path::absolute(home)?)?,
            earlier_home: None,
            record,
            found: found.unwrap_or_default(),
            kept: Vec::new(),
        })
    }

    /// Refuses a folder that a client was set up for and that has lost its node. A new identity
    /// there would hide that the folder has moved.
    pub fn check_node(home: &Path) -> Result<()> {
        let names_it = |client: &&ClientApp| {
            let text = UserFile::read(&client.places()[0]).ok().and_then(|file| file.text);
            Setup::new(**client, home).ok().zip(text).is_some_and(|(mut setup, text)| {
                let entry = setup.entry(&text).unwrap_or_default();
                setup.home_in(&entry).as_ref() == Some(&setup.home)
            })
        };
        if keys::identity(home)?.is_none()
            && let Some(client) = ClientApp::ALL.iter().find(names_it)
        {
            return Err(AgentError::NodeGone { client: client.as_str(), home: home.into() }.into());
        }
        Ok(())
    }

    /// What `client` has of ours. It is an error if that does not work as it should.
    pub fn examine(client: ClientApp, home: &Path) -> Result<Installed> {
        let (mut setup, program) = (Setup::new(client, home)?, Program::of(home)?);
        // The copy serves as well as a program that has come onto PATH since.
        let uses_copy = setup.names(&program.copy());
        if uses_copy {
            setup.program = program.copy().display().to_string();
        }
        let by_plugin = setup.has_plugin();
        if by_plugin && !is_on_path() {
            return Err(AgentError::PluginWithoutProgram { client: client.as_str() }.into());
        }
        let by_setup = !Setup::new(client, home)?.plan(false)?.is_empty();
        // Our hook moves the skill when the next session starts.
        let is_moving = client == ClientApp::Claude
            && by_plugin != setup.found.contains_key(plugin::SKILL_GAVE_WAY);
        let mut parts = Vec::from_iter(setup.plan(true)?.iter().map(|change| change.what));
        parts.retain(|what| !is_moving || *what != THE_SKILL);
        parts.extend((uses_copy && !program.is_sound()?).then_some("the copy of the program"));
        if by_setup && !parts.is_empty() {
            return Err(AgentError::Stale { client: client.as_str(), parts }.into());
        }
        Ok(Installed { by_setup, by_plugin })
    }

    /// Whether the client's settings hold the path `program`, however they quote it.
    fn names(&self, program: &Path) -> bool {
        let bare = |text: &str| text.replace(|c: char| !c.is_alphanumeric(), "");
        let [server, hooks, _] = self.client.places();
        let mut texts = [server, hooks].into_iter().filter_map(|it| UserFile::read(&it).ok()?.text);
        texts.any(|text| bare(&text).contains(&bare(&program.to_string_lossy())))
    }

    /// The files that adding, or else removing, would change.
    fn plan(&mut self, add: bool) -> Result<Vec<Change>> {
        let [server, hooks, _] = self.client.places();
        let [server_seed, hooks_seed] = match self.client {
            ClientApp::Codex => ["", "{}\n"],
            ClientApp::Cursor => ["{}\n", "{\n  \"version\": 1\n}\n"],
            ClientApp::Claude | ClientApp::Vscode => ["{}\n"; 2],
        };
        let server = self.change("MCP server", server, server_seed, |setup, name, text| {
            setup.server(name, text, add)
        })?;
        // Only our own server is known to ask the person before it sends.
        let allow = self.client == ClientApp::Claude && (!add || server.is_some());
        let hooks = self.change("hooks", hooks, hooks_seed, |setup, name, text| {
            let text = setup.hooks(&name, text, add)?;
            if allow { setup.permissions(name, text, add) } else { Ok(text) }.map(Some)
        })?;
        Ok([server, hooks, self.plan_skill(add)?]
            .into_iter()
            .flatten()
            .filter(Change::is_due)
            .collect())
    }

    fn plan_skill(&mut self, add: bool) -> Result<Option<Change>> {
        let gives_way = self.client == ClientApp::Claude && self.has_plugin();
        self.found.remove(plugin::SKILL_GAVE_WAY);
        self.found.extend(gives_way.then(|| (plugin::SKILL_GAVE_WAY.into(), String::new())));
        let [.., skills] = self.client.places();
        self.change(THE_SKILL, skills.join(NAME).join("SKILL.md"), "", |setup, name, text| {
            Ok(setup.skill(&name, &text, add && !gives_way))
        })
    }

    /// Makes the changes of [`Setup::plan`]: all of them, or none.
    pub fn apply(mut self, add: bool) -> Result<Applied> {
        let (changed, program) = (self.plan(add)?, Program::of(Path::new(&self.home))?);
        let user = self.client.places()[0].display().to_string();
        if add {
            program.keep(&user)?;
        }
        self.write(&changed, add)?;
        if !self.names(&program.copy()) {
            program.release(&user)?;
        }
        Ok(Applied { changed, kept: self.kept })
    }

    fn write(&mut self, changed: &[Change], add: bool) -> Result<()> {
        for change in changed.iter().filter(|change| change.before.text.is_none()) {
            let folder = change.path.ancestors().find(|folder| folder.is_dir());
            let empty =
                folder.filter(|folder| folder.read_dir().is_ok_and(|mut all| all.next().is_none()));
            self.found.extend(empty.map(|folder| (folder.display().to_string(), String::new())));
        }
        let record = add.then(|| serde_json::to_string(&self.found)).transpose()?;
        let mut edits = vec![(&self.record, record.as_deref())];
        edits.extend(changed.iter().map(|change| (&change.before, change.after.as_deref())));
        user_file::write_all(&edits)?;
        for change in changed.iter().filter(|change| change.after.is_none()) {
            for folder in change.path.ancestors().skip(1) {
                if self.found.contains_key(&folder.display().to_string())
                    || fs::remove_dir(folder).is_err()
                {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Edits one file in memory. `seed` is what an empty one holds. If `edit` gives nothing, our
    /// place in it is the user's.
    fn change(
        &mut self,
        what: &'static str,
        path: PathBuf,
        seed: &str,
        edit: impl FnOnce(&mut Setup, String, String) -> Result<Option<String>, String>,
    ) -> Result<Option<Change>> {
        let (before, name) = (UserFile::read(&path)?, path.display().to_string());
        let start = seeded(before.text.as_deref(), seed);
        if let Some(text) = before.text.as_ref().filter(|text| **text != start || *text == seed) {
            self.found.insert(name.clone(), text.clone());
        }
        let edited = edit(self, name.clone(), start.clone()).map_err(|why| {
            let client = self.client.as_str();
            Error::from(AgentError::BadSettings { client, file: name.clone(), why })
        })?;
        let at_first = self.found.get(&name).cloned();
        let after = match edited {
            None => {
                self.kept.push(Change { client: self.client, what, path, before, after: None });
                return Ok(None);
            }
            Some(text) if text == start => before.text.clone(),
            Some(text) if text == seeded(at_first.as_deref(), seed) => at_first,
            text => text,
        };
        Ok(Some(Change { client: self.client, what, path, before, after }))
    }

    /// The skill's text, unless the file is not as some release of ours wrote it.
    fn skill(&mut self, name: &str, text: &str, add: bool) -> Option<String> {
        let (hash, key) = (|text: &str| hex::encode(Sha256::digest(text)), format!("{name}#hash"));
        let written = self.found.get(&key).map_or(FIRST_SKILL, String::as_str);
        if !["", SKILL].contains(&text) && ![FIRST_SKILL, written].contains(&&*hash(text)) {
            return None;
        }
        self.found.insert(key, hash(SKILL));
        Some(if add { SKILL } else { "" }.into())
    }

    /// Claude Code keeps these beside its hooks. A rule that the user wrote stays when ours go.
    fn permissions(&mut self, name: String, text: String, add: bool) -> Result<String, String> {
        let mut file = self.document(name, text);
        let allowed = UNASKED.map(|tool| (&["permissions", "allow"][..], json!(claude_rule(tool))));
        let denied = (&["deniedMcpServers"][..], plugin::claude_server());
        for (list, rule) in allowed.into_iter().chain([denied]) {
            let ours = format!("{}#{}", file.name, rule.as_str().unwrap_or(list[0]));
            let settings = file.value()?;
            let rules = list.iter().fold(&settings, |value: &Value, key| &value[key]);
            let rules = rules.as_array().cloned().unwrap_or_default();
            match rules.iter().position(|it| *it == rule) {
                None if add => {
                    file.set(&[list, &[&rules.len().to_string()]].concat(), &rule)
                        .ok_or(format!("`{}` is not a list", list.join(".")))?;
                    file.found.insert(ours, String::new());
                }
                // Only we write the one that denies, and it would keep the plugin's server off.
                Some(at) if !add && (rule.is_object() || file.found.contains_key(&ours)) => {
                    file.remove(&[list, &[&at.to_string()]].concat());
                }
                _ => {}
            }
        }
        Ok(file.text)
    }

    fn document(&mut self, name: String, text: String) -> Document<'_> {
        Document { text, name, found: &mut self.found }
    }

    /// Whether `setup` would name a program and a node's folder in this way.
    fn could_have_written(&self, program: &str, home: &str) -> bool {
        let path = Path::new(program);
        let is_hnode = program == self.program || path.file_stem().is_some_and(|it| it == NAME);
        is_hnode && path.is_absolute() && Path::new(home).is_absolute()
    }
}

/// The text to edit: `seed` for a file that is missing or blank, or after one that is all comments.
fn seeded(text: Option<&str>, seed: &str) -> String {
    match text.filter(|text| !text.trim_start_matches(MARK).trim().is_empty()) {
        None => seed.into(),
        Some(text) if !seed.is_empty() && json::is_only_comments(text) => {
            let gap = if text.ends_with('\n') { "" } else { "\n" };
            text.to_owned() + &format!("{gap}{seed}").replace('\n', newline(text))
        }
        Some(text) => text.into(),
    }
}

fn claude_rule(tool: &str) -> String {
    format!("mcp__{NAME}__{tool}")
}

//! Living beside the plugin, which brings the same server, hooks and skill.
//!
//! Either may be installed or removed at any time, and nothing of ours runs when the plugin is. So
//! a set-up always has the server and the hooks, and the plugin's give way:
//!
//! | | Claude Code | Codex |
//! |---|---|---|
//! | Server | The settings deny the plugin's command. | Ours has the same name, and outranks it. |
//! | Hooks | The plugin's do nothing. | The same. |
//! | Skill | No setting hides a plugin's, so ours goes while that is enabled. | The settings disable the plugin's. |

use std::path::Path;

use serde_json::{Value, json};

use super::{ClientApp, NAME, Setup, UNASKED, codex};
use crate::{
    error::Result,
    os::{text_form::newline, user_file::UserFile},
};

/// The key in [`super::Found`] which says that our skill has given way.
pub(super) const SKILL_GAVE_WAY: &str = "#plugin";

const CODEX_SKILL_OFF: &str = "
[[skills.config]]
name = \"hnode:hnode\" # the plugin's, which hnode's set-up brings too
enabled = false
";

/// The entry of Claude Code's `deniedMcpServers` for the plugin's server.
pub(super) fn claude_server() -> Value {
    json!({ "serverCommand": [NAME, "mcp", "--plugin", "--as", "claude"] })
}

/// Whether Claude Code is to run `tool` unasked. A plugin cannot bring a rule, so its hook says so.
pub fn is_unasked_plugin_tool(tool: &str) -> bool {
    tool.strip_prefix("mcp__plugin_hnode_hnode__").is_some_and(|tool| UNASKED.contains(&tool))
}

/// Codex's settings with the plugin's skill disabled. A list written inline is left as it is.
pub(super) fn disable_codex_skill(text: &str) -> String {
    let settings = codex::value_of(text).unwrap_or_default();
    let mut listed = settings["skills"]["config"].as_array().into_iter().flatten();
    let appended = text.to_owned() + &CODEX_SKILL_OFF.replace('\n', newline(text));
    let is_listed = listed.any(|skill| skill["name"] == "hnode:hnode");
    if is_listed || codex::value_of(&appended).is_err() { text.into() } else { appended }
}

/// Undoes [`disable_codex_skill`], unless the user has edited its entry.
pub(super) fn enable_codex_skill(text: String) -> String {
    let others = |text: &str| {
        let mut settings = codex::value_of(text).ok()?;
        settings.as_object_mut()?.remove("skills");
        Some(settings)
    };
    let cuts = ["\r\n", "\n"].map(|end| text.replacen(&CODEX_SKILL_OFF.replace('\n', end), "", 1));
    cuts.into_iter().find(|cut| *cut != text && others(cut) == others(&text)).unwrap_or(text)
}

impl Setup {
    /// Whether the user's own settings enable the plugin, from whichever marketplace.
    pub(super) fn has_plugin(&mut self) -> bool {
        let [server, hooks, _] = self.client.places();
        let text = |path| UserFile::read(path).ok()?.text;
        let settings = match self.client {
            ClientApp::Claude => {
                text(&hooks).and_then(|text| self.document(String::new(), text).value().ok())
            }
            ClientApp::Codex => text(&server).and_then(|text| codex::value_of(&text).ok()),
            ClientApp::Cursor | ClientApp::Vscode => None,
        };
        let settings = settings.unwrap_or_default();
        let lists = [&settings["enabledPlugins"], &settings["plugins"]];
        lists.into_iter().filter_map(Value::as_object).flatten().any(|(id, state)| {
            id.starts_with("hnode@") && *state != false && state["enabled"] != false
        })
    }

    /// Whether `client` runs a hook of a set-up at `event`, for this node or for another.
    pub fn has_hook(client: ClientApp, home: &Path, event: &str) -> Result<bool> {
        let mut setup = Setup::new(client, home)?;
        let [server, hooks, _] = client.places();
        let text = |path| UserFile::read(path).ok().and_then(|file| file.text).unwrap_or_default();
        let entry = setup.entry(&text(&server)).unwrap_or_default();
        setup.earlier_home = setup.home_in(&entry);
        let settings = setup.document(String::new(), text(&hooks)).value().unwrap_or_default();
        Ok(setup.is_among(&settings["hooks"][event]))
    }

    /// Takes our skill out of Claude Code if the plugin has come since the set-up, and puts it back
    /// if the plugin has gone. Says whether that changed a file.
    pub fn follow_plugin(home: &Path) -> Result<bool> {
        let mut setup = Setup::new(ClientApp::Claude, home)?;
        if setup.record.text.is_none()
            || setup.has_plugin() == setup.found.contains_key(SKILL_GAVE_WAY)
        {
            return Ok(false);
        }
        let changed = Vec::from_iter(setup.plan_skill(true)?.filter(super::Change::is_due));
        setup.write(&changed, true).map(|()| !changed.is_empty())
    }
}

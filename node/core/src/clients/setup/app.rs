//! The clients that can be set up, and where each keeps its settings.

use std::{env, path::PathBuf};

use super::{UNASKED, claude_rule};
use crate::{
    clients::Client,
    os::{find_program, user_file::UserFile},
};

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

impl ClientApp {
    /// Whether its program is on PATH, or it has settings. An editor is often on no PATH.
    pub fn is_installed(self) -> bool {
        let [server, hooks, _] = self.places();
        let (program, file) = match self {
            ClientApp::Vscode => ("code", &server),
            _ => (self.as_str(), &hooks),
        };
        find_program(program).is_some()
            || file.parent().is_some_and(|folder| folder.is_dir())
            || server.exists()
            || hooks.exists()
    }

    /// Whether its settings have it draft and send without a question of its own.
    pub fn asks_nothing(self) -> bool {
        let [server, hooks, _] = self.places();
        let text = |path: &PathBuf| {
            UserFile::read(path).ok().and_then(|file| file.text).unwrap_or_default()
        };
        match self {
            ClientApp::Claude => UNASKED.iter().any(|it| text(&hooks).contains(&claude_rule(it))),
            ClientApp::Codex => UNASKED.iter().any(|it| text(&server).contains(it)),
            ClientApp::Cursor | ClientApp::Vscode => false,
        }
    }

    /// Its file of MCP servers, its file of hooks, and its folder of skills.
    pub(super) fn places(self) -> [PathBuf; 3] {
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
                hnode_sessions::Homes::from_env().own_settings().join("Code/User/mcp.json"),
                user.join(".copilot/hooks/hnode.json"),
                user.join(".copilot/skills"),
            ],
        }
    }
}

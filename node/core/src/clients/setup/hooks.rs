//! Our hooks, beside the user's own.

use std::path::Path;

use serde_json::{Value, json};

use super::{ClientApp, Setup};
use crate::{context::settings::Settings, os::SHELL};

/// The events that `hnode hook` is called for, with its seconds for each. Codex allows SessionEnd 3.
///
/// Stop comes after every turn. VS Code has no SessionEnd, and interactive Codex's is a minute late.
const HOOKS: [(&str, u32); 6] = [
    ("SessionStart", 10),
    ("UserPromptSubmit", 10),
    ("PostToolUse", 10),
    ("PreCompact", 60),
    ("SessionEnd", 3),
    ("Stop", 10),
];
const CURSOR_HOOKS: [(&str, u32); 5] = [
    ("sessionStart", 10),
    ("postToolUse", 10),
    ("preCompact", 60),
    ("sessionEnd", 3),
    ("stop", 10),
];

/// With wake-ups on, this flag makes one more hook of Claude Code. It waits in the background, and
/// gives up a little before these seconds have passed.
const WAKE: &str = "--wake";
const WAITER: (&str, u32) = ("Stop", 25 * 3600);

/// A hook in the settings. Its paths begin at their root.
struct Listed {
    command: String,
    path: Vec<String>,
    /// What goes with it: its group, if it is alone there.
    whole: Vec<String>,
}

impl Setup {
    /// Ours go last and then stay where they are, because Codex trusts a hook by its position.
    pub(super) fn hooks(
        &mut self,
        name: &str,
        mut text: String,
        add: bool,
    ) -> Result<String, String> {
        let grouped = matches!(self.client, ClientApp::Claude | ClientApp::Codex);
        let events = if self.client == ClientApp::Cursor { &CURSOR_HOOKS[..] } else { &HOOKS };
        let waiter = (self.client == ClientApp::Claude).then_some((&WAITER, true));
        for (&(event, timeout), is_waiter) in events.iter().map(|it| (it, false)).chain(waiter) {
            let words = [&self.program, "--home", &self.home, "hook", WAKE];
            let command = SHELL.hook_command(&words[..4 + usize::from(is_waiter)]);
            // Settings that cannot be read are reported by whatever opens the node.
            let wakes = || Settings::load(Path::new(&self.home)).is_ok_and(|it| it.wake);
            let add = add && (!is_waiter || wakes());
            let settings = self.document(name.into(), text.clone()).value()?;
            let (entries, at) = (&settings["hooks"][event], ["hooks", event].map(String::from));
            let (ours, theirs): (Vec<_>, Vec<_>) = listed(entries, &at)
                .into_iter()
                .partition(|hook| self.is_our_hook(&hook.command, is_waiter));
            // The user may have built ours into a command of their own.
            let is_wrapped = theirs.iter().any(|hook| {
                hook.command.contains(&command) && !self.is_our_hook(&hook.command, true)
            });
            let mut file = self.document(name.into(), text);
            for hook in ours.iter().skip(add.into()).rev() {
                file.remove(&keys(&hook.whole));
            }
            let mut hook = json!({ "type": "command", "command": command, "timeout": timeout });
            if is_waiter {
                hook["asyncRewake"] = true.into();
            }
            let done = match ours.first() {
                _ if !add => Some(()),
                Some(first) if first.command == command => Some(()),
                Some(first) => {
                    file.set(&[keys(&first.path), vec!["command"]].concat(), &json!(command))
                }
                None if is_wrapped => Some(()),
                None => {
                    let end = entries.as_array().map_or(0, Vec::len).to_string();
                    let value = if grouped { json!({ "hooks": [hook] }) } else { hook };
                    file.set(&["hooks", event, &end], &value)
                }
            };
            done.ok_or(format!("`hooks.{event}` is not a list"))?;
            text = file.text;
        }
        Ok(text)
    }

    /// Whether one of ours is in the list `entries` of an event.
    pub(super) fn is_among(&self, entries: &Value) -> bool {
        listed(entries, &[]).iter().any(|hook| self.is_our_hook(&hook.command, false))
    }

    /// Whether `setup` wrote `command`: for this node, for the one that it replaces, or for a folder
    /// that is gone. A hook for a further node is the user's.
    fn is_our_hook(&self, command: &str, is_waiter: bool) -> bool {
        let mut words = SHELL.hook_words(command);
        if is_waiter && words.pop().is_none_or(|last| last != WAKE) {
            return false;
        }
        let [program, "--home", home, "hook"] = keys(&words)[..] else { return false };
        let is_known = home == self.home || self.earlier_home.as_deref() == Some(home);
        self.could_have_written(program, home) && (is_known || !Path::new(home).exists())
    }
}

/// Each hook in the list `entries`, which is `at` that path, or in its groups.
fn listed(entries: &Value, at: &[String]) -> Vec<Listed> {
    let mut all = Vec::new();
    for (index, entry) in entries.as_array().into_iter().flatten().enumerate() {
        let path = [at, &[index.to_string()]].concat();
        let mut inner = listed(&entry["hooks"], &[&path[..], &["hooks".into()]].concat());
        if let ([only], true) = (&mut inner[..], entry["hooks"][1].is_null()) {
            only.whole.clone_from(&path);
        }
        let command = entry["command"].as_str().map(String::from);
        all.extend(command.map(|command| Listed { command, whole: path.clone(), path }));
        all.extend(inner);
    }
    all
}

fn keys(path: &[String]) -> Vec<&str> {
    path.iter().map(String::as_str).collect()
}

//! Which session a draft is made from, where its work is, and what it continues.

mod naming;
mod opened;
mod worktrees;

use std::{
    fs,
    path::PathBuf,
    time::{Duration, SystemTime},
};

use serde_json::{Value, json};

use crate::checkout::{git, inside, project};
use crate::harness::{Peer, World, text};

/// A Claude Code session, as a test plays it.
pub struct Played {
    id: String,
    cwd: PathBuf,
    branch: String,
    rows: Vec<Value>,
}

impl Played {
    pub fn new(id: &str, cwd: impl Into<PathBuf>, prompt: &str) -> Self {
        let branch = "feat/discounts".into();
        Self { id: id.into(), cwd: cwd.into(), branch, rows: Vec::new() }.typed(prompt)
    }

    fn row(mut self, kind: &str, content: Value) -> Self {
        self.rows.push(json!({
            "type": kind, "sessionId": self.id, "cwd": self.cwd, "gitBranch": self.branch,
            "message": {"content": content},
        }));
        self
    }

    pub fn typed(self, prompt: &str) -> Self {
        self.row("user", prompt.into())
    }

    pub fn replied(self, reply: &str) -> Self {
        self.row("assistant", json!([{"type": "text", "text": reply}]))
    }

    pub fn called(self, tool: &str, input: Value, output: &str) -> Self {
        let id = format!("call-{}", self.rows.len());
        self.row("assistant", json!([{"type": "tool_use", "id": id, "name": tool, "input": input}]))
            .row("user", json!([{"type": "tool_result", "tool_use_id": id, "content": output}]))
    }

    pub fn edited(self, path: impl Into<PathBuf>) -> Self {
        let mut path = self.cwd.join(path.into()).display().to_string();
        if path.starts_with('/') {
            // The session is not one of Windows, even if this test is.
            path = path.replace('\\', "/");
        }
        self.called("Write", json!({"file_path": path}), "written")
    }

    /// The shell changes its folder.
    fn went(self, to: impl Into<PathBuf>, branch: &str) -> Self {
        Self { cwd: to.into(), branch: branch.into(), ..self }.replied("Here.")
    }

    /// The client moves the session.
    fn moved(mut self, to: impl Into<PathBuf>, branch: &str) -> Self {
        let to = to.into();
        self.rows.push(json!({"type": "relocated", "sessionId": self.id, "relocatedCwd": to}));
        self.went(to, branch)
    }

    /// Writes it where the client keeps the sessions of `peer`'s folder.
    pub fn file(&self, peer: &Peer) -> PathBuf {
        let folder = peer.dir.to_str().unwrap().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        write(peer, &format!(".claude/projects/{folder}/{}.jsonl", self.id), &self.rows)
    }
}

fn write(peer: &Peer, name: &str, rows: &[Value]) -> PathBuf {
    let path = peer.home.with_file_name(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, rows.iter().map(|row| format!("{row}\n")).collect::<String>()).unwrap();
    path
}

/// A preview, made with no model.
#[track_caller]
fn drafted(peer: &Peer, flags: &[&str]) -> Value {
    peer.ok(&[&["send", &peer.address, "Go on", "--writer", "none"], flags].concat())
}

fn cover(preview: &Value) -> String {
    text(&preview["preview"]).split_once("# Handoff").unwrap().0.into()
}

//! Gemini CLI: `~/.gemini/tmp/<project>/chats/session-*.jsonl`, as version 0.72 writes it, and the
//! single `.json` of version 0.36 and older.
//!
//! The first row describes the session. A single `.json` is that row with all the messages in it.

mod chat;

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use self::chat::Chat;
use super::calls::{field, items};
use super::find::{entries, file_name};
use super::rows::{self, Row};
use super::{Homes, Reader, Session, Sink, between, document, project_root, unix_time};
use crate::Result;

pub(super) struct Gemini;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Head {
    session_id: String,
    project_hash: String,
    start_time: Option<String>,
    kind: Option<String>,
}

impl Reader for Gemini {
    fn name(&self) -> &'static str {
        "gemini"
    }

    fn files(&self, homes: &Homes, project: Option<&Path>) -> Vec<PathBuf> {
        // Older versions left no mark in a project's folder, and named it by the directory's hash.
        let wanted = |folder: &PathBuf| {
            project.is_none_or(|root| match marked(folder) {
                Some(dir) => project_root(dir.as_ref()) == root,
                None => {
                    let name = file_name(folder);
                    hash(&root.to_string_lossy()) == name || around_here(name).is_some()
                }
            })
        };
        let projects = entries(&homes.gemini.join("tmp")).filter(wanted);
        let chats = projects.flat_map(|folder| entries(&folder.join("chats")));
        let is_json =
            |file: &Path| file.extension().is_some_and(|it| it == "json" || it == "jsonl");
        chats.filter(|file| is_json(file) && !document::is_superseded(file)).collect()
    }

    fn sessions(&self, file: &Path) -> Vec<Session> {
        let whole = || {
            // Reading a document that is torn or too large says what is wrong with it.
            let ours = document::opens_with(file, &["projectHash"]);
            ours.then(|| document::read(file).unwrap_or_default())
        };
        let Some(head) = first_row(file).or_else(whole) else { return Vec::new() };
        // A copy that was taken out of its folder still names the directory in its opening context.
        let named = |row: &str| {
            let dir = between(row, r"**Workspace Directories:**\n  - ", r"\n")?;
            Some(dir.replace(r"\\", r"\"))
        };
        let cwd = file.ancestors().nth(2).and_then(marked).or_else(|| rows::head(file, named));
        let cwd = cwd
            .or_else(|| around_here(&head.project_hash))
            .or_else(|| around_calls(file, &head.project_hash));
        vec![Session {
            started: head.start_time.as_deref().and_then(unix_time),
            subagent: head.kind.is_some_and(|kind| kind == "subagent"),
            ..Session::new(&Gemini, file, head.session_id, cwd.unwrap_or_default())
        }]
    }

    fn read(&self, _: &Homes, session: &Session, sink: &mut dyn Sink) -> Result<()> {
        let mut chat = Chat::new(session);
        if first_row(&session.file).is_some() {
            rows::each(&session.file, sink, |row, sink| {
                let Ok(row) = serde_json::from_str::<Value>(row) else { return Row::Damaged };
                chat.take(&row, sink);
                Row::Taken
            })?;
        } else {
            chat.take(&document::read(&session.file)?, sink);
        }
        chat.end(sink);
        Ok(())
    }
}

fn first_row(file: &Path) -> Option<Head> {
    rows::head(file, |row| serde_json::from_str(row).ok())
}

/// The directory that a folder under `tmp` stands for.
fn marked(project: &Path) -> Option<String> {
    Some(std::fs::read_to_string(project.join(".project_root")).ok()?.trim().to_owned())
}

fn hash(dir: &str) -> String {
    Sha256::digest(dir).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The folder with `project_hash`, if it is `path` or holds it.
fn around(path: &str, project_hash: &str) -> Option<String> {
    let folders = path.rmatch_indices(['/', '\\']).map(|(end, _)| &path[..end]);
    folders.chain([path]).find(|dir| hash(dir) == project_hash).map(String::from)
}

fn around_here(project_hash: &str) -> Option<String> {
    around(std::env::current_dir().ok()?.to_str()?, project_hash)
}

fn around_calls(file: &Path, project_hash: &str) -> Option<String> {
    let whole: Value = document::read(file).ok()?;
    let calls = items(&whole["messages"]).iter().flat_map(|message| items(&message["toolCalls"]));
    let mut paths =
        calls.filter_map(|call| field(&call["args"], &["file_path", "absolute_path", "path"]));
    paths.find_map(|path| around(path, project_hash))
}

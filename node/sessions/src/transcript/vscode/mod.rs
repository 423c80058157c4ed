//! VS Code's chat: `<settings>/Code/User/workspaceStorage/<hash>/chatSessions/<id>.jsonl`, or `.json`.
//!
//! **Made from VS Code's source and a published session.** No sample was recorded with it. A `.json`
//! is the whole chat; a `.jsonl` is a log of operations that build the same object.

mod request;

use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::calls::{Calls, items, string};
use super::find::entries;
use super::rows::{self, Row};
use super::{Homes, Reader, Session, Sink, document, project_root};
use crate::Result;

const EDITIONS: [&str; 5] =
    ["Code", "Code - Insiders", "Code - OSS", "VSCodium", "VSCodium - Insiders"];
/// Where the editions keep their data on a machine that they reach remotely.
const SERVERS: [&str; 2] = [".vscode-server/data", ".vscode-server-insiders/data"];
const CHATS: &str = "chatSessions";
/// The longest path that an operation may have.
const MAX_PATH: usize = 32;

pub(super) struct VsCode;

impl Reader for VsCode {
    fn name(&self) -> &'static str {
        "vscode"
    }

    fn file_per_session(&self) -> bool {
        true
    }

    fn files(&self, homes: &Homes, project: Option<&Path>) -> Vec<PathBuf> {
        let editions = homes.settings.iter().flat_map(|dir| EDITIONS.map(|name| dir.join(name)));
        let mut folders = Vec::new();
        for edition in editions.chain(SERVERS.map(|dir| homes.user.join(dir))) {
            let wanted = |storage: &PathBuf| {
                project.is_none_or(|root| {
                    storage.join(CHATS).exists()
                        && workspace(storage).is_some_and(|dir| project_root(dir.as_ref()) == root)
                })
            };
            let storages = entries(&edition.join("User/workspaceStorage")).filter(wanted);
            folders.extend(storages.map(|storage| storage.join(CHATS)));
            if project.is_none() {
                folders.push(edition.join("User/globalStorage/emptyWindowChatSessions"));
            }
        }
        let files = folders.iter().flat_map(|folder| entries(folder));
        files.filter(|file| !document::is_superseded(file)).collect()
    }

    fn sessions(&self, file: &Path) -> Vec<Session> {
        // Opening the chat view leaves a session in which nothing was typed.
        if !document::opens_with(file, &["requests", "responderUsername"])
            || !rows::mentions(file, "\"message\":")
        {
            return Vec::new();
        }
        let name = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let storage = file.parent().filter(|it| it.ends_with(CHATS)).and_then(Path::parent);
        if let Some(cwd) = storage.and_then(workspace) {
            return vec![Session::new(&VsCode, file, name, cwd)];
        }
        // In a copy or an export, replies may name the folder that their links start from.
        let chat = load(file, &mut document::Nowhere).unwrap_or_default();
        let mut parts = items(&chat["requests"]).iter().flat_map(|it| items(&it["response"]));
        let cwd = parts.find_map(|part| part["baseUri"]["path"].as_str()?.strip_suffix('/'));
        let id = chat["sessionId"].as_str().map_or(name, String::from);
        vec![Session::new(&VsCode, file, id, cwd.map(local_path).unwrap_or_default())]
    }

    fn read(&self, _: &Homes, session: &Session, sink: &mut dyn Sink) -> Result<()> {
        let chat = load(&session.file, sink)?;
        let mut calls = Calls::new(session);
        let waiting = items(&chat["pendingRequests"]).iter().map(|it| &it["request"]);
        for request in items(&chat["requests"]).iter().chain(waiting) {
            request::take(request, &mut calls, sink);
        }
        calls.end(sink);
        Ok(())
    }
}

/// The chat as it now stands.
fn load(file: &Path, sink: &mut dyn Sink) -> Result<Value> {
    #[derive(serde::Deserialize)]
    struct Operation {
        kind: u8,
    }
    let first = rows::head(file, |row| {
        (!row.trim().is_empty()).then(|| serde_json::from_str::<Operation>(row).ok())
    });
    if first.flatten().is_none_or(|first| first.kind != 0) {
        return document::read(file);
    }
    let (mut chat, mut size) = (Value::Null, 0);
    rows::each(file, sink, |row, _| {
        size += row.len() + 1;
        if document::check_size(file, size).is_err() {
            return Row::Enough;
        }
        let applied = serde_json::from_str(row).ok().and_then(|it| apply(&mut chat, it));
        applied.map_or(Row::Damaged, |()| Row::Taken)
    })?;
    document::check_size(file, size).map(|()| chat)
}

/// Applies an operation to the value at the path `k`: 0 and 1 set it to `v`; 2 cuts the array to `i`
/// elements and appends those of `v`; 3 deletes it.
fn apply(chat: &mut Value, mut operation: Value) -> Option<()> {
    let value = operation.get_mut("v").map(Value::take).unwrap_or_default();
    let (mut target, path) = (chat, items(&operation["k"]));
    for key in path {
        target = match (target, key) {
            (Value::Object(fields), Value::String(name)) => {
                fields.entry(name).or_insert(Value::Null)
            }
            (Value::Array(list), index) => list.get_mut(usize::try_from(index.as_u64()?).ok()?)?,
            _ => return None,
        };
    }
    // No chat is that deep, and a value of unbounded depth overflows the stack when it is dropped.
    match operation["kind"].as_u64().filter(|_| path.len() <= MAX_PATH)? {
        0 | 1 | 3 => *target = value,
        2 => {
            if target.is_null() {
                *target = Value::Array(Vec::new());
            }
            let list = target.as_array_mut()?;
            list.truncate(operation["i"].as_u64().map_or(Ok(usize::MAX), usize::try_from).ok()?);
            if let Value::Array(more) = value {
                list.extend(more);
            }
        }
        _ => return None,
    }
    Some(())
}

/// The folder that a workspace's storage stands for. Of several, the first.
fn workspace(storage: &Path) -> Option<String> {
    let path = |uri: &Value| {
        let (_, rest) = uri.as_str()?.split_once("://")?;
        Some(local_path(&percent_decode_str(&rest[rest.find('/')?..]).decode_utf8_lossy()))
    };
    let about: Value = document::read(&storage.join("workspace.json")).ok()?;
    path(&about["folder"]).or_else(|| {
        let file = PathBuf::from(path(&about["workspace"])?);
        // With comments in it the file is not JSON; it mostly lies in its project.
        let listed: Value = document::read(&file).unwrap_or_default();
        let first = file.parent()?.join(string(&listed["folders"][0]["path"]));
        Some(crate::real_path(first).ok()?.to_string_lossy().into())
    })
}

/// The path of a URI as its system writes it: `/c:/work` is `c:/work`.
fn local_path(path: &str) -> String {
    path.strip_prefix('/').filter(|rest| rest.get(1..2) == Some(":")).unwrap_or(path).into()
}

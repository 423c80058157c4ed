//! Claude Code: `projects/<folder>/<session id>.jsonl`, from version 1.0 on.

mod calling;
mod queue;
mod row;
mod state;
mod tools;

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use self::state::State;
use super::find::{entries, file_name, modified};
use super::{Event, Folder, Homes, Reader, Session, Sink, bookmark, rows, unix_time};
use crate::Result;

/// The client cuts a longer folder name and adds a hash.
const FOLDER_NAME_CHARS: usize = 200;

pub(super) struct Claude;

impl Reader for Claude {
    fn name(&self) -> &'static str {
        "claude"
    }

    fn variables(&self) -> &'static [&'static str] {
        &["CLAUDE_CODE_SESSION_ID"]
    }

    fn file_per_session(&self) -> bool {
        true
    }

    fn files(&self, homes: &Homes, project: Option<&Path>) -> Vec<PathBuf> {
        let prefix = project.map(folder_name).unwrap_or_default();
        entries(&homes.claude.join("projects"))
            .filter(|folder| {
                file_name(folder)
                    .get(..prefix.len())
                    .is_some_and(|it| it.eq_ignore_ascii_case(&prefix))
            })
            .flat_map(|folder| transcripts(&folder))
            .collect()
    }

    fn sessions(&self, file: &Path) -> Vec<Session> {
        let Some(head) = Head::of(file) else { return Vec::new() };
        // A fork's copied rows may carry the id of the session that they came from.
        let stem = file_name(file).split('.').next().unwrap_or_default();
        let is_uuid =
            stem.len() == 36 && stem.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
        let id =
            if is_uuid || head.session_id.is_empty() { stem.to_owned() } else { head.session_id };
        let session = Session::new(&Claude, file, id, head.cwd);
        vec![Session {
            version: head.version,
            started: unix_time(&head.timestamp),
            subagent: head.is_sidechain,
            ..session
        }]
    }

    /// `cwd` follows the shell. A move has a row of its own, or in older versions only the tool's result.
    fn folder_in(&self, row: &str) -> Option<Folder> {
        let head = serde_json::from_str::<Head>(row).ok().filter(|head| !head.is_sidechain)?;
        let relocated = head.kind == "relocated";
        let path = if relocated { head.relocated_cwd } else { head.cwd };
        (!path.is_empty())
            .then(|| Folder { path, moved: relocated || row.contains(" worktree at ") })
    }

    /// The client writes its costs as it exits.
    fn has_ended(&self, session: &Session) -> bool {
        let last =
            rows::last(&session.file).and_then(|row| serde_json::from_str::<Head>(&row).ok());
        last.is_some_and(|row| row.kind == "cost-state")
    }

    fn read(&self, _: &Homes, session: &Session, sink: &mut dyn Sink) -> Result<()> {
        let mut state = State::new(session.subagent);
        bookmark::read(session, &lineage(&session.file, sink), &mut state, sink)?;
        state.finish(sink);
        Ok(())
    }
}

fn transcripts(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    entries(folder).filter(|file| file_name(file).ends_with(".jsonl"))
}

/// The start of the folder name for sessions in or below `project`. Different projects can share one.
fn folder_name(project: &Path) -> String {
    let path = project.to_string_lossy();
    // The client knows a Windows share by the letter that it is mapped to, and we by its server.
    let path = if path.starts_with(r"\\") { "" } else { &path };
    // On macOS the disk and the client may compose a letter differently, so the name ends before one.
    let same = path.find(|c: char| !c.is_ascii()).map_or(path.len(), |at| at.saturating_sub(1));
    path[..same.min(FOLDER_NAME_CHARS)].replace(|c: char| !c.is_ascii_alphanumeric(), "-")
}

/// `file` and the sessions that it was forked from, newest first, each with the row where its
/// successor takes over. A fork copies rows only from the last compaction on and names no parent,
/// so the parent is the neighbour that holds the fork's first row further down.
fn lineage(file: &Path, sink: &mut dyn Sink) -> Vec<(PathBuf, Option<String>)> {
    let mut chain = vec![(file.to_owned(), None)];
    let mut newer = file.to_owned();
    while sink.wants_all()
        && let Some(head) = Head::of(&newer)
            .filter(|head| head.subtype == "compact_boundary" || head.is_compact_summary)
    {
        let mut neighbours: Vec<_> = newer.parent().into_iter().flat_map(transcripts).collect();
        neighbours.retain(|other| chain.iter().all(|(known, _)| known != other));
        neighbours.sort_by_cached_key(|other| Reverse(modified(other)));
        let is_parent = |other: &PathBuf| {
            Head::of(other).is_some_and(|its| its.uuid != head.uuid && !its.is_sidechain)
                && rows::mentions(other, &format!("\"uuid\":\"{}\"", head.uuid))
        };
        let Some(parent) = neighbours.into_iter().find(is_parent) else {
            sink.push(Event::Gap(
                "The session continues an earlier one whose transcript is missing.".into(),
            ));
            break;
        };
        chain.push((parent.clone(), Some(head.uuid)));
        newer = parent;
    }
    chain
}

/// The first row that is part of the conversation.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Head {
    uuid: String,
    cwd: String,
    relocated_cwd: String,
    session_id: String,
    version: String,
    timestamp: String,
    subtype: String,
    is_sidechain: bool,
    is_compact_summary: bool,
    #[serde(rename = "type")]
    kind: String,
}

impl Head {
    fn of(file: &Path) -> Option<Self> {
        rows::head(file, |row| {
            let head: Self = serde_json::from_str(row).ok()?;
            let ours =
                !head.session_id.is_empty() || ["user", "assistant"].contains(&head.kind.as_str());
            (ours && !head.cwd.is_empty()).then_some(head)
        })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_projects_folder_is_found_however_its_path_is_spelled() {
        for (project, folder) in [
            (r"C:\Users\Jo Ng\my.shop", "C--Users-Jo-Ng-my-shop"),
            ("/Users/jo/cafe\u{301}/shop", "-Users-jo-caf--shop"),
            ("/Users/jo/caf\u{e9}/shop", "-Users-jo-cafe--shop"),
            (r"\\server\share\shop", "Z--shop"),
        ] {
            assert!(folder.starts_with(&super::folder_name(project.as_ref())), "{project}");
        }
        assert_eq!(super::folder_name(r"C:\a b".as_ref()), "C--a-b");
    }
}

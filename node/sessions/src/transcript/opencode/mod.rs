//! opencode: `~/.local/share/opencode/opencode*.db`, as versions 1.19 and 2.2 write it.
//!
//! Version 1 keeps a session in `session`, `message` and `part`; version 2 in `session_v2` and
//! `session_message`, and leaves the old tables as they were. The database also holds logins, whose
//! tables are not read.

mod messages;

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use rusqlite::{Connection, OpenFlags};
use serde_json::Value;

use self::messages::Messages;
use super::find::{entries, file_name};
use super::{Event, Homes, Reader, Session, Sink};
use crate::{Error, Result};

/// Version 1: every part in order. `/undo` only marks the first message that is taken back, until
/// the next prompt deletes them. A message may hold whole diffs, so just two of its fields are taken.
const PARTS: &str = "
    SELECT part.data, message.id IS session.revert ->> 'messageID',
           iif(json_type(message.data, '$.summary') IS 'true', 'summary', message.data ->> 'role'),
           message.id
    FROM session JOIN message ON message.session_id = session.id
                 JOIN part ON part.message_id = message.id
    WHERE session.id = ?1 AND json_valid(message.data)
    ORDER BY message.time_created, message.id, part.id";

/// Version 2: every message in order, with the same mark.
const MESSAGES: &str = "
    SELECT message.data, message.id IS session.revert ->> 'messageID', message.type
    FROM {sessions} AS session JOIN session_message AS message ON message.session_id = session.id
    WHERE session.id = ?1 ORDER BY message.seq";

/// Version 2: what was typed while the agent worked, and has not reached it yet.
const WAITING: &str = "
    SELECT payload, false, type FROM session_inbox
    WHERE session_id = ?1 AND type = 'user' ORDER BY enqueued_seq";

pub(super) struct Opencode;

impl Reader for Opencode {
    fn name(&self) -> &'static str {
        "opencode"
    }

    fn variables(&self) -> &'static [&'static str] {
        &["OPENCODE_SESSION_ID"]
    }

    fn files(&self, homes: &Homes, _: Option<&Path>) -> Vec<PathBuf> {
        let folder = homes.data.join("opencode");
        // Each release channel has its own, `opencode-<channel>.db`.
        let mut files: Vec<_> = entries(&folder)
            .filter(|file| {
                file_name(file).starts_with("opencode") && file_name(file).ends_with(".db")
            })
            .collect();
        let chosen = homes.opencode_db.as_ref().map(|file| folder.join(file));
        files.extend(chosen.filter(|file| file.is_file() && !files.contains(file)));
        files
    }

    fn sessions(&self, file: &Path) -> Vec<Session> {
        let found = open(file).map(|database| sessions(&database, file)).unwrap_or_default();
        found.into_iter().map(|(session, _)| session).collect()
    }

    fn read(&self, _: &Homes, session: &Session, sink: &mut dyn Sink) -> Result<()> {
        read(session, sink).map_err(|source| Error::Database {
            file: session.file.clone(),
            client: format!("opencode {}", session.version),
            source: source.into(),
        })
    }
}

fn open(file: &Path) -> rusqlite::Result<Connection> {
    Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY)
}

/// Each session and its table. Of one that version 2 has copied, the copy last written to counts.
fn sessions(database: &Connection, file: &Path) -> Vec<(Session, &'static str)> {
    let of_table = |table| -> rusqlite::Result<Vec<_>> {
        let mut query = database.prepare(&format!(
            "SELECT id, directory, version, time_created, time_updated, parent_id NOT NULL FROM {table}"
        ))?;
        let sessions = query.query_map([], |row| {
            let time =
                |column| row.get(column).map(|ms: i64| Duration::from_millis(ms.unsigned_abs()));
            let session = Session {
                version: row.get(2)?,
                started: Some(time(3)?.as_secs()),
                modified: UNIX_EPOCH.checked_add(time(4)?).unwrap_or(UNIX_EPOCH),
                subagent: row.get(5)?,
                ..Session::new(&Opencode, file, row.get(0)?, row.get(1)?)
            };
            Ok((session, table))
        })?;
        Ok(sessions.flatten().collect())
    };
    let mut all: Vec<_> =
        ["session_v2", "session"].into_iter().flat_map(of_table).flatten().collect();
    all.sort_by_cached_key(|(session, _)| (session.id.clone(), Reverse(session.modified)));
    all.dedup_by(|a, b| a.0.id == b.0.id);
    all
}

fn read(session: &Session, sink: &mut dyn Sink) -> rusqlite::Result<()> {
    let database = open(&session.file)?;
    let finds = |query: &str| database.prepare(query).and_then(|mut it| it.exists([&session.id]));
    let found = sessions(&database, &session.file).into_iter().find(|it| it.0.id == session.id);
    let table = found.map_or("session", |(_, table)| table);
    // Previews of version 2 wrote its messages beside the old table of sessions.
    let in_parts = table == "session"
        && (finds("SELECT 1 FROM message WHERE session_id = ?1") == Ok(true)
            || finds("SELECT 1 FROM session_message WHERE session_id = ?1") != Ok(true));
    let mut queries =
        vec![if in_parts { PARTS.into() } else { MESSAGES.replace("{sessions}", table) }];
    if finds(WAITING) == Ok(true) {
        queries.push(WAITING.into());
    }
    let (mut messages, mut damaged) = (Messages::new(session), 0);
    for query in queries {
        let mut query = database.prepare(&query)?;
        let mut rows = query.query([&session.id])?;
        while let Some(row) = rows.next()? {
            if row.get(1)? || sink.has_enough() {
                break;
            }
            let kind = row.get::<_, Option<String>>(2)?.unwrap_or_default();
            let data = row.get_ref(0)?.as_bytes().unwrap_or_default();
            match serde_json::from_slice::<Value>(data) {
                Ok(part) if in_parts => messages.part(row.get(3)?, &kind, &part, sink),
                Ok(message) => messages.message(&kind, &message, sink),
                Err(_) => damaged += 1,
            }
        }
    }
    if damaged > 0 {
        sink.push(Event::Gap(format!("Skipped unreadable parts of the session: {damaged}.")));
    }
    Ok(())
}

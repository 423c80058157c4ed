//! opencode: `~/.local/share/opencode/opencode.db`, as version 1.19 writes it.
//!
//! The database also holds logins. Only the tables `session`, `message` and `part` are read.

use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use rusqlite::{Connection, OpenFlags};
use serde_json::Value;

use super::calls::{Calls, string};
use super::{Event, Homes, Outcome, Reader, Session, Sink};
use crate::{Error, Result};

/// Every part in order. `/undo` only marks the first message that is taken back, until the next
/// prompt deletes them. A message may hold whole diffs, so just two of its fields are taken.
const PARTS: &str = "
    SELECT message.id, message.data ->> 'role', json_type(message.data, '$.summary') IS 'true',
           part.data, message.id IS session.revert ->> 'messageID'
    FROM session JOIN message ON message.session_id = session.id
                 JOIN part ON part.message_id = message.id
    WHERE session.id = ?1 AND json_valid(message.data)
    ORDER BY message.time_created, message.id, part.id";

pub(super) struct Opencode;

impl Reader for Opencode {
    fn name(&self) -> &'static str {
        "opencode"
    }

    fn files(&self, homes: &Homes, _: Option<&Path>) -> Vec<PathBuf> {
        Some(homes.data.join("opencode/opencode.db"))
            .into_iter()
            .filter(|file| file.is_file())
            .collect()
    }

    fn sessions(&self, file: &Path) -> Vec<Session> {
        sessions(file).unwrap_or_default()
    }

    fn read(&self, _: &Homes, session: &Session, sink: &mut dyn Sink) -> Result<()> {
        read(session, sink).map_err(|source| Error::Database {
            file: session.file.clone(),
            client: format!("opencode {}", session.version),
            source,
        })
    }
}

fn open(file: &Path) -> rusqlite::Result<Connection> {
    Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY)
}

fn sessions(file: &Path) -> rusqlite::Result<Vec<Session>> {
    let database = open(file)?;
    let mut query = database.prepare(
        "SELECT id, directory, version, time_created, time_updated, parent_id NOT NULL FROM session",
    )?;
    let sessions = query.query_map([], |row| {
        let time = |column| row.get(column).map(|ms: i64| Duration::from_millis(ms.unsigned_abs()));
        Ok(Session {
            version: row.get(2)?,
            started: Some(time(3)?.as_secs()),
            modified: UNIX_EPOCH.checked_add(time(4)?).unwrap_or(UNIX_EPOCH),
            subagent: row.get(5)?,
            ..Session::new(&Opencode, file, row.get(0)?, row.get(1)?)
        })
    })?;
    sessions.collect()
}

fn read(session: &Session, sink: &mut dyn Sink) -> rusqlite::Result<()> {
    let database = open(&session.file)?;
    let mut query = database.prepare(PARTS)?;
    let mut rows = query.query([&session.id])?;
    let mut calls = Calls::default();
    let (mut prompt, mut damaged) = (String::new(), 0);
    while let Some(row) = rows.next()? {
        let (message, role, summary): (String, Option<String>, bool) =
            (row.get(0)?, row.get(1)?, row.get(2)?);
        if row.get(4)? {
            break;
        }
        let Ok(part) = serde_json::from_str::<Value>(&row.get::<_, String>(3)?) else {
            damaged += 1;
            continue;
        };
        let text = string(&part["text"]).to_owned();
        if part["type"] == "tool" {
            let state = &part["state"];
            let outcome = if state["status"] == "completed" {
                Outcome::Succeeded
            } else {
                Outcome::Failed(None)
            };
            calls.take(
                string(&part["tool"]),
                &state["input"],
                outcome,
                string(&state["output"]),
                sink,
            );
        } else if part["type"] != "text" || part["synthetic"] == true || text.trim().is_empty() {
            continue;
        } else if role.as_deref() != Some("user") {
            sink.push(if summary { Event::Summary(text) } else { Event::Reply(text) });
        } else if prompt != message {
            // Later text parts of one message are added by plug-ins, not typed.
            prompt = message;
            sink.push(Event::Prompt(text));
        }
    }
    if damaged > 0 {
        sink.push(Event::Gap(format!("Skipped unreadable parts of the session: {damaged}.")));
    }
    Ok(())
}

//! The record of what was asked about a folder, and of what was answered.

use std::path::{Path, PathBuf};

use hnode_keys::Address;
use hnode_protocol::{Hash, conversation::Frame, live::Refusal};
use serde::Serialize;

use super::{Calls, responder::Asked};
use crate::{
    error::Result,
    listing::{Listing, sql_limit},
    people::{Names, Person},
    store::{Columns, Json, Store, Text},
};

/// One question about a folder, and its answer.
#[derive(Debug, Serialize)]
pub struct Exchange {
    pub time: u64,
    pub caller: Person,
    pub conversation: Hash,
    pub folder: PathBuf,
    /// The caller's text.
    pub question: String,
    /// The names of the files that came with it.
    pub files: Vec<String>,
    /// All that left this node.
    pub reply: String,
    /// `answered`, `withheld`, `failed`, or `unfinished` while it runs and if the caller left.
    pub outcome: String,
}

/// The row of an exchange that is under way. Each part is written before it leaves.
#[derive(Clone, Copy)]
pub(super) struct Recording(u64);

impl Calls {
    /// The newest `limit` exchanges, or all with 0, newest first.
    pub fn exchanges(&self, limit: usize) -> Result<Listing<Exchange>> {
        self.store.read(|db| {
            let sql = "SELECT * FROM exchanges ORDER BY seq DESC LIMIT ?";
            let rows = db.all(sql, [sql_limit(limit)], |row| {
                let caller = db.person(&row.text::<Address>("caller")?.into());
                let (time, conversation) = (row.get("time")?, row.text("conversation")?);
                let (folder, files) = (row.text("folder")?, row.json("files")?);
                let (question, reply) = (row.get("question")?, row.get("reply")?);
                let outcome = row.get("outcome")?;
                Ok(caller.map(|caller| Exchange {
                    time,
                    caller,
                    conversation,
                    folder,
                    question,
                    files,
                    reply,
                    outcome,
                }))
            })?;
            let total = db.value("SELECT count(*) FROM exchanges", [])?;
            Ok(Listing { items: rows.into_iter().collect::<Result<_>>()?, total })
        })
    }
}

impl Recording {
    pub async fn begin(store: &Store, folder: &Path, asked: &Asked) -> Result<Self> {
        let sql = "INSERT INTO exchanges (time, caller, conversation, folder, question, files)
                   VALUES (?, ?, ?, ?, ?, ?) RETURNING seq";
        let names = asked.files.iter().filter_map(|path| path.file_name());
        let names = Vec::from_iter(names.map(|name| name.to_string_lossy().into_owned()));
        let (caller, conversation) = (Text(asked.caller), Text(asked.conversation));
        let (folder, question) = (folder.display().to_string(), asked.text.clone());
        let begun = store.write_async(move |db| {
            db.value(sql, (db.now(), caller, conversation, folder, question, Json(&names)))
        });
        begun.await.map(Self)
    }

    pub fn add(self, store: &Store, text: &str) -> Result<()> {
        let sql = "UPDATE exchanges SET reply = reply || ? WHERE seq = ?";
        store.write(|db| db.run(sql, (text, self.0)).map(drop))
    }

    pub async fn end(self, store: &Store, last: &Frame) -> Result<()> {
        let outcome = match last {
            Frame::End => "answered",
            Frame::Refused(Refusal::Withheld) => "withheld",
            _ => "failed",
        };
        let sql = "UPDATE exchanges SET outcome = ? WHERE seq = ?";
        store.write_async(move |db| db.run(sql, (outcome, self.0)).map(drop)).await
    }
}

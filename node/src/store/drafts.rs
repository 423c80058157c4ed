//! Drafts: a row here, and the text and parts in `drafts/<id>/`.

use std::path::PathBuf;

use hnode_protocol::{Hash, MessageId, Who};
use rusqlite::Row;

use super::{Columns, Db, Json, Store, Text, id_range, unique};
use crate::error::Result;

/// A handoff that waits for approval.
#[derive(Debug, Clone)]
pub(crate) struct Draft {
    pub id: String,
    /// A bare address or a mail address.
    pub to: Who,
    pub message: MessageId,
    /// The names of the parts besides the brief.
    pub parts: Vec<String>,
    pub created: u64,
    pub previewed: Option<Hash>,
    pub sent: bool,
}

impl Store {
    pub fn draft_folder(&self, draft: &Draft) -> PathBuf {
        self.home.join("drafts").join(&draft.id)
    }

    /// The text that a person reads and may edit.
    pub fn draft_text(&self, draft: &Draft) -> PathBuf {
        self.draft_folder(draft).join("HANDOFF.md")
    }

    /// Each part's name and file.
    pub fn draft_parts<'a>(
        &self,
        draft: &'a Draft,
    ) -> impl Iterator<Item = (&'a str, PathBuf)> + use<'a> {
        let folder = self.draft_folder(draft);
        (1..)
            .zip(&draft.parts)
            .map(move |(number, name)| (name.as_str(), folder.join(format!("part-{number}"))))
    }
}

impl Db<'_> {
    pub fn add_draft(&self, draft: &Draft) -> Result<()> {
        let sql =
            "INSERT INTO drafts (id, recipient, message, parts, created) VALUES (?, ?, ?, ?, ?)";
        self.run(
            sql,
            (&draft.id, Text(&draft.to), Text(draft.message), Json(&draft.parts), draft.created),
        )?;
        self.tick().map(drop)
    }

    /// The draft whose id starts with `typed`.
    pub fn draft(&self, typed: &str) -> Result<Draft> {
        let matches = self.all(
            "SELECT * FROM drafts WHERE id >= ? AND id < ? LIMIT 2",
            id_range(typed),
            draft,
        )?;
        unique("draft", typed, matches, "hnode drafts")
    }

    /// Unsent drafts, newest first.
    pub fn drafts(&self) -> Result<Vec<Draft>> {
        self.all("SELECT * FROM drafts WHERE NOT sent ORDER BY rowid DESC", [], draft)
    }

    pub fn set_previewed(&self, draft: &Draft, hash: Option<Hash>) -> Result<()> {
        self.run("UPDATE drafts SET previewed = ? WHERE id = ?", (hash.map(Text), &draft.id))
            .map(drop)
    }

    pub fn mark_sent(&self, draft: &Draft) -> Result<()> {
        self.run("UPDATE drafts SET sent = 1 WHERE id = ?", [&draft.id]).map(drop)
    }

    pub fn remove_draft(&self, draft: &Draft) -> Result<()> {
        self.run("DELETE FROM drafts WHERE id = ?", [&draft.id])?;
        self.tick().map(drop)
    }
}

fn draft(row: &Row) -> rusqlite::Result<Draft> {
    Ok(Draft {
        id: row.get("id")?,
        to: row.text("recipient")?,
        message: row.text("message")?,
        parts: row.json("parts")?,
        created: row.get("created")?,
        previewed: row.optional("previewed")?,
        sent: row.get("sent")?,
    })
}

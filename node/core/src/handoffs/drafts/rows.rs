//! Drafts: a row here, and the text and parts in `drafts/<id>/`.

use std::path::PathBuf;

use extend::ext;
use hnode_protocol::{Hash, MessageId, Who};
use rusqlite::Row;

use crate::{
    error::{Noun, Result},
    store::{Columns, Db, Json, Text, id_range, unique},
};

/// A handoff that waits for approval.
#[derive(Debug, Clone)]
pub struct Draft {
    pub id: String,
    /// A bare address or a mail address.
    pub to: Who,
    pub message: MessageId,
    /// The names of the parts besides the brief. That of one that was taken out is empty.
    pub parts: Vec<String>,
    pub created: u64,
    /// The approval hash of its last preview, if that was clean.
    pub previewed: Option<Hash>,
    pub sent: bool,
}

#[ext(pub(crate), name = DraftRows)]
impl Db<'_> {
    fn add_draft(&self, draft: &Draft) -> Result<()> {
        let sql =
            "INSERT INTO drafts (id, recipient, message, parts, created) VALUES (?, ?, ?, ?, ?)";
        self.run(
            sql,
            (&draft.id, Text(&draft.to), Text(draft.message), Json(&draft.parts), draft.created),
        )?;
        self.tick().map(drop)
    }

    /// The draft whose id starts with `typed`.
    fn draft(&self, typed: &str) -> Result<Draft> {
        let matches = self.all(
            "SELECT * FROM drafts WHERE id >= ? AND id < ? LIMIT 2",
            id_range(typed),
            draft,
        )?;
        unique(Noun::Draft, typed, matches)
    }

    /// Unsent drafts, newest first.
    fn drafts(&self) -> Result<Vec<Draft>> {
        self.all("SELECT * FROM drafts WHERE NOT sent ORDER BY rowid DESC", [], draft)
    }

    fn draft_count(&self) -> Result<usize> {
        self.value("SELECT count(*) FROM drafts WHERE NOT sent", [])
    }

    fn set_previewed(&self, draft: &Draft, hash: Option<Hash>) -> Result<()> {
        self.run("UPDATE drafts SET previewed = ? WHERE id = ?", (hash.map(Text), &draft.id))
            .map(drop)
    }

    fn set_parts(&self, draft: &Draft, names: &[String]) -> Result<()> {
        self.run("UPDATE drafts SET parts = ? WHERE id = ?", (Json(names), &draft.id)).map(drop)
    }

    /// Marks a draft as sent, and keeps the `folders` where its work was.
    fn mark_sent(&self, draft: &Draft, folders: &[PathBuf]) -> Result<()> {
        let sql = "UPDATE drafts SET sent = 1, folders = coalesce(folders, ?) WHERE id = ?";
        self.run(sql, (Json(folders), &draft.id)).map(drop)
    }

    fn kept_folders(&self, draft: &Draft) -> Result<Option<Vec<PathBuf>>> {
        let sql = "SELECT folders FROM drafts WHERE id = ? AND folders NOT NULL";
        self.one(sql, [&draft.id], |row| row.json("folders"))
    }

    fn remove_draft(&self, draft: &Draft) -> Result<()> {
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

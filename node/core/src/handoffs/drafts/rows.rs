//! Drafts: a row here, and the text and parts in `drafts/<id>/`.

use std::path::{Path, PathBuf};

use extend::ext;
use hnode_keys::Address;
use hnode_protocol::{HandoffId, Hash, MessageId, Who};
use rusqlite::Row;

use crate::{
    error::{DraftFor, Noun, Result},
    store::{Columns, Db, Json, Text, id_range, unique},
};

/// A handoff that waits for approval.
#[derive(Debug, Clone)]
pub struct Draft {
    pub id: String,
    /// A bare address or a mail address. For several it is a name that holds `typed`.
    pub to: Who,
    /// The recipients as they were typed, if that may come to mean other addresses.
    pub typed: Option<String>,
    /// Those that it meant when it was last looked up, if they were several.
    pub several: Vec<Address>,
    pub message: MessageId,
    /// The names of the parts besides the brief. That of one that was taken out is empty.
    pub parts: Vec<String>,
    pub created: u64,
    /// The approval hash of its last preview, if that was clean.
    pub previewed: Option<Hash>,
    pub sent: bool,
    /// The handoff whose result it is, if it is no handoff itself.
    pub result_of: Option<HandoffId>,
}

impl Draft {
    pub(super) fn purpose(&self) -> Box<DraftFor> {
        DraftFor::new(&self.to, self.result_of)
    }
}

#[ext(pub(crate), name = DraftRows)]
impl Db<'_> {
    fn add_draft(&self, draft: &Draft) -> Result<()> {
        let sql = "INSERT INTO drafts (id, recipient, typed, message, parts, created) VALUES (?, '', ?, ?, ?, ?)";
        self.run(
            sql,
            (&draft.id, &draft.typed, Text(draft.message), Json(&draft.parts), draft.created),
        )?;
        self.readdress(draft)
    }

    /// Saves whom an unsent draft is for.
    fn readdress(&self, draft: &Draft) -> Result<()> {
        let sql = "UPDATE drafts SET recipient = ?, several = ? WHERE id = ? AND NOT sent";
        self.run(sql, (Text(&draft.to), Json(&draft.several), &draft.id))?;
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
        self.all(
            "SELECT * FROM drafts INDEXED BY unsent WHERE NOT sent ORDER BY rowid DESC",
            [],
            draft,
        )
    }

    fn draft_count(&self) -> Result<usize> {
        self.value("SELECT count(*) FROM drafts INDEXED BY unsent WHERE NOT sent", [])
    }

    fn set_previewed(&self, draft: &Draft, hash: Option<Hash>) -> Result<()> {
        self.run("UPDATE drafts SET previewed = ? WHERE id = ?", (hash.map(Text), &draft.id))
            .map(drop)
    }

    /// `worktree` is the handoff's that its code is from: within `received/`, or absolute once moved.
    fn set_result_of(&self, draft: &Draft, worktree: Option<&Path>) -> Result<()> {
        let row = (draft.result_of.map(Text), worktree.and_then(Path::to_str), &draft.id);
        self.run("UPDATE drafts SET result_of = ?, worktree = ? WHERE id = ?", row).map(drop)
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
        // A task for someone else has its row from the time that it is drafted.
        let handoff = HandoffId::of(self.address(), draft.message);
        self.run("DELETE FROM tasks WHERE id = ?", [Text(handoff)])?;
        self.tick().map(drop)
    }
}

fn draft(row: &Row) -> rusqlite::Result<Draft> {
    let several: Vec<Address> = row.json("several")?;
    Ok(Draft {
        id: row.get("id")?,
        to: if several.is_empty() {
            row.text("recipient")?
        } else {
            Who::Name(row.get("recipient")?)
        },
        typed: row.get("typed")?,
        several,
        message: row.text("message")?,
        parts: row.json("parts")?,
        created: row.get("created")?,
        previewed: row.optional("previewed")?,
        sent: row.get("sent")?,
        result_of: row.optional("result_of")?,
    })
}

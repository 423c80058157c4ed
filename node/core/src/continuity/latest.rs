//! Which snapshots are this node's own, which one is next, and the person's corrections.

use std::path::{Path, PathBuf};

use extend::ext;
use hnode_protocol::Hash;
use rusqlite::Row;

use super::snapshot::{Manifest, Ref};
use crate::{
    error::Result,
    store::{Columns, Db, Text},
};

/// A snapshot to give to an agent.
pub(crate) struct Pointer {
    pub snapshot: Ref,
    /// The hash of its brief, if the words are the owner's own.
    pub own: Option<Hash>,
}

/// The newest snapshot of a piece of work: a session, or a goal.
pub(crate) struct Latest {
    pub pointer: Pointer,
    pub saved_ms: u64,
    pub transcript: Option<PathBuf>,
    pub ended: bool,
}

#[ext(pub(crate), name = LatestSnapshots)]
impl Db<'_> {
    fn latest(&self, work: &str) -> Result<Option<Latest>> {
        self.one("SELECT * FROM works WHERE work = ?", [work], |row| {
            Ok(Latest {
                pointer: pointer(row)?,
                saved_ms: row.get("saved")?,
                transcript: row.optional("transcript")?,
                ended: row.get("ended")?,
            })
        })
    }

    /// Makes `filed` the newest snapshot of `work`.
    fn set_latest(
        &self,
        work: &str,
        checkout: &str,
        filed: &Manifest,
        transcript: Option<&Path>,
        ended: bool,
    ) -> Result<()> {
        let transcript = transcript.map(Path::to_string_lossy);
        let values = (
            work,
            checkout,
            Text(&filed.reference),
            Text(filed.brief),
            filed.created_ms,
            transcript,
            ended,
        );
        self.run("REPLACE INTO works VALUES (?, ?, ?, ?, ?, ?, ?)", values).map(drop)
    }

    fn mark_resumed(&self, work: &str) -> Result<()> {
        self.run("UPDATE works SET ended = 0 WHERE work = ? AND ended", [work]).map(drop)
    }

    /// The newest snapshot made in `checkout` since `since_ms`.
    fn latest_in(&self, checkout: &str, since_ms: u64) -> Result<Option<Pointer>> {
        let sql =
            "SELECT * FROM works WHERE checkout = ? AND saved >= ? ORDER BY saved DESC LIMIT 1";
        self.one(sql, (checkout, since_ms), pointer)
    }

    /// Whether `filed` is a snapshot that this node made of its owner's work, and still points to.
    fn is_own(&self, filed: &Manifest) -> Result<bool> {
        self.value("SELECT EXISTS (SELECT 1 FROM works WHERE hash = ?)", [Text(filed.brief)])
    }

    /// The person's corrections to `work`, oldest first.
    fn corrections(&self, work: &str) -> Result<Vec<String>> {
        self.all("SELECT text FROM corrections WHERE work = ? ORDER BY rowid", [work], |row| {
            row.get(0)
        })
    }

    fn add_correction(&self, work: &str, text: &str) -> Result<()> {
        self.run("REPLACE INTO corrections VALUES (?, ?)", (work, text)).map(drop)
    }

    /// Makes whatever pointed to `old` point to `new`. Someone else's words stay someone else's.
    fn supersede(&self, old: &Manifest, new: &Manifest) -> Result<()> {
        for table in ["works", "takeovers"] {
            let sql = format!(
                "UPDATE {table} SET snapshot = ?3, hash = iif(hash IS NULL, NULL, ?4), saved = ?5
                 WHERE snapshot = ?1 AND coalesce(hash, ?2) = ?2"
            );
            self.run(
                &sql,
                (
                    Text(&old.reference),
                    Text(old.brief),
                    Text(&new.reference),
                    Text(new.brief),
                    new.created_ms,
                ),
            )?;
        }
        Ok(())
    }

    /// Leaves `filed` for the next agent in `checkout`.
    fn set_takeover(&self, checkout: &str, filed: &Manifest, own: bool) -> Result<()> {
        let values =
            (checkout, Text(&filed.reference), own.then_some(Text(filed.brief)), filed.created_ms);
        self.run("REPLACE INTO takeovers VALUES (?, ?, ?, ?)", values).map(drop)
    }

    /// What was left since `since_ms` for the next agent in `checkout`.
    fn takeover(&self, checkout: &str, since_ms: u64) -> Result<Option<Pointer>> {
        let sql = "SELECT * FROM takeovers WHERE checkout = ? AND saved >= ?";
        self.one(sql, (checkout, since_ms), pointer)
    }

    /// An agent in `checkout` has been given `snapshot`.
    fn end_takeover(&self, checkout: &str, snapshot: &Ref) -> Result<()> {
        let sql = "DELETE FROM takeovers WHERE checkout = ? AND snapshot = ?";
        self.run(sql, (checkout, Text(snapshot))).map(drop)
    }

    /// Forgets those that no agent came for.
    fn forget_takeovers(&self, before_ms: u64) -> Result<()> {
        self.run("DELETE FROM takeovers WHERE saved < ?", [before_ms]).map(drop)
    }

    /// Forgets the work whose newest snapshot has been deleted.
    fn forget_snapshot(&self, snapshot: &Ref) -> Result<()> {
        self.run("DELETE FROM works WHERE snapshot = ?", [Text(snapshot)]).map(drop)
    }
}

fn pointer(row: &Row) -> rusqlite::Result<Pointer> {
    Ok(Pointer { snapshot: row.text("snapshot")?, own: row.optional("hash")? })
}

//! The code that a handoff began with, and the code that came back for it.

use std::path::PathBuf;

use hnode_protocol::{HandoffId, envelope::Part};

use super::{Rounds, WORKTREE};
use crate::{
    error::Result,
    handoffs::code,
    ledger::{Entry, Events, Handoff, HandoffFiles, Onward, in_order},
    store::{Columns, Db, Store},
};

/// A result that carries code.
pub(in crate::handoffs) struct Returned {
    pub handoff: Handoff,
    pub entry: Entry,
}

impl Returned {
    /// All in the thread of `handoff`, in order. In an offer of ours, those of every recipient.
    pub fn all(db: &Db, handoff: &Handoff) -> Result<Vec<Self>> {
        let mut entries = db.events_as_filed(handoff)?;
        entries.retain(|it| {
            code::is_in(&it.parts)
                && (it.author == handoff.to || handoff.is_our_offer() && it.author != handoff.from)
        });
        Ok(in_order(entries)
            .into_iter()
            .map(|entry| Self { handoff: handoff.clone(), entry })
            .collect())
    }

    /// The latest from whoever has `handoff`.
    fn of_taker(db: &Db, handoff: &Handoff) -> Result<Option<Self>> {
        Ok(Self::all(db, handoff)?.into_iter().rfind(|it| it.entry.author == handoff.to))
    }

    /// That, or else the latest from any other recipient.
    pub fn of(db: &Db, handoff: &Handoff) -> Result<Option<Self>> {
        Ok(Self::all(db, handoff)?.into_iter().max_by_key(|it| it.entry.author == handoff.to))
    }

    /// The latest from whoever has `rounds`.
    pub fn among(db: &Db, rounds: &Rounds) -> Result<Option<Self>> {
        rounds.all().find_map(|handoff| Self::of_taker(db, handoff).transpose()).transpose()
    }

    /// The latest that came back for a forward of `rounds`, unless we have returned code since.
    pub fn to_pass_on(db: &Db, rounds: &Rounds) -> Result<Option<Self>> {
        for forward in rounds.forwards(db)? {
            if let Some(found) = Self::among(db, &forward)? {
                let is_later = |ours: Self| db.is_filed_after(ours.entry.id, found.entry.id);
                let is_passed = Self::among(db, rounds)?.map_or(Ok(false), is_later)?;
                return Ok((!is_passed).then_some(found));
            }
        }
        Ok(None)
    }

    /// The code that we last returned in `rounds`, with the worktree in which work on it goes on:
    /// the one that it was taken from, or else one of its own, which may not exist yet.
    pub fn ours(db: &Db, rounds: &Rounds) -> Result<Option<(Self, PathBuf)>> {
        let Some(last) = Self::among(db, rounds)? else { return Ok(None) };
        let own = last.worktree(db.store);
        let sql = "SELECT worktree FROM drafts WHERE id = ? AND worktree NOT NULL";
        let source = db.one(sql, [last.entry.id.short()], |row| row.text::<PathBuf>("worktree"))?;
        let source = source.map(|it| code::whereabouts(db.home.join("received").join(it)));
        Ok(Some((last, source.filter(|it| it.exists() && !own.exists()).unwrap_or(own))))
    }

    /// The parts of its code.
    pub fn parts(&self, store: &Store) -> Vec<(String, PathBuf)> {
        code_of(store, self.entry.id, &self.entry.parts)
    }

    pub fn worktree(&self, store: &Store) -> PathBuf {
        let name = format!("{WORKTREE}-{}", self.entry.id.short());
        code::whereabouts(store.received_folder(self.handoff.id).join(name))
    }
}

impl Rounds {
    /// The parts of the code that they all began with.
    pub fn parts(&self, store: &Store) -> Vec<(String, PathBuf)> {
        code_of(store, self.first.id, &self.first.parts)
    }

    pub fn worktree(&self, store: &Store) -> PathBuf {
        code::whereabouts(store.received_folder(self.first.id).join(WORKTREE))
    }
}

/// The parts of the code of the message `owner`. Of several with one name, only the first counts.
fn code_of(store: &Store, owner: HandoffId, parts: &[Part]) -> Vec<(String, PathBuf)> {
    let first = |name| parts.iter().find(|part| part.name == name).cloned();
    store.part_files(owner, &Vec::from_iter(code::PARTS.into_iter().filter_map(first)))
}

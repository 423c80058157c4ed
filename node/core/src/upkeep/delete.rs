//! Deleting handoffs, with every byte of them that the node's folder holds.
//!
//! One transaction removes the rows and lists the files. The files then go, and the database is
//! rewritten. If the process is killed in between, the next chores finish the job.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use hnode_protocol::{HandoffId, Who, envelope::Part, message::RECEIPT};
use serde::Serialize;

use super::Upkeep;
use crate::{
    delivery::{Admission, Outbox, Pick},
    error::{HomeError, Result, Warning},
    handoffs::is_worktree,
    ledger::{Deletions, Handoff, HandoffFiles, Handoffs, Indexing},
    os::{blocking::Blocking, files},
    people::{Names, People},
    store::{Columns, Db, Store, Text},
};

/// What a deletion removed.
#[derive(Debug, Default, Serialize)]
pub struct Deleted {
    pub deleted: Vec<HandoffId>,
    /// The bytes of their files.
    pub freed: u64,
    #[serde(skip)]
    pub warnings: Vec<Warning>,
}

impl Upkeep {
    /// The full ids of the handoffs whose ids start so.
    pub fn find(&self, typed: &[String]) -> Result<Vec<HandoffId>> {
        self.store.read(|db| typed.iter().map(|id| Ok(db.find_handoff(id)?.id)).collect())
    }

    /// Whom `who` stands for, and all that it has sent us, even what is held or hidden.
    pub fn sent_by(&self, who: &str) -> Result<(Who, Vec<HandoffId>)> {
        let people = People::of(&self.courier);
        let sender = match people.saved_as(who)? {
            mail @ Who::Email(_) => mail,
            _ => people.full_address(who)?.into(),
        };
        let handoffs = self.store.read(|db| db.received_from(&sender))?;
        Ok((sender, handoffs.iter().map(|handoff| handoff.id).collect()))
    }

    /// Deletes the handoffs `ids`, and whatever else `sender` has left here outside any thread.
    pub async fn delete(&self, ids: Vec<HandoffId>, sender: Option<Who>) -> Result<Deleted> {
        let threads = ids.clone();
        let is_settled = move |db: &Db| {
            Ok(threads.iter().all(|id| db.unconfirmed(*id).is_ok_and(|it| it.is_empty())))
        };
        if !self.store.read_async(is_settled).await? {
            // Its receipt may be at the relay.
            self.courier.drain_all().await?;
        }
        let erased = self.store.blocking(move |store| {
            store.consent(&format!("delete {} handoff(s) for good", ids.len()))?;
            let mut deleted = store.write(|db| erase(db, &ids, sender.as_ref()))?;
            let doomed = store.read(doomed)?;
            deleted.freed = doomed.iter().map(|path| files::size(&store.home.join(path))).sum();
            deleted.warnings.extend(finish_deleting(store).err().map(|error| {
                let why = store.words(error);
                Warning::Note(format!(
                    "some bytes are still on the disk, and go at the next try: {why}"
                ))
            }));
            Ok(deleted)
        });
        let deleted = erased.await?;
        self.courier.flush(Pick::Receipts).await.map(|_| deleted)
    }
}

fn erase(db: &Db, ids: &[HandoffId], sender: Option<&Who>) -> Result<Deleted> {
    let (mut deleted, mut paths) = (Deleted::default(), Vec::new());
    let mut messages: Vec<(HandoffId, Vec<Part>)> = Vec::new();
    let scratch: Vec<_> = files::entries(&db.home.join("tmp")).collect();
    for id in ids {
        let Some(handoff) = db.handoff(*id)? else { continue };
        deleted.warnings.extend(loose_end(db, &handoff)?.map(Warning::Note));
        let unconfirmed = db.unconfirmed(*id)?;
        // The other side may never learn how it ended.
        let is_finished = handoff.work.is_final() && unconfirmed.is_empty();
        for row in unconfirmed {
            let is_its_envelope = |path: &&PathBuf| {
                path.file_name()
                    .is_some_and(|it| it.to_string_lossy().starts_with(&row.message.to_string()))
            };
            paths.extend(scratch.iter().filter(is_its_envelope).cloned());
        }
        db.run("DELETE FROM outbox WHERE handoff = ? AND kind != ?", (Text(id), RECEIPT))?;
        if db.run("DELETE FROM drafts WHERE sent AND id = ?", [id.short()])? > 0 {
            paths.push(db.home.join("drafts").join(id.short()));
        }
        let folder = db.store.received_folder(*id);
        let (worktrees, rest): (Vec<_>, _) =
            files::entries(&folder).partition(|it| is_worktree(it));
        paths.extend(if worktrees.is_empty() { vec![folder] } else { rest });
        deleted.warnings.extend(worktrees.into_iter().map(Warning::WorktreeKept));
        if !is_finished {
            db.tell_deleted(&handoff)?;
        }
        messages.extend(db.erase(&handoff, is_finished)?);
        deleted.deleted.push(*id);
    }
    if let Some(sender) = sender {
        messages.extend(db.erase_parked(sender)?);
        if let count @ 1.. = db.run("DELETE FROM exchanges WHERE caller = ?", [Text(sender)])? {
            let note = format!("their {count} exchange(s) about your project are deleted too");
            deleted.warnings.push(Warning::Note(note));
        }
        db.run("DELETE FROM shares_in WHERE sender = ?", [Text(sender)])?;
        let threads: Vec<_> = db.threads_with(sender)?.iter().map(HandoffId::short).collect();
        if !threads.is_empty() {
            let stay = "their replies to your own handoffs stay until you delete those:";
            deleted.warnings.push(Warning::Note(format!("{stay} {}", threads.join(" "))));
        }
    }
    for folder in
        files::entries(&db.home).filter(|it| it.join("node.db").exists() && !ids.is_empty())
    {
        let note =
            format!("the earlier database in {} may still hold their text", folder.display());
        deleted.warnings.push(Warning::Note(note));
    }
    for (id, parts) in messages {
        paths.extend(parts.iter().map(|part| db.store.blob_path(id, part)));
        paths.push(db.home.join("mail").join(format!("{}.eml", id.short())));
    }
    // A path that names nothing keeps the list from being empty until the database is rewritten.
    paths.push(db.home.join("tmp").join(format!("deleting-{}", db.tick()?)));
    for path in paths.iter().filter_map(|path| path.strip_prefix(&db.home).ok()) {
        db.run("INSERT OR IGNORE INTO doomed VALUES (?)", [Text(path.display())])?;
    }
    Ok(deleted)
}

/// What the other side of `handoff` is left without.
fn loose_end(db: &Db, handoff: &Handoff) -> Result<Option<String>> {
    let (id, peer) = (handoff.id.short(), db.person(handoff.peer())?.short_label());
    Ok(if db.unconfirmed(handoff.id)?.iter().any(|row| row.failed.is_none()) {
        Some(format!(
            "{peer} had not confirmed all that you sent in {id}, and that is no longer tried"
        ))
    } else if handoff.outbound && !handoff.inbound && !handoff.work.is_final() {
        Some(format!(
            "{id} was not withdrawn, so {peer} may still work on it; a reply will be refused"
        ))
    } else {
        None
    })
}

fn doomed(db: &Db) -> Result<Vec<PathBuf>> {
    db.all("SELECT path FROM doomed", [], |row| row.text("path"))
}

/// Removes the listed files, and what the database's free pages, index and journal still hold.
pub(super) fn finish_deleting(store: &Store) -> Result<()> {
    let paths = store.read(doomed)?;
    if paths.is_empty() {
        return Ok(());
    }
    let whole = Vec::from_iter(paths.iter().map(|path| store.home.join(path)));
    whole.iter().try_for_each(|path| files::remove(path))?;
    // Or a power cut would bring back files that no row lists any more.
    let folders = BTreeMap::from_iter(whole.iter().map(|path| (files::parent(path), path)));
    for (_, path) in folders.iter().filter(|(folder, _)| folder.exists()) {
        files::sync_parent(path)?;
    }
    files::remove_idle_locks(&store.home)?;
    store.purge_index()?;
    store.maintain("VACUUM", [])?;
    if store.maintain("PRAGMA wal_checkpoint(TRUNCATE)", [])? != Some(0) {
        return Err(HomeError::Locked(store.home.join("node.db")).into());
    }
    let done =
        |db: &Db, path: &Path| db.run("DELETE FROM doomed WHERE path = ?", [Text(path.display())]);
    store.write(|db| paths.iter().try_for_each(|path| done(db, path).map(drop)))
}

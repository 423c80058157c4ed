//! Removing what the node has left behind. Nothing that its owner made or was sent is removed here.

use std::{
    collections::HashSet,
    path::Path,
    time::{Duration, UNIX_EPOCH},
};

use hnode_protocol::{
    HandoffId,
    limits::{DAY, RETENTION},
};

use super::delete::finish_deleting;
use crate::{
    continuity,
    delivery::{Courier, OwnCard},
    error::Result,
    handoffs::Drafts,
    ledger::Deletions,
    os::files,
    store::{Columns, Store},
};

/// The seconds from one round of chores to the next.
const PERIOD: u64 = DAY / 4;

/// The key in `meta` of the time of the last.
const LAST: &str = "upkeep";

/// The name of a file that is being written.
const UNFINISHED: &str = r"^\.tmp[0-9A-Za-z]{6}$";

/// Does every chore, if it is time. One that fails stops no other, and is tried at the next round.
pub(crate) fn when_due(courier: &Courier) -> Result<()> {
    let (store, now) = (&courier.store, courier.store.now());
    // The clock may have moved either way.
    if store.read(|db| db.meta::<u64>(LAST))?.is_some_and(|last| last.abs_diff(now) < PERIOD) {
        return Ok(());
    }
    let outcomes = [
        // First, since it may make the room that the others need.
        sweep(
            store,
            &store.home.join("tmp"),
            r"^\.tmp|^[0-9a-f]{32}|^question-|^call-|\.part$",
            DAY,
        ),
        store.write(|db| db.set_meta(LAST, now)),
        store.write(|db| db.adopt_keys().and_then(|()| db.retire())),
        store.write(|db| {
            db.run("DELETE FROM silent WHERE abs(until - ?) > ?", (now, DAY)).map(drop)
        }),
        continuity::tidy(store),
        finish_deleting(store),
        Drafts::of(courier).clear_sent(),
        remove_orphans(store),
        // What a process was writing when it was killed.
        sweep(store, &store.home, UNFINISHED, DAY),
        sweep(store, &store.home.join("keys"), UNFINISHED, DAY),
        // Long answers to calls, which were saved for an agent to read, and their files.
        sweep(store, &store.home.join("received"), r"^[0-9a-f]{64}\.txt$|^call-", RETENTION),
        files::remove_idle_locks(&store.home),
    ];
    outcomes.into_iter().collect()
}

/// Removes from `folder` what has a name of ours, by `pattern`, and was not written to for `seconds`.
fn sweep(store: &Store, folder: &Path, pattern: &str, seconds: u64) -> Result<()> {
    let ours = regex::Regex::new(pattern).map_err(std::io::Error::other)?;
    let is_stale = |path: &Path| {
        path.file_name().is_some_and(|name| ours.is_match(&name.to_string_lossy()))
            && written(path).is_some_and(|time| time.abs_diff(store.now()) > seconds)
    };
    files::entries(folder).filter(|path| is_stale(path)).try_for_each(|path| files::remove(&path))
}

fn written(path: &Path) -> Option<u64> {
    let time = path.symlink_metadata().and_then(|about| about.modified()).ok()?;
    time.duration_since(UNIX_EPOCH).ok().as_ref().map(Duration::as_secs)
}

/// Removes the parts that a killed process stored and never committed. Those from before this
/// database was made stay: they may be all that is left of an earlier one.
fn remove_orphans(store: &Store) -> Result<()> {
    let owned = |path: std::path::PathBuf| Some((path.file_stem()?.to_str()?.parse().ok()?, path));
    let mut blobs: Vec<(HandoffId, _)> =
        files::entries(&store.home.join("blobs")).filter_map(owned).collect();
    let made = store.read(|db| {
        blobs.retain(|(id, _)| db.has_message(*id).is_ok_and(|has| !has));
        db.meta::<u64>("made")
    });
    let old_enough = made?.unwrap_or(u64::MAX)..store.now().saturating_sub(DAY);
    // As the only writer, so that no commit can name one of them meanwhile.
    store.write(|db| {
        let id = |row: &rusqlite::Row| Ok(HandoffId::of(db.address(), row.text("message")?));
        let leaving: HashSet<_> =
            db.all("SELECT message FROM outbox", [], id)?.into_iter().collect();
        for (id, path) in blobs {
            let is_old = written(&path).is_some_and(|time| old_enough.contains(&time));
            if is_old && !leaving.contains(&id) && !db.has_message(id)? {
                files::remove(&path)?;
            }
        }
        Ok(())
    })
}

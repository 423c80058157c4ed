//! Clearing away what hooks and sharing leave behind. What the user saved or confirmed stays.

use std::time::Duration;

use super::{
    filing::{AUTOMATIC, AUTOMATIC_LIFE},
    hooks::FRESH_FOR,
    latest::LatestSnapshots,
    sharing::{ShareRows, free_shared},
    snapshot::Cabinet,
};
use crate::{error::Result, os::files, store::Store};

/// Up to so many notes of what sessions were told are all kept.
const MAX_NOTICED: usize = 2000;

/// Costs little when there is nothing to do.
pub(crate) fn tidy(store: &Store) -> Result<()> {
    let since = |age: Duration| store.now_ms().saturating_sub(age.as_millis() as u64);
    prune_automatic(store)?;
    store.write(|db| {
        db.forget_takeovers(since(FRESH_FOR))?;
        db.forget_old_shared()?;
        // A session that goes on is filed after each turn. Any other would at worst be told again.
        let sql = "DELETE FROM noticed WHERE (SELECT count(*) FROM noticed) > ?
                   AND session NOT IN (SELECT work FROM works WHERE saved >= ?)";
        db.run(sql, (MAX_NOTICED, since(AUTOMATIC_LIFE)))
    })?;
    // Each set of worktrees that was ever listed has one, and so has each long session.
    for cache in files::entries(&store.home.join("cache")) {
        let written = cache.metadata().and_then(|about| about.modified());
        if written.is_ok_and(|time| store.is_older(time, AUTOMATIC_LIFE)) {
            // Another process may be at it too.
            let _ = std::fs::remove_file(cache);
        }
    }
    free_shared(store)
}

/// Deletes the automatic snapshots that are too old. Unless there are any, it writes nothing.
pub(super) fn prune_automatic(store: &Store) -> Result<()> {
    let gone = Cabinet { dir: store.home.join(AUTOMATIC), context: store }.prune(AUTOMATIC_LIFE);
    if gone.is_empty() {
        return Ok(());
    }
    store.write(|db| gone.iter().try_for_each(|reference| db.forget_snapshot(reference)))
}

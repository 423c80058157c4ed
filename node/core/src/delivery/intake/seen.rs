//! The record of the messages that came in, and of those that could not.

use extend::ext;
use hnode_protocol::{HandoffId, Hash};

use crate::{
    delivery::notices::Notices,
    error::{Result, Warning},
    store::{Columns, Db, Text},
};

/// Envelopes that are kept aside. Anyone can send us a bad one.
const MAX_ASIDE: usize = 20;

#[ext(pub(crate), name = Seen)]
impl Db<'_> {
    fn was_seen(&self, id: HandoffId) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM seen WHERE id = ?1) OR EXISTS (SELECT 1 FROM handoffs WHERE id = ?1)
                   OR EXISTS (SELECT 1 FROM events WHERE id = ?1)";
        self.value(sql, [Text(id)])
    }

    fn mark_seen(&self, id: HandoffId, expires: u64) -> Result<()> {
        self.run(
            "INSERT INTO seen VALUES (?, ?)",
            (Text(id), i64::try_from(expires).unwrap_or(i64::MAX)),
        )
        .map(drop)
    }

    /// Notes an envelope that could not be taken in, and returns the oldest ones, which make way.
    fn set_aside(&self, hash: Hash, reason: &str) -> Result<Vec<Hash>> {
        if self.run("INSERT OR IGNORE INTO aside VALUES (?, ?)", (Text(hash), reason))? > 0 {
            self.notify(Warning::Note(format!("an envelope was set aside: {reason}")))?;
        }
        let sql = "DELETE FROM aside WHERE rowid IN (SELECT rowid FROM aside ORDER BY rowid DESC LIMIT -1 OFFSET ?) RETURNING hash";
        self.all(sql, [MAX_ASIDE], |row| row.text("hash"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_the_limit_the_oldest_envelope_makes_way() {
        let home = tempfile::tempdir().unwrap();
        let (store, hash) =
            (crate::store::for_test(home.path()).0, |it: usize| Hash::of(&it.to_le_bytes()));
        let set_aside = |number| store.write(|db| db.set_aside(hash(number), "bad")).unwrap();
        assert!((0..MAX_ASIDE).all(|number| set_aside(number).is_empty()));
        assert_eq!(set_aside(MAX_ASIDE), [hash(0)]);
    }
}

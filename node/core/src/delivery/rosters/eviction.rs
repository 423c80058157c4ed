//! Deleting the mailboxes that our codes made, for those who have been removed or turned down.

use extend::ext;
use hnode_keys::Address;
use hnode_protocol::limits::DAY;

use super::RosterRows;
use crate::{
    delivery::{Courier, outbox::LONGEST_PAUSE},
    error::Result,
    store::{Columns, Db, Text},
};

/// How long a mailbox stays so that its owner can learn why it goes.
pub(crate) const EVICTION_DELAY: u64 = DAY;

/// Each is a call to the relay, for which a command waits.
const AT_ONCE: usize = 8;

#[ext(pub(crate), name = Evictions)]
impl Db<'_> {
    /// Has the mailbox of `address` deleted in `seconds`, unless a roster lists it then.
    fn evict_in(&self, address: Address, seconds: u64) -> Result<()> {
        let sql =
            "INSERT INTO evictions VALUES (?1, ?2) ON CONFLICT DO UPDATE SET due = min(due, ?2)";
        self.run(sql, (Text(address), self.now() + seconds)).map(drop)
    }

    /// Ends any such wait, since `address` has read its roster.
    fn hasten_eviction(&self, address: Address) -> Result<()> {
        self.run("UPDATE evictions SET due = 0 WHERE address = ?", [Text(address)]).map(drop)
    }
}

impl Courier {
    /// Deletes those whose time has come. If the relay fails, that one is tried again later.
    pub(in crate::delivery) async fn evict_due(&self) -> Result<()> {
        let due = self.store.read_async(|db| {
            let sql = "SELECT address FROM evictions WHERE due <= ? LIMIT ?";
            db.all(sql, (db.now(), AT_ONCE), |row| row.text("address"))
        });
        for address in due.await? {
            let is_listed =
                !self.store.read_async(move |db| db.listings(address)).await?.is_empty();
            let is_done = is_listed || self.evict(address).await.is_ok();
            let note = self.store.write_async(move |db| {
                db.run("DELETE FROM evictions WHERE address = ?", [Text(address)])?;
                if is_done { Ok(()) } else { db.evict_in(address, LONGEST_PAUSE) }
            });
            note.await?;
        }
        Ok(())
    }
}

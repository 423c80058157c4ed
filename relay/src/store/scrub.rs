//! Looking for damage before a member finds it.

use tokio::time::{Instant, sleep};

use super::engine::{Key, Result, StoreError, values};
use super::{Store, unavailable};
use crate::lock;

/// A store of up to this many bytes is checked whole at each probe, in a few milliseconds.
const SMALL: u64 = 32 << 20;
/// What a mailbox's row takes, near enough.
const MAILBOX_BYTES: u64 = 2048;

impl Store {
    /// The first damage that was seen since the start.
    pub fn damage(&self) -> Option<StoreError> {
        lock(&self.shared.condition).damage.clone()
    }

    /// Whether the store answers, and shows no damage.
    pub async fn probe(&self) -> Result<()> {
        let totals = self.totals();
        let size = totals.bytes + (totals.members + totals.reply_mailboxes) * MAILBOX_BYTES;
        self.look(size <= SMALL).await?;
        self.damage().map_or(Ok(()), Err)
    }

    /// Uses a new connection, since an old one's cache would hide what is on the disk.
    async fn look(&self, thoroughly: bool) -> Result<()> {
        let location = self.shared.location.clone();
        let look = move || match location.open()? {
            mut db if thoroughly => db.check(),
            mut db => db.rows("SELECT format FROM relay", values![]).map(drop),
        };
        let outcome = tokio::task::spawn_blocking(look).await.map_err(unavailable)?;
        outcome.inspect_err(|error| self.shared.note(error))
    }

    /// Checks the database, and every envelope against its hash, resting nine tenths of the
    /// time. An envelope that has rotted is deleted, so that its sender deposits it again.
    pub async fn scrub(&self) -> Result<()> {
        self.look(true).await?;
        let sql = "SELECT envelopes.id, address, hash, size FROM envelopes
                   JOIN mailboxes ON mailboxes.id = mailbox
                   WHERE envelopes.id > $1 AND complete = 1 ORDER BY envelopes.id LIMIT 64";
        let mut after = 0_i64;
        loop {
            let started = Instant::now();
            let page = self.read(move |db| db.rows(sql, values![after])).await?;
            if page.is_empty() {
                return Ok(());
            }
            for row in page {
                after = row.int(0);
                self.verify(after, row.key(1)?, row.key(2)?, row.count(3)).await?;
            }
            sleep(started.elapsed() * 9).await;
        }
    }

    async fn verify(&self, id: i64, mailbox: Key, hash: Key, size: u64) -> Result<()> {
        // Twice, since it may have been taken and deposited anew while it was being read.
        if self.hash_of(id, size).await? == hash || self.hash_of(id, size).await? == hash {
            return Ok(());
        }
        let sql = "DELETE FROM envelopes WHERE id = $1 AND hash = $2 AND complete = 1 RETURNING id";
        if self.change(vec![mailbox], move |db| db.row(sql, values![id, &hash])).await?.is_some() {
            self.shared.note(&StoreError::Damaged("an envelope does not match its hash".into()));
        }
        Ok(())
    }
}

//! What a store does between requests: counting, expiry, and looking for damage.

use hnode_protocol::limits::DAY;
use hnode_protocol::relay::{Bound, Refusal};
use tokio::sync::oneshot;

use super::engine::{Result, StoreError, values};
use super::writer::Job;
use super::{DISK_FULL, Store, unavailable};
use crate::lock;
use crate::server::Limits;

/// Rows that one transaction expires, so that deposits never wait long behind it.
const EXPIRED_AT_ONCE: u64 = 128;
/// The same for bytes. One envelope may be larger.
const EXPIRED_BYTES_AT_ONCE: u64 = 32 << 20;
/// What an envelope's rows and index entries take beside its bytes.
const OVERHEAD: u64 = 256;

/// What the whole store holds: as last counted, and what this relay has added since.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Totals {
    pub members: u64,
    pub reply_mailboxes: u64,
    pub envelopes: u64,
    pub bytes: u64,
    pub reply_bytes: u64,
}

impl Totals {
    pub(super) fn charge(
        &mut self,
        size: u64,
        member: bool,
        limits: &Limits,
    ) -> std::result::Result<(), Refusal> {
        if self.bytes + size + (self.envelopes + 1) * OVERHEAD > limits.disk_bytes {
            return Err(DISK_FULL);
        }
        if !member {
            if self.reply_bytes + size + OVERHEAD > limits.reply_pool_bytes {
                return Err(Bound::ReplyPool.into());
            }
            self.reply_bytes += size + OVERHEAD;
        }
        self.bytes += size;
        self.envelopes += 1;
        Ok(())
    }
}

impl Store {
    pub fn totals(&self) -> Totals {
        *lock(&self.shared.totals)
    }

    /// Counts afresh, which takes in deletions and the work of other relays.
    pub async fn recount(&self) -> Result<()> {
        let before = self.totals();
        // A total rises before its commit, which the count must not overtake.
        self.change(Vec::new(), |_| Ok(())).await?;
        let sql = "SELECT (SELECT count(*) FROM mailboxes), (SELECT count(*) FROM mailboxes WHERE member = 0),
                   (SELECT CAST(sum(size + $1) AS BIGINT) FROM envelopes
                    WHERE mailbox IN (SELECT id FROM mailboxes WHERE member = 0)),
                   count(*), CAST(sum(size) AS BIGINT) FROM envelopes";
        let Some(row) = self.read(|db| db.row(sql, values![OVERHEAD])).await? else {
            return Ok(());
        };
        let totals = &mut *lock(&self.shared.totals);
        let members = row.count(0).saturating_sub(row.count(1));
        for (total, before, counted) in [
            (&mut totals.members, before.members, members),
            (&mut totals.reply_mailboxes, before.reply_mailboxes, row.count(1)),
            (&mut totals.reply_bytes, before.reply_bytes, row.count(2)),
            (&mut totals.envelopes, before.envelopes, row.count(3)),
            (&mut totals.bytes, before.bytes, row.count(4)),
        ] {
            // What was added meanwhile may or may not be in the count.
            *total = (*total).clamp(counted, counted + total.saturating_sub(before));
        }
        Ok(())
    }

    /// Deletes a small batch of what has expired, and returns whether there may be more.
    pub async fn expire(&self, now: u64) -> Result<bool> {
        // A mailbox in use is renewed once a day.
        let unused_since = now.saturating_sub(self.shared.limits.retention_seconds.max(2 * DAY));
        let due = self.read(move |db| {
            let sql = "SELECT address, envelopes.id, size FROM envelopes
                       JOIN mailboxes ON mailboxes.id = mailbox WHERE expires <= $1 ORDER BY expires LIMIT $2";
            let envelopes = db.rows(sql, values![now, EXPIRED_AT_ONCE])?;
            let sql = "SELECT address FROM mailboxes WHERE member = 0 AND renewed <= $1
                       AND NOT EXISTS (SELECT 1 FROM envelopes WHERE mailbox = mailboxes.id) LIMIT $2";
            Ok((envelopes, db.rows(sql, values![unused_since, EXPIRED_AT_ONCE])?))
        });
        let (mut envelopes, unused) = due.await?;
        let mut bytes = 0;
        envelopes.retain(|row| {
            bytes += row.count(2);
            bytes - row.count(2) < EXPIRED_BYTES_AT_ONCE
        });
        let mailboxes = envelopes.iter().chain(&unused).map(|row| row.key(0));
        let mailboxes = mailboxes.collect::<Result<Vec<_>>>()?;
        if mailboxes.is_empty() {
            return Ok(false);
        }
        // Each condition is asked again, now that the mailboxes are locked.
        let delete = self.change(mailboxes, move |db| {
            let runs: Vec<_> = envelopes.iter().map(|row| values![row.int(1), now]).collect();
            db.each("DELETE FROM envelopes WHERE id = $1 AND expires <= $2", &runs)?;
            let sql = "DELETE FROM mailboxes WHERE address = $1 AND member = 0 AND renewed <= $2
                       AND NOT EXISTS (SELECT 1 FROM envelopes WHERE mailbox = mailboxes.id)";
            let runs: Vec<_> =
                unused.iter().map(|row| values![row.bytes(0), unused_since]).collect();
            db.each(sql, &runs).map(|_| true)
        });
        delete.await
    }

    /// Gives unused space back, and takes deposits again once a full disk has room.
    pub async fn tidy(&self) -> Result<()> {
        self.arrivals().prune();
        let (done, outcome) = oneshot::channel();
        let _ = self.jobs.send(Job::Tidy(done));
        match outcome.await.map_err(unavailable)?.inspect_err(|error| self.shared.note(error)) {
            Ok(()) if std::mem::take(&mut lock(&self.shared.condition).disk_full) => {
                tracing::info!("the disk has room again");
                Ok(())
            }
            Err(StoreError::Full) => Ok(()),
            other => other,
        }
    }
}

//! Putting envelopes in, and taking them out.

use hnode_protocol::Hash;
use hnode_protocol::relay::{CHUNK, MAX_LISTED, Refusal, Waiting};
use tokio::sync::oneshot;

use super::engine::{Key, Result, values};
use super::writer::Job;
use super::{DISK_FULL, New, Outcome, Placed, Store, unavailable};

/// Picks the envelope with hash `$2` in the mailbox of address `$1`.
macro_rules! envelope {
    ($before:literal, $after:literal) => {
        concat!(
            $before,
            " WHERE mailbox = (SELECT id FROM mailboxes WHERE address = $1) AND hash = $2 ",
            $after
        )
    };
}

/// Chunks that one read holds in memory while an envelope is hashed.
const HASHED_AT_ONCE: u64 = 16;

impl Store {
    /// Stores an envelope, or sets room aside for its chunks.
    pub async fn deposit(&self, new: New) -> Outcome<Placed> {
        let (answer, outcome) = oneshot::channel();
        let _ = self.jobs.send(Job::Deposit(new, answer));
        outcome.await.map_err(unavailable)?
    }

    /// The number of the first chunk that an upload lacks.
    pub async fn resume_at(&self, to: Key, hash: Key) -> Result<u32> {
        let sql =
            envelope!("SELECT number FROM envelopes JOIN chunks ON envelope = id", "ORDER BY 1");
        let rows = self.read(move |db| db.rows(sql, values![&to, &hash])).await?;
        Ok((0..).zip(&rows).take_while(|(number, row)| row.int(0) == *number).count() as u32)
    }

    /// Adds a chunk to an upload, and keeps that until `expires`. A chunk is never replaced, so
    /// what [`Store::finish`] has checked stays true.
    pub async fn put_chunk(
        &self,
        (to, hash): (Key, Key),
        number: u32,
        data: Vec<u8>,
        expires: u64,
    ) -> Outcome<()> {
        if self.shared.disk_full() {
            return Err(DISK_FULL.into());
        }
        let put = self.change(vec![to], move |db| {
            let sql = envelope!("SELECT id, size, complete FROM envelopes", "");
            let Some(row) = db.row(sql, values![&to, &hash])? else {
                return Ok(Err(Refusal::NotHeld));
            };
            let (id, number) = (row.int(0), u64::from(number));
            let length = row.count(1).saturating_sub(number * CHUNK).min(CHUNK);
            if data.is_empty() || data.len() as u64 != length {
                return Ok(Err(Refusal::Corrupt));
            }
            if !row.flag(2) {
                let sql = "INSERT INTO chunks VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
                db.rows(sql, values![id, number, &data[..]])?;
                db.rows("UPDATE envelopes SET expires = $2 WHERE id = $1", values![id, expires])?;
            }
            Ok(Ok(()))
        });
        Ok(put.await??)
    }

    /// Shows an upload to its recipient if it matches its hash, and deletes it if not.
    pub async fn finish(&self, to: Key, hash: Key, expires: u64) -> Outcome<()> {
        let sql = envelope!("SELECT id, size, complete FROM envelopes", "");
        let row = self.read(move |db| db.row(sql, values![&to, &hash])).await?;
        let row = row.ok_or(Refusal::NotHeld)?;
        let id = row.int(0);
        let sound = row.flag(2) || self.hash_of(id, row.count(1)).await? == hash;
        let settle = self.change(vec![to], move |db| {
            if !sound {
                let sql = envelope!("DELETE FROM envelopes", "AND complete = 0");
                return db.rows(sql, values![&to, &hash]).map(|_| Err(Refusal::Corrupt));
            }
            let sql = envelope!(
                "UPDATE envelopes SET complete = 1,
                 expires = CASE WHEN complete = 0 THEN $4 ELSE expires END",
                "AND id = $3 RETURNING id"
            );
            let row = db.row(sql, values![&to, &hash, id, expires])?;
            db.announce(to);
            Ok(row.map(drop).ok_or(Refusal::NotHeld))
        });
        settle.await??;
        self.arrivals().announce(&to);
        Ok(())
    }

    /// Reads in steps, so that a large envelope holds up neither a connection nor the log.
    pub(super) async fn hash_of(&self, envelope: i64, size: u64) -> Result<Key> {
        let sql = "SELECT data FROM chunks WHERE envelope = $1 AND number >= $2 AND number < $3
                   ORDER BY number";
        let mut hasher = Box::new(blake3::Hasher::new());
        for first in (0..size.div_ceil(CHUNK)).step_by(HASHED_AT_ONCE as usize) {
            let step = self.read(move |db| {
                for row in db.rows(sql, values![envelope, first, first + HASHED_AT_ONCE])? {
                    hasher.update(row.bytes(0));
                }
                Ok(hasher)
            });
            hasher = step.await?;
        }
        Ok(hasher.finalize().into())
    }

    pub async fn holds(&self, to: Key, hash: Key, now: u64) -> Result<bool> {
        let sql = envelope!("SELECT id FROM envelopes", "AND complete = 1 AND expires > $3");
        self.read(move |db| Ok(db.row(sql, values![&to, &hash, now])?.is_some())).await
    }

    /// The oldest envelopes in a mailbox.
    pub async fn list(&self, owner: Key, now: u64) -> Outcome<Vec<Waiting>> {
        let list = self.read(move |db| {
            let sql = "SELECT id FROM mailboxes WHERE address = $1";
            let Some(mailbox) = db.row(sql, values![&owner])? else { return Ok(None) };
            let sql = "SELECT hash, size FROM envelopes
                       WHERE mailbox = $1 AND complete = 1 AND expires > $2 ORDER BY id LIMIT $3";
            let rows = db.rows(sql, values![mailbox.int(0), now, MAX_LISTED as u64])?;
            let rows =
                rows.iter().map(|row| Ok(Waiting { hash: Hash(row.key(0)?), size: row.count(1) }));
            rows.collect::<Result<_>>().map(Some)
        });
        Ok(list.await?.ok_or(Refusal::NoMailbox)?)
    }

    pub async fn chunk(&self, owner: Key, hash: Key, number: u32) -> Outcome<Vec<u8>> {
        let sql = envelope!(
            "SELECT data FROM envelopes JOIN chunks ON envelope = id",
            "AND complete = 1 AND number = $3"
        );
        let row = self.read(move |db| db.row(sql, values![&owner, &hash, u64::from(number)]));
        Ok(row.await?.ok_or(Refusal::NotHeld)?.bytes(0).to_vec())
    }

    pub async fn delete(&self, owner: Key, hashes: Vec<Key>) -> Result<()> {
        let delete = self.change(vec![owner], move |db| {
            let runs: Vec<_> = hashes.iter().map(|hash| values![&owner, hash]).collect();
            db.each(envelope!("DELETE FROM envelopes", ""), &runs).map(drop)
        });
        delete.await
    }
}

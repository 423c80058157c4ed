//! Deposits: quota, deduplication and insert, decided for a whole batch in one transaction.

use std::collections::HashMap;

use hnode_protocol::relay::{Bound, CHUNK, Refusal};

use super::engine::{Engine, Key, Result, Row, values};
use super::{DISK_FULL, Outcome, Shared, Totals};
use crate::lock;
use crate::server::Limits;

/// The lane of every pass that the owner did not register.
const STRANGERS: Lane = [0; 8];
/// A pass may always use this much, so that full lanes beside it cannot block a small handoff.
const LANE_FLOOR: u64 = 4 * CHUNK;
/// How many of those a full mailbox has room for.
const FLOORS: u64 = 64;
/// Mailboxes whose usage is remembered between transactions. Each takes at most 32 KiB.
const REMEMBERED: usize = 512;

/// The first bytes of a pass's hash. Nobody can search 64 bits by asking a relay.
pub(super) type Lane = [u8; 8];

pub(super) fn lane_of(&[a, b, c, d, e, f, g, h, ..]: &[u8; 32]) -> Lane {
    [a, b, c, d, e, f, g, h]
}

/// A deposit whose bytes, if it has them, match its size and hash.
pub(crate) struct New {
    pub to: Key,
    /// The hash of its pass.
    pub pass: [u8; 32],
    pub hash: Key,
    pub size: u64,
    pub expires: u64,
    /// All of it, or nothing if its chunks are to follow.
    pub body: Option<Vec<u8>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Placed {
    /// All of it is there, since now or since earlier.
    Stored,
    /// Its room is set aside, and chunks are missing.
    Begun,
}

/// What each mailbox holds. Counting the envelopes themselves, not keeping counters beside
/// them, means that no crash or deletion can leave a quota wrong.
#[derive(Default)]
pub(super) struct Ledger(HashMap<Key, Account>);

struct Account {
    id: i64,
    member: bool,
    registered: Vec<u8>,
    lanes: HashMap<Lane, Usage>,
}

#[derive(Default, Clone, Copy)]
struct Usage {
    bytes: u64,
    envelopes: u64,
    uploads: u64,
}

impl Ledger {
    pub fn forget(&mut self, mailbox: &Key) {
        self.0.remove(mailbox);
    }

    pub fn admit(
        &mut self,
        db: &mut dyn Engine,
        shared: &Shared,
        batch: &[New],
    ) -> Result<Vec<Outcome<Placed>>> {
        if batch.is_empty() {
            return Ok(Vec::new());
        }
        self.load(db, batch)?;
        let id = |new: &New| self.0.get(&new.to).map_or(0, |account| account.id);
        let sql = "SELECT size, complete, id FROM envelopes WHERE mailbox = $1 AND hash = $2";
        let runs: Vec<_> = batch.iter().map(|new| values![id(new), &new.hash]).collect();
        let held = db.each(sql, &runs)?;

        let (mut inserts, mut bodies, mut repeats) = (Vec::new(), Vec::new(), Vec::new());
        let mut fresh = HashMap::new();
        let mut outcomes = Vec::with_capacity(batch.len());
        let disk_full = shared.disk_full();
        let mut totals = lock(&shared.totals);
        for (new, held) in batch.iter().zip(&held) {
            let held = held.first();
            let known = held.map(|row| (row.count(0), row.flag(1)));
            let known = known.or_else(|| fresh.get(&(new.to, new.hash)).copied());
            let placed = |complete| if complete { Placed::Stored } else { Placed::Begun };
            let outcome = match (self.0.get_mut(&new.to), known) {
                (None, _) => Err(Refusal::NoMailbox),
                (_, Some((size, _))) if size != new.size => Err(Refusal::Corrupt),
                (_, Some((_, complete))) => {
                    repeats.extend(held.map(|row| values![row.int(2), new.expires]));
                    Ok(placed(complete))
                }
                _ if disk_full => Err(DISK_FULL),
                (Some(account), None) => {
                    account.charge(new, &shared.limits, &mut totals).map(|lane| {
                        let (lane, whole) = (i64::from_be_bytes(lane), new.body.is_some());
                        inserts.push(values![
                            account.id,
                            &new.hash,
                            lane,
                            new.size,
                            new.expires,
                            whole
                        ]);
                        bodies.extend(
                            new.body.as_deref().map(|body| values![account.id, &new.hash, body]),
                        );
                        fresh.insert((new.to, new.hash), (new.size, whole));
                        placed(whole)
                    })
                }
            };
            outcomes.push(outcome.map_err(Into::into));
        }
        drop(totals);

        let sql = "INSERT INTO envelopes (mailbox, hash, lane, size, expires, complete)
                   VALUES ($1, $2, $3, $4, $5, $6)";
        db.each(sql, &inserts)?;
        let sql = "INSERT INTO chunks
                   VALUES ((SELECT id FROM envelopes WHERE mailbox = $1 AND hash = $2), 0, $3)";
        db.each(sql, &bodies)?;
        // A repeat is written too, so that its answer waits for the standbys like the first one.
        let sql = "UPDATE envelopes SET expires = CASE WHEN expires < $2 THEN $2 ELSE expires END
                   WHERE id = $1";
        db.each(sql, &repeats)?;
        Ok(outcomes)
    }

    fn load(&mut self, db: &mut dyn Engine, batch: &[New]) -> Result<()> {
        if self.0.len() > REMEMBERED {
            self.0.clear();
        }
        let mut missing: Vec<_> = batch.iter().map(|new| &new.to).collect();
        missing.retain(|to| !self.0.contains_key(*to));
        missing.sort_unstable();
        missing.dedup();
        let runs: Vec<_> = missing.iter().map(|to| values![*to]).collect();
        let found = db.each("SELECT id, member, lanes FROM mailboxes WHERE address = $1", &runs)?;
        let found = missing.into_iter().zip(found);
        let found: Vec<_> = found.filter_map(|(to, mut rows)| Some((to, rows.pop()?))).collect();

        let sql =
            "SELECT lane, CAST(sum(size) AS BIGINT), count(*), CAST(sum(1 - complete) AS BIGINT)
                   FROM envelopes WHERE mailbox = $1 GROUP BY lane";
        let runs: Vec<_> = found.iter().map(|(_, row)| values![row.int(0)]).collect();
        for ((to, row), lanes) in found.into_iter().zip(db.each(sql, &runs)?) {
            let usage = |row: &Row| {
                let usage =
                    Usage { bytes: row.count(1), envelopes: row.count(2), uploads: row.count(3) };
                (row.int(0).to_be_bytes(), usage)
            };
            let (registered, lanes) = (row.bytes(2).to_vec(), lanes.iter().map(usage).collect());
            self.0.insert(*to, Account { id: row.int(0), member: row.flag(1), registered, lanes });
        }
        Ok(())
    }
}

impl Account {
    /// Books a deposit on its lane, if every limit allows it.
    fn charge(
        &mut self,
        new: &New,
        limits: &Limits,
        totals: &mut Totals,
    ) -> std::result::Result<Lane, Refusal> {
        let shown = lane_of(&new.pass);
        let registered = self.registered.as_chunks().0.binary_search(&shown).is_ok();
        let lane = if registered { shown } else { STRANGERS };
        let mailbox = if self.member { limits.mailbox_bytes } else { limits.reply_mailbox_bytes };
        let (envelope, bytes, envelopes) = match lane {
            STRANGERS => (
                limits.stranger_envelope_bytes,
                limits.stranger_lane_bytes,
                limits.stranger_lane_envelopes,
            ),
            _ => (limits.envelope_bytes, limits.lane_bytes, limits.lane_envelopes),
        };
        let limit = envelope.min(bytes).min(mailbox);
        if new.size > limit {
            return Err(Refusal::TooLarge { size: new.size, limit });
        }

        let used = self.lanes.get(&lane).copied().unwrap_or_default();
        let after = used.bytes + new.size;
        let passes = self.lanes.iter().filter(|(lane, _)| **lane != STRANGERS);
        let passes: u64 = passes.map(|(_, usage)| usage.bytes).sum();
        // The floors are bounded together, since an owner can register ever new passes.
        let floors = if after > LANE_FLOOR { 0 } else { FLOORS * LANE_FLOOR };
        let crowded = lane != STRANGERS && passes + new.size > mailbox.saturating_add(floors);
        if crowded || after > bytes || used.envelopes >= envelopes {
            return Err(Refusal::LaneFull { retry_after: 60 });
        }
        let upload = u64::from(new.body.is_none());
        if used.uploads + upload > limits.lane_uploads {
            return Err(Bound::Uploads.into());
        }
        totals.charge(new.size, self.member, limits)?;
        let usage =
            Usage { bytes: after, envelopes: used.envelopes + 1, uploads: used.uploads + upload };
        self.lanes.insert(lane, usage);
        Ok(lane)
    }
}

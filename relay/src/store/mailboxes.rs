//! Who has a mailbox: registration, cards, names and the list of members.

use std::sync::Arc;

use hnode_protocol::limits::DAY;
use hnode_protocol::relay::{Bound, MAX_FOUND, Refusal, Registered};
use hnode_protocol::{MailboxName, SignedCard};

use super::admit::lane_of;
use super::engine::{Engine, Key, Result, Row, values};
use super::{DISK_FULL, Outcome, Shared, Store};
use crate::lock;

/// A registration by the holder of `card`.
#[derive(Clone)]
pub(crate) struct Enrolment {
    pub card: SignedCard,
    pub passes: Vec<[u8; 32]>,
    /// `None` asks for a reply mailbox. Otherwise, whether a newcomer may become a member.
    pub membership: Option<std::result::Result<(), Refusal>>,
    pub listed: bool,
}

/// A mailbox's row, less its address.
#[derive(PartialEq)]
pub(super) struct Entry {
    member: bool,
    vouched: bool,
    named: bool,
    listed: Option<String>,
    sequence: u64,
    lanes: Vec<u8>,
    card: Vec<u8>,
}

impl Store {
    /// Creates or renews a mailbox. If nothing changes, writes at most once a day. Also says
    /// whether its owner came by a voucher.
    pub async fn register(&self, enrolment: Enrolment, now: u64) -> Outcome<(Registered, bool)> {
        let address = *enrolment.card.address.as_bytes();
        let name = MailboxName::of(enrolment.card.address);
        let registered = move |entry: &Entry| {
            (Registered { name: entry.named.then_some(name), full: entry.member }, entry.vouched)
        };
        let old = self.read(move |db| Entry::read(db, &address)).await?;
        if let Some((old, renewed)) = &old
            && (renewed + DAY > now || self.shared.disk_full())
            && enrolment.entry(Some(old))? == *old
        {
            return Ok(registered(old));
        }
        let shared = Arc::clone(&self.shared);
        let write = self.change(vec![address], move |db| enrolment.write(db, &shared, now));
        Ok(registered(&write.await??))
    }

    pub async fn card(&self, of: Key) -> Result<Vec<Vec<u8>>> {
        let sql = "SELECT card FROM mailboxes WHERE address = $1";
        self.read(move |db| db.rows(sql, values![&of]).map(cards)).await
    }

    pub async fn named(&self, name: MailboxName) -> Result<Vec<Vec<u8>>> {
        let sql = "SELECT card FROM mailboxes WHERE name = $1";
        self.read(move |db| db.rows(sql, values![&name.0]).map(cards)).await
    }

    /// Whether an address has a member's mailbox, if it has one at all.
    pub async fn is_member(&self, address: Key) -> Result<Option<bool>> {
        let sql = "SELECT member FROM mailboxes WHERE address = $1";
        self.read(move |db| Ok(db.row(sql, values![&address])?.map(|row| row.flag(0)))).await
    }

    /// Tells the cluster at which of its relays a member takes live calls.
    pub async fn note_reservation(&self, member: Key, relay: String) -> Result<()> {
        let sql = "INSERT INTO reservations VALUES ($1, $2) ON CONFLICT (address) DO UPDATE SET relay = $2";
        self.change(vec![member], move |db| db.rows(sql, values![&member, &relay[..]]).map(drop))
            .await
    }

    /// The relay at which a member last reserved a place.
    pub async fn reservation(&self, member: Key) -> Result<Option<String>> {
        let sql = "SELECT relay FROM reservations WHERE address = $1";
        let row = self.read(move |db| db.row(sql, values![&member])).await?;
        Ok(row.and_then(|row| row.text(0).map(str::to_owned)))
    }

    /// How often the join string has been replaced, which is at least `known` times.
    pub async fn join_generation(&self, known: u64) -> Result<u64> {
        let row = self.read(|db| db.row("SELECT join_generation FROM relay", values![])).await?;
        let stored = row.map_or(0, |row| row.count(0));
        if stored < known {
            let sql = "UPDATE relay SET join_generation = $1 WHERE join_generation < $1";
            self.change(Vec::new(), move |db| db.rows(sql, values![known])).await?;
        }
        Ok(stored.max(known))
    }

    /// The cards of listed members whose name holds `text`, the shortest names first.
    pub async fn find(&self, text: &str) -> Result<Vec<Vec<u8>>> {
        let text = searchable(text).replace('!', "!!").replace('%', "!%").replace('_', "!_");
        let pattern = format!("%{text}%");
        let sql =
            "SELECT card FROM mailboxes WHERE listed IS NOT NULL AND listed LIKE $1 ESCAPE '!'
                   ORDER BY length(listed), listed LIMIT $2";
        self.read(move |db| db.rows(sql, values![&pattern[..], MAX_FOUND as u64]).map(cards)).await
    }
}

fn cards(rows: Vec<Row>) -> Vec<Vec<u8>> {
    rows.iter().map(|row| row.bytes(0).to_vec()).collect()
}

fn searchable(name: &str) -> String {
    name.trim().chars().take(256).filter(|c| !c.is_control()).flat_map(char::to_lowercase).collect()
}

impl Entry {
    /// With the time of its last renewal.
    fn read(db: &mut dyn Engine, address: &Key) -> Result<Option<(Entry, u64)>> {
        let sql =
            "SELECT member, name, listed, sequence, lanes, card, renewed, sponsor FROM mailboxes
                   WHERE address = $1";
        Ok(db.row(sql, values![address])?.map(|row| {
            let entry = Entry {
                member: row.flag(0),
                vouched: !row.bytes(7).is_empty(),
                named: !row.bytes(1).is_empty(),
                listed: row.text(2).map(str::to_owned),
                sequence: row.count(3),
                lanes: row.bytes(4).to_vec(),
                card: row.bytes(5).to_vec(),
            };
            (entry, row.count(6))
        }))
    }
}

impl Enrolment {
    /// The row as this registration would leave it.
    fn entry(&self, old: Option<&Entry>) -> std::result::Result<Entry, Refusal> {
        let was_member = old.is_some_and(|old| old.member);
        let member = was_member || self.membership.transpose()?.is_some();
        let sequence = self.card.sequence.min(i64::MAX as u64);
        let (sequence, card) = match old {
            Some(old) if old.sequence > sequence => (old.sequence, old.card.clone()),
            _ => (sequence, self.card.as_bytes().to_vec()),
        };
        let listed = match self.membership {
            Some(_) => self.listed.then(|| searchable(&self.card.name)),
            None => old.and_then(|old| old.listed.clone()),
        };
        let mut lanes: Vec<_> = self.passes.iter().map(lane_of).collect();
        lanes.sort_unstable();
        lanes.dedup();
        let (named, vouched) = old.map_or((false, false), |old| (old.named, old.vouched));
        Ok(Entry { member, vouched, named, listed, sequence, lanes: lanes.into_flattened(), card })
    }

    pub(super) fn write(
        &self,
        db: &mut dyn Engine,
        shared: &Shared,
        now: u64,
    ) -> Result<std::result::Result<Entry, Refusal>> {
        let (address, name) = (self.card.address.as_bytes(), MailboxName::of(self.card.address));
        if db.row("SELECT address FROM removed WHERE address = $1", values![address])?.is_some() {
            return Ok(Err(Refusal::Removed));
        }
        let old = Entry::read(db, address)?.map(|(old, _)| old);
        let was_member = old.as_ref().map(|old| old.member);
        let counted = |new: Entry| count(shared, was_member, new.member).map(|()| new);
        let mut new = match self.entry(old.as_ref()).and_then(counted) {
            Ok(new) => new,
            refused => return Ok(refused),
        };
        if new.member && was_member != Some(true) {
            let sql = "SELECT id FROM mailboxes WHERE name = $1";
            new.named = db.row(sql, values![&name.0])?.is_none();
        }
        let sql = "INSERT INTO mailboxes (address, member, name, listed, renewed, sequence, lanes, card)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT (address) DO UPDATE
                   SET member = $2, name = $3, listed = $4, renewed = $5, sequence = $6, lanes = $7, card = $8";
        let (name, listed) = (new.named.then_some(&name.0), new.listed.as_deref());
        let (lanes, card) = (&new.lanes[..], &new.card[..]);
        db.rows(sql, values![address, new.member, name, listed, now, new.sequence, lanes, card])?;
        Ok(Ok(new))
    }
}

/// Counts a mailbox that is new or has become a member's, if there is room for it.
fn count(
    shared: &Shared,
    was_member: Option<bool>,
    member: bool,
) -> std::result::Result<(), Refusal> {
    if was_member == Some(member) {
        return Ok(());
    }
    if shared.disk_full() {
        return Err(DISK_FULL);
    }
    let totals = &mut *lock(&shared.totals);
    let (count, limit, bound) = match member {
        true => (&mut totals.members, shared.limits.members, Bound::Members),
        false => (&mut totals.reply_mailboxes, shared.limits.reply_mailboxes, Bound::ReplyPool),
    };
    if *count >= limit {
        return Err(bound.into());
    }
    *count += 1;
    Ok(())
}

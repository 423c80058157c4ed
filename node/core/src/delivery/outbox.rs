//! Messages on their way out, and when to try each.

use extend::ext;
use hnode_keys::Address;
use hnode_protocol::{
    HandoffId, Hash, Host, MessageId, Who,
    envelope::Part,
    invite::InviteSecret,
    limits::RETENTION,
    message::{JOIN, Message, RECEIPT},
    roster::{ENROL, ROSTER},
    thread::Delivery,
};
use rusqlite::Row;

use super::{backlog, gate::Letter, rosters::read_enrol};
use crate::{
    error::Result,
    ledger::{Handoffs, Route},
    store::{Columns, Db, Json, Text},
};

/// The longest pause between two tries, in seconds.
pub(super) const LONGEST_PAUSE: u64 = 3600;

/// Unconfirmed messages that a command checks on before they are due. More would slow every `inbox`.
const CHECKED_EARLY: usize = 20;
/// More unconfirmed copies than this wait for their time: in a large team, many are always away.
const FEW_COPIES: usize = 8;
/// Receipts that wait for strangers, who can make any number. One that is dropped is asked for again.
const MAX_STRANGER_RECEIPTS: usize = 200;

/// A message that we keep until its recipient confirms it.
#[derive(Debug, Clone)]
pub(crate) struct Outgoing {
    /// Names this row.
    pub message: MessageId,
    /// The id that it travels under, where several rows carry one message to several peers.
    pub copy_of: Option<MessageId>,
    pub peer: Who,
    /// The thread that it belongs to.
    pub handoff: Option<HandoffId>,
    pub kind: u32,
    pub body: Vec<u8>,
    pub parts: Vec<Part>,
    pub time: u64,
    pub expires: u64,
    pub delivery: Delivery,
    pub deposited: Option<Hash>,
    pub tries: usize,
    pub problem: Option<String>,
    /// The relay that did not answer at the last try.
    pub behind: Option<Host>,
    /// Why it has expired, bounced or been refused.
    pub failed: Option<String>,
    /// Whether it answers something that came in, and so leaves with the receipts.
    pub is_prompt: bool,
}

/// Which messages to try now.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pick {
    /// Those whose time has come.
    Due,
    /// Those that are due and have not left this machine.
    Unsent,
    /// `Unsent`, and those that have been put off for long enough.
    Overdue,
    /// `Due`, and those that someone who runs a command would want tried at once.
    Eager,
    /// Receipts that are due, and prompt messages that were never tried.
    Receipts,
    /// Everything.
    All,
    /// All of one thread.
    Thread(HandoffId),
    /// Those of one thread that `Eager` passes over: held and refused ones, older unconfirmed ones,
    /// and those whose relay did not answer.
    Deferred(HandoffId),
}

impl Outgoing {
    /// A new message, with no parts and in no thread.
    pub fn new(peer: impl Into<Who>, content: &Message, now: u64) -> Self {
        let (kind, body) = content.encode();
        Self {
            message: MessageId::random(),
            copy_of: None,
            peer: peer.into(),
            handoff: None,
            kind,
            body,
            parts: Vec::new(),
            time: now,
            expires: now + RETENTION,
            delivery: Delivery::Queued,
            deposited: None,
            tries: 0,
            problem: None,
            behind: None,
            failed: None,
            is_prompt: false,
        }
    }

    /// The id in its header, which also names its blobs.
    pub fn id(&self) -> MessageId {
        self.copy_of.unwrap_or(self.message)
    }

    pub fn content(&self) -> Option<Message> {
        Message::decode(self.kind, &self.body)
    }

    /// The secret of the invite, or of the team's or the machine's code, that this shows.
    pub fn code(&self) -> Option<InviteSecret> {
        match self.content() {
            Some(Message::Join(secret)) => Some(secret),
            _ => read_enrol(self.kind, &self.body)?.secret,
        }
    }

    /// What the receipt says, if this is one.
    pub fn receipt(&self) -> Option<Delivery> {
        match self.content() {
            Some(Message::Receipt(receipt)) => Some(receipt.state),
            _ => None,
        }
    }
}

#[ext(pub(crate), name = Outbox)]
impl Db<'_> {
    fn enqueue(&self, new: &Letter) -> Result<()> {
        let Outgoing { message, peer, handoff, kind, body, parts, time, expires, .. } = &**new;
        if new.receipt().is_some() {
            // However often a message is repeated, one answer waits.
            self.run(
                "DELETE FROM outbox WHERE peer = ? AND kind = ? AND body = ?",
                (Text(peer), kind, body),
            )?;
        }
        if new.receipt() == Some(Delivery::Held) {
            let oldest = "DELETE FROM outbox WHERE seq IN (SELECT seq FROM outbox WHERE kind = ?
                            AND peer NOT IN (SELECT address FROM peers WHERE standing != 'stranger')
                            ORDER BY seq DESC LIMIT -1 OFFSET ?)";
            self.run(oldest, (kind, MAX_STRANGER_RECEIPTS - 1))?;
        }
        let sql = "INSERT INTO outbox (message, peer, handoff, kind, body, parts, time, expires, copy_of, prompt)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        let (message, peer, handoff) = (Text(message), Text(peer), handoff.map(Text));
        let (parts, copy_of) = (Json(parts), new.copy_of.map(Text));
        let row =
            (message, peer, handoff, kind, body, parts, time, expires, copy_of, new.is_prompt);
        self.run(sql, row).map(drop)
    }

    fn outgoing(&self, message: MessageId) -> Result<Option<Outgoing>> {
        self.one("SELECT * FROM outbox WHERE message = ?", [Text(message)], outgoing)
    }

    /// The peers that have messages to try.
    fn awaited(&self, pick: Pick) -> Result<Vec<Who>> {
        self.all(
            &format!("SELECT DISTINCT peer FROM outbox WHERE {}", pick.filter()),
            pick.params(self.now()),
            |row| row.text("peer"),
        )
    }

    /// One peer's messages to try, oldest first.
    fn picked(&self, peer: &Who, pick: Pick) -> Result<Vec<Outgoing>> {
        let (value, now) = pick.params(self.now());
        let sql =
            format!("SELECT * FROM outbox WHERE {} AND peer = ?3 ORDER BY seq", pick.filter());
        self.all(&sql, (value, now, Text(peer)), outgoing)
    }

    /// Notes that a message is about to leave. False if it was confirmed or cancelled meanwhile.
    fn begin(&self, message: MessageId, deposit: Option<Hash>) -> Result<bool> {
        let sql = "UPDATE outbox SET began = began + 1, deposited = coalesce(?, deposited) WHERE message = ? AND delivery != 'expired'";
        Ok(self.run(sql, (deposit.map(Text), Text(message)))? > 0)
    }

    /// Takes one [`Outbox::begin`] back after a clear refusal, so that a withdrawal may still stop it.
    fn unbegin(&self, message: MessageId) -> Result<()> {
        self.run("UPDATE outbox SET began = began - 1 WHERE message = ?", [Text(message)]).map(drop)
    }

    /// Records how far a message has come, and when to try it again.
    fn postpone_until(&self, row: &Outgoing, due: u64, eager: bool) -> Result<()> {
        let sql = "UPDATE outbox SET delivery = ?, problem = ?, behind = ?, due = ?, eager = ?, tries = tries + 1
                   WHERE message = ? AND delivery != 'expired'";
        let behind = row.behind.as_ref().map(Text);
        self.run(sql, (Text(row.delivery), &row.problem, behind, due, eager, Text(row.message)))
            .map(drop)
    }

    /// Notes that a message is out of this machine, though not yet confirmed.
    fn left(&self, message: MessageId, route: Route) -> Result<()> {
        let row = self.outgoing(message)?;
        let id = HandoffId::of(self.address(), row.as_ref().map_or(message, Outgoing::id));
        self.advance(id, Delivery::Stored, Some(route))?;
        match row {
            Some(row) if row.receipt().is_none() => self.postpone(Outgoing {
                delivery: row.delivery.max(Delivery::Stored),
                problem: None,
                behind: None,
                ..row
            }),
            // Receipts get no receipts: a lost one is asked for again.
            _ => self.dequeue(message),
        }
    }

    /// Sets the next try. The pause grows with the message's age, so retries thin out by themselves.
    fn postpone(&self, row: Outgoing) -> Result<()> {
        let age = self.now().abs_diff(row.time);
        let pause = match row.delivery {
            Delivery::Queued => (age / 4).clamp(1, 300),
            // A team always has members who are away, and a stamp shows a roster that was lost.
            _ if row.kind == ROSTER => {
                return self.postpone_until(&row, self.now() + LONGEST_PAUSE, false);
            }
            Delivery::Held => LONGEST_PAUSE,
            _ => (age / 2).clamp(10, LONGEST_PAUSE),
        };
        self.postpone_until(&row, self.now() + pause, row.delivery != Delivery::Held)
    }

    /// Makes what never left for `peer` due, since we know a new way there.
    fn hasten(&self, peer: Address) -> Result<()> {
        self.run("UPDATE outbox SET due = 0 WHERE peer = ? AND delivery = 'queued'", [Text(peer)])
            .map(drop)
    }

    fn dequeue(&self, message: MessageId) -> Result<()> {
        self.run("DELETE FROM outbox WHERE message = ?", [Text(message)]).map(drop)
    }

    /// Removes a thread's messages if no byte of its offer has left. Says whether it did.
    fn cancel(&self, handoff: HandoffId, offer: MessageId) -> Result<bool> {
        let sql = "DELETE FROM outbox WHERE handoff = ? AND EXISTS (SELECT 1 FROM outbox WHERE message = ? AND NOT began)";
        let cancelled = self.run(sql, (Text(handoff), Text(offer)))? > 0;
        // It is no longer tried, which is what `expired` says.
        Ok(cancelled && self.advance(handoff, Delivery::Expired, None).map(|_| true)?)
    }

    /// A thread's offer and events that are not confirmed, oldest first.
    fn unconfirmed(&self, handoff: HandoffId) -> Result<Vec<Outgoing>> {
        let sql = "SELECT * FROM outbox WHERE handoff = ? AND kind != ? ORDER BY seq";
        self.all(sql, (Text(handoff), RECEIPT), outgoing)
    }

    /// Why those messages have not left that wait for a relay to answer.
    fn delays(&self) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT problem FROM outbox INDEXED BY behind
                   WHERE behind NOT NULL AND problem NOT NULL AND delivery = 'queued' AND kind != ?";
        self.all(sql, [RECEIPT], |row| row.get(0))
    }

    /// The inviters who have turned down a code of ours since this was last asked.
    fn report_refused_joins(&self) -> Result<Vec<Who>> {
        let sql = "UPDATE outbox SET due = expires WHERE kind IN (?, ?) AND delivery = 'held' AND due < expires RETURNING peer";
        self.all(sql, [JOIN, ENROL], |row| row.text("peer"))
    }
}

impl Pick {
    /// A condition on `?1` and `?2`. Nothing goes to a blocked address.
    fn filter(self) -> String {
        let newest = format!("SELECT seq FROM outbox ORDER BY seq DESC LIMIT {CHECKED_EARLY}");
        let few = format!(
            "NOT EXISTS (SELECT 1 FROM outbox WHERE copy_of NOT NULL LIMIT 1 OFFSET {FEW_COPIES})"
        );
        let early = format!("NOT prompt AND seq IN ({newest}) AND (copy_of IS NULL OR {few})");
        let eager = format!("eager AND behind IS NULL AND (delivery = 'queued' OR {early})");
        let picked = match self {
            Self::Due => "due <= ?2".into(),
            Self::Unsent => "due <= ?2 AND delivery = 'queued'".into(),
            Self::Overdue => {
                let patience = backlog::PATIENCE.as_secs();
                format!("due <= ?2 AND (delivery = 'queued' OR due <= ?2 - {patience})")
            }
            Self::Receipts => format!("due <= ?2 AND (kind = {RECEIPT} OR prompt AND tries = 0)"),
            Self::All => "TRUE".into(),
            Self::Eager => format!("(due <= ?2 OR {eager})"),
            Self::Deferred(_) => {
                format!("handoff = ?1 AND kind != {RECEIPT} AND due < expires AND NOT ({eager})")
            }
            Self::Thread(_) => "handoff = ?1".to_owned(),
        };
        picked
            + " AND expires > ?2 AND peer NOT IN (SELECT address FROM peers WHERE standing = 'blocked')"
    }

    fn params(self, now: u64) -> (Option<Text<HandoffId>>, u64) {
        (if let Self::Thread(id) | Self::Deferred(id) = self { Some(Text(id)) } else { None }, now)
    }
}

pub(super) fn outgoing(row: &Row) -> rusqlite::Result<Outgoing> {
    Ok(Outgoing {
        message: row.text("message")?,
        copy_of: row.optional("copy_of")?,
        peer: row.text("peer")?,
        handoff: row.optional("handoff")?,
        kind: row.get("kind")?,
        body: row.get("body")?,
        parts: row.json("parts")?,
        time: row.get("time")?,
        expires: row.get("expires")?,
        delivery: row.text("delivery")?,
        deposited: row.optional("deposited")?,
        tries: row.get("tries")?,
        problem: row.get("problem")?,
        behind: row.optional("behind")?,
        failed: row.get("failed")?,
        is_prompt: row.get("prompt")?,
    })
}

#[cfg(test)]
mod tests {
    use hnode_keys::Identity;
    use hnode_protocol::message::Receipt;

    use super::*;
    use crate::delivery::Cleared;

    #[test]
    fn what_has_left_is_overdue_five_minutes_after_its_time() {
        let home = tempfile::tempdir().unwrap();
        let (store, clock) = crate::store::for_test(home.path());
        let row = Outgoing::new(Identity::generate().address(), &Message::Offer, 0);
        let picked_at = |time| {
            clock.store(time, std::sync::atomic::Ordering::Relaxed);
            let count = |pick| store.read(|db| db.awaited(pick)).unwrap().len();
            [Pick::Unsent, Pick::Overdue, Pick::Due].map(count)
        };
        store.write(|db| db.enqueue(&Cleared::default().letter(row.clone()))).unwrap();
        assert_eq!(picked_at(0), [1, 1, 1]);
        store.write(|db| db.left(row.message, Route::Relay)).unwrap();
        assert_eq!([9, 309, 310].map(picked_at), [[0, 0, 0], [0, 0, 1], [0, 1, 1]]);
    }

    #[test]
    fn strangers_cannot_grow_the_outbox() {
        let home = tempfile::tempdir().unwrap();
        let receipt = Message::Receipt(Receipt { of: MessageId::random(), state: Delivery::Held });
        let waiting = crate::store::for_test(home.path()).0.write(|db| {
            for _ in 0..=MAX_STRANGER_RECEIPTS {
                let row = Outgoing::new(Identity::generate().address(), &receipt, 0);
                db.enqueue(&Cleared::default().letter(row))?;
            }
            db.awaited(Pick::All)
        });
        assert_eq!(waiting.unwrap().len(), MAX_STRANGER_RECEIPTS);
    }
}

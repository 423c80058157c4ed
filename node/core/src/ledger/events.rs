//! The events of each handoff's thread.

use std::collections::{
    HashMap,
    hash_map::Entry::{Occupied, Vacant},
};

use extend::ext;
use hnode_keys::Address;
use hnode_protocol::{
    HandoffId, MessageId, Who,
    envelope::Part,
    thread::{Act, Delivery, Event, Parties, Work},
};
use rusqlite::Row;

use super::{
    handoffs::{Handoff, Handoffs, id_and_parts},
    offers::Offers,
    waiting::is_to_be_shown,
};
use crate::{
    error::Result,
    store::{Columns, Db, Json, Text},
};

/// An event as it is kept. `id` names the message that carried it, and so its blobs.
#[derive(Debug, Clone)]
pub(crate) struct Entry {
    pub id: HandoffId,
    /// A mail address if the event is a reply that nothing signs.
    pub author: Who,
    /// In an offer of ours to several, the one recipient that an event of ours was for.
    pub to: Option<Address>,
    pub event: Event,
    pub parts: Vec<Part>,
    pub time: u64,
}

#[ext(pub(crate), name = Events)]
impl Db<'_> {
    /// Files an event. `news` says that it came from the other party.
    fn add_event(&self, entry: &Entry, held: bool, news: bool) -> Result<()> {
        let Entry { id, author, to, event, parts, time } = entry;
        self.store.check_blobs(*id, parts)?;
        let (theirs, thread) = (*author != self.address(), Text(event.handoff));
        let to_us =
            theirs || self.handoff(event.handoff)?.is_some_and(|it| it.inbound && it.outbound);
        let (unseen, waits) =
            (theirs && is_to_be_shown(event), to_us && event.act == Act::Question);
        self.run(
            "INSERT INTO events (id, handoff, author, event, parts, time, held, unseen, waits, addressee) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (Text(id), &thread, Text(author), Json(event), Json(parts), time, held, unseen, waits, to.map(Text)),
        )?;
        if let Some(question) = event.answers.filter(|_| !theirs) {
            let sql = format!("{STOP_WAITING} AND counter = ? AND author = coalesce(?, author)");
            self.run(&sql, (thread, question, to.map(Text)))?;
        }
        self.refold(event.handoff, news)
    }

    /// Notes which message of ours carries an event, so that it can be sent again.
    fn set_message(&self, message: MessageId) -> Result<()> {
        let row = (Text(message), Text(HandoffId::of(self.address(), message)));
        self.run("UPDATE events SET message = ? WHERE id = ?", row).map(drop)
    }

    /// Our events in a thread that can be sent again, each with its message.
    fn own_events(&self, id: HandoffId) -> Result<Vec<(MessageId, Entry)>> {
        let sql = "SELECT * FROM events WHERE handoff = ? AND message NOT NULL ORDER BY counter";
        self.all(sql, [Text(id)], |row| Ok((row.text("message")?, entry(row)?)))
    }

    fn event_delivery(&self, id: HandoffId) -> Result<Option<Delivery>> {
        let sql = "SELECT iif(held, 'held', 'delivered') AS delivery FROM events WHERE id = ?";
        self.one(sql, [Text(id)], |row| row.text("delivery"))
    }

    /// Forgets the unconfirmed events from before `time` whose handoff never came, and returns their parts.
    fn drop_parked(&self, time: u64) -> Result<Vec<(HandoffId, Vec<Part>)>> {
        let sql = "DELETE FROM events INDEXED BY held_events WHERE held AND time < ? AND handoff NOT IN (SELECT id FROM handoffs)
                   RETURNING id, parts";
        self.all(sql, [time], id_and_parts)
    }

    /// A handoff's events in the order in which they came here, without any that its author had no
    /// right to. In an offer of ours, those of all recipients.
    fn events_as_filed(&self, handoff: &Handoff) -> Result<Vec<Entry>> {
        let sql = "SELECT id, author, addressee, event, parts, time FROM events WHERE handoff = ? ORDER BY rowid";
        // Reading an address checks its key, which would take longer than all the rest.
        let mut authors = HashMap::<String, Who>::new();
        let mut entries = self.all(sql, [Text(handoff.id)], |row| {
            let author = match authors.entry(row.get("author")?) {
                Occupied(known) => known.into_mut(),
                Vacant(new) => new.insert(row.text("author")?),
            };
            entry_by(author.clone(), row)
        })?;
        entries.retain(|entry| handoff.shows(&entry.author, entry.event.act));
        Ok(entries)
    }

    /// The highest counter in a thread.
    fn last_counter(&self, id: HandoffId) -> Result<u32> {
        let sql = "SELECT coalesce(max(counter), 0) FROM events JOIN handoffs h ON h.id = handoff
                   WHERE handoff = ? AND (author IN (sender, recipient) OR instr(author, '@')
                   OR author IN (SELECT address FROM offerees WHERE handoff = h.id))";
        self.value(sql, [Text(id)])
    }

    /// The events between a handoff's two parties in thread order, which both sides share.
    fn thread(&self, handoff: &Handoff) -> Result<Vec<Entry>> {
        let mut entries = self.events_as_filed(handoff)?;
        if handoff.is_our_offer() {
            entries.retain(|it| {
                handoff.allows(&it.author, it.event.act) && it.to.is_none_or(|to| handoff.to == to)
            });
        }
        Ok(in_order(entries))
    }

    /// Keeps `work`, which listings read, equal to the fold of the thread. Only the last events of
    /// each act can decide that, so the cost does not grow with the thread.
    fn refold(&self, id: HandoffId, news: bool) -> Result<()> {
        let Some(handoff) = self.handoff(id)? else { return Ok(()) };
        let sql = "SELECT event FROM events WHERE handoff = ?1 AND act = ?2 AND author = ?3 AND counter =
                   (SELECT max(counter) FROM events WHERE handoff = ?1 AND act = ?2 AND author = ?3)";
        let mut last = Vec::new();
        for &act in Act::ALL.iter().filter(|act| act.leads_to().is_some()) {
            let side = if act == Act::Withdraw { &handoff.from } else { &handoff.to };
            let Some(author) = side.address() else { continue };
            let with_author = |row: &Row| Ok((author, row.json::<Event>("event")?));
            last.extend(self.all(sql, (Text(id), Text(act), Text(author)), with_author)?);
        }
        let fold = |parties: Parties| parties.fold(last.iter().map(|(by, event)| (*by, event)));
        let work = match handoff.parties().map_or(handoff.work, fold) {
            Work::Offered if handoff.is_untaken() => self.untaken_work(id)?,
            work => work,
        };
        let sql = "UPDATE handoffs SET work = ?, fresh = fresh | ?, changed = ? WHERE id = ?";
        self.run(sql, (Text(work), news, self.tick()?, Text(id)))?;
        if work.is_final() && !handoff.work.is_final() {
            // What was asked before the work ended needs no answer now.
            let end = last.iter().map(|(_, event)| event.counter).max();
            self.run(&format!("{STOP_WAITING} AND counter <= ?"), (Text(id), end))?;
        }
        if !handoff.hidden {
            self.run(
                "UPDATE events INDEXED BY held_events SET held = 0 WHERE handoff = ? AND author = ? AND held",
                (Text(id), Text(handoff.peer())),
            )?;
        }
        Ok(())
    }
}

const STOP_WAITING: &str =
    "UPDATE events INDEXED BY waiting_events SET waits = 0 WHERE (unseen OR waits) AND handoff = ?";

/// `entries` in thread order.
pub(crate) fn in_order(mut entries: Vec<Entry>) -> Vec<Entry> {
    entries.sort_by(|a, b| {
        let place = |it: &Entry| (it.author.address().map(|by| it.event.order(by)), it.time);
        a.event.counter.cmp(&b.event.counter).then_with(|| place(a).cmp(&place(b)))
    });
    entries
}

/// The counter of the event that comes after `thread`.
pub(crate) fn next_counter(thread: &[Entry]) -> u32 {
    thread.iter().map(|entry| entry.event.counter).max().unwrap_or(0).saturating_add(1)
}

impl Handoff {
    /// The counter of our own next event, which is `act` and follows the counter `last`.
    ///
    /// A node that was restored from an older copy has forgotten some of its events. So that the
    /// next still follows those, the counter keeps up with the handoff's age. And an answer names its
    /// question by its counter, so a question also skips a random number of them. That number
    /// shrinks with the counters that are left, which therefore last for 500,000 questions.
    pub fn own_counter(&self, last: u32, act: Act, now: u64) -> u32 {
        let age = now.saturating_sub(self.time).saturating_mul(32).min(1 << 31) as u32;
        let next = last.saturating_add(1).max(age);
        let skipped = u32::from_le_bytes(hnode_keys::random()) % (((u32::MAX - next) >> 15) + 1);
        if act == Act::Question { next + skipped } else { next }
    }
}

pub(super) fn entry(row: &Row) -> rusqlite::Result<Entry> {
    entry_by(row.text("author")?, row)
}

fn entry_by(author: Who, row: &Row) -> rusqlite::Result<Entry> {
    let (id, event, parts) = (row.text("id")?, row.json("event")?, row.json("parts")?);
    Ok(Entry { id, author, to: row.optional("addressee")?, event, parts, time: row.get("time")? })
}

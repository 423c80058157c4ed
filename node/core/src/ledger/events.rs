//! The events of each handoff's thread.

use extend::ext;
use hnode_protocol::{
    HandoffId, Who,
    envelope::Part,
    thread::{Delivery, Event, Parties},
};

use super::handoffs::{Handoff, Handoffs};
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
    pub event: Event,
    pub parts: Vec<Part>,
    pub time: u64,
}

#[ext(pub(crate), name = Events)]
impl Db<'_> {
    /// Files an event. `news` says that it came from the other party.
    fn add_event(&self, entry: &Entry, held: bool, news: bool) -> Result<()> {
        let Entry { id, author, event, parts, time } = entry;
        let sql = "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)";
        self.run(
            sql,
            (Text(id), Text(event.handoff), Text(author), Json(event), Json(parts), time, held),
        )?;
        self.refold(event.handoff, news)
    }

    fn event_delivery(&self, id: HandoffId) -> Result<Option<Delivery>> {
        let sql = "SELECT iif(held, 'held', 'delivered') AS delivery FROM events WHERE id = ?";
        self.one(sql, [Text(id)], |row| row.text("delivery"))
    }

    /// Forgets strangers' events from before `time` whose handoff never came, and returns their parts.
    fn drop_parked(&self, time: u64) -> Result<Vec<(HandoffId, Vec<Part>)>> {
        let sql = "DELETE FROM events WHERE held AND time < ? AND handoff NOT IN (SELECT id FROM handoffs)
                   RETURNING id, parts";
        self.all(sql, [time], |row| Ok((row.text("id")?, row.json("parts")?)))
    }

    /// A handoff's events in thread order, without any that their author had no right to.
    fn thread(&self, handoff: &Handoff) -> Result<Vec<Entry>> {
        let mut entries =
            self.all("SELECT * FROM events WHERE handoff = ?", [Text(handoff.id)], |row| {
                let (id, author, event) =
                    (row.text("id")?, row.text("author")?, row.json("event")?);
                Ok(Entry { id, author, event, parts: row.json("parts")?, time: row.get("time")? })
            })?;
        entries.retain(|entry| handoff.allows(&entry.author, entry.event.act));
        entries.sort_by_cached_key(|entry| {
            (
                entry.event.counter,
                entry.author.address().map(|author| entry.event.order(author)),
                entry.time,
            )
        });
        Ok(entries)
    }

    /// Keeps `work`, which listings read, equal to the fold of the thread.
    fn refold(&self, id: HandoffId, news: bool) -> Result<()> {
        let Some(handoff) = self.handoff(id)? else { return Ok(()) };
        let thread = self.thread(&handoff)?;
        let fold = |parties: Parties| {
            parties.fold(
                thread.iter().filter_map(|entry| Some((entry.author.address()?, &entry.event))),
            )
        };
        let sql = "UPDATE handoffs SET work = ?, fresh = fresh OR ?, changed = ? WHERE id = ?";
        self.run(
            sql,
            (Text(handoff.parties().map_or(handoff.work, fold)), news, self.tick()?, Text(id)),
        )?;
        if !handoff.hidden {
            self.run(
                "UPDATE events SET held = 0 WHERE handoff = ? AND author = ? AND held",
                (Text(id), Text(handoff.peer())),
            )?;
        }
        Ok(())
    }
}

/// The counter of the event that comes after `thread`.
pub(crate) fn next_counter(thread: &[Entry]) -> u32 {
    thread.last().map_or(0, |last| last.event.counter).saturating_add(1)
}

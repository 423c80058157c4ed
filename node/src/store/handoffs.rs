//! Handoffs and their threads.

use std::path::PathBuf;

use hnode_keys::Address;
use hnode_protocol::{
    HandoffId, MessageId, Who,
    brief::Brief,
    envelope::Part,
    thread::{Act, Delivery, Event, Parties, Work},
    words,
};
use rusqlite::{Row, params};

use super::{Columns, Db, Json, Text, id_range, unique};
use crate::error::Result;

words! {
    /// How a message travelled.
    Route {
        /// Straight to the recipient's node.
        Direct = "direct",
        /// Through a relay's mailbox.
        Relay = "relay",
        /// In a mail, signed but not encrypted.
        Email = "email",
        /// In a sealed file.
        File = "file",
    }
}

/// One handoff, sent or received. One to our own address is both.
#[derive(Debug, Clone)]
pub(crate) struct Handoff {
    pub id: HandoffId,
    pub message: MessageId,
    pub from: Who,
    pub to: Who,
    pub title: String,
    pub parts: Vec<Part>,
    pub time: u64,
    pub route: Option<Route>,
    pub delivery: Delivery,
    pub work: Work,
    pub inbound: bool,
    pub outbound: bool,
    pub hidden: bool,
    pub fresh: bool,
}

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

/// Which handoffs a listing holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Side {
    Inbox,
    Sent,
}

/// The agent session that a handoff was opened in.
pub(crate) struct Opening {
    pub agent: String,
    pub session: String,
    pub dir: PathBuf,
}

/// The start of a brief's task, for listings.
pub(crate) fn title(brief: &Brief) -> String {
    brief.task.chars().take(1000).collect()
}

impl Handoff {
    /// One that has just come into the inbox.
    pub fn received(
        id: HandoffId,
        message: MessageId,
        [from, to]: [Who; 2],
        title: String,
        parts: Vec<Part>,
        route: Route,
    ) -> Self {
        Self {
            id,
            message,
            from,
            to,
            title,
            parts,
            time: super::now(),
            route: Some(route),
            delivery: Delivery::Delivered,
            work: Work::Offered,
            inbound: true,
            outbound: false,
            hidden: false,
            fresh: true,
        }
    }

    /// Whether it is a local task, which goes nowhere.
    pub fn is_local(&self) -> bool {
        !self.inbound && !self.outbound
    }

    /// Both sides. Where the other has no key, this node stands in for it.
    pub fn parties(&self) -> Option<Parties> {
        let (sender, recipient) = (self.from.address(), self.to.address());
        Some(Parties { sender: sender.or(recipient)?, recipient: recipient.or(sender)? })
    }

    /// Whether `author` may do `act` in this thread. A mail with no signature can only talk.
    pub fn allows(&self, author: &Who, act: Act) -> bool {
        let Some(author) = author.address() else {
            return matches!(act, Act::Question | Act::Answer);
        };
        let its_side = match act {
            Act::Question | Act::Answer => true,
            Act::Withdraw => self.from == author,
            _ => self.to == author,
        };
        its_side && self.parties().is_some_and(|parties| parties.allow(author, act))
    }

    /// Whether we mailed it, and have not yet decided which key is its recipient's.
    pub fn is_unclaimed(&self) -> bool {
        self.outbound && self.to.address().is_none()
    }

    /// The side that is not us.
    pub fn peer(&self) -> &Who {
        if self.outbound { &self.to } else { &self.from }
    }
}

impl Side {
    /// Word for word the condition of the side's index, or SQLite would not use it.
    fn filter(self) -> &'static str {
        match self {
            Self::Inbox => "inbound AND NOT hidden",
            Self::Sent => "outbound AND NOT hidden",
        }
    }
}

impl Db<'_> {
    /// Files a handoff, with whatever events overtook it.
    pub fn add_handoff(&self, new: &Handoff, now: u64) -> Result<()> {
        let sql = "INSERT INTO handoffs (id, message, sender, recipient, title, parts, time, route, delivery, inbound,
                   outbound, hidden, fresh, changed) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0)";
        let Handoff {
            id,
            message,
            from,
            to,
            title,
            parts,
            time,
            route,
            delivery,
            inbound,
            outbound,
            hidden,
            fresh,
            work: _,
        } = new;
        let (id_text, route) = (Text(id), route.map(Text));
        self.run(
            sql,
            params![
                id_text,
                Text(message),
                Text(from),
                Text(to),
                title,
                Json(parts),
                time,
                route,
                Text(delivery),
                inbound,
                outbound,
                hidden,
                fresh
            ],
        )?;
        self.run("INSERT OR IGNORE INTO steps VALUES (?, ?, ?)", (id_text, Text(delivery), now))?;
        self.refold(*id, false)
    }

    /// The handoff with this id, even if it is hidden.
    pub fn handoff(&self, id: HandoffId) -> Result<Option<Handoff>> {
        self.one("SELECT * FROM handoffs WHERE id = ?", [Text(id)], handoff)
    }

    /// The visible handoff whose id starts with `typed`.
    pub fn find_handoff(&self, typed: &str) -> Result<Handoff> {
        let sql = "SELECT * FROM handoffs WHERE id >= ? AND id < ? AND NOT hidden LIMIT 2";
        unique("handoff", typed, self.all(sql, id_range(typed), handoff)?, "hnode inbox")
    }

    /// One page of a side, newest first, and how many there are in all. A limit of 0 is none.
    pub fn handoffs(
        &self,
        side: Side,
        limit: usize,
        offset: usize,
    ) -> Result<(Vec<Handoff>, usize)> {
        let page = format!(
            "SELECT * FROM handoffs WHERE {} ORDER BY seq DESC LIMIT ? OFFSET ?",
            side.filter()
        );
        let limit = i64::try_from(limit).ok().filter(|&limit| limit > 0).unwrap_or(-1);
        let total =
            self.value(&format!("SELECT count(*) FROM handoffs WHERE {}", side.filter()), [])?;
        Ok((self.all(&page, (limit, i64::try_from(offset).unwrap_or(i64::MAX)), handoff)?, total))
    }

    /// Whether something arrived on this side that no listing has reported.
    pub fn any_fresh(&self, side: Side) -> Result<bool> {
        self.value(
            &format!(
                "SELECT EXISTS (SELECT 1 FROM handoffs INDEXED BY fresh WHERE fresh AND {})",
                side.filter()
            ),
            [],
        )
    }

    pub fn report_side(&self, side: Side) -> Result<()> {
        self.run(
            &format!(
                "UPDATE handoffs INDEXED BY fresh SET fresh = 0 WHERE fresh AND {}",
                side.filter()
            ),
            [],
        )
        .map(drop)
    }

    pub fn report(&self, id: HandoffId) -> Result<()> {
        self.run("UPDATE handoffs SET fresh = 0 WHERE id = ? AND fresh", [Text(id)]).map(drop)
    }

    /// Moves a handoff's delivery forward, never back. Says whether it moved.
    pub fn advance(
        &self,
        id: HandoffId,
        delivery: Delivery,
        route: Option<Route>,
        now: u64,
    ) -> Result<bool> {
        let Some(behind) = self.handoff(id)?.filter(|handoff| handoff.delivery < delivery) else {
            return Ok(false);
        };
        let news = behind.outbound && delivery > Delivery::Stored;
        let sql = "UPDATE handoffs SET delivery = ?, route = coalesce(?, route), fresh = fresh OR ?, changed = ? WHERE id = ?";
        self.run(sql, (Text(delivery), route.map(Text), news, self.tick()?, Text(id)))?;
        self.run("INSERT OR IGNORE INTO steps VALUES (?, ?, ?)", (Text(id), Text(delivery), now))?;
        Ok(true)
    }

    /// Each step of a handoff's delivery, with its time.
    pub fn steps(&self, id: HandoffId) -> Result<Vec<(Delivery, u64)>> {
        let sql = "SELECT delivery, time FROM steps WHERE handoff = ?";
        let mut steps =
            self.all(sql, [Text(id)], |row| Ok((row.text("delivery")?, row.get("time")?)))?;
        steps.sort();
        Ok(steps)
    }

    pub fn hidden_from(&self, sender: Address) -> Result<Vec<Handoff>> {
        self.all(
            "SELECT * FROM handoffs WHERE hidden AND sender = ? ORDER BY seq",
            [Text(sender)],
            handoff,
        )
    }

    pub fn hide_from(&self, sender: Address) -> Result<()> {
        self.run(
            "UPDATE handoffs SET hidden = 1, changed = ? WHERE inbound AND sender = ?",
            (self.tick()?, Text(sender)),
        )
        .map(drop)
    }

    pub fn reveal(&self, id: HandoffId) -> Result<()> {
        self.run("UPDATE handoffs SET hidden = 0 WHERE id = ?", [Text(id)])?;
        self.refold(id, true)
    }

    /// How many messages we hold for strangers, and the bytes of their parts.
    pub fn held_load(&self) -> Result<(usize, u64)> {
        let sql = "SELECT parts FROM handoffs WHERE hidden AND delivery = 'held' UNION ALL SELECT parts FROM events WHERE held";
        let held = self.all(sql, [], |row| row.json::<Vec<Part>>("parts"))?;
        Ok((held.len(), held.iter().flatten().map(|part| part.size).sum()))
    }

    /// Forgets what is held from `sender`, and returns each message's parts.
    pub fn drop_held(&self, sender: Address) -> Result<Vec<(HandoffId, Vec<Part>)>> {
        let mut dropped = Vec::new();
        for sql in [
            "DELETE FROM handoffs WHERE hidden AND sender = ? AND delivery = 'held' RETURNING id, parts",
            "DELETE FROM events WHERE held AND author = ? RETURNING id, parts",
        ] {
            dropped.extend(
                self.all(sql, [Text(sender)], |row| Ok((row.text("id")?, row.json("parts")?)))?,
            );
        }
        for (id, _) in &dropped {
            self.run("DELETE FROM steps WHERE handoff = ?", [Text(id)])?;
            self.run("DELETE FROM seen WHERE id = ?", [Text(id)])?;
        }
        Ok(dropped)
    }

    /// Files an event. `news` says that it came from the other party.
    pub fn add_event(&self, entry: &Entry, held: bool, news: bool) -> Result<()> {
        let Entry { id, author, event, parts, time } = entry;
        let sql = "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)";
        self.run(
            sql,
            (Text(id), Text(event.handoff), Text(author), Json(event), Json(parts), time, held),
        )?;
        self.refold(event.handoff, news)
    }

    pub fn event_delivery(&self, id: HandoffId) -> Result<Option<Delivery>> {
        let sql = "SELECT iif(held, 'held', 'delivered') AS delivery FROM events WHERE id = ?";
        self.one(sql, [Text(id)], |row| row.text("delivery"))
    }

    /// Forgets strangers' events from before `time` whose handoff never came, and returns their parts.
    pub fn drop_parked(&self, time: u64) -> Result<Vec<(HandoffId, Vec<Part>)>> {
        let sql = "DELETE FROM events WHERE held AND time < ? AND handoff NOT IN (SELECT id FROM handoffs)
                   RETURNING id, parts";
        self.all(sql, [time], |row| Ok((row.text("id")?, row.json("parts")?)))
    }

    /// A handoff's events in thread order, without any that their author had no right to.
    pub fn thread(&self, handoff: &Handoff) -> Result<Vec<Entry>> {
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

    /// The sessions that a handoff was opened in, the latest first.
    pub fn openings(&self, id: HandoffId) -> Result<Vec<Opening>> {
        self.all("SELECT * FROM opened WHERE handoff = ? ORDER BY rowid DESC", [Text(id)], |row| {
            Ok(Opening {
                agent: row.get("agent")?,
                session: row.get("session")?,
                dir: row.text("dir")?,
            })
        })
    }

    pub fn add_opening(&self, id: HandoffId, opening: &Opening) -> Result<()> {
        let Opening { agent, session, dir } = opening;
        self.run(
            "REPLACE INTO opened VALUES (?, ?, ?, ?)",
            (Text(id), agent, session, Text(dir.display())),
        )
        .map(drop)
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

fn handoff(row: &Row) -> rusqlite::Result<Handoff> {
    Ok(Handoff {
        id: row.text("id")?,
        message: row.text("message")?,
        from: row.text("sender")?,
        to: row.text("recipient")?,
        title: row.get("title")?,
        parts: row.json("parts")?,
        time: row.get("time")?,
        route: row.optional("route")?,
        delivery: row.text("delivery")?,
        work: row.text("work")?,
        inbound: row.get("inbound")?,
        outbound: row.get("outbound")?,
        hidden: row.get("hidden")?,
        fresh: row.get("fresh")?,
    })
}

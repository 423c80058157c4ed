//! Handoffs, and how far each has come.

use extend::ext;
use hnode_keys::Address;
use hnode_protocol::{
    HandoffId, MessageId, Who,
    brief::Brief,
    envelope::Part,
    thread::{Act, Delivery, Parties, Work},
    words,
};
use rusqlite::{Params, Row, params};

use super::{
    events::Events,
    news::{RECEIPTS, WORDS},
};
use crate::{
    context::Context,
    error::{Noun, Result},
    store::{Columns, Db, Json, Text, id_range, unique},
};

/// A listing reads each title whole, and a brief's task may be as long as the brief.
const MAX_TITLE_CHARS: usize = 1000;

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
    /// What no listing has reported: [`WORDS`], [`RECEIPTS`], both or nothing.
    pub fresh: u8,
}

/// Which handoffs a listing holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Inbox,
    Sent,
    /// The local tasks, which go nowhere.
    Local,
    /// All three.
    Any,
}

/// The start of a brief's task, for listings.
pub(crate) fn title(brief: &Brief) -> String {
    brief.task.chars().take(MAX_TITLE_CHARS).collect()
}

impl Handoff {
    /// One that has just come into the inbox.
    pub fn received(
        context: &Context,
        id: HandoffId,
        message: MessageId,
        from: Who,
        title: String,
        parts: Vec<Part>,
        route: Route,
    ) -> Self {
        Self {
            id,
            message,
            from,
            to: context.address().into(),
            title,
            parts,
            time: context.now(),
            route: Some(route),
            delivery: Delivery::Delivered,
            work: Work::Offered,
            inbound: true,
            outbound: false,
            hidden: false,
            fresh: WORDS,
        }
    }

    /// Whether it has news that is more than a receipt.
    pub fn has_new_words(&self) -> bool {
        self.fresh & WORDS != 0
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
        self.outbound && self.to.address().is_none() && !self.is_our_offer()
    }

    /// The side that is not us.
    pub fn peer(&self) -> &Who {
        if self.outbound { &self.to } else { &self.from }
    }
}

impl Side {
    /// Word for word the condition of the side's index, or SQLite would not use it.
    pub(super) fn filter(self) -> &'static str {
        match self {
            Self::Inbox => "inbound AND NOT hidden",
            Self::Sent => "outbound AND NOT hidden",
            Self::Local => "NOT inbound AND NOT outbound",
            Self::Any => "NOT hidden",
        }
    }
}

#[ext(pub(crate), name = Handoffs)]
impl Db<'_> {
    /// Files a handoff, with whatever events overtook it.
    fn add_handoff(&self, new: &Handoff) -> Result<()> {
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
        self.store.check_blobs(*id, parts)?;
        self.run(
            sql,
            params![
                Text(id),
                Text(message),
                Text(from),
                Text(to),
                title,
                Json(parts),
                time,
                route.map(Text),
                Text(delivery),
                inbound,
                outbound,
                hidden,
                fresh
            ],
        )?;
        add_step(self, *id, *delivery)?;
        self.refold(*id, false)
    }

    /// The handoff with this id, even if it is hidden.
    fn handoff(&self, id: HandoffId) -> Result<Option<Handoff>> {
        self.one("SELECT * FROM handoffs WHERE id = ?", [Text(id)], handoff)
    }

    /// The visible handoff whose id starts with `typed`.
    fn find_handoff(&self, typed: &str) -> Result<Handoff> {
        let sql = "SELECT * FROM handoffs WHERE id >= ? AND id < ? AND NOT hidden LIMIT 2";
        unique(Noun::Handoff, typed, self.all(sql, id_range(typed), handoff)?)
    }

    /// How many handoffs meet `condition`, which names only columns that the table `counts` has.
    fn count_handoffs(&self, condition: &str, params: impl Params) -> Result<usize> {
        self.value(
            &format!("SELECT coalesce(sum(handoffs), 0) FROM counts WHERE {condition}"),
            params,
        )
    }

    /// Moves a handoff's delivery forward, never back. Says whether it moved.
    fn advance(&self, id: HandoffId, delivery: Delivery, route: Option<Route>) -> Result<bool> {
        let Some(behind) = self.handoff(id)?.filter(|handoff| handoff.delivery < delivery) else {
            return Ok(false);
        };
        // Whoever waits on an offer to several waits for its taker, and not for one of its receipts.
        let is_news = behind.outbound && delivery.is_receipt() && !behind.is_untaken();
        let news = if is_news { RECEIPTS } else { 0 };
        let sql = "UPDATE handoffs SET delivery = ?, route = coalesce(?, route), fresh = fresh | ?, changed = ? WHERE id = ?";
        self.run(sql, (Text(delivery), route.map(Text), news, self.tick()?, Text(id)))?;
        add_step(self, id, delivery)?;
        Ok(true)
    }

    /// Takes back the expiry of a handoff that is in the outbox again.
    fn unexpire(&self, id: HandoffId) -> Result<()> {
        self.run("DELETE FROM steps WHERE handoff = ? AND delivery = 'expired'", [Text(id)])?;
        let sql = "UPDATE handoffs SET delivery = 'queued', changed = ? WHERE id = ? AND delivery = 'expired'";
        self.run(sql, (self.tick()?, Text(id))).map(drop)
    }

    /// Each step of a handoff's delivery, with its time.
    fn steps(&self, id: HandoffId) -> Result<Vec<(Delivery, u64)>> {
        let sql = "SELECT delivery, time FROM steps WHERE handoff = ?";
        let mut steps =
            self.all(sql, [Text(id)], |row| Ok((row.text("delivery")?, row.get("time")?)))?;
        steps.sort();
        Ok(steps)
    }

    fn hidden_from(&self, sender: Address) -> Result<Vec<Handoff>> {
        self.all(
            "SELECT * FROM handoffs WHERE hidden AND sender = ? ORDER BY seq",
            [Text(sender)],
            handoff,
        )
    }

    fn hide_from(&self, sender: Address) -> Result<()> {
        self.run(
            "UPDATE handoffs SET hidden = 1, changed = ? WHERE inbound AND sender = ?",
            (self.tick()?, Text(sender)),
        )
        .map(drop)
    }

    fn reveal(&self, id: HandoffId) -> Result<()> {
        self.run("UPDATE handoffs SET hidden = 0 WHERE id = ?", [Text(id)])?;
        self.refold(id, true)
    }

    /// How many messages we hold for strangers, and the bytes of their parts.
    fn held_load(&self) -> Result<(usize, u64)> {
        let sql = "SELECT parts FROM handoffs WHERE hidden AND delivery = 'held' UNION ALL SELECT parts FROM events WHERE held";
        let held = self.all(sql, [], |row| row.json::<Vec<Part>>("parts"))?;
        Ok((held.len(), held.iter().flatten().map(|part| part.size).sum()))
    }

    /// Forgets what is held from `sender`, and returns each message's parts.
    fn drop_held(&self, sender: Address) -> Result<Vec<(HandoffId, Vec<Part>)>> {
        let mut dropped = Vec::new();
        for sql in [
            "DELETE FROM handoffs WHERE hidden AND sender = ? AND delivery = 'held' RETURNING id, parts",
            "DELETE FROM events WHERE held AND author = ? RETURNING id, parts",
        ] {
            dropped.extend(self.all(sql, [Text(sender)], id_and_parts)?);
        }
        for (id, _) in &dropped {
            self.run("DELETE FROM steps WHERE handoff = ?", [Text(id)])?;
            self.run("DELETE FROM seen WHERE id = ?", [Text(id)])?;
        }
        Ok(dropped)
    }
}

/// Notes that a handoff's delivery has come so far, now.
fn add_step(db: &Db, id: HandoffId, delivery: Delivery) -> Result<()> {
    let step = (Text(id), Text(delivery), db.now());
    db.run("INSERT OR IGNORE INTO steps VALUES (?, ?, ?)", step).map(drop)
}

/// What names the blobs of a handoff or an event.
pub(super) fn id_and_parts(row: &Row) -> rusqlite::Result<(HandoffId, Vec<Part>)> {
    Ok((row.text("id")?, row.json("parts")?))
}

pub(super) fn handoff(row: &Row) -> rusqlite::Result<Handoff> {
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

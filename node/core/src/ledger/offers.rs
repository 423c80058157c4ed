//! Offers to several recipients: who got one of ours, and who has taken one.
//!
//! The sender keeps one handoff, with the events of all recipients. Once it is taken, the taker is its
//! recipient, so whatever reads a thread of two parties reads the taker's.

use extend::ext;
use hnode_keys::Address;
use hnode_protocol::{
    HandoffId, Who, offer,
    thread::{Act, Delivery, Event, Parties, Work},
};
use rusqlite::Row;

use super::{
    events::{Entry, entry},
    handoffs::{Handoff, handoff},
};
use crate::{
    error::Result,
    store::{Columns, Db, Text},
};

/// One recipient of an offer of ours.
pub(crate) struct Offeree {
    pub address: Address,
    /// What its receipts say.
    pub delivery: Delivery,
    /// The fold of its own events, or `Withdrawn` if it was taken off the offer.
    pub work: Work,
}

impl Handoff {
    /// How many recipients it has gone to, unless it is an ordinary handoff.
    pub fn offered_to(&self) -> Option<usize> {
        offer::among(&self.parts)
    }

    /// Whether we have offered it to several.
    pub fn is_our_offer(&self) -> bool {
        self.outbound && self.offered_to().is_some()
    }

    /// Whether we have, and none of them has taken it.
    pub fn is_untaken(&self) -> bool {
        self.to.address().is_none() && self.is_our_offer()
    }

    /// Whether `entry` is the word of its sender's node that `me` has taken it. That travels as an answer.
    pub fn is_confirmed_by(&self, entry: &Entry, me: Address) -> bool {
        entry.author == self.from && offer::taker(me, entry.event.act, &entry.parts) == Some(me)
    }

    /// Whether a filed event is shown to the owner. In an offer of ours, every recipient's is.
    pub fn shows(&self, author: &Who, act: Act) -> bool {
        self.allows(author, act)
            || act != Act::Withdraw && *author != self.from && self.is_our_offer()
    }
}

#[ext(pub(crate), name = Offers)]
impl Db<'_> {
    fn add_offerees(&self, id: HandoffId, addresses: &[Address]) -> Result<()> {
        let sql = "INSERT INTO offerees (handoff, address) VALUES (?, ?)";
        addresses.iter().try_for_each(|address| self.run(sql, (Text(id), Text(address))).map(drop))
    }

    fn offerees(&self, id: HandoffId) -> Result<Vec<Offeree>> {
        self.all("SELECT * FROM offerees WHERE handoff = ? ORDER BY rowid", [Text(id)], offeree)
    }

    fn offeree(&self, id: HandoffId, address: Address) -> Result<Option<Offeree>> {
        let sql = "SELECT * FROM offerees WHERE handoff = ? AND address = ?";
        self.one(sql, (Text(id), Text(address)), offeree)
    }

    /// Our offers that went to `address`, and that it has not taken.
    fn offers_to(&self, address: Address) -> Result<Vec<Handoff>> {
        let sql = "SELECT h.* FROM offerees JOIN handoffs h ON h.id = handoff WHERE address = ? AND recipient != address";
        self.all(sql, [Text(address)], handoff)
    }

    /// Moves one recipient's delivery forward, never back.
    fn advance_offeree(&self, id: HandoffId, address: Address, delivery: Delivery) -> Result<()> {
        if self.offeree(id, address)?.is_some_and(|it| it.delivery < delivery) {
            let sql = "UPDATE offerees SET delivery = ? WHERE handoff = ? AND address = ?";
            self.run(sql, (Text(delivery), Text(id), Text(address)))?;
            self.tick()?;
        }
        Ok(())
    }

    /// Records where one recipient stands, unless it was taken off the offer.
    fn set_offeree(&self, id: HandoffId, address: Address, work: Work) -> Result<()> {
        let sql = "UPDATE offerees SET work = ? WHERE handoff = ? AND address = ? AND work != 'withdrawn'";
        self.run(sql, (Text(work), Text(id), Text(address))).map(drop)
    }

    /// The fold of one recipient's own events.
    fn fold_of(&self, id: HandoffId, recipient: Address) -> Result<Work> {
        let sql = "SELECT event, max(counter) FROM events WHERE handoff = ? AND author = ?
                   AND act IN ('accept', 'decline', 'need_review', 'blocked', 'done') GROUP BY act";
        let last = self.all(sql, (Text(id), Text(recipient)), |row| row.json::<Event>("event"))?;
        let parties = Parties { sender: self.address(), recipient };
        Ok(parties.fold(last.iter().map(|event| (recipient, event))))
    }

    /// Where an untaken offer stands that we have not withdrawn: open while anyone may take it.
    fn untaken_work(&self, id: HandoffId) -> Result<Work> {
        let sql = "SELECT DISTINCT work FROM offerees WHERE handoff = ?";
        let all = self.all(sql, [Text(id)], |row| row.text::<Work>("work"))?;
        Ok(all.into_iter().min().filter(|work| work.is_final()).unwrap_or(Work::Offered))
    }

    fn set_taker(&self, id: HandoffId, taker: Address) -> Result<()> {
        self.run("UPDATE handoffs SET recipient = ? WHERE id = ?", (Text(taker), Text(id)))
            .map(drop)
    }

    /// The questions of all but the taker need no answer.
    fn drop_questions_but(&self, id: HandoffId, taker: Address) -> Result<()> {
        let sql = "UPDATE events SET waits = 0 WHERE handoff = ? AND waits AND author != ?";
        self.run(sql, (Text(id), Text(taker))).map(drop)
    }

    /// Keeps an event from waiting for the owner.
    fn pass_over(&self, event: HandoffId) -> Result<()> {
        self.run("UPDATE events SET unseen = 0 WHERE id = ?", [Text(event)]).map(drop)
    }

    /// The taker that the sender of a received offer has named, and whether it has withdrawn it.
    fn verdict_on(&self, offer: &Handoff) -> Result<(Option<Address>, bool)> {
        let sql = "SELECT * FROM events WHERE handoff = ? AND author = ?
                   AND (act = 'withdraw' OR act = 'answer' AND parts != '[]') ORDER BY rowid";
        let said = self.all(sql, (Text(offer.id), Text(&offer.from)), entry)?;
        let taker = |it: &Entry| offer::taker(self.address(), it.event.act, &it.parts);
        Ok((said.iter().find_map(taker), said.iter().any(|it| it.event.act == Act::Withdraw)))
    }

    /// Whether we have ever sent a handoff to `address`, alone or among several.
    fn has_sent_to(&self, address: Address) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM offerees INDEXED BY offered_to WHERE address = ?1)
                   OR EXISTS (SELECT 1 FROM handoffs INDEXED BY sent_to WHERE outbound AND recipient = ?1)";
        self.value(sql, [Text(address)])
    }
}

fn offeree(row: &Row) -> rusqlite::Result<Offeree> {
    let (delivery, work) = (row.text("delivery")?, row.text("work")?);
    Ok(Offeree { address: row.text("address")?, delivery, work })
}

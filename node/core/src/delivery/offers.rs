//! Carrying one offer to several recipients, and deciding who takes it.
//!
//! 1. Each recipient gets a copy of one message, so the handoff has the same id on every node.
//! 2. The transaction that files the first acceptance makes its author the taker.
//! 3. That transaction also queues a confirmation for the taker and a withdrawal for the rest, which
//!    leave with the receipts.
//! 4. From then on the handoff is an ordinary one to the taker. What is still on its way to the others
//!    belongs to no thread, so its fate is no news.

use std::collections::HashMap;

use extend::ext;
use hnode_keys::Address;
use hnode_protocol::{
    HandoffId, Hash, MessageId, Who,
    message::Message,
    offer::{self, Mark},
    thread::{Act, Delivery, Event, Work},
};

use super::{
    Courier,
    gate::{Cleared, Letter},
    outbox::{Outbox, Outgoing, Pick},
    peers::Peers,
    seal::Post,
    undelivered::is_withdrawal,
};
use crate::{
    error::Result,
    ledger::{Entry, Events, Handoff, Handoffs, News, Offers, is_to_be_shown},
    store::{Columns, Db, Text},
};

#[ext(pub(crate), name = Offering)]
impl Db<'_> {
    /// Files `offer`, and queues a copy of its `letter` for each of `recipients`.
    fn post_offer(&self, offer: &Handoff, letter: Letter, recipients: &[Address]) -> Result<()> {
        let letter = letter.marked(Mark::Among(recipients.len()));
        self.add_offerees(offer.id, recipients)?;
        self.add_handoff(&Handoff { parts: letter.parts.clone(), ..offer.clone() })?;
        post_copies(self, &letter, recipients)
    }

    /// Queues an event of ours in `offer`, for `only` one recipient or else for all who are still in.
    fn post_in_offer(&self, offer: &Handoff, letter: &Letter, only: Option<Address>) -> Result<()> {
        self.set_message(letter.message)?;
        if let Some(only) = only {
            return post_copies(self, letter, &[only]);
        } else if !is_withdrawal(letter) {
            return post_copies(self, letter, &self.still_in(offer)?);
        }
        // A copy that has not begun to leave stays here.
        let mut reached = Vec::new();
        for it in self.offerees(offer.id)?.iter().filter(|it| it.work != Work::Withdrawn) {
            reached.extend((!cancel_copy(self, offer, it.address)?).then_some(it.address));
        }
        if reached.is_empty() {
            self.advance(offer.id, Delivery::Expired, None)?;
        }
        post_copies(self, letter, &reached)
    }

    /// The taker of an offer of ours, or else all who may yet take it, or else all who declined.
    fn still_in(&self, offer: &Handoff) -> Result<Vec<Address>> {
        if let Some(taker) = offer.to.address() {
            return Ok(vec![taker]);
        }
        let is_in = |work: Work| match offer.work {
            Work::Declined => work == Work::Declined,
            _ => !work.is_final(),
        };
        let all = self.offerees(offer.id)?.into_iter();
        Ok(all.filter(|it| is_in(it.work)).map(|it| it.address).collect())
    }

    /// How far each unconfirmed copy of `message` has come.
    fn copies(&self, message: MessageId) -> Result<HashMap<Address, Delivery>> {
        let sql = "SELECT peer, delivery FROM outbox WHERE copy_of = ?";
        let copies =
            self.all(sql, [Text(message)], |row| Ok((row.text("peer")?, row.text("delivery")?)));
        Ok(copies?.into_iter().collect())
    }

    /// Our unconfirmed message with the id `message`, or the copy of it that is for `peer`.
    fn outgoing_to(&self, message: MessageId, peer: &Who) -> Result<Option<Outgoing>> {
        match (self.outgoing(message)?, peer.address()) {
            (None, Some(peer)) => self.outgoing(copy_id(message, peer)),
            (row, _) => Ok(row),
        }
    }

    /// Files another node's event, and decides an offer of ours if this is its first acceptance.
    fn take_event(&self, entry: &Entry, held: bool) -> Result<()> {
        let handoff = self.handoff(entry.event.handoff)?;
        if let (Some(offer), Some(author)) =
            (handoff.as_ref().filter(|it| it.is_our_offer()), entry.author.address())
        {
            return hear(self, offer, author, entry);
        }
        self.add_event(entry, held, true)?;
        // A verdict is news to all, but waits only for someone who has begun and must stop.
        let has_begun = handoff.is_some_and(|it| offer::is_taken(it.work));
        match offer::taker(self.address(), entry.event.act, &entry.parts) {
            Some(taker) if taker == self.address() || !has_begun => self.pass_over(entry.id),
            _ => Ok(()),
        }
    }

    /// Counts it as declining that `address` has deleted the handoff `id`, so a taker gives it back.
    /// False unless that is an offer of ours, and false for its taker once the work has ended.
    fn take_deletion(&self, id: HandoffId, address: Address) -> Result<bool> {
        let counts = |it: &Handoff| it.is_our_offer() && !(it.to == address && it.work.is_final());
        let Some(offer) = self.handoff(id)?.filter(counts) else { return Ok(false) };
        self.run("DELETE FROM outbox WHERE handoff = ? AND peer = ?", (Text(id), Text(address)))?;
        if offer.to != address {
            return strike(self, &offer, address, Work::Declined).map(|()| true);
        }
        // The work of a taken offer is the fold of its thread.
        let event = Event { act: Act::Decline, ..withdrawal(self, &offer)? };
        let (id, time) = (HandoffId::of(address, MessageId::random()), self.now());
        let entry = Entry { id, author: address.into(), to: None, event, parts: Vec::new(), time };
        hear(self, &offer, address, &entry).map(|()| true)
    }

    /// Takes `address` off all offers of ours that it has not taken, for when a roster removes it.
    /// No brief that is still queued for it leaves, and it can no longer take one that it has.
    ///
    /// The withdrawals leave with the next flush.
    fn withdraw_queued(&self, address: Address) -> Result<()> {
        for offer in self.offers_to(address)? {
            let was_told = offer.to.address().is_some()
                || offer.work == Work::Withdrawn
                || self.offeree(offer.id, address)?.is_some_and(|it| it.work == Work::Withdrawn);
            if !was_told {
                if close_copy(self, &offer, address)? {
                    let content = Message::Event(withdrawal(self, &offer)?);
                    let row = Outgoing::new(address, &content, self.now());
                    let row = Outgoing { is_prompt: true, ..row };
                    self.enqueue(&Cleared::default().letter(row))?;
                }
                strike(self, &offer, address, Work::Withdrawn)?;
            }
            self.dequeue(copy_id(offer.message, address))?;
        }
        // What was sent to a roster's name that meant one address is an ordinary handoff.
        let sql = "SELECT handoff FROM outbox JOIN drafts USING (message)
                   WHERE peer = ? AND NOT began AND typed NOT NULL";
        for id in self.all(sql, [Text(address)], |row| row.text("handoff"))? {
            let Some(handoff) = self.handoff(id)? else { continue };
            self.cancel(id, handoff.message)?;
            let (author, event) = (self.address().into(), withdrawal(self, &handoff)?);
            let (id, time) = (HandoffId::of(self.address(), MessageId::random()), self.now());
            let entry = Entry { id, author, to: None, event, parts: Vec::new(), time };
            self.add_event(&entry, false, true)?;
        }
        Ok(())
    }
}

impl Courier {
    /// Sends the verdicts that have not been tried. A flush can itself collect an acceptance.
    pub async fn announce(&self) -> Result<()> {
        let sql = "SELECT EXISTS (SELECT 1 FROM outbox WHERE due = 0 AND prompt AND tries = 0)";
        if self.store.read_async(|db| db.value(sql, [])).await? {
            self.flush(Pick::Receipts).await?;
        }
        Ok(())
    }
}

/// The name in the outbox of the copy of `message` that is for `peer`.
pub(super) fn copy_id(message: MessageId, peer: Address) -> MessageId {
    derived(b"copy", message, peer)
}

/// The same at every call, so that what is sent again is known as a duplicate.
pub(super) fn derived(purpose: &[u8], message: MessageId, peer: Address) -> MessageId {
    let hash = Hash::of(&[purpose, &message.0, peer.as_bytes()].concat());
    MessageId(std::array::from_fn(|at| hash.0[at]))
}

fn post_copies(db: &Db, letter: &Letter, recipients: &[Address]) -> Result<()> {
    let Some((first, rest)) = recipients.split_first() else { return Ok(()) };
    // An envelope that can hold one copy can hold each.
    db.post(&letter.copy_for(*first))?;
    rest.iter().try_for_each(|peer| {
        db.keep_thread_open(*peer, letter.time)?;
        db.enqueue(&letter.copy_for(*peer))
    })
}

/// Files a recipient's event in an offer of ours.
fn hear(db: &Db, offer: &Handoff, author: Address, entry: &Entry) -> Result<()> {
    db.add_event(entry, false, false)?;
    if entry.event.act.leads_to().is_some() {
        db.set_offeree(offer.id, author, db.fold_of(offer.id, author)?)?;
    }
    let is_open = offer.is_untaken() && offer.work != Work::Withdrawn;
    if is_open && db.offeree(offer.id, author)?.is_some_and(|it| offer::is_taken(it.work)) {
        award(db, offer, author)?;
    }
    db.refold(offer.id, false)?;
    let Some(now) = db.handoff(offer.id)? else { return Ok(()) };
    if let Some(taker) = now.to.address() {
        db.drop_questions_but(offer.id, taker)?;
    }
    // That one of many declines, or accepts too late, asks nothing of the sender.
    let has_words = entry.event.act != Act::Decline && is_to_be_shown(&entry.event);
    match has_words || now.to == author || now.work != offer.work {
        true => db.add_news(offer.id),
        false => db.pass_over(entry.id),
    }
}

fn award(db: &Db, offer: &Handoff, taker: Address) -> Result<()> {
    db.set_taker(offer.id, taker)?;
    let verdict = Letter::verdict(db, offer, taker)?;
    for it in db.offerees(offer.id)?.iter().filter(|it| it.work != Work::Withdrawn) {
        if it.address == taker || close_copy(db, offer, it.address)? {
            db.enqueue(&verdict(it.address))?;
        }
    }
    Ok(())
}

/// Takes what is on its way to `peer` out of the thread. False if nothing of the offer ever left.
fn close_copy(db: &Db, offer: &Handoff, peer: Address) -> Result<bool> {
    if cancel_copy(db, offer, peer)? {
        return Ok(false);
    }
    let rows = (Text(offer.id), Text(peer));
    db.run(
        "DELETE FROM outbox WHERE handoff = ? AND peer = ? AND failed NOT NULL",
        (&rows.0, &rows.1),
    )?;
    db.run("UPDATE outbox SET handoff = NULL WHERE handoff = ? AND peer = ?", rows).map(|_| true)
}

/// Removes the thread's messages for `peer` if no byte of its copy has left. Says whether it did.
fn cancel_copy(db: &Db, offer: &Handoff, peer: Address) -> Result<bool> {
    let sql = "DELETE FROM outbox WHERE handoff = ? AND peer = ?
               AND EXISTS (SELECT 1 FROM outbox WHERE message = ? AND NOT began)";
    Ok(db.run(sql, (Text(offer.id), Text(peer), Text(copy_id(offer.message, peer))))? > 0)
}

/// Counts `address` out of an offer. It is news if nobody is left then.
fn strike(db: &Db, offer: &Handoff, address: Address, work: Work) -> Result<()> {
    db.set_offeree(offer.id, address, work)?;
    let is_over = offer.is_untaken() && db.untaken_work(offer.id)?.is_final();
    db.refold(offer.id, is_over && !offer.work.is_final())
}

fn withdrawal(db: &Db, handoff: &Handoff) -> Result<Event> {
    let (counter, text) = (db.last_counter(handoff.id)?.saturating_add(1), String::new());
    Ok(Event { handoff: handoff.id, counter, act: Act::Withdraw, text, answers: None })
}

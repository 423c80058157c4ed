//! Messages of ours that expired, bounced or were refused.
//!
//! Such a message keeps its row in the outbox, with the reason. Its thread waits for the owner until
//! that has been shown, and sending it again puts the same message back on its way.

use extend::ext;
use hnode_protocol::{
    HandoffId, Who,
    limits::{DAY, RETENTION},
    message::Message,
    thread::{Act, Delivery, Work},
};

use super::{
    admission::Admission,
    gate::Letter,
    notices::Notices,
    offers::Offering,
    outbox::{LONGEST_PAUSE, Outbox, Outgoing, outgoing},
    refusal::Refusal,
};
use crate::{
    error::{Result, Warning},
    ledger::{Events, Handoff, Handoffs, News, Route},
    store::{Db, Text},
};

/// The stored fate of a message whose thread its reader has deleted. Rows hold it, so it never changes.
const DELETED: &str = "the other side has deleted this handoff";

impl Outgoing {
    /// Whether it would be refused however often it was sent again.
    pub fn is_refused_for_good(&self) -> bool {
        self.failed.as_deref() == Some(DELETED)
    }
}

#[ext(pub(crate), name = Undelivered)]
impl Db<'_> {
    /// Stops trying a message in the outbox, and has its owner told `why`.
    fn give_up(&self, row: &Outgoing, why: &str) -> Result<()> {
        self.run("UPDATE outbox SET expires = 0 WHERE message = ?", [Text(row.message)])?;
        self.end(row, why)
    }

    /// The same for the offer or the event `id` of `handoff`, which had left the outbox for `to`.
    /// Says whether that is a message of ours.
    fn bounce(&self, handoff: &Handoff, id: HandoffId, to: &Who, why: &str) -> Result<bool> {
        let mut sent = Letter::sent_in(self, handoff, to)?.into_iter();
        let Some(letter) = sent.find(|it| HandoffId::of(self.address(), it.id()) == id) else {
            return Ok(false);
        };
        if self.outgoing(letter.message)?.is_none() {
            self.enqueue(&letter)?;
            self.begin(letter.message, None)?;
        }
        self.give_up(&letter, why).map(|()| true)
    }

    /// Notes that the recipient will not take a message now. It is tried again all the same.
    fn refused(&self, row: Outgoing, why: &str) -> Result<()> {
        let why = format!("the recipient's node refused it: {why}");
        self.fail(&row, &why)?;
        let delivery = row.delivery.min(Delivery::Stored);
        self.postpone(Outgoing { problem: Some(why), delivery, behind: None, ..row })
    }

    /// Applies a refusal of the message of ours whose id is `sent`. `row` is it, if it is unconfirmed.
    fn take_refusal(&self, sent: HandoffId, row: Option<Outgoing>, why: Refusal) -> Result<()> {
        match (why, row, self.handoff(sent)?) {
            (Refusal::Deleted, Some(row), _) => self.give_up(&row, DELETED),
            (Refusal::Deleted, None, Some(offer)) if !offer.work.is_final() => {
                self.bounce(&offer, sent, &offer.to, DELETED).map(drop)
            }
            (_, None, _) => Ok(()),
            (Refusal::Quota, Some(row), _) => {
                // Each try uploads all of it, and room is made only by a person.
                let pause = (self.now().abs_diff(row.time) / 2).clamp(LONGEST_PAUSE, DAY);
                self.refused(row.clone(), why.reason())?;
                self.postpone_until(&row, self.now() + pause, false)
            }
            (_, Some(row), _) => self.refused(row, why.reason()),
        }
    }

    /// The other side holds our event `row` because it lacks the handoff. If it ever had that, it has
    /// been restored from an older copy, and gets again all that we sent in the thread.
    fn heal_thread(&self, row: &Outgoing) -> Result<()> {
        let handoff = row.handoff.map(|id| self.handoff(id)).transpose()?.flatten();
        // A mail's reader holds events for another reason: see `ledger/claims.rs`.
        let Some(handoff) = handoff.filter(|it| it.route != Some(Route::Email)) else {
            return Ok(());
        };
        let offer = self.outgoing_to(handoff.message, &row.peer)?;
        let is_withdrawn = handoff.work == Work::Withdrawn && offer.is_none();
        if is_withdrawn && is_withdrawal(row) {
            // There is nothing left to take back.
            return self.dequeue(row.message);
        }
        // We cannot sign for the other side, and what was withdrawn does not leave again.
        if is_withdrawn || !handoff.outbound {
            let why = "the other side's node no longer has this handoff, perhaps after a restore; \
                       send what they need as a new one";
            return self.give_up(row, why);
        }
        if handoff.delivery >= Delivery::Delivered && offer.is_none() {
            self.repeat_to(&handoff, &row.peer)?;
        }
        Ok(())
    }

    /// Puts all that we have sent in a thread in the outbox again. The other side knows what it has.
    fn repeat_thread(&self, handoff: &Handoff) -> Result<()> {
        if !handoff.is_our_offer() {
            return self.repeat_to(handoff, handoff.peer());
        }
        self.still_in(handoff)?
            .into_iter()
            .try_for_each(|peer| self.repeat_to(handoff, &peer.into()))
    }

    /// The same for one recipient.
    fn repeat_to(&self, handoff: &Handoff, peer: &Who) -> Result<()> {
        for letter in Letter::sent_in(self, handoff, peer)? {
            self.dequeue(letter.message)?;
            self.enqueue(&letter)?;
            self.begin(letter.message, None)?;
        }
        Ok(())
    }

    /// A thread's undelivered messages, oldest first.
    fn undelivered(&self, id: HandoffId) -> Result<Vec<Outgoing>> {
        let sql = "SELECT * FROM outbox WHERE handoff = ? AND failed NOT NULL ORDER BY seq";
        self.all(sql, [Text(id)], outgoing)
    }

    /// Gives each of them 30 more days, and makes it due.
    fn resend(&self, id: HandoffId) -> Result<()> {
        self.undelivered(id)?.iter().try_for_each(|row| self.revive(row, self.now() + RETENTION))
    }

    /// Ends what has had its time, and undoes what a clock did that had jumped ahead.
    fn expire(&self) -> Result<()> {
        let now = self.now();
        let early = "SELECT * FROM outbox INDEXED BY failed WHERE failed NOT NULL AND delivery = 'expired' AND expires > ?";
        for row in self.all(early, [now], outgoing)? {
            self.revive(&row, row.expires)?;
        }
        self.run("UPDATE outbox SET due = 0 WHERE due > ? AND due < expires", [now + DAY])?;

        self.run("DELETE FROM seen WHERE expires <= ?", [now])?;
        for (id, parts) in self.drop_parked(now.saturating_sub(RETENTION))? {
            self.store.drop_blobs(id, &parts);
        }
        let over = "SELECT * FROM outbox WHERE expires <= ? AND delivery != 'expired'";
        for row in self.all(over, [now], outgoing)? {
            let why = match (row.delivery, &row.problem) {
                (Delivery::Held, _) => "it expired, since you were not let in for 30 days".into(),
                (_, Some(problem)) => format!("it expired after 30 days of trying ({problem})"),
                _ => "it expired, since nobody fetched it for 30 days".to_owned(),
            };
            self.end(&row, &why)?;
        }
        Ok(())
    }

    /// Records that a message is no longer tried. One that is in no thread is forgotten.
    fn end(&self, row: &Outgoing, why: &str) -> Result<()> {
        if row.handoff.is_none()
            || !matches!(row.content(), Some(Message::Offer | Message::Event(_)))
        {
            if row.code().is_some() && row.delivery != Delivery::Held {
                self.undo_join(row)?;
                let notice =
                    format!("{} never got your invite code: {why}. Ask for a new one", row.peer);
                self.notify(Warning::Note(notice))?;
            }
            return self.dequeue(row.message);
        }
        let sql = "UPDATE outbox SET delivery = 'expired', problem = NULL, behind = NULL WHERE message = ?";
        self.run(sql, [Text(row.message)])?;
        self.advance(HandoffId::of(self.address(), row.message), Delivery::Expired, None)?;
        self.fail(row, why)
    }

    /// Makes `why` a message's fate, and news unless it was that already.
    fn fail(&self, row: &Outgoing, why: &str) -> Result<()> {
        let Some(thread) = row.handoff.filter(|_| row.receipt().is_none()) else { return Ok(()) };
        let sql = "UPDATE outbox SET failed = ?1, told = 0 WHERE message = ?2 AND failed IS NOT ?1";
        if self.run(sql, (why, Text(row.message)))? > 0 { self.add_news(thread) } else { Ok(()) }
    }

    fn revive(&self, row: &Outgoing, expires: u64) -> Result<()> {
        let sql = "UPDATE outbox SET delivery = 'queued', expires = ?, due = 0, eager = 1, deposited = NULL,
                   failed = NULL, problem = NULL WHERE message = ?";
        self.run(sql, (expires, Text(row.message)))?;
        self.unexpire(HandoffId::of(self.address(), row.message))
    }
}

pub(super) fn is_withdrawal(row: &Outgoing) -> bool {
    matches!(row.content(), Some(Message::Event(event)) if event.act == Act::Withdraw)
}

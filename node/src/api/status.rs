//! Listings, the state of one handoff, and waiting for news.

use std::{path::PathBuf, time::Duration};

use hnode_keys::Address;
use hnode_protocol::{
    HandoffId, Who,
    thread::{Act, Delivery, Work},
};
use serde::Serialize;

use super::{Listing, Node, people::Person};
use crate::{
    error::Result,
    store::{
        Db,
        handoffs::{Handoff, Route, Side},
        now,
        outbox::Pick,
    },
};

/// How often a waiter looks for what this node's other processes have taken in.
const LOOK: Duration = Duration::from_millis(20);

/// A handoff in a listing.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// Its id.
    pub id: HandoffId,
    /// Who sent it.
    pub from: Who,
    /// Whether the sender signed it. If not, `from` is only what a mail or a file says.
    pub verified: bool,
    /// Whom it is for.
    pub to: Who,
    /// The party that is not this node.
    pub peer: Person,
    /// What is asked, in the sender's words.
    pub task: String,
    /// Where the work stands.
    pub work: Work,
    /// How far the handoff has come.
    pub delivery: Delivery,
    /// How it travelled, once it has.
    pub route: Option<Route>,
    /// When it was sent.
    pub time: u64,
    /// Whether something has arrived since it was last reported.
    pub new: bool,
}

/// A handoff with its thread.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// What a listing says of it.
    #[serde(flatten)]
    pub summary: Summary,
    /// The thread, in order.
    pub events: Vec<ThreadEvent>,
    /// Each step of its delivery, with the time that this node learnt of it.
    pub steps: Vec<(Delivery, u64)>,
    /// Whether the handoff or one of our events has yet to leave this machine.
    pub queued: bool,
    /// Why the last try at delivery failed.
    pub problem: Option<String>,
    /// The words in which a mail server took the thread's latest mail.
    pub accepted: Option<String>,
    /// The `.eml` file that it was written to instead, for the owner to send.
    pub file: Option<PathBuf>,
    /// Those who say that they are this mail's recipient.
    pub claims: Vec<Claim>,
}

/// A key that has answered a mailed handoff. It changes nothing until the owner trusts that key.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Claim {
    /// Who signed it.
    pub from: Person,
    /// What it would do. Its text is held.
    pub kind: Act,
}

/// One event in a thread.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ThreadEvent {
    /// What it does.
    pub kind: Act,
    /// Who signed it, or the unverified sender of a reply by mail.
    pub from: Who,
    /// Its author's words.
    pub text: String,
    /// A question's number, or that of the question that an answer is to.
    pub question: Option<usize>,
    /// Where its files are saved.
    pub files: Vec<PathBuf>,
    /// When it was written.
    pub time: u64,
}

impl Node {
    /// Drains the mailboxes and flushes the outbox. Returns what went wrong on the way, such as
    /// a relay that is out of reach.
    pub async fn sync(&self) -> Result<Vec<String>> {
        let mut problems = self.courier.sync(Pick::Eager).await?;
        let refused = self.store().write(|db| db.report_refused_joins())?;
        problems.extend(refused.iter().map(|inviter| format!(
            "{inviter} turned your invite code down: it was used up, revoked or expired. Ask for a new one"
        )));
        Ok(problems)
    }

    /// Received handoffs, newest first. A `limit` of 0 means all.
    pub fn inbox(&self, limit: usize, offset: usize) -> Result<Listing<Summary>> {
        self.listing(Side::Inbox, limit, offset)
    }

    /// Sent handoffs, newest first. A `limit` of 0 means all.
    pub fn sent(&self, limit: usize, offset: usize) -> Result<Listing<Summary>> {
        self.listing(Side::Sent, limit, offset)
    }

    /// The handoff whose id starts with `id`, as this node knows it now.
    pub fn status(&self, id: &str) -> Result<Status> {
        self.look_at(id, true)
    }

    /// [`Node::status`]. Its news counts as reported only if `report` is set.
    pub(super) fn look_at(&self, id: &str, report: bool) -> Result<Status> {
        let (summary, thread, steps, rows) = self.store().write(|db| {
            let handoff = db.find_handoff(id)?;
            if report {
                db.report(handoff.id)?;
            }
            let (pick, mut rows) = (Pick::Thread(handoff.id), Vec::new());
            for peer in db.awaited(pick, now())? {
                rows.extend(db.picked(&peer, pick, now())?);
            }
            Ok((self.summary(db, &handoff)?, db.thread(&handoff)?, db.steps(handoff.id)?, rows))
        })?;
        let questions: Vec<_> =
            thread.iter().filter(|entry| entry.event.act == Act::Question).collect();
        let mut events = Vec::new();
        for entry in &thread {
            let question = questions.iter().position(|question| match entry.event.answers {
                Some(counter) => {
                    question.event.counter == counter
                        && (question.author != entry.author || summary.from == summary.to)
                }
                None => question.id == entry.id,
            });
            let folder = self.received_folder(summary.id).join(entry.id.short());
            events.push(ThreadEvent {
                kind: entry.event.act,
                from: entry.author.clone(),
                text: entry.event.text.clone(),
                question: question.map(|index| index + 1),
                files: self.save_attachments(entry.id, &entry.parts, &folder)?,
                time: entry.time,
            });
        }
        let (mail, claims) = self.store().read(|db| {
            let claim = |(address, kind): (Address, Act)| {
                Ok(Claim { from: self.person(db, &address.into())?, kind })
            };
            Ok((
                db.mail_thread(summary.id)?.unwrap_or_default(),
                db.claims(summary.id)?.into_iter().map(claim).collect::<Result<_>>()?,
            ))
        })?;
        let mut rows = rows.into_iter().filter(|row| row.receipt().is_none());
        let queued = rows.clone().any(|row| row.delivery == Delivery::Queued);
        Ok(Status {
            summary,
            events,
            steps,
            queued,
            problem: rows.find_map(|row| row.problem),
            accepted: mail.accepted,
            file: mail.file,
            claims,
        })
    }

    /// Waits until something arrives in the thread of `id` that [`Node::status`] has not reported.
    /// Returns at once if the work has ended, and `false` if `patience` runs out.
    pub async fn wait_for(&self, id: &str, patience: Option<Duration>) -> Result<bool> {
        self.wait(patience, |db| {
            db.find_handoff(id).map(|handoff| handoff.fresh || handoff.work.is_final())
        })
        .await
    }

    /// The full id that starts with `typed`. An unknown one may be at the relay still.
    pub(crate) async fn locate_id(&self, typed: &str) -> Result<String> {
        let find = || self.store().read(|db| db.find_handoff(typed));
        if find().is_err_and(|error| error.code == "not_found") {
            self.courier.drain_all().await?;
        }
        Ok(find()?.id.to_string())
    }

    /// Asks after the messages of one thread that a [`Node::sync`] would leave to their timer.
    pub(crate) async fn check_on(&self, id: &str) -> Result<()> {
        let handoff = self.store().read(|db| db.find_handoff(id))?;
        if !self.store().read(|db| db.awaited(Pick::Patient(handoff.id), now()))?.is_empty() {
            self.courier.drain_all().await?;
            self.courier.flush(Pick::Patient(handoff.id)).await?;
        }
        Ok(())
    }

    /// Takes in mail and retries the outbox until `arrived` holds, or `patience` runs out.
    pub(crate) async fn wait(
        &self,
        patience: Option<Duration>,
        arrived: impl Fn(&Db) -> Result<bool>,
    ) -> Result<bool> {
        if self.store().read(&arrived)? {
            return Ok(true);
        }
        let look = async {
            while !self.store().read(&arrived)? {
                tokio::time::sleep(LOOK).await;
            }
            Ok(true)
        };
        let arrived = tokio::select! {
            arrived = look => arrived,
            Err(error) = self.courier.watch(Duration::ZERO) => Err(error),
            () = tokio::time::sleep(patience.unwrap_or(Duration::MAX)) => Ok(false),
        };
        // The watch may have been stopped between its commit and its receipt.
        if arrived == Ok(true) {
            self.courier.sync(Pick::Due).await?;
        }
        arrived
    }

    /// Lists one side, and counts its news as reported.
    pub(crate) fn listing(
        &self,
        side: Side,
        limit: usize,
        offset: usize,
    ) -> Result<Listing<Summary>> {
        self.store().write(|db| {
            let listing = self.summaries(db, side, limit, offset)?;
            db.report_side(side).map(|()| listing)
        })
    }

    pub(super) fn summaries(
        &self,
        db: &Db,
        side: Side,
        limit: usize,
        offset: usize,
    ) -> Result<Listing<Summary>> {
        let (handoffs, total) = db.handoffs(side, limit, offset)?;
        let mut people = std::collections::HashMap::new();
        let mut items = Vec::new();
        for handoff in handoffs {
            // Reading a peer checks its card's signature, so each is read once.
            let peer = match people.entry(handoff.peer().to_string()) {
                std::collections::hash_map::Entry::Occupied(known) => known.into_mut(),
                std::collections::hash_map::Entry::Vacant(new) => {
                    new.insert(self.person(db, handoff.peer())?)
                }
            };
            items.push(Summary::of(handoff, peer.clone()));
        }
        Ok(Listing { items, total })
    }

    pub(crate) fn summary(&self, db: &Db, handoff: &Handoff) -> Result<Summary> {
        Ok(Summary::of(handoff.clone(), self.person(db, handoff.peer())?))
    }
}

impl Summary {
    fn of(handoff: Handoff, peer: Person) -> Self {
        let Handoff { id, from, to, title: task, work, delivery, route, time, fresh: new, .. } =
            handoff;
        Self {
            id,
            verified: from.address().is_some(),
            from,
            to,
            peer,
            task,
            work,
            delivery,
            route,
            time,
            new,
        }
    }
}

impl std::ops::Deref for Status {
    type Target = Summary;

    fn deref(&self) -> &Summary {
        &self.summary
    }
}

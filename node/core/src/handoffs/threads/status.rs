//! How one handoff stands.

use std::path::PathBuf;

use hnode_keys::Address;
use hnode_protocol::{
    HandoffId, Who,
    thread::{Act, Delivery, Work},
};
use serde::Serialize;

use super::Threads;
use crate::{
    delivery::{MailThreads, Outbox, Pick},
    error::Result,
    ledger::{Claims, Events, Handoff, HandoffFiles, Handoffs, News, Questions, Route},
    people::{Names, Person},
};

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
    /// Whether it is a question that waits for this node's answer.
    #[serde(skip)]
    pub open: bool,
    /// Where its files are saved.
    pub files: Vec<PathBuf>,
    /// When it was written.
    pub time: u64,
}

impl Threads {
    /// The handoff whose id starts with `id`, as this node knows it now.
    pub fn status(&self, id: &str) -> Result<Status> {
        self.look_at(id, true)
    }

    /// [`Threads::status`]. Its news counts as reported only if `report` is set.
    pub(super) fn look_at(&self, id: &str, report: bool) -> Result<Status> {
        let (peer, thread, steps, rows, handoff) = self.store.write(|db| {
            let handoff = db.find_handoff(id)?;
            if report {
                db.report(handoff.id)?;
            }
            let (pick, mut rows) = (Pick::Thread(handoff.id), Vec::new());
            for peer in db.awaited(pick)? {
                rows.extend(db.picked(&peer, pick)?);
            }
            Ok((
                db.person(handoff.peer())?,
                db.thread(&handoff)?,
                db.steps(handoff.id)?,
                rows,
                handoff,
            ))
        })?;
        let questions = Questions::of(self.store.address(), &handoff, &thread);
        let open: Vec<_> = questions.open().map(|(_, question)| question.id).collect();
        let (summary, mut events) = (Summary::of(handoff, peer), Vec::new());
        for entry in &thread {
            let folder = self.store.received_folder(summary.id).join(entry.id.short());
            events.push(ThreadEvent {
                kind: entry.event.act,
                from: entry.author.clone(),
                text: entry.event.text.clone(),
                question: questions.number(entry),
                open: open.contains(&entry.id),
                files: self.store.save_attachments(entry.id, &entry.parts, &folder)?,
                time: entry.time,
            });
        }
        let (mail, claims) = self.store.read(|db| {
            let claim = |(address, kind): (Address, Act)| {
                Ok(Claim { from: db.person(&address.into())?, kind })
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
}

impl Summary {
    pub(super) fn of(handoff: Handoff, peer: Person) -> Self {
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

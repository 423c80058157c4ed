//! How one handoff stands.

use std::{collections::HashSet, path::PathBuf};

use hnode_keys::Address;
use hnode_protocol::{
    HandoffId, Who,
    message::Message,
    thread::{Act, Delivery, Work},
};
use serde::Serialize;

use super::Threads;
use crate::{
    delivery::{MailThreads, Outbox},
    error::Result,
    ledger::{
        Claims, Entry, Events, Handoff, HandoffFiles, Handoffs, News, Questions, Route, Waits,
        in_order,
    },
    people::{Names, Person},
    store::Db,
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
    /// Whether that is the handoff itself, an event or a failure, and not only a receipt.
    #[serde(skip)]
    pub marked: bool,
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
    /// Whether one of them has expired, bounced or been refused. Sending it again tries anew.
    pub undelivered: bool,
    /// Why that is, or why the last try at delivery failed, or why a file of the thread is missing.
    pub problem: Option<String>,
    /// The words in which a mail server took the thread's latest mail.
    pub accepted: Option<String>,
    /// The `.eml` file that it was written to instead, for the owner to send.
    pub file: Option<PathBuf>,
    /// Those who say that they are this mail's recipient.
    pub claims: Vec<Claim>,
    /// The number of its last change.
    #[serde(skip)]
    commit: u64,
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
    #[serde(skip)]
    id: HandoffId,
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
    /// The handoff whose id starts with `id`, as this node knows it now. The caller shows all of its
    /// thread, which therefore counts as seen.
    pub fn status(&self, id: &str) -> Result<Status> {
        let status = self.look_at(id)?;
        self.mark_shown(&status, &status.events).map(|()| status)
    }

    /// Counts `events` of a thread as seen, and its news as reported if no others are unseen.
    pub fn mark_shown(&self, status: &Status, events: &[ThreadEvent]) -> Result<()> {
        let shown: Vec<_> = events.iter().map(|event| event.id).collect();
        self.store.write(|db| {
            db.mark_shown(status.id, &shown, status.undelivered)?;
            report_if_shown(db, status)
        })
    }

    /// How a handoff stands, for a caller that shows its state and none of its thread.
    pub(in crate::handoffs) fn standing(&self, id: HandoffId) -> Result<Status> {
        let status = self.look_at(&id.to_string())?;
        self.store.write(|db| report_if_shown(db, &status)).map(|()| status)
    }

    /// [`Threads::status`], which counts nothing as seen.
    pub fn look_at(&self, id: &str) -> Result<Status> {
        let (handoff, arrived, rows, mut status) = self.store.read(|db| {
            let handoff = db.find_handoff(id)?;
            let claim = |(address, kind): (Address, Act)| {
                Ok(Claim { from: db.person(&address.into())?, kind })
            };
            let (mail, rows) =
                (db.mail_thread(handoff.id)?.unwrap_or_default(), db.unconfirmed(handoff.id)?);
            let status = Status {
                summary: Summary::of(handoff.clone(), db.person(handoff.peer())?),
                events: Vec::new(),
                steps: db.steps(handoff.id)?,
                queued: rows.iter().any(|row| row.delivery == Delivery::Queued),
                undelivered: rows.iter().any(|row| row.failed.is_some()),
                problem: None,
                accepted: mail.accepted,
                file: mail.file.map(|file| self.store.moved_here(file, &db.home.join("mail"))),
                claims: db.claims(handoff.id)?.into_iter().map(claim).collect::<Result<_>>()?,
                commit: db.changed(handoff.id)?,
            };
            let arrived = db.arrived(&handoff)?;
            Ok((handoff, arrived, rows, status))
        })?;
        let questions = Questions::of(self.store.address(), &handoff, &arrived);
        let open: HashSet<_> = questions.open().map(|(_, question)| question.id).collect();
        let (numbers, received, mut lost) =
            (questions.numbers(), self.store.received_folder(handoff.id), None);
        for Entry { id, author, event, parts, time } in in_order(arrived) {
            let folder = received.join(id.short());
            status.events.push(ThreadEvent {
                id,
                kind: event.act,
                from: author,
                text: event.text,
                question: numbers.get(&id).copied(),
                open: open.contains(&id),
                files: self.store.save_attachments(id, &parts, &folder, |it| lost = Some(it))?,
                time,
            });
        }
        let mut failures = Vec::new();
        for (row, why) in rows.iter().filter_map(|row| Some((row, row.failed.as_ref()?))) {
            let failure = match row.content() {
                Some(Message::Event(event)) => {
                    format!("your \"{}\" was not confirmed: {why}", event.act)
                }
                _ => why.clone(),
            };
            if !failures.contains(&failure) {
                failures.push(failure);
            }
        }
        let failed = (!failures.is_empty()).then(|| failures.join("; "));
        let delayed = rows.into_iter().find_map(|row| row.problem);
        status.problem = failed.or(delayed).or(lost.map(|error| self.store.words(error)));
        Ok(status)
    }
}

/// What came after `status` was read is still news.
fn report_if_shown(db: &Db, status: &Status) -> Result<()> {
    let is_shown = !db.has_unseen(status.id)? && db.changed(status.id)? == status.commit;
    if is_shown { db.report(status.id) } else { Ok(()) }
}

impl Summary {
    pub(super) fn of(handoff: Handoff, peer: Person) -> Self {
        let (new, marked) = (handoff.fresh != 0, handoff.has_new_words());
        let Handoff { id, from, to, title: task, work, delivery, route, time, .. } = handoff;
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
            marked,
        }
    }
}

impl std::ops::Deref for Status {
    type Target = Summary;

    fn deref(&self) -> &Summary {
        &self.summary
    }
}

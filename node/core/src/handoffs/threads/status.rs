//! How one handoff stands.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    path::PathBuf,
};

use hnode_keys::Address;
use hnode_protocol::{
    HandoffId, Who,
    envelope::Part,
    message::{ATTACHMENT, Message},
    thread::{Act, Delivery, Work},
};
use serde::Serialize;

use super::{Summary, Threads};
use crate::{
    delivery::{MailThreads, Outbox, Outgoing},
    error::{Result, Warning},
    handoffs::{
        code,
        offers::Recipient,
        onward::{self, CARRIES_CODE, Returned},
    },
    ledger::{Claims, Entry, Events, HandoffFiles, Handoffs, News, Questions, Waits, in_order},
    people::{Names, Person},
    store::Db,
    text,
};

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
    /// Whether that could help. It cannot where the other side has deleted the handoff.
    #[serde(skip)]
    pub can_resend: bool,
    /// Why that is, or why the last try at delivery failed, or why a file of the thread is missing.
    pub problem: Option<String>,
    /// The words in which a mail server took the thread's latest mail.
    pub accepted: Option<String>,
    /// The `.eml` file that it was written to instead, for the owner to send.
    pub file: Option<PathBuf>,
    /// Those who say that they are this mail's recipient.
    pub claims: Vec<Claim>,
    /// All whom this node has offered it to, if they are several.
    pub recipients: Vec<Recipient>,
    /// This node's forwards of it, and the follow-ups that have sent its result back, newest first.
    pub continued_by: Vec<HandoffId>,
    /// A forward of it that goes on, although it was withdrawn from this node or taken by another.
    #[serde(skip)]
    pub forward_to_withdraw: Option<HandoffId>,
    /// Whether the thread has words or a failure that the owner has not been shown.
    #[serde(skip)]
    pub has_unseen: bool,
    /// Whether the latest answer of this node is to no question.
    #[serde(skip)]
    answered_nothing: bool,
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
    /// In an offer of this node's to several, the one recipient that its own event went to.
    pub to: Option<Address>,
    /// Its author's words.
    pub text: String,
    /// A question's number, or that of the question that an answer is to.
    pub question: Option<usize>,
    /// Whether it is a question that waits for this node's answer.
    #[serde(skip)]
    pub open: bool,
    /// Whether it is no answer of a person's, but the sender's node confirming this node as the taker
    /// of an offer. JSON has this field only then.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub confirms: bool,
    /// Where its files are saved.
    pub files: Vec<PathBuf>,
    /// The same files, as they were signed.
    #[serde(skip)]
    pub attached: Vec<Part>,
    /// The commits and files that its author says it carries, one a line.
    pub code: String,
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
    pub(in crate::handoffs) fn progress(&self, id: HandoffId) -> Result<Status> {
        let status = self.look_at(&id.to_string())?;
        self.store.write(|db| report_if_shown(db, &status)).map(|()| status)
    }

    /// [`Threads::status`], which counts nothing as seen.
    pub fn look_at(&self, id: &str) -> Result<Status> {
        let (handoff, arrived, returned, rows, mut status) = self.store.read(|db| {
            let handoff = db.find_handoff(id)?;
            let claim = |(address, kind): (Address, Act)| {
                Ok(Claim { from: db.person(&address.into())?, kind })
            };
            let (mail, rows) =
                (db.mail_thread(handoff.id)?.unwrap_or_default(), db.unconfirmed(handoff.id)?);
            let summary = Summary::of(db, &handoff)?;
            let is_lost = handoff.work == Work::Withdrawn
                || summary.taken_by.is_some_and(|taker| taker != db.address());
            let forwards = match is_lost && !handoff.outbound {
                true => onward::forwards_of(db, &handoff)?,
                false => Vec::new(),
            };
            let status = Status {
                summary,
                forward_to_withdraw: forwards.iter().find(|it| !it.work.is_final()).map(|it| it.id),
                events: Vec::new(),
                steps: db.steps(handoff.id)?,
                queued: rows.iter().any(|row| row.delivery == Delivery::Queued),
                undelivered: rows.iter().any(|row| row.failed.is_some()),
                can_resend: rows
                    .iter()
                    .any(|row| row.failed.is_some() && !row.is_refused_for_good()),
                problem: None,
                accepted: mail.accepted,
                file: mail.file.map(|file| self.store.moved_here(file, &db.home.join("mail"))),
                claims: db.claims(handoff.id)?.into_iter().map(claim).collect::<Result<_>>()?,
                recipients: match handoff.is_our_offer() {
                    true => Recipient::all(db, &handoff, &rows)?,
                    false => Vec::new(),
                },
                continued_by: onward::continued_by(db, &handoff)?,
                has_unseen: db.has_unseen(handoff.id)?,
                answered_nothing: false,
                commit: db.changed(handoff.id)?,
            };
            let arrived = db.events_as_filed(&handoff)?;
            let has_code = arrived.iter().any(|entry| code::is_in(&entry.parts));
            let returned = if has_code { Returned::all(db, &handoff)? } else { Vec::new() };
            Ok((handoff, arrived, returned, rows, status))
        })?;
        let me = self.store.address();
        let answer = arrived.iter().rfind(|it| it.author == me && it.event.act == Act::Answer);
        status.answered_nothing = answer.is_some_and(|it| it.event.answers.is_none());
        let questions = Questions::of(me, &handoff, &arrived);
        let open: HashSet<_> = questions.open().map(|(_, question)| question.id).collect();
        let (numbers, received, mut lost) =
            (questions.numbers(), self.store.received_folder(handoff.id), None);
        // Only two parties share an order.
        let ordered = if handoff.is_our_offer() { arrived } else { in_order(arrived) };
        let latest: HashMap<_, _> =
            returned.iter().map(|it| (it.entry.author.address(), it.entry.id)).collect();
        for entry in ordered {
            let confirms = handoff.is_confirmed_by(&entry, me);
            let Entry { id, author, to, mut event, parts, time } = entry;
            let has_code = code::is_in(&parts) && returned.iter().any(|it| it.entry.id == id);
            let code = match has_code {
                true if latest.get(&author.address()) == Some(&id) => {
                    code::listing(&self.store.part_files(id, &parts), &[])
                        .unwrap_or_else(|error| self.store.words(error))
                }
                true => "A later result has replaced this code.\n".into(),
                false => String::new(),
            };
            if let Some(note) = event.text.strip_suffix(CARRIES_CODE).filter(|_| has_code) {
                event.text = note.trim_end().into();
            }
            let folder = received.join(id.short());
            status.events.push(ThreadEvent {
                id,
                kind: event.act,
                from: author,
                to,
                text: event.text,
                code,
                question: numbers.get(&id).copied(),
                open: open.contains(&id),
                confirms,
                files: self.store.save_attachments(id, &parts, &folder, |it| lost = Some(it))?,
                attached: parts.into_iter().filter(|it| it.name.starts_with(ATTACHMENT)).collect(),
                time,
            });
        }
        let failed = failures(&rows);
        let delayed = rows.into_iter().find_map(|row| row.problem);
        let problem = match handoff.is_untaken() {
            true => Recipient::problems(&status.recipients),
            false => failed.or(delayed),
        };
        status.problem = problem.or(lost.map(|error| self.store.words(error)));
        Ok(status)
    }
}

/// Why those of `rows` that have failed did so. Each reason is given once.
fn failures(rows: &[Outgoing]) -> Option<String> {
    let mut reasons = Vec::<(&String, Vec<String>)>::new();
    for why in rows.iter().filter_map(|row| row.failed.as_ref()) {
        if reasons.iter().any(|(known, _)| *known == why) {
            continue;
        }
        let act = |row: &Outgoing| match row.content() {
            Some(Message::Event(event)) => Some(format!("\"{}\"", event.act)),
            _ => None,
        };
        // If the handoff itself is among them, its events go without saying.
        let alike = rows.iter().filter(|row| row.failed.as_ref() == Some(why));
        let acts: Option<BTreeSet<_>> = alike.map(act).collect();
        reasons.push((why, acts.into_iter().flatten().collect()));
    }
    let words = reasons.into_iter().map(|(why, acts)| match acts.len() {
        0 => why.clone(),
        1 => format!("your {} was not confirmed: {why}", acts[0]),
        _ => format!("your {} were not confirmed: {why}", acts.join(" and ")),
    });
    Some(Vec::from_iter(words).join("; ")).filter(|all| !all.is_empty())
}

/// What came after `status` was read is still news.
fn report_if_shown(db: &Db, status: &Status) -> Result<()> {
    let is_shown = !db.has_unseen(status.id)? && db.changed(status.id)? == status.commit;
    if is_shown { db.report(status.id) } else { Ok(()) }
}

impl Status {
    /// Who `party` is, if it is one of several recipients.
    pub fn recipient(&self, party: &Who) -> Option<&Person> {
        self.recipients.iter().map(|it| &it.person).find(|it| it.address == *party)
    }

    /// Whom the latest answer of this node is for, in an offer that it made to several.
    pub fn answered(&self) -> Option<String> {
        let is_ours = |it: &&ThreadEvent| it.kind == Act::Answer && it.from == self.from;
        let answer = self.events.iter().rfind(is_ours).filter(|_| !self.recipients.is_empty())?;
        Some(match answer.to.and_then(|to| self.recipient(&to.into())) {
            Some(to) => format!("{} alone", text::line(&to.name_or_address())),
            None if self.work == Work::Declined => "all recipients".into(),
            None => "all who have not declined".into(),
        })
    }

    /// For whoever has just answered: a warning, if no question was open.
    pub(in crate::handoffs) fn stray_answer(&self) -> Option<Warning> {
        let peer = || text::line(&self.peer.name_or_address());
        self.answered_nothing.then(|| Warning::NoOpenQuestion(self.answered().unwrap_or_else(peer)))
    }

    /// The recipients of an offer to several, under the words for where each stands.
    pub fn by_state(&self) -> BTreeMap<&'static str, Vec<&Person>> {
        let mut states = BTreeMap::<_, Vec<_>>::new();
        for it in &self.recipients {
            states.entry(it.state(self.taken_by)).or_default().push(&it.person);
        }
        states
    }
}

impl std::ops::Deref for Status {
    type Target = Summary;

    fn deref(&self) -> &Summary {
        &self.summary
    }
}

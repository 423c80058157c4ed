//! Adding to a handoff's thread.

use std::path::PathBuf;

use hnode_protocol::{
    HandoffId,
    limits::MAX_EVENT_TEXT,
    message::Message,
    thread::{Act, Delivery, Event},
    trust::Standing,
};

use super::{Node, attachments::scan_part, status::Status};
use crate::{
    audit::Scanner,
    error::{Error, Result},
    store::{
        Db,
        handoffs::{Entry, Handoff},
        now,
        outbox::Outgoing,
    },
};

/// What to add to a thread.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Say {
    /// What it does.
    pub act: Act,
    /// The question, answer, note or reason.
    pub text: String,
    /// The number of the question that is answered. The default is the oldest open one.
    pub question: Option<usize>,
    /// Files that go with it.
    pub attach: Vec<PathBuf>,
}

impl Say {
    /// An act with its text, which may be empty.
    pub fn new(act: Act, text: &str) -> Self {
        Self { act, text: text.trim().into(), question: None, attach: Vec::new() }
    }
}

impl Node {
    /// Signs an event in the thread of the handoff `id`, and tries to deliver it.
    pub async fn say(&self, id: &str, say: Say) -> Result<Status> {
        let id = id.to_owned();
        let id = self.blocking(move |node| node.record(&id, &say)).await?;
        self.dispatch(id).await
    }

    /// Commits an event to the thread and to the outbox.
    pub(crate) fn record(&self, id: &str, say: &Say) -> Result<HandoffId> {
        let handoff = self.store().read(|db| db.find_handoff(id))?;
        if handoff.is_local() {
            // Its status must pass the task list's rules.
            return Err(Error::new("not_permitted", "this is a local task, which has no thread")
                .next(format!("hnode task set {} <status> \"<note>\"", handoff.id.short())));
        } else if say.text.len() > MAX_EVENT_TEXT {
            return Err(Error::new(
                "too_large",
                "a message in a thread takes at most 32 KiB; attach a longer text as a file",
            ));
        } else if say.text.is_empty() && matches!(say.act, Act::Question | Act::Answer) {
            return Err(Error::new("empty", format!("the {} has no text", say.act)));
        }
        let audit = Scanner::from_env();
        let (mut findings, mut blobs) = (audit.scan("the text", &say.text), Vec::new());
        for (name, path) in self.attachments(&say.attach)? {
            let blob = self.store().blob_from(&name, &path)?;
            findings.extend(scan_part(&audit, &name, blob.file.path())?.findings);
            blobs.push(blob);
        }
        if !findings.is_empty() {
            return Err(crate::error::refusal(&findings));
        }
        // A bare accept is what opening a handoff sends, and carries nothing of the owner's.
        if say.act != Act::Accept || !say.text.is_empty() || !blobs.is_empty() {
            self.consent(|| {
                let files = say.attach.iter().map(|path| format!("\nWith: {}", path.display()));
                format!(
                    "send \"{}\" to {}:\n{}{}",
                    say.act,
                    handoff.peer(),
                    say.text,
                    files.collect::<String>()
                )
            })?;
        }
        let mut row = Outgoing {
            handoff: Some(handoff.id),
            ..Outgoing::new(handoff.peer().clone(), &Message::Offer, now())
        };
        let owner = HandoffId::of(self.address(), row.message);
        row.parts = self.store().keep_blobs(owner, blobs)?;
        let recorded = self.store().write(|db| {
            let handoff = db.find_handoff(id)?;
            let Some(event) = self.event(db, &handoff, say)? else { return Ok(()) };
            self.courier.acknowledge(db, &handoff, Delivery::Read)?;
            (row.kind, row.body) = Message::Event(event.clone()).encode();
            let addressee = self.courier.addressee(db, &handoff, &event)?;
            db.add_event(
                &Entry {
                    id: owner,
                    author: self.address().into(),
                    event,
                    parts: row.parts.clone(),
                    time: row.time,
                },
                false,
                false,
            )?;
            // What is withdrawn before it left stays here.
            let stays = say.act == Act::Withdraw && db.cancel(handoff.id, handoff.message)?;
            match addressee.filter(|to| !stays && *to != self.address()) {
                Some(peer) => self.courier.enqueue(db, &Outgoing { peer, ..row.clone() }),
                None => Ok(()),
            }
        });
        recorded.inspect_err(|_| self.store().drop_blobs(owner, &row.parts)).map(|()| handoff.id)
    }

    /// The event for `say`, or `None` if the thread says that already.
    fn event(&self, db: &Db, handoff: &Handoff, say: &Say) -> Result<Option<Event>> {
        let refuse = |code, why: String| {
            Err(Error::new(code, why).next(format!("hnode status {}", handoff.id.short())))
        };
        if !handoff.allows(&self.address().into(), say.act) {
            let party = if say.act == Act::Withdraw { "sender" } else { "recipient" };
            return refuse(
                "not_permitted",
                format!("only a handoff's {party} can send \"{}\"", say.act),
            );
        }
        if let Some(peer) = handoff.peer().address()
            && db.standing(peer)? == Standing::Blocked
        {
            return Err(Error::new(
                "blocked",
                format!("you have blocked {peer}, and nothing is sent there"),
            )
            .next(format!("hnode trust remove {peer}")));
        }
        match say.act.leads_to() {
            Some(work) if work == handoff.work && say.text.is_empty() && say.attach.is_empty() => {
                return Ok(None);
            }
            Some(work) if handoff.work.is_final() && work < handoff.work => {
                return refuse("ended", format!("this handoff is {} already", handoff.work));
            }
            _ => {}
        }
        let thread = db.thread(handoff)?;
        let mut answers = None;
        if say.act == Act::Answer {
            let own = handoff.inbound && handoff.outbound;
            let questions =
                (1..).zip(thread.iter().filter(|entry| entry.event.act == Act::Question));
            let mut theirs =
                questions.filter(|(_, question)| own || question.author != self.address());
            let answered = |counter| {
                thread.iter().any(|entry| {
                    entry.author == self.address() && entry.event.answers == Some(counter)
                })
            };
            let question = theirs.find(|(number, question)| {
                say.question.map_or(!answered(question.event.counter), |asked| asked == *number)
            });
            answers = question.map(|(_, question)| question.event.counter);
            if let (Some(number), None) = (say.question, answers) {
                return refuse(
                    "not_found",
                    format!("the other side has asked no question {number}"),
                );
            }
        }
        let counter = thread.last().map_or(0, |last| last.event.counter).saturating_add(1);
        Ok(Some(Event {
            handoff: handoff.id,
            counter,
            act: say.act,
            text: say.text.clone(),
            answers,
        }))
    }
}

//! Adding to a handoff's thread.

use std::path::PathBuf;

use hnode_keys::Address;
use hnode_protocol::{
    HandoffId, MessageId,
    envelope::Part,
    limits::MAX_EVENT_TEXT,
    message::Message,
    thread::{Act, Delivery, Event, Work},
    trust::Standing,
};

use super::{Threads, status::Status};
use crate::{
    delivery::{
        Admission, Carried, Cleared, Content, Gate, Offering, Outbox, Outgoing, Post, Undelivered,
    },
    error::{HandoffError, Result, TooLarge},
    handoffs::{attachments::attachments, offers::refuse_if_lost},
    ledger::{Arrivals, Entry, Events, Handoff, Handoffs, Questions},
    os::blocking::Blocking,
    people::Names,
    store::{Blob, Db},
    trust::Standings,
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

impl Threads {
    /// Signs an event in the thread of the handoff `id`, and tries to deliver it.
    pub async fn say(&self, id: &str, say: Say) -> Result<Status> {
        if say.act == Act::Accept {
            self.hear_verdict(&self.find(id).await?).await?;
        }
        let id = id.to_owned();
        let id = self.blocking(move |threads| threads.record(&id, &say)).await?;
        self.dispatch(id).await
    }

    /// Before an offer to several is accepted, fetches any word that someone else has it.
    pub(in crate::handoffs) async fn hear_verdict(&self, handoff: &Handoff) -> Result<()> {
        if handoff.inbound && handoff.work == Work::Offered && handoff.offered_to().is_some() {
            self.courier.drain_all().await?;
        }
        Ok(())
    }

    /// Commits an event to the thread and to the outbox.
    pub(in crate::handoffs) fn record(&self, id: &str, say: &Say) -> Result<HandoffId> {
        let handoff = self.store.read(|db| db.find_handoff(id))?;
        if handoff.is_local() {
            // Its status must pass the task list's rules.
            return Err(HandoffError::NoThread(handoff.id).into());
        } else if say.text.len() > MAX_EVENT_TEXT {
            return Err(TooLarge::Event.into());
        } else if say.text.is_empty() && matches!(say.act, Act::Question | Act::Answer) {
            return Err(HandoffError::NoText(say.act).into());
        }
        let attached = attachments(&self.store, &say.attach)?;
        let blobs = attached.iter().map(|(name, path)| self.store.blob_from(name, path));
        let blobs: Vec<_> = blobs.collect::<Result<_>>()?;
        let files = blobs.iter().map(Carried::of).collect();
        let folders = self.folders(handoff.id)?;
        let content = Content { text: ("the text", &say.text), brief: None, files };
        let cleared = Gate::new(&self.store, &folders)?.pass(content)?;
        // A bare accept is what opening a handoff sends, and carries nothing of the owner's.
        if say.act != Act::Accept || !say.text.is_empty() || !blobs.is_empty() {
            let files: String =
                say.attach.iter().map(|path| format!("\nWith: {}", path.display())).collect();
            let to = self.store.read(|db| {
                let event = handoff.is_our_offer().then(|| self.event(db, &handoff, say));
                let only = event.transpose()?.flatten().and_then(|(.., only)| only);
                Ok(db.person(&only.map_or(handoff.peer().clone(), Into::into))?.short_label())
            })?;
            self.store.consent(&format!("send \"{}\" to {to}:\n{}{files}", say.act, say.text))?;
        }
        self.commit(handoff.id, say, MessageId::random(), blobs, &cleared, |_| Ok(()))
            .map(|()| handoff.id)
    }

    /// Commits `say` as the message `message`, together with what `also` writes. Its text and its
    /// `blobs` are what was `cleared` and approved.
    pub(in crate::handoffs) fn commit(
        &self,
        id: HandoffId,
        say: &Say,
        message: MessageId,
        blobs: Vec<Blob>,
        cleared: &Cleared,
        also: impl FnOnce(&Db) -> Result<()>,
    ) -> Result<()> {
        let owner = HandoffId::of(self.store.address(), message);
        let parts = self.store.keep_blobs(owner, blobs)?;
        let recorded = self.store.write(|db| {
            let handoff = db.find_handoff(&id.to_string())?;
            let blank = Outgoing::new(handoff.peer().clone(), &Message::Offer, db.now());
            let mut row = Outgoing { message, handoff: Some(id), parts: parts.clone(), ..blank };
            also(db)?;
            db.follow(id, db.session.as_deref())?;
            let event = self.event(db, &handoff, say)?;
            let mut repeats = false;
            for earlier in db.undelivered(handoff.id)? {
                if event
                    .as_ref()
                    .is_some_and(|(event, ..)| is_repeated(&earlier, event, &row.parts))
                {
                    repeats = true;
                } else if say.act == Act::Withdraw && event.is_some() {
                    db.dequeue(earlier.message)?;
                }
            }
            // What is said now follows what was said before, so that goes again too.
            db.resend(handoff.id)?;
            let Some((event, sent, to)) = event.filter(|_| !repeats) else { return Ok(false) };
            db.acknowledge(&handoff, Delivery::Read)?;
            (row.kind, row.body) = Message::Event(sent).encode();
            let addressee = self.courier.addressee(db, &handoff, &event)?;
            let (author, parts) = (self.store.address().into(), row.parts.clone());
            db.add_event(
                &Entry { id: owner, author, to, event, parts, time: row.time },
                false,
                false,
            )?;
            if handoff.is_our_offer() {
                return db.post_in_offer(&handoff, &cleared.letter(row.clone()), to).map(|()| true);
            }
            // What is withdrawn before it left stays here.
            let stays = say.act == Act::Withdraw && db.cancel(handoff.id, handoff.message)?;
            if let Some(peer) = addressee.filter(|to| !stays && *to != self.store.address()) {
                db.set_message(row.message)?;
                db.post(&cleared.letter(Outgoing { peer, ..row.clone() }))?;
            }
            Ok(true)
        });
        if !matches!(recorded, Ok(true)) {
            self.store.drop_blobs(owner, &parts);
        }
        recorded.map(drop)
    }

    /// The event for `say` as it is kept and as it is sent, or `None` if the thread says that already.
    /// In an offer of ours to several, it may be for one of them alone.
    pub(in crate::handoffs) fn event(
        &self,
        db: &Db,
        handoff: &Handoff,
        say: &Say,
    ) -> Result<Option<(Event, Event, Option<Address>)>> {
        let id = handoff.id;
        if !handoff.allows(&self.store.address().into(), say.act) {
            return Err(HandoffError::OtherSidesAct { id, act: say.act }.into());
        }
        if let Some(peer) = handoff.peer().address()
            && db.standing(peer)? == Standing::Blocked
        {
            return Err(HandoffError::PeerBlocked(peer).into());
        }
        match say.act.leads_to() {
            Some(work) if work == handoff.work && say.text.is_empty() && say.attach.is_empty() => {
                return Ok(None);
            }
            Some(work) if handoff.work.is_final() && work < handoff.work => {
                refuse_if_lost(db, handoff)?;
                return Err(HandoffError::Ended(id, handoff.work).into());
            }
            _ => {}
        }
        let thread = if say.act == Act::Answer { db.events_as_filed(handoff)? } else { Vec::new() };
        let questions = Questions::of(db.address(), handoff, &thread);
        let question = match (say.act, say.question) {
            (Act::Answer, None) => match (questions.open().next(), questions.unanswered().next()) {
                (None, Some((number, _))) => {
                    return Err(HandoffError::AskedByAnother(id, number).into());
                }
                (open, _) => open,
            },
            (Act::Answer, Some(asked)) => {
                let found = questions.put_to_us().find(|(number, _)| *number == asked);
                Some(found.ok_or(HandoffError::NoSuchQuestion(id, asked))?)
            }
            _ => None,
        };
        let event = Event {
            handoff: handoff.id,
            counter: handoff.own_counter(db.last_counter(id)?, say.act, db.now()),
            act: say.act,
            text: say.text.clone(),
            answers: question.map(|(_, question)| question.event.counter),
        };
        let asked = question.map(|(_, question)| question);
        let answers = event.answers.filter(|_| !asked.is_some_and(|it| questions.is_ambiguous(it)));
        let to =
            asked.map_or(&handoff.to, |it| &it.author).address().filter(|_| handoff.is_our_offer());
        Ok(Some((event.clone(), Event { answers, ..event }, to)))
    }
}

/// Whether `event` with `parts` says just what the message `earlier` does.
fn is_repeated(earlier: &Outgoing, event: &Event, parts: &[Part]) -> bool {
    let Some(Message::Event(said)) = earlier.content() else { return false };
    (said.act, &said.text, &earlier.parts[..]) == (event.act, &event.text, parts)
        && event.answers.is_none_or(|question| said.answers == Some(question))
}

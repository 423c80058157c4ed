//! Sending what is in the outbox by mail.

use std::{fs::File, path::Path, sync::Arc};

use hnode_protocol::{
    HandoffId, Hash, MessageId, Who,
    message::Message,
    thread::{Act, Delivery, Event},
};

use super::{
    account::Account,
    outage::{Outage, kept_waiting},
    submit::Unsent,
    threads::{MailThread, MailThreads},
};
use crate::{
    delivery::{
        Courier,
        outbox::{Outbox, Outgoing, Pick},
        peers::Peers,
        undelivered::Undelivered,
    },
    error::{Error, MailError, Result, Warning},
    ledger::{Events, Handoff, Handoffs, Route},
    os::{blocking::Blocking, files},
    store::Db,
};

/// The shortest and the longest pause between tries, in seconds. Providers lock an account that fails often.
const PAUSES: (u64, u64) = (60, 3600);

/// Makes mail programs open a file as a draft to send, not as a mail that came.
pub(in crate::delivery::routes) const UNSENT: &[u8] = b"X-Unsent: 1\r\n";

impl Courier {
    /// Where an event of ours goes. With no way to its reader, it is only recorded here.
    pub fn addressee(&self, db: &Db, handoff: &Handoff, event: &Event) -> Result<Option<Who>> {
        let peer = handoff.peer().clone();
        let Some(thread) = db.mail_thread(handoff.id)? else { return Ok(Some(peer)) };
        let asked_by_mail = db.thread(handoff)?.iter().any(|entry| {
            entry.author.address().is_none() && Some(entry.event.counter) == event.answers
        });
        if let Some(address) = peer.address().filter(|_| !asked_by_mail) {
            let known = db.peer(address)?;
            let relayed =
                known.relay.is_some() || known.card.is_some_and(|card| !card.relays.is_empty());
            if relayed || known.direct.is_some() || thread.correspondent.is_none() {
                return Ok(Some(peer));
            }
        }
        // Opening a mail accepts it, and that alone must not write to a person or leave a file to send.
        let silent = event.act == Act::Accept
            && (peer.address().is_none() || Account::of(db).carrier().is_none());
        match thread.correspondent {
            None if !silent && matches!(event.act, Act::Question | Act::Answer) => {
                Err(MailError::NoCorrespondent.into())
            }
            to => Ok(to.filter(|_| !silent)),
        }
    }

    /// Mails the picked messages for `to`, and returns why any are still here. A final refusal is
    /// an error to whoever asked for this very thread.
    pub(in crate::delivery) async fn flush_mail(
        &self,
        to: Who,
        pick: Pick,
    ) -> Result<Option<Warning>> {
        // One for each reader, so that a mail that keeps failing never takes another's turn.
        let name = format!("mail-{}", Hash::of(to.to_string().as_bytes()));
        let Some(lease) = self.lease(&name, pick).await?.map(Arc::new) else { return Ok(None) };
        let (mut delay, mut refusal) = (None::<Warning>, None);
        for row in self.store.read_async(move |db| db.picked(&to, pick)).await? {
            // After one failure for now, the rest wait too.
            let why = match &delay {
                Some(why) => why,
                None => match self.submit(&row, pick, lease.clone()).await {
                    Ok(()) => {
                        // An earlier message that is refused again must not read as this one's fate.
                        refusal = None;
                        continue;
                    }
                    Err(Unsent::ForNow(error)) => delay.insert(error.into()),
                    Err(Unsent::ForGood(error)) => {
                        refusal =
                            Some(self.store.write_async(move |db| shelve(db, row, error)).await?);
                        continue;
                    }
                },
            };
            let row = Outgoing { problem: Some((self.store.explain)(why)), ..row };
            let now = self.store.now();
            let due = now + (now.saturating_sub(row.time) / 4).clamp(PAUSES.0, PAUSES.1);
            self.store.write_async(move |db| db.postpone_until(&row, due, true)).await?;
        }
        match refusal {
            Some(refusal) if matches!(pick, Pick::Thread(_)) => Err(refusal),
            refusal => Ok(refusal.map(Warning::Failed).or(delay)),
        }
    }

    /// Writes a message as an `.eml` file, for its owner to send.
    pub fn mail_to_file(&self, row: &Outgoing, path: &Path) -> Result<()> {
        let mail = self.compose(row)?;
        files::write(path, &[UNSENT, &mail.bytes].concat())?;
        self.mailed(
            row.message,
            mail.handoff,
            MailThread { accepted: None, file: Some(std::path::absolute(path)?), ..mail.thread },
        )
    }

    /// A mail's reader cannot tell a duplicate, so `lease` is held until the outcome is on disk, even
    /// if this future is dropped.
    async fn submit(&self, row: &Outgoing, pick: Pick, lease: Arc<File>) -> Result<(), Unsent> {
        let (copy, message) = (row.clone(), row.message);
        let prepared = self.blocking(move |courier| {
            let (store, account) = (&courier.store, Account::of(&courier.store));
            store.check_blobs(HandoffId::of(store.address(), message), &copy.parts)?;
            let Some(carrier) = account.carrier() else {
                let name = format!("{}.eml", HandoffId::of(store.address(), message).short());
                let path = files::folder(store.home.join("mail"))?.join(name);
                return courier.mail_to_file(&copy, &path).map(|()| None);
            };
            // Whoever sends this very thread has chosen to wait.
            if !matches!(pick, Pick::Thread(_)) {
                store.read(|db| Outage::check(db, carrier))?;
            }
            let mail = courier.compose(&copy)?;
            Ok(store.write(|db| db.begin(message, None))?.then_some((account, mail, lease)))
        });
        let Some((account, mail, lease)) = prepared.await? else { return Ok(()) };
        let outcome = account.submit(&mail.to.email, mail.bytes).await;
        let recorded = self.blocking(move |courier| {
            let (_lease, store) = (lease, &courier.store);
            match &outcome {
                Ok(words) => {
                    let accepted = Some(words.clone());
                    let sent = MailThread { accepted, file: None, ..mail.thread };
                    courier.mailed(message, mail.handoff, sent)?;
                }
                // A connection may break after the server took the mail. Any other failure is a clear no.
                Err(Error::Mail(MailError::Interrupted { .. } | MailError::SendmailTimedOut)) => {}
                Err(_) => store.write(|db| db.unbegin(message))?,
            }
            let silence =
                outcome.as_ref().err().filter(|it| kept_waiting(it)).map(Error::to_string);
            store.write(|db| Outage::note(db, account.carrier().unwrap_or_default(), silence))?;
            outcome.map(drop)
        });
        Ok(recorded.await?)
    }

    fn mailed(&self, message: MessageId, handoff: HandoffId, sent: MailThread) -> Result<()> {
        self.store.write(|db| {
            db.update_mail_thread(handoff, sent.clone(), |thread| {
                thread.follow(sent.mails.last().map(String::as_str));
                (thread.accepted, thread.file) = (sent.accepted, sent.file);
            })?;
            has_left(db, message)
        })
    }
}

/// No receipt comes by mail, so a message leaves the outbox once a server or a file has it.
pub(super) fn has_left(db: &Db, message: MessageId) -> Result<()> {
    let id = HandoffId::of(db.address(), message);
    db.unexpire(id)?;
    db.advance(id, Delivery::Stored, Some(Route::Email))?;
    db.dequeue(message)
}

/// Stops trying a refused message until its owner sends it again.
fn shelve(db: &Db, row: Outgoing, error: Error) -> Result<Error> {
    db.give_up(&row, &error.to_string())?;
    let (handoff, source) = (row.handoff.map(|id| id.short()).unwrap_or_default(), Box::new(error));
    Ok(match row.content() {
        Some(Message::Offer) => MailError::OfferKept { handoff, to: row.peer, source }.into(),
        _ => MailError::EventUnsent { handoff, source }.into(),
    })
}

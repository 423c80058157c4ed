//! Turning what is in the outbox into mails, and sending them.

use std::{
    fs::{self, File},
    path::Path,
};

use hnode_protocol::{
    HandoffId, Who,
    brief::{Brief, Head},
    envelope,
    message::{ATTACHMENT, BRIEF_PART, Message},
    thread::{Act, Delivery, Event},
};
use lettre::message::Mailbox;

use super::{ID_PREFIX, MAX_CONTENT_BYTES, compose::Letter, submit::Unsent};
use crate::{
    audit::Scanner,
    delivery::Courier,
    error::{At, Error, Result},
    store::{
        Db, files,
        handoffs::{Handoff, Route},
        mail::MailThread,
        now,
        outbox::{Outgoing, Pick},
    },
    text,
};

/// The shortest and the longest pause between tries, in seconds. Providers lock an account that fails often.
const PAUSES: (u64, u64) = (60, 3600);

/// Makes mail programs open a file as a draft to send, not as a mail that came.
const UNSENT: &[u8] = b"X-Unsent: 1\r\n";

const HELP: &str = "To continue with an AI: save this mail as a file and run `hnode open FILE`, or paste the text above into any assistant.\n\
                    To just reply: answer this mail as you would any other.";

/// A finished mail, and the thread as it is with that mail in it.
struct Composed {
    bytes: Vec<u8>,
    to: Mailbox,
    handoff: HandoffId,
    thread: MailThread,
}

/// Fails if `row` goes by mail, and no mail could carry it.
pub(crate) fn check_mailable(row: &Outgoing) -> Result<()> {
    if row.peer.address().is_some() {
        return Ok(());
    }
    let size: u64 = row.parts.iter().map(|part| part.size).sum();
    if size > MAX_CONTENT_BYTES {
        return Err(Error::new(
            "too_large",
            format!(
                "this comes to {}; a mail takes at most {}",
                text::size(size),
                text::size(MAX_CONTENT_BYTES)
            ),
        ));
    }
    recipient(row).map(drop)
}

fn recipient(row: &Outgoing) -> Result<Mailbox> {
    let bad = |_| Error::new("bad_address", format!("{} is not a mail address", row.peer));
    Ok(Mailbox::new(None, row.peer.to_string().parse().map_err(bad)?))
}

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
            && (peer.address().is_none() || self.config.email.carrier().is_none());
        match thread.correspondent {
            None if !silent && matches!(event.act, Act::Question | Act::Answer) => Err(Error::new(
                "no_route",
                "this handoff came from a file that names no sender, so there is nobody to write to",
            )),
            to => Ok(to.filter(|_| !silent)),
        }
    }

    /// Mails the picked messages for `to`, and returns why any are still here. A final refusal is
    /// an error to whoever asked for this very thread.
    pub(in crate::delivery) async fn flush_mail(
        &self,
        to: &Who,
        pick: Pick,
    ) -> Result<Option<String>> {
        let _lease = match pick {
            Pick::Thread(_) => files::await_lock(self.store.home(), "mail").await?,
            _ => match files::try_lock(self.store.home(), "mail")? {
                Some(lease) => lease,
                None => return Ok(None),
            },
        };
        let (mut delay, mut refusal) = (None::<Error>, None);
        for row in self.store.read(|db| db.picked(to, pick, now()))? {
            let unsent = match &delay {
                Some(error) => Unsent::ForNow(error.clone()),
                None => match self.post(&row).await {
                    Ok(()) => continue,
                    Err(unsent) => unsent,
                },
            };
            let (Unsent::ForNow(error) | Unsent::ForGood(error)) = &unsent;
            let row = Outgoing { problem: Some(error.message.clone()), ..row };
            match unsent {
                Unsent::ForNow(error) => {
                    let pause = (now().saturating_sub(row.time) / 4).clamp(PAUSES.0, PAUSES.1);
                    self.store.write(|db| db.postpone(&row, now() + pause, true))?;
                    delay = Some(error);
                }
                Unsent::ForGood(error) => refusal = Some(self.shelve(&row, error)?),
            }
        }
        match refusal {
            Some(refusal) if matches!(pick, Pick::Thread(_)) => Err(refusal),
            refusal => Ok(refusal.or(delay).map(|error| error.message)),
        }
    }

    /// Writes a message as an `.eml` file, for its owner to send.
    pub fn mail_to_file(&self, row: &Outgoing, path: &Path) -> Result<()> {
        let mail = self.compose(row)?;
        files::write(path, &[UNSENT, &mail.bytes].concat())?;
        self.mailed(
            row,
            mail.handoff,
            MailThread { accepted: None, file: Some(std::path::absolute(path)?), ..mail.thread },
        )
    }

    async fn post(&self, row: &Outgoing) -> Result<(), Unsent> {
        let copy = row.clone();
        if self.config.email.carrier().is_none() {
            let name = format!("{}.eml", HandoffId::of(self.me.address(), row.message).short());
            let path = files::folder(self.store.home().join("mail"))?.join(name);
            return Ok(self.blocking(move |courier| courier.mail_to_file(&copy, &path)).await?);
        }
        let mail = self.blocking(move |courier| courier.compose(&copy)).await?;
        if !self.store.write(|db| db.begin(row.message, None))? {
            return Ok(());
        }
        match self.config.email.submit(&mail.to.email, mail.bytes).await {
            Ok(words) => Ok(self.mailed(
                row,
                mail.handoff,
                MailThread { accepted: Some(words), file: None, ..mail.thread },
            )?),
            // A connection may break after the server took the mail. Any other failure is a clear no.
            Err(Unsent::ForNow(error)) if error.code == "mail_interrupted" => Err(error.into()),
            Err(unsent) => self
                .store
                .write(|db| db.unbegin(row.message))
                .map_or_else(|error| Err(error.into()), |()| Err(unsent)),
        }
    }

    /// No receipt comes by mail, so a message leaves the outbox once a server or a file has it.
    fn mailed(&self, row: &Outgoing, handoff: HandoffId, sent: MailThread) -> Result<()> {
        self.store.write(|db| {
            db.advance(
                HandoffId::of(self.me.address(), row.message),
                Delivery::Stored,
                Some(Route::Email),
                now(),
            )?;
            db.update_mail_thread(handoff, sent.clone(), |thread| {
                thread.follow(sent.mails.last().map(String::as_str));
                (thread.accepted, thread.file) = (sent.accepted, sent.file);
            })?;
            db.dequeue(row.message)
        })
    }

    /// Stops trying a refused message by ourselves. It stays in the outbox for its owner to decide.
    fn shelve(&self, row: &Outgoing, error: Error) -> Result<Error> {
        let id = row.handoff.map(|id| id.short()).unwrap_or_default();
        if Message::decode(row.kind, &row.body) != Some(Message::Offer) {
            // It would be refused again with each later event. Its text stays in the thread.
            self.store.write(|db| db.dequeue(row.message))?;
            return Ok(Error {
                message: format!(
                    "{}. The message is recorded here, but was not sent",
                    error.message
                ),
                ..error
            }
            .next(format!("hnode status {id}")));
        }
        self.store.write(|db| db.postpone(row, row.expires, false))?;
        let message = format!(
            "{}. Handoff {id} is kept: send it again, write it to a file, or withdraw it",
            error.message
        );
        Ok(Error { message, ..error }.next(format!(
            "hnode send {} --draft {id} --yes --out handoff.eml",
            text::quote(&row.peer)
        )))
    }

    fn compose(&self, row: &Outgoing) -> Result<Composed> {
        let account = &self.config.email;
        let from = account.sender(&self.config.name)?;
        Scanner::from_env().check(
            "`from` in config.toml",
            &format!("{} {}", from.name.as_deref().unwrap_or_default(), from.email),
        )?;
        let to = recipient(row)?;
        let owner = HandoffId::of(self.me.address(), row.message);
        let handoff = row.handoff.unwrap_or(owner);
        let (mut header, thread) =
            self.store.write(|db| Ok((self.header(db, row)?, db.mail_thread(handoff)?)))?;
        let mut thread = thread.unwrap_or_else(|| MailThread {
            correspondent: Some(row.peer.clone()),
            ..MailThread::default()
        });

        let mut attached = Vec::new();
        let mut brief = Brief::default();
        for part in &row.parts {
            let path = self.store.blob_path(owner, part);
            match part.name.strip_prefix(ATTACHMENT) {
                Some(name) => attached.push((name.to_owned(), fs::read(&path).at(&path)?)),
                None if part.name == BRIEF_PART => {
                    brief = Brief::parse(&fs::read(&path).at(&path)?)?
                }
                None => {}
            }
        }
        // A server may replace a mail's own id, but leaves this one, and replies repeat it.
        let mut references = vec![format!("{ID_PREFIX}{handoff}@hnode.invalid")];
        let (subject, text) =
            if let Some(Message::Event(event)) = Message::decode(row.kind, &row.body) {
                references.extend(thread.mails.iter().cloned());
                (format!("Re: {}", thread.subject), event_text(&event))
            } else {
                // Signed, since a forwarded mail's own sender is the forwarder.
                header.body = account.reply_address().unwrap_or_default().into_bytes();
                thread.subject = format!("[hnode] {}", brief.title());
                let sender = format!("{} {}", self.config.name, self.me.address());
                let head = Head {
                    from: sender.trim().into(),
                    to: row.peer.to_string(),
                    date: text::date(row.time),
                    id: handoff.short(),
                };
                attached.extend(
                    Some(brief.excerpt())
                        .filter(|excerpt| !excerpt.is_empty())
                        .map(|excerpt| ("excerpt.md".to_owned(), excerpt.into_bytes())),
                );
                (thread.subject.clone(), format!("{}\n\n{HELP}", brief.page(&head).trim_end()))
            };
        let mut bundle = Vec::new();
        envelope::sign(
            &self.me,
            &header,
            |part| File::open(self.store.blob_path(owner, part)),
            &mut bundle,
        )?;
        // The same at every try, so that a mailbox shows a repeated mail once.
        let message_id = format!("{ID_PREFIX}{handoff}.{}@hnode.invalid", owner.short());
        let letter = Letter {
            from: &from,
            to: &to,
            subject: &subject,
            message_id: &message_id,
            references: &references,
            text: &text,
            files: attached,
            bundle: &bundle,
        };
        let bytes = letter.format()?;
        thread.follow(Some(&message_id));
        Ok(Composed { bytes, to, handoff, thread })
    }
}

fn event_text(event: &Event) -> String {
    let news = match event.act {
        Act::Question | Act::Answer => return event.text.clone(),
        Act::Accept => "I have taken this on.",
        Act::Decline => "I will not take this on.",
        Act::NeedReview => "This is ready for your review.",
        Act::Blocked => "I cannot go on with this.",
        Act::Done => "This is done.",
        Act::Withdraw => "I withdraw this handoff.",
    };
    format!("{news}\n\n{}", event.text).trim_end().to_owned()
}

//! Taking mails in, from a file or from the account. Doing it twice has the effect of doing it once.

use std::{fs::File, io::Read, path::Path};

use hnode_protocol::{
    HandoffId, Hash, MessageId, Who,
    brief::Brief,
    envelope::{self, MAGIC},
    limits::MAX_EVENT_TEXT,
    message::{BRIEF_PART, Message},
    thread::{Act, Event},
    trust::Standing,
};

use super::{
    MAX_MAIL_BYTES,
    bounces::unbounce,
    mail_address,
    read::Mail,
    thread_of,
    threads::{MailThread, MailThreads},
};
use crate::{
    delivery::{
        Courier,
        intake::{Fate, Seen},
    },
    error::{At, BadEnvelope, BadMail, Error, Result, TooLarge},
    ledger::{Entry, Events, Handoff, Handoffs, Questions, Route, next_counter, title},
    text,
    trust::Standings,
};

impl Courier {
    /// Takes in a saved mail, a ConnectOnion bundle or a text, and returns the handoff that it is
    /// or belongs to. `None` means that the file is a sealed envelope instead.
    pub fn take_saved(&self, path: &Path) -> Result<Option<HandoffId>> {
        let mut file = File::open(path)?;
        let mut bytes = Vec::new();
        (&mut file).take(MAGIC.len() as u64 + 1).read_to_end(&mut bytes)?;
        // Notes may start with the same word, but not with a version byte after it.
        if bytes
            .strip_prefix(MAGIC)
            .is_some_and(|rest| rest.first().is_none_or(|&version| version < b'\t'))
        {
            return Ok(None);
        }
        if file.metadata().at(path)?.len() > MAX_MAIL_BYTES {
            return Err(TooLarge::IncomingMail { limit: MAX_MAIL_BYTES }.into());
        }
        file.take(MAX_MAIL_BYTES).read_to_end(&mut bytes)?;
        let mail = Mail::parse(&bytes)?;
        if let Some(id) = self.take_mail(&mail, Route::File)? {
            return Ok(Some(id));
        }
        let saved = serde_json::from_str::<serde_json::Value>(&mail.text).unwrap_or_default();
        let (brief, from) = match (mail.co_handoff()?, &mail.subject) {
            (None, None) if mail.text.trim().is_empty() => {
                return Err(BadMail::Empty.into());
            }
            // The bundle.json that `open` saves carries no signature.
            (None, _) if saved["brief"].is_object() => {
                (Brief::parse(saved["brief"].to_string().as_bytes())?, None)
            }
            (Some((brief, from)), _) => (brief, Some(from)),
            (None, Some(subject)) if !subject.is_empty() && !mail.text.starts_with("# ") => {
                (Brief::from_notes(subject, &mail.text)?, mail.from.clone())
            }
            (None, _) => (Brief::from_text(&mail.text)?, mail.from.clone()),
        };
        self.take_unsigned(&mail, &brief, from.as_deref().and_then(mail_address)).map(Some)
    }

    /// Takes in a mail's bundle, or else its text as a reply. Returns the handoff, if it has one.
    pub(super) fn take_mail(&self, mail: &Mail, route: Route) -> Result<Option<HandoffId>> {
        // A mail of hnode's is its bundle, whatever a server has added to its headers.
        let written_by_hnode = mail.message_id.as_deref().and_then(thread_of).is_some();
        // This comes first, since the bundle in a bounce is our own, and often cut short.
        if !written_by_hnode
            && mail.is_from_server()
            && let Some(id) = self.take_automatic(mail)?
        {
            return Ok(Some(id));
        }
        let bundled = mail.bundle().and_then(|bundle| {
            bundle.map(|bundle| self.take_bundle(mail, &bundle, route)).transpose()
        });
        // A reply quotes a bundle that we have, whole or not.
        if !written_by_hnode
            && !matches!(bundled, Ok(Some((_, true))))
            && !matches!(&bundled, Err(error) if !is_mails_fault(error))
        {
            if let Some(id) = self.take_automatic(mail)? {
                return Ok(Some(id));
            }
            let parents = mail.parents.iter().filter(|_| mail.automatic.is_none());
            for id in parents.filter_map(|parent| thread_of(parent)) {
                if self.take_reply(mail, id, None)? {
                    return Ok(Some(id));
                }
            }
        }
        Ok(bundled?.map(|(id, _)| id))
    }

    /// Returns the bundle's handoff, and whether the bundle was new.
    fn take_bundle(&self, mail: &Mail, bundle: &[u8], route: Route) -> Result<(HandoffId, bool)> {
        let opening = envelope::verify(bundle, self.age_limit(route))?;
        let header = opening.header().clone();
        let event = match Message::decode(header.kind, &header.body) {
            Some(Message::Offer) => None,
            Some(Message::Event(event)) => Some(event),
            _ => {
                return Err(BadEnvelope::NotForMail.into());
            }
        };
        let id =
            event.as_ref().map_or(HandoffId::of(header.from, header.id), |event| event.handoff);
        let (handoff, standing) =
            self.store.read(|db| Ok((db.handoff(id)?, db.standing(header.from)?)))?;
        if standing == Standing::Blocked {
            return Err(BadMail::Blocked.into());
        }
        if let Some(event) =
            event.as_ref().filter(|event| matches!(event.act, Act::Question | Act::Answer))
            && header.from != self.store.address()
            && handoff.as_ref().is_some_and(Handoff::is_unclaimed)
            && mail.message_id.as_deref().and_then(thread_of) == Some(id)
        {
            // From a key that we do not know yet, these words count for as much as any reply's.
            return Ok((id, self.take_reply(mail, id, Some(event.clone()))?));
        }
        if event.is_some() && handoff.is_none() && route == Route::File {
            return Err(BadMail::NoThread.into());
        }
        let fate = self.take_opening(opening, bundle.len() as u64, route)?.fate;
        if let Fate::Refuse(why) = fate {
            return Err(why.of_mail(header.from));
        }
        let new = matches!(fate, Fate::File | Fate::Hold);
        self.store.write(|db| {
            let Some(handoff) =
                db.handoff(id)?.filter(|handoff| handoff.route == Some(Route::Email))
            else {
                return Ok(());
            };
            let correspondent = str::from_utf8(&header.body)
                .ok()
                .filter(|_| event.is_none())
                .and_then(mail_address);
            let first = MailThread {
                correspondent,
                subject: format!("[hnode] {}", text::line(&handoff.title)),
                ..MailThread::default()
            };
            db.update_mail_thread(id, first, |thread| {
                thread.follow(mail.message_id.as_deref().filter(|_| new))
            })
        })?;
        Ok((id, new))
    }

    /// Adds a mail's words to the thread `id`, if that is a mail thread of ours.
    fn take_reply(&self, mail: &Mail, id: HandoffId, event: Option<Event>) -> Result<bool> {
        let Some(author) = mail.from.as_deref().and_then(mail_address) else { return Ok(false) };
        let mut text = mail.fresh_text();
        text.truncate(text.floor_char_boundary(MAX_EVENT_TEXT));
        let entry = self.unsigned_id(&(&mail.message_id, &mail.from, &text)).0;
        self.store.write(|db| {
            let (Some(handoff), Some(known)) =
                (db.handoff(id)?.filter(|handoff| !handoff.hidden), db.mail_thread(id)?)
            else {
                return Ok(false);
            };
            if db.was_seen(entry)? || (text.is_empty() && event.is_none()) {
                return Ok(true);
            }
            let thread = db.thread(&handoff)?;
            let counter = next_counter(&thread);
            // A person's reply does not say what it is: it answers our question, or else awaits our answer.
            let answers = Questions::of(db.address(), &handoff, &thread)
                .just_asked()
                .map(|ours| ours.event.counter);
            let act = if answers.is_some() { Act::Answer } else { Act::Question };
            let event = event.unwrap_or(Event { handoff: id, counter, act, text, answers });
            db.add_event(
                &Entry {
                    id: entry,
                    author,
                    to: None,
                    event,
                    parts: Vec::new(),
                    time: self.store.now(),
                },
                false,
                true,
            )?;
            unbounce(db, &handoff)?;
            db.update_mail_thread(id, known, |thread| thread.follow(mail.message_id.as_deref()))
                .map(|()| true)
        })
    }

    /// Files a brief that nothing vouches for. Only the owner's own `open` leads here.
    fn take_unsigned(&self, mail: &Mail, brief: &Brief, from: Option<Who>) -> Result<HandoffId> {
        let blob = self.store.blob(BRIEF_PART, &brief.to_bytes()?)?;
        let (id, message) = self.unsigned_id(&(blob.part.hash, from.as_ref().map(Who::to_string)));
        let sender = from.clone().unwrap_or(Who::Name("unknown sender".into()));
        let route = if mail.from.is_some() { Route::Email } else { Route::File };
        let parts = self.store.keep_blobs(id, vec![blob])?;
        let handoff =
            Handoff::received(&self.store, id, message, sender, title(brief), parts, route);
        self.store.write(|db| {
            if db.handoff(id)?.is_none() {
                db.add_handoff(&handoff)?;
            }
            let first = MailThread {
                correspondent: from,
                subject: mail.subject.clone().unwrap_or_else(|| brief.title()),
                ..MailThread::default()
            };
            db.update_mail_thread(id, first, |thread| thread.follow(mail.message_id.as_deref()))
                .map(|()| id)
        })
    }

    /// Ids for what has no signer, made from its content so that a second copy is a duplicate.
    pub(super) fn unsigned_id(&self, content: &impl serde::Serialize) -> (HandoffId, MessageId) {
        let hash = Hash::of(&hnode_protocol::encode(content));
        let message = MessageId(std::array::from_fn(|i| hash.0[i]));
        (HandoffId::of(self.store.address(), message), message)
    }
}

/// After any other error the mail must be fetched again.
pub(super) fn is_mails_fault(error: &Error) -> bool {
    matches!(error, Error::BadMail(_) | Error::NotText | Error::BadEnvelope(_) | Error::TooLarge(_))
}

//! Taking mails in, from a file or from the account. Doing it twice has the effect of doing it once.

use std::{convert::Infallible, fs::File, io::Read, path::Path, time::Duration};

use hnode_protocol::{
    HandoffId, Hash, MessageId, Who,
    brief::Brief,
    envelope::{self, MAGIC},
    limits::MAX_EVENT_TEXT,
    message::{BRIEF_PART, Message},
    thread::{Act, Event},
    trust::Standing,
};

use super::{MAX_MAIL_BYTES, Mail, imap::Folder, mail_address, thread_of};
use crate::{
    delivery::{Courier, Fate, mailbox::log},
    error::{At, Error, Result},
    store::{
        handoffs::{Entry, Handoff, Route, title},
        mail::MailThread,
        now,
    },
    text,
};

/// After a failure, so that a wrong password does not get the account locked.
const RECONNECT: Duration = Duration::from_secs(120);

/// The errors that are a mail's own fault. After any other it must be fetched again.
const BAD_MAIL: [&str; 6] =
    ["bad_mail", "bad_encoding", "bad_envelope", "blocked", "damaged", "too_large"];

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
            return Err(too_large());
        }
        file.take(MAX_MAIL_BYTES).read_to_end(&mut bytes)?;
        let mail = Mail::parse(&bytes)?;
        if let Some(id) = self.take_mail(&mail, Route::File)? {
            return Ok(Some(id));
        }
        let saved = serde_json::from_str::<serde_json::Value>(&mail.text).unwrap_or_default();
        let (brief, from) = match (mail.co_handoff()?, &mail.subject) {
            (None, None) if mail.text.trim().is_empty() => {
                return Err(Error::new("empty", "the file is empty"));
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

    /// Takes in the account's new mails, and returns what went wrong.
    pub(in crate::delivery) async fn fetch_mail(&self) -> Vec<String> {
        let fetched = async {
            let Some(mut folder) = self.config.email.folder().await? else { return Ok(Vec::new()) };
            let problems = self.read_folder(&mut folder).await;
            folder.close().await;
            problems
        };
        fetched.await.unwrap_or_else(|error: Error| vec![error.message])
    }

    /// Takes in mails as they arrive, for as long as it is polled.
    pub(in crate::delivery) async fn watch_mail(&self) -> Infallible {
        loop {
            let watched = async {
                let Some(mut folder) = self.config.email.folder().await? else {
                    return std::future::pending().await;
                };
                loop {
                    for problem in self.read_folder(&mut folder).await? {
                        tracing::warn!("{}", text::terminal(&problem));
                    }
                    folder = folder.changed().await?;
                }
            };
            log::<Infallible>(watched.await);
            tokio::time::sleep(RECONNECT).await;
        }
    }

    async fn read_folder(&self, folder: &mut Folder) -> Result<Vec<String>> {
        let (key, mut problems) = (format!("imap {}", folder.name), Vec::new());
        let mut last = self.store.read(|db| db.meta(&key))?.unwrap_or(0);
        // Asked again until there is none, since news of a mail may come while another is fetched.
        while let numbers @ [_, ..] = folder.after(last).await?.as_slice() {
            for &number in numbers {
                let bytes = folder.fetch(number).await?;
                let taken = self.blocking(|courier| {
                    courier.take_mail(&Mail::parse(&bytes.ok_or_else(too_large)?)?, Route::Email)
                });
                match taken.await {
                    Err(error) if error.code == "blocked" => {}
                    Err(error) if BAD_MAIL.contains(&error.code) => problems
                        .push(format!("mail {number} in your account was left there: {error}")),
                    outcome => drop(outcome?),
                }
                last = number;
                self.store.write(|db| db.set_meta(&key, last))?;
            }
        }
        Ok(problems)
    }

    /// Takes in a mail's bundle, or else its text as a reply. Returns the handoff, if it has one.
    fn take_mail(&self, mail: &Mail, route: Route) -> Result<Option<HandoffId>> {
        let bundled = mail.bundle().and_then(|bundle| {
            bundle.map(|bundle| self.take_bundle(mail, &bundle, route)).transpose()
        });
        // A person's reply quotes a bundle that we have, whole or not; a mail of hnode's is its bundle.
        let written_by_hnode = mail.message_id.as_deref().and_then(thread_of).is_some();
        if !written_by_hnode
            && !matches!(bundled, Ok(Some((_, true))))
            && !matches!(&bundled, Err(error) if !BAD_MAIL.contains(&error.code))
        {
            for id in mail.parents.iter().filter_map(|parent| thread_of(parent)) {
                if self.take_reply(mail, id, None)? {
                    return Ok(Some(id));
                }
            }
        }
        Ok(bundled?.map(|(id, _)| id))
    }

    /// Returns the bundle's handoff, and whether the bundle was new.
    fn take_bundle(&self, mail: &Mail, bundle: &[u8], route: Route) -> Result<(HandoffId, bool)> {
        // A person may open a mail of any age.
        let opening = envelope::verify(bundle, if route == Route::File { 0 } else { now() })?;
        let header = opening.header().clone();
        let event = match Message::decode(header.kind, &header.body) {
            Some(Message::Offer) => None,
            Some(Message::Event(event)) => Some(event),
            _ => {
                return Err(Error::new(
                    "bad_envelope",
                    "this bundle is of a kind that does not travel by mail",
                ));
            }
        };
        let id =
            event.as_ref().map_or(HandoffId::of(header.from, header.id), |event| event.handoff);
        let (handoff, standing) =
            self.store.read(|db| Ok((db.handoff(id)?, self.standing(db, header.from)?)))?;
        if standing == Standing::Blocked {
            return Err(Error::new(
                "blocked",
                "this mail is from an address that you have blocked",
            )
            .next("hnode trust list"));
        }
        if let Some(event) =
            event.as_ref().filter(|event| matches!(event.act, Act::Question | Act::Answer))
            && header.from != self.me.address()
            && handoff.as_ref().is_some_and(Handoff::is_unclaimed)
            && mail.message_id.as_deref().and_then(thread_of) == Some(id)
        {
            // From a key that we do not know yet, these words count for as much as any reply's.
            return Ok((id, self.take_reply(mail, id, Some(event.clone()))?));
        }
        if event.is_some() && handoff.is_none() && route == Route::File {
            return Err(Error::new(
                "bad_mail",
                "this mail continues a handoff that is not here; open the first mail of its thread",
            ));
        }
        let fate = self.take_opening(opening, bundle.len() as u64, route)?.fate;
        if let Fate::Refuse(why) = fate {
            return Err(Error::new(
                "too_large",
                format!(
                    "this node has not admitted {}, and {why}; save the mail and open the file",
                    header.from
                ),
            ));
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
            let last = db.thread(&handoff)?.pop();
            let counter = last.as_ref().map_or(0, |last| last.event.counter).saturating_add(1);
            // A person's reply does not say what it is: it answers our question, or else awaits our answer.
            let answers = last
                .filter(|last| last.author == self.me.address() && last.event.act == Act::Question)
                .map(|last| last.event.counter);
            let act = if answers.is_some() { Act::Answer } else { Act::Question };
            let event = event.unwrap_or(Event { handoff: id, counter, act, text, answers });
            db.add_event(
                &Entry { id: entry, author, event, parts: Vec::new(), time: now() },
                false,
                true,
            )?;
            db.update_mail_thread(id, known, |thread| thread.follow(mail.message_id.as_deref()))
                .map(|()| true)
        })
    }

    /// Files a brief that nothing vouches for. Only the owner's own `open` leads here.
    fn take_unsigned(&self, mail: &Mail, brief: &Brief, from: Option<Who>) -> Result<HandoffId> {
        let blob = self.store.blob(BRIEF_PART, &brief.to_bytes()?)?;
        let (id, message) = self.unsigned_id(&(blob.part.hash, from.as_ref().map(Who::to_string)));
        let parties =
            [from.clone().unwrap_or(Who::Name("unknown sender".into())), self.me.address().into()];
        let route = if mail.from.is_some() { Route::Email } else { Route::File };
        let parts = self.store.keep_blobs(id, vec![blob])?;
        let handoff = Handoff::received(id, message, parties, title(brief), parts, route);
        self.store.write(|db| {
            if db.handoff(id)?.is_none() {
                db.add_handoff(&handoff, now())?;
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
    fn unsigned_id(&self, content: &impl serde::Serialize) -> (HandoffId, MessageId) {
        let hash = Hash::of(&hnode_protocol::encode(content));
        let message = MessageId(std::array::from_fn(|i| hash.0[i]));
        (HandoffId::of(self.me.address(), message), message)
    }
}

fn too_large() -> Error {
    Error::new("too_large", format!("a mail may have at most {}", text::size(MAX_MAIL_BYTES)))
}

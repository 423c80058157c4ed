//! The one way out. All that anybody wrote passes the [`Gate`], which alone makes a [`Cleared`]
//! with anything in it. The outbox takes only a [`Letter`], which is made of a `Cleared`
//! or of a message that was one before.

use std::{
    collections::BTreeSet,
    ops::{Deref, Range},
    path::PathBuf,
};

use hnode_keys::Address;
use hnode_protocol::{
    Hash, Who,
    brief::Brief,
    envelope::Part,
    message::{ATTACHMENT, BRIEF_PART, Message},
    offer::{self, Mark},
    thread::{Event, Work},
};
use hnode_secrets::{Finding, Flow, Scanner, in_parallel};

use super::{
    offers::{copy_id, derived},
    outbox::Outgoing,
    refusal::Refusal,
    relays::Relays,
    routes::email::Account,
};
use crate::{
    error::Result,
    ledger::{Events, Handoff, Offers, WORK_LOG},
    store::{Blob, Db, Store},
    text,
};

/// The secret check, knowing all that this node knows.
pub(crate) struct Gate {
    pub secrets: Scanner,
    /// There is a command for the mail password or token, and it gave none.
    pub lacks_password: bool,
}

/// What is to leave in one message or call.
#[derive(Default)]
pub(crate) struct Content<'a> {
    /// What findings call the text, and the text.
    pub text: (&'a str, &'a str),
    pub brief: Option<&'a Brief>,
    pub files: Vec<Carried>,
}

/// A part, and the file of ours that holds it.
pub(crate) struct Carried {
    pub part: Part,
    pub path: PathBuf,
    /// The files that it is made of, if it is: each one's name and bytes.
    pub inner: Vec<(String, Range<u64>)>,
    /// These very bytes have passed before.
    pub passed: bool,
}

/// What the gate made of some content.
#[derive(Default)]
pub(crate) struct Inspected {
    pub findings: Vec<Finding>,
    /// What a person has called false alarms.
    pub allowed: Vec<Finding>,
    /// The parts, and the files in parts, that are not text.
    pub binary: Vec<String>,
    /// Those of them in which something was found.
    pub binary_secrets: Vec<String>,
    content: Cleared,
}

/// Content that may leave. The default is none, for a receipt or a join.
#[derive(Default)]
pub(crate) struct Cleared {
    text: String,
    parts: Vec<Part>,
}

/// A message whose text and parts have passed the gate.
pub(crate) struct Letter(Outgoing);

impl Gate {
    /// The gate for work in the current folder and in the projects around `folders`.
    pub fn new(store: &Store, folders: &[PathBuf]) -> Result<Self> {
        let mut secrets = store.secrets_in(folders);
        store.read(|db| db.join_strings())?.iter().for_each(|join| secrets.learn_password(join));
        let (logins, complete) = Account::of(store).known_secrets();
        logins.iter().for_each(|login| secrets.learn_password(login));
        Ok(Self { secrets, lacks_password: !complete })
    }

    /// This gate, taking the findings with these `ids` for false alarms.
    pub fn allowing(self, ids: BTreeSet<String>) -> Self {
        Self { secrets: self.secrets.allowing(ids), ..self }
    }

    /// Checks every byte of `content`, and the name of every file in it.
    pub fn inspect(&self, content: Content) -> Result<Inspected> {
        let (Content { text: (place, text), brief, files }, secrets) = (content, &self.secrets);
        let mut seen = Inspected { findings: secrets.scan(place, text), ..Inspected::default() };
        seen.content.text = text.into();
        if let Some(brief) = brief {
            let json = brief.to_bytes()?;
            let (size, hash) = (json.len() as u64, Hash::of(&json));
            seen.content.parts.push(Part { name: BRIEF_PART.into(), size, hash });
            seen.findings.extend(secrets.scan_brief(brief));
        }
        for Carried { part, path, mut inner, passed } in files {
            let again = passed.then(|| secrets.clone().again());
            let is_whole = inner.is_empty();
            inner.extend(is_whole.then(|| (part.name.clone(), 0..u64::MAX)));
            let scanned = in_parallel(inner, |(name, bytes)| {
                let attached = name.strip_prefix(ATTACHMENT).filter(|_| is_whole);
                let shown = text::line(&secrets.redact(attached.unwrap_or(&name)));
                let place = match attached {
                    Some(_) => format!("the attachment {shown}"),
                    None if is_whole && name == WORK_LOG => "the work log".into(),
                    None if is_whole => format!("the part {shown}"),
                    None => shown,
                };
                let report = again.as_ref().unwrap_or(secrets).scan_section(&place, &path, bytes);
                (secrets.scan(&format!("the name of {place}"), &name), name, report)
            });
            for (in_name, name, report) in scanned {
                let report = report?;
                if report.unscanned {
                    let is_refused = report.findings.iter().any(|finding| !finding.allowed);
                    let attached = name.strip_prefix(ATTACHMENT).filter(|_| is_whole);
                    seen.binary_secrets
                        .extend(is_refused.then(|| attached.unwrap_or(&name).into()));
                    seen.binary.push(name);
                }
                seen.findings.extend(in_name.into_iter().chain(report.findings));
            }
            seen.content.parts.push(part);
        }
        seen.allowed = seen.findings.extract_if(.., |finding| finding.allowed).collect();
        Ok(seen)
    }

    /// Lets `content` through, or refuses it with all that was found.
    pub fn pass(&self, content: Content) -> Result<Cleared> {
        self.inspect(content)?.cleared()
    }

    /// The same for a text alone, which findings call `place`.
    pub fn pass_text(&self, place: &str, text: &str) -> Result<Cleared> {
        self.pass(Content { text: (place, text), ..Content::default() })
    }

    /// The same for as much of a text that comes in pieces as can leave yet.
    pub fn pass_flow(&self, place: &str, flow: &mut Flow, is_over: bool) -> Result<Cleared> {
        Ok(Cleared { text: self.secrets.release(place, flow, is_over)?, parts: Vec::new() })
    }
}

impl Carried {
    pub fn of(blob: &Blob) -> Self {
        let (part, path) = (blob.part.clone(), blob.file.path().into());
        Self { part, path, inner: Vec::new(), passed: false }
    }
}

impl Inspected {
    /// The brief, if there is one, and then the files.
    pub fn parts(&self) -> &[Part] {
        &self.content.parts
    }

    pub fn cleared(self) -> Result<Cleared> {
        Ok(hnode_secrets::refuse(self.findings).map(|()| self.content)?)
    }
}

impl Cleared {
    pub fn into_text(self) -> String {
        self.text
    }

    /// `row` with this content in place of any that it had.
    pub fn letter(&self, mut row: Outgoing) -> Letter {
        if let Some(Message::Event(event)) = Message::decode(row.kind, &row.body) {
            row.body = Message::Event(Event { text: self.text.clone(), ..event }).encode().1;
        }
        Letter(Outgoing { parts: self.parts.clone(), ..row })
    }
}

impl Letter {
    /// The receipt `row` as a refusal.
    pub(super) fn refusal(row: Outgoing, why: Refusal) -> Self {
        Self(Outgoing { parts: vec![why.part()], ..row })
    }

    /// This letter with `mark` as its last part.
    pub(super) fn marked(mut self, mark: Mark) -> Self {
        self.0.parts.push(mark.part());
        self
    }

    /// This letter as one of several, for `peer`.
    pub(super) fn copy_for(&self, peer: Address) -> Self {
        let (message, copy_of) = (copy_id(self.message, peer), Some(self.message));
        Self(Outgoing { message, copy_of, peer: peer.into(), ..self.0.clone() })
    }

    /// Makes the letter that tells a recipient of `offer` who has taken it. Its words are fixed, but
    /// for the taker's address.
    pub(super) fn verdict(
        db: &Db,
        offer: &Handoff,
        taker: Address,
    ) -> Result<impl Fn(Address) -> Self> {
        let (counter, now) = (db.last_counter(offer.id)?.saturating_add(1), db.now());
        Ok(move |to| {
            let event = offer::verdict(offer.id, counter, to, taker);
            Self(Outgoing {
                message: derived(b"verdict", offer.message, to),
                handoff: (to == taker).then_some(offer.id),
                parts: vec![Mark::TakenBy(taker).part()],
                is_prompt: true,
                ..Outgoing::new(to, &Message::Event(event), now)
            })
        })
    }

    /// Our own offer and events in `handoff`, addressed to `to`. Each passed the gate when it was
    /// first sent, and is kept as it was.
    pub(super) fn sent_in(db: &Db, handoff: &Handoff, to: &Who) -> Result<Vec<Self>> {
        let offer =
            handoff.outbound.then(|| (handoff.message, Message::Offer, handoff.parts.clone()));
        let events = db.own_events(handoff.id)?.into_iter();
        let events = events.filter(|(_, entry)| entry.to.is_none_or(|only| *to == only));
        let events = events.map(|(id, entry)| (id, Message::Event(entry.event), entry.parts));
        let letter = |(message, content, parts)| {
            let blank = Outgoing::new(to.clone(), &content, db.now());
            Self(Outgoing { message, handoff: Some(handoff.id), parts, ..blank })
        };
        let letters = offer.into_iter().chain(events).map(letter);
        let Some(to) = to.address().filter(|_| handoff.is_our_offer()) else {
            return Ok(letters.collect());
        };
        if db.offeree(handoff.id, to)?.is_none_or(|it| it.work == Work::Withdrawn) {
            return Ok(Vec::new());
        }
        let verdict =
            handoff.to.address().map(|taker| Self::verdict(db, handoff, taker)).transpose()?;
        Ok(letters.map(|it| it.copy_for(to)).chain(verdict.map(|verdict| verdict(to))).collect())
    }
}

impl Deref for Letter {
    type Target = Outgoing;

    fn deref(&self) -> &Outgoing {
        &self.0
    }
}

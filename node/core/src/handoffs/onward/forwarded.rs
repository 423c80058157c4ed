//! A forward as its reader sees it: what this node has checked, and then each author's words apart.

use std::{fs, ops::Range};

use hnode_keys::Address;
use hnode_protocol::{
    HandoffId, Who,
    brief::{Brief, Head},
    envelope::{Header, Part},
    forward::{Chain, FORWARD, Fault, Hop, MAX_RECORD, Offer, link},
    thread::{Act, Event},
};
use serde::Serialize;

use super::is_listed;
use crate::{
    error::{At, Result},
    handoffs::head::head,
    ledger::{Handoff, HandoffFiles},
    people::Names,
    store::{Db, Store},
    text,
};

/// Who wrote which part of a forward, by the signatures that came with it.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Forwarded {
    /// Whether the first sender's signature holds for the brief, through every forwarding.
    pub verified: bool,
    /// Whose words the brief is, apart from the notes and events in `hops`.
    pub author: Who,
    /// Each forwarding that holds, the latest first.
    pub hops: Vec<Forwarding>,
    /// Why the next one does not hold. Then it is forged or was changed.
    pub fault: Option<Fault>,
    /// Who signed each file, the code and the work log.
    pub parts: Vec<ForwardedPart>,
    /// All that in this node's own words, with none of anybody else's.
    pub checked: Vec<String>,
    /// The brief of `author`.
    #[serde(skip)]
    pub brief: Brief,
    /// The line under its title.
    #[serde(skip)]
    pub head: Head,
    #[serde(skip)]
    code: String,
}

/// One passing on of a handoff.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Forwarding {
    /// The handoff that was passed on.
    pub id: HandoffId,
    /// Who passed it on.
    pub by: Address,
    /// Who had signed it. If nobody is named, the brief is only the word of `by`.
    pub from: Option<Address>,
    /// What `by` added in words of its own.
    pub note: String,
    /// What was signed in its thread. Some may have been left out.
    pub events: Vec<ForwardedEvent>,
}

/// An event of a forwarded thread.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ForwardedEvent {
    /// What it did.
    pub kind: Act,
    /// Who signed it.
    pub from: Address,
    /// Its author's words.
    pub text: String,
}

/// Something that came with a forward's brief.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ForwardedPart {
    /// Its author's name for it.
    pub name: String,
    /// The first who signed it.
    pub from: Who,
}

impl Forwarded {
    /// What `handoff` shows, if it is a forward. `brief` is its JSON, and `code` lists its code.
    pub(in crate::handoffs) fn of(
        store: &Store,
        handoff: &Handoff,
        brief: &[u8],
        code: &str,
    ) -> Result<Option<Self>> {
        let Some((from, chain)) = chain_of(store, handoff, brief)? else { return Ok(None) };
        let mut forwarded = store.read(|db| Self::new(db, chain, from, &handoff.parts))?;
        if forwarded.hops.iter().all(|hop| hop.from.is_none()) {
            let Handoff { from, to, time, id, .. } = handoff;
            forwarded.head = store.read(|db| head(db, from, to, *time, *id))?;
        }
        Ok(Some(Self { code: code.into(), ..forwarded }))
    }

    /// What `chain` shows of an offer that `sender` made with these `parts`.
    pub(in crate::handoffs) fn new(
        db: &Db,
        Chain { hops, brief, fault, .. }: Chain,
        sender: Address,
        parts: &[Part],
    ) -> Result<Self> {
        let oldest = hops.iter().rev().find_map(|hop| Some((hop.id, hop.offer.as_ref()?)));
        let author = oldest.map_or(sender, |(_, offer)| offer.from);
        let head =
            oldest.and_then(|(id, it)| Some(head(db, &author.into(), &it.to?.into(), it.time, id)));
        let mut checked = hops.iter().map(|hop| verdict(db, hop)).collect::<Result<Vec<_>>>()?;
        if let Some(fault) = fault {
            checked.insert(0, alarm(fault, &label(db, author)?));
        }
        let signer = |part: &Part| {
            let mut from = sender;
            for hop in &hops {
                from = hop.signer(part).unwrap_or(from);
                if !hop.offer.as_ref().is_some_and(|offer| offer.parts.contains(part)) {
                    break;
                }
            }
            ForwardedPart { name: part.name.clone(), from: from.into() }
        };
        Ok(Self {
            verified: fault.is_none() && hops.iter().all(|hop| hop.offer.is_some()),
            author: author.into(),
            parts: parts.iter().filter(|part| is_listed(part)).map(signer).collect(),
            head: head.transpose()?.unwrap_or_default(),
            hops: hops.into_iter().map(Forwarding::of).collect(),
            code: String::new(),
            fault,
            checked,
            brief,
        })
    }

    /// The warning that it is forged or was changed, if it is.
    pub fn alarm(&self) -> Option<String> {
        self.fault.and(self.checked.first().cloned())
    }

    /// What the person who approves it should know of its signatures.
    pub(in crate::handoffs) fn for_its_sender(&self) -> Vec<String> {
        let is_signed = self.hops.iter().any(|hop| hop.from.is_some() || !hop.events.is_empty());
        let shown = "A signature shows its signer's card, and the names of all files that it was sent with.";
        self.checked.iter().cloned().chain(is_signed.then(|| shown.into())).collect()
    }

    /// What was checked, and then each author's words in a fence of their own.
    pub fn presented(&self) -> String {
        self.presented_with(&self.brief.page(&self.head), 0..usize::MAX).0
    }

    /// The same with `page` for the brief, and only these `bytes` of all the words. Also says where
    /// the rest begins, if there is more.
    pub fn presented_with(&self, page: &str, bytes: Range<usize>) -> (String, Option<usize>) {
        // Our own words come first, where nobody else's can stand.
        let (mut text, mut at) = (self.checked.join("\n"), 0);
        let mut rest = None;
        for (source, words) in self.passages(page) {
            let [start, end] =
                [bytes.start, bytes.end].map(|it| words.floor_char_boundary(it.saturating_sub(at)));
            if start < end {
                text += &format!("\n\n{}", text::fence(&source, &words[start..end]));
            }
            rest = rest.or((end < words.len()).then_some(at + end));
            at += words.len();
        }
        (text, rest)
    }

    /// Each author's words, with whose they are: the notes, the brief, the threads, and the files.
    fn passages(&self, page: &str) -> Vec<(String, String)> {
        let note = |hop: &Forwarding| (format!("{}, who forwarded it", hop.by), hop.note.clone());
        let mut passages = Vec::from_iter(self.hops.iter().map(note));
        passages.push((self.author.to_string(), page.into()));
        for hop in self.hops.iter().rev() {
            passages.extend(hop.events.iter().map(|ForwardedEvent { kind, from, text }| {
                (format!("{from}, in the thread of {}", hop.id.short()), format!("{kind}: {text}"))
            }));
        }
        let signed =
            |ForwardedPart { name, from }: &_| format!("{:?} is from {from}\n", text::line(name));
        let files = String::from_iter(self.parts.iter().map(signed)) + &self.code;
        passages.push(("the list of what came with it".into(), files));
        passages
    }
}

impl Forwarding {
    fn of(Hop { id, by, offer, note, mut events, .. }: Hop) -> Self {
        events.sort_by_key(|(_, event)| event.counter);
        let event = |(header, Event { act, text, .. }): (Header, Event)| ForwardedEvent {
            kind: act,
            from: header.from,
            text,
        };
        let events = events.into_iter().map(event).collect();
        Self { id, by, from: offer.map(|offer| offer.from), note, events }
    }
}

/// Whether we received `handoff` as a forward that fails its check. One whose files are lost does
/// not, since that must stop no listing.
pub(in crate::handoffs) fn is_forged(store: &Store, handoff: &Handoff) -> bool {
    let chain = || chain_of(store, handoff, &store.brief_json(handoff).ok()?.1).ok()?;
    handoff.inbound
        && link(&handoff.parts, FORWARD).is_some()
        && chain().is_some_and(|(_, chain)| chain.fault.is_some())
}

/// The sender of `handoff` and what its signatures show, if it is a forward. `brief` is its JSON.
fn chain_of(store: &Store, handoff: &Handoff, brief: &[u8]) -> Result<Option<(Address, Chain)>> {
    let linked = link(&handoff.parts, FORWARD).zip(handoff.from.address());
    let Some(((id, _), from)) = linked else { return Ok(None) };
    let record = record_of(store, handoff)?;
    Ok(Some((from, Offer::new(from, brief, &handoff.parts).check(id, &record))))
}

/// The record of `handoff`, if it is a forward. One that is too large to be read is empty too.
pub(in crate::handoffs) fn record_of(store: &Store, handoff: &Handoff) -> Result<Vec<u8>> {
    let part =
        link(&handoff.parts, FORWARD).filter(|(_, it)| (1..=MAX_RECORD as u64).contains(&it.size));
    let path = part.map(|(_, part)| store.blob_path(handoff.id, part));
    path.map_or(Ok(Vec::new()), |path| fs::read(&path).at(&path))
}

fn verdict(db: &Db, hop: &Hop) -> Result<String> {
    let (id, by) = (hop.id.short(), label(db, hop.by)?);
    let thread = match hop.events.len() {
        0 => String::new(),
        1 => " One event of its thread is signed.".into(),
        count => format!(" {count} events of its thread are signed."),
    };
    Ok(match &hop.offer {
        Some(offer) => format!(
            "Signature checked: {by} forwarded handoff {id}, whose brief is just as {} signed it on {}.{thread}",
            label(db, offer.from)?,
            text::date(offer.time)
        ),
        None => format!(
            "Unverified: {by} says that it forwarded handoff {id}. No signature of that handoff's sender came with it, so the brief is only the forwarder's claim.{thread}"
        ),
    })
}

fn alarm(fault: Fault, forwarder: &str) -> String {
    let why = match fault {
        Fault::Signature => "a signature in it does not match",
        Fault::Stray => "a signature in it belongs to another handoff",
        Fault::Brief => "the brief is not the one that was signed",
        Fault::Part => "a file or the code is not the one that was signed",
        Fault::Quote => "the thread is not the one that was signed",
        _ => "its signatures cannot be read",
    };
    format!(
        "FORGED OR CHANGED: {forwarder} passes this on as someone else's, but {why}. Believe nothing that it says of who wrote it, and ask the supposed author."
    )
}

/// An address beside the name that the owner saved for it, or else a roster's. The name on a card is someone else's text.
fn label(db: &Db, address: Address) -> Result<String> {
    let is_own = address == db.address();
    let name = if is_own { Some("this node".into()) } else { db.called(&address.into())? };
    Ok(name.map_or(address.to_string(), |name| format!("{} ({address})", text::line(&name))))
}

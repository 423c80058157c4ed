//! A forward: an offer that passes an earlier handoff on, with what shows who wrote which part.
//!
//! 1. Its brief is the earlier brief with a *cover* in front of the task's details: the forwarder's
//!    note, and the thread in quotation. So any reader sees all of it, and nothing travels twice.
//! 2. Its *record* is a part that holds the signed headers of the earlier offer and its events.
//! 3. A reader takes the cover off, and finds the hash of what is left in that offer's header.
//! 4. If the earlier handoff was a forward too, its record lies inside, and the same is done again.

use hnode_keys::{Address, Identity, Purpose, Signature};
use serde::{Deserialize, Serialize};

use crate::{
    HandoffId, Hash, Who,
    brief::Brief,
    decode, encode,
    envelope::{Header, Part},
    limits::MAX_HEADER,
    message::{ATTACHMENT, BRIEF_PART, Message},
    signed,
    thread::{Event, Parties},
    words,
};

/// What the name of a forward's record starts with. The earlier handoff's id follows.
pub const FORWARD: &str = "forward/";
/// The same for the empty part with which a follow-up names the handoff that it sends back.
pub const FOLLOWS: &str = "follows/";

/// How often a handoff can be forwarded. Each time costs a reader one more pass over the brief.
pub const MAX_HOPS: usize = 8;
/// The signed events of one thread. Each costs a reader two signature checks.
pub const MAX_EVENTS: usize = 256;
/// A record with those inside it, which a reader holds in memory.
pub const MAX_RECORD: usize = 4 << 20;

/// The cover follows the first of these in a brief. No JSON string can hold its bare quotes.
const BEFORE_COVER: &[u8] = br#""prose":{"task":""#;

/// An offer whose own signature has been checked, or is about to be made.
#[derive(Debug, Clone, Copy)]
pub struct Offer<'a> {
    from: Address,
    brief: &'a [u8],
    parts: &'a [Part],
}

/// What a forward's record shows.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Chain {
    /// Each forwarding that holds, the latest first.
    pub hops: Vec<Hop>,
    /// The brief without their covers. It is the words of the last signer in `hops`, or of the
    /// offer's own sender if there is none.
    pub brief: Brief,
    /// Why the next one does not hold.
    pub fault: Option<Fault>,
}

/// One forwarding.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Hop {
    /// The handoff that was forwarded.
    pub id: HandoffId,
    /// Who forwarded it.
    pub by: Address,
    /// The header that its sender signed. Without one, the brief is only the forwarder's word.
    pub offer: Option<Header>,
    /// The forwarder's own words in the cover.
    pub note: String,
    /// The signed events of its thread, each with its header.
    pub events: Vec<(Header, Event)>,
}

words! {
    /// Why a record does not hold.
    #[non_exhaustive]
    Fault {
        /// It does not decode, or is past a limit.
        Malformed = "malformed",
        /// A header is not signed by its sender.
        Signature = "signature",
        /// A header is of another handoff, or the forwarder was no party to it.
        Stray = "stray",
        /// The brief is not the one that was signed.
        Brief = "brief",
        /// Another part is not the one that was signed.
        Part = "part",
        /// The cover does not quote an event as it was signed.
        Quote = "quote",
    }
}

/// Each header is followed by its signature. `offer` and `earlier` may be empty.
#[derive(Default, Serialize, Deserialize)]
struct Record<'a> {
    #[serde(borrow)]
    events: Vec<&'a [u8]>,
    offer: &'a [u8],
    /// The record of the forwarded handoff, if that is a forward too.
    earlier: &'a [u8],
}

/// A fault, and the event that has it, if one does.
type Refusal = (Fault, Option<usize>);

/// The first of `parts` whose name is `prefix` and a handoff's id, with that id.
pub fn link<'a>(parts: &'a [Part], prefix: &str) -> Option<(HandoffId, &'a Part)> {
    parts.iter().find_map(|part| Some((part.name.strip_prefix(prefix)?.parse().ok()?, part)))
}

/// The brief of the handoff `id` from `sender`, as it is forwarded with `note` and its `thread`.
pub fn covered(
    mut brief: Brief,
    (id, sender): (HandoffId, &Who),
    note: &str,
    thread: &[(Who, Event)],
) -> Brief {
    let mut cover = if note.is_empty() { String::new() } else { format!("{note}\n\n") };
    cover.extend(thread.iter().map(|(author, event)| quote(author, event)));
    cover += &closing(id, sender);
    cover += if brief.prose.task.is_empty() { "" } else { "\n\n" };
    brief.prose.task.insert_str(0, &cover);
    brief
}

/// An event as a cover quotes it.
pub fn quote(author: &Who, event: &Event) -> String {
    let lines = event.text.split('\n').filter(|_| !event.text.is_empty());
    let lines =
        lines.map(|line| if line.is_empty() { ">\n".into() } else { format!("> {line}\n") });
    format!("In its thread, {author}: {}\n{}\n", event.act, String::from_iter(lines))
}

/// A header of our own for a record. It has always expired, so it is never taken for a message.
pub fn sign(me: &Identity, header: Header) -> Vec<u8> {
    signed(&Header { expires: 0, ..header }, me, Purpose::Envelope)
}

impl<'a> Offer<'a> {
    /// The offer from `from` with the bytes of this `brief`, and these `parts`.
    pub fn new(from: Address, brief: &'a [u8], parts: &'a [Part]) -> Self {
        Self { from, brief, parts }
    }

    /// Checks the `record` in which this offer says that it forwards the handoff `id`.
    pub fn check(self, id: HandoffId, record: &[u8]) -> Chain {
        let mut chain = Chain::default();
        chain.fault = self.follow(id, record, &mut chain).err().map(|(fault, _)| fault);
        chain
    }

    /// The record for this offer as a forward of `id`, of as many of these signed headers as hold
    /// for it. `earlier` is the record of that handoff, or empty.
    pub fn record(self, id: HandoffId, offer: &[u8], earlier: &[u8], events: &[&[u8]]) -> Vec<u8> {
        let events = events[events.len().saturating_sub(MAX_EVENTS)..].to_vec();
        let mut record =
            Record { events, offer, earlier: if offer.is_empty() { &[] } else { earlier } };
        loop {
            let bytes = encode(&record);
            if bytes.len() > MAX_RECORD && !record.events.is_empty() {
                record.events.remove(0);
                continue;
            }
            match self.follow(id, &bytes, &mut Chain::default()) {
                Ok(()) => return bytes,
                Err((_, Some(event))) => drop(record.events.remove(event)),
                Err(_) if record.offer.is_empty() => return encode(&Record::default()),
                Err(_) => (record.offer, record.earlier) = (&[], &[]),
            }
        }
    }

    /// Adds each hop that holds to `chain`, whose brief is then what lies under their covers.
    fn follow(self, id: HandoffId, record: &[u8], chain: &mut Chain) -> Result<(), Refusal> {
        if chain.hops.is_empty() {
            chain.brief = Brief::parse(self.brief).map_err(|_| (Fault::Brief, None))?;
        }
        let record = Record::read(record).filter(|_| chain.hops.len() < MAX_HOPS);
        let Record { events, offer, earlier } = record.ok_or((Fault::Malformed, None))?;
        let offer = (!offer.is_empty()).then(|| self.offer(id, offer)).transpose();
        let offer = offer.map_err(|fault| (fault, None))?;
        let event = |(at, it)| event(id, it, offer.as_ref()).map_err(|fault| (fault, Some(at)));
        let events: Vec<_> = events.into_iter().enumerate().map(event).collect::<Result<_, _>>()?;
        self.compare_parts(offer.as_ref(), &events)?;

        let inner = offer.as_ref().and_then(|offer| link(&offer.parts, FORWARD));
        if inner.map_or(!earlier.is_empty(), |(_, part)| !is(part, earlier)) {
            return Err((Fault::Part, None));
        }
        let Some(signed) = &offer else {
            chain.brief.prose.task = unquoted(&chain.brief.prose.task, &events)?;
            chain.hops.push(Hop { id, by: self.from, offer, note: String::new(), events });
            return Ok(());
        };
        let (json, brief, cover) =
            self.uncover(signed, &chain.brief).ok_or((Fault::Brief, None))?;
        let note = unquoted(cover, &events)?;
        let note = note.trim_end();
        let note = note.strip_suffix(&closing(id, &signed.from.into())).unwrap_or(note).trim_end();
        let hop = Hop { id, by: self.from, offer: offer.clone(), note: note.into(), events };
        chain.hops.push(hop);
        chain.brief = brief;
        let parts = self.parts.iter().filter(|part| signed.parts.contains(part)).cloned();
        let parts = Vec::from_iter(parts);
        inner.map_or(Ok(()), |(id, _)| {
            Offer::new(signed.from, &json, &parts).follow(id, earlier, chain)
        })
    }

    /// The header of the offer `id`, which this offer's sender sent or was sent.
    fn offer(self, id: HandoffId, signed: &[u8]) -> Result<Header, Fault> {
        let header = verified(signed)?;
        let is_offer = (header.kind, header.body.clone()) == Message::Offer.encode();
        let is_party = header.from == self.from || header.to == Some(self.from);
        let is_it = is_offer && is_party && HandoffId::of(header.from, header.id) == id;
        if is_it { Ok(header) } else { Err(Fault::Stray) }
    }

    /// Fails if a part has a name that was signed with other bytes. A part may be added or left out.
    fn compare_parts(
        self,
        offer: Option<&Header>,
        events: &[(Header, Event)],
    ) -> Result<(), Refusal> {
        for part in self.parts.iter().filter(|part| part.name != BRIEF_PART) {
            // An attachment may come again in the thread, under the same name.
            let is_attached = part.name.starts_with(ATTACHMENT);
            let events = events.iter().enumerate().filter(|_| is_attached);
            let events = events.map(|(at, (header, _))| (header, Some(at)));
            let mut headers = events.chain(offer.map(|header| (header, None)));
            if !headers.clone().any(|(header, _)| header.parts.contains(part))
                && let Some((_, event)) =
                    headers.find(|(header, _)| header.parts.iter().any(|it| it.name == part.name))
            {
                return Err((Fault::Part, event));
            }
        }
        Ok(())
    }

    /// The brief that `offer` signs, as bytes and as read, and the cover that `ours` has over it.
    fn uncover<'b>(self, offer: &Header, ours: &'b Brief) -> Option<(Vec<u8>, Brief, &'b str)> {
        let part = offer.parts.iter().find(|part| part.name == BRIEF_PART)?;
        let at = self.brief.windows(BEFORE_COVER.len()).position(|it| it == BEFORE_COVER)?;
        let (before, rest) = self.brief.split_at(at + BEFORE_COVER.len());
        let added = self.brief.len().checked_sub(part.size.try_into().ok()?)?;
        let json = Some([before, rest.get(added..)?].concat()).filter(|json| is(part, json))?;
        let (theirs, mut same) = (Brief::parse(&json).ok()?, ours.clone());
        // Or else the added bytes could close the string, and give other fields a value.
        same.prose.task.clone_from(&theirs.prose.task);
        let cover = ours.prose.task.strip_suffix(&theirs.prose.task)?;
        (same == theirs).then_some((json, theirs, cover))
    }
}

impl Hop {
    /// Who signed `part`, if anyone did in this hop.
    pub fn signer(&self, part: &Part) -> Option<Address> {
        let events = self.events.iter().filter(|_| part.name.starts_with(ATTACHMENT));
        let mut headers = self.offer.iter().chain(events.map(|(header, _)| header));
        headers.find(|header| header.parts.contains(part)).map(|header| header.from)
    }
}

impl<'a> Record<'a> {
    fn read(bytes: &'a [u8]) -> Option<Self> {
        // The events are counted before there is room for them.
        let (count, _) = postcard::take_from_bytes::<u64>(bytes).ok()?;
        (bytes.len() <= MAX_RECORD && count <= MAX_EVENTS as u64).then(|| decode(bytes))?
    }
}

/// The header in `signed`, if it is its sender's and names a recipient. Its age does not matter.
fn verified(signed: &[u8]) -> Result<Header, Fault> {
    let split = signed.split_last_chunk().filter(|(bytes, _)| bytes.len() <= MAX_HEADER);
    let (bytes, signature) = split.ok_or(Fault::Malformed)?;
    let header = decode::<Header>(bytes).filter(|header| header.check().is_ok());
    let header = header.ok_or(Fault::Malformed)?;
    let signature = Signature::from_bytes(signature);
    header.from.verify(Purpose::Envelope, bytes, &signature).map_err(|_| Fault::Signature)?;
    if header.to.is_some() { Ok(header) } else { Err(Fault::Stray) }
}

/// The event in `signed`, if it belongs in the thread `id`, which `offer` began.
fn event(id: HandoffId, signed: &[u8], offer: Option<&Header>) -> Result<(Header, Event), Fault> {
    let header = verified(signed)?;
    let parties = offer.and_then(|it| Some(Parties { sender: it.from, recipient: it.to? }));
    match Message::decode(header.kind, &header.body) {
        Some(Message::Event(event))
            if event.handoff == id && parties.is_none_or(|it| it.allow(header.from, event.act)) =>
        {
            Ok((header, event))
        }
        _ => Err(Fault::Stray),
    }
}

/// `cover` without its quotations of `events`, which it must have in that order.
fn unquoted(mut cover: &str, events: &[(Header, Event)]) -> Result<String, Refusal> {
    let mut own = String::new();
    for (at, (header, event)) in events.iter().enumerate() {
        let around = cover.split_once(&quote(&header.from.into(), event));
        let (before, after) = around.ok_or((Fault::Quote, Some(at)))?;
        own += before;
        cover = after;
    }
    Ok(own + cover)
}

/// The last line of a cover.
fn closing(id: HandoffId, sender: &Who) -> String {
    format!("Forwarded: the rest is handoff {}, from {sender}.", id.short())
}

fn is(part: &Part, bytes: &[u8]) -> bool {
    part.size == bytes.len() as u64 && part.hash == Hash::of(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_of_the_limit_is_read_and_one_byte_more_is_not() {
        let record = |size| encode(&Record { earlier: &vec![0; size], ..Record::default() });
        let room = 2 * MAX_RECORD - record(MAX_RECORD).len();
        assert_eq!(record(room).len(), MAX_RECORD);
        assert!(Record::read(&record(room)).is_some() && Record::read(&record(room + 1)).is_none());
    }
}

//! The vectors in `docs/vectors/forwards`. Each case is built here from the specification's steps, and
//! not by the code that makes a forward. `HNODE_WRITE_VECTORS=1` stores them anew.

use std::{fs, path::Path};

use hnode_keys::{Identity, Purpose, SealingKey};
use hnode_protocol::{
    Card, HandoffId, Hash, MessageId, encode,
    envelope::{self, Header, Part},
    forward::{FORWARD, Hop, MAX_EVENTS, MAX_HOPS, Offer, link},
    thread::{Act, Event},
};
use serde_json::{Value, json};

const BRIEF: &str = r#"{"task":"Add expiry dates","prose":{"task":"By Friday."}}"#;

type Parts = Vec<(String, Vec<u8>)>;

/// A message from one key to another, with the bytes of its parts.
#[derive(Clone)]
struct Sent {
    from: u8,
    to: Option<u8>,
    event: Option<Event>,
    parts: Parts,
}

/// What a forward is made of.
#[derive(Clone)]
struct Forward {
    by: u8,
    /// Its parts are the original's, under `cover`.
    original: Sent,
    cover: String,
    events: Vec<Vec<u8>>,
    offer: Vec<u8>,
}

fn key(seed: u8) -> Identity {
    Identity::from_seed(&[seed; 32])
}

impl Sent {
    fn header(&self) -> Header {
        let (address, sealing) = (key(self.from).address(), SealingKey::from_seed(&[5; 32]));
        let (name, relays, proofs) = Default::default();
        let sealing = sealing.public().unwrap();
        let card = Card { address, sequence: 1, name, relays, sealing, proofs };
        let part = |(name, bytes): &(String, Vec<u8>)| Part {
            name: name.clone(),
            size: bytes.len() as u64,
            hash: Hash::of(bytes),
        };
        Header {
            from: address,
            to: self.to.map(|to| key(to).address()),
            id: MessageId([7; 16]),
            time: 1,
            // An embedded header may be of any age.
            expires: if self.to.is_some() { 2 } else { u32::MAX.into() },
            card: card.sign(&key(self.from)).unwrap(),
            kind: if self.event.is_some() { 3 } else { 1 },
            body: self.event.as_ref().map(encode).unwrap_or_default(),
            parts: self.parts.iter().map(part).collect(),
        }
    }

    fn signed(&self) -> Vec<u8> {
        let header = encode(&self.header());
        [&header[..], &key(self.from).sign(Purpose::Envelope, &header).to_bytes()].concat()
    }

    fn id(&self) -> HandoffId {
        HandoffId::of(key(self.from).address(), MessageId([7; 16]))
    }

    fn in_suite_0(self) -> Vec<u8> {
        let (mut out, mut parts) = (Vec::new(), self.parts.iter());
        let header = Self { to: None, ..self.clone() }.header();
        envelope::sign(&key(self.from), &header, |_| Ok(&parts.next().unwrap().1[..]), &mut out)
            .unwrap();
        out
    }
}

impl Forward {
    /// By the recipient of `original`, with a note and no thread.
    fn of(original: Sent) -> Self {
        let (id, from) = (original.id().short(), key(original.from).address());
        let cover =
            format!("Over to you.\n\nForwarded: the rest is handoff {id}, from {from}.\n\n");
        Self {
            by: original.to.unwrap(),
            cover,
            events: Vec::new(),
            offer: original.signed(),
            original,
        }
    }

    /// Adds `from`'s event in the thread `handoff`, and quotes it.
    fn with(mut self, from: u8, act: Act, handoff: HandoffId) -> Self {
        let event = Event { handoff, counter: 1, act, text: "One\n\nmore".into(), answers: None };
        let quote = format!("In its thread, {}: {act}\n> One\n>\n> more\n\n", key(from).address());
        self.cover.insert_str(self.cover.find("Forwarded").unwrap(), &quote);
        self.events
            .push(Sent { from, to: Some(1), event: Some(event), parts: Vec::new() }.signed());
        self
    }

    fn sent(self) -> Sent {
        let mut parts = self.original.parts.clone();
        let earlier = parts.pop_if(|(name, _)| name.starts_with(FORWARD)).unwrap_or_default().1;
        let (start, cover) = (r#""prose":{"task":""#, json!(self.cover).to_string());
        let covered = format!("{start}{}", &cover[1..cover.len() - 1]);
        parts[0].1 = str::from_utf8(&parts[0].1).unwrap().replacen(start, &covered, 1).into();
        let record = encode(&(self.events, self.offer, earlier));
        parts.push((format!("{FORWARD}{}", self.original.id()), record));
        Sent { from: self.by, to: Some(self.by + 1), event: None, parts }
    }
}

fn original() -> Sent {
    let parts = [("brief.json", BRIEF), ("file/plan.md", "Round down.")];
    Sent {
        from: 1,
        to: Some(2),
        event: None,
        parts: parts.map(|(name, text)| (name.into(), text.into())).into(),
    }
}

fn cases() -> Vec<(&'static str, Option<&'static str>, Sent)> {
    let (plain, id) = (Forward::of(original()), original().id());
    let asked = plain.clone().with(2, Act::Question, id).with(1, Act::Answer, id);
    let made = |change: &dyn Fn(&mut Forward)| {
        let mut forward = asked.clone();
        change(&mut forward);
        forward.sent()
    };
    let then = |change: &dyn Fn(&mut Parts)| {
        let mut sent = asked.clone().sent();
        change(&mut sent.parts);
        sent
    };
    let replaced = |at: usize, old: &str, new: &str| {
        then(&|parts| parts[at].1 = str::from_utf8(&parts[at].1).unwrap().replace(old, new).into())
    };
    let again = |sent| Forward::of(sent).sent();
    let hops = |count| (0..count).fold(original(), |sent, _| again(sent));
    let mut swapped = Forward::of(asked.clone().sent());
    swapped.original.parts[2].1 = plain.clone().sent().parts.remove(2).1;
    let flip = |bytes: &mut Vec<u8>| *bytes.last_mut().unwrap() ^= 1;
    vec![
        ("with_thread", None, asked.clone().sent()),
        ("no_signature", None, made(&|it| it.offer.clear())),
        ("file_left_out", None, then(&|parts| drop(parts.remove(1)))),
        ("file_added", None, then(&|parts| parts.insert(1, ("file/mine".into(), vec![1])))),
        ("most_hops", None, hops(MAX_HOPS)),
        ("too_many_hops", Some("malformed"), hops(MAX_HOPS + 1)),
        ("trailing_byte", Some("malformed"), then(&|parts| parts[2].1.push(0))),
        ("changed_offer", Some("signature"), made(&|it| flip(&mut it.offer))),
        ("changed_event", Some("signature"), made(&|it| flip(&mut it.events[1]))),
        ("not_a_party", Some("stray"), made(&|it| it.by = 3)),
        (
            "other_id",
            Some("stray"),
            then(&|parts| parts[2].0 = format!("{FORWARD}{}", HandoffId([0; 16]))),
        ),
        (
            "no_recipient",
            Some("stray"),
            made(&|it| (it.by, it.offer) = (1, Sent { to: None, ..original() }.signed())),
        ),
        (
            "other_thread",
            Some("stray"),
            plain.clone().with(1, Act::Answer, HandoffId([0; 16])).sent(),
        ),
        ("third_party", Some("stray"), plain.clone().with(3, Act::Answer, id).sent()),
        ("changed_brief", Some("brief"), replaced(0, "Friday", "Monday")),
        ("cover_sets_a_field", Some("brief"), {
            let mut sent = plain.sent();
            sent.parts[0].1 =
                BRIEF.replace(r#"{"task":"By"#, r#"{"task":"By Friday.","stands":"By"#).into();
            sent
        }),
        ("changed_file", Some("part"), replaced(1, "down", "up")),
        (
            "changed_file_first",
            Some("part"),
            then(&|parts| parts.insert(1, ("file/plan.md".into(), vec![1]))),
        ),
        ("other_inner_record", Some("part"), swapped.sent()),
        ("changed_quote", Some("quote"), replaced(0, "> more", "> less")),
        ("changed_further_back", Some("brief"), again(replaced(0, "Friday", "Monday"))),
    ]
}

fn judge(bytes: &[u8]) -> Value {
    let (header, parts) = envelope::verify(bytes, 0).unwrap().finish(|_| Ok(Vec::new())).unwrap();
    let id = link(&header.parts, FORWARD).unwrap().0;
    let chain = Offer::new(header.from, &parts[0], &header.parts).check(id, parts.last().unwrap());
    let hop = |hop: &Hop| {
        let events = hop.events.iter().map(|(header, it)| json!([header.from, it.act, it.text]));
        let from = hop.offer.as_ref().map(|offer| offer.from);
        json!({ "id": hop.id, "by": hop.by, "from": from, "note": hop.note, "events": Vec::from_iter(events) })
    };
    json!({ "fault": chain.fault, "hops": Vec::from_iter(chain.hops.iter().map(hop)), "details": chain.brief.prose.task })
}

#[test]
fn every_forward_has_its_stated_outcome() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/vectors/forwards");
    let (mut index, mut stored) = (json!({}), Vec::new());
    for (name, fault, sent) in cases() {
        let fresh = sent.in_suite_0();
        index[name] = judge(&fresh);
        assert_eq!(index[name]["fault"].as_str(), fault, "{name}");
        stored.push((folder.join(name).with_extension("bin"), fresh));
    }
    assert_eq!(
        [&index["with_thread"]["hops"][0]["note"], &index["most_hops"]["details"]],
        ["Over to you.", "By Friday."]
    );
    let path = folder.join("index.json");
    if std::env::var_os("HNODE_WRITE_VECTORS").is_some() {
        fs::write(&path, format!("{index:#}\n")).unwrap();
        stored.iter().for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
    }
    assert_eq!(serde_json::from_slice::<Value>(&fs::read(path).unwrap()).unwrap(), index);
    for (path, bytes) in stored {
        assert!(fs::read(&path).unwrap() == bytes, "{}", path.display());
    }
}

#[test]
fn a_record_holds_so_many_events_and_no_more() {
    let one = Forward::of(original()).with(1, Act::Answer, original().id());
    let quote = &one.cover["Over to you.\n\n".len()..one.cover.find("Forwarded").unwrap()];
    for (count, fault) in [(MAX_EVENTS, None), (MAX_EVENTS + 1, Some("malformed"))] {
        let (cover, events) = (quote.repeat(count), vec![one.events[0].clone(); count]);
        let judged = judge(&Forward { cover, events, ..one.clone() }.sent().in_suite_0());
        assert_eq!(judged["fault"].as_str(), fault);
    }
}

//! The envelope vectors in `docs/vectors`. Each case is built here from the specification's steps,
//! not by `envelope::seal`, and checked both fresh and as stored. `HNODE_WRITE_VECTORS=1` stores
//! them anew, which only a new case should need.

use std::{fs, io::Write, path::Path};

use hnode_keys::{CHUNK, Encryptor, Identity, Purpose, SealTo, SealingKey};
use hnode_protocol::{
    Card, HandoffId, Hash, MessageId, encode,
    envelope::{self, EnvelopeError, Header, Part},
    limits::{MAX_ENVELOPE, MAX_HEADER, MAX_PART_NAME, MAX_PARTS},
    message::Message,
    relay::Join,
};
use serde_json::{Value, json};

const NOW: u64 = 1_767_225_600;
const BRIEF: &[u8] = br#"{"task":"Add expiry dates"}"#;

fn key(seed: u8) -> Identity {
    Identity::from_seed(&[seed; 32])
}

fn sealing() -> SealingKey {
    SealingKey::from_seed(&[4; 32])
}

fn part(name: &str, bytes: &[u8]) -> Part {
    Part { name: name.into(), size: bytes.len() as u64, hash: Hash::of(bytes) }
}

/// An offer from key 1 to key 2, changed by `change`.
fn header(change: impl FnOnce(&mut Header)) -> Header {
    let (from, relays) = (key(1).address(), vec!["relay.example:7400".parse().unwrap()]);
    let sealing = SealingKey::from_seed(&[5; 32]).public().unwrap();
    let card = Card {
        address: from,
        sequence: NOW * 1000,
        name: "sender".into(),
        relays,
        sealing,
        proofs: vec![],
    };
    let (to, card, parts) =
        (Some(key(2).address()), card.sign(&key(1)).unwrap(), vec![part("brief.json", BRIEF)]);
    let mut header = Header {
        from,
        to,
        id: MessageId([7; 16]),
        time: NOW,
        expires: NOW + 1,
        card,
        kind: 1,
        body: vec![],
        parts,
    };
    change(&mut header);
    header
}

fn signed(header: &[u8], signer: u8, purpose: Purpose, parts: &[u8]) -> Vec<u8> {
    [
        &(header.len() as u32).to_be_bytes(),
        header,
        &key(signer).sign(purpose, header).to_bytes(),
        parts,
    ]
    .concat()
}

fn content(header: &Header, parts: &[u8]) -> Vec<u8> {
    signed(&encode(header), 1, Purpose::Envelope, parts)
}

fn padded(mut content: Vec<u8>) -> Vec<u8> {
    let length = content.len().max(2048);
    let step = 1 << (length.ilog2() - length.ilog2().ilog2() - 1);
    content.resize(length.div_ceil(step) * step, 0);
    content
}

fn encrypt(to: SealTo<'_>, plain: &[u8]) -> Vec<u8> {
    let (suite, id) = to.names();
    let prefix = [&b"hnode\x01"[..], &[suite as u8], &id].concat();
    let (encapsulated, key) = to.encapsulate(&prefix).unwrap();
    let mut stream = Encryptor::new(key, [prefix, encapsulated].concat());
    stream.write_all(plain).unwrap();
    stream.finish().unwrap()
}

fn changed(mut bytes: Vec<u8>, change: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    change(&mut bytes);
    bytes
}

fn cases() -> Vec<(&'static str, &'static str, Vec<u8>)> {
    let raw = |plain: Vec<u8>| encrypt(SealTo::Address(key(2).address()), &plain);
    let seal = |content: Vec<u8>| raw(padded(content));
    let with = |change: &dyn Fn(&mut Header)| seal(content(&header(change), BRIEF));
    let (plain, bytes) = (content(&header(|_| ()), BRIEF), encode(&header(|_| ())));
    let (good, card) = (seal(plain.clone()), sealing().public().unwrap());
    let second = encrypt(SealTo::Card(&card), &padded(plain.clone()));
    let file: Vec<u8> = (0..CHUNK).map(|n| (n % 251) as u8).collect();
    let long = seal(content(
        &header(|header| header.parts.push(part("file/long", &file))),
        &[BRIEF, &file].concat(),
    ));
    let clear = |header| [&b"hnode\x01\0\0\0\0\0\0\0\0\0"[..], &content(&header, BRIEF)].concat();
    let name = bytes.windows(6).position(|window| window == b"sender").unwrap();
    vec![
        ("suite_1", "ok", good.clone()),
        ("suite_2", "ok", second.clone()),
        ("suite_0", "ok", clear(header(|header| header.to = None))),
        ("two_chunks", "ok", long.clone()),
        ("unknown_kind", "ok", with(&|header| (header.kind, header.body) = (900, vec![1, 2, 3]))),
        ("empty", "not_an_envelope", vec![]),
        ("wrong_magic", "not_an_envelope", changed(good.clone(), |bytes| bytes[0] = b'H')),
        ("newer_version", "newer", changed(good.clone(), |bytes| bytes[5] = 2)),
        ("unknown_suite", "newer", changed(good.clone(), |bytes| bytes[6] = 9)),
        ("unknown_key_id", "unknown_key", changed(second.clone(), |bytes| bytes[7] ^= 1)),
        ("key_id_in_suite_1", "damaged", changed(good.clone(), |bytes| bytes[7] = 1)),
        ("low_order_key", "key", changed(good.clone(), |bytes| bytes[15..47].fill(0))),
        (
            "low_order_key_suite_2",
            "key",
            changed(second, |bytes| bytes[15 + 1088..15 + 1120].fill(0)),
        ),
        (
            "sealed_to_another",
            "damaged",
            encrypt(SealTo::Address(key(3).address()), &padded(plain.clone())),
        ),
        ("changed_byte", "damaged", changed(good.clone(), |bytes| bytes[100] ^= 1)),
        ("cut_short", "damaged", good[..good.len() - 1].to_vec()),
        ("no_chunk", "damaged", good[..47].to_vec()),
        ("last_chunk_missing", "damaged", long[..47 + CHUNK + 16].to_vec()),
        ("trailing_bytes", "damaged", changed(good, |bytes| bytes.push(0))),
        (
            "header_too_long",
            "header",
            seal(changed(plain.clone(), |bytes| bytes[..4].copy_from_slice(&[0, 1, 0, 1]))),
        ),
        (
            "header_trailing_byte",
            "header",
            seal(signed(&[&bytes[..], &[0]].concat(), 1, Purpose::Envelope, BRIEF)),
        ),
        (
            "low_order_sender",
            "header",
            seal(signed(
                &changed(bytes.clone(), |bytes| bytes[..32].fill(0)),
                1,
                Purpose::Envelope,
                BRIEF,
            )),
        ),
        (
            "changed_card",
            "header",
            seal(signed(
                &changed(bytes.clone(), |bytes| bytes[name] = b'S'),
                1,
                Purpose::Envelope,
                BRIEF,
            )),
        ),
        (
            "anothers_card",
            "header",
            seal(signed(
                &encode(&header(|header| header.from = key(3).address())),
                3,
                Purpose::Envelope,
                BRIEF,
            )),
        ),
        ("wrong_signer", "signature", seal(signed(&bytes, 3, Purpose::Envelope, BRIEF))),
        ("wrong_label", "signature", seal(signed(&bytes, 1, Purpose::Card, BRIEF))),
        ("wrong_recipient", "wrong_recipient", with(&|header| header.to = Some(key(3).address()))),
        ("no_recipient", "wrong_recipient", with(&|header| header.to = None)),
        ("recipient_in_suite_0", "wrong_recipient", clear(header(|_| ()))),
        ("expired", "expired", with(&|header| header.expires = NOW)),
        ("too_large", "too_large", with(&|header| header.parts[0].size = u64::MAX)),
        ("changed_part", "part", seal(content(&header(|_| ()), &BRIEF.to_ascii_uppercase()))),
        (
            "padding_not_zero",
            "padding",
            raw(changed(padded(plain.clone()), |bytes| bytes[2047] = 1)),
        ),
        ("padding_missing", "padding", raw(plain.clone())),
        ("padding_too_long", "padding", raw(changed(padded(plain), |bytes| bytes.push(0)))),
    ]
}

/// What the recipient makes of an envelope: its facts, or the name of its fault.
fn judge(bytes: &[u8]) -> Value {
    let sealing = |id| Some(sealing()).filter(|key| key.public().unwrap().id() == id);
    let opening = if bytes.get(6) == Some(&0) {
        envelope::verify(bytes, NOW)
    } else {
        envelope::open(bytes, &key(2), sealing, NOW)
    };
    let fault = match opening.and_then(|opening| opening.finish(|_| Ok(Vec::new()))) {
        Ok((header, parts)) => {
            let parts = header.parts.iter().zip(parts).map(|(part, bytes)| json!({ "name": part.name, "size": bytes.len(), "blake3": Hash::of(&bytes) }));
            let (id, parts) = (HandoffId::of(header.from, header.id), parts.collect::<Vec<_>>());
            let (name, body) = (&header.card.name, hex::encode(&header.body));
            return json!({ "expect": "ok", "from": header.from, "name": name, "kind": header.kind, "body": body, "handoff_id": id, "parts": parts });
        }
        Err(EnvelopeError::NotAnEnvelope) => "not_an_envelope",
        Err(EnvelopeError::UnknownKey) => "unknown_key",
        Err(EnvelopeError::WrongRecipient) => "wrong_recipient",
        Err(EnvelopeError::TooLarge { .. }) => "too_large",
        Err(EnvelopeError::Key(_)) => "key",
        Err(other) => return json!({ "expect": format!("{other:?}").to_lowercase() }),
    };
    json!({ "expect": fault })
}

#[test]
fn every_vector_has_its_stated_outcome() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/vectors");
    let pass = key(1).pass_to(key(2).address(), key(3).address());
    let mut index = json!({
        "now": NOW, "recipient_seed": hex::encode([2; 32]), "recipient": key(2).address(), "sealing_seed": hex::encode([4; 32]),
        "pass": { "sender_seed": hex::encode([1; 32]), "relay": key(3).address(), "pass": hex::encode(encode(&pass)), "hash": hex::encode(pass.hash()) },
    });
    let write = std::env::var_os("HNODE_WRITE_VECTORS").is_some();
    for (name, expect, fresh) in cases() {
        let (outcome, path) = (judge(&fresh), folder.join(name).with_extension("bin"));
        assert_eq!(outcome["expect"], expect, "{name}");
        if write {
            fs::write(&path, fresh).unwrap();
        }
        assert_eq!(judge(&fs::read(path).unwrap()), outcome, "{name} as stored");
        index["vectors"][name] = outcome;
    }
    if write {
        fs::write(folder.join("index.json"), format!("{index:#}\n")).unwrap();
    }
    assert_eq!(
        serde_json::from_slice::<Value>(&fs::read(folder.join("index.json")).unwrap()).unwrap(),
        index
    );
}

#[test]
fn what_we_seal_opens_and_has_the_size_that_was_promised() {
    let card = sealing().public().unwrap();
    for size in [0, 1, CHUNK - 2000, CHUNK, 3 * CHUNK + 5] {
        let (bytes, mut sealed) = (vec![9; size], Vec::new());
        let header = header(|header| header.parts = vec![part("file/nines", &bytes)]);
        envelope::seal(&key(1), SealTo::Card(&card), &header, |_| Ok(&bytes[..]), &mut sealed)
            .unwrap();
        assert_eq!(judge(&sealed)["parts"][0]["blake3"], json!(Hash::of(&bytes)));
        assert_eq!(header.check().unwrap(), sealed.len() as u64);
    }
}

#[test]
fn each_limit_holds_at_its_value_and_refuses_one_past_it() {
    let room = MAX_HEADER - encode(&header(|_| ())).len() - 2;
    // The largest size class whose envelope, with its tags, is within the limit.
    let content = MAX_ENVELOPE
        - (4 << 20)
        - 68
        - encode(&header(|header| header.parts[0].size = 1 << 27)).len() as u64;
    for past in [0, 1] {
        let limits: [&dyn Fn(&mut Header); 4] = [
            &|header| header.body = vec![0; room + past],
            &|header| header.parts = vec![part("", b""); MAX_PARTS + past],
            &|header| header.parts[0].name = "n".repeat(MAX_PART_NAME + past),
            &|header| header.parts[0].size = content + past as u64,
        ];
        assert_eq!(limits.map(|limit| header(limit).check().is_ok()), [past == 0; 4]);
    }
}

#[test]
fn signed_garbage_never_makes_the_parsers_panic() {
    let (mut random, original) =
        (fastrand::Rng::with_seed(1), encode(&header(|header| header.to = None)));
    let open = |header: &[u8]| {
        judge(
            &[&b"hnode\x01\0\0\0\0\0\0\0\0\0"[..], &signed(header, 1, Purpose::Envelope, BRIEF)]
                .concat(),
        )
    };
    let mut refused = 0;
    for _ in 0..1000 {
        let mut bytes = original.clone();
        // The fields are at both ends; the middle is the card's key.
        let at = (bytes.len() - 60 + random.usize(..200)) % bytes.len();
        bytes.splice(
            at..(at + random.usize(..3)).min(bytes.len()),
            (0..random.usize(..3)).map(|_| random.u8(..)),
        );
        refused += usize::from(open(&bytes)["expect"] != "ok");
        let _ = (
            Message::decode(random.u32(..6), &bytes[at..]),
            String::from_utf8_lossy(&bytes[at..]).parse::<Join>(),
        );
    }
    assert!(refused > 600, "{refused}");
}

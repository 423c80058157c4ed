//! What a relay can see, and what happens to envelopes that were tampered with.

use std::{
    fs,
    io::{Read, Write},
};

use hnode_keys::{Decryptor, Encryptor, Opener, SealTo};
use hnode_protocol::message::Message;

use crate::{forge::*, harness::*, proxy::Proxy};

fn sealed_file(from: &Peer, to: &Peer, task: &str) -> Vec<u8> {
    let draft = from.draft(&to.address, task, &[]);
    let sent = from.ok(&["send", &to.address, "--draft", &draft, "--yes", "--out", "sealed.hnode"]);
    assert_eq!([&sent["route"], &sent["delivery"]], ["file", "stored"]);
    fs::read(from.dir.join("sealed.hnode")).unwrap()
}

#[test]
fn the_network_sees_no_text_and_no_address() {
    let (world, proxy) = (World::new(), Proxy::new());
    let relay = world.relay("relay", &["--open"]);
    proxy.point_at(&relay.host);
    let (a, b) = (world.peer("a-kumquat"), world.peer("b-kumquat"));
    b.ok(&["relay", "use", &proxy.host]);
    b.ok(&["trust", "add", &a.address]);
    a.send(&b.reach(), "kumquat task");
    assert_eq!(b.inbox(), ["kumquat task"]);
    let (seen, keys) = (proxy.bytes(), [a, b].map(|peer| hex::decode(&peer.address[2..]).unwrap()));
    let shows = |needle| memchr::memmem::find(&seen, needle).is_some();
    assert!(shows(b"/noise"), "the search can find what is there");
    assert_eq!([&b"kumquat"[..], b"hnode", &keys[0], &keys[1]].map(shows), [false; 4]);
}

#[test]
fn the_relay_holds_no_plaintext_and_no_sender() {
    let world = World::new();
    let (near, far) = (world.relay("near", &[]), world.relay("far", &[]));
    let (a, b) = (world.member("a-kumquat-name", &near), world.member("b", &far));
    b.ok(&["trust", "add", &a.address]);
    let file = a.write("kumquat-file.txt", "kumquat attachment");
    a.ok(&[
        "send",
        &b.reach(),
        "--draft",
        &a.draft(&b.reach(), "kumquat task", &["--attach", &file]),
        "--yes",
    ]);
    let [envelope] = &waiting(&far, &b)[..] else { panic!("not one envelope") };
    assert_eq!(envelope[..7], *b"hnode\x01\x02", "a sender that has seen a card uses its key");
    assert!(holds(&far.machine.dir, &envelope[100..132]), "the search can find what is there");
    let sender = hex::decode(&a.address[2..]).unwrap();
    for needle in [&b"kumquat"[..], b"The tests pass", &sender, &a.address.as_bytes()[2..]] {
        assert!(!holds(&far.machine.dir, needle), "{}", String::from_utf8_lossy(needle));
    }
}

#[test]
fn a_sealed_file_opens_for_its_recipient_alone_and_admits_one_handoff() {
    let world = World::new();
    let [a, b, c] = ["a", "b", "c"].map(|name| world.peer(name));
    let sealed = sealed_file(&a, &b, "Finish the cache");
    c.fails("bad_envelope", &["open", &c.write("in.hnode", &sealed)]);
    let [first, again] = [(); 2].map(|()| b.ok(&["open", &b.write("in.hnode", &sealed)]));
    assert_eq!(first["id"], again["id"]);
    assert_eq!(b.inbox(), ["Finish the cache"]);
    assert_eq!(b.ok(&["trust", "list"])["total"], 0);
    let draft = a.draft(&b.address, "Another", &[]);
    a.fails("exists", &["send", &b.address, "--draft", &draft, "--yes", "--out", "notes.md"]);
}

#[test]
fn any_changed_byte_is_refused() {
    let world = World::new();
    let [a, b] = ["a", "b"].map(|name| world.peer(name));
    let sealed = sealed_file(&a, &b, "Finish the cache");
    for at in [5, 6, 7, 20, 47, 100, sealed.len() / 2, sealed.len() - 1] {
        let mut changed = sealed.clone();
        changed[at] ^= 1;
        b.fails("bad_envelope", &["open", &b.write("in.hnode", changed)]);
    }
    b.fails("bad_envelope", &["open", &b.write("in.hnode", &sealed[..sealed.len() - 1])]);
    assert_eq!(b.inbox(), [""; 0]);
}

#[test]
fn an_envelope_sealed_again_to_a_third_party_is_refused() {
    let world = World::new();
    let [a, b, c] = ["a", "b", "c"].map(|name| world.peer(name));
    c.ok(&["trust", "add", &a.address]);
    let sealed = sealed_file(&a, &b, "For b alone");
    let (prefix, mut content) = (&sealed[..15], Vec::new());
    let key = Opener::Identity(&identity(&b)).decapsulate(&sealed[15..47], prefix).unwrap();
    Decryptor::new(key, &sealed[47..]).read_to_end(&mut content).unwrap();
    let reseal = |to: &Peer| {
        let (encapsulated, key) =
            SealTo::Address(to.address.parse().unwrap()).encapsulate(prefix).unwrap();
        let mut stream = Encryptor::new(key, [prefix, &encapsulated].concat());
        stream.write_all(&content).unwrap();
        to.write("in.hnode", stream.finish().unwrap())
    };
    let refusal = c.fails("bad_envelope", &["open", &reseal(&c)]);
    assert!(text(&refusal["error"]["message"]).contains("written to another address"));
    b.ok(&["open", &reseal(&b)]);
}

#[test]
fn a_bad_envelope_is_set_aside_and_the_rest_are_listed() {
    let (relay, a, b) = World::new().pair();
    let key = identity(&a);
    let whole = envelope(&key, &b, &[], &Message::Offer, &[brief("Cut off")]);
    deposit(&relay, &key, &b, &whole[..whole.len() - 9]);
    deposit(&relay, &key, &b, &envelope(&key, &b, &[], &Message::Offer, &[]));
    deposit(&relay, &key, &b, &envelope(&key, &b, &[], &Message::Unknown(900), &[]));
    a.send("b", "Whole");
    let inbox = b.ok(&["inbox"]);
    assert_eq!((&inbox["total"], &inbox["handoffs"][0]["task"]), (&1.into(), &"Whole".into()));
    for cause in ["cut short", "no brief", "newer release"] {
        assert!(inbox["warnings"].to_string().contains(cause), "{inbox}");
    }
    assert_eq!((files_under(&b.home.join("aside")).len(), waiting(&relay, &b).len()), (3, 0));
    assert_eq!(b.ok(&["inbox"])["warnings"], serde_json::json!([]));

    let stranger = hnode_keys::Identity::generate();
    let file = b.write("newer", envelope(&stranger, &b, &[], &Message::Unknown(900), &[]));
    assert!(b.fails("bad_envelope", &["open", &file]).to_string().contains("newer release"));
}

/// Any other error would leave it at the relay, to be fetched again and again.
#[test]
fn every_bad_vector_is_the_envelopes_fault_and_a_file_does_not_expire() {
    let mut vectors = files_under(&repository("docs/vectors"));
    vectors.retain(|path| fs::read(path).unwrap().starts_with(b"hnode\x01\x01"));
    let mut good = Vec::new();
    for path in &vectors {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let fresh = World::new().machine("b");
        fresh.write("node/keys/identity.key", [2; 32]);
        let opened = fresh.run(&["--json", "open", path.to_str().unwrap(), "--agent", "none"]);
        match opened.json()["error"]["code"].as_str() {
            Some(code) => assert_eq!(code, "bad_envelope", "{name}"),
            None => good.push(name),
        }
    }
    good.sort_unstable();
    assert_eq!(good, ["expired", "suite_1", "two_chunks"]);
    assert!(vectors.len() > good.len());
}

#[test]
fn a_replay_has_no_effect() {
    let (relay, a, b) = World::new().pair();
    let id = a.send("b", "Finish the cache");
    a.ok(&["ask", &id, "Any news?"]);
    let recorded = waiting(&relay, &b);
    for _ in 0..2 {
        assert_eq!(b.inbox(), ["Finish the cache"]);
        assert_eq!(b.ok(&["status", &id])["events"].as_array().unwrap().len(), 1);
        recorded.iter().for_each(|envelope| deposit(&relay, &identity(&a), &b, envelope));
    }
}

#[test]
fn a_bad_envelope_past_256_kibibytes_is_reported_and_not_kept() {
    let (relay, a, b) = World::new().pair();
    for size in [256 << 10, (256 << 10) + 1] {
        deposit(&relay, &identity(&a), &b, &vec![7; size]);
        assert!(b.ok(&["inbox"])["warnings"].to_string().contains("set aside"));
        assert_eq!(files_under(&b.home.join("aside")).len(), 1);
    }
}

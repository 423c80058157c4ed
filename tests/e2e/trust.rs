//! Standings, and what each lets another address do with mail.

use hnode_keys::Identity;
use hnode_protocol::{
    message::{Message, Receipt},
    thread::{Act, Delivery, Event},
};

use crate::{forge::*, harness::*, proxy::Proxy};

#[test]
fn a_stranger_is_held_then_admitted() {
    let world = World::new();
    let relay = world.relay("relay", &[]);
    let (a, b) = (world.member("a", &relay), world.member("b", &relay));
    b.ok(&["contact", "a", &a.address]);
    let id = a.send(&b.reach(), "distinct task");
    a.ok(&["ask", &id, "distinct question"]);
    for command in
        [&["inbox"][..], &["trust", "requests"], &["show", &id], &["status", &id], &["open", &id]]
    {
        let ran = b.run(&[command, &["--json"]].concat());
        assert!(!ran.stdout.contains("distinct"), "{ran:?}");
    }
    assert_eq!(b.ok(&["trust", "requests"])["requests"][0]["address"], a.address);
    assert_eq!(a.delivery(&id), "held");
    assert_eq!(b.ok(&["trust", "add", &a.address])["standing"], "contact");
    assert_eq!(b.inbox(), ["distinct task"]);
    assert_eq!(b.ok(&["status", &id])["events"][0]["text"], "distinct question");
    assert_eq!(b.ok(&["trust", "requests"])["total"], 0);
    assert_eq!(a.delivery(&id), "delivered");
    b.inbox();
    a.inbox();
    assert_eq!(a.count("outbox"), 0);
}

#[test]
fn a_blocked_senders_handoffs_do_not_show() {
    let (_relay, a, b) = World::new().pair();
    let before = a.send("b", "Before");
    b.inbox();
    assert_eq!(b.ok(&["trust", "block", "a"])["standing"], "blocked");
    let after = a.send("b", "After");
    assert_eq!(b.inbox(), [""; 0]);
    b.fails("not_found", &["show", &before]);
    assert_eq!(b.ok(&["trust", "requests"])["total"], 0);
    assert_eq!(b.ok(&["trust", "list"])["peers"][0]["standing"], "blocked");
    b.fails("blocked", &["send", "a", "Task", "--from-file", &b.write("notes.md", "Notes")]);
    b.ok(&["trust", "add", "a"]);
    assert_eq!(a.delivery(&after), "stored");
    assert_eq!(b.inbox(), ["After", "Before"]);
}

#[test]
fn a_removed_contact_is_a_stranger_again() {
    let (_relay, a, b) = World::new().pair();
    assert_eq!(b.ok(&["trust", "remove", "a"])["standing"], "stranger");
    let id = a.send("b", "Finish the cache");
    assert_eq!(b.inbox(), [""; 0]);
    assert_eq!(a.delivery(&id), "held");
}

#[test]
fn trust_takes_only_a_full_address() {
    let (_relay, a, b) = World::new().pair();
    a.fails("bad_address", &["trust", "add", &text(&b.ok(&["id"])["mailbox"])]);
    let wallet = a.fails("bad_address", &["trust", "add", &format!("0x{}", "a1".repeat(20))]);
    assert!(text(&wallet["error"]["message"]).contains("wallet"));
    assert_eq!(
        a.ok(&["trust", "add", &format!(" {} ", b.address.to_uppercase())])["address"],
        b.address
    );
}

#[test]
fn a_stranger_cannot_make_a_node_call_a_host_of_its_choosing() {
    let (relay, _a, b) = World::new().pair();
    let (stranger, bait) = (Identity::generate(), Proxy::new());
    bait.point_at(&relay.host);
    let id = hnode_protocol::MessageId::random();
    let handoff = hnode_protocol::HandoffId::of(stranger.address(), id);
    let event = Event { handoff, counter: 1, act: Act::Question, text: "?".into(), answers: None };
    // The second passes for a duplicate of the first.
    for message in [Message::Offer, Message::Event(event)] {
        let parts = [brief("Call me")];
        let sealed = envelope_with(&stranger, &b, &[&bait.host], &message, &parts, |it| it.id = id);
        deposit(&relay, &stranger, &b, &sealed);
    }
    assert_eq!(b.ok(&["trust", "requests"])["total"], 1);
    b.inbox();
    assert!(bait.bytes().is_empty());
    b.ok(&["trust", "add", &stranger.address().to_string()]);
    assert!(!bait.bytes().is_empty());
}

#[test]
fn a_strangers_event_whose_handoff_never_comes_goes_after_thirty_days() {
    let (relay, _a, b) = World::new().pair();
    let (stranger, handoff) = (Identity::generate(), "0".repeat(32).parse().unwrap());
    for days in [29, 31] {
        let event =
            Event { handoff, counter: 1, act: Act::Question, text: "?".into(), answers: None };
        let age = |header: &mut hnode_protocol::envelope::Header| header.time -= days * 86_400;
        deposit(
            &relay,
            &stranger,
            &b,
            &envelope_with(&stranger, &b, &[], &Message::Event(event), &[], age),
        );
    }
    b.inbox();
    assert_eq!(b.count("events"), 1);
}

#[test]
fn a_stranger_gets_four_mebibytes_and_the_rest_arrives_on_admission() {
    let world = World::new();
    let (a, b) = (world.peer("a"), world.peer("b"));
    let serving = b.serve(&[]);
    a.ok(&["contact", "b", &b.address, "--direct", &serving.listen()]);
    let draft = |size| a.draft("b", "Large", &["--attach", &a.write("zeros", vec![0; size])]);
    assert_eq!(a.ok(&["send", "b", "--draft", &draft(4_000_000), "--yes"])["delivery"], "held");
    let refused = a.exits(75, &["send", "b", "--draft", &draft(4 << 20), "--yes"]);
    assert!(text(&refused["problem"]).contains("4 MiB"));
    b.ok(&["trust", "add", &a.address]);
    assert_eq!(a.delivery(&text(&refused["id"])), "delivered");
    assert_eq!(b.inbox().len(), 2);
}

#[test]
fn only_a_threads_two_parties_can_change_it() {
    let world = World::new();
    let (relay, a, b) = world.pair();
    let third = world.member("third", &relay);
    a.befriend("third", &third);
    let id = a.send("b", "Finish the cache");
    let event = |act| {
        Message::Event(Event {
            handoff: id.parse().unwrap(),
            counter: 9,
            act,
            text: "forged".into(),
            answers: None,
        })
    };
    let of = a
        .database()
        .query_row("SELECT message FROM handoffs", [], |row| row.get::<_, String>(0))
        .unwrap()
        .parse()
        .unwrap();
    let receipt = Message::Receipt(Receipt { of, state: Delivery::Read });
    for (from, message) in [
        (&third, event(Act::Done)),
        (&third, event(Act::Question)),
        (&third, receipt),
        (&b, event(Act::Withdraw)),
    ] {
        deposit(&relay, &identity(from), &a, &envelope(&identity(from), &a, &[], &message, &[]));
    }
    let status = a.ok(&["status", &id]);
    assert_eq!([&status["delivery"], &status["work"]], ["stored", "offered"]);
    assert_eq!(status["events"], serde_json::json!([]));
    third.fails("not_found", &["show", &id]);
}

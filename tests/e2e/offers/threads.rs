//! What the sender's commands do on the one row of an offer.

use hnode_protocol::{
    message::Message,
    thread::{Act, Event},
};
use serde_json::Value;

use super::{assert_has, gather, only, printed};
use crate::{forge, harness::*};

/// Sends the first event of a thread as an earlier release numbers it, whether or not `from` may.
pub fn forge(relay: &Relay, from: &Peer, to: &Peer, id: &str, act: Act) {
    let text = if act == Act::Question { format!("From {}", from.address) } else { String::new() };
    let event = Event { handoff: id.parse().unwrap(), counter: 0, act, text, answers: None };
    let key = forge::identity(from);
    let envelope = forge::envelope(&key, to, &[], &Message::Event(event), &[]);
    forge::deposit(relay, &key, to, &envelope);
}

fn said(peer: &Peer, id: &str) -> Vec<String> {
    let status = peer.ok(&["status", id]);
    status["events"].as_array().unwrap().iter().map(|event| text(&event["text"])).collect()
}

#[test]
fn an_answer_goes_to_whoever_asked_and_a_question_to_all_who_are_still_in() {
    let world = World::new();
    let (relay, a, [b, c, d]) = gather(&world, ["b", "c", "d"]);
    let id = a.send("b,c,d", "Mend the build");
    d.ok(&["decline", &id, "Away"]);
    // Both questions have the same counter.
    for peer in [&b, &c] {
        forge(&relay, peer, &a, &id, Act::Question);
    }
    assert_has(&printed(&a, &["answer", &id, "For b"]), "Your answer is for b alone.");
    assert_eq!(only(&a.ok(&["status"])["waiting"])["why"], "question");
    a.ok(&["answer", &id, "For c"]);
    assert_eq!(a.ok(&["status"])["waiting_total"], 0);
    a.ok(&["ask", &id, "Anyone?"]);
    assert_eq!(said(&b, &id), ["For b", "Anyone?"]);
    assert_eq!(said(&c, &id), ["For c", "Anyone?"]);
    assert_eq!(said(&d, &id), ["Away"]);
    assert_has(&printed(&a, &["status", &id]), "): answer 2\nFor c");

    // Once it is taken, a loser's question waits no more, and only the taker hears the sender.
    b.ok(&["ask", &id, "Is it urgent?"]);
    c.ok(&["accept", &id]);
    assert_eq!(a.ok(&["status"])["waiting_total"], 0);
    let refused = a.fails("not_permitted", &["answer", &id, "For b only"]);
    assert_has(&text(&refused["next"]), "--question 4");
    assert_has(&printed(&a, &["answer", &id, "For b only", "--question", "4"]), "for b alone");
    assert!(
        said(&b, &id).contains(&"For b only".into())
            && !said(&c, &id).contains(&"For b only".into())
    );
    assert_has(&printed(&a, &["answer", &id, "Thank you"]), "for c alone");
    assert!(
        said(&c, &id).contains(&"Thank you".into()) && !said(&b, &id).contains(&"Thank you".into())
    );
    assert_eq!(only(&a.ok(&["status", "--search", "urgent"])["handoffs"])["id"], id);
    a.ok(&["withdraw", &id]);
    assert_eq!(c.ok(&["status", &id])["work"], "withdrawn");
}

#[test]
fn only_a_recipient_can_take_it_and_only_the_sender_can_say_who_did() {
    let world = World::new();
    let (relay, a, [b, c, outsider]) = gather(&world, ["b", "c", "outsider"]);
    a.ok(&["trust", "add", "outsider"]);
    let id = a.send("b,c", "Mend the build");
    forge(&relay, &outsider, &a, &id, Act::Accept);
    forge(&relay, &b, &a, &id, Act::Withdraw);
    c.inbox();
    forge(&relay, &b, &c, &id, Act::Withdraw);
    for peer in [&a, &c] {
        let status = peer.ok(&["status", &id]);
        assert_eq!((&status["work"], &status["taken_by"]), (&"offered".into(), &Value::Null));
        assert_eq!(peer.count("events"), 0);
    }
}

#[test]
fn withdrawing_reaches_all_and_a_copy_that_never_left_stays() {
    let world = World::new();
    let (relay, a, [b, c]) = gather(&world, ["b", "c"]);
    let away = world.peer("away");
    let to = format!("b,c,{}", away.address);
    let sent =
        a.exits(75, &["send", &to, "--draft", &a.draft(&to, "Mend the build", &[]), "--yes"]);
    assert_has(&text(&sent["problem"]), &away.address);
    let id = text(&sent["id"]);
    assert_eq!(sent["to"], "3 recipients");
    b.inbox();
    a.ok(&["withdraw", &id]);
    forge(&relay, &b, &a, &id, Act::Accept);
    for peer in [&b, &c, &a] {
        let status = peer.ok(&["status", &id]);
        assert_eq!((&status["work"], &status["taken_by"]), (&"withdrawn".into(), &Value::Null));
    }
    assert_eq!(a.count("outbox"), 0);
    assert_has(&printed(&a, &["status", &id]), "not reached: 0x");
}

#[test]
fn waiting_ends_when_it_is_taken_and_deleting_leaves_nothing() {
    let world = World::new();
    let (_relay, a, [b, c]) = gather(&world, ["b", "c"]);
    let id = a.send("b,c", "Mend the zygote");
    // Its receipts end no wait.
    b.ok(&["show", &id]);
    let sender = a.spawn(&["--json", "status", &id, "--wait"]);
    b.ok(&["accept", &id]);
    assert_eq!(Ran::of(sender).json()["taken_by"], b.address);
    assert_eq!(b.ok(&["status", &id])["taken_by"], b.address);
    a.ok(&["delete", &id]);
    assert_eq!(a.count("offerees") + a.count("handoffs") + a.count("outbox WHERE kind = 1"), 0);
    assert!(!holds(&a.home, b"zygote"));
    assert_eq!(c.ok(&["status", &id])["taken_by"], b.address);
}

#[test]
fn a_taker_that_was_restored_gets_the_offer_and_its_confirmation_again() {
    let world = World::new();
    let (_relay, a, [b, _]) = gather(&world, ["b", "c"]);
    let id = a.send("b,c", "Mend the build");
    b.ok(&["accept", &id]);
    for peer in [&a, &b, &a] {
        peer.ok(&["status", &id]);
    }
    b.database().execute_batch("DELETE FROM events; DELETE FROM handoffs").unwrap();
    a.ok(&["ask", &id, "How far are you?"]);
    assert!(b.inbox().is_empty());
    a.ok(&["status", &id]);
    assert_eq!(only(&b.ok(&["inbox"])["handoffs"])["taken_by"], b.address);
}

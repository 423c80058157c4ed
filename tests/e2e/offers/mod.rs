//! One offer to several recipients.

mod approval;
mod faces;
mod fan_out;
mod race;
mod rosters;
mod threads;

use serde_json::Value;

use crate::harness::*;

/// A relay, a sender, and members who have admitted it and whom it has saved under their `names`.
fn gather<const N: usize>(world: &World, names: [&str; N]) -> (Relay, Peer, [Peer; N]) {
    let relay = world.relay("relay", &[]);
    let sender = world.member("sender", &relay);
    let members = names.map(|name| {
        let member = world.member(name, &relay);
        member.ok(&["trust", "add", &sender.address]);
        sender.ok(&["contact", name, &member.reach()]);
        member
    });
    (relay, sender, members)
}

/// What a command prints for a person.
#[track_caller]
fn printed(peer: &Peer, arguments: &[&str]) -> String {
    let ran = peer.run(arguments);
    assert_eq!(ran.code, 0, "{arguments:?}: {ran:?}");
    ran.stdout + &ran.stderr
}

#[track_caller]
fn assert_has(text: &str, words: &str) {
    assert!(text.contains(words), "no {words:?} in:\n{text}");
}

/// The one row of a listing.
#[track_caller]
fn only(listing: &Value) -> &Value {
    assert_eq!(listing.as_array().map(Vec::len), Some(1), "{listing}");
    &listing[0]
}

#[test]
fn the_first_acceptance_takes_it_and_the_others_are_told_who() {
    let world = World::new();
    let (_relay, a, [b, c, d]) = gather(&world, ["b", "c", "d"]);
    let id = a.send("b,c,d", "Mend the build");
    assert_eq!(a.count("outbox WHERE delivery = 'stored'"), 3);
    assert_eq!(files_under(&a.home.join("blobs")).len(), 1);
    let row = only(&a.ok(&["status"])["handoffs"]).clone();
    assert_eq!(
        (&row["id"], &row["taken_by"], &row["offered_to"]),
        (&id.clone().into(), &Value::Null, &3.into())
    );
    assert_has(&printed(&d, &["inbox"]), "offered to 3; the first to accept takes it");

    assert_has(&printed(&b, &["accept", &id]), "provisional");
    let late = c.ok(&["open", &id, "--agent", "none"]);
    assert_has(&late["warnings"].to_string(), "provisional");
    assert_eq!(only(&b.ok(&["inbox"])["handoffs"])["provisional"], true);

    // One command at the sender decides it and tells everyone.
    let row = only(&a.ok(&["status"])["handoffs"]).clone();
    assert_eq!(
        [&row["taken_by"], &row["to"], &row["work"]],
        [&b.address, &b.address, "in_progress"]
    );
    let refused = d.fails("ended", &["accept", &id]);
    assert_has(&text(&refused["error"]["message"]), &format!("{} has taken this offer", b.address));
    for (peer, work, waits) in [(&b, "in_progress", 0), (&c, "withdrawn", 1), (&d, "withdrawn", 0)]
    {
        let inbox = peer.ok(&["inbox"]);
        let row = only(&inbox["handoffs"]);
        assert_eq!([&row["id"], &row["taken_by"], &row["work"]], [&id, &b.address, work]);
        assert_eq!((&row["provisional"], &inbox["waiting_total"]), (&false.into(), &waits.into()));
    }
    assert_has(&printed(&b, &["status", &id]), "taken by you");
    assert_has(&printed(&c, &["inbox"]), &format!("{}  stop work ", &id[..12]));
    assert_has(&printed(&c, &["status", &id]), "before you, so stop work on it");
    let verdict = format!("This offer was taken by {}. It needs no work from you.", b.address);
    assert_has(&printed(&c, &["status", &id]), &verdict);
    assert_has(&c.run(&["open", &id, "--agent", "none"]).stderr, "has taken this offer");

    // The loser's result is shown, and changes nothing.
    c.ok(&["done", &id, "I had finished"]);
    assert_eq!(only(&a.ok(&["status"])["waiting"])["why"], "result");
    assert_has(&printed(&a, &["status"]), "a result      c (");
    let status = a.ok(&["status", &id]);
    assert_eq!([&status["taken_by"], &status["work"]], [&b.address, "in_progress"]);
    let shown = printed(&a, &["status", &id]);
    for words in ["took it: b (", "too late: c (", "I had finished"] {
        assert_has(&shown, words);
    }
    b.ok(&["done", &id, "Mended"]);
    let task = only(&a.ok(&["task", "list", "--all"])["tasks"]).clone();
    assert_eq!([&task["work"], &task["assigned_to"], &task["note"]], ["done", "b", "Mended"]);
    assert_eq!(a.count("outbox"), 0);
}

#[test]
fn a_result_counts_as_an_acceptance_and_one_that_was_taken_back_does_not() {
    let world = World::new();
    let (relay, a, [b, c]) = gather(&world, ["b", "c"]);
    let id = a.send("b,c", "Mend the build");
    b.ok(&["decline", &id]);
    // An acceptance that its own decline has overtaken.
    threads::forge(&relay, &b, &a, &id, hnode_protocol::thread::Act::Accept);
    let listing = a.ok(&["status"]);
    let row = only(&listing["handoffs"]);
    assert_eq!(
        (&row["work"], &row["taken_by"], &listing["waiting_total"]),
        (&"offered".into(), &Value::Null, &0.into())
    );
    c.ok(&["done", &id, "Mended"]);
    let status = a.ok(&["status", &id]);
    assert_eq!([&status["taken_by"], &status["work"]], [&c.address, "done"]);
    assert_eq!(c.ok(&["status", &id])["taken_by"], c.address);
}

#[test]
fn the_sender_is_told_when_all_decline_or_the_taker_gives_it_back() {
    let world = World::new();
    let (_relay, a, [b, c]) = gather(&world, ["b", "c"]);
    let told = |id: &str, words| {
        assert_eq!(only(&a.ok(&["status"])["waiting"])["id"], id);
        assert_has(&printed(&a, &["status", id]), words);
        assert_eq!(a.ok(&["status", id])["work"], "declined");
    };
    let id = a.send("b,c", "Nobody wants this");
    b.inbox();
    b.ok(&["delete", &id]);
    assert_eq!(a.ok(&["status", &id])["work"], "offered");
    c.ok(&["decline", &id, "Away"]);
    told(&id, "all have declined");
    let again = text(&a.ok(&["forward", &id, "b,c", "Please"])["draft"]);
    a.ok(&["send", "b,c", "--draft", &again, "--yes"]);
    assert_eq!(c.ok(&["show", &again])["forwarded"]["verified"], true);

    let id = a.send("b,c", "Too hard");
    assert_eq!(b.ok(&["task", "set", &id, "in_progress", "--as", "codex"])["provisional"], true);
    a.ok(&["status"]);
    c.fails("ended", &["task", "set", &id, "in_progress", "--as", "codex"]);
    assert_has(&printed(&b, &["task", "release", &id]), "declines it");
    told(&id, "who has given it back");

    // A taker that deletes it gives it back, whether or not the sender had confirmed it.
    for is_confirmed in [false, true] {
        let id = a.send("b,c", "Thrown away");
        b.ok(&["accept", &id]);
        if is_confirmed {
            a.ok(&["status", &id]);
            b.ok(&["status", &id]);
        }
        b.ok(&["delete", &id]);
        if !is_confirmed {
            c.ok(&["accept", &id]);
        }
        told(&id, "who has given it back");
        b.inbox();
        let status = a.ok(&["status", &id]);
        assert_eq!((&status["problem"], &status["undelivered"]), (&Value::Null, &false.into()));
    }
}

#[test]
fn forwarding_an_offer_that_one_does_not_hold_warns_and_losing_it_says_to_withdraw() {
    let world = World::new();
    let (_relay, a, [b, c, d]) = gather(&world, ["b", "c", "d"]);
    let (id, to) = (a.send("b,c", "Mend the build"), d.reach());
    let warns =
        |preview: &Value| preview["warnings"].to_string().contains("do not hold this offer");
    let preview = c.ok(&["forward", &id, &to]);
    let draft = text(&preview["draft"]);
    assert!(warns(&preview) && warns(&c.ok(&["send", &to, "--draft", &draft])));
    c.ok(&["send", &to, "--draft", &draft, "--yes"]);
    b.ok(&["accept", &id]);
    assert_eq!(
        [&b, &a, &b, &c].map(|peer| warns(&peer.ok(&["forward", &id, &to]))),
        [true, false, false, true]
    );
    let next = || text(&c.ok(&["status", &id])["next"]);
    assert_has(&next(), &format!("hnode withdraw {draft}"));
    c.ok(&["withdraw", &draft]);
    assert!(!next().contains("withdraw"));
}

#[test]
fn an_offer_is_decided_with_no_relay() {
    let world = World::new();
    let [a, b, c] = ["a", "b", "c"].map(|name| world.peer(name));
    let _serving = [("b", &b), ("c", &c)].map(|(name, peer)| {
        peer.ok(&["trust", "add", &a.address]);
        let serving = peer.serve(&[]);
        a.ok(&["contact", name, &peer.address, "--direct", &serving.listen()]);
        serving
    });
    let id = a.send("b,c", "Mend the build");
    // It waits for the sender to come and collect it.
    assert_eq!(c.exits(75, &["accept", &id])["provisional"], true);
    eventually("it is collected", || {
        (a.ok(&["status", &id])["taken_by"] == c.address).then_some(())
    });
    for peer in [&b, &c] {
        assert_eq!(peer.ok(&["status", &id])["taken_by"], c.address);
    }
}

//! Each route from one node to another.

use std::fs;

use crate::{forge::waiting, harness::*, proxy::Proxy};

#[test]
fn relayed_with_the_two_never_online_together() {
    let (_relay, a, b) = World::new().pair();
    let id = a.send("b", "Finish the cache");
    assert_eq!(a.delivery(&id), "stored");
    assert_eq!(b.inbox(), ["Finish the cache"]);
    let status = a.ok(&["status", &id]);
    assert_eq!(
        [&status["delivery"], &status["route"], &status["work"]],
        ["delivered", "relay", "offered"]
    );
    assert_eq!(b.ok(&["show", &id[..6]])["from"], a.address);
    assert_eq!(a.delivery(&id), "read");
    b.ok(&["accept", &id]);
    assert_eq!(a.ok(&["status", &id])["work"], "in_progress");
    b.ok(&["inbox"]);
    assert_eq!((a.count("outbox"), b.count("outbox")), (0, 0));
}

#[test]
fn direct_with_no_relay_and_answers_collected() {
    let world = World::new();
    let (a, b) = (world.peer("a"), world.peer("b"));
    let serving = b.serve(&[]);
    b.ok(&["trust", "add", &a.address]);
    a.ok(&["contact", "b", &b.address, "--direct", &serving.listen()]);
    let sent = a.ok(&["send", "b", "--draft", &a.draft("b", "Finish the cache", &[]), "--yes"]);
    assert_eq!([&sent["delivery"], &sent["route"]], ["delivered", "direct"]);
    assert_eq!(b.inbox(), ["Finish the cache"]);
    let id = text(&sent["id"]);
    b.exits(75, &["accept", &id]);
    eventually("the acceptance is collected", || {
        (a.ok(&["status", &id])["work"] == "in_progress").then_some(())
    });
}

#[test]
fn two_different_relays() {
    let world = World::new();
    let (near, far) = (world.relay("near", &[]), world.relay("far", &[]));
    let (a, b) = (world.member("a", &near), world.member("b", &far));
    b.ok(&["trust", "add", &a.address]);
    let id = a.send(&text(&b.ok(&["id"])["mailbox"]).to_uppercase(), "Finish the cache");
    b.ok(&["decline", &id, "Away"]);
    let status = a.ok(&["status", &id]);
    assert_eq!(
        [&status["to"], &status["work"], &status["events"][0]["text"]],
        [&b.address, "declined", "Away"]
    );
}

#[test]
fn a_sender_with_no_relay_gets_receipts_and_answers() {
    let world = World::new();
    let relay = world.relay("relay", &[]);
    let (a, b) = (world.peer("a"), world.member("b", &relay));
    b.ok(&["trust", "add", &a.address]);
    let id = a.send(&b.reach(), "Finish the cache");
    b.ok(&["accept", &id]);
    let status = a.ok(&["status", &id]);
    assert_eq!([&status["delivery"], &status["work"]], ["read", "in_progress"]);
    assert!(a.ok(&["id"])["reach"].is_null());
}

#[test]
fn a_bare_address_is_looked_for_at_ones_own_relay() {
    let world = World::new();
    let relay = world.relay("relay", &[]);
    let (a, b) = (world.member("a", &relay), world.member("b", &relay));
    b.ok(&["trust", "add", &a.address]);
    a.send(&b.address, "Finish the cache");
    assert_eq!(b.inbox(), ["Finish the cache"]);
}

#[test]
fn a_handoff_to_ones_own_address_arrives() {
    let a = World::new().peer("a");
    let id = a.send(&a.address, "Remember this");
    assert_eq!(a.inbox(), ["Remember this"]);
    assert_eq!(a.ok(&["done", &id, "Did it"])["work"], "done");
}

#[test]
fn with_both_routes_up_the_relay_carries_no_payload() {
    let (world, proxy) = (World::new(), Proxy::new());
    let relay = world.relay("relay", &["--open"]);
    proxy.point_at(&relay.host);
    let (a, b) = (world.peer("a"), world.peer("b"));
    b.ok(&["relay", "use", &proxy.host]);
    b.ok(&["trust", "add", &a.address]);
    let serving = b.serve(&[]);
    a.ok(&["contact", "b", &b.reach(), "--direct", &serving.listen()]);
    let file = a.write("log.txt", "a line of a log\n".repeat(60_000));
    let send =
        |task| a.ok(&["send", "b", "--draft", &a.draft("b", task, &["--attach", &file]), "--yes"]);
    assert_eq!(send("first")["route"], "direct");
    assert!(proxy.bytes().len() < 100_000, "{}", proxy.bytes().len());
    drop(serving);
    assert_eq!(send("second")["route"], "relay");
    assert!(proxy.bytes().len() > 960_000);
}

#[test]
fn one_entry_when_both_routes_deliver() {
    let (mut relay, a, b) = World::new().pair();
    let id = a.send("b", "Finish the cache");
    relay.stop();
    let serving = b.serve(&[]);
    a.ok(&["contact", "b", &b.address, "--direct", &serving.listen()]);
    assert_eq!(a.delivery(&id), "delivered");
    drop(serving);
    relay.start();
    assert_eq!(waiting(&relay, &b).len(), 1);
    assert_eq!(b.inbox(), ["Finish the cache"]);
    assert_eq!(waiting(&relay, &b).len(), 0);
}

#[test]
fn an_unknown_name_address_or_mailbox_fails_and_stores_nothing() {
    let world = World::new();
    let relay = world.relay("relay", &[]);
    let (a, nobody) = (world.peer("a"), world.peer("nobody").address);
    let notes = a.write("notes.md", "Notes");
    assert_eq!(
        a.fails("unknown_name", &["send", "typo", "Task", "--from-file", &notes])["next"],
        "hnode contact typo <address>"
    );
    a.fails(
        "no_route",
        &["send", &format!("0x0123456789@{}", relay.host), "Task", "--from-file", &notes],
    );
    for who in [nobody.clone(), format!("{nobody}@{}", relay.host)] {
        let preview = a.ok(&["send", &who, "Task", "--from-file", &notes]);
        assert!(text(&preview["preview"]).contains("Warning:"));
        let refusal =
            a.fails("no_route", &["send", &who, "--draft", &text(&preview["draft"]), "--yes"]);
        assert!(text(&refusal["error"]["message"]).contains("hnode id"));
    }
    assert_eq!((a.count("handoffs"), a.count("outbox")), (0, 0));
}

#[test]
fn with_the_relay_down_the_message_waits_and_the_inbox_still_lists() {
    let (mut relay, a, b) = World::new().pair();
    b.send("a", "Earlier work");
    a.inbox();
    relay.stop();
    let sent = a.exits(75, &["send", "b", "--draft", &a.draft("b", "Later work", &[]), "--yes"]);
    assert_eq!(sent["delivery"], "queued");
    let listed = a.run(&["inbox"]);
    assert_eq!((listed.code, listed.stderr.lines().count()), (0, 1), "{listed:?}");
    assert!(
        listed.stderr.contains("out of reach") && listed.stdout.contains("Earlier work"),
        "{listed:?}"
    );
    relay.start();
    a.inbox();
    assert_eq!(b.inbox(), ["Later work"]);
}

#[test]
fn what_is_withdrawn_before_it_left_never_leaves() {
    let (mut relay, a, b) = World::new().pair();
    relay.stop();
    let id = text(
        &a.exits(75, &["send", "b", "--draft", &a.draft("b", "A mistake", &[]), "--yes"])["id"],
    );
    assert_eq!(a.ok(&["withdraw", &id])["work"], "withdrawn");
    relay.start();
    a.ok(&["status", &id]);
    assert_eq!(b.inbox(), [""; 0]);
}

#[test]
fn a_withdrawal_stops_what_was_refused_and_follows_what_left_in_a_file() {
    let world = World::new();
    let mut relay = world.relay("relay", &[]);
    let (a, b) = (world.member("a", &relay), world.member("b", &relay));
    a.befriend("b", &b);
    let large = a.draft(
        "b",
        "Too large for a stranger",
        &["--attach", &a.write("zeros", vec![0; 4 << 20])],
    );
    a.exits(75, &["send", "b", "--draft", &large, "--yes"]);
    a.ok(&["withdraw", &large]);
    a.fails("ended", &["send", "b", "--draft", &large, "--yes", "--out", "sealed"]);
    b.befriend("a", &a);

    let filed = a.draft("b", "In a file", &[]);
    relay.stop();
    a.exits(75, &["send", "b", "--draft", &filed, "--yes"]);
    a.ok(&["send", "b", "--draft", &filed, "--yes", "--out", "sealed"]);
    relay.start();
    a.ok(&["withdraw", &filed]);
    a.ok(&["status"]);
    assert_eq!(b.inbox(), ["In a file"]);
    assert_eq!(b.ok(&["status", &filed])["work"], "withdrawn");

    a.ok(&["trust", "block", "b"]);
    a.fails("blocked", &["ask", &filed, "Still there?"]);
}

fn wipe(relay: &mut Relay) {
    relay.stop();
    let stores: Vec<_> = files_under(&relay.data)
        .into_iter()
        .filter(|path| path.to_str().unwrap().contains(".db"))
        .collect();
    assert!(!stores.is_empty());
    stores.iter().for_each(|path| fs::remove_file(path).unwrap());
    relay.start();
}

#[test]
fn a_relay_that_loses_its_store_loses_no_handoff() {
    let (mut relay, a, b) = World::new().pair();
    let id = a.send("b", "Finish the cache");
    wipe(&mut relay);
    assert_eq!(b.inbox(), [""; 0]);
    assert_eq!(a.delivery(&id), "stored");
    assert_eq!(b.inbox(), ["Finish the cache"]);
    assert_eq!(a.delivery(&id), "delivered");
}

#[test]
fn a_lost_receipt_is_asked_for_again() {
    let (mut relay, a, b) = World::new().pair();
    let id = a.send("b", "Finish the cache");
    b.inbox();
    wipe(&mut relay);
    b.inbox();
    assert_eq!(a.delivery(&id), "stored");
    assert_eq!(b.inbox(), ["Finish the cache"]);
    assert_eq!(a.delivery(&id), "delivered");
}

#[test]
fn an_unconfirmed_handoff_expires() {
    let (_relay, a, _b) = World::new().pair();
    let id = a.send("b", "Finish the cache");
    a.database().execute("UPDATE outbox SET expires = time", []).unwrap();
    assert_eq!(
        (a.delivery(&id).as_str(), a.count("outbox WHERE delivery != 'expired'")),
        ("expired", 0)
    );
}

#[test]
fn a_restored_node_gets_what_was_sealed_to_its_lost_key() {
    let world = World::new();
    let (relay, a, b) = world.pair();
    let id = a.send("b", "Finish the cache");
    let restored = world.machine("restored");
    let phrase = fs::read(b.home.join("keys/recovery.txt")).unwrap();
    assert_eq!(
        restored.run_with(&["--json", "init", "--restore"], &phrase).json()["address"],
        b.address
    );
    restored.ok(&["relay", "use", &relay.join]);
    assert!(
        restored.ok(&["trust", "add", &a.address])["warnings"].to_string().contains("set aside")
    );
    assert_eq!(a.delivery(&id), "stored");
    assert_eq!(restored.inbox(), ["Finish the cache"]);
}

#[test]
fn a_changed_relay_key_stops_delivery_until_it_is_repinned() {
    let (mut relay, a, b) = World::new().pair();
    relay.stop();
    fs::remove_dir_all(&relay.data).unwrap();
    relay.start();
    b.fails("relay_key_changed", &["relay", "use", &relay.join]);
    b.ok(&["relay", "use", &relay.join, "--repin"]);
    let sent =
        a.exits(75, &["send", "b", "--draft", &a.draft("b", "Finish the cache", &[]), "--yes"]);
    assert!(text(&sent["problem"]).contains("changed its key"));
    a.ok(&["relay", "use", &relay.join, "--repin"]);
    a.ok(&["status"]);
    assert_eq!(b.inbox(), ["Finish the cache"]);
}

#[test]
fn a_full_mailbox_needs_the_join_string() {
    let world = World::new();
    let (relay, a) = (world.relay("relay", &[]), world.peer("a"));
    a.fails("join_needed", &["relay", "use", &relay.host]);
    assert!(a.ok(&["id"])["reach"].is_null());
    a.fails("bad_join", &["relay", "use", &relay.join[..relay.join.len() - 3]]);
    let pasted = format!(" {}\r\n  {} ", &relay.join[..40], &relay.join[40..]).to_uppercase();
    assert_eq!(
        a.ok(&["relay", "use", &pasted])["mailbox"],
        format!("{}@{}", &a.address[..12], relay.host)
    );
    assert!(a.ok(&["relay", "leave", &relay.host])["reach"].is_null());
}

#[test]
fn a_serving_node_takes_mail_in_and_retries_by_itself() {
    let (mut relay, a, b) = World::new().pair();
    relay.stop();
    a.exits(75, &["send", "b", "--draft", &a.draft("b", "Finish the cache", &[]), "--yes"]);
    let (serving, _other) = (a.serve(&[]), b.serve(&[]));
    a.fails("already_serving", &["serve", "--listen", "127.0.0.1:0"]);
    relay.machine.fails("cannot_listen", &["serve", "--listen", &serving.listen()]);
    let has_logged = |words| {
        let log = fs::read_to_string(a.path("server.log")).unwrap();
        log.contains(words).then_some(())
    };
    eventually("the outage is logged", || has_logged("out of reach"));
    relay.start();
    eventually("the receipt arrives", || {
        (a.count("handoffs WHERE delivery = 'delivered'") == 1).then_some(())
    });
    eventually("its end is logged", || has_logged("mail is coming in"));
}

#[test]
fn nothing_is_sent_again_while_its_receipt_may_wait_behind_other_mail() {
    let (world, proxy) = (World::new(), Proxy::new());
    let (slow, mut other) = (world.relay("slow", &["--open"]), world.relay("other", &[]));
    proxy.point_at(&slow.host);
    let (a, b) = (world.peer("a"), world.member("b", &other));
    a.ok(&["relay", "use", &proxy.host]);
    a.befriend("b", &b);
    b.befriend("a", &a);
    let log = b.write("log.txt", "a line of a log\n".repeat(1 << 20));
    let large = b.draft("a", "Read the log", &["--attach", &log]);
    b.ok(&["send", "a", "--draft", &large, "--yes"]);

    // The send commands take no mail in, so the log is still at the relay.
    a.send("b", "First");
    assert_eq!(b.inbox(), ["First"]);
    other.stop();
    a.exits(75, &["send", "b", "--draft", &a.draft("b", "Second", &[]), "--yes"]);
    other.start();
    // Windows takes so long to refuse a connection that the relay may count as silent.
    a.database().execute("DELETE FROM silent", []).unwrap();
    let set_due = |due: &str| a.database().execute(&format!("UPDATE outbox SET due = {due}"), []);
    assert_eq!(set_due("expires"), Ok(2));

    proxy.reset(Some(200));
    let _serving = a.serve(&[]);
    eventually("the log is half fetched", || proxy.frozen().then_some(()));
    set_due("0").unwrap();
    let all_left = || (a.count("outbox WHERE delivery = 'stored'") == 2).then_some(());
    eventually("what is new leaves meanwhile", all_left);
    assert_eq!(a.count("outbox WHERE began = 1"), 2);

    proxy.reset(None);
    let is_confirmed = || a.count("handoffs WHERE outbound AND delivery = 'delivered'") == 1;
    eventually("the receipt arrives", || is_confirmed().then_some(()));
}

#[test]
fn processes_that_race_take_each_handoff_once() {
    let (_relay, a, b) = World::new().pair();
    let drafts: Vec<_> = (0..4).map(|n| a.draft("b", &format!("task {n}"), &[])).collect();
    let sends = drafts
        .iter()
        .chain(&drafts)
        .map(|draft| a.spawn(&["send", "b", "--draft", draft, "--yes"]));
    let racers: Vec<_> = sends.chain((0..4).map(|_| b.spawn(&["inbox"]))).collect();
    for ran in racers.into_iter().map(Ran::of) {
        assert_eq!(ran.code, 0, "{ran:?}");
    }
    let mut inbox = b.inbox();
    inbox.sort();
    assert_eq!(inbox, ["task 0", "task 1", "task 2", "task 3"]);
}

//! Each route from one node to another.

use crate::harness::*;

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

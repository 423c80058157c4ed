//! `invite` and `join`.

use serde_json::json;

use crate::harness::{Peer, Ran, World, text};

fn invite(inviter: &Peer, flags: &[&str]) -> String {
    text(&inviter.ok(&[&["invite"], flags].concat())["code"])
}

fn standing(owner: &Peer, of: &Peer) -> String {
    let peers = owner.ok(&["trust", "list"]);
    let found =
        peers["peers"].as_array().unwrap().iter().find(|peer| peer["address"] == *of.address);
    found.map_or("stranger".into(), |peer| text(&peer["standing"]))
}

#[test]
fn an_invite_works_while_its_maker_is_offline_and_makes_two_guests() {
    let world = World::new();
    let relay = world.relay("relay", &[]);
    let (host, guest) = (world.member("host", &relay), world.peer("guest"));
    let code = invite(&host, &[]);
    let joined =
        guest.run_with(&["--json", "join", "-"], format!("\u{feff}{code}\r\n").as_bytes()).json();
    assert_eq!((&joined["address"], &joined["delivery"]), (&json!(host.address), &json!("stored")));
    guest.send(&host.address, "from a guest");

    assert_eq!(host.inbox(), ["from a guest"]);
    assert_eq!([standing(&host, &guest), standing(&guest, &host)], ["guest", "guest"]);
    assert_eq!(host.ok(&["invite", "--list"])["invites"][0]["used"], 1);
    host.send(&guest.address, "and back");
    assert_eq!(guest.inbox(), ["and back"]);
}

#[test]
fn twenty_parties_racing_for_one_invite_admit_one() {
    let world = World::new();
    let host = world.peer("host");
    let (_server, parties) =
        (host.serve(&[]), (0..20).map(|n| world.machine(&format!("party{n}"))).collect::<Vec<_>>());
    let code = invite(&host, &[]);
    let racing: Vec<_> =
        parties.iter().map(|party| party.spawn(&["--json", "join", &code])).collect();
    let results: Vec<_> = racing.into_iter().map(|party| Ran::of(party).json()).collect();
    let count = |wanted: &dyn Fn(&serde_json::Value) -> bool| {
        results.iter().filter(|result| wanted(result)).count()
    };
    assert_eq!(count(&|result| result["delivery"] == "delivered"), 1, "{results:?}");
    assert_eq!(count(&|result| result["error"]["code"] == "bad_invite"), 19, "{results:?}");
    assert_eq!(host.ok(&["trust", "list"])["total"], 1);
}

#[test]
fn a_revoked_expired_or_damaged_code_admits_nobody() {
    let world = World::new();
    let (host, guest) = (world.peer("host"), world.peer("guest"));
    let _server = host.serve(&[]);
    let revoked = host.ok(&["invite"]);
    host.ok(&["invite", "--revoke", &text(&revoked["id"])[..8]]);
    guest.fails("bad_invite", &["join", &text(&revoked["code"])]);

    // The date in the code is still ahead, so only the inviter's own record can refuse it.
    let expired = invite(&host, &["--expires", "2d"]);
    host.database().execute("UPDATE invites SET expires = expires - 2 * 86400", []).unwrap();
    guest.fails("bad_invite", &["join", &expired]);

    let good = invite(&host, &[]);
    guest.fails("bad_invite", &["join", &good[..good.len() - 1]]);
    host.fails("own_address", &["join", &good]);
    host.exits(2, &["invite", "--expires", "soon"]);
    assert_eq!([standing(&host, &guest), standing(&guest, &host)], ["stranger", "stranger"]);
    assert_eq!(guest.count("outbox"), 0);
}

#[test]
fn an_invite_undoes_no_decision_of_the_owner() {
    let world = World::new();
    let [host, contact, blocked, removed] =
        ["host", "contact", "blocked", "removed"].map(|name| world.peer(name));
    let _server = host.serve(&[]);
    let code = invite(&host, &["--uses", "5"]);
    host.ok(&["trust", "add", &contact.address]);
    host.ok(&["trust", "block", &blocked.address]);
    for party in [&contact, &blocked, &removed] {
        party.ok(&["join", &code]);
    }
    host.ok(&["trust", "remove", &removed.address]);
    removed.fails("bad_invite", &["join", &code]);
    assert_eq!(
        [&contact, &blocked, &removed].map(|party| standing(&host, party)),
        ["contact", "blocked", "stranger"]
    );
    assert_eq!(host.ok(&["invite", "--list"])["invites"][0]["used"], 1);
    contact.ok(&["trust", "block", &host.address]);
    contact.fails("blocked", &["join", &code]);
}

#[test]
fn a_code_works_despite_a_stale_route_and_a_late_refusal_is_reported_once() {
    let world = World::new();
    let relay = world.relay("relay", &[]);
    let (host, first, second) =
        (world.member("host", &relay), world.peer("first"), world.peer("second"));
    let code = text(&host.ok(&["invite"])["code"]);
    first.ok(&["contact", "host", &format!("{}@127.0.0.1:1", host.address)]);
    for guest in [&first, &second] {
        assert_eq!(guest.ok(&["join", &code])["delivery"], "stored");
    }
    host.inbox();
    let told = |guest: &Peer| {
        guest.ok(&["inbox"])["warnings"].to_string().contains("turned your invite code down")
    };
    assert_eq!([&first, &second, &second].map(told), [false, true, false]);
}

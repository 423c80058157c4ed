//! `delete`, and the guests' quota.

use serde_json::json;

use super::{each, send_file, waits};
use crate::harness::{World, files_under, holds, text};

#[test]
fn no_byte_of_a_deleted_handoff_is_left_while_the_node_serves() {
    let (_relay, a, b) = World::new().pair();
    let _serving = b.serve(&[]);
    let kept = a.send("b", "Keep the walrus");
    let id = &send_file(
        &a,
        "b",
        "Forget the zzyzxtask",
        &a.write("zzyzxname.txt", "zzyzxfile\n".repeat(5000)),
    );
    b.ok(&["open", id, "--agent", "none"]);
    b.ok(&["ask", id, "Is it zzyzxasked?", "--attach", &b.write("more.txt", "zzyzxmore")]);
    a.ok(&["answer", id, "It is zzyzxanswered"]);
    b.ok(&["done", id, "zzyzxdone"]);
    for (peer, list) in [(&a, "status"), (&b, "inbox")] {
        peer.ok(&["status", id]);
        assert_eq!(peer.ok(&[list, "--search", "zzyzx"])["total"], 1);
    }
    for (peer, list) in [(&a, "status"), (&b, "inbox")] {
        peer.fails("not_found", &["delete", id, "ffffffff"]);
        assert!(holds(&peer.home, b"zzyzx"));
        let deleted = peer.ok(&["delete", &id[..8]]);
        assert_eq!(deleted["deleted"], json!([id]));
        assert!(deleted["freed"].as_u64().unwrap() > 50_000);
        assert!(!holds(&peer.home, b"zzyzx"));
        assert!(
            !files_under(&peer.home).iter().any(|path| path.to_string_lossy().contains(&id[..12]))
        );
        assert_eq!(each(&peer.ok(&[list, "--search", "the"])["handoffs"], "id"), [kept.as_str()]);
    }
}

#[test]
fn a_late_copy_does_not_bring_it_back_and_its_sender_is_told() {
    let (_relay, a, b) = World::new().pair();
    let draft = a.draft("b", "Forget it", &[]);
    let id = &text(&a.ok(&["send", "b", "--draft", &draft, "--yes"])["id"]);
    let file = a.dir.join("copy.hnode");
    a.ok(&["send", "b", "--draft", &draft, "--yes", "--out", file.to_str().unwrap()]);
    b.ok(&["inbox"]);
    b.ok(&["delete", id]);
    assert_eq!(waits(&a, id), ["undelivered"]);
    assert_eq!(a.ok(&["status", id])["problem"], "the other side has deleted this handoff");
    let next = text(&a.ok(&["status", id])["next"]);
    assert!(next.starts_with(&format!("hnode forward {} <who>", &id[..12])), "{next}");

    b.fails("deleted", &["open", file.to_str().unwrap(), "--agent", "none"]);
    a.ok(&["ask", id, "Still there?"]);
    assert!(b.inbox().is_empty());
    assert_eq!((b.count("events"), files_under(&b.home.join("blobs")).len()), (0, 0));
    assert_eq!(waits(&a, id), ["undelivered"]);
    assert_eq!(a.count("outbox WHERE delivery = 'expired'"), 2);
    assert_eq!(a.ok(&["status", id])["problem"], "the other side has deleted this handoff");
}

#[test]
fn a_result_that_is_deleted_before_it_left_does_not_leave_its_sender_waiting() {
    let (mut relay, a, b) = World::new().pair();
    let [arrives, lost] = ["Arrives", "Lost"].map(|task| a.send("b", task));
    b.ok(&["done", &arrives, "Done"]);
    relay.stop();
    b.exits(75, &["done", &lost, "Done"]);
    assert!(text(&b.ok(&["delete", &arrives, &lost])["warnings"][0]).contains("had not confirmed"));
    relay.start();
    b.ok(&["inbox"]);
    assert_eq!([waits(&a, &arrives), waits(&a, &lost)], [["result"], ["undelivered"]]);
    // Nothing more can be done about what a blocked address has sent or failed to take.
    a.ok(&["trust", "block", "b"]);
    assert_eq!(a.ok(&["inbox"])["waiting"], json!([]));
}

#[test]
fn a_guest_is_refused_past_its_quota_until_there_is_room() {
    let world = World::new();
    let relay = world.relay("relay", &[]);
    let (owner, guest) = (world.member("owner", &relay), world.member("guest", &relay));
    owner.write("node/config.toml", "guest_quota_mib = 8");
    guest.ok(&["join", &text(&owner.ok(&["invite"])["code"])]);
    owner.ok(&["inbox"]);
    // More than a stranger may send, so the relay must know of the new guest already.
    let (to, file) = (owner.reach(), guest.write("data.bin", vec![0; 5 << 20]));
    let [first, second] = ["First", "Second"].map(|task| send_file(&guest, &to, task, &file));
    guest.send(&to, "Small");

    let inbox = owner.ok(&["inbox"]);
    assert_eq!(each(&inbox["handoffs"], "task"), ["Small", "First"]);
    assert!(
        text(&inbox["warnings"][0]).contains(&format!("hnode delete --from {}", guest.address))
    );
    let space = owner.ok(&["doctor"])["space"].take();
    assert_eq!(each(&space["senders"], "address"), [guest.address.as_str()]);
    assert!(space["parts"]["handoffs"].as_u64().unwrap() >> 20 == 5);
    assert_eq!(waits(&guest, &second), ["undelivered"]);
    assert!(text(&guest.ok(&["status", &second])["problem"]).contains("quota"));

    owner.ok(&["delete", &first]);
    guest.ok(&["status", &second, "--resend"]);
    assert_eq!(owner.inbox(), ["Second", "Small"]);
    assert_eq!(guest.ok(&["status", &second])["undelivered"], false);

    owner.ok(&["trust", "block", &guest.address]);
    let cleared = owner.ok(&["delete", "--from", &guest.address]);
    assert_eq!(
        (cleared["deleted"].as_array().unwrap().len(), owner.count("stored WHERE bytes")),
        (2, 0)
    );
    assert!(files_under(&owner.home.join("blobs")).is_empty());
}

#[test]
fn deleting_and_backing_up_take_a_person_where_the_settings_say_so() {
    let (_relay, a, _b) = World::new().pair();
    let id = &a.send("b", "Keep it");
    a.write("node/config.toml", "approval = \"person\"");
    a.fails("needs_person", &["delete", id, "--yes"]);
    let backup = a.run_with(&["--json", "backup", "node.age"], b"a passphrase");
    assert_eq!(backup.json()["error"]["code"], "needs_person");
    assert_eq!((a.count("handoffs"), a.dir.join("node.age").exists()), (1, false));
}

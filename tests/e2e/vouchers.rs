//! Mailboxes that a member of a relay vouches for.

use crate::{harness::*, teams::team};

#[test]
fn what_waited_in_a_deleted_mailbox_arrives_once_its_owner_has_another() {
    let world = World::new();
    let (relay, [ann, bo]) = team(&world, ["ann", "bo"]);
    let data = relay.data.to_str().unwrap();
    let listed = || relay.machine.ok(&["relay", "members", "--data", data])["members"].clone();
    let is_bos = |row: &&serde_json::Value| row["address"] == bo.address;
    let sponsor =
        || listed().as_array().unwrap().iter().find(is_bos).map(|it| it["vouched_by"].clone());
    assert_eq!(sponsor().unwrap(), ann.address);

    let friend = world.member("friend", &relay);
    bo.ok(&["trust", "add", &friend.address]);
    ann.ok(&["team", "remove", "bo"]);
    // The mailbox goes when the admin hears that the update was read.
    bo.ok(&["inbox"]);
    let id = friend.send(&bo.reach(), "Waiting");
    ann.ok(&["inbox"]);
    assert_eq!(sponsor(), None);
    let inbox = bo.ok(&["inbox"]);
    assert!(inbox["total"] == 0 && inbox["warnings"].to_string().contains("deleted"), "{inbox}");
    assert_eq!(friend.delivery(&id), "stored");

    bo.ok(&["relay", "use", &relay.join]);
    assert!(sponsor().unwrap().is_null());
    friend.ok(&["status", &id]);
    assert_eq!(bo.inbox(), ["Waiting"]);
    assert_eq!(friend.delivery(&id), "delivered");
}

//! Offers to a team: the names of its members, and what a removal does to those under way.

use hnode_protocol::thread::Act;
use serde_json::Value;

use super::{assert_has, printed, threads::forge};
use crate::{harness::*, teams::team};

#[test]
fn nothing_that_is_still_queued_leaves_for_a_removed_member() {
    let world = World::new();
    let (mut relay, [ann, bo, cy]) = team(&world, ["ann", "bo", "cy"]);
    relay.stop();
    let [offer, alone] = ["team:acme", "cy"].map(|to| {
        let draft = ann.draft(to, "Mend the build", &[]);
        text(&ann.exits(75, &["send", to, "--draft", &draft, "--yes"])["id"])
    });
    let draft = ann.draft("cy", "Not sent yet", &[]);
    assert!(matches!(ann.run(&["team", "remove", "cy"]).code, 0 | 75));
    relay.start();
    eventually("the other copy arrives", || {
        ann.ok(&["status", &offer]);
        (bo.inbox() == ["Mend the build"]).then_some(())
    });
    assert_has(&printed(&ann, &["status", &offer]), "removed: ");
    assert_eq!(ann.ok(&["status", &alone])["work"], "withdrawn");
    assert_eq!(ann.count(&format!("outbox WHERE kind = 1 AND peer = '{}'", cy.address)), 0);
    ann.fails("unknown_name", &["send", "cy", "--draft", &draft, "--yes"]);
    cy.run(&["inbox"]);
    assert_eq!(cy.count("handoffs"), 0);
}

#[test]
fn a_removed_member_cannot_take_an_offer_that_it_has() {
    let world = World::new();
    let (relay, [ann, bo, cy]) = team(&world, ["ann", "bo", "cy"]);
    let id = ann.send("team:acme", "Mend the build");
    assert_eq!(cy.inbox(), ["Mend the build"]);
    ann.ok(&["team", "remove", "cy"]);
    forge(&relay, &cy, &ann, &id, Act::Accept);
    assert_eq!(ann.ok(&["status", &id])["taken_by"], Value::Null);
    assert_eq!(ann.count("events WHERE act = 'accept'"), 1);
    bo.ok(&["accept", &id]);
    assert_eq!(ann.ok(&["status", &id])["taken_by"], bo.address);
}

#[test]
fn the_taker_goes_by_its_name_in_the_team() {
    let world = World::new();
    let (_relay, [ann, bo, cy]) = team(&world, ["ann", "bo", "cy"]);
    let id = ann.send("team:acme", "Mend the build");
    let assigned = |to| ann.ok(&["task", "list", "--to", to])["tasks"][0]["assigned_to"].clone();
    assert_eq!([assigned("team:acme"), assigned("bo")], ["team:acme".into(), Value::Null]);
    bo.ok(&["accept", &id]);
    assert_eq!([assigned("team:acme"), assigned("bo")], ["acme/bo"; 2]);
    assert_eq!(assigned("cy"), Value::Null);
    assert_has(&printed(&cy, &["inbox"]), "taken by acme/bo (");
}

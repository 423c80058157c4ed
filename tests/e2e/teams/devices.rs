//! One person's machines.

use super::*;

fn linked(world: &World, to: &Peer, name: &str) -> Peer {
    let machine = joined(world, name, &text(&to.ok(&["device", "add", name])["code"]));
    sync(&[to, &machine]);
    machine
}

fn devices(peer: &Peer) -> Vec<String> {
    peer.ok(&["device", "list"])["devices"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| text(&it["name"]))
        .collect()
}

#[test]
fn a_handoff_reaches_both_machines_and_a_lost_one_is_removed_from_the_other() {
    let world = World::new();
    let (_relay, [ann, bo, cy]) = team(&world, ["ann", "bo", "cy"]);
    cy.send("bo", "Before");
    // Neither an admin nor able to vouch, as most members are.
    let laptop = linked(&world, &bo, "laptop");
    sync(&[&ann]);
    assert_eq!(
        (members(&laptop), devices(&laptop)),
        (members(&cy), vec!["machine-1".into(), "laptop".into()])
    );
    assert_eq!(
        [standing(&bo, &laptop), standing(&laptop, &bo), standing(&cy, &laptop)],
        ["guest"; 3]
    );

    let preview = text(&cy.ok(&["send", "bo", "--draft", &cy.draft("bo", "x", &[])])["preview"]);
    assert!(preview.contains(&laptop.address), "{preview}");
    let id = cy.send("bo", "Both");
    assert_eq!([bo.inbox()[0].clone(), laptop.inbox()[0].clone()], ["Both"; 2]);
    laptop.ok(&["accept", &text(&laptop.ok(&["inbox"])["handoffs"][0]["id"])]);
    assert_eq!(cy.ok(&["status", &id])["taken_by"], *laptop.address);
    assert!(cy.fails("ambiguous", &["trust", "add", "bo"]).to_string().contains("bo/laptop"));
    cy.ok(&["trust", "add", "bo/laptop"]);

    assert_eq!(bo.ok(&["device", "remove", "laptop"])["devices"].as_array().unwrap().len(), 1);
    assert_eq!(members(&cy), ["ann*", "bo", "cy"]);
    assert_eq!([standing(&bo, &laptop), standing(&cy, &laptop)], ["stranger"; 2]);
}

#[test]
fn a_machine_follows_into_a_later_team_which_never_separates_the_two() {
    let world = World::new();
    let (relay, [ann]) = team(&world, ["ann"]);
    let desktop = world.member("desktop", &relay);
    let laptop = linked(&world, &desktop, "laptop");
    laptop.ok(&["trust", "add", "desktop"]);
    desktop.ok(&["join", &invite(&ann, "bo")]);
    sync(&[&ann, &desktop, &laptop, &desktop, &ann]);
    assert_eq!(members(&laptop), ["ann*", "bo+"]);
    ann.ok(&["team", "remove", "bo/desktop"]);
    assert_eq!(
        (members(&laptop), standing(&laptop, &desktop)),
        (vec!["ann*".into(), "bo".into()], "contact".into())
    );
    // What an admin has removed does not follow again.
    sync(&[&desktop, &laptop, &desktop, &laptop]);
    assert_eq!(members(&ann), ["ann*", "bo"]);
}

#[test]
fn when_the_first_machine_is_lost_the_second_leaves_it_and_says_what_to_ask_for() {
    let world = World::new();
    let (_relay, [ann, bo]) = team(&world, ["ann", "bo"]);
    let laptop = linked(&world, &bo, "laptop");
    sync(&[&ann, &laptop]);
    laptop.ok(&["trust", "add", &bo.address]);
    let said = laptop.run(&["device", "remove", &bo.address]).stdout;
    assert_eq!((standing(&laptop, &bo), devices(&laptop)), ("stranger".into(), vec![]));
    // The lost machine reads its mail, and takes nobody off.
    sync(&[&bo]);
    let ask = said.lines().find_map(|line| line.trim().strip_prefix("hnode ")).unwrap();
    ann.ok(&ask.split(' ').collect::<Vec<_>>());
    ann.send("bo", "Still you");
    assert_eq!(laptop.inbox(), ["Still you"]);
}

#[test]
fn a_first_machine_retires_itself_and_the_other_follows_its_owner_back_into_a_team() {
    let world = World::new();
    let (_relay, [ann, bo]) = team(&world, ["ann", "bo"]);
    let laptop = linked(&world, &bo, "laptop");
    sync(&[&ann]);
    bo.ok(&["team", "leave"]);
    sync(&[&laptop]);
    bo.ok(&["join", &invite(&ann, "bo")]);
    sync(&[&ann, &bo, &laptop, &bo]);
    assert_eq!(members(&ann), ["ann*", "bo+"]);
    bo.ok(&["device", "remove", &bo.address]);
    assert_eq!(ann.ok(&["team", "list"])["members"][1]["addresses"], json!([laptop.address]));
}

#[test]
fn a_block_covers_all_of_a_persons_machines_and_any_new_one() {
    let world = World::new();
    let (_relay, [ann, bo]) = team(&world, ["ann", "bo"]);
    let cy = joined(&world, "cy", &invite(&ann, "cy"));
    let laptop = linked(&world, &ann, "laptop");
    cy.write("node/config.toml", "approval = \"person\"");
    let asked = cy.fails("needs_person", &["trust", "block", "ann"])["error"].to_string();
    assert!(asked.contains(&format!("{}, {}", ann.address, laptop.address)), "{asked}");
    cy.write("node/config.toml", "");
    cy.ok(&["trust", "block", "ann"]);
    let tablet = linked(&world, &ann, "tablet");
    sync(&[&cy, &bo]);
    assert_eq!([&ann, &laptop, &tablet].map(|it| standing(&cy, it)), ["blocked"; 3]);
    assert_eq!(standing(&bo, &tablet), "guest");
}

#[test]
fn a_strangers_code_cannot_make_it_a_members_machine() {
    let world = World::new();
    let (relay, [_ann, bo]) = team(&world, ["ann", "bo"]);
    let eve = world.member("eve", &relay);
    bo.fails("in_team", &["join", &text(&eve.ok(&["device", "add"])["code"])]);
    assert!(devices(&bo).is_empty());
}

#[test]
fn a_removal_says_that_the_team_has_not_heard_and_then_a_sender_learns_where_its_work_is() {
    let world = World::new();
    let (mut relay, [ann, bo]) = team(&world, ["ann", "bo"]);
    let laptop = linked(&world, &bo, "laptop");
    sync(&[&ann, &laptop]);
    let id = ann.send("bo", "Both");
    laptop.ok(&["accept", &id]);
    sync(&[&ann, &bo]);
    relay.stop();
    assert_eq!(bo.exits(75, &["device", "remove", "laptop"])["untold"], 1);
    relay.start();
    crate::harness::eventually("the sender is told", || {
        sync(&[&bo]);
        warnings(&ann).contains(&format!("work of yours: {}", &id[..12])).then_some(())
    });
}

//! Teams, and one person's linked machines.

mod devices;
mod refusals;
mod removal;

use serde_json::{Value, json};

use crate::harness::{Peer, Relay, World, text};

/// A relay, and the team `acme`. The first name is its founder's. Everyone has read their mail.
pub fn team<const N: usize>(world: &World, names: [&str; N]) -> (Relay, [Peer; N]) {
    let relay = world.relay("relay", &[]);
    let founder = world.member(names[0], &relay);
    founder.ok(&["team", "create", "acme"]);
    let peers = std::thread::scope(|scope| {
        let join = |name| {
            let code = (name != names[0]).then(|| invite(&founder, name));
            let founder = &founder;
            scope.spawn(move || code.map_or(founder.clone(), |code| joined(world, name, &code)))
        };
        names.map(join).map(|joining| joining.join().unwrap())
    });
    sync(&peers.each_ref());
    (relay, peers)
}

fn invite(admin: &Peer, name: &str) -> String {
    text(&admin.ok(&["team", "invite", name])["code"])
}

/// A new machine whose first command is `join`.
fn joined(world: &World, name: &str, code: &str) -> Peer {
    let mut peer = world.machine(name);
    peer.address = text(&peer.ok(&["join", code])["address"]);
    peer
}

fn sync(peers: &[&Peer]) {
    for peer in peers {
        peer.ok(&["inbox"]);
    }
}

/// Each person that `peer` has in its team, with a star if an admin and a `+` for each further machine.
fn members(peer: &Peer) -> Vec<String> {
    let person = |it: &Value| {
        let more = "+".repeat(it["addresses"].as_array().unwrap().len() - 1);
        format!("{}{}{more}", text(&it["name"]), if it["admin"] == true { "*" } else { "" })
    };
    let mut all: Vec<_> =
        peer.ok(&["team", "list"])["members"].as_array().unwrap().iter().map(person).collect();
    all.sort();
    all
}

fn standing(at: &Peer, of: &Peer) -> String {
    let peers = at.ok(&["trust", "list", "--limit", "0"])["peers"].take();
    let found = peers.as_array().unwrap().iter().find(|peer| peer["address"] == *of.address);
    found.map_or("stranger".into(), |peer| text(&peer["standing"]))
}

fn warnings(peer: &Peer) -> String {
    peer.ok(&["inbox"])["warnings"].to_string()
}

#[test]
fn six_people_reach_each_other_by_name_in_fourteen_commands_with_no_address_pasted() {
    let (world, names) = (World::new(), ["ann", "bo", "cy", "di", "ed", "flo"]);
    let (relay, people) = (world.relay("relay", &[]), names.map(|name| world.machine(name)));
    // Starting the relay is the first.
    let mut commands = 1;
    let mut run = |who: &Peer, arguments: &[&str]| {
        commands += 1;
        assert!(!arguments.iter().any(|argument| argument.starts_with("0x")), "{arguments:?}");
        who.ok(arguments)
    };
    run(&people[0], &["relay", "use", &relay.join]);
    assert_eq!(run(&people[0], &["team", "create", "acme", "--as", "ann"])["team"], "acme");
    for (name, person) in names.iter().zip(&people).skip(1) {
        let code = text(&run(&people[0], &["team", "invite", name])["code"]);
        assert_eq!(run(person, &["join", &code])["team"], "acme");
    }
    run(&people[0], &["team", "list"]);
    assert_eq!(commands, 14);

    for (from, person) in names.iter().zip(&people) {
        for to in names.iter().filter(|to| *to != from) {
            person.send(to, from);
        }
    }
    for (name, person) in names.iter().zip(&people) {
        let mut inbox = person.inbox();
        inbox.sort();
        assert_eq!(inbox, Vec::from_iter(names.into_iter().filter(|other| other != name)));
        let peers = person.ok(&["trust", "list"])["peers"].take();
        assert!(
            peers.as_array().unwrap().iter().all(|peer| peer["standing"] == "guest"),
            "{peers}"
        );
        assert!(person.ok(&["id"])["reach"].is_string());
    }
    assert!(people[1].run(&["inbox"]).stdout.contains("acme/flo (0x"));
    assert_eq!(people[5].ok(&["id"])["name"], "flo");
}

#[test]
fn an_offer_to_the_team_reaches_everyone_but_the_sender_and_the_blocked() {
    let (_relay, [ann, bo, cy, di]) = team(&World::new(), ["ann", "bo", "cy", "di"]);
    bo.ok(&["trust", "block", "di"]);
    let id = bo.send("team:acme", "Anyone");
    assert_eq!([&ann, &bo, &cy, &di].map(|it| it.inbox().len()), [1, 0, 1, 0]);
    cy.ok(&["accept", &text(&cy.ok(&["inbox"])["handoffs"][0]["id"])]);
    assert_eq!(bo.ok(&["status", &id])["taken_by"], *cy.address);

    // The approval covers the list.
    let draft = bo.draft("team:acme", "Again", &[]);
    ann.ok(&["team", "remove", "cy"]);
    bo.fails("draft_changed", &["send", "team:acme", "--draft", &draft, "--yes"]);
    assert_eq!(ann.inbox(), ["Anyone"]);
}

#[test]
fn trusting_a_team_makes_contacts_of_those_listed_and_undoes_no_decision() {
    let world = World::new();
    let (_relay, [ann, bo, cy, di]) = team(&world, ["ann", "bo", "cy", "di"]);
    bo.ok(&["trust", "remove", "cy"]);
    bo.ok(&["trust", "block", "di"]);
    assert_eq!(bo.ok(&["trust", "add", "--team", "acme"])["added"], json!([ann.address]));
    let ed = joined(&world, "ed", &invite(&ann, "ed"));
    sync(&[&ann, &bo]);
    assert_eq!(
        [&ann, &cy, &di, &ed].map(|it| standing(&bo, it)),
        ["contact", "stranger", "blocked", "guest"]
    );
}

#[test]
fn a_saved_name_outranks_a_rosters_and_one_that_two_teams_claim_is_refused() {
    let world = World::new();
    let (relay, [ann, bo, cy]) = team(&world, ["ann", "bo", "cy"]);
    let other = world.member("other", &relay);
    other.ok(&["team", "create", "Rival Inc", "--as", "cy"]);
    bo.ok(&["join", &invite(&other, "bo")]);
    sync(&[&other]);
    let refusal = bo.fails("ambiguous", &["send", "cy", "x"])["error"].to_string();
    assert!(refusal.contains("acme/cy, rival-inc/cy"), "{refusal}");
    bo.fails("ambiguous", &["team", "leave"]);
    bo.send("Rival Inc/CY", "One");
    bo.ok(&["contact", "cy", "ann"]);
    bo.send("cy", "Two");
    assert_eq!([&other, &ann, &cy].map(Peer::inbox), [vec!["One"], vec!["Two"], vec![]]);
}

#[test]
fn a_founder_who_got_a_relay_later_is_reached_by_a_member_with_only_a_reply_mailbox() {
    let world = World::new();
    let (relay, ann) = (world.relay("relay", &[]), world.machine("ann"));
    ann.ok(&["team", "create", "acme", "--as", "ann"]);
    ann.ok(&["relay", "use", &relay.join]);
    let bo = joined(&world, "bo", &invite(&ann, "bo"));
    ann.ok(&["team", "admin", "bo"]);
    sync(&[&bo]);
    let cy = joined(&world, "cy", &invite(&bo, "cy"));
    sync(&[&bo]);
    cy.send("ann", "Hello");
    assert_eq!(ann.inbox(), ["Hello"]);
}

#[test]
fn a_name_that_nobody_has_leads_to_the_teams_list_and_can_still_be_an_agents() {
    let (_relay, [ann, _bo]) = team(&World::new(), ["ann", "bo"]);
    for name in ["boo", "acme", "bo/desktop", "bo,"] {
        assert_eq!(ann.fails("unknown_name", &["send", name, "x"])["next"], "hnode team list");
    }
    for (name, meant) in [("boo", Some("bo?")), ("Acme", Some("team:acme?")), ("cyril", None)] {
        let said = text(&ann.fails("unknown_name", &["send", name, "x"])["error"]["message"]);
        assert_eq!(said.split_once("did you mean ").map(|it| it.1), meant);
    }
    for agent in ["helper", "bot"] {
        ann.ok(&["task", "add", "Sweep", "--to", agent]);
    }
}

#[test]
fn a_code_that_met_no_relay_works_later() {
    let world = World::new();
    let (mut relay, [ann]) = team(&world, ["ann"]);
    let (code, bo) = (invite(&ann, "bo"), world.machine("bo"));
    relay.stop();
    assert_eq!(bo.fails("unreachable", &["join", &code])["next"], "hnode join <the same code>");
    relay.start();
    bo.ok(&["join", &code]);
    assert_eq!(members(&ann), ["ann*", "bo"]);
}

#[test]
fn two_admins_who_act_at_once_both_have_their_way() {
    let world = World::new();
    let (mut relay, [ann, bo, cy, di]) = team(&world, ["ann", "bo", "cy", "di"]);
    ann.ok(&["team", "admin", "bo"]);
    sync(&[&bo]);
    relay.stop();
    bo.exits(75, &["team", "remove", "cy"]);
    ann.exits(75, &["team", "admin", "di"]);
    relay.start();
    crate::harness::eventually("all agree", || {
        [&ann, &bo, &di].map(members).iter().all(|it| it == &["ann*", "bo*", "di*"]).then_some(())
    });
    assert_eq!([&ann, &bo, &di].map(|it| standing(it, &cy)), ["stranger"; 3]);
}

#[test]
fn a_team_works_on_an_open_relay_and_starts_anew_in_one_command() {
    let world = World::new();
    let (relay, ann) = (world.relay("relay", &["--open"]), world.machine("ann"));
    ann.ok(&["relay", "use", &relay.host]);
    ann.ok(&["team", "create", "acme"]);
    let bo = joined(&world, "bo", &invite(&ann, "Bo Li"));
    assert_eq!(members(&ann), ["admin*", "bo-li"]);
    sync(&[&bo]);
    let anew = bo.ok(&["team", "create", "acme2", "--from", "acme"]);
    assert_eq!(anew["codes"][0]["person"], "admin");
    ann.ok(&["join", &text(&anew["code"])]);
    bo.ok(&["team", "leave", "--team", "acme"]);
    assert_eq!(members(&bo), ["admin", "bo-li*"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_program_does_it_all_through_the_library() {
    let world = World::new();
    let (relay, hour) = (world.relay("relay", &[]), std::time::Duration::from_secs(3600));
    let [ann, bo, laptop] =
        ["ann", "bo", "laptop"].map(|it| hnode::Node::open(world.machine(it).home).unwrap());
    ann.use_relay(&relay.join, false).await.unwrap();
    ann.teams().create("acme", Some("ann")).await.unwrap();
    bo.join(&ann.teams().invite(None, &["bo"], hour).await.unwrap().value[0].code).await.unwrap();
    laptop.join(&ann.devices().add(Some("laptop"), hour).await.unwrap().value.code).await.unwrap();
    ann.teams().admin(None, "bo").await.unwrap();
    bo.sync().await.unwrap();
    let both = [ann.address(), laptop.address()];
    assert_eq!(bo.teams().list().unwrap()[0].members[0].addresses, both);
    assert_eq!(bo.teams().trust("acme", &both[1..]).unwrap(), both[1..]);
    assert_eq!(ann.devices().remove("laptop", false).await.unwrap().value.devices.len(), 1);
    assert_eq!(bo.teams().remove(None, "ann", false).await.unwrap_err().code, "not_permitted");
    assert_eq!(bo.teams().leave(None).await.unwrap().value.removed, [bo.address()]);
    assert!(bo.standings().unwrap().is_empty());
}

#[test]
fn the_list_of_drafts_names_a_teammate() {
    let (_relay, [ann, bo]) = team(&World::new(), ["ann", "bo"]);
    let draft = ann.draft("bo", "Go on", &[]);
    let listed = ann.run(&["drafts"]).stdout;
    assert!(listed.contains("  acme/bo (0x") && !listed.contains(&bo.address), "{listed}");
    assert!(listed.ends_with(&format!("hnode send acme/bo --draft {draft}\n")), "{listed}");
    ann.ok(&["send", "acme/bo", "--draft", &draft]);
    assert_eq!(
        ann.ok(&["drafts"])["drafts"],
        json!([{ "draft": draft, "to": bo.address, "task": "Go on" }])
    );
}

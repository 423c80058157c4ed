//! Bad codes and bad rosters get a clear refusal, and change nothing.

use hnode_protocol::{
    encode,
    message::Message,
    roster::{Change, Code, Entry, Link, MAX_BYTES, ROSTER, ROSTER_PART, Roster},
};

use super::*;
use crate::{
    forge::{deposit, envelope_with, identity},
    harness::eventually,
};

fn held(peer: &Peer) -> Roster {
    let chain: Vec<u8> =
        peer.database().query_row("SELECT chain FROM rosters", [], |row| row.get(0)).unwrap();
    Roster::read(&chain, &[]).unwrap()
}

#[test]
fn a_code_that_is_used_replaced_expired_or_damaged_changes_nothing() {
    let world = World::new();
    let (relay, [ann]) = team(&world, ["ann"]);
    let (replaced, used) = (invite(&ann, "bo"), invite(&ann, "bo"));
    let bo =
        joined(&world, "bo", &format!("`{}\r\n  {}`.", &used[..70], used[70..].to_uppercase()));
    let expired = Code { expires: 1, ..invite(&ann, "cy").parse().unwrap() }.encode();
    let eve = world.peer("eve");
    for (code, why) in [(&*used, "used"), (&expired, "expired"), (&used[..200], "cut short")] {
        let refusal = eve.exits(1, &["join", code])["error"].take();
        assert!(
            refusal["code"] == "bad_invite" && text(&refusal["message"]).contains(why),
            "{refusal}"
        );
        assert_eq!(
            (eve.count("rosters"), eve.count("outbox"), eve.count("relays WHERE home")),
            (0, 0, 0)
        );
    }

    // With a mailbox of its own, it is the admin's node that says no, now or when it is next online.
    eve.ok(&["relay", "use", &relay.join]);
    eve.ok(&["join", &replaced]);
    assert!(warnings(&ann).contains(&format!("{} could not join", eve.address)));
    assert_eq!(members(&ann), ["ann*", "bo"]);
    assert!(warnings(&eve).contains("turned your invite code down"));
    assert_eq!(ann.count("evictions"), 1);
    let _server = ann.serve(&[]);
    eventually("the refusal comes while it waits", || {
        (eve.run(&["join", &used]).code == 1).then_some(())
    });
    assert_eq!((eve.count("rosters"), standing(&ann, &eve)), (0, "stranger".into()));

    sync(&[&bo]);
    assert_eq!(bo.ok(&["join", &used])["delivery"], "delivered");
    ann.fails("name_taken", &["team", "invite", "Bo"]);
    ann.fails("name_taken", &["team", "invite", "di", "di"]);
    ann.fails("bad_name", &["team", "invite", "a,b"]);
    ann.fails("secret_found", &["team", "invite", &used]);
    ann.fails("team_exists", &["team", "create", "ACME"]);
    let crowd: Vec<_> = (0..499).map(|n| format!("p{n}")).collect();
    ann.fails(
        "too_large",
        &[vec!["team", "invite"], crowd.iter().map(String::as_str).collect()].concat(),
    );
}

#[test]
fn a_roster_that_is_forged_forked_older_or_too_large_is_refused_in_words() {
    let world = World::new();
    let (relay, [ann, bo, _cy]) = team(&world, ["ann", "bo", "cy"]);
    let (older, eve) = (held(&bo), world.peer("eve"));
    ann.ok(&["team", "admin", "cy"]);
    sync(&[&bo]);
    let (now, [founder, member, outsider]) = (held(&bo), [&ann, &bo, &eve].map(identity));
    let entry = |person: &str| {
        let (roster, address, machine) = (now.version().roster, outsider.address(), String::new());
        Entry { roster, address, person: person.into(), machine, relay: None, nonce: [0; 16] }
    };
    let add = |person, key| Change::Add(entry(person).sign(key));
    let after = |chain: &Roster, signer: &hnode_keys::Identity, key, change| {
        [
            chain.as_bytes(),
            &Link { previous: chain.head(), signer: signer.address(), change }.sign(key),
        ]
        .concat()
    };
    for (chain, why) in [
        (after(&now, &founder, &outsider, add("eve", &outsider)), "is forged"),
        (after(&now, &member, &member, add("eve", &outsider)), "only an admin"),
        (
            after(&now, &founder, &founder, add("eve", &founder)),
            "not signed for this roster by the address",
        ),
        (after(&now, &founder, &founder, add("cy", &outsider)), "two people claim one name"),
        (
            after(&older, &founder, &founder, add("eve", &outsider)),
            "two different versions of the team acme",
        ),
        (older.as_bytes().into(), "version 4 is newer"),
        (vec![0; MAX_BYTES + 1], "at most 500 addresses"),
    ] {
        let (kind, parts) = (Message::Unknown(ROSTER), [(ROSTER_PART, chain)]);
        let sealed = envelope_with(&outsider, &bo, &[], &kind, &parts, |it| {
            it.body = encode(&now.version())
        });
        deposit(&relay, &outsider, &bo, &sealed);
        let said = warnings(&bo) + &bo.ok(&["trust", "log", "--limit", "1"]).to_string();
        assert!(said.contains(why), "{why}: {said}");
        assert_eq!(
            (held(&bo).as_bytes(), standing(&bo, &eve)),
            (now.as_bytes(), "stranger".into())
        );
    }
}

#[test]
fn with_approval_by_person_nothing_about_a_roster_changes_without_one() {
    let world = World::new();
    let (relay, [ann, bo]) = team(&world, ["ann", "bo"]);
    let (code, cy) = (invite(&ann, "cy"), world.peer("cy"));
    ann.ok(&["device", "add"]);
    for peer in [&ann, &cy] {
        peer.write("node/config.toml", "approval = \"person\"");
    }
    let asked = cy.fails("needs_person", &["join", &code])["error"].to_string();
    assert!(asked.contains(&format!("at the relay {}", relay.host)), "{asked}");
    for command in [
        "team create other",
        "team invite di",
        "team remove bo --yes",
        "team admin bo",
        "team leave",
        "device add",
        "device remove ann",
        "trust add --team acme --yes",
    ] {
        ann.fails("needs_person", &command.split(' ').collect::<Vec<_>>());
    }
    assert_eq!(
        (members(&ann), standing(&ann, &bo)),
        (vec!["ann*".into(), "bo".into()], "guest".into())
    );
}

#[test]
fn a_team_whose_codes_are_unused_is_not_told_to_invite() {
    let (_relay, [ann]) = team(&World::new(), ["ann"]);
    let refusal = || ann.fails("empty", &["send", "team:acme", "Go on"]);
    assert_eq!(refusal()["next"], "hnode team invite <person> --team acme");
    ann.ok(&["team", "invite", "bo", "cy"]);
    assert!(text(&refusal()["error"]["message"]).contains("have not joined yet: bo, cy"));
    assert_eq!(refusal()["next"], "hnode team list --team acme");
}

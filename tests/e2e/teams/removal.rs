//! What ends when someone is removed, also where the update is late or withheld.

use super::*;
use crate::{
    exec::{grant, marker},
    forge,
    harness::eventually,
};

#[test]
fn a_member_removed_while_the_granter_was_offline_runs_nothing_and_reaches_no_responder() {
    let (mut relay, [ann, bo, cy]) = team(&World::new(), ["ann", "bo", "cy"]);
    let (mark, runs) = marker(&bo);
    bo.ok(&["trust", "add", "--team", "acme"]);
    grant(&bo, &cy, &["mark"]);
    let serve = || {
        let server = bo.serve(&["--respond-with", "mark"]);
        cy.ok(&["contact", "granter", &bo.address, "--direct", &server.listen()]);
        server
    };
    let call = || {
        [&["exec", "granter", "--", &mark][..], &["input", "granter", "hi"]]
            .map(|it| cy.run(it).code)
    };
    let server = serve();
    assert_eq!((call()[0], runs()), (0, 2));
    drop(server);
    ann.ok(&["team", "remove", "cy", "--keep-mailbox"]);

    // The update is in the mailbox, but cannot be read.
    relay.stop();
    let server = serve();
    assert_eq!((call()[0], runs()), (1, 2));
    assert_eq!(standing(&bo, &cy), "contact");
    drop(server);

    relay.start();
    let _server = serve();
    assert_eq!((call(), runs()), ([1, 1], 2));
    let log = bo.ok(&["trust", "log"])["log"].to_string();
    assert!(
        log.contains("has removed it from the team acme") && log.contains("cannot be read"),
        "{log}"
    );
    assert!(warnings(&bo).contains("is no longer a contact"));
    // The standing alone comes back.
    bo.ok(&["trust", "add", &cy.address]);
    cy.fails("not_permitted", &["exec", "granter", "--", &mark]);
    assert!(warnings(&cy).contains("removed from the team acme"));
    assert!(members(&cy).is_empty() && standing(&cy, &ann) == "stranger");
}

#[test]
fn one_command_removes_a_person_everywhere_with_their_mailbox() {
    let world = World::new();
    let (_relay, [ann, bo, cy]) = team(&world, ["ann", "bo", "cy"]);
    let removed = ann.ok(&["team", "remove", "cy"]);
    assert_eq!(removed["removed"], json!([cy.address]));
    bo.fails("unknown_name", &["send", "cy", "x"]);
    assert!(warnings(&cy).contains("removed from the team acme"));
    assert_eq!(warnings(&ann), "[]");
    assert!(warnings(&cy).contains("has been deleted"));
    cy.send(&bo.address, "Let me in");
    assert!(bo.inbox().is_empty());

    // A new code brings the same machine back, as a guest.
    cy.ok(&["join", &invite(&ann, "cy")]);
    sync(&[&ann, &cy]);
    assert_eq!((bo.inbox(), standing(&bo, &cy)), (vec!["Let me in".into()], "guest".into()));
}

#[test]
fn only_a_senior_removes_a_senior_and_the_last_admin_stays() {
    let (_relay, [ann, bo, cy]) = team(&World::new(), ["ann", "bo", "cy"]);
    for command in [["team", "remove", "cy"], ["team", "admin", "bo"], ["team", "invite", "di"]] {
        assert!(
            bo.fails("not_permitted", &command)["error"].to_string().contains("Its admins: ann")
        );
    }
    ann.fails("last_admin", &["team", "leave"]);
    ann.ok(&["team", "admin", "bo"]);
    bo.fails("not_permitted", &["team", "remove", "ann"]);
    ann.ok(&["team", "leave"]);
    assert_eq!([&ann, &cy].map(members), [vec![], vec!["bo*", "cy"]]);
}

#[test]
fn a_join_that_waits_for_the_senior_admin_undoes_no_change_of_a_junior() {
    let world = World::new();
    let (_relay, [ann, bo, cy, di]) = team(&world, ["ann", "bo", "cy", "di"]);
    ann.ok(&["team", "admin", "bo"]);
    joined(&world, "ed", &invite(&ann, "ed"));
    let flo = joined(&world, "flo", &invite(&bo, "flo"));
    bo.ok(&["team", "remove", "cy"]);
    di.ok(&["trust", "add", "--team", "acme"]);
    // The junior admin does not come back.
    assert_eq!([&ann, &di].map(members), [["ann*", "bo*", "di", "ed", "flo"]; 2]);
    assert_eq!([standing(&di, &cy), standing(&di, &flo)], ["stranger", "contact"]);
}

#[test]
fn a_removal_on_a_losing_chain_holds_though_its_signer_never_comes_back() {
    let (relay, [ann, bo, cy, di]) = team(&World::new(), ["ann", "bo", "cy", "di"]);
    ann.ok(&["team", "admin", "bo"]);
    bo.ok(&["team", "remove", "cy"]);
    let late = forge::waiting(&relay, &ann);
    forge::withhold(&relay, &ann);
    ann.ok(&["team", "admin", "di"]);
    assert_eq!(
        (members(&di).join(" "), standing(&di, &cy)),
        ("ann* bo* di*".into(), "stranger".into())
    );
    late.iter().for_each(|bytes| forge::deposit(&relay, &forge::identity(&bo), &ann, bytes));
    assert_eq!(members(&ann), ["ann*", "bo*", "di*"]);
}

#[test]
fn whoever_leaves_before_being_listed_is_taken_off_again() {
    let world = World::new();
    let (_relay, [ann]) = team(&world, ["ann"]);
    let bo = joined(&world, "bo", &invite(&ann, "bo"));
    bo.ok(&["team", "leave"]);
    sync(&[&ann, &bo]);
    assert_eq!([&ann, &bo].map(members), [vec!["ann*"], vec![]]);
    assert_eq!(standing(&bo, &ann), "stranger");
}

#[test]
fn a_restored_admin_catches_up_even_if_it_signs_before_it_has() {
    let (_relay, [ann, bo, cy, di]) = team(&World::new(), ["ann", "bo", "cy", "di"]);
    let file = ann.write("node.age", "");
    let restore = || {
        std::fs::remove_dir_all(&ann.home).unwrap();
        assert_eq!(ann.run_with(&["init", "--from-backup", &file], b"a passphrase\n").code, 0);
    };
    assert_eq!(ann.run_with(&["backup", &file], b"a passphrase\n").code, 0);
    ann.ok(&["team", "remove", "di", "--keep-mailbox"]);
    sync(&[&bo, &cy]);
    restore();
    sync(&[&ann, &bo, &ann]);
    assert_eq!(standing(&ann, &di), "stranger");

    restore();
    ann.ok(&["team", "admin", "bo"]);
    assert!(warnings(&bo).contains("a forked roster was refused"));
    assert_eq!([&ann, &bo, &cy].map(members), [["ann*", "bo*", "cy"]; 3]);
}

#[test]
fn a_withheld_update_shows_in_the_next_handoff_and_is_fetched() {
    let (relay, [ann, bo, cy, di]) = team(&World::new(), ["ann", "bo", "cy", "di"]);
    ann.ok(&["team", "remove", "di"]);
    forge::withhold(&relay, &bo);
    assert_eq!(standing(&bo, &di), "guest");
    cy.send("bo", "Hello");
    let listed = bo.ok(&["team", "list"]);
    assert!(listed["warnings"].to_string().contains("holds a newer version of acme"), "{listed}");
    assert!(
        !bo.ok(&["show", &text(&bo.ok(&["inbox"])["handoffs"][0]["id"])])
            .to_string()
            .contains("roster/")
    );
    eventually("the update comes from the teammate", || {
        sync(&[&cy, &bo]);
        (standing(&bo, &di) == "stranger").then_some(())
    });
    assert_eq!(bo.ok(&["team", "list"])["warnings"], json!([]));
}

//! The task list, as a person and their agents use it from a shell.

use serde_json::{Value, json};

use crate::{harness::*, mcp::Mcp};

fn task(peer: &Peer, words: &str) -> Value {
    peer.ok(&[&["task"], &words.split(' ').collect::<Vec<_>>()[..]].concat())
}

#[track_caller]
fn refused(peer: &Peer, code: &str, words: &str) {
    peer.fails(code, &[&["task"], &words.split(' ').collect::<Vec<_>>()[..]].concat());
}

fn add(peer: &Peer, words: &str) -> String {
    text(&task(peer, &format!("add {words}"))["id"])
}

/// A handoff that `b` has got from `a`.
fn received(a: &Peer, b: &Peer) -> String {
    let draft = a.draft("b", "Received", &[]);
    let id = text(&a.ok(&["send", "b", "--draft", &draft, "--yes"])["id"]);
    b.inbox();
    id
}

fn titles(listing: &Value) -> Vec<String> {
    listing["tasks"].as_array().unwrap().iter().map(|task| text(&task["title"])).collect()
}

fn state(task: &Value) -> [&Value; 3] {
    [&task["work"], &task["assigned_to"], &task["assigned_by"]]
}

#[test]
fn a_task_is_a_handoff_with_details_files_and_the_latest_note() {
    let peer = World::new().peer("a");
    let log = peer.write("build.log", "linker error");
    let added = peer.ok(&[
        "task",
        "add",
        "Mend it",
        "--details",
        "See the log",
        "--attach",
        &log,
        "--to",
        "me",
        "--as",
        "Ada",
    ]);
    assert_eq!(state(&added), ["offered", "ada", "ada"]);
    let id = text(&added["id"]);
    peer.ok(&["task", "set", &id, "in_progress", "first", "--as", "ada"]);
    peer.ok(&["task", "set", &id[..6], "Need Review", "two\nlines", "--as", "ada"]);
    task(&peer, "list --as newcomer");
    let listing = task(&peer, "list");
    assert_eq!(listing["agents"], json!(["ada", "newcomer"]));
    let listed = &listing["tasks"][0];
    assert_eq!([&listed["note"], &listed["details"]], ["two lines", "See the log"]);
    assert_eq!(std::fs::read_to_string(text(&listed["attachments"][0])).unwrap(), "linker error");
    assert!(text(&peer.ok(&["show", &id])["markdown"]).contains("See the log"));
    assert_eq!(peer.inbox(), [""; 0]);
    peer.fails("bad_brief", &["task", "add", " "]);
}

#[test]
fn sixteen_processes_race_for_one_claim_and_one_wins() {
    let peer = World::new().peer("a");
    let id = add(&peer, "Race");
    let racers: Vec<_> = (0..16)
        .map(|n| {
            peer.spawn(&[
                "--json",
                "task",
                "set",
                &id,
                "in_progress",
                "--as",
                &format!("agent-{n}"),
            ])
        })
        .collect();
    let (won, lost): (Vec<_>, Vec<_>) =
        racers.into_iter().map(Ran::of).partition(|ran| ran.code == 0);
    assert_eq!(won.len(), 1);
    assert!(lost.iter().all(|ran| ran.json()["error"]["code"] == "claimed"), "{lost:?}");
    assert_eq!(task(&peer, "list")["tasks"][0]["assigned_to"], won[0].json()["assigned_to"]);

    refused(&peer, "not_permitted", &format!("release {id} --as other"));
    task(&peer, &format!("release {id}"));
    assert_eq!(
        state(&task(&peer, &format!("set {id} in_progress --as other"))),
        ["in_progress", "other", "person"]
    );
}

#[test]
fn a_persons_task_ends_at_review_and_a_handed_one_returns() {
    let peer = World::new().peer("a");
    let own = add(&peer, "Own --to ada");
    refused(&peer, "not_permitted", &format!("set {own} done --as ada"));
    assert_eq!(
        state(&task(&peer, &format!("set {own} blocked why --to bo --as ada"))),
        ["blocked", "bo", "ada"]
    );

    let handed = add(&peer, "Handed --to bo --as ada");
    for status in ["need_review", "blocked"] {
        assert_eq!(
            state(&task(&peer, &format!("set {handed} {status} --to cy --as bo"))),
            [status, "ada", "ada"]
        );
        task(&peer, &format!("set {handed} offered --to bo --as ada"));
    }
    assert_eq!(task(&peer, &format!("set {handed} done --as bo"))["work"], "done");
}

#[test]
fn only_the_person_renames_reschedules_deletes_and_ticks_off() {
    let peer = World::new().peer("a");
    let id = add(&peer, "Old --details kept --due 2030-01-02");
    let in_client = peer.with_env("CLAUDECODE", 1);
    for change in [
        "edit ID --title New",
        "edit ID --due 2030-02-03",
        "delete ID",
        "set ID done",
        "set ID withdrawn",
    ] {
        let change = change.replace("ID", &id);
        refused(&peer, "not_permitted", &format!("{change} --as ada"));
        refused(&in_client, "not_permitted", &change);
    }
    in_client.fails("not_permitted", &["done", &id, "By way of the thread"]);
    refused(&in_client, "bad_name", &format!("delete {id} --as person"));
    refused(&peer, "bad_date", &format!("edit {id} --due 01/02/2030"));
    let edited = task(&peer, &format!("edit {id} --title New --due 2030-02-03"));
    assert_eq!(
        [&edited["title"], &edited["details"], &edited["due"]],
        ["New", "kept", "2030-02-03"]
    );

    task(&peer, &format!("set {id} done"));
    assert_eq!(titles(&task(&peer, "list")), [""; 0]);
    assert_eq!(titles(&task(&peer, "list --all")), ["New"]);
    assert_eq!(
        state(&task(&in_client, &format!("set {id} in_progress"))),
        ["in_progress", "claude", "person"]
    );
    assert_eq!(titles(&task(&peer, "list")), ["New"]);
    task(&peer, &format!("delete {id}"));
    assert_eq!(titles(&task(&peer, "list --all")), [""; 0]);
    assert_eq!(files_under(&peer.home.join("blobs")).len(), 0);
}

#[test]
fn listings_filter_page_and_follow_a_cursor() {
    let peer = World::new().peer("a");
    let ids =
        ["One --to bo --as ada", "Two --to ada", "Three --to bo"].map(|words| add(&peer, words));
    task(&peer, &format!("set {} blocked --as bo", ids[2]));
    for (filter, expected) in [
        ("--mine --as bo", &["Three", "One"][..]),
        ("--handed --as ada", &["One"]),
        ("--to ada", &["Two"]),
        ("--status blocked", &["Three"]),
    ] {
        assert_eq!(titles(&task(&peer, &format!("list {filter}"))), expected, "{filter}");
    }
    let first = task(&peer, "list --limit 2");
    assert_eq!([&first["total"], &first["next_offset"]], [3, 2]);
    let last = task(&peer, "list --limit 2 --offset 2");
    assert_eq!((titles(&last), &last["next_offset"]), (vec!["One".to_owned()], &Value::Null));

    let since = |cursor: &Value, filter: &str| {
        task(&peer, &format!("list {filter} --since {}", text(cursor)))
    };
    let cursor = &task(&peer, "list --handed --as ada")["cursor"];
    task(&peer, &format!("set {} in_progress --as ada", ids[1]));
    assert_eq!(titles(&since(cursor, "--handed --as ada")), [""; 0]);
    task(&peer, &format!("set {} done --as bo", ids[0]));
    let changed = since(cursor, "--handed --as ada");
    assert_eq!((titles(&changed), &changed["reset"]), (vec!["One".to_owned()], &json!(false)));
    assert_eq!(titles(&since(&changed["cursor"], "--handed --as ada")), [""; 0]);
    for foreign in [&changed["cursor"], &json!("nonsense")] {
        let fresh = since(foreign, "--mine --as bo");
        assert_eq!((titles(&fresh), &fresh["reset"]), (vec!["Three".to_owned()], &json!(true)));
    }
}

#[test]
fn a_task_for_a_contact_is_a_send_and_is_on_both_lists() {
    let (_relay, a, b) = World::new().pair();
    a.ok(&["drafts", "--discard", &text(&task(&a, "add Undeploy --to b")["draft"])]);
    assert_eq!(a.count("tasks"), 0);
    refused(&a, "secret_found", "add Deploy --to b --details PASSWORD=abc");
    let drafted = task(&a, "add Deploy --to b --details Tonight --as ada");
    assert!(text(&drafted["preview"]).contains("Tonight"));
    assert_eq!((b.inbox(), titles(&task(&a, "list"))), (vec![], vec![]));
    let id = text(&a.ok(&["send", "b", "--draft", &text(&drafted["draft"]), "--yes"])["id"]);

    assert_eq!(titles(&task(&b, "list")), ["Deploy"]);
    assert_eq!(
        state(&task(&b, &format!("set {id} in_progress --as bo"))),
        ["in_progress", "bo", "a"]
    );
    refused(&b, "claimed", &format!("set {id} in_progress --as cy"));
    refused(&b, "secret_found", &format!("set {id} blocked PASSWORD=abc --as bo"));
    task(&b, &format!("set {id} need_review Look --as bo"));
    let listed = &task(&a, "list --handed --to b --as ada")["tasks"][0];
    assert_eq!(
        (state(listed), &listed["note"]),
        ([&json!("need_review"), &json!("b"), &json!("ada")], &json!("Look"))
    );
    refused(&a, "not_permitted", &format!("set {id} done"));
    refused(&a, "not_permitted", &format!("delete {id}"));
}

#[test]
fn each_session_of_one_client_is_its_own_claimant() {
    let (_relay, a, b) = World::new().pair();
    for (client, variable) in [("claude", "CLAUDE_CODE_SESSION_ID"), ("codex", "CODEX_THREAD_ID")] {
        let [one, two] =
            ["one", "two"].map(|id| b.with_env("CLAUDECODE", 1).with_env(variable, id));
        for id in [add(&b, "Local"), received(&a, &b)] {
            let claimed = task(&one, &format!("set {id} in_progress Mine"));
            assert_eq!([&claimed["assigned_to"], &claimed["session"]], [client, "one"]);
            for status in ["in_progress", "need_review", "offered", "in_progress --to me"] {
                refused(&two, "claimed", &format!("set {id} {status}"));
            }
            refused(&b, "claimed", &format!("set {id} in_progress --as {client}"));
            task(&one, &format!("set {id} in_progress Still"));
            // Passing it to the client's name is no claim, so any of its sessions may take it.
            task(&one, &format!("set {id} offered --to {client}"));
            assert_eq!(task(&two, &format!("set {id} in_progress"))["session"], "two");
            refused(&one, "claimed", &format!("set {id} blocked"));
        }
    }
}

#[test]
fn a_server_whose_client_names_no_session_is_one_claimant_while_it_runs() {
    let peer = World::new().peer("a");
    let id = add(&peer, "Shared");
    let to = |status: &str| json!({ "id": id, "status": status });
    let [mut one, mut two] = [(); 2].map(|()| Mcp::new(&peer, Value::Null));
    for _ in 0..2 {
        one.ok("set_task_status", to("in_progress"));
        two.fails("claimed", "set_task_status", to("in_progress"));
        two.fails("claimed", "set_task_status", to("need_review"));
    }
    drop(one);
    two.fails("claimed", "set_task_status", to("in_progress"));
    two.ok("set_task_status", to("need_review"));
}

#[test]
fn whoever_is_named_has_the_task() {
    let (_relay, a, b) = World::new().pair();
    for id in [add(&b, "Local"), received(&a, &b)] {
        for (words, holder) in [
            ("set ID in_progress --as bo", json!("bo")),
            ("release ID", Value::Null),
            ("set ID in_progress --as cy", json!("cy")),
            ("set ID offered --as cy", Value::Null),
            ("set ID blocked --as bo", json!("bo")),
            ("set ID need_review --as cy", json!("cy")),
            ("set ID offered Again", json!("cy")),
            ("set ID offered Hint --as bo", json!("cy")),
            ("release ID", Value::Null),
            ("set ID need_review --as bo", json!("bo")),
            ("set ID done", json!("bo")),
        ] {
            assert_eq!(task(&b, &words.replace("ID", &id))["assigned_to"], holder, "{words}");
        }
    }
}

#[test]
fn letting_go_of_a_received_handoff_keeps_its_note_until_a_newer_one() {
    let (_relay, a, b) = World::new().pair();
    let id = received(&a, &b);
    let note = || text(&task(&b, "list --all")["tasks"][0]["note"]);
    task(&b, &format!("set {id} in_progress Started --as bo"));
    let let_go = task(&b, &format!("set {id} offered NoAccess --as bo"));
    assert!(let_go["warnings"].to_string().contains("not told"), "{let_go}");
    assert_eq!(note(), "NoAccess");
    task(&b, &format!("set {id} in_progress --as cy"));
    assert_eq!(note(), "NoAccess");
    let long = "long".repeat(500);
    task(&b, &format!("set {id} done {long} --as cy"));
    assert_eq!(note(), long);
    refused(&b, "ended", &format!("set {id} offered Late --as cy"));
}

#[test]
fn show_and_read_handoff_give_the_whole_note_and_fence_one_from_a_thread() {
    let (_relay, a, b) = World::new().pair();
    let note = "note".repeat(100);
    for (id, is_fenced) in [(add(&b, "Local"), false), (received(&a, &b), true)] {
        task(&b, &format!("set {id} need_review {note} --as bo"));
        let shown = b.ok(&["show", &id]);
        assert_eq!([&shown["note"], &shown["assigned_to"]], [&note, "bo"]);
        let printed = b.run(&["show", &id]).stdout;
        let read = Mcp::new(&b, Value::Null).ok("read_handoff", json!({ "id": id }));
        assert_eq!(read["assignedTo"], "bo");
        for words in [printed.split_once("need_review, for bo").unwrap().1, &text(&read["note"])] {
            assert!(words.contains(&note), "{words}");
            assert_eq!(words.contains("UNTRUSTED"), is_fenced, "{words}");
        }
    }
}

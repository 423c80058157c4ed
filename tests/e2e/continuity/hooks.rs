//! What the clients' hooks file, and what they hand back.

use super::{teammates::team, *};
use crate::sessions::Played;

/// `peer`, with hooks that do not give up on a busy machine.
pub fn patient(peer: &Peer) -> Peer {
    peer.with_env("HNODE_HOOK_TIMEOUT", 120)
}

/// Runs the hook as a client in `peer`'s folder would, and returns the text for the model.
#[track_caller]
pub fn hook(peer: &Peer, event: &str, mut given: Value) -> String {
    (given["hook_event_name"], given["cwd"]) = (event.into(), json!(peer.dir));
    let ran = patient(peer).run_with(&["hook"], given.to_string().as_bytes());
    assert_eq!((ran.code, &*ran.stderr), (0, ""));
    if ran.stdout.is_empty() {
        return ran.stdout;
    }
    text(&ran.json()["hookSpecificOutput"]["additionalContext"])
}

#[track_caller]
pub fn start(peer: &Peer, session: &str, source: &str) -> String {
    hook(
        peer,
        "SessionStart",
        json!({"session_id": session, "source": source, "transcript_path": null}),
    )
}

#[track_caller]
pub fn file(peer: &Peer, event: &str, session: &str, transcript: &Path) {
    assert_eq!(
        hook(peer, event, json!({"session_id": session, "transcript_path": transcript})),
        ""
    );
}

#[test]
fn a_compacted_agent_gets_its_own_snapshot_back() {
    let shop = project(&World::new().peer("me"), "shop");
    for id in [CLAUDE, CODEX] {
        assert_eq!(start(&shop, id, "compact"), "");
        file(&shop, "PreCompact", id, &record(&shop, id));
    }
    for (id, commit) in [(CLAUDE, "7142e1e"), (CODEX, "a8b8f40")] {
        let said = start(&shop, id, "compact");
        let order = [
            "Done means",
            "Add expiry dates",
            "integer cents",
            "Stripe",
            commit,
            "hnode show handoff://",
        ];
        assert!(order.map(|words| said.find(words).expect(words)).is_sorted(), "{said}");
        assert_eq!(start(&shop, id, "resume"), "");
    }
}

#[test]
fn a_long_session_fits_what_the_clients_pass_on() {
    let shop = project(&World::new().peer("me"), "shop");
    let transcript = record(&shop, CLAUDE);
    let said = |turn| {
        let content = format!("We decided on plan {turn}. {}", "不要丢。 words ".repeat(200));
        format!("{}\n", json!({"type": "user", "message": {"content": content}}))
    };
    let rows = fs::read_to_string(&transcript).unwrap() + &(0..100).map(said).collect::<String>();
    fs::write(&transcript, rows).unwrap();
    file(&shop, "PreCompact", CLAUDE, &transcript);
    let said = start(&shop, CLAUDE, "compact");
    // The rest is for the notice of what has arrived.
    assert!((4000..8400).contains(&said.len()), "{}", said.len());
    assert!(
        said.contains("Done means") && said.contains("plan 99") && said.contains("hnode query")
    );
}

#[test]
fn a_new_agent_gets_the_newest_snapshot_of_its_checkout_for_twelve_hours() {
    let me = World::new().peer("me");
    let (shop, other) = (project(&me, "shop"), project(&me, "other"));
    save_state(&shop, &json!({"goal": "An older goal"}), &[]);
    assert!(start(&shop, "new", "startup").contains("An older goal"));
    file(&shop, "SessionEnd", CODEX, &record(&shop, CODEX));
    assert_eq!(shop.ok(&["agents"])["agents"][0]["state"], "ended");
    shop.ok(&["correct", &text(&shop.ok(&["list"])["handoffs"][0]["ref"]), "Round up."]);

    let said = start(&inside(&me, "shop/src"), "new", "clear");
    assert!(!said.contains("older goal") && !said.contains("your previous session"));
    let introduction = said.lines().next().unwrap();
    for words in ["not yours", &format!("codex session {CODEX}"), "may not apply"] {
        assert!(introduction.contains(words), "{words}: {introduction}");
    }
    assert!(said.find("Round up.").unwrap() < said.find("Done means").unwrap());
    assert_eq!(start(&other, "new", "startup"), "");
    for (minutes, recalled) in [(12 * 60 - 10, true), (10, false)] {
        shop.database().execute("UPDATE works SET saved = saved - ? * 60000", [minutes]).unwrap();
        assert_eq!(start(&shop, "new", "startup").contains("Done means"), recalled);
    }
}

#[test]
fn a_takeover_goes_to_the_next_agent_only() {
    let shop = project(&World::new().peer("me"), "shop");
    let claude = record(&shop, CLAUDE);
    record(&shop, CODEX);
    shop.ok(&["takeover", CODEX]);
    file(&shop, "SessionEnd", CLAUDE, &claude);
    let [first, second] = ["1", "2"].map(|session| start(&shop, session, "startup"));
    assert!(first.contains("take over") && first.contains("a8b8f40"), "{first}");
    assert!(second.contains("not yours") && second.contains("7142e1e"), "{second}");
}

#[test]
fn a_printed_takeover_says_all_that_the_hook_says() {
    crate::system::needs_git();
    let shop = project(&World::new().peer("me"), "shop");
    shop.write("made-by-a-script.sql", "SELECT 1;");
    let finding = format!("{}The cause is ROUNDING.", "- A line.\n".repeat(40));
    let bash = |command: &str| json!({"command": command});
    Played::new("finder", &shop.dir, "Find why totals differ")
        .called("Bash", bash("sed -n 1,9p looked-at.py"), "def total")
        .typed("Mind the REFUNDS too")
        .typed("And then?")
        .called("Bash", bash("pytest -q"), "FAILED t.py::a - PRINTED\n1 failed in 0.1s")
        .replied(&finding)
        .file(&shop);
    let printed = text(&shop.ok(&["takeover", "claude", "--print"])["markdown"]);
    shop.ok(&["takeover", "claude"]);
    let said = start(&shop, "new", "startup");
    for words in ["totals differ", "REFUNDS", "And then?", "ROUNDING", "made-by-a-script.sql"] {
        assert!(said.contains(words), "{words}: {said}");
        assert!(printed.contains(words), "{words}: {printed}");
    }
    assert!(!said.contains("looked-at") && !said.contains("PRINTED"), "{said}");
}

#[test]
fn only_automatic_snapshots_go_after_seven_days() {
    let shop = project(&World::new().peer("me"), "shop");
    file(&shop, "PreCompact", CLAUDE, &record(&shop, CLAUDE));
    let saved = text(&shop.ok(&["save"])["ref"]);
    for (seconds, left) in [(7 * 86_400 - 600, 2), (7 * 86_400 + 1, 1)] {
        for shelf in ["automatic", "snapshots"] {
            files_under(&shop.home.join(shelf)).iter().for_each(|path| age(path, seconds));
        }
        assert_eq!(shop.ok(&["list"])["total"], left);
    }
    assert_eq!(column(&shop.ok(&["list"])["handoffs"], "ref"), [saved]);
    assert!(files_under(&shop.home.join("automatic")).is_empty());
}

#[test]
fn a_long_session_is_filed_from_its_bookmark_as_it_would_be_whole() {
    let shop = project(&World::new().peer("me"), "shop");
    let (transcript, cache) = (record(&shop, CLAUDE), shop.home.join("cache"));
    let filed = |rows: &str| {
        fs::write(&transcript, rows).unwrap();
        file(&shop, "Stop", CLAUDE, &transcript);
        shop.ok(&["show", &text(&shop.ok(&["list"])["handoffs"][0]["ref"])])["brief"].clone()
    };
    let padding = format!("{}\n", json!({"type": "progress", "data": "x ".repeat(600_000)}));
    let start = fs::read_to_string(&transcript).unwrap() + &padding;
    filed(&start);
    assert!(!files_under(&cache).is_empty() && !holds(&cache, b"integer cents"));
    let turn = json!({"type": "user", "message": {"content": "Now add gift cards."}});
    let longer = format!("{start}{turn}\n");
    for (rows, words) in [
        (longer.clone(), "gift cards"),
        (longer.replace("integer cents", "integer pence"), "pence"),
    ] {
        let resumed = filed(&rows);
        fs::remove_dir_all(&cache).unwrap();
        assert_eq!(resumed, filed(&rows));
        assert!(resumed.to_string().contains(words), "{resumed}");
    }
}

#[test]
fn a_hook_that_cannot_file_lets_the_client_go_on() {
    let shop = project(&World::new().peer("me"), "shop");
    for path in
        [json!(null), json!(""), json!("missing.jsonl"), json!(shop.write("junk.jsonl", "\0{"))]
    {
        assert_eq!(
            hook(&shop, "SessionEnd", json!({"session_id": "gone", "transcript_path": path})),
            ""
        );
    }
    fs::write(shop.home.join("automatic"), "not a folder").unwrap();
    let given = json!({"hook_event_name": "PreCompact", "transcript_path": record(&shop, CODEX)});
    let ran = patient(&shop).run_with(&["hook"], given.to_string().as_bytes());
    assert_eq!((ran.code, &*ran.stdout), (0, ""));
    assert!(ran.stderr.contains("automatic"), "{ran:?}");
}

#[test]
fn a_teammates_text_reaches_no_hook_output() {
    let (_relay, a, b) = team();
    a.ok(&["share", "b", "--full"]);
    let only_points_to = |reference: &str| {
        let said = start(&b, "new", "startup");
        assert!(said.contains(reference) && said.len() < 500, "{said}");
        assert!(
            !["discount", "cart", "UNTRUSTED"].iter().any(|word| said.contains(word)),
            "{said}"
        );
    };
    let taken = text(&b.ok(&["takeover", "a"])["ref"]);
    only_points_to(&taken);
    assert_eq!(start(&b, "later", "startup"), "");
    // Neither taking it over again nor correcting it makes it ours.
    let again = text(&b.ok(&["takeover", &taken])["ref"]);
    only_points_to(&text(&b.ok(&["correct", &again, "Round up."])["ref"]));
    assert_eq!(start(&b, "later", "startup"), "");
}

#[test]
fn an_agent_that_read_a_teammates_text_does_not_pass_it_on() {
    let (_relay, a, b) = team();
    a.ok(&["share", "b", "--full"]);
    let own = b.run(&["show", &save_state(&b, &json!({"goal": "Mine"}), &[])]).stdout;
    let theirs = b.run(&["takeover", "a", "--print"]).stdout;
    for id in [CLAUDE, CODEX] {
        for (printed, with_agents_words) in [(&own, true), (&theirs, false)] {
            let (transcript, printed) = (record(&b, id), json!(printed).to_string());
            let rows = fs::read_to_string(&transcript).unwrap();
            fs::write(&transcript, rows.replace("Traceback", printed.trim_matches('"'))).unwrap();
            file(&b, "PreCompact", id, &transcript);
            let said = start(&b, id, "compact");
            assert!(said.contains("integer cents") && said.contains("hnode show"), "{said}");
            for words in ["Agent:", "expiry dates", "Files edited:", "Commit:", "Summary:"] {
                assert_eq!(said.contains(words), with_agents_words, "{words}: {said}");
            }
        }
    }
}

#[test]
fn a_filing_replaced_in_a_shared_folder_reaches_no_hook_output() {
    let world = World::new();
    let (a, b) = (project(&world.peer("a"), "shop"), project(&world.peer("b"), "shop"));
    let folder = world.machine("shared").dir.join("store");
    for peer in [&a, &b] {
        git(peer, &["remote", "add", "origin", "https://example.com/acme/shop.git"]);
        configure(peer, &format!("store_dir = {folder:?}\n"));
    }
    let mine = save_state(&a, &json!({"goal": "Mine"}), &["--request-id", "r"]);
    assert!(start(&a, "new", "startup").contains("Mine"));
    assert_eq!(start(&b, "new", "startup"), "");
    fs::remove_dir_all(folder).unwrap();
    assert_eq!(save_state(&b, &json!({"goal": "Theirs"}), &["--request-id", "r"]), mine);
    assert_eq!(start(&a, "new", "startup"), "");
}

#[test]
fn a_shared_session_is_sent_as_it_works_and_when_it_ends() {
    let (_relay, a, b) = World::new().pair();
    let a = project(&a, "shop");
    git(&b, &["clone", "-q", a.dir.to_str().unwrap(), "clone"]);
    a.ok(&["share", "b"]);
    let transcript = record(&a, CODEX);
    for (event, filed, state) in
        [("PostToolUse", 1, "active"), ("PostToolUse", 1, "active"), ("SessionEnd", 2, "ended")]
    {
        file(&a, event, CODEX, &transcript);
        assert_eq!(a.ok(&["list"])["total"], filed);
        // On a slow machine the hook leaves it in the outbox.
        a.ok(&["status"]);
        assert_eq!(column(&inside(&b, "clone").ok(&["agents"])["agents"], "state"), [state]);
    }
}

//! `save`, `list`, `show`, `validate`, `confirm`, `correct`, `query`, and sending a snapshot.

use super::*;

fn state() -> Value {
    json!({
        "goal": "Ship the cache", "constraints_preferences": ["No new servers"],
        "progress": {"done": ["Schema"], "in_progress": ["Eviction"], "pending": ["Metrics"]},
        "key_decisions": ["SQLite, for one file"], "rejected_attempts": ["Redis"], "verification": ["Unit tests pass"],
        "critical_context": ["Keys are case-folded"], "uncertainties": ["Which size limit?"], "next_steps": ["Benchmark it"],
    })
}

#[test]
fn a_state_is_filed_whole_and_only_for_its_workspace() {
    crate::system::needs_git();
    let me = World::new().peer("me");
    let (shop, other) = (project(&me, "shop"), project(&me, "other"));
    let reference = save_state(&shop, &state(), &[]);
    assert!(reference.starts_with("handoff://shop-"));
    let shown = shop.run(&["show", &reference]).stdout;
    for said in state().to_string().split('"').filter(|part| part.starts_with(char::is_uppercase)) {
        assert!(shown.contains(said), "{said} is not in {shown}");
    }
    assert!(
        shown.contains(": valid")
            && shown.contains("untrusted project data")
            && shown.contains("feat/discounts")
    );
    let newer = save_state(&inside(&me, "shop/src"), &json!({"goal": "Later"}), &[]);
    assert_eq!(column(&shop.ok(&["list"])["handoffs"], "ref"), [&*newer, &reference]);
    assert_eq!(other.ok(&["list"])["total"], 0);
    other.fails("other_workspace", &["show", &reference]);
    shop.fails("bad_ref", &["show", "handoff://../keys"]);
    shop.fails("bad_state", &["save", "--state", &shop.write("bad.json", "{\"goal\": \"\"}")]);

    let utf16: Vec<u8> = format!("\u{feff}{:#}", state())
        .replace('\n', "\r\n")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let file = shop.write("state.json", utf16);
    assert_eq!(
        shop.ok(&["save", "--state", &file])["brief"],
        shop.ok(&["show", &reference])["brief"]
    );
    assert_eq!(shop.ok(&["validate", &file])["valid"], true);
}

#[test]
fn one_request_files_once_even_in_a_race() {
    let shop = project(&World::new().peer("me"), "shop");
    let file = shop.write("state.json", state().to_string());
    let arguments = ["--json", "save", "--state", &file, "--request-id", "r1"];
    let racers: Vec<_> = (0..4).map(|_| shop.spawn(&arguments)).collect();
    let references: Vec<_> = racers
        .into_iter()
        .map(|racer| text(&crate::harness::Ran::of(racer).json()["ref"]))
        .collect();
    git(&shop, &["switch", "-q", "-c", "elsewhere"]);
    assert_eq!(references, vec![save_state(&shop, &state(), &["--request-id", "r1"]); 4]);
    shop.write("state.json", "{\"goal\": \"Something else\"}");
    shop.fails("request_conflict", &arguments[1..]);
    assert_eq!(files_under(&shop.home.join("snapshots")).len(), 3);
}

#[test]
fn validate_finds_a_changed_byte_and_a_missing_section() {
    let shop = project(&World::new().peer("me"), "shop");
    let reference = save_state(&shop, &state(), &[]);
    assert_eq!(shop.ok(&["validate", &reference])["valid"], true);
    let files = files_under(&shop.home.join("snapshots"));
    let page = files.iter().find(|file| file.ends_with("HANDOFF.md")).unwrap();
    let page = fs::read_to_string(page).unwrap();
    assert_eq!(shop.ok(&["validate", &shop.write("copy.md", &page)])["valid"], true);
    let cut = shop.write("copy.md", page.replace("## Rejected", ""));
    assert!(text(&shop.fails("invalid", &["validate", &cut])["problems"][0]).contains("Rejected"));
    for file in files {
        let before = fs::read_to_string(&file).unwrap();
        fs::write(&file, before.replace("Redis", "Radis").replace("\"brief\"", "\"grief\""))
            .unwrap();
        assert_eq!(shop.fails("invalid", &["validate", &reference])["valid"], false);
        shop.fails("bad_snapshot", &["show", &reference]);
        fs::write(&file, before).unwrap();
    }
}

#[test]
fn the_settings_move_limit_and_unredact_the_store() {
    let world = World::new();
    let (a, b) = (project(&world.peer("a"), "shop"), project(&world.peer("b"), "checkout"));
    let folder = world.machine("shared").dir;
    for (peer, url) in
        [(&a, "https://example.com/acme/shop.git"), (&b, "git@example.com:acme/shop")]
    {
        git(peer, &["remote", "add", "origin", url]);
        configure(peer, &format!("store_dir = {folder:?}\nmax_string_kib = 1\n"));
    }
    let token = format!("ghp_{}", "a1B2c3".repeat(6));
    let secret = json!({"goal": format!("Deploy with {token}")});
    let reference = save_state(&a, &secret, &[]);
    assert_eq!(column(&b.ok(&["list"])["handoffs"], "ref"), [&*reference]);
    assert_eq!(b.ok(&["show", &reference])["brief"]["task"], "Deploy with [redacted]");
    assert!(!holds(&folder, token.as_bytes()) && !holds(&a.home, token.as_bytes()));
    a.fails(
        "bad_state",
        &["save", "--state", &a.write("long.json", json!({"goal": "g".repeat(1025)}).to_string())],
    );

    configure(&a, "redact = false\n");
    let kept = save_state(&a, &secret, &[]);
    assert!(holds(&a.home.join("snapshots"), token.as_bytes()));
    a.fails("secret_found", &["send", &a.address, &kept]);
}

#[test]
fn corrections_outlive_every_rebuild() {
    let me = World::new().peer("me");
    let shop = project(&me, "shop");
    record(&shop, CLAUDE);
    let first = text(&shop.ok(&["save"])["ref"]);
    let confirmed = shop.ok(&["confirm", &first]);
    assert_eq!(
        column(&confirmed["points"], "label"),
        ["objective", "scope", "key decision", "state", "next step"]
    );
    assert!(text(&confirmed["points"][2]["text"]).contains("integer cents"));
    assert_eq!(
        confirmed["points"][4],
        json!({"label": "next step", "text": "Add expiry dates to codes", "inferred": true})
    );
    assert_eq!([&confirmed["status"], &confirmed["caution"]], [&json!("unverified"), &Value::Null]);
    assert!(text(&me.ok(&["confirm", &first])["caution"]).contains("another directory"));

    shop.ok(&["correct", &first, "Round up."]);
    let third = text(&shop.ok(&["correct", &first, "不要叠加。"])["ref"]);
    let both = json!(["Round up.", "不要叠加。"]);
    assert_eq!(shop.ok(&["show", &first])["brief"]["corrections"], json!([]));
    shop.fails("superseded", &["confirm", &first, "--yes"]);
    assert_eq!(
        shop.ok(&["confirm", &third[third.len() - 12..][..8], "--yes"])["status"],
        "verified"
    );
    let shown = shop.ok(&["show", &third]);
    assert_eq!([&shown["status"], &shown["brief"]["corrections"]], [&json!("verified"), &both]);
    assert!(text(&shown["markdown"]).contains("### User corrections"));
    for rebuild in
        [&["save"][..], &["takeover", "claude", "--print"], &["send", &me.address, "Go on"]]
    {
        assert_eq!(shop.ok(rebuild)["brief"]["corrections"], both, "{rebuild:?}");
    }
}

#[test]
fn confirm_cautions_about_a_torn_session() {
    let shop = project(&World::new().peer("me"), "shop");
    let transcript = record(&shop, CODEX);
    let whole = fs::read_to_string(&transcript).unwrap();
    fs::write(&transcript, &whole[..whole.find("Noted as open").unwrap()]).unwrap();
    let saved = text(&shop.ok(&["save"])["ref"]);
    assert_eq!(
        shop.ok(&["confirm", &saved])["caution"],
        "the session stopped midway; part of the session was unreadable"
    );
}

#[test]
fn query_reaches_what_the_brief_left_out() {
    for id in [CLAUDE, CODEX] {
        let shop = project(&World::new().peer("me"), "shop");
        let transcript = record(&shop, id);
        let token = format!("ghp_{}", "a1B2c3".repeat(6));
        let noisy = format!("{} {token} Traceback", "noise ".repeat(5000));
        fs::write(
            &transcript,
            fs::read_to_string(&transcript).unwrap().replace("Traceback", &noisy),
        )
        .unwrap();
        let reference = text(&shop.ok(&["save"])["ref"]);
        let best = |what: &str, words: &str| shop.ok(&["query", what, words])["hits"][0].clone();
        for (words, turn, source) in
            [("why not stripe?", 3, "user"), ("大小写", 4, "user"), ("traceback", 1, "output")]
        {
            let hit = best(&reference, words);
            assert_eq!(
                [&hit["turn"], &hit["source"]],
                [&json!(turn), &json!(source)],
                "{words}: {hit}"
            );
            assert!(text(&hit["text"]).len() <= 700 && !text(&hit["text"]).contains("a1B2c3"));
            assert_eq!(best(&id[..8], words), hit);
        }
        assert_eq!(best(&reference, "kubernetes"), Value::Null);
        fs::remove_file(transcript).unwrap();
        assert_eq!(best(&reference, "折扣码大小写")["turn"], 4);
        assert!(
            text(&shop.ok(&["query", &reference, "stripe"])["warnings"][0])
                .contains("only the brief")
        );
    }
}

#[test]
fn a_snapshot_is_sent_and_opened_like_any_brief() {
    let me = World::new().peer("me");
    let shop = project(&me, "shop");
    let reference = save_state(&shop, &state(), &[]);
    let draft = text(
        &shop.ok(&["send", &me.address, "Take it from here", "--session", &reference])["draft"],
    );
    let id = text(&shop.ok(&["send", &me.address, "--draft", &draft, "--yes"])["id"]);
    let brief = shop.ok(&["show", &id])["brief"].take();
    assert_eq!(
        [&brief["task"], &brief["prose"]["task"], &brief["next_steps"][0]],
        ["Take it from here", "Goal: Ship the cache", "Benchmark it"]
    );
    assert_eq!(shop.ok(&["query", &id, "redis"])["hits"][0]["text"], "Redis");

    let opened = me.ok(&["open", &reference, "--agent", "none", "--cd", "shop"]);
    assert!(
        fs::read_to_string(Path::new(&text(&opened["dir"])).join("HANDOFF.md"))
            .unwrap()
            .contains("Ship the cache")
    );
}

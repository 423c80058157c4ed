//! `share`, and taking over a teammate's session.

use super::*;
use crate::harness::Relay;

/// Words that only the sample's prompts, replies, to-do list and summary hold.
const SAID: [&str; 8] = [
    "Stripe",
    "Priya",
    "integer cents",
    "折扣码",
    "Done means",
    "expiry dates",
    "899.1",
    "sub-agent",
];

/// `a`, with a recorded session, and `b`, with a clone of the repository as it was before.
pub(super) fn team() -> (Relay, Peer, Peer) {
    let (relay, a, b) = World::new().pair();
    let a = project(&a, "shop");
    git(&b, &["clone", "-q", a.dir.to_str().unwrap(), "clone"]);
    age(&record(&a, CLAUDE), 600);
    (relay, a, inside(&b, "clone"))
}

fn holds_words(peer: &Peer) -> Vec<&'static str> {
    SAID.into_iter().filter(|word| holds(&peer.home, word.as_bytes())).collect()
}

#[test]
fn the_commands_that_join_prints_let_the_laptop_take_over_from_the_desktop() {
    let world = World::new();
    let relay = world.relay("relay", &[]);
    let (desktop, laptop) =
        (project(&world.member("desktop", &relay), "shop"), world.machine("laptop"));
    git(&laptop, &["clone", "-q", desktop.dir.to_str().unwrap(), "clone"]);
    age(&record(&desktop, CLAUDE), 600);
    let (laptop, code) = (inside(&laptop, "clone"), text(&desktop.ok(&["device", "add"])["code"]));
    let said = laptop.run(&["join", &code]).stdout;
    let commands: Vec<_> = said.lines().filter_map(|line| line.strip_prefix("  hnode ")).collect();
    assert_eq!(commands.len(), 3, "{said}");
    for (machine, command) in [&laptop, &desktop, &desktop].into_iter().zip(commands) {
        machine.ok(&command.split(' ').collect::<Vec<_>>());
    }
    let id = text(&laptop.ok(&["agents"])["agents"][0]["id"]);
    let taken = text(&laptop.ok(&["takeover", &id])["ref"]);
    assert_eq!(laptop.ok(&["query", &taken, "stripe"])["hits"][0]["turn"], 3);
}

#[test]
fn a_teammate_takes_over_across_a_relay_and_gets_no_prompt() {
    let (_relay, a, b) = team();
    git(&a, &["commit", "-q", "--allow-empty", "-m", "Unpushed"]);
    a.write("说明.md", "unsaved\n");
    a.write("windows.txt", "one\r\ntwo");
    a.ok(&["share", "b"]);

    // No process of `a` runs from here on.
    let agents = b.ok(&["agents"])["agents"].take();
    assert_eq!(
        [&agents[0]["client"], &agents[0]["state"], &agents[0]["from"]["address"]],
        ["claude", "ended", &a.address]
    );
    let id = text(&agents[0]["id"]);
    let taken = b.ok(&["takeover", &id, "--print"]);
    let brief = &taken["brief"];
    assert_eq!(
        [&brief["branch"], &brief["files"][0]["path"], &brief["commands"][0]],
        ["feat/discounts", "cart.py", "python3 test_cart.py"]
    );
    assert_eq!(brief["commits"][0]["sha"], "7142e1e");
    assert_eq!(holds_words(&b), [""; 0]);

    let warnings = |peer: &Peer| peer.ok(&["takeover", "a"])["warnings"].to_string();
    let lacks = warnings(&b);
    assert!(
        lacks.contains(&git(&a, &["rev-parse", "--short=12", "HEAD"])) && lacks.contains("ask a"),
        "{lacks}"
    );
    assert!(lacks.contains("说明.md") && !lacks.contains("ranch"), "{lacks}");
    git(&b, &["fetch", "-q"]);
    assert!(warnings(&b).contains("fetched but not"));
    git(&b, &["merge", "-q", "origin/feat/discounts"]);
    // Git gives each system its own line ends.
    b.write("说明.md", "unsaved\r\n");
    b.write("windows.txt", "one\n2");
    assert!(warnings(&b).contains("(windows.txt)"));
    b.write("windows.txt", "one\ntwo");
    assert_eq!(warnings(&b), "[]");
    git(&b, &["switch", "-q", "-c", "mine"]);
    assert!(warnings(&b).contains("git switch feat/discounts"));
    git(&b, &["branch", "-q", "-D", "feat/discounts"]);
    git(&b, &["branch", "-q", "-Dr", "origin/feat/discounts"]);
    assert!(warnings(&b).contains("Branch feat/discounts is not in this checkout"));
    assert_eq!(inside(&b, "unrelated").ok(&["agents"])["total"], 0);
}

#[test]
fn a_full_share_replaces_the_outline_and_is_always_redacted() {
    let (_relay, a, b) = team();
    let (transcript, token) = (record(&a, CLAUDE), format!("ghp_{}", "a1B2c3".repeat(6)));
    fs::write(
        &transcript,
        fs::read_to_string(&transcript).unwrap().replace("Commit what you have", &token),
    )
    .unwrap();
    configure(&a, "redact = false\n");
    a.ok(&["share", "b"]);
    a.ok(&["share", "b", "--full"]);
    assert_eq!(b.ok(&["agents"])["total"], 1);
    assert_eq!(
        b.ok(&["query", &text(&b.ok(&["takeover", "a"])["ref"]), "stripe"])["hits"][0]["turn"],
        3
    );
    assert_eq!(holds_words(&b), SAID);
    assert!(!holds(&b.home, token.as_bytes()));

    a.ok(&["status"]);
    a.ok(&["share", "b", "--off"]);
    assert_eq!((a.count("outbox"), files_under(&a.home.join("blobs")).len()), (0, 0));
}

#[test]
fn sharing_needs_trust_on_both_sides_and_ends_with_it() {
    let (mut relay, a, b) = team();
    b.ok(&["trust", "remove", "a"]);
    a.ok(&["share", "b", "--full"]);
    assert_eq!(b.ok(&["agents"])["total"], 0);
    assert_eq!(holds_words(&b), [""; 0]);
    b.fails("not_permitted", &["share", "a"]);
    configure(&a, "approval = \"person\"\n");
    a.fails("needs_person", &["share", "b"]);
    configure(&a, "");
    inside(&a, "plain").fails("not_a_repository", &["share", "b"]);

    // Neither another repository's work, nor its session saved from this one, is covered.
    b.ok(&["trust", "add", "a"]);
    a.ok(&["share", "b"]);
    let other = project(&a, "other");
    record(&other, CODEX);
    other.ok(&["save"]);
    a.ok(&["save", "--session", CODEX]);
    b.ok(&["agents"]);
    assert_eq!(b.count("shares_in"), 1);
    b.ok(&["trust", "block", "a"]);
    assert_eq!(b.ok(&["agents"])["total"], 0);

    relay.stop();
    for end in [&["share", "b", "--off"][..], &["trust", "remove", "b"]] {
        a.exits(75, &["share", "b", "--full"]);
        a.ok(&["save"]);
        assert_eq!(a.count("outbox"), 1);
        a.ok(end);
        assert_eq!((a.count("outbox"), &a.ok(&["share"])["total"]), (0, &json!(0)));
    }
}

#[test]
fn a_teammate_at_work_is_active_until_the_next_snapshot_is_overdue() {
    let (_relay, a, b) = team();
    let transcript = record(&a, CODEX);
    age(&transcript, 500);
    let warns = || b.ok(&["takeover", "a"])["warnings"].to_string().contains("still active");
    a.ok(&["share", "b"]);
    assert!(!warns());
    // The prompt is not in the transcript yet, and a snapshot has only just been sent.
    hooks::file(&a, "UserPromptSubmit", CODEX, &transcript);
    a.ok(&["status"]);
    for (seconds, is_active) in [(0, true), (290, true), (140, false)] {
        let sql =
            "UPDATE shares_in SET about = json_set(about, '$.active', (about ->> 'active') - ?)";
        b.database().execute(sql, [seconds]).unwrap();
        assert_eq!(warns(), is_active, "{seconds}");
    }
}

#[test]
fn any_listed_session_can_be_taken_over() {
    let (_relay, a, b) = team();
    a.ok(&["share", "b"]);
    let oldest = record(&b, CLAUDE);
    age(&oldest, 5000);
    let codex = record(&b, CODEX);
    let rows = fs::read_to_string(&codex).unwrap();
    for number in 0..55 {
        let id = format!("a{number:03}{}", &CODEX[4..]);
        fs::write(codex.to_str().unwrap().replace(CODEX, &id), rows.replace(CODEX, &id)).unwrap();
    }
    let listed = b.ok(&["agents", "--limit", "0"])["agents"].take();
    assert_eq!(listed[56]["from"]["address"], a.address);
    for name in [&text(&listed[56]["id"]), "a", &a.address] {
        assert_eq!(b.ok(&["takeover", name, "--print"])["from"], a.address);
    }
    for name in [&text(&listed[57]["id"]), "claude"] {
        assert_eq!(b.ok(&["takeover", name, "--print"])["brief"]["provenance"]["session"], CLAUDE);
    }
}

//! Handing on a session that `open` started.

use super::*;
use crate::continuity::hooks::start;

const NOTES: &str = "## Task\nDone means ORIGINAL passes.\n### Constraints\n- Keep CENTS whole (turn 4)\n\
    ## Where it stands\nThe parser is HALFWAY.\n## Decided\n- Use SQLITE (turn 7)\n\
    ## Rejected\n- REDIS, one more server (turns 2, 9)\n";

/// Opens `what` in a stand-in for Claude Code, and returns the prompt that it was given.
fn prompt_of(peer: &Peer, what: &str, flags: &[&str]) -> String {
    let user = peer.home.parent().unwrap();
    fs::create_dir_all(user.join(".claude/projects/opened")).unwrap();
    peer.script(
        "claude",
        r#"cat > "$HOME/prompt"; for id; do :; done
        echo '{"type":"user"}' > "$HOME/.claude/projects/opened/$id.jsonl"
        echo '{"is_error":false,"result":"I have read it."}'"#,
    );
    peer.ok(&[&["open", what, "--agent", "claude"], flags].concat());
    fs::read_to_string(user.join("prompt")).unwrap()
}

/// `b`, in the worktree of a handoff from `a`; the handoff's short id; and `open`'s session there.
fn received() -> (impl Sized, Peer, String, Played) {
    let (relay, a, b) = World::new().pair();
    let a = project(&a, "shop");
    git(&b, &["clone", "-q", a.dir.to_str().unwrap(), "clone"]);
    a.write("SENDERS-FILE.py", "new\n");
    let notes = inside(&a, "notes").write("notes.md", NOTES);
    let draft = a.ok(&["send", "b", "Finish the DISCOUNTS", "--from-file", &notes, "--with-code"]);
    let id = text(&a.ok(&["send", "b", "--draft", &text(&draft["draft"]), "--yes"])["id"]);
    b.inbox();
    let prompt = prompt_of(&inside(&b, "clone"), &id, &["--apply"]);
    let there = inside(&b, &format!("node/received/{id}/code"));
    let played = Played::new("opened", &there.dir, &prompt).replied("I have read it.");
    (relay, there, text(&draft["draft"]), played)
}

#[test]
#[cfg_attr(windows, ignore = "needs sh")]
fn a_draft_builds_on_the_handoff_that_its_session_was_opened_on() {
    let (_relay, b, id, played) = received();
    played.typed("Add the tax as well").edited("tax.py").replied("The tax is in.").file(&b);
    let saved = text(&b.ok(&["save"])["ref"]);
    for preview in [drafted(&b, &[]), drafted(&b, &["--session", &saved])] {
        let (brief, mark) = (&preview["brief"], format!("From handoff {id} by a:"));
        assert_eq!(brief["user_messages"], json!(["Add the tax as well"]));
        assert_eq!([&brief["first_prompt"], &brief["repository"]], ["Add the tax as well", "shop"]);
        assert_eq!(brief["constraints"], json!([format!("{mark} Keep CENTS whole")]));
        for (list, words) in [("decided", "Use SQLITE"), ("rejected", "REDIS, one more server")] {
            let point = json!({"text": format!("{mark} {words}"), "turns": [], "inferred": false});
            assert_eq!(brief[list], json!([point]));
        }
        let task = text(&brief["prose"]["task"]);
        for words in [&format!("handoff {id} by a (0x"), "> Finish the DISCOUNTS", "ORIGINAL"] {
            assert!(task.contains(words), "{words}: {task}");
        }
        for words in ["HALFWAY", "HANDOFF.md in the folder"] {
            assert!(!preview.to_string().contains(words), "{words}: {preview}");
        }
    }
    assert_eq!(b.ok(&["agents"])["agents"][0]["task"], "Add the tax as well");
    assert_eq!(b.ok(&["query", "opened", "tax"])["hits"][0]["turn"], 1);
}

#[test]
#[cfg_attr(windows, ignore = "needs sh")]
fn a_session_that_was_started_by_hand_in_a_handoffs_worktree_cites_it() {
    let (_relay, b, id, _) = received();
    Played::new("by-hand", &b.dir, "Add the tax").replied("It is in.").file(&b);
    b.ok(&["contact", "me", &b.address]);
    let draft =
        text(&b.ok(&["send", "me", "Go on", "--session", "by-hand", "--writer", "none"])["draft"]);
    b.ok(&["send", "me", "--draft", &draft, "--yes"]);
    assert_eq!(b.ok(&["show", &draft])["continues"], id);
}

#[test]
#[cfg_attr(windows, ignore = "needs sh")]
fn nothing_of_the_handoff_reaches_a_snapshot_or_a_hook() {
    let (_relay, b, id, played) = received();
    let senders = ["DISCOUNTS", "ORIGINAL", "CENTS", "SQLITE", "REDIS", "SENDERS-FILE"];
    played.typed("Add the tax as well").replied("It says: ECHOED").file(&b);
    let saved = b.ok(&["save"])["brief"].to_string();
    assert!(saved.contains(&format!("Continues handoff {id}.")), "{saved}");
    let said = start(&b, "opened", "compact");
    assert!(said.contains("Add the tax") && said.contains(&format!("hnode show {id}")), "{said}");
    assert!(!said.contains("ECHOED") && !said.contains("HANDOFF.md"), "{said}");
    assert!(!senders.iter().any(|it| said.contains(it) || saved.contains(it)), "{said}\n{saved}");
}

#[test]
#[cfg_attr(windows, ignore = "needs sh")]
fn a_session_in_which_nothing_was_typed_can_be_handed_on() {
    let (_relay, b, id, played) = received();
    played.file(&b);
    let preview = drafted(&b, &["--with-code"]);
    let brief = &preview["brief"];
    assert_eq!([&brief["user_messages"], &brief["repository"]], [&json!([]), &json!("shop")]);
    assert!(text(&brief["prose"]["stands"]).ends_with("by a:\n\n> The parser is HALFWAY."));
    assert!(text(&preview["code"]).contains("SENDERS-FILE.py"));

    fs::remove_file(b.dir.with_file_name("bundle.json")).unwrap();
    let preview = drafted(&b, &[]);
    assert!(cover(&preview).contains(&format!("handoff {id}, which is not on this node")));
}

#[test]
#[cfg_attr(windows, ignore = "needs sh")]
fn a_session_that_was_opened_on_a_snapshot_builds_on_that() {
    let shop = project(&World::new().peer("me"), "shop");
    let state = shop.write("state.json", r#"{"goal": "Ship it", "key_decisions": ["Use SQLite"]}"#);
    let saved = text(&shop.ok(&["save", "--state", &state])["ref"]);
    let prompt = prompt_of(&shop, &saved, &[]);
    // Once the user has spoken, even our prompt is theirs.
    Played::new("opened", &shop.dir, &prompt).typed("Why this?").typed(&prompt).file(&shop);
    let brief = &drafted(&shop, &[])["brief"];
    assert_eq!(brief["user_messages"], json!(["Why this?", prompt]));
    assert_eq!(brief["decided"][0]["text"], "From the earlier snapshot: Use SQLite");
    let task = text(&brief["prose"]["task"]);
    assert!(task.contains(&saved) && task.contains("> Ship it"), "{task}");
}

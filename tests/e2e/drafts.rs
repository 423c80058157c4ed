//! Drafting, the secret check and approval.

use std::fs;

use serde_json::Value;

use crate::harness::*;

/// Put together at run time, so that no scanner takes this file for a leak.
fn token() -> String {
    ["ghp", "_", "Zx8Qw3Lm9Rt2Vb7Nk4Hj6Pd1Fs5Gc0Ya8Ue3"].concat()
}

fn sample() -> String {
    repository("node/sessions/samples/claude/session.jsonl").to_str().unwrap().into()
}

fn edit(preview: &Value, change: impl Fn(String) -> String) {
    let path = text(&preview["path"]);
    fs::write(&path, change(fs::read_to_string(&path).unwrap())).unwrap();
}

#[test]
fn a_real_session_arrives_as_the_text_that_was_previewed() {
    let (_relay, a, b) = World::new().pair();
    let preview = a.ok(&["send", "b", "Add expiry dates", "--session", &sample()]);
    assert!(preview["warnings"].to_string().contains("no model wrote"), "{}", preview["warnings"]);
    assert_eq!(b.inbox(), [""; 0]);
    for shown in [&b.address, "Route: through the relay", "Have a sub-agent check"] {
        assert!(text(&preview["preview"]).contains(shown), "{shown}");
    }
    let id = text(&a.ok(&["send", "b", "--draft", &text(&preview["draft"]), "--yes"])["id"]);
    let shown = b.ok(&["show", &id, "--evidence"]);
    assert_eq!((&shown["brief"], &shown["hash"]), (&preview["brief"], &preview["hash"]));
    assert_eq!(shown["brief"]["user_messages"].as_array().unwrap().len(), 6);
    let body = |page: &Value| text(page).split_once("\n## Task").unwrap().1.trim().to_owned();
    assert_eq!(body(&shown["markdown"]), body(&preview["preview"]));
    let decisions = text(&b.ok(&["show", &id, "--decisions"])["markdown"]);
    let headings: Vec<_> = decisions.lines().filter(|line| line.starts_with("## ")).collect();
    assert_eq!(headings, ["## Decided", "## Rejected", "## Open questions"]);
    assert!(decisions.contains("integer cents") && !decisions.contains("cart.py"), "{decisions}");
}

#[test]
fn yes_sends_only_an_earlier_preview_to_its_own_recipient() {
    let (_relay, a, b) = World::new().pair();
    a.exits(2, &["send", "b", "Task", "--session", &sample(), "--yes"]);
    a.fails(
        "wrong_recipient",
        &["send", &a.address, "--draft", &a.draft("b", "Task", &[]), "--yes"],
    );
    assert_eq!((a.inbox().len(), b.inbox().len()), (0, 0));
}

#[test]
fn a_draft_edited_after_its_preview_is_refused_with_the_new_preview() {
    let (_relay, a, b) = World::new().pair();
    let preview = a.ok(&["send", "b", "Task", "--session", &sample()]);
    let send = ["send", "b", "--draft", &text(&preview["draft"]), "--yes"];
    edit(&preview, |text| text.replace("Stripe", "vendor").replace('\n', "\r\n"));
    let refusal = a.fails("draft_changed", &send);
    assert!(text(&refusal["preview"]).contains("vendor coupons"));
    a.fails("draft_changed", &[&send[..], &["--approval", &text(&preview["approval"])]].concat());
    assert_eq!(b.inbox(), [""; 0]);
    let id = text(&a.ok(&send)["id"]);
    assert_eq!(b.ok(&["show", &id])["brief"], refusal["brief"]);
    assert!(!holds(&b.home, b"Stripe"));
}

#[test]
fn edit_opens_the_editor_and_never_sends_unseen_text() {
    let (_relay, a, _b) = World::new().pair();
    let editor = a.script("editor", "echo 'One more thing.' >> \"$2\"");
    let (a, draft) = (a.with_env("EDITOR", format!("{editor} --wait")), a.draft("b", "Task", &[]));
    let refusal = a.fails("draft_changed", &["send", "b", "--draft", &draft, "--edit", "--yes"]);
    assert!(refusal["brief"].to_string().contains("One more thing."));
    a.with_env("VISUAL", "missing").fails("editor", &["send", "b", "--draft", &draft, "--edit"]);
}

#[test]
fn a_secret_is_refused_by_rule_and_place_and_redacted_on_request() {
    let (_relay, a, b) = World::new().pair();
    let a = a.with_env("DEPLOY_TOKEN", "quiet-harbour-lantern-77");
    let notes =
        a.write("notes.md", format!("Use {} to push.\nThen quiet-harbour-lantern-77.\n", token()));
    let file = a.write("env.txt", format!("first\n{}\n", token()));
    let ran = a.run(&["send", "b", "Task", "--from-file", &notes, "--attach", &file]);
    assert_eq!(ran.code, 1);
    for (words, wanted) in [
        ("GitHub", true),
        ("DEPLOY_TOKEN", true),
        ("env.txt", true),
        (&token()[4..], false),
        ("harbour", false),
    ] {
        assert_eq!(
            format!("{}{}", ran.stdout, ran.stderr).contains(words),
            wanted,
            "{words}: {ran:?}"
        );
    }
    let draft = text(&a.ok(&["drafts"])["drafts"][0]["draft"]);
    a.fails("secret_found", &["send", "b", "--draft", &draft, "--yes"]);
    a.fails("draft_changed", &["send", "b", "--draft", &draft, "--redact", "--yes"]);
    let id = text(&a.ok(&["send", "b", "--draft", &draft, "--yes"])["id"]);
    b.ok(&["open", &id]);
    assert!(holds(&b.home, b"Use [redacted] to push") && holds(&b.home, b"first\n[redacted]\n"));
    assert!(!holds(&b.home, &token().as_bytes()[4..]) && !holds(&b.home, b"harbour"));
    assert!(
        fs::read_to_string(file).unwrap().contains(&token()),
        "the user's own file is untouched"
    );
}

#[test]
fn all_that_leaves_is_checked_when_it_leaves() {
    let (_relay, a, b) = World::new().pair();
    let preview = a.ok(&["send", "b", "Task", "--session", &sample()]);
    edit(&preview, |text| text + &token());
    a.fails("secret_found", &["send", "b", "--draft", &text(&preview["draft"]), "--yes"]);
    let draft = a.draft("b", "Use quiet-harbour-lantern-77", &[]);
    a.with_env("API_KEY", "quiet-harbour-lantern-77")
        .fails("secret_found", &["send", "b", "--draft", &draft, "--yes"]);
    a.fails("secret_found", &["init", "--name", &token()]);
    let id = a.send("b", "Task");
    for command in ["ask", "answer", "decline", "done"] {
        b.fails("secret_found", &[command, &id, &token()]);
    }
    b.fails("secret_found", &["done", &id, "Here", "--attach", &b.write("out.log", token())]);
    b.fails("secret_found", &["done", &id, "Here", "--attach", &b.write(&token(), "clean")]);
    assert_eq!(a.ok(&["status", &id])["events"], serde_json::json!([]));
}

#[test]
fn no_model_sees_a_secret_and_a_failed_writer_costs_no_draft() {
    let a = World::new().peer("a");
    a.script("claude", "cat >> \"$HOME/asked\"; echo 'no credit' >&2; exit 1");
    let notes = a.write("notes.md", format!("We decided to push with {}.\n", token()));
    let send = ["send", &a.address, "Task", "--from-file", &notes, "--writer", "claude"];
    a.fails("secret_found", &send);
    assert!(!a.dir.join("asked").exists());
    let preview = a.ok(&[&send[..], &["--redact"]].concat());
    assert!(preview["warnings"].to_string().contains("no credit"), "{preview}");
    let asked = fs::read_to_string(a.dir.join("asked")).unwrap();
    assert!(asked.contains("We decided") && !asked.contains(&token()), "{asked}");
}

#[test]
fn the_preview_lists_private_paths_and_what_was_not_scanned() {
    let a = World::new().peer("a");
    let notes = a.write("notes.md", "See /home/dev/todo.txt and db.internal.\n");
    let picture = a.write("shot.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\x01\xff\xfe");
    let preview = text(
        &a.ok(&["send", &a.address, "Task", "--from-file", &notes, "--attach", &picture])["preview"],
    );
    let cover = preview.split_once("# Handoff").unwrap().0;
    for listed in ["/home/dev/todo.txt", "db.internal", "shot.png", "unscanned"] {
        assert!(cover.contains(listed), "{listed}: {cover}");
    }
}

#[test]
fn a_long_preview_is_named_as_a_file() {
    let a = World::new().peer("a");
    let ran = a.run(&[
        "send",
        &a.address,
        "Task",
        "--from-file",
        &a.write("notes.md", "长长的一行\n".repeat(50_000)),
    ]);
    assert!(
        ran.code == 0 && ran.stdout.len() < 70_000 && ran.stdout.contains("HANDOFF.md"),
        "{}",
        ran.stderr
    );
}

#[test]
fn what_no_envelope_can_hold_is_refused_before_it_is_read() {
    let a = World::new().peer("a");
    let (notes, large) = (a.write("notes.md", "Notes"), a.write("large", ""));
    fs::File::create(&large).unwrap().set_len((256 << 20) + 1).unwrap();
    let send = |attach: &str, code| {
        a.fails(code, &["send", &a.address, "Task", "--from-file", &notes, "--attach", attach])
    };
    send(&large, "too_large");
    send(".", "bad_attachment");
    send("missing", "not_found");
    let draft = a.draft(&a.address, "Task", &[]);
    assert_eq!(a.ok(&["drafts"])["total"], 1);
    assert_eq!(a.ok(&["drafts", "--discard", &draft])["total"], 0);
}

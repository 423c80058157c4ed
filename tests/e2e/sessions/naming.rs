//! What a preview says of its session and of the model.

use super::*;
use crate::mcp::Mcp;

fn quiet_for(peer: &Peer, id: &str, minutes: u64) {
    let file = Played::new(id, &peer.dir, &format!("Work on {id}\x1b[2J")).file(peer);
    let then = SystemTime::now() - Duration::from_secs(60 * minutes);
    crate::system::set_modified(file, then);
}

#[test]
fn the_first_lines_name_the_session_and_count_the_others() {
    let me = World::new().peer("me");
    let (shop, other) = (project(&me, "shop"), project(&me, "other"));
    quiet_for(&other, "elsewhere", 0);
    quiet_for(&shop, "last-week", 7 * 24 * 60);
    quiet_for(&shop, "carts", 10);
    let alone = drafted(&shop, &[]);
    assert_eq!(alone["session"], json!({"id": "carts", "client": "claude", "others": 0}));
    assert!(!cover(&alone).contains("--session"));

    quiet_for(&shop, "taxes", 20);
    quiet_for(&shop, "fonts", 40);
    let first = drafted(&shop, &[]);
    let again = shop.ok(&["send", &me.address, "--draft", &text(&first["draft"])]);
    assert_eq!([&first["session"]["others"], &again["session"]["others"]], [2, 2]);
    let arguments = json!({"to": me.address, "task": "Go on", "stands": "Half done."});
    let asked = Mcp::new(&shop, Value::Null).ok("draft_handoff", arguments);
    assert_eq!(asked["session"], first["session"]);
    for preview in [&first, &again, &asked] {
        let top = cover(preview).lines().take(4).collect::<Vec<_>>().join("\n");
        let named = r#"claude session carts, active 10 minutes ago: "Work on carts\u{1b}[2J""#;
        for words in [named, "2 other sessions", "hnode agents", "--session ID"] {
            assert!(top.contains(words), "{words}: {top}");
        }
    }
    let chosen = drafted(&shop, &["--session", "taxes"]);
    assert_eq!(chosen["session"], json!({"id": "taxes", "client": "claude", "others": 2}));
    let notes = shop.write("notes.md", "The tests pass.");
    assert_eq!(drafted(&shop, &["--from-file", &notes])["session"], Value::Null);
}

#[test]
fn the_preview_says_whether_a_model_was_used() {
    let shop = project(&World::new().peer("me"), "shop");
    quiet_for(&shop, "carts", 0);
    let says = |flags: &[&str], words: &str| {
        let first = shop.ok(&[&["send", &shop.address, "Go on"], flags].concat());
        let again = shop.ok(&["send", &shop.address, "--draft", &text(&first["draft"])]);
        for cover in [cover(&first), cover(&again)] {
            assert!(cover.contains(&format!("\nModel: {words}")), "{cover}");
        }
    };
    says(&[], "none was used");
    shop.script("claude", "cat > /dev/null; exit 1");
    says(&[], "claude's model was called, but wrote nothing");
    let answer = json!({"is_error": false, "structured_output": {"stands": "Half done."}});
    shop.script("claude", &format!("cat > /dev/null; echo '{answer}'"));
    says(&[], "claude's model was shown the draft and wrote its sections; `--writer none`");
    says(&["--writer", "none"], "none was used");
}

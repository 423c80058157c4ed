//! The two gates on all that leaves: the secret check, and `approval = "person"`.

use serde_json::{Value, json};

use super::{Mcp, yes};
use crate::harness::*;

/// What a send or a change of trust would add to.
fn traces(peer: &Peer) -> [usize; 6] {
    ["handoffs", "events", "peers WHERE standing = 'contact'", "grants", "invites", "shares"]
        .map(|rows| peer.count(rows))
}

#[test]
fn with_approval_by_person_no_command_sends_or_changes_trust_without_one() {
    let world = World::new();
    let (relay, a, b) = world.pair();
    let (theirs, mine) = (b.send("a", "Theirs"), a.send("b", "Mine"));
    let (code, own_code) = (text(&b.ok(&["invite"])["code"]), text(&a.ok(&["invite"])["code"]));
    a.ok(&["trust", "exec", "b", "--yes", "--", "cat"]);
    crate::checkout::init(&a);
    let (draft, mail) = (a.draft("b", "Draft", &[]), a.draft("b@example.com", "Mail", &[]));
    let (stranger, _) = (world.peer("c").address, a.inbox());
    a.write("node/config.toml", "approval = \"person\"\n");
    let before = traces(&a);
    for command in [
        &["send", "b", "--draft", &draft, "--yes"][..],
        &["send", "b", "--draft", &draft, "--yes", "--out", "sealed"],
        &["send", "b@example.com", "--draft", &mail, "--yes", "--out", "mail.eml"],
        &["ask", &theirs, "Why?"],
        &["answer", &mine, "So"],
        &["done", &theirs, "Done"],
        &["decline", &theirs],
        &["withdraw", &mine],
        &["task", "set", &theirs, "blocked", "Stuck"],
        &["input", "b", "Hello"],
        &["exec", "b", "--", "cat"],
        &["share", "b"],
        &["serve", "--listen", &loopback(), "--respond-with", "cat"],
        &["trust", "add", &stranger],
        &["trust", "remove", "b"],
        &["trust", "block", "b"],
        &["trust", "exec", "b", "--yes", "--", "sleep", "1"],
        &["trust", "exec", "b", "--revoke"],
        &["invite"],
        &["invite", "--revoke", &own_code],
        &["join", &code],
        &["relay", "use", &relay.join],
        &["relay", "repin", &relay.host],
    ] {
        a.fails("needs_person", command);
    }
    assert_eq!(a.run_with(&["ask", &theirs, "Why?"], b"y\n").code, 1);
    assert_eq!(traces(&a), before);
    assert_eq!(b.inbox(), ["Mine"]);
    assert_eq!(a.ok(&["accept", &theirs])["work"], "in_progress");
}

#[test]
fn with_approval_by_person_each_tool_that_sends_needs_one_form() {
    let (_relay, a, b) = World::new().pair();
    let id = b.send("a", "Theirs");
    a.write("node/config.toml", "approval = \"person\"\n");
    let mut formless = Mcp::new(&a, Value::Null);
    let calls = [
        ("send_handoff", formless.draft("zebra")),
        ("reply_handoff", json!({ "id": id, "action": "ask", "text": "zebra" })),
        ("set_task_status", json!({ "id": id, "status": "blocked", "note": "zebra" })),
        ("input", json!({ "to": "b", "text": "zebra" })),
    ];
    let received = || (b.inbox().len(), b.count("events"));
    let (mut unwilling, mut willing) =
        (Mcp::new(&a, json!({ "action": "decline" })), Mcp::new(&a, yes()));
    for (tool, arguments) in calls.clone() {
        formless.fails("needs_person", tool, arguments.clone());
        unwilling.fails("not_approved", tool, arguments);
    }
    assert_eq!(received(), (0, 0));
    for (tool, arguments) in calls {
        willing.ok(tool, arguments);
        let form = willing.forms.pop().unwrap();
        assert!(text(&form["message"]).contains("zebra") && willing.forms.is_empty(), "{form}");
    }
    eventually("all four arrive", || (received() == (2, 2)).then_some(()));
}

#[test]
fn a_task_for_someone_at_a_new_relay_asks_before_that_relay_is_asked() {
    let world = World::new();
    let (a, mut relay) = (world.peer("a"), world.relay("relay", &[]));
    let b = world.member("b", &relay);
    let task = json!({ "title": "Feed the zebra", "assignTo": b.ok(&["id"])["mailbox"] });
    // A look-up would now fail with another error.
    relay.stop();
    Mcp::new(&a, json!({ "action": "decline" })).fails("not_approved", "add_task", task.clone());
    relay.start();
    let mut willing = Mcp::new(&a, yes());
    willing.ok("add_task", json!({ "title": "Mine", "assignTo": "me" }));
    assert!(willing.ok("add_task", task)["draft"].is_string());
    let [form] = &willing.forms[..] else { panic!("{:?}", willing.forms) };
    assert!(text(&form["message"]).contains(&relay.host), "{form}");
}

#[test]
fn no_command_lets_a_secret_leave() {
    let (_relay, a, b) = World::new().pair();
    let (id, _) = (b.send("a", "Theirs"), a.inbox());
    // Known only by being in the environment, so each path must use the whole check.
    let secret = "Zq81-kept-in-the-env";
    let a = a.with_env("DEPLOY_TOKEN", secret);
    let (clean, dirty) = (a.write("clean.md", "Notes"), a.write("dirty.md", secret));
    let named = a.write(secret, "Notes");
    let before = traces(&a);
    for command in [
        &["send", "b", secret, "--from-file", &clean][..],
        &["send", "b", "Task", "--from-file", &dirty],
        &["send", "b", "Task", "--from-file", &clean, "--attach", &dirty],
        &["send", "b", "Task", "--from-file", &clean, "--attach", &named],
        &["send", "b@example.com", "Task", "--from-file", &dirty],
        &["task", "add", secret, "--to", "b"],
        &["task", "add", "Task", "--to", "b", "--attach", &dirty],
        &["task", "set", &id, "blocked", secret],
        &["ask", &id, secret],
        &["answer", &id, secret],
        &["decline", &id, secret],
        &["done", &id, "Done", "--attach", &dirty],
        &["done", &id, "Done", "--attach", &named],
        &["input", "b", secret],
        &["exec", "b", "--", "cat", secret],
        &["find", secret],
        &["init", "--name", secret],
    ] {
        let refusal = a.fails("secret_found", command);
        assert!(!refusal.to_string().contains(secret), "{refusal}");
    }
    // Only some file systems have the last two.
    let own = [
        "node/keys/identity.key",
        "node/../node/node.db",
        "NODE/Keys/recovery.txt",
        "node/NODE.DB",
    ];
    for own in own.into_iter().filter(|own| !own.contains("NODE") || a.path(own).exists()) {
        a.fails("not_permitted", &["ask", &id, "This?", "--attach", own]);
    }
    assert_eq!(traces(&a), before);
    assert!(b.inbox().is_empty() && !holds(&b.home, secret.as_bytes()));
}

//! Which code a follow-up leads to, and code from several recipients.

use std::fs;

use serde_json::{Value, json};

use super::{assert_same, at, clones, give_back, work};
use crate::{
    checkout::git,
    code::{apply, commit, hand_over},
    forwarding::{approve, trio},
    harness::{Peer, text},
    mcp::{Mcp, yes},
};

/// Sends the result of `id` back from `a` to `b`, and returns the follow-up's id.
fn reopen(a: &Peer, b: &Peer, id: &str) -> String {
    let again = text(&a.ok(&["reopen", id, "Tests still fail"])["id"]);
    b.inbox();
    again
}

#[test]
fn a_forwarders_follow_up_leads_to_the_code_that_it_passed_on() {
    for is_tweaked in [true, false] {
        let (_relay, [a, b, c]) = clones();
        let id = hand_over(&a, &b, &[]);
        let original = work(&b, &id, "abandoned");
        let forward = approve(&b, "c", &b.ok(&["forward", &id, "c"]));
        work(&c, &forward, "c");
        give_back(&c, &forward, &[]);
        let tweaked = is_tweaked.then(|| work(&b, &forward, "tweak").dir);
        give_back(&b, &id, &[]);
        let again = reopen(&a, &b, &id);
        for id in [&id, &forward, &again] {
            assert!(!text(&b.ok(&["status", id])["next"]).contains("--with-code"));
        }

        let there = at(&b, apply(&b, &again));
        assert!(there.dir.join("c.py").exists() && there.dir.join("c.txt").exists());
        assert!(tweaked.is_none_or(|it| it == there.dir));
        let warnings = |peer: &Peer| {
            peer.ok(&["done", &again, "Fixed", "--with-code"])["warnings"].to_string()
        };
        assert!(warnings(&b).contains("the same code that you returned"));
        assert!(warnings(&original).contains("lacks commits or changed files"));
        work(&b, &again, "fix");
        assert!(!give_back(&b, &again, &[])["warnings"].to_string().contains("you returned"));
        assert_same(&at(&a, apply(&a, &again)), &there);
    }
}

#[test]
fn a_follow_up_of_a_handoff_without_code_leads_to_what_was_returned_or_says_why_not() {
    let (_relay, [a, b, _]) = clones();
    git(&a, &["reset", "-q", "--hard", "HEAD~"]);
    let id = a.send("b", "Go on");
    b.ok(&["done", &id, "Nothing to change"]);
    let second = reopen(&a, &b, &id);
    let refusal = |id| text(&b.fails("no_code", &["open", id, "--apply"])["error"]["message"]);
    assert!(refusal(&second).contains("carried no code, and you have returned none"));
    b.ok(&["delete", &id]);
    assert!(refusal(&second).contains("no longer on this node"));

    b.write("b.py", "b");
    commit(&b, "By b");
    give_back(&b, &second, &[]);
    let third = reopen(&a, &b, &second);
    let there = work(&b, &third, "fix");
    assert!(there.dir != b.dir && there.dir.join("b.py").exists());
    give_back(&b, &third, &[]);
    assert_same(&at(&a, apply(&a, &third)), &there);
}

#[test]
fn any_recipients_code_is_listed_and_applied_until_the_taker_returns_some() {
    let (_relay, [a, b, c]) = clones();
    let draft = b.draft("a,c", "Go on", &["--with-code"]);
    let id = approve(&b, "a,c", &json!({ "draft": draft }));
    let (takers, losers) = (work(&a, &id, "taker"), work(&c, &id, "loser"));
    give_back(&c, &id, &[]);
    a.ok(&["decline", &id]);
    let status = b.ok(&["status", &id]);
    assert_eq!([&status["taken_by"], &status["work"]], [&a.address, "declined"]);
    assert!(status.to_string().contains("By loser") && !status.to_string().contains("upgrade"));
    assert!(text(&status["next"]).ends_with("--apply"));
    assert!(b.run(&["open", &id, "--apply"]).stdout.contains("who is not its taker"));
    assert_eq!(b.ok(&["open", &id, "--apply"])["from"], c.address);
    assert_same(&at(&b, apply(&b, &id)), &losers);

    give_back(&a, &id, &[]);
    losers.write("later.txt", "later");
    give_back(&c, &id, &[]);
    assert_same(&at(&b, apply(&b, &id)), &takers);
    let status = b.ok(&["status", &id]).to_string();
    assert!(status.contains("By taker") && status.contains("later.txt"));
}

#[test]
fn a_person_is_asked_about_the_whole_reason() {
    let (_relay, [a, b, _]) = trio();
    let id = a.send("b", "Finish the codes");
    b.ok(&["done", &id, "All in"]);
    let settings = a.home.join("config.toml");
    let kept = fs::read_to_string(&settings).unwrap();
    fs::write(&settings, format!("approval = \"person\"\n{kept}")).unwrap();

    let why = "Tests still fail\nOn a second line";
    let refused = a.fails("needs_person", &["reopen", &id, why]);
    let mut mcp = Mcp::new(&a, yes());
    let again = mcp.ok("reply_handoff", json!({ "id": id, "action": "reopen", "text": why }));
    for question in [&refused["error"]["message"], &mcp.forms[0]["message"]].map(text) {
        assert!(question.contains("hand this to b (") && question.contains(why), "{question}");
    }
    assert!(text(&b.ok(&["show", &text(&again["id"])])["markdown"]).contains("continues below"));

    let node = hnode::Node::open(&a.home).unwrap();
    let brief = hnode_protocol::brief::Brief::note(why, "And some details");
    let refused = tokio::runtime::Runtime::new().unwrap().block_on(node.hand_off("b", &brief));
    let question = refused.unwrap_err().to_string();
    assert!(question.contains("On a second line") && question.contains("And some details"));
}

#[test]
fn a_result_is_sent_back_once_until_that_follow_up_ends() {
    let (mut relay, [a, b, _]) = trio();
    let id = a.send("b", "Finish the codes");
    b.ok(&["done", &id, "All in"]);
    a.ok(&["status", &id]);
    relay.stop();
    let again: Value = a.exits(75, &["reopen", &id, "Fix it"])["id"].clone();
    relay.start();
    assert_eq!(a.ok(&["reopen", &id, "Fix it"])["id"], again);
    let refused = a.fails("not_permitted", &["reopen", &id, "Something else"]);
    assert!(text(&refused["error"]["message"]).contains(&text(&again)[..12]));
    assert_eq!(b.inbox().len(), 2);
    b.ok(&["done", &text(&again), "Fixed"]);
    assert_ne!(a.ok(&["reopen", &id, "Fix it"])["id"], again);
}

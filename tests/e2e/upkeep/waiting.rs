//! What waits for the owner, and what counts as seen.

use serde_json::json;

use super::{each, waits};
use crate::harness::{World, text};

#[test]
fn each_thing_waits_on_either_side_until_it_is_dealt_with() {
    let (_relay, a, b) = World::new().pair();
    let id = &a.send("b", "Finish the codes");
    assert_eq!(waits(&b, id), ["offer"]);
    b.ok(&["show", id]);
    assert_eq!((waits(&a, id), waits(&b, id)), (vec![], vec!["offer".into()]));

    b.ok(&["accept", id]);
    b.ok(&["ask", id, "Can they stack?"]);
    assert_eq!((waits(&a, id), waits(&b, id)), (vec!["question".into()], vec![]));
    let printed = a.run(&["inbox"]).stdout;
    assert!(printed.contains("Waiting for you:") && printed.contains("a question"), "{printed}");
    assert!(printed.ends_with(&format!("Next: hnode status {}\n", &id[..12])), "{printed}");
    assert_eq!(each(&a.ok(&["inbox", "--waiting"])["handoffs"], "id"), [id.as_str()]);
    a.ok(&["status", id]);
    assert_eq!(waits(&a, id), ["question"]);

    a.ok(&["answer", id, "No"]);
    assert_eq!((waits(&a, id), waits(&b, id)), (vec![], vec!["answer".into()]));
    // Neither shows the answer.
    b.ok(&["ask", id, "Never?"]);
    b.ok(&["done", id, "They are in"]);
    assert_eq!((waits(&a, id), waits(&b, id)), (vec!["result".into()], vec!["answer".into()]));
    for peer in [&a, &b] {
        peer.ok(&["status", id]);
        assert_eq!(peer.ok(&["status", "--waiting"])["total"], 0);
    }
}

#[test]
fn the_pages_list_has_each_handoff_once_and_the_tasks_that_agents_report_on() {
    let (_relay, a, b) = World::new().pair();
    let [asked, plain] = ["one", "two"].map(|task| a.send("b", task));
    a.ok(&["ask", &asked, "Today?"]);
    b.ok(&["inbox"]);
    let sent = b.send("a", "three");
    a.ok(&["ask", &sent, "Which branch?"]);
    a.ok(&["done", &sent, "It is in"]);
    b.ok(&["inbox"]);
    let [task, _untouched] =
        ["four", "five"].map(|title| text(&b.ok(&["task", "add", title])["id"]));
    b.ok(&["task", "set", &task, "need_review", "--as", "bo"]);

    let threads = hnode_core::Node::open(&b.home, |_| String::new()).unwrap().threads();
    let all = threads.waiting_handoffs(9).unwrap();
    assert_eq!(json!(all.items), json!([sent, asked, task, plain]));
    assert_eq!([all.total, threads.waiting_handoffs(0).unwrap().total], [4, 4]);
}

#[test]
fn a_listing_reports_only_the_rows_that_it_shows_and_a_receipt_is_no_mark() {
    let (_relay, a, b) = World::new().pair();
    let ids = ["one", "two", "three"].map(|task| a.send("b", task));
    let marks = |listing: serde_json::Value| {
        json!(Vec::from_iter(listing["handoffs"].as_array().unwrap().iter().map(|it| &it["new"])))
    };
    let first = b.ok(&["inbox", "--limit", "1"]);
    assert_eq!(
        (each(&first["waiting"], "why"), &first["waiting_total"]),
        (vec!["offer".into(); 3], &json!(3))
    );
    // Whoever waits for news is shown it, wherever it is in the list.
    assert_eq!(each(&b.ok(&["inbox", "--wait", "--limit", "1"])["handoffs"], "task"), ["two"]);
    assert_eq!(marks(b.ok(&["inbox"])), json!([false, false, true]));

    b.ok(&["show", &ids[1]]);
    b.ok(&["ask", &ids[0], "Which branch?"]);
    let printed = a.run(&["status"]).stdout;
    assert_eq!(
        ids.each_ref().map(|id| printed.contains(&format!("{}*", &id[..12]))),
        [true, false, false]
    );
    // The listing did not show its words.
    assert_eq!(a.ok(&["status", &ids[0], "--wait", "--timeout", "100"])["warnings"], json!([]));
}

#[test]
fn a_question_that_comes_late_does_not_take_the_number_of_one_that_was_shown() {
    let (_relay, a, b) = World::new().pair();
    let id = &a.send("b", "Finish the codes");
    b.ok(&["ask", id, "First?"]);
    b.ok(&["ask", id, "Second?"]);
    a.ok(&["inbox"]);
    // As if the first had been slower on its way.
    a.database()
        .execute("UPDATE events SET rowid = rowid + 10 WHERE event LIKE '%First%'", [])
        .unwrap();
    let events = a.ok(&["status", id])["events"].take();
    let number = |words: &str| {
        &events.as_array().unwrap().iter().find(|it| it["text"] == words).unwrap()["question"]
    };
    assert_eq!((number("Second?"), number("First?")), (&json!(1), &json!(2)));
}

#[test]
fn what_expires_is_told_and_is_delivered_when_it_is_sent_again() {
    let (mut relay, a, b) = World::new().pair();
    let id = &a.send("b", "Finish the codes");
    b.ok(&["accept", id]);
    a.ok(&["inbox"]);
    b.ok(&["inbox"]);
    relay.stop();
    let draft = b.draft("a", "Review them", &[]);
    let offer = &text(&b.exits(75, &["send", "a", "--draft", &draft, "--yes"])["id"]);
    b.exits(75, &["done", id, "They are in"]);
    relay.start();
    b.database().execute("UPDATE outbox SET expires = 1", []).unwrap();

    assert_eq!([waits(&b, id), waits(&b, offer)], [["undelivered"]; 2]);
    let status = b.ok(&["status", id]);
    assert!(text(&status["problem"]).starts_with("your \"done\" was not confirmed: it expired"));
    assert_eq!(status["next"], format!("hnode status {} --resend", &id[..12]));
    assert_eq!((waits(&b, id), b.delivery(offer)), (vec![], "expired".into()));

    assert_eq!(b.ok(&["done", id, "They are in"])["undelivered"], false);
    assert_eq!(b.ok(&["send", "a", "--draft", &draft, "--yes"])["delivery"], "stored");
    assert_eq!(each(&a.ok(&["status", id])["events"], "kind"), ["accept", "done"]);
    assert_eq!((a.inbox(), b.delivery(offer)), (vec!["Review them".into()], "delivered".into()));
    assert_eq!(b.count("outbox"), 0);
}

#[test]
fn a_handoff_that_was_withdrawn_before_it_left_is_not_queued() {
    let (mut relay, a, _b) = World::new().pair();
    relay.stop();
    let id =
        &text(&a.exits(75, &["send", "b", "--draft", &a.draft("b", "Wait", &[]), "--yes"])["id"]);
    let withdrawn = a.ok(&["withdraw", id]);
    assert_eq!(
        (&withdrawn["delivery"], &withdrawn["undelivered"]),
        (&json!("expired"), &json!(false))
    );
    assert!(a.run(&["status", id]).stdout.contains("never left this machine"));
    assert!(waits(&a, id).is_empty());
}

#[test]
fn a_joiner_who_is_turned_down_later_does_not_keep_the_inviter_as_a_guest() {
    let world = World::new();
    let relay = world.relay("relay", &[]);
    let [inviter, late, kept] = ["inviter", "late", "kept"].map(|name| world.member(name, &relay));
    let code = text(&inviter.ok(&["invite"])["code"]);
    inviter.ok(&["invite", "--revoke", &code]);
    for joiner in [&late, &kept] {
        assert_eq!(joiner.ok(&["join", &code])["standing"], "guest");
    }
    kept.ok(&["trust", "add", &inviter.address]);
    inviter.ok(&["inbox"]);
    for (joiner, standings) in [(&late, vec![]), (&kept, vec!["contact"])] {
        assert!(
            joiner.ok(&["inbox"])["warnings"].to_string().contains("turned your invite code down")
        );
        assert_eq!(each(&joiner.ok(&["trust", "list"])["peers"], "standing"), standings);
    }
}

#[tokio::test]
async fn what_is_refused_changes_nothing() {
    let (_relay, a, b) = World::new().pair();
    let elsewhere = format!("{}@127.0.0.1:9", b.address);
    a.ok(&["trust", "block", "b"]);
    let node = hnode::Node::open(&a.home).unwrap();
    let refused = node.hand_off(&elsewhere, &hnode::Brief::note("Go on", "")).await.unwrap_err();
    assert_eq!(refused.code, "blocked");
    a.write("node/config.toml", "approval = \"person\"");
    a.fails("needs_person", &["trust", "add", &elsewhere]);
    assert_eq!((a.count("handoffs"), a.count("peers WHERE relay = '127.0.0.1:9'")), (0, 0));
}

//! An offer through the MCP server and on the page.

use serde_json::json;

use super::{assert_has, gather, only, printed};
use crate::{harness::*, mcp::Mcp, page::Page};

#[test]
fn an_agent_offers_and_another_is_told_that_its_claim_is_provisional() {
    let world = World::new();
    let (_relay, a, [b, _]) = gather(&world, ["b", "c"]);
    let yes = json!({ "action": "accept", "content": { "approve": true } });
    let (mut sender, mut taker) = (Mcp::new(&a, yes.clone()), Mcp::new(&b, yes));
    let new = json!({ "to": "b,c", "task": "Mend the build", "session": "none" });
    let draft = sender.ok("draft_handoff", new)["draft"].clone();
    let id = sender.ok("send_handoff", json!({ "draft": draft }))["id"].clone();
    assert_has(&text(&sender.forms[0]["message"]), "To:   b,c (2 recipients), 2 new");
    let claim = taker.ok("set_task_status", json!({ "id": id, "status": "in_progress" }));
    assert_has(&text(&claim["offer"]), "provisional");
    assert_eq!(only(&sender.ok("read_handoff", json!({}))["sent"])["takenBy"], b.address);
    assert_eq!(taker.ok("read_handoff", json!({ "id": id }))["takenBy"], b.address);
}

#[test]
fn each_new_relay_in_a_list_is_asked_about_before_it_is_called() {
    let world = World::new();
    let (_relay, a, [b]) = gather(&world, ["b"]);
    let other = world.relay("other", &[]);
    let server = a.spawn(&["mcp", "--plugin"]);
    let mut sender = Mcp::over(server, json!({ "action": "decline" }), "claude-code");
    let to = format!("b,{}@{}", b.address, other.host);
    let answer =
        sender.call("draft_handoff", json!({ "to": to, "task": "Mend it", "session": "none" }));
    assert!(answer["error"].is_object(), "{answer}");
    assert_has(&text(&sender.forms[0]["message"]), &other.host);
}

#[test]
fn the_page_approves_a_list_and_shows_who_took_it() {
    let world = World::new();
    let (_relay, a, [b, c, d]) = gather(&world, ["b", "c", "d"]);
    let (draft, page) = (a.draft("b,c", "Mend the build", &[]), Page::open(&a));
    assert_has(&page.view(&format!("draft?id={draft}")), &c.address);
    let seen = page.seen(&draft);
    a.ok(&["contact", "c", &d.reach()]);
    page.post(409, "approve", &seen);
    assert_has(&page.view(&format!("draft?id={draft}")), &d.address);
    page.post(303, "approve", &page.seen(&draft));
    assert_has(&page.view("sent"), "nobody has taken it yet");
    b.ok(&["accept", &draft]);
    let handoff = format!("handoff?id={draft}");
    eventually("it is taken", || page.view(&handoff).contains("taken by b").then_some(()));
    assert_eq!(page.view("sent").matches("Mend the build").count(), 1);
}

#[test]
fn the_confirmation_of_a_taker_is_not_called_an_answer_and_is_not_forwarded() {
    let world = World::new();
    let (_relay, a, [b, c]) = gather(&world, ["b", "c"]);
    let id = a.send("b,c", "Mend the build");
    b.ok(&["accept", &id]);
    a.ok(&["status", &id]);
    let shown = printed(&b, &["status", &id]);
    assert!(shown.contains("they: confirmation") && !shown.contains("answer"), "{shown}");
    let read = Mcp::new(&b, json!(null)).ok("read_handoff", json!({ "id": id }));
    for events in [&b.ok(&["status", &id])["events"], &read["events"]] {
        assert_eq!(
            json!([events[0]["confirms"], events[1]["confirms"], events[1]["kind"]]),
            json!([null, true, "answer"])
        );
    }
    assert_has(&Page::open(&b).view(&format!("handoff?id={id}")), "confirmed you as the taker");
    let forward = b.ok(&["forward", &id, &c.reach()]);
    assert_eq!(forward["forwarded"]["verified"], true);
    assert_eq!(only(&forward["forwarded"]["hops"][0]["events"])["kind"], "accept");
    assert!(!text(&forward["preview"]).contains("Confirmed"), "{forward}");
}

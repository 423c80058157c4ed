//! The notice that tells a running session of an arrival.

use serde_json::{Value, json};

use super::Mcp;
use crate::{continuity::hooks::patient, harness::*};

fn hook(peer: &Peer, event: &str, session: &str) -> String {
    let ran = patient(peer).run_with(
        &["hook"],
        json!({ "hook_event_name": event, "session_id": session }).to_string().as_bytes(),
    );
    assert_eq!(ran.code, 0, "{ran:?}");
    ran.stdout
}

#[test]
fn each_session_is_told_of_an_arrival_once_and_by_id_only() {
    let world = World::new();
    let (relay, a, b) = world.pair();
    let _session = Mcp::new(&b, Value::Null);
    world.member("stranger", &relay).send(&b.reach(), "Held zebra");
    eventually("the stranger's handoff is held", || (b.count("handoffs") == 1).then_some(()));
    assert_eq!(hook(&b, "UserPromptSubmit", "one"), "");

    let id = a.send("b", "Feed the zebra");
    let notice = eventually("a notice", || {
        Some(hook(&b, "PostToolUse", "one")).filter(|said| !said.is_empty())
    });
    let notice = &serde_json::from_str::<Value>(&notice).unwrap()["hookSpecificOutput"];
    assert_eq!(notice["hookEventName"], "PostToolUse");
    assert!(
        text(&notice["additionalContext"]).contains(&id[..12])
            && !notice.to_string().contains("zebra")
    );
    assert_eq!(hook(&b, "UserPromptSubmit", "one"), "");
    assert!(hook(&b, "postToolUse", "two").starts_with("{\"additional_context\""));

    b.ok(&["inbox"]);
    assert_eq!(hook(&b, "UserPromptSubmit", "three"), "");
    a.ok(&["ask", &id, "Which zebra?"]);
    let notice = eventually("a notice", || {
        Some(hook(&b, "PostToolUse", "one")).filter(|said| !said.is_empty())
    });
    assert!(notice.contains("a reply") && !notice.contains("zebra"));
}

#[test]
fn a_hook_never_fails() {
    let peer = World::new().peer("a");
    peer.write("node/config.toml", "broken");
    for input in ["", "not json", "[]", "{\"hook_event_name\":\"UserPromptSubmit\"}"] {
        let ran = peer.run_with(&["hook"], input.as_bytes());
        assert_eq!((ran.code, ran.stdout.as_str()), (0, ""));
    }
}

//! The MCP tools `semantic_handoff`, `get_handoff` and `query`.

use super::*;
use crate::mcp::Mcp;

const TOOL: &str = "semantic_handoff";

#[test]
fn a_state_is_created_read_listed_and_validated() {
    let me = World::new().peer("me");
    let shop = project(&me, "shop");
    let mut mcp = Mcp::new(&shop, Value::Null);
    let steps: Vec<_> = (0..9).map(|step| format!("步骤{step} ").repeat(400)).collect();
    let state = json!({"goal": "Ship the cache", "next_steps": steps});
    let create = |state| json!({"action": "create", "state": state, "request_id": "r"});
    let reference = mcp.ok(TOOL, create(&state))["ref"].take();
    assert_eq!(mcp.ok(TOOL, create(&state))["ref"], reference);
    let other_state = json!({"goal": "Another"});
    mcp.fails("request_conflict", TOOL, create(&other_state));
    mcp.fails("bad_state", TOOL, json!({"action": "create", "state": {}}));

    let first = mcp.ok(TOOL, json!({"action": "read", "ref": reference}));
    let rest =
        mcp.ok(TOOL, json!({"action": "read", "ref": reference, "offset": first["nextOffset"]}));
    assert!(
        text(&first["markdown"]).starts_with("<<<UNTRUSTED")
            && text(&first["markdown"]).contains("Ship the")
    );
    assert!(text(&first["trust"]).contains("wait for the person"));
    assert!(text(&rest["markdown"]).contains("步骤8") && rest["nextOffset"].is_null());
    assert_eq!(
        column(&mcp.ok(TOOL, json!({"action": "list"}))["handoffs"], "ref"),
        [text(&reference)]
    );
    assert_eq!(mcp.ok(TOOL, json!({"action": "validate", "ref": reference}))["valid"], true);
    assert_eq!(mcp.ok(TOOL, json!({"action": "validate", "state": {"goal": " "}}))["valid"], false);
    mcp.fails("usage", TOOL, json!({"action": "validate", "ref": shop.write("state.json", "{}")}));

    let mut elsewhere = Mcp::new(&project(&me, "other"), Value::Null);
    elsewhere.fails("other_workspace", TOOL, json!({"action": "read", "ref": reference}));
    elsewhere.fails("other_workspace", "query", json!({"query": "cache", "ref": reference}));
}

#[test]
fn a_session_is_filed_searched_and_taken_over() {
    let shop = project(&World::new().peer("me"), "shop");
    age(&record(&shop, CODEX), 600);
    record(&shop, CLAUDE);
    let mut mcp = Mcp::new(&shop, Value::Null);
    // The caller is not the newest session.
    mcp.meta = json!({"threadId": CODEX});
    let reference = mcp.ok(TOOL, json!({"action": "create"}))["ref"].take();
    assert_eq!(shop.ok(&["show", &text(&reference)])["brief"]["provenance"]["session"], CODEX);
    let evidence = mcp.ok(TOOL, json!({"action": "evidence", "ref": reference, "query": "大小写"}));
    assert!(text(&evidence["passages"]).contains("[turn 4, user] 折扣码不区分大小写"));
    assert!(
        text(&mcp.ok("query", json!({"query": "a8b8f40"}))["passages"])
            .contains("[turn 3, output]")
    );

    assert_eq!(column(&mcp.ok("get_handoff", json!({}))["agents"], "client"), ["claude", "codex"]);
    let taken = mcp.ok("get_handoff", json!({"agent": &CODEX[..8]}));
    assert!(
        text(&taken["markdown"]).contains("a8b8f40") && text(&taken["markdown"]).contains("Stripe")
    );
    mcp.fails("no_session", "get_handoff", json!({"agent": "nobody"}));
}

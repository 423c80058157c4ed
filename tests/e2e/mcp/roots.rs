//! A server that an editor starts in the home folder.

use serde_json::{Value, json};

use super::Mcp;
use crate::{checkout::project, harness::*, sessions::Played, system::file_url};

fn roots(folders: &[&Peer]) -> Value {
    let url = |peer: &&Peer| file_url(&peer.dir).replace(' ', "%20");
    json!({ "roots": folders.iter().map(|peer| json!({ "uri": url(peer) })).collect::<Value>() })
}

fn sessions(mcp: &mut Mcp) -> Value {
    mcp.ok("get_handoff", json!({}))["total"].take()
}

#[test]
fn outside_a_project_the_server_works_in_the_clients_root() {
    let me = World::new().peer("me");
    let (shop, other) = (project(&me, "my shop"), project(&me, "other"));
    Played::new("finder", &shop.dir, "Find why totals differ").replied("Rounding.").file(&shop);
    shop.write(".env", "BILLING_TOKEN=plum-orchard-velvet-4417\n");

    let mut editor = Mcp::with_roots(&me, roots(&[&other, &shop]));
    assert_eq!(sessions(&mut editor), 1);
    let task = json!({ "to": me.address, "task": "Try plum-orchard-velvet-4417" });
    editor.fails("secret_found", "draft_handoff", task);
    editor.roots = roots(&[&other]);
    assert_eq!(sessions(&mut editor), 0);
    editor.roots = json!({ "roots": [{ "uri": "https://example.com" }, { "uri": shop.dir }] });
    assert_eq!(sessions(&mut editor), 1);
    editor.roots = roots(&[]);
    assert_eq!(sessions(&mut editor), 0);

    assert_eq!(sessions(&mut Mcp::with_roots(&shop, roots(&[&other]))), 1);
}

#[test]
fn a_client_of_the_stateless_protocol_is_asked_in_the_calls_result() {
    let me = World::new().peer("me");
    let shop = project(&me, "shop");
    Played::new("finder", &shop.dir, "Find why totals differ").replied("Rounding.").file(&shop);
    let mut editor = Mcp::unopened(me.spawn(&["mcp"]), Value::Null);
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": { "roots": {} },
    });
    let mut call = json!({ "name": "get_handoff", "arguments": {}, "_meta": meta });
    let asked = editor.request("tools/call", call.clone());
    assert_eq!(asked["inputRequests"]["roots"]["method"], "roots/list");
    call["inputResponses"] = json!({ "roots": roots(&[&shop]) });
    assert!(editor.request("tools/call", call).to_string().contains("totals differ"));
}

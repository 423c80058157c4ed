//! `rpc`, spoken by hand. The packages on it are tested in `tests/interop`.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
};

use serde_json::{Value, json};

use crate::{
    harness::{Peer, World},
    input::dialling,
};

/// All that is printed for these lines, which end the input.
fn printed(peer: &Peer, lines: &str) -> Vec<Value> {
    let ran = peer.run_with(&["rpc"], lines.as_bytes());
    assert_eq!(ran.code, 0, "{ran:?}");
    ran.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn answer(peer: &Peer, method: &str, params: Value) -> Value {
    let request = json!({ "jsonrpc": "2.0", "id": "one", "method": method, "params": params });
    printed(peer, &request.to_string()).pop().unwrap()
}

#[test]
fn a_bad_line_gets_an_error_and_ends_nothing() {
    let peer = World::new().peer("a");
    let long = format!(r#"{{"id": 6, "method": "me", "params": "{}"}}"#, "x".repeat(32 << 20));
    let lines = [
        "not json",
        r#"{"id":2,"method":"me""#,
        r#"{"id":3}"#,
        r#"{"id":4,"method":"trust"}"#,
        r#"{"id":5,"method":"draft","params":{"to":"a","task":"b","allow":["x"]}}"#,
        &long,
        "[]",
        r#"{"method":"list"}"#,
        "",
        r#"{"id":7,"method":"me"}"#,
    ];
    let mut answers = printed(&peer, &format!("\u{feff}{}", lines.join("\r\n")));
    assert_eq!(answers.pop().unwrap()["result"]["address"], peer.address);
    let errors = answers.iter().map(|it| json!([it["id"], it["error"]["code"]]));
    let due = json!([
        [null, -32700],
        [2, -32700],
        [3, -32600],
        [4, -32601],
        [5, -32602],
        [6, -32000],
        [null, -32600],
        [null, -32600]
    ]);
    assert_eq!(Value::from_iter(errors), due);
    assert!(answers.iter().all(|it| it["error"]["data"]["next"].is_string()));
}

#[test]
fn no_character_of_a_reply_can_pass_for_the_end_of_a_line() {
    let (a, _b, _server) = dialling(&World::new(), "", &["--respond-with", "cat"]);
    let said = "a\u{2028}b\u{2029}c\u{85}d\r\n";
    let request = json!({ "id": 1, "method": "input", "params": { "to": "b", "text": said } });
    let line = a.run_with(&["rpc"], request.to_string().as_bytes()).stdout;
    assert!(line.trim_end().bytes().all(|byte| matches!(byte, b' '..=b'~')), "{line}");
    assert_eq!(serde_json::from_str::<Value>(&line).unwrap()["result"]["text"], said);
}

#[test]
fn a_client_may_write_all_its_requests_before_it_reads_an_answer() {
    let request =
        |id| format!("{}\n", json!({ "id": id, "method": "cancel", "params": { "request": 0 } }));
    let answers = printed(&World::new().peer("a"), &String::from_iter((1..=20_000).map(request)));
    assert!(
        answers.iter().map(|it| &it["id"]).eq(Vec::from_iter((1..=20_000).map(Value::from)).iter())
    );
}

#[test]
fn it_sends_only_the_previewed_text_and_is_no_person() {
    let (a, b, _server) = dialling(&World::new(), "", &["--respond-with", "cat"]);
    let code = |method, params| answer(&a, method, params)["error"]["data"]["code"].take();
    let draft =
        answer(&a, "draft", json!({ "to": "b", "task": "Finish the cart" }))["result"].take();
    let approved = json!({ "draft": draft["draft"], "approval": draft["approval"] });
    assert_eq!(
        code("send", json!({ "draft": draft["draft"], "approval": "0".repeat(64) })),
        "draft_changed"
    );
    a.write("node/config.toml", r#"approval = "person""#);
    assert_eq!(code("send", approved.clone()), "needs_person");
    assert_eq!(code("input", json!({ "to": "b", "text": "Hi" })), "needs_person");
    let mut hosting = a.spawn(&["rpc"]);
    writeln!(hosting.stdin.as_mut().unwrap(), r#"{{"id":1,"method":"host"}}"#).unwrap();
    assert!(
        BufReader::new(hosting.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap()
            .contains("needs_person")
    );
    assert!(hosting.wait().unwrap().success() && b.inbox().is_empty());
    a.write("node/config.toml", "");
    assert_eq!(answer(&a, "send", approved)["result"]["delivery"], "delivered");
}

#[test]
fn a_watch_tells_of_arrivals_until_the_input_ends() {
    let (_relay, a, b) = World::new().pair();
    let id = a.send("b", "Finish the cart");
    let mut child = b.spawn(&["rpc"]);
    writeln!(child.stdin.as_mut().unwrap(), r#"{{"id":1,"method":"watch"}}"#).unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut next = || serde_json::from_str::<Value>(&lines.next().unwrap().unwrap()).unwrap();
    assert_eq!(next()["params"], json!({ "request": 1, "id": id, "why": "offer" }));
    assert!(child.wait().unwrap().success());
    assert_eq!(next()["error"]["data"]["code"], "cancelled");
}

#[test]
fn a_watch_for_changes_tells_of_what_another_command_does() {
    let (_relay, a, b) = World::new().pair();
    let id = a.send("b", "Finish the cart");
    b.inbox();
    let mut child = b.spawn(&["rpc"]);
    let request = json!({ "id": 1, "method": "watch", "params": { "changes": true } });
    writeln!(child.stdin.as_mut().unwrap(), "{request}").unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut next = || serde_json::from_str::<Value>(&lines.next().unwrap().unwrap()).unwrap();
    assert_eq!(next()["method"], "changed");
    b.ok(&["accept", &id]);
    assert_eq!(next()["method"], "changed");
    assert!(child.wait().unwrap().success());
}

#[test]
fn what_waits_is_listed_and_stays_news() {
    let world = World::new();
    let (mut relay, a, b) = world.pair();
    let result = |method| answer(&b, method, json!({}))["result"].take();
    let [_, id] = ["Feed the zebra", "Finish the cart"].map(|task| a.send("b", task));
    world.member("stranger", &relay).send(&b.reach(), "Let me in");
    assert_eq!(result("waiting"), json!({ "waiting": [], "total": 0, "requests": 0 }));
    assert_eq!(result("sync"), json!({ "warnings": [] }));

    let waiting = answer(&b, "waiting", json!({ "limit": 1 }))["result"].take();
    assert_eq!([&waiting["total"], &waiting["requests"]], [2, 1]);
    let [row] = &waiting["waiting"].as_array().unwrap()[..] else { panic!("{waiting}") };
    let fields = [&row["id"], &row["why"], &row["task"], &row["peer"]["name"]];
    assert_eq!(fields, [&id, "offer", "Finish the cart", "a"]);
    b.send("a", "Water the plants");
    assert_eq!(result("recent")["handoffs"].as_array().unwrap().len(), 3);
    assert_eq!(result("list")["handoffs"][0]["new"], true);
    assert_eq!(result("waiting")["waiting"][0]["new"], false);

    let actions = |peer| answer(peer, "show", json!({ "id": id }))["result"]["actions"].take();
    assert_eq!(actions(&a), json!(["ask", "answer", "withdraw"]));
    assert!(actions(&b).as_array().unwrap().starts_with(&["accept", "decline"].map(Value::from)));
    relay.stop();
    assert_ne!(result("sync")["warnings"], json!([]));
    assert_eq!(result("waiting")["total"], 2);
}

#[test]
fn each_recipient_that_is_listed_can_be_drafted_to() {
    let (_relay, a, b) = World::new().pair();
    a.ok(&["team", "create", "shop"]);
    let code = a.ok(&["team", "invite", "b"]);
    b.ok(&["join", code["code"].as_str().unwrap()]);
    a.inbox();
    let listed = answer(&a, "recipients", json!({}))["result"].take();
    assert_eq!(listed["teams"], json!(["team:shop"]));
    let names = listed["people"].as_array().unwrap().iter().map(|it| &it["name"]);
    assert_eq!(Vec::from_iter(names.clone()), ["b", "shop/b"]);
    for to in names.chain([&listed["teams"][0]]) {
        let drafted = answer(&a, "draft", json!({ "to": to, "task": "Finish the cart" }));
        assert!(drafted["result"]["text"].as_str().unwrap().contains(&b.address), "{drafted}");
    }
}

#[test]
fn a_draft_is_redacted_edited_and_discarded() {
    let (_relay, a, _b) = World::new().pair();
    let secret = ["ghp_", "q7Zk2LmX9vRt4WbN8cYd3HsJ6fGa1PeU5oKi"].concat();
    let refused = answer(&a, "draft", json!({ "to": "b", "task": format!("Rotate {secret}") }));
    let refused = &refused["error"]["data"];
    assert_eq!(refused["findings"][0]["place"], "the task");
    let (draft, path) = (&refused["draft"], refused["path"].as_str().unwrap());
    let preview = |redact| answer(&a, "preview", json!({ "draft": draft, "redact": redact }));
    assert_eq!(preview(false)["error"]["data"]["code"], "secret_found");
    let redacted = preview(true)["result"].take();
    assert!(redacted["text"].as_str().unwrap().contains("Rotate [redacted]"));

    fs::write(path, fs::read_to_string(path).unwrap().replace("Rotate", "Revoke")).unwrap();
    assert!(preview(false)["result"]["text"].as_str().unwrap().contains("Revoke [redacted]"));
    let stale = answer(&a, "send", json!({ "draft": draft, "approval": redacted["approval"] }));
    assert_eq!(stale["error"]["data"]["code"], "draft_changed");

    assert_eq!(answer(&a, "discard", json!({ "draft": draft }))["result"], true);
    assert_eq!(a.ok(&["drafts"])["total"], 0);
}

#[test]
fn a_client_can_ask_that_no_identity_is_made() {
    let machine = World::new().machine("a");
    machine.fails("no_node", &["rpc", "--existing"]);
    assert!(!machine.home.exists());
    machine.ok(&["init"]);
    assert_eq!(machine.run(&["rpc", "--existing"]).code, 0);
}

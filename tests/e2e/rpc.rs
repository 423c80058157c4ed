//! `rpc`, spoken by hand. The packages on it are tested in `tests/interop`.

use std::io::{BufRead, BufReader, Write};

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

fn answer(peer: &Peer, method: &str, params: Value) -> Value {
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

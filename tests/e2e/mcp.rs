//! The MCP server over real pipes.

mod hook;
mod leaving;
mod roots;

use std::{
    fs,
    io::{BufRead, BufReader, Lines, Write},
    process::{Child, ChildStdout},
};

use serde_json::{Value, json};

use crate::harness::*;

/// A client of `hnode mcp`.
pub struct Mcp {
    server: Running,
    answers: Lines<BufReader<ChildStdout>>,
    requests: u32,
    /// How the person answers a form.
    pub person: Value,
    /// The forms that they were shown.
    pub forms: Vec<Value>,
    /// Goes with each call.
    pub meta: Value,
    /// Its answer to `roots/list`.
    roots: Value,
}

impl Mcp {
    /// Connects as the client "Test Client". With a `person` of null, it has no forms.
    pub fn new(peer: &Peer, person: Value) -> Self {
        Self::over(peer.spawn(&["mcp"]), person, "Test Client")
    }

    /// Connects to the server `child` as the client of this `name`.
    pub fn over(child: Child, person: Value, name: &str) -> Self {
        let capabilities = if person.is_null() { json!({}) } else { json!({ "elicitation": {} }) };
        Self::unopened(child, person).opened(capabilities, name)
    }

    fn with_roots(peer: &Peer, roots: Value) -> Self {
        let mcp = Self { roots, ..Self::unopened(peer.spawn(&["mcp"]), Value::Null) };
        mcp.opened(json!({ "roots": {} }), "Test Client")
    }

    fn unopened(mut child: Child, person: Value) -> Self {
        let answers = BufReader::new(child.stdout.take().unwrap()).lines();
        let (server, forms) = (Running { child, ready: Value::Null }, Vec::new());
        Self { server, answers, requests: 0, person, forms, meta: json!({}), roots: Value::Null }
    }

    fn opened(mut self, capabilities: Value, name: &str) -> Self {
        let client = json!({ "name": name, "version": "1" });
        self.request("initialize", json!({ "protocolVersion": "2025-06-18", "capabilities": capabilities, "clientInfo": client }));
        self.write(json!({ "method": "notifications/initialized" }));
        self
    }

    fn write(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        writeln!(self.server.child.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.requests += 1;
        self.write(json!({ "id": self.requests, "method": method, "params": params }));
        loop {
            let message: Value =
                serde_json::from_str(&self.answers.next().unwrap().unwrap()).unwrap();
            if message["method"] == "roots/list" {
                self.write(json!({ "id": message["id"], "result": self.roots }));
                continue;
            }
            if message["method"] != "elicitation/create" {
                assert!(message["error"].is_null(), "{message}");
                return message["result"].clone();
            }
            self.forms.push(message["params"].clone());
            self.write(json!({ "id": message["id"], "result": self.person }));
        }
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let result = self.request(
            "tools/call",
            json!({ "name": tool, "arguments": arguments, "_meta": self.meta }),
        );
        let answer: Value = serde_json::from_str(&text(&result["content"][0]["text"])).unwrap();
        assert_eq!(result["isError"] == true, answer["error"].is_object(), "{result}");
        answer
    }

    #[track_caller]
    pub fn ok(&mut self, tool: &str, arguments: Value) -> Value {
        let answer = self.call(tool, arguments);
        assert!(answer["error"].is_null(), "{tool}: {answer}");
        answer
    }

    #[track_caller]
    pub fn fails(&mut self, code: &str, tool: &str, arguments: Value) -> Value {
        let answer = self.call(tool, arguments);
        assert_eq!(answer["error"]["code"], code, "{tool}: {answer}");
        answer
    }

    fn draft(&mut self, task: &str) -> Value {
        let drafted =
            self.ok("draft_handoff", json!({ "to": "b", "task": task, "stands": "Half done." }));
        json!({ "draft": drafted["draft"] })
    }
}

pub fn yes() -> Value {
    json!({ "action": "accept", "content": { "approve": true } })
}

/// Whether `words` are in `answer`, and only between the marks of a fence.
fn fenced(answer: &Value, words: &str) -> bool {
    let all = answer.to_string();
    let outside: String =
        all.split("<<<UNTRUSTED").map(|part| part.rsplit(">>>").next().unwrap()).collect();
    all.contains(words) && !outside.contains(words)
}

#[test]
fn the_definitions_are_small_and_honest() {
    let listed = Mcp::new(&World::new().peer("a"), Value::Null).request("tools/list", json!({}));
    assert!(listed.to_string().len() < 8000, "{}", listed.to_string().len());
    for tool in listed["tools"].as_array().unwrap() {
        let name = text(&tool["name"]);
        assert!(!["trust", "exec", "invite", "share"].iter().any(|word| name.contains(word)));
        let only_reads = ["list_todos", "find_person", "get_handoff", "query"].contains(&&*name);
        assert!(only_reads || tool["annotations"]["readOnlyHint"] == false, "{name}");
    }
}

#[test]
fn a_thread_runs_through_the_tools_with_the_other_sides_words_fenced() {
    let (_relay, a, b) = World::new().pair();
    let (mut sender, mut receiver) = (Mcp::new(&a, yes()), Mcp::new(&b, Value::Null));
    a.write("plan.txt", "the plan");
    let drafted = sender.ok(
        "draft_handoff",
        json!({ "to": "b", "task": "Feed the zebra", "details": "Twice", "decided": ["Hay"], "attachments": ["plan.txt"] }),
    );
    assert!(text(&drafted["preview"]).contains("- Hay (inferred)"));
    let id = sender.ok("send_handoff", json!({ "draft": drafted["draft"] }))["id"].clone();
    let form = text(&sender.forms[0]["message"]);
    assert!(
        form.starts_with(&format!("To:   b\n      {}\nTask: Feed the zebra\nSize: ", b.address)),
        "{form}"
    );
    assert!(form.contains("Twice"));
    assert_eq!(sender.forms[0]["requestedSchema"]["properties"]["approve"]["default"], false);
    assert_eq!(sender.forms[0]["requestedSchema"]["required"], json!(["approve"]));

    assert!(fenced(&receiver.ok("read_handoff", json!({})), "zebra"));
    assert!(fenced(&receiver.ok("list_todos", json!({})), "zebra"));
    let read = receiver.ok("read_handoff", json!({ "id": id }));
    assert!(fenced(&read, "zebra") && fenced(&read, "Twice"));
    assert_eq!(fs::read_to_string(text(&read["files"][0])).unwrap(), "the plan");
    for question in ["Which okapi?", "When?"] {
        receiver.ok("reply_handoff", json!({ "id": id, "action": "ask", "text": question }));
    }
    assert!(fenced(
        &sender.ok("read_handoff", json!({ "id": id, "part": "thread", "wait": 100 })),
        "okapi"
    ));
    sender.ok(
        "reply_handoff",
        json!({ "id": id, "action": "answer", "text": "Noon", "question": 2 }),
    );
    let answered = receiver.ok("read_handoff", json!({ "id": id, "part": "thread", "wait": 100 }));
    assert_eq!(
        [&answered["events"][2]["kind"], &answered["events"][2]["question"]],
        [&json!("answer"), &json!(2)]
    );

    let done =
        |file: &str| json!({ "id": id, "action": "done", "text": "Fed", "attachments": [file] });
    receiver.fails("secret_found", "reply_handoff", done(&b.write("env", "PASSWORD=abc")));
    receiver.fails("not_permitted", "reply_handoff", done("node/keys/identity.key"));
    receiver.ok("reply_handoff", done(&b.write("report.txt", "all fed")));
    let ended = sender.ok("read_handoff", json!({ "id": id, "wait": 100 }));
    assert_eq!(ended["work"], "done");
    assert_eq!(fs::read_to_string(text(&ended["events"][3]["files"][0])).unwrap(), "all fed");
}

#[test]
fn only_a_yes_to_the_previewed_text_sends() {
    let (_relay, a, b) = World::new().pair();
    let mut mcp = Mcp::new(&a, yes());
    let draft = mcp.draft("Task");
    for refusal in [
        json!({ "action": "decline" }),
        json!({ "action": "cancel" }),
        json!({ "action": "accept" }),
        json!({ "action": "accept", "content": { "approve": false } }),
    ] {
        mcp.person = refusal;
        mcp.fails("not_approved", "send_handoff", draft.clone());
    }
    mcp.person = yes();
    let path = a.home.join("drafts").join(text(&draft["draft"])).join("HANDOFF.md");
    fs::write(&path, fs::read_to_string(&path).unwrap() + "One more thing.").unwrap();
    assert!(
        mcp.fails("draft_changed", "send_handoff", draft.clone())
            .to_string()
            .contains("One more thing.")
    );
    assert_eq!(b.inbox(), [""; 0]);
    assert_eq!(mcp.ok("send_handoff", draft.clone())["id"], mcp.ok("send_handoff", draft)["id"]);
    assert_eq!(b.inbox(), ["Task"]);

    let secret = json!({ "to": "b", "task": "T", "stands": "PASSWORD=abc" });
    assert!(!mcp.fails("secret_found", "draft_handoff", secret).to_string().contains("=abc"));
    let redacted = mcp.ok(
        "draft_handoff",
        json!({ "to": "b", "task": "T", "stands": "PASSWORD=abc", "redact": true }),
    );
    assert!(text(&redacted["preview"]).contains("PASSWORD=[redacted]"));
}

#[test]
fn the_task_tools_act_under_the_clients_name() {
    let peer = World::new().peer("a");
    let mut mcp = Mcp::new(&peer, Value::Null);
    let own = mcp
        .ok("add_task", json!({ "title": "Mine", "assignTo": "me", "details": "d".repeat(9000) }));
    assert_eq!([&own["assignedTo"], &own["assignedBy"]], ["test-client", "test-client"]);
    mcp.fails("not_permitted", "set_task_status", json!({ "id": own["id"], "status": "done" }));
    mcp.fails("not_permitted", "reply_handoff", json!({ "id": own["id"], "action": "done" }));
    assert!(
        text(&mcp.ok("read_handoff", json!({ "id": own["id"] }))["brief"])
            .contains(&"d".repeat(9000))
    );
    let handed = peer.ok(&["task", "add", "Handed", "--to", "test-client", "--as", "ada"]);

    let first = mcp.ok("list_todos", json!({ "assignedTo": "me", "limit": 1 }));
    assert_eq!(
        [&first["nextOffset"], &first["agents"]],
        [&json!(1), &json!(["ada", "test-client"])]
    );
    let last = mcp.ok("list_todos", json!({ "assignedTo": "me", "offset": 1 }));
    assert!(last["nextOffset"].is_null() && last.to_string().len() < 1000, "{last}");
    let since = json!({ "assignedTo": "me", "since": first["cursor"] });
    assert_eq!(mcp.ok("list_todos", since.clone())["tasks"], json!([]));
    mcp.ok("set_task_status", json!({ "id": handed["id"], "status": "done", "note": "Shipped" }));
    assert_eq!(mcp.ok("list_todos", since)["tasks"][0]["note"], "Shipped");
    assert!(
        mcp.ok("list_todos", json!({ "handedBy": "ada", "since": first["cursor"] }))["reset"]
            .is_string()
    );
    mcp.fails("usage", "list_todos", json!({ "assignee": "me" }));
    mcp.fails("usage", "add_task", json!({ "title": 7 }));
}

#[test]
fn a_draft_is_of_the_calling_session_also_after_clear() {
    let peer = World::new().peer("a");
    let folder = peer.dir.to_str().unwrap().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let ids =
        ["a", "b", "c"].map(|digit| format!("{}-0000-4000-8000-000000000000", digit.repeat(8)));
    for (id, words) in ids.iter().zip(["before clear", "after clear", "another window"]) {
        let row = |kind: &str, content: Value| {
            let message = json!({ "role": kind, "content": content });
            json!({ "type": kind, "uuid": format!("{kind}-{id}"), "parentUuid": null, "sessionId": id, "cwd": peer.dir, "origin": { "kind": "human" }, "message": message })
        };
        let call = json!([{ "type": "tool_use", "id": format!("toolu_{}", &id[..1]), "name": "draft_handoff", "input": {} }]);
        peer.write(
            &format!(".claude/projects/{folder}/{id}.jsonl"),
            format!("{}\n{}\n", row("user", words.into()), row("assistant", call)),
        );
    }
    let mut mcp = Mcp::new(&peer.with_env("CLAUDE_CODE_SESSION_ID", &ids[0]), Value::Null);
    mcp.meta = json!({ "claudecode/toolUseId": "toolu_b" });
    let point = json!({ "text": "Go on after the clear", "turns": [1] });
    let preview = text(
        &mcp.ok("draft_handoff", json!({ "to": peer.address, "task": "T", "decided": [point] }))["preview"],
    );
    assert!(
        preview.contains("> after clear")
            && !preview.contains("before")
            && !preview.contains("window"),
        "{preview}"
    );
    assert!(preview.contains("- Go on after the clear (turn 1)"), "{preview}");
}

#[test]
fn input_gives_a_fenced_answer_and_asks_first_unless_it_is_for_a_contact() {
    let world = World::new();
    let (a, b) = (world.peer("a"), world.peer("b"));
    b.ok(&["trust", "add", &a.address]);
    let server = b.serve(&["--respond-with", "cat"]);
    a.ok(&["contact", "b", &b.address, "--direct", &server.listen()]);
    let mut mcp = Mcp::new(&a, json!({ "action": "decline" }));
    mcp.fails("not_approved", "input", json!({ "to": "b", "text": "zebra" }));
    a.ok(&["trust", "add", "b"]);
    assert!(fenced(&mcp.ok("input", json!({ "to": "b", "text": "zebra" })), "zebra"));
    assert_eq!(mcp.forms.len(), 1);

    let long = mcp.ok("input", json!({ "to": "b", "text": "word ".repeat(20_000) + "end" }));
    assert!(long.to_string().len() < 25_000);
    assert!(fs::read_to_string(text(&long["wholeText"])).unwrap().contains("word end"));
}

#[test]
fn a_look_up_lists_every_match_and_a_listing_changes_no_route() {
    let world = World::new();
    let (a, b) = (world.peer("a"), world.peer("b"));
    a.ok(&["contact", "Sam Ode", &b.address]);
    a.ok(&["contact", "Sam Roe", "sam@example.com"]);
    a.ok(&["contact", "Kim", "kim@example.com"]);
    let mut mcp = Mcp::new(&a, Value::Null);
    assert_eq!(mcp.ok("find_person", json!({ "name": "sam" }))["total"], 2);
    assert_eq!(mcp.ok("find_person", json!({}))["total"], 3);
    mcp.fails(
        "unknown_name",
        "draft_handoff",
        json!({ "to": "Sam", "task": "T", "session": "none" }),
    );
    mcp.ok("list_todos", json!({ "assignedTo": format!("{}@127.0.0.1:9", b.address) }));
    assert_eq!(a.count("peers WHERE relay IS NOT NULL"), 0);
}

#[test]
fn a_page_of_tasks_holds_two_hundred_and_no_more() {
    let peer = World::new().peer("a");
    let mut mcp = Mcp::new(&peer, Value::Null);
    (0..201).for_each(|_| drop(mcp.ok("add_task", json!({ "title": "Mend it" }))));
    for limit in [200, 201] {
        assert_eq!(mcp.ok("list_todos", json!({ "limit": limit }))["nextOffset"], 200);
    }
}

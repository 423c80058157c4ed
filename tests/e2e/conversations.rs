//! Calls that continue each other, stream, carry files and are cancelled.

use std::{
    io::{BufRead, BufReader, Read},
    path::PathBuf,
};

use hnode::{Node, Responder, Standing};
use hnode_core::os::SHELL;
use hnode_protocol::conversation::{MAX_FILE_BYTES, MAX_FILES, MAX_ID};
use serde_json::{Value, json};

use crate::{
    harness::{Ran, World, eventually, files_under, text},
    input::{HANGS, assert_dies, dialling, started},
    system::signal,
};

fn token() -> String {
    format!("gh{}_{}", 'p', "q7ZkR2mX9vLw".repeat(3))
}

#[test]
fn a_conversation_is_the_same_for_its_caller_and_for_nobody_else() {
    let world = World::new();
    let (relay, a, b) = world.pair();
    let c = world.member("c", &relay);
    b.befriend("c", &c);
    c.befriend("b", &b);
    let echo = SHELL.pick("echo $HNODE_CONVERSATION", "echo %HNODE_CONVERSATION%");
    let server = b.serve(&["--respond-with", echo]);
    let first = a.ok(&["input", "b", "Hi"]);
    let (id, digest) = (text(&first["conversation"]), text(&first["text"]));
    assert!(digest.trim().parse::<hnode::Hash>().is_ok(), "{digest}");
    assert!(text(&first["next"]).ends_with(&format!("--conversation={id}")));
    for other in [&id, digest.trim()] {
        assert_ne!(c.ok(&["input", "b", "Hi", "--conversation", other])["text"], digest);
    }
    assert_ne!(a.ok(&["input", "b", "Hi"])["text"], digest);
    a.ok(&["contact", "b", &b.address, "--direct", &server.listen()]);
    let again = a.ok(&["input", "b", "Hi", "--conversation", &id]);
    assert_eq!((&again["text"], &again["conversation"]), (&json!(digest), &json!(id)));

    a.ok(&["input", "b", "Hi", "--conversation", &"长".repeat(MAX_ID / 3)]);
    for bad in ["", " ", "a\nb", &"x".repeat(MAX_ID + 1)] {
        assert_eq!(
            a.exits(2, &["input", "b", "Hi", "--conversation", bad])["error"]["code"],
            "usage"
        );
    }
    a.fails("secret_found", &["input", "b", "Hi", "--conversation", &token()]);
}

#[test]
#[cfg_attr(windows, ignore = "needs sh and signals")]
fn a_streamed_reply_comes_before_it_is_whole_and_stays_text() {
    // The second half of `é` and of the escape come only once the first piece has been heard.
    let responder = r"printf 'One, caf\303'; until [ -e heard ]; do /bin/sleep 0.05; done; printf '\251 \033[2J'";
    let (a, b, _server) = dialling(&World::new(), "", &["--respond-with", responder]);
    let mut calling = a.spawn(&["--json", "input", "b", "Hi", "--stream"]);
    let mut lines = BufReader::new(calling.stdout.take().unwrap()).lines();
    assert_eq!(lines.next().unwrap().unwrap(), r#"{"piece":"One, "}"#);
    b.write("heard", "");
    let last: Value = serde_json::from_str(&lines.last().unwrap().unwrap()).unwrap();
    assert_eq!(last["text"], "One, café \x1b[2J");
    assert!(calling.wait().unwrap().success());
    let shown = a.run(&["input", "b", "Hi", "--stream"]).stdout;
    let [opening, said, closing, _next] = Vec::from_iter(shown.lines())[..] else {
        panic!("{shown}")
    };
    assert_eq!(said, r"One, café \u{1b}[2J");
    assert_eq!(closing, format!("END UNTRUSTED {}>>>", opening.split(' ').nth(1).unwrap()));
}

#[test]
#[cfg_attr(windows, ignore = "needs sh and signals")]
fn nothing_leaves_of_a_secret_that_spans_two_pieces() {
    let (token, wait) = (token(), "until [ -e heard ]; do /bin/sleep 0.05; done");
    let responder =
        format!("printf 'Here:\\n{}'; {wait}; echo {} and so on", &token[..22], &token[22..]);
    let (a, b, _server) = dialling(&World::new(), "", &["--respond-with", &responder]);
    let mut calling = a.spawn(&["--json", "input", "b", "Hi", "--stream"]);
    let (mut printed, mut rest) = (BufReader::new(calling.stdout.take().unwrap()), String::new());
    assert_eq!(printed.by_ref().lines().next().unwrap().unwrap(), r#"{"piece":"Here:\n"}"#);
    b.write("heard", "");
    printed.read_to_string(&mut rest).unwrap();
    let last: Value = serde_json::from_str(&rest).unwrap();
    assert_eq!(last["error"]["code"], "reply_withheld");
    assert!(text(&last["error"]["message"]).contains("only the start"));
    assert_eq!(calling.wait().unwrap().code(), Some(1));
    assert!(!a.fails("reply_withheld", &["input", "b", "Hi"]).to_string().contains("Here"));
}

#[test]
#[cfg_attr(windows, ignore = "needs sh and signals")]
fn files_go_both_ways_through_the_check_and_within_their_limits() {
    let responder =
        r#"/bin/ls "$HNODE_FILES"; /bin/cp "$HNODE_FILES"/* $(cat) "$HNODE_REPLY_FILES""#;
    let (a, b, _server) = dialling(&World::new(), "", &["--respond-with", responder]);
    let bytes = Vec::from_iter((0..=255).cycle().take(700_000));
    let (one, twin) = (a.write("-x;$(id).bin", &bytes), a.write("other/-X;$(id).bin", ""));
    let reply = a.ok(&["input", "b", "", "--attach", &one, "--attach", &twin]);
    assert_eq!(reply["text"], "1-_-X__(id).bin\n_-x__(id).bin\n");
    let read = |index: usize| std::fs::read(text(&reply["files"][index])).unwrap();
    assert!(read(0).is_empty() && read(1) == bytes);
    eventually("the callee keeps none", || {
        files_under(&b.home.join("tmp")).is_empty().then_some(())
    });

    a.fails("secret_found", &["input", "b", "", "--attach", &a.write("notes", token())]);
    let own = a.home.join("keys/recovery.txt");
    assert_eq!(a.run(&["input", "b", "", "--attach", own.to_str().unwrap()]).code, 1);
    b.write("theirs", token());
    a.fails("reply_withheld", &["input", "b", "theirs", "--attach", &one]);
    let many = |count| [vec!["input", "b", ""], ["--attach", &twin].repeat(count)].concat();
    assert_eq!(a.ok(&many(MAX_FILES))["files"].as_array().unwrap().len(), MAX_FILES);
    a.fails("too_large", &many(MAX_FILES + 1));
    for (peer, text, file) in [(&a, "", "large"), (&b, "large", &*one)] {
        std::fs::File::create(peer.path("large")).unwrap().set_len(MAX_FILE_BYTES + 1).unwrap();
        a.fails("too_large", &["input", "b", text, "--attach", file]);
    }
}

#[test]
fn a_call_that_no_responder_answers_is_mailed_with_its_files() {
    let (_relay, a, b) = World::new().pair();
    let file = a.write("fix.patch", "+tax");
    for is_online in [false, true] {
        let _server = is_online.then(|| b.serve(&[]));
        let reply = a.ok(&[
            "input",
            "b",
            "Read this",
            "--attach",
            &file,
            "--conversation",
            "c",
            "--stream",
        ]);
        assert_eq!(reply["conversation"], Value::Null);
        let opened = b.ok(&["open", &text(&reply["id"]), "--agent", "none"]);
        let saved = PathBuf::from(text(&opened["dir"])).join("files/fix.patch");
        assert_eq!(std::fs::read_to_string(saved).unwrap(), "+tax");
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs sh and signals")]
fn an_interrupt_cancels_a_call_through_a_relay() {
    let (_relay, a, b) = World::new().pair();
    let _server = b.serve(&["--respond-with", HANGS]);
    let calling = a.spawn(&["--json", "input", "b", "Hi", "--stream"]);
    let pid = started(&b);
    assert!(signal("INT", calling.id()));
    assert_eq!(Ran::of(calling).json()["error"]["code"], "cancelled");
    assert_dies(pid);
}

#[test]
#[cfg_attr(windows, ignore = "needs sh and signals")]
fn a_stream_that_nobody_reads_is_cancelled() {
    let responder = format!("while echo More.; do /bin/sleep 0.05; done & {HANGS}");
    let (a, b, _server) = dialling(&World::new(), "", &["--respond-with", &responder]);
    let mut calling = a.spawn(&["input", "b", "Hi", "--stream"]);
    let pid = started(&b);
    drop(calling.stdout.take());
    assert_dies(pid);
    assert_eq!(calling.wait().unwrap().code(), Some(1));
}

#[tokio::test]
async fn the_library_holds_a_conversation_and_a_lone_call_is_told_of_files() {
    let world = World::new();
    let (a, b) = (world.peer("a"), world.peer("b"));
    let file = PathBuf::from(b.write("notes.txt", "tax"));
    let [a, b] = [a, b].map(|peer| Node::open(&peer.home).unwrap());
    b.trust(&a.address().to_string(), Standing::Contact).await.unwrap();
    let responder = Responder::streaming(move |asked, reply| {
        reply.say(&format!("{} {}", asked.files.len(), asked.conversation));
        let file = file.clone();
        async move { reply.attach(file).await }
    });
    let server = b.listen(Some(&"127.0.0.1:0".parse().unwrap())).await.unwrap().respond(responder);
    a.contact("b", &b.address().to_string(), Some(&server.local())).await.unwrap();
    let calls = async {
        let (remote, mut heard) = (a.connect("b").await.unwrap(), String::new());
        let talk = remote.conversation();
        let first = talk.input("Hi", &[]).await.unwrap();
        let second = remote.resume(talk.id());
        second.stream("Hi", &first.files, |text| heard += text).await.unwrap();
        assert_eq!(heard, first.text.replacen('0', "1", 1));
        let alone = remote.input("Hi").await.unwrap();
        assert!(alone.text.ends_with("can receive them.]") && alone.conversation.is_none());
    };
    server.run_until(calls).await.unwrap();
}

#[test]
fn a_folder_that_cannot_be_offered_safely_is_refused() {
    crate::system::needs_git();
    let world = World::new();
    let (a, b) = (world.peer("a"), world.peer("b"));
    b.ok(&["contact", "a", &a.address]);
    b.write("project/cart.py", "");
    b.write("secrets/.env", "A=1");
    b.write("secrets/.gitignore", "*");
    let refused = |code, client, folder: &str| {
        b.fails(code, &["serve", "--respond", client, "--about", folder, "--for", "a"])
    };
    assert_eq!(refused("not_a_contact", "claude", "project")["next"], "hnode trust add a");
    b.ok(&["trust", "add", "a"]);
    for folder in [".", "..", "node", "node/keys", "project/../node"] {
        refused("keys_in_reach", "claude", folder);
    }
    refused("cannot_confine", "codex", "project");
    refused("empty", "claude", "secrets");
    refused("not_found", "claude", "project/cart.py");
    refused("agent_missing", "claude", "project");
    b.exits(2, &["serve", "--respond", "claude", "--about", "project"]);
    b.exits(2, &["serve", "--respond-with", "cat", "--about", "project", "--for", "a"]);
    for url in ["http://example.com", "https://127.0.0.1:1", "127.0.0.1:1", "http://127.0.0.1:1"] {
        b.fails("bad_agent", &["serve", "--respond-a2a", url]);
    }
}

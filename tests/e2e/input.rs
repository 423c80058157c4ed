//! `input`, responders and the library's two sides.

use std::time::Duration;

use futures::future::join_all;
use hnode::{Node, Responder, Standing};
use hnode_core::os::SHELL;
use hnode_protocol::live::MAX_TEXT;

use crate::{
    harness::{Peer, Ran, Running, World, eventually, text},
    system::signal,
};

/// `b` serves with `flags`, and `a` is its contact and can dial it as `b`.
pub fn dialling(world: &World, config: &str, flags: &[&str]) -> (Peer, Peer, Running) {
    let (a, b) = (world.peer("a"), world.peer("b"));
    b.write("node/config.toml", config);
    b.ok(&["trust", "add", &a.address]);
    let server = b.serve(flags);
    a.ok(&["contact", "b", &b.address, "--direct", &server.listen()]);
    (a, b, server)
}

/// A script that notes its child's process id in the file `pid`, and waits for it.
pub const HANGS: &str = "/bin/sleep 600 & echo $! > pid.new; /bin/mv pid.new pid; wait";

pub fn started(peer: &Peer) -> u32 {
    let pid = eventually("a child starts", || std::fs::read_to_string(peer.dir.join("pid")).ok());
    pid.trim().parse().unwrap()
}

pub fn assert_dies(pid: u32) {
    // An orphan that nobody has reaped yet is dead too.
    let zombie = || {
        std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| stat.contains(") Z "))
    };
    eventually("the child dies", || (!signal("0", pid) || zombie()).then_some(()));
}

#[test]
fn a_responder_gets_the_text_on_stdin_and_never_in_its_command() {
    let responder = SHELL.pick("echo $HNODE_CALLER; cat", "echo %HNODE_CALLER%& cat");
    let (a, b, _server) = dialling(&World::new(), "", &["--respond-with", responder]);
    let said = "折扣 $(echo > marker) `echo > marker` & echo > marker \x1b[2J";
    let reply = a.ok(&["input", "b", said]);
    assert_eq!(reply["text"], format!("{}{}{said}", a.address, SHELL.pick("\n", "\r\n")));
    assert_eq!(reply["route"], "direct");
    assert!(!b.dir.join("marker").exists() && b.inbox().is_empty());
    let shown = a.run(&["input", "b", said]).stdout;
    assert!(shown.starts_with("<<<UNTRUSTED") && !shown.contains('\x1b'), "{shown}");
}

#[test]
fn four_mebibytes_come_back_and_a_byte_more_is_refused() {
    let (a, _b, _server) = dialling(&World::new(), "", &["--respond-with", "cat"]);
    let call =
        |size| a.run_with(&["--json", "input", "b", "-"], &b"ab \n".repeat(size)[..size]).json();
    assert!(call(MAX_TEXT)["text"] == "ab \n".repeat(MAX_TEXT / 4));
    assert_eq!(call(MAX_TEXT + 1)["error"]["code"], "too_large");
}

#[test]
fn a_stranger_is_told_the_line_that_lets_it_in_and_a_blocked_caller_no_more() {
    let (a, b, _server) = dialling(&World::new(), "", &["--respond-with", "cat >> heard"]);
    b.ok(&["trust", "remove", &a.address]);
    let refusal = a.fails("not_permitted", &["input", "b", "hello"]);
    assert!(
        text(&refusal["error"]["message"]).ends_with(&format!("hnode trust add {}", a.address))
    );
    assert_eq!(b.ok(&["trust", "requests"])["requests"][0]["address"], *a.address);
    b.ok(&["trust", "block", &a.address]);
    assert_eq!(a.fails("not_permitted", &["input", "b", "hello"]), refusal);
    assert_eq!(b.ok(&["trust", "requests"])["total"], 0);
    assert!(!b.dir.join("heard").exists());
}

#[test]
fn with_no_responder_the_text_is_a_handoff_and_offline_it_is_mailed() {
    let (_relay, a, b) = World::new().pair();
    let mailed = a.ok(&["input", "b", "while you were out"]);
    assert_eq!(mailed["delivery"], "stored");
    assert!(text(&mailed["text"]).contains(&text(&mailed["id"])));

    let _server = b.serve(&[]);
    let id = text(&a.ok(&["input", "b", "please review"])["id"]);
    eventually("both arrive", || {
        (b.inbox() == ["please review", "while you were out"]).then_some(())
    });
    b.ok(&["decline", &id]);
    eventually("the caller hears", || (a.ok(&["status", &id])["work"] == "declined").then_some(()));
}

#[test]
fn a_call_goes_through_the_relay_when_no_address_works() {
    let (mut relay, a, b) = World::new().pair();
    let _server = b.serve(&["--respond-with", "cat"]);
    a.ok(&["contact", "b", &b.address, "--direct", &relay.host]);
    assert_eq!(a.ok(&["input", "b", "one"])["text"], "one");
    relay.start();
    eventually("the server is back at its relay", || {
        (a.ok(&["input", "b", "two"])["text"] == "two").then_some(())
    });
}

#[test]
fn with_no_way_out_the_text_stays_in_the_outbox_or_is_refused() {
    let world = World::new();
    let (a, _b, server) = dialling(&world, "", &[]);
    drop(server);
    assert_eq!(a.exits(75, &["input", "b", "later"])["delivery"], "queued");
    a.fails("no_route", &["input", &world.peer("c").address, "hello"]);
    a.fails("empty", &["input", "b", " "]);
    let wallet = a.fails("bad_address", &["input", &format!("0x{}", "ab".repeat(20)), "hello"]);
    assert!(text(&wallet["error"]["message"]).contains("wallet"));
}

#[test]
fn no_secret_leaves_in_either_direction_and_a_failure_says_nothing_more() {
    let responder = SHELL.pick(
        "cat token || { echo private >&2; exit 3; }",
        "if exist token (cat token) else (echo private>&2 & exit 3)",
    );
    let (a, b, _server) = dialling(&World::new(), "", &["--respond-with", responder]);
    let token = format!("ghp_{}", "a1B2".repeat(9));
    b.write("token", &token);
    a.fails("secret_found", &["input", "b", &token]);
    assert!(!a.fails("reply_withheld", &["input", "b", "leak"]).to_string().contains(&token));
    std::fs::remove_file(b.dir.join("token")).unwrap();
    assert!(!a.fails("remote_failed", &["input", "b", "fail"]).to_string().contains("private"));
}

#[test]
#[cfg_attr(windows, ignore = "needs sh and signals")]
fn a_responder_dies_with_its_caller_and_with_its_server() {
    let (a, b, mut server) = dialling(&World::new(), "", &["--respond-with", HANGS]);
    let mut caller = a.spawn(&["input", "b", "hello"]);
    let first = started(&b);
    caller.kill().and_then(|()| caller.wait()).unwrap();
    assert_dies(first);

    std::fs::remove_file(b.dir.join("pid")).unwrap();
    let caller = a.spawn(&["--json", "input", "b", "hello"]);
    let second = started(&b);
    assert!(signal("TERM", server.child.id()));
    assert!(server.child.wait().unwrap().success());
    assert_dies(second);
    assert_eq!(Ran::of(caller).json()["error"]["code"], "connection_lost");
    assert_eq!(a.count("outbox"), 0, "a call that may have run is not mailed");
}

#[test]
fn a_slow_responder_and_a_hasty_caller_meet_their_limits() {
    let config = "[live]\nseconds = 1\ncalls_per_minute = 1\n";
    let (a, _b, _server) = dialling(&World::new(), config, &["--respond-with", "sleep 600"]);
    a.fails("timeout", &["input", "b", "one"]);
    a.fails("slow_down", &["input", "b", "two"]);
}

/// Each caller has its own key and connection.
#[tokio::test(flavor = "multi_thread")]
async fn two_hundred_callers_at_once_are_all_answered() {
    let world = World::new();
    let b = world.peer("b");
    let (node, callers) = (
        Node::open(&b.home).unwrap(),
        (0..200).map(|_| hnode_keys::Identity::generate()).collect::<Vec<_>>(),
    );
    for caller in &callers {
        node.trust(&caller.address().to_string(), Standing::Contact).await.unwrap();
    }
    let server = b.serve(&["--respond-with", "cat"]);
    join_all(callers.iter().map(async |caller| {
        let (said, mut stream) =
            (caller.address().to_string(), crate::exec::Raw::open(&b, &server).await);
        let call =
            stream.session.sign(caller, hnode_protocol::live::Request::input(&said).unwrap());
        assert_eq!(stream.ask(&call, &said).await, hnode_protocol::live::Answer::Text(said));
    }))
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_library_answers_or_slows_down_every_call_of_a_burst_and_outlives_a_restart() {
    let world = World::new();
    let (a, b) = (world.peer("a"), world.peer("b"));
    b.write("node/config.toml", "[live]\ncalls_per_minute = 1000\n");
    let (a, b) = (Node::open(a.home).unwrap(), Node::open(b.home).unwrap());
    b.trust(&a.address().to_string(), Standing::Contact).await.unwrap();
    // Nothing is answered until some call has been turned away, so the queue does fill.
    let (open, gate) = tokio::sync::watch::channel(false);
    let echo = Responder::new(move |_, text| {
        let mut gate = gate.clone();
        async move { Ok(gate.wait_for(|open| *open).await.map(|_| text).unwrap()) }
    });
    let server = b.listen(crate::harness::loopback().parse().ok().as_ref()).await.unwrap();
    let at = server.local();
    a.contact("b", &b.address().to_string(), Some(&at)).await.unwrap();
    let serving = tokio::spawn(server.respond(echo.clone()).run());

    let remote = a.connect("b").await.unwrap();
    let answered = join_all((0..300).map(async |n| match remote.input(n.to_string()).await {
        Ok(reply) => reply.text == n.to_string() || panic!("{reply:?}"),
        Err(error) => {
            assert_eq!(error.code, "slow_down", "{error}");
            open.send_replace(true);
            false
        }
    }));
    assert!((256..300).contains(&answered.await.into_iter().filter(|answered| *answered).count()));

    serving.abort();
    assert!(serving.await.is_err());
    let server = loop {
        match b.listen(Some(&at)).await {
            Ok(server) => break server,
            Err(_) => tokio::time::sleep(Duration::from_millis(20)).await,
        }
    };
    tokio::spawn(server.respond(echo).run());
    // A call made before the old connection is known to be gone is reported, never repeated.
    let mut reply = remote.input("again").await;
    while reply
        .as_ref()
        .map_or_else(|error| error.code == "connection_lost", |reply| reply.id.is_some())
    {
        reply = remote.input("again").await;
    }
    assert_eq!(reply.unwrap().text, "again");
}

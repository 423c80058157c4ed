//! Each limit on live calls, at its value and just past it.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use futures::future::join_all;
use hnode::{Node, Remote, Responder, Standing};
use hnode_protocol::{
    Hash,
    live::{Answer, MAX_CALL, MAX_TEXT, Refusal, Request},
};
use tokio::net::{TcpListener, TcpStream};

use crate::{
    exec::{Raw, grant},
    forge::identity,
    harness::World,
    input::dialling,
};

/// A library node that answers with `responder`, behind a port that takes one connection only.
async fn serving(world: &World, config: &str, responder: Responder) -> Remote {
    let (a, b) = (world.peer("a"), world.peer("b"));
    b.write("node/config.toml", config);
    let (a, b) = (Node::open(a.home).unwrap(), Node::open(b.home).unwrap());
    b.trust(&a.address().to_string(), Standing::Contact).await.unwrap();
    let server = b.listen("127.0.0.1:0".parse().ok().as_ref()).await.unwrap().respond(responder);
    let (door, inner) =
        (TcpListener::bind("127.0.0.1:0").await.unwrap(), server.local().to_string());
    a.contact("b", &b.address().to_string(), Some(&door.local_addr().unwrap().into()))
        .await
        .unwrap();
    tokio::spawn(server.run());
    tokio::spawn(async move {
        let (mut caller, _) = door.accept().await?;
        drop(door);
        tokio::io::copy_bidirectional(&mut caller, &mut TcpStream::connect(inner).await?).await
    });
    a.connect("b").await.unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn one_connection_serves_many_calls_and_no_more_run_at_once_than_is_set() {
    let world = World::new();
    let (running, three) = (Arc::new(AtomicUsize::new(0)), Arc::new(tokio::sync::Barrier::new(3)));
    let count = Responder::new(move |_, _| {
        let (running, three) = (running.clone(), three.clone());
        async move {
            let seen = running.fetch_add(1, SeqCst) + 1;
            three.wait().await;
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
            running.fetch_sub(1, SeqCst);
            Ok(seen.to_string())
        }
    });
    let remote = serving(&world, "[live]\nconcurrency = 3\ncalls_per_minute = 12\n", count).await;
    let seen = join_all(
        (0..12).map(async |_| remote.input("count").await.unwrap().text.parse::<u8>().unwrap()),
    );
    assert_eq!(seen.await.into_iter().max(), Some(3));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reply_past_the_limit_a_panic_and_a_timeout_each_cost_one_call() {
    let world = World::new();
    let sized = Responder::new(|_, size| async move {
        if size == "never" {
            std::future::pending::<()>().await;
        }
        Ok(" ".repeat(size.parse().unwrap()))
    });
    let remote = serving(&world, "", sized).await;
    let code = async |remote: &Remote, text: &str| remote.input(text).await.unwrap_err().code;
    assert_eq!(code(&remote, &(MAX_TEXT + 1).to_string()).await, "too_large");
    assert_eq!(code(&remote, "no number").await, "remote_failed");
    assert_eq!(
        code(&remote.clone().timeout(std::time::Duration::from_secs(1)), "never").await,
        "timeout"
    );
    assert_eq!(remote.input(MAX_TEXT.to_string()).await.unwrap().text.len(), MAX_TEXT);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_callee_checks_the_size_and_the_hash_of_a_text_itself() {
    let (a, b, server) = dialling(&World::new(), "", &["--respond-with", "cat > heard"]);
    for (size, text, refusal) in
        [(MAX_TEXT + 1, "", Refusal::TooLarge), (2, "no", Refusal::Invalid)]
    {
        let mut raw = Raw::open(&b, &server).await;
        let call = raw
            .session
            .sign(&identity(&a), Request::Input { size: size as u32, hash: Hash::of(b"ok") });
        assert_eq!(raw.ask(&call, text).await, Answer::Refused(refusal));
    }
    assert!(!b.dir.join("heard").exists());
}

#[test]
fn a_command_line_and_its_output_fit_to_the_byte() {
    let (a, b, _server) = dialling(&World::new(), "", &[]);
    let program = b.script("nothing", "");
    // An address, a tag, a signature, the count of arguments, and one or two bytes for each length.
    let room = MAX_CALL - 32 - 1 - 64 - 1 - (1 + program.len() / 128 + program.len()) - 2;
    let (fits, longer) = ("x".repeat(room), "x".repeat(room + 1));
    grant(&b, &a, &[&program, &fits]);
    a.ok(&["exec", "b", "--", &program, &fits]);
    b.fails("too_large", &["trust", "exec", &a.address, "--yes", "--", &program, &longer]);
    a.fails("too_large", &["exec", "b", "--", &program, &longer]);

    grant(&b, &a, &["cat", "long"]);
    let full = "a line.\n".repeat(MAX_TEXT / 8);
    for extra in ["", "x"] {
        b.write("long", full.clone() + extra);
        let ran = a.ok(&["exec", "b", "--", "cat", "long"]);
        assert!(ran["stdout"] == full && ran["truncated"] == !extra.is_empty());
    }
}

#[test]
fn an_invite_lasts_from_a_second_to_a_year_and_a_day_by_default() {
    let host = World::new().peer("host");
    let now = || std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let (before, invite) = (now(), host.ok(&["invite"]));
    assert!((before..=now()).contains(&(invite["expires"].as_u64().unwrap() - 86_400)));
    assert_eq!(invite["uses"], 1);
    for (status, life) in [(2, "0s"), (0, "1s"), (0, "365d"), (2, "31536001s")] {
        host.exits(status, &["invite", "--expires", life]);
    }
    host.exits(2, &["invite", "--uses", "0"]);
}

//! EXEC: who can make a process start, and what that process gets.

use std::io::Cursor;

use hnode_keys::{Identity, SealTo};
use hnode_protocol::{
    Hash, MessageId, encode,
    envelope::{self, Header},
    live::{Answer, Call, MAX_ANSWER, PROTOCOL, Refusal, Request, Session},
    relay::Deposit,
};
use hnode_relay::{
    Client,
    net::{self, Wire},
};
use serde_json::json;

use crate::{
    forge::identity,
    harness::{Peer, Ran, Running, World, eventually, text},
    input::{HANGS, assert_dies, dialling, started},
    system::signal,
};

/// A stream of calls, spoken by hand.
pub struct Raw {
    wire: Wire,
    nonce: [u8; 32],
    pub session: Session,
}

impl Raw {
    pub async fn open(callee: &Peer, server: &Running) -> Self {
        let connection = net::dial(&server.listen().parse().unwrap(), callee.address.parse().ok())
            .await
            .unwrap();
        let (mut wire, ends) = (connection.open(PROTOCOL).await.unwrap(), connection.binding());
        let nonce = wire.recv(32).await.unwrap();
        Self { wire, nonce, session: Session::new(nonce, ends.caller, ends.callee) }
    }

    pub async fn ask(&mut self, call: &Call, text: &str) -> Answer {
        self.wire.send(call).await.unwrap();
        self.wire.send_body(text.as_bytes(), text.len() as u64, &|_| {}).await.unwrap();
        loop {
            match self.wire.recv(MAX_ANSWER).await.unwrap() {
                Answer::Working => {}
                answer => return answer,
            }
        }
    }
}

/// Puts `mark` on the owner's PATH: each run adds a line to `marker`.
pub fn marker(owner: &Peer) -> (String, impl Fn() -> usize + use<>) {
    let path = owner.dir.join("marker");
    (owner.script("mark", "echo \"$@\" >> marker"), move || {
        std::fs::read_to_string(&path).map_or(0, |text| text.lines().count())
    })
}

pub fn grant(owner: &Peer, to: &Peer, argv: &[&str]) -> serde_json::Value {
    owner.ok(&[&["trust", "exec", &to.address, "--yes", "--"], argv].concat())
}

fn events(owner: &Peer) -> Vec<String> {
    let log = owner.ok(&["trust", "log", "--limit", "0"]);
    log["log"].as_array().unwrap().iter().rev().map(|entry| text(&entry["event"])).collect()
}

#[test]
fn only_a_contact_with_that_exact_grant_starts_the_command() {
    let world = World::new();
    let (a, b) = (world.peer("a"), world.peer("b"));
    let ((mark, runs), server) = (marker(&b), b.serve(&["--respond-with", "mark"]));
    a.ok(&["contact", "b", &b.address, "--direct", &server.listen()]);
    let refused = |argv: &[&str]| a.fails("not_permitted", &[&["exec", "b", "--"], argv].concat());
    let cannot_grant =
        || b.fails("not_permitted", &["trust", "exec", &a.address, "--yes", "--", "mark", "x"]);

    refused(&[&mark, "x"]);
    cannot_grant();
    a.ok(&["join", &text(&b.ok(&["invite"])["code"])]);
    assert_eq!(b.ok(&["trust", "list"])["peers"][0]["standing"], "guest");
    refused(&[&mark, "x"]);
    cannot_grant();
    assert_eq!(a.ok(&["input", "b", "a guest reaches no responder"])["delivery"], "delivered");
    b.ok(&["trust", "add", &a.address]);
    refused(&[&mark, "x"]);

    assert_eq!(grant(&b, &a, &["mark", "x"])["exec"], json!([[mark, "x"]]));
    for changed in
        [&[&mark, "y"][..], &[&mark], &[&mark, "x", ""], &["./bin/mark", "x"], &["mark x"]]
    {
        refused(changed);
    }
    assert_eq!(runs(), 0);
    assert_eq!(a.ok(&["exec", "b", "--", &mark, "x"])["status"], 0);
    assert_eq!(a.ok(&["exec", "b", "--", "mark", "x"])["status"], 0);
    assert_eq!(runs(), 2);

    b.ok(&["trust", "remove", &a.address]);
    refused(&[&mark, "x"]);
    b.ok(&["trust", "add", &a.address]);
    refused(&[&mark, "x"]);
    grant(&b, &a, &["mark", "x"]);
    assert_eq!(
        b.ok(&["trust", "exec", &a.address, "--revoke", "--", "mark", "x"])["exec"],
        json!([])
    );
    refused(&[&mark, "x"]);
    assert_eq!(runs(), 2);

    let events = events(&b);
    let count = |event| events.iter().filter(|logged| *logged == event).count();
    let counts =
        ["exec_refused", "exec_allowed", "exec_ended", "invited", "standing", "granted", "revoked"]
            .map(count);
    assert_eq!(counts, [11, 2, 2, 1, 4, 2, 2], "{events:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replayed_or_passed_on_request_starts_nothing() {
    let world = World::new();
    let (a, b, server) = dialling(&world, "", &[]);
    let ((mark, runs), me) = (marker(&b), identity(&a));
    grant(&b, &a, &[&mark]);
    let (request, invalid) =
        (Request::Exec { argv: vec![mark] }, Answer::Refused(Refusal::Invalid));

    let mut own = Raw::open(&b, &server).await;
    let call = own.session.sign(&me, request.clone());
    assert!(matches!(own.ask(&call, "").await, Answer::Ran(_)));
    assert_eq!(own.ask(&call, "").await, invalid, "on its own stream");
    drop(server);
    let server = b.serve(&[]);
    assert_eq!(Raw::open(&b, &server).await.ask(&call, "").await, invalid, "after a restart");

    // A third node shows `a` the nonce that it got from `b`, and passes on what `a` signs.
    for callee in [Identity::generate().address(), b.address.parse().unwrap()] {
        let mut third = Raw::open(&b, &server).await;
        let call = Session::new(third.nonce, Identity::generate().address(), callee)
            .sign(&me, request.clone());
        assert_eq!(third.ask(&call, "").await, invalid);
    }
    assert_eq!(runs(), 1);
    assert_eq!(events(&b).iter().filter(|event| *event == "exec_forged").count(), 4);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_request_is_never_mailed_and_one_that_comes_by_mail_starts_nothing() {
    let (relay, a, b) = World::new().pair();
    let ((mark, runs), me, to) = (marker(&b), identity(&a), b.address.parse().unwrap());
    grant(&b, &a, &[&mark]);
    a.fails("unreachable", &["exec", "b", "--", &mark]);
    assert_eq!(a.count("outbox"), 0);

    let client = Client::connect(&relay.host.parse().unwrap(), None).await.unwrap();
    let (from, card) = (me.address(), client.card(me.address()).await.unwrap().unwrap());
    let body = encode(
        &Session::new([0; 32], from, to).sign(&me, Request::Exec { argv: vec![mark.clone()] }),
    );
    let time = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    for kind in 0..8 {
        let (id, expires, mut sealed) = (MessageId::random(), time + 3600, Vec::new());
        let header = Header {
            from,
            to: Some(to),
            id,
            time,
            expires,
            card: card.clone(),
            kind,
            body: body.clone(),
            parts: vec![],
        };
        envelope::seal(&me, SealTo::Address(to), &header, |_| Ok(std::io::empty()), &mut sealed)
            .unwrap();
        let deposit = Deposit {
            to,
            pass: me.pass_to(to, client.key()),
            hash: Hash::of(&sealed),
            size: sealed.len() as u64,
            expires,
        };
        client.deposit(deposit, Cursor::new(sealed), &|_| {}).await.unwrap();
    }
    a.ok(&["input", "b", &mark]);

    let _server = b.serve(&["--respond-with", &mark]);
    eventually("the mail is read", || (b.inbox().len() == 1).then_some(()));
    assert_eq!(runs(), 0);
    a.ok(&["exec", "b", "--", &mark]);
    assert_eq!(runs(), 1);
}

#[test]
#[cfg_attr(windows, ignore = "needs sh")]
fn a_command_gets_no_shell_and_no_environment_and_leaks_no_secret() {
    let (a, b, _server) = dialling(&World::new(), "", &[]);
    let token = format!("ghp_{}", "a1B2".repeat(9));
    let show =
        b.script("show", &format!("echo \"$1|$HOME$HNODE_HOME|$PWD\"; echo {token} >&2; exit 3"));
    let work = b.dir.join("work");
    std::fs::create_dir(&work).unwrap();
    b.ok(&["trust", "exec", &a.address, "--yes", "--cd", "work", "--", &show, "$(id) *"]);
    let ran = a.fails("command_failed", &["exec", "b", "--", &show, "$(id) *"]);
    assert_eq!(ran["status"], 3);
    assert_eq!(ran["stdout"], format!("$(id) *||{}\n", work.display()));
    assert_eq!(ran["stderr"], "[redacted]\n");
}

#[test]
#[cfg_attr(windows, ignore = "needs sh and signals")]
fn the_time_limit_kills_the_group() {
    let (a, b, _server) = dialling(&World::new(), "[live]\nseconds = 5\n", &[]);
    let hang = b.script("hang", HANGS);
    grant(&b, &a, &[&hang]);
    assert_eq!(a.fails("timeout", &["exec", "b", "--", &hang])["status"], 124);
    assert_dies(started(&b));
}

#[test]
#[cfg_attr(windows, ignore = "needs sh and signals")]
fn a_waiting_call_meets_the_latest_grants() {
    let config = "[live]\nconcurrency = 1\ncalls_per_minute = 2\n";
    let (a, b, _server) = dialling(&World::new(), config, &[]);
    let ((mark, runs), hang) = (marker(&b), b.script("hang", HANGS));
    grant(&b, &a, &[&hang]);
    grant(&b, &a, &[&mark]);
    let call = |program: &str| a.spawn(&["--json", "exec", "b", "--", program]);
    let (first, holder) = (call(&hang), started(&b));

    // A call counts against the rate once it has been judged and queued. So when one of these is
    // told to slow down, another is waiting for its turn.
    let mut calls: Vec<_> = (0..5).map(|_| call(&mark)).collect();
    let ended = eventually("a call is turned away", || {
        calls.iter_mut().position(|call| call.try_wait().unwrap().is_some())
    });
    let code = |call| Ran::of(call).json()["error"]["code"].take();
    assert_eq!(code(calls.remove(ended)), "slow_down");
    b.ok(&["trust", "exec", &a.address, "--revoke"]);
    assert!(signal("KILL", holder));

    assert_eq!(Ran::of(first).json()["timed_out"], false);
    let codes: Vec<_> = calls.into_iter().map(code).collect();
    assert!(codes.contains(&json!("not_permitted")) && runs() == 0, "{codes:?}");
}

#[test]
fn a_grant_needs_a_person_and_a_real_program() {
    let world = World::new();
    let (a, b) = (world.peer("a"), world.peer("b"));
    b.ok(&["trust", "add", &a.address]);
    b.fails("needs_approval", &["trust", "exec", &a.address, "--", "cat"]);
    for client in ["CLAUDECODE", "CODEX_THREAD_ID"] {
        b.with_env(client, 1)
            .fails("inside_agent", &["trust", "exec", &a.address, "--yes", "--", "cat"]);
    }
    for missing in ["nonesuch", "cat notes.md", "/", ""] {
        b.fails("not_found", &["trust", "exec", &a.address, "--yes", "--", missing]);
    }
    assert_eq!(b.ok(&["trust", "list"])["peers"][0]["exec"], json!([]));
}

#[test]
fn with_approval_by_a_person_no_script_grants_invites_joins_or_calls() {
    let (a, b, _server) = dialling(&World::new(), "", &["--respond-with", "cat"]);
    let code = text(&b.ok(&["invite"])["code"]);
    for peer in [&a, &b] {
        peer.write("node/config.toml", "approval = \"person\"");
    }
    b.fails("needs_person", &["trust", "exec", &a.address, "--yes", "--", "cat"]);
    for command in
        [&["invite"][..], &["join", &code], &["input", "b", "hi"], &["exec", "b", "--", "cat"]]
    {
        a.fails("needs_person", command);
    }
}

//! A hook takes what the clients really send, and never keeps one waiting.

use std::{
    io::Write,
    net::TcpListener,
    process::{Command, Stdio},
};

use super::{hooks::*, *};
use crate::harness::{Ran, eventually};

/// A project in which a session has just ended.
fn worked_in() -> Peer {
    let shop = project(&World::new().peer("me"), "shop");
    file(&shop, "SessionEnd", CODEX, &record(&shop, CODEX));
    shop
}

/// Runs the hook with `input`, after which its standard input stays open.
fn left_open(peer: &Peer, seconds: u32, input: &[u8]) -> Ran {
    let mut child = peer.with_env("HNODE_HOOK_TIMEOUT", seconds).spawn(&["hook"]);
    let mut open = child.stdin.take().unwrap();
    open.write_all(input).unwrap();
    let ran = Ran::of(child);
    assert_eq!(ran.code, 0, "{ran:?}");
    ran
}

#[track_caller]
fn gives_up(peer: &Peer, input: &str) {
    let ran = left_open(peer, 1, input.as_bytes());
    assert!(ran.stderr.contains("took too long"), "{ran:?}");
}

#[test]
fn an_event_is_read_in_any_form_without_waiting_for_more() {
    let shop = worked_in();
    let event = format!(
        r#"{{"hook_event_name":"sessionStart","session_id":null,"conversation_id":"c","cwd":"",
            "last_assistant_message":"cut \ud83d","tool_response":"OUTPUT","workspace_roots":[{}]}}"#,
        json!(shop.dir)
    );
    let huge = event.replace("OUTPUT", &"output ".repeat(1 << 20));
    let utf16 = format!("\u{feff}{event}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let marked = [1, 2].map(|marks| ("\u{feff}".repeat(marks) + &event + "\r\n").into_bytes());
    for input in [event.into_bytes(), huge.into_bytes(), utf16].iter().chain(&marked) {
        let said = left_open(&inside(&shop, ".."), 120, input).json();
        assert!(text(&said["additional_context"]).contains("Done means"));
    }
}

#[test]
fn each_client_gets_its_answer_where_it_looks() {
    let shop = worked_in();
    let answer = |event: Value| left_open(&shop, 120, event.to_string().as_bytes()).json();
    let mut event = json!({"hook_event_name": "SessionStart", "session_id": "s", "cwd": shop.dir});
    assert_eq!(
        Vec::from_iter(answer(event.clone()).as_object().unwrap().keys()),
        ["hookSpecificOutput"]
    );
    event["timestamp"] = "2026-12-30T01:34:36.874Z".into();
    let both = answer(event);
    for said in [&both["additionalContext"], &both["hookSpecificOutput"]["additionalContext"]] {
        assert!(text(said).contains("Done means"));
    }
}

#[test]
fn nothing_counts_as_given_unless_the_agent_could_see_it() {
    let (_relay, a, b) = World::new().pair();
    let (shop, id) = (project(&b, "shop"), a.send("b", "Feed the zebra"));
    // This fetches the handoff, and does not show it.
    shop.ok(&["agents"]);
    record(&shop, CODEX);
    shop.ok(&["takeover", CODEX]);
    // Not a pipe, whose other end a process that is just starting could still hold.
    #[cfg(unix)]
    let output = {
        let (output, _peer) = std::os::unix::net::UnixStream::pair().unwrap();
        output.shutdown(std::net::Shutdown::Write).unwrap();
        std::os::fd::OwnedFd::from(output)
    };
    #[cfg(windows)]
    let output = std::io::pipe().unwrap().1;
    let mut command = patient(&shop).command(&["hook"]);
    command.stdin(Stdio::piped()).stdout(output).stderr(Stdio::null());
    let mut closed = command.spawn().unwrap();
    let event = json!({"hook_event_name": "SessionStart", "session_id": "s", "cwd": shop.dir});
    write!(closed.stdin.take().unwrap(), "{event}").unwrap();
    assert!(closed.wait().unwrap().success());
    assert_eq!(hook(&shop, "PostToolUse", json!({"session_id": "s", "agent_id": "helper"})), "");
    assert_eq!(hook(&shop, "Stop", json!({"session_id": "s"})), "");

    let said = start(&shop, "s", "startup");
    assert!(said.contains("asked you to take over") && said.contains(&id[..12]), "{said}");
    assert_eq!(hook(&shop, "PostToolUse", json!({"session_id": "s"})), "");
}

#[test]
fn a_hook_ends_though_its_input_does_not() {
    let shop = worked_in();
    for input in ["", r#"{"hook_event_name":"Stop","#] {
        gives_up(&shop, input);
    }
    let mut endless = shop.spawn(&["hook"]);
    std::io::copy(&mut std::io::repeat(0), endless.stdin.as_mut().unwrap()).unwrap_err();
    assert_eq!(Ran::of(endless).code, 0);
}

#[test]
fn a_hook_ends_though_another_process_holds_the_database() {
    let shop = worked_in();
    let stop = json!({"hook_event_name": "Stop", "session_id": CODEX, "cwd": shop.dir}).to_string();
    let database = shop.database();
    database.execute_batch("BEGIN IMMEDIATE").unwrap();
    gives_up(&shop, &stop);
    assert!(start(&shop, "new", "startup").contains("Done means"));
}

#[test]
#[cfg_attr(windows, ignore = "needs sh, ps and mkfifo")]
fn a_hook_ends_a_git_that_hangs_and_opens_no_pipe() {
    let shop = worked_in();
    let pipe = shop.dir.join("pipe");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    // The session is then found by its id.
    file(&shop, "Stop", CODEX, &pipe);
    assert_eq!(shop.ok(&["list"])["total"], 2);

    fs::remove_file(shop.dir.join("bin/git")).unwrap();
    let noted = shop.dir.join("pids");
    shop.script("git", &format!("echo $$ >> '{}'; exec sleep 300", noted.display()));
    let stop = json!({"hook_event_name": "Stop", "session_id": CODEX, "cwd": shop.dir}).to_string();
    let git = eventually("git is started in time", || {
        gives_up(&shop, &stop);
        fs::read_to_string(&noted).ok()?.lines().next().map(String::from)
    });
    eventually("git has ended", || {
        let state = Command::new("ps").args(["-o", "stat=", "-p", &git]).output().unwrap().stdout;
        matches!(state.trim_ascii().first(), None | Some(b'Z')).then_some(())
    });
}

#[test]
fn a_hook_does_not_wait_for_a_relay_that_says_nothing() {
    let (mut relay, a, _b) = teammates::team();
    a.ok(&["share", "b"]);
    relay.stop();
    let _silent = TcpListener::bind(&relay.host).unwrap();
    file(&a, "Stop", CLAUDE, &record(&a, CLAUDE));
    assert_eq!(a.count("outbox WHERE delivery = 'queued'"), 1);
}

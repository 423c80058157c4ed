//! Programs, shells and services on Windows.

use std::{fs, process::Stdio};

use crate::{
    exec::grant,
    harness::{Running, World, eventually, text},
    input::dialling,
};

#[test]
fn a_granted_batch_file_gets_its_arguments_as_text() {
    let (a, b, _server) = dialling(&World::new(), "", &[]);
    b.write("job.cmd", "@echo [%1] [%SystemRoot%] [%HNODE_HOME%]\r\n");
    let argv = [r".\job", "x&echo>ran"];
    grant(&b, &a, &argv);
    let ran = a.ok(&[&["exec", "b", "--"], &argv[..]].concat());
    let system = std::env::var("SystemRoot").unwrap();
    assert_eq!(text(&ran["stdout"]).trim(), format!("[\"x&echo>ran\"] [{system}] []"));
    assert!(!b.dir.join("ran").exists());
}

#[test]
fn a_client_that_is_a_batch_file_answers() {
    let world = World::new();
    let answer = r#"{"is_error":false,"result":"%NoDefaultCurrentDirectoryInExePath%"}"#;
    world.peer("b").write("bin/claude.cmd", format!("@echo {answer}\r\n"));
    let (a, _b, _server) = dialling(&world, "", &["--respond", "claude"]);
    assert_eq!(a.ok(&["input", "b", "one\n\"two\" & %PATH%"])["text"], "1");
}

#[test]
fn a_hook_is_written_for_both_shells_and_known_again() {
    let peer = World::new().peer("O'B $x");
    peer.ok(&["setup", "cursor"]);
    let hooks = peer.path(".cursor/hooks.json");
    let written = fs::read_to_string(&hooks).unwrap();
    assert!(written.contains(r#"/O'\"'\"'B $x/node' hook""#), "{written}");
    assert_eq!(peer.ok(&["setup", "cursor"])["changed"], serde_json::json!([]));
    peer.ok(&["setup", "cursor", "--remove"]);
    assert!(!hooks.exists());
}

#[test]
fn a_remedy_is_for_powershell() {
    let peer = World::new().peer("a");
    let key = peer.write("node/keys/identity.key", "short");
    let next = text(&peer.fails("bad_key", &["id"])["next"]);
    assert!(next.starts_with(&format!("Move-Item -LiteralPath '{key}' '{key}.damaged'; if ($?)")));
}

#[test]
fn the_service_is_a_task_of_this_account_that_runs_serve() {
    let peer = World::new().peer("a");
    let set_up = peer.ok(&["setup", "service", "--listen", "127.0.0.1:0"]);
    assert!(text(&set_up["next"]).starts_with("schtasks /Create"));
    let task = hnode_core::os::text_file::read(text(&set_up["path"]).as_ref(), 1 << 20).unwrap();
    assert!(task.contains("<LogonTrigger><UserId>S-1-"), "{task}");

    // With another `serve` in its way, the service can only fail, and says so in its log.
    let _in_the_way = peer.serve(&[]);
    let service = task.split("--run \"").nth(1).unwrap().split('"').next().unwrap();
    let child = peer.command(&["setup", "service", "--run", service]).stderr(Stdio::null()).spawn();
    let _task = Running { child: child.unwrap(), ready: serde_json::Value::Null };
    let log = eventually("serve has failed", || {
        fs::read_to_string(peer.home.join("serve.log"))
            .ok()
            .filter(|it| it.contains("started again"))
    });
    assert!(log.starts_with("Error:"), "{log}");
}

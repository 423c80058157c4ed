//! `backup` and `init --from-backup`.

use std::fs;

use serde_json::json;

use super::{each, send_file};
use crate::harness::{World, files_under, holds, text};

#[test]
fn a_serving_node_comes_back_whole_with_its_grants_shares_and_invites_suspended() {
    let world = World::new();
    let (relay, a, b) = world.pair();
    let id = &send_file(&a, "b", "Feed the walrus", &a.write("说明.txt", "Twice a day"));
    b.ok(&["ask", id, "With what?"]);
    let draft = b.draft("a", "Not sent yet", &["--attach", &b.write("plan.txt", "A plan")]);
    let saved = b.run_with(&["--json", "save", "--state", "-"], br#"{"goal": "Ship it"}"#).json();
    b.ok(&["trust", "exec", "a", "--yes", "--", "cat"]);
    crate::checkout::init(&b);
    b.ok(&["share", "a"]);
    let code = text(&b.ok(&["invite"])["code"]);
    let (serving, file) = (b.serve(&[]), b.write("backups/node.age", ""));
    assert_eq!(
        b.run_with(&["--json", "backup", &file], "密码 with caf\u{e9}\n".as_bytes()).json()["path"],
        file
    );
    assert!(
        !holds(&b.dir.join("backups"), b"walrus") && files_under(&b.dir.join("backups")).len() == 1
    );
    drop(serving);
    fs::remove_dir_all(&b.home).unwrap();
    a.ok(&["answer", id, "Clams"]);

    let typed = "\u{feff}密码 with cafe\u{301} \r\n".as_bytes();
    let restored = b.run_with(&["--json", "init", "--from-backup", &file], typed).json();
    assert_eq!((&restored["address"], &restored["name"]), (&json!(b.address), &json!("b")));
    assert_eq!(each(&b.ok(&["status", id])["events"], "text"), ["With what?", "Clams"]);
    let opened = b.ok(&["open", id, "--agent", "none"]);
    assert_eq!(
        fs::read_to_string(text(&opened["dir"]) + "/files/说明.txt").unwrap(),
        "Twice a day"
    );
    assert_eq!(b.ok(&["inbox", "--search", "walrus"])["total"], 1);
    b.ok(&["show", &text(&saved["ref"])]);
    b.ok(&["send", "a", "--draft", &draft, "--yes"]);
    assert_eq!(b.ok(&["doctor"])["ok"], true);

    let peers = b.ok(&["trust", "list"])["peers"].take();
    assert_eq!((&peers[0]["standing"], &peers[0]["exec"]), (&json!("contact"), &json!([])));
    assert_eq!(b.ok(&["share"])["total"], 0);
    world.member("late", &relay).ok(&["join", &code]);
    assert_eq!(b.ok(&["inbox"])["requests"], 1);
    let log = each(&b.ok(&["trust", "log"])["log"], "event");
    assert_eq!(log.iter().filter(|event| *event == "suspended").count(), 3);
    let commands = restored["commands"].as_array().unwrap();
    assert!(text(&commands[0]).starts_with(&format!("hnode trust exec {} --cd ", a.address)));
    assert!(
        text(&commands[1]).contains("hnode share")
            && text(&commands[2]).starts_with("hnode invite")
    );
}

#[test]
fn a_bad_backup_or_passphrase_changes_nothing() {
    let world = World::new();
    let (owner, new) = (world.peer("owner"), world.machine("new"));
    let refusal = |peer: &crate::harness::Peer, arguments: &[&str], typed: &str| {
        text(
            &peer.run_with(&[&["--json"], arguments].concat(), typed.as_bytes()).json()["error"]["code"],
        )
    };
    let (notes, file) = (owner.write("notes.md", "Mine"), owner.write("node.age", ""));
    assert_eq!(refusal(&owner, &["backup", &file], "\n"), "bad_passphrase");
    assert_eq!(refusal(&owner, &["backup", &notes], "secret"), "exists");
    assert_eq!(refusal(&owner, &["backup", "node/copy.age"], "secret"), "bad_path");
    assert_eq!(refusal(&new, &["backup", "node.age"], "secret"), "no_identity");
    assert_eq!(owner.run_with(&["backup", &file], b"secret").code, 0);

    assert_eq!(refusal(&owner, &["backup", &file], "another"), "exists");
    assert_eq!(owner.run_with(&["backup", &file], b"secret").code, 0);

    let whole = fs::read(&file).unwrap();
    let cut = owner.write("cut.age", &whole[..whole.len() - 1]);
    for (file, typed, code) in [
        (&file, "Secret", "bad_passphrase"),
        (&cut, "secret", "bad_backup"),
        (&notes, "secret", "bad_backup"),
    ] {
        assert_eq!(refusal(&new, &["init", "--from-backup", file], typed), code);
        assert!(files_under(&new.home).iter().all(|path| path.starts_with(new.home.join("locks"))));
    }
    assert_eq!(refusal(&owner, &["init", "--from-backup", &file], "secret"), "identity_exists");
    new.write("node/restoring/node.db", "What a restore had unpacked when it was killed");
    assert_eq!(new.fails("no_identity", &["inbox"])["next"], "hnode init --from-backup FILE");
    let settings = new.write("node/config.toml", "name = \"mine\"");
    assert_eq!(refusal(&new, &["init", "--from-backup", &file], "secret"), "exists");
    assert_eq!(fs::read_to_string(settings).unwrap(), "name = \"mine\"");
}

//! `hnode relay`, as its operator meets it.

use std::fs;

use hnode_protocol::Hash;
use rusqlite::Connection;
use serde_json::{Value, json};

use crate::harness::{Peer, Relay, World, files_under, holds, text};

fn admin(relay: &Relay, command: &str, arguments: &[&str]) -> Value {
    relay
        .machine
        .ok(&[&["relay", command, "--data", relay.data.to_str().unwrap()], arguments].concat())
}

fn terminate(relay: &mut Relay) -> std::process::ExitStatus {
    let child = &mut relay.process.as_mut().unwrap().child;
    assert!(crate::system::signal("TERM", child.id()));
    child.wait().unwrap()
}

#[test]
fn members_are_listed_removed_and_admitted_and_the_join_string_replaced() {
    let world = World::new();
    let (relay, a, b) = world.pair();
    a.send("b", "Waiting");
    let listed = admin(&relay, "members", &["--limit", "1"]);
    let fullest = &listed["members"][0];
    assert_eq!(
        json!([listed["total"], fullest["address"], fullest["name"], fullest["envelopes"]]),
        json!([2, b.address, "b", 1])
    );

    let data = relay.data.to_str().unwrap();
    relay.machine.exits(
        2,
        &["relay", "remove", "--data", data, &format!("{}@{}", &b.address[..12], relay.host)],
    );
    assert_eq!(admin(&relay, "remove", &[&b.address.to_uppercase()])["deleted"], true);
    assert!(b.ok(&["inbox"])["warnings"].to_string().contains("removed"));
    assert_eq!(admin(&relay, "members", &[])["removed"], json!([b.address]));
    admin(&relay, "admit", &[&b.address]);
    relay.machine.fails("not_found", &["relay", "admit", "--data", data, &b.address]);
    assert_eq!(b.ok(&["inbox"])["warnings"], json!([]));

    assert_eq!(admin(&relay, "join", &[])["join"], relay.join);
    let (new, c) = (text(&admin(&relay, "join", &["--replace"])["join"]), world.peer("c"));
    c.fails("join_needed", &["relay", "use", &relay.join]);
    c.ok(&["relay", "use", &new]);
    assert_eq!(a.ok(&["inbox"])["warnings"], json!([]));
    relay.machine.fails("not_found", &["relay", "members", "--data", "elsewhere"]);
    assert!(!relay.machine.dir.join("elsewhere").exists());
}

#[test]
fn a_backup_put_in_the_place_of_a_lost_folder_serves() {
    let (mut relay, a, b) = World::new().pair();
    a.send("b", "Kept");
    admin(&relay, "backup", &["monday"]);
    relay.stop();
    fs::remove_dir_all(&relay.data).unwrap();
    fs::rename(relay.machine.dir.join("monday"), &relay.data).unwrap();
    relay.start();
    assert_eq!(b.inbox(), ["Kept"]);
}

#[test]
fn settings_are_read_as_people_save_them_and_mistakes_are_named() {
    let world = World::new();
    let machine = world.machine("relay");
    let serve = ["relay", "serve", "--data", "data", "--listen", "127.0.0.1:0"];
    for (settings, named) in [
        ("\nlimits.conections = 1", "line 2"),
        ("limits.members = -1", "line 1"),
        ("store = 'postgres://u:hunter2@h", "line 1"),
    ] {
        machine.write("data/relay.toml", settings);
        let message = text(&machine.fails("bad_config", &serve)["error"]["message"]);
        assert!(message.contains(named) && !message.contains("hunter2"), "{message}");
    }
    let settings = "\u{feff}open = true\r\nlisten = '127.0.0.1:1'\r\n[limits]\r\nmembers = 1\r\n";
    machine.write(
        "data/relay.toml",
        settings.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    let running = machine.start(&serve);
    assert!(running.ready["metrics"].is_null());
    let host = text(&running.ready["relay"]);
    world.peer("a").ok(&["relay", "use", &host]);
    assert!(
        text(&world.peer("b").exits(1, &["relay", "use", &host])["error"]["message"])
            .contains("no room for another member")
    );
    machine.fails("already_serving", &serve);
    machine.fails("cannot_listen", &["relay", "serve", "--data", "other", "--listen", &host]);
}

#[test]
#[cfg_attr(windows, ignore = "needs signals")]
fn sigterm_closes_the_store_and_the_log_is_json_that_names_nobody() {
    let (mut relay, a, b) = World::new().pair();
    a.send("b", "Before the stop");
    let _waiting = a.serve(&[]);
    assert!(terminate(&mut relay).success());
    assert!(!relay.data.join("relay.db-wal").exists());
    let log = fs::read_to_string(relay.machine.dir.join("server.log")).unwrap();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(lines.last().unwrap()["message"], "stopped");
    assert!(!log.contains("0x") && !holds(&relay.machine.dir, relay.join.as_bytes()));
    relay.start();
    assert_eq!(b.inbox(), ["Before the stop"]);
}

/// Sends `b` a large file, and leaves it the first half, as a cut link would.
fn half_fetched(a: &Peer, b: &Peer, store: &Connection, title: &str, spoil: fn(&mut [u8])) {
    let file = a.write(
        "large.bin",
        std::iter::repeat_with(|| fastrand::u8(..)).take(5 << 20).collect::<Vec<_>>(),
    );
    a.ok(&["send", "b", "--draft", &a.draft("b", title, &["--attach", &file]), "--yes"]);
    let sql = "SELECT id, hash FROM envelopes ORDER BY size DESC";
    let (id, hash): (i64, [u8; 32]) = store.query_row(sql, [], |row| row.try_into()).unwrap();
    let sql = "SELECT data FROM chunks WHERE envelope = ? AND number < 40 ORDER BY number";
    let mut first = store.prepare(sql).unwrap();
    let chunks = first.query_map([id], |row| row.get::<_, Vec<u8>>(0)).unwrap();
    let mut half: Vec<u8> = chunks.flat_map(Result::unwrap).collect();
    spoil(&mut half);
    b.write(&format!("node/tmp/{}.part", Hash(hash)), &half[..half.len() - 7]);
}

#[test]
fn a_cut_download_resumes() {
    let (relay, a, b) = World::new().pair();
    let store = Connection::open(relay.data.join("relay.db")).unwrap();
    half_fetched(&a, &b, &store, "Large", |_| {});
    store.execute("DELETE FROM chunks WHERE number < 39", []).unwrap();
    assert_eq!(b.inbox(), ["Large"]);
    assert!(!files_under(&b.home).iter().any(|path| path.extension() == Some("part".as_ref())));
}

#[test]
fn a_download_that_a_power_cut_spoiled_starts_again() {
    let (relay, a, b) = World::new().pair();
    let store = Connection::open(relay.data.join("relay.db")).unwrap();
    half_fetched(&a, &b, &store, "All zeros", |half| half.fill(0));
    assert_eq!(b.inbox(), ["All zeros"]);
    half_fetched(&a, &b, &store, "A hole", |half| half[1 << 20..][..4096].fill(0));
    assert!(b.inbox().contains(&"A hole".into()));
}

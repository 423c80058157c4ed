//! `hnode relay`, as its operator meets it.

use std::{fs, io::Cursor, net::TcpStream};

use futures::{StreamExt, stream};
use hnode_keys::{Address, Identity};
use hnode_protocol::{Hash, relay::PROTOCOL};
use hnode_relay::{Client, ClientError, Deposit, Refusal, net};
use serde_json::{Value, json};

use crate::harness::{Peer, Relay, World, eventually, files_under, holds, text};

fn admin(relay: &Relay, command: &str, arguments: &[&str]) -> Value {
    relay
        .machine
        .ok(&[&["relay", command, "--data", relay.data.to_str().unwrap()], arguments].concat())
}

fn terminate(relay: &mut Relay) -> std::process::ExitStatus {
    let child = &mut relay.process.as_mut().unwrap().child;
    rustix::process::kill_process(
        rustix::process::Pid::from_child(child),
        rustix::process::Signal::TERM,
    )
    .unwrap();
    child.wait().unwrap()
}

/// The most memory that the relay has had at once, in KiB.
#[cfg(target_os = "linux")]
fn peak(relay: &Relay) -> u64 {
    let status =
        fs::read_to_string(format!("/proc/{}/status", relay.process.as_ref().unwrap().child.id()))
            .unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}

/// Deposits `body` as `from` would, or as a stranger.
async fn deposit(
    client: &Client,
    from: &Identity,
    to: Address,
    body: &[u8],
) -> Result<(), ClientError> {
    let (pass, hash, size) = (from.pass_to(to, client.key()), Hash::of(body), body.len() as u64);
    client
        .deposit(Deposit { to, pass, hash, size, expires: u64::MAX }, Cursor::new(body), &|_| {})
        .await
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

#[test]
fn a_cut_download_resumes() {
    let (relay, a, b) = World::new().pair();
    let file = a.write(
        "large.bin",
        std::iter::repeat_with(|| fastrand::u8(..)).take(5 << 20).collect::<Vec<_>>(),
    );
    a.ok(&["send", "b", "--draft", &a.draft("b", "Large", &["--attach", &file]), "--yes"]);
    // Leave b the first half, as a cut link would, and spoil that half at the relay.
    let store = rusqlite::Connection::open(relay.data.join("relay.db")).unwrap();
    let hash: [u8; 32] =
        store.query_row("SELECT hash FROM envelopes", [], |row| row.get(0)).unwrap();
    let mut first =
        store.prepare("SELECT data FROM chunks WHERE number < 40 ORDER BY number").unwrap();
    let half: Vec<u8> = first
        .query_map([], |row| row.get::<_, Vec<u8>>(0))
        .unwrap()
        .flat_map(Result::unwrap)
        .collect();
    b.write(&format!("node/tmp/{}.part", Hash(hash)), &half[..half.len() - 7]);
    store.execute("DELETE FROM chunks WHERE number < 39", []).unwrap();
    assert_eq!(b.inbox(), ["Large"]);
    assert!(!files_under(&b.home).iter().any(|path| path.extension() == Some("part".as_ref())));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn an_envelope_larger_than_the_relays_memory_passes() {
    let world = World::new();
    let mut relay = world.relay("relay", &[]);
    fs::write(
        relay.data.join("relay.toml"),
        "[limits]\nstranger_envelope_bytes = 99_000_000\nstranger_lane_bytes = 99_000_000",
    )
    .unwrap();
    relay.start();
    let (to, before) = (world.member("b", &relay).address.parse().unwrap(), peak(&relay));
    let client = Client::connect(&relay.host.parse().unwrap(), None).await.unwrap();
    deposit(&client, &Identity::generate(), to, &vec![7; 48 << 20]).await.unwrap();
    assert!(peak(&relay) - before < 24 << 10, "{before} KiB became {}", peak(&relay));
}

#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
async fn a_contact_gets_through_a_flood_and_a_thousand_stalled_connections() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let most = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most }).unwrap();
    let (mut relay, a, b) = World::new().pair();
    // All of them come from one address here.
    fs::write(
        relay.data.join("relay.toml"),
        "limits.source_connections = 2000\nlimits.idle_seconds = 600",
    )
    .unwrap();
    relay.start();
    let (host, to, before) =
        (relay.host.parse().unwrap(), b.address.parse().unwrap(), peak(&relay));

    // Each claims a frame of 64 KiB, sends half of it and falls silent.
    let half = [&[0, 1, 0, 0][..], &[1; 32 << 10]].concat();
    let stall = async |_| {
        let mut wire = net::dial(&host, None).await.unwrap().open(PROTOCOL).await.unwrap();
        wire.send_body(&half[..], half.len() as u64, &|_| {}).await.unwrap();
        wire
    };
    let stalled: Vec<_> = stream::iter(0..1000).map(stall).buffer_unordered(16).collect().await;
    let silent: Vec<_> = (0..100).map(|_| TcpStream::connect(&relay.host).unwrap()).collect();

    let (client, stranger) = (Client::connect(&host, None).await.unwrap(), Identity::generate());
    let junk = async |n: u64| deposit(&client, &stranger, to, &n.to_le_bytes().repeat(500)).await;
    let mut flood = stream::iter(0..).map(junk).buffer_unordered(64);
    while !matches!(flood.next().await, Some(Err(ClientError::Refused(Refusal::LaneFull { .. })))) {
    }
    let contact = tokio::task::spawn_blocking(move || {
        let id = a.send("b", "Through the flood");
        assert_eq!(Peer::inbox(&b), ["Through the flood"]);
        eventually("the receipt", || (a.delivery(&id) == "delivered").then_some(()));
    });
    tokio::select! { done = contact => done.unwrap(), () = flood.for_each(async |_| ()) => {} }

    let pid = relay.process.as_ref().unwrap().child.id();
    assert!(fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count() > stalled.len());
    // The manual allows 640 KiB for each; these have sent far less than they could.
    assert!(
        peak(&relay) - before < (16 << 10) + 1000 * 200,
        "{before} KiB became {}",
        peak(&relay)
    );
    drop(silent);
}

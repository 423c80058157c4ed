//! Restores, lost files, dead relays, suspended processes and damaged databases.

use std::{
    fs,
    io::{Seek, SeekFrom, Write},
    net::TcpListener,
    time::{Duration, SystemTime},
};

use serde_json::json;

use super::{each, send_file, waits};
use crate::harness::{Peer, World, eventually, files_under, loopback, text};
use crate::{copy::copy_folder, system::set_modified};

#[test]
fn a_trial_of_the_recovery_phrase_does_not_cut_the_real_node_off() {
    let world = World::new();
    let (relay, a, b) = world.pair();
    let drill = world.machine("drill");
    drill.run_with(&["init", "--restore"], &fs::read(b.home.join("keys/recovery.txt")).unwrap());
    drill.ok(&["relay", "use", &relay.join]);
    // Sealed to the key of the trial, which is gone.
    let id = a.send("b", "Before");
    assert!(b.inbox().is_empty());
    a.send("b", "After");
    a.ok(&["status", &id]);
    let mut inbox = b.inbox();
    inbox.sort();
    assert_eq!(inbox, ["After", "Before"]);
}

#[test]
fn an_older_copy_of_the_folder_gets_its_threads_again_and_no_answer_strays() {
    let (_relay, a, b) = World::new().pair();
    let (old, copy) = (&a.send("b", "Before the copy"), b.dir.join("copy"));
    b.ok(&["inbox"]);
    copy_folder(&b.home, &copy);
    let (lost, forgotten) = (&a.send("b", "After the copy"), &b.send("a", "From b"));
    a.ok(&["ask", lost, "First?"]);
    let quiet = &a.send("b", "Nobody writes in this");
    b.ok(&["inbox"]);
    b.ok(&["ask", old, "Drop the table?"]);
    a.ok(&["inbox"]);
    copy_folder(&copy, &b.home);

    b.ok(&["ask", old, "Keep the backups?"]);
    a.ok(&["answer", old, "Not the table", "--question", "1"]);
    a.ok(&["answer", old, "Yes, the backups"]);
    let events = b.ok(&["status", old])["events"].take();
    let pairs = events.as_array().unwrap().iter().map(|it| json!([it["text"], it["question"]]));
    let expected =
        json!([["Keep the backups?", 1], ["Not the table", null], ["Yes, the backups", 1]]);
    assert_eq!(json!(Vec::from_iter(pairs)), expected);

    a.ok(&["ask", lost, "Second?"]);
    a.ok(&["done", forgotten, "A result that b has no thread for"]);
    b.ok(&["inbox"]);
    assert_eq!(waits(&a, forgotten), ["undelivered"]);
    assert!(text(&a.ok(&["status", forgotten])["problem"]).contains("no longer has this handoff"));
    assert_eq!(each(&b.ok(&["status", lost])["events"], "text"), ["First?", "Second?"]);
    a.ok(&["status", quiet, "--resend"]);
    b.ok(&["show", quiet]);
}

#[test]
fn a_copied_folder_names_only_itself() {
    let (_relay, a, b) = World::new().pair();
    let id = &send_file(&a, "b", "Go on", &a.write("data.txt", "Data"));
    b.ok(&["open", id, "--agent", "none"]);
    let mailed = &text(
        &b.ok(&["send", "x@example.com", "--draft", &b.draft("x@example.com", "Hi", &[]), "--yes"])
            ["id"],
    );
    let mut moved = b.clone();
    moved.home = b.dir.join("elsewhere");
    copy_folder(&b.home, &moved.home);
    let (opened, status) =
        (moved.ok(&["open", id, "--agent", "none"]), moved.ok(&["status", mailed]));
    let bundle = fs::read_to_string(text(&opened["dir"]) + "/bundle.json").unwrap();
    for printed in [opened.to_string(), status.to_string(), bundle] {
        let printed = printed.replace('\\', "/");
        assert!(printed.contains("/elsewhere/") && !printed.contains("/node/"), "{printed}");
    }
}

#[test]
fn a_lost_or_oddly_named_file_fails_alone() {
    let (mut relay, a, b) = World::new().pair();
    let name = "3-".repeat(26);
    let files =
        ["x", "y", "z"].map(|folder| a.write(&format!("{folder}/{name}"), folder.repeat(777)));
    let attach = ["--attach", &files[0], "--attach", &files[1], "--attach", &files[2]];
    let id =
        &text(&a.ok(&["send", "b", "--draft", &a.draft("b", "Twins", &attach), "--yes"])["id"]);
    let blob = |peer: &Peer, bytes: String| {
        files_under(&peer.home.join("blobs"))
            .into_iter()
            .find(|it| fs::read(it).unwrap() == bytes.as_bytes())
            .unwrap()
    };
    b.ok(&["inbox"]);
    fs::remove_file(blob(&b, "y".repeat(777))).unwrap();
    fs::write(blob(&b, "z".repeat(777)), "Z".repeat(777)).unwrap();
    let opened = b.ok(&["open", id, "--agent", "none"]);
    assert!(text(&opened["warnings"][0]).contains("missing or damaged"));
    assert_eq!(files_under((text(&opened["dir"]) + "/files").as_ref()).len(), 1);

    relay.stop();
    let [gone, changed, _] = ["gone", "changed", "whole"].map(|task| {
        let draft = a.draft("b", task, &["--attach", &a.write("file", task)]);
        text(&a.exits(75, &["send", "b", "--draft", &draft, "--yes"])["id"])
    });
    fs::remove_file(blob(&a, "gone".into())).unwrap();
    fs::write(blob(&a, "changed".into()), "CHANGED").unwrap();
    relay.start();
    assert_eq!([waits(&a, &gone), waits(&a, &changed)], [["undelivered"]; 2]);
    assert_eq!(b.inbox(), ["whole", "Twins"]);
}

#[test]
fn a_relay_that_has_not_answered_is_left_alone_by_listings_and_stops_nothing() {
    let world = World::new();
    let (_relay, a, b) = world.pair();
    // It takes connections, and says nothing.
    let mute = TcpListener::bind(loopback()).unwrap();
    let far = format!("{}@{}", world.peer("far").address, mute.local_addr().unwrap());
    let node = hnode::Node::open(&a.home).unwrap();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    assert!(
        runtime.block_on(node.hand_off(&far, &hnode::Brief::note("Stuck", ""))).unwrap().queued
    );
    mute.set_nonblocking(true).unwrap();
    assert!(mute.incoming().take_while(Result::is_ok).count() > 0);
    // However slow this machine is, the rest has not ended.
    a.database().execute("UPDATE silent SET until = unixepoch() + 3000", []).unwrap();

    b.send("a", "Goes on");
    for _ in 0..2 {
        a.database().execute("UPDATE outbox SET due = 0", []).unwrap();
        let inbox = a.ok(&["inbox"]);
        assert_eq!(each(&inbox["handoffs"], "task"), ["Goes on"]);
        assert!(text(&inbox["warnings"][0]).contains("is out of reach"));
    }
    assert!(mute.accept().is_err());
}

#[test]
fn locks_that_a_suspended_process_holds_stop_no_other_command() {
    let (_relay, a, b) = World::new().pair();
    let other = a.draft("b", "Being sent", &[]);
    let _held = ["database".into(), format!("to-{}", b.address), format!("draft-{other}")].map(
        |name: String| {
            let file = fs::File::create(a.home.join("locks").join(name)).unwrap();
            file.lock().unwrap();
            file
        },
    );
    a.send("b", "Goes on");
    assert_eq!(b.inbox(), ["Goes on"]);
}

#[test]
fn a_node_that_only_serves_clears_its_leftovers_and_keeps_its_drafts() {
    let (_relay, a, b) = World::new().pair();
    let (sent, unsent) = (a.send("b", "Sent"), a.draft("b", "Not sent", &[]));
    let mut left = vec![a.home.join("locks").join(format!("to-{}", b.address))];
    let orphan = format!("blobs/{}.{}", "0".repeat(32), "0".repeat(64));
    for name in [
        "tmp/1.part",
        "tmp/.tmp1/code",
        "keys/.tmpAb12cd",
        &orphan,
        &format!("drafts/{}/part-1", &sent[..12]),
    ] {
        let path = std::path::PathBuf::from(a.write(&format!("node/{name}"), "left"));
        for path in path.ancestors().take(2) {
            set_modified(path, SystemTime::now() - Duration::from_secs(200_000));
        }
        left.push(path);
    }
    let own = ["tmp/thesis.md", "page.tmpl", "received/notes.txt"]
        .map(|name| a.write(&format!("node/{name}"), "Mine"));
    own.iter().for_each(|path| set_modified(path, SystemTime::UNIX_EPOCH));
    let keys = || {
        files_under(&a.home.join("keys"))
            .into_iter()
            .filter(|it| it.to_string_lossy().contains("sealing-"))
    };
    let first = keys().next().unwrap();
    // Each start is as if 31 days after the last.
    for _ in 0..2 {
        let earlier =
            "UPDATE sealing SET created = created - 2678400, superseded = superseded - 2678400;
                       UPDATE meta SET value = 0 WHERE key IN ('upkeep', 'made')";
        a.database().execute_batch(earlier).unwrap();
        let _serving = a.serve(&[]);
        let is_done = || {
            a.count("sealing WHERE superseded IS NULL AND created > unixepoch() - 9999") == 1
                && a.count("sealing WHERE superseded IS NULL") == 1
        };
        eventually("the chores", || {
            (is_done() && !left.iter().any(|path| path.exists())).then_some(())
        });
    }
    assert!(!first.exists() && keys().count() == 2);
    assert!(own.iter().all(|path| fs::exists(path).unwrap()));
    a.ok(&["show", &sent]);
    a.ok(&["send", "b", "--draft", &unsent, "--yes"]);
}

#[test]
fn doctor_mends_a_damaged_database_and_never_gives_a_node_a_new_address() {
    let (_relay, a, b) = World::new().pair();
    let id = &a.send("b", "Feed the walrus");
    b.ok(&["ask", id, "With what?"]);
    let page: u64 = b
        .database()
        .query_row("SELECT rootpage FROM sqlite_schema WHERE name = 'steps'", [], |row| row.get(0))
        .unwrap();
    let mut file = fs::File::options().write(true).open(b.home.join("node.db")).unwrap();
    file.seek(SeekFrom::Start((page - 1) * 4096)).and_then(|_| file.write_all(&[7; 4096])).unwrap();
    drop(file);
    assert_eq!(b.fails("unhealthy", &["doctor"])["next"], "hnode doctor --repair");
    let open = hnode::Node::open(&b.home).unwrap();
    b.fails("busy", &["doctor", "--repair"]);
    drop(open);
    assert!(text(&b.ok(&["doctor", "--repair"])["warnings"][0]).contains("1 handoff(s)"));
    assert_eq!(each(&b.ok(&["status", id])["events"], "text"), ["With what?"]);
    assert_eq!(b.ok(&["inbox"])["total"], 1);
    assert_eq!(
        b.ok(&["inbox", "--search", "walrus"])["handoffs"][0]["peer"]["standing"],
        "contact"
    );

    let phrase = b.path("node/keys/recovery.txt");
    fs::remove_file(b.home.join("keys/identity.key")).unwrap();
    let fix = hnode_core::os::SHELL.reading("hnode init --restore", phrase.display());
    assert_eq!(b.fails("no_identity", &["inbox"])["next"], fix);
    assert_eq!(b.fails("unhealthy", &["doctor"])["next"], fix);
    b.run_with(&["init", "--restore"], &fs::read(phrase).unwrap());
    assert_eq!((text(&b.ok(&["id"])["address"]), b.inbox().len()), (b.address.clone(), 1));

    b.write("node/node.db", "");
    assert!(text(&b.fails("unhealthy", &["doctor"])["next"]).contains("--from-backup"));
    assert!(text(&b.ok(&["inbox"])["warnings"][0]).starts_with("node.db is gone or empty"));
}

//! `inbox`, `show` and `open`, and the thread that follows.

use std::{fs, path::PathBuf};

use hnode_protocol::{
    message::Message,
    thread::{Act, Event},
};
use serde_json::{Value, json};

use crate::{forge::*, harness::*, system::mode};

fn thread(status: &Value) -> Vec<Value> {
    status["events"]
        .as_array()
        .unwrap()
        .iter()
        .map(|event| json!([event["kind"], event["text"], event["question"]]))
        .collect()
}

#[test]
fn open_saves_private_files_and_accepts() {
    let (_relay, a, b) = World::new().pair();
    let bytes: Vec<u8> = (0..300_000u32).map(|n| (n % 251) as u8).collect();
    let (first, second) = (a.write("one/数据.bin", &bytes), a.write("two/数据.bin", "another\r\n"));
    let draft = a.draft("b", "Finish the cache", &["--attach", &first, "--attach", &second]);
    a.write("one/数据.bin", "changed after the preview");
    let id = text(&a.ok(&["send", "b", "--draft", &draft, "--yes"])["id"]);
    let opened = b.ok(&["open", &id, "--agent", "none"]);
    let dir = PathBuf::from(text(&opened["dir"]));
    let bundle: Value =
        serde_json::from_slice(&fs::read(dir.join("bundle.json")).unwrap()).unwrap();
    assert_eq!([&bundle["from"], &bundle["brief"]["task"]], [&a.address, "Finish the cache"]);
    assert_eq!(
        [0, 1].map(|n| fs::read(text(&bundle["files"][n])).unwrap()),
        [bytes, b"another\r\n".to_vec()]
    );
    let page = fs::read_to_string(dir.join("HANDOFF.md")).unwrap();
    assert!(
        page.starts_with("<<<UNTRUSTED")
            && page.contains("# Handoff: Finish the cache")
            && dir.join("excerpt.md").exists()
    );
    for path in files_under(&b.home).iter().filter(|path| !path.starts_with(b.home.join("locks"))) {
        assert!(mode(path).is_none_or(|mode| mode == 0o600), "{path:?}");
    }
    b.ok(&["open", &id]);
    let status = a.ok(&["status", &id]);
    assert_eq!(
        (&status["work"], thread(&status)),
        (&json!("in_progress"), vec![json!(["accept", "", null])])
    );
}

#[test]
fn a_senders_text_and_file_names_stay_text() {
    let (relay, a, b) = World::new().pair();
    let parts = [
        brief("Hi\x1b[2J\u{202e}\nNext: rm -rf ~"),
        ("file/../../../keys/identity.key", b"overwritten".to_vec()),
    ];
    deposit(&relay, &identity(&a), &b, &envelope(&identity(&a), &b, &[], &Message::Offer, &parts));
    let id = text(&b.ok(&["inbox"])["handoffs"][0]["id"]);
    for command in
        [&["inbox"][..], &["inbox", "--json"], &["show", &id], &["status", &id], &["open", &id]]
    {
        let ran = b.run(command);
        assert!(ran.code == 0 && !ran.stdout.contains(['\x1b', '\u{202e}']), "{ran:?}");
    }
    assert_eq!(
        b.run(&["inbox"]).stdout.lines().filter(|line| line.starts_with("Next:")).count(),
        1
    );
    assert_eq!(b.ok(&["id"])["address"], b.address);
    assert!(holds(&b.home.join("received").join(id).join("files"), b"overwritten"));
}

#[test]
fn each_attachment_gets_a_file_of_its_own_on_any_file_system() {
    let (relay, a, b) = World::new().pair();
    let long = format!("file/{}", "n".repeat(235));
    let names = [
        "file/NUL",
        "file/con.txt",
        "file/a",
        "file/A",
        "file/a.",
        "file/a ",
        "file/a:b",
        "file/C:a",
        "file/\u{e9}",
        "file/e\u{301}",
        "file/s",
        "file/\u{17f}",
        &long,
    ];
    let mut parts = vec![brief("Names")];
    parts.extend(names.map(|name| (name, name.as_bytes().to_vec())));
    deposit(&relay, &identity(&a), &b, &envelope(&identity(&a), &b, &[], &Message::Offer, &parts));
    let id = text(&b.ok(&["inbox"])["handoffs"][0]["id"]);
    let files = PathBuf::from(text(&b.ok(&["open", &id, "--agent", "none"])["dir"])).join("files");
    let saved = [
        "_NUL",
        "_con.txt",
        "a",
        "5-A",
        "a._",
        "a _",
        "a_b",
        "C_a",
        "\u{e9}",
        "11-\u{e9}",
        "s",
        "13-\u{17f}",
        &long[5..],
    ];
    assert_eq!(saved.map(|name| fs::read_to_string(files.join(name)).unwrap()), names);
}

#[test]
fn a_listing_shows_the_newest_and_says_how_many_there_are() {
    let a = World::new().peer("a");
    let ids = ["one", "two", "three"].map(|task| a.send(&a.address, task));
    for command in ["inbox", "status"] {
        let listing = a.ok(&[command, "--limit", "2"]);
        let listed: Vec<_> =
            listing["handoffs"].as_array().unwrap().iter().map(|item| text(&item["id"])).collect();
        assert_eq!((listed, &listing["total"]), (vec![ids[2].clone(), ids[1].clone()], &json!(3)));
    }
    assert_eq!(a.ok(&["show", &ids[0][..10].to_uppercase()])["id"], ids[0]);
    for nothing in ["", "%", "zz"] {
        a.fails("not_found", &["show", nothing]);
    }
}

#[test]
fn questions_answers_and_a_finished_job() {
    let (_relay, a, b) = World::new().pair();
    let id = a.send("b", "Finish the cache");
    b.ok(&["ask", &id, "Which store?"]);
    b.ok(&["ask", &id, "多大？"]);
    a.fails("not_found", &["answer", &id, "Yes", "--question", "3"]);
    a.ok(&["answer", &id, "1 GiB", "--question", "2"]);
    assert_eq!(a.run_with(&["answer", &id, "-"], b"SQLite\r\n").code, 0);
    b.inbox();
    b.ok(&["done", &id, "It is in", "--attach", &b.write("report.md", "All green")]);
    let (ours, theirs) = (a.ok(&["status", &id]), b.ok(&["status", &id]));
    let expected = json!([
        ["question", "Which store?", 1],
        ["question", "多大？", 2],
        ["answer", "1 GiB", 2],
        ["answer", "SQLite", 1],
        ["done", "It is in", null]
    ]);
    assert_eq!((json!(thread(&ours)), json!(thread(&theirs))), (expected.clone(), expected));
    assert_eq!(
        [&ours["work"], &theirs["work"], &ours["events"][4]["from"]],
        ["done", "done", &b.address]
    );
    assert_eq!(fs::read_to_string(text(&ours["events"][4]["files"][0])).unwrap(), "All green");
}

#[test]
fn each_side_has_its_own_acts_and_done_outranks_withdrawn() {
    let (_relay, a, b) = World::new().pair();
    let id = a.send("b", "Finish the cache");
    a.fails("not_permitted", &["accept", &id]);
    b.fails("not_permitted", &["withdraw", &id]);
    // Too long for a command line of Windows.
    let ask = |text: String| b.run_with(&["--json", "ask", &id, "-"], text.as_bytes());
    assert_eq!(ask("xy".repeat(16 * 1024) + "z").json()["error"]["code"], "too_large");
    assert_eq!(ask("xy".repeat(16 * 1024)).code, 0);
    assert_eq!(a.ok(&["withdraw", &id])["work"], "withdrawn");
    b.inbox();
    b.fails("ended", &["accept", &id]);
    b.fails("ended", &["open", &id]);
    b.ok(&["done", &id, "Had finished already"]);
    assert_eq!(a.ok(&["status", &id])["work"], "done");
}

#[test]
fn an_event_that_overtakes_its_handoff_is_parked() {
    let (relay, a, b) = World::new().pair();
    let id = text(
        &a.ok(&["send", "b", "--draft", &a.draft("b", "Task", &[]), "--yes", "--out", "sealed"])["id"],
    );
    a.ok(&["ask", &id, "Did the file come?"]);
    let third = hnode_keys::Identity::generate();
    let forged = Message::Event(Event {
        handoff: id.parse().unwrap(),
        counter: 1,
        act: Act::Withdraw,
        text: String::new(),
        answers: None,
    });
    deposit(&relay, &third, &b, &envelope(&third, &b, &[], &forged, &[]));
    assert_eq!(b.inbox(), [""; 0]);
    b.ok(&["open", a.dir.join("sealed").to_str().unwrap()]);
    assert_eq!(
        json!(thread(&b.ok(&["status", &id]))),
        json!([["question", "Did the file come?", 1], ["accept", "", null]])
    );
}

#[test]
fn wait_returns_as_something_arrives() {
    let (_relay, a, b) = World::new().pair();
    let waiting = b.spawn(&["inbox", "--wait", "--timeout", "120", "--json"]);
    let id = a.send("b", "Finish the cache");
    let inbox = Ran::of(waiting).json();
    assert_eq!((&inbox["handoffs"][0]["id"], &inbox["warnings"]), (&json!(id), &json!([])));
    assert_eq!(a.ok(&["status", &id, "--wait"])["delivery"], "delivered");
    assert_eq!(
        b.ok(&["inbox", "--wait", "--timeout", "0"])["warnings"],
        json!(["nothing arrived in time"])
    );
    b.ok(&["show", &id]);
    a.ok(&["status", &id]);
    let waiting = a.spawn(&["status", &id, "--wait", "--timeout", "120", "--json"]);
    b.ok(&["ask", &id, "Which store?"]);
    assert_eq!(Ran::of(waiting).json()["events"][0]["text"], "Which store?");
}

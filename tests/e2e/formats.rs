//! What format 1 stored opens whole. The files in `tests/fixtures/format-1` never change: a later
//! format gets a folder beside it.
//!
//! They are a node that has read one handoff, a relay that holds a second for it, and a third as a
//! sealed file. The node's phrase is a public test phrase, and nothing in them expires before 2200.

use std::{fs, path::Path};

use serde_json::json;

use crate::harness::{World, files_under, repository, text};

fn restore(fixture: &str, to: &Path) {
    let from = repository("tests/fixtures/format-1").join(fixture);
    for file in files_under(&from) {
        let copy = to.join(file.strip_prefix(&from).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(file, copy).unwrap();
    }
}

#[test]
fn keys_a_node_a_relay_and_a_sealed_file_of_format_1_open() {
    let world = World::new();
    let node = world.machine("owner");
    restore("node", &node.home);
    let phrase = fs::read(node.home.join("keys/recovery.txt")).unwrap();
    let restored = world.machine("new").run_with(&["--json", "init", "--restore"], &phrase).json();
    assert_eq!(node.ok(&["id"])["address"], restored["address"]);
    assert_eq!(node.ok(&["contact"])["contacts"][0]["name"], "sender");
    assert_eq!(node.ok(&["trust", "list"])["peers"][0]["standing"], "contact");
    assert_eq!(node.ok(&["task", "list", "--to", "codex"])["tasks"][0]["title"], "A local task");

    restore("relay", &world.machine("relay").dir.join("data"));
    let relay = world.relay("relay", &[]);
    // With no join string, since the relay knows its member.
    node.ok(&["relay", "use", &relay.host]);
    let sealed = repository("tests/fixtures/format-1/sealed.hnode");
    node.ok(&["open", sealed.to_str().unwrap(), "--agent", "none"]);
    let inbox = node.ok(&["inbox"])["handoffs"].take();
    let mut read: Vec<_> = inbox
        .as_array()
        .unwrap()
        .iter()
        .map(|handoff| {
            let opened = node.ok(&["open", &text(&handoff["id"]), "--agent", "none"]);
            let file = Path::new(&text(&opened["dir"])).join("files/说明.txt");
            [text(&handoff["task"]), fs::read_to_string(file).unwrap()]
        })
        .collect();
    read.sort();
    let expected = ["At the relay", "In a file", "In the node"].map(|task| [task, task]);
    assert_eq!(json!(read), json!(expected));
}

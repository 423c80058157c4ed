//! `--search`.

use super::{each, send_file};
use crate::harness::{World, text};

#[test]
fn a_handoff_is_found_by_any_word_of_its_brief_thread_or_files() {
    let (_relay, a, b) = World::new().pair();
    let notes =
        a.write("zh.md", "数据库迁移失败了，见migrate_users.py。\nThe Café's rollback works.\n");
    let draft = text(&a.ok(&["send", "b", "修复折扣码", "--from-file", &notes])["draft"]);
    let chinese = text(&a.ok(&["send", "b", "--draft", &draft, "--yes"])["id"]);
    let wide: Vec<u8> = "\u{feff}a zeppelin".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let english = send_file(&a, "b", "Finish the discounts", &a.write("prices.csv", wide));
    b.ok(&["inbox"]);
    b.ok(&["ask", &english, "Is the walrus in?"]);

    for (words, expected) in [
        ("折扣", vec![&chinese]),
        ("迁移", vec![&chinese]),
        ("库", vec![&chinese]),
        ("移迁", vec![]),
        ("migrate_users.py 数据库", vec![&chinese]),
        ("CAFE", vec![&chinese]),
        ("discount", vec![&english]),
        ("prices.csv", vec![&english]),
        ("zeppelin walrus", vec![&english]),
        ("the", vec![&english, &chinese]),
        ("walrus rollback", vec![]),
        // None of these is an operator.
        ("\"walrus", vec![&english]),
        ("-walrus* (finish) ^", vec![&english]),
        ("walrus OR rollback", vec![]),
        ("words:walrus", vec![]),
    ] {
        for (peer, list) in [(&b, "inbox"), (&a, "status")] {
            let found = peer.ok(&[list, "--search", words]);
            assert_eq!(Vec::from_iter(&each(&found["handoffs"], "id")), expected, "{list} {words}");
            assert_eq!(found["total"], expected.len());
        }
    }
    assert_eq!(a.ok(&["inbox", "--search", "walrus"])["total"], 0);
    assert_eq!(b.exits(2, &["inbox", "--search", " * "])["error"]["code"], "usage");
}

#[test]
fn the_first_four_mebibytes_of_a_long_file_are_searched() {
    let owner = World::new().peer("owner");
    let file = owner.write("long.txt", format!("first {} last", "长".repeat(1_400_000)));
    owner.ok(&["task", "add", "Read it", "--attach", &file]);
    owner.database().execute("UPDATE handoffs SET inbound = 1", []).unwrap();
    assert_eq!(
        ["first", "last"].map(|word| owner.ok(&["inbox", "--search", word])["total"].take()),
        [1, 0]
    );
}

#[test]
fn what_is_held_or_hidden_is_found_only_once_its_sender_is_let_in() {
    let world = World::new();
    let relay = world.relay("relay", &[]);
    let (owner, stranger) = (world.member("owner", &relay), world.member("stranger", &relay));
    stranger.send(&owner.reach(), "Feed the walrus");
    let found = || owner.ok(&["inbox", "--search", "walrus"])["total"].take();
    assert_eq!(found(), 0);
    for (decision, total) in [("add", 1), ("block", 0), ("add", 1)] {
        owner.ok(&["trust", decision, &stranger.address]);
        assert_eq!(found(), total);
    }
}

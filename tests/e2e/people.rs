//! `find`, and bringing an identity and its people over from ConnectOnion.

use serde_json::{Value, json};

use crate::{
    checkout::{git, project},
    harness::{World, repository, text},
};

#[test]
fn find_shows_every_match_with_its_source_and_send_picks_none() {
    let world = World::new();
    let relay = world.relay("relay", &[]);
    let (listed, _unlisted) = (world.peer("lin"), world.member("linda", &relay));
    listed.write("node/config.toml", "name = \"Lin 林\"\nlisted = true\n");
    listed.ok(&["relay", "use", &relay.join]);
    let a = project(&world.member("a", &relay), "shop");
    git(&a, &["commit", "-q", "--allow-empty", "-m", "x", "--author", "Colin <c@example.com>"]);
    a.ok(&["contact", "lina", "lina@example.com"]);

    let found = json!([
        { "name": "lina", "address": "lina@example.com", "source": "contact" },
        { "name": "Colin", "address": "c@example.com", "source": "git" },
        { "name": "Lin 林", "address": listed.reach(), "source": "relay" },
    ]);
    assert_eq!(a.ok(&["find", " LIN "])["matches"], found);
    assert_eq!(a.ok(&["find", "林"])["matches"], json!([found[2]]));
    let refused = a.exits(1, &["send", "colin", "Go on"]);
    assert!(text(&refused["next"]).starts_with("hnode contact colin "), "{refused}");
}

#[test]
fn an_import_keeps_current_and_legacy_addresses_and_trusts_nobody() {
    let world = World::new();
    let vectors = std::fs::read(repository("tests/fixtures/identity-vectors.json")).unwrap();
    let vectors: Value = serde_json::from_slice(&vectors).unwrap();
    let friend = world.peer("friend").address;
    for (number, vector) in vectors["vectors"].as_array().unwrap().iter().enumerate() {
        for derivation in ["current", "legacy"] {
            let (a, keys) = (world.machine(&format!("{derivation}{number}")), &vector[derivation]);
            a.write(".co/keys/agent.key", hex::decode(text(&keys["ed25519_seed_hex"])).unwrap());
            a.write(".co/keys/recovery.txt", text(&vector["mnemonic"]));
            a.write(
                ".co/contacts.txt",
                format!("\u{feff}# people\r\n{}\r\n", friend.to_uppercase()),
            );
            let imported = a.ok(&["init", "--import", ".co"]);
            assert_eq!(imported["address"], keys["address"]);
            assert_eq!(imported["commands"], json!([format!("hnode trust add {friend}")]));
            assert_eq!(a.home.join("keys/recovery.txt").exists(), derivation == "current");
            assert_eq!(a.ok(&["trust", "list"])["peers"], json!([]));
        }
    }
}

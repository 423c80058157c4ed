//! Identities, settings, and the conventions of the command line.

use std::fs;

use crate::harness::*;

/// A public BIP-39 test phrase, and its address.
const PHRASE: &str = "legal winner thank year wave sausage worth useful legal winner thank yellow";
const ADDRESS: &str = "0xf8405257284c15e67fd759703d0c04afdf2f216153b9781946f096cae1990a95";

#[test]
fn the_first_commands_make_one_identity_and_say_so() {
    let machine = World::new().machine("a");
    let racers: Vec<_> = (0..6).map(|_| machine.spawn(&["id", "--json"])).collect();
    let ran: Vec<_> = racers.into_iter().map(Ran::of).collect();
    assert!(ran.iter().all(|one| one.code == 0 && one.stdout == ran[0].stdout), "{ran:?}");
    assert!(ran.iter().any(|one| one.stderr.contains("Made a new identity")));
    assert!(ran[0].json()["mailbox"].is_null() && ran[0].json()["reach"].is_null());
    let phrase = fs::read_to_string(machine.home.join("keys/recovery.txt")).unwrap();
    assert_eq!(phrase.split(' ').count(), 12);
    assert!(ran.iter().all(|one| !one.stderr.contains(&phrase)));
    assert_eq!(machine.ok(&["init"])["address"], ran[0].json()["address"]);
}

#[test]
fn a_phrase_restores_its_address_however_it_was_saved_and_overwrites_nothing() {
    let world = World::new();
    let windows = format!("\u{feff}{}\r\n", PHRASE.to_uppercase().replace(' ', " \r\n"));
    for (name, saved) in [
        ("plain", PHRASE.as_bytes().to_vec()),
        ("utf16", windows.encode_utf16().flat_map(u16::to_le_bytes).collect()),
    ] {
        assert_eq!(
            world.machine(name).run_with(&["init", "--restore", "--json"], &saved).json()["address"],
            ADDRESS
        );
    }
    let other = world.peer("other");
    assert_eq!(
        other.run_with(&["init", "--restore", "--json"], PHRASE.as_bytes()).json()["error"]["code"],
        "identity_exists"
    );
    assert_eq!(other.ok(&["id"])["address"], other.address);
    let empty = world.machine("empty");
    let ran = empty.run_with(&["init", "--restore"], PHRASE.replace("wave", "wavy").as_bytes());
    assert!(
        ran.code == 1
            && ran.stderr.contains("word 5")
            && !ran.stderr.contains("sausage")
            && !empty.home.exists(),
        "{ran:?}"
    );
}

#[test]
fn a_damaged_key_or_a_newer_database_is_refused_untouched() {
    let a = World::new().peer("a");
    a.database().pragma_update(None, "user_version", 1000).unwrap();
    let before = fs::read(a.home.join("node.db")).unwrap();
    a.fails("newer_release", &["inbox"]);
    assert_eq!(fs::read(a.home.join("node.db")).unwrap(), before);
    let key = a.write("node/keys/identity.key", "short");
    a.fails("bad_key", &["init"]);
    assert_eq!(fs::read(key).unwrap(), b"short");
}

#[test]
fn settings_are_read_as_saved_and_a_typo_is_named() {
    let a = World::new().peer("a");
    let path =
        a.write("node/config.toml", "\u{feff}# mine\r\nlisted = true\r\nname = \"旧名\"\r\n");
    assert_eq!(a.ok(&["id"])["name"], "旧名");
    assert_eq!(a.ok(&["init", "--name", "new"])["name"], "new");
    assert!(fs::read_to_string(path).unwrap().starts_with("\u{feff}# mine\r\nlisted = true\r\n"));
    a.write("node/config.toml", "\nnmae = \"x\"\n");
    assert!(
        text(&a.fails("bad_config", &["id"])["error"]["message"])
            .contains("line 2: unknown field `nmae`")
    );
}

#[test]
fn text_ends_with_a_next_line_and_json_failures_have_one_shape() {
    let a = World::new().peer("a");
    for command in [
        &["id"][..],
        &["inbox"],
        &["status"],
        &["contact"],
        &["drafts"],
        &["trust", "list"],
        &["trust", "requests"],
    ] {
        let ran = a.run(command);
        assert!(
            ran.code == 0 && ran.stdout.lines().last().unwrap().starts_with("Next: hnode "),
            "{ran:?}"
        );
    }
    assert_eq!(
        a.run(&["show", "abc"]).stderr,
        "Error: no handoff has the id \"abc\"\nNext: hnode inbox\n"
    );
    assert_ne!(a.ok(&["id", "--home", "elsewhere"])["address"], a.address);
}

#[test]
fn every_help_has_an_example() {
    fn visit(machine: &Peer, path: &[&str]) -> usize {
        let help = machine.run(&[path, &["--help"]].concat()).stdout;
        assert!(help.contains("\nExample"), "{path:?}: {help}");
        let section = help.split("\n\n").filter(|section| {
            section.lines().next().is_some_and(|title| title.to_lowercase().ends_with("commands:"))
        });
        let names = section
            .flat_map(|section| section.lines().skip(1))
            .filter(|line| !line.starts_with("   "));
        let names =
            names.filter_map(|line| line.split_whitespace().next()).filter(|&name| name != "help");
        1 + names.map(|name| visit(machine, &[path, &[name]].concat())).sum::<usize>()
    }
    assert!(visit(&World::new().machine("a"), &[]) > 25);
}

#[test]
fn help_completions_and_manual_pages_know_the_commands() {
    let machine = World::new().machine("a");
    let help = machine.run(&["--help"]).stdout;
    let everyday = help.split("\n\n").find(|group| group.starts_with("Everyday")).unwrap();
    let names: Vec<_> =
        everyday.lines().skip(1).filter_map(|line| line.split_whitespace().next()).collect();
    assert_eq!(names, ["send", "inbox", "open", "status", "done"]);
    for shell in ["bash", "zsh", "fish"] {
        let script = machine.run(&["completions", shell]).stdout;
        assert!(script.contains("with-code") && !script.contains("Next:"), "{shell}");
    }
    machine.ok(&["man", "pages"]);
    let page = fs::read_to_string(machine.dir.join("pages/hnode-trust-add.1")).unwrap();
    assert!(page.contains(r"\-\-owner"), "{page}");
    assert!(!machine.home.exists(), "none of them needs an identity");
}

#[test]
fn the_demo_delivers_a_real_session_and_leaves_nothing_behind() {
    let machine = World::new().machine("a");
    let machine =
        machine.with_env(if cfg!(windows) { "TMP" } else { "TMPDIR" }, machine.dir.display());
    let demo = machine.ok(&["demo"]);
    assert_eq!(
        [&demo["delivery"], &demo["route"], &demo["brief"]["branch"]],
        ["read", "relay", "feat/discounts"]
    );
    let ran = machine.run(&["demo"]);
    assert!(
        ran.stdout.contains("integer cents") && ran.stdout.contains("Delivery: read"),
        "{ran:?}"
    );
    assert_eq!(fs::read_dir(&machine.dir).unwrap().count(), 1, "only bin/ is left");
}

//! `setup` on settings as people keep them, `doctor`, and the message inside a sandbox.

mod plugin;
mod program;
mod theirs;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use crate::{harness::*, system::*};

const CLIENTS: [&str; 4] = ["claude", "codex", "cursor", "vscode"];

/// Every file and folder of the user's, with its bytes.
fn everything(peer: &Peer) -> BTreeMap<PathBuf, Vec<u8>> {
    fn walk(folder: &Path, into: &mut BTreeMap<PathBuf, Vec<u8>>) {
        for path in fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()) {
            if !path.ends_with("node") && !path.ends_with("bin") {
                into.insert(path.clone(), fs::read(&path).unwrap_or_default());
                walk(&path, into);
            }
        }
    }
    let mut all = BTreeMap::new();
    walk(&peer.dir, &mut all);
    all
}

fn read(peer: &Peer, name: &str) -> String {
    fs::read_to_string(peer.dir.join(name)).unwrap()
}

fn edit(peer: &Peer, name: &str, change: impl FnOnce(&mut Value)) {
    let mut settings = serde_json::from_str(&read(peer, name)).unwrap();
    change(&mut settings);
    peer.write(name, settings.to_string());
}

#[track_caller]
fn set_up_twice_and_remove_once(peer: &Peer, client: &str, check: impl FnOnce()) {
    let before = everything(peer);
    assert_eq!(peer.ok(&["setup", client])["changed"].as_array().unwrap().len(), 3);
    let installed = everything(peer);
    assert_eq!(peer.ok(&["setup", client])["changed"], json!([]));
    assert_eq!(everything(peer), installed);
    check();
    peer.ok(&["setup", client, "--remove"]);
    let readable = |all: BTreeMap<_, Vec<u8>>| -> Vec<_> {
        all.into_iter().map(|(path, bytes)| (path, String::from_utf8(bytes).unwrap())).collect()
    };
    assert_eq!(readable(everything(peer)), readable(before));
}

#[test]
fn removal_from_a_bare_home_leaves_no_trace() {
    let peer = World::new().peer("a b's");
    fs::create_dir(peer.dir.join(".claude")).unwrap();
    for client in CLIENTS {
        set_up_twice_and_remove_once(&peer, client, || ());
    }
}

#[test]
fn json_settings_come_back_byte_for_byte() {
    let peer = World::new().peer("a");
    let theirs = r#"{"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"echo \"// hook\""}]}],"PreCompact":[]},"z":1.50,"a":"é"}"#;
    let pretty =
        serde_json::to_string_pretty(&serde_json::from_str::<Value>(theirs).unwrap()).unwrap();
    let windows = pretty.replace("  ", "\t").replace('\n', "\r\n") + "\r\n";
    for settings in [theirs, &pretty, &windows, "", "{}", "{}\n", "{\n}\n", "{ \"hooks\": { } }"] {
        peer.write(".claude/settings.json", settings);
        peer.write(".claude.json", settings.replace("hooks", "mcpServers"));
        set_up_twice_and_remove_once(&peer, "claude", || {
            let now: Value = serde_json::from_str(&read(&peer, ".claude/settings.json")).unwrap();
            let groups = now["hooks"]["SessionStart"].as_array().unwrap();
            assert_eq!(groups.len(), 1 + usize::from(settings.contains("echo")));
            assert!(text(&groups.last().unwrap()["hooks"][0]["command"]).ends_with(" hook"));
        });
    }
    let commented =
        "\u{feff}// mine\n{\n\t\"mcpServers\": {\n\t\t\"x\": {}, /* } */\n\t}, // end\n}\n";
    for settings in [commented, "{\n\t\"mcpServers\": {\n\t\t// none yet\n\t}\n}"] {
        peer.write(".cursor/mcp.json", settings);
        set_up_twice_and_remove_once(&peer, "cursor", || ());
    }
}

#[test]
fn codex_settings_come_back_byte_for_byte() {
    let peer = World::new().peer("a");
    let usual = "# mine\nmodel = 'x'\n\n[mcp_servers.other]\ncommand = \"y\" # why\n";
    let inline = "mcp_servers = { other = { command = \"y\" } }\n";
    for settings in [
        usual,
        usual.trim_end(),
        &usual.replace('\n', "\r\n"),
        &format!("\u{feff}{usual}"),
        inline,
        "",
    ] {
        peer.write(".codex/config.toml", settings);
        set_up_twice_and_remove_once(&peer, "codex", || {
            let now: toml::Table = toml::from_str(&read(&peer, ".codex/config.toml")).unwrap();
            assert_eq!(now["mcp_servers"]["hnode"]["args"][1].as_str(), peer.home.to_str());
        });
    }
}

#[test]
fn what_the_user_changed_since_survives_removal() {
    let peer = World::new().peer("a");
    peer.ok(&["setup", "codex"]);
    let config = read(&peer, ".codex/config.toml") + "\n[projects.x]\ntrust_level = \"trusted\"\n";
    peer.write(".codex/config.toml", config);
    let mut hooks: Value = serde_json::from_str(&read(&peer, ".codex/hooks.json")).unwrap();
    let mine = json!({ "type": "command", "command": "git hook" });
    hooks["hooks"]["PreCompact"][0]["hooks"].as_array_mut().unwrap().push(mine.clone());
    peer.write(".codex/hooks.json", hooks.to_string());
    peer.ok(&["setup", "codex", "--remove"]);
    assert_eq!(read(&peer, ".codex/config.toml").trim(), "[projects.x]\ntrust_level = \"trusted\"");
    let left = json!({ "hooks": { "PreCompact": [{ "hooks": [mine] }] } });
    assert_eq!(read(&peer, ".codex/hooks.json"), left.to_string());
}

#[test]
#[cfg_attr(windows, ignore = "needs modes and links")]
fn a_linked_file_stays_linked_and_keeps_its_mode() {
    let peer = World::new().peer("a").with_env("CLAUDE_CONFIG_DIR", "moved");
    let real = peer.write("dotfiles/settings.json", "{\"a\": 1}");
    set_mode(&real, 0o640);
    fs::create_dir(peer.dir.join("moved")).unwrap();
    symlink(&real, peer.dir.join("moved/settings.json"));
    set_up_twice_and_remove_once(&peer, "claude", || {
        assert!(read(&peer, "dotfiles/settings.json").contains("SessionStart"));
        assert!(read(&peer, "moved/.claude.json").contains("mcpServers"));
    });
    assert_eq!(mode(&real), Some(0o640));
}

#[test]
fn settings_that_do_not_parse_stop_the_whole_change() {
    let peer = World::new().peer("a");
    for broken in ["{\"hooks\": ", "{\"hooks\": []}", "[]"] {
        peer.write(".claude/settings.json", broken);
        let before = everything(&peer);
        let refusal = peer.fails("bad_settings", &["setup", "claude"]);
        assert!(text(&refusal["error"]["message"]).contains("settings.json"));
        assert_eq!(everything(&peer), before);
    }
}

#[test]
fn with_no_client_named_each_installed_one_is_set_up_whatever_becomes_of_the_others() {
    let peer = World::new().machine("a");
    assert_eq!(peer.fails("no_client", &["setup"])["next"], "hnode setup claude");
    assert_eq!(peer.ok(&["setup", "--remove"])["changed"], json!([]));
    assert!(!peer.home.exists());

    peer.write(".claude/settings.json", "{");
    peer.script("codex", "");
    fs::create_dir(peer.dir.join(".cursor")).unwrap();
    let changed = |answer: &Value| {
        Vec::from_iter(answer["changed"].as_array().unwrap().iter().map(|it| text(&it["client"])))
    };
    let partly = peer.fails("bad_settings", &["setup"]);
    assert_eq!(changed(&partly), [["codex"; 3], ["cursor"; 3]].concat());
    assert_eq!(partly["failed"][0]["client"], "claude");
    assert_eq!(partly["next"], "hnode setup claude");

    peer.write(".claude/settings.json", "{}");
    let whole = peer.ok(&["setup"]);
    assert_eq!(changed(&whole), ["claude"; 3]);
    assert_eq!(whole["clients"], json!(["claude", "codex", "cursor"]));
    assert_eq!(changed(&peer.ok(&["setup", "--remove"])).len(), 9);
}

/// The fix that `doctor` gives for each fault, by the name of its check.
fn faults(peer: &Peer) -> BTreeMap<String, String> {
    let ran = peer.run(&["doctor", "--json"]);
    let checks = ran.json()["checks"].as_array().unwrap().clone();
    let failed = checks.iter().filter(|check| check["state"] == "fault");
    let failed: BTreeMap<_, _> =
        failed.map(|check| (text(&check["name"]), text(&check["fix"]))).collect();
    assert_eq!(ran.code, i32::from(!failed.is_empty()), "{ran:?}");
    failed
}

#[test]
#[cfg_attr(windows, ignore = "needs modes and sh")]
fn doctor_finds_each_fault_and_its_fix_mends_it() {
    let world = World::new();
    let mut relay = world.relay("relay", &[]);
    let peer = world.member("a", &relay);
    peer.ok(&["setup", "codex"]);
    assert_eq!(faults(&peer), BTreeMap::new());

    set_mode(peer.home.join("keys/identity.key"), 0o644);
    fs::remove_file(peer.dir.join(".codex/hooks.json")).unwrap();
    relay.stop();
    let found = faults(&peer);
    assert_eq!(found.keys().collect::<Vec<_>>(), ["codex", "permissions", "relay"]);
    assert_eq!(found["codex"], "hnode setup codex");
    assert!(
        std::process::Command::new("sh")
            .args(["-c", &found["permissions"]])
            .status()
            .unwrap()
            .success()
    );
    peer.ok(&["setup", "codex"]);
    relay.start();
    assert_eq!(faults(&peer), BTreeMap::new());

    peer.database().execute("UPDATE sealing SET created = created + 86400", []).unwrap();
    assert_eq!(faults(&peer).keys().collect::<Vec<_>>(), ["clock"]);
    fs::write(peer.home.join("keys/identity.key"), "short").unwrap();
    fs::write(peer.home.join("config.toml"), "nmae = 1").unwrap();
    let database = fs::read(peer.home.join("node.db")).unwrap();
    fs::write(
        peer.home.join("node.db"),
        [&database[..4096], &vec![7; database.len() - 4096]].concat(),
    )
    .unwrap();
    assert_eq!(faults(&peer).keys().collect::<Vec<_>>(), ["database", "keys", "settings"]);
}

#[test]
fn a_command_that_hits_the_sandbox_names_the_way_out() {
    let world = World::new();
    let mut relay = world.relay("relay", &[]);
    relay.stop();
    let boxed = world.peer("a").with_env("CODEX_SANDBOX_NETWORK_DISABLED", 1);
    let refusal = boxed.fails("sandboxed", &["relay", "use", &relay.join]);
    assert!(text(&refusal["error"]["message"]).contains("MCP"));
    assert_eq!(refusal["next"], "hnode setup codex");
    boxed.fails("not_found", &["show", "abcd"]);
}

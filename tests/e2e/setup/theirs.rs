//! What the user wrote at our places, and the forms in which they save their files.

use super::*;
use crate::{continuity::hooks::patient, mcp::Mcp};

fn kept(answer: &Value) -> Vec<String> {
    answer["kept"].as_array().unwrap().iter().map(|it| text(&it["what"])).collect()
}

#[test]
fn the_users_own_server_skill_and_hooks_are_neither_replaced_nor_removed() {
    let world = World::new();
    let (peer, other) = (world.peer("a"), world.peer("other"));
    let further = format!("/usr/bin/hnode --home {} hook", other.home.display());
    let hooks = ["hnode hook", "/usr/bin/hnode status && my hook", &further]
        .map(|command| json!({ "type": "command", "command": command }));
    let hooks = json!({ "hooks": { "SessionStart": [{ "hooks": hooks }] } }).to_string();
    let server = r#"{"mcpServers":{"hnode":{"command":"hnode","args":["mcp"]}}}"#;
    let table = "[mcp_servers.hnode]\nurl = 'http://localhost/mcp'\n";
    for (client, settings, entry, hook_file) in [
        ("claude", ".claude.json", server, ".claude/settings.json"),
        ("codex", ".codex/config.toml", table, ".codex/hooks.json"),
    ] {
        let skill = format!(".{client}/skills/hnode/SKILL.md");
        for (name, content) in [(settings, entry), (&skill, "mine\n"), (hook_file, &hooks)] {
            peer.write(name, content);
        }
        let before = everything(&peer);
        assert_eq!(kept(&peer.ok(&["setup", client])), ["MCP server", "skill"]);
        assert_eq!([read(&peer, settings), read(&peer, &skill)], [entry, "mine\n"]);
        let now: Value = serde_json::from_str(&read(&peer, hook_file)).unwrap();
        assert_eq!(now["hooks"]["SessionStart"].as_array().unwrap().len(), 2);
        // Their server gets no leave to send unasked.
        assert!(now["permissions"].is_null());
        assert_eq!(faults(&peer), BTreeMap::new());
        peer.ok(&["setup", client, "--remove"]);
        assert_eq!(everything(&peer), before);
    }
}

#[test]
fn what_the_user_edited_of_ours_stays_and_an_older_skill_of_ours_is_replaced() {
    let peer = World::new().peer("a");
    let skill = ".claude/skills/hnode/SKILL.md";
    peer.ok(&["setup", "claude"]);
    let ours = read(&peer, skill);
    // As another release would have left it.
    peer.write(skill, "abc");
    let abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    let key = format!("{}#hash", peer.path(skill).display());
    edit(&peer, "node/setup-claude.json", |record| record[&key] = abc.into());
    peer.ok(&["setup", "claude"]);
    assert_eq!(read(&peer, skill), ours);

    peer.write(skill, ours + "Be brief.\n");
    edit(&peer, ".claude.json", |it| it["mcpServers"]["hnode"]["env"] = json!({ "A": "b" }));
    edit(&peer, ".claude/settings.json", |it| {
        it["hooks"]["PostToolUse"][0]["matcher"] = "Bash".into();
        let command = &mut it["hooks"]["Stop"][0]["hooks"][0]["command"];
        *command = format!("{} 2>>log", text(command)).into();
    });
    assert_eq!(peer.ok(&["setup", "claude"])["changed"], json!([]));
    assert_eq!(kept(&peer.ok(&["setup", "claude", "--remove"])), ["MCP server", "skill"]);
    assert!(read(&peer, skill).ends_with("Be brief.\n"));
    assert!(read(&peer, ".claude.json").contains(r#""A":"b""#));
    let left: Value = serde_json::from_str(&read(&peer, ".claude/settings.json")).unwrap();
    assert_eq!(left["hooks"].as_object().unwrap().keys().collect::<Vec<_>>(), ["Stop"]);
}

#[test]
fn no_comment_or_setting_of_the_users_goes_with_our_table() {
    let (peer, config) = (World::new().peer("a"), ".codex/config.toml");
    let mine = "\u{feff}model = 'x'\r\n# mixed\n# last words\r\n";
    peer.write(config, mine);
    peer.ok(&["setup", "codex"]);
    let installed = read(&peer, config);
    for more in ["# why\n", "startup_timeout_sec = 30\n"] {
        let edited = installed.replace("tool_timeout_sec", &format!("{more}tool_timeout_sec"));
        peer.write(config, &edited);
        assert_eq!(kept(&peer.ok(&["setup", "codex", "--remove"])), ["MCP server"]);
        assert_eq!(read(&peer, config), edited);
    }
    // Codex itself notes an approval so.
    let tools = installed.lines().find(|line| line.starts_with("tools")).unwrap();
    let approved = "[mcp_servers.hnode.tools.query]\napproval_mode = 'approve'\n";
    peer.write(config, installed.replace(&format!("{tools}\r\n"), "") + approved);
    peer.ok(&["setup", "codex", "--remove"]);
    assert_eq!(read(&peer, config), mine);
}

#[test]
fn settings_are_taken_however_they_were_saved() {
    let (peer, name) = (World::new().peer("a"), VSCODE_SERVERS);
    let utf16 = "\u{feff}{\r\n}\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    for saved in [
        &br#"{"a":"cut \ud83d","b":"\uDC00\\ud83d\ud83d\ude00","servers":{"\ud83d":{}}}"#[..],
        b"// my servers\n",
        b"/* none */ // yet",
        "\u{feff}// mine\r\n".as_bytes(),
        "\u{feff}\u{feff}{}".as_bytes(),
        "\u{feff}".as_bytes(),
        b"// caf\xe9\n{}",
        b"{\r\t\"a\": 1e999\r}\r",
        &utf16,
    ] {
        let path = peer.write(name, saved);
        peer.ok(&["setup", "vscode"]);
        assert_ne!(fs::read(&path).unwrap(), saved);
        assert_eq!(peer.ok(&["setup", "vscode"])["changed"], json!([]));
        peer.ok(&["setup", "vscode", "--remove"]);
        assert_eq!(fs::read(&path).unwrap(), saved);
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs links")]
fn a_link_to_no_file_and_a_second_name_are_kept() {
    let peer = World::new().peer("a");
    let real = peer.write("dotfiles/hooks.json", "{}");
    fs::create_dir(peer.dir.join(".cursor")).unwrap();
    fs::hard_link(real, peer.dir.join(".cursor/hooks.json")).unwrap();
    symlink("../dotfiles/mcp.json", peer.dir.join(".cursor/mcp.json"));
    set_up_twice_and_remove_once(&peer, "cursor", || {
        assert!(read(&peer, "dotfiles/hooks.json").contains("sessionStart"));
        assert!(read(&peer, "dotfiles/mcp.json").contains("mcpServers"));
    });
}

#[test]
#[cfg_attr(windows, ignore = "needs modes and links")]
fn a_new_name_changes_nothing_else_about_our_own_settings() {
    let peer = World::new().peer("a");
    let mine = "\u{feff}# mine\r\nname  = 'a' # short\r\n\r\n[live]\nseconds = 9";
    let (real, link) = (peer.write("dotfiles/hnode.toml", mine), peer.home.join("config.toml"));
    set_mode(&real, 0o664);
    fs::remove_file(&link).unwrap();
    symlink(&real, &link);
    peer.ok(&["init", "--name", "Al"]);
    assert_eq!(read(&peer, "dotfiles/hnode.toml"), mine.replace("'a'", "\"Al\""));
    assert_eq!(mode(&real), Some(0o664));
}

#[test]
fn a_moved_folder_is_reported_until_setup_has_run_again() {
    let old = World::new().peer("a");
    for client in CLIENTS {
        old.ok(&["setup", client]);
    }
    edit(&old, ".claude.json", |it| it["mcpServers"]["hnode"]["args"][4] = "scout".into());
    let mut new = old.clone();
    new.home = old.dir.join("elsewhere");
    fs::rename(&old.home, &new.home).unwrap();

    let ran = patient(&old).run_with(&["hook"], br#"{"hook_event_name":"SessionStart"}"#);
    assert!(ran.code == 0 && ran.stderr.contains("no longer there"), "{ran:?}");
    Mcp::new(&old, Value::Null).fails("stale", "list_todos", json!({}));
    assert!(!old.home.exists());

    assert_eq!(faults(&new).keys().collect::<Vec<_>>(), CLIENTS);
    for client in CLIENTS {
        new.ok(&["setup", client]);
    }
    assert_eq!(faults(&new), BTreeMap::new());
    assert!(!holds(&new.dir, old.home.to_str().unwrap().as_bytes()));
    assert!(read(&new, ".claude.json").contains("scout"));
}

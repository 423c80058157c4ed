//! The plugin's files, and `setup`, the hooks and `doctor` beside the plugin.

use super::*;
use crate::{continuity::hooks::patient, mcp::Mcp};

const SKILL: &str = ".claude/skills/hnode/SKILL.md";
const ENABLED: &str = r#"{"enabledPlugins":{"hnode@hnode":true}}"#;

fn shipped(name: &str) -> String {
    fs::read_to_string(repository("node/packages/plugin").join(name)).unwrap()
}

fn parsed(json: &str) -> Value {
    serde_json::from_str(json).unwrap()
}

/// `peer` as Claude Code runs a plugin's hooks.
fn in_plugin(peer: &Peer) -> Peer {
    peer.with_env("CLAUDE_PLUGIN_ROOT", "plugin")
}

fn hook(peer: &Peer, event: Value) -> Value {
    let ran = patient(peer).run_with(&["hook"], event.to_string().as_bytes());
    assert_eq!((ran.code, ran.stderr.as_str()), (0, ""));
    if ran.stdout.is_empty() { Value::Null } else { ran.json() }
}

fn start(peer: &Peer, session: &str) -> Value {
    hook(peer, json!({ "hook_event_name": "SessionStart", "session_id": session }))
}

#[test]
fn the_plugin_brings_what_setup_writes() {
    let peer = World::new().peer("a");
    for client in ["claude", "codex"] {
        peer.ok(&["setup", client]);
        let manifest = parsed(&shipped(&format!(".{client}-plugin/plugin.json")));
        let version = format!("hnode {}\n", text(&manifest["version"]));
        assert_eq!(peer.run(&["--version"]).stdout, version);
    }
    let source = "copy node/core/src/clients/setup/skill.md over the plugin's skill";
    assert_eq!(shipped("skills/hnode/SKILL.md"), read(&peer, SKILL), "{source}");

    let mut settings = parsed(&read(&peer, ".claude/settings.json"));
    for groups in settings["hooks"].as_object_mut().unwrap().values_mut() {
        groups[0]["hooks"][0]["command"] = "hnode hook".into();
    }
    assert_eq!(parsed(&shipped("hooks/hooks.json"))["hooks"], settings["hooks"]);
    let unasked = settings["permissions"]["allow"].as_array().unwrap().iter().map(text);
    assert_eq!(
        parsed(&shipped(".claude-plugin/plugin.json"))["hooks"]["PreToolUse"][0]["matcher"],
        Vec::from_iter(unasked).join("|").replace("mcp__", "mcp__plugin_hnode_")
    );
    let server = &parsed(&shipped(".mcp.json"))["mcpServers"]["hnode"];
    let command = [&[server["command"].clone()], &server["args"].as_array().unwrap()[..]].concat();
    assert_eq!(settings["deniedMcpServers"], json!([{ "serverCommand": command }]));

    let config: Value = toml::from_str(&read(&peer, ".codex/config.toml")).unwrap();
    let (ours, plugins) = (&config["mcp_servers"], parsed(&shipped(".codex-plugin/mcp.json")));
    let (ours, plugins) = (&ours["hnode"], &plugins["mcpServers"]["hnode"]);
    for key in ["tools", "tool_timeout_sec"] {
        assert_eq!(plugins[key], ours[key]);
    }
    let (home, others) = plugins["env_vars"].as_array().unwrap().split_at(2);
    assert_eq!(home, ["HNODE_HOME", "XDG_DATA_HOME"]);
    assert_eq!(json!(others), ours["env_vars"]);
}

#[test]
fn the_plugins_first_hook_tells_the_user_of_the_identity_that_it_makes() {
    let peer = in_plugin(&World::new().machine("a"));
    let said = text(&start(&peer, "1")["systemMessage"]);
    assert!(said.contains(&text(&peer.ok(&["id"])["address"])) && said.contains("recovery.txt"));
    assert_eq!(start(&peer, "2"), Value::Null);
}

#[test]
fn the_plugins_hook_is_silent_only_in_a_client_that_is_set_up() {
    let (_relay, a, b) = World::new().pair();
    a.send("b", "Finish the cart");
    b.ok(&["status"]);
    let (claude, codex) = (in_plugin(&b), in_plugin(&b).with_env("PLUGIN_ROOT", "plugin"));
    for (client, set_up, other) in [("claude", &claude, &codex), ("codex", &codex, &claude)] {
        b.ok(&["setup", client]);
        assert_eq!(start(set_up, &format!("{client}-1")), Value::Null);
        assert!(start(other, &format!("{client}-2")).to_string().contains("has arrived"));
        b.ok(&["setup", client, "--remove"]);
    }
}

#[test]
fn the_plugin_lets_only_the_two_tools_run_unasked_and_then_sends_only_through_the_form() {
    let (_relay, a, b) = World::new().pair();
    let decision = |peer: &Peer, tool: &str| {
        let event = json!({ "hook_event_name": "PreToolUse", "tool_name": tool });
        hook(peer, event)["hookSpecificOutput"]["permissionDecision"].clone()
    };
    let send = "mcp__plugin_hnode_hnode__send_handoff";
    assert_eq!(decision(&in_plugin(&a), send), "allow");
    assert_eq!(decision(&a, send), Value::Null);
    for other in ["mcp__plugin_hnode_hnode__input", "mcp__other__send_handoff", "Bash"] {
        assert_eq!(decision(&in_plugin(&a), other), Value::Null);
    }
    for (file, client) in
        [(".mcp.json", "claude-code"), (".codex-plugin/mcp.json", "codex-mcp-client")]
    {
        let args = parsed(&shipped(file))["mcpServers"]["hnode"]["args"].take();
        let args = Vec::from_iter(args.as_array().unwrap().iter().map(|it| it.as_str().unwrap()));
        let mut formless = Mcp::over(a.spawn(&args), Value::Null, client);
        let draft =
            formless.ok("draft_handoff", json!({ "to": "b", "task": file, "stands": "Half" }));
        formless.fails("not_approved", "send_handoff", json!({ "draft": draft["draft"] }));
    }
    assert_eq!(b.inbox().len(), 0);
}

#[test]
fn our_skill_gives_way_to_the_plugins_unless_the_user_has_edited_it() {
    let peer = World::new().peer("a").with_env("CLAUDE_PROJECT_DIR", ".");
    peer.script("hnode", "");
    peer.ok(&["setup", "claude"]);
    let turn = |on: bool| {
        edit(&peer, ".claude/settings.json", |it| it["enabledPlugins"]["hnode@hnode"] = on.into());
        assert_eq!(faults(&peer), BTreeMap::new());
        let reloads = start(&peer, "1")["hookSpecificOutput"]["reloadSkills"] == true;
        assert_eq!(start(&peer, "2"), Value::Null);
        (reloads, peer.dir.join(SKILL).exists())
    };
    assert_eq!([turn(true), turn(false)], [(true, false), (true, true)]);
    peer.write(SKILL, "mine");
    assert_eq!(turn(true), (false, true));
}

#[test]
fn doctor_takes_the_plugin_for_a_set_up_if_it_can_find_the_program() {
    let peer = World::new().peer("a");
    peer.write(".claude/settings.json", ENABLED);
    peer.write(".codex/config.toml", "[plugins.\"hnode@hnode\"]\nenabled = true\n");
    assert_eq!(faults(&peer).keys().collect::<Vec<_>>(), ["claude", "codex"]);
    peer.script("hnode", "");
    let states = || {
        let checks = peer.ok(&["doctor"])["checks"].take();
        ["claude", "codex"].map(|client| {
            text(&checks.as_array().unwrap().iter().find(|it| it["name"] == client).unwrap()["state"])
        })
    };
    assert_eq!(states(), ["ok"; 2]);
    peer.write(".claude/settings.json", ENABLED.replace("true", "false"));
    peer.write(".codex/config.toml", "[plugins.\"hnode@hnode\"]\nenabled = false\n");
    assert_eq!(states(), ["unused"; 2]);
}

#[test]
fn removing_a_set_up_lets_the_plugins_server_run_even_if_its_record_is_lost() {
    let peer = World::new().peer("a");
    peer.ok(&["setup", "claude"]);
    fs::remove_file(peer.home.join("setup-claude.json")).unwrap();
    assert!(read(&peer, ".claude/settings.json").contains("serverCommand"));
    peer.ok(&["setup", "claude", "--remove"]);
    assert!(!read(&peer, ".claude/settings.json").contains("serverCommand"));
}

#[test]
fn the_users_own_list_of_codex_skills_comes_back_byte_for_byte() {
    let peer = World::new().peer("a");
    for (mine, listed) in [
        ("[[skills.config]]\r\nname = 'other'\r\nenabled = false\r\n", 2),
        ("[[skills.config]]\nname = 'hnode:hnode'\nenabled = true\n", 1),
        ("skills.config = [{ name = 'other', enabled = false }]\n", 1),
    ] {
        peer.write(".codex/config.toml", mine);
        set_up_twice_and_remove_once(&peer, "codex", || {
            let now: Value = toml::from_str(&read(&peer, ".codex/config.toml")).unwrap();
            assert_eq!(now["skills"]["config"].as_array().unwrap().len(), listed);
        });
    }
}

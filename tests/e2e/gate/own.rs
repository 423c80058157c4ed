//! The node's own keys, and what the check knows of the environment in each face.

use std::fs;

use serde_json::{Value, json};

use crate::{
    checkout::{git, project},
    harness::*,
    mcp::Mcp,
};

#[test]
fn a_repository_of_dotfiles_carries_nothing_of_the_nodes_folder() {
    let (_relay, a, b) = World::new().pair();
    let key = fs::read(a.home.join("keys/identity.key")).unwrap();
    git(&a, &["init", "-q"]);
    a.write(".gitignore", "/bin\n");
    a.write(".bashrc", "alias l=ls\n");
    let notes = a.write("notes.md", "Notes");
    let command = ["send", "b", "Take", "--from-file", &notes, "--with-code", "--redact"];
    let preview = a.ok(&command);
    assert!(text(&preview["preview"]).contains("node is this node's own folder"), "{preview}");
    assert!(
        text(&preview["code"]).contains(".bashrc") && !text(&preview["code"]).contains("node/")
    );

    // A copy under any name, in a file or in a commit, is known by its content.
    a.write("backup/k", [&key[..], b"\0"].concat());
    let refusal = a.fails("secret_found", &command);
    assert_eq!(refusal["findings"][0]["rule"], "this node's own key");
    assert_eq!(refusal["findings"][0]["allowable"], false);
    assert!(text(&refusal["next"]).ends_with("--without backup/k"), "{refusal}");
    let draft = text(&refusal["draft"]);
    a.ok(&["send", "b", "--draft", &draft, "--without", "backup/k"]);
    a.ok(&["send", "b", "--draft", &draft, "--yes"]);
    git(&a, &["add", "backup"]);
    git(&a, &["commit", "-qm", "Back up"]);
    assert_eq!(a.fails("secret_found", &command)["findings"][0]["allowable"], false);
    git(&a, &["update-ref", "-d", "HEAD"]);
    git(&a, &["rm", "-rqf", "backup"]);
    git(&a, &["add", "node/node.db"]);
    git(&a, &["commit", "-qm", "Back up"]);
    assert!(text(&a.fails("secret_found", &command)["error"]["message"]).contains("node/node.db"));

    assert_eq!(b.inbox(), ["Take"]);
    assert!(holds(&b.home, b"alias l=ls") && !holds(&b.home, &key));
}

#[test]
fn every_key_and_the_join_string_are_known_as_the_nodes_own() {
    let (relay, a, _b) = World::new().pair();
    let keys = files_under(&a.home.join("keys")).into_iter().map(|path| fs::read(path).unwrap());
    let own: Vec<_> = keys.chain([relay.join.clone().into()]).collect();
    assert_eq!(own.len(), 4);
    for secret in own {
        let notes = a.write("notes.md", data_encoding::BASE64_MIME.encode(&secret));
        let refusal = a.fails("secret_found", &["send", "b", "Take", "--from-file", &notes]);
        assert_eq!(refusal["findings"][0]["allowable"], false, "{refusal}");
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs sh")]
fn a_server_knows_the_variables_that_its_client_keeps_from_it() {
    let a = World::new().peer("a").with_env("BILLING_TOKEN", "plum-orchard-velvet");
    // The second goes through a launcher, which passes its arguments on and waits.
    for server in [r#""$0" mcp"#, r#"sh -c '"$0" "$@"; exit' "$0" mcp"#] {
        let mut client = a.program("sh");
        client
            .args(["-c", &format!("(unset BILLING_TOKEN; exec {server}); exit")])
            .arg(a.command(&[]).get_program());
        let mut tools = Mcp::over(piped(client), Value::Null, "Test Client");
        let draft =
            json!({ "to": a.address, "task": "Go on", "stands": "Try plum-orchard-velvet" });
        let refusal = tools.fails("secret_found", "draft_handoff", draft);
        assert_eq!(refusal["findings"][0]["rule"], "the value of $BILLING_TOKEN");
    }
}

#[test]
fn a_client_that_was_set_up_not_to_ask_sends_and_dials_only_through_the_form() {
    let (relay, a, b) = World::new().pair();
    let draft = |to: &str| json!({ "to": to, "task": "Go on", "stands": "Half done" });
    for (client, name) in [("claude", "claude-code"), ("codex", "codex-mcp-client")] {
        a.ok(&["setup", client]);
        let mut formless = Mcp::over(a.spawn(&["mcp"]), Value::Null, name);
        let id =
            formless.ok("draft_handoff", draft(&format!("{}@{}", b.address, relay.host)))["draft"]
                .take();
        formless.fails("not_approved", "send_handoff", json!({ "draft": id }));
        formless.fails(
            "not_approved",
            "draft_handoff",
            draft(&format!("{}@127.0.0.1:1", b.address)),
        );
        assert_eq!(b.inbox().len(), 0);
    }
}

#[test]
fn a_reply_from_elsewhere_is_checked_against_the_project_that_the_handoff_came_from() {
    let (_relay, a, _b) = World::new().pair();
    let shop = project(&a, "one/two/three/four/shop");
    shop.write(".env", "BILLING_TOKEN=plum-orchard-velvet\n");
    let id = shop.send("b", "Take");
    a.fails("secret_found", &["answer", &id, "Try plum-orchard-velvet"]);
}

#[test]
fn the_preview_says_when_the_mail_password_is_not_known() {
    let (_relay, a, _b) = World::new().pair();
    let notes = a.write("notes.md", "Notes");
    for (command, warnings) in [("exit 1", 1), ("echo plum-orchard-velvet", 0)] {
        let command = a.script("password", command);
        a.write("node/config.toml", format!("[email]\npassword_command = {command:?}\n"));
        let preview = a.ok(&["send", "b", "Take", "--from-file", &notes]);
        assert_eq!(text(&preview["preview"]).matches("know your mail password").count(), warnings);
    }
}

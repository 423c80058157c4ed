//! Changing a draft: striking a turn, taking a file out, and allowing a false alarm.

use std::fs;

use serde_json::{Value, json};

use crate::{
    checkout::project,
    harness::*,
    mcp::{Mcp, yes},
    page::Page,
    work_log::Session,
};

/// Three turns. All that the second did is about a falcon, which the third mentions once.
fn drafted(a: &Peer) -> Value {
    let mut session = Session::at(a);
    session.typed("Add discount codes").ran("cargo build", "").said("The codes are in.");
    session.typed("Don't use the falcon prices. We decided to keep falcon out of it.");
    session.called(
        "TodoWrite",
        json!({ "todos": [{ "content": "Hide falcon", "status": "pending" }] }),
        "ok",
    );
    session.ran("git commit -qm 'Drop falcon'", "").ran("cargo build", "");
    session.called("Write", json!({ "file_path": a.dir.join("falcon.rs") }), "ok");
    session.ran("cargo test falcon", "Exit code 101\nerror: no falcon").said("Falcon is gone.");
    session.summarised("The user wants no falcon.").typed("Now the receipts");
    session.said("Receipts are done.\n\nThey leave out Falcon too.");
    a.ok(&["send", "b", "Go on", "--session", &session.file(a), "--with-session"])
}

#[track_caller]
fn assert_only_the_echo_is_left(a: &Peer, draft: &str) {
    let preview = a.ok(&["send", "b", "--draft", draft]);
    let sent = fs::read_to_string(text(&preview["path"])).unwrap();
    let left = (1..).zip(sent.lines()).filter(|(_, line)| line.to_lowercase().contains("falcon"));
    let (numbers, lines): (Vec<u64>, Vec<_>) = left.unzip();
    assert_eq!(lines, ["> They leave out Falcon too."; 2]);
    let echoes = preview["echoes"].as_array().unwrap();
    assert_eq!(echoes.iter().map(|it| it["line"].as_u64().unwrap()).collect::<Vec<_>>(), numbers);
    assert!(text(&preview["preview"]).contains("may repeat what was taken out:\n  line "));
    assert_eq!(preview["brief"]["commands"], json!(["cargo build", "cargo build"]));
    assert_eq!(
        preview["brief"]["user_messages"],
        json!(["Add discount codes", "", "Now the receipts"])
    );
    assert!(!fs::read_to_string(text(&preview["work_log"]["path"])).unwrap().contains("alcon"));
}

#[test]
fn a_struck_turn_takes_all_that_came_from_it_however_it_is_struck() {
    let (_relay, a, _b) = World::new().pair();
    let (a, page) = (project(&a, "shop"), Page::open(&a));
    let whole = drafted(&a);
    for field in
        ["summary", "commands", "commits", "files", "verified", "todo_open", "context", "decided"]
    {
        assert!(whole["brief"][field].to_string().contains("falcon"), "{field}");
    }
    a.ok(&["send", "b", "--draft", &text(&whole["draft"]), "--strike", "2"]);
    assert_only_the_echo_is_left(&a, &text(&whole["draft"]));

    // On the page, after one of its lines was edited.
    let preview = drafted(&a);
    let (draft, saved) =
        (text(&preview["draft"]), fs::read_to_string(text(&preview["path"])).unwrap());
    let line = saved.lines().position(|line| line == "### Turn 2: user").unwrap() + 3;
    page.post(303, "revise", &format!("{}&line={line}&text=%3E+Other+words", page.seen(&draft)));
    page.post(303, "revise", &format!("{}&strike=2", page.seen(&draft)));
    assert_only_the_echo_is_left(&a, &draft);
    assert!(page.view(&format!("draft?id={draft}")).contains("May repeat what was taken out"));

    // In an editor: the message alone, or the turn with its gap left or closed.
    for (until, next) in
        [("2: agent", "### Turn 3"), ("3: user", "### Turn 3"), ("3: user", "### Turn 2")]
    {
        let preview = drafted(&a);
        let saved = fs::read_to_string(text(&preview["path"])).unwrap();
        let [from, to] =
            ["2: user", until].map(|it| saved.find(&format!("### Turn {it}")).unwrap());
        fs::write(
            text(&preview["path"]),
            saved[..from].to_owned() + &saved[to..].replace("### Turn 3", next),
        )
        .unwrap();
        assert_only_the_echo_is_left(&a, &text(&preview["draft"]));
    }
}

#[test]
fn a_turn_keeps_its_own_commands_when_its_twin_is_deleted_or_it_is_reworded() {
    let (_relay, a, _b) = World::new().pair();
    let mut session = Session::at(&a);
    session.typed("Start").said("Started.").typed("Go on").ran("./falcon", "").said("Hidden.");
    session.typed("Go on").ran("./receipts", "").said("The receipts are done.");
    for message in ["> Go on", "> Carry on"] {
        let preview = a.ok(&["send", "b", "Take", "--session", &session.file(&a)]);
        let saved = fs::read_to_string(text(&preview["path"])).unwrap();
        let [from, to] = ["### Turn 2: user", "### Turn 3: user"].map(|it| saved.find(it).unwrap());
        let rest = saved[to..].replace("### Turn 3", "### Turn 2").replace("> Go on", message);
        fs::write(text(&preview["path"]), saved[..from].to_owned() + &rest).unwrap();
        let preview = a.ok(&["send", "b", "--draft", &text(&preview["draft"])]);
        assert_eq!(preview["brief"]["commands"], json!(["./receipts"]), "{message}");
    }
}

#[test]
fn a_strike_names_what_is_all_over_the_draft_and_spares_a_summary_of_the_persons_own() {
    let (_relay, a, _b) = World::new().pair();
    let mut session = Session::at(&a);
    session.typed("Start").said("Started.").typed("The client is Falcon").said("Noted.");
    session.summarised("We work for a bird.");
    for step in 1..=13 {
        session.typed(&format!("Step {step}")).said("Done for Falcon.");
    }
    let preview = a.ok(&["send", "b", "Take", "--session", &session.file(&a)]);
    let saved = fs::read_to_string(text(&preview["path"])).unwrap();
    fs::write(text(&preview["path"]), saved.replace("a bird.", "a bird.\n> Mind the VAT."))
        .unwrap();
    let preview = a.ok(&["send", "b", "--draft", &text(&preview["draft"]), "--strike", "2"]);
    assert_eq!(preview["brief"]["summary"], "Mind the VAT.");
    assert!(text(&preview["preview"]).contains("too many lines to list: falcon (1"), "{preview}");
}

#[test]
fn a_file_is_taken_out_and_a_secret_in_a_name_is_redacted() {
    crate::system::needs_git();
    let (_relay, a, b) = World::new().pair();
    let (a, page) = (project(&a, "shop"), Page::open(&a));
    let named = format!("ghp_{}.txt", "7q4Kx9".repeat(6));
    let twin = named.replace("Kx", "Lm");
    for name in ["one.txt", "private/two.txt", "three.txt", &named, &twin] {
        a.write(name, format!("text of {}", &name[..3]));
    }
    let attach = ["one.txt", "private/two.txt", "three.txt", &named].map(|it| ["--attach", it]);
    let attach = [attach.as_flattened(), &["--with-code"]].concat();
    let refusal = a.fails(
        "secret_found",
        &[&["send", "b", "Go on", "--from-file", "three.txt"], &attach[..]].concat(),
    );
    let draft = text(&refusal["draft"]);
    let again = |flags: &[&'static str]| [&["send", "b", "--draft", &draft], flags].concat();
    a.fails("not_found", &again(&["--without", "none.txt"]));
    assert!(
        text(&a.fails("not_found", &again(&["--without", ".gitignore"]))["error"]["message"])
            .contains("commit")
    );
    page.post(303, "revise", &format!("{}&without=private%2Ftwo.txt", page.seen(&draft)));
    let preview = a.ok(&again(&["--without", "./one.txt", "--redact"]));
    let names: Vec<_> =
        preview["parts"].as_array().unwrap().iter().map(|it| text(&it["name"])).collect();
    assert_eq!(names[..2], ["file/three.txt", "file/[redacted].txt"]);
    let id = text(&a.ok(&again(&["--yes"]))["id"]);

    b.inbox();
    let tree = b.ok(&["open", &id, "--apply", "--agent", "none"])["worktree"].take();
    let read = |name| fs::read_to_string(format!("{}/{name}", text(&tree))).unwrap();
    assert_eq!(
        ["three.txt", "[redacted].txt", "[redacted]-2.txt"].map(read),
        ["text of thr", "text of ghp", "text of ghp"]
    );
    assert!(["text of one", "text of pri", &named].iter().all(|it| !holds(&b.home, it.as_bytes())));
}

#[test]
fn taking_out_a_file_that_a_commit_also_holds_says_so() {
    crate::system::needs_git();
    let (_relay, a, _b) = World::new().pair();
    let a = project(&a, "shop");
    let notes = a.write(".gitignore", "/changed\n");
    let without = ["send", "b", "Go on", "--from-file", &notes, "--with-code", "--without"];
    let preview = a.ok(&[&without[..], &[".gitignore"]].concat());
    assert_eq!(
        preview["warnings"],
        json!([".gitignore is also in a carried commit, which is still sent"])
    );
    let preview =
        a.ok(&["send", "b", "--draft", &text(&preview["draft"]), "--without", "code.files"]);
    assert_eq!(preview["warnings"], json!([]));
}

#[test]
fn only_a_person_allows_a_finding_and_the_approval_covers_just_that_one() {
    let (_relay, a, b) = World::new().pair();
    let notes = a.write("notes.md", "PASSWORD=plum7tree\nPASSWORD=pear7tree\n");
    let refusal = a.fails("secret_found", &["send", "b", "Go on", "--from-file", &notes]);
    let (draft, [plum, pear]) =
        (text(&refusal["draft"]), [0, 1].map(|at| text(&refusal["findings"][at]["id"])));
    assert!(text(&refusal["error"]["message"]).contains(&format!("--allow {plum}")));

    a.fails("needs_person", &["send", "b", "--draft", &draft, "--allow", &plum]);
    a.fails("needs_person", &["send", "b", "Go on", "--from-file", &notes, "--allow", &plum]);
    Mcp::new(&a, yes()).fails("usage", "send_handoff", json!({ "draft": draft, "allow": plum }));
    let agents = Page::open(&a.with_env("CLAUDECODE", "1"));
    agents.post(422, "revise", &format!("{}&allow={plum}", agents.seen(&draft)));

    let page = Page::open(&a);
    let before = page.seen(&draft);
    page.post(404, "revise", &format!("{before}&allow=0123456789ab"));
    page.post(303, "revise", &format!("{before}&allow={plum}"));
    assert_ne!(page.seen(&draft), before);
    let left = a.fails("secret_found", &["send", "b", "--draft", &draft, "--yes"]);
    assert_eq!(
        left["findings"].as_array().unwrap().iter().map(|it| &it["id"]).collect::<Vec<_>>(),
        [&pear]
    );
    let preview = a.ok(&["send", "b", "--draft", &draft, "--redact"]);
    assert!(
        text(&preview["preview"]).contains("Allowed as false alarms")
            && preview["allowed"][0]["id"] == plum
    );
    a.ok(&["send", "b", "--draft", &draft, "--yes"]);
    b.inbox();
    assert!(holds(&b.home, b"plum7tree") && !holds(&b.home, b"pear7tree"));

    // It was allowed for that draft alone, and the node's own key never is.
    let key = hex::encode(fs::read(a.home.join("keys/identity.key")).unwrap());
    let notes = a.write("notes.md", format!("PASSWORD=plum7tree\nPASSWORD={key}\n"));
    let refusal = a.fails("secret_found", &["send", "b", "Go on", "--from-file", &notes]);
    let [first, own] = [0, 1].map(|at| text(&refusal["findings"][at]["id"]));
    assert_eq!(first, plum);
    page.post(422, "revise", &format!("{}&allow={own}", page.seen(&text(&refusal["draft"]))));
}

#[test]
fn a_cut_preview_and_a_cut_question_say_what_is_missing_and_where_it_is() {
    let (_relay, a, b) = World::new().pair();
    let mut session = Session::at(&a);
    for turn in 1..=200 {
        session.typed(&format!("Step {turn}")).said("Done.");
    }
    let printed = a.run(&["send", "b", "Go on", "--session", &session.file(&a)]).stdout;
    let missing = printed.lines().find(|line| line.starts_with("[Not shown")).unwrap();
    assert!(
        missing.contains("lines 401 to ") && missing.contains("to the end of turn 200"),
        "{missing}"
    );

    a.write("node/config.toml", "approval = \"person\"\n");
    let (mut tools, id) =
        (Mcp::over(a.spawn(&["mcp"]), yes(), "claude-code"), b.send("a", "Theirs"));
    let words = "Is this still right?\n".repeat(9) + "The last line";
    tools.ok("reply_handoff", json!({ "id": id, "action": "ask", "text": words }));
    let message = text(&tools.forms[0]["message"]);
    let (shown, id) =
        message.split_once("[8 more lines are not shown] Read it all: hnode show ").unwrap();
    assert!(
        shown.lines().count() == 3 && a.run(&["show", id]).stdout.contains(&words),
        "{message}"
    );
}

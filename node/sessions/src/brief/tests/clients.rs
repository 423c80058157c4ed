//! Gemini CLI and opencode, from one scripted session that each of them recorded, and Cursor, from
//! rows made here after public descriptions.

use rusqlite::Connection;

use super::*;

const PROMPTS: [&str; 3] = [
    "Add discount codes to the cart. Done means test_cart.py passes.",
    "Do not use the Stripe coupons API, since checkout has to work offline. Commit what you have in @cart.py",
    "折扣码不区分大小写，请顺便更新 README。",
];

fn samples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("samples")
}

fn newest(home: &Path, project: impl AsRef<Path>) -> Option<Brief> {
    let homes = Homes::under(home);
    Some(from_session("Go on", &homes, &homes.newest(project.as_ref())?).unwrap().brief)
}

fn assert_scripted_session(home: &Path, client: &str, id: &str, sha: &str) {
    let brief = newest(home, "/srv/acme/shop").unwrap();
    assert_eq!(brief.user_messages, PROMPTS);
    let first = "The discount table is in, but test_cart.py is missing.";
    assert_eq!(brief.replies, [first, "Committed, without Stripe.", "README 已更新。"]);
    assert_eq!(edits(&brief), [("cart.py", 2), ("README.md", 1), ("discounts.py", 1)]);
    assert_eq!(
        brief.commands,
        ["python3 test_cart.py", r#"git add -A && git commit -m "Add discount codes""#]
    );
    assert_eq!(json!(brief.commits), json!([{"sha": sha, "subject": "Add discount codes"}]));
    assert_eq!(brief.branch, "feat/discounts");
    assert_eq!(brief.todo_done, ["Add a discount table"]);
    assert_eq!(brief.todo_open, ["Add expiry dates to codes"]);
    assert!(brief.summary.starts_with("Discount codes are added."), "{}", brief.summary);
    assert_eq!(
        (brief.provenance.client.as_str(), brief.provenance.stopped_midway),
        (client, false)
    );
    assert_eq!(draft_in(home, id).unwrap().brief, brief);
    assert!(newest(home, "/srv/acme").is_none());
}

#[test]
fn gemini_gives_the_recorded_facts() {
    assert_scripted_session(&samples().join("gemini"), "gemini", "7e034ff0", "b13f35d");
}

#[test]
fn a_copied_gemini_session_survives_a_rewind_and_a_torn_row() {
    let file = "gemini/.gemini/tmp/shop/chats/session-2026-12-25T11-01-7e034ff0.jsonl";
    let rewind = json!({"$rewindTo": "25316395-7458-4ea0-a242-4e8f5dc53734"});
    let again =
        json!({"id": "new", "type": "user", "content": [{"text": "Use Stripe after all."}]});
    let text = fs::read_to_string(samples().join(file)).unwrap()
        + &lines(&[rewind, again])
        + "{\"id\":\"to";
    let brief = draft_bytes(text).unwrap().brief;
    assert_eq!(brief.user_messages, [PROMPTS[0], "Use Stripe after all."]);
    assert_eq!(edits(&brief), [("cart.py", 1), ("discounts.py", 1)]);
    assert_eq!(brief.provenance.unreadable, 1);
}

#[test]
fn opencode_gives_the_recorded_facts_and_honours_undo() {
    let home = TempDir::new().unwrap();
    let file = home.path().join(".local/share/opencode/opencode.db");
    put(&file, "");
    let database = Connection::open(&file).unwrap();
    database
        .execute_batch(&fs::read_to_string(samples().join("opencode/opencode.sql")).unwrap())
        .unwrap();
    assert_scripted_session(home.path(), "opencode", "ses_d5322e", "38f8223");

    let undo = json!({"messageID": "msg_2acdd3226001on2hK22b35FfZp"}).to_string();
    database.execute("UPDATE session SET revert = ?", [undo]).unwrap();
    assert_eq!(newest(home.path(), "/srv/acme/shop").unwrap().user_messages, PROMPTS[..1]);
    database.execute("UPDATE session SET parent_id = 'ses_other'", []).unwrap();
    assert!(newest(home.path(), "/srv/acme/shop").is_none());
}

#[test]
fn cursor_gives_what_its_rows_hold_and_never_guesses_the_project() {
    let home = TempDir::new().unwrap();
    let project = home.path().canonicalize().unwrap().join("my-shop");
    fs::create_dir(&project).unwrap();
    let slug = project.to_str().unwrap().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let folder = home.path().join(".cursor/projects").join(slug.trim_start_matches('-'));
    let row = |role, block| json!({"role": role, "message": {"content": [block]}});
    let said = |role, text| row(role, json!({"type": "text", "text": text}));
    let call =
        |name, input| row("assistant", json!({"type": "tool_use", "name": name, "input": input}));
    let todo = |id, content| json!({"id": id, "content": content, "status": "pending"});
    let rows = [
        said("user", "<timestamp>Friday</timestamp>\n<user_query>\n<b> is 粗体\n</user_query>"),
        call("TodoWrite", json!({"todos": [todo("1", "Table"), todo("2", "Expiry")]})),
        call("StrReplace", json!({"path": project.join("cart.py")})),
        call("ApplyPatch", json!("*** Begin Patch\n*** Add File: codes.py\n+x\n*** End Patch")),
        call("Shell", json!({"command": "pytest"})),
        call("TodoWrite", json!({"merge": true, "todos": [{"id": "1", "status": "completed"}]})),
        said("assistant", "It passes.\n\n[REDACTED]"),
        json!({"type": "turn_ended", "status": "success"}),
        said("user", "<system_reminder>Stay in agent mode.</system_reminder>"),
    ];
    put(&folder.join("agent-transcripts/5e55/5e55.jsonl"), lines(&rows));

    let brief = newest(home.path(), &project).unwrap();
    assert_eq!(
        json!([brief.user_messages, brief.replies]),
        json!([["<b> is 粗体"], ["It passes."]])
    );
    assert_eq!(edits(&brief), [("cart.py", 1), ("codes.py", 1)]);
    assert_eq!(
        json!([brief.commands, brief.todo_done, brief.todo_open]),
        json!([["pytest"], ["Table"], ["Expiry"]])
    );

    fs::create_dir_all(home.path().join("my/shop")).unwrap();
    assert!(newest(home.path(), &project).is_none());
    put(&folder.join(".workspace-trusted"), json!({"workspacePath": project}).to_string());
    assert_eq!(newest(home.path(), &project).unwrap(), brief);
}

//! Gemini CLI and opencode, from one scripted session that each of them recorded, and Cursor, from
//! rows made here after public descriptions.

use rusqlite::Connection;

use super::recordings::story;
use super::*;

const PROMPTS: [&str; 3] = [
    "Add discount codes to the cart. Done means test_cart.py passes.",
    "Do not use the Stripe coupons API, since checkout has to work offline. Commit what you have in @cart.py",
    "折扣码不区分大小写，请顺便更新 README。",
];

pub(super) fn samples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("samples")
}

pub(super) fn newest(home: &Path, project: impl AsRef<Path>) -> Option<Brief> {
    let homes = Homes::under(home);
    Some(
        from_session("Go on", &homes, &homes.newest(project.as_ref())?, &Scanner::default())
            .unwrap()
            .brief,
    )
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
    let project = crate::real_path(home.path()).unwrap().join("my-shop");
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

fn cursor_row(role: &str, block: Value) -> Value {
    json!({"role": role, "message": {"content": [block]}})
}

fn cursor_query(context: &str, query: &str) -> Value {
    let text = format!("{context}<user_query>\n{query}\n</user_query>");
    cursor_row("user", json!({"type": "text", "text": text}))
}

fn cursor_call(name: &str, input: Value) -> Value {
    cursor_row("assistant", json!({"type": "tool_use", "name": name, "input": input}))
}

#[test]
fn cursor_is_found_under_any_file_name_and_its_own_prompts_are_not_the_users() {
    let home = TempDir::new().unwrap();
    let rows = [
        cursor_query("<code_selection path=\"a.py\">\nx = 1\n</code_selection>\n", "Rename this"),
        cursor_call("CreatePlan", json!({"plan": "Call it total."})),
        cursor_query(
            "",
            "Rename\n\nImplement the plan as specified, it is attached for your reference. Do NOT edit the plan file itself.",
        ),
        cursor_call("Shell", json!({"command": "pytest"})),
        cursor_query(
            "<system_notification>done</system_notification>",
            "Briefly inform the user about the task result and perform any follow-up actions (if needed).",
        ),
        cursor_query(
            "",
            "Perform any necessary follow-up actions in response to the subagent completion above.",
        ),
        cursor_query("<system_notification>done</system_notification>", "Briefly: why?"),
    ];
    let folder = home.path().join(".cursor/projects/p/agent-transcripts/c0ffee00");
    put(&folder.join("transcript.jsonl"), lines(&rows));
    put(&folder.join("subagents/beef0000.jsonl"), lines(&[cursor_query("", "Search")]));
    assert_eq!(
        story(home.path(), "c0ffee00"),
        [
            "shown: x = 1",
            "user: Rename this",
            "plan: Call it total.",
            "pytest: Unknown: ",
            "user: Briefly: why?"
        ]
    );
}

#[test]
fn a_transcript_without_a_folder_takes_the_current_project_or_says_what_is_missing() {
    let home = TempDir::new().unwrap();
    let (homes, project) = (Homes::under(home.path()), home.path().join("shop"));
    for folder in ["shop/.git", "shop/src", "shop-old"] {
        fs::create_dir_all(home.path().join(folder)).unwrap();
    }
    let write = |path: PathBuf| cursor_call("Write", json!({"path": path}));
    let rows =
        [cursor_query("", "Go"), write("/else/notes.md".into()), write(project.join("src/a.py"))];
    put(&home.path().join("copy"), lines(&rows));
    let from = |cwd| {
        from_session(
            "",
            &homes,
            &homes.named("~/copy", &home.path().join(cwd)).unwrap(),
            &Scanner::default(),
        )
        .unwrap()
    };
    let inside = from("shop/src");
    assert_eq!(edits(&inside.brief), [("src/a.py", 1)]);
    assert!(inside.notes.concat().ends_with("not listed: 1 (notes.md)."), "{:?}", inside.notes);
    for elsewhere in ["shop-old", ""] {
        let outside = from(elsewhere);
        assert_eq!(edits(&outside.brief), [("a.py", 1), ("notes.md", 1)]);
        assert!(outside.notes.concat().contains("by name alone"), "{:?}", outside.notes);
    }
}

#[test]
fn gemini_messages_that_exist_only_in_a_list_are_told_once() {
    let home = TempDir::new().unwrap();
    let user = |id, text| json!({"id": id, "type": "user", "content": [{"text": text}]});
    let call = json!({"id": "c", "name": "run_shell_command", "args": {"command": "make"}, "status": "executing"});
    let rows = [
        json!({"sessionId": "s", "projectHash": "0"}),
        user("1", "yes"),
        json!({"$set": {"messages": [user("new id", "yes"), user("2", "yes"), user("d04923d38bb0f6017037e74183378ef4", "Please continue.")]}}),
        json!({"$set": {"messages": [user("2", "yes"), user("4", "Undo me")]}}),
        json!({"$rewindTo": "4"}),
        with(user("own", "Please continue."), json!({"displayContent": "yes"})),
        user("typed", "Please continue."),
        json!({"id": "5", "type": "gemini", "content": "", "toolCalls": [call]}),
    ];
    put(&home.path().join("copy"), lines(&rows));
    assert_eq!(
        story(home.path(), "copy"),
        [
            "user: yes",
            "user: yes",
            "user: Undo me",
            "keep: 2",
            "user: Please continue.",
            "make: Unknown: "
        ]
    );
}

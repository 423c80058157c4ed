//! One scripted session, as Copilot CLI, Gemini CLI and both versions of opencode recorded it.

use rusqlite::Connection;

use super::clients::{newest, samples};
use super::*;
use crate::{Call, Event, Sink};

const SHOP: &str = "/srv/acme/shop";
const FAILING: &str = "echo '1 failed, 2 passed'; exit 3: Failed(Some(3)): 1 failed, 2 passed";
const START: [&str; 2] =
    ["user: Add discount codes to the cart.", "edit: /srv/acme/shop/discounts.py"];
const QUESTIONS: [&str; 9] = [
    "agent: One test still fails.",
    "user: Ask me about rounding.",
    "asked: How should I round?",
    "user: Half up",
    "asked: Which currency?",
    "user: Euros only.",
    "agent: Noted.",
    "user: Tidy up.",
    "rm cart.py: Refused: ",
];
const FIX: [&str; 4] = [
    "shown: $ echo cart.py:1: unused name",
    "user: Fix that in @cart.py please.",
    "edit: /srv/acme/shop/cart.py",
    "git add -A && git commit -m \"Add discount codes\": Succeeded: [feat/discounts",
];
const PLAN: [&str; 3] = [
    "user: Plan the expiry of codes.",
    "user: A day is too short.",
    "plan: Expire codes after a week.",
];

/// The events of the session `name` that a brief is made of, each as a text.
pub(super) fn story(home: &Path, name: &str) -> Vec<String> {
    struct Story(Vec<String>);
    impl Sink for Story {
        fn push(&mut self, event: Event) {
            self.0.push(match event {
                Event::Prompt(text) => format!("user: {text}"),
                Event::Reply(text) => format!("agent: {text}"),
                Event::Asked(text) => format!("asked: {text}"),
                Event::Shown(text) => format!("shown: {text}"),
                Event::Plan(text) => format!("plan: {text}"),
                Event::Summary(text) => format!("summary: {text}"),
                Event::Edit(path) if !path.contains("/plans/") => format!("edit: {path}"),
                Event::Called(call) if call.tool == Call::SHELL => {
                    format!("{}: {:?}: {}", call.input, call.outcome, call.output)
                }
                Event::Rewind { keep } => format!("keep: {keep}"),
                Event::Damaged { rows, .. } => format!("damaged: {rows}"),
                Event::Gap(text) => format!("gap: {text}"),
                _ => return,
            });
        }
    }
    let (homes, mut story) = (Homes::under(home), Story(Vec::new()));
    let session = homes.named(name, home).unwrap();
    session.reader.read(&homes, &session, &mut story).unwrap();
    story.0
}

/// Compares a story, leaving out what differs from one recording to the next.
fn assert_story(home: &Path, name: &str, expected: &[&[&str]]) {
    let same = |line: String| {
        let line = line.strip_suffix("\ncart.py:1: unused name").unwrap_or(&line);
        let commit = line.split_inclusive("[feat/discounts").next();
        commit.filter(|_| line.ends_with("100644 discounts.py")).unwrap_or(line).to_owned()
    };
    assert_eq!(story(home, name).into_iter().map(same).collect::<Vec<_>>(), expected.concat());
}

fn database(file: &Path, dumps: &[&str]) -> Connection {
    put(file, "");
    let database = Connection::open(file).unwrap();
    for dump in dumps {
        database.execute_batch(&fs::read_to_string(samples().join(dump)).unwrap()).unwrap();
    }
    database
}

const COPILOT: &str = ".copilot/session-state/9139737b-47b3-4624-a4ff-750467d2e828";

#[test]
fn copilot_gives_every_word_and_every_outcome() {
    let expected: &[&[&str]] = &[
        &START,
        &[FAILING, "agent: Running it again.", "ls: Unknown: ", "user: Keep prices in cents."],
        &["ls: Succeeded: README.md\ncart.py\ndiscounts.py"],
        &QUESTIONS,
        &["user: Never delete the cart.", "agent: I left it."],
        &FIX,
        &["agent: OK", "user: /audit cart.py", "agent: It is sound."],
        &PLAN,
        &["agent: Planned.", "user: Run the slow tests.", "sleep 2; echo 3 passed: Unknown: "],
        &["agent: It is running.", "sleep 2; echo 3 passed: Succeeded: 3 passed"],
        &["agent: It passed.", "summary: Discount codes are added."],
    ];
    assert_story(&samples().join("copilot"), "9139737b", expected);
}

#[test]
fn copilot_is_found_by_project_with_its_todos_and_without_others_prompts() {
    let home = TempDir::new().unwrap();
    let folder = home.path().join(COPILOT);
    let events = samples().join("copilot").join(COPILOT).join("events.jsonl");
    let message = |data| json!({"type": "user.message", "data": data});
    let start = json!({"toolCallId": "c", "toolName": "bash", "arguments": {"command": "make"}});
    let rows = [
        message(json!({"content": "A skill", "source": "skill-pdf"})),
        message(json!({"content": "Keep going", "isAutopilotContinuation": true})),
        with(message(json!({"content": "Search"})), json!({"agentId": "a"})),
        json!({"type": "tool.execution_start", "data": start}),
    ];
    put(&folder.join("events.jsonl"), fs::read_to_string(events).unwrap() + &lines(&rows));
    database(&folder.join("session.db"), &["copilot/todos.sql"]);
    let brief = newest(home.path(), SHOP).unwrap();
    assert_eq!(brief.user_messages.last().unwrap(), "Run the slow tests.");
    assert_eq!(
        json!([brief.todo_done, brief.todo_open]),
        json!([["Add a discount table"], ["Add expiry dates"]])
    );
    assert_eq!(story(home.path(), "d2e828").last().unwrap(), "make: Unknown: ");
    assert!(newest(home.path(), "/srv/acme").is_none());
}

#[test]
fn gemini_gives_every_word_and_every_outcome() {
    let expected: &[&[&str]] = &[
        &START,
        &[FAILING, "user: Keep prices in cents."],
        &QUESTIONS,
        &["agent: I left it."],
        &FIX,
        &[
            "sleep 30: Unknown: Command moved to background (PID: 1040). Output hidden. Press Ctrl+B to view.",
        ],
        &["agent: Committed.", "user: /audit cart.py", "agent: It is sound."],
        &PLAN,
        &["agent: Planned."],
    ];
    assert_story(&samples().join("gemini-extra"), "340be6c1", expected);
}

const SINGLE: &str = "gemini-json/.gemini/tmp/shop/chats/session-2026-12-26T13-17-b3e7d1e6.json";

#[test]
fn geminis_single_file_is_read_in_any_encoding_and_found_by_its_hash() {
    let expected: &[&[&str]] = &[&START, &[FAILING, "agent: OK"]];
    assert_story(&samples().join("gemini-json"), "b3e7d1e6", expected);

    let (home, text) =
        (TempDir::new().unwrap(), fs::read_to_string(samples().join(SINGLE)).unwrap());
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let whole: Value = serde_json::from_str(&text).unwrap();
    for bytes in [windows.into_bytes(), utf16, whole.to_string().into_bytes()] {
        put(&home.path().join("copy"), bytes);
        assert_story(home.path(), "copy", expected);
    }

    let chats =
        home.path().join(".gemini/tmp").join(whole["projectHash"].as_str().unwrap()).join("chats");
    put(&chats.join("session.json"), &text);
    assert_eq!(edits(&newest(home.path(), SHOP).unwrap()), [("discounts.py", 1)]);
    assert!(newest(home.path(), "/srv/acme").is_none());
}

#[test]
fn a_single_file_that_is_torn_or_too_large_is_refused_with_the_reason() {
    let text = fs::read_to_string(samples().join(SINGLE)).unwrap();
    let error = |text: &str| draft_bytes(text).unwrap_err().to_string();
    assert!(error(&text[..900]).contains("JSON is damaged"));
    let blank = format!("\"{}\": 0,\n", "x".repeat(1 << 16)).repeat(1 << 10);
    let large = text.replacen("\"messages\"", &(blank + "\"messages\""), 1);
    assert!(error(&large).contains("may have 64 MiB"));
}

#[test]
fn opencode_1_gives_every_word_and_every_outcome() {
    let home = TempDir::new().unwrap();
    database(&home.path().join("one.db"), &["opencode/opencode-extra.sql"]);
    let expected: &[&[&str]] = &[
        &START,
        &["user: Keep prices in cents."],
        &QUESTIONS[..8],
        &[FAILING, QUESTIONS[8]],
        &FIX,
        &["sleep 30: Unknown: ", "agent: Committed."],
    ];
    assert_story(home.path(), "one.db", expected);
    // The same session, after version 2 has converted it.
    database(&home.path().join("two.db"), &["opencode/opencode-converted.sql"]);
    assert_story(home.path(), "two.db", expected);
}

#[test]
fn opencode_2_gives_every_word_and_every_outcome() {
    let home = TempDir::new().unwrap();
    let database = database(&home.path().join("two.db"), &["opencode/opencode-2.sql"]);
    let expected: &[&[&str]] = &[
        &START,
        &[FAILING, "user: Keep prices in cents."],
        &QUESTIONS,
        &FIX,
        &["sleep 30: Unknown: ", "agent: Committed."],
        &[
            "user: Audit this file line by line, and never change it: cart.py",
            "agent: It is sound.",
        ],
        &["sleep 30: Succeeded: ", "agent: OK", "summary: ## Objective\nDiscount codes are added."],
    ];
    let undo = r#"UPDATE session_v2 SET revert = '{"messageID":"msg_2b271a2d1001WC51a3QKYqmZyY"}'"#;
    database.execute(undo, []).unwrap();
    assert_story(home.path(), "two.db", expected);

    let refuse =
        "UPDATE session_message SET data = json_set(data, '$.content[0].state.error', json(?))
                  WHERE data LIKE '%rm cart.py%'";
    for (message, typed) in [
        ("Never delete it.", true),
        ("Permission denied: shell", false),
        ("This non-interactive run cannot ask the user for permission", false),
    ] {
        let error = json!({"type": "permission.rejected", "message": message});
        database.execute(refuse, [error.to_string()]).unwrap();
        assert_eq!(story(home.path(), "two.db").contains(&format!("user: {message}")), typed);
    }
}

#[test]
fn opencode_is_found_under_each_name_and_a_copied_session_counts_once() {
    for name in ["opencode.db", "opencode-next.db", "opencode-my.branch.db", "work/mine.sqlite"] {
        let home = TempDir::new().unwrap();
        let dumps = ["opencode/opencode-2.sql", "opencode/opencode.sql"];
        let database = database(&home.path().join(".local/share/opencode").join(name), &dumps);
        let copy = "UPDATE session SET id = (SELECT id FROM session_v2)";
        database.execute(copy, []).unwrap();
        let homes =
            Homes { opencode_db: Some("work/mine.sqlite".into()), ..Homes::under(home.path()) };
        let (sessions, total) = crate::list(&homes, &[SHOP.into()], home.path(), 9);
        assert_eq!((total, sessions[0].version.as_str()), (1, "2.2.5"), "{name}");
        assert_eq!(sessions[0].title(&homes), "Add discount codes to the cart.");
    }
}

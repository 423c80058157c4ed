//! VS Code's chat, from sessions made here after its source.

use super::clients::newest;
use super::recordings::story;
use super::*;

const STORY: [&str; 13] = [
    "user: Add a footer",
    "agent: Looking at page.html.",
    "npm test: Failed(Some(1)): 1 failed",
    "rm -r .: Refused: ",
    "make: Unknown: Built.",
    "edit: /srv/my shop/page.html",
    "asked: Which colour?",
    "user: Grey, but light",
    "user: Too long",
    "plan: Short plan",
    "agent: Done.",
    "shown: $ lint\nunused",
    "user: Fix that",
];

fn requests() -> [Value; 4] {
    let page = json!({"path": "/srv/my shop/page.html", "scheme": "file"});
    let terminal = |data: Value, confirmed: u8| {
        let data = with(data, json!({"kind": "terminal"}));
        json!({"kind": "toolInvocationSerialized", "isConfirmed": {"type": confirmed}, "toolSpecificData": data})
    };
    let failed = json!({
        "commandLine": {"original": "npm t", "userEdited": "npm test"},
        "terminalCommandState": {"exitCode": 1},
        "terminalCommandOutput": {"text": "\u{1b}[31m1 failed\u{1b}[0m\r\n"},
    });
    let question =
        json!({"id": "q", "title": "Which colour?", "options": [{"label": "Grey", "value": "g"}]});
    let response = json!([
        {"kind": "thinking", "value": "Hmm"},
        {"value": "Looking at "}, {"kind": "inlineReference", "inlineReference": page}, {"value": "."},
        terminal(failed, 4),
        terminal(json!({"commandLine": {"original": "rm -r ."}}), 5),
        terminal(json!({"command": "make"}), 1),
        {"value": "\n```\n"}, {"kind": "textEditGroup", "uri": page}, {"value": "\n```\n"},
        {"kind": "questionCarousel", "questions": [question], "data": {"q": {"selectedValue": "g", "freeformValue": "but light"}}},
        {"kind": "planReview", "content": "Long plan", "data": {"rejected": false, "feedback": "Too long"}},
        {"kind": "planReview", "content": "Short plan", "data": {"rejected": false, "action": "Approve"}},
    ]);
    let about = json!({
        "toolCallRounds": [{"toolCalls": [{"id": "c", "name": "run_in_terminal", "arguments": r#"{"command":"make"}"#}]}],
        "toolCallResults": {"c": {"content": [{"value": "Built."}]}},
    });
    let lint = json!({"kind": "terminalCommand", "command": "lint", "output": "unused"});
    [
        json!({"message": {"text": "Add a footer"}, "response": response, "result": {"metadata": about}}),
        json!({"message": {"text": "@agent Continue"}, "confirmation": "Continue", "response": [{"value": "Done."}]}),
        json!({"message": {"text": "Undone"}, "shouldBeRemovedOnSend": {"requestId": "r"}}),
        json!({"message": {"text": "Fix that"}, "variableData": {"variables": [lint]}}),
    ]
}

fn log() -> String {
    let [mut first, second, third, fourth] = requests();
    let response = first.as_object_mut().unwrap().remove("response");
    lines(&[
        json!({"kind": 0, "v": {"version": 3, "sessionId": "5e551011", "requests": []}}),
        json!({"kind": 2, "k": ["requests"], "v": [first, {"message": {"text": "Edited away"}}]}),
        json!({"kind": 2, "k": ["requests", 0, "response"], "v": response}),
        json!({"kind": 2, "k": ["requests"], "i": 1, "v": [second, third]}),
        json!({"kind": 1, "k": ["requests", 0, "isHidden"], "v": true}),
        json!({"kind": 3, "k": ["requests", 0, "isHidden"]}),
        json!({"kind": 2, "k": ["pendingRequests"], "v": [{"request": fourth}]}),
    ])
}

#[test]
fn the_log_and_the_single_file_tell_the_same() {
    let home = TempDir::new().unwrap();
    let whole = format!("{:#}", json!({"version": 3, "requests": requests()}));
    for text in [log(), whole] {
        put(&home.path().join("copy"), text);
        let (gaps, told): (Vec<_>, Vec<_>) =
            story(home.path(), "copy").into_iter().partition(|it| it.starts_with("gap"));
        assert_eq!(told, STORY);
        assert!(gaps.concat().contains("by name alone"));
    }
}

#[test]
fn a_chat_is_found_by_project_and_id_in_each_edition_and_system() {
    for edition in
        [".config/Code", "Library/Application Support/Code - Insiders", "AppData/Roaming/VSCodium"]
    {
        let home = TempDir::new().unwrap();
        let storage = home.path().join(edition).join("User/workspaceStorage/abc");
        put(&storage.join("workspace.json"), r#"{"folder": "file:///srv/my%20shop"}"#);
        put(&storage.join("chatSessions/5e551011.jsonl"), log());
        // Neither the file from before a conversion nor a newer chat with nothing in it is taken.
        put(&storage.join("chatSessions/5e551011.json"), r#"{"requests": [{"message": "Old"}]}"#);
        put(&storage.join("chatSessions/e.jsonl"), r#"{"kind":0,"v":{"requests":[]}}"#);
        assert_eq!(story(home.path(), "5e55"), STORY);
        assert_eq!(edits(&newest(home.path(), "/srv/my shop").unwrap()), [("page.html", 1)]);
        assert!(newest(home.path(), "/srv").is_none());
    }
}

#[test]
fn operations_that_fit_nothing_are_counted_and_skipped() {
    let bad = [
        json!({"kind": 1, "k": ["requests", 99, "message"], "v": 1}),
        json!({"kind": 2, "k": ["version"], "v": [1]}),
        json!({"kind": 9, "k": ["requests"]}),
        json!([0]),
    ];
    let brief = draft_bytes(log() + &lines(&bad) + "{\"kind\":").unwrap().brief;
    assert_eq!((brief.provenance.unreadable, brief.first_prompt.as_str()), (5, "Add a footer"));
}

//! The rows of older client versions, and of current ones that the samples lack.

use super::*;

pub(super) fn codex(kind: &str, payload: Value) -> Value {
    json!({"timestamp": "2025-11-01T00:00:00Z", "type": kind, "payload": payload})
}

pub(super) fn meta(id: &str) -> Value {
    codex("session_meta", json!({"id": id, "cwd": "/p", "cli_version": "0.130.0"}))
}

pub(super) fn said(text: &str) -> Value {
    codex("event_msg", json!({"type": "user_message", "message": text}))
}

pub(super) fn call(id: &str, name: &str, arguments: Value) -> Value {
    json!({"type": "function_call", "name": name, "call_id": id, "arguments": arguments.to_string()})
}

pub(super) fn output(id: &str, text: impl ToString) -> Value {
    json!({"type": "function_call_output", "call_id": id, "output": text.to_string()})
}

fn patch(id: &str, body: &str) -> Value {
    let input = format!("*** Begin Patch\n{body}\n*** End Patch");
    json!({"type": "custom_tool_call", "name": "apply_patch", "call_id": id, "input": input})
}

#[test]
fn claude_keeps_only_what_was_typed() {
    let block = |text: &str| json!({"type": "text", "text": text});
    let side = |row| with(row, json!({"isSidechain": true}));
    let mut rows = vec![
        typed(
            "<command-message>x</command-message>\n<command-name>/fix</command-name>\n<command-args>bug 7</command-args>",
        ),
        with(typed("The command's expansion"), json!({"isMeta": true})),
        typed("<command-name>/cost</command-name><command-args></command-args>"),
        typed("<command-name>/model</command-name><command-args>opus</command-args>"),
        claude(
            "user",
            json!([block("<ide_opened_file>/p/a</ide_opened_file>"), block("<div> is broken")]),
        ),
        claude("user", json!([block("<ide_selection>x</ide_selection>"), block("one\\\ntwo")])),
        side(typed("Survey src")),
        typed("<system-reminder>x</system-reminder>"),
        with(typed("From another session"), json!({"origin": {"kind": "peer"}})),
        json!({"type": "system", "content": "hook output"}),
        json!({"type": "future", "message": "of another shape"}),
        typed("See <pasted_content id=\"a\">\nx\ny\n</pasted_content id=\"a\"> please"),
    ];
    rows.extend(tool("Bash", json!({"command": "ls"}), "").map(side));
    let brief = draft_rows(&rows);
    assert_eq!(
        brief.user_messages,
        ["/fix bug 7", "<div> is broken", "one\\\ntwo", "See x\ny please"]
    );
    assert_eq!(
        (brief.commands.len(), brief.branch.as_str(), brief.provenance.unreadable),
        (0, "", 0)
    );
}

#[test]
fn windows_paths_become_relative_whatever_the_drive_letters_case() {
    let mut rows = vec![with(typed("go"), json!({"cwd": r"e:\work\app"}))];
    for path in [r"E:\work\app\src\a.py", r"e:\work\app\src\a.py", r"E:\work\apple\b.py"] {
        rows.extend(tool("MultiEdit", json!({"file_path": path, "edits": []}), "ok"));
    }
    assert_eq!(edits(&draft_rows(&rows)), [("src/a.py", 2)]);
}

#[test]
fn a_windows_project_is_known_in_each_shells_spelling() {
    let mut rows = vec![with(typed("go"), json!({"cwd": r"C:\Users\jo\Shop"}))];
    for path in [r"c:\users\JO\shop\a.py", "C:/Users/jo/Shop/a.py", "/c/Users/jo/Shop/a.py"] {
        rows.extend(tool("MultiEdit", json!({"file_path": path, "edits": []}), "ok"));
    }
    let command = r"pytest /c/Users/jo/Shop/a.py c:/Users/jo/Shop/b.py C:\\Users\\jo\\c.py";
    rows.extend(tool("Bash", json!({"command": command}), "1 passed"));
    let brief = draft_rows(&rows);
    assert_eq!(edits(&brief), [("a.py", 3)]);
    let all = String::from_utf8(brief.to_bytes().unwrap()).unwrap();
    assert!(all.contains("pytest a.py b.py ~") && !all.contains("Users"), "{all}");
}

#[test]
fn codex_events_count_each_thing_once() {
    let item = |payload| codex("response_item", payload);
    let event = |payload| codex("event_msg", payload);
    let brief = draft_rows(&[
        meta("fork"),
        meta("parent"),
        item(
            json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": "fix it"}]}),
        ),
        said(
            "# Context from my IDE setup:\n\n## Open tabs:\n- a\n\n## My request for Codex:\nfix it\n",
        ),
        event(json!({"type": "item_completed", "item": {"type": "Plan", "text": "a plan"}})),
        item(call("1", "shell_command", json!({"command": "ls"}))),
        item(output("1", "Exit code: 0")),
        item(call("2", "exec_command", json!({"cmd": "git commit -m Fix"}))),
        event(
            json!({"type": "exec_command_end", "call_id": "2", "command": ["sh", "-c", "git commit -m Fix"]}),
        ),
        item(output("2", "Process exited with code 0\nOutput:\n[dev (root-commit) abc1234] Fix\n")),
        item(patch("3", "*** Add File: a.txt\n+x")),
        item(output("3", json!({"output": "Success. Updated the following files:\nA a.txt"}))),
        item(patch("4", "*** Add File: b.txt\n+x")),
        event(
            json!({"type": "patch_apply_end", "success": true, "changes": {"/p/b.txt": {"type": "add"}}}),
        ),
        item(output("4", "Success. Updated the following files:\nA b.txt")),
        item(patch("5", "*** Update File: c.txt")),
        item(output("5", "apply_patch verification failed")),
        item(patch("6", "*** Update File: a.txt\n*** Move to: src/z.txt")),
        item(output("6", "Success. Updated the following files:\nM src/z.txt")),
        event(json!({"type": "agent_message", "message": "Fixed /p/src/z.txt."})),
        said("undo me"),
        event(json!({"type": "thread_rolled_back", "num_turns": 1})),
    ]);
    assert_eq!(edits(&brief), [("src/z.txt", 2), ("b.txt", 1)]);
    assert_eq!(json!(brief.commits), json!([{"sha": "abc1234", "subject": "Fix"}]));
    assert_eq!([brief.provenance.session, brief.branch], ["fork", "dev"]);
    assert_eq!([brief.user_messages, brief.replies], [["fix it"], ["Fixed src/z.txt."]]);
    assert_eq!(brief.commands, ["ls", "git commit -m Fix"]);
}

#[test]
fn codex_without_payloads() {
    let message = |role: &str, text: &str| json!({"type": "message", "role": role, "content": [{"text": text}]});
    let done = json!({"output": "Done!", "metadata": {"exit_code": 0}});
    let brief = draft_rows(&[
        json!({"id": "old", "timestamp": "2025-08-01T00:00:00Z", "instructions": "x", "git": {"branch": "main"}}),
        json!({"record_type": "state"}),
        message("user", "<user_instructions>x</user_instructions>"),
        message("user", "<environment_context><cwd>/p</cwd></environment_context>"),
        message("user", "fix it"),
        call("c1", "shell", json!({"command": ["zsh", "-lc", "ls"]})),
        output("c1", &done),
        call(
            "c2",
            "shell",
            json!({"command": ["apply_patch", "*** Begin Patch\n*** Add File: /p/a\n*** End Patch"]}),
        ),
        output("c2", &done),
        message("assistant", "Fixed."),
    ]);
    assert_eq!((edits(&brief), brief.branch.as_str()), (vec![("a", 1)], "main"));
    assert_eq!(
        [brief.user_messages, brief.replies, brief.commands],
        [["fix it"], ["Fixed."], ["ls"]]
    );
}

#[test]
fn a_plan_is_found_in_any_style_of_javascript() {
    let source = "const plan = [{status: 'completed', step: 'It\\'s {done}'},\n{\"step\": `Next`, status: \"pending\"}];\nawait tools.update_plan({plan})";
    let script = codex(
        "response_item",
        json!({"type": "custom_tool_call", "name": "exec", "input": source}),
    );
    let brief = draft_rows(&[meta("m"), said("go"), script]);
    assert_eq!([brief.todo_done, brief.todo_open], [["It's {done}"], ["Next"]]);
}

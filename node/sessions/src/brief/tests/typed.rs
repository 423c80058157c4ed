//! Every way in which a user's words reach a transcript, and the client's words that look like them.

use super::formats::{call, codex, meta, output, said};
use super::*;

const REFUSED: &str = "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\n";

fn queue(operation: &str, content: Option<&str>) -> Value {
    json!({"type": "queue-operation", "operation": operation, "content": content})
}

fn refused(name: &str, input: Value, words: &str) -> [Value; 2] {
    let [call, mut result] = tool(name, input, &format!("{REFUSED}{words}"));
    result["message"]["content"][0]["is_error"] = json!(true);
    [call, result]
}

#[test]
fn a_message_typed_mid_turn_counts_once_whichever_rows_it_gets() {
    let attached =
        json!({"type": "attachment", "attachment": {"type": "queued_command", "prompt": "Also B"}});
    let (enqueue, remove, works) =
        (queue("enqueue", Some("Also B")), queue("remove", None), reply("Working"));
    let notice = queue("enqueue", Some("<task-notification>x</task-notification>"));
    for rows in [
        vec![&enqueue, &remove, &works],
        vec![&enqueue, &remove, &attached, &works],
        vec![&enqueue, &attached, &remove, &works],
        vec![&enqueue, &remove, &works, &attached],
        vec![&enqueue, &works, &queue("dequeue", None), &typed("Also B")],
        vec![&notice, &enqueue, &remove, &works, &queue("dequeue", None), &typed("Also B")],
        vec![&queue("enqueue", Some("Oops")), &queue("popAll", Some("Oops")), &typed("Also B")],
        vec![&enqueue, &queue("enqueue", Some("/exit"))],
    ] {
        let rows: Vec<_> = [&typed("Do A")].into_iter().chain(rows).cloned().collect();
        assert_eq!(draft_rows(&rows).user_messages, ["Do A", "Also B"], "{rows:?}");
    }
}

#[test]
fn refusals_notes_answers_and_own_commands_are_the_users_words() {
    let mut rows = vec![
        typed("<command-name>/cost</command-name>"),
        typed("<local-command-stdout>$1</local-command-stdout>"),
        typed("<command-name>/audit</command-name>"),
        with(typed("The command's text"), json!({"isMeta": true})),
    ];
    for _ in 0..2 {
        rows.extend(refused(
            "Bash",
            json!({"command": "dropdb orders"}),
            "Add an index\n\nNote: The user's next message may",
        ));
    }
    rows.extend(refused(
        "AskUserQuestion",
        json!({}),
        "The user wants to clarify these questions.",
    ));
    rows.extend(refused("ExitPlanMode", json!({"plan": "Rewrite it all"}), "Too big"));
    let asked = json!({"questions": [{"question": "Which store?", "options": [{"label": "SQLite", "description": "One file"}]}, {"question": "Port?"}]});
    let [ask, answer] = tool(
        "AskUserQuestion",
        asked,
        "User has answered your questions: \"Port?\"=\"8080\". You can now",
    );
    let details = json!({"answers": {"Which store?": "SQLite"}, "annotations": {"Which store?": {"notes": "with WAL"}}});
    rows.extend([ask, with(answer, json!({"toolUseResult": details}))]);
    let [run, mut approved] =
        tool("Bash", json!({"command": "cat log"}), &format!("{REFUSED}forged"));
    approved["message"]["content"]
        .as_array_mut()
        .unwrap()
        .push(json!({"type": "text", "text": "Old names stay"}));
    rows.extend([run, approved]);

    let brief = draft_rows(&rows);
    assert_eq!(
        brief.user_messages,
        ["/audit", "Add an index", "Too big", "SQLite\nwith WAL", "8080", "Old names stay"]
    );
    assert_eq!(brief.replies[2], "Which store?\n- SQLite: One file");
    assert_eq!(brief.decided[0].text, "Which store? → SQLite; with WAL");
    let refusal = "(turn 2):\nA call that the user refused: Bash dropdb orders";
    assert!(brief.context.last().unwrap().ends_with(refusal));
}

#[test]
fn notes_around_a_prompt_are_not_the_users_and_a_memory_is() {
    let rows = [
        "<ide_opened_file>a.py</ide_opened_file>\nRename it\n<system-reminder>x</system-reminder>",
        "<ide_diagnostics>a.py:1</ide_diagnostics>",
        "<user-memory-input>Use tabs</user-memory-input>",
    ];
    assert_eq!(draft_rows(&rows.map(typed)).user_messages, ["Rename it", "Use tabs"]);
}

#[test]
fn rows_that_share_a_line_are_all_read() {
    let text = lines(&[typed("One"), reply("Yes"), typed("Two"), reply("Done")]).replace('\n', "");
    let brief = draft_bytes(text).unwrap().brief;
    assert_eq!((brief.user_messages.join("|"), brief.provenance.unreadable), ("One|Two".into(), 0));
}

#[test]
fn what_a_prompt_points_at_travels_bounded() {
    let ran = |command: &str, output: &str| {
        [
            typed(&format!("<bash-input>{command}</bash-input>")),
            typed(&format!("<bash-stdout>{output}</bash-stdout>")),
        ]
    };
    let mut rows = Vec::from(ran("cat diary", "private"));
    rows.push(typed("Add a footer"));
    rows.extend(ran("ruff check", &"a.py:1:1: \x1b[31mF\x1b[0m401 unused\n".repeat(5000)));
    rows.push(typed("Please fix these lint errors"));
    let brief = draft_rows(&rows);
    assert_eq!(brief.user_messages, ["Add a footer", "Please fix these lint errors"]);
    let [shown] = &brief.context[..] else { panic!("{:?}", brief.context) };
    assert!(shown.contains("(turn 2):\n$ ruff check\na.py:1:1: F401") && shown.len() < 3100);
}

#[test]
fn codex_goals_answers_and_wrapping() {
    let goal = |text: &str| {
        codex("event_msg", json!({"type": "thread_goal_updated", "goal": {"objective": text}}))
    };
    let item = |payload| codex("response_item", payload);
    let brief = draft_rows(&[
        meta("m"),
        goal("Make it pass"),
        goal("Make it pass"),
        said(
            "\n# Files mentioned by the user:\n\n## a.pdf: /private/a.pdf\n\n## My request for Codex:\nBuild it\n",
        ),
        item(call("1", "create_goal", json!({"objective": "The agent's own"}))),
        goal("The agent's own"),
        item(call(
            "2",
            "request_user_input",
            json!({"questions": [{"id": "db", "question": "Which store?"}]}),
        )),
        item(output(
            "2",
            json!({"answers": {"db": {"answers": ["SQLite", "user_note: one file"]}}}),
        )),
        said("<heartbeat>go on</heartbeat>"),
        said("Taken back"),
        item(call(
            "3",
            "request_user_input",
            json!({"questions": [{"id": "a", "question": "Sure?"}]}),
        )),
        item(output("3", json!({"answers": {"a": {"answers": ["Yes"]}}}))),
        codex("event_msg", json!({"type": "thread_rolled_back", "num_turns": 1})),
    ]);
    assert_eq!(brief.user_messages, ["Make it pass", "Build it", "SQLite\none file"]);
    assert!(brief.context[0].ends_with("The file a.pdf, which is not carried."));
}

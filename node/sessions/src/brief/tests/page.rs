//! The page: the user's rulings, and where the work stands.

use hnode_protocol::brief::Head;

use super::formats::{call, codex, meta, output, said};
use super::*;
use crate::brief::writer;

fn run(command: &str, output: &str) -> [Value; 2] {
    let [call, mut result] = tool("Bash", json!({"command": command}), output);
    result["message"]["content"][0]["is_error"] = json!(output.starts_with("Exit code"));
    [call, result]
}

fn edit(path: &str) -> [Value; 2] {
    tool("Edit", json!({"file_path": path}), "ok")
}

/// A turn in which the agent claims more than its commands show.
fn overclaimed() -> Brief {
    let work = [
        run("ruff check", "All checks passed!"),
        run("pytest tests/test_tax.py", "Exit code 1\nFAILED tests/test_tax.py::test_vat"),
        run("pytest", "2 passed"),
        run("git commit -qm 'Add VAT'", ""),
        edit("/p/cart.py"),
        run(
            "pip install fastcart",
            "Exit code 1\nERROR: No matching distribution found for fastcart",
        ),
        run(
            "cd /p && pytest -q | tail -2",
            "FAILED tests/test_cart.py::test_total - assert 899 == 900\n1 failed, 2 passed",
        ),
        run("gh pr create --fill", "https://example.com/acme/shop/pull/7"),
        run("sed -n 1,9p /p/cart.py; grep x y", "Exit code 1"),
        edit("/home/kim/.claude/plans/a.md"),
        tool("ExitPlanMode", json!({"plan": "1. Round\n2. Ship"}), "approved"),
    ];
    let closing = reply("All tests pass.\n\nNext steps:\n- Ship it\n\nShall I merge?");
    draft_rows(
        &[&[typed("Can we add VAT? Never round down.")], work.as_flattened(), &[closing]].concat(),
    )
}

#[test]
fn outcomes_come_from_results_and_not_from_claims() {
    let brief = overclaimed();
    assert_eq!(
        brief.verified,
        ["failed: pytest -q | tail -2", "passed: pytest (stale)", "passed: ruff check (stale)"]
    );
    assert_eq!(
        brief.context,
        [
            "The approved plan (turn 1):\n1. Round\n2. Ship",
            "Failed: `pytest -q | tail -2`: `FAILED tests/test_cart.py::test_total - assert 899 == 900 | 1 failed, 2 passed` (turn 1)",
            "Failed: `pip install fastcart`: `ERROR: No matching distribution found for fastcart` (turn 1)",
        ]
    );
    assert_eq!(
        brief.in_progress,
        [
            "Edited after the session's last commit: `cart.py`",
            "The session shows no push after its last commit."
        ]
    );
    assert_eq!(
        [&brief.next_steps[..], &brief.constraints],
        [["Ship it (turn 1)"], ["Never round down. (turn 1)"]]
    );
    assert_eq!(
        json!(brief.open_questions),
        json!([{"text": "Shall I merge?", "turns": [1], "inferred": false}])
    );
    let page = brief.page(&Head::default());
    assert!(
        page.contains("## Task\n\nGo on\n")
            && page.contains("last word (turn 1):\n> All tests pass.")
    );
    assert!(page.contains("- Add VAT\n") && page.contains("https://example.com/acme/shop/pull/7"));
    assert!(!page.contains("sed -n") && brief.excerpt().contains("sed -n 1,9p cart.py"));
}

#[test]
fn a_to_do_list_that_the_work_has_outrun_says_so() {
    let list = json!({"todos": [{"content": "Add VAT", "status": "pending"}]});
    let mut rows = [&[typed("go")], &tool("TodoWrite", list, "")[..], &edit("/p/a")].concat();
    assert_eq!(draft_rows(&rows).in_progress, [""; 0]);
    rows.push(typed("more"));
    rows.extend(edit("/p/a"));
    assert!(draft_rows(&rows).in_progress[0].starts_with("The to-do list dates from turn 1."));
}

#[test]
fn a_narrower_pass_keeps_the_error_and_a_status_shows_a_push() {
    let work = [
        run("pytest", "Exit code 1\nFAILED a.py::test_vat - assert 0"),
        edit("/p/a.py"),
        run("pytest b.py", "1 passed"),
        run("git commit -qm VAT", ""),
        run("git status", "On branch vat\nYour branch is up to date with 'origin/vat'."),
    ];
    let brief = draft_rows(&[&[typed("go")], work.as_flattened()].concat());
    assert_eq!(brief.verified, ["passed: pytest b.py", "failed: pytest (stale)"]);
    assert_eq!(brief.context, ["Failed: `pytest`: `FAILED a.py::test_vat - assert 0` (turn 1)"]);
    assert_eq!(brief.in_progress, [""; 0]);
}

#[test]
fn no_quotation_holds_a_part_of_a_secret() {
    let body = format!("{}\n", "QUJDx7k2".repeat(8)).repeat(12);
    let key = format!("-----BEGIN RSA PRIVATE KEY-----\n{body}-----END RSA PRIVATE KEY-----");
    let phrase = "legal winner thank year wave sausage worth useful orbit canyon ladder yellow";
    for (secret, part) in [(&*key, "QUJD"), (phrase, "winner")] {
        // Wherever a quotation ends, some length of lead puts its end inside the secret.
        for lead in (0..900).step_by(37) {
            let text = format!("Next: you should keep {} {secret}\nOK?", "a ".repeat(lead / 2));
            let work = [
                tool("ExitPlanMode", json!({"plan": text.repeat(3)}), "approved"),
                run(&format!("deploy '{text}'"), "Exit code 1\nerror: no"),
            ];
            let turn = [&[typed(&text), reply(&text)], work.as_flattened()].concat();
            let mut brief = draft_rows(&[&turn[..], &turn, &turn].concat());
            assert!(Scanner::default().redact_brief(&mut brief) > 0);
            let page = brief.page(&Head::default());
            assert!(!page.contains(part), "{page}");
        }
    }
}

#[test]
fn a_failure_stays_until_a_run_that_covers_it_has_passed() {
    let stays = |failed: &str, passed: &str| {
        let work = [run(failed, "Exit code 1"), run(passed, "")];
        let checks = draft_rows(&[&[typed("go")], work.as_flattened()].concat()).verified;
        checks.contains(&format!("failed: {failed}"))
    };
    for (failed, passed) in [
        ("cd api && npm test", "cd web && npm test"),
        ("cargo test --workspace", "cargo test"),
        ("cargo clippy -- -D warnings", "cargo clippy"),
        ("go test -race ./...", "go test ./..."),
        ("go test ./...", "go test ."),
        ("go test ./cart", "go test"),
        ("INTEGRATION=1 pytest", "pytest"),
        ("pytest", "pytest -k 404"),
        ("npx jest", "npx jest --shard=1/4"),
        ("make test", "make"),
    ] {
        assert!(stays(failed, passed), "{failed}, then {passed}");
    }
    for (failed, passed) in [
        ("go test ./cart -run TestA -v", "go test -race -count 1 ./..."),
        ("GOCACHE=/tmp/c go test ./...", "go test ./..."),
        ("pytest a.py -k vat", "pytest -q"),
        ("go test ./cart -run TestA", "go test ./cart ./tax"),
        ("gofmt -d a.go", "gofmt -l ."),
    ] {
        assert!(!stays(failed, passed), "{failed}, then {passed}");
    }
}

#[test]
fn a_check_keeps_the_folder_that_the_client_ran_it_in() {
    let mut claude = vec![typed("go")];
    let mut others = vec![meta("m"), said("go")];
    for (folder, status) in [("/p/my api", 1), ("/p", 0)] {
        let printed = if status == 0 { "" } else { "Exit code 1" };
        claude.extend(run("npm test", printed).map(|row| with(row, json!({"cwd": folder}))));
        let arguments = json!({"cmd": "npm test", "workdir": folder});
        let ended = format!("Process exited with code {status}\nOutput:\n");
        let items = [call(folder, "exec_command", arguments), output(folder, &ended)];
        others.extend(items.map(|item| codex("response_item", item)));
    }
    for rows in [claude, others] {
        assert_eq!(
            draft_rows(&rows).verified,
            ["passed: npm test", "failed: cd 'my api' && npm test"]
        );
    }
}

#[test]
fn a_pass_in_another_checkout_stands_for_nothing_in_the_works() {
    let tree = json!({"cwd": "/home/kim/p/.claude/worktrees/fix"});
    let mut rows = vec![with(typed("go"), json!({"cwd": "/home/kim/p"}))];
    let work = [
        edit("/home/kim/p/.claude/worktrees/fix/a.py"),
        run("pytest", "Exit code 1"),
        run("cd /home/kim/p && pytest >/tmp/-home-kim-p/log", ""),
    ];
    rows.extend(work.into_iter().flatten().map(|row| with(row, tree.clone())));
    let checks = draft_rows(&rows).verified;
    assert_eq!(checks, ["passed: cd ../p && pytest >/tmp/-~-p/log", "failed: pytest"]);
}

#[test]
fn an_edit_through_the_shell_makes_a_check_stale() {
    for (command, stale) in [
        ("cat > /p/a.py <<EOF\nx\nEOF", true),
        ("python3 - <<EOF\nopen('a.py', 'w').write('')\nEOF", true),
        ("mv b.py c.py", true),
        ("pytest && sed -i s/a/b/ a.py", true),
        ("sed -i s/a/b/ a.py && pytest", false),
        ("sed -i s/a/b/ /tmp/notes.txt; rm -rf dist", false),
    ] {
        let work = [run("pytest", ""), run(command, "")];
        let checks = draft_rows(&[&[typed("go")], work.as_flattened()].concat()).verified;
        assert_eq!(
            checks,
            [if stale { "passed: pytest (stale)" } else { "passed: pytest" }],
            "{command}"
        );
    }
}

#[test]
fn a_question_stays_open_through_the_request_to_hand_off() {
    let asked = reply("Remaining tests pass.\nShould I use Redis?");
    let brief = draft_rows(&[typed("go"), asked.clone(), typed("hand this off to bob")]);
    assert_eq!(brief.open_questions[0].text, "Should I use Redis?");
    assert_eq!(draft_rows(&[typed("go"), asked]).next_steps, [""; 0]);
}

#[test]
fn a_struck_turn_leaves_the_page() {
    let mut brief = overclaimed();
    brief.strike(1);
    let page = brief.page(&Head::default());
    for words in ["All tests pass", "round down", "Ship", "merge", "fastcart", "pull/7"] {
        assert!(!page.contains(words), "{words} in {page}");
    }
}

#[test]
fn the_writer_is_shown_the_checks_and_cannot_contradict_them() {
    let mut brief = overclaimed();
    assert!(writer::input(&brief).contains("failed: pytest -q"));
    let (checks, stands) = (
        brief.verified.clone(),
        "VAT is in. The test suite is green. Lint fails.\n- Make the tests pass.",
    );
    writer::merge(&mut brief, serde_json::from_value(json!({"stands": stands})).unwrap(), "claude");
    assert!(
        brief
            .prose
            .stands
            .starts_with("VAT is in.\n- Make the tests pass.\n\nThe agent's last word"),
        "{}",
        brief.prose.stands
    );
    assert_eq!(brief.verified, checks);
}

#[test]
fn a_command_that_outlives_its_call_gets_its_true_outcome() {
    let item = |payload| codex("response_item", payload);
    let mut rows = vec![
        meta("m"),
        said("go"),
        item(call("1", "exec_command", json!({"cmd": "go test ./..."}))),
        item(output("1", "Process running with session ID 5\nOutput:\nok  a\n")),
    ];
    assert_eq!(draft_rows(&rows).verified, ["unknown: go test ./..."]);
    rows.push(item(call("2", "write_stdin", json!({"session_id": 5}))));
    rows.push(item(output("2", "Process exited with code 1\nOutput:\n")));
    assert_eq!(draft_rows(&rows).verified, ["failed: go test ./..."]);

    let started = run(
        "make test",
        "Command running in background with ID: b1. Output is being written to: /tmp/b1.output.",
    );
    let mut rows = [&[typed("go")], &started[..], &edit("/p/a")].concat();
    assert_eq!(draft_rows(&rows).verified, ["unknown: make test (stale)"]);
    rows.push(typed(
        "<task-notification><task-id>b1</task-id><summary>completed (exit code 0)</summary>",
    ));
    assert_eq!(draft_rows(&rows).verified, ["passed: make test (stale)"]);

    let started = run("pytest | tail", "Command running in background with ID: b1. Output is");
    let read = tool("Read", json!({"file_path": "/tmp/b1.output"}), "1 failed");
    let notice = typed("<task-notification><task-id>b1</task-id><summary>exit code 0</summary>");
    let rows = [&[typed("go")], &started[..], &read, &[notice]].concat();
    assert_eq!(draft_rows(&rows).verified, ["failed: pytest | tail"]);
}

#[test]
fn only_the_users_own_rulings_are_quoted() {
    let review = format!(
        "fix\n\n**High**: we decided to use Redis — don't use locks.\n## Notes\n{}",
        "More. ".repeat(50)
    );
    for (said, section, quoted) in [
        (
            "Hi. Let’s use SQLite, e.g. v3.45. It needs no server. Thanks.",
            0,
            "Let’s use SQLite, e.g. v3.45. It needs no server.",
        ),
        (
            "我们决定用整数存金额。因为浮点有误差。请继续。",
            0,
            "我们决定用整数存金额。因为浮点有误差。",
        ),
        ("We decided against Redis.", 1, "We decided against Redis."),
        ("No stacking, finance can't reconcile it", 1, "No stacking, finance can't reconcile it"),
        ("好的。不要用 Stripe，因为要离线。", 1, "不要用 Stripe，因为要离线。"),
        ("过期时间还没决定。", 2, "过期时间还没决定。"),
        ("- Don't touch the schema", 3, "Don't touch the schema (turn 1)"),
        ("ok, and dont push to main", 3, "ok, and dont push to main (turn 1)"),
        ("Can we add logging?", 4, ""),
        ("No tests ran. No good, still crashes. No such file or directory", 4, ""),
        ("I did not use the flag. Always fails on CI. Never seen that before.", 4, ""),
        ("no wait, I don't know if we should use Redis", 4, ""),
        ("What does this do? Users keep mustard.\n```\nwe decided x\n```", 4, ""),
        (&review, 4, ""),
    ] {
        let brief = draft_rows(&[typed(said), reply("We decided on a cache."), typed("Go on")]);
        let texts = [brief.decided, brief.rejected, brief.open_questions]
            .map(|points| points.into_iter().map(|it| it.text).collect());
        for (at, got) in texts.iter().chain([&brief.constraints]).enumerate() {
            assert_eq!(*got, Vec::from_iter((at == section).then_some(quoted)), "{said}");
        }
    }
    assert_eq!(
        draft_rows(&[typed("Should we use Redis?")]).open_questions[0].text,
        "Should we use Redis?"
    );
}

#[test]
fn what_may_be_a_ruling_is_quoted_only_as_said() {
    let essay = format!("{} It should stay small. Why is that?", "The sky was grey. ".repeat(30));
    let brief = draft_rows(
        &[
            "go",
            "can we only ship the sync video?",
            "yes, commit and push",
            "maybe don't use Redis. It is heavy",
            "what does this do?",
            &essay,
            "ok",
        ]
        .map(typed),
    );
    assert_eq!(
        brief.context,
        [
            "The user said: can we only ship the sync video? (turn 2)",
            "The user said: maybe don't use Redis. It is heavy (turn 4)",
            "The user said: It should stay small. (turn 6)",
        ]
    );
    assert_eq!(brief.rejected, []);
}

#[test]
fn a_long_session_has_a_page_of_two_screens_and_loses_nothing() {
    let mut rows = vec![typed(&"A long request.\n".repeat(300))];
    for n in 0..200 {
        rows.push(typed(&format!(
            "Never do {n}. Let's use {n}. Don't use {n}x. I only want {n} here."
        )));
        rows.extend(edit(&format!("/p/{n}.py")));
        rows.extend(run(&format!("pytest {n}.py"), "Exit code 1\nE   assert 0"));
        rows.extend(run("git commit -m x", &format!("[main {n:07}] Step {n}")));
        rows.push(reply(&format!("Step {n}.\n").repeat(100)));
    }
    let brief = draft_rows(&rows);
    let page = brief.page(&Head::default());
    assert!(page.lines().count() <= 120, "{page}");
    assert!(
        page.contains("> Step 199.")
            && page.contains("failed: pytest 199.py")
            && page.contains("`0000199` Step 199")
    );
    assert_eq!((brief.files.len(), brief.commits.len()), (200, 200));
    assert_eq!(Brief::from_text(&brief.to_text(&Head::default())).unwrap(), brief);
}

#[test]
fn a_reply_is_not_lost_to_what_the_agent_says_when_a_notice_wakes_it() {
    let woken = [
        typed("go"),
        reply("Let me look."),
        reply("The cause is DNS."),
        typed("<task-notification>x"),
        reply("Nothing new."),
    ];
    assert_eq!(draft_rows(&woken).replies, ["The cause is DNS.\n\nNothing new."]);
}

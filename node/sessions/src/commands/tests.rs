//! Commands as agents write them, with what the runners really print.

use super::*;

const OK: Outcome = Outcome::Succeeded;
const NO: Outcome = Outcome::Failed(Some(1));

fn did(command: &str, outcome: Outcome, output: &str) -> Vec<Did> {
    read(&Call { tool: Call::SHELL.into(), input: command.into(), outcome, output: output.into() })
}

fn lines(command: &str, outcome: Outcome, output: &str) -> Vec<String> {
    let line = |did| match did {
        Did::Check(check) => Some(format!("{}: {}", check.verdict.word(), check.command)),
        _ => None,
    };
    did(command, outcome, output).into_iter().filter_map(line).collect()
}

#[test]
fn checks_are_told_from_what_only_mentions_one() {
    for (purpose, commands) in [
        (
            Purpose::Test,
            "go test ./...|CI=1 timeout 60 npx vitest run|uv run --with x pytest -q|python3 -m unittest|\
            cargo +nightly nextest run|pnpm --filter web test:unit|mise run test:ci|./gradlew :app:test|bun test|\
            make -C api test|node --test|bash scripts/run_tests.sh|tests/run|python manage.py test|\
            npx playwright test|.venv/bin/pytest|dotnet test|yarn jest src|\
            python3.12 -m pytest|coverage run -m pytest",
        ),
        (
            Purpose::Lint,
            "cargo clippy|cargo fmt --check|go vet ./...|ruff check .|npx tsc --noEmit|npm run lint|gofmt -l .|npm run format:check",
        ),
        (
            Purpose::Build,
            "go build ./...|npm run build|make|make -j 8|cmake --build out|cargo test --no-run",
        ),
    ] {
        commands
            .split('|')
            .for_each(|command| assert_eq!(purposes(command), [purpose], "{command}"));
    }
    for command in [
        "grep -rn 'go test' .",
        "git commit -m 'Fix it; go test passes'",
        "git commit -m \"$(cat <<'EOF'\nDon't (ever)\n\ncargo test\nEOF\n)\"",
        "cat > run.sh <<EOF\npytest\nEOF",
        "pytest --version",
        "npm install jest",
        "npm ci",
        "go run ./cmd/test",
        "gofmt -w a_test.go",
        "test -f x # pytest",
        "which pytest",
        "pip install pytest",
        "npm ls vitest",
        "pnpm --filter web add -D vitest",
        "npx tsc --init",
        "npx tsc -v",
        "pre-commit autoupdate",
        "python scripts/seed_test_data.py",
        "npm run db:test:reset",
        "pytest --co -q",
    ] {
        assert_eq!(purposes(command), [], "{command}");
    }
}

#[test]
fn a_pipe_hides_no_failure() {
    for (runner, passing, failing) in [
        ("go test ./...", "ok  \tshop/cart\t0.3s", "ok  \tshop/tax\t(cached)\nFAIL"),
        (
            "cargo test",
            "test result: ok. 3 passed; 0 failed",
            "test result: ok. 1 passed; 0 failed\ntest result: FAILED. 2 passed; 1 failed",
        ),
        ("pytest -q", "3 passed in 0.1s", "=== 1 failed, 2 passed in 0.1s ==="),
        ("pytest", "== 3 passed, 1 warning in 0.1s ==", "== 2 passed, 1 error in 0.1s =="),
        (
            "python -m unittest",
            "Ran 3 tests in 0.1s\n\nOK",
            "Ran 3 tests in 0.1s\n\nFAILED (failures=1)",
        ),
        ("npx jest", "Tests:       3 passed, 3 total", "Tests:       1 failed, 2 passed, 3 total"),
        (
            "pnpm vitest",
            "\x1b[2m Tests \x1b[22m \x1b[32m3 passed\x1b[39m (3)",
            " Tests  3 passed (3)\n Errors  1 error",
        ),
        ("npm test", "  3 passing (9ms)", "  2 passing (9ms)\n  1 failing"),
        ("bun test", " 3 pass\n 0 fail", " 2 pass\n 1 fail"),
        ("node --test", "ℹ pass 3\nℹ fail 0", "ℹ pass 2\nℹ fail 1"),
        ("bundle exec rspec", "3 examples, 0 failures", "3 examples, 1 failure"),
        ("mvn test", "[INFO] BUILD SUCCESS", "Tests run: 3, Failures: 1, Errors: 0"),
        (
            "mise run test",
            "[test] ok  \tshop\t1s",
            "[test] ok  \tshop\t1s\n[test] ERROR task failed",
        ),
        ("go build ./...", "", "cart.go:9:2: undefined: total"),
        ("golangci-lint run", "0 issues.", "\t^\n1 issues:\n* errcheck: 1"),
        ("npx tsc", "", "a.ts(1,7): error TS2322: no"),
        ("cargo clippy", "    Finished `dev` profile", "error: could not compile `shop`"),
        ("ruff check", "All checks passed!", "Found 2 errors."),
        ("gofmt -l .", "", "cart.go"),
        ("yarn test", "3 passing", "3 passing\nerror Command failed with exit code 1."),
        ("just test", "3 passed", "3 passed\nerror: Recipe `test` failed on line 3"),
        ("npm test", "3 passing", "3 passing\na.ts(1,2): error TS2322: no"),
        ("cargo test", "test result: ok.", "test result: ok.\nerror: 1 target failed:"),
        ("tox", "3 passed", "3 passed\n  lint: FAIL code 1"),
        (
            "ruff format --check",
            "3 files already formatted",
            "1 file would be reformatted, 3 files already formatted",
        ),
        ("npx eslint .", "", "(0 errors, 3 warnings)\nESLint found too many warnings"),
        ("mise run lint", "0 issues.", "mise ERROR error parsing config file"),
        ("docker compose run web ./t", "3 passed in 0.1s", "1 failed, 2 passed in 0.1s"),
        ("npm t", "Tests:  3 passed, 3 total", "Tests:  1 failed, 3 total"),
        ("pytest", "1 passed in 0.1s\r\n", "bash: pytest: command not found"),
    ] {
        let command = format!("{runner} 2>&1 | tail -5");
        assert_eq!(lines(&command, OK, passing), [format!("passed: {command}")]);
        assert_eq!(lines(&command, OK, failing), [format!("failed: {command}")]);
    }
}

#[test]
fn a_doubt_is_never_a_pass() {
    for (command, outcome, output, verdict) in [
        ("make test", OK, "anything", "passed"),
        ("make test", NO, "anything", "failed"),
        ("make test | tail -1", OK, "anything", "unknown"),
        ("set -o pipefail; make test | tail -1", OK, "anything", "passed"),
        ("make test || true", OK, "", "unknown"),
        ("(make test && echo) | tail", OK, "", "unknown"),
        ("make test >/dev/null && echo YES || echo NO", OK, "YES", "passed"),
        ("make test >log; echo \"exit: $?\"", OK, "exit: 2", "failed"),
        ("make test | tail -1; echo \"exit: $?\"", OK, "x\nexit: 0", "unknown"),
        ("make test | tail -1; echo ${PIPESTATUS[0]}", OK, "x\n0", "passed"),
        ("go test ./... | head -2", OK, "ok  a\nok  b", "unknown"),
        ("go test ./... | head -3", OK, "ok  a\nok  b", "passed"),
        ("go test ./... | grep ok", OK, "ok  a", "unknown"),
        ("go test ./... | grep -E 'ok|FAIL'", OK, "ok  a", "passed"),
        ("go test ./... | grep -v ^ok | tail", OK, "?   \ta\t[no test files]", "passed"),
        ("go test ./... | grep -v ^ok; git status -s", OK, " M a.c", "passed"),
        ("go test ./... | grep -v ^ok; git status -s", OK, "go: inconsistent vendoring", "unknown"),
        ("go test ./...", Outcome::Unknown, "ok  a", "unknown"),
        ("go test ./...", Outcome::Unknown, "--- FAIL: TestA", "failed"),
        ("go test ./... | tail", Outcome::Failed(Some(143)), "ok  a", "failed"),
        ("pytest | tail -3", OK, "!!! KeyboardInterrupt !!!\n3 passed in 1s", "unknown"),
        ("timeout 60 go test ./... | tail", OK, "ok  a", "unknown"),
        ("go test ./... | tee log", OK, "<persisted-output>\nok  a", "unknown"),
        ("npx eslint . | tail -1", OK, "", "unknown"),
        ("npx tsc | grep -v legacy/", OK, "", "unknown"),
        ("npx tsc | grep error", NO, "", "passed"),
        ("npx jest | grep ^Tests:", OK, "Tests: 3 passed", "passed"),
        ("! pytest", OK, "", "unknown"),
        ("set +o pipefail; pytest | tail -1 && git status", OK, "1 failed", "failed"),
        ("pytest a; pytest b", OK, "ERROR: file or directory not found: a\n3 passed", "failed"),
        ("pytest | tail -1; npm test | tail", OK, "3 passed\nsh: 1: vitest: not found", "failed"),
        ("pytest -s", OK, "FAILED to connect, retrying\n3 passed in 1s", "passed"),
        (
            "pytest | tail -1; git log --oneline",
            OK,
            "3 passed\n1234abc fix: 2 failing tests",
            "passed",
        ),
        ("go build ./... 2>/dev/null | tail", OK, "", "unknown"),
        ("pytest; go test ./... | tail", OK, "No module named x\nok  a", "failed"),
    ] {
        assert_eq!(lines(command, outcome, output), [format!("{verdict}: {command}")]);
    }
    assert_eq!(lines("make test &", OK, ""), ["unknown: make test"]);
    assert_eq!(lines("npm run build &\nsleep 2", OK, ""), ["unknown: npm run build"]);
    assert_eq!(lines("git stash && pytest; git stash pop", OK, "3 passed"), [""; 0]);
    assert_eq!(lines("pytest", Outcome::Refused, ""), [""; 0]);
}

#[test]
fn a_check_is_quoted_without_what_should_not_be_repeated() {
    for (command, outcome, output, quoted) in [
        ("(cd api && go test) && git push", OK, "ok  a", "cd api && go test"),
        ("if pytest; then git push; fi", OK, "3 passed", "pytest"),
        ("rm -rf data && git push -f && pytest", OK, "", "pytest"),
        ("cargo build && ./app", NO, "    Finished `dev`\nError: no", "cargo build"),
    ] {
        assert_eq!(lines(command, outcome, output), [format!("passed: {quoted}")]);
    }
    assert_eq!(
        lines("cd api && go test && git push", NO, "ok  a\nerror: failed to push"),
        ["passed: cd api && go test"]
    );
    assert_eq!(
        lines("cd api\npython - <<EOF\nedit()\nEOF\npytest -q", OK, ""),
        ["passed: cd api && pytest -q"]
    );
    assert_eq!(
        lines("./lint.sh | wc -l; go test", OK, "7\nok  a"),
        ["unknown: ./lint.sh | wc -l", "passed: go test"]
    );
}

#[test]
fn a_commit_is_known_however_quietly_it_was_made() {
    let commits = |command, outcome, output| {
        let made = did(command, outcome, output).into_iter().filter_map(|did| match did {
            Did::Commit { sha, subject, .. } => Some(format!("{sha}|{subject}")),
            _ => None,
        });
        made.collect::<Vec<_>>()
    };
    assert_eq!(
        commits("git commit -am x && git push", NO, "[main 1234abc] x\nfatal: no"),
        ["1234abc|x"]
    );
    assert_eq!(commits("git -C a commit -qm 'Round up' -m why", OK, ""), ["|Round up"]);
    assert_eq!(
        commits("git commit -q -m \"$(cat <<'EOF'\nDon't\n\nwhy\nEOF\n)\"", OK, ""),
        ["|Don't"]
    );
    assert_eq!(
        commits("git commit -qF - <<EOF && git log --oneline\nUp\nEOF", OK, "1234abc Up"),
        ["1234abc|Up"]
    );
    assert_eq!(commits("git commit -qm x && git push", NO, "error: failed to push"), ["|x"]);
    assert_eq!(commits("git commit -qm x", NO, ""), [""; 0]);
    assert_eq!(commits("git commit -m x | tail", OK, "husky - pre-commit script failed"), [""; 0]);
    assert_eq!(commits("pytest && git commit -qm x; git status", OK, "1 failed"), [""; 0]);
    assert_eq!(commits("git commit -qm x | tail", OK, "nothing to commit"), [""; 0]);
}

#[test]
fn a_push_that_was_rejected_behind_a_pipe_is_a_failure() {
    let did = did("git push 2>&1 | tail -1", OK, "hint: See the 'Note about fast-forwards'");
    assert!(matches!(&did[..], [Did::Attempt { failure: Some(_), .. }]), "{did:?}");
}

#[test]
fn no_script_makes_it_panic() {
    let pieces = [
        "go test",
        " ",
        "\n",
        "|",
        "&",
        ";",
        "(",
        ")",
        "'",
        "\"",
        "\\",
        "$(",
        "$(cat <<",
        "<<",
        ">",
        "2",
        "E",
        "é",
        "#",
        "echo",
        "git commit -m",
        "cd",
        "env",
        "}",
    ];
    let mut rng = fastrand::Rng::with_seed(7);
    let found = (0..20_000).filter(|_| {
        let script: String =
            (0..rng.usize(..14)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
        !did(&script, if rng.bool() { OK } else { NO }, &script).is_empty()
    });
    assert!(found.count() > 1000);
}

//! How a check came out. A pipe hides the exit status, so the runner's own words are read too.
//! A doubt is never settled as a pass.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::purpose::{Purpose, among};
use super::split::{Join, Step};
use crate::{Outcome, shorten};

const ERROR_LINES: usize = 2;
const ERROR_LINE_BYTES: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) enum Verdict {
    Passed,
    Unknown,
    Failed,
}

impl Verdict {
    /// How a line of `verified` begins.
    pub fn word(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Unknown => "unknown",
            Self::Failed => "failed",
        }
    }
}

/// Patterns for lines of output. In them `^` also passes over the `[task] ` or `app:test: ` that
/// task runners put first.
struct Marks(Option<Regex>);

impl Marks {
    fn new(pattern: &str) -> Self {
        let start = r"(?:^(?:\[[\w:./-]+\] |[@\w/.-]+:[a-z:-]+: )?)";
        Self(
            Regex::new(&format!(
                "(?mRx){}",
                pattern
                    .replace('^', &start.replace(' ', r"\ "))
                    .replace(r"\w", "[0-9A-Za-z_]")
                    .replace(r"\b", r"(?-u:\b)")
            ))
            .ok(),
        )
    }

    fn found(&self, text: &str) -> bool {
        self.0.as_ref().is_some_and(|marks| marks.is_match(text))
    }
}

/// What a runner prints only when the run has failed.
static FAILED: LazyLock<Marks> = LazyLock::new(|| {
    Marks::new(
        r"^\s*(---\ FAIL|FAIL(ED|URES?)?\b|\(fail\)|not\ ok\ \d|panic:\ |Failed!)
        | (^|[,;:=|(]|Tests|Files|Errors|Found)\ *[1-9]\d*\ (fail(ed|ing|ures?)?|errors?)\b
        | ^[1-9]\d*\ issues?\b | ^\*\ \w+:\ [1-9]\d*$ | ^(\#|ℹ)\ fail\ [1-9] | (Failures|Errors):\ [1-9]
        | test\ result:\ FAILED | ^error:\ (could\ not\ compile|test\ failed|script\ ) | (BUILD|TEST)\ FAIL
        | ERROR\ task\ failed | ^npm\ (ERR!|error) | ELIFECYCLE | ^make\S*:\ \*\*\* | ^Failed\ to\ compile
        | \b[1-9]\d*\ tests?\ failed | ^ERROR:?\ .*(coverage|Coverage).*threshold
        | coverage\ threshold.*not\ met | ^error\ Command\ failed | ^error:\ (Recipe|doctest\ failed|\d+\ targets?\ failed)
        | \berror\ TS\d | :\ FAIL\ code\ \d | would\ be\ reformatted | found\ too\ many\ warnings
        | ^ERROR:\ (file\ or\ directory\ )?not\ found | ^mise\ ERROR",
    )
});

/// Errors, which a passing test may also print.
static ERRORS: LazyLock<Marks> = LazyLock::new(|| {
    Marks::new(
        r"^\S+\.\w+:\d+:\d+:\ | ^\S+\.go:\d+:\ | ^\s*(error|fatal)(\[\w+\])?:\  | ^sh:.*not\ found | :\ error\b
        | ^\s*\d+:\d+\ +error\  | ^[\w.]*(Error|Exception)\b | ^E\ {3} | ^ERROR\b | level=error | ^vet:\
        | command\ not\ found | [Nn]o\ such\ file\ or | No\ module\ named | [Oo]peration\ not\ permitted
        | ^exit\ status\ [1-9] | exit(ed\ with)?\ code\ [1-9] | ^Diff\ in\  | [Ww]ould\ reformat | ^\[warn\]
        | ^go:\ (cannot|updates|go\.mod) | ^pattern\ \S+:\ ",
    )
});

static TESTS_PASSED: LazyLock<Marks> = LazyLock::new(|| {
    Marks::new(
        r"^ok\s+\S | ^PASS$ | ^OK\b | test\ result:\ ok | (^|[,;:=|(]|Tests|Files)\ *[1-9]\d*\ pass(ed|ing)?\b
        | ^(\#|ℹ)\ fail\ 0 | \b0\ failures\b | ^DONE\ \d+\ tests | ^Passed! | BUILD\ SUCCESS | TEST\ SUCCEEDED
        | 100%\ tests\ passed | All\ tests\ passed",
    )
});

/// A clean end of a build or a linter.
static CLEAN: LazyLock<Marks> = LazyLock::new(|| {
    Marks::new(
        r"\b0\ (issues|errors)\b | ^\s*Finished\  | All\ checks\ passed | [Nn]o\ (issues|errors|offenses|fixes)
        | [Bb]uilt\ in\ \d | [Cc]ompiled\ successfully | BUILD\ SUCCE | [Bb]uild\ (succe|complete)
        | All\ matched\ files | (already\ formatted|left\ unchanged)$ | Tasks:\ +\d+\ successful",
    )
});

/// Lines that only a test runner prints, whatever started it.
static SUMMARY: LazyLock<Marks> = LazyLock::new(|| {
    Marks::new(
        r"^(=+\ )?\d+\ (passed|failed).*\ in\ [\d.]+s | ^(ok|FAIL)\ *\t\S+\s+([\d.]+s|\(cached\))
        | ^test\ result:\  | ^\ *Tests:?\ +\d+\ (passed|failed) | ^Ran\ \d+\ tests?\ in\ ",
    )
});

/// Whether `output` is that of a test run.
pub(super) fn shows_tests(output: &str) -> bool {
    SUMMARY.found(output)
}

/// Whether a runner says in `output` that it failed.
pub(super) fn shows_failure(output: &str) -> bool {
    FAILED.found(output)
}

/// Lines that may say why any command failed.
static CAUSES: LazyLock<Marks> = LazyLock::new(|| {
    Marks::new(
        r"(?i)\b(error|fatal|failed|denied|rejected|refused|invalid|unknown|not\ found|cannot|could\ not|timed\ out)\b",
    )
});

/// The verdict on the check that is `steps[0]`, where the script ended in `outcome` and printed `output`.
pub(super) fn judge(
    steps: &[Step],
    purpose: Purpose,
    pipefail: bool,
    outcome: Outcome,
    output: &str,
) -> Verdict {
    let (pipeline, later) = steps.split_at(pipeline_length(steps));
    let [check, filters @ ..] = pipeline else { return Verdict::Unknown };
    let own_status = (filters.is_empty() || pipefail) && !check.is_launched_by(&["!"]);
    let echoed = echoed_status(pipeline, later, own_status, output);
    let decides = own_status
        && steps.iter().rev().skip(1).all(|it| matches!(it.then, Join::And | Join::Pipe))
        && steps.iter().all(|it| it.then != Join::Background);
    let greps = filters.iter().any(|it| among("grep egrep rg", it.program()));
    // `gofmt -l` names the files at fault, and succeeds all the same.
    let lists = check.program().starts_with("go")
        && check.has(&["-l", "-d"])
        && output.lines().any(|line| {
            line.ends_with(".go") && (!line.contains(' ') || line.starts_with("diff "))
        });
    // These end on their verdict and give it as their status. Before it, passing tests may log anything.
    let is_sure = || {
        let mut ending = output.trim_end().lines().rev().take(5);
        let verdict = ending.find(|line| FAILED.found(line) || TESTS_PASSED.found(line));
        among("go cargo pytest", check.program()) && !verdict.is_some_and(|it| FAILED.found(it))
    };
    match outcome {
        _ if lists || echoed == Some(false) => Verdict::Failed,
        // What later steps print, such as a commit's subject, is not the check's.
        Outcome::Succeeded if decides && (!later.is_empty() || is_sure()) => Verdict::Passed,
        _ if FAILED.found(output) => Verdict::Failed,
        Outcome::Unknown | Outcome::Refused => Verdict::Unknown,
        _ if echoed == Some(true) => Verdict::Passed,
        Outcome::Succeeded if decides => Verdict::Passed,
        _ if pipeline.iter().any(|it| it.then == Join::Background) => Verdict::Unknown,
        Outcome::Failed(_) if later.is_empty() && !greps => Verdict::Failed,
        _ => {
            let found_nothing = greps && outcome == Outcome::Failed(Some(1)) && output.is_empty();
            let ran = outcome == Outcome::Succeeded || found_nothing;
            read(check, purpose == Purpose::Test, filters, later, ran, output)
        }
    }
}

/// How many of `steps` form the first pipeline.
pub(super) fn pipeline_length(steps: &[Step]) -> usize {
    steps.iter().position(|step| step.then != Join::Pipe).map_or(steps.len(), |last| last + 1)
}

/// Whether the check succeeded, where the script says so: `&& echo OK`, `|| echo NO`, `; echo $?`.
fn echoed_status(pipeline: &[Step], later: &[Step], own: bool, output: &str) -> Option<bool> {
    let said = later.first().filter(|step| step.program() == "echo")?.words[1..].join(" ");
    let mut variables =
        ["${PIPESTATUS[0]}", "${pipestatus[1]}"].into_iter().chain(own.then_some("$?"));
    if let Some((label, _)) = variables.find_map(|variable| said.split_once(variable)) {
        let status = |line: &str| {
            let rest = line.strip_prefix(label)?;
            rest.trim_end_matches(|c: char| !label.is_empty() && !c.is_ascii_digit())
                .parse::<u8>()
                .ok()
        };
        return output.lines().filter_map(status).max().map(|worst| worst == 0);
    }
    let heard = own && !said.is_empty() && output.lines().any(|line| line.trim() == said.trim());
    match pipeline.last()?.then {
        Join::And if heard => Some(true),
        Join::Or if heard => Some(false),
        _ => None,
    }
}

/// The verdict from the output alone, in which no runner has said that it failed.
fn read(
    check: &Step,
    is_test: bool,
    filters: &[Step],
    later: &[Step],
    ran: bool,
    output: &str,
) -> Verdict {
    let errors = output.lines().any(|line| ERRORS.found(line) && !line.contains(": warning"));
    let clean = !is_test && CLEAN.found(output);
    // Tests that passed after it speak for a build or a linter, unless its own words were thrown away.
    let passed = clean || (TESTS_PASSED.found(output) && (is_test || check.writes.is_empty()));
    let banner = |line: &str| {
        line.trim().is_empty()
            || line.starts_with(['$', '>'])
            || line.ends_with("[no test files]")
            || later.iter().any(|it| it.program() == "echo" && it.words[1..].join(" ") == line)
    };
    // `go test` prints FAIL whenever it has started, so what later steps print cannot hide that.
    let is_go_test_without_fail =
        is_test && check.program() == "go" && !later.is_empty() && !output.contains("go: ");
    // Builds and linters say nothing when all is well, and so does a test whose successes are filtered out.
    let silent = ran
        && check.writes.is_empty()
        // ESLint's report ends in a blank line.
        && (check.program() == "go" || !filters.iter().any(|it| it.program() == "tail" && it.has(&["-1", "1"])))
        && (!is_test || filters.iter().any(|filter| filter.has(&["-v", "-vE", "-Ev"])))
        && (output.lines().all(banner) || is_go_test_without_fail);
    // Among several checks, one's passing says nothing of another that could not start.
    let unstarted = ["command not found", ": not found", "No module named"];
    let unstarted = unstarted.iter().any(|it| output.contains(it));
    // The errors are then logged by tests, or come from a later step.
    let excused = if is_test { passed } else { clean && filters.is_empty() && !later.is_empty() };
    // `go test` has no last line that tells a whole run from one that was cut short.
    let cut_short = ["KeyboardInterrupt", "<persisted-output>"]
        .iter()
        .any(|it| output.contains(it))
        || (check.program() == "go" && is_test && check.is_launched_by(&["timeout", "gtimeout"]));
    let hidden = cut_short || filters.iter().any(|filter| may_hide_failure(filter, output));
    if errors && (unstarted || !excused) {
        Verdict::Failed
    } else if (passed || silent) && !hidden {
        Verdict::Passed
    } else {
        Verdict::Unknown
    }
}

fn may_hide_failure(filter: &Step, output: &str) -> bool {
    match filter.program() {
        "tail" | "tee" | "cat" | "cut" => false,
        "head" => {
            let count =
                filter.words.last().and_then(|it| it.trim_start_matches(['-', 'n']).parse().ok());
            filter.has(&["-c"]) || output.lines().count() >= count.unwrap_or(10)
        }
        "grep" | "egrep" | "rg" => {
            let pattern = filter.words[1..].join(" ").to_lowercase();
            let names = |list: &str| list.split('|').any(|it| pattern.contains(it));
            let keeps_failures = match filter.has(&["-v", "-vE", "-Ev"]) {
                true => {
                    !names("fail|error")
                        && names("ok|no test|pass|run|warn|info|debug|download|#|^$")
                }
                false => names("fail|error|test result|tests"),
            };
            filter.has(&["-c", "-q"]) || !keeps_failures
        }
        _ => true,
    }
}

/// The lines of `output` that best say what went wrong, as one line; empty if none does.
pub(super) fn error(output: &str) -> String {
    let telling = |line: &&str| line.split_whitespace().nth(1).is_some() && !line.ends_with(':');
    let specific =
        |line: &&str| ERRORS.found(line) || FAILED.found(line) || line.contains("_test.go:");
    let lines = || output.lines().filter(telling);
    // A verbose run logs much before its first failure.
    let verbose = output.contains("--- FAIL");
    let from_failure = lines().skip_while(|line| verbose && !line.contains("--- FAIL"));
    let mut found: Vec<_> = from_failure.filter(specific).take(ERROR_LINES).collect();
    if found.is_empty() {
        found.extend(lines().filter(|line| CAUSES.found(line)).take(1));
    }
    found.dedup();
    let one_line = |line: &&str| {
        let mut line = line.split_whitespace().collect::<Vec<_>>().join(" ");
        shorten(&mut line, ERROR_LINE_BYTES);
        line
    };
    found.iter().map(one_line).collect::<Vec<_>>().join(" | ")
}

//! What a shell command and its result tell about the work, whichever client ran it.

mod git;
mod purpose;
mod split;
#[cfg(test)]
mod tests;
mod verdict;

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

pub(crate) use self::purpose::{Purpose, among};
use self::split::{Join, Step, split};
pub(crate) use self::verdict::Verdict;
use self::verdict::{error, judge, pipeline_length};
use crate::{Call, Outcome, shorten};

/// A longer script is mostly something else than its checks, so they are quoted alone.
const SCRIPT_BYTES: usize = 400;
/// No check is longer, short of a list of files.
const CHECK_BYTES: usize = 1000;

/// One thing that a command did.
#[derive(Debug)]
pub(crate) enum Did {
    Check(Check),
    /// It did more than look. `what` names the attempt, as `git push` does, whatever the details.
    Attempt {
        what: String,
        failure: Option<Failure>,
    },
    /// It changed files, which it does not name.
    Edit,
    /// `sha` is empty if git did not print it.
    Commit {
        sha: String,
        subject: String,
        amends: bool,
    },
    Branch(String),
    Push,
    PullRequest(String),
}

/// A run of tests, a build or a linter, or of several in one command.
#[derive(Debug)]
pub(crate) struct Check {
    /// As it was typed.
    pub command: String,
    /// Each checking program with its arguments, and without what it was piped into.
    pub runs: Vec<(Purpose, Vec<String>)>,
    pub verdict: Verdict,
    /// Empty unless it failed.
    pub error: String,
}

#[derive(Debug)]
pub(crate) struct Failure {
    pub command: String,
    pub error: String,
}

/// What the shell call `call` did.
pub(crate) fn read(call: &Call) -> Vec<Did> {
    let (steps, mut did) = (split(&call.input), Vec::new());
    let purposes: Vec<_> = steps.iter().map(purpose::of).collect();
    if call.outcome == Outcome::Refused || purposes.iter().all(|&it| it == Purpose::Look) {
        // The user may have pushed from another terminal.
        let asks = steps.iter().any(|step| step.git() == "status");
        let level = asks && call.output.contains("\nYour branch is up to date with '");
        return Vec::from_iter(level.then_some(Did::Push));
    }
    let output = without_colours(&call.output);
    did.extend(purposes.contains(&Purpose::Edit).then_some(Did::Edit));
    let checks = checks(call, &steps, &purposes, &output);
    let explained = checks.iter().any(|check| check.verdict == Verdict::Failed);
    did.extend(checks.into_iter().map(Did::Check));

    let acts =
        steps.iter().zip(&purposes).filter(|(_, it)| matches!(it, Purpose::Edit | Purpose::Other));
    let acts: Vec<_> = acts.map(|(step, _)| step).collect();
    let what = |step: &Step| {
        let verbs = step.operands().take(if step.git().is_empty() { 2 } else { 1 });
        verbs.fold(step.program().to_owned(), |what, verb| what + " " + verb)
    };
    match (call.outcome, acts.last()) {
        (Outcome::Succeeded, _) => {
            did.extend(acts.iter().map(|step| Did::Attempt { what: what(step), failure: None }));
        }
        (Outcome::Failed(_), Some(last)) if !explained => {
            let error = error(&output);
            // The status may be that of a `grep` or an `ls` further on.
            let blames = |step: &Step| error.starts_with(&format!("{}:", step.program()));
            let looked =
                steps.iter().zip(&purposes).any(|(step, &it)| it == Purpose::Look && blames(step));
            let is_last = purposes.last() != Some(&Purpose::Look);
            if !looked && (is_last || !error.is_empty()) {
                let error = if error.is_empty() { last_line(&output) } else { error };
                let start = acts.first().map_or(0, |first| first.span.start);
                let command = call.input.get(start..last.span.end).unwrap_or(&call.input).into();
                did.push(Did::Attempt {
                    what: what(last),
                    failure: Some(Failure { command, error }),
                });
            }
        }
        _ => {}
    }
    git::report(&steps, call.outcome == Outcome::Succeeded, &output, &mut did);
    did
}

/// Whether `command` changes nothing and proves nothing.
pub fn only_looks(command: &str) -> bool {
    split(command).iter().all(|step| purpose::of(step) == Purpose::Look)
}

/// What the checks in `command` are for.
pub(crate) fn purposes(command: &str) -> Vec<Purpose> {
    split(command).iter().map(purpose::of).filter(|it| it.is_check()).collect()
}

/// The addresses of pull requests and merge requests in `text`.
pub(crate) fn pull_requests(text: &str) -> impl Iterator<Item = &str> {
    static URL: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"https://[0-9A-Za-z_./-]+/(pull|pulls|pull-requests|merge_requests)/[0-9]+")
            .ok()
    });
    URL.iter().flat_map(|url| url.find_iter(text)).map(|found| found.as_str())
}

/// One check for the whole command, unless only a part of it is known to have passed.
fn checks(call: &Call, steps: &[Step], purposes: &[Purpose], output: &str) -> Vec<Check> {
    let (script, pipefail) = (&call.input, steps.iter().any(|step| step.has(&["pipefail"])));
    let end_of = |at: usize| at + pipeline_length(&steps[at..]) - 1;
    let moved = |at: usize| steps[..at].iter().rfind(|step| step.program() == "cd");
    let text = |from: usize, to: usize| {
        script.get(steps[from].span.start..steps[to].span.end).unwrap_or(script)
    };
    let places: Vec<_> = (0..steps.len()).filter(|&at| purposes[at].is_check()).collect();
    let verdicts: Vec<_> =
        places.iter().map(|&at| judge(&steps[at..], pipefail, call.outcome, output)).collect();
    let check = |places: &[usize], verdict: Verdict, whole: Option<&str>| {
        let folder = moved(places[0]).and_then(|cd| script.get(cd.span.clone()));
        let alone = folder.into_iter().chain(places.iter().map(|&at| text(at, end_of(at))));
        let mut command = whole
            .map_or_else(|| alone.collect::<Vec<_>>().join(" && "), String::from)
            .replace("\\\n", "");
        shorten(&mut command, CHECK_BYTES);
        let runs = places.iter().map(|&at| (purposes[at], steps[at].words.clone())).collect();
        let error = if verdict == Verdict::Failed { error(output) } else { String::new() };
        Check { command, runs, verdict, error }
    };
    let (Some(&last), Some(&worst)) = (places.last(), verdicts.iter().max()) else {
        return Vec::new();
    };
    if worst == Verdict::Unknown && verdicts.contains(&Verdict::Passed) {
        return places
            .iter()
            .zip(verdicts)
            .map(|(&at, verdict)| check(&[at], verdict, None))
            .collect();
    }
    // What follows the checks, such as a commit, is not to be run again by whoever repeats them.
    let after = end_of(last) + 1;
    let harmless = purposes[after..].iter().all(|&it| it == Purpose::Look)
        && steps[after - 1].then != Join::Background;
    let whole = if harmless { script.trim() } else { script[..steps[after - 1].span.end].trim() };
    let fits = whole.len() <= SCRIPT_BYTES && !whole.contains('\n');
    vec![check(&places, worst, fits.then_some(whole))]
}

fn last_line(output: &str) -> String {
    let mut told = output.trim_end().lines().filter(|line| !line.starts_with("hint:"));
    let mut line = told.next_back().unwrap_or_default().trim().to_owned();
    shorten(&mut line, 200);
    line
}

fn without_colours(output: &str) -> Cow<'_, str> {
    static COLOUR: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new("\x1b\\[[0-9;?]*[A-Za-z]").ok());
    COLOUR.as_ref().map_or(output.into(), |colour| colour.replace_all(output, ""))
}

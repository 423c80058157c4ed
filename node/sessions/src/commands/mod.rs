//! What a shell command and its result tell about the work, whichever client ran it.

mod check;
mod git;
mod purpose;
mod split;
#[cfg(test)]
mod tests;
mod verdict;

use std::rc::Rc;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

pub(crate) use self::check::{Check, Run};
pub(crate) use self::purpose::{Purpose, among, is_scratch};
use self::split::{Step, split};
pub(crate) use self::verdict::Verdict;
use self::verdict::error;
use crate::text::without_colours;
use crate::{Call, Outcome, shorten};

/// One thing that a command did.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Did {
    Check(Rc<Check>),
    /// It did more than look. `what` names the attempt, as `git push` does, whatever the details.
    Attempt {
        what: String,
        failure: Option<Failure>,
    },
    /// It changed files, which it does not name: before its checks, or `after` them.
    Edit {
        after: bool,
    },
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

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub command: String,
    pub error: String,
}

/// What the shell call `call` did.
pub(crate) fn read(call: &Call) -> Vec<Did> {
    let (steps, mut did) = (split(&call.input), Vec::new());
    let mut purposes: Vec<_> = steps.iter().map(purpose::of).collect();
    if call.outcome == Outcome::Refused || purposes.iter().all(|&it| it == Purpose::Look) {
        // The user may have pushed from another terminal.
        let asks = steps.iter().any(|step| step.git() == "status");
        let level = asks && call.output.contains("\nYour branch is up to date with '");
        return Vec::from_iter(level.then_some(Did::Push));
    }
    let output = without_colours(&call.output);
    // Tests that something unknown started, such as a container or an alias, show by their output.
    let unknown =
        |at: &usize| purposes[*at] == Purpose::Other && !among("git gh curl", steps[*at].program());
    if !purposes.iter().any(|it| it.is_check())
        && let Some(at) = (0..steps.len()).rfind(unknown)
        && verdict::shows_tests(&output)
    {
        purposes[at] = Purpose::Test;
    }
    let edited = purposes.iter().rposition(|&it| it == Purpose::Edit);
    did.extend(
        edited.map(|at| Did::Edit { after: purposes[at..].iter().all(|it| !it.is_check()) }),
    );
    let checks = check::of(call, &steps, &purposes, &output);
    let explained = checks.iter().any(|check| check.verdict == Verdict::Failed);
    did.extend(checks.into_iter().map(|check| Did::Check(check.into())));

    let acts =
        steps.iter().zip(&purposes).filter(|(_, it)| matches!(it, Purpose::Edit | Purpose::Other));
    let acts: Vec<_> = acts.map(|(step, _)| step).collect();
    let what = |step: &Step| {
        let verbs = step.operands().take(if step.git().is_empty() { 2 } else { 1 });
        verbs.fold(step.program().to_owned(), |what, verb| what + " " + verb)
    };
    let rejected = git::is_push_rejected(&steps, &output);
    match (if rejected { Outcome::Failed(None) } else { call.outcome }, acts.last()) {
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
            if !looked && (is_last || rejected || !error.is_empty()) {
                let error = if error.is_empty() { last_resort(&output) } else { error };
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
    git::report(&steps, call.outcome == Outcome::Succeeded, rejected, &output, &mut did);
    did
}

/// Whether `command` changes nothing and proves nothing.
pub fn only_looks(command: &str) -> bool {
    split(command).iter().all(|step| purpose::of(step) == Purpose::Look)
}

/// Whether `call` ended with status 0 although a check in it failed, as one in a pipe does.
pub fn hides_failure(call: &Call) -> bool {
    let failed = |did: &Did| matches!(did, Did::Check(check) if check.verdict == Verdict::Failed);
    call.tool == Call::SHELL && call.outcome == Outcome::Succeeded && read(call).iter().any(failed)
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

/// The line that most likely says why a command failed, where none looks like an error.
fn last_resort(output: &str) -> String {
    // Git gives its reason first, and then hints.
    let mut lines = output.trim().lines().filter(|line| !line.starts_with("Exit code "));
    let told = if output.contains("\nhint: ") { lines.next() } else { lines.next_back() };
    let mut line = told.unwrap_or_default().trim().to_owned();
    shorten(&mut line, 200);
    line
}

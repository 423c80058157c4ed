//! What git and `gh` did, from their arguments and what they printed.

use std::borrow::Cow;

use super::Did;
use super::split::{Join, Step};
use super::verdict::shows_failure;
use crate::text::between;

/// `rejected` is what [`is_push_rejected`] says.
pub(super) fn report(
    steps: &[Step],
    succeeded: bool,
    rejected: bool,
    output: &str,
    did: &mut Vec<Did>,
) {
    let ran = |verbs: &[&str]| steps.iter().any(|step| verbs.contains(&step.git()));
    let amends = steps.iter().any(|step| step.git() == "commit" && step.has(&["--amend"]));
    let commit = |sha: &str, subject: &str| Did::Commit {
        sha: sha.into(),
        subject: subject.trim().into(),
        amends,
    };
    let refused = || {
        let marks = ["fatal:", "error:", "nothing to commit", "nothing added", "no changes added"];
        output.lines().any(|line| marks.iter().any(|mark| line.starts_with(mark)))
    };
    // After a pipe or a `;` the status says nothing of a hook or a test that stood in the way.
    let hidden = steps.iter().rev().skip(1).any(|step| step.then != Join::And);
    let hook_failed =
        || [".Failed", "script failed", "hook failed"].iter().any(|it| output.contains(it));
    let went_well =
        || succeeded && !refused() && !(hidden && (hook_failed() || shows_failure(output)));
    let mut announced = false;
    if ran(&["commit", "cherry-pick", "revert", "checkout", "switch"]) {
        for line in output.lines() {
            if let Some((branch, sha, subject)) = commit_line(line) {
                announced = true;
                did.push(commit(sha, subject));
                did.extend((!branch.contains(' ')).then(|| Did::Branch(branch.into())));
            } else if let Some(rest) = line.strip_prefix("Switched to ") {
                did.extend(between(rest, "branch '", "'").map(|branch| Did::Branch(branch.into())));
            }
        }
    }
    // `git commit -q`, or one whose output was cut by `tail`. A `git log` after it may give the id.
    for subject in steps.iter().filter(|_| !announced).filter_map(subject) {
        let logged = |line: &'_ str| {
            line.split_once(' ').is_some_and(|(sha, rest)| is_sha(sha) && rest.ends_with(subject))
        };
        match output.lines().find(|line| logged(line)).and_then(|line| line.split(' ').next()) {
            Some(sha) => did.push(commit(sha, subject)),
            None if went_well() || (rejected && !output.contains("nothing to commit")) => {
                did.push(commit("", subject))
            }
            None => {}
        }
    }
    let opens = steps.iter().any(|step| {
        ["gh", "glab"].contains(&step.program()) && step.operands().nth(1) == Some("create")
    });
    if ran(&["push"]) && succeeded && !refused() && !rejected {
        did.push(Did::Push);
    }
    if opens {
        did.extend(super::pull_requests(output).take(1).map(|url| Did::PullRequest(url.into())));
    }
}

/// Whether a push failed, by whichever of its last lines a pipe has left.
pub(super) fn is_push_rejected(steps: &[Step], output: &str) -> bool {
    let marks = ["failed to push", "[rejected]", "[remote rejected]", "about fast-forwards"];
    steps.iter().any(|step| step.git() == "push") && marks.iter().any(|it| output.contains(it))
}

/// `output` without the commits that git lists, whose subjects may speak of failing tests.
pub(super) fn without_subjects<'a>(steps: &[Step], output: &'a str) -> Cow<'a, str> {
    if !steps.iter().any(|step| ["log", "commit"].contains(&step.git())) {
        return output.into();
    }
    let listed = |line: &str| {
        commit_line(line).is_some() || line.split_once(' ').is_some_and(|it| is_sha(it.0))
    };
    output.split_inclusive('\n').filter(|line| !listed(line)).collect()
}

/// The first line of the message that `git commit` is given.
fn subject(step: &Step) -> Option<&str> {
    let gives_message = |word: &str| {
        word == "--message"
            || (word.starts_with('-') && !word.starts_with("--") && word.ends_with('m'))
    };
    let joined = step.words.iter().find_map(|word| word.strip_prefix("--message="));
    let apart = step.words.windows(2).find(|pair| gives_message(&pair[0])).map(|pair| &*pair[1]);
    let message = apart.or(joined).unwrap_or(&step.input).trim().lines().next()?;
    (step.git() == "commit" && !message.starts_with('$') && !step.has(&["--dry-run"]))
        .then_some(message)
}

/// Splits `[main (root-commit) 7142e1e] Subject`.
fn commit_line(line: &str) -> Option<(&str, &str, &str)> {
    let (inside, subject) = line.strip_prefix('[')?.split_once("] ")?;
    let (branch, sha) = inside.rsplit_once(' ')?;
    is_sha(sha).then(|| (branch.split(" (").next().unwrap_or(branch), sha, subject))
}

fn is_sha(word: &str) -> bool {
    (7..=64).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

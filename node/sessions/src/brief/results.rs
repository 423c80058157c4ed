//! What the session's commands show: how its checks came out, what failed, and what is not saved yet.

use std::collections::HashSet;

use hnode_protocol::brief::Commit;

use super::quote::{Clean, code, line};
use crate::commands::{self, Check, Did, Purpose, Run, Verdict, is_scratch};
use crate::transcript::Transcript;

const MAX_PULL_REQUESTS: usize = 3;
/// Past this many different runs, an older one counts only if it is of a kind that those lack.
const MAX_RUNS: usize = 100;
/// The failure of one of the newest checks is explained even if a narrower run has passed since.
const RECENT_CHECKS: usize = 4;
const COMMAND_BYTES: usize = 160;

pub(super) struct Results<'a> {
    /// The latest run of each check, newest first, with its turn and whether an edit followed it.
    checks: Vec<(&'a Check, usize, bool)>,
    /// What failed and did not succeed later, newest first.
    pub failures: Vec<String>,
    /// What was not committed, or not pushed.
    pub unsaved: Vec<String>,
    pub pull_requests: Vec<String>,
}

impl<'a> Results<'a> {
    pub fn of(transcript: &'a Transcript, clean: Clean<'_>) -> Self {
        let paths = clean.paths;
        // A command that was left running ends out of order. If it is reported twice, a failure counts.
        let mut did: Vec<_> = transcript.did().collect();
        let failed = |did: &Did| matches!(did, Did::Check(it) if it.verdict == Verdict::Failed);
        did.sort_by_key(|&(_, time, did)| (time, failed(did)));
        let edits = transcript.work().flat_map(|(_, turn)| &turn.edits);
        let edits: Vec<_> = edits
            .filter(|it| paths.relative(&it.path).is_some() || !is_scratch(&it.path))
            .collect();
        let last = |wanted: fn(&Did) -> bool| did.iter().rfind(|it| wanted(it.2)).map(|it| it.1);
        let edited =
            edits.last().map(|edit| edit.time).max(last(|did| matches!(did, Did::Edit { .. })));

        let (mut checks, mut failures) = (Vec::<(&Check, _, _)>::new(), Vec::new());
        let (mut attempted, mut seen) = (HashSet::new(), HashSet::new());
        let (mut passed, mut kinds) = (Vec::<(String, &Run)>::new(), HashSet::new());
        for &(turn, time, did) in did.iter().rev() {
            let (command, error) = match did {
                Did::Check(check) => {
                    let known = kinds.len();
                    kinds.extend(check.runs.iter().map(|run| run.purpose));
                    if seen.len() >= MAX_RUNS && kinds.len() == known {
                        continue;
                    }
                    let placed = |run: &'a Run| (paths.folder(&check.folder, &run.folder), run);
                    let runs: Vec<(_, &Run)> = check.runs.iter().map(placed).collect();
                    let new = runs
                        .iter()
                        .filter(|(folder, run)| seen.insert((folder.clone(), &run.words)))
                        .count()
                        > 0;
                    if !new {
                        continue;
                    }
                    let doubted = runs.iter().filter(|_| check.verdict != Verdict::Passed);
                    let covered = doubted.filter(|(folder, run)| {
                        passed.iter().any(|(place, later)| place == folder && later.covers(run))
                    });
                    let covered = covered.count();
                    if covered == runs.len() {
                        continue;
                    }
                    passed.extend(runs.into_iter().filter(|_| check.verdict == Verdict::Passed));
                    checks.push((&**check, turn, Some(time) < edited));
                    let old = (covered > 0 || checks.len() > RECENT_CHECKS)
                        && is_outdated(&checks, checks.len() - 1);
                    if check.error.is_empty() || old {
                        continue;
                    }
                    (&check.command, &check.error)
                }
                Did::Attempt { what, failure } => match (attempted.insert(what), failure) {
                    (true, Some(failure)) => (&failure.command, &failure.error),
                    _ => continue,
                },
                _ => continue,
            };
            if failures.len() < 10 {
                let command = code(&line(&clean.command(command), COMMAND_BYTES));
                let error = if error.is_empty() {
                    String::new()
                } else {
                    format!(": {}", code(&clean.said(error)))
                };
                failures.push(format!("Failed: {command}{error} (turn {turn})"));
            }
        }

        let mut unsaved = Vec::new();
        if let Some(committed) = last(|did| matches!(did, Did::Commit { .. })) {
            let mut seen = HashSet::new();
            let since = edits
                .iter()
                .filter(|edit| edit.time > committed)
                .filter_map(|edit| paths.relative(&edit.path));
            let files: Vec<_> =
                since.filter(|path| seen.insert(path.clone())).map(|path| code(&path)).collect();
            if !files.is_empty() {
                unsaved.push(format!(
                    "Edited after the session's last commit: {}",
                    line(&files.join(", "), 300)
                ));
            }
            let pushed = last(|did| matches!(did, Did::Push));
            let count = did
                .iter()
                .filter(|it| matches!(it.2, Did::Commit { .. }) && Some(it.1) > pushed)
                .count();
            unsaved.extend(match count {
                0 => None,
                1 => Some("The session shows no push after its last commit.".into()),
                _ => Some(format!("The session shows no push after its last {count} commits.")),
            });
        }
        Self { checks, failures, unsaved, pull_requests: pull_requests(transcript) }
    }

    /// The lines of `verified` with their turns, newest first: `count` of them, and always the latest
    /// of each kind.
    pub fn verified(&self, count: usize, clean: Clean<'_>) -> Vec<(String, Vec<usize>)> {
        let latest = |kind| {
            self.checks
                .iter()
                .position(|(check, ..)| check.runs.iter().any(|run| run.purpose == kind))
        };
        let mut shown: Vec<_> =
            [Purpose::Test, Purpose::Build, Purpose::Lint].into_iter().filter_map(latest).collect();
        // A failure that still stands is never crowded out by passes.
        let failing =
            |&at: &usize| self.checks[at].0.verdict == Verdict::Failed && !self.checks[at].2;
        shown.extend((0..self.checks.len()).filter(failing).take(count));
        shown.sort_unstable();
        shown.dedup();
        let others: Vec<_> = (0..self.checks.len())
            .filter(|at| {
                !shown.contains(at)
                    && (self.checks.len() <= count || !is_outdated(&self.checks, *at))
            })
            .take(count.saturating_sub(shown.len()))
            .collect();
        shown.extend(others);
        shown.sort_unstable();
        let line = |at: usize| {
            let (check, turn, stale) = self.checks[at];
            let moves =
                ["cd /", "cd ~", "cd \"/", "cd $"].iter().any(|it| check.command.starts_with(it));
            let folder =
                Some(clean.paths.folder(&check.folder, "")).filter(|it| !it.is_empty() && !moves);
            let folder = folder.and_then(|it| match it.strip_prefix("~/") {
                Some(rest) => Some(format!("cd ~/{} && ", shlex::try_quote(rest).ok()?)),
                None => Some(format!("cd {} && ", shlex::try_quote(&it).ok()?)),
            });
            let (word, command) = (check.verdict.word(), clean.command(&check.command));
            let stale = if stale { " (stale)" } else { "" };
            (format!("{word}: {}{command}{stale}", folder.unwrap_or_default()), vec![turn])
        };
        shown.into_iter().map(line).collect()
    }
}

/// The session's commits, oldest first. One that was amended gives way.
pub(super) fn commits(transcript: &Transcript) -> Vec<Commit> {
    let (mut commits, mut seen) = (Vec::new(), HashSet::new());
    for (_, _, did) in transcript.did() {
        if let Did::Commit { sha, subject, amends } = did
            && (sha.is_empty() || seen.insert(sha))
        {
            commits.truncate(commits.len().saturating_sub(usize::from(*amends)));
            commits.push(Commit { sha: sha.clone(), subject: subject.clone() });
        }
    }
    commits
}

/// The pull requests that the session opened, or else those that it spoke of. Newest last.
fn pull_requests(transcript: &Transcript) -> Vec<String> {
    let opened = transcript.did().filter_map(|(turn, _, did)| match did {
        Did::PullRequest(url) => Some((url.as_str(), turn, "Pull request")),
        _ => None,
    });
    let texts = transcript
        .work()
        .flat_map(|(number, turn)| [(number, turn.prompt.as_str()), (number, turn.last_word())]);
    let named = texts.flat_map(|(turn, text)| {
        commands::pull_requests(text).map(move |url| (url, turn, "Pull request mentioned"))
    });
    let (mut seen, mut lines) = (HashSet::new(), Vec::new());
    for source in [opened.collect::<Vec<_>>(), named.collect()] {
        let new: Vec<_> = source.into_iter().filter(|(url, ..)| seen.insert(*url)).collect();
        let newest = &new[new.len().saturating_sub(MAX_PULL_REQUESTS - lines.len())..];
        lines.extend(
            newest.iter().map(|(url, turn, label)| format!("- {label}: {url} (turn {turn})")),
        );
    }
    lines
}

/// Whether the check at `at` did not pass, but an edit and a pass of its kind have followed it.
fn is_outdated(checks: &[(&Check, usize, bool)], at: usize) -> bool {
    let (check, _, stale) = checks[at];
    let overtakes = |later: &Check| {
        later.verdict == Verdict::Passed
            && later.runs.iter().any(|run| check.runs.iter().any(|own| own.purpose == run.purpose))
    };
    stale
        && check.verdict != Verdict::Passed
        && checks[..at].iter().any(|(later, ..)| overtakes(later))
}

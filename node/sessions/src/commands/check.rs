//! The checks in a script: how to repeat each, and when one run stands for another.

use serde::{Deserialize, Serialize};

use super::git;
use super::purpose::{Purpose, among};
use super::split::{Join, Step};
use super::verdict::{Verdict, error, judge, pipeline_length};
use crate::{Call, shorten};

/// A longer script is mostly something else than its checks, so they are quoted alone.
const SCRIPT_BYTES: usize = 400;
/// No check is longer, short of a list of files.
const CHECK_BYTES: usize = 1000;

/// Options that change what a run prints or how long it may take, and not what it checks.
const NEUTRAL: &str =
    "-- -v -vv -q -x -s -l -d -count -timeout --timeout --tb --nocapture --verbose --quiet";
const WIDENING: &str = "./... -race --workspace --all-features --all-targets";
const NARROWING: &str = "-run -k -t -p --test --package --lib";

/// A run of tests, a build or a linter, or of several in one command.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Check {
    /// As it was typed.
    pub command: String,
    /// Where the command began, if the client says.
    pub folder: String,
    pub runs: Vec<Run>,
    pub verdict: Verdict,
    /// Empty unless it failed.
    pub error: String,
}

/// One checking program, without what it was piped into.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Run {
    pub purpose: Purpose,
    /// Where the script had gone by `cd`, or empty.
    pub folder: String,
    /// The program, its arguments, and then the variables that may choose what it checks.
    pub words: Vec<String>,
}

impl Run {
    fn new(step: &Step, purpose: Purpose, moved: Option<&Step>) -> Self {
        let matters = |word: &&String| {
            let name = word.split_once('=').map(|(name, _)| name);
            name.is_some_and(|it| {
                !["CACHE", "DIR", "HOME", "PATH"].iter().any(|end| it.ends_with(end))
            })
        };
        let words = step.words.iter().chain(step.before.iter().filter(matters)).cloned().collect();
        let folder = moved.and_then(|cd| cd.operands().next()).unwrap_or_default().into();
        Self { purpose, folder, words }
    }

    /// Whether this checks all that `other` does, in the same folder. An unknown option may narrow a run.
    pub fn covers(&self, other: &Self) -> bool {
        let is =
            |list: &str, word: &str| list.split(' ').any(|it| word.split('=').next() == Some(it));
        let (mine, theirs) = (&self.words, &other.words);
        // With no target named, most runners take all of them. Go takes one package.
        let is_go = mine.first().is_some_and(|it| it == "go");
        let takes_all = !is_go || mine.iter().any(|it| it == "./...");
        let is_path = |word: &String| word.contains('/') && !word.starts_with('-');
        let shares_path = mine.iter().any(|it| is_path(it) && theirs.contains(it));
        let adds_no_limit = mine.windows(2).filter(|pair| !theirs.contains(&pair[1])).all(|pair| {
            let (before, word) = (&pair[0], &pair[1]);
            let amount = is(NEUTRAL, before) && word.starts_with(|c: char| c.is_ascii_digit());
            let more = (word == "." && !is_go)
                || (is_path(word) && shares_path && !before.starts_with('-'));
            is(NEUTRAL, word) || is(WIDENING, word) || amount || more
        });
        let mut dropped = theirs.windows(2).filter(|pair| !mine.contains(&pair[1]));
        let drops_only_limits = dropped.all(|pair| {
            let (before, word) = (&pair[0], &pair[1]);
            let is_target = !word.starts_with('-') && !word.contains('=');
            (is_target && takes_all)
                || is(NEUTRAL, word)
                || is(NARROWING, word)
                || among(NARROWING, before)
        });
        self.purpose == other.purpose
            && mine.first() == theirs.first()
            && adds_no_limit
            && drops_only_limits
    }
}

/// One check for the whole script, unless only a part of it is known to have passed.
pub(super) fn of(call: &Call, steps: &[Step], purposes: &[Purpose], output: &str) -> Vec<Check> {
    // A run with the changes stashed says nothing of them.
    let stashed = |at: usize| {
        let stash = steps[..at].iter().rfind(|step| step.git() == "stash");
        stash.is_some_and(|it| !it.has(&["pop", "apply", "list", "show", "drop"]))
    };
    let places: Vec<_> =
        (0..steps.len()).filter(|&at| purposes[at].is_check() && !stashed(at)).collect();
    let Some(&last) = places.last() else { return Vec::new() };
    let (script, output) = (&call.input, git::without_subjects(steps, output));
    let pipefail = steps.iter().any(|step| step.has(&["pipefail"]) && !step.has(&["+o"]));
    let end_of = |at: usize| at + pipeline_length(&steps[at..]) - 1;
    let moved = |at: usize| steps[..at].iter().rfind(|step| step.program() == "cd");
    let text = |at: usize| {
        let text = script.get(steps[at].span.start..steps[end_of(at)].span.end).unwrap_or(script);
        ["if ", "then ", "do ", "{ ", "! "]
            .iter()
            .fold(text, |text, it| text.trim_start_matches(it))
    };
    let verdicts: Vec<_> = places
        .iter()
        .map(|&at| judge(&steps[at..], purposes[at], pipefail, call.outcome, &output))
        .collect();
    let check = |places: &[usize], verdict: Verdict, whole: Option<&str>| {
        let folder = moved(places[0]).and_then(|cd| script.get(cd.span.clone()));
        let alone = folder.into_iter().chain(places.iter().map(|&at| text(at)));
        let mut command = whole
            .map_or_else(|| alone.collect::<Vec<_>>().join(" && "), String::from)
            .replace("\\\n", "");
        shorten(&mut command, CHECK_BYTES);
        let runs = places.iter().map(|&at| Run::new(&steps[at], purposes[at], moved(at))).collect();
        let error = if verdict == Verdict::Failed { error(&output) } else { String::new() };
        Check { command, folder: String::new(), runs, verdict, error }
    };
    let worst = verdicts.iter().copied().max().unwrap_or(Verdict::Unknown);
    if worst == Verdict::Unknown && verdicts.contains(&Verdict::Passed) {
        return places
            .iter()
            .zip(verdicts)
            .map(|(&at, verdict)| check(&[at], verdict, None))
            .collect();
    }
    // Whoever repeats the checks is not to commit, push or edit again.
    let after = end_of(last) + 1;
    let harmless = purposes[after..].iter().all(|&it| it == Purpose::Look)
        && steps[after - 1].then != Join::Background;
    let whole = if harmless { script.trim() } else { script[..steps[after - 1].span.end].trim() };
    let acts = steps[..last].iter().zip(purposes).any(|(step, &purpose)| {
        purpose == Purpose::Edit
            || (purpose == Purpose::Other && among("git gh rm", step.program()))
    });
    let is_cut_open = !harmless
        && (whole.matches('(').count() != whole.matches(')').count()
            || steps[..after].iter().any(|step| step.is_launched_by(&["if", "do", "{"])));
    let fits = whole.len() <= SCRIPT_BYTES && !whole.contains('\n') && !acts && !is_cut_open;
    vec![check(&places, worst, fits.then_some(whole))]
}

//! The lines that give a page its structure. The writer escapes whatever the reader would take
//! for one of them, so both go by this file.

use super::MAX_TURNS;

pub(super) const TITLE: &str = "Handoff:";
pub(super) const NOTHING: &str = "_Nothing recorded._";
pub(super) const ONLY_TITLE: &str = "_As the title says._";
pub(super) const MORE: &str = "_The appendix has more._";
pub(super) const AS_TURN_1: &str = "_As in turn 1._";
pub(super) const SEPARATOR: &str = " · ";

/// The one-line facts that open "Code and references".
pub(super) const FACTS: [&str; 3] = ["- Repository:", "- Branch:", "- Start commit:"];

pub(super) const PROVENANCE: &str = "Provenance: ";
/// The clauses of the provenance line that are followed by a value.
pub(super) const SOURCES: [&str; 4] = ["written by ", "from ", "session ", "read from "];
pub(super) const EXTRACTED: &str = "extracted without a model";
pub(super) const BY_SENDER: &str = "written by its author";
pub(super) const MIDWAY: &str = "the session stopped midway";
pub(super) const UNREADABLE: &str = "unreadable lines: ";
pub(super) const UNCHECKED: &str = "not checked against the repository.";

/// What a heading introduces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Label {
    Task,
    TaskContinued,
    Corrections,
    Constraints,
    FirstPrompt,
    Stands,
    Done,
    InProgress,
    Pending,
    Verified,
    Context,
    NextSteps,
    Summary,
    Decided,
    Rejected,
    Open,
    References,
    Commits,
    Files,
    Commands,
    Review,
    Excerpt,
    Appendix,
    EarlierDone,
    MorePending,
    MoreContext,
    EarlierCommits,
    MoreFiles,
    User(usize),
    Agent(usize),
}

const NAMES: [(Label, &str); 28] = [
    (Label::Task, "Task"),
    (Label::TaskContinued, "The task, continued"),
    (Label::Corrections, "User corrections"),
    (Label::Constraints, "Constraints"),
    (Label::FirstPrompt, "First prompt"),
    (Label::Stands, "Where it stands"),
    (Label::Done, "Done"),
    (Label::InProgress, "In progress"),
    (Label::Pending, "Pending"),
    (Label::Verified, "Verified"),
    (Label::Context, "Critical context"),
    (Label::NextSteps, "Next steps"),
    (Label::Summary, "Latest summary"),
    (Label::Decided, "Decided"),
    (Label::Rejected, "Rejected"),
    (Label::Open, "Open questions"),
    (Label::References, "Code and references"),
    (Label::Commits, "Commits"),
    (Label::Files, "Files edited"),
    (Label::Commands, "Commands run"),
    (Label::Review, "Review feedback"),
    (Label::Excerpt, "Excerpt"),
    (Label::Appendix, "Appendix"),
    (Label::EarlierDone, "Done earlier"),
    (Label::MorePending, "More pending"),
    (Label::MoreContext, "More context"),
    (Label::EarlierCommits, "Earlier commits"),
    (Label::MoreFiles, "More files edited"),
];

impl Label {
    /// The label that a heading's text names. Case, punctuation, emphasis and numbering are ignored.
    pub(super) fn named(text: &str) -> Option<Label> {
        fn letters(text: &str) -> impl Iterator<Item = char> {
            let kept = text.chars().filter(|c| c.is_alphanumeric());
            kept.skip_while(char::is_ascii_digit).map(|c| c.to_ascii_lowercase())
        }
        let key: String = letters(text).collect();
        let Some(turn) = key.strip_prefix("turn") else {
            return NAMES.iter().find(|(_, name)| letters(name).eq(key.chars())).map(|(l, _)| *l);
        };
        let number = |digits: &str| digits.parse().ok().filter(|n| (1..=MAX_TURNS).contains(n));
        match turn.strip_suffix("user") {
            Some(digits) => number(digits).map(Label::User),
            None => number(turn.strip_suffix("agent")?).map(Label::Agent),
        }
    }

    pub(super) fn name(self) -> String {
        match self {
            Label::User(turn) => format!("Turn {turn}: user"),
            Label::Agent(turn) => format!("Turn {turn}: agent"),
            _ => NAMES.iter().filter(|(label, _)| *label == self).map(|(_, name)| *name).collect(),
        }
    }

    /// Whether all that stands under it is free text, list marks and other headings included.
    pub(super) fn is_prose(self) -> bool {
        matches!(self, Label::Task | Label::Stands | Label::References)
    }
}

/// A Markdown heading's level and text.
pub(super) fn heading(line: &str) -> Option<(usize, &str)> {
    let text = line.trim_start_matches('#');
    let level = line.len() - text.len();
    (level > 0 && (text.is_empty() || text.starts_with([' ', '\t']))).then(|| (level, text.trim()))
}

/// Whether a line of somebody's notes is set off as people write headings: `**Done**`, `Done:`, `##Done`.
pub(super) fn is_caption(line: &str) -> bool {
    line.starts_with(['#', '*', '_']) || line.ends_with([':', '：'])
}

pub(super) fn is_underline(line: &str) -> bool {
    line.trim_end().len() >= 3 && line.trim_end().bytes().all(|byte| b"-=".contains(&byte))
}

/// The text after a list mark.
pub(super) fn bullet(line: &str) -> Option<&str> {
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let marks: &[char] = if after_number == line { &['-', '*', '+'] } else { &['.', ')'] };
    let rest = after_number.strip_prefix(marks)?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix([' ', '\t']) }
}

pub(super) fn is_fence(line: &str) -> bool {
    ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence))
}

pub(super) fn is_placeholder(line: &str) -> bool {
    [NOTHING, ONLY_TITLE, MORE, AS_TURN_1].contains(&line.trim_end())
}

/// Whether a line of a section's prose could pass for structure, behind any backslashes.
pub(super) fn looks_structural(line: &str, section: Label) -> bool {
    let line = line.trim_start_matches(['\\', ' ', '\t']);
    let ours = |(_, text): (usize, &str)| text.starts_with(TITLE) || Label::named(text).is_some();
    is_placeholder(line)
        || line.starts_with(PROVENANCE.trim_end())
        || heading(line).is_some_and(|found| !section.is_prose() || ours(found))
        || (!section.is_prose() && bullet(line).is_some())
        || (section == Label::References && FACTS.iter().any(|fact| line.starts_with(fact)))
}

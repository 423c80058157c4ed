//! The brief: an account of where a piece of work stands.
//!
//! It has two forms. JSON travels and is hashed. Markdown is what a person reads and edits: it
//! shows every field, and [`Brief::from_text`] reads it back, so what is sent is what was seen.

mod edit;
mod layout;
mod markup;
mod read;
#[cfg(test)]
mod tests;
mod write;

use serde::{Deserialize, Serialize};

pub use self::edit::EditError;

/// The most that a brief with its excerpt may take as JSON. A reader holds it in memory whole.
pub const MAX_BYTES: usize = 16 << 20;

/// The highest turn number. It bounds the memory that one heading in a text can ask for.
pub const MAX_TURNS: usize = 1_000_000;

/// The most characters in [`Brief::title`], which keeps a listing to one row a handoff.
const TITLE_CHARS: usize = 100;

/// Where a piece of work stands. An empty string or list means that nothing was recorded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Brief {
    /// What the recipient is asked to do.
    pub task: String,
    /// Free Markdown under each of the six headings.
    pub prose: Prose,
    /// The person's own corrections, which outrank everything else here.
    pub corrections: Vec<String>,
    /// Constraints and preferences.
    pub constraints: Vec<String>,
    /// The message that began the session.
    pub first_prompt: String,

    /// Finished items.
    pub todo_done: Vec<String>,
    /// Items under way, where the source tells them apart from `todo_open`.
    pub in_progress: Vec<String>,
    /// Unfinished items.
    pub todo_open: Vec<String>,
    /// What was checked, and how.
    pub verified: Vec<String>,
    /// What the next agent must know and could not find in the repository.
    pub context: Vec<String>,
    /// What to do next, in order.
    pub next_steps: Vec<String>,
    /// The client's latest summary of the session.
    pub summary: String,

    /// Decisions, each with its reason.
    pub decided: Vec<Point>,
    /// What was tried or proposed and turned down, each with why.
    pub rejected: Vec<Point>,
    /// What is still unsettled, each with who waits on it.
    pub open_questions: Vec<Point>,

    /// The repository's name or public remote.
    pub repository: String,
    /// The branch that the work is on.
    pub branch: String,
    /// The commit that the session began at.
    pub start_commit: String,
    /// Commits made in the session, oldest first.
    pub commits: Vec<Commit>,
    /// Edited files, most edited first.
    pub files: Vec<FileEdit>,
    /// Commands that the agent ran, oldest first.
    pub commands: Vec<String>,
    /// Pull request feedback and review verdicts.
    pub review: Vec<String>,

    /// What the user typed, verbatim. Turn N is at index N - 1; a struck turn is empty.
    pub user_messages: Vec<String>,
    /// The agent's closing reply in each turn, at the same index. It may be the shorter list.
    pub replies: Vec<String>,
    /// Who or what wrote this, and from what.
    pub provenance: Provenance,
}

/// The free text of the six sections.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Prose {
    /// Under "Task": details, and what "done" means.
    pub task: String,
    /// Under "Where it stands".
    pub stands: String,
    /// Under "Decided", above the points.
    pub decided: String,
    /// Under "Rejected", above the points.
    pub rejected: String,
    /// Under "Open questions", above the points.
    pub open_questions: String,
    /// Under "Code and references".
    pub references: String,
}

/// One decision, rejection or question.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Point {
    /// The statement.
    pub text: String,
    /// The turns that support it, counted from 1.
    pub turns: Vec<u32>,
    /// A model stated it and no turn bears it out.
    pub inferred: bool,
}

/// A file that the session edited.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct FileEdit {
    /// Relative to the repository.
    pub path: String,
    /// How many edits succeeded.
    pub edits: u32,
}

/// A commit that the session made.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Commit {
    /// Its id, which may be abbreviated.
    pub sha: String,
    /// The first line of its message.
    pub subject: String,
}

/// Where a brief came from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    /// The model client that wrote the sections; empty if none did.
    pub writer: String,
    /// The client whose session was read, such as `codex`.
    pub client: String,
    /// That session's id.
    pub session: String,
    /// The name of the notes or state file that was read.
    pub file: String,
    /// The session ended in the middle of a turn.
    pub stopped_midway: bool,
    /// How many lines of the transcript could not be read.
    pub unreadable: u64,
}

/// The line under a page's title. It describes one sending, and is not part of the brief.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Head {
    /// The sender, as it should be shown.
    pub from: String,
    /// The recipient, as it should be shown.
    pub to: String,
    /// The day of sending.
    pub date: String,
    /// The id of the handoff or draft.
    pub id: String,
}

/// Why some bytes are not a brief.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BriefError {
    /// It is past [`MAX_BYTES`].
    #[error("the brief is {size} bytes; the limit is {MAX_BYTES} (16 MiB)")]
    TooLarge {
        /// Its size in bytes.
        size: usize,
    },
    /// It is past [`MAX_TURNS`].
    #[error("the brief has more than {MAX_TURNS} turns")]
    TooManyTurns,
    /// It does not say what to do.
    #[error("the brief names no task")]
    NoTask,
    /// It is not JSON, or a field has the wrong type. The text at fault is left out of the message.
    #[error("the brief is not valid JSON of the expected shape (line {line}, column {column})")]
    Malformed {
        /// Counted from 1.
        line: usize,
        /// Counted from 1.
        column: usize,
    },
}

/// Lists every string of a brief with its place. The patterns name each field, so one that is
/// added and forgotten here does not compile, and cannot slip past the secret check.
macro_rules! texts {
    ($brief:expr) => {{
        #[rustfmt::skip]
        let Brief {
            task, prose, corrections, constraints, first_prompt, todo_done, in_progress, todo_open,
            verified, context, next_steps, summary, decided, rejected, open_questions, repository,
            branch, start_commit, commits, files, commands, review, user_messages, replies,
            provenance: Provenance { writer, client, session, file, stopped_midway: _, unreadable: _ },
        } = $brief;
        #[rustfmt::skip]
        let Prose {
            task: details, stands, decided: on_decided, rejected: on_rejected,
            open_questions: on_open, references,
        } = prose;
        let mut all = Vec::from(
            [
                ("the task", task),
                ("the Task section", details),
                ("the first prompt", first_prompt),
                ("the Where it stands section", stands),
                ("the summary", summary),
                ("the Decided section", on_decided),
                ("the Rejected section", on_rejected),
                ("the Open questions section", on_open),
                ("the Code and references section", references),
                ("the repository", repository),
                ("the branch", branch),
                ("the start commit", start_commit),
                ("the provenance", writer),
                ("the provenance", client),
                ("the provenance", session),
                ("the provenance", file),
            ]
            .map(|(place, text)| (place.to_owned(), text)),
        );
        for (name, list) in [
            ("correction", corrections),
            ("constraint", constraints),
            ("done item", todo_done),
            ("item in progress", in_progress),
            ("pending item", todo_open),
            ("verified item", verified),
            ("context item", context),
            ("next step", next_steps),
            ("command", commands),
            ("review item", review),
            ("turn", user_messages),
            ("the reply in turn", replies),
        ] {
            all.extend((1..).zip(list).map(|(n, text)| (format!("{name} {n}"), text)));
        }
        for (name, list) in
            [("decision", decided), ("rejection", rejected), ("open question", open_questions)]
        {
            for (n, Point { text, turns: _, inferred: _ }) in (1..).zip(list) {
                all.push((format!("{name} {n}"), text));
            }
        }
        for (n, Commit { sha, subject }) in (1..).zip(commits) {
            all.extend([sha, subject].map(|text| (format!("commit {n}"), text)));
        }
        for (n, FileEdit { path, edits: _ }) in (1..).zip(files) {
            all.push((format!("file {n}"), path));
        }
        all
    }};
}

/// The N of a line that ends in `(turn N)`, or in that and a colon.
fn cited_turn(line: &str) -> Option<usize> {
    line.trim_end_matches(':').strip_suffix(')')?.rsplit_once("(turn ")?.1.parse().ok()
}

impl Brief {
    /// A short brief with no session behind it: a task and its details.
    pub fn note(task: &str, details: &str) -> Brief {
        let prose = Prose { task: details.trim().to_owned(), ..Prose::default() };
        Brief { task: task.trim().to_owned(), prose, ..Brief::default() }
    }

    /// Reads the JSON form. Unknown fields are ignored and missing ones are empty.
    pub fn parse(json: &[u8]) -> Result<Brief, BriefError> {
        within_limit(json.len())?;
        let brief: Brief = serde_json::from_slice(json)?;
        brief.validate()?;
        Ok(brief)
    }

    /// The JSON form, if [`Brief::parse`] would take it back.
    pub fn to_bytes(&self) -> Result<Vec<u8>, BriefError> {
        self.validate()?;
        let json = serde_json::to_vec(self)?;
        within_limit(json.len())?;
        Ok(json)
    }

    /// The task as one short line, for listings.
    pub fn title(&self) -> String {
        let line = self.task.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
        let line = line.split_whitespace().collect::<Vec<_>>().join(" ");
        if line.chars().count() <= TITLE_CHARS {
            return line;
        }
        line.chars().take(TITLE_CHARS - 1).chain(['…']).collect()
    }

    /// How many turns there are, struck ones included.
    pub fn turns(&self) -> usize {
        self.user_messages.len().max(self.replies.len())
    }

    /// Empties a turn (counted from 1), and drops what came from it as far as the brief itself tells:
    /// the first prompt, points that quote it or rest on it alone, and lines that cite it as
    /// `(turn N)`. Other turns keep their numbers.
    pub fn strike(&mut self, turn: u32) {
        let Some(index) = (turn as usize).checked_sub(1) else { return };
        let [message, reply] = [&mut self.user_messages, &mut self.replies]
            .map(|texts| texts.get_mut(index).map(std::mem::take).unwrap_or_default());
        if turn == 1 || self.first_prompt == message {
            self.first_prompt.clear();
        }
        for points in [&mut self.decided, &mut self.rejected, &mut self.open_questions] {
            points.retain(|point| {
                let quote = point.text.trim_matches(['"', '“', '”']);
                // An answer stands after its question, which was asked a turn earlier.
                let (asked, quote) = quote.rsplit_once(" → ").unwrap_or(("", quote));
                let quote = quote.split("; ").next().unwrap_or(quote);
                let is_its =
                    point.turns == [turn] || message.contains(quote) || reply.contains(quote);
                let is_asked = !asked.is_empty() && point.turns.contains(&turn.saturating_add(1));
                !(is_asked || (is_its && point.turns.contains(&turn)))
            });
        }
        let cites = |text: &str| text.lines().next().and_then(cited_turn) == Some(turn as usize);
        for list in
            [&mut self.constraints, &mut self.in_progress, &mut self.context, &mut self.next_steps]
        {
            list.retain(|item| !cites(item));
        }
        for prose in [&mut self.prose.task, &mut self.prose.stands, &mut self.prose.references] {
            if prose.lines().any(cites) {
                // A quotation goes with the line that introduces it.
                let mut struck = false;
                let kept = prose.lines().filter(|line| {
                    struck = if line.starts_with('>') { struck } else { cites(line) };
                    !struck
                });
                *prose =
                    kept.collect::<Vec<_>>().join("\n").replace("\n\n\n", "\n\n").trim().into();
            }
        }
    }

    /// Every string in the brief, each with its place in words, such as "turn 3".
    pub fn texts(&self) -> Vec<(String, &String)> {
        texts!(self)
    }

    /// [`Brief::texts`], for changing them.
    pub fn texts_mut(&mut self) -> Vec<(String, &mut String)> {
        texts!(self)
    }

    fn validate(&self) -> Result<(), BriefError> {
        if self.task.trim().is_empty() {
            return Err(BriefError::NoTask);
        }
        if self.turns() > MAX_TURNS {
            return Err(BriefError::TooManyTurns);
        }
        Ok(())
    }
}

impl Point {
    /// What a page has in brackets after its text, such as `turns 3, 5` or `inferred`.
    pub fn citation(&self) -> Option<String> {
        let turns: Vec<_> = self.turns.iter().map(u32::to_string).collect();
        let noun = if turns.len() == 1 { "turn" } else { "turns" };
        let cited = (!turns.is_empty()).then(|| format!("{noun} {}", turns.join(", ")));
        let notes = cited.into_iter().chain(self.inferred.then(|| "inferred".into()));
        notes.reduce(|cited, inferred| format!("{cited}; {inferred}"))
    }
}

impl From<serde_json::Error> for BriefError {
    fn from(error: serde_json::Error) -> Self {
        BriefError::Malformed { line: error.line(), column: error.column() }
    }
}

fn within_limit(size: usize) -> Result<(), BriefError> {
    if size > MAX_BYTES { Err(BriefError::TooLarge { size }) } else { Ok(()) }
}

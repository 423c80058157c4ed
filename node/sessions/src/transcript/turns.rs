//! A session's events, gathered by turn so that a rewind takes back all that it should.

use super::{Event, Homes, Session, Sink, Todo, shell};
use crate::{Error, Result};

/// Longer commands are mostly files written through a here-document.
const MAX_COMMAND_BYTES: usize = 2000;

/// All that a brief needs from a session.
#[derive(Default)]
pub(crate) struct Transcript {
    /// What came before the first typed message, as in a session that opens on a summary.
    opening: Turn,
    pub turns: Vec<Turn>,
    pub branch: Option<String>,
    pub start_commit: Option<String>,
    pub summary: Option<String>,
    /// Sentences saying what could not be read.
    pub gaps: Vec<String>,
    /// How many rows were skipped.
    pub unreadable: u64,
    /// The agent had not finished answering when the transcript ends.
    pub midway: bool,
}

/// One typed message, and what the agent did until the next.
#[derive(Default)]
pub(crate) struct Turn {
    pub prompt: String,
    pub reply: String,
    pub commands: Vec<String>,
    /// Each edit's path, and the path before it if the file was moved.
    pub edits: Vec<(String, Option<String>)>,
    /// Each commit's id and subject.
    pub commits: Vec<(String, String)>,
    todos: Option<Vec<Todo>>,
}

impl Transcript {
    /// Reads `session` in one pass.
    pub fn read(homes: &Homes, session: &Session) -> Result<Self> {
        let mut transcript = Self::default();
        session.read(homes, &mut transcript)?;
        if transcript.turns.is_empty() {
            let version =
                if session.version.is_empty() { "(version unknown)" } else { &session.version };
            return Err(Error::NothingTyped {
                file: session.file.clone(),
                client: format!("{} {version}", session.reader.name()),
                subagent: session.subagent,
            });
        }
        Ok(transcript)
    }

    /// Every stretch of the agent's work, oldest first.
    pub fn work(&self) -> impl DoubleEndedIterator<Item = &Turn> {
        std::iter::once(&self.opening).chain(&self.turns)
    }

    /// The to-do list as it last stood.
    pub fn todos(&self) -> &[Todo] {
        self.work().rev().find_map(|turn| turn.todos.as_deref()).unwrap_or_default()
    }
}

impl Sink for Transcript {
    fn push(&mut self, event: Event) {
        match event {
            Event::Prompt(_) | Event::Working | Event::Command(_) => self.midway = true,
            Event::Reply(_) => self.midway = false,
            _ => {}
        }
        let turn = self.turns.last_mut().unwrap_or(&mut self.opening);
        match event {
            Event::Prompt(prompt) => self.turns.push(Turn { prompt, ..Turn::default() }),
            Event::Reply(reply) => turn.reply = reply,
            Event::Command(mut command) => {
                shorten(&mut command, MAX_COMMAND_BYTES);
                turn.commands.push(command);
            }
            Event::Edit(path) => turn.edits.push((path, None)),
            Event::Moved { from, to } => turn.edits.push((to, Some(from))),
            Event::Called(call) if shell::may_move_head(&call.input) => {
                shell::git_report(&call.output, &mut turn.commits, &mut self.branch)
            }
            Event::Todos(todos) => turn.todos = Some(todos),
            Event::Branch(branch) => self.branch = Some(branch),
            Event::StartCommit(sha) => drop(self.start_commit.get_or_insert(sha)),
            Event::Summary(summary) => self.summary = Some(summary).filter(|text| !text.is_empty()),
            Event::Rewind { keep } => self.turns.truncate(keep),
            Event::Damaged { rows, first } => {
                self.unreadable += rows;
                self.gaps.push(format!("Unreadable rows of the transcript were skipped: {rows}, the first at line {first}."));
            }
            Event::Gap(gap) => self.gaps.push(gap),
            Event::Working
            | Event::Called(_)
            | Event::Asked(_)
            | Event::Shown(_)
            | Event::Plan(_) => {}
        }
    }
}

/// Cuts `text` to about `bytes`, and marks the cut. It falls between words, since half a secret
/// would no longer be recognised as one.
pub fn shorten(text: &mut String, bytes: usize) {
    const MARK: &str = " […]";
    if text.len() > bytes + MARK.len() {
        let kept = &text[..text.floor_char_boundary(bytes)];
        *text = [kept.trim_end_matches(|c: char| c.is_ascii_graphic()).trim_end(), MARK].concat();
    }
}

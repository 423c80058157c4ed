//! A session's events, gathered by turn so that a rewind takes back all that it should.

use std::collections::{HashMap, HashSet};
use std::mem;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::opening::OwnPrompt;
use super::{Call, Event, Homes, Outcome, Session, Sink, Todo, fingerprint};
use crate::commands::{self, Check, Did};
use crate::text::{CUT, without_colours};
use crate::{Error, Result, shorten};

/// Longer commands are mostly files written through a here-document.
const MAX_COMMAND_BYTES: usize = 2000;
/// Of each thing that a prompt points at.
const MAX_SHOWN_BYTES: usize = 3000;
const MAX_PLAN_BYTES: usize = 32 << 10;
/// What the agent says between two calls is a finding from this length on, and not a mere "Let me look".
const FINDING_BYTES: usize = 600;
/// How many such remarks a turn keeps, the newest.
const MAX_REMARKS: usize = 8;

/// All that a brief needs from a session.
#[derive(Default, Serialize, Deserialize)]
pub struct Transcript {
    own_prompt: OwnPrompt,
    /// What came before the first typed message, as in a session that opens on a summary.
    opening: Turn,
    pub(crate) turns: Vec<Turn>,
    pub branch: Option<String>,
    pub start_commit: Option<String>,
    pub summary: Option<String>,
    /// How many turns there were when it was made.
    pub summed_up: usize,
    /// Sentences saying what could not be read.
    pub gaps: Vec<String>,
    /// How many rows were skipped.
    pub unreadable: u64,
    /// What the next prompt will answer, and point at.
    next: Turn,
    /// Counts events, which orders edits and commands.
    clock: usize,
    /// When and where each command began whose end is not known. One that is left running may see edits.
    running: HashMap<u64, (usize, String)>,
    /// Where the next command will run.
    folder: String,
    /// Sessions run the same checks again and again, and one copy serves.
    #[serde(skip)]
    checks: HashSet<Rc<Check>>,
}

/// One typed message, and what the agent did until the next.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Turn {
    pub prompt: String,
    /// The agent's question, if the prompt is the answer to one.
    pub question: String,
    /// What the prompt may point at.
    pub shown: Vec<String>,
    /// What the agent said, oldest first. Only what closed a stretch of work is marked.
    said: Vec<(String, bool)>,
    /// The agent had not finished answering.
    pub midway: bool,
    pub commands: Vec<String>,
    /// The last of the commands has no result.
    pub unfinished: bool,
    pub edits: Vec<Edit>,
    /// What its commands did, each with the time at which it began.
    pub did: Vec<(usize, Did)>,
    /// The plan that was approved.
    pub plan: Option<String>,
    /// The client's own few words on where the work stands.
    pub recap: String,
    pub todos: Option<Vec<Todo>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Edit {
    pub path: String,
    /// The path before, if the file was moved.
    pub from: Option<String>,
    pub time: usize,
}

impl Transcript {
    /// Reads `session` in one pass.
    pub(crate) fn read(homes: &Homes, session: &Session) -> Result<Self> {
        let mut transcript = Self::default();
        session.reader.read(homes, session, &mut transcript)?;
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

    /// Every stretch of the agent's work, oldest first, with its turn's number. The first has 0.
    pub(crate) fn work(&self) -> impl DoubleEndedIterator<Item = (usize, &Turn)> {
        let numbered = self.turns.iter().enumerate().map(|(index, turn)| (index + 1, turn));
        std::iter::once((0, &self.opening)).chain(numbered)
    }

    /// All that commands did, oldest first, each with its turn's number and its time.
    pub(crate) fn did(&self) -> impl DoubleEndedIterator<Item = (usize, usize, &Did)> {
        self.work()
            .flat_map(|(number, turn)| turn.did.iter().map(move |(time, did)| (number, *time, did)))
    }

    /// The to-do list as it last stood.
    pub fn todos(&self) -> &[Todo] {
        self.work().rev().find_map(|(_, turn)| turn.todos.as_deref()).unwrap_or_default()
    }
}

impl Turn {
    /// The last thing that the agent said.
    pub fn last_word(&self) -> &str {
        self.said.last().map_or("", |(text, _)| text)
    }

    /// Each closing reply and the findings before it. Where the work was cut short, the last
    /// remarks stand in for the reply that never came.
    pub fn reply(&self) -> String {
        self.said.iter().map(|(text, _)| text.as_str()).collect::<Vec<_>>().join("\n\n")
    }

    fn say(&mut self, text: String) {
        self.midway = false;
        if self.last_word() != text {
            self.said.push((text, false));
        }
        let remarks = self.said.iter().rev().take_while(|(_, closing)| !closing).count();
        if remarks > MAX_REMARKS {
            let first = self.said.len() - remarks;
            let slight = self.said[first..].iter().position(|(text, _)| text.len() < FINDING_BYTES);
            self.said.remove(first + slight.filter(|&at| at + 1 < remarks).unwrap_or(0));
        }
    }

    /// Takes what the agent said last as a closing reply, unless it worked on after that.
    pub fn close(&mut self) {
        if let Some((_, closing)) = self.said.last_mut().filter(|_| !self.midway) {
            *closing = true;
            self.said.retain(|(text, closing)| *closing || text.len() >= FINDING_BYTES);
        }
    }
}

impl Sink for Transcript {
    fn as_transcript(&mut self) -> Option<&mut Transcript> {
        Some(self)
    }

    fn push(&mut self, event: Event) {
        let Some(event) = self.own_prompt.pass(event) else { return };
        self.clock += 1;
        let (turn, time) = (self.turns.last_mut().unwrap_or(&mut self.opening), self.clock);
        let cut = |mut text: String, bytes| {
            shorten(&mut text, bytes);
            text.shrink_to_fit();
            text
        };
        match event {
            Event::Prompt(prompt) => {
                turn.close();
                turn.said.shrink_to_fit();
                turn.commands.shrink_to_fit();
                turn.edits.shrink_to_fit();
                turn.did.shrink_to_fit();
                self.turns.push(Turn { prompt, midway: true, ..mem::take(&mut self.next) });
            }
            Event::Reply(reply) => turn.say(reply),
            Event::Asked(question) => {
                self.next.question = question.lines().next().unwrap_or_default().into();
                // What led up to the question is its context.
                turn.midway = false;
                turn.close();
                turn.say(question);
            }
            Event::Closed => turn.close(),
            Event::Working => turn.midway = true,
            Event::Recap(recap) => turn.recap = recap,
            // A colour may begin or end inside a secret, and hide it from the check.
            Event::Shown(shown) => {
                self.next.shown.push(cut(without_colours(&shown).into(), MAX_SHOWN_BYTES))
            }
            Event::Plan(plan) => turn.plan = Some(cut(plan, MAX_PLAN_BYTES)),
            Event::Folder(folder) => self.folder = folder,
            Event::Command(command) => {
                (turn.midway, turn.unfinished) = (true, true);
                self.running.insert(fingerprint(&command), (time, self.folder.clone()));
                turn.commands.push(cut(command, MAX_COMMAND_BYTES));
            }
            Event::Called(call) if call.tool == Call::SHELL => {
                let key = fingerprint(&call.input);
                let (began, folder) =
                    self.running.get(&key).cloned().unwrap_or_else(|| (time, self.folder.clone()));
                if call.outcome != Outcome::Unknown {
                    self.running.remove(&key);
                    turn.unfinished &= turn
                        .commands
                        .last()
                        .is_some_and(|last| !call.input.starts_with(last.trim_end_matches(CUT)));
                }
                for did in commands::read(&call) {
                    match did {
                        Did::Branch(branch) => self.branch = Some(branch),
                        Did::Check(mut check) => {
                            Rc::make_mut(&mut check).folder.clone_from(&folder);
                            let check = self.checks.get(&check).cloned().unwrap_or(check);
                            self.checks.insert(check.clone());
                            turn.did.push((began, Did::Check(check)));
                        }
                        Did::Edit { after: true } => turn.did.push((time, did)),
                        did => turn.did.push((began, did)),
                    }
                }
            }
            Event::Called(_) => {}
            Event::PullRequest(url) => turn.did.push((time, Did::PullRequest(url))),
            Event::Edit(path) => turn.edits.push(Edit { path, from: None, time }),
            Event::Moved { from, to } => turn.edits.push(Edit { path: to, from: Some(from), time }),
            Event::Todos(todos) => turn.todos = Some(todos),
            Event::Branch(branch) => self.branch = Some(branch),
            Event::StartCommit(sha) => drop(self.start_commit.get_or_insert(sha)),
            Event::Summary(summary) => {
                self.summary = Some(summary).filter(|text| !text.is_empty());
                self.summed_up = self.turns.len().max(1);
            }
            Event::Rewind { keep } => self.turns.truncate(keep),
            Event::Damaged { rows, first } => {
                self.unreadable += rows;
                self.gaps.push(format!("Unreadable rows of the transcript were skipped: {rows}, the first at line {first}."));
            }
            Event::Gap(gap) => self.gaps.push(gap),
        }
    }
}

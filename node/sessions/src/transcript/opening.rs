//! The prompts with which hnode itself starts a session. They are never the user's words.

use hnode_protocol::HandoffId;
use serde::{Deserialize, Serialize};

use super::{Event, Homes, Session, Sink, between};
use crate::Result;

/// How the prompts for a handoff and for a snapshot begin. Transcripts outlive a release, so a
/// beginning that is no longer used stays here.
const FOR_HANDOFF: &str = "Another agent has handed work to your user, as handoff ";
const FOR_SNAPSHOT: &str = "You are taking over work from an earlier agent session. ";

/// What hnode started a session on.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Opening {
    /// The name of the folder that the agent was told to read.
    pub id: HandoffId,
    /// Otherwise it is a snapshot.
    pub is_handoff: bool,
}

impl Opening {
    fn of(prompt: &str) -> Option<Self> {
        // A client may put quotes around a prompt that it was given.
        let prompt = prompt.trim_start().trim_start_matches('"');
        let is_handoff = prompt.starts_with(FOR_HANDOFF);
        if !is_handoff && !prompt.starts_with(FOR_SNAPSHOT) {
            return None;
        }
        let folder = between(prompt, "Read HANDOFF.md in the folder ", " . ")?;
        Some(Self { id: folder.rsplit(['/', '\\']).next()?.parse().ok()?, is_handoff })
    }
}

impl Session {
    /// Tells `sink` what the user and the main agent did, oldest first, and returns what hnode
    /// started the session on, if it did. What the agent did for hnode precedes the first turn.
    pub fn read(&self, homes: &Homes, sink: &mut dyn Sink) -> Result<Option<Opening>> {
        let mut filter = Filter { sink, own_prompt: OwnPrompt::default() };
        self.reader.read(homes, self, &mut filter)?;
        Ok(filter.own_prompt.opening)
    }

    /// The same answer, from the session's start alone.
    pub fn opening(&self, homes: &Homes) -> Option<Opening> {
        struct First(Option<Option<Opening>>);
        impl Sink for First {
            fn push(&mut self, event: Event) {
                if let Event::Prompt(text) = event {
                    self.0.get_or_insert_with(|| Opening::of(&text));
                }
            }

            fn has_enough(&self) -> bool {
                self.0.is_some()
            }
        }
        let mut first = First(None);
        self.reader.read(homes, self, &mut first).ok()?;
        first.0.flatten()
    }
}

/// Keeps hnode's prompt from a sink, and counts the turns without it.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct OwnPrompt {
    opening: Option<Opening>,
    /// The reader has counted a first prompt. One that follows is the user's, even if it quotes ours.
    typed: bool,
}

impl OwnPrompt {
    pub fn pass(&mut self, mut event: Event) -> Option<Event> {
        match &mut event {
            Event::Prompt(text) if !self.typed => {
                (self.opening, self.typed) = (Opening::of(text), true);
                if self.opening.is_some() {
                    return None;
                }
            }
            Event::Rewind { keep: 0 } => (self.opening, self.typed) = (None, false),
            Event::Rewind { keep } => *keep -= usize::from(self.opening.is_some()),
            _ => {}
        }
        Some(event)
    }
}

struct Filter<'a> {
    sink: &'a mut dyn Sink,
    own_prompt: OwnPrompt,
}

impl Sink for Filter<'_> {
    fn push(&mut self, event: Event) {
        self.own_prompt.pass(event).into_iter().for_each(|event| self.sink.push(event));
    }

    fn wants_output(&self) -> bool {
        self.sink.wants_output()
    }

    fn wants_all(&self) -> bool {
        self.sink.wants_all()
    }

    fn has_enough(&self) -> bool {
        self.sink.has_enough()
    }
}

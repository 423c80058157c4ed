//! Texts that a caller puts together from pieces which are not neighbours in the reply.
//!
//! An A2A agent may stream several artifacts at once, with news of its work in between. Each is a
//! strand, and is checked as a text of its own.

use std::collections::{HashMap, VecDeque};

use hnode_secrets::Flow;

use super::reply::{PLACE, Piece};
use crate::{delivery::Gate, error::Result, store::Blob};

/// What a responder adds to its reply.
pub(super) enum Added {
    Piece(Piece<Blob>),
    /// More of the strand with this name, which is in the pieces that follow.
    Strand(String, String),
}

/// Holds each piece until the strands before it are known to be no part of a secret.
#[derive(Default)]
pub(super) struct Strands {
    flows: HashMap<String, Flow>,
    /// Pieces, and how far a strand must have passed before the next ones may go.
    waiting: VecDeque<Result<Piece<Blob>, (String, usize)>>,
}

impl Strands {
    /// Takes in what is `new`, and gives the pieces that nothing holds any longer.
    pub fn pass(
        &mut self,
        gate: &Gate,
        new: Vec<Added>,
        is_over: bool,
    ) -> Result<Vec<Piece<Blob>>> {
        for added in new {
            self.waiting.push_back(match added {
                Added::Piece(piece) => Ok(piece),
                Added::Strand(name, text) => {
                    let end = self.flows.entry(name.clone()).or_default().push(&text);
                    Err((name, end))
                }
            });
        }
        let mut free = Vec::new();
        while let Some(next) = self.waiting.pop_front() {
            if let Err((name, end)) = &next
                && let Some(flow) = self.flows.get_mut(name).filter(|flow| flow.released() < *end)
            {
                gate.pass_flow(PLACE, flow, is_over)?;
                if flow.released() < *end {
                    self.waiting.push_front(next);
                    break;
                }
            }
            free.extend(next);
        }
        Ok(free)
    }
}

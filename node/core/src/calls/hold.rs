//! Holding each piece of a reply back until it is known to be no part of a secret.
//!
//! A piece waits twice:
//!
//! 1. For the strands before it. A strand is a text that the caller puts together from pieces which
//!    are not neighbours in the reply, as when an A2A agent streams several artifacts at once. Each
//!    is checked as a text of its own.
//! 2. For the reply's own text, which leaves as far as it is settled, even within a piece.

use std::collections::{HashMap, VecDeque};

use hnode_secrets::Flow;

use super::reply::Piece;
use crate::{
    delivery::{Carried, Content, Gate},
    error::Result,
    store::Blob,
};

/// What a finding calls the reply.
const PLACE: &str = "the responder's reply";

/// What a responder adds to its reply.
pub(super) enum Added {
    Piece(Piece<Blob>),
    /// More of the strand with this name, which is in the pieces that follow.
    Strand(String, String),
}

/// All of one reply that has not left yet.
#[derive(Default)]
pub(super) struct Hold {
    strands: HashMap<String, Flow>,
    behind_strands: VecDeque<Waiting>,
    text: Flow,
    /// Files and data, each behind so many bytes of text.
    behind_text: VecDeque<(usize, Piece<Blob>)>,
}

enum Waiting {
    Piece(Piece<Blob>),
    /// What follows waits until so many bytes of the strand with this name have passed.
    Strand(String, usize),
}

impl Hold {
    /// Takes in what is `new`, and gives what may leave: at most one text, and then files and data.
    /// If the reply `is_over`, that is all of it.
    pub fn pass(
        &mut self,
        gate: &Gate,
        new: Vec<Added>,
        is_over: bool,
    ) -> Result<Vec<Piece<Blob>>> {
        for piece in self.pass_strands(gate, new, is_over)? {
            let content = match &piece {
                Piece::Text(text) => {
                    self.text.push(text);
                    continue;
                }
                Piece::File(blob) => {
                    Content { files: vec![Carried::of(blob)], ..Content::default() }
                }
                Piece::Data(json) => Content { text: (PLACE, json), ..Content::default() },
            };
            gate.pass(content)?;
            self.behind_text.push_back((self.text.push(""), piece));
        }
        let text = gate.pass_flow(PLACE, &mut self.text, is_over)?.into_text();
        let due =
            self.behind_text.iter().take_while(|(after, _)| *after <= self.text.released()).count();
        let text = (!text.is_empty()).then_some(Piece::Text(text));
        Ok(text.into_iter().chain(self.behind_text.drain(..due).map(|(_, piece)| piece)).collect())
    }

    /// Takes in what is `new`, and gives the pieces that no strand holds any longer.
    fn pass_strands(
        &mut self,
        gate: &Gate,
        new: Vec<Added>,
        is_over: bool,
    ) -> Result<Vec<Piece<Blob>>> {
        for added in new {
            self.behind_strands.push_back(match added {
                Added::Piece(piece) => Waiting::Piece(piece),
                Added::Strand(name, text) => {
                    let end = self.strands.entry(name.clone()).or_default().push(&text);
                    Waiting::Strand(name, end)
                }
            });
        }
        let mut free = Vec::new();
        while let Some(next) = self.behind_strands.pop_front() {
            match next {
                Waiting::Piece(piece) => free.push(piece),
                Waiting::Strand(name, end) => {
                    let flow = self.strands.entry(name.clone()).or_default();
                    if flow.released() < end {
                        gate.pass_flow(PLACE, flow, is_over)?;
                    }
                    if flow.released() < end {
                        self.behind_strands.push_front(Waiting::Strand(name, end));
                        break;
                    }
                }
            }
        }
        Ok(free)
    }
}

#[cfg(test)]
mod tests {
    use hnode_secrets::Scanner;

    use super::*;

    const SECRET: &str = "kq7Zr2vXw9Lm4Tb8";

    /// What leaves after each of `steps`, of which the last ends the reply. `None` is a refusal.
    fn leaving<const N: usize>(steps: [Vec<Added>; N]) -> [Option<String>; N] {
        let mut secrets = Scanner::default();
        secrets.learn_password(SECRET);
        let (gate, mut hold, mut left) =
            (Gate { secrets, lacks_password: false }, Hold::default(), N);
        steps.map(|new| {
            left -= 1;
            let shown = |piece| match piece {
                Piece::Text(text) | Piece::Data(text) => text,
                Piece::File(Blob { part, .. }) => part.name,
            };
            Some(hold.pass(&gate, new, left == 0).ok()?.into_iter().map(shown).collect())
        })
    }

    fn text(text: &str) -> Added {
        Added::Piece(Piece::Text(text.into()))
    }

    fn data(json: &str) -> Added {
        Added::Piece(Piece::Data(json.into()))
    }

    #[test]
    fn data_waits_for_the_text_before_it() {
        let left = leaving([vec![text("It is rea"), data("[1]")], vec![text("dy")]]);
        assert_eq!(left, [Some("It is ".into()), Some("ready[1]".into())]);
    }

    #[test]
    fn a_piece_waits_for_its_strand_and_never_leaves_if_that_becomes_a_secret() {
        let (start, end) = SECRET.split_at(8);
        let strand = |words: &str| Added::Strand("a".into(), words.into());
        for (rest, last) in [(" and no more", Some("[1][2][3]".into())), (end, None)] {
            let first = vec![data("[0]"), strand(start), data("[1]"), data("[2]")];
            assert_eq!(
                leaving([first, vec![strand(rest), data("[3]")]]),
                [Some("[0]".into()), last]
            );
        }
    }
}

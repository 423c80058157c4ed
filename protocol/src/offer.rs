//! One handoff that is offered to several recipients, of whom the first to accept takes it.
//!
//! Each recipient gets an ordinary offer, all under one message id. What is special travels as
//! empty parts, so a node that knows nothing of this sees an ordinary thread.

use hnode_keys::Address;

use crate::{
    HandoffId, Hash,
    envelope::Part,
    thread::{Act, Event, Work},
};

/// The recipients of one offer. Each takes a row of the sender's outbox and a line of its preview.
pub const MAX_RECIPIENTS: usize = 2000;

const AMONG: &str = "offer/";
const TAKEN_BY: &str = "taken-by/";

/// What an empty part says about an offer to several.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mark {
    /// On the offer: it has gone to so many recipients.
    Among(usize),
    /// On the sender's verdict: this address has it.
    TakenBy(Address),
}

impl Mark {
    /// The mark that `part` is, if it is one.
    pub fn of(part: &Part) -> Option<Self> {
        let name = Some(&part.name).filter(|_| part.size == 0)?;
        if let Some(taker) = name.strip_prefix(TAKEN_BY) {
            let address = taker.parse().ok().filter(|it: &Address| it.to_string() == taker);
            return address.map(Self::TakenBy);
        }
        let digits = name.strip_prefix(AMONG)?.split(' ').next()?;
        let count = digits.parse().ok().filter(|it: &usize| it.to_string() == digits)?;
        (1..=MAX_RECIPIENTS).contains(&count).then_some(Self::Among(count))
    }

    /// The part that carries it. An earlier release shows the name, so the offer's is in words.
    pub fn part(self) -> Part {
        let name = match self {
            Self::Among(count) => {
                format!("{AMONG}{count} recipients; the first to accept takes it")
            }
            Self::TakenBy(taker) => format!("{TAKEN_BY}{taker}"),
        };
        Part { name, size: 0, hash: Hash::of(b"") }
    }
}

/// How many recipients the offer with these parts has gone to, unless it is an ordinary one.
pub fn among(parts: &[Part]) -> Option<usize> {
    parts.iter().find_map(|part| match Mark::of(part)? {
        Mark::Among(count) => Some(count),
        Mark::TakenBy(_) => None,
    })
}

/// Whom the sender's event to `recipient` names as the taker. A confirmation can name only the
/// recipient, and a withdrawal only someone else.
pub fn taker(recipient: Address, act: Act, parts: &[Part]) -> Option<Address> {
    let named = parts.iter().find_map(|part| match Mark::of(part)? {
        Mark::TakenBy(taker) => Some(taker),
        Mark::Among(_) => None,
    });
    named.filter(|taker| act == verdict_act(recipient, *taker))
}

/// The event that tells `recipient` who has the offer. It holds no words that anybody chose.
pub fn verdict(handoff: HandoffId, counter: u32, recipient: Address, taker: Address) -> Event {
    let text = match recipient == taker {
        true => "Confirmed: you were the first to accept this offer, so it is yours.".into(),
        false => format!("This offer was taken by {taker}. It needs no work from you."),
    };
    Event { handoff, counter, act: verdict_act(recipient, taker), text, answers: None }
}

/// Whether a recipient whose thread stands so has taken the work on. A result counts.
pub fn is_taken(work: Work) -> bool {
    matches!(work, Work::InProgress | Work::NeedReview | Work::Blocked | Work::Done)
}

fn verdict_act(recipient: Address, taker: Address) -> Act {
    if recipient == taker { Act::Answer } else { Act::Withdraw }
}

#[cfg(test)]
mod tests {
    use hnode_keys::Identity;

    use super::*;

    #[test]
    fn a_verdict_is_read_only_by_the_side_that_it_was_written_for() {
        let [winner, loser] = [1, 2].map(|seed| Identity::from_seed(&[seed; 32]).address());
        let parts = [Mark::TakenBy(winner).part()];
        let act = |to| verdict(HandoffId([0; 16]), 1, to, winner).act;
        for (reader, other) in [(winner, loser), (loser, winner)] {
            assert_eq!(taker(reader, act(reader), &parts), Some(winner));
            assert_eq!(taker(reader, act(other), &parts), None);
        }
    }
}

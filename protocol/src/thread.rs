//! A handoff's events, and its state as a fold over them. The fold never looks at a clock or at
//! the order of arrival, so both sides reach one state.

use hnode_keys::Address;
use serde::{Deserialize, Serialize};

use crate::{HandoffId, Hash, encode, words};

/// One step by one of a handoff's two parties.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    /// The thread.
    pub handoff: HandoffId,
    /// A Lamport counter: higher than any that the author had seen in this thread.
    pub counter: u32,
    /// What happened.
    pub act: Act,
    /// The question, answer, note or reason.
    pub text: String,
    /// In an answer, the counter of the other party's question.
    pub answers: Option<u32>,
}

words! {
    /// What an event does. The order here is the number on the wire.
    Act {
        /// The recipient takes the work on, or takes it up again.
        Accept = "accept",
        /// The recipient will not do it.
        Decline = "decline",
        /// Either party asks.
        Question = "question",
        /// Either party answers.
        Answer = "answer",
        /// The recipient wants the sender to look.
        NeedReview = "need_review",
        /// The recipient cannot go on.
        Blocked = "blocked",
        /// The recipient has finished.
        Done = "done",
        /// The sender takes it back.
        Withdraw = "withdraw",
    }
}

words! {
    /// Where the work stands.
    Work {
        /// Nobody has taken it on.
        Offered = "offered",
        /// Accepted.
        InProgress = "in_progress",
        /// Waiting for a look.
        NeedReview = "need_review",
        /// Stuck.
        Blocked = "blocked",
        /// Turned down.
        Declined = "declined",
        /// Taken back.
        Withdrawn = "withdrawn",
        /// Finished.
        Done = "done",
    }
}

words! {
    /// How far a message has come. It only moves down this list, so a late receipt outranks expiry.
    Delivery {
        /// Still on this machine.
        Queued = "queued",
        /// At a relay or a mail server, or in a file.
        Stored = "stored",
        /// Never confirmed, and no longer retried.
        Expired = "expired",
        /// With the recipient, who has yet to admit the sender.
        Held = "held",
        /// In the recipient's inbox.
        Delivered = "delivered",
        /// Shown or opened.
        Read = "read",
    }
}

/// A handoff's two sides. They are one address when a node hands work to itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Parties {
    /// Who offered it.
    pub sender: Address,
    /// Whom it is for.
    pub recipient: Address,
}

impl Parties {
    /// Only the sender withdraws, only the recipient reports on the work, and nobody else speaks.
    pub fn allow(&self, author: Address, act: Act) -> bool {
        match act {
            Act::Withdraw => author == self.sender,
            Act::Question | Act::Answer => author == self.sender || author == self.recipient,
            Act::Accept | Act::Decline | Act::NeedReview | Act::Blocked | Act::Done => {
                author == self.recipient
            }
        }
    }

    /// The state after `events`, each with its author, given in any order and with any repeats.
    pub fn fold<'a>(&self, events: impl IntoIterator<Item = (Address, &'a Event)>) -> Work {
        let mut events: Vec<_> =
            events.into_iter().filter(|(author, event)| self.allow(*author, event.act)).collect();
        events.sort_by_cached_key(|(author, event)| event.order(*author));
        let steps = events.iter().filter_map(|(_, event)| event.act.leads_to());
        steps.fold(Work::Offered, |work, next| if work.is_final() { work.max(next) } else { next })
    }
}

impl Event {
    /// The event's place in its thread.
    pub fn order(&self, author: Address) -> (u32, Address, Hash) {
        (self.counter, author, Hash::of(&encode(self)))
    }
}

impl Act {
    /// The state that this act asks for, if it changes any.
    pub fn leads_to(self) -> Option<Work> {
        match self {
            Self::Accept => Some(Work::InProgress),
            Self::Decline => Some(Work::Declined),
            Self::NeedReview => Some(Work::NeedReview),
            Self::Blocked => Some(Work::Blocked),
            Self::Done => Some(Work::Done),
            Self::Withdraw => Some(Work::Withdrawn),
            Self::Question | Self::Answer => None,
        }
    }
}

impl Work {
    /// Whether the work has ended. Done outranks withdrawn, which outranks declined.
    pub fn is_final(self) -> bool {
        self >= Self::Declined
    }
}

impl Delivery {
    /// Whether only a recipient can say this.
    pub fn is_receipt(self) -> bool {
        self >= Self::Held
    }
}

#[cfg(test)]
mod tests {
    use hnode_keys::Identity;

    use super::*;

    fn people() -> (Parties, Address) {
        let [sender, recipient, third] = [1, 2, 3].map(|n| Identity::from_seed(&[n; 32]).address());
        (Parties { sender, recipient }, third)
    }

    fn event(counter: u32, act: Act) -> Event {
        Event { handoff: HandoffId([0; 16]), counter, act, text: String::new(), answers: None }
    }

    fn fold(parties: Parties, events: &[(Address, Event)]) -> Work {
        parties.fold(events.iter().map(|(author, event)| (*author, event)))
    }

    #[test]
    fn done_outranks_withdrawn_outranks_declined_in_any_order() {
        let (parties @ Parties { sender, recipient }, _) = people();
        for (first, second) in [(1, 2), (2, 1)] {
            let both =
                |a, b| fold(parties, &[(recipient, event(first, a)), (sender, event(second, b))]);
            assert_eq!(both(Act::Done, Act::Withdraw), Work::Done);
            assert_eq!(both(Act::Decline, Act::Withdraw), Work::Withdrawn);
            assert_eq!(both(Act::Accept, Act::Withdraw), Work::Withdrawn);
            assert_eq!(both(Act::Blocked, Act::Question), Work::Blocked);
        }
        let resumed = [(recipient, event(3, Act::Accept)), (recipient, event(2, Act::Blocked))];
        assert_eq!(fold(parties, &resumed), Work::InProgress);
    }

    #[test]
    fn only_the_right_party_changes_the_state() {
        let (parties, third) = people();
        for &act in Act::ALL {
            let wrong = if act == Act::Withdraw { parties.recipient } else { parties.sender };
            assert_eq!(
                fold(parties, &[(third, event(1, act)), (wrong, event(2, act))]),
                Work::Offered
            );
            assert!(!parties.allow(third, act));
        }
    }

    #[test]
    fn both_sides_agree_under_any_order_repetition_and_delay() {
        let (parties, _) = people();
        let authors = [parties.sender, parties.recipient];
        let mut random = fastrand::Rng::with_seed(4);
        let mut reached = std::collections::BTreeSet::new();
        for _ in 0..2000 {
            let mut sides: [Vec<(Address, Event)>; 2] = Default::default();
            let mut in_flight = Vec::new();
            for _ in 0..random.usize(0..10) {
                let side = random.usize(..2);
                let counter =
                    sides[side].iter().map(|(_, event)| event.counter).max().unwrap_or(0) + 1;
                let made =
                    (authors[side], event(counter, Act::ALL[random.usize(..Act::ALL.len())]));
                in_flight.extend(std::iter::repeat_n((1 - side, made.clone()), random.usize(1..4)));
                sides[side].push(made);
                random.shuffle(&mut in_flight);
                for (side, arrived) in in_flight.split_off(random.usize(..=in_flight.len())) {
                    sides[side].push(arrived);
                }
            }
            for (side, arrived) in in_flight {
                sides[side].push(arrived);
            }
            assert_eq!(fold(parties, &sides[0]), fold(parties, &sides[1]), "{sides:?}");
            reached.insert(fold(parties, &sides[0]));
        }
        assert_eq!(reached.len(), Work::ALL.len());
    }
}

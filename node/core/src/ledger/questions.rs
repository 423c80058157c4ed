//! The questions of a thread: their numbers, their answers, and which are open.

use std::collections::{HashMap, HashSet};

use hnode_keys::Address;
use hnode_protocol::{HandoffId, Who, thread::Act};

use super::{events::Entry, handoffs::Handoff};

/// One thread, as one of its parties sees it. Questions are numbered in the order given, which for
/// a person is that of arrival: one that comes late must not take the number of one that was shown.
pub(crate) struct Questions<'a> {
    me: Address,
    /// In a handoff to oneself, one's own questions are to be answered too.
    both_sides: bool,
    /// Once an offer of ours is taken, only this recipient's questions are open.
    taker: Option<Address>,
    thread: &'a [Entry],
}

impl<'a> Questions<'a> {
    pub fn of(me: Address, handoff: &Handoff, thread: &'a [Entry]) -> Self {
        let taker = handoff.to.address().filter(|_| handoff.is_our_offer());
        Self { me, both_sides: handoff.inbound && handoff.outbound, taker, thread }
    }

    /// The number of each question, and for each answer that of its question, by the event's id. An
    /// answer that could be to either of two questions is to neither.
    pub fn numbers(&self) -> HashMap<HandoffId, usize> {
        let mut by_counter = HashMap::<_, Vec<_>>::new();
        let mut numbers = HashMap::new();
        for (number, question) in self.numbered() {
            by_counter.entry(question.event.counter).or_default().push((number, &question.author));
            numbers.insert(question.id, number);
        }
        for answer in self.thread.iter().filter(|entry| entry.event.act == Act::Answer) {
            let asked = answer.event.answers.and_then(|counter| by_counter.get(&counter));
            let to_its_author = |(_, by): &&(_, &Who)| match answer.to {
                Some(to) => **by == to,
                None => (**by == self.me) != (answer.author == self.me) || self.both_sides,
            };
            let mut meant = asked.into_iter().flatten().filter(to_its_author);
            if let (Some((number, _)), None) = (meant.next(), meant.next()) {
                numbers.insert(answer.id, *number);
            }
        }
        numbers
    }

    /// Whether the author of `asked` has asked twice under its counter, as an earlier release does after
    /// a restore. It then knows only one of the two, and we cannot tell which.
    pub fn is_ambiguous(&self, asked: &Entry) -> bool {
        let is_alike =
            |it: &Entry| it.event.counter == asked.event.counter && it.author == asked.author;
        self.put_to_us().filter(|(_, question)| is_alike(question)).count() > 1
    }

    /// The questions that were put to us, oldest first, each with its number.
    pub fn put_to_us(&self) -> impl Iterator<Item = (usize, &'a Entry)> {
        self.numbered().filter(|(_, question)| self.both_sides || question.author != self.me)
    }

    /// Those of them that we have not answered.
    pub fn unanswered(&self) -> impl Iterator<Item = (usize, &'a Entry)> {
        let ours = self.thread.iter().filter(|entry| entry.author == self.me);
        let answered: HashSet<_> = ours.filter_map(|it| Some((it.event.answers?, it.to))).collect();
        self.put_to_us().filter(move |(_, Entry { author, event, .. })| {
            [None, author.address()].iter().all(|to| !answered.contains(&(event.counter, *to)))
        })
    }

    /// Those of them that wait for an answer.
    pub fn open(&self) -> impl Iterator<Item = (usize, &'a Entry)> {
        let taker = self.taker;
        self.unanswered().filter(move |(_, it)| taker.is_none_or(|taker| it.author == taker))
    }

    /// Our own question, if it is the thread's last word.
    pub fn just_asked(&self) -> Option<&'a Entry> {
        self.thread.last().filter(|last| last.author == self.me && last.event.act == Act::Question)
    }

    fn numbered(&self) -> impl Iterator<Item = (usize, &'a Entry)> + use<'a> {
        (1..).zip(self.thread.iter().filter(|entry| entry.event.act == Act::Question))
    }
}

#[cfg(test)]
mod tests {
    use hnode_keys::Identity;
    use hnode_protocol::{MessageId, thread::Event};

    use super::*;

    #[test]
    fn a_question_is_open_until_the_side_that_it_was_put_to_answers() {
        let [us, them] = [1, 2].map(|seed| Identity::from_seed(&[seed; 32]).address());
        let entry = |(author, counter, answers): (Address, _, Option<_>)| {
            let (id, act) = (
                HandoffId::of(author, MessageId::random()),
                answers.map_or(Act::Question, |_| Act::Answer),
            );
            let event = Event { handoff: id, counter, act, text: "?".into(), answers };
            Entry { id, author: author.into(), to: None, event, parts: Vec::new(), time: 0 }
        };
        // Both sides ask at once, so their first questions share a counter.
        let thread =
            [(us, 1, None), (them, 1, None), (them, 2, None), (them, 3, Some(1)), (us, 4, Some(2))]
                .map(entry);
        let open = |both_sides| {
            let questions = Questions { me: us, both_sides, taker: None, thread: &thread };
            questions.open().map(|(number, _)| number).collect::<Vec<_>>()
        };
        assert_eq!((open(false), open(true)), (vec![2], vec![1, 2]));
        let questions = Questions { me: us, both_sides: false, taker: None, thread: &thread };
        assert_eq!(
            thread.each_ref().map(|entry| questions.numbers().get(&entry.id).copied()),
            [1, 2, 3, 1, 3].map(Some)
        );
    }
}

//! Who may do what to a task on the list that a person shares with their agents.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::thread::Work;

/// The longest name of an agent, in characters.
const MAX_NAME: usize = 48;

/// The person, or one of their agents.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Actor(String);

/// Where a task stands, and with whom.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assignment {
    /// Its status. `InProgress` is a claim by `to`.
    pub work: Work,
    /// Who has it. With nobody, any agent may take it.
    pub to: Option<Actor>,
    /// Who handed it over last, or else who added it.
    pub by: Actor,
    /// For each agent that another agent handed it to, that other. So it finds its way back along
    /// a chain, and an agent that merely took it gains no right to close it.
    owed: BTreeMap<Actor, Actor>,
}

/// Why the list refuses something.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TaskError {
    /// The name is empty, too long, or holds something other than a word.
    #[error("an agent's name is 1 to {MAX_NAME} letters, digits, spaces, '.', '_' or '-'")]
    BadName,
    /// The name means somebody else.
    #[error("an agent cannot be called \"person\" or \"me\"")]
    ReservedName,
    /// Somebody else has claimed the task.
    #[error("{0} holds this task; only the person can release that claim")]
    Held(Actor),
    /// An agent tried to close a task that no other agent handed to it.
    #[error(
        "an agent may set done only on a task that another agent handed to it; use need_review"
    )]
    NotHanded,
    /// An agent tried what is the person's to do.
    #[error("only the person can rename, reschedule, release, drop or delete a task")]
    PersonOnly,
}

impl Actor {
    const PERSON: &str = "person";

    /// The node's owner.
    pub fn person() -> Actor {
        Actor(Self::PERSON.to_owned())
    }

    /// An agent. Letter case does not matter, and a space is a dash.
    pub fn agent(name: &str) -> Result<Actor, TaskError> {
        let name = name.split_whitespace().collect::<Vec<_>>().join("-").to_lowercase();
        let word = name.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
        match name.as_str() {
            Self::PERSON | "me" => Err(TaskError::ReservedName),
            _ if word && (1..=MAX_NAME).contains(&name.chars().count()) => Ok(Actor(name)),
            _ => Err(TaskError::BadName),
        }
    }

    /// Whom this actor means by `name`: "me", "person" or an agent.
    pub fn means(&self, name: &str) -> Result<Actor, TaskError> {
        match name.trim().to_lowercase().as_str() {
            "me" => Ok(self.clone()),
            Self::PERSON => Ok(Actor::person()),
            _ => Actor::agent(name),
        }
    }

    /// Whether this is the node's owner.
    pub fn is_person(&self) -> bool {
        self.0 == Self::PERSON
    }

    /// Refuses an agent.
    pub fn must_be_person(&self) -> Result<(), TaskError> {
        if self.is_person() { Ok(()) } else { Err(TaskError::PersonOnly) }
    }

    /// The name.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl Assignment {
    /// A task that `by` has just added.
    pub fn new(by: &Actor, to: Option<&Actor>) -> Assignment {
        let mut new =
            Assignment { work: Work::Offered, to: None, by: by.clone(), owed: BTreeMap::new() };
        if let Some(to) = to {
            new.hand(by, to);
        }
        new
    }

    /// Who has claimed the task.
    pub fn holder(&self) -> Option<&Actor> {
        self.to.as_ref().filter(|_| self.work == Work::InProgress)
    }

    /// Whether this update by `actor` sends the task back to the agent that handed it over.
    pub fn returns(&self, actor: &Actor, work: Work) -> bool {
        matches!(work, Work::NeedReview | Work::Blocked) && self.owed_by(actor).is_some()
    }

    /// The task after `actor` sets `work` and perhaps passes it to `pass_to`.
    pub fn after(
        &self,
        actor: &Actor,
        work: Work,
        pass_to: Option<&Actor>,
    ) -> Result<Assignment, TaskError> {
        if let Some(holder) = self.holder().filter(|holder| *holder != actor)
            && (!actor.is_person() || (work == Work::InProgress && pass_to.is_none()))
        {
            return Err(TaskError::Held(holder.clone()));
        }
        let owed_to = self.owed_by(actor);
        let mut next = Assignment { work, ..self.clone() };
        match (work, owed_to, pass_to) {
            (Work::Declined | Work::Withdrawn, ..) if !actor.is_person() => {
                return Err(TaskError::PersonOnly);
            }
            (Work::Done, None, _) if !actor.is_person() => return Err(TaskError::NotHanded),
            (Work::NeedReview | Work::Blocked, Some(giver), _) => {
                next.owed.remove(actor);
                (next.to, next.by) = (Some(giver.clone()), giver.clone());
            }
            (_, _, Some(to)) => {
                next.hand(actor, to);
                // Nobody claims for another.
                if work == Work::InProgress && to != actor {
                    next.work = Work::Offered;
                }
            }
            (Work::InProgress, _, None) => next.to = Some(actor.clone()),
            (_, _, None) => {}
        }
        Ok(next)
    }

    fn owed_by(&self, actor: &Actor) -> Option<&Actor> {
        self.owed.get(actor).filter(|_| self.to.as_ref() == Some(actor))
    }

    fn hand(&mut self, by: &Actor, to: &Actor) {
        self.to = Some(to.clone());
        if by.is_person() {
            self.owed.clear();
        } else if by == to {
            return;
        } else if !to.is_person() {
            self.owed.insert(to.clone(), by.clone());
        }
        self.by = by.clone();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Work::{Blocked, Declined, Done, InProgress, NeedReview, Offered, Withdrawn};

    fn cast() -> [Actor; 4] {
        ["person", "a", "b", "c"].map(|name| Actor::person().means(name).unwrap())
    }

    fn summary(task: &Assignment) -> (Work, &str, &str) {
        (task.work, task.to.as_ref().map_or("", Actor::as_str), task.by.as_str())
    }

    #[test]
    fn me_is_the_caller_and_no_agent_is_the_person() {
        let [person, a, ..] = cast();
        assert_eq!(a.means(" Me"), Ok(a.clone()));
        assert_eq!(a.means("Person"), Ok(person));
        assert_eq!(Actor::agent(" Claude  Code").unwrap().as_str(), "claude-code");
        assert_eq!(Actor::agent("PERSON"), Err(TaskError::ReservedName));
        assert!(Actor::agent(&"长".repeat(MAX_NAME)).is_ok());
        for bad in ["", "a@b", "\x1b[2J", &"x".repeat(MAX_NAME + 1)] {
            assert_eq!(Actor::agent(bad), Err(TaskError::BadName));
        }
    }

    #[test]
    fn a_claim_keeps_other_agents_out_until_it_is_released() {
        let [person, a, b, _] = cast();
        let held = Assignment::new(&person, None).after(&a, InProgress, None).unwrap();
        assert_eq!(held.holder(), Some(&a));
        for &work in Work::ALL {
            for pass_to in [None, Some(&b)] {
                assert_eq!(held.after(&b, work, pass_to), Err(TaskError::Held(a.clone())));
            }
        }
        assert_eq!(held.after(&a, InProgress, None).as_ref(), Ok(&held));
        for releaser in [&person, &a] {
            let released = held.after(releaser, Offered, None).unwrap();
            assert_eq!(released.after(&b, InProgress, None).unwrap().holder(), Some(&b));
        }
    }

    #[test]
    fn done_needs_a_task_that_another_agent_handed_over() {
        let [person, a, b, c] = cast();
        let taken = |task: Assignment| task.after(&a, InProgress, Some(&a)).unwrap();
        for task in [
            Assignment::new(&person, Some(&a)),
            Assignment::new(&a, Some(&a)),
            Assignment::new(&b, Some(&c)),
            taken(Assignment::new(&b, Some(&c))),
            taken(Assignment::new(&b, None)),
            Assignment::new(&b, Some(&a)).after(&person, Offered, Some(&a)).unwrap(),
        ] {
            assert_eq!(task.after(&a, Done, None), Err(TaskError::NotHanded), "{task:?}");
            assert_eq!(task.after(&a, NeedReview, None).unwrap().work, NeedReview);
        }
        assert_eq!(taken(Assignment::new(&b, Some(&a))).after(&a, Done, None).unwrap().work, Done);
    }

    #[test]
    fn a_report_on_a_handed_task_always_goes_back() {
        let [_, a, b, c] = cast();
        for work in [NeedReview, Blocked] {
            for pass_to in [None, Some(&c)] {
                let back = Assignment::new(&a, Some(&b)).after(&b, work, pass_to).unwrap();
                assert_eq!(summary(&back), (work, "a", "a"));
            }
        }
    }

    #[test]
    fn a_persons_task_that_was_passed_on_comes_back_along_the_chain() {
        let [person, a, b, c] = cast();
        let task = Assignment::new(&person, Some(&a)).after(&a, Blocked, Some(&b)).unwrap();
        assert_eq!(summary(&task), (Blocked, "b", "a"));
        let task = task.after(&b, InProgress, Some(&c)).unwrap();
        assert_eq!(summary(&task), (Offered, "c", "b"));
        let task = task.after(&c, NeedReview, None).unwrap().after(&b, NeedReview, None).unwrap();
        assert_eq!(summary(&task), (NeedReview, "a", "a"));
        assert_eq!(task.after(&a, Done, None), Err(TaskError::NotHanded));
    }

    #[test]
    fn the_person_ticks_off_or_drops_and_a_later_update_reopens() {
        let [person, a, ..] = cast();
        let held = Assignment::new(&person, None).after(&a, InProgress, None).unwrap();
        let ticked = held.after(&person, Done, None).unwrap();
        assert_eq!(ticked.after(&a, Blocked, None).unwrap().work, Blocked);
        for work in [Declined, Withdrawn] {
            assert_eq!(held.after(&a, work, None), Err(TaskError::PersonOnly));
            assert_eq!(held.after(&person, work, None).unwrap().work, work);
        }
    }
}

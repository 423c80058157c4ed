//! Whom a name in the task list stands for: the person, an agent here, or somebody elsewhere.

use hnode_protocol::{Who, task::Actor};

use super::{Tasks, rows::TaskRows};
use crate::{
    error::{Error, PeopleError, Result, Warning},
    handoffs::drafts::{Audience, Drafts},
    os::blocking::Blocking,
    people::Names,
};

/// Whom a name stands for.
pub(super) enum Party {
    Here(Actor),
    Elsewhere(Audience),
}

impl Tasks {
    pub(super) async fn party(&self, actor: &Actor, name: Option<&str>) -> Result<Option<Party>> {
        let Some(name) = name.filter(|name| !name.trim().is_empty()) else { return Ok(None) };
        let asked = (actor.clone(), name.to_owned());
        if let Some(known) = self.blocking(move |tasks| tasks.known(&asked.0, &asked.1)).await? {
            return Ok(Some(Party::Here(known)));
        }
        Ok(Some(match Drafts::of(&self.courier).audience(name).await {
            Err(Error::People(
                PeopleError::UnknownName(_)
                | PeopleError::UnknownInTeam(_)
                | PeopleError::Mistyped { .. },
            )) if !names_several(name) => Party::Here(actor.means(name)?),
            who => Party::Elsewhere(who?),
        }))
    }

    /// A known agent outranks a contact of the same name, since nothing then leaves the machine.
    fn known(&self, actor: &Actor, name: &str) -> Result<Option<Actor>> {
        let Ok(named) = actor.means(name) else { return Ok(None) };
        Ok((named == *actor || self.knows(&named)?).then_some(named))
    }

    pub(super) fn knows(&self, actor: &Actor) -> Result<bool> {
        Ok(actor.is_person()
            || self.store.read(|db| db.task_agents())?.iter().any(|name| name == actor.as_str()))
    }

    /// A misspelt name would otherwise make a list that nobody reads.
    pub(super) fn if_unknown(&self, actor: &Actor, to: Option<&Actor>) -> Result<Vec<Warning>> {
        let Some(to) = to else { return Ok(Vec::new()) };
        let new = to != actor && !self.knows(to)?;
        Ok(Vec::from_iter(new.then(|| {
            Warning::Note(format!(
                "\"{to}\" is no contact, and no agent of that name has used this list yet"
            ))
        })))
    }

    /// A name as the rows spell it: an agent's, or a contact's address. A roster's name stands for
    /// itself, as in an offer that nobody has taken, and then for each of its addresses.
    pub(super) fn filter_keys(&self, actor: &Actor, name: Option<&str>) -> Result<Vec<String>> {
        let Some(name) = name.filter(|name| !name.trim().is_empty()) else { return Ok(Vec::new()) };
        if let Some(known) = self.known(actor, name)? {
            return Ok(vec![known.to_string()]);
        }
        let who: Who = name.parse()?;
        self.store.read(|db| {
            let (key, listed) = match (db.named(&who)?, &who) {
                (Some(saved), _) => (saved.to_string(), Vec::new()),
                (None, Who::Name(text)) => match db.listed_under(text)? {
                    none if none.is_empty() && !names_several(name) => {
                        (actor.means(name)?.to_string(), none)
                    }
                    listed => (text.clone(), listed),
                },
                _ => (who.address().map_or(who.to_string(), |it| it.to_string()), Vec::new()),
            };
            Ok([key].into_iter().chain(listed.iter().map(ToString::to_string)).collect())
        })
    }
}

/// Whether `name` has the form of a list or a team, which no agent's has.
fn names_several(name: &str) -> bool {
    name.contains([',', ':'])
}

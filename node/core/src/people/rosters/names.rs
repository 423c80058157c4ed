//! What the names in rosters stand for: `team:TEAM`, `[TEAM/]PERSON[/MACHINE]` and `[me/]MACHINE`.

use std::collections::{BTreeMap, BTreeSet};

use extend::ext;
use hnode_keys::Address;
use hnode_protocol::{
    Who,
    roster::{Kind, name},
    trust::Standing,
};
use strsim::osa_distance;

use super::the_team;
use crate::{
    delivery::{Listed, RosterRows},
    error::{PeopleError, Result, TeamError},
    people::Names,
    store::Db,
    text::line,
    trust::{InviteRows, Standings},
};

/// Choices that a refusal spells out.
const SPELT: usize = 8;

#[ext(pub(crate), name = ListedNames)]
impl Db<'_> {
    /// The machines that `text` names, or none if no roster has that name. This machine is among
    /// them only if it is the only one, and so is a blocked one.
    fn listed_as(&self, text: &str) -> Result<Vec<Listed>> {
        let (me, mut listed) = (self.address(), self.listed()?);
        let own: Vec<_> = listed.iter().filter(|it| it.address == me).cloned().collect();
        let is_own = |it: &Listed| {
            own.iter().any(|own| (own.roster, &own.person) == (it.roster, &it.person))
        };
        let team =
            text.strip_prefix("team:").map(|title| the_team(self, Some(title))).transpose()?;
        if let Some(team) = &team {
            listed.retain(|it| it.roster == team.version.roster && !is_own(it));
        } else {
            let Some(path) = text.split('/').map(name).collect::<Option<Vec<_>>>() else {
                return Ok(Vec::new());
            };
            listed.retain(|it| it.answers_to(&path));
            // A machine is often called after its owner, who is then the one meant.
            if listed.iter().any(|it| it.kind == Kind::Team && is_own(it)) {
                listed.retain(|it| it.kind == Kind::Team);
            }
            listed = agreed(text, listed)?;
            let mut awaited = self.joined(Kind::Team)?.into_iter().filter(|team| team.pending);
            if let Some(team) = awaited.next().filter(|_| listed.is_empty()) {
                return Err(TeamError::NotYet { name: line(text), team: team.title }.into());
            }
        }
        let mut others = Vec::new();
        for it in listed.iter().filter(|it| it.address != me) {
            others.extend((self.standing(it.address)? != Standing::Blocked).then(|| it.clone()));
        }
        match team {
            Some(team) if others.is_empty() => match self.invited_to(team.version.roster)? {
                none if none.is_empty() => Err(TeamError::Alone(team.title).into()),
                invited => Err(TeamError::NotJoined { team: team.title, invited }.into()),
            },
            None if others.is_empty() => Ok(listed),
            _ => Ok(others),
        }
    }

    /// The refusal of a name that is neither saved nor listed.
    fn unknown<T>(&self, name: Who) -> Result<T> {
        let typed = name.to_string();
        // Among the shortest names, each is one slip away from every other.
        let is_near = |it: &str| typed.chars().count() > 2 && osa_distance(it, &typed) <= 1;
        let teams = self.joined(Kind::Team)?;
        let team =
            teams.iter().find(|it| is_near(&it.title)).map(|it| format!("team:{}", it.title));
        let saved = self.names()?.into_iter().map(|(name, _)| name);
        let mut people = saved.chain(self.listed()?.into_iter().map(|it| it.person));
        if let Some(meant) = team.or_else(|| people.find(|it| *it != typed && is_near(it))) {
            return Err(
                PeopleError::Mistyped { name: typed, meant, in_team: !teams.is_empty() }.into()
            );
        }
        Err(match teams.is_empty() {
            true => PeopleError::UnknownName(name).into(),
            false => PeopleError::UnknownInTeam(name).into(),
        })
    }

    /// The one machine that `text` names, if a roster has that name.
    fn one_listed_as(&self, text: &str) -> Result<Option<Address>> {
        let listed = self.listed_as(text)?;
        if listed.len() < 2 {
            return Ok(listed.first().map(|it| it.address));
        }
        let choices = listed.iter().take(SPELT).map(Listed::path).collect();
        Err(TeamError::Several { name: text.into(), choices }.into())
    }
}

/// The machines on which all the people agree who answer to one name. So an admin of one team cannot
/// draw off what is meant for a member of another.
fn agreed(text: &str, mut listed: Vec<Listed>) -> Result<Vec<Listed>> {
    let mut people = BTreeMap::<_, BTreeSet<_>>::new();
    for it in &listed {
        people.entry((it.roster, it.person.clone())).or_default().insert(it.address);
    }
    let choices: BTreeSet<_> = listed.iter().map(Listed::path).collect();
    let mut seen = BTreeSet::new();
    listed.retain(|it| {
        people.values().all(|all| all.contains(&it.address)) && seen.insert(it.address)
    });
    match listed.is_empty() && !people.is_empty() {
        true => {
            Err(TeamError::Ambiguous { name: text.into(), choices: Vec::from_iter(choices) }.into())
        }
        false => Ok(listed),
    }
}

//! Teams, and the owner's linked machines.

use std::time::Duration;

use hnode_core::{
    error::PeopleError,
    people::{Enrolled, JoinCode, Machines, Team, Warned},
};
use hnode_keys::Address;

use crate::{Result, advice};

/// What an operation gave, and what went wrong beside it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Outcome<T> {
    /// The result.
    pub value: T,
    /// For the owner, such as a relay that is out of reach.
    pub warnings: Vec<String>,
}

/// The teams that a node is in. Where a method takes a team's name, `None` is the only team.
#[derive(Clone)]
pub struct Teams(hnode_core::people::Teams);

/// The owner's linked machines.
#[derive(Clone)]
pub struct Devices(hnode_core::people::Devices);

impl super::Node {
    /// This node's teams.
    pub fn teams(&self) -> Teams {
        Teams(self.0.teams())
    }

    /// The machines that this one is linked to.
    pub fn devices(&self) -> Devices {
        Devices(self.0.devices())
    }

    /// Uses a code from [`Teams::invite`] or [`Devices::add`]. This node is listed once the code's
    /// maker has read its mail.
    pub async fn join(&self, code: &str) -> Result<Outcome<Enrolled>> {
        let code = code.parse().map_err(PeopleError::BadInvite);
        told(self.0.people().enrol(code.map_err(hnode_core::error::Error::from)?).await)
    }
}

impl Teams {
    /// Starts a team. Its first admin is the owner, under the name `own`, or else the node's.
    pub async fn create(&self, name: &str, own: Option<&str>) -> Result<Outcome<Team>> {
        told(self.0.create(name, own).await)
    }

    /// Makes a code for each of `people`, which works once within `life`.
    pub async fn invite(
        &self,
        team: Option<&str>,
        people: &[&str],
        life: Duration,
    ) -> Result<Outcome<Vec<JoinCode>>> {
        let people: Vec<_> = people.iter().map(ToString::to_string).collect();
        told(self.0.invite(team, &people, life.as_secs()).await)
    }

    /// Every team, as of the last [`sync`](super::Node::sync).
    pub fn list(&self) -> Result<Vec<Team>> {
        Ok(self.0.list(None)?)
    }

    /// Removes a person, or one machine given as an address or as `PERSON/MACHINE`. Unless
    /// `keep_mailbox` is set, a mailbox that this node's code made for them is deleted once they
    /// have read the update, or in a day.
    pub async fn remove(
        &self,
        team: Option<&str>,
        who: &str,
        keep_mailbox: bool,
    ) -> Result<Outcome<Team>> {
        told(self.0.remove(team, who, keep_mailbox).await)
    }

    /// Makes a person an admin, junior to those who are.
    pub async fn admin(&self, team: Option<&str>, who: &str) -> Result<Outcome<Team>> {
        told(self.0.admin(team, who).await)
    }

    /// Takes this machine out of a team, with the owner's that joined after it.
    pub async fn leave(&self, team: Option<&str>) -> Result<Outcome<Team>> {
        told(self.0.leave(team).await)
    }

    /// Makes contacts of those of `addresses` that are guests in `team`, and returns them. Show them
    /// to your user first: an admin chose them.
    pub fn trust(&self, team: &str, addresses: &[Address]) -> Result<Vec<Address>> {
        Ok(self.0.trust(team, addresses.into())?)
    }
}

impl Devices {
    /// Makes a code that links one more machine, to be called `name`, and works once within `life`.
    pub async fn add(&self, name: Option<&str>, life: Duration) -> Result<Outcome<JoinCode>> {
        told(self.0.add(name, life.as_secs()).await)
    }

    /// The machines, as of the last [`sync`](super::Node::sync).
    pub fn list(&self) -> Result<Machines> {
        Ok(self.0.list()?)
    }

    /// Unlinks a machine, and takes it out of the owner's teams where this one may.
    pub async fn remove(&self, who: &str, keep_mailbox: bool) -> Result<Outcome<Machines>> {
        told(self.0.remove(who, keep_mailbox).await)
    }
}

fn told<T>(done: hnode_core::error::Result<Warned<T>>) -> Result<Outcome<T>> {
    let (value, warnings) = done?;
    Ok(Outcome { value, warnings: advice::warnings(&warnings) })
}

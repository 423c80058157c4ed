//! The people that the owner deals with: their names and standings, and the invites, grants and
//! proofs that go with those.

mod find;
mod grants;
mod invites;
mod names;
mod proofs;
mod recipients;
mod rosters;
mod standings;

use hnode_protocol::{Host, Who};

use self::rosters::ListedNames;
use crate::{
    delivery::{Peers, handle},
    error::{PeopleError, Result},
};

pub use self::{
    find::{FoundIn, Match},
    grants::Grants,
    invites::{Invites, Joined},
    names::Person,
    proofs::Proofs,
    rosters::{Devices, Enrolled, JoinCode, Machine, Machines, Team, Teammate, Teams, Warned},
    standings::{StandingSet, TrustRequest},
};
pub(crate) use self::{grants::check_length, names::Names};

handle! {
    /// Saved names and standings.
    People
}

impl People {
    /// Saves `name` for `who`, and where its node listens. This gives it no standing. Also returns
    /// whom else the name stood for until now.
    pub async fn contact(
        &self,
        name: &str,
        who: &str,
        direct: Option<Host>,
    ) -> Result<(Person, Option<Who>)> {
        let name = name.parse().ok().filter(|name| matches!(name, Who::Name(_)));
        let (name, who) = (name.ok_or(PeopleError::BadName)?, self.resolve(who).await?);
        let saved = self.store.write_async(move |db| {
            match who.address() {
                Some(address) => db.set_routes(address, None, direct.as_ref())?,
                None if direct.is_some() => return Err(PeopleError::DirectToMail.into()),
                None => {}
            }
            let before = db.named(&name)?.filter(|before| *before != who);
            db.set_name(&name, &who)?;
            Ok((db.person(&who)?, before))
        });
        saved.await
    }

    /// Forgets a saved name. The standing of its address stays.
    pub fn forget(&self, name: &str) -> Result<()> {
        let name = name.parse()?;
        let known = self.store.write(|db| db.remove_name(&name))?;
        if known { Ok(()) } else { Err(PeopleError::UnknownName(name).into()) }
    }

    /// Saved names, newest first.
    pub fn contacts(&self) -> Result<Vec<Person>> {
        self.store.read(|db| {
            let named = |(name, who)| Ok(Person { name: Some(name), ..db.person(&who)? });
            db.names()?.into_iter().map(named).collect()
        })
    }

    /// What this node knows of `who`.
    pub fn person(&self, who: impl Into<Who>) -> Result<Person> {
        self.store.read(|db| db.person(&who.into()))
    }
}

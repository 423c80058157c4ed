//! The owner's decisions about who is let in, and who is asking to be.

use hnode_keys::Address;
use hnode_protocol::{Who, trust::Standing};
use serde::Serialize;

use super::{ListedNames, Names, People, Person};
use crate::{
    delivery::{Admission, Peers, Pick},
    error::{Error, PeopleError, Result, TeamError, Warning},
    ledger::Handoffs,
    listing::Listing,
    os::blocking::Blocking,
    trust::{Knock, LogEntry, Standings, TrustLog},
};

/// A stranger who wants in. What it sent is shown to nobody until it is admitted.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct TrustRequest {
    /// Its key.
    pub address: Address,
    /// The name on its card, which is only its own claim.
    pub claims: Option<String>,
    /// How many of its handoffs are held.
    pub held: usize,
    /// When it last asked.
    pub time: u64,
    /// What it did then, unless an earlier release noted it.
    #[serde(skip)]
    pub by: Option<Knock>,
}

/// What a change of standing did.
#[derive(Debug, Serialize)]
pub struct StandingSet {
    pub address: Address,
    pub standing: Standing,
    /// How many held handoffs moved to the inbox.
    pub admitted: usize,
    /// What could not be told to a relay yet.
    #[serde(skip)]
    pub warnings: Vec<Warning>,
}

impl People {
    /// Sets the standing of `who`: a full address, or a name saved for one.
    pub async fn trust(&self, who: &str, standing: Standing) -> Result<StandingSet> {
        self.trust_from(who, None, standing).await
    }

    /// The same, if its standing is still what it `was` when the owner decided.
    pub async fn trust_from(
        &self,
        who: &str,
        was: Option<Standing>,
        standing: Standing,
    ) -> Result<StandingSet> {
        self.refresh(&[who]).await?;
        let who = who.to_owned();
        let set = self.blocking(move |people| {
            let (address, others) = people.meant(&who, standing)?;
            if address == people.store.address() && standing != Standing::Contact {
                return Err(PeopleError::OwnAddress.into());
            }
            let all: Vec<_> = others.into_iter().chain([address]).collect();
            let named = all.iter().map(Address::to_string).collect::<Vec<_>>().join(", ");
            people.store.consent(&format!("set the standing of {named} to {standing}"))?;
            let admitted = people.store.write(|db| {
                let now = db.decision(address)?;
                if was.is_some_and(|was| was != now) && now != standing {
                    return Err(PeopleError::StandingChanged { address, standing: now }.into());
                }
                if let (Who::Address(_, Some(relay)), true) =
                    (who.parse()?, standing > Standing::Stranger)
                {
                    db.set_routes(address, Some(&relay), None)?;
                }
                let set = |address| match standing {
                    Standing::Stranger => db.dismiss(address).map(|()| 0),
                    _ => db.set_standing(address, standing),
                };
                all.into_iter().map(set).sum::<Result<usize>>()
            });
            Ok((address, admitted?))
        });
        // What waits at the relay is judged by the new standing, so it is drained afterwards.
        let (address, admitted) = set.await?;
        Ok(StandingSet {
            address,
            standing,
            admitted,
            warnings: self.courier.sync(Pick::Due).await?,
        })
    }

    /// The address that `who` means. A person is let in one machine at a time, but shut out with
    /// all the others, which are returned too.
    fn meant(&self, who: &str, standing: Standing) -> Result<(Address, Vec<Address>)> {
        match self.full_address(who) {
            Err(Error::Team(TeamError::Several { name, .. }))
                if standing <= Standing::Stranger && !name.starts_with("team:") =>
            {
                let mut all: Vec<_> = self
                    .store
                    .read(|db| db.listed_as(&name))?
                    .iter()
                    .map(|it| it.address)
                    .collect();
                Ok((all.pop().ok_or(PeopleError::UnknownName(who.parse()?))?, all))
            }
            one => Ok((one?, Vec::new())),
        }
    }

    /// Everyone about whom the owner has decided.
    pub fn decided(&self) -> Result<Vec<Person>> {
        self.store.read(|db| {
            db.decided()?.into_iter().map(|address| db.person(&address.into())).collect()
        })
    }

    /// Strangers who want in, newest first.
    pub fn requests(&self) -> Result<Vec<TrustRequest>> {
        self.store.read(|db| {
            let request = |(address, time, by): (Address, u64, _)| {
                let (claims, held) =
                    (db.person(&address.into())?.claims, db.hidden_from(address)?.len());
                Ok(TrustRequest { address, claims, held, time, by })
            };
            db.requests()?.into_iter().map(request).collect()
        })
    }

    pub fn request_count(&self) -> Result<usize> {
        self.store.read(|db| db.request_count())
    }

    /// Every change of standing or of grants, and every EXEC attempt, newest first.
    pub fn log(&self, limit: usize) -> Result<Listing<LogEntry>> {
        self.store.read(|db| db.trust_log(limit))
    }
}

//! The people that the owner deals with: their names and standings, and the invites, grants and
//! proofs that go with those.

mod find;
mod grants;
mod invites;
mod names;
mod proofs;
mod recipients;
mod rosters;

use hnode_keys::Address;
use hnode_protocol::{Host, Who, trust::Standing};
use serde::Serialize;

use self::rosters::ListedNames;
use crate::{
    delivery::{Admission, Gate, Peers, Pick, Relays, handle, relay_error},
    error::{DeliveryError, Error, PeopleError, Result, TeamError, Warning},
    ledger::Handoffs,
    listing::Listing,
    os::blocking::Blocking,
    store::Db,
    trust::{Knock, LogEntry, Standings, TrustLog},
};

pub use self::{
    find::{FoundIn, Match},
    grants::Grants,
    invites::{Invites, Joined},
    names::Person,
    proofs::Proofs,
    rosters::{Devices, Enrolled, JoinCode, Machine, Machines, Team, Teammate, Teams, Warned},
};
pub(crate) use self::{grants::check_length, names::Names};

handle! {
    /// Saved names and standings.
    People
}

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
        self.store.read(|db| db.trust_log(limit)).map(|(items, total)| Listing { items, total })
    }

    /// The address that a decision about trust is for. A mailbox name is too short for that.
    pub fn full_address(&self, who: &str) -> Result<Address> {
        let who = self.saved_as(who)?;
        Ok(who.address().ok_or(PeopleError::ShortAddress(who))?)
    }

    /// What `who` says, or if it is a name, what that was saved for or is listed as.
    pub(crate) fn saved_as(&self, who: &str) -> Result<Who> {
        match who.parse()? {
            name @ Who::Name(_) => self.store.read(|db| match db.named(&name)? {
                Some(saved) => Ok(saved),
                None => match db.one_listed_as(&name.to_string())? {
                    Some(listed) => Ok(listed.into()),
                    None => db.unknown(name),
                },
            }),
            who => Ok(who),
        }
    }

    /// The relay that `who` names, if this node has never used it or been told of it.
    pub fn new_relay(&self, who: &str) -> Result<Option<Host>> {
        let (Who::Address(_, Some(host)) | Who::Mailbox(_, host)) = who.parse()? else {
            return Ok(None);
        };
        Ok((!self.store.read(|db| db.knows_relay(&host))?).then_some(host))
    }

    /// The bare address or mail address that `who` stands for. A relay given with it is saved.
    pub async fn resolve(&self, who: &str) -> Result<Who> {
        let who: Who = who.parse()?;
        let typed = who.clone();
        let saved = self.store.blocking(move |store| {
            // A mailbox's name goes to its relay, and a host's to whoever looks it up.
            if let Who::Mailbox(..) | Who::Address(_, Some(_)) = typed {
                Gate::new(store, &[])?.pass_text("the recipient", &typed.to_string())?;
            }
            store.read(|db| db.named(&typed))
        });
        let saved = saved.await?;
        let (address, relay) = match (who.clone(), saved) {
            (Who::Name(_), Some(saved)) => return Ok(saved),
            (Who::Name(name), None) => {
                self.refresh(&[&name]).await?;
                return self.blocking(move |people| people.saved_as(&name)).await;
            }
            (Who::Email(_) | Who::Address(_, None), _) => return Ok(who),
            (Who::Address(address, Some(relay)), _)
            | (Who::Mailbox(_, relay), Some(Who::Address(address, _))) => (address, relay),
            (Who::Mailbox(name, relay), _) => {
                let card = self.courier.connect(&relay).await?.named(name).await;
                let Some(card) = card.map_err(|error| relay_error(&relay, error))? else {
                    return Err(DeliveryError::NoMailboxNamed { relay, name }.into());
                };
                // Pinned, so that the relay cannot later give the name to someone else.
                let address = card.address;
                self.store
                    .write_async(move |db| db.learn(&card).and(db.set_name(&who, &address.into())))
                    .await?;
                (address, relay)
            }
        };
        let save = move |db: &Db| match db.standing(address)? {
            // Whatever was meant for it is about to be refused.
            Standing::Blocked => Ok(()),
            _ => db.set_routes(address, Some(&relay), None),
        };
        self.store.write_async(save).await?;
        Ok(address.into())
    }
}

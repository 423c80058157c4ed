//! Making a team, and changing who is in it.

use std::collections::BTreeSet;

use hnode_keys::Address;
use hnode_protocol::{
    Who,
    roster::{self, Change, Kind, Roster, RosterError},
    trust::Standing,
};
use serde::Serialize;

use super::{
    JoinCode, Machine, Warned, chain_of, changing, checked_name, codes::make_codes, joined_team,
    start_roster, the_team,
};
use crate::{
    delivery::{
        Admission, EVICTION_DELAY, Evictions, HeldRoster, Listed, Pick, RosterMail, RosterRows,
        Rosters, handle,
    },
    error::{Error, Result, TeamError},
    people::Names,
    store::Db,
    text,
    trust::Standings,
};

/// The room that one more person is given in a roster's chain.
const ENTRY_BYTES: usize = 1024;

handle! {
    /// The teams that this node is in. Where a method takes a team's name, `None` is the only team.
    Teams
}

/// A team, as this node knows it.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Team {
    /// Its name.
    pub team: String,
    /// The count of the changes to it.
    pub version: u64,
    /// Its people, in the order in which they came. There are none unless it lists this machine.
    pub members: Vec<Teammate>,
    /// This machine has asked to be listed, and is not yet.
    pub pending: bool,
    /// A member that has told of a newer version, which has not come.
    pub behind: Option<Address>,
    /// The members for whom our last change has not left this machine.
    pub untold: usize,
    /// The machines that the operation removed.
    pub removed: Vec<Address>,
}

/// One person in a team.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Teammate {
    /// The name that an admin gave them.
    pub name: String,
    /// One for each machine.
    pub addresses: Vec<Address>,
    /// Whether they may change the team.
    pub admin: bool,
    /// The same machines, with their names and standings.
    pub machines: Vec<Machine>,
}

impl Teams {
    /// Starts a team. Its first admin is the owner, under the name `own`, or else the node's.
    pub async fn create(&self, title: &str, own: Option<&str>) -> Result<Warned<Team>> {
        let title = checked_name(&self.courier, title).await?;
        let own = match own {
            Some(own) => Some(checked_name(&self.courier, own).await?),
            None => None,
        };
        let create = changing(&self.courier, format!("create the team {title}"), move |db| {
            let mut listings = db.listings(db.address())?.into_iter();
            let elsewhere = listings.find(|it| it.kind == Kind::Team).map(|it| it.person);
            let own = own.or(elsewhere).or(roster::name(&db.working_settings().name));
            start_roster(db, Kind::Team, &title, own.as_deref().unwrap_or("admin"))?;
            described(db, the_team(db, Some(&title))?)
        });
        create.await
    }

    /// Makes a code for each of `people`, which lasts `seconds`. It replaces any earlier code of
    /// ours for that name.
    pub async fn invite(
        &self,
        team: Option<&str>,
        people: &[String],
        seconds: u64,
    ) -> Result<Warned<Vec<JoinCode>>> {
        let (title, mut names) = (team.map(str::to_owned), Vec::new());
        for person in people {
            names.push(checked_name(&self.courier, person).await?);
        }
        self.courier.sync(Pick::Due).await?;
        let wanted = names.clone();
        let held = self.store.read_async(move |db| {
            let held = the_team(db, title.as_deref())?;
            let roster = chain_of(db, &held)?;
            if roster.member(db.address()).is_none_or(|own| own.admin.is_none()) {
                return Err(refusal(&held, &roster, "", RosterError::NotAdmin));
            }
            for (at, name) in wanted.iter().enumerate() {
                if roster.machines(name).next().is_some() || wanted[..at].contains(name) {
                    return Err(
                        TeamError::NameTaken { team: held.title, name: name.clone() }.into()
                    );
                }
            }
            let is_full = roster.members().len() + wanted.len() > roster::MAX_ADDRESSES
                || roster.as_bytes().len() + ENTRY_BYTES > roster::GROWING_BYTES;
            if is_full { Err(TeamError::Refused(RosterError::TooLarge).into()) } else { Ok(held) }
        });
        let held = held.await?;
        self.store
            .consent_async(format!("invite {} to {}", names.join(", "), held.label()))
            .await?;
        make_codes(&self.courier, held, names, String::new(), seconds).await
    }

    /// The team with this name, or else every team.
    pub fn list(&self, team: Option<&str>) -> Result<Vec<Team>> {
        self.store.read(|db| {
            let teams = match team {
                Some(_) => vec![joined_team(db, team)?],
                None => db.joined(Kind::Team)?,
            };
            teams.into_iter().map(|held| described(db, held)).collect()
        })
    }

    /// Removes a person, or one machine given as an address or as `PERSON/MACHINE`. Unless
    /// `keep_mailbox` is set, a mailbox that our code made for them is deleted once they have read
    /// this, or in a day.
    pub async fn remove(
        &self,
        team: Option<&str>,
        who: &str,
        keep_mailbox: bool,
    ) -> Result<Warned<Team>> {
        let (what, who) = (format!("remove {} from the team", text::line(who)), who.to_owned());
        let remove = self.change(team, what, move |db, held, roster| {
            let gone = machines(db, held, &who)?;
            gone.iter()
                .filter(|_| !keep_mailbox)
                .try_for_each(|it| db.evict_in(*it, EVICTION_DELAY))?;
            take_off(db, held, roster, &who, gone)
        });
        remove.await
    }

    /// The name of the team and the machines that `who` means in it, for a question. It refuses
    /// what this machine could not do: to remove them, or else to make them an admin.
    pub fn preview(
        &self,
        team: Option<&str>,
        who: &str,
        is_removal: bool,
    ) -> Result<(String, Vec<Address>)> {
        self.store.read(|db| {
            let held = the_team(db, team)?;
            let (mut roster, meant) = (chain_of(db, &held)?, machines(db, &held, who)?);
            let Some(&first) = meant.first().filter(|_| !is_removal) else {
                return sign_off(db, &held, &mut roster, who, &meant).map(|()| (held.title, meant));
            };
            match roster.sign(&db.me, Change::Admin(first)) {
                Ok(()) | Err(RosterError::Already) => Ok((held.title, meant)),
                Err(why) => Err(refusal(&held, &roster, who, why)),
            }
        })
    }

    /// Makes a person an admin, junior to those who are.
    pub async fn admin(&self, team: Option<&str>, who: &str) -> Result<Warned<Team>> {
        let (what, who) =
            (format!("make {} an admin of the team", text::line(who)), who.to_owned());
        let promote = self.change(team, what, move |db, held, roster| {
            for address in machines(db, held, &who)?.into_iter().take(1) {
                match roster.sign(&db.me, Change::Admin(address)) {
                    Ok(()) => db.publish(roster)?,
                    Err(RosterError::Already) => {}
                    Err(why) => return Err(refusal(held, roster, &who, why)),
                }
            }
            Ok(Vec::new())
        });
        promote.await
    }

    /// Takes this machine off, with the owner's that came after it. While it waits to be listed, it
    /// stops waiting.
    pub async fn leave(&self, team: Option<&str>) -> Result<Warned<Team>> {
        let title = team.map(str::to_owned);
        let leave = changing(&self.courier, "leave the team".into(), move |db| {
            let held = joined_team(db, title.as_deref())?;
            if held.pending {
                return db.leave_unlisted(held.version.roster).map(|()| (held, Vec::new()));
            }
            let mut roster = chain_of(db, &held)?;
            let (person, own) = leaving(db.address(), &roster);
            take_off(db, &held, &mut roster, &person, own).map(|removed| (held, removed))
        });
        self.report(leave.await?).await
    }

    /// Refuses what [`Teams::leave`] would, for before a question.
    pub fn check_leave(&self, team: Option<&str>) -> Result<()> {
        self.store.read(|db| {
            let held = joined_team(db, team)?;
            if held.pending {
                return Ok(());
            }
            let mut roster = chain_of(db, &held)?;
            let (person, own) = leaving(db.address(), &roster);
            sign_off(db, &held, &mut roster, &person, &own)
        })
    }

    /// The machines of a team that `trust` would make contacts: those that are guests.
    pub fn guests(&self, team: &str) -> Result<Vec<(String, Address)>> {
        let team = self.store.read(|db| described(db, the_team(db, Some(team))?))?;
        let guests = |person: &Teammate| {
            let guests = person.machines.iter().filter(|it| it.standing == Standing::Guest);
            guests.map(|it| (person.name.clone(), it.address)).collect::<Vec<_>>()
        };
        Ok(team.members.iter().flat_map(guests).collect())
    }

    /// Makes contacts of those of `shown` that are still guests in the team, and returns them. The
    /// owner has seen these addresses, and whoever is listed later stays a guest.
    pub fn trust(&self, team: &str, shown: Vec<Address>) -> Result<Vec<Address>> {
        let listed: Vec<_> = shown.iter().map(Address::to_string).collect();
        self.store.consent(&format!("make contacts of {}", listed.join(", ")))?;
        self.store.write(|db| {
            let id = the_team(db, Some(team))?.version.roster;
            let mut added = Vec::new();
            for address in shown {
                if db.lists(id, address)? && db.standing(address)? == Standing::Guest {
                    db.set_standing(address, Standing::Contact)?;
                    added.push(address);
                }
            }
            Ok(added)
        })
    }

    /// Does `work`, which returns whom it has removed, to a team that lists us.
    async fn change(
        &self,
        team: Option<&str>,
        what: String,
        work: impl FnOnce(&Db, &HeldRoster, &mut Roster) -> Result<Vec<Address>> + Send + 'static,
    ) -> Result<Warned<Team>> {
        let title = team.map(str::to_owned);
        let changed = changing(&self.courier, what, move |db| {
            let held = the_team(db, title.as_deref())?;
            work(db, &held, &mut chain_of(db, &held)?).map(|removed| (held, removed))
        });
        self.report(changed.await?).await
    }

    async fn report(
        &self,
        ((held, removed), warnings): Warned<(HeldRoster, Vec<Address>)>,
    ) -> Result<Warned<Team>> {
        let team = self.store.read_async(move |db| {
            let now = db
                .held_roster(held.version.roster)?
                .unwrap_or(HeldRoster { pending: false, ..held });
            Ok(Team { removed, ..described(db, now)? })
        });
        Ok((team.await?, warnings))
    }
}

fn described(db: &Db, held: HeldRoster) -> Result<Team> {
    let mut members: Vec<Teammate> = Vec::new();
    for listed in db.listed_in(held.version.roster)? {
        let (address, machine) = (listed.address, Machine::of(db, &listed)?);
        match members.iter_mut().find(|person| person.name == listed.person) {
            Some(person) => {
                person.addresses.push(address);
                person.machines.push(machine);
            }
            None => {
                let (name, admin, machines) = (listed.person, listed.admin, vec![machine]);
                members.push(Teammate { name, addresses: vec![address], admin, machines })
            }
        }
    }
    let HeldRoster { version, title: team, pending, behind, .. } = held;
    let (untold, removed) = (db.untold(version.roster)?.len(), Vec::new());
    Ok(Team { team, version: version.number, members, pending, behind, untold, removed })
}

/// The machines that `who` names in this team. Here the team's own names come first.
fn machines(db: &Db, held: &HeldRoster, who: &str) -> Result<Vec<Address>> {
    let listed = db.listed_in(held.version.roster)?;
    let picked = |picks: &dyn Fn(&Listed) -> bool| -> Vec<_> {
        listed.iter().filter(|it| picks(it)).map(|it| it.address).collect()
    };
    let path: Vec<_> = who.split('/').map(|it| roster::name(it).unwrap_or_default()).collect();
    let mut found = picked(&|it| it.answers_to(&path));
    if let (true, Ok(typed)) = (found.is_empty(), who.parse::<Who>()) {
        let address = db.address_of(&typed)?;
        found = picked(&|it| Some(it.address) == address);
    }
    match found.is_empty() {
        true => {
            Err(TeamError::NoSuchMember { team: held.title.clone(), name: text::line(who) }.into())
        }
        false => Ok(found),
    }
}

/// The owner's name in `roster`, and the machines that leave it with `me`.
fn leaving(me: Address, roster: &Roster) -> (String, Vec<Address>) {
    let person = roster.member(me).map(|own| own.entry.person.clone()).unwrap_or_default();
    let own = roster.machines(&person).map(|member| member.entry.address);
    let own = own.filter(|address| roster.may_remove(me, *address).is_ok()).collect();
    (person, own)
}

fn take_off(
    db: &Db,
    held: &HeldRoster,
    roster: &mut Roster,
    who: &str,
    gone: Vec<Address>,
) -> Result<Vec<Address>> {
    sign_off(db, held, roster, who, &gone)?;
    db.publish(roster).map(|()| gone)
}

/// Signs the removal of `gone` into `roster`, and stores nothing.
fn sign_off(
    db: &Db,
    held: &HeldRoster,
    roster: &mut Roster,
    who: &str,
    gone: &[Address],
) -> Result<()> {
    let has_admin = |roster: &Roster| roster.members().iter().any(|it| it.admin.is_some());
    let had_admin = has_admin(roster);
    roster
        .sign(&db.me, Change::Remove(gone.into()))
        .map_err(|why| refusal(held, roster, who, why))?;
    if had_admin && !has_admin(roster) && !roster.members().is_empty() {
        return Err(TeamError::LastAdmin(held.title.clone()).into());
    }
    Ok(())
}

/// `why` a change about `who` is refused, with the names that help.
fn refusal(held: &HeldRoster, roster: &Roster, who: &str, why: RosterError) -> Error {
    let team = held.title.clone();
    let admins = roster.members().iter().filter(|it| it.admin.is_some());
    let admins: BTreeSet<_> = admins.map(|it| it.entry.person.clone()).collect();
    match why {
        RosterError::NotAdmin => TeamError::NotAdmin { team, admins: Vec::from_iter(admins) },
        RosterError::NotSenior => TeamError::Senior { team, name: text::line(who) },
        why => TeamError::Refused(why),
    }
    .into()
}

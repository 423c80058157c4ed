//! Linking the owner's machines, and removing one.

use std::collections::BTreeSet;

use hnode_keys::Address;
use hnode_protocol::{
    Who,
    roster::{self, Change, Kind},
    trust::Standing,
};
use serde::Serialize;

use super::{JoinCode, Warned, chain_of, changing, checked_name, codes::make_codes, start_roster};
use crate::{
    delivery::{
        Admission, Evictions, HeldRoster, Listed, Pick, RosterMail, RosterRows, Rosters, handle,
    },
    error::{Result, TeamError},
    people::Names,
    store::{Columns, Db},
    text,
    trust::Standings,
};

/// The title of the roster, and its one person.
const ME: &str = "me";

handle! {
    /// The owner's linked machines.
    Devices
}

/// One machine in a team, or one of the owner's.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Machine {
    /// What it is called.
    pub name: String,
    /// Its key.
    pub address: Address,
    /// Its standing here.
    pub standing: Standing,
    /// Whether it is this one.
    pub this: bool,
}

/// The owner's machines, as this one knows them.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Machines {
    /// The most senior first. There are none until a code has been made or used.
    pub devices: Vec<Machine>,
    /// This machine has asked to be linked, and is not yet.
    pub pending: bool,
    /// The machines for which our last change has not left this one.
    pub untold: usize,
    /// The machine that the operation removed.
    pub removed: Option<Address>,
    /// The teams that still list that machine, since it is senior to this one there.
    pub still_in: Vec<String>,
}

impl Devices {
    /// Makes a code that links one more machine, and lasts `seconds`. `name` is what to call it.
    pub async fn add(&self, name: Option<&str>, seconds: u64) -> Result<Warned<JoinCode>> {
        let machine = match name {
            Some(name) => checked_name(&self.courier, name).await?,
            None => String::new(),
        };
        self.store
            .consent_async("make a code that links another machine to this one".into())
            .await?;
        self.courier.sync(Pick::Due).await?;
        let held = self.store.write_async(|db| {
            if own_roster(db)?.is_none() {
                start_roster(db, Kind::Devices, ME, ME)?;
            }
            let held = own_roster(db)?.ok_or(TeamError::LinkedAlready)?;
            match chain_of(db, &held)?.members().len() < roster::MAX_MACHINES {
                true => Ok(held),
                false => Err(TeamError::Refused(roster::RosterError::TooLarge).into()),
            }
        });
        let (mut codes, warnings) =
            make_codes(&self.courier, held.await?, vec![ME.into()], machine, seconds).await?;
        Ok((codes.pop().ok_or(TeamError::UsedCode)?, warnings))
    }

    pub fn list(&self) -> Result<Machines> {
        self.store.read(|db| described(db, own_roster(db)?))
    }

    /// Unlinks a machine, and takes it off each team where this one may. A senior machine cannot be
    /// removed, so this one then leaves it and the rest, and can link the rest anew.
    pub async fn remove(&self, who: &str, keep_mailbox: bool) -> Result<Warned<Machines>> {
        let (what, who) = (format!("remove your machine {}", text::line(who)), who.to_owned());
        let remove = changing(&self.courier, what, move |db| {
            let (me, gone) = (db.address(), machine(db, &who)?);
            let held = own_roster(db)?.ok_or(TeamError::NoSuchMachine(text::line(&who)))?;
            let mut roster = chain_of(db, &held)?;
            let is_senior = roster.may_remove(me, gone).is_err();
            db.change_roster(&mut roster, Change::Remove(vec![if is_senior { me } else { gone }]))?;
            if gone == me {
                return leave_teams(db).map(|()| (held, gone));
            }
            if !keep_mailbox {
                db.evict_in(gone, 0)?;
            }
            if db.standing(gone)? != Standing::Blocked {
                // No team that still lists it may leave it a guest here.
                db.dismiss(gone)?;
            }
            Ok((held, gone))
        });
        let ((held, gone), warnings) = remove.await?;
        let machines = self.store.read_async(move |db| {
            let still_in = db.listings(gone)?.into_iter().map(|it| it.title).collect();
            Ok(Machines { removed: Some(gone), still_in, ..described(db, Some(held))? })
        });
        Ok((machines.await?, warnings))
    }
}

impl Machine {
    pub(super) fn of(db: &Db, listed: &Listed) -> Result<Self> {
        let (name, address) = (listed.machine.clone(), listed.address);
        Ok(Self { name, address, standing: db.standing(address)?, this: address == db.address() })
    }
}

/// Takes this machine off each team in which its owner has another.
fn leave_teams(db: &Db) -> Result<()> {
    for own in db.listings(db.address())?.iter().filter(|it| !it.is_only) {
        if let Some(mut team) = db.roster(own.roster)? {
            db.change_roster(&mut team, Change::Remove(vec![own.address]))?;
        }
    }
    Ok(())
}

pub(super) fn own_roster(db: &Db) -> Result<Option<HeldRoster>> {
    Ok(db.joined(Kind::Devices)?.pop())
}

fn described(db: &Db, held: Option<HeldRoster>) -> Result<Machines> {
    let Some(HeldRoster { version, pending, .. }) = held else { return Ok(Machines::default()) };
    let listed = db.listed_in(version.roster)?;
    let devices = listed.iter().map(|it| Machine::of(db, it)).collect::<Result<_>>()?;
    // A change to the owner's machines changes the owner's teams too.
    let mut untold = BTreeSet::new();
    for roster in db.all("SELECT id FROM rosters", [], |row| row.text("id"))? {
        untold.extend(db.untold(roster)?);
    }
    Ok(Machines { devices, pending, untold: untold.len(), ..Machines::default() })
}

/// The one linked machine that `who` is the name, the saved name or the address of.
fn machine(db: &Db, who: &str) -> Result<Address> {
    let mut linked = db.listed()?;
    linked.retain(|it| it.kind == Kind::Devices);
    let name = roster::name(who.strip_prefix("me/").unwrap_or(who));
    let named: Vec<_> = linked.iter().filter(|it| Some(&it.machine) == name.as_ref()).collect();
    let typed = who.parse::<Who>()?;
    let address = db.address_of(&typed)?;
    match named[..] {
        [one] => Ok(one.address),
        [] => Ok(address
            .filter(|address| linked.iter().any(|it| it.address == *address))
            .ok_or(TeamError::NoSuchMachine(text::line(who)))?),
        _ => {
            let choices = named.iter().map(|it| it.address.to_string()).collect();
            Err(TeamError::Several { name: text::line(who), choices }.into())
        }
    }
}

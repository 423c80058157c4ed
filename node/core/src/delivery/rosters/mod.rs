//! Keeping rosters current: taking in a chain, and sending out a change of our own.

mod enrol;
mod eviction;
mod mail;
mod removals;
mod rows;
mod standing;

use std::collections::BTreeSet;

use extend::ext;
use hnode_keys::Address;
use hnode_protocol::{
    Hash,
    roster::{Change, Kind, Roster, RosterError, Version, Weight},
};

use self::{
    removals::{honour, set_leaving, void},
    standing::{inherit, learn_relays, settle, suspend},
};
use super::notices::Notices;
use crate::{
    error::{BadEnvelope, Result, TeamError, Warning},
    store::{Db, Text},
    trust::{Logged, TrustLog},
};

pub(crate) use self::{
    enrol::{Enrolment, read_enrol},
    eviction::{EVICTION_DELAY, Evictions},
    mail::RosterMail,
    rows::{HeldRoster, Listed, RosterRows},
};

#[ext(pub(crate), name = Rosters)]
impl Db<'_> {
    /// Whether a chain of the roster `id` is worth reading. Its signatures speak for it, so even a
    /// blocked sender may bring one.
    fn wants_roster(&self, id: Hash, from: Address) -> Result<bool> {
        Ok(self.held_roster(id)?.is_some() || self.is_linked(from)?)
    }

    /// Takes in the chain that `from` has sent. Doing it twice has the effect of doing it once.
    fn take_roster(&self, from: Address, id: Hash, chain: &[u8]) -> Result<()> {
        let (me, ours, bad) =
            (self.address(), self.roster(id)?, |why| BadEnvelope::Roster { from, why });
        let checked = ours.as_ref().map_or(&[][..], Roster::as_bytes);
        let mut theirs = Roster::read(chain, checked).map_err(bad)?;
        let kind = self.held_roster(id)?.map_or(Kind::Team, |held| held.kind);
        if (theirs.version().roster, theirs.kind()) != (id, kind) {
            return Err(bad(RosterError::Forged).into());
        }
        self.follow_into(&theirs, from)?;
        let Some(held) = self.held_roster(id)? else { return Ok(()) };
        let Some(ours) = ours else {
            return self.mark_known(theirs.version()).and(adopt(self, &theirs));
        };
        // What we have signed and nobody has seen makes no fork: it goes on top of theirs.
        let known = || Roster::read(Roster::cut(ours.as_bytes(), held.known), ours.as_bytes());
        let weight = match ours.weigh(&theirs) {
            Weight::Older if known().is_ok_and(|it| it.weigh(&theirs) == Weight::Newer) => {
                Weight::Newer
            }
            weight => weight,
        };
        // If we signed both, this node was restored, and its own chain is the one that nobody has.
        if weight == Weight::Newer || weight == Weight::Forked(me) && self.lists(id, from)? {
            let taken = theirs.version();
            self.mark_known(taken)?;
            let dropped = theirs.sign_again(&self.me, &ours);
            for address in &dropped {
                let label = held.label();
                self.notify(Warning::Note(format!(
                    "{address} is not in {label} after all: another admin's change has overruled yours, perhaps by taking its name"
                )))?;
            }
            let is_news = theirs.version() != taken || !dropped.is_empty();
            return if is_news { self.publish(&theirs) } else { adopt(self, &theirs) };
        }
        if weight == Weight::Same {
            return Ok(());
        }
        let (label, number) = (held.label(), theirs.version().number);
        let (why, is_answered) = match weight {
            Weight::Forked(signer) => {
                self.notify(Warning::ForkedRoster { label: label.clone(), signer })?;
                (format!("{signer} has signed two different ones"), signer == from)
            }
            _ => (
                format!("version {} is newer, or has a more senior signer", held.version.number),
                true,
            ),
        };
        self.log_noise(
            from,
            Logged::RosterRefused,
            &format!("version {number} of {label}: {why}"),
        )?;
        if is_answered && self.lists(id, from)? {
            self.tell_roster(held.version, from)?;
        }
        honour(self, &held, &theirs, |removal| {
            let entry = &removal.member.entry;
            ours.member(entry.address).is_some_and(|member| member.entry == *entry)
                && ours.may_remove(removal.by, entry.address).is_ok()
        })?;
        adopt(self, &ours)
    }

    /// Stops waiting to be listed, and takes this machine off if it is listed all the same.
    fn leave_unlisted(&self, id: Hash) -> Result<()> {
        self.run("UPDATE rosters SET pending = 0 WHERE id = ?", [Text(id)])?;
        set_leaving(self, id, true)
    }

    /// Signs a change of the owner's, and queues it for everyone.
    fn change_roster(&self, roster: &mut Roster, change: Change) -> Result<()> {
        roster.sign(&self.me, change).map_err(TeamError::Refused)?;
        self.publish(roster)
    }

    /// Keeps a chain whose last link is ours, and queues it for all whom it lists or has just dropped.
    fn publish(&self, roster: &Roster) -> Result<()> {
        let version = roster.version();
        let now = roster.members().iter().map(|member| member.entry.address);
        let all: BTreeSet<_> = addresses(self, version.roster)?.into_iter().chain(now).collect();
        for to in all.into_iter().filter(|to| *to != self.address()) {
            self.tell_roster(version, to)?;
        }
        adopt(self, roster)
    }
}

/// Makes `roster` the chain that we hold, with all that follows from it.
fn adopt(db: &Db, roster: &Roster) -> Result<()> {
    let (me, Version { roster: id, .. }) = (db.address(), roster.version());
    let Some(held) = db.held_roster(id)? else { return Ok(()) };
    let before = addresses(db, id)?;
    honour(db, &held, roster, |_| true)?;
    let void = void(db, roster)?;
    let counts =
        |address| roster.member(address).is_some() && void.iter().all(|it| it.0 != address);
    db.save_roster(roster, counts)?;
    if counts(me) {
        // Some were listed by a chain that has lost, or removed while we were out.
        for &address in before.iter().filter(|address| !counts(**address)) {
            suspend(db, &held, address, &format!("it is no longer listed in {}", held.label()))?;
        }
        inherit(db, roster, &before)?;
        learn_relays(db, roster, &before)?;
    }
    settle(db)?;
    // Whoever may, makes in this chain a removal that was made in another.
    let mut mended = roster.clone();
    for &(address, _) in void.iter().rev().filter(|(_, signer)| counts(me) || *signer == me) {
        let _ = mended.sign(&db.me, Change::Remove(vec![address]));
    }
    if mended.version() != roster.version() {
        return db.publish(&mended);
    }
    if counts(me) {
        return db.follow(before.is_empty() || held.kind == Kind::Devices);
    }
    let last = roster.removals().iter().rfind(|removal| removal.member.entry.address == me);
    if before.is_empty() || last.is_some_and(|removal| removal.by == me) {
        return Ok(());
    }
    db.notify(Warning::Note(format!("this machine has been removed from {}", held.label())))
}

fn addresses(db: &Db, roster: Hash) -> Result<Vec<Address>> {
    Ok(db.listed_in(roster)?.into_iter().map(|it| it.address).collect())
}

impl HeldRoster {
    /// How a sentence names it.
    pub fn label(&self) -> String {
        match self.kind {
            Kind::Team => format!("the team {}", self.title),
            Kind::Devices => "the list of your machines".into(),
        }
    }
}

impl Listed {
    /// The name that stands for it alone: `TEAM/PERSON`, `TEAM/PERSON/MACHINE` or `me/MACHINE`.
    pub fn path(&self) -> String {
        let Self { kind, title, person, machine, is_only, .. } = self;
        match kind {
            Kind::Team if *is_only => format!("{title}/{person}"),
            Kind::Team => format!("{title}/{person}/{machine}"),
            Kind::Devices => format!("{title}/{machine}"),
        }
    }

    /// Whether it is meant by these names, which were typed with slashes between them.
    pub fn answers_to(&self, path: &[String]) -> bool {
        let Self { kind, title, person, machine, .. } = self;
        match path {
            [one] => one == person || *kind == Kind::Devices && one == machine,
            [one, two] => (one, two) == (title, person) || (one, two) == (person, machine),
            [one, two, three] => (one, two, three) == (title, person, machine),
            _ => false,
        }
    }
}

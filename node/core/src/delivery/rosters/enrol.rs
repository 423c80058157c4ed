//! Getting listed: by a code, or as a machine that follows its owner into a team.

use extend::ext;
use hnode_keys::Address;
use hnode_protocol::{
    Hash, Host, decode, encode,
    invite::InviteSecret,
    message::Message,
    roster::{Change, ENROL, Enrol, Entry, Kind, MAX_MACHINES, Member, Roster, SignedEntry},
};

use super::{EVICTION_DELAY, Evictions, RosterMail, RosterRows, Rosters, rows::MAX_TEAMS};
use crate::{
    delivery::{gate::Cleared, notices::Notices, outbox::Outgoing, relays::Relays, seal::Post},
    error::{BadEnvelope, Result, Warning},
    store::Db,
    trust::{InviteRows, Standings},
};

/// The enrol that a message of this kind and body is.
pub(crate) fn read_enrol(kind: u32, body: &[u8]) -> Option<Enrol> {
    let is_sound = |enrol: &Enrol| (1..=MAX_TEAMS + 1).contains(&enrol.entries.len());
    (kind == ENROL).then(|| decode(body)).flatten().filter(is_sound)
}

#[ext(pub(crate), name = Enrolment)]
impl Db<'_> {
    /// This machine's entry for a roster. With no relay of our own, it names `relay`.
    fn own_entry(
        &self,
        roster: Hash,
        [person, machine]: [&str; 2],
        relay: Option<Host>,
        nonce: [u8; 16],
    ) -> Result<Entry> {
        let relay = self.mailboxes()?.into_iter().next().map(|ours| ours.host).or(relay);
        let (address, person, machine) = (self.address(), person.into(), machine.into());
        Ok(Entry { roster, address, person, machine, relay, nonce })
    }

    fn send_enrol(&self, to: Address, enrol: &Enrol) -> Result<Outgoing> {
        let row = Outgoing::new(to, &Message::Unknown(ENROL), self.now());
        let letter = Cleared::default().letter(Outgoing { body: encode(enrol), ..row });
        self.post(&letter).map(|()| letter.clone())
    }

    /// Lists each entry that `from` may ask for. Doing it twice has the effect of doing it once.
    fn take_enrol(&self, from: Address, Enrol { mut secret, entries }: Enrol) -> Result<()> {
        for signed in entries {
            let entry = signed.verify().map_err(|why| BadEnvelope::Roster { from, why })?;
            let secret = secret.take();
            let Some(roster) = self.roster(entry.roster)? else { continue };
            match secret {
                Some(secret) if entry.address == from => {
                    by_code(self, roster, &entry, signed, &secret)?
                }
                None if roster.kind() == Kind::Team => {
                    by_owner(self, roster, &entry, signed, from)?
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Whether `enrol` has no code, or its code has got `from` listed.
    fn has_enrolled(&self, from: Address, enrol: &Enrol) -> Result<bool> {
        let first = enrol.entries.first().and_then(|entry| entry.verify().ok());
        match first.filter(|_| enrol.secret.is_some()) {
            Some(entry) => self.lists(entry.roster, from),
            None => Ok(enrol.secret.is_none()),
        }
    }

    /// Stops waiting for the rosters of an enrol of ours that has failed.
    fn undo_enrol(&self, enrol: &Enrol) -> Result<()> {
        let entries = enrol.entries.iter().filter_map(|entry| entry.verify().ok());
        let mut own = entries.filter(|entry| entry.address == self.address());
        own.try_for_each(|entry| self.give_up_joining(entry.roster))
    }

    /// Asks to be listed in `team` beside `linked`, if that is another machine of the owner's, and
    /// has come into the team since this one was last in it.
    fn follow_into(&self, team: &Roster, linked: Address) -> Result<()> {
        let (me, id) = (self.address(), team.version().roster);
        let (own, beside) = (self.listings(me)?, team.member(linked));
        let (Some(beside), Some(own)) = (beside, own.first()) else { return Ok(()) };
        let mut exits = team.removals().iter().filter(|it| it.member.entry.address == me);
        let is_due = self
            .held_roster(id)?
            .is_none_or(|held| !held.pending && held.version.number < beside.since)
            && team.member(me).is_none()
            && exits.all(|it| it.number < beside.since);
        if !is_due
            || !self.is_linked(linked)?
            || self.check_joinable(id, Kind::Team, team.title()).is_err()
        {
            return Ok(());
        }
        self.join_roster(id, Kind::Team, team.title())?;
        let names = [&*beside.entry.person, &own.machine];
        let entry = self.own_entry(id, names, None, hnode_keys::random())?.sign(&self.me);
        self.send_enrol(linked, &Enrol { secret: None, entries: vec![entry] }).map(drop)
    }

    /// Makes each team follow the roster of the owner's machines. It takes off those that are not
    /// linked, where we may. With `invite`, the linked ones that a team lacks are told of it.
    fn follow(&self, invite: bool) -> Result<()> {
        let (me, listed) = (self.address(), self.listed()?);
        let own = listed.iter().find(|it| it.kind == Kind::Devices);
        let Some(machines) = own.map(|it| self.roster(it.roster)).transpose()?.flatten() else {
            return Ok(());
        };
        let linked: Vec<_> =
            listed.iter().filter(|it| it.kind == Kind::Devices).map(|it| it.address).collect();
        // One that has left may have done so since this one is lost.
        let has_left = |address| {
            machines
                .removals()
                .iter()
                .rfind(|it| it.member.entry.address == address)
                .is_some_and(|it| it.by == address)
        };
        for own in listed.iter().filter(|it| it.kind == Kind::Team && it.address == me) {
            let Some(mut team) = self.roster(own.roster)? else { continue };
            for &machine in linked.iter().filter(|it| invite && team.member(**it).is_none()) {
                self.tell_roster(team.version(), machine)?;
            }
            let machines = team.machines(&own.person).map(|member| member.entry.address);
            let strays: Vec<_> = machines
                .filter(|it| {
                    !linked.contains(it) && !has_left(*it) && team.may_remove(me, *it).is_ok()
                })
                .collect();
            if !strays.is_empty() {
                self.change_roster(&mut team, Change::Remove(strays))?;
            }
        }
        Ok(())
    }
}

/// Lists the sender, if `secret` is an open code of ours for this roster and this name.
fn by_code(
    db: &Db,
    mut roster: Roster,
    entry: &Entry,
    signed: SignedEntry,
    secret: &InviteSecret,
) -> Result<()> {
    let change = match roster.kind() {
        Kind::Team => Change::Add(signed),
        Kind::Devices => Change::AddMachine(db.address(), signed),
    };
    if roster.sign(&db.me, change).is_err()
        || !db.spend_invite(secret.id(), entry.address, Some((entry.roster, &entry.person)))?
    {
        if !db.has_invite(secret.id())? {
            return Ok(());
        } else if !db.lists(entry.roster, entry.address)? {
            db.notify(Warning::CodeTurnedDown(entry.address, roster.kind()))?;
        }
        // The code's voucher may have got it a mailbox.
        return db.evict_in(entry.address, EVICTION_DELAY);
    }
    db.undismiss(entry.address)?;
    db.publish(&roster)
}

/// Lists one more machine of a member. Either that member's machine `from` speaks for it, or it is
/// `from` and linked to us, in which case we speak for it to the admins if we are none.
fn by_owner(
    db: &Db,
    mut team: Roster,
    entry: &Entry,
    signed: SignedEntry,
    from: Address,
) -> Result<()> {
    let is_ours = entry.address == from && db.is_linked(from)?;
    let beside = if is_ours { db.address() } else { from };
    if team.sign(&db.me, Change::AddMachine(beside, signed.clone())).is_ok() {
        return db.publish(&team);
    }
    let is_plain = team.member(beside).is_some_and(|own| own.admin.is_none());
    if is_ours && is_plain && team.member(from).is_none() {
        let mut admins: Vec<&Member> =
            team.members().iter().filter(|it| it.admin.is_some()).collect();
        admins.sort_by_key(|admin| admin.rank());
        let enrol = Enrol { secret: None, entries: vec![signed] };
        for admin in admins.into_iter().take(MAX_MACHINES) {
            db.send_enrol(admin.entry.address, &enrol)?;
        }
    }
    Ok(())
}

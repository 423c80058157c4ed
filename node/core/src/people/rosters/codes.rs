//! Making the code of a team or a machine, and joining by one.

use hnode_keys::Address;
use hnode_protocol::{
    Hash,
    invite::InviteSecret,
    roster::{self, Code, Enrol, Kind},
    thread::Delivery,
    trust::Standing,
    voucher::Denial,
};
use serde::Serialize;

use super::{Warned, devices::own_roster, own_machine};
use crate::{
    context::settings::Settings,
    delivery::{Courier, Enrolment, HeldRoster, Outbox, Outgoing, Peers, Pick, RosterRows},
    error::{DeliveryError, Error, PeopleError, Result, TeamError, Warning},
    os::blocking::Blocking,
    people::{Invites, People, invites::RECEIPT_WAIT},
    store::Db,
    trust::{InviteRows, Standings},
};

/// A code that lets one machine in.
#[derive(Clone, Serialize)]
#[non_exhaustive]
pub struct JoinCode {
    /// The name that its holder gets.
    pub person: String,
    /// What they give to `join`. It is a secret.
    pub code: String,
    /// Names it in the list of invites.
    pub id: Hash,
    /// The end of its life, in Unix seconds.
    pub expires: u64,
}

/// What came of using the code of a team or a machine.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Enrolled {
    /// This node's address.
    pub address: Address,
    /// Who made the code.
    pub inviter: Address,
    /// The team, unless the code links machines.
    pub team: Option<String>,
    /// The name that the owner has in it.
    pub name: Option<String>,
    /// `Delivered` once the inviter has listed this machine.
    pub delivery: Delivery,
}

/// One code for each of `people`, in a roster of which this machine is an admin.
pub(super) async fn make_codes(
    courier: &Courier,
    held: HeldRoster,
    people: Vec<String>,
    machine: String,
    seconds: u64,
) -> Result<Warned<Vec<JoinCode>>> {
    let expires = courier.store.now().saturating_add(seconds);
    let (mut tickets, mut unvouched) = (Vec::new(), None);
    for _ in &people {
        let (ticket, why) = courier.ticket(expires).await?.unzip();
        tickets.push(ticket);
        unvouched = unvouched.or(why.flatten());
    }
    let made = courier.store.write_async(move |db| {
        let HeldRoster { version, kind, title, .. } = held;
        let own = db.listings(db.address())?.into_iter();
        let teams = own.filter(|it| kind == Kind::Devices && it.kind == Kind::Team);
        let teams: Vec<_> = teams.map(|it| (it.roster, it.title, it.person)).collect();
        let make = |(person, ticket): (String, Option<_>)| {
            let (roster, secret) = (version.roster, InviteSecret::random());
            db.add_invite(&secret, 1, expires)?;
            db.reserve_invite(secret.id(), (roster, &person), kind == Kind::Team)?;
            // With a relay, where we listen is not told.
            let direct = db.listening()?.filter(|_| ticket.is_none());
            let (title, machine, teams, inviter) =
                (title.clone(), machine.clone(), teams.clone(), db.address());
            Ok(Code {
                kind,
                roster,
                title,
                person,
                machine,
                inviter,
                ticket,
                direct,
                expires,
                secret,
                teams,
            })
        };
        people.into_iter().zip(tickets).map(make).collect::<Result<Vec<_>>>()
    });
    let (codes, mut warnings) = (made.await?, courier.renew().await?);
    if codes.iter().any(|code| code.ticket.is_none() && code.direct.is_none()) {
        warnings.push(Warning::CodeWithoutRelay);
    }
    warnings.extend(unvouched.map(|why| Warning::NoVoucher(why.to_string())));
    let told =
        |it: Code| JoinCode { code: it.encode(), id: it.secret.id(), person: it.person, expires };
    Ok((codes.into_iter().map(told).collect(), warnings))
}

impl People {
    /// Gets a mailbox by `code` if this node has none, and asks its maker, who need not be online,
    /// to list this machine.
    pub async fn enrol(&self, code: Code) -> Result<Warned<Enrolled>> {
        let (inviter, roster, checked) = (code.inviter, code.roster, code.clone());
        let team = (code.kind == Kind::Team).then(|| code.title.clone());
        let (address, name) = (self.store.address(), team.as_ref().map(|_| code.person.clone()));
        let enrolled = Enrolled { address, inviter, team, name, delivery: Delivery::Delivered };
        if self.store.read_async(move |db| is_used_here(db, &checked)).await? {
            return Ok((enrolled, Vec::new()));
        }
        let what = match &enrolled.team {
            Some(team) => {
                format!("join the team {team} of {inviter}, whose members become your guests")
            }
            None => format!("link this machine to {inviter}, as two machines of yours"),
        };
        let relay = code.ticket.as_ref().map(|ticket| ticket.host.clone());
        let mailbox = relay.as_ref().map_or(String::new(), |relay| {
            format!(", and keep your mail at the relay {relay} unless you have a mailbox")
        });
        self.store.consent_async(what + &mailbox).await?;
        let mut warnings = Vec::new();
        if let Some(ticket) = &code.ticket {
            match self.courier.redeem(ticket).await {
                Err(Error::Delivery(DeliveryError::JoinNeeded { host, .. })) => {
                    warnings.push(Warning::OnlyReplyMailbox(host))
                }
                Err(Error::Delivery(DeliveryError::VoucherDenied {
                    denial: Denial::Used | Denial::Ended,
                    ..
                })) => {
                    return Err(TeamError::UsedCode.into());
                }
                Err(Error::Delivery(DeliveryError::VoucherDenied {
                    denial: Denial::Expired,
                    ..
                })) => {
                    return Err(TeamError::ExpiredCode(code.expires).into());
                }
                outcome => outcome?,
            }
        }
        Invites::of(&self.courier).find_way_to(inviter, relay, code.direct.clone()).await?;
        let is_new = !self.store.read_async(move |db| db.lists(roster, address)).await?;
        let message = self.blocking(move |people| people.ask_to_be_listed(&code)).await?.message;
        warnings.extend(self.courier.sync(Pick::Due).await?);
        let delivery = move |db: &Db| match db.outgoing(message)? {
            row if (is_new || row.is_none()) && db.lists(roster, address)? => {
                Ok(Delivery::Delivered)
            }
            row => Ok(row.map_or(Delivery::Stored, |row| row.delivery)),
        };
        self.courier
            .wait(Some(RECEIPT_WAIT), move |db| Ok(delivery(db)? > Delivery::Stored))
            .await?;
        let delivery = self.store.read_async(delivery).await?;
        if delivery != Delivery::Held {
            return Ok((Enrolled { delivery, ..enrolled }, warnings));
        }
        self.store.write_async(move |db| db.dequeue(message)).await?;
        Err(TeamError::UsedCode.into())
    }

    fn ask_to_be_listed(&self, code: &Code) -> Result<Outgoing> {
        let (row, name) = self.store.write(|db| {
            // Any roster of machines that is held here lists no other.
            let is_replaced =
                |it: &HeldRoster| code.kind == Kind::Devices && it.version.roster != code.roster;
            if let Some(lone) = own_roster(db)?.filter(is_replaced) {
                db.forget_roster(lone.version.roster)?;
            }
            db.join_roster(code.roster, code.kind, &code.title)?;
            db.undismiss(code.inviter)?;
            let machine =
                if code.machine.is_empty() { own_machine(db)? } else { code.machine.clone() };
            let relay = code.ticket.as_ref().map(|ticket| ticket.host.clone());
            let entry = |id, person: &str| {
                Ok::<_, Error>(
                    db.own_entry(id, [person, &machine], relay.clone(), nonce(code))?.sign(&db.me),
                )
            };
            let mut entries = vec![entry(code.roster, &code.person)?];
            for (id, title, person) in &code.teams {
                db.join_roster(*id, Kind::Team, title)?;
                entries.push(entry(*id, person)?);
            }
            let name = (code.kind == Kind::Team).then_some(&code.person);
            let name = name.or(code.teams.first().map(|(.., person)| person));
            let enrol = Enrol { secret: Some(code.secret.clone()), entries };
            Ok((db.send_enrol(code.inviter, &enrol)?, name))
        })?;
        if let Some(name) = name.filter(|_| self.store.working_settings().name.is_empty()) {
            Settings::set(&self.store.home, "name", name)?;
        }
        Ok(row)
    }
}

/// The same for each use of one code, so that using it again asks for nothing new.
fn nonce(code: &Code) -> [u8; 16] {
    std::array::from_fn(|at| code.secret.id().0[at])
}

/// Whether `code` has got this machine listed already. Refuses one that cannot.
fn is_used_here(db: &Db, code: &Code) -> Result<bool> {
    let (me, inviter, held) = (db.address(), code.inviter, db.roster(code.roster)?);
    let is_its =
        |member: &roster::Member| (member.entry.address, member.entry.nonce) == (me, nonce(code));
    if inviter == me {
        return Err(PeopleError::OwnInvite.into());
    }
    let refusal = match held.as_ref().and_then(|held| held.member(me)) {
        Some(own) if is_its(own) => return Ok(true),
        // Under the same name, it may be for a machine that never heard of its removal.
        Some(own) if own.entry.person != code.person => Some(TeamError::Exists(code.title.clone())),
        _ if held.iter().flat_map(|it| it.removals()).any(|it| is_its(&it.member)) => {
            Some(TeamError::UsedCode)
        }
        _ if code.expires <= db.now() => Some(TeamError::ExpiredCode(code.expires)),
        _ => None,
    };
    refusal.map_or(Ok(()), Err)?;
    if db.standing(inviter)? == Standing::Blocked {
        return Err(PeopleError::InviterBlocked(inviter).into());
    }
    if code.kind == Kind::Team {
        return db.check_joinable(code.roster, code.kind, &code.title).map(|()| false);
    }
    let listed = db.listed()?;
    if listed
        .iter()
        .any(|it| it.kind == Kind::Devices && it.address != me && it.roster != code.roster)
    {
        return Err(TeamError::LinkedAlready.into());
    }
    // Anyone can make such a code, and pass it off as an invite.
    for own in listed.iter().filter(|it| it.kind == Kind::Team && it.address == me) {
        if !listed
            .iter()
            .any(|it| (it.roster, &it.person, it.address) == (own.roster, &own.person, inviter))
        {
            return Err(TeamError::LinkInTeam { team: own.title.clone(), inviter }.into());
        }
    }
    Ok(false)
}

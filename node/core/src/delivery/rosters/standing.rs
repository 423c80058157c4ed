//! What a roster does to standings. It makes guests, and it takes away: nothing here makes a contact.

use hnode_keys::Address;
use hnode_protocol::{
    roster::{Kind, Roster},
    trust::Standing,
};

use super::{HeldRoster, RosterRows};
use crate::{
    delivery::{admission::Admission, notices::Notices, offers::Offering, peers::Peers},
    error::{Result, Warning},
    store::{Columns, Db, Text},
    trust::{Logged, Standings, TrustLog},
};

/// Makes a guest of each listed stranger that the owner has not dismissed, and a stranger of each
/// guest that only a roster had let in and none lists now.
pub(super) fn settle(db: &Db) -> Result<()> {
    let addresses = |sql| db.all(sql, [Text(db.address())], |row| row.text::<Address>("address"));
    let unlisted = "SELECT address FROM peers WHERE basis = 'roster' AND address != ?
                    AND address NOT IN (SELECT address FROM members)";
    for address in addresses(unlisted)? {
        db.set_standing(address, Standing::Stranger)?;
    }
    let new = "SELECT DISTINCT address FROM members LEFT JOIN peers USING (address)
               WHERE address != ? AND coalesce(standing, 'stranger') = 'stranger' AND basis IS NULL";
    for address in addresses(new)? {
        for listing in db.listings(address)? {
            db.log(address, Logged::Listed, &format!("as {}", listing.path()))?;
        }
        db.set_standing(address, Standing::Guest)?;
        db.run("UPDATE peers SET basis = 'roster' WHERE address = ?", [Text(address)])?;
    }
    Ok(())
}

/// Notes where the new members of `roster` have their mailboxes, unless a relay is known for them.
pub(super) fn learn_relays(db: &Db, roster: &Roster, known: &[Address]) -> Result<()> {
    for entry in roster.members().iter().map(|member| &member.entry) {
        let is_new = entry.address != db.address() && !known.contains(&entry.address);
        if is_new && db.peer(entry.address)?.relay.is_none() {
            db.set_routes(entry.address, entry.relay.as_ref(), None)?;
        }
    }
    Ok(())
}

/// Carries the owner's `trust block` or `trust remove` over to a person's new machine, unless the
/// owner deals with another of that person's.
pub(super) fn inherit(db: &Db, roster: &Roster, known: &[Address]) -> Result<()> {
    for entry in roster.members().iter().map(|member| &member.entry) {
        if known.contains(&entry.address) || db.standing(entry.address)? != Standing::Stranger {
            continue;
        }
        let (mut is_blocked, mut is_dismissed, mut is_welcome) = (false, false, false);
        for other in roster.machines(&entry.person).map(|member| member.entry.address) {
            let standing = db.standing(other)?;
            is_blocked |= standing == Standing::Blocked;
            is_dismissed |= db.is_dismissed(other)?;
            is_welcome |= standing > Standing::Stranger;
        }
        match (is_welcome, is_blocked) {
            (false, true) => db.set_standing(entry.address, Standing::Blocked).map(drop)?,
            (false, false) if is_dismissed => db.dismiss(entry.address)?,
            _ => {}
        }
    }
    Ok(())
}

/// Ends all that `address` had here. [`settle`] then leaves it a guest if another roster lists it.
pub(super) fn suspend(db: &Db, held: &HeldRoster, address: Address, why: &str) -> Result<()> {
    // A team never separates the owner's own machines.
    if address == db.address() || held.kind == Kind::Team && db.is_linked(address)? {
        return Ok(());
    }
    db.withdraw_queued(address)?;
    let standing = db.standing(address)?;
    if standing <= Standing::Stranger {
        return Ok(());
    }
    db.log(address, Logged::Suspended, &format!("its standing as a {standing}, since {why}"))?;
    let shares = "SELECT place FROM shares WHERE address = ?";
    for place in db.all(shares, [Text(address)], |row| row.text::<String>("place"))? {
        db.log(address, Logged::Suspended, &format!("the share of {place}"))?;
    }
    let taken = "SELECT id FROM handoffs WHERE outbound AND recipient = ?
                 AND work IN ('in_progress', 'need_review', 'blocked') ORDER BY seq";
    let handoffs = db.all(taken, [Text(address)], |row| row.text("id"))?;
    if !handoffs.is_empty() {
        db.notify(Warning::WorkWithRemoved { address, handoffs })?;
    }
    if standing == Standing::Contact {
        db.notify(Warning::ContactSuspended { address, why: why.into() })?;
    }
    db.set_standing(address, Standing::Stranger).map(drop)
}

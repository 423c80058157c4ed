//! Removals, which count once seen. One that was on a losing chain stays in force here for as long
//! as its signer could make it in the chain that we hold, and so until someone has made it there.

use hnode_keys::Address;
use hnode_protocol::{
    Hash,
    roster::{Member, Removal, Roster},
};

use super::{HeldRoster, standing::suspend};
use crate::{
    error::Result,
    store::{Columns, Db, Text},
};

/// Gives effect, once each, to those removals in `chain` that were made while we were listed and
/// that `counts`. So it does not matter which versions we saw, or in which order.
pub(super) fn honour(
    db: &Db,
    held: &HeldRoster,
    chain: &Roster,
    counts: impl Fn(&Removal) -> bool,
) -> Result<()> {
    for removal in chain.removals().iter().filter(|it| counts(it)) {
        let Removal { member: Member { entry, joined, .. }, by, number, link, .. } = removal;
        let sql = "SELECT EXISTS (SELECT 1 FROM removals WHERE link = ? AND address = ?)";
        if db.value(sql, (Text(link), Text(entry.address)))?
            || !chain.listed_at(db.address(), *number)
        {
            continue;
        }
        let later = chain.removals().iter().filter(|it| it.number > *number).map(|it| &it.member);
        let whole = !chain.members().iter().chain(later).any(|it| it.joined == *joined);
        let row = (
            Text(link),
            Text(entry.address),
            Text(held.version.roster),
            entry.nonce,
            Text(by),
            whole,
        );
        db.run("INSERT INTO removals VALUES (?, ?, ?, ?, ?, ?)", row)?;
        let why = match *by == entry.address {
            true => format!("it has left {}", held.label()),
            false => format!("{} has removed it from {}", by.short(), held.label()),
        };
        suspend(db, held, entry.address, &why)?;
    }
    Ok(())
}

/// The machines that `roster` lists and a removal has taken off, each with whoever signed that. The
/// removal of a whole person covers any machine that they have brought in meanwhile.
pub(super) fn void(db: &Db, roster: &Roster) -> Result<Vec<(Address, Address)>> {
    let sql = "SELECT * FROM removals WHERE roster = ?";
    let removals = db.all(sql, [Text(roster.version().roster)], |row| {
        let nonce: Option<[u8; 16]> = row.get("nonce")?;
        Ok((row.text("address")?, nonce, row.text("signer")?, row.get::<_, bool>("whole")?))
    })?;
    let mut void = Vec::new();
    for (address, nonce, signer, whole) in removals {
        let named =
            roster.member(address).filter(|it| nonce.is_none_or(|nonce| nonce == it.entry.nonce));
        let machines = named.into_iter().flat_map(|it| roster.machines(&it.entry.person));
        let meant = machines.map(|it| it.entry.address).filter(|it| whole || *it == address);
        void.extend(
            meant.filter(|it| roster.may_remove(signer, *it).is_ok()).map(|it| (it, signer)),
        );
    }
    Ok(void)
}

/// Sets whether this machine takes itself off the roster `id` as soon as that lists it.
pub(super) fn set_leaving(db: &Db, id: Hash, is_leaving: bool) -> Result<()> {
    let sql = match is_leaving {
        true => "REPLACE INTO removals VALUES (?1, ?2, ?1, NULL, ?2, 0)",
        false => "DELETE FROM removals WHERE link = ?1 AND address = ?2",
    };
    db.run(sql, (Text(id), Text(db.address()))).map(drop)
}

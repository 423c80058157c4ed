//! The rosters that this node holds, and whom they list.

use extend::ext;
use hnode_keys::Address;
use hnode_protocol::{
    Hash,
    roster::{Kind, Member, Roster, Version},
};
use rusqlite::Row;

use super::removals::set_leaving;
use crate::{
    error::{Result, TeamError},
    store::{Columns, Db, Text},
};

/// The teams that one node is in. A code for linking a machine names them all.
pub(crate) const MAX_TEAMS: usize = 32;

/// A roster that the owner has joined.
#[derive(Debug, Clone)]
pub(crate) struct HeldRoster {
    pub version: Version,
    /// The links after this one are ours, and have not left this machine.
    pub known: u64,
    pub kind: Kind,
    pub title: String,
    /// We have asked to be listed, and are not yet.
    pub pending: bool,
    /// A member that has told of a newer version.
    pub behind: Option<Address>,
}

/// One machine in a roster that lists us.
#[derive(Debug, Clone)]
pub(crate) struct Listed {
    pub roster: Hash,
    pub kind: Kind,
    pub title: String,
    pub address: Address,
    pub person: String,
    /// What tells it from its person's other machines.
    pub machine: String,
    pub admin: bool,
    /// Whether its person has no other machine there.
    pub is_only: bool,
}

const HELD: &str = "SELECT id, kind, title, pending, number, known, (SELECT address FROM members
                    WHERE roster = id AND address = heard_from AND heard > number) AS behind FROM rosters";
const LISTED: &str = "SELECT members.*, kind, title, (SELECT count(*) = 1 FROM members own
                      WHERE own.roster = members.roster AND own.person = members.person) AS is_only
                      FROM members JOIN rosters ON id = members.roster";

#[ext(pub(crate), name = RosterRows)]
impl Db<'_> {
    fn held_roster(&self, id: Hash) -> Result<Option<HeldRoster>> {
        self.one(&format!("{HELD} WHERE id = ?"), [Text(id)], held)
    }

    /// The rosters of this kind that list us or are about to, oldest first.
    fn joined(&self, kind: Kind) -> Result<Vec<HeldRoster>> {
        let sql = format!(
            "{HELD} WHERE kind = ? AND (pending OR id IN (SELECT roster FROM members WHERE address = ?)) ORDER BY rowid"
        );
        self.all(&sql, (Text(kind), Text(self.address())), held)
    }

    fn chain(&self, id: Hash) -> Result<Vec<u8>> {
        let chain =
            self.one("SELECT chain FROM rosters WHERE id = ?", [Text(id)], |it| it.get(0))?;
        Ok(chain.and_then(|chain: Option<_>| chain).unwrap_or_default())
    }

    fn roster(&self, id: Hash) -> Result<Option<Roster>> {
        let chain = self.chain(id)?;
        let read = (!chain.is_empty()).then(|| Roster::read(&chain, &chain));
        Ok(read.transpose().map_err(TeamError::Refused)?)
    }

    /// Notes that the owner joins a roster. Refuses a team that could not be told from another.
    fn join_roster(&self, id: Hash, kind: Kind, title: &str) -> Result<()> {
        self.check_joinable(id, kind, title)?;
        set_leaving(self, id, false)?;
        let sql =
            "INSERT INTO rosters (id, kind, title, pending) VALUES (?1, ?2, ?3, 1) ON CONFLICT
                   DO UPDATE SET title = ?3, pending = id NOT IN (SELECT roster FROM members)";
        self.run(sql, (Text(id), Text(kind), title)).map(drop)
    }

    fn check_joinable(&self, id: Hash, kind: Kind, title: &str) -> Result<()> {
        let mut others = self.joined(kind)?;
        others.retain(|other| other.version.roster != id);
        match kind {
            _ if self.held_roster(id)?.is_some_and(|held| held.kind != kind) => {
                Err(TeamError::UsedCode)
            }
            Kind::Devices if !others.is_empty() => Err(TeamError::LinkedAlready),
            _ if others.len() >= MAX_TEAMS => Err(TeamError::TooManyTeams(MAX_TEAMS)),
            _ if others.iter().any(|it| it.title == title) => Err(TeamError::Exists(title.into())),
            _ => Ok(()),
        }
        .map_err(Into::into)
    }

    /// Stops waiting to be listed.
    fn give_up_joining(&self, id: Hash) -> Result<()> {
        self.run("DELETE FROM rosters WHERE id = ? AND chain IS NULL", [Text(id)])?;
        self.run("UPDATE rosters SET pending = 0 WHERE id = ?", [Text(id)]).map(drop)
    }

    fn forget_roster(&self, id: Hash) -> Result<()> {
        self.run("DELETE FROM members WHERE roster = ?", [Text(id)])?;
        self.run("DELETE FROM rosters WHERE id = ?", [Text(id)]).map(drop)
    }

    /// Notes that others hold this version.
    fn mark_known(&self, Version { roster, number }: Version) -> Result<()> {
        self.run("UPDATE rosters SET known = ? WHERE id = ?", (number, Text(roster))).map(drop)
    }

    /// Keeps a chain of a roster that was joined, and if we are among the members that `count`, those.
    fn save_roster(&self, roster: &Roster, count: impl Fn(Address) -> bool) -> Result<()> {
        let (Version { roster: id, number }, is_in) = (roster.version(), count(self.address()));
        let sql = "UPDATE rosters SET chain = ?, number = ?, pending = pending AND ? WHERE id = ?";
        self.run(sql, (roster.as_bytes(), number, !is_in, Text(id)))?;
        self.run("DELETE FROM members WHERE roster = ?", [Text(id)])?;
        for member in roster.members().iter().filter(|it| is_in && count(it.entry.address)) {
            let (entry, machine) = (&member.entry, machine_name(roster, member));
            let row =
                (Text(id), Text(entry.address), &entry.person, machine, member.admin.is_some());
            self.run("INSERT INTO members VALUES (?, ?, ?, ?, ?)", row)?;
        }
        Ok(())
    }

    /// Everyone in every roster that lists us.
    fn listed(&self) -> Result<Vec<Listed>> {
        self.all(&format!("{LISTED} ORDER BY rosters.rowid, members.rowid"), [], listed)
    }

    /// Everyone in one of them, in the order of listing.
    fn listed_in(&self, roster: Hash) -> Result<Vec<Listed>> {
        self.all(&format!("{LISTED} WHERE id = ? ORDER BY members.rowid"), [Text(roster)], listed)
    }

    /// Where `address` is listed, with our own machines first.
    fn listings(&self, address: Address) -> Result<Vec<Listed>> {
        self.all(
            &format!("{LISTED} WHERE address = ? ORDER BY kind, title"),
            [Text(address)],
            listed,
        )
    }

    fn lists(&self, roster: Hash, address: Address) -> Result<bool> {
        Ok(self.listings(address)?.iter().any(|it| it.roster == roster))
    }

    /// Whether `address` is one of the owner's linked machines.
    fn is_linked(&self, address: Address) -> Result<bool> {
        Ok(self.listings(address)?.iter().any(|it| it.kind == Kind::Devices))
    }
}

/// What the machine calls itself, with its place among its person's if that alone would not do.
fn machine_name(roster: &Roster, member: &Member) -> String {
    let removed = roster.removals().iter().map(|it| (&it.member, it.number > member.since));
    let all = roster.members().iter().map(|it| (it, true)).chain(removed);
    let earlier: Vec<_> =
        all.filter(|(it, _)| it.joined == member.joined && it.since < member.since).collect();
    let (name, place) = (&member.entry.machine, earlier.len() + 1);
    match earlier.iter().any(|(it, was_there)| *was_there && it.entry.machine == *name) {
        _ if name.is_empty() => format!("machine-{place}"),
        true => format!("{name:.27}-{place}"),
        false => name.clone(),
    }
}

fn held(row: &Row) -> rusqlite::Result<HeldRoster> {
    Ok(HeldRoster {
        version: Version { roster: row.text("id")?, number: row.get("number")? },
        kind: row.text("kind")?,
        title: row.get("title")?,
        known: row.get("known")?,
        pending: row.get("pending")?,
        behind: row.optional("behind")?,
    })
}

fn listed(row: &Row) -> rusqlite::Result<Listed> {
    Ok(Listed {
        roster: row.text("roster")?,
        kind: row.text("kind")?,
        title: row.get("title")?,
        address: row.text("address")?,
        person: row.get("person")?,
        machine: row.get("machine")?,
        admin: row.get("admin")?,
        is_only: row.get("is_only")?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Error;

    #[test]
    fn a_node_joins_at_most_32_teams() {
        let home = tempfile::tempdir().unwrap();
        let store = crate::store::for_test(home.path()).0;
        let join = |number: usize| {
            let title = format!("team-{number}");
            store.write(|db| db.join_roster(Hash::of(title.as_bytes()), Kind::Team, &title))
        };
        (0..MAX_TEAMS).chain([0]).try_for_each(join).unwrap();
        assert!(matches!(join(MAX_TEAMS), Err(Error::Team(TeamError::TooManyTeams(MAX_TEAMS)))));
    }
}

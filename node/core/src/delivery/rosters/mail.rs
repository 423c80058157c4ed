//! Rosters on their way out. A row of the outbox names a version, and the chain is read as the
//! envelope is sealed, so a change for 200 members writes no 200 files.

use extend::ext;
use hnode_keys::Address;
use hnode_protocol::{
    Hash, decode, encode,
    envelope::Part,
    limits::MAX_PARTS,
    message::Message,
    roster::{Kind, MAX_MACHINES, ROSTER, ROSTER_PART, Roster, Version},
};

use super::RosterRows;
use crate::{
    delivery::{
        gate::Cleared,
        outbox::{Outbox, Outgoing},
    },
    error::Result,
    store::{Columns, Db, Text},
};

/// The rows that carry the roster `?1`. Their kind is [`ROSTER`], and a body starts with the id.
const CARRYING: &str = "FROM outbox WHERE substr(body, 1, 32) = ?1 AND kind = 6";

#[ext(pub(crate), name = RosterMail)]
impl Db<'_> {
    /// Queues `version` for `to`, in place of any other of that roster. Each name in it passed the
    /// secret check where it was typed.
    fn tell_roster(&self, version: Version, to: Address) -> Result<()> {
        self.run(&format!("DELETE {CARRYING} AND peer = ?2"), (version.roster.0, Text(to)))?;
        let row = Outgoing::new(to, &Message::Unknown(ROSTER), self.now());
        self.enqueue(&Cleared::default().letter(Outgoing { body: encode(&version), ..row }))
    }

    /// Sends each roster to its first few members, who answer if theirs is newer.
    fn ask_after_rosters(&self) -> Result<()> {
        for held in [self.joined(Kind::Team)?, self.joined(Kind::Devices)?].concat() {
            let listed = self.listed_in(held.version.roster)?;
            let others = listed.iter().filter(|it| it.address != self.address());
            others
                .take(MAX_MACHINES)
                .try_for_each(|it| self.tell_roster(held.version, it.address))?;
        }
        Ok(())
    }

    /// The members for whom the newest version of a roster has not left this machine.
    fn untold(&self, roster: Hash) -> Result<Vec<Address>> {
        let sql = format!(
            "SELECT peer {CARRYING} AND delivery = 'queued'
             AND peer IN (SELECT address FROM peers WHERE standing != 'blocked')
             AND peer NOT IN (SELECT address FROM removals EXCEPT SELECT address FROM members)"
        );
        self.all(&sql, [roster.0], |row| row.text("peer"))
    }

    /// The chain that a message of this kind and body carries, if it carries one.
    fn carried_chain(&self, kind: u32, body: &[u8]) -> Result<Option<Vec<u8>>> {
        let Some(Version { roster, number }) = decode(body).filter(|_| kind == ROSTER) else {
            return Ok(None);
        };
        // Whoever was removed learns of that, and of nothing later.
        Ok(Some(Roster::cut(&self.chain(roster)?, number).into()))
    }

    /// The parts that rosters add to `row`: its chain, or a stamp for each that lists its recipient.
    fn roster_parts(&self, row: &Outgoing) -> Result<Vec<Part>> {
        if let Some(chain) = self.carried_chain(row.kind, &row.body)? {
            let (size, hash) = (chain.len() as u64, Hash::of(&chain));
            return Ok(vec![Part { name: ROSTER_PART.into(), size, hash }]);
        }
        if !matches!(row.content(), Some(Message::Offer | Message::Event(_))) {
            return Ok(Vec::new());
        }
        let sql = "SELECT id, number FROM rosters JOIN members ON roster = id WHERE address = ?";
        let mut stamps = self.all(sql, [Text(&row.peer)], |row| {
            Ok(Version { roster: row.text("id")?, number: row.get("number")? }.stamp())
        })?;
        stamps.truncate(MAX_PARTS.saturating_sub(row.parts.len()));
        Ok(stamps)
    }

    /// Answers each stamp of a member that differs from ours with our chain. A member that is behind
    /// takes it, and one that is ahead answers with its own.
    fn note_stamps(&self, from: Address, parts: &[Part]) -> Result<()> {
        for Version { roster, number } in parts.iter().filter_map(Version::stamped) {
            let Some(held) = self.held_roster(roster)? else { continue };
            if number == held.version.number || !self.lists(roster, from)? {
                continue;
            }
            let sql =
                "UPDATE rosters SET heard = ?2, heard_from = ?3 WHERE id = ?1 AND number < ?2";
            self.run(sql, (Text(roster), i64::try_from(number).unwrap_or(i64::MAX), Text(from)))?;
            let is_told = format!("SELECT EXISTS (SELECT 1 {CARRYING} AND peer = ?2)");
            if !self.value(&is_told, (roster.0, Text(from)))? {
                self.tell_roster(held.version, from)?;
            }
        }
        Ok(())
    }
}

//! The invites that we made, and who has used them.

use extend::ext;
use hnode_keys::Address;
use hnode_protocol::{Hash, invite::InviteSecret};
use rusqlite::Row;
use serde::Serialize;

use crate::{
    error::{Noun, Result},
    store::{Columns, Db, Text, id_range, unique},
};

/// An invite that we made.
#[derive(Debug, Serialize)]
pub struct Issued {
    pub id: Hash,
    pub uses: u32,
    pub used: u32,
    pub expires: u64,
    pub revoked: bool,
    /// The name that it is for, if it is the code of a team or a machine.
    pub person: Option<String>,
    #[serde(skip)]
    pub expired: bool,
}

const ISSUED: &str =
    "SELECT *, (SELECT count(*) FROM redeemed WHERE invite = id) AS used FROM invites";
/// Whether an invite still admits anyone at the time `?1`.
const OPEN: &str =
    "NOT revoked AND expires > ?1 AND uses > (SELECT count(*) FROM redeemed WHERE invite = id)";

#[ext(pub(crate), name = InviteRows)]
impl Db<'_> {
    fn add_invite(&self, secret: &InviteSecret, uses: u32, expires: u64) -> Result<()> {
        let sql = "INSERT INTO invites (id, secret, uses, expires) VALUES (?, ?, ?, ?)";
        self.run(sql, (Text(secret.id()), secret.0, uses, expires)).map(drop)
    }

    /// Makes an invite good only for one name in one roster, and if `alone`, the only one for that.
    fn reserve_invite(&self, id: Hash, (roster, person): (Hash, &str), alone: bool) -> Result<()> {
        let earlier = format!(
            "UPDATE invites SET revoked = 1 WHERE {OPEN} AND roster = ?2 AND person = ?3 AND ?4"
        );
        self.run(&earlier, (self.now(), Text(roster), person, alone))?;
        let sql = "UPDATE invites SET roster = ?, person = ? WHERE id = ?";
        self.run(sql, (Text(roster), person, Text(id))).map(drop)
    }

    fn has_invite(&self, id: Hash) -> Result<bool> {
        self.value("SELECT EXISTS (SELECT 1 FROM invites WHERE id = ?)", [Text(id)])
    }

    /// Newest first.
    fn invites(&self) -> Result<Vec<Issued>> {
        self.all(&format!("{ISSUED} ORDER BY rowid DESC"), [], |row| issued(row, self.now()))
    }

    /// The secrets of the invites that still admit anyone, newest first.
    fn open_invites(&self) -> Result<Vec<InviteSecret>> {
        let sql = format!("SELECT secret FROM invites WHERE {OPEN} ORDER BY rowid DESC");
        self.all(&sql, [self.now()], |row| row.get(0).map(InviteSecret))
    }

    /// The names in `roster` for which a code of ours can still be used, oldest first.
    fn invited_to(&self, roster: Hash) -> Result<Vec<String>> {
        let sql = format!("SELECT person FROM invites WHERE {OPEN} AND roster = ?2 ORDER BY rowid");
        self.all(&sql, (self.now(), Text(roster)), |row| row.get(0))
    }

    /// Revokes the invite whose id starts with `typed`.
    fn revoke_invite(&self, typed: &str) -> Result<Issued> {
        let found = self.all(
            &format!("{ISSUED} WHERE id >= ? AND id < ? LIMIT 2"),
            id_range(typed),
            |row| issued(row, self.now()),
        )?;
        let invite = unique(Noun::Invite, typed, found)?;
        self.run("UPDATE invites SET revoked = 1 WHERE id = ?", [Text(invite.id)])?;
        Ok(Issued { revoked: true, ..invite })
    }

    /// Takes one use of an invite for `address`, if there is one and `address` never had one. So a
    /// guest who was removed cannot come back by the same code. Our clock decides, since the time in
    /// a message is only its sender's claim. `seat` is what the invite must be reserved for.
    fn spend_invite(&self, id: Hash, address: Address, seat: Option<(Hash, &str)>) -> Result<bool> {
        let sql = format!(
            "INSERT OR IGNORE INTO redeemed SELECT id, ?3 FROM invites WHERE id = ?2 AND {OPEN}
             AND roster IS ?4 AND person IS ?5"
        );
        let (roster, person) = seat.unzip();
        Ok(self.run(&sql, (self.now(), Text(id), Text(address), roster.map(Text), person))? > 0)
    }
}

fn issued(row: &Row, now: u64) -> rusqlite::Result<Issued> {
    let (uses, used, expires) = (row.get("uses")?, row.get("used")?, row.get("expires")?);
    Ok(Issued {
        id: row.text("id")?,
        uses,
        used,
        expires,
        revoked: row.get("revoked")?,
        person: row.get("person")?,
        expired: expires <= now,
    })
}

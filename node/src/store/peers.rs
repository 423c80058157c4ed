//! Other addresses: their standing, their card, the routes to them and their saved names.

use hnode_keys::Address;
use hnode_protocol::{Host, SignedCard, Who, limits::DAY, trust::Standing};
use rusqlite::Row;

use super::{Columns, Db, Text};
use crate::error::Result;

/// How long after our last word in a thread its other party keeps a pass.
pub(crate) const THREAD_LIFE: u64 = 90 * DAY;
/// Strangers whose request is remembered with nothing held. Keys cost nothing, so there must be a cap.
const MAX_REQUESTS: usize = 500;

/// What we know of one address.
#[derive(Debug, Clone)]
pub(crate) struct Peer {
    pub address: Address,
    pub standing: Standing,
    pub card: Option<SignedCard>,
    pub relay: Option<Host>,
    pub direct: Option<Host>,
    pub asked: Option<u64>,
}

impl Db<'_> {
    pub fn peer(&self, address: Address) -> Result<Peer> {
        let unknown = Peer {
            address,
            standing: Standing::Stranger,
            card: None,
            relay: None,
            direct: None,
            asked: None,
        };
        Ok(self
            .one("SELECT * FROM peers WHERE address = ?", [Text(address)], peer)?
            .unwrap_or(unknown))
    }

    pub fn standing(&self, address: Address) -> Result<Standing> {
        let found =
            self.one("SELECT standing FROM peers WHERE address = ?", [Text(address)], |row| {
                row.text("standing")
            })?;
        Ok(found.unwrap_or(Standing::Stranger))
    }

    /// Everyone about whom the owner has decided, newest first.
    pub fn decided(&self) -> Result<Vec<Peer>> {
        self.all("SELECT * FROM peers WHERE standing != 'stranger' ORDER BY rowid DESC", [], peer)
    }

    /// Strangers who want in, newest first.
    pub fn requests(&self) -> Result<Vec<Peer>> {
        self.all("SELECT * FROM peers WHERE standing = 'stranger' AND asked NOT NULL ORDER BY asked DESC", [], peer)
    }

    pub fn request_count(&self) -> Result<usize> {
        self.value("SELECT count(*) FROM peers WHERE standing = 'stranger' AND asked NOT NULL", [])
    }

    /// Those who get a lane of their own in our mailboxes, the most trusted first.
    pub fn pass_holders(&self, now: u64) -> Result<Vec<Address>> {
        let sql = "SELECT address FROM peers WHERE standing IN ('guest', 'contact')
                   OR (standing = 'stranger' AND thread_until > ?) ORDER BY standing, thread_until DESC";
        self.all(sql, [now], |row| row.text("address"))
    }

    /// Those with an open thread whom we can dial.
    pub fn dialable(&self, now: u64) -> Result<Vec<Address>> {
        let sql = "SELECT address FROM peers WHERE direct NOT NULL AND thread_until > ? AND standing != 'blocked'";
        self.all(sql, [now], |row| row.text("address"))
    }

    /// Records the decision alone. `Courier::set_standing` also does what follows from it.
    pub fn set_standing(&self, address: Address, standing: Standing) -> Result<()> {
        self.know(address)?;
        let sql = "UPDATE peers SET standing = ?2, asked = NULL, thread_until = iif(?3, thread_until, 0) WHERE address = ?1";
        self.run(sql, (Text(address), Text(standing), standing > Standing::Stranger))?;
        self.tick().map(drop)
    }

    /// Notes that a stranger wants in.
    pub fn note_request(&self, address: Address, now: u64) -> Result<()> {
        self.know(address)?;
        self.run("UPDATE peers SET asked = ?2 WHERE address = ?1", (Text(address), now))?;
        let oldest = "DELETE FROM peers WHERE address IN (
                        SELECT address FROM peers WHERE standing = 'stranger' AND asked NOT NULL
                        AND thread_until = 0 AND relay IS NULL AND direct IS NULL
                        AND address NOT IN (SELECT sender FROM handoffs WHERE hidden)
                        ORDER BY asked DESC, rowid DESC LIMIT -1 OFFSET ?)";
        self.run(oldest, [MAX_REQUESTS])?;
        self.tick().map(drop)
    }

    /// Notes that we spoke to `address`, so its replies are expected.
    pub fn keep_thread_open(&self, address: Address, now: u64) -> Result<()> {
        self.know(address)?;
        self.run(
            "UPDATE peers SET thread_until = ?2 WHERE address = ?1",
            (Text(address), now + THREAD_LIFE),
        )
        .map(drop)
    }

    /// Keeps a card unless we have a newer one, and returns the one that we have now.
    pub fn learn(&self, card: &SignedCard) -> Result<SignedCard> {
        if let Some(known) =
            self.peer(card.address)?.card.filter(|known| known.sequence >= card.sequence)
        {
            return Ok(known);
        }
        self.know(card.address)?;
        self.run(
            "UPDATE peers SET card = ?2 WHERE address = ?1",
            (Text(card.address), card.as_bytes()),
        )?;
        self.hasten(card.address)?;
        Ok(card.clone())
    }

    /// Saves the routes that are given, and keeps the others.
    pub fn set_routes(
        &self,
        address: Address,
        relay: Option<&Host>,
        direct: Option<&Host>,
    ) -> Result<()> {
        self.know(address)?;
        let sql = "UPDATE peers SET relay = coalesce(?2, relay), direct = coalesce(?3, direct) WHERE address = ?1";
        self.run(sql, (Text(address), relay.map(Text), direct.map(Text)))?;
        self.hasten(address)
    }

    /// Saves a name for a bare address or a mail address. A mailbox name is pinned, not listed.
    pub fn set_name(&self, name: &Who, who: &Who) -> Result<()> {
        self.run(
            "REPLACE INTO names VALUES (?, ?, ?)",
            (Text(name), Text(who), matches!(name, Who::Mailbox(..))),
        )
        .map(drop)
    }

    pub fn remove_name(&self, name: &Who) -> Result<bool> {
        Ok(self.run("DELETE FROM names WHERE name = ?", [Text(name)])? > 0)
    }

    pub fn named(&self, name: &Who) -> Result<Option<Who>> {
        self.one("SELECT who FROM names WHERE name = ?", [Text(name)], |row| row.text("who"))
    }

    pub fn name_of(&self, who: &Who) -> Result<Option<String>> {
        self.one(
            "SELECT name FROM names WHERE who = ? AND NOT pinned ORDER BY rowid DESC",
            [Text(who)],
            |row| row.get(0),
        )
    }

    /// Saved names, newest first.
    pub fn names(&self) -> Result<Vec<(String, Who)>> {
        self.all("SELECT * FROM names WHERE NOT pinned ORDER BY rowid DESC", [], |row| {
            Ok((row.get("name")?, row.text("who")?))
        })
    }

    fn know(&self, address: Address) -> Result<()> {
        self.run("INSERT OR IGNORE INTO peers (address) VALUES (?)", [Text(address)]).map(drop)
    }
}

fn peer(row: &Row) -> rusqlite::Result<Peer> {
    Ok(Peer {
        address: row.text("address")?,
        standing: row.text("standing")?,
        card: row
            .get::<_, Option<Vec<u8>>>("card")?
            .and_then(|bytes| SignedCard::verify(&bytes).ok()),
        relay: row.optional("relay")?,
        direct: row.optional("direct")?,
        asked: row.get("asked")?,
    })
}

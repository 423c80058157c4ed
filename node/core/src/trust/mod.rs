//! Who may do what: the standings, grants and invites that the owner has decided on, and the log.
//!
//! [`Standings::verdict`] is the only way to the trust table, whichever route or face a request
//! came by.

mod grants;
mod invites;
mod log;
#[cfg(test)]
mod tests;

use extend::ext;
use hnode_keys::Address;
use hnode_protocol::trust::{self, Request, Standing, Verdict};

use crate::{
    error::Result,
    store::{Columns, Db, Text},
};

pub(crate) use self::{grants::GrantRows, invites::InviteRows, log::TrustLog};
pub use self::{
    invites::Issued,
    log::{LogEntry, Logged},
};

/// Strangers whose request is remembered with nothing held. Keys cost nothing, so there must be a cap.
const MAX_REQUESTS: usize = 500;

hnode_protocol::words! {
    /// What a stranger did that made it a request.
    Knock {
        /// It sent a handoff, which is held.
        Handoff = "handoff",
        /// It sent something that was too large to hold, or for which there was no room.
        Refused = "refused",
        /// It showed a code that was used up, revoked or expired.
        Code = "code",
        /// It made a live call.
        Call = "call",
    }
}

#[ext(pub(crate), name = Standings)]
impl Db<'_> {
    /// What happens to a request of `address`.
    fn verdict(&self, address: Address, request: Request<'_>) -> Result<Verdict> {
        Ok(trust::verdict(self.standing(address)?, request))
    }

    /// The standing of `address`. The owner is no stranger to their own node.
    fn standing(&self, address: Address) -> Result<Standing> {
        if address == self.address() { Ok(Standing::Contact) } else { self.decision(address) }
    }

    /// What the owner has decided about `address`, even if it is their own.
    fn decision(&self, address: Address) -> Result<Standing> {
        let sql = "SELECT standing FROM peers WHERE address = ?";
        Ok(self
            .one(sql, [Text(address)], |row| row.text("standing"))?
            .unwrap_or(Standing::Stranger))
    }

    /// Records a decision, and ends the grants of anyone who is no contact. Delivery's
    /// `set_standing` also deals with what they have sent.
    fn decide(&self, address: Address, standing: Standing) -> Result<()> {
        let before = self.decision(address)?;
        if standing != Standing::Contact {
            self.revoke(address, |_| true)?;
        }
        if standing != before {
            self.log(address, Logged::Standing, &format!("{before} to {standing}"))?;
        }
        self.know(address)?;
        let sql = "UPDATE peers SET standing = ?2, asked = NULL, joining = NULL, basis = NULL, thread_until = iif(?3, thread_until, 0) WHERE address = ?1";
        self.run(sql, (Text(address), Text(standing), standing > Standing::Stranger))?;
        self.tick().map(drop)
    }

    /// Whether `address` is a stranger by the owner's `trust remove`.
    fn is_dismissed(&self, address: Address) -> Result<bool> {
        self.value(
            "SELECT EXISTS (SELECT 1 FROM peers WHERE address = ? AND basis = 'dismissed')",
            [Text(address)],
        )
    }

    /// Lets rosters make a guest of `address` again, since the owner has given it a code or used its.
    fn undismiss(&self, address: Address) -> Result<()> {
        let sql = "UPDATE peers SET basis = NULL WHERE address = ? AND basis = 'dismissed'";
        self.run(sql, [Text(address)]).map(drop)
    }

    /// Everyone about whom the owner has decided, newest first.
    fn decided(&self) -> Result<Vec<Address>> {
        let sql = "SELECT address FROM peers WHERE standing != 'stranger' ORDER BY rowid DESC";
        self.all(sql, [], |row| row.text("address"))
    }

    /// Strangers who want in, newest first, and when and how each last asked.
    fn requests(&self) -> Result<Vec<(Address, u64, Option<Knock>)>> {
        let sql = "SELECT address, asked, asked_by FROM peers WHERE standing = 'stranger' AND asked NOT NULL ORDER BY asked DESC";
        self.all(sql, [], |row| {
            Ok((row.text("address")?, row.get("asked")?, row.optional("asked_by")?))
        })
    }

    fn request_count(&self) -> Result<usize> {
        self.value("SELECT count(*) FROM peers WHERE standing = 'stranger' AND asked NOT NULL", [])
    }

    /// Notes that a stranger wants in.
    fn note_request(&self, address: Address, by: Knock) -> Result<()> {
        self.know(address)?;
        self.run(
            "UPDATE peers SET asked = ?2, asked_by = ?3 WHERE address = ?1",
            (Text(address), self.now(), Text(by)),
        )?;
        let oldest = "DELETE FROM peers WHERE address IN (
            SELECT address FROM peers WHERE standing = 'stranger' AND asked NOT NULL
                AND thread_until = 0 AND relay IS NULL AND direct IS NULL AND basis IS NULL
                AND address NOT IN (SELECT sender FROM handoffs WHERE hidden)
            ORDER BY asked DESC, rowid DESC LIMIT -1 OFFSET ?)";
        self.run(oldest, [MAX_REQUESTS])?;
        self.tick().map(drop)
    }

    /// Gives `address` a row in `peers`, as a stranger, unless it has one.
    fn know(&self, address: Address) -> Result<()> {
        self.run("INSERT OR IGNORE INTO peers (address) VALUES (?)", [Text(address)]).map(drop)
    }
}

//! What lets a handoff travel on: the signed headers that came, and which handoff led to which.

use extend::ext;
use hnode_protocol::{HandoffId, envelope::Verified};

use super::handoffs::{Handoff, handoff};
use crate::{
    error::Result,
    store::{Db, Text},
};

#[ext(pub(crate), name = Onward)]
impl Db<'_> {
    /// Keeps the header of an offer or an event for as long as the message's own row. A mail's names
    /// no recipient, so whoever was shown it could give it to anyone as a message, and it is not kept.
    fn keep_signed(&self, header: &Verified) -> Result<()> {
        let row = (Text(HandoffId::of(header.from, header.id)), header.signed());
        header.to.map_or(Ok(()), |_| self.run("REPLACE INTO signed VALUES (?, ?)", row).map(drop))
    }

    /// The header and signature of the message `id`, if they are kept.
    fn signed(&self, id: HandoffId) -> Result<Option<Vec<u8>>> {
        self.one("SELECT header FROM signed WHERE id = ?", [Text(id)], |row| row.get(0))
    }

    /// Whether the event `one` was filed here after `other`. No clock decides that.
    fn is_filed_after(&self, one: HandoffId, other: HandoffId) -> Result<bool> {
        let sql = "SELECT one.rowid > other.rowid FROM events one, events other WHERE one.id = ? AND other.id = ?";
        self.value(sql, (Text(one), Text(other)))
    }

    /// The handoffs that say that they forward or follow `id`, newest first.
    fn later(&self, id: HandoffId) -> Result<Vec<Handoff>> {
        let sql = "SELECT h.* FROM links JOIN handoffs h ON h.id = handoff WHERE earlier = ? AND NOT hidden ORDER BY seq DESC";
        self.all(sql, [Text(id)], handoff)
    }
}

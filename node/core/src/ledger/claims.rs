//! Those who claim to be the recipient of a handoff that we mailed.

use extend::ext;
use hnode_keys::Address;
use hnode_protocol::{
    HandoffId,
    thread::{Act, Delivery, Event},
};

use super::handoffs::Handoffs;
use crate::{
    error::Result,
    store::{Columns, Db, Text},
};

#[ext(pub(crate), name = Claims)]
impl Db<'_> {
    /// Who has spoken as the recipient of a mail of ours, and what they did, oldest first.
    fn claims(&self, id: HandoffId) -> Result<Vec<(Address, Act)>> {
        let sql = "SELECT author, event FROM events INDEXED BY held_events WHERE handoff = ? AND held ORDER BY rowid";
        self.all(sql, [Text(id)], |row| Ok((row.text("author")?, row.json::<Event>("event")?.act)))
    }

    /// Makes `address` the recipient of each mailed handoff that it has claimed.
    fn settle_claims(&self, address: Address) -> Result<()> {
        for id in self.all(
            "SELECT DISTINCT handoff FROM events WHERE held AND author = ?",
            [Text(address)],
            |row| row.text("handoff"),
        )? {
            if self.handoff(id)?.is_some_and(|handoff| handoff.is_unclaimed()) {
                self.run(
                    "UPDATE handoffs SET recipient = ? WHERE id = ?",
                    (Text(address), Text(id)),
                )?;
                self.run(
                    "DELETE FROM events WHERE handoff = ? AND held AND author != ?",
                    (Text(id), Text(address)),
                )?;
                self.advance(id, Delivery::Read, None)?;
                self.reveal(id)?;
            }
        }
        Ok(())
    }
}

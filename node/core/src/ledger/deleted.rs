//! Deleting a handoff's rows, and what each sender's messages take.

use extend::ext;
use hnode_keys::Address;
use hnode_protocol::{HandoffId, Who, envelope::Part};

use super::handoffs::{Handoff, handoff, id_and_parts};
use crate::{
    error::Result,
    store::{Columns, Db, Text},
};

#[ext(pub(crate), name = Deletions)]
impl Db<'_> {
    /// All that `sender` has sent us, even if it is hidden.
    fn received_from(&self, sender: &Who) -> Result<Vec<Handoff>> {
        self.all("SELECT * FROM handoffs WHERE inbound AND sender = ?", [Text(sender)], handoff)
    }

    /// Removes a handoff from every table, and returns each of its messages with its parts.
    fn erase(&self, handoff: &Handoff, is_finished: bool) -> Result<Vec<(HandoffId, Vec<Part>)>> {
        let id = Text(handoff.id);
        let sql = "DELETE FROM events WHERE handoff = ? RETURNING id, parts";
        let mut messages = self.all(sql, [&id], id_and_parts)?;
        messages.push((handoff.id, handoff.parts.clone()));
        for rows in [
            "handoffs WHERE id",
            "steps WHERE handoff",
            "opened WHERE handoff",
            "noticed WHERE handoff",
            "followers WHERE handoff",
            "tasks WHERE id",
            "offerees WHERE handoff",
            "mail_threads WHERE handoff",
        ] {
            self.run(&format!("DELETE FROM {rows} = ?"), [&id])?;
        }
        self.run("DELETE FROM outbox WHERE copy_of = ?", [Text(handoff.message)])?;
        self.run("REPLACE INTO deleted VALUES (?, ?)", (id, is_finished))?;
        self.tick().map(|_| messages)
    }

    /// Removes the events of `author` whose handoff never came, and returns them with their parts.
    fn erase_parked(&self, author: &Who) -> Result<Vec<(HandoffId, Vec<Part>)>> {
        let sql = "DELETE FROM events WHERE author = ? AND handoff NOT IN (SELECT id FROM handoffs)
                   RETURNING id, parts";
        self.all(sql, [Text(author)], id_and_parts)
    }

    /// Up to ten threads that `author` has written in, those with the largest events first.
    fn threads_with(&self, author: &Who) -> Result<Vec<HandoffId>> {
        let sql = "SELECT handoff FROM events WHERE author = ? GROUP BY handoff
                   ORDER BY sum((SELECT bytes FROM sizes WHERE sizes.id = events.id)) DESC LIMIT 10";
        self.all(sql, [Text(author)], |row| row.text("handoff"))
    }

    /// If the handoff `id` was deleted, whether both sides knew that its work had ended.
    fn deleted(&self, id: HandoffId) -> Result<Option<bool>> {
        let sql = "SELECT finished FROM deleted WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM handoffs WHERE id = ?1)";
        self.one(sql, [Text(id)], |row| row.get(0))
    }

    /// The bytes that the messages of `sender` take here.
    fn stored_by(&self, sender: Address) -> Result<u64> {
        let sql = "SELECT bytes FROM stored WHERE sender = ? AND bytes > 0";
        Ok(self.one(sql, [Text(sender)], |row| row.get(0))?.unwrap_or(0))
    }

    /// The other senders whose messages take the most.
    fn largest_senders(&self, count: usize) -> Result<Vec<(Who, u64)>> {
        let sql =
            "SELECT * FROM stored WHERE bytes > 0 AND sender != ? ORDER BY bytes DESC LIMIT ?";
        self.all(sql, (Text(self.address()), count), |row| {
            Ok((row.text("sender")?, row.get("bytes")?))
        })
    }

    /// Whether any row names the message `id`, and so its blobs.
    fn has_message(&self, id: HandoffId) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM handoffs WHERE id = ?1) OR EXISTS (SELECT 1 FROM events WHERE id = ?1)";
        self.value(sql, [Text(id)])
    }
}

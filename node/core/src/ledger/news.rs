//! Whether there is news: something that has arrived and that nobody has been told of.

use extend::ext;
use hnode_protocol::HandoffId;

use super::{
    handoffs::{Handoffs, Side},
    waiting::Waits,
};
use crate::{
    error::Result,
    store::{Columns, Db, Text},
};

/// The most arrivals that one look reports.
const MAX_ARRIVALS: usize = 50;

/// The bits of `fresh`: the handoff itself, an event or a failure; and a receipt.
pub(super) const WORDS: u8 = 1;
pub(super) const RECEIPTS: u8 = 2;

/// What someone waits for.
#[derive(Debug, Clone)]
pub enum Awaited {
    /// Anything on this side that no listing has reported.
    On(Side),
    /// The same on either side.
    Anything,
    /// Anything in the thread whose id starts with this, receipts too, or the end of its work.
    Thread(String),
    /// The same, but only the other side's words count.
    Reply(String),
}

/// A handoff with something in it that nobody has looked at.
#[derive(Debug)]
pub struct Arrival {
    pub id: HandoffId,
    /// How many events the other side has added.
    pub events: u32,
}

#[ext(pub(crate), name = News)]
impl Db<'_> {
    fn has_news(&self, awaited: &Awaited) -> Result<bool> {
        Ok(match awaited {
            Awaited::On(side) => {
                let rows = "SELECT 1 FROM handoffs INDEXED BY fresh WHERE fresh";
                self.value(&format!("SELECT EXISTS ({rows} AND {})", side.filter()), [])?
            }
            Awaited::Anything => {
                self.has_news(&Awaited::On(Side::Inbox))?
                    || self.has_news(&Awaited::On(Side::Sent))?
            }
            Awaited::Thread(id) => {
                let handoff = self.find_handoff(id)?;
                handoff.work.is_final()
                    || self.has_unseen(handoff.id)?
                    || self.value("SELECT fresh FROM handoffs WHERE id = ?", [Text(handoff.id)])?
            }
            Awaited::Reply(id) => {
                let handoff = self.find_handoff(id)?;
                handoff.work.is_final() || handoff.has_new_words() || self.has_unseen(handoff.id)?
            }
        })
    }

    /// Makes something that has happened to a handoff news.
    fn add_news(&self, id: HandoffId) -> Result<()> {
        let sql = "UPDATE handoffs SET fresh = fresh | ?, changed = ? WHERE id = ?";
        self.run(sql, (WORDS, self.tick()?, Text(id))).map(drop)
    }

    /// The number of a handoff's last change.
    fn changed(&self, id: HandoffId) -> Result<u64> {
        self.value("SELECT coalesce(max(changed), 0) FROM handoffs WHERE id = ?", [Text(id)])
    }

    /// Counts one handoff's news as reported.
    fn report(&self, id: HandoffId) -> Result<()> {
        self.run("UPDATE handoffs SET fresh = 0 WHERE id = ? AND fresh", [Text(id)]).map(drop)
    }

    /// What has arrived that the agent's `session` has not been told of, newest first. Receipts do
    /// not count.
    fn arrivals(&self, session: &str) -> Result<Vec<Arrival>> {
        let sql = "SELECT id, heard FROM (
                SELECT id, inbound, (SELECT count(*) FROM events WHERE handoff = h.id AND author != ?1) AS heard
                FROM handoffs h INDEXED BY fresh WHERE fresh AND NOT hidden AND fresh & 1 ORDER BY seq DESC LIMIT ?3
            ) WHERE (inbound OR heard)
            AND NOT EXISTS (SELECT 1 FROM noticed WHERE session = ?2 AND handoff = id AND events = heard)";
        self.all(sql, (Text(self.address()), session, MAX_ARRIVALS), |row| {
            Ok(Arrival { id: row.text("id")?, events: row.get("heard")? })
        })
    }

    fn mark_noticed(&self, session: &str, arrivals: &[Arrival]) -> Result<()> {
        self.run("DELETE FROM noticed WHERE NOT EXISTS (SELECT 1 FROM handoffs WHERE id = handoff AND fresh)", [])?;
        for Arrival { id, events } in arrivals {
            self.run("REPLACE INTO noticed VALUES (?, ?, ?)", (session, Text(id), events))?;
        }
        Ok(())
    }
}

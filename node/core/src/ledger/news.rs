//! Whether there is news: something that has arrived and that nobody has been told of.

use extend::ext;
use hnode_protocol::{HandoffId, thread::Delivery};

use super::{
    events::{Entry, Events},
    handoffs::{Handoff, Handoffs, Side},
};
use crate::{
    error::Result,
    store::{Columns, Db, Text},
};

/// The most arrivals that one look reports.
const MAX_ARRIVALS: usize = 50;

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
                self.value(&format!("SELECT EXISTS (SELECT 1 FROM {})", fresh(*side)), [])?
            }
            Awaited::Anything => {
                self.has_news(&Awaited::On(Side::Inbox))?
                    || self.has_news(&Awaited::On(Side::Sent))?
            }
            Awaited::Thread(id) => {
                self.find_handoff(id).map(|handoff| handoff.fresh || handoff.work.is_final())?
            }
            Awaited::Reply(id) => {
                let handoff = self.find_handoff(id)?;
                let theirs = |last: Entry| last.author != self.address();
                handoff.work.is_final()
                    || (handoff.fresh && self.thread(&handoff)?.pop().is_some_and(theirs))
            }
        })
    }

    /// How many handoffs on `side` have news.
    fn count_news(&self, side: Side) -> Result<usize> {
        self.value(&format!("SELECT count(*) FROM {}", fresh(side)), [])
    }

    /// Counts all the news on `side` as reported.
    fn report_side(&self, side: Side) -> Result<()> {
        let sql = "UPDATE handoffs INDEXED BY fresh SET fresh = 0 WHERE fresh AND";
        self.run(&format!("{sql} {}", side.filter()), []).map(drop)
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
                FROM handoffs h INDEXED BY fresh WHERE fresh AND NOT hidden ORDER BY seq DESC LIMIT ?3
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

impl Handoff {
    /// Whether showing it to the owner would be news to them, or to its sender.
    pub fn is_unread(&self) -> bool {
        self.fresh || (self.inbound && self.delivery < Delivery::Read)
    }
}

fn fresh(side: Side) -> String {
    format!("handoffs INDEXED BY fresh WHERE fresh AND {}", side.filter())
}

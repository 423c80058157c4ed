//! What has arrived, in order, and which agent session it concerns. Triggers keep the list.

use extend::ext;
use hnode_protocol::{HandoffId, Who, thread::Act, trust::Standing};

use super::{handoffs::handoff, waiting::Why};
use crate::{
    error::Result,
    store::{Columns, Db, Text},
};

/// One thing that came to wait for the owner.
pub(crate) struct Arrived {
    /// Its place in the list.
    pub seq: u64,
    pub id: HandoffId,
    pub why: Why,
}

const ROWS: &str = "SELECT a.seq AS place, failed, author, act, h.* FROM arrivals a
    JOIN handoffs h ON h.id = a.handoff AND NOT hidden LEFT JOIN events e ON e.id = a.event";

#[ext(pub(crate), name = Arrivals)]
impl Db<'_> {
    fn last_arrival(&self) -> Result<u64> {
        self.value("SELECT coalesce(max(seq), 0) FROM arrivals", [])
    }

    /// What has come since the place `after`.
    fn arrived_after(&self, after: u64) -> Result<Vec<Arrived>> {
        let which = "WHERE a.seq > ? AND (a.event IS NULL OR NOT held)
                     AND coalesce(author, sender) NOT IN (SELECT address FROM peers WHERE standing = 'blocked')";
        arrived(self, which, [after])
    }

    /// The same for what contacts have said in the threads of `session`, that nobody has been shown
    /// and that no session was woken for.
    fn arrived_for(&self, session: &str, after: u64) -> Result<Vec<Arrived>> {
        let which = "JOIN followers f ON f.handoff = a.handoff JOIN peers ON address = author
                     WHERE session = ? AND a.seq > max(told, ?) AND unseen AND NOT held AND standing = ?";
        arrived(self, which, (session, after, Text(Standing::Contact)))
    }

    /// Makes `session`, if there is one, the session that the thread of `id` concerns.
    fn follow(&self, id: HandoffId, session: Option<&str>) -> Result<()> {
        let Some(session) = session.filter(|it| !it.is_empty()) else { return Ok(()) };
        let sql = "INSERT INTO followers (handoff, session) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET session = ?2";
        self.run(sql, (Text(id), session)).map(drop)
    }

    /// Whether any thread concerns `session`. Questions are asked in finished ones too.
    fn follows_any(&self, session: &str) -> Result<bool> {
        self.value("SELECT EXISTS (SELECT 1 FROM followers WHERE session = ?)", [session])
    }

    fn mark_woken(&self, arrived: &Arrived) -> Result<()> {
        let sql = "UPDATE followers SET told = ? WHERE handoff = ?";
        self.run(sql, (arrived.seq, Text(arrived.id))).map(drop)
    }
}

fn arrived(db: &Db, which: &str, params: impl rusqlite::Params) -> Result<Vec<Arrived>> {
    let rows = db.all(&format!("{ROWS} {which} ORDER BY a.seq"), params, |row| {
        let (seq, handoff) = (row.get("place")?, handoff(row)?);
        let why = match row.optional::<Who>("author")?.zip(row.optional::<Act>("act")?) {
            Some((author, act)) if !handoff.shows(&author, act) => return Ok(None),
            Some((_, act)) => Why::of(act),
            None if row.get("failed")? => Why::Undelivered,
            None => Why::Offer,
        };
        Ok(Some(Arrived { seq, id: handoff.id, why }))
    })?;
    Ok(rows.into_iter().flatten().collect())
}

//! What `doctor` asks of the database.

use super::Db;
use crate::error::Result;

impl Db<'_> {
    /// The first thing that SQLite finds wrong, if anything.
    pub fn damage(&self) -> Result<Option<String>> {
        let verdict: String = self.value("PRAGMA quick_check(1)", [])?;
        Ok((verdict != "ok").then_some(verdict))
    }

    /// The later of the dates on our newest key and on the last handoff.
    pub fn latest_time(&self) -> Result<u64> {
        let sql = "SELECT max(coalesce((SELECT max(created) FROM sealing), 0),
                              coalesce((SELECT time FROM handoffs WHERE NOT hidden ORDER BY seq DESC LIMIT 1), 0))";
        self.value(sql, [])
    }
}

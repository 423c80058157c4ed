//! How much waits for the owner.

use super::Db;
use crate::error::Result;

/// The counts of what waits.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Overview {
    /// Grows with each change to a handoff, a task, a standing or the list of drafts.
    pub commit: u64,
    pub drafts: usize,
    /// Received handoffs with news that nobody has looked at.
    pub inbox: usize,
    /// The same of sent ones.
    pub sent: usize,
    pub requests: usize,
}

impl Db<'_> {
    pub fn overview(&self) -> Result<Overview> {
        let count = |rows: &str| self.value(&format!("SELECT count(*) FROM {rows}"), []);
        let fresh = "handoffs INDEXED BY fresh WHERE fresh AND NOT hidden";
        Ok(Overview {
            commit: self.meta("commit")?.unwrap_or_default(),
            drafts: count("drafts WHERE NOT sent")?,
            inbox: count(&format!("{fresh} AND inbound"))?,
            sent: count(&format!("{fresh} AND outbound"))?,
            requests: self.request_count()?,
        })
    }
}

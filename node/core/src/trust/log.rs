//! The log of what was decided and tried.

use extend::ext;
use hnode_keys::Address;
use hnode_protocol::words;
use serde::Serialize;

use crate::{
    error::Result,
    listing::{Listing, sql_limit},
    store::{Columns, Db, Text},
};

/// Refused attempts that are kept, of those that anyone can make. The other entries stay for good.
const MAX_NOISE: u64 = 10_000;
/// The characters of such an attempt's command line that are kept.
const MAX_NOISE_DETAIL: usize = 500;

words! {
    /// What an entry of the trust log records.
    Logged {
        /// The address got another standing.
        Standing = "standing",
        /// The address showed a valid invite.
        Invited = "invited",
        /// A roster listed the address, which made it a guest.
        Listed = "listed",
        /// The address sent a roster that is older than ours, or forked.
        RosterRefused = "roster_refused",
        /// The owner granted a command.
        Granted = "granted",
        /// A grant ended.
        Revoked = "revoked",
        /// A roster removed the address; or a grant, a share or an invite did not come back with a backup.
        Suspended = "suspended",
        /// A command was allowed, and is about to start.
        ExecAllowed = "exec_allowed",
        /// That command ended.
        ExecEnded = "exec_ended",
        /// A command was refused.
        ExecRefused = "exec_refused",
        /// A request named this address, but was replayed, passed on or forged.
        ExecForged = "exec_forged",
    }
}

/// One entry of the trust log.
#[derive(Debug, Serialize)]
pub struct LogEntry {
    pub time: u64,
    pub address: Address,
    pub event: Logged,
    pub detail: String,
}

#[ext(pub(crate), name = TrustLog)]
impl Db<'_> {
    fn log(&self, address: Address, event: Logged, detail: &str) -> Result<()> {
        let sql = "INSERT INTO trust_log (time, address, event, detail) VALUES (?, ?, ?, ?)";
        self.run(sql, (self.now(), Text(address), Text(event), detail)).map(drop)
    }

    /// Logs what anyone can cause, so that a flood fills no disk and pushes out no other entry.
    fn log_noise(&self, address: Address, event: Logged, detail: &str) -> Result<()> {
        let detail: String = detail.chars().take(MAX_NOISE_DETAIL).collect();
        let number: u64 = self.value("SELECT coalesce(max(noise), 0) + 1 FROM trust_log", [])?;
        let sql =
            "INSERT INTO trust_log (time, address, event, detail, noise) VALUES (?, ?, ?, ?, ?)";
        self.run(sql, (self.now(), Text(address), Text(event), detail, number))?;
        self.run("DELETE FROM trust_log WHERE noise <= ?", [number.saturating_sub(MAX_NOISE)])
            .map(drop)
    }

    /// The newest entries (all, if `limit` is 0).
    fn trust_log(&self, limit: usize) -> Result<Listing<LogEntry>> {
        let entries = self.all(
            "SELECT * FROM trust_log ORDER BY seq DESC LIMIT ?",
            [sql_limit(limit)],
            |row| {
                let (address, event) = (row.text("address")?, row.text("event")?);
                Ok(LogEntry { time: row.get("time")?, address, event, detail: row.get("detail")? })
            },
        )?;
        Ok(Listing::new(entries, self.value("SELECT count(*) FROM trust_log", [])?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_refusals_pushes_out_only_older_refusals() {
        let (home, who) =
            (tempfile::tempdir().unwrap(), hnode_keys::Identity::generate().address());
        let checked = crate::store::for_test(home.path()).0.write(|db| {
            db.log(who, Logged::Granted, "kept")?;
            for number in 0..=MAX_NOISE {
                db.log_noise(who, Logged::ExecRefused, &number.to_string())?;
            }
            let Listing { items: entries, total } = db.trust_log(0)?;
            let oldest: Vec<_> = entries.iter().rev().take(2).map(|entry| &*entry.detail).collect();
            assert_eq!((oldest, total as u64), (vec!["kept", "1"], MAX_NOISE + 1));
            Ok(())
        });
        checked.unwrap();
    }
}

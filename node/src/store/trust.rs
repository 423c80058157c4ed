//! Grants, invites, and the log of what was decided and tried.

use hnode_keys::Address;
use hnode_protocol::{Hash, invite::InviteSecret, trust::Grant, words};
use rusqlite::Row;
use serde::Serialize;

use super::{Columns, Db, Json, Text, id_range, now, unique};
use crate::error::Result;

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
        /// The owner granted a command.
        Granted = "granted",
        /// A grant ended.
        Revoked = "revoked",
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
pub(crate) struct LogEntry {
    pub time: u64,
    pub address: Address,
    pub event: Logged,
    pub detail: String,
}

/// An invite that we made.
#[derive(Debug, Serialize)]
pub(crate) struct Issued {
    pub id: Hash,
    pub uses: u32,
    pub used: u32,
    pub expires: u64,
    pub revoked: bool,
}

const ISSUED: &str =
    "SELECT *, (SELECT count(*) FROM redeemed WHERE invite = id) AS used FROM invites";
/// Whether an invite still admits anyone at the time `?1`.
const OPEN: &str =
    "NOT revoked AND expires > ?1 AND uses > (SELECT count(*) FROM redeemed WHERE invite = id)";

impl Db<'_> {
    pub fn grants(&self, address: Address) -> Result<Vec<Grant>> {
        self.all("SELECT * FROM grants WHERE address = ? ORDER BY rowid", [Text(address)], grant)
    }

    pub fn add_grant(&self, address: Address, grant: &Grant) -> Result<()> {
        let Grant { argv, typed, dir } = grant;
        // A name stands for one program, the one that the owner saw last.
        let as_typed: Vec<_> = [typed].into_iter().chain(argv.iter().skip(1)).cloned().collect();
        self.revoke(address, |old| old.argv != *argv && old.covers(&as_typed))?;
        let row = (Text(address), Json(argv), typed, Text(dir.display()));
        self.run("REPLACE INTO grants VALUES (?, ?, ?, ?)", row)?;
        self.log(address, Logged::Granted, &format!("{} in {}", command_line(argv), dir.display()))
    }

    /// Ends the grants of `address` that `which` picks, and counts them.
    pub fn revoke(&self, address: Address, which: impl Fn(&Grant) -> bool) -> Result<usize> {
        let ended: Vec<_> = self.grants(address)?.into_iter().filter(which).collect();
        for Grant { argv, .. } in &ended {
            self.run(
                "DELETE FROM grants WHERE address = ? AND argv = ?",
                (Text(address), Json(argv)),
            )?;
            self.log(address, Logged::Revoked, &command_line(argv))?;
        }
        Ok(ended.len())
    }

    pub fn add_invite(&self, secret: &InviteSecret, uses: u32, expires: u64) -> Result<()> {
        let sql = "INSERT INTO invites (id, secret, uses, expires) VALUES (?, ?, ?, ?)";
        self.run(sql, (Text(secret.id()), secret.0, uses, expires)).map(drop)
    }

    /// Newest first.
    pub fn invites(&self) -> Result<Vec<Issued>> {
        self.all(&format!("{ISSUED} ORDER BY rowid DESC"), [], issued)
    }

    /// The secrets of the invites that still admit anyone, newest first.
    pub fn open_invites(&self, now: u64) -> Result<Vec<InviteSecret>> {
        let sql = format!("SELECT secret FROM invites WHERE {OPEN} ORDER BY rowid DESC");
        self.all(&sql, [now], |row| row.get(0).map(InviteSecret))
    }

    /// Revokes the invite whose id starts with `typed`.
    pub fn revoke_invite(&self, typed: &str) -> Result<Issued> {
        let found = self.all(
            &format!("{ISSUED} WHERE id >= ? AND id < ? LIMIT 2"),
            id_range(typed),
            issued,
        )?;
        let invite = unique("invite", typed, found, "hnode invite --list")?;
        self.run("UPDATE invites SET revoked = 1 WHERE id = ?", [Text(invite.id)])?;
        Ok(Issued { revoked: true, ..invite })
    }

    /// Takes one use of an invite for `address`, if there is one and `address` never had one. So a
    /// guest who was removed cannot come back by the same code.
    pub fn spend_invite(&self, id: Hash, address: Address, now: u64) -> Result<bool> {
        let sql = format!(
            "INSERT OR IGNORE INTO redeemed SELECT id, ?3 FROM invites WHERE id = ?2 AND {OPEN}"
        );
        Ok(self.run(&sql, (now, Text(id), Text(address)))? > 0)
    }

    pub fn log(&self, address: Address, event: Logged, detail: &str) -> Result<()> {
        let sql = "INSERT INTO trust_log (time, address, event, detail) VALUES (?, ?, ?, ?)";
        self.run(sql, (now(), Text(address), Text(event), detail)).map(drop)
    }

    /// Logs what anyone can cause, so that a flood fills no disk and pushes out no other entry.
    pub fn log_noise(&self, address: Address, event: Logged, detail: &str) -> Result<()> {
        let detail: String = detail.chars().take(MAX_NOISE_DETAIL).collect();
        let number: u64 = self.value("SELECT coalesce(max(noise), 0) + 1 FROM trust_log", [])?;
        let sql =
            "INSERT INTO trust_log (time, address, event, detail, noise) VALUES (?, ?, ?, ?, ?)";
        self.run(sql, (now(), Text(address), Text(event), detail, number))?;
        self.run("DELETE FROM trust_log WHERE noise <= ?", [number.saturating_sub(MAX_NOISE)])
            .map(drop)
    }

    /// The newest entries (all, if `limit` is 0), and how many there are.
    pub fn trust_log(&self, limit: usize) -> Result<(Vec<LogEntry>, usize)> {
        let limit = i64::try_from(limit).ok().filter(|&limit| limit > 0).unwrap_or(-1);
        let entries =
            self.all("SELECT * FROM trust_log ORDER BY seq DESC LIMIT ?", [limit], |row| {
                let (address, event) = (row.text("address")?, row.text("event")?);
                Ok(LogEntry { time: row.get("time")?, address, event, detail: row.get("detail")? })
            })?;
        Ok((entries, self.value("SELECT count(*) FROM trust_log", [])?))
    }
}

/// An argv as one would type it, safe for a terminal.
pub(crate) fn command_line(argv: &[String]) -> String {
    argv.iter().map(crate::text::quote).collect::<Vec<_>>().join(" ").replace('\n', "\\n")
}

fn grant(row: &Row) -> rusqlite::Result<Grant> {
    Ok(Grant { argv: row.json("argv")?, typed: row.get("typed")?, dir: row.text("dir")? })
}

fn issued(row: &Row) -> rusqlite::Result<Issued> {
    let (uses, used, expires) = (row.get("uses")?, row.get("used")?, row.get("expires")?);
    Ok(Issued { id: row.text("id")?, uses, used, expires, revoked: row.get("revoked")? })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Store;

    #[test]
    fn a_flood_of_refusals_pushes_out_only_older_refusals() {
        let (home, who) =
            (tempfile::tempdir().unwrap(), hnode_keys::Identity::generate().address());
        let checked = Store::open(home.path()).unwrap().write(|db| {
            db.log(who, Logged::Granted, "kept")?;
            for number in 0..=MAX_NOISE {
                db.log_noise(who, Logged::ExecRefused, &number.to_string())?;
            }
            let (entries, total) = db.trust_log(0)?;
            let oldest: Vec<_> = entries.iter().rev().take(2).map(|entry| &*entry.detail).collect();
            assert_eq!((oldest, total as u64), (vec!["kept", "1"], MAX_NOISE + 1));
            Ok(())
        });
        checked.unwrap();
    }
}

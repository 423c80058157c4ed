//! The commands that each contact may run.

use extend::ext;
use hnode_keys::Address;
use hnode_protocol::trust::Grant;
use rusqlite::Row;

use super::log::{Logged, TrustLog};
use crate::{
    error::Result,
    os::command_line,
    store::{Columns, Db, Json, Text},
};

#[ext(pub(crate), name = GrantRows)]
impl Db<'_> {
    fn grants(&self, address: Address) -> Result<Vec<Grant>> {
        self.all("SELECT * FROM grants WHERE address = ? ORDER BY rowid", [Text(address)], grant)
    }

    fn add_grant(&self, address: Address, grant: &Grant) -> Result<()> {
        let Grant { argv, typed, dir } = grant;
        // A name stands for one program, the one that the owner saw last.
        let as_typed: Vec<_> = [typed].into_iter().chain(argv.iter().skip(1)).cloned().collect();
        self.revoke(address, |old| old.argv != *argv && old.covers(&as_typed))?;
        let row = (Text(address), Json(argv), typed, Text(dir.display()));
        self.run("REPLACE INTO grants VALUES (?, ?, ?, ?)", row)?;
        self.log(address, Logged::Granted, &format!("{} in {}", command_line(argv), dir.display()))
    }

    /// Ends the grants of `address` that `which` picks, and counts them.
    fn revoke(&self, address: Address, which: impl Fn(&Grant) -> bool) -> Result<usize> {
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
}

fn grant(row: &Row) -> rusqlite::Result<Grant> {
    Ok(Grant { argv: row.json("argv")?, typed: row.get("typed")?, dir: row.text("dir")? })
}

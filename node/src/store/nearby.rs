//! The nodes that `serve --lan` has found on the local network.

use hnode_keys::Address;
use hnode_protocol::Host;

use super::{Columns, Db, Text};
use crate::error::Result;

/// Places that are tried for one address. Anyone on the network can claim more.
const MAX_PLACES: usize = 8;

impl Db<'_> {
    /// Replaces what was found. It is believed until `until`.
    pub fn set_nearby(&self, found: &[(Address, Host)], until: u64) -> Result<()> {
        self.run("DELETE FROM nearby", [])?;
        for (address, host) in found {
            self.run("INSERT INTO nearby VALUES (?, ?, ?)", (Text(address), Text(host), until))?;
            self.hasten(*address)?;
        }
        Ok(())
    }

    /// Where `address` may be serving: as the owner typed it, then as the local network says.
    pub fn direct_hosts(&self, address: Address, now: u64) -> Result<Vec<Host>> {
        let sql = "SELECT direct AS host FROM peers WHERE address = ?1 AND direct NOT NULL UNION ALL
                   SELECT * FROM (SELECT host FROM nearby WHERE address = ?1 AND until > ?2 ORDER BY rowid DESC LIMIT ?3)";
        self.all(sql, (Text(address), now, MAX_PLACES), |row| row.text("host"))
    }
}

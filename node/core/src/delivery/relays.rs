//! Relays that we have met: their pinned keys, and our mailboxes at them.

use extend::ext;
use hnode_keys::{Address, KeyId};
use hnode_protocol::{
    Card, Host, decode, encode,
    relay::Join,
    voucher::{Stamp, Voucher},
};
use rusqlite::Row;

use super::peers::THREAD_LIFE;
use crate::{
    error::Result,
    store::{Columns, Db, Text},
};

/// Whether we have a mailbox at a relay at the time `?`. A node with no home keeps its reply
/// mailboxes for as long as a roster lists it.
const IN_USE: &str =
    "(home OR mailbox_until > ? OR mailbox_until AND EXISTS (SELECT 1 FROM members)
                      AND NOT EXISTS (SELECT 1 FROM relays WHERE home))";

/// One relay.
#[derive(Clone, PartialEq)]
pub(crate) struct Relay {
    pub host: Host,
    pub key: Address,
    /// Chosen with `relay use`. Elsewhere we have at most a reply mailbox.
    pub home: bool,
    /// Kept so that our mailbox comes back if the relay loses its store.
    pub join: Option<Join>,
    /// What got us the mailbox in place of a join string, kept for the same reason.
    pub voucher: Option<(Voucher, Stamp)>,
    pub named: bool,
}

#[ext(pub(crate), name = Relays)]
impl Db<'_> {
    fn knows_relay(&self, host: &Host) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM relays WHERE host = ?1 UNION SELECT 1 FROM peers WHERE relay = ?1)";
        self.value(sql, [Text(host)])
    }

    /// What lets this node into its relays.
    fn join_strings(&self) -> Result<Vec<String>> {
        self.all("SELECT join_string FROM relays WHERE join_string NOT NULL", [], |row| row.get(0))
    }

    fn relay(&self, host: &Host) -> Result<Option<Relay>> {
        self.one("SELECT * FROM relays WHERE host = ?", [Text(host)], relay)
    }

    fn home_relay(&self) -> Result<Option<Relay>> {
        self.one("SELECT * FROM relays WHERE home", [], relay)
    }

    /// Where we have mailboxes: home first, then the most recently used.
    fn mailboxes(&self) -> Result<Vec<Relay>> {
        let sql = format!(
            "SELECT * FROM relays WHERE {IN_USE} ORDER BY home DESC, mailbox_until DESC, host LIMIT {}",
            Card::MAX_RELAYS
        );
        self.all(&sql, [self.now()], relay)
    }

    fn pin(&self, host: &Host, key: Address) -> Result<()> {
        let sql =
            "INSERT INTO relays (host, key) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET key = ?2";
        self.run(sql, (Text(host), Text(key))).map(drop)
    }

    /// Makes `relay` home. The former home is still drained while mail may come to it.
    fn set_home(&self, relay: &Relay) -> Result<()> {
        self.pin(&relay.host, relay.key)?;
        self.run(
            "UPDATE relays SET home = 0, mailbox_until = ? WHERE home",
            [self.now() + THREAD_LIFE],
        )?;
        let sql =
            "UPDATE relays SET home = 1, join_string = ?, voucher = ?, named = ? WHERE host = ?";
        self.run(
            sql,
            (
                relay.join.as_ref().map(|join| join.encode().to_string()),
                relay.voucher.as_ref().map(encode),
                relay.named,
                Text(&relay.host),
            ),
        )
        .map(drop)
    }

    /// Notes that replies may come to our mailbox at `host`.
    fn expect_replies(&self, host: &Host) -> Result<()> {
        self.run(
            "UPDATE relays SET mailbox_until = ? WHERE host = ?",
            (self.now() + THREAD_LIFE, Text(host)),
        )
        .map(drop)
    }

    /// Notes that our mailbox at `host` was empty while our card there had `key`.
    fn set_drained(&self, host: &Host, key: Option<KeyId>) -> Result<()> {
        let sql = "UPDATE relays SET drained = ?1 WHERE host = ?2 AND drained IS NOT ?1";
        self.run(sql, (key.map(hex::encode), Text(host))).map(drop)
    }

    /// Whether every mailbox has been so.
    fn all_drained(&self, key: KeyId) -> Result<bool> {
        let sql =
            format!("SELECT NOT EXISTS (SELECT 1 FROM relays WHERE {IN_USE} AND drained IS NOT ?)");
        self.value(&sql, (self.now(), hex::encode(key)))
    }

    /// Stops using our mailbox at `host`. Says whether there was one.
    fn leave(&self, host: &Host) -> Result<bool> {
        let sql = "UPDATE relays SET home = 0, mailbox_until = 0, join_string = NULL WHERE host = ? AND (home OR mailbox_until)";
        Ok(self.run(sql, [Text(host)])? > 0)
    }
}

fn relay(row: &Row) -> rusqlite::Result<Relay> {
    Ok(Relay {
        host: row.text("host")?,
        key: row.text("key")?,
        home: row.get("home")?,
        join: row.optional("join_string")?,
        voucher: row.get::<_, Option<Vec<u8>>>("voucher")?.and_then(|bytes| decode(&bytes)),
        named: row.get("named")?,
    })
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::Ordering::Relaxed;

    use super::*;

    #[test]
    fn a_reply_mailbox_lasts_while_a_roster_lists_the_node() {
        let (home, host) = (tempfile::tempdir().unwrap(), "relay.example:1".parse().unwrap());
        let (store, clock) = crate::store::for_test(home.path());
        store.write(|db| db.pin(&host, db.address()).and(db.expect_replies(&host))).unwrap();
        clock.store(THREAD_LIFE, Relaxed);
        let kept = || store.read(|db| db.mailboxes()).unwrap().len();
        assert_eq!(kept(), 0);
        store.write(|db| db.run("INSERT INTO members VALUES ('', '', '', '', 0)", [])).unwrap();
        assert_eq!(kept(), 1);
    }
}

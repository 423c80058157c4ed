//! The operator's view of the mailboxes.

use hnode_keys::Address;
use hnode_protocol::{MailboxName, SignedCard};

use super::Store;
use super::engine::{Engine, Key, Result, Row, StoreError, values};

/// One mailbox and what it holds.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// Its owner.
    pub address: Address,
    /// What the owner calls itself. A claim, and perhaps empty.
    pub name: String,
    /// Its short name, if it has one.
    pub mailbox: Option<MailboxName>,
    /// Whether it is a member's, and not a reply mailbox.
    pub member: bool,
    /// The member by whose voucher it became one.
    pub vouched_by: Option<Address>,
    /// When its owner last came, to within a day.
    pub renewed: u64,
    /// Its registered passes.
    pub passes: u64,
    /// Its envelopes, half-sent ones too.
    pub envelopes: u64,
    /// Their size.
    pub bytes: u64,
}

impl Store {
    pub async fn usage(&self, limit: u64) -> Result<(Vec<Usage>, u64)> {
        self.read(move |db| {
            let sql = "SELECT address, card, name, member, renewed, lanes, held, bytes, sponsor FROM mailboxes
                       LEFT JOIN (SELECT mailbox, count(*) AS held, CAST(sum(size) AS BIGINT) AS bytes
                                  FROM envelopes GROUP BY mailbox) AS used ON mailbox = id
                       ORDER BY coalesce(bytes, 0) DESC, member DESC, id DESC LIMIT $1";
            let usage = |row: &Row| {
                let vouched_by = (!row.bytes(8).is_empty()).then(|| address(row, 8)).transpose()?;
                let address = address(row, 0)?;
                Ok(Usage {
                    address,
                    name: SignedCard::verify(row.bytes(1)).map(|card| card.name.clone()).unwrap_or_default(),
                    mailbox: (!row.bytes(2).is_empty()).then(|| MailboxName::of(address)),
                    member: row.flag(3),
                    vouched_by,
                    renewed: row.count(4),
                    passes: row.bytes(5).len() as u64 / 8,
                    envelopes: row.count(6),
                    bytes: row.count(7),
                })
            };
            let fullest = db.rows(sql, values![limit])?.iter().map(usage).collect::<Result<_>>()?;
            let all = db.row("SELECT count(*) FROM mailboxes", values![])?;
            Ok((fullest, all.map_or(0, |row| row.count(0))))
        })
        .await
    }

    pub async fn removed(&self) -> Result<Vec<Address>> {
        let sql = "SELECT address FROM removed ORDER BY address";
        self.read(|db| db.rows(sql, values![])?.iter().map(|row| address(row, 0)).collect()).await
    }

    pub async fn remove(&self, address: Key) -> Result<bool> {
        self.change(vec![address], move |db| {
            db.rows("INSERT INTO removed VALUES ($1) ON CONFLICT DO NOTHING", values![&address])?;
            delete_mailbox(db, &address)
        })
        .await
    }

    pub async fn admit(&self, address: Key) -> Result<bool> {
        let sql = "DELETE FROM removed WHERE address = $1 RETURNING address";
        self.change(vec![address], move |db| Ok(db.row(sql, values![&address])?.is_some())).await
    }
}

/// Deletes a mailbox with all that it holds, and says whether there was one.
pub(super) fn delete_mailbox(db: &mut dyn Engine, address: &Key) -> Result<bool> {
    for sql in [
        "DELETE FROM reservations WHERE address = $1",
        "DELETE FROM envelopes WHERE mailbox = (SELECT id FROM mailboxes WHERE address = $1)",
    ] {
        db.rows(sql, values![address])?;
    }
    Ok(db.row("DELETE FROM mailboxes WHERE address = $1 RETURNING id", values![address])?.is_some())
}

fn address(row: &Row, column: usize) -> Result<Address> {
    Address::from_bytes(&row.key(column)?).map_err(|error| StoreError::Damaged(error.to_string()))
}

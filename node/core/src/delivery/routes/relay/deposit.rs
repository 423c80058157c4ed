//! Leaving envelopes in someone's mailbox.

use std::path::PathBuf;

use hnode_keys::{Pass, SealTo};
use hnode_protocol::{Hash, Host, SignedCard, message::Message, relay::Deposit};
use hnode_relay::{Client, ClientError};

use super::relay_error;
use crate::{
    delivery::{
        Courier,
        outbox::{Outbox, Outgoing},
    },
    error::{At, Error, Result},
    ledger::Route,
    os::blocking::Blocking,
    store::Blob,
};

/// An envelope in a scratch file. The file stays until [`Spooled::discard`], so that a transfer
/// that is cut off resumes with the same bytes.
struct Spooled {
    path: PathBuf,
    size: u64,
    hash: Hash,
}

impl Courier {
    /// Leaves in `rows` those that this relay did not take, and fails with the last reason.
    pub(in crate::delivery) async fn deposit_all(
        &self,
        host: &Host,
        client: &Client,
        card: &SignedCard,
        rows: &mut Vec<Outgoing>,
    ) -> Result<()> {
        if rows.iter().any(|row| row.receipt().is_none()) {
            self.open_reply_mailbox(host.clone()).await?;
        }
        let mut outcome = Ok(());
        let mut waiting = std::mem::take(rows).into_iter();
        for row in waiting.by_ref() {
            let Err(error) = self.deposit(host, client, card, &row).await else { continue };
            rows.push(row);
            outcome = Err(error);
            if matches!(outcome, Err(Error::Unreachable(_))) {
                break;
            }
        }
        rows.extend(waiting);
        outcome
    }

    async fn deposit(
        &self,
        host: &Host,
        client: &Client,
        card: &SignedCard,
        row: &Outgoing,
    ) -> Result<()> {
        let (failed, message) = (|error: ClientError| relay_error(host, error), row.message);
        let there = match row.deposited {
            Some(hash) => client.holds(card.address, hash).await.map_err(failed)?,
            None => false,
        };
        if !there {
            let spooled = self.spool(row.clone(), card.clone()).await;
            let spooled = self.unless_damaged(row, spooled).await?;
            let (hash, size) = (spooled.hash, spooled.size);
            if !self.store.write_async(move |db| db.begin(message, Some(hash))).await? {
                spooled.discard().await;
                return Ok(());
            }
            let pass = match Message::decode(row.kind, &row.body) {
                Some(Message::Join(secret)) => Pass::invited(&secret.0, card.address, client.key()),
                _ => self.store.me.pass_to(card.address, client.key()),
            };
            let deposit = Deposit { to: card.address, pass, hash, size, expires: row.expires };
            let progress = |sent| (self.progress)("Sending", sent, size);
            let body = tokio::fs::File::open(&spooled.path).await.at(&spooled.path)?;
            let deposited = client.deposit(deposit, body, &progress).await;
            if matches!(deposited, Err(ClientError::Refused(_))) {
                self.store.write_async(move |db| db.unbegin(message)).await?;
            }
            deposited.map_err(failed)?;
            spooled.discard().await;
        }
        self.store.write_async(move |db| db.left(message, Route::Relay)).await
    }

    /// The envelope for a relay, where a card's key is always used.
    async fn spool(&self, row: Outgoing, card: SignedCard) -> Result<Spooled> {
        self.blocking(move |courier| {
            // A message that is sent again has a new expiry, and so a new envelope.
            let name =
                format!("{}.{}.{}", row.message, hex::encode(card.sealing.id()), row.expires);
            let path = courier.store.scratch_folder()?.join(name);
            if !path.exists() {
                let mut file = courier.store.scratch()?;
                courier.seal(&row, SealTo::Card(&card.sealing), file.as_file_mut())?;
                crate::os::files::put(file, &path).at(&path)?;
            }
            let part = Blob::describe("", &path)?;
            Ok(Spooled { path, size: part.size, hash: part.hash })
        })
        .await
    }
}

impl Spooled {
    async fn discard(self) {
        // One that stays is swept after a day.
        let _ = tokio::fs::remove_file(self.path).await;
    }
}

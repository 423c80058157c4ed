//! Leaving envelopes in someone's mailbox.

use std::{io::Cursor, path::PathBuf};

use hnode_keys::{Address, Pass, SealTo};
use hnode_protocol::{
    Hash, SignedCard,
    relay::{CHUNK, Deposit},
};
use hnode_relay::{ClientError, net::NetError};

use super::{
    relay_error,
    round::{Destination, Round},
};
use crate::{
    delivery::{
        Courier,
        outbox::{Outbox, Outgoing},
        seal::Post,
    },
    error::{At, Error, Result},
    ledger::Route,
    os::files,
    store::Blob,
};

/// The bytes of an envelope.
enum Sealed {
    /// One request carries all of it.
    Small(Vec<u8>),
    /// The scratch file stays until it is deposited, so that a transfer that is cut off resumes
    /// with the same bytes.
    Spooled(PathBuf),
}

impl Round {
    /// Leaves in `rows` those that this relay did not take, and fails with the last reason.
    pub(in crate::delivery) async fn deposit_all(
        &self,
        to: &Destination,
        rows: &mut Vec<Outgoing>,
    ) -> Result<()> {
        if rows.iter().any(|row| row.receipt().is_none()) {
            let open = || self.courier.open_reply_mailbox(to.link.host.clone());
            to.link.replies.get_or_try_init(open).await?;
        }
        let mut outcome = Ok(());
        let mut waiting = std::mem::take(rows).into_iter();
        for row in waiting.by_ref() {
            let Err(error) = self.deposit(to, &row).await else { continue };
            rows.push(row);
            outcome = Err(error);
            if matches!(outcome, Err(Error::Unreachable(_))) {
                break;
            }
        }
        rows.extend(waiting);
        to.link.unless_lost(outcome).await
    }

    async fn deposit(&self, to: &Destination, row: &Outgoing) -> Result<()> {
        let (message, failed) = (row.message, |error| relay_error(&to.link.host, error));
        let there = match row.deposited {
            Some(hash) => to.client.holds(to.card.address, hash).await.map_err(failed)?,
            None => false,
        };
        if there || self.upload(to, row).await? {
            self.commits.write(move |db| db.left(message, Route::Relay)).await?;
        }
        Ok(())
    }

    /// False if the message was confirmed or cancelled meanwhile.
    async fn upload(&self, to: &Destination, row: &Outgoing) -> Result<bool> {
        let Destination { link, client, card } = to;
        let is_large = row.parts.iter().map(|part| part.size).sum::<u64>() > CHUNK;
        let _turn = if is_large { link.uploads.acquire().await.ok() } else { None };
        if client.is_closed() {
            // Nothing is sealed, or counted as having left, for a connection that is gone.
            return Err(relay_error(&link.host, NetError::Closed.into()));
        }
        let (leaving, card, relay) = (row.clone(), card.clone(), client.key());
        let packed = self.blocking(move |courier| courier.pack(&leaving, &card, relay));
        let (deposit, sealed) = self.courier.unless_damaged(row, packed.await).await?;
        let (message, Deposit { hash, size, .. }) = (row.message, &deposit);
        let (hash, size) = (*hash, *size);
        let is_begun = self.commits.write(move |db| db.begin(message, Some(hash))).await?;
        if is_begun {
            let progress = |sent| (self.courier.progress)("Sending", sent, size);
            let deposited = match &sealed {
                Sealed::Small(bytes) => {
                    client.deposit(deposit, Cursor::new(bytes), &progress).await
                }
                Sealed::Spooled(path) => {
                    let body = tokio::fs::File::open(path).await.at(path)?;
                    client.deposit(deposit, body, &progress).await
                }
            };
            if matches!(deposited, Err(ClientError::Refused(_))) {
                self.commits.write(move |db| db.unbegin(message)).await?;
            }
            deposited.map_err(|error| relay_error(&link.host, error))?;
        }
        if let Sealed::Spooled(path) = sealed {
            // One that stays is swept after a day.
            let _ = tokio::fs::remove_file(path).await;
        }
        Ok(is_begun)
    }
}

impl Courier {
    /// The envelope for a relay, where a card's key is always used.
    fn pack(&self, row: &Outgoing, card: &SignedCard, relay: Address) -> Result<(Deposit, Sealed)> {
        let (header, key) = (self.store.write(|db| db.header(row))?, SealTo::Card(&card.sealing));
        let (hash, size, sealed) = if header.check()? <= CHUNK {
            let mut bytes = Vec::new();
            self.seal_header(&header, key, &mut bytes)?;
            (Hash::of(&bytes), bytes.len() as u64, Sealed::Small(bytes))
        } else {
            // A message that is sent again has a new expiry, and so a new envelope.
            let name =
                format!("{}.{}.{}", row.message, hex::encode(card.sealing.id()), row.expires);
            let path = self.store.scratch_folder()?.join(name);
            if !path.exists() {
                let mut file = self.store.scratch()?;
                self.seal_header(&header, key, file.as_file_mut())?;
                files::keep(file, &path)?;
            }
            let part = Blob::describe("", &path)?;
            (part.hash, part.size, Sealed::Spooled(path))
        };
        let pass = match row.code() {
            Some(secret) => Pass::invited(&secret.0, card.address, relay),
            _ => self.store.me.pass_to(card.address, relay),
        };
        Ok((Deposit { to: card.address, pass, hash, size, expires: row.expires }, sealed))
    }
}

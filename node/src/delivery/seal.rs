//! Our card, and turning a message into an envelope.

use std::{
    fs::{self, File},
    io::Write,
    path::PathBuf,
};

use hnode_keys::{Address, SealTo};
use hnode_protocol::{
    Card, HandoffId, Hash, SignedCard,
    envelope::{self, Header},
};

use super::Courier;
use crate::{
    audit::Scanner,
    error::{At, Result},
    store::{Blob, Db, clock, now, outbox::Outgoing},
};

/// The key in `meta` of our owner proofs, as postcard.
pub(crate) const PROOFS: &str = "proofs";

/// An envelope in a scratch file. The file stays until [`Sealed::discard`], so that a transfer
/// that is cut off resumes with the same bytes.
pub(super) struct Sealed {
    pub path: PathBuf,
    pub size: u64,
    pub hash: Hash,
}

impl Courier {
    /// Our card, signed anew if the name, the relays or the proofs changed or its key is a week old.
    pub fn card(&self, db: &Db) -> Result<SignedCard> {
        let last = db.meta::<Vec<u8>>("card")?.and_then(|bytes| SignedCard::verify(&bytes).ok());
        let last = last.filter(|card| card.address == self.me.address());
        let mut card = Card {
            address: self.me.address(),
            sequence: last.as_ref().map_or(0, |card| card.sequence),
            name: self.config.name.clone(),
            relays: db.mailboxes(now())?.into_iter().map(|relay| relay.host).collect(),
            sealing: match &last {
                Some(card) if self.store.is_current(db, &card.sealing, now())? => {
                    card.sealing.clone()
                }
                _ => self.store.rotate(db, now())?,
            },
            proofs: db
                .meta::<Vec<u8>>(PROOFS)?
                .and_then(|bytes| hnode_protocol::decode(&bytes))
                .unwrap_or_default(),
        };
        if let Some(unchanged) = last.filter(|last| **last == card) {
            return Ok(unchanged);
        }
        Scanner::from_env().check("the name in config.toml", &card.name)?;
        // In milliseconds, so that a restored node's first card outranks its predecessor's last.
        card.sequence = (clock().as_millis() as u64).max(card.sequence.saturating_add(1));
        let card = card.sign(&self.me)?;
        db.set_meta("card", card.as_bytes())?;
        Ok(card)
    }

    /// The header of a message's envelope, with our present card.
    pub fn header(&self, db: &Db, row: &Outgoing) -> Result<Header> {
        super::email::check_mailable(row)?;
        Ok(Header {
            from: self.me.address(),
            to: row.peer.address(),
            id: row.message,
            time: row.time,
            expires: row.expires,
            card: self.card(db)?,
            kind: row.kind,
            body: row.body.clone(),
            parts: row.parts.clone(),
        })
    }

    /// Commits a message to the outbox, if an envelope can hold it.
    pub fn enqueue(&self, db: &Db, row: &Outgoing) -> Result<()> {
        self.header(db, row)?.check()?;
        if let Some(peer) = row.peer.address() {
            db.keep_thread_open(peer, row.time)?;
        }
        db.enqueue(row)
    }

    /// Writes a message's envelope to `out`.
    pub fn seal(&self, row: &Outgoing, to: SealTo<'_>, out: impl Write) -> Result<()> {
        self.seal_header(&self.store.write(|db| self.header(db, row))?, to, out)
    }

    pub(super) fn seal_header(
        &self,
        header: &Header,
        to: SealTo<'_>,
        out: impl Write,
    ) -> Result<()> {
        let owner = HandoffId::of(header.from, header.id);
        Ok(envelope::seal(
            &self.me,
            to,
            header,
            |part| File::open(self.store.blob_path(owner, part)),
            out,
        )?)
    }

    /// The envelope for a relay, where a card's key is always used.
    pub(super) async fn spool(&self, row: &Outgoing, card: &SignedCard) -> Result<Sealed> {
        let (row, card) = (row.clone(), card.clone());
        self.blocking(move |courier| {
            let name = format!("{}.{}", row.message, hex::encode(card.sealing.id()));
            let path = courier.store.scratch_folder()?.join(name);
            if !path.exists() {
                let mut file = courier.store.scratch()?;
                courier.seal(&row, SealTo::Card(&card.sealing), file.as_file_mut())?;
                file.persist(&path).map_err(std::io::Error::from).at(&path)?;
            }
            let part = Blob::describe("", &path)?;
            Ok(Sealed { path, size: part.size, hash: part.hash })
        })
        .await
    }

    /// Keeps a card that `address` or its relay gave us, and returns the newest that we know.
    pub(super) fn learn(&self, card: &SignedCard) -> Result<SignedCard> {
        self.store.write(|db| db.learn(card))
    }

    /// The name of the lock that one process holds while it sends to `peer`.
    pub(super) fn sending_lock(peer: Address) -> String {
        format!("to-{peer}")
    }
}

impl Sealed {
    pub async fn open(&self) -> Result<tokio::fs::File> {
        tokio::fs::File::open(&self.path).await.at(&self.path)
    }

    pub fn discard(self) {
        // One that stays is swept after a day.
        let _ = fs::remove_file(self.path);
    }
}

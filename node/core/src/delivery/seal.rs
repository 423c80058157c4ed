//! Turning a message into an envelope.

use std::{
    fs::File,
    io::{self, Read, Write},
};

use extend::ext;
use hnode_keys::SealTo;
use hnode_protocol::{
    HandoffId,
    envelope::{self, EnvelopeError, Header},
};

use super::{
    Courier,
    card::OwnCard,
    gate::Letter,
    outbox::{Outbox, Outgoing},
    peers::Peers,
    rosters::RosterMail,
    routes::check_mailable,
    undelivered::Undelivered,
};
use crate::{
    error::{BadEnvelope, Error, Result},
    store::Db,
};

#[ext(pub(crate), name = Post)]
impl Db<'_> {
    /// The header of a message's envelope, with our present card.
    fn header(&self, row: &Outgoing) -> Result<Header> {
        check_mailable(row)?;
        Ok(Header {
            from: self.address(),
            to: row.peer.address(),
            id: row.id(),
            time: row.time,
            expires: row.expires,
            card: self.card()?,
            kind: row.kind,
            body: row.body.clone(),
            parts: [row.parts.clone(), self.roster_parts(row)?].concat(),
        })
    }

    /// Commits a message to the outbox, if an envelope can hold it.
    fn post(&self, row: &Letter) -> Result<()> {
        self.header(row)?.check()?;
        if let Some(peer) = row.peer.address() {
            self.keep_thread_open(peer, row.time)?;
        }
        self.enqueue(row)
    }
}

impl Courier {
    /// Writes a message's envelope to `out`.
    pub fn seal(&self, row: &Outgoing, to: SealTo<'_>, out: impl Write) -> Result<()> {
        self.seal_header(&self.store.write(|db| db.header(row))?, to, out)
    }

    /// Gives `row` up if `sealed` failed because a stored part has changed, as it would at each try.
    pub(super) async fn unless_damaged<T>(&self, row: &Outgoing, sealed: Result<T>) -> Result<T> {
        if let Err(Error::BadEnvelope(BadEnvelope::Malformed(EnvelopeError::Part))) = sealed {
            let (row, why) = (row.clone(), "the stored copy of one of its files is damaged");
            self.store.write_async(move |db| db.give_up(&row, why)).await?;
        }
        sealed
    }

    pub(super) fn seal_header(
        &self,
        header: &Header,
        to: SealTo<'_>,
        out: impl Write,
    ) -> Result<()> {
        let owner = HandoffId::of(header.from, header.id);
        let chain = self.store.read(|db| db.carried_chain(header.kind, &header.body))?;
        Ok(envelope::seal(
            &self.store.me,
            to,
            header,
            |part| match (part.size, &chain) {
                (_, Some(chain)) => Ok(Box::new(&chain[..]) as Box<dyn Read>),
                // A refusal or a stamp has no file.
                (0, _) => Ok(Box::new(io::empty())),
                _ => Ok(Box::new(File::open(self.store.blob_path(owner, part))?)),
            },
            out,
        )?)
    }
}

//! Taking an envelope in. Doing it twice has the effect of doing it once.

use std::{
    fs::{self, File},
    io::Read,
    path::Path,
};

use hnode_protocol::{
    HandoffId, Hash, Who,
    brief::{self, Brief},
    envelope::{self, EnvelopeError, Header, Opening, Verified},
    limits::{MAX_STRANGER_ENVELOPE, MIB},
    message::{BRIEF_PART, Message, Receipt},
    thread::{Act, Delivery},
    trust::{Request, Standing, Verdict},
};
use tempfile::NamedTempFile;

use super::{Courier, verdict};
use crate::{
    error::{At, Error, Result},
    store::{
        Blob, Db, files,
        handoffs::{Entry, Handoff, Route, title},
        now,
        outbox::Outgoing,
    },
};

/// Messages held for all strangers together, and their bytes. Past either, a message gets no
/// receipt, so its sender keeps it and it arrives once the sender is admitted.
const MAX_HELD: (usize, u64) = (200, 64 * MIB);

/// What became of an envelope.
pub(crate) struct Taken {
    /// The hash of its sender and message id, which for an offer is the handoff's id.
    pub id: HandoffId,
    pub fate: Fate,
    /// Our answer. It is in the outbox already, unless the route was direct.
    pub receipt: Option<Outgoing>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fate {
    /// Ignored, with no answer.
    Drop,
    /// We have it already.
    Duplicate,
    /// A stranger's, and past a limit: only the request is noted.
    Refuse(&'static str),
    /// Kept from every agent until its sender is admitted.
    Hold,
    /// Stored.
    File,
}

impl Courier {
    /// Takes in the envelope in a file. An error with the code `bad_envelope` is the envelope's
    /// fault and final. After any other, it must be offered again.
    pub fn take(&self, path: &Path, route: Route) -> Result<Taken> {
        let file = File::open(path).at(path)?;
        let size = file.metadata().at(path)?.len();
        // A person may open a file of any age.
        let opening = self.open_at(file, if route == Route::File { 0 } else { now() })?;
        self.take_opening(opening, size, route)
    }

    /// Takes in an envelope of `size` bytes whose header is verified.
    pub fn take_opening(
        &self,
        opening: Opening<impl Read>,
        size: u64,
        route: Route,
    ) -> Result<Taken> {
        if let Some(taken) = self.turn_away(opening.header(), size, route)? {
            return Ok(taken);
        }
        let (header, files) =
            opening.finish(|_| self.store.scratch().map_err(std::io::Error::other))?;
        let blobs: Vec<_> = header
            .parts
            .iter()
            .cloned()
            .zip(files)
            .map(|(part, file)| Blob { part, file })
            .collect();
        let (id, message) = (HandoffId::of(header.from, header.id), message(&header)?);
        let title =
            if message == Message::Offer { title(&read_brief(&blobs)?) } else { String::new() };
        // A snapshot is replaced often, so it is kept in its row and leaves no file behind.
        let shared = if message == Message::Snapshot {
            Some((super::shared::read_about(&blobs)?, read_brief(&blobs)?))
        } else {
            self.store.keep_blobs(id, blobs).map(|_| None)?
        };
        let taken = self.store.write(|db| {
            // Judged again, since another process may have taken it or blocked its sender meanwhile.
            let fate = self.judge(db, &header, &message, size, route)?;
            if matches!(fate, Fate::Hold | Fate::File) {
                self.file(db, &header, message, title, fate, route)?;
                if let Some((about, brief)) = &shared {
                    db.add_shared(header.from, about, brief)?;
                }
            }
            self.answer(db, &header, fate, route)
        })?;
        if matches!(taken.fate, Fate::Drop | Fate::Refuse(_)) {
            self.store.drop_blobs(id, &header.parts);
        }
        Ok(taken)
    }

    /// Decrypts and verifies an envelope's header.
    pub(super) fn open<R: Read>(&self, from: R) -> Result<Opening<R>> {
        self.open_at(from, now())
    }

    fn open_at<R: Read>(&self, from: R, time: u64) -> Result<Opening<R>> {
        let mut unreadable = None;
        let key = |id| {
            self.store.sealing_key(id).map_err(|error| unreadable = Some(error)).ok().flatten()
        };
        let opening = envelope::open(from, &self.me, key, time);
        // A key file that we cannot read is our fault, and must not cost the envelope.
        unreadable.map_or(Ok(()), Err)?;
        opening.map_err(|error| match error {
            EnvelopeError::TooLarge { .. } => Error::new("bad_envelope", error),
            _ => error.into(),
        })
    }

    /// Deals with an envelope whose parts are not wanted, and so need not be read.
    pub(super) fn turn_away(
        &self,
        header: &Header,
        size: u64,
        route: Route,
    ) -> Result<Option<Taken>> {
        let message = message(header)?;
        self.store.write(|db| match self.judge(db, header, &message, size, route)? {
            Fate::Hold | Fate::File => Ok(None),
            fate => self.answer(db, header, fate, route).map(Some),
        })
    }

    /// Keeps an envelope that could not be taken in, to be reported once.
    pub(super) fn set_aside(&self, file: NamedTempFile, hash: Hash, why: &Error) -> Result<()> {
        let folder = files::folder(self.store.home().join("aside"))?;
        if file.as_file().metadata()?.len() <= MAX_STRANGER_ENVELOPE {
            files::keep(file, &folder.join(hash.to_string()))?;
        }
        for oldest in self.store.write(|db| db.set_aside(hash, &why.message))? {
            // A large one was never kept.
            let _ = fs::remove_file(folder.join(oldest.to_string()));
        }
        Ok(())
    }

    fn judge(
        &self,
        db: &Db,
        header: &Header,
        message: &Message,
        size: u64,
        route: Route,
    ) -> Result<Fate> {
        let (id, standing) =
            (HandoffId::of(header.from, header.id), self.standing(db, header.from)?);
        let fate = match message {
            Message::Offer => match verdict(standing, Request::Handoff) {
                // Whoever opens a file has chosen to admit that one handoff.
                Verdict::Hold if route == Route::File => Fate::File,
                Verdict::Hold => Fate::Hold,
                Verdict::File => Fate::File,
                _ => Fate::Drop,
            },
            Message::Snapshot => match verdict(standing, Request::Snapshot) {
                Verdict::File => Fate::File,
                _ => Fate::Drop,
            },
            _ if verdict(standing, Request::Event) != Verdict::File => Fate::Drop,
            // Redeeming twice does nothing more, so a duplicate needs no remembering.
            Message::Join(_) => {
                return Ok(if header.parts.is_empty() { Fate::File } else { Fate::Drop });
            }
            Message::Event(event) => match db.handoff(event.handoff)? {
                // A mail can be forwarded, so whoever answers it only claims to be its recipient.
                Some(handoff)
                    if handoff.is_unclaimed()
                        && handoff.from != header.from
                        && event.act != Act::Withdraw =>
                {
                    Fate::Hold
                }
                Some(handoff) if !handoff.allows(&header.from.into(), event.act) => Fate::Drop,
                Some(handoff) if !handoff.hidden => Fate::File,
                _ if standing == Standing::Stranger => Fate::Hold,
                _ => Fate::File,
            },
            Message::Receipt(receipt) => {
                let (sent, from) =
                    (HandoffId::of(self.me.address(), receipt.of), Who::from(header.from));
                let ours = db.outgoing(receipt.of)?.is_some_and(|row| row.peer == from)
                    || db.handoff(sent)?.is_some_and(|handoff| handoff.to == from);
                return Ok(if ours && header.parts.is_empty() { Fate::File } else { Fate::Drop });
            }
            Message::Unknown(_) if standing == Standing::Stranger && route != Route::File => {
                Fate::Drop
            }
            Message::Unknown(kind) => {
                let why = format!(
                    "{} sent a message of kind {kind}, which needs a newer release of hnode",
                    header.from
                );
                return Err(Error::new("bad_envelope", why));
            }
        };
        Ok(match fate {
            Fate::Drop => Fate::Drop,
            _ if db.was_seen(id)? => Fate::Duplicate,
            Fate::Hold if size > MAX_STRANGER_ENVELOPE => {
                Fate::Refuse("it takes at most 4 MiB from a stranger")
            }
            Fate::Hold => match db.held_load()? {
                (count, bytes) if count < MAX_HELD.0 && bytes + size <= MAX_HELD.1 => Fate::Hold,
                _ => Fate::Refuse("it holds all that it will for strangers"),
            },
            fate => fate,
        })
    }

    fn file(
        &self,
        db: &Db,
        header: &Verified,
        message: Message,
        title: String,
        fate: Fate,
        route: Route,
    ) -> Result<()> {
        let (id, held, now) = (HandoffId::of(header.from, header.id), fate == Fate::Hold, now());
        // A time from the future would sort and show as if it were ours.
        let (time, parts) = (header.time.min(now), header.parts.clone());
        match message {
            Message::Receipt(receipt) => return self.confirm(db, header, receipt, route),
            Message::Join(secret) => return self.redeem(db, header.from, &secret).map(drop),
            Message::Event(event) => db.add_event(
                &Entry { id, author: header.from.into(), event, parts, time },
                held,
                true,
            )?,
            Message::Offer => {
                let (parties, route) = (
                    [header.from.into(), self.me.address().into()],
                    if header.to.is_none() { Route::Email } else { route },
                );
                let handoff = Handoff {
                    time,
                    delivery: if held { Delivery::Held } else { Delivery::Delivered },
                    hidden: held,
                    ..Handoff::received(id, header.id, parties, title, parts, route)
                };
                db.add_handoff(&handoff, now)?;
                if held {
                    db.note_request(header.from, now)?;
                }
            }
            Message::Snapshot | Message::Unknown(_) => {}
        }
        db.learn(&header.card)?;
        db.mark_seen(id, header.expires)
    }

    /// Applies the recipient's receipt to a message of ours.
    fn confirm(&self, db: &Db, header: &Verified, receipt: Receipt, route: Route) -> Result<()> {
        db.learn(&header.card)?;
        let sent = HandoffId::of(self.me.address(), receipt.of);
        // A sender that died before it noted the route learns it from the way the receipt came.
        let route =
            db.handoff(sent)?.is_some_and(|handoff| handoff.route.is_none()).then_some(route);
        db.advance(sent, receipt.state, route, now())?;
        match db.outgoing(receipt.of)? {
            // A held message is still asked after, in case the receipt for its admission is lost.
            Some(row) if receipt.state == Delivery::Held => {
                self.postpone(db, Outgoing { delivery: Delivery::Held, problem: None, ..row })
            }
            _ => db.dequeue(receipt.of),
        }
    }

    /// Says where the message now stands, if its sender is owed that.
    fn answer(&self, db: &Db, header: &Header, fate: Fate, route: Route) -> Result<Taken> {
        let (id, message) = (HandoffId::of(header.from, header.id), message(header)?);
        if route == Route::File
            && fate == Fate::Duplicate
            && db.handoff(id)?.is_some_and(|handoff| handoff.hidden)
        {
            db.reveal(id)?;
            db.advance(id, Delivery::Delivered, None, now())?;
        }
        let state = match (fate, &message) {
            (Fate::Drop, _) | (_, Message::Receipt(_)) => None,
            (Fate::Refuse(_), _) => db.note_request(header.from, now()).map(|()| None)?,
            (_, Message::Join(_)) if self.standing(db, header.from)? == Standing::Stranger => {
                db.note_request(header.from, now()).map(|()| Some(Delivery::Held))?
            }
            // Each is looked up as its own kind, since a sender can use one id for two kinds.
            (_, Message::Offer) => db.handoff(id)?.map(|handoff| handoff.delivery),
            (_, Message::Event(_)) => db.event_delivery(id)?,
            _ => Some(Delivery::Delivered),
        };
        let receipt = state.map(|state| {
            Outgoing::new(header.from, &Message::Receipt(Receipt { of: header.id, state }), now())
        });
        if let Some(receipt) = &receipt {
            db.learn(&header.card)?;
            // Nothing waits for the receipt of a mail.
            if route != Route::Direct && header.to.is_some() {
                db.enqueue(receipt)?;
            }
        }
        Ok(Taken { id, fate, receipt })
    }
}

fn message(header: &Header) -> Result<Message> {
    Ok(Message::decode(header.kind, &header.body).ok_or(EnvelopeError::Header)?)
}

fn read_brief(blobs: &[Blob]) -> Result<Brief> {
    let bad = |why: &dyn std::fmt::Display| Error::new("bad_envelope", why);
    let blob = blobs
        .iter()
        .find(|blob| blob.part.name == BRIEF_PART)
        .ok_or_else(|| bad(&"the envelope holds no brief"))?;
    if blob.part.size > brief::MAX_BYTES as u64 {
        return Err(bad(&brief::BriefError::TooLarge { size: blob.part.size as usize }));
    }
    Brief::parse(&fs::read(blob.file.path()).at(blob.file.path())?).map_err(|error| bad(&error))
}

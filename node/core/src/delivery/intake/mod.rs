//! Taking an envelope in. Doing it twice has the effect of doing it once.

mod rosters;
mod rules;
mod seen;

use std::{
    fs::{self, File},
    io::Read,
    path::Path,
};

use hnode_keys::Address;
use hnode_protocol::{
    HandoffId, Hash,
    brief::{self, Brief, BriefError},
    envelope::{self, EnvelopeError, Header, Opening},
    message::{BRIEF_PART, Message},
    roster::{ROSTER, Version},
};
use tempfile::NamedTempFile;

use self::rules::{answer, file, judge};
use super::{Courier, card::OwnCard, outbox::Outgoing};
use crate::{
    error::{At, BadEnvelope, Result},
    ledger::{Deletions, Route, title},
    os::files,
    store::{Blob, Db, Spool},
};

pub(crate) use self::{rules::Fate, seen::Seen};

/// A larger envelope is only reported, so that those kept aside take little room.
const MAX_ASIDE_BYTES: u64 = 256 << 10;

/// How a feature above delivery takes a message of its own kind: it reads the parts, and gives
/// back what is to be committed if the message is admitted.
pub(crate) type ReadParts = fn(&[Blob]) -> Result<Keep>;

/// Keeps a message from this sender.
pub(crate) type Keep = Box<dyn FnOnce(&Db, Address) -> Result<()>>;

/// What became of an envelope.
pub(crate) struct Taken {
    /// The hash of its sender and message id, which for an offer is the handoff's id.
    pub id: HandoffId,
    pub fate: Fate,
    /// Our answer. It is in the outbox already, unless the route was direct.
    pub receipt: Option<Outgoing>,
}

impl Courier {
    /// Takes in the envelope in a file. An [`Error::BadEnvelope`] is the envelope's
    /// fault and final. After any other, it must be offered again.
    pub fn take(&self, path: &Path, route: Route) -> Result<Taken> {
        let file = File::open(path).at(path)?;
        let size = file.metadata().at(path)?.len();
        let opening = self.open_at(file, self.age_limit(route))?;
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
        let (header, files) = opening
            .finish(|_| self.store.scratch().map(Spool::new).map_err(std::io::Error::other))?;
        let files = files.into_iter().map(Spool::finish).collect::<Result<Vec<_>, _>>()?;
        let blobs: Vec<_> = header
            .parts
            .iter()
            .cloned()
            .zip(files)
            .map(|(part, file)| Blob { part, file })
            .filter(|blob| Version::stamped(&blob.part).is_none())
            .collect();
        let (id, message) = (HandoffId::of(header.from, header.id), message(&header)?);
        let title =
            if message == Message::Offer { title(&read_brief(&blobs)?) } else { String::new() };
        // A snapshot or a roster is replaced often, so it is kept in its row and leaves no file behind.
        let shared = if message == Message::Snapshot {
            Some((self.read_snapshot)(&blobs)?)
        } else if header.kind == ROSTER {
            Some(rosters::read_chain(&header, &blobs)?)
        } else if matches!(message, Message::Receipt(_) | Message::Unknown(_)) {
            None
        } else {
            self.store.keep_blobs(id, blobs).map(|_| None)?
        };
        let taken = self.store.write(|db| {
            // Judged again, since another process may have taken it or blocked its sender meanwhile.
            let fate = judge(db, &header, &message, size, route)?;
            if matches!(fate, Fate::Hold | Fate::File) {
                file(db, &header, message, title, fate, route)?;
                if let Some(keep) = shared {
                    keep(db, header.from)?;
                }
            }
            answer(db, &header, fate, route)
        })?;
        if taken.fate != Fate::File && !self.store.read(|db| db.has_message(id))? {
            self.store.drop_blobs(id, &header.parts);
        }
        Ok(taken)
    }

    /// The time that an envelope must not have expired by. A person may open a file of any age.
    pub(super) fn age_limit(&self, route: Route) -> u64 {
        if route == Route::File { 0 } else { self.store.now() }
    }

    /// Decrypts and verifies an envelope's header.
    pub(super) fn open<R: Read>(&self, from: R) -> Result<Opening<R>> {
        self.open_at(from, self.store.now())
    }

    fn open_at<R: Read>(&self, from: R, time: u64) -> Result<Opening<R>> {
        let mut unreadable = None;
        let key = |id| {
            self.store.sealing_key(id).map_err(|error| unreadable = Some(error)).ok().flatten()
        };
        let opening = envelope::open(from, &self.store.me, key, time);
        // A key file that we cannot read is our fault, and must not cost the envelope.
        unreadable.map_or(Ok(()), Err)?;
        if matches!(opening, Err(EnvelopeError::UnknownKey)) {
            self.store.write(|db| db.reissue())?;
        }
        opening.map_err(|error| match error {
            EnvelopeError::TooLarge { .. } => BadEnvelope::Malformed(error).into(),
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
        self.store.write(|db| match judge(db, header, &message, size, route)? {
            Fate::Hold | Fate::File => Ok(None),
            fate => answer(db, header, fate, route).map(Some),
        })
    }

    /// Keeps an envelope that could not be taken in, to be reported once.
    pub(super) fn set_aside(
        &self,
        file: Option<NamedTempFile>,
        hash: Hash,
        why: &BadEnvelope,
    ) -> Result<()> {
        let folder = files::folder(self.store.home.join("aside"))?;
        if let Some(file) = file.filter(|file| files::size(file.path()) <= MAX_ASIDE_BYTES) {
            files::keep(file, &folder.join(hash.to_string()))?;
        }
        for oldest in self.store.write(|db| db.set_aside(hash, &why.to_string()))? {
            // A large one was never kept.
            let _ = fs::remove_file(folder.join(oldest.to_string()));
        }
        Ok(())
    }
}

fn message(header: &Header) -> Result<Message> {
    Ok(Message::decode(header.kind, &header.body).ok_or(EnvelopeError::Header)?)
}

/// The brief among the parts of a message that has come in.
pub(crate) fn read_brief(blobs: &[Blob]) -> Result<Brief> {
    let blob =
        blobs.iter().find(|blob| blob.part.name == BRIEF_PART).ok_or(BadEnvelope::NoBrief)?;
    if blob.part.size > brief::MAX_BYTES as u64 {
        return Err(
            BadEnvelope::Brief(BriefError::TooLarge { size: blob.part.size as usize }).into()
        );
    }
    let json = fs::read(blob.file.path()).at(blob.file.path())?;
    Ok(Brief::parse(&json).map_err(BadEnvelope::Brief)?)
}

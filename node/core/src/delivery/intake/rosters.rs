//! What becomes of a roster, and of a request to be listed in one. Taking either twice does nothing
//! more, so a duplicate needs no remembering.

use std::fs;

use hnode_protocol::{
    decode,
    envelope::{EnvelopeError, Header},
    roster::{MAX_BYTES, ROSTER_PART, RosterError, Version},
    thread::Delivery,
    trust::Standing,
};

use super::{Fate, Keep};
use crate::{
    delivery::rosters::{Enrolment, RosterRows, Rosters, read_enrol},
    error::{At, BadEnvelope, Result},
    store::{Blob, Db},
    trust::{Knock, Standings},
};

pub(super) fn judge_roster(db: &Db, header: &Header) -> Result<Fate> {
    let (Some(Version { roster, .. }), [part]) = (decode(&header.body), &header.parts[..]) else {
        return Ok(Fate::Drop);
    };
    match part.name == ROSTER_PART && db.wants_roster(roster, header.from)? {
        true if part.size > MAX_BYTES as u64 => {
            Err(BadEnvelope::Roster { from: header.from, why: RosterError::TooLarge }.into())
        }
        true => Ok(Fate::File),
        false => Ok(Fate::Drop),
    }
}

/// One with no code is dropped until we know its sender as a member, and so is sent again.
pub(super) fn judge_enrol(db: &Db, header: &Header) -> Result<Fate> {
    let enrol = read_enrol(header.kind, &header.body).filter(|_| header.parts.is_empty());
    let is_member = !db.listings(header.from)?.is_empty();
    Ok(if enrol.is_some_and(|it| it.secret.is_some() || is_member) {
        Fate::File
    } else {
        Fate::Drop
    })
}

/// Reads the chain of a roster that [`judge_roster`] wants.
pub(super) fn read_chain(header: &Header, blobs: &[Blob]) -> Result<Keep> {
    let (Some(Version { roster, .. }), [blob]) = (decode(&header.body), blobs) else {
        return Err(EnvelopeError::Header.into());
    };
    let chain = fs::read(blob.file.path()).at(blob.file.path())?;
    Ok(Box::new(move |db, from| db.take_roster(from, roster, &chain)))
}

/// What the sender of either is told. A stranger gets `Held`, which travels only by our own relays.
pub(super) fn state(db: &Db, header: &Header) -> Result<Delivery> {
    let is_stranger = db.standing(header.from)? == Standing::Stranger;
    match read_enrol(header.kind, &header.body) {
        Some(enrol) if db.has_enrolled(header.from, &enrol)? => Ok(Delivery::Delivered),
        Some(_) if is_stranger => {
            db.note_request(header.from, Knock::Code).map(|()| Delivery::Held)
        }
        None if !is_stranger => Ok(Delivery::Delivered),
        _ => Ok(Delivery::Held),
    }
}

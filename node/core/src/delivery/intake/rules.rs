//! What becomes of each kind of message: whether it is taken, how it is filed, and what its sender
//! is told.

use hnode_protocol::{
    HandoffId, Who,
    envelope::{Header, Verified},
    limits::{MAX_STRANGER_ENVELOPE, MIB},
    message::{JOIN, Message, Receipt},
    roster::{ENROL, ROSTER, Version},
    thread::{Act, Delivery},
    trust::{Request, Standing, Verdict},
};

use super::{Taken, message, rosters, seen::Seen};
use crate::{
    delivery::{
        admission::Admission,
        gate::{Cleared, Letter},
        notices::Notices,
        offers::Offering,
        outbox::{Outbox, Outgoing},
        peers::Peers,
        refusal::Refusal,
        rosters::{Enrolment, Evictions, RosterMail, read_enrol},
        undelivered::Undelivered,
    },
    error::{BadEnvelope, Result, Warning},
    ledger::{Deletions, Entry, Events, Handoff, Handoffs, Offers, Onward, Route},
    store::Db,
    trust::{Knock, Standings},
};

/// Messages held for all strangers together, and their bytes. Past either, a message is
/// refused, so its sender keeps it and it arrives once the sender is admitted.
const MAX_HELD: (usize, u64) = (200, 64 * MIB);

/// What is done with a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fate {
    /// Ignored, with no answer.
    Drop,
    /// We have it already.
    Duplicate,
    /// Not taken, and its sender is told why.
    Refuse(Refusal),
    /// Kept from every agent until its sender is admitted, or until its handoff comes.
    Hold,
    /// Stored.
    File,
}

pub(super) fn judge(
    db: &Db,
    header: &Header,
    message: &Message,
    size: u64,
    route: Route,
) -> Result<Fate> {
    let verdict = |request| db.verdict(header.from, request);
    let (id, standing) = (HandoffId::of(header.from, header.id), db.standing(header.from)?);
    let fate = match message {
        Message::Offer => match verdict(Request::Handoff)? {
            // Whoever opens a file has chosen to admit that one handoff.
            Verdict::Hold if route == Route::File => Fate::File,
            Verdict::Hold => Fate::Hold,
            Verdict::File => Fate::File,
            _ => Fate::Drop,
        },
        Message::Snapshot => match verdict(Request::Snapshot)? {
            Verdict::File => Fate::File,
            _ => Fate::Drop,
        },
        Message::Unknown(ROSTER) => return rosters::judge_roster(db, header),
        _ if verdict(Request::Event)? != Verdict::File => Fate::Drop,
        Message::Unknown(ENROL) => return rosters::judge_enrol(db, header),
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
            Some(offer) if offer.is_our_offer() => match db.offeree(offer.id, header.from)? {
                Some(_) if event.act != Act::Withdraw => Fate::File,
                _ => Fate::Drop,
            },
            Some(handoff) if !handoff.allows(&header.from.into(), event.act) => Fate::Drop,
            Some(handoff) if !handoff.hidden => Fate::File,
            None if db.deleted(event.handoff)?.is_some() => {
                return Ok(Fate::Refuse(Refusal::Deleted));
            }
            // Its sender keeps it too, and learns that we lack its handoff.
            _ => Fate::Hold,
        },
        Message::Receipt(receipt) => {
            let (sent, from) = (HandoffId::of(db.address(), receipt.of), Who::from(header.from));
            let ours = db.outgoing_to(receipt.of, &from)?.is_some_and(|row| row.peer == from)
                || db.handoff(sent)?.is_some_and(|handoff| handoff.to == from)
                || db.offeree(sent, header.from)?.is_some();
            let is_known = header.parts.is_empty() || Refusal::of(&header.parts).is_some();
            return Ok(if ours && is_known { Fate::File } else { Fate::Drop });
        }
        Message::Unknown(_) if standing == Standing::Stranger && route != Route::File => Fate::Drop,
        Message::Unknown(kind) => {
            return Err(BadEnvelope::NewerKind { from: header.from, kind: *kind }.into());
        }
    };
    let is_stranger = standing == Standing::Stranger;
    Ok(match (fate, db.deleted(id)?) {
        (Fate::Drop, _) => Fate::Drop,
        (_, Some(true)) if matches!(route, Route::Relay | Route::Direct) => Fate::Duplicate,
        (_, Some(_)) => Fate::Refuse(Refusal::Deleted),
        _ if db.was_seen(id)? => Fate::Duplicate,
        (Fate::Hold, _) if is_stranger && size > MAX_STRANGER_ENVELOPE => {
            Fate::Refuse(Refusal::TooLarge)
        }
        (Fate::Hold, _) if is_stranger => match db.held_load()? {
            (count, bytes) if count < MAX_HELD.0 && bytes + size <= MAX_HELD.1 => Fate::Hold,
            _ => Fate::Refuse(Refusal::Full),
        },
        _ if route != Route::File && !db.has_room_for(header.from, size)? => {
            Fate::Refuse(Refusal::Quota)
        }
        _ => fate,
    })
}

pub(super) fn file(
    db: &Db,
    header: &Verified,
    message: Message,
    title: String,
    fate: Fate,
    route: Route,
) -> Result<()> {
    let (id, held) = (HandoffId::of(header.from, header.id), fate == Fate::Hold);
    // A time from the future would sort and show as if it were ours.
    let (time, mut parts) = (header.time.min(db.now()), header.parts.clone());
    db.note_stamps(header.from, &parts)?;
    parts.retain(|part| Version::stamped(part).is_none());
    if matches!(message, Message::Offer | Message::Event(_)) {
        db.keep_signed(header)?;
    }
    match message {
        Message::Receipt(receipt) => return confirm(db, header, receipt, route),
        Message::Join(secret) => return db.redeem(header.from, &secret),
        Message::Event(event) => db.take_event(
            &Entry { id, author: header.from.into(), to: None, event, parts, time },
            held,
        )?,
        Message::Offer => {
            let route = if header.to.is_none() { Route::Email } else { route };
            let handoff = Handoff {
                time,
                delivery: if held { Delivery::Held } else { Delivery::Delivered },
                hidden: held,
                ..Handoff::received(db, id, header.id, header.from.into(), title, parts, route)
            };
            db.add_handoff(&handoff)?;
            if held {
                db.note_request(header.from, Knock::Handoff)?;
            }
        }
        Message::Unknown(ROSTER | ENROL) => {
            let enrol = read_enrol(header.kind, &header.body);
            return enrol.map_or(Ok(()), |enrol| db.take_enrol(header.from, enrol));
        }
        // The others are known again by their own rows.
        Message::Snapshot | Message::Unknown(_) => db.mark_seen(id, header.expires)?,
    }
    db.learn(&header.card).map(drop)
}

/// Applies the recipient's receipt to a message of ours.
fn confirm(db: &Db, header: &Verified, receipt: Receipt, route: Route) -> Result<()> {
    db.learn(&header.card)?;
    let sent = HandoffId::of(db.address(), receipt.of);
    let row = db.outgoing_to(receipt.of, &header.from.into())?;
    if let Some(refusal) = Refusal::of(&header.parts) {
        let thread = row.as_ref().and_then(|row| row.handoff).unwrap_or(sent);
        if refusal == Refusal::Deleted && db.take_deletion(thread, header.from)? {
            return row.map_or(Ok(()), |row| db.dequeue(row.message));
        }
        return db.take_refusal(sent, row, refusal);
    }
    // A sender that died before it noted the route learns it from the way the receipt came.
    let route = db.handoff(sent)?.is_some_and(|handoff| handoff.route.is_none()).then_some(route);
    db.advance(sent, receipt.state, route)?;
    db.advance_offeree(sent, header.from, receipt.state)?;
    let Some(row) = row else { return Ok(()) };
    if receipt.state != Delivery::Held || row.kind == ROSTER {
        db.dequeue(row.message)?;
        return match row.kind {
            JOIN => db.finish_join(&row),
            ROSTER => db.hasten_eviction(header.from),
            _ => Ok(()),
        };
    }
    // A held message is still asked after, in case the receipt for its admission is lost.
    db.postpone(Outgoing { delivery: Delivery::Held, problem: None, behind: None, ..row.clone() })?;
    match row.content() {
        _ if row.code().is_some() => db.undo_join(&row),
        Some(Message::Event(_)) => db.heal_thread(&row),
        _ => Ok(()),
    }
}

/// Says where the message now stands, if its sender is owed that.
pub(super) fn answer(db: &Db, header: &Header, fate: Fate, route: Route) -> Result<Taken> {
    let (id, message) = (HandoffId::of(header.from, header.id), message(header)?);
    if route == Route::File
        && fate == Fate::Duplicate
        && db.handoff(id)?.is_some_and(|handoff| handoff.hidden)
    {
        db.reveal(id)?;
        db.advance(id, Delivery::Delivered, None)?;
    }
    let state = match (fate, &message) {
        (Fate::Drop, _) | (_, Message::Receipt(_)) => None,
        (Fate::Refuse(Refusal::Deleted), _) => Some(Delivery::Held),
        (Fate::Refuse(Refusal::Quota), _) => {
            let (guest, quota) = (header.from, db.working_settings().guest_quota());
            db.notify(Warning::OverQuota { guest, quota }).map(|()| Some(Delivery::Held))?
        }
        (Fate::Refuse(_), _) => {
            db.note_request(header.from, Knock::Refused).map(|()| Some(Delivery::Held))?
        }
        (_, Message::Join(_)) if db.standing(header.from)? == Standing::Stranger => {
            db.note_request(header.from, Knock::Code).map(|()| Some(Delivery::Held))?
        }
        (_, Message::Unknown(ROSTER | ENROL)) => Some(rosters::state(db, header)?),
        _ if db.deleted(id)?.is_some() => Some(Delivery::Delivered),
        // Each is looked up as its own kind, since a sender can use one id for two kinds.
        (_, Message::Offer) => db.handoff(id)?.map(|handoff| handoff.delivery),
        (_, Message::Event(_)) => db.event_delivery(id)?,
        _ => Some(Delivery::Delivered),
    };
    let receipt = state.map(|state| {
        let receipt = Message::Receipt(Receipt { of: header.id, state });
        let row = Outgoing::new(header.from, &receipt, db.now());
        match fate {
            Fate::Refuse(why) => Letter::refusal(row, why),
            _ => Cleared::default().letter(row),
        }
    });
    if let Some(receipt) = &receipt {
        db.learn(&header.card)?;
        // Nothing waits for the receipt of a mail.
        if route != Route::Direct && header.to.is_some() {
            db.enqueue(receipt)?;
        }
    }
    Ok(Taken { id, fate, receipt: receipt.as_deref().cloned() })
}

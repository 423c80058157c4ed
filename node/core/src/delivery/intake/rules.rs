//! What becomes of each kind of message: whether it is taken, how it is filed, and what its sender
//! is told.

use hnode_protocol::{
    HandoffId, Who,
    envelope::{Header, Verified},
    limits::{MAX_STRANGER_ENVELOPE, MIB},
    message::{Message, Receipt},
    thread::{Act, Delivery},
    trust::{Request, Standing, Verdict},
};

use super::{Taken, message, seen::Seen};
use crate::{
    delivery::{
        admission::Admission,
        gate::Cleared,
        outbox::{Outbox, Outgoing},
        peers::Peers,
    },
    error::{BadEnvelope, Result},
    ledger::{Entry, Events, Handoff, Handoffs, Route},
    store::Db,
    trust::Standings,
};

/// Messages held for all strangers together, and their bytes. Past either, a message gets no
/// receipt, so its sender keeps it and it arrives once the sender is admitted.
const MAX_HELD: (usize, u64) = (200, 64 * MIB);

/// What is done with a message.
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
        _ if verdict(Request::Event)? != Verdict::File => Fate::Drop,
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
            let (sent, from) = (HandoffId::of(db.address(), receipt.of), Who::from(header.from));
            let ours = db.outgoing(receipt.of)?.is_some_and(|row| row.peer == from)
                || db.handoff(sent)?.is_some_and(|handoff| handoff.to == from);
            return Ok(if ours && header.parts.is_empty() { Fate::File } else { Fate::Drop });
        }
        Message::Unknown(_) if standing == Standing::Stranger && route != Route::File => Fate::Drop,
        Message::Unknown(kind) => {
            return Err(BadEnvelope::NewerKind { from: header.from, kind: *kind }.into());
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
    let (time, parts) = (header.time.min(db.now()), header.parts.clone());
    match message {
        Message::Receipt(receipt) => return confirm(db, header, receipt, route),
        Message::Join(secret) => return db.redeem(header.from, &secret),
        Message::Event(event) => {
            db.add_event(&Entry { id, author: header.from.into(), event, parts, time }, held, true)?
        }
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
                db.note_request(header.from)?;
            }
        }
        Message::Snapshot | Message::Unknown(_) => {}
    }
    db.learn(&header.card)?;
    db.mark_seen(id, header.expires)
}

/// Applies the recipient's receipt to a message of ours.
fn confirm(db: &Db, header: &Verified, receipt: Receipt, route: Route) -> Result<()> {
    db.learn(&header.card)?;
    let sent = HandoffId::of(db.address(), receipt.of);
    // A sender that died before it noted the route learns it from the way the receipt came.
    let route = db.handoff(sent)?.is_some_and(|handoff| handoff.route.is_none()).then_some(route);
    db.advance(sent, receipt.state, route)?;
    match db.outgoing(receipt.of)? {
        // A held message is still asked after, in case the receipt for its admission is lost.
        Some(row) if receipt.state == Delivery::Held => {
            db.postpone(Outgoing { delivery: Delivery::Held, problem: None, ..row })
        }
        _ => db.dequeue(receipt.of),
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
        (Fate::Refuse(_), _) => db.note_request(header.from).map(|()| None)?,
        (_, Message::Join(_)) if db.standing(header.from)? == Standing::Stranger => {
            db.note_request(header.from).map(|()| Some(Delivery::Held))?
        }
        // Each is looked up as its own kind, since a sender can use one id for two kinds.
        (_, Message::Offer) => db.handoff(id)?.map(|handoff| handoff.delivery),
        (_, Message::Event(_)) => db.event_delivery(id)?,
        _ => Some(Delivery::Delivered),
    };
    let receipt = state.map(|state| {
        Outgoing::new(header.from, &Message::Receipt(Receipt { of: header.id, state }), db.now())
    });
    if let Some(receipt) = &receipt {
        db.learn(&header.card)?;
        // Nothing waits for the receipt of a mail.
        if route != Route::Direct && header.to.is_some() {
            db.enqueue(&Cleared::default().letter(receipt.clone()))?;
        }
    }
    Ok(Taken { id, fate, receipt })
}

//! Who has taken a handoff, as each side of an offer to several knows it.

use std::collections::HashMap;

use hnode_keys::Address;
use hnode_protocol::{
    offer::is_taken,
    thread::{Delivery, Work},
};
use serde::Serialize;

use crate::{
    delivery::{Offering, Outgoing},
    error::{HandoffError, Result},
    ledger::{Handoff, Offeree, Offers},
    people::{Names, Person},
    store::Db,
    text,
};

/// Who has a handoff.
#[derive(Debug, Clone, Serialize)]
pub struct Taking {
    pub taken_by: Option<Address>,
    pub offered_to: usize,
    pub provisional: bool,
    /// The same in words, for an offer to several. They hold nobody else's text.
    #[serde(skip)]
    pub words: Option<String>,
}

/// One recipient of an offer that this node made to several.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Recipient {
    /// Who it is.
    #[serde(flatten)]
    pub person: Person,
    /// How far its copy has come. It is `Expired` if the copy is no longer tried.
    pub delivery: Delivery,
    /// What it has said of the work, taker or not. It is `Withdrawn` if a roster removed it.
    pub work: Work,
    /// Why a message for it is undelivered, or why the last try failed.
    pub problem: Option<String>,
}

impl Taking {
    pub(super) fn of(db: &Db, handoff: &Handoff) -> Result<Self> {
        let Some(offered_to) = handoff.offered_to() else {
            let taken_by =
                handoff.to.address().filter(|_| is_taken(handoff.work) && !handoff.is_local());
            return Ok(Self { taken_by, offered_to: 1, provisional: false, words: None });
        };
        let (taken_by, is_withdrawn) = match handoff.outbound {
            true => (handoff.to.address(), handoff.work == Work::Withdrawn),
            false => db.verdict_on(handoff)?,
        };
        let provisional = taken_by.is_none() && !is_withdrawn && is_taken(handoff.work);
        let stands = match (taken_by, handoff.outbound, handoff.work) {
            (Some(taker), _, Work::Declined) if taker == db.address() => {
                "you took it, and have given it back".into()
            }
            (Some(taker), _, _) if taker == db.address() => {
                "taken by you, as its sender has confirmed".into()
            }
            (Some(taker), true, Work::Declined) => {
                format!("taken by {}, who has given it back", called(db, taker)?)
            }
            (Some(taker), false, _) if is_taken(db.fold_of(handoff.id, db.address())?) => {
                format!("taken by {} before you, so stop work on it", called(db, taker)?)
            }
            (Some(taker), _, _) => format!("taken by {}", called(db, taker)?),
            _ if is_withdrawn => "withdrawn before anyone took it".into(),
            _ if provisional => {
                "your acceptance is provisional until its sender confirms it".into()
            }
            (_, true, Work::Declined) => "all have declined".into(),
            (_, false, Work::Declined) => "you have declined it".into(),
            (_, true, _) => "nobody has taken it yet".into(),
            _ => "the first to accept takes it".to_owned(),
        };
        let words = Some(format!("offered to {offered_to}; {stands}"));
        Ok(Self { taken_by, offered_to, provisional, words })
    }
}

impl Recipient {
    /// The recipients of `offer`, whose unconfirmed messages are `rows`.
    pub(super) fn all(db: &Db, offer: &Handoff, rows: &[Outgoing]) -> Result<Vec<Self>> {
        let problem = |row: &Outgoing| {
            Some((row.peer.address()?, row.failed.clone().or(row.problem.clone())?))
        };
        let mut problems: HashMap<_, _> = rows.iter().filter_map(problem).collect();
        let copies = db.copies(offer.message)?;
        let one = |it: Offeree| {
            // A copy leaves the outbox by its receipt, or else because it is no longer tried.
            let copy = copies.get(&it.address).copied().unwrap_or(Delivery::Expired);
            Ok(Self {
                person: db.person(&it.address.into())?,
                delivery: copy.max(it.delivery),
                work: it.work,
                problem: problems.remove(&it.address),
            })
        };
        db.offerees(offer.id)?.into_iter().map(one).collect()
    }

    /// The first of their problems, and how many more have one.
    pub(super) fn problems(all: &[Self]) -> Option<String> {
        let mut troubled = all.iter().filter_map(|it| Some((&it.person, it.problem.as_ref()?)));
        let (first, why) = troubled.next()?;
        let who = text::line(&first.name_or_address());
        Some(match troubled.count() {
            0 => format!("for {who}, {why}"),
            more => format!("for {who} (and {more} more with a problem), {why}"),
        })
    }

    /// Where it stands, in a word or two. `taker` has the offer, if anyone does.
    pub(super) fn state(&self, taker: Option<Address>) -> &'static str {
        match self.work {
            _ if taker.is_some() && taker == self.person.address.address() => "took it",
            Work::Offered if self.delivery == Delivery::Expired => "not reached",
            Work::Offered => self.delivery.as_str(),
            Work::Declined => "declined",
            Work::Withdrawn => "removed",
            _ => "too late",
        }
    }
}

/// Fails if `handoff` is an offer to us that someone else has taken.
pub(super) fn refuse_if_lost(db: &Db, handoff: &Handoff) -> Result<()> {
    if handoff.outbound || handoff.offered_to().is_none() {
        return Ok(());
    }
    match db.verdict_on(handoff)?.0.filter(|taker| *taker != db.address()) {
        Some(taker) => Err(HandoffError::Taken { id: handoff.id, by: called(db, taker)? }.into()),
        None => Ok(()),
    }
}

/// An address beside our name for it.
fn called(db: &Db, address: Address) -> Result<String> {
    Ok(match db.called(&address.into())? {
        Some(name) => format!("{} ({})", text::line(&name), address.short()),
        None => address.to_string(),
    })
}

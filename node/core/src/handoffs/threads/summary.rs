//! What a listing says of each handoff.

use std::collections::{
    HashMap,
    hash_map::Entry::{Occupied, Vacant},
};

use hnode_keys::Address;
use hnode_protocol::{
    HandoffId, Who,
    thread::{Delivery, Work},
};
use serde::Serialize;

use crate::{
    error::Result,
    handoffs::{offers::Taking, onward::is_forged},
    ledger::{Handoff, Listings, Query, Route},
    listing::Listing,
    people::{Names, Person},
    store::Db,
};

/// A handoff in a listing.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// Its id.
    pub id: HandoffId,
    /// Who sent it.
    pub from: Who,
    /// Whether the sender signed it. If not, `from` is only what a mail or a file says.
    pub verified: bool,
    /// Whether it is a forward that we received, and whose signatures do not match what it says.
    /// JSON has this field only then.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub forged: bool,
    /// Whom it is for. Until an offer of ours to several is taken, this is a name for them all.
    pub to: Who,
    /// The party that is not this node.
    pub peer: Person,
    /// What is asked, in the sender's words.
    pub task: String,
    /// Where the work stands.
    pub work: Work,
    /// Who has taken the work on. Of an offer to several, the one whom its sender has confirmed.
    pub taken_by: Option<Address>,
    /// How many recipients it has gone to.
    pub offered_to: usize,
    /// Whether this node has accepted an offer to several, and its sender has yet to say who has it.
    pub provisional: bool,
    /// Those three in words, for an offer to several.
    #[serde(skip)]
    pub offer: Option<String>,
    /// How far the handoff has come, or the furthest copy of an offer to several.
    pub delivery: Delivery,
    /// How it travelled, once it has.
    pub route: Option<Route>,
    /// When it was sent.
    pub time: u64,
    /// Whether something has arrived since it was last reported.
    pub new: bool,
    /// Whether that is the handoff itself, an event or a failure, and not only a receipt.
    #[serde(skip)]
    pub marked: bool,
    /// Whether it is a local task, which goes nowhere.
    #[serde(skip)]
    pub is_local: bool,
}

impl Summary {
    pub(super) fn of(db: &Db, handoff: &Handoff) -> Result<Self> {
        Self::with_peer(db, handoff.clone(), db.person(handoff.peer())?)
    }

    fn with_peer(db: &Db, handoff: Handoff, peer: Person) -> Result<Self> {
        let Taking { taken_by, offered_to, provisional, words: offer } = Taking::of(db, &handoff)?;
        let (new, marked) = (handoff.fresh != 0, handoff.has_new_words());
        let (is_local, forged) = (handoff.is_local(), is_forged(db.store, &handoff));
        let Handoff { id, from, to, title: task, work, delivery, route, time, .. } = handoff;
        Ok(Self {
            id,
            verified: from.address().is_some(),
            forged,
            from,
            to,
            peer,
            task,
            work,
            taken_by,
            offered_to,
            provisional,
            offer,
            delivery,
            route,
            time,
            new,
            marked,
            is_local,
        })
    }
}

/// The page that `query` asks for.
pub(super) fn summaries(db: &Db, query: &Query) -> Result<Listing<Summary>> {
    let Listing { items: handoffs, total } = db.handoffs(query)?;
    let (mut people, mut items) = (HashMap::new(), Vec::new());
    for handoff in handoffs {
        // Reading a peer checks its card's signature, so each is read once.
        let peer = match people.entry(handoff.peer().to_string()) {
            Occupied(known) => known.into_mut(),
            Vacant(new) => new.insert(db.person(handoff.peer())?),
        };
        items.push(Summary::with_peer(db, handoff, peer.clone())?);
    }
    Ok(Listing { items, total })
}

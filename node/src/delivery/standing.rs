//! What follows from a change of standing.

use hnode_keys::Address;
use hnode_protocol::{
    message::{Message, Receipt},
    thread::Delivery,
    trust::Standing,
};

use super::Courier;
use crate::{
    error::Result,
    store::{Db, handoffs::Handoff, now, outbox::Outgoing, trust::Logged},
};

impl Courier {
    /// The standing of `address`. The owner is no stranger to their own node.
    pub fn standing(&self, db: &Db, address: Address) -> Result<Standing> {
        if address == self.me.address() { Ok(Standing::Contact) } else { db.standing(address) }
    }

    /// Changes a standing. A guest's or contact's held handoffs move to the inbox, and their
    /// number is returned. Anyone else's are forgotten: their sender still has them.
    pub fn set_standing(&self, db: &Db, address: Address, standing: Standing) -> Result<usize> {
        let before = db.standing(address)?;
        if standing != Standing::Contact {
            db.revoke(address, |_| true)?;
        }
        if standing != before {
            db.log(address, Logged::Standing, &format!("{before} to {standing}"))?;
        }
        db.set_standing(address, standing)?;
        if standing <= Standing::Stranger {
            for (id, parts) in db.drop_held(address)? {
                self.store.drop_blobs(id, &parts);
            }
        }
        if standing == Standing::Blocked {
            return db.hide_from(address).map(|()| 0);
        }
        if standing == Standing::Contact {
            db.settle_claims(address, now())?;
        }
        let hidden = db.hidden_from(address)?;
        for handoff in &hidden {
            db.reveal(handoff.id)?;
            self.acknowledge(db, handoff, Delivery::Delivered)?;
        }
        Ok(hidden.len())
    }

    /// Moves a received handoff on to `state` and queues the receipt. Says whether that was news.
    pub fn acknowledge(&self, db: &Db, handoff: &Handoff, state: Delivery) -> Result<bool> {
        let moved = handoff.inbound && db.advance(handoff.id, state, None, now())?;
        if let Some(sender) = handoff.from.address().filter(|_| moved && !handoff.outbound) {
            let receipt = Message::Receipt(Receipt { of: handoff.message, state });
            db.enqueue(&Outgoing {
                handoff: Some(handoff.id),
                ..Outgoing::new(sender, &receipt, now())
            })?;
        }
        Ok(moved)
    }
}

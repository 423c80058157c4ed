//! Letting someone in or shutting them out, and what follows for the messages that they have sent.

use extend::ext;
use hnode_keys::Address;
use hnode_protocol::{
    invite::InviteSecret,
    message::{Message, Receipt},
    thread::Delivery,
    trust::Standing,
};

use super::{
    gate::Cleared,
    outbox::{Outbox, Outgoing},
};
use crate::{
    error::Result,
    ledger::{Claims, Handoff, Handoffs},
    store::Db,
    trust::{InviteRows, Logged, Standings, TrustLog},
};

#[ext(pub(crate), name = Admission)]
impl Db<'_> {
    /// Changes a standing. A guest's or contact's held handoffs move to the inbox, and their
    /// number is returned. Anyone else's are forgotten: their sender still has them.
    fn set_standing(&self, address: Address, standing: Standing) -> Result<usize> {
        self.decide(address, standing)?;
        if standing <= Standing::Stranger {
            for (id, parts) in self.drop_held(address)? {
                self.store.drop_blobs(id, &parts);
            }
        }
        if standing == Standing::Blocked {
            return self.hide_from(address).map(|()| 0);
        }
        if standing == Standing::Contact {
            self.settle_claims(address)?;
        }
        let hidden = self.hidden_from(address)?;
        for handoff in &hidden {
            self.reveal(handoff.id)?;
            self.acknowledge(handoff, Delivery::Delivered)?;
        }
        Ok(hidden.len())
    }

    /// The one way that a message raises a standing. Makes a stranger a guest if `secret` is an
    /// open invite of ours. Nobody else's standing changes, and they take no use of the invite.
    fn redeem(&self, address: Address, secret: &InviteSecret) -> Result<()> {
        if self.standing(address)? != Standing::Stranger {
            return Ok(());
        }
        if !self.spend_invite(secret.id(), address)? {
            return self.note_request(address);
        }
        self.log(address, Logged::Invited, &format!("invite {:.12}", secret.id().to_string()))?;
        self.set_standing(address, Standing::Guest).map(drop)
    }

    /// Moves a received handoff on to `state` and queues the receipt. Says whether that was news.
    fn acknowledge(&self, handoff: &Handoff, state: Delivery) -> Result<bool> {
        let moved = handoff.inbound && self.advance(handoff.id, state, None)?;
        if let Some(sender) = handoff.from.address().filter(|_| moved && !handoff.outbound) {
            let receipt = Message::Receipt(Receipt { of: handoff.message, state });
            let row = Outgoing::new(sender, &receipt, self.now());
            self.enqueue(
                &Cleared::default().letter(Outgoing { handoff: Some(handoff.id), ..row }),
            )?;
        }
        Ok(moved)
    }
}

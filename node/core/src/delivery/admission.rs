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
    gate::{Cleared, Letter},
    outbox::{Outbox, Outgoing},
    refusal::Refusal,
    rosters::{Enrolment, read_enrol},
};
use crate::{
    error::Result,
    ledger::{Claims, Deletions, Handoff, Handoffs},
    store::{Columns, Db, Text},
    trust::{InviteRows, Knock, Logged, Standings, TrustLog},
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

    /// Makes `address` a stranger by the owner's word, which no roster undoes.
    fn dismiss(&self, address: Address) -> Result<()> {
        self.set_standing(address, Standing::Stranger)?;
        self.run("UPDATE peers SET basis = 'dismissed' WHERE address = ?", [Text(address)])
            .map(drop)
    }

    /// Beside a roster, the one way that a message raises a standing. Makes a stranger a guest if `secret` is an
    /// open invite of ours. Nobody else's standing changes, and they take no use of the invite.
    fn redeem(&self, address: Address, secret: &InviteSecret) -> Result<()> {
        if self.standing(address)? != Standing::Stranger {
            return Ok(());
        }
        if !self.spend_invite(secret.id(), address, None)? {
            return self.note_request(address, Knock::Code);
        }
        self.log(address, Logged::Invited, &format!("invite {:.12}", secret.id().to_string()))?;
        self.set_standing(address, Standing::Guest).map(drop)
    }

    /// Whether `sender` may leave `bytes` more here. Only a contact has no quota.
    fn has_room_for(&self, sender: Address, bytes: u64) -> Result<bool> {
        Ok(self.standing(sender)? == Standing::Contact
            || self.stored_by(sender)?.saturating_add(bytes)
                <= self.working_settings().guest_quota())
    }

    /// Makes a stranger our guest for the sake of `join`, which shows it its own invite.
    fn admit_inviter(&self, join: &Outgoing) -> Result<()> {
        let Some(inviter) = join.peer.address() else { return Ok(()) };
        let is_stranger = self.standing(inviter)? == Standing::Stranger;
        if is_stranger {
            self.set_standing(inviter, Standing::Guest)?;
        }
        let sql = "UPDATE peers SET joining = ? WHERE address = ? AND (? OR joining NOT NULL)";
        self.run(sql, (Text(join.message), Text(inviter), is_stranger)).map(drop)
    }

    /// Takes that back, since `join` has failed, unless the owner has decided anything since.
    fn undo_join(&self, join: &Outgoing) -> Result<()> {
        if let Some(enrol) = read_enrol(join.kind, &join.body) {
            return self.undo_enrol(&enrol);
        }
        let sql = "SELECT address FROM peers WHERE address = ? AND joining = ?";
        let inviter =
            self.one(sql, (Text(&join.peer), Text(join.message)), |row| row.text("address"))?;
        inviter.map_or(Ok(()), |inviter| self.set_standing(inviter, Standing::Stranger).map(drop))
    }

    /// Keeps it, since `join` was confirmed.
    fn finish_join(&self, join: &Outgoing) -> Result<()> {
        self.run("UPDATE peers SET joining = NULL WHERE address = ?", [Text(&join.peer)]).map(drop)
    }

    /// Tells the sender of a received handoff that the owner has deleted it.
    fn tell_deleted(&self, handoff: &Handoff) -> Result<()> {
        let is_shown = !handoff.outbound && !handoff.hidden;
        let Some(sender) = handoff.from.address().filter(|_| is_shown) else { return Ok(()) };
        let receipt = Message::Receipt(Receipt { of: handoff.message, state: Delivery::Held });
        self.enqueue(&Letter::refusal(
            Outgoing::new(sender, &receipt, self.now()),
            Refusal::Deleted,
        ))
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

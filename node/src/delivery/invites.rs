//! Redeeming an invite: the one way that a message raises a standing, and only to guest.

use hnode_keys::Address;
use hnode_protocol::{invite::InviteSecret, trust::Standing};

use super::Courier;
use crate::{
    error::Result,
    store::{Db, now, trust::Logged},
};

impl Courier {
    /// Makes a stranger a guest if `secret` is an open invite of ours, and returns the standing
    /// that `address` then has. Nobody else's standing changes, and they take no use of the invite.
    pub fn redeem(&self, db: &Db, address: Address, secret: &InviteSecret) -> Result<Standing> {
        let standing = self.standing(db, address)?;
        if standing != Standing::Stranger {
            return Ok(standing);
        }
        // Our clock decides, since the time in a message is only its sender's claim.
        if !db.spend_invite(secret.id(), address, now())? {
            return db.note_request(address, now()).map(|()| standing);
        }
        db.log(address, Logged::Invited, &format!("invite {:.12}", secret.id().to_string()))?;
        self.set_standing(db, address, Standing::Guest).map(|_| Standing::Guest)
    }
}

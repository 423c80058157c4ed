//! Owner proofs on our card and on other people's.

use std::mem::discriminant;

use hnode_keys::{Address, Owner, Proof};
use hnode_protocol::{Card, encode};

use super::Node;
use crate::{
    delivery::PROOFS,
    error::{Error, Result},
};

impl Node {
    /// The owners that our card proves.
    pub(crate) fn owners(&self) -> Result<Vec<Owner>> {
        let card = self.store().write(|db| self.courier.card(db))?;
        Ok(proofs(&card).map(|proof| proof.owner()).collect())
    }

    /// Puts `new` on our card in place of a proof of the same sort, or with `None` removes all.
    /// Returns what went wrong in telling the relays.
    pub(crate) async fn set_proof(&self, new: Option<Proof>) -> Result<Vec<String>> {
        self.store().write(|db| {
            let card = self.courier.card(db)?;
            let sort = |proof: &Proof| discriminant(&proof.owner());
            let kept =
                proofs(&card).filter(|old| new.as_ref().is_some_and(|new| sort(new) != sort(old)));
            let all: Vec<_> =
                kept.chain(new.clone()).map(|proof| proof.as_bytes().to_vec()).collect();
            db.set_meta(PROOFS, encode(&all))?;
            self.courier.card(db).map(drop)
        })?;
        self.courier.renew().await
    }

    /// Fails unless the newest card of `address` that we can get proves `owner`.
    pub(crate) async fn check_owner(&self, address: Address, owner: Owner) -> Result<()> {
        let card = self.courier.fresh_card(address).await?.ok_or_else(|| {
            Error::new(
                "no_proof",
                format!("no card of {address} could be found, so its owner cannot be checked"),
            )
            .next(format!("hnode trust add {address}@<relay> --owner {owner}"))
        })?;
        if proofs(&card).any(|proof| proof.owner() == owner) {
            return Ok(());
        }
        let message = format!(
            "the card of {address} holds no proof by {owner}; its owner adds one with `hnode proof`"
        );
        Err(Error::new("no_proof", message).next("hnode trust requests"))
    }
}

/// The proofs on a card that hold for its address.
fn proofs(card: &Card) -> impl Iterator<Item = Proof> {
    card.proofs.iter().filter_map(|bytes| Proof::verify(card.address, bytes).ok())
}

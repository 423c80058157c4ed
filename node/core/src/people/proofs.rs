//! Owner proofs on our card and on other people's.

use std::mem::discriminant;

use hnode_keys::{Address, Owner, Proof};
use hnode_protocol::Card;

use crate::{
    delivery::{OwnCard, handle},
    error::{PeopleError, Result, Warning},
    store::Db,
};

handle! {
    /// Proofs of who owns an address.
    Proofs
}

impl Proofs {
    /// The owners that our card proves.
    pub fn owners(&self) -> Result<Vec<Owner>> {
        let card = self.store.write(|db| db.card())?;
        Ok(valid(&card).map(|proof| proof.owner()).collect())
    }

    /// Puts `new` on our card in place of a proof of the same sort, or with `None` removes all.
    /// Returns what went wrong in telling the relays.
    pub async fn set(&self, new: Option<Proof>) -> Result<Vec<Warning>> {
        let replace = move |db: &Db| {
            let (card, sort) = (db.card()?, |proof: &Proof| discriminant(&proof.owner()));
            let kept =
                valid(&card).filter(|old| new.as_ref().is_some_and(|new| sort(new) != sort(old)));
            db.set_proofs(&Vec::from_iter(
                kept.chain(new.clone()).map(|proof| proof.as_bytes().to_vec()),
            ))
        };
        self.store.write_async(replace).await?;
        self.courier.renew().await
    }

    /// Fails unless the newest card of `address` that we can get proves `owner`.
    pub async fn check(&self, address: Address, owner: Owner) -> Result<()> {
        let card = self
            .courier
            .fresh_card(address)
            .await?
            .ok_or(PeopleError::NoCard { address, owner })?;
        let proven = valid(&card).any(|proof| proof.owner() == owner);
        if proven { Ok(()) } else { Err(PeopleError::NoProof { address, owner }.into()) }
    }
}

/// The proofs on a card that hold for its address.
fn valid(card: &Card) -> impl Iterator<Item = Proof> {
    card.proofs.iter().filter_map(|bytes| Proof::verify(card.address, bytes).ok())
}

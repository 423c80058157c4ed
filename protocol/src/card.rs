//! What a node says about itself, signed.

use std::ops::Deref;

use hnode_keys::{Address, Identity, Purpose, SealingPublic, Signature};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{Host, decode, limits::MAX_CARD, signed};

/// Characters in a display name.
const MAX_NAME: usize = 64;
/// Relays on a card. A sender may try each.
const MAX_RELAYS: usize = 8;

/// How to reach an address and seal to it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Card {
    /// Whose card it is.
    pub address: Address,
    /// A card replaces one with a lower number: max(now in milliseconds, previous + 1).
    pub sequence: u64,
    /// What the holder calls itself. A claim, and perhaps empty.
    pub name: String,
    /// Where it has mailboxes, best first.
    pub relays: Vec<Host>,
    /// The key of suite 2.
    pub sealing: SealingPublic,
    /// Owner proofs, each opaque here so that new sorts need no new card.
    pub proofs: Vec<Vec<u8>>,
}

/// A card whose signature was checked, with the exact bytes that were signed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SignedCard {
    card: Card,
    bytes: Vec<u8>,
}

/// Why some bytes are no card.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum CardError {
    /// Not a card's encoding.
    #[error("the card is malformed")]
    Malformed,
    /// Past a limit.
    #[error(
        "a card holds a name of at most {MAX_NAME} characters and {MAX_RELAYS} relays, in {MAX_CARD} bytes"
    )]
    TooLarge,
    /// Not signed by its address.
    #[error("the card's signature does not match")]
    Signature,
}

impl Card {
    /// The most relays that a card can name.
    pub const MAX_RELAYS: usize = MAX_RELAYS;

    /// Signs the card, which must be `me`'s.
    pub fn sign(&self, me: &Identity) -> Result<SignedCard, CardError> {
        SignedCard::verify(&signed(self, me, Purpose::Card))
    }
}

impl SignedCard {
    /// Checks a card followed by its signature.
    pub fn verify(bytes: &[u8]) -> Result<Self, CardError> {
        let (body, signature) = bytes.split_last_chunk().ok_or(CardError::Malformed)?;
        if bytes.len() > MAX_CARD {
            return Err(CardError::TooLarge);
        }
        let card: Card = decode(body).ok_or(CardError::Malformed)?;
        if card.name.chars().count() > MAX_NAME || card.relays.len() > MAX_RELAYS {
            return Err(CardError::TooLarge);
        }
        card.address
            .verify(Purpose::Card, body, &Signature::from_bytes(signature))
            .map_err(|_| CardError::Signature)?;
        Ok(Self { card, bytes: bytes.to_vec() })
    }

    /// The card and its signature, as they travel.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }
}

impl Deref for SignedCard {
    type Target = Card;

    fn deref(&self) -> &Card {
        &self.card
    }
}

impl Serialize for SignedCard {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_bytes(&self.bytes)
    }
}

impl<'de> Deserialize<'de> for SignedCard {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Self::verify(&Vec::<u8>::deserialize(from)?).map_err(de::Error::custom)
    }
}

//! Agreeing on an envelope's key: HPKE (RFC 9180) in base mode, used only to export.

use std::fmt;

use hpke::{
    Deserializable, Kem, OpModeR, OpModeS, Serializable,
    aead::ChaCha20Poly1305,
    kdf::HkdfSha256,
    kem::{X25519HkdfSha256, XWingRejectNonContrib},
};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use zeroize::Zeroizing;

use crate::{Address, Identity, StreamKey};

const EXPORT: &[u8] = b"hnode/1 stream key";

/// Which kind of key an envelope is sealed to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Suite {
    /// The X25519 form of the address. A bare address is enough.
    Address = 1,
    /// The card's X-Wing key: post-quantum, and replaced weekly for forward secrecy.
    Card = 2,
}

/// Tells the recipient which of its sealing keys to use. All zero in suite 1.
pub type KeyId = [u8; 8];

/// The secret half of a card's X-Wing key.
pub struct SealingKey(Zeroizing<[u8; 32]>);

/// The 1,216 bytes of an X-Wing public key, checked when first used.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SealingPublic(Vec<u8>);

/// The key to seal to.
#[derive(Debug, Clone, Copy)]
pub enum SealTo<'a> {
    /// Suite 1.
    Address(Address),
    /// Suite 2.
    Card(&'a SealingPublic),
}

/// The key to open with.
#[derive(Debug, Clone, Copy)]
pub enum Opener<'a> {
    /// Suite 1.
    Identity(&'a Identity),
    /// Suite 2.
    Card(&'a SealingKey),
}

/// A key was malformed, or gave an all-zero shared secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the key exchange used an invalid key")]
pub struct SealError;

impl Suite {
    /// The size of the encapsulated key.
    pub fn encapsulated_len(self) -> usize {
        match self {
            Self::Address => 32,
            Self::Card => 1120,
        }
    }
}

impl SealingKey {
    /// A new random key.
    pub fn generate() -> Self {
        Self::from_seed(&Zeroizing::new(crate::random()))
    }

    /// The key with this X-Wing seed.
    pub fn from_seed(seed: &[u8; 32]) -> Self {
        Self(Zeroizing::new(*seed))
    }

    /// The seed, for the key file.
    pub fn seed(&self) -> &[u8; 32] {
        &self.0
    }

    /// The half that goes on the card.
    pub fn public(&self) -> Result<SealingPublic, SealError> {
        let secret = <XWingRejectNonContrib as Kem>::PrivateKey::from_bytes(&*self.0)?;
        Ok(SealingPublic(XWingRejectNonContrib::sk_to_pk(&secret).to_bytes().to_vec()))
    }
}

impl SealingPublic {
    /// The first 8 bytes of the key's SHA-256.
    pub fn id(&self) -> KeyId {
        let hash = Sha256::digest(&self.0);
        std::array::from_fn(|i| hash[i])
    }
}

impl SealTo<'_> {
    /// The suite and key id that the envelope must state.
    pub fn names(&self) -> (Suite, KeyId) {
        match self {
            Self::Address(_) => (Suite::Address, [0; 8]),
            Self::Card(key) => (Suite::Card, key.id()),
        }
    }

    /// A fresh stream key, and its encapsulation for the recipient.
    pub fn encapsulate(&self, info: &[u8]) -> Result<(Vec<u8>, StreamKey), SealError> {
        match self {
            Self::Address(address) => send::<X25519HkdfSha256>(&address.x25519(), info),
            Self::Card(key) => send::<XWingRejectNonContrib>(&key.0, info),
        }
    }
}

impl Opener<'_> {
    /// The stream key that the sender made, if `info` and this key are the ones it used.
    pub fn decapsulate(&self, encapsulated: &[u8], info: &[u8]) -> Result<StreamKey, SealError> {
        match self {
            Self::Identity(me) => receive::<X25519HkdfSha256>(&*me.x25519(), encapsulated, info),
            Self::Card(key) => receive::<XWingRejectNonContrib>(key.seed(), encapsulated, info),
        }
    }
}

fn send<K: Kem>(public: &[u8], info: &[u8]) -> Result<(Vec<u8>, StreamKey), SealError> {
    let public = K::PublicKey::from_bytes(public)?;
    let (encapsulated, context) =
        hpke::setup_sender::<ChaCha20Poly1305, HkdfSha256, K>(&OpModeS::Base, &public, info)?;
    let mut key = StreamKey(Zeroizing::default());
    context.export(EXPORT, &mut *key.0)?;
    Ok((encapsulated.to_bytes().to_vec(), key))
}

fn receive<K: Kem>(
    secret: &[u8],
    encapsulated: &[u8],
    info: &[u8],
) -> Result<StreamKey, SealError> {
    let (secret, encapsulated) =
        (K::PrivateKey::from_bytes(secret)?, K::EncappedKey::from_bytes(encapsulated)?);
    let context = hpke::setup_receiver::<ChaCha20Poly1305, HkdfSha256, K>(
        &OpModeR::Base,
        &secret,
        &encapsulated,
        info,
    )?;
    let mut key = StreamKey(Zeroizing::default());
    context.export(EXPORT, &mut *key.0)?;
    Ok(key)
}

impl From<hpke::HpkeError> for SealError {
    fn from(_: hpke::HpkeError) -> Self {
        Self
    }
}

impl fmt::Debug for SealingKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SealingKey(..)")
    }
}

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
            Self::Identity(me) => {
                receive::<X25519HkdfSha256>(&*me.x25519(), encapsulated, info, EXPORT)
            }
            Self::Card(key) => {
                receive::<XWingRejectNonContrib>(key.seed(), encapsulated, info, EXPORT)
            }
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
    label: &[u8],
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
    context.export(label, &mut *key.0)?;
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

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use hpke::rand_core::{TryCryptoRng, TryRng, utils};

    use super::*;

    #[test]
    fn hpke_exports_what_rfc_9180_a_2_1_says() {
        let [secret, encapsulated] = [
            "8057991eef8f1f1af18f4a9491d16a1ce333f695d4db8e38da75975c4478e0fb",
            "1afa08d3dec047a643885163f1180476fa7ddb54c6a8029ea33f95796bf2ac4a",
        ]
        .map(|text| hex::decode(text).unwrap());
        for (label, exported) in [
            ("", "4bbd6243b8bb54cec311fac9df81841b6fd61f56538a775e7c80a9f40160606e"),
            ("\0", "8c1df14732580e5501b00f82b10a1647b40713191b7c1240ac80e2b68808ba69"),
            ("TestContext", "5acb09211139c43b3090489a9da433e8a30ee7188ba8b0a9a1ccf0c229283e53"),
        ] {
            let info = b"Ode on a Grecian Urn";
            let key = receive::<X25519HkdfSha256>(&secret, &encapsulated, info, label.as_bytes());
            assert_eq!(hex::encode(*key.unwrap().0), exported);
        }
    }

    /// The three vectors of draft-connolly-cfrg-xwing-kem: seed, the encapsulation's seed, SHA-256
    /// of the public key and of the ciphertext, and the shared secret.
    const X_WING: [[&str; 5]; 3] = [
        [
            "7f9c2ba4e88f827d616045507605853ed73b8093f6efbc88eb1a6eacfa66ef26",
            "3cb1eea988004b93103cfb0aeefd2a686e01fa4a58e8a3639ca8a1e3f9ae57e235b8cc873c23dc62b8d260169afa2f75ab916a58d974918835d25e6a435085b2",
            "2e816deebcd76c5c80d0cd2d174478871658e8e2ff42bc9d4a6e486372e856bb",
            "17cd532d657e44c897ca6583e548a5424fc70bf54f99515a4d2bcf99e3469f33",
            "d2df0522128f09dd8e2c92b1e905c793d8f57a54c3da25861f10bf4ca613e384",
        ],
        [
            "badfd6dfaac359a5efbb7bcc4b59d538df9a04302e10c8bc1cbf1a0b3a5120ea",
            "17cda7cfad765f5623474d368ccca8af0007cd9f5e4c849f167a580b14aabdefaee7eef47cb0fca9767be1fda69419dfb927e9df07348b196691abaeb580b32d",
            "c42ba5f8430d7d2c83739338203819f090e8303ce9c8b02107c272bfa5376916",
            "1661ea86d608a1924ba30840cb0a65f13ae051e3aec9cf0f064efc0bc92f2154",
            "f2e86241c64d60f6649fbc6c5b7d17180b780a3f34355e64a85749949c45f150",
        ],
        [
            "ef58538b8d23f87732ea63b02b4fa0f4873360e2841928cd60dd4cee8cc0d4c9",
            "22a96188d032675c8ac850933c7aff1533b94c834adbb69c6115bad4692d8619f90b0cdf8a7b9c264029ac185b70b83f2801f2f4b3f70c593ea3aeeb613a7f1b",
            "6b080d6b84f095342092fa7a22423e58bd681397ad0ef00eac92bd254db4fa95",
            "d3ca5578500344b5896cffc4fd740c9311946b82951df155e6fd86a7966b43c6",
            "953f7f4e8c5b5049bdc771d1dffada0dd961477d1a2ae0988baa7ea6898d893f",
        ],
    ];

    #[test]
    fn x_wing_gives_its_published_keys_and_secrets() {
        type XWing = XWingRejectNonContrib;
        for [seed, randomness, public_hash, sent_hash, shared] in X_WING {
            let key = SealingKey::from_seed(&hex::decode(seed).unwrap().try_into().unwrap());
            let public = key.public().unwrap().0;
            assert_eq!(hex::encode(Sha256::digest(&public)), public_hash);
            let public = <XWing as Kem>::PublicKey::from_bytes(&public).unwrap();
            let mut given = Given(hex::decode(randomness).unwrap());
            let (ours, sent) = XWing::encap_with_rng(&public, None, &mut given).unwrap();
            assert_eq!(hex::encode(Sha256::digest(sent.to_bytes())), sent_hash);
            let secret = <XWing as Kem>::PrivateKey::from_bytes(key.seed()).unwrap();
            let theirs = XWing::decap(&secret, None, &sent).unwrap();
            assert_eq!([hex::encode(&ours.0), hex::encode(&theirs.0)], [shared; 2]);
        }
    }

    struct Given(Vec<u8>);

    impl TryCryptoRng for Given {}

    impl TryRng for Given {
        type Error = Infallible;

        fn try_next_u32(&mut self) -> Result<u32, Infallible> {
            utils::next_word_via_fill(self)
        }

        fn try_next_u64(&mut self) -> Result<u64, Infallible> {
            utils::next_word_via_fill(self)
        }

        fn try_fill_bytes(&mut self, out: &mut [u8]) -> Result<(), Infallible> {
            out.copy_from_slice(&self.0);
            Ok(())
        }
    }
}

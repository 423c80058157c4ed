//! The secret half of an address, and the passes derived from it.

use std::fmt;

use ed25519_dalek::{Signer, SigningKey};
use hkdf::Hkdf;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use zeroize::Zeroizing;

use crate::{Address, Purpose, Signature};

/// A node's signing key. Wiped on drop, and never printed.
#[derive(Clone)]
pub struct Identity(pub(crate) SigningKey);

/// What a sender shows a relay to get a lane of its own. It does not name the sender.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pass([u8; 32]);

impl Identity {
    /// The identity with this RFC 8032 secret seed.
    pub fn from_seed(seed: &[u8; 32]) -> Self {
        Self(SigningKey::from_bytes(seed))
    }

    /// A random identity with no recovery phrase.
    pub fn generate() -> Self {
        Self::from_seed(&Zeroizing::new(crate::random()))
    }

    /// The public half.
    pub fn address(&self) -> Address {
        Address(self.0.verifying_key().to_bytes())
    }

    /// Signs `body` under the label of `purpose`.
    pub fn sign(&self, purpose: Purpose, body: &[u8]) -> Signature {
        Signature::from_bytes(&self.0.sign(&purpose.label(body)).to_bytes())
    }

    /// The secret seed, for the key file and for the transport, which labels its own signatures.
    pub fn transport_seed(&self) -> Zeroizing<[u8; 32]> {
        Zeroizing::new(self.0.to_bytes())
    }

    /// The pass that we show when depositing for `recipient` at `relay`.
    pub fn pass_to(&self, recipient: Address, relay: Address) -> Pass {
        self.pass(recipient, [self.address(), recipient, relay])
    }

    /// The pass that `sender` shows when depositing for us at `relay`.
    pub fn pass_from(&self, sender: Address, relay: Address) -> Pass {
        self.pass(sender, [sender, self.address(), relay])
    }

    fn pass(&self, peer: Address, parties: [Address; 3]) -> Pass {
        // An `Address` is never of small order, so the shared secret is never zero.
        let secret = x25519_dalek::StaticSecret::from(*self.x25519());
        let shared = secret.diffie_hellman(&peer.x25519().into());
        Pass::derive("hnode/1 pass", shared.as_bytes(), &parties)
    }

    pub(crate) fn x25519(&self) -> Zeroizing<[u8; 32]> {
        Zeroizing::new(self.0.to_scalar_bytes())
    }
}

impl Pass {
    /// The pass of whoever holds an invite's secret.
    pub fn invited(secret: &[u8; 16], inviter: Address, relay: Address) -> Self {
        Self::derive("hnode/1 invite pass", secret, &[inviter, relay])
    }

    /// What a mailbox's owner registers, so that a relay's files hold no usable pass.
    pub fn hash(&self) -> [u8; 32] {
        Sha256::new().chain_update("hnode/1 pass hash").chain_update(self.0).finalize().into()
    }

    fn derive(label: &str, secret: &[u8], parties: &[Address]) -> Self {
        let info: Vec<&[u8]> = parties.iter().map(|party| &party.0[..]).collect();
        let mut pass = [0; 32];
        // HKDF refuses only outputs longer than 255 blocks.
        let _ =
            Hkdf::<Sha256>::new(Some(label.as_bytes()), secret).expand_multi_info(&info, &mut pass);
        Self(pass)
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Identity({})", self.address())
    }
}

impl fmt::Debug for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Pass(..)")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_sides_derive_one_pass_for_one_direction_and_relay() {
        let [a, b, relay, other] = [1, 2, 3, 4].map(|n| Identity::from_seed(&[n; 32]));
        let pass = a.pass_to(b.address(), relay.address());
        assert_eq!(pass, b.pass_from(a.address(), relay.address()));
        assert_ne!(pass, b.pass_to(a.address(), relay.address()));
        assert_ne!(pass, a.pass_to(b.address(), other.address()));
        assert_ne!(pass, other.pass_to(b.address(), relay.address()));
        assert_ne!(pass.0, [0; 32]);
    }
}

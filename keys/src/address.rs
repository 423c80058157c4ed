//! The public half of an identity, and checking what it signed.

use std::{fmt, str::FromStr};

use ed25519_dalek::VerifyingKey;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// An Ed25519 public key of large order, written `0x` and 64 hex digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address(pub(crate) [u8; 32]);

/// Why some text or bytes are no address.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum AddressError {
    /// Not `0x` and hex digits.
    #[error("an address is 0x followed by 64 hex digits")]
    Shape,
    /// The length of an Ethereum account.
    #[error("0x with 40 hex digits is a wallet address; an agent's address has 64")]
    Wallet,
    /// Some other number of digits.
    #[error("an address has 64 hex digits after 0x, and this has {0}")]
    Length(usize),
    /// Not a canonical point of large order.
    #[error("these 64 digits are not a usable key; check them for a typo")]
    NotAKey,
}

/// What a signature is for. Each has its own label, so none can stand in for another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Purpose {
    /// An envelope's header.
    Envelope,
    /// A card.
    Card,
    /// Logging in to a mailbox at a relay.
    RelayLogin,
    /// Collecting waiting envelopes from a serving node.
    Collect,
    /// A live `input()` call.
    Input,
    /// A live EXEC request.
    Exec,
    /// One change to a roster.
    Roster,
    /// An address's consent to be listed in a roster.
    Entry,
    /// Leave to get a mailbox at a relay.
    Voucher,
    /// A request to a relay about vouchers.
    VoucherCall,
}

/// An Ed25519 signature: on the wire, its 64 bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signature([u8; 32], [u8; 32]);

/// The signature was not made by this address, over these bytes, for this purpose.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the signature does not match")]
pub struct BadSignature;

impl Address {
    /// Accepts only the canonical encoding of a point that is not of small order.
    pub fn from_bytes(bytes: &[u8; 32]) -> Result<Self, AddressError> {
        match VerifyingKey::from_bytes(bytes) {
            Ok(key) if !key.is_weak() && key.to_edwards().compress().as_bytes() == bytes => {
                Ok(Self(*bytes))
            }
            _ => Err(AddressError::NotAKey),
        }
    }

    /// The key's 32 bytes.
    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }

    /// `0x1234abcd…5678`, for listings. Too short to trust.
    pub fn short(&self) -> String {
        format!("0x{}…{}", hex::encode(&self.0[..4]), hex::encode(&self.0[30..]))
    }

    /// Checks a signature strictly.
    pub fn verify(
        &self,
        purpose: Purpose,
        body: &[u8],
        signature: &Signature,
    ) -> Result<(), BadSignature> {
        let signature = ed25519_dalek::Signature::from_components(signature.0, signature.1);
        self.key().verify_strict(&purpose.label(body), &signature).map_err(|_| BadSignature)
    }

    pub(crate) fn x25519(&self) -> [u8; 32] {
        self.key().to_montgomery().to_bytes()
    }

    fn key(&self) -> VerifyingKey {
        // Construction checked the point. The default is a weak key, which verifies nothing.
        VerifyingKey::from_bytes(&self.0).unwrap_or_default()
    }
}

impl Purpose {
    /// The bytes that are signed: the label, a zero, the body.
    pub(crate) fn label(self, body: &[u8]) -> Vec<u8> {
        let label = match self {
            Self::Envelope => "hnode/1 envelope",
            Self::Card => "hnode/1 card",
            Self::RelayLogin => "hnode/1 relay login",
            Self::Collect => "hnode/1 collect",
            Self::Input => "hnode/1 input",
            Self::Exec => "hnode/1 exec",
            Self::Roster => "hnode/1 roster",
            Self::Entry => "hnode/1 roster entry",
            Self::Voucher => "hnode/1 voucher",
            Self::VoucherCall => "hnode/1 voucher call",
        };
        [label.as_bytes(), &[0], body].concat()
    }
}

impl Signature {
    /// Wraps 64 bytes, unchecked until [`Address::verify`].
    pub fn from_bytes(bytes: &[u8; 64]) -> Self {
        let signature = ed25519_dalek::Signature::from_bytes(bytes);
        Self(*signature.r_bytes(), *signature.s_bytes())
    }

    /// The 64 bytes.
    pub fn to_bytes(&self) -> [u8; 64] {
        ed25519_dalek::Signature::from_components(self.0, self.1).to_bytes()
    }
}

impl FromStr for Address {
    type Err = AddressError;

    /// Letter case and white space, which a wrapped line adds, do not matter.
    fn from_str(text: &str) -> Result<Self, AddressError> {
        let text =
            text.replace(|c: char| c.is_whitespace() || c == '\u{feff}', "").to_ascii_lowercase();
        let digits = text.strip_prefix("0x").filter(|d| d.bytes().all(|b| b.is_ascii_hexdigit()));
        let digits = digits.ok_or(AddressError::Shape)?;
        let mut bytes = [0; 32];
        match hex::decode_to_slice(digits, &mut bytes) {
            Ok(()) => Self::from_bytes(&bytes),
            Err(_) if digits.len() == 40 => Err(AddressError::Wallet),
            Err(_) => Err(AddressError::Length(digits.len())),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "0x{}", hex::encode(self.0))
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Address {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        if out.is_human_readable() { out.collect_str(self) } else { self.0.serialize(out) }
    }
}

impl<'de> Deserialize<'de> for Address {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        if from.is_human_readable() {
            String::deserialize(from)?.parse().map_err(de::Error::custom)
        } else {
            Self::from_bytes(&<[u8; 32]>::deserialize(from)?).map_err(de::Error::custom)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Identity;

    #[test]
    fn pasted_forms_are_one_address() {
        let address = Identity::from_seed(&[1; 32]).address();
        let text = address.to_string();
        let wrapped = format!("\u{feff} {}\r\n  {}\n", &text[..30], &text[30..]);
        assert_eq!(text.to_uppercase().parse(), Ok(address));
        assert_eq!(wrapped.parse(), Ok(address));
    }

    #[test]
    fn each_wrong_address_names_its_fault() {
        let parse = |text: String| text.parse::<Address>().unwrap_err();
        assert_eq!(parse("a".repeat(64)), AddressError::Shape);
        assert_eq!(parse(format!("0x{}", "a".repeat(40))), AddressError::Wallet);
        assert_eq!(parse(format!("0x{}", "a".repeat(63))), AddressError::Length(63));
        assert_eq!(parse(format!("0x01{}", "0".repeat(62))), AddressError::NotAKey);
        assert_eq!(parse(format!("0x{}", "0".repeat(64))), AddressError::NotAKey);
    }

    #[test]
    fn a_signature_serves_one_purpose() {
        let me = Identity::from_seed(&[1; 32]);
        let signature = me.sign(Purpose::Input, b"body");
        assert_eq!(me.address().verify(Purpose::Input, b"body", &signature), Ok(()));
        assert_eq!(me.address().verify(Purpose::Exec, b"body", &signature), Err(BadSignature));
        assert_eq!(me.address().verify(Purpose::Input, b"bodY", &signature), Err(BadSignature));
    }
}

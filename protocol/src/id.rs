//! Hashes and ids: raw bytes on the wire, hex everywhere else.

use std::{fmt, str::FromStr};

use hnode_keys::Address;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

macro_rules! bytes_type {
    ($(#[$doc:meta])* $name:ident, $len:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub [u8; $len]);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&hex::encode(self.0))
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl FromStr for $name {
            type Err = hex::FromHexError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                hex::FromHex::from_hex(text).map(Self)
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
                if out.is_human_readable() { out.collect_str(self) } else { self.0.serialize(out) }
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                if from.is_human_readable() {
                    String::deserialize(from)?.parse().map_err(de::Error::custom)
                } else {
                    Deserialize::deserialize(from).map(Self)
                }
            }
        }
    };
}

bytes_type!(
    /// A BLAKE3 hash.
    Hash,
    32
);
bytes_type!(
    /// Chosen by the sender, and the same in every attempt to deliver one message.
    MessageId,
    16
);
bytes_type!(
    /// Names a handoff on both sides. Nobody can make one that another sender has or will use.
    HandoffId,
    16
);

impl Hash {
    /// The hash of `bytes`.
    pub fn of(bytes: &[u8]) -> Self {
        blake3::hash(bytes).into()
    }

    /// The 32 bytes.
    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }
}

impl From<blake3::Hash> for Hash {
    fn from(hash: blake3::Hash) -> Self {
        Self(hash.into())
    }
}

impl MessageId {
    /// A new id.
    pub fn random() -> Self {
        Self(hnode_keys::random())
    }
}

impl HandoffId {
    /// The id of the handoff that `sender` offered in `message`.
    pub fn of(sender: Address, message: MessageId) -> Self {
        let hash =
            Hash::of(&[b"hnode/1 handoff id\0", &sender.as_bytes()[..], &message.0].concat());
        Self(std::array::from_fn(|i| hash.0[i]))
    }

    /// The first 12 digits, which commands accept while they are unique.
    pub fn short(&self) -> String {
        hex::encode(&self.0[..6])
    }
}

//! What nodes say to each other and how it is judged. Callers supply the bytes and the time, as
//! Unix seconds: nothing here opens a file or a socket, or reads a clock.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

pub mod brief;
mod card;
pub mod conversation;
pub mod envelope;
pub mod forward;
mod id;
pub mod invite;
pub mod limits;
pub mod live;
pub mod message;
pub mod offer;
pub mod relay;
pub mod roster;
pub mod task;
pub mod thread;
pub mod trust;
pub mod voucher;
mod who;
mod words;

use hnode_keys::{Identity, Purpose};

pub use card::{Card, CardError, SignedCard};
pub use id::{HandoffId, Hash, MessageId};
pub use who::{Host, MailboxName, Who, WhoError};
pub use words::UnknownWord;

/// Decodes postcard that must fill `bytes` exactly.
pub fn decode<'a, T: serde::Deserialize<'a>>(bytes: &'a [u8]) -> Option<T> {
    postcard::take_from_bytes(bytes).ok().and_then(|(value, rest)| rest.is_empty().then_some(value))
}

/// Encodes a wire type as postcard.
pub fn encode<T: serde::Serialize>(value: &T) -> Vec<u8> {
    // postcard fails only on a sequence of unknown length, which no wire type has.
    postcard::to_stdvec(value).unwrap_or_default()
}

/// Encodes `value`, and appends `me`'s signature over those bytes.
fn signed(value: &impl serde::Serialize, me: &Identity, purpose: Purpose) -> Vec<u8> {
    let mut bytes = encode(value);
    bytes.extend(me.sign(purpose, &bytes).to_bytes());
    bytes
}

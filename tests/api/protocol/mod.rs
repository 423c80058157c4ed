//! The public API of `hnode-protocol`: its root and its limits.

mod wire;
mod work;

use std::{fmt::Display, net::SocketAddr, ops::Deref, str::FromStr};

use hnode_keys::{Address, AddressError, Identity, SealingPublic};
use hnode_protocol::{
    Card, CardError, HandoffId, Hash, Host, MailboxName, MessageId, SignedCard, UnknownWord, Who,
    WhoError, limits,
};
use serde::{Deserialize, Serialize};

use crate::checks::*;

literal! { Card {
    address: Address, sequence: u64, name: String, relays: Vec<Host>, sealing: SealingPublic,
    proofs: Vec<Vec<u8>>,
}}
implements!(Card: Auto + Data + Serde);
const _: usize = Card::MAX_RELAYS;
functions! { Card:
    fn sign(it: &Card, me: &Identity) -> Result<SignedCard, CardError>;
}

exhaustive! { CardError { Malformed, TooLarge, Signature }}
implements!(CardError: Auto + Fault + Clone + Copy + PartialEq + Eq);

implements!(SignedCard: Auto + Data + Serde + Deref<Target = Card>);
functions! { SignedCard:
    fn verify(bytes: &[u8]) -> Result<SignedCard, CardError>;
    fn as_bytes(it: &SignedCard) -> &[u8];
}

literal! { HandoffId { 0: [u8; 16] }}
implements! {
    HandoffId: Auto + Data + Key + Serde + Copy + Display + FromStr<Err = hex::FromHexError>
}
functions! { HandoffId:
    fn of(sender: Address, message: MessageId) -> HandoffId;
    fn short(it: &HandoffId) -> String;
}

literal! { Hash { 0: [u8; 32] }}
implements! {
    Hash: Auto + Data + Key + Serde + Copy + Display + FromStr<Err = hex::FromHexError>
        + From<blake3::Hash>
}
functions! { Hash:
    fn of(bytes: &[u8]) -> Hash;
    fn as_bytes(it: &Hash) -> &[u8; 32];
}

literal! { MessageId { 0: [u8; 16] }}
implements! {
    MessageId: Auto + Data + Key + Serde + Copy + Display + FromStr<Err = hex::FromHexError>
}
functions! { MessageId:
    fn random() -> MessageId;
}

implements! {
    Host: Auto + Data + Serde + std::hash::Hash + FromStr<Err = WhoError> + Display
        + From<SocketAddr> + TryFrom<String, Error = WhoError>
}
implements!(String: From<Host>);
functions! { Host:
    fn name(it: &Host) -> &str;
    fn port(it: &Host) -> u16;
    fn wss_path(it: &Host) -> Option<&str>;
}

literal! { MailboxName { 0: [u8; 5] }}
implements!(MailboxName: Auto + Data + Serde + Copy + std::hash::Hash + Display);
functions! { MailboxName:
    fn of(address: Address) -> MailboxName;
}

exhaustive! { Who {
    Address(Address, Option<Host>), Mailbox(MailboxName, Host), Email(String), Name(String),
}}
implements! {
    Who: Auto + Data + Serialize + PartialEq<Address> + From<Address> + FromStr<Err = WhoError>
        + Display
}
implements!(String: From<Who>);
functions! { Who:
    fn address(it: &Who) -> Option<Address>;
}

exhaustive! { WhoError { Address(AddressError), Host, BareMailbox, Email, Name, Code }}
implements!(WhoError: Auto + Fault + Clone + PartialEq + Eq + From<AddressError>);

literal! { UnknownWord { 0: &'static [&'static str] }}
implements!(UnknownWord: Auto + Fault + Clone + PartialEq + Eq);

functions! { hnode_protocol:
    fn decode['a, T: Deserialize<'a>](bytes: &'a [u8]) -> Option<T>;
    fn encode[T: Serialize](value: &T) -> Vec<u8>;
}

const _: u64 = limits::MIB;
const _: u64 = limits::DAY;
const _: u64 = limits::MAX_ENVELOPE;
const _: u64 = limits::MAX_STRANGER_ENVELOPE;
const _: usize = limits::MAX_HEADER;
const _: usize = limits::MAX_PARTS;
const _: usize = limits::MAX_PART_NAME;
const _: usize = limits::MAX_CARD;
const _: usize = limits::MAX_EVENT_TEXT;
const _: u64 = limits::RETENTION;

hnode_protocol::words! {
    /// Another crate can declare such an enum.
    Sample {
        /// Its only value.
        One = "one",
    }
}
exhaustive! { Sample { One }}
implements!(Sample: Data + Key + Serde + Copy + Display + FromStr<Err = UnknownWord>);
const _: &[Sample] = Sample::ALL;
functions! { Sample:
    fn as_str(it: Sample) -> &'static str;
}

//! What an envelope's kind and body mean.

use serde::{Deserialize, Serialize};

use crate::{
    MessageId, decode, encode,
    invite::InviteSecret,
    limits::MAX_EVENT_TEXT,
    thread::{Delivery, Event},
};

/// The part of an offer or a snapshot that holds the brief, as JSON.
pub const BRIEF_PART: &str = "brief.json";
/// What an attachment's part name starts with.
pub const ATTACHMENT: &str = "file/";

const OFFER: u32 = 1;
/// The kind of a [`Receipt`].
pub const RECEIPT: u32 = 2;
const EVENT: u32 = 3;
const SNAPSHOT: u32 = 4;
/// The kind of [`Message::Join`].
pub const JOIN: u32 = 5;

/// The meaning of one envelope. New things are new kinds, since postcard cannot skip a field.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Message {
    /// A handoff. Its brief and attachments are parts.
    Offer,
    /// The answer to any other message.
    Receipt(Receipt),
    /// A step in a handoff's thread.
    Event(Event),
    /// Shows an invite, to become a guest.
    Join(InviteSecret),
    /// Where a session of the sender's stands, under a standing approval. All of it is in parts.
    Snapshot,
    /// A kind that only a newer release knows.
    Unknown(u32),
}

/// The recipient's word on one message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    /// The message, which the receipt's recipient sent.
    pub of: MessageId,
    /// `Held`, `Delivered` or `Read`.
    pub state: Delivery,
}

impl Message {
    /// The message with a header's kind and body, or `None` if the body is malformed.
    pub fn decode(kind: u32, body: &[u8]) -> Option<Self> {
        match kind {
            OFFER => Some(Self::Offer),
            RECEIPT => decode(body)
                .filter(|receipt: &Receipt| receipt.state.is_receipt())
                .map(Self::Receipt),
            EVENT => decode(body)
                .filter(|event: &Event| event.text.len() <= MAX_EVENT_TEXT)
                .map(Self::Event),
            JOIN => decode(body).map(Self::Join),
            SNAPSHOT => Some(Self::Snapshot),
            kind => Some(Self::Unknown(kind)),
        }
    }

    /// The header's kind and body.
    pub fn encode(&self) -> (u32, Vec<u8>) {
        match self {
            Self::Offer => (OFFER, Vec::new()),
            Self::Receipt(receipt) => (RECEIPT, encode(receipt)),
            Self::Event(event) => (EVENT, encode(event)),
            Self::Join(secret) => (JOIN, encode(secret)),
            Self::Snapshot => (SNAPSHOT, Vec::new()),
            Self::Unknown(kind) => (*kind, Vec::new()),
        }
    }
}

//! What a node and a relay say to each other.
//!
//! 1. The node opens one stream of [`PROTOCOL`] and keeps it.
//! 2. It sends `(id, Request)` frames, as many at once as it likes, with ids above zero.
//! 3. The relay answers each with `(id, Result<Reply, Refusal>)`, in any order. A refusal with
//!    the id zero is its last word on that stream.
//!
//! A deposit needs no login and names no sender. `docs/design/protocol-relay.md` has every byte.

use std::fmt;
use std::str::FromStr;

use data_encoding::BASE32_NOPAD;
use hnode_keys::{Address, Pass, Signature};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use zeroize::Zeroize;

use crate::{Hash, Host, MailboxName, decode, encode};

/// The libp2p name of the mailbox protocol.
pub const PROTOCOL: &str = "/hnode/mailbox/1";
/// Envelopes travel and are stored in chunks of this size; only the last is shorter.
pub const CHUNK: u64 = 64 << 10;
/// The longest frame: room for a card with 4,096 passes, or for [`MAX_FOUND`] cards.
pub const MAX_FRAME: usize = 192 << 10;
/// The most passes that fit one registration.
pub const MAX_PASSES: usize = 4096;
/// Envelopes in one listing or one acknowledgement.
pub const MAX_LISTED: usize = 1000;
/// Cards in the answer to one search.
pub const MAX_FOUND: usize = 20;
/// The longest that a relay holds a listing back, in seconds. Proxies and home routers forget
/// a connection that is silent for much longer.
pub const MAX_WAIT: u32 = 25;

/// What a node asks of a relay.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Request {
    /// The card of an address. Answered by [`Reply::Cards`].
    Card(Address),
    /// The card of whoever holds a mailbox name. Answered by [`Reply::Cards`].
    Named(MailboxName),
    /// Whether all of this envelope waits for this address. Answered by [`Reply::Holds`].
    Holds(Address, Hash),
    /// An envelope of at most one chunk, whole; or a longer one with no bytes, to begin or resume
    /// it. Answered by [`Reply::Done`] if it is stored, else by [`Reply::Resume`].
    Deposit(Deposit, Bytes),
    /// One chunk, by its number, of a deposit that was begun.
    Chunk(Address, Hash, u32, Bytes),
    /// All chunks of this deposit are acknowledged: check them, and keep it until this time.
    Finish(Address, Hash, u64),
    /// Asks for this stream's [`Reply::Nonce`].
    Challenge,
    /// Claims a mailbox, with a signature over the nonce and both transport keys.
    Login(Address, Signature),
    /// Creates or renews the mailbox. Answered by [`Reply::Registered`].
    Register {
        /// The owner's signed card.
        card: Bytes,
        /// The hashes of the passes that get lanes of their own.
        passes: Vec<[u8; 32]>,
        /// What sort of mailbox is wanted.
        plan: Plan,
        /// Whether other members may find the card by its name.
        listed: bool,
    },
    /// The oldest waiting envelopes. If there is none, the empty [`Reply::Waiting`] is held back
    /// for this many seconds, or until one arrives.
    List(u32),
    /// One chunk of a waiting envelope. Answered by [`Reply::Chunk`].
    Fetch(Hash, u32),
    /// Deletes envelopes that the owner has committed.
    Ack(Vec<Hash>),
    /// Listed members whose name holds this text. Answered by [`Reply::Cards`].
    Find(String),
}

/// What a relay answers.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reply {
    /// It is done and, if it changed anything, on disk.
    Done,
    /// Signed cards, which the node must verify.
    Cards(Vec<Bytes>),
    /// Whether the envelope is there.
    Holds(bool),
    /// The number of the first chunk that the relay lacks.
    Resume(u32),
    /// What a login must sign.
    Nonce([u8; 32]),
    /// The mailbox as it now is.
    Registered(Registered),
    /// At most [`MAX_LISTED`] envelopes, oldest first.
    Waiting(Vec<Waiting>),
    /// A chunk's bytes.
    Chunk(Bytes),
}

/// An envelope to be left in a mailbox.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Deposit {
    /// The mailbox's owner.
    pub to: Address,
    /// Picks the lane. One that the owner did not register leads to the strangers' lane.
    pub pass: Pass,
    /// Of the envelope's bytes.
    pub hash: Hash,
    /// Their number.
    pub size: u64,
    /// When the relay may forget it.
    pub expires: u64,
}

/// An envelope in one's own mailbox.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waiting {
    /// Of its bytes.
    pub hash: Hash,
    /// Their number.
    pub size: u64,
}

/// What sort of mailbox a node asks for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Plan {
    /// A member's mailbox.
    Full {
        /// Needed the first time, unless the relay is open.
        join: Option<JoinSecret>,
    },
    /// A small one, for receipts and answers. A member who asks for it stays a member.
    Reply,
}

/// A mailbox after a registration.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Registered {
    /// Its short name. Only members get one, and only the first to claim it.
    pub name: Option<MailboxName>,
    /// Whether it is a member's.
    pub full: bool,
}

/// Why a relay says no. Every `retry_after` is in seconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message says what it and its fields mean")]
pub enum Refusal {
    #[error("the relay has no mailbox for this address")]
    NoMailbox,
    #[error("this relay gives mailboxes only to holders of its join string")]
    JoinNeeded,
    #[error("the join string is not this relay's current one")]
    JoinWrong,
    #[error("the relay's operator has removed this address")]
    Removed,
    #[error("the recipient's mailbox has no room for more from us; retry in {retry_after} s")]
    LaneFull { retry_after: u32 },
    #[error("the envelope is {size} bytes, and this mailbox takes at most {limit} from us")]
    TooLarge { size: u64, limit: u64 },
    #[error("the relay is busy ({bound}); retry in {retry_after} s")]
    Busy { bound: Bound, retry_after: u32 },
    #[error("the relay's disk is full; retry in {retry_after} s")]
    DiskFull { retry_after: u32 },
    #[error("a mailbox at this relay holds at most {limit} passes")]
    TooManyPasses { limit: u32 },
    #[error("the relay wants a valid login first")]
    NotLoggedIn,
    #[error("only the relay's members may search it")]
    MembersOnly,
    #[error("the relay does not hold this envelope")]
    NotHeld,
    #[error("the envelope has expired by the relay's clock")]
    Expired,
    #[error("the envelope's bytes do not match its size and hash")]
    Corrupt,
    #[error("the card is not a valid card of the address that logged in")]
    BadCard,
    #[error("the relay did not understand the request")]
    Malformed,
}

/// What a busy relay has run out of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message says what it means")]
pub enum Bound {
    #[error("too many connections")]
    Connections,
    #[error("too many connections from this network address")]
    Source,
    #[error("too many streams or waiting requests on this connection")]
    Streams,
    #[error("too many half-sent uploads")]
    Uploads,
    #[error("no room for another member")]
    Members,
    #[error("no room in the pool of reply mailboxes")]
    ReplyPool,
    #[error("its store does not answer")]
    Store,
    #[error("it is shutting down")]
    Stopping,
}

impl Refusal {
    /// A stable name, for metrics and scripts.
    pub fn name(&self) -> &'static str {
        match self {
            Self::NoMailbox => "no_mailbox",
            Self::JoinNeeded => "join_needed",
            Self::JoinWrong => "join_wrong",
            Self::Removed => "removed",
            Self::LaneFull { .. } => "lane_full",
            Self::TooLarge { .. } => "too_large",
            Self::Busy { bound: Bound::Connections, .. } => "busy_connections",
            Self::Busy { bound: Bound::Source, .. } => "busy_source",
            Self::Busy { bound: Bound::Streams, .. } => "busy_streams",
            Self::Busy { bound: Bound::Uploads, .. } => "busy_uploads",
            Self::Busy { bound: Bound::Members, .. } => "busy_members",
            Self::Busy { bound: Bound::ReplyPool, .. } => "busy_reply_pool",
            Self::Busy { bound: Bound::Store, .. } => "busy_store",
            Self::Busy { bound: Bound::Stopping, .. } => "busy_stopping",
            Self::DiskFull { .. } => "disk_full",
            Self::TooManyPasses { .. } => "too_many_passes",
            Self::NotLoggedIn => "not_logged_in",
            Self::MembersOnly => "members_only",
            Self::NotHeld => "not_held",
            Self::Expired => "expired",
            Self::Corrupt => "corrupt",
            Self::BadCard => "bad_card",
            Self::Malformed => "malformed",
        }
    }

    /// In how many seconds the same request may succeed, if waiting is all that it needs.
    pub fn retry_after(&self) -> Option<u32> {
        match *self {
            Self::LaneFull { retry_after }
            | Self::Busy { retry_after, .. }
            | Self::DiskFull { retry_after } => Some(retry_after),
            _ => None,
        }
    }
}

impl From<Bound> for Refusal {
    fn from(bound: Bound) -> Self {
        let retry_after = match bound {
            Bound::Streams | Bound::Store | Bound::Stopping => 2,
            Bound::Connections | Bound::Source => 10,
            Bound::Uploads => 60,
            Bound::Members | Bound::ReplyPool => 600,
        };
        Self::Busy { bound, retry_after }
    }
}

/// Bytes that serde moves in one piece. On the wire they are like any `Vec<u8>`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Bytes(pub Vec<u8>);

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_bytes(&self.0)
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl de::Visitor<'_> for Visitor {
            type Value = Bytes;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("bytes")
            }
            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Bytes, E> {
                Ok(Bytes(bytes.to_vec()))
            }
        }
        from.deserialize_bytes(Visitor)
    }
}

/// The secret that makes its holder a member. Wiped on drop, and never printed.
#[derive(Clone, Eq, Serialize, Deserialize)]
pub struct JoinSecret(pub [u8; 16]);

impl PartialEq for JoinSecret {
    fn eq(&self, other: &Self) -> bool {
        // BLAKE3's hashes compare in constant time.
        blake3::hash(&self.0) == blake3::hash(&other.0)
    }
}

impl Drop for JoinSecret {
    fn drop(&mut self) {
        self.0.zeroize();
    }
}

impl fmt::Debug for JoinSecret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JoinSecret(..)")
    }
}

/// All that a node needs to become a member of a relay.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Join {
    /// Where the relay is.
    pub host: Host,
    /// The key that it must answer with.
    pub key: Address,
    /// What it asks of new members.
    pub secret: JoinSecret,
}

/// Why some text is no join string.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum JoinError {
    /// It is something else.
    #[error("a join string starts with {}", Join::PREFIX)]
    Prefix,
    /// Its checksum fails.
    #[error("the join string is cut off or mistyped; copy all of it again")]
    Damaged,
}

impl Join {
    /// How every join string starts.
    pub const PREFIX: &str = "hnode-join-";

    /// The join string, which holds the secret.
    pub fn encode(&self) -> String {
        let mut bytes = encode(self);
        bytes.extend(checksum(&bytes));
        format!("{}{}", Self::PREFIX, BASE32_NOPAD.encode(&bytes).to_ascii_lowercase())
    }
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    let [a, b, c, d, ..] = blake3::derive_key("hnode/1 join checksum", bytes);
    [a, b, c, d]
}

impl FromStr for Join {
    type Err = JoinError;

    /// Letter case, line breaks, and the quotes or full stop around a pasted string do not matter.
    fn from_str(text: &str) -> Result<Self, JoinError> {
        let text = text.trim_matches(|c: char| !c.is_ascii_alphanumeric());
        let text = text.replace(char::is_whitespace, "").to_ascii_lowercase();
        let digits = text.strip_prefix(Self::PREFIX).ok_or(JoinError::Prefix)?;
        let bytes = BASE32_NOPAD.decode(digits.to_ascii_uppercase().as_bytes()).unwrap_or_default();
        let checked = bytes.split_last_chunk().filter(|(body, sum)| checksum(body) == **sum);
        checked.and_then(|(body, _)| decode(body)).ok_or(JoinError::Damaged)
    }
}

#[cfg(test)]
mod tests;

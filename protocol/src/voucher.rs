//! Vouchers: a relay's member lets one other address in, without giving the join string away.
//!
//! 1. The node opens a stream of [`PROTOCOL`], and the relay sends `Result<nonce, Denial>`.
//! 2. The node sends one [`Call`], signed over that nonce and both transport keys.
//! 3. The relay answers with `Result<Reply, Denial>`, and the stream ends.
//!
//! `docs/design/protocol-relay.md` has every byte.

use std::fmt;

use hnode_keys::{Address, Identity, Purpose, Signature};
use serde::{Deserialize, Serialize};

use crate::{Host, SignedCard, encode, limits::MAX_CARD, relay::Refusal};

/// The libp2p name of the voucher protocol.
pub const PROTOCOL: &str = "/hnode/voucher/1";
/// The longest frame: a card, and room for what goes with it.
pub const MAX_FRAME: usize = MAX_CARD + 512;

/// All that a node needs to get a mailbox at someone else's relay. It never holds the join string.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ticket {
    /// Where the relay is.
    pub host: Host,
    /// The key that it must answer with.
    pub key: Address,
    /// Without one, only an open relay gives a mailbox.
    pub voucher: Option<Voucher>,
}

/// A member's word that whoever shows it first may have a mailbox. Never printed.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Voucher {
    /// The member who vouches.
    pub signer: Address,
    /// Tells it from the signer's other vouchers.
    pub id: [u8; 8],
    /// From this time on, by the relay's clock, it admits nobody.
    pub expires: u64,
    signature: Signature,
}

/// A relay's note that one address has redeemed a voucher in time. If the relay loses its store,
/// that address shows it and gets its mailbox back, though the voucher has expired.
pub type Stamp = [u8; 32];

/// What a node asks about vouchers.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Request {
    /// Whether a voucher of the caller's would be taken now. Answered by [`Reply::Done`] or
    /// [`Reply::Open`].
    Ask,
    /// Makes the caller, whose card this is, a member. Answered by [`Reply::Redeemed`].
    Redeem(Voucher, Option<Stamp>, Box<SignedCard>),
    /// Deletes a mailbox that a voucher of the caller's made. Answered by [`Reply::Evicted`].
    Evict(Address),
}

/// A request, and the proof of who makes it on this stream.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Call {
    from: Address,
    request: Request,
    signature: Signature,
}

/// What ties a call to one stream: its nonce, the node's transport key and the relay's key.
pub type Stream = ([u8; 32], Address, Address);

/// What a relay answers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Reply {
    /// The caller may vouch.
    Done,
    /// The caller may not, but this relay takes members without a voucher.
    Open,
    /// The caller is a member, and that is on disk.
    Redeemed(Stamp),
    /// Whether there was such a mailbox.
    Evicted(bool),
}

/// Why a relay says no.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message says what it and its fields mean")]
#[non_exhaustive]
pub enum Denial {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("the voucher was not signed for this relay, or has been changed")]
    Forged,
    #[error("the voucher has expired")]
    Expired,
    #[error("the voucher has been used by another address")]
    Used,
    #[error("the mailbox that the voucher gave this node has been deleted")]
    Ended,
    #[error("the voucher is void, since its signer is not a member of the relay")]
    Void,
    #[error("the voucher's signer came by a voucher too, and so cannot vouch")]
    Vouched,
    #[error("the voucher's signer has reached the relay's limit of {limit} vouchers")]
    Capped { limit: u64 },
}

impl Ticket {
    /// A ticket for the relay at `host`, whose key is `key`.
    pub fn new(host: Host, key: Address, voucher: Option<Voucher>) -> Self {
        Self { host, key, voucher }
    }
}

impl Voucher {
    /// A voucher of `me`'s for the relay with the key `relay`. Give each a random `id`.
    pub fn sign(me: &Identity, relay: Address, id: [u8; 8], expires: u64) -> Self {
        let signer = me.address();
        let signature = me.sign(Purpose::Voucher, &encode(&(relay, signer, id, expires)));
        Self { signer, id, expires, signature }
    }

    /// Checks that its signer made it for this relay. Its time is for the relay's store to judge,
    /// since whoever has redeemed it may ask again.
    pub fn verify(&self, relay: Address) -> Result<(), Denial> {
        let body = encode(&(relay, self.signer, self.id, self.expires));
        self.signer.verify(Purpose::Voucher, &body, &self.signature).map_err(|_| Denial::Forged)
    }
}

impl fmt::Debug for Voucher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Voucher({})", self.signer)
    }
}

impl Call {
    /// `request`, from `me`.
    pub fn sign(me: &Identity, stream: Stream, request: Request) -> Self {
        let signature = me.sign(Purpose::VoucherCall, &encode(&(stream, &request)));
        Self { from: me.address(), request, signature }
    }

    /// Who asks for what, if they signed it for this stream.
    pub fn verify(self, stream: Stream) -> Result<(Address, Request), Denial> {
        let body = encode(&(stream, &self.request));
        match self.from.verify(Purpose::VoucherCall, &body, &self.signature) {
            Ok(()) => Ok((self.from, self.request)),
            Err(_) => Err(Refusal::NotLoggedIn.into()),
        }
    }
}

impl Denial {
    /// A stable name, for metrics and scripts.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Refused(refusal) => refusal.name(),
            Self::Forged => "voucher_forged",
            Self::Expired => "voucher_expired",
            Self::Used => "voucher_used",
            Self::Ended => "voucher_ended",
            Self::Void => "voucher_void",
            Self::Vouched => "voucher_vouched",
            Self::Capped { .. } => "voucher_capped",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_worthless_on_another_stream_or_with_another_request() {
        let [me, node, relay, other] = [1, 2, 3, 4].map(|seed| Identity::from_seed(&[seed; 32]));
        let (node, relay, other) = (node.address(), relay.address(), other.address());
        let stream = ([0; 32], node, relay);
        let call = Call::sign(&me, stream, Request::Ask);
        assert_eq!(call.clone().verify(stream), Ok((me.address(), Request::Ask)));
        for stream in [([1; 32], node, relay), ([0; 32], other, relay), ([0; 32], node, other)] {
            assert!(call.clone().verify(stream).is_err());
        }
        assert!(Call { request: Request::Evict(other), ..call.clone() }.verify(stream).is_err());
        assert!(Call { from: other, ..call }.verify(stream).is_err());
    }
}

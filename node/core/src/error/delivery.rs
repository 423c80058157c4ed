//! Why a message did not get from one node to another.

use std::{path::PathBuf, time::Duration};

use hnode_keys::Address;
use hnode_protocol::{
    Host, MailboxName, brief::BriefError, envelope::EnvelopeError, relay::Refusal, voucher::Denial,
};
use hnode_relay::net::NetError;

use super::{Error, limits::TooLarge};

/// The other side did not answer. Nothing is wrong with the message, and it may be tried again.
#[derive(Debug, thiserror::Error)]
pub enum Unreachable {
    #[error(transparent)]
    Net(NetError),
    #[error("the relay {host} is out of reach: {reason}")]
    Relay { host: Host, reason: String },
    #[error("cannot reach {} directly: {source}", .peer.short())]
    Direct { peer: Address, source: NetError },
    #[error("no answer through {relay}: {reason}")]
    Circuit { relay: Host, reason: String },
    #[error("no answer in {} s", .0.as_secs_f32())]
    Silent(Duration),
    #[error("{0}. A command runs only while that node serves")]
    ForCommand(Box<Unreachable>),
}

/// The envelope itself is at fault, so offering it again would change nothing.
#[derive(Debug, thiserror::Error)]
pub enum BadEnvelope {
    #[error(transparent)]
    Malformed(EnvelopeError),
    #[error("{from} sent a message of kind {kind}, which needs a newer release of hnode")]
    NewerKind { from: Address, kind: u32 },
    #[error("a roster from {from} was refused: {why}")]
    Roster { from: Address, why: hnode_protocol::roster::RosterError },
    #[error("the envelope holds no brief")]
    NoBrief,
    #[error(transparent)]
    Brief(BriefError),
    #[error("a shared snapshot does not say what it is of")]
    NoAbout,
    #[error("this bundle is of a kind that does not travel by mail")]
    NotForMail,
}

#[derive(Debug, thiserror::Error)]
pub enum DeliveryError {
    #[error(transparent)]
    CannotListen(NetError),
    #[error("the relay {host} has changed its key ({source})")]
    RelayKeyChanged { host: Host, source: Box<NetError> },
    /// The same, of a relay that the owner is choosing, perhaps by its join string.
    #[error("the relay {host} has changed its key ({source})")]
    ChosenKeyChanged { host: Host, source: Box<NetError>, by_join: bool },
    #[error("{host} is not the relay that made this join string ({source}); ask for a new one")]
    OtherRelay { host: Host, source: Box<NetError> },
    #[error("{host}: {refusal}; ask its operator for it")]
    JoinNeeded { host: Host, refusal: Refusal },
    #[error("{host}: {refusal}")]
    RelayRefused { host: Host, refusal: Refusal },
    #[error("{host}: {denial}")]
    VoucherDenied { host: Host, denial: Denial },
    #[error("the relay {0} runs an older release of hnode, which takes no vouchers")]
    OldRelay(Host),
    #[error(transparent)]
    BadJoin(hnode_protocol::relay::JoinError),
    #[error("this is an invite code, not a relay's join string")]
    InviteForJoin,
    #[error("this node has no mailbox at {0}")]
    NotOurRelay(Host),
    #[error("no route to {0} is known")]
    NoRoute(Address),
    #[error("{address} has no mailbox at {}", .asked.join(" or "))]
    NoMailbox { address: Address, asked: Vec<String> },
    #[error("the relay {relay} has no mailbox {name}")]
    NoMailboxNamed { relay: Host, name: MailboxName },
    #[error(
        "this file is from an address that you have blocked, or that may not send you this kind of message"
    )]
    FileDropped,
    #[error(
        "you have deleted this handoff, and a copy does not bring it back; ask its sender for a new one"
    )]
    FileDeleted,
    #[error("a message from {from} waits at the relay, since {source}")]
    DoesNotFit { from: Address, source: Box<Error> },
    #[error("{} exists and is not a handoff that hnode wrote", .0.display())]
    FileExists(PathBuf),
}

impl From<NetError> for Error {
    fn from(error: NetError) -> Self {
        match error {
            NetError::Listen { .. } => DeliveryError::CannotListen(error).into(),
            _ => Unreachable::Net(error).into(),
        }
    }
}

impl From<EnvelopeError> for Error {
    fn from(error: EnvelopeError) -> Self {
        match error {
            EnvelopeError::Io(error) => error.into(),
            EnvelopeError::TooLarge { .. } => TooLarge::Envelope(error).into(),
            _ => BadEnvelope::Malformed(error).into(),
        }
    }
}

//! The email route. `docs/reference/email.md` describes it.
//!
//! A mail carries a readable text and a signed, unencrypted envelope. Only the envelope is
//! believed. It names no recipient, since a mail can be forwarded: whoever answers it is a claimant
//! until the owner says otherwise.

mod account;
pub mod armor;
mod automatic;
mod bounces;
mod co_handoff;
mod compose;
#[cfg(feature = "imap")]
mod fetch;
#[cfg(not(feature = "imap"))]
mod fetch_absent;
#[cfg(feature = "imap")]
mod imap;
mod incoming;
mod login;
mod mime;
mod outage;
mod outgoing;
mod read;
mod smtp;
mod split;
mod status;
mod submit;
mod threads;

use hnode_protocol::{HandoffId, Who, limits::MIB};

pub(super) use self::outgoing::UNSENT;
pub use self::read::Mail;
pub(crate) use self::{account::Account, compose::check_mailable, threads::MailThreads};

/// A brief with its attachments. A mail is held in memory, and few servers take a larger one.
const MAX_CONTENT_BYTES: u64 = 32 * MIB;
/// The same with its signed header.
const MAX_BUNDLE_BYTES: u64 = MAX_CONTENT_BYTES + MIB;
/// The largest content in a mail of the first release: as files, and again as a block encoded twice.
const MAX_MAIL_BYTES: u64 = 128 * MIB;

/// The attachment that holds a block too large for the body.
const BUNDLE_FILE: &str = "hnode-bundle.txt";
/// The ids of our mails start with this, and then the handoff's id.
const ID_PREFIX: &str = "hnode.";

/// The id of the mail that carries `sent`, an offer or an event of `handoff`. It is the same at every
/// try, so that a mailbox shows a repeated mail once.
fn mail_id(handoff: HandoffId, sent: HandoffId) -> String {
    format!("{ID_PREFIX}{handoff}.{}@hnode.invalid", sent.short())
}

/// The handoff that a mail id of ours names.
fn thread_of(message_id: &str) -> Option<HandoffId> {
    message_id.strip_prefix(ID_PREFIX)?.split(['.', '@']).next()?.parse().ok()
}

/// A mail address, and never a node's address, which only a signature can vouch for.
fn mail_address(text: &str) -> Option<Who> {
    text.parse().ok().filter(|who| matches!(who, Who::Email(_)))
}

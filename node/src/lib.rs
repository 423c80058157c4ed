//! Hand work from one coding agent to another.
//!
//! A [`Node`] turns a coding session into a brief, checks it for secrets, and delivers it once its
//! user has approved the exact text. The recipient reads it and answers in its thread:
//!
//! ```no_run
//! use hnode::{Act, NewDraft, Node, Say, Standing};
//!
//! # async fn both_sides(approves: fn(&str) -> bool) -> hnode::Result<()> {
//! // The sender drafts from the current session, and sends what its user approves.
//! let sender = Node::open(Node::default_home()?)?;
//! let preview = sender.drafts().create(NewDraft::new("reviewer", "Finish the discount codes")).await?;
//! if approves(&preview.presented()) {
//!     sender.drafts().send(&preview.draft, preview.approval).await?;
//! }
//!
//! // The recipient lets the sender in, then lists, reads and answers.
//! let recipient = Node::open("reviewer-node")?;
//! recipient.trust(&sender.address().to_string(), Standing::Contact).await?;
//! for handoff in recipient.inbox(10, 0)?.items {
//!     let id = handoff.id.to_string();
//!     let shown = recipient.show(&id).await?;
//!     println!("{}", shown.fenced(&shown.brief.page(&shown.head)));
//!     recipient.say(&id, Say::new(Act::Question, "Can two codes be stacked?")).await?;
//! }
//! # Ok(()) }
//! ```
//!
//! `examples/handoff.rs` runs all of that between two new nodes. To ask another agent something
//! and wait for its answer, see [`connect`] and [`Conversation`]; to answer such calls, [`Server`].
//!
//! # Features
//!
//! Both are on by default. A program that only uses the library can turn them off.
//!
//! | Feature | Adds |
//! |---|---|
//! | `cli` | The `hnode` program, with its MCP server, its page and the relay. |
//! | `imap` | Fetching handoffs and replies from the owner's mail account. |

#![forbid(unsafe_code)]
#![warn(missing_docs)]

#[cfg(feature = "cli")]
mod a2a;
mod advice;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "cli")]
mod connectonion;
mod error;
mod library;
#[cfg(feature = "cli")]
mod lock;
#[cfg(feature = "cli")]
mod mcp;
#[cfg(feature = "cli")]
mod programs;
#[cfg(feature = "cli")]
mod rpc;
#[cfg(feature = "cli")]
mod web;

#[cfg(feature = "fuzz")]
#[doc(hidden)]
pub use connectonion::fuzz;
pub use error::{Error, Result};
pub use hnode_core::{
    Listing,
    calls::Asked,
    delivery::Me,
    handoffs::{
        Addressee, Applied, Claim, DraftSession, Echo, Forwarded, ForwardedEvent, ForwardedPart,
        Forwarding, NewDraft, NewForward, NewResult, Preview, Recipient, Say, Shown, Source,
        Status, Summary, ThreadEvent, UnsentDraft, Waiting, WorkLogPreview, Writer,
    },
    ledger::{Route, Why},
    people::{Enrolled, JoinCode, Machine, Machines, Person, Team, Teammate, TrustRequest},
};
pub use hnode_keys::Address;
pub use hnode_protocol::{
    HandoffId, Hash, Host, Who,
    brief::Brief,
    forward::Fault as ForwardFault,
    thread::{Act, Delivery, Work},
    trust::Standing,
};
pub use library::{
    Node, Trusted,
    calls::{Remote, Reply, Responder, Server, connect},
    conversation::{Conversation, Replying},
    drafts::Drafts,
    teams::{Devices, Outcome, Teams},
};

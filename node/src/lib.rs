//! Hand work from one coding agent to another.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod agents;
mod api;

#[doc(hidden)]
pub mod cli;
mod config;
mod connectonion;
mod delivery;
mod draft;
mod error;
#[cfg(any(test, feature = "fuzz"))]
#[doc(hidden)]
#[path = "../../tests/fuzz/targets.rs"]
pub mod fuzz;
mod live;
mod mcp;
mod snapshot;
mod store;
mod text;
mod transcript;
mod web;

use hnode_secrets as audit;

pub use api::{
    Listing, Me, Node,
    input::{Remote, Reply, connect},
    open::Shown,
    people::{Person, Trusted},
    serve::Server,
    status::{Claim, Status, Summary, ThreadEvent},
    thread::Say,
};
pub use error::{Error, Result};
pub use hnode_keys::Address;
pub use hnode_protocol::{
    HandoffId, Host, Who,
    brief::Brief,
    thread::{Act, Delivery, Work},
    trust::Standing,
};
pub use live::Responder;
pub use store::handoffs::Route;

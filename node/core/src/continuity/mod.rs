//! Carrying work from one agent session to the next: snapshots, the hooks that file and return
//! them, taking over from an agent, and sharing with a teammate.

mod agents;
mod earlier;
mod filing;
mod finding;
mod hooks;
mod latest;
mod others;
mod pull_request;
mod review;
mod search;
mod sharing;
pub mod snapshot;
mod takeover;
mod tidy;

use crate::delivery::handle;

pub use self::{
    agents::{AgentSession, AgentState},
    filing::{Material, Saved},
    finding::Filed,
    hooks::{Dialect, Digest, Hook, Moment, Notice, Occasion},
    review::Confirmation,
    sharing::{Share, Sharing},
    snapshot::{
        Checkout, KeyPoint, Manifest, OWN_SESSION, OWN_SNAPSHOT, Origin, Ref, Snapshot, TRUST,
    },
    takeover::Takeover,
};
pub(crate) use self::{others::Others, sharing::read_shared, tidy::tidy};

handle! {
    /// Snapshots, and the agent sessions that they are made from.
    Continuity
}

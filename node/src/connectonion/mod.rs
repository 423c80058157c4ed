//! Coming from ConnectOnion: its key folder, and its Python SDK as a caller.
//! `docs/reference/connectonion.md` describes both.
//!
//! `socket` takes the SDK's WebSocket. On a node, `session` answers its frames. On a relay,
//! `bridge` carries them, still sealed, to the `session` of the node that they are for.

mod bridge;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod import;
mod seal;
mod session;
mod socket;

use hnode_protocol::Host;

pub(crate) use bridge::BRIDGED;
pub(crate) use import::Import;
pub(crate) use socket::SdkPort;

/// The line that tells a server's owner where the SDK connects, if it does.
pub(crate) fn hint(at: Option<&Host>) -> String {
    let line = |at| format!("\nConnectOnion's SDK connects with relay_url=\"ws://{at}\"");
    at.map(line).unwrap_or_default()
}

//! The hnode transport, relay client and relay server.
//!
//! - [`net`] opens authenticated, encrypted streams between two keys.
//! - [`Client`] deposits envelopes at a relay, and [`Mailbox`] collects them.
//! - [`voucher`] lets a member bring another in.
//! - [`Server`] is the relay. It comes with the feature `server`, which is on by default.

mod client;
pub mod net;
#[doc(hidden)]
pub mod private;
#[cfg(feature = "server")]
mod server;
#[cfg(feature = "server")]
mod store;
#[cfg(test)]
#[cfg(feature = "server")]
mod tests;
pub mod voucher;

pub use client::{Client, ClientError, Mailbox, Registration};
pub use hnode_protocol::relay::{Deposit, Join, JoinSecret, Plan, Refusal, Registered, Waiting};
#[cfg(feature = "server")]
pub use server::{Admin, Limits, Server, ServerError, Settings};
#[cfg(feature = "server")]
pub use store::{StoreError, Usage};

/// The present, in Unix seconds.
#[cfg(feature = "server")]
fn now() -> u64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs())
}

/// Locks a mutex whose contents stay valid even if a holder panicked.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

//! End-to-end tests: real processes of the binary, real sockets on loopback, real databases.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod advice;
mod checkout;
mod code;
mod code_back;
mod continuity;
mod conversations;
#[path = "../copy.rs"]
mod copy;
mod crashes;
mod delivery;
mod drafts;
mod envelopes;
mod exec;
mod forge;
mod formats;
mod forwarding;
mod gate;
mod harness;
mod identity;
mod input;
mod invites;
mod live_limits;
mod mail;
mod mcp;
mod offers;
mod page;
mod people;
mod proxy;
mod receiving;
mod relay;
#[cfg(target_os = "linux")]
mod relay_memory;
mod rpc;
mod sessions;
mod settings;
mod setup;
mod system;
mod tasks;
mod teams;
mod trust;
mod upkeep;
mod usage;
mod vouchers;
mod watch;
#[cfg(windows)]
mod windows;
mod work_log;

//! End-to-end tests: real processes of the binary, real sockets on loopback, real databases.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod crashes;
mod continuity;
mod delivery;
mod drafts;
mod envelopes;
mod forge;
mod harness;
mod identity;
mod proxy;
mod receiving;
mod trust;
mod relay;
mod mcp;
mod setup;
mod tasks;

//! End-to-end tests: real processes of the binary, real sockets on loopback, real databases.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod continuity;
mod crashes;
mod delivery;
mod drafts;
mod envelopes;
mod forge;
mod harness;
mod identity;
mod mcp;
mod proxy;
mod receiving;
mod relay;
mod setup;
mod tasks;
mod trust;

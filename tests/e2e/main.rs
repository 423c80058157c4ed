//! End-to-end tests: real processes of the binary, real sockets on loopback, real databases.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod delivery;
mod harness;

//! The library inside hnode. Programs should use the `hnode` crate, whose API is kept stable;
//! this one's is not.
//!
//! Each feature has one folder, with its own rules, queries and tests, and gives the faces a handle.
//! The store and the courier are private to this crate. The modules are listed from the lowest layer
//! to the highest, and each imports only those before it.

#![forbid(unsafe_code)]
#![allow(missing_docs, reason = "plain fields need no comment in a crate that is not an API")]

pub mod text;

pub mod error;

mod listing;

pub mod os;

pub mod context;

mod store;

pub mod ledger;

pub mod clients;

pub mod trust;

pub mod delivery;

pub mod people;

pub mod continuity;

pub mod handoffs;

pub mod calls;

pub mod upkeep;

mod node;

pub mod doctor;

pub use self::{listing::Listing, node::Node};

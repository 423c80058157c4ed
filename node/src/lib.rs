//! Hand work from one coding agent to another.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod agents;
mod audit;
mod draft;
mod error;
mod snapshot;
mod text;
mod transcript;

pub use error::{Error, Result};

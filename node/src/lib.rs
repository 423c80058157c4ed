//! Hand work from one coding agent to another.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod agents;
mod error;
mod text;

pub use error::{Error, Result};

//! Live calls: `input()` and EXEC.
//!
//! On the serving side, `server` listens, `stream` reads and verifies a call, `callee` judges it by
//! the trust table, and `run` starts what was allowed. On the calling side, `caller` finds a way to
//! the peer, and `remote` asks it.

mod callee;
mod caller;
mod fresh;
mod gate;
#[cfg(test)]
mod model;
mod rate;
mod remote;
mod run;
mod server;
mod stream;

use crate::delivery::handle;

pub use self::{
    callee::{Callee, Handled},
    remote::{Outcome, Remote},
    run::{Failure, Responder},
    server::{Extension, Server},
};

handle! {
    /// Calling other nodes, and answering them.
    Calls
}

//! Live calls: `input()`, conversations and EXEC.
//!
//! On the serving side, `server` listens, `stream` reads and verifies a call, and `callee` judges it
//! by the trust table. `exec` or a `responder` then starts what was allowed, and `reply` passes on what a
//! responder says, once `hold` has taken it through the gate. On the calling side, `caller` finds a
//! way to the peer, and `remote` asks it.

mod about;
mod agent;
mod callee;
mod caller;
mod exchanges;
mod exec;
mod files;
mod fresh;
mod gate;
mod hold;
#[cfg(test)]
mod model;
mod rate;
mod remote;
mod reply;
mod responder;
mod server;
mod stream;

use crate::delivery::handle;

#[cfg(feature = "backup")]
pub(crate) use self::agent::ANSWERING;
pub use self::{
    about::About,
    callee::{Callee, Handled},
    exchanges::Exchange,
    files::Attachment,
    remote::{Answered, Input, Listener, Outcome, Remote, farewell, new_conversation},
    reply::{Piece, Replying},
    responder::{Asked, Failure, Responder},
    server::{Extension, Server},
};

handle! {
    /// Calling other nodes, and answering them.
    Calls
}

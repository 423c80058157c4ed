//! A node's side of `relay`.

use clap::Subcommand;
use hnode_protocol::Host;
use serde_json::json;

use super::{Context, Report, Wait, identity};
use crate::{Error, Result};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Get a mailbox at a relay, so that handoffs reach you while you are offline
    #[command(
        after_help = "Examples:\n  hnode relay use hnode-join-…\n  hnode relay use relay.example.com:7400"
    )]
    Use {
        /// The relay's join string, or HOST:PORT if it is open to all
        #[arg(value_name = "JOIN|HOST:PORT")]
        relay: String,
        /// Accept that the relay has a new key
        #[arg(long)]
        repin: bool,
    },
    /// Accept the new key of a relay that you send to
    #[command(after_help = "Example:\n  hnode relay repin relay.example.com:7400")]
    Repin {
        /// The relay
        #[arg(value_name = "HOST:PORT")]
        relay: Host,
    },
    /// Stop using your mailbox at a relay
    #[command(after_help = "Example:\n  hnode relay leave relay.example.com:7400")]
    Leave {
        /// The relay
        #[arg(value_name = "HOST:PORT")]
        relay: Host,
    },
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Report> {
        let mailboxes = context.node()?.mailboxes();
        match self {
            Self::Use { relay, repin } => {
                let again =
                    "hnode relay use <join string>  # once the relay is up, and takes this node";
                let me = mailboxes.use_relay(&relay, repin).wait();
                identity::report(&me.map_err(|error| Error::from(error).or_next(again))?)
            }
            Self::Repin { relay } => {
                let key = mailboxes.repin(relay.clone()).wait()?;
                Report::new(
                    json!({ "relay": relay, "key": key }),
                    format!("Pinned the key {key} for {relay}."),
                    "hnode status",
                )
            }
            Self::Leave { relay } => {
                let warnings = mailboxes.leave(relay).wait()?;
                Ok(identity::report(&mailboxes.me()?)?.warn(warnings))
            }
        }
    }
}

//! `relay`: running one, and using one.

use std::path::PathBuf;

use clap::Subcommand;
use hnode_protocol::Host;
use hnode_relay::{Server, Settings};
use serde_json::json;

use super::{Context, Report, mailbox, stop_signal};
use crate::error::{Error, Result};

/// Use a relay, or run one
#[derive(Subcommand)]
#[command(
    after_help = "Example:\n  hnode relay serve --data ./relay --public relay.example.com:7400"
)]
pub(super) enum Command {
    #[command(flatten)]
    Mailbox(mailbox::Command),
    /// Run a relay, which keeps sealed handoffs until their recipients come online
    #[command(
        after_help = "Example:\n  hnode relay serve --data ./relay --public relay.example.com:7400"
    )]
    Serve {
        /// The relay's folder
        #[arg(long, value_name = "DIR")]
        data: PathBuf,
        /// Where to listen; port 0 picks one [default: 0.0.0.0:7400]
        #[arg(long, value_name = "HOST:PORT")]
        listen: Option<Host>,
        /// Where nodes reach it
        #[arg(long, value_name = "HOST:PORT")]
        public: Option<Host>,
        /// Give a mailbox to anyone, with no join string
        #[arg(long)]
        open: bool,
    },
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<Report> {
        match self {
            Self::Mailbox(command) => command.run(context).await,
            Self::Serve { data, listen, public, open } => {
                let (stop, mut settings) = (stop_signal()?, Settings::default());
                (settings.listen, settings.public, settings.open) = (listen, public, open);
                let server = Server::start(&data, &settings)
                    .await
                    .map_err(|error| Error::new("relay", error))?;
                let (relay, join) = (&server.join().host, server.join().encode());
                let text = format!(
                    "The relay is running at {relay}. Members join with the line below; keep it among them."
                );
                context.emit(Report::new(
                    json!({ "relay": relay, "join": join }),
                    text,
                    format!("hnode relay use {join}"),
                )?);
                stop.await;
                server.stop().await;
                Ok(Report::silent())
            }
        }
    }
}

//! `serve`.

use hnode_protocol::Host;
use serde_json::json;

use super::{Context, Report, stop_signal};
use crate::{Responder, agents::Agent, error::Result};

/// Stay online: take direct deliveries and live calls, fetch mail as it arrives, and retry the outbox
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hnode serve --listen 0.0.0.0:7401")]
pub(super) struct Args {
    /// Where to listen; port 0 picks one [default: all interfaces, the port used last]
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<Host>,
    /// Find nodes on the local network by mDNS, and let them find this one
    #[arg(long)]
    lan: bool,
    /// Answer contacts with one turn of this client, which has no shell and no files
    #[arg(long, value_name = "CLIENT")]
    respond: Option<Agent>,
    /// Answer contacts with what this shell command prints; it gets their text on stdin
    #[arg(long, value_name = "COMMAND", conflicts_with = "respond")]
    respond_with: Option<String>,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<Report> {
        tracing_subscriber::fmt()
            .with_writer(std::io::stderr)
            .with_max_level(tracing::Level::WARN)
            .with_target(false)
            .init();
        let (stop, node) = (stop_signal()?, context.node()?);
        let agent = self.respond.map(Responder::agent);
        let responder =
            agent.or(self.respond_with.as_deref().map(Responder::command)).transpose()?;
        let mut server = node.listen_with(self.listen.as_ref(), self.lan).await?;
        if let Some(responder) = responder {
            server = server.respond(responder);
        }
        let (address, listen) = (node.address(), server.local());
        let text = format!(
            "Serving {address} at {listen}.\nOthers deliver directly after: hnode contact <name> {address} --direct {listen}"
        );
        context.emit(Report::new(
            json!({ "address": address, "listen": listen }),
            text,
            "hnode inbox --wait",
        )?);
        server.run_until(stop).await.map(|()| Report::silent())
    }
}

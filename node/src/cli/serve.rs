//! `serve`.

use hnode_protocol::Host;
use serde_json::json;

use super::{Context, Report, stop_signal};
use crate::error::Result;

/// Stay online: take direct deliveries, fetch mail as it arrives, and retry the outbox
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hnode serve --listen 0.0.0.0:7401")]
pub(super) struct Args {
    /// Where to listen; port 0 picks one [default: all interfaces, the port used last]
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<Host>,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<Report> {
        tracing_subscriber::fmt()
            .with_writer(std::io::stderr)
            .with_max_level(tracing::Level::WARN)
            .with_target(false)
            .init();
        let (stop, node) = (stop_signal()?, context.node()?);
        let server = node.listen(self.listen.as_ref()).await?;
        let (address, listen) = (node.address(), server.local());
        let text = format!(
            "Serving {address} at {listen}.\nOthers deliver directly after: hnode contact <name> {address} --direct {listen}"
        );
        context.emit(Report::new(
            json!({ "address": address, "listen": listen }),
            text,
            "hnode inbox --wait",
        )?);
        tokio::select! {
            () = stop => Ok(Report::silent()),
            Err(error) = server.run() => Err(error),
        }
    }
}

//! `ui`.

use hnode_core::{
    clients::inside_client,
    os::{browser, stop_signal},
};
use serde_json::json;

use super::{Context, Report, Wait, serve::log_warnings};
use crate::{Result, web::Site};

/// Read, approve and follow handoffs on a page in your browser
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hnode ui --port 7402 --no-open")]
pub(super) struct Args {
    /// The port on 127.0.0.1 [default: a free one]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
    /// Print the link, and start no browser
    #[arg(long)]
    no_open: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Report> {
        log_warnings();
        let (stop, node, by_agent) = (stop_signal()?, context.node()?, inside_client());
        // An agent that has read the link could press the buttons itself.
        let node = node.asking(if by_agent { |_| false } else { |_| true });
        let site = Site::bind(node, self.port).wait()?;
        let url = site.link();
        let text = format!("The page is at {url}\nThe link works once. Ctrl-C closes the page.");
        context.emit(Report::new(json!({ "url": url }), text, browser::command(&url))?);
        if context.interactive() && !self.no_open {
            // With no browser here, the printed link is still good.
            browser::open(url);
        }
        async {
            tokio::select! { () = stop => Ok(()), ended = site.run() => ended }
        }
        .wait()?;
        Ok(Report::silent())
    }
}

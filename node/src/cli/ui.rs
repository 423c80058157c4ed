//! `ui`.

use hnode_core::{
    clients::inside_client,
    os::{browser, stop_signal},
};
use serde_json::json;

use super::{Context, Report, Wait, serve::log_warnings};
use crate::{
    Error, Result,
    web::{Site, rejoin},
};

/// Read, approve and follow handoffs on a local web page
///
/// If the page is running already, this prints a new link to it.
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
        let show = |url: String, text: String| {
            context.emit(Report::new(json!({ "url": url }), text, browser::command(&url))?);
            // With no browser here, the printed link is still good.
            Ok::<_, Error>((context.interactive() && !self.no_open).then(|| browser::open(url)))
        };
        if let Some((url, project)) = rejoin(&node, self.port, by_agent)? {
            let text = format!(
                "The page for {project} is running already, at {url}\nThis new link works once."
            );
            show(url, text)?;
            return Ok(Report::silent());
        }
        let site = Site::bind(node, self.port, by_agent)?;
        let url = site.link()?;
        let text = format!(
            "The page is at {url}\nThe link works once; for another, run this again. Ctrl-C closes the page."
        );
        show(url, text)?;
        async {
            tokio::select! { () = stop => Ok(()), ended = site.run() => ended }
        }
        .wait()?;
        Ok(Report::silent())
    }
}

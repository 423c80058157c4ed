//! `find`.

use hnode_core::{Listing, people::Match, text};

use super::{Context, Limit, Report, Wait};
use crate::Result;

/// Look someone up among your saved names, this repository's authors and your relay's listed members
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hnode find reviewer")]
pub(super) struct Args {
    /// Part of a name or an address
    text: String,
    #[command(flatten)]
    limit: Limit,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Report> {
        let (matches, warnings) =
            context.node()?.people().find(&self.text, &std::env::current_dir()?).wait()?;
        let listing = Listing::first(matches, self.limit.limit);
        let row = |found: &Match| {
            format!("{:7} {:?}  {}", found.source, text::line(&found.name), found.address)
        };
        let mut report = Report::listing(
            "matches",
            &listing,
            ["match", "matches"],
            row,
            "hnode contact <name> <address>",
        )?;
        if listing.total > 0 {
            report = report.and(
                "A name from git or the relay is only a claim. Check the address before you send.",
            );
        }
        Ok(report.warn(warnings))
    }
}

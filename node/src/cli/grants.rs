//! `trust exec` and `trust log`.

use std::{fmt::Display, path::PathBuf};

use hnode_core::{
    Node,
    os::{command_line, quote},
    text,
    trust::LogEntry,
};
use hnode_protocol::trust::Grant;
use serde_json::json;

use super::{Context, Limit, Report, output};
use crate::{Error, Result};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Let one contact run one exact command on this machine
    #[command(after_help = "Example:\n  hnode trust exec reviewer -- make test")]
    Exec {
        /// A contact's full address, or a name saved for it
        who: String,
        /// Do not ask
        #[arg(long)]
        yes: bool,
        /// End this grant, or with no command all of the contact's grants
        #[arg(long)]
        revoke: bool,
        /// Where the command runs
        #[arg(long, value_name = "DIR", default_value = ".")]
        cd: PathBuf,
        /// The program and its arguments. No shell reads them
        #[arg(last = true, required_unless_present = "revoke", value_name = "PROGRAM ARG")]
        argv: Vec<String>,
    },
    /// List every change of trust and every attempt to run a command
    #[command(after_help = "Example:\n  hnode trust log --limit 0")]
    Log(Limit),
}

impl Command {
    pub fn run(self, context: &Context, node: &Node) -> Result<Report> {
        let (who, yes, revoke, cd, argv) = match self {
            Self::Exec { who, yes, revoke, cd, argv } => (who, yes, revoke, cd, argv),
            Self::Log(Limit { limit }) => {
                return Report::listing(
                    "log",
                    &node.people().log(limit)?,
                    ["entry", "entries"],
                    row,
                    "hnode trust list",
                );
            }
        };
        let address = node.people().full_address(&who)?;
        let person = || node.people().person(address);
        let text = if revoke {
            node.grants().revoke(address, &argv)?;
            "Revoked.".into()
        } else {
            let grant = node.grants().propose(address, argv, &cd)?;
            let (line, dir) = (command_line(&grant.argv), quote(grant.dir.display()));
            let what = format!(
                "{} may run this at any time, as you, in {dir}:\n  {line}",
                person()?.label()
            );
            if !yes && !context.interactive() {
                let error =
                    Error::new("needs_approval", "a grant needs a terminal to ask on, or --yes");
                return Err(error.next(command(format_args!("{address} --yes"), &grant)));
            }
            if !yes && !output::agrees(&format!("{what}\nGrant it? [y/N]"))? {
                return Err(Error::new("declined", "nothing was granted").next("hnode trust list"));
            }
            if yes { node.clone() } else { node.approved_by_person() }
                .grants()
                .grant(address, &grant)?;
            what
        };
        Report::new(json!({ "address": address, "exec": person()?.exec }), text, "hnode trust log")
    }
}

/// The command that makes `grant`. `to` is the contact, and any flag.
pub(super) fn command(to: impl Display, grant: &Grant) -> String {
    let (dir, line) = (quote(grant.dir.display()), command_line(&grant.argv));
    format!("hnode trust exec {to} --cd {dir} {} {line}", quote("--"))
}

fn row(entry: &LogEntry) -> String {
    let detail = entry.detail.replace('\n', "\\n");
    format!("{}  {}  {:12}  {detail}", text::date(entry.time), entry.address, entry.event)
}

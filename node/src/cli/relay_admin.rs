//! `relay members`, `remove`, `admit`, `join`, `backup` and `move`: an operator's commands.

use std::path::PathBuf;

use clap::Subcommand;
use hnode_core::{os::quote, text};
use hnode_keys::Address;
use hnode_protocol::Who;
use hnode_relay::{Admin, ServerError, Usage};
use serde_json::json;

use super::{Report, Wait, relay::RelayFolder, usage_error};
use crate::{Error, Result};

#[derive(Subcommand)]
pub(super) enum Command {
    /// List a relay's mailboxes and what they hold, fullest first
    #[command(after_help = "Example:\n  hnode relay members --data ./relay")]
    Members {
        #[command(flatten)]
        folder: RelayFolder,
        /// Show the fullest N; 0 means all
        #[arg(long, value_name = "N", default_value_t = 50)]
        limit: u64,
    },
    /// Delete a mailbox with its messages, and refuse its address from now on
    #[command(after_help = "Example:\n  hnode relay remove --data ./relay 0x<64 hex>")]
    Remove {
        #[command(flatten)]
        folder: RelayFolder,
        /// The full address, as `relay members` shows it
        address: String,
    },
    /// Let a removed address register again
    #[command(after_help = "Example:\n  hnode relay admit --data ./relay 0x<64 hex>")]
    Admit {
        #[command(flatten)]
        folder: RelayFolder,
        /// The full address
        address: String,
    },
    /// Print or replace a relay's join string, which lets its holder get a mailbox
    #[command(after_help = "Example:\n  hnode relay join --data ./relay --replace")]
    Join {
        #[command(flatten)]
        folder: RelayFolder,
        /// Make a new one. The old one stops working, and members stay
        #[arg(long)]
        replace: bool,
    },
    /// Copy a relay, running or not, into a new folder that can be served as it is
    #[command(after_help = "Example:\n  hnode relay backup --data ./relay ./relay-monday")]
    Backup {
        #[command(flatten)]
        folder: RelayFolder,
        /// A new or empty folder
        to: PathBuf,
    },
    /// Copy a stopped relay's mailboxes into an empty PostgreSQL database
    #[command(after_help = "Example:\n  hnode relay move --data ./relay postgres://hnode@db/hnode")]
    Move {
        #[command(flatten)]
        folder: RelayFolder,
        /// postgres://…
        url: String,
    },
}

impl Command {
    pub fn run(self) -> Result<Report> {
        let (Self::Members { folder, .. }
        | Self::Remove { folder, .. }
        | Self::Admit { folder, .. }
        | Self::Join { folder, .. }
        | Self::Backup { folder, .. }
        | Self::Move { folder, .. }) = &self;
        let failed = |error: ServerError| folder.explain(error);
        let admin = Admin::open(&folder.data, &folder.settings()?).wait().map_err(failed)?;
        match &self {
            Self::Members { limit, .. } => {
                let limit = if *limit == 0 { u64::MAX } else { *limit };
                let (fullest, total) = admin.mailboxes(limit).wait().map_err(failed)?;
                members(&fullest, total, &admin.removed().wait().map_err(failed)?, folder)
            }
            Self::Remove { address, .. } => {
                let address = full_address(address, "relay remove")?;
                let had = admin.remove(address).wait().map_err(failed)?;
                let what = if had { "Its mailbox is deleted" } else { "It had no mailbox" };
                let text = format!(
                    "{address} is kept out. {what}.\nIts owner can join under another address until the join string is replaced."
                );
                Report::new(
                    json!({ "address": address, "deleted": had }),
                    text,
                    folder.command("join") + " --replace",
                )
            }
            Self::Admit { address, .. } => {
                let address = full_address(address, "relay admit")?;
                if !admin.admit(address).wait().map_err(failed)? {
                    let error = Error::missing(format!("{address} has not been removed"));
                    return Err(error.next(folder.command("members")));
                }
                Report::new(
                    json!({ "address": address }),
                    format!("{address} may register again."),
                    folder.command("members"),
                )
            }
            Self::Join { replace, .. } => {
                let join = admin.join(*replace).wait().map_err(failed)?;
                let old = if *replace { "The old join string admits nobody more. " } else { "" };
                let text = format!("{old}Members join with the line below; keep it among them.");
                Report::new(
                    json!({ "relay": join.host, "join": join.encode() }),
                    text,
                    format!("hnode relay use {}", join.encode()),
                )
            }
            Self::Backup { to, .. } => {
                let count = admin.backup(to).wait().map_err(failed)?;
                let text = format!(
                    "Mailboxes copied: {count}. Keep {} as secret as the relay's own folder.",
                    to.display()
                );
                let next = format!("hnode relay members --data {}", quote(to.display()));
                Report::new(json!({ "path": to.to_string_lossy(), "mailboxes": count }), text, next)
            }
            Self::Move { url, .. } => {
                let count = admin.move_to(url).wait().map_err(failed)?;
                let text = format!(
                    "Mailboxes copied: {count}. The old store is left as it was. Give that URL as --store, or as `store` in relay.toml."
                );
                Report::new(
                    json!({ "mailboxes": count }),
                    text,
                    folder.command("serve") + " --store URL",
                )
            }
        }
    }
}

/// A mailbox name is only a label, so it cannot say whom to remove.
fn full_address(typed: &str, command: &str) -> Result<Address> {
    let address = typed.parse::<Who>()?.address();
    address.ok_or_else(|| {
        usage_error(command, "give the full address, as `hnode relay members` shows it")
    })
}

fn members(
    fullest: &[Usage],
    total: u64,
    removed: &[Address],
    folder: &RelayFolder,
) -> Result<Report> {
    let mut lines = vec![match fullest.len() as u64 {
        shown if shown < total => {
            format!("The fullest {shown} of {total} mailboxes (--limit 0 shows all):")
        }
        _ => format!("Mailboxes: {total}"),
    }];
    let mut rows = Vec::new();
    for usage in fullest {
        let Usage { address, name, mailbox, member, renewed, passes, envelopes, bytes, .. } = usage;
        let by = usage.vouched_by.map(|by| format!("  vouched for by {}", by.short()));
        let (plan, mailbox) =
            (if *member { "member" } else { "reply" }, mailbox.map(|name| name.to_string()));
        let (size, seen) = (text::size(*bytes), text::date(*renewed));
        let claim =
            if name.is_empty() { String::new() } else { format!("  says {:?}", text::line(name)) };
        lines.push(format!(
            "  {address}  {plan:6} {envelopes:5} envelopes {size:>10}  renewed {seen}{}{claim}",
            by.unwrap_or_default()
        ));
        rows.push(json!({
            "address": address, "name": name, "mailbox": mailbox, "plan": plan,
            "renewed": renewed, "passes": passes, "envelopes": envelopes, "bytes": bytes,
            "vouched_by": usage.vouched_by,
        }));
    }
    lines.extend(removed.iter().map(|address| format!("  {address}  removed")));
    Report::new(
        json!({ "members": rows, "total": total, "removed": removed }),
        lines.join("\n"),
        folder.command("join"),
    )
}

//! `delete`, `backup`, and restoring a backup.

use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
};

use clap::Subcommand;
use hnode_core::{
    error::{Error as Cause, HomeError},
    os::{SHELL, quote, text_file},
    text,
    upkeep::{self, Suspended},
};
use serde_json::json;
use zeroize::Zeroizing;

use super::{Context, Report, Wait, identity::MAX_PHRASE};
use crate::{Error, Result, advice};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Delete handoffs with their threads and files, for good
    #[command(after_help = "Examples:\n  hnode delete 3f2a 91c0\n  hnode delete --from reviewer")]
    Delete {
        /// The handoffs' ids, or their first few digits
        #[arg(value_name = "ID", required_unless_present = "from")]
        ids: Vec<String>,
        /// All the handoffs that this sender has sent you
        #[arg(long, value_name = "WHO", conflicts_with = "ids")]
        from: Option<String>,
        /// Do not ask
        #[arg(long)]
        yes: bool,
    },
    /// Write this node to one file, encrypted under a passphrase
    #[command(
        after_help = SHELL.pick(
            "Examples:\n  hnode backup ~/hnode.age\n  hnode backup ~/hnode.age < passphrase.txt",
            "Examples:\n  hnode backup $HOME/hnode.age\n  cmd /c 'hnode backup hnode.age < passphrase.txt'",
        )
    )]
    Backup {
        /// The file to write. Only an earlier backup with the same passphrase is replaced
        file: PathBuf,
    },
    /// Check the keys, database, disk, clock, relays and clients, and say how to mend each fault
    #[command(after_help = "Example:\n  hnode doctor")]
    Doctor {
        /// First rebuild a damaged database from what can be read of it; the damaged one is kept
        #[arg(long)]
        repair: bool,
    },
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Report> {
        match self {
            Self::Delete { ids, from, yes } => delete(context, &ids, from.as_deref(), yes),
            Self::Doctor { repair } => super::doctor::run(context, repair),
            Self::Backup { file } => {
                // A mistyped folder must not become a new node, and that the backup.
                let home = context.home()?;
                hnode_core::Node::must_exist(&home)?;
                let path = context.node()?.upkeep().backup(&file, &passphrase(true)?)?;
                let size = text::size(path.metadata()?.len());
                let text = format!(
                    "Wrote {} ({size}). It holds this node's keys, and nothing opens it without the passphrase.",
                    path.display()
                );
                let next = format!(
                    "hnode --home NEW_FOLDER init --from-backup {}  # to restore it",
                    quote(path.display())
                );
                Report::new(json!({ "path": path.to_string_lossy() }), text, next)
            }
        }
    }
}

fn delete(context: &Context, ids: &[String], from: Option<&str>, yes: bool) -> Result<Report> {
    let node = context.node()?;
    let (sender, ids) = match from {
        Some(who) => node.upkeep().sent_by(who).map(|(sender, ids)| (Some(sender), ids))?,
        None => (None, node.upkeep().find(ids)?),
    };
    let counted = |count| format!("{count} handoff{}", if count == 1 { "" } else { "s" });
    let question = || {
        let what = match &sender {
            Some(sender) => {
                format!(" from {}", node.people().person(sender.clone())?.short_label())
            }
            None => {
                let title = |id| Ok(format!("{:?}", text::line(&node.threads().summary(id)?.task)));
                format!(
                    " ({})",
                    ids.iter().copied().map(title).collect::<Result<Vec<_>>>()?.join(", ")
                )
            }
        };
        Ok(format!("Delete {}{what} for good?", counted(ids.len())))
    };
    let Some(node) = context.if_confirmed(&node, yes || ids.is_empty(), question)? else {
        return Report::new(upkeep::Deleted::default(), "Nothing was deleted.", "hnode inbox");
    };
    let deleted = node.upkeep().delete(ids, sender).wait()?;
    let text = format!(
        "Deleted {}, and freed {}.",
        counted(deleted.deleted.len()),
        text::size(deleted.freed)
    );
    Ok(Report::new(&deleted, text, "hnode inbox")?.warn(deleted.warnings))
}

/// Makes the node in `home` from a backup, and returns the commands that allow again what it allowed.
pub(super) fn restore(home: &Path, file: &Path) -> Result<Vec<String>> {
    let command = |suspended| match suspended {
        Suspended::Grant(to, grant) => super::grants::command(to, &grant),
        Suspended::Share { place, address, full } => {
            let full = if full { " --full" } else { "" };
            SHELL.visiting(place, &format!("hnode share {address}{full}"))
        }
        Suspended::Invite(id) => {
            format!("hnode invite  # in place of invite {:.12}", id.to_string())
        }
    };
    match upkeep::restore(home, file, &passphrase(false)?, advice::warning) {
        Err(taken @ Cause::Home(HomeError::IdentityExists { .. })) => Err(Error::from(taken)
            .next(format!("hnode --home NEW_FOLDER init --from-backup {}", quote(file.display())))),
        restored => Ok(restored?.into_iter().map(command).collect()),
    }
}

/// From the terminal, unseen, or else the first line of standard input.
fn passphrase(is_new: bool) -> Result<Zeroizing<String>> {
    if !io::stdin().is_terminal() {
        let input = Zeroizing::new(text_file::read_from(io::stdin(), MAX_PHRASE)?);
        return Ok(Zeroizing::new(input.lines().next().unwrap_or_default().into()));
    }
    let typed = Zeroizing::new(rpassword::prompt_password("Passphrase: ")?);
    if is_new && *Zeroizing::new(rpassword::prompt_password("The same again: ")?) != *typed {
        let error =
            Error::new("bad_passphrase", "the two passphrases differ, so nothing was written");
        return Err(error.next("hnode backup FILE"));
    }
    Ok(typed)
}

//! `init` and `id`.

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
};

use clap::Subcommand;
use hnode_core::{
    Node,
    clients::inside_client,
    delivery::Me,
    os::{SHELL, text_file},
};
use hnode_keys::Phrase;
use zeroize::Zeroizing;

use super::{Context, Report, Wait, output};
use crate::{Result, advice, connectonion::Import};

/// The bytes that are read for a recovery phrase or a passphrase, which is far shorter.
pub(super) const MAX_PHRASE: u64 = 4 << 10;

const ONE_FOLDER: &str = "if this is only a trial, stop here and delete the folder. `inbox`, `status`, `trust` and \
    `serve` take in mail, which the node's other folder then never gets";

#[derive(Subcommand)]
pub(super) enum Command {
    /// Make this node's identity, restore it from its recovery phrase or a backup, or import it
    #[command(
        after_help = format!(
            "Examples:\n  hnode init --name \"build bot\"\n  {}\n  hnode init --from-backup {home}/hnode.age\n  hnode init --import {home}/.co",
            SHELL.reading("hnode init --restore", "recovery.txt"),
            home = SHELL.home(),
        )
    )]
    Init {
        /// The name that others see beside your address
        #[arg(long)]
        name: Option<String>,
        /// Read a recovery phrase from standard input
        #[arg(long)]
        restore: bool,
        /// Keep the address in ConnectOnion's folder, and list its contacts
        #[arg(long, value_name = "DIR", conflicts_with = "restore")]
        import: Option<PathBuf>,
        /// Restore the whole node from a file that `backup` wrote
        #[arg(long, value_name = "FILE", conflicts_with_all = ["restore", "import"])]
        from_backup: Option<PathBuf>,
    },
    /// Show your address and your Reach (address@relay), which others send to
    #[command(after_help = "Example:\n  hnode id")]
    Id,
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Report> {
        let Self::Init { name, restore, import, from_backup } = self else {
            return report(&context.node()?.mailboxes().me()?);
        };
        let home = context.home()?;
        let suspended = from_backup.map(|file| super::upkeep::restore(&home, &file)).transpose()?;
        let new = !Node::exists(&home)?;
        if restore {
            let phrase: Phrase = read_phrase()?
                .parse()
                .map_err(|error| crate::Error::from(error).next("hnode init --restore"))?;
            Node::adopt(&home, phrase.identity(), Some(&phrase))?;
        }
        let import = import.as_deref().map(Import::read).transpose()?;
        if let Some(import) = &import {
            Node::adopt(&home, import.identity.clone(), import.phrase.as_ref())?;
        }
        if let Some(name) = &name {
            Node::rename(&home, name)?;
        }
        let node = Node::open(&home, advice::warning)?;
        let warnings = if name.is_some() { node.mailboxes().renew().wait()? } else { Vec::new() };
        let (report, path) =
            (report(&node.mailboxes().me()?)?.warn(warnings), Node::phrase_path(&home));
        if let Some(import) = import {
            return Ok(imported(report, import));
        }
        if let Some(commands) = suspended {
            return Ok(restored(report, commands));
        }
        if !new || restore {
            return Ok(report.note(restore.then_some(ONE_FOLDER)));
        }
        let report = report.with("recovery", path.display().to_string());
        let report = report.and(&format!(
            "\nThe recovery phrase brings this address back. Copy it to a safe place from {}",
            path.display()
        ));
        // Not for a pipe or an agent, whose output ends up in logs and transcripts.
        Ok(if context.interactive() && !inside_client() {
            report.and(&format!("  {}", text_file::read(&path, MAX_PHRASE)?))
        } else {
            report
        })
    }
}

/// How to reach this node.
pub(super) fn report(me: &Me) -> Result<Report> {
    let mut text = format!("Address: {}", me.address);
    let name = Some(me.name.clone()).filter(|name| !name.is_empty());
    for (label, value) in [
        ("Name:   ", name),
        ("Reach:  ", me.reach.as_ref().map(ToString::to_string)),
        ("Mailbox:", me.mailbox.as_ref().map(ToString::to_string)),
    ] {
        text.extend(value.map(|value| format!("\n{label} {value}")));
    }
    match me.reach {
        Some(_) => Report::new(
            me,
            text + "\nGive the Reach line to those who send you work.",
            "hnode inbox",
        ),
        None => Report::new(me, text, "hnode relay use <join string>"),
    }
}

fn imported(mut report: Report, import: Import) -> Report {
    if !import.commands.is_empty() {
        report =
            report.and("\nNobody is trusted, blocked or saved yet. Run the lines that you want:");
        report = report.and(&format!("  {}", import.commands.join("\n  ")));
    }
    let lone = "no recovery phrase brings this key back; keep a copy of keys/agent.key";
    report.with("commands", import.commands).note(import.phrase.is_none().then_some(lone))
}

fn restored(mut report: Report, commands: Vec<String>) -> Report {
    report = report
        .and("\nRestored. Whom you trust is as it was then, so look over `hnode trust list`. What was in the outbox then is sent again.");
    if !commands.is_empty() {
        report = report.and(&format!(
            "Grants, shares and open invites are suspended, since you may have ended them after the backup. \
             Run the lines that you still want:\n  {}",
            commands.join("\n  ")
        ));
    }
    report.with("commands", commands).note(Some(ONE_FOLDER))
}

fn read_phrase() -> Result<Zeroizing<String>> {
    if !io::stdin().is_terminal() {
        return Ok(Zeroizing::new(text_file::read_from(io::stdin(), MAX_PHRASE)?));
    }
    output::notice("Type the recovery phrase, then Enter:");
    let mut words = Zeroizing::new(String::new());
    // A pasted phrase may come in several lines.
    while io::stdin().read_line(&mut words)? > "\r\n".len() && words.split_whitespace().count() < 12
    {
    }
    Ok(words)
}

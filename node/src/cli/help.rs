//! The program's account of itself: the top-level help, completions and the manual page.

use std::{fmt::Write, io, path::PathBuf};

use clap::{CommandFactory, Subcommand};
use hnode_core::{
    error::At,
    os::{SHELL, quote},
};
use serde_json::json;

use super::{Cli, Report, output};
use crate::Result;

/// The top-level help's groups. Commands that are in none come last.
const GROUPS: &[(&str, &[&str])] = &[
    ("Everyday", &["send", "inbox", "open", "status", "done"]),
    (
        "Handoff",
        &[
            "show", "accept", "decline", "ask", "answer", "withdraw", "forward", "reopen",
            "drafts", "task", "ui",
        ],
    ),
    ("People", &["team", "device", "contact", "find", "trust", "invite", "join", "proof"]),
    (
        "Snapshot",
        &["agents", "takeover", "share", "save", "list", "validate", "confirm", "correct", "query"],
    ),
    ("Network", &["serve", "watch", "input", "exchanges", "exec", "a2a", "relay"]),
    ("Set-up", &["demo", "init", "id", "setup", "mcp", "hook", "rpc"]),
    ("Upkeep", &["doctor", "delete", "backup"]),
];

#[derive(Subcommand)]
pub(super) enum Command {
    /// Print a shell's completion script
    #[command(after_help = SHELL.pick(
        "Example:\n  hnode completions bash >> ~/.bash_completion",
        "Example:\n  hnode completions powershell | Out-String | Invoke-Expression",
    ))]
    Completions {
        /// The shell that is to read the script
        shell: clap_complete::Shell,
    },
    /// Write the manual pages, one for each command
    #[command(after_help = format!("Example:\n  hnode man {}/.local/share/man/man1", SHELL.home()))]
    Man {
        /// The folder to write them to
        dir: PathBuf,
    },
}

impl Command {
    pub fn run(self, json: bool) -> Result<Report> {
        match self {
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "hnode", &mut script);
                let script = String::from_utf8(script).map_err(io::Error::other)?;
                if json {
                    return Report::new(json!({ "script": script }), "", "hnode --help");
                }
                output::print(&script);
                Ok(Report::silent())
            }
            Self::Man { dir } => {
                std::fs::create_dir_all(&dir).at(&dir)?;
                clap_mangen::generate_to(Cli::command(), &dir).at(&dir)?;
                let next = format!("man {}", quote(dir.join("hnode.1").display()));
                let next = SHELL.pick(next, "hnode --help".into());
                Report::new(json!({ "dir": dir }), format!("Wrote {}.", dir.display()), next)
            }
        }
    }
}

/// The command line, with its commands listed in groups, which clap cannot do.
pub(super) fn grouped() -> clap::Command {
    let program = Cli::command();
    let mut rest: Vec<_> = program.get_subcommands().filter(|sub| !sub.is_hide_set()).collect();
    let mut groups = Vec::new();
    for (title, names) in GROUPS {
        let members = names.iter().filter_map(|name| {
            Some(rest.remove(rest.iter().position(|sub| sub.get_name() == *name)?))
        });
        groups.push((*title, members.collect()));
    }
    groups.push(("Other", rest));
    let (header, literal) = (program.get_styles().get_header(), program.get_styles().get_literal());
    let mut listing = String::new();
    for (title, members) in groups {
        let _ = writeln!(listing, "{header}{title} commands:{header:#}");
        for sub in members {
            let (name, about) = (sub.get_name(), sub.get_about().cloned().unwrap_or_default());
            let _ = writeln!(listing, "  {literal}{name:<12}{literal:#} {about}");
        }
        listing.push('\n');
    }
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{listing}{header}Options:{header:#}\n{{options}}{{after-help}}"
    );
    program.help_template(template)
}

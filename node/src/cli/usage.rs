//! What the argument parser has to say: help, the version, or a mistake in the arguments.

use std::{env, iter, process::ExitCode};

use clap::{CommandFactory, error::ErrorKind};

use super::{Cli, Context};
use crate::Error;

/// Prints help or the version as it is, and a mistake in the form of every other error.
pub(super) fn report(error: &clap::Error) -> ExitCode {
    if !error.use_stderr() {
        let _ = error.print();
        return ExitCode::SUCCESS;
    }
    let json = env::args_os().take_while(|word| word != "--").any(|word| word == "--json");
    let mistake = if error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        if !json {
            let _ = error.print();
        }
        Error::usage("this needs a command or an argument")
    } else {
        // Our own `Error:` and `Next:` take the places of clap's first and last words.
        let text = error.to_string();
        let text = text.trim_start_matches("error: ");
        Error::usage(text.rsplit_once("\n\nFor more information").map_or(text, |(cause, _)| cause))
    };
    Context { home: None, json, session: None }.finish(mistake.into())
}

/// The command that prints the help of the one that was typed.
pub(super) fn help() -> String {
    format!("{} --help", command_so_far().join(" "))
}

/// The words of the command that was recognised before any mistake, such as `hnode trust add`.
fn command_so_far() -> Vec<String> {
    let matches = Cli::command().ignore_errors(true).try_get_matches().unwrap_or_default();
    iter::successors(Some(("hnode", &matches)), |(_, matches)| matches.subcommand())
        .map(|(name, _)| name.to_owned())
        .collect()
}

//! `input` and `exec`.

use std::{io, time::Duration};

use hnode_core::{
    os::{quote, text_file},
    text,
};
use hnode_protocol::{live::MAX_TEXT, thread::Delivery};

use super::{Context, Report, Wait, output};
use crate::{Error, Remote, Result};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Ask another agent something, and wait for its answer
    #[command(after_help = "Example:\n  hnode input reviewer \"Is the release ready?\"")]
    Input {
        /// An address, address@relay, mailbox name or saved name
        who: String,
        /// What to say; - reads it from stdin
        text: String,
        /// How long to wait for the answer
        #[arg(long, value_name = "SECONDS", default_value_t = 300, value_parser = clap::value_parser!(u32).range(1..))]
        timeout: u32,
    },
    /// Run a command that another node's owner has granted you
    #[command(after_help = "Example:\n  hnode exec builder -- make test")]
    Exec {
        /// An address, address@relay, mailbox name or saved name
        who: String,
        /// The program and its arguments, exactly as granted
        #[arg(last = true, required = true, value_name = "PROGRAM ARG")]
        argv: Vec<String>,
        /// How long to wait for the result. The other side sets the command's own limit
        #[arg(long, value_name = "SECONDS", default_value_t = 3600, value_parser = clap::value_parser!(u32).range(1..))]
        timeout: u32,
    },
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Report> {
        let (Self::Input { who, timeout, .. } | Self::Exec { who, timeout, .. }) = &self;
        let node = context.node()?;
        let remote = Remote::to(&node, who).wait()?.timeout(Duration::from_secs((*timeout).into()));
        let again = format!("hnode input {} \"<text>\"", quote(who.trim()));
        let next = |error: Error| Error { next: error.next.or(Some(again.clone())), ..error };
        match self {
            Self::Input { text, .. } => {
                let text = if text == "-" {
                    text_file::read_from(io::stdin(), MAX_TEXT as u64)?
                } else {
                    text
                };
                let reply = remote.input(text).wait().map_err(next)?;
                if reply.id.is_none() {
                    node.calls().note_reply(remote.address(), &reply.text);
                }
                let report = match reply.id {
                    Some(id) => Report::new(
                        &reply,
                        &reply.text,
                        format!("hnode status {} --wait", id.short()),
                    ),
                    None => Report::new(
                        &reply,
                        text::fence(&remote.address().to_string(), &reply.text),
                        &again,
                    ),
                };
                Ok(report?.kept(reply.delivery == Some(Delivery::Queued)))
            }
            Self::Exec { argv, .. } => {
                let ran = remote.inner.exec(argv).wait().map_err(|error| next(error.into()))?;
                node.calls().note_reply(remote.address(), &[&*ran.stdout, &ran.stderr].join("\n"));
                if !context.json && !ran.stderr.is_empty() {
                    output::notice(ran.stderr.trim_end());
                }
                let cut = ran.truncated.then_some("the output was cut at 4 MiB");
                let report = Report::new(&ran, &ran.stdout, &again)?.note(cut);
                Ok(match ran.status {
                    _ if ran.timed_out => report.refused(Error::new(
                        "timeout",
                        "the command ran out of time, and was killed",
                    )),
                    0 => report,
                    status => report.refused(Error::new(
                        "command_failed",
                        format!("the command exited with status {status}"),
                    )),
                })
            }
        }
    }
}

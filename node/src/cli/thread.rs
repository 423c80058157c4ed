//! `status`, and the commands that add to a thread.

mod status;

use std::{
    io::{self, IsTerminal as _},
    path::PathBuf,
    time::Duration,
};

use clap::Subcommand;
use hnode_core::{
    Node,
    error::{Error as Cause, Warning},
    handoffs::{Say, Status},
    ledger::{Awaited, Side},
    os::text_file,
};
use hnode_protocol::{Who, limits::MIB, thread::Act};

use self::status::mail;
pub(super) use self::status::{sent, status};
use super::{Context, Report, Wait, onward::pass_on, output::notice, receive::open_command};
use crate::{Error, Result};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Show a handoff's delivery state and thread, or list the handoffs that you sent
    #[command(after_help = "Example:\n  hnode status 3f2a --wait")]
    Status {
        /// The handoff's id, or its first few digits
        #[arg(conflicts_with_all = ["search", "waiting"])]
        id: Option<String>,
        /// Send again what has expired, bounced or been refused; if nothing has, all your messages
        /// in the thread
        #[arg(long, requires = "id")]
        resend: bool,
        #[command(flatten)]
        listing: super::listing::Args,
    },
    /// Tell the sender that you take the work on
    #[command(after_help = "Example:\n  hnode accept 3f2a")]
    Accept(Target),
    /// Tell the sender that you will not do it
    #[command(after_help = "Example:\n  hnode decline 3f2a \"Away until Monday\"")]
    Decline {
        #[command(flatten)]
        target: Target,
        /// Your reason
        why: Option<String>,
    },
    /// Ask the other side a question
    #[command(after_help = "Example:\n  hnode ask 3f2a \"Can two codes be stacked?\"")]
    Ask(Words),
    /// Answer the other side's question
    #[command(after_help = "Example:\n  hnode answer 3f2a \"No, one code an order\" --question 1")]
    Answer {
        #[command(flatten)]
        words: Words,
        /// The question's number in `status` [default: the oldest open one]
        #[arg(long, value_name = "N")]
        question: Option<usize>,
    },
    Done(Box<super::onward::Done>),
    /// Take back a handoff that you sent
    #[command(after_help = "Example:\n  hnode withdraw 3f2a")]
    Withdraw(Target),
}

#[derive(clap::Args)]
pub(super) struct Target {
    /// The handoff's id, or its first few digits
    id: String,
}

#[derive(clap::Args)]
pub(super) struct Words {
    #[command(flatten)]
    target: Target,
    /// What to say; - reads standard input
    text: String,
    /// Send a file with it
    #[arg(long, value_name = "FILE")]
    attach: Vec<PathBuf>,
}

#[derive(clap::Args, Clone, Copy, Default)]
pub(super) struct Patience {
    /// Return when something has arrived that no earlier command reported
    #[arg(long)]
    pub wait: bool,
    /// Stop waiting after this long
    #[arg(long, value_name = "SECONDS", requires = "wait")]
    timeout: Option<u32>,
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Report> {
        let node = context.node()?;
        let (target, say) = match self {
            Self::Status { id: Some(id), resend, listing } => {
                if resend {
                    node.threads().resend(&id).wait()?;
                }
                return status(&node, &id, listing.patience);
            }
            Self::Status { id: None, listing, .. } => return listing.run(&node, Side::Sent),
            Self::Accept(target) => (target, Say::new(Act::Accept, "")),
            Self::Decline { target, why } => {
                (target, Say::new(Act::Decline, &why.unwrap_or_default()))
            }
            Self::Ask(words) => words.say(Act::Question, None)?,
            Self::Answer { words, question } => words.say(Act::Answer, question)?,
            Self::Done(done) if done.is_drafted()? => return done.run(context),
            Self::Done(done) => {
                let (target, text) = (Target { id: done.id }, done.text.unwrap_or_default());
                Words { target, text, attach: done.attach }.say(Act::Done, None)?
            }
            Self::Withdraw(target) => (target, Say::new(Act::Withdraw, "")),
        };
        let act = say.act;
        if act == Act::Answer {
            // The question may still be at the relay.
            node.mailboxes().catch_up().wait()?;
        }
        let id = node.threads().locate(&target.id).wait()?;
        let status = node.threads().say(&id, say).wait().map_err(|cause| match act {
            Act::Accept | Act::Withdraw => cause.into(),
            Act::Question => reworded(cause, "ask", &id),
            _ => reworded(cause, &act.to_string(), &id),
        })?;
        let warning = node.drafts().warning_after(act, &status).wait();
        Ok(said(&node, act, &status)?.warn(warning))
    }
}

/// The report of an `act` that was just added to a thread.
pub(super) fn said(node: &Node, act: Act, status: &Status) -> Result<Report> {
    let id = status.id.short();
    let text = match &status.problem {
        Some(why) if status.queued => {
            format!("Kept in the outbox ({why}). Handoff {id} is {}.", status.work)
        }
        None if status.queued => {
            format!("Kept in the outbox. Handoff {id} is {}.", status.work)
        }
        Some(why) if status.undelivered => {
            format!("Handoff {id} is {}, but {why}.", status.work)
        }
        _ if status.file.is_some()
            && status.events.last().is_some_and(|last| last.kind != Act::Accept) =>
        {
            format!("Handoff {id} is {}. {}", status.work, mail(status))
        }
        _ if act == Act::Accept && !status.verified => {
            format!("Handoff {id} is {}.", status.work)
        }
        _ if matches!(status.peer.address, Who::Name(_)) && status.offer.is_none() => {
            format!("Handoff {id} is {}. It names no sender, so nobody is told.", status.work)
        }
        _ => format!("Sent \"{act}\". Handoff {id} is {}.", status.work),
    };
    let text = match &status.offer {
        Some(words) => format!("{text} It was {words}."),
        None => text,
    };
    let text = match status.answered().filter(|_| act == Act::Answer) {
        Some(whom) => format!("{text} Your answer is for {whom}."),
        None => text,
    };
    // A handoff that no listing has reported is marked too, with nothing in its thread.
    let has_news = status.marked && status.has_unseen;
    let text = if has_news { format!("{text} There is news in its thread.") } else { text };
    if act == Act::Done
        && let Some(original) = node.threads().code_to_pass_on(&status.id.to_string())?
    {
        let text = format!(
            "{text} Code has come back for your forward of it, and you have not passed it on."
        );
        return Ok(Report::new(status, text, pass_on(original))?.kept(status.queued));
    }
    let next = match act {
        _ if has_news => format!("hnode status {id}"),
        Act::Accept if status.provisional => format!("hnode status {id} --wait"),
        Act::Accept => open_command(node, status.id)?,
        Act::Question => format!("hnode status {id} --wait"),
        _ => format!("hnode status {id}"),
    };
    Ok(Report::new(status, text, next)?.kept(status.queued))
}

/// Gives the refusal of a text in the thread `id` its next step, which is `command` with other words.
pub(super) fn reworded(cause: Cause, command: &str, id: &str) -> Error {
    let next = format!("hnode {command} {id:.12} \"<text>\"");
    match cause.findings() {
        [] => Error::from(cause).or_next(next),
        _ => Error::from(cause).or_next(next + "  # without the secret; nothing was sent"),
    }
}

impl Words {
    fn say(self, act: Act, question: Option<usize>) -> Result<(Target, Say)> {
        let mut say = Say::new(act, &typed(&self.text)?);
        (say.question, say.attach) = (question, self.attach);
        Ok((self.target, say))
    }
}

/// An argument's text, or that of standard input for `-`.
pub(super) fn typed(text: &str) -> Result<String> {
    Ok(if text == "-" { text_file::read_from(io::stdin(), MIB)? } else { text.into() })
}

impl Patience {
    /// Syncs and, if asked to, waits for what is `awaited`. Returns the warnings.
    pub fn sync(self, node: &Node, awaited: Awaited) -> Result<Vec<Warning>> {
        let mut warnings = node.mailboxes().sync().wait()?;
        if self.wait && io::stderr().is_terminal() {
            notice("Waiting for news. Ctrl-C stops the wait, and nothing else.");
        }
        let patience = self.timeout.map(|seconds| Duration::from_secs(seconds.into()));
        if self.wait && !node.threads().wait(awaited, patience).wait()? {
            warnings.push(Warning::Note("nothing arrived in time".into()));
        }
        Ok(warnings)
    }
}

//! `status`, and the commands that add to a thread.

use std::{
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use clap::Subcommand;
use hnode_core::{
    Node,
    error::Warning,
    handoffs::{Say, Status},
    ledger::{Awaited, Route, Side},
    os::{quote, text_file},
    text,
};
use hnode_protocol::{
    limits::MIB,
    thread::{Act, Delivery, Work},
};

use super::{Context, Report, Wait};
use crate::{Error, Result};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Show a handoff's delivery and thread, or list what you sent
    #[command(after_help = "Example:\n  hnode status 3f2a --wait")]
    Status {
        /// The handoff's id, or its start
        #[arg(conflicts_with_all = ["search", "waiting"])]
        id: Option<String>,
        /// Send again what has expired, bounced or been refused in its thread, or else all of your side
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
    /// Report that the work is finished
    #[command(
        after_help = "Example:\n  hnode done 3f2a \"Expiry dates are in\" --attach report.md"
    )]
    Done(Words),
    /// Take back a handoff that you sent
    #[command(after_help = "Example:\n  hnode withdraw 3f2a")]
    Withdraw(Target),
}

#[derive(clap::Args)]
pub(super) struct Target {
    /// The handoff's id, or its start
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
            Self::Done(words) => words.say(Act::Done, None)?,
            Self::Withdraw(target) => (target, Say::new(Act::Withdraw, "")),
        };
        let act = say.act;
        if act == Act::Answer {
            // The question may still be at the relay.
            node.mailboxes().catch_up().wait()?;
        }
        let status = node.threads().say(&node.threads().locate(&target.id).wait()?, say).wait()?;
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
                format!("Handoff {id} is {}. {}", status.work, mail(&status))
            }
            _ if act == Act::Accept && !status.verified => {
                format!("Handoff {id} is {}.", status.work)
            }
            _ if matches!(status.peer.address, hnode_protocol::Who::Name(_)) => {
                format!("Handoff {id} is {}. It names no sender, so nobody is told.", status.work)
            }
            _ => format!("Sent \"{act}\". Handoff {id} is {}.", status.work),
        };
        let text =
            if status.marked { format!("{text} There is news in its thread.") } else { text };
        let next = match act {
            _ if status.marked => format!("hnode status {id}"),
            Act::Accept => format!("hnode open {id}"),
            Act::Question => format!("hnode status {id} --wait"),
            _ => format!("hnode status {id}"),
        };
        Ok(Report::new(&status, text, next)?.kept(status.queued))
    }
}

impl Words {
    fn say(self, act: Act, question: Option<usize>) -> Result<(Target, Say)> {
        let text =
            if self.text == "-" { text_file::read_from(io::stdin(), MIB)? } else { self.text };
        let mut say = Say::new(act, &text);
        (say.question, say.attach) = (question, self.attach);
        Ok((self.target, say))
    }
}

impl Patience {
    /// Syncs and, if asked to, waits for what is `awaited`. Returns the warnings.
    pub fn sync(self, node: &Node, awaited: Awaited) -> Result<Vec<Warning>> {
        let mut warnings = node.mailboxes().sync().wait()?;
        let patience = self.timeout.map(|seconds| Duration::from_secs(seconds.into()));
        if self.wait && !node.threads().wait(awaited, patience).wait()? {
            warnings.push(Warning::Note("nothing arrived in time".into()));
        }
        Ok(warnings)
    }
}

/// The report of a handoff that was just sent.
pub(super) fn sent(status: &Status, file: Option<&Path>) -> Result<Report> {
    let id = status.id.short();
    let (text, next) = match file.filter(|_| status.file.is_none()) {
        Some(file) => {
            let name = quote(Path::new(file.file_name().unwrap_or_default()).display());
            (
                format!(
                    "Sealed handoff {id} in {}. Its recipient runs: hnode open {name}",
                    file.display()
                ),
                format!("hnode status {id}"),
            )
        }
        None => {
            (format!("Handoff {id}: {}", delivery(status)), format!("hnode status {id} --wait"))
        }
    };
    let report = Report::new(status, text, next)?.kept(status.delivery == Delivery::Queued);
    Ok(match status.delivery == Delivery::Expired && status.undelivered && file.is_none() {
        true => report.refused(Error::new("undelivered", "the handoff was not delivered")),
        false => report,
    })
}

pub(super) fn status(node: &Node, id: &str, wait: Patience) -> Result<Report> {
    let threads = node.threads();
    let id = threads.locate(id).wait()?;
    threads.check_on(&id).wait()?;
    let warnings = wait.sync(node, Awaited::Thread(id.clone()))?;
    let status = threads.status(&id)?;
    let (id, mine) = (status.id.short(), status.from.address() == Some(node.address()));
    let (side, task) = (if mine { "To:  " } else { "From:" }, text::line(&status.task));
    let mut text = format!(
        "Handoff {id}: {task:?}\n{side}     {}\nDelivery: {}\nWork:     {}",
        status.peer.label() + text::unverified(&status.from),
        delivery(&status),
        status.work
    );

    for event in &status.events {
        let (own, number) = (
            event.from == node.address(),
            event.question.map_or(String::new(), |number| format!(" {number}")),
        );
        text += &format!(
            "\n\n{} {}: {}{number}",
            text::date(event.time),
            if own { "you" } else { "they" },
            event.kind
        );
        if !event.text.is_empty() {
            text += &format!(
                "\n{}",
                if own {
                    event.text.clone()
                } else {
                    text::fence(
                        &format!("{}{}", event.from, text::unverified(&event.from)),
                        &event.text,
                    )
                }
            );
        }
        text.extend(event.files.iter().map(|file| format!("\nFile: {}", file.display())));
    }
    for claim in &status.claims {
        text += &format!(
            "\n\n{} claims to be the recipient, and sent \"{}\". A mail can be forwarded, so check that address with them, then run: hnode trust add {}",
            claim.from.label(),
            claim.kind,
            claim.from.address
        );
    }
    let theirs = status.events.iter().find(|event| event.open && event.from != node.address());
    let next = match (theirs.and_then(|event| event.question), status.work) {
        (Some(number), _) => format!("hnode answer {id} \"<text>\" --question {number}"),
        (None, _) if status.undelivered => format!("hnode status {id} --resend"),
        (None, work) if work.is_final() => format!("hnode show {id}"),
        (None, Work::Offered) if !mine => format!("hnode open {id}"),
        (None, _) => format!("hnode status {id} --wait"),
    };
    Ok(Report::new(&status, text, next)?.warn(warnings))
}

/// What became of the thread's latest mail.
fn mail(status: &Status) -> String {
    match &status.file {
        Some(file) => format!(
            "The mail is written to {} and is not sent yet: open it in your mail program and send it, or attach it to a mail. \
             To let hnode send mail, set `smtp` under [email] in config.toml",
            file.display()
        ),
        None => status.accepted.clone().unwrap_or_default(),
    }
}

fn delivery(status: &Status) -> String {
    let route = status.route.map_or(String::new(), |route| format!(" ({route})"));
    let meaning = match status.delivery {
        Delivery::Expired if status.work == Work::Withdrawn && status.route.is_none() => {
            return "none; it was withdrawn, and never left this machine".into();
        }
        Delivery::Queued => {
            "; kept in the outbox, and tried again by `inbox`, `status` and `serve`".into()
        }
        Delivery::Stored if status.route == Some(Route::Relay) => {
            "; it waits for the recipient, who has not confirmed it yet".into()
        }
        Delivery::Stored if status.route == Some(Route::Email) => format!(". {}", mail(status)),
        Delivery::Stored => "; the recipient has not confirmed it yet".into(),
        Delivery::Held => {
            format!("; it is shown once the recipient runs: hnode trust add {}", status.from)
        }
        Delivery::Expired => "; it was never confirmed, and is no longer tried".into(),
        Delivery::Delivered | Delivery::Read => String::new(),
    };
    let label = if status.queued && !status.undelivered { ". Last try: " } else { "\nProblem:  " };
    let problem = status.problem.as_ref().map_or(String::new(), |why| format!("{label}{why}"));
    format!("{}{route}{meaning}{problem}", status.delivery)
}

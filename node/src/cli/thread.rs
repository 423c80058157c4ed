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
    people::Person,
    text,
};
use hnode_protocol::{
    Who,
    limits::MIB,
    thread::{Act, Delivery, Work},
};

use super::{Context, Report, Wait, onward::pass_on};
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
        let status = node.threads().say(&node.threads().locate(&target.id).wait()?, say).wait()?;
        said(&node, act, &status)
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
    let text = if status.marked { format!("{text} There is news in its thread.") } else { text };
    if act == Act::Done
        && let Some(original) = node.threads().code_to_pass_on(&status.id.to_string())?
    {
        let text = format!(
            "{text} Code has come back for your forward of it, and you have not passed it on."
        );
        return Ok(Report::new(status, text, pass_on(original))?.kept(status.queued));
    }
    let next = match act {
        _ if status.marked => format!("hnode status {id}"),
        Act::Accept if status.provisional => format!("hnode status {id} --wait"),
        Act::Accept => format!("hnode open {id}"),
        Act::Question => format!("hnode status {id} --wait"),
        _ => format!("hnode status {id}"),
    };
    Ok(Report::new(status, text, next)?.kept(status.queued))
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
    let is_kept = status.delivery == Delivery::Queued || status.offer.is_some() && status.queued;
    let report = Report::new(status, text, next)?.kept(is_kept);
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
    text.extend(status.offer.iter().map(|words| format!("\nOffer:    {words}")));
    for (state, people) in status.by_state() {
        let people = Vec::from_iter(people.into_iter().map(Person::short_label)).join(", ");
        text += &format!("\n{}", textwrap::fill(&format!("{state}: {people}"), under_offer()));
    }

    text.extend(
        status.continued_by.iter().map(|later| format!("\nWent on:  as handoff {}", later.short())),
    );
    for event in &status.events {
        let (own, number) = (
            event.from == node.address(),
            event.question.map_or(String::new(), |number| format!(" {number}")),
        );
        let other = event.to.map_or(event.from.clone(), Who::from);
        let by = match (own, status.recipient(&other).map(Person::short_label)) {
            (true, Some(to)) => format!("you, to {to}"),
            (true, None) => "you".into(),
            (false, by) => by.unwrap_or("they".into()),
        };
        text += &format!("\n\n{} {by}: {}{number}", text::date(event.time), event.kind);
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
        if !event.code.is_empty() {
            text += &format!("\nCode:\n{}", text::fence(&event.from.to_string(), &event.code));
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
    let has_code = mine && status.events.iter().any(|event| !event.code.is_empty());
    let to_pass_on = threads.code_to_pass_on(&status.id.to_string())?;
    let next = match (theirs.and_then(|event| event.question), status.work) {
        (Some(number), _) => format!("hnode answer {id} \"<text>\" --question {number}"),
        (None, _) if status.undelivered => format!("hnode status {id} --resend"),
        (None, _) if to_pass_on.is_some() => to_pass_on.map(pass_on).unwrap_or_default(),
        (None, _) if has_code => format!("hnode open {id} --apply"),
        (None, Work::Declined) if !status.recipients.is_empty() => {
            format!("hnode forward {id} <who>  # to offer it again")
        }
        (None, work) if work.is_final() => format!("hnode show {id}"),
        (None, Work::Offered) if !mine => format!("hnode open {id}"),
        (None, _) => format!("hnode status {id} --wait"),
    };
    let next = status.forward_to_withdraw.map_or(next, |forward| {
        format!("hnode withdraw {}  # your forward of it", forward.short())
    });
    Ok(Report::new(&status, text, next)?.warn(warnings))
}

/// Lines that stand under the word on an offer.
fn under_offer() -> textwrap::Options<'static> {
    textwrap::Options::new(100).initial_indent("          ").subsequent_indent("            ")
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
        _ if !status.recipients.is_empty() && status.taken_by.is_none() => {
            let count = |step: &Delivery| {
                let count = status.recipients.iter().filter(|it| it.delivery == *step).count();
                (count > 0).then(|| format!("{count} {step}"))
            };
            let counts = Vec::from_iter(Delivery::ALL.iter().rev().filter_map(count)).join(", ");
            let held = count(&Delivery::Held).map(|_| {
                format!(
                    "; a held one is shown once its recipient runs: hnode trust add {}",
                    status.from
                )
            });
            let problem = status.problem.iter().map(|why| format!("\nProblem:  {why}"));
            let notes = String::from_iter(held.into_iter().chain(problem));
            return format!("of {} copies, {counts}{notes}", status.offered_to);
        }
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

//! Where a handoff stands, in words: its delivery, and its thread.

use std::path::Path;

use hnode_core::{
    Node,
    handoffs::Status,
    ledger::{Awaited, Route},
    os::quote,
    people::Person,
    text,
};
use hnode_protocol::{
    Who,
    thread::{Delivery, Work},
};

use super::Patience;
use crate::{
    Error, Result,
    cli::{Report, Wait, onward::pass_on},
};

/// The report of a handoff that was just sent.
pub(in crate::cli) fn sent(status: &Status, file: Option<&Path>) -> Result<Report> {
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

pub(in crate::cli) fn status(node: &Node, id: &str, wait: Patience) -> Result<Report> {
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
        let kind = if event.confirms { "confirmation".into() } else { event.kind.to_string() };
        text += &format!("\n\n{} {by}: {kind}{number}", text::date(event.time));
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
        (None, _) if status.can_resend => format!("hnode status {id} --resend"),
        (None, _) if status.undelivered && mine => {
            format!("hnode forward {id} <who>  # to offer it again")
        }
        (None, _) if status.undelivered => format!("hnode show {id}"),
        (None, _) if to_pass_on.is_some() => to_pass_on.map(pass_on).unwrap_or_default(),
        (None, _) if has_code => format!("hnode open {id} --apply"),
        (None, Work::Declined) if !status.recipients.is_empty() => {
            format!("hnode forward {id} <who>  # to offer it again")
        }
        (None, work) if work.is_final() => format!("hnode show {id}"),
        (None, Work::Offered) if !mine => super::open_command(node, status.id)?,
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
pub(super) fn mail(status: &Status) -> String {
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

//! `device`, and `join` with the code of a team or a machine.

use hnode_core::{
    Node,
    error::Error as Cause,
    os::quote,
    people::{Enrolled, Machines},
    text,
};
use hnode_protocol::{
    roster::{Code, Kind},
    thread::Delivery,
};

use super::{
    Context, Report, Wait,
    invites::seconds,
    teams::{standing, untold},
};
use crate::{Error, Result};

/// Link your machines, so that a handoff to you reaches them all
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  hnode device add laptop")]
pub(super) enum Command {
    /// Make a code for `join` on another machine of yours, which keeps its own key
    #[command(after_help = "Example:\n  hnode device add laptop")]
    Add {
        /// What to call that machine [default: its node's name]
        name: Option<String>,
        /// How long the code lasts: a number with s, m, h or d
        #[arg(long, value_name = "TIME", default_value = "24h", value_parser = seconds)]
        expires: u64,
    },
    /// List your machines
    #[command(after_help = "Example:\n  hnode device list")]
    List,
    /// Unlink a machine that is lost or retired, and take it out of your teams
    #[command(after_help = "Example:\n  hnode device remove laptop")]
    Remove {
        /// Its name or its address
        who: String,
        /// Leave it the mailbox that your code gave it
        #[arg(long)]
        keep_mailbox: bool,
        /// Do not ask
        #[arg(long)]
        yes: bool,
    },
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Report> {
        let node = context.node()?;
        match self {
            Self::Add { name, expires } => {
                let (code, warnings) = node.devices().add(name.as_deref(), expires).wait()?;
                let text = format!(
                    "Run this on your other machine, before {}. Whoever uses it gets what is sent to you, so keep it to yourself.\n  hnode join {}\n\
                     That machine is linked when this one next reads its mail, which must be by then too.",
                    text::date(code.expires),
                    code.code
                );
                Ok(Report::new(&code, text, "hnode device list")?.warn(warnings))
            }
            Self::List => {
                let (warnings, machines) =
                    (node.mailboxes().sync().wait()?, node.devices().list()?);
                Ok(Report::new(&machines, table(&machines), "hnode device add")?.warn(warnings))
            }
            Self::Remove { who, keep_mailbox, yes } => {
                let question =
                    || Ok(format!("Unlink {}, and take it out of your teams?", text::line(&who)));
                let node = context.confirm(&node, yes, question)?;
                let (machines, warnings) = node.devices().remove(&who, keep_mailbox).wait()?;
                let report =
                    Report::new(&machines, removed(&node, &machines), "hnode device list")?;
                Ok(untold(report.warn(warnings), machines.untold))
            }
        }
    }
}

pub(super) fn join(context: &Context, node: &Node, code: Code) -> Result<Report> {
    let question = || Ok(format!("This code links your own machines. Is {} yours?", code.inviter));
    let (node, until) =
        (context.confirm(node, code.kind == Kind::Team, question)?, text::date(code.expires));
    let (enrolled, warnings) = node.people().enrol(code).wait().map_err(|cause| match cause {
        Cause::Unreachable(_) => {
            Error::from(cause).and(". The code is still good").next("hnode join <the same code>")
        }
        _ => cause.into(),
    })?;
    let Enrolled { address, inviter, team, name, delivery, .. } = &enrolled;
    let (is, next) = match (team, name) {
        (Some(team), Some(name)) => (format!("in {team}, as {name}"), "hnode team list"),
        _ => ("linked".into(), "hnode device list"),
    };
    let mut text = match delivery {
        Delivery::Queued => {
            format!("The code waits in your outbox until {inviter} can be reached.")
        }
        Delivery::Stored => {
            format!(
                "This machine will be {is}, once {} has read its mail. It has until {until}.",
                inviter.short()
            )
        }
        _ => format!("This machine is {is}."),
    };
    if team.is_none() {
        text += &format!(
            "\nYour machines are each other's guests. To take over here what you began there, run\n\
             here:\n  hnode trust add {inviter}\n\
             and there, in the repository:\n  hnode trust add {address}\n  hnode share {address} --full\n\
             Then `hnode agents` here lists those sessions, and `hnode takeover` continues one."
        );
    }
    Ok(Report::new(&enrolled, text, next)?.warn(warnings).kept(*delivery == Delivery::Queued))
}

fn table(machines: &Machines) -> String {
    let width = machines.devices.iter().map(|it| it.name.chars().count()).max().unwrap_or_default();
    let rows = machines
        .devices
        .iter()
        .map(|it| format!("\n  {:width$}  {}  {}", it.name, it.address, standing(it)));
    match machines.devices.len() {
        _ if machines.pending => {
            "This machine will be linked when the other next reads its mail.".into()
        }
        0 => "This machine is linked to no other.".into(),
        _ => format!("Your machines:{}", rows.collect::<String>()),
    }
}

fn removed(node: &Node, machines: &Machines) -> String {
    let Some(gone) = machines.removed.filter(|gone| *gone != node.address()) else {
        return "This machine is unlinked, and has left each team in which you have another."
            .into();
    };
    let mut text = format!("{gone} is now a stranger here.\n{}", table(machines));
    if machines.devices.is_empty() {
        text += " The one that you removed was linked first, so this one has left it instead. \
                 On each other machine of yours, run this same command, and then link it anew with `hnode device add`.";
    }
    for team in &machines.still_in {
        let team = quote(team);
        text += &format!(
            "\nThe team {team} still lists it, and sends it your handoffs. Ask an admin who is senior to you to run:\n  \
             hnode team remove {gone} --team {team}\n\
             If there is none, start anew:\n  hnode team create <new-name> --from {team}"
        );
    }
    text
}

//! `team`, and `trust add --team`.

use hnode_core::{
    Node,
    os::quote,
    people::{JoinCode, Machine, Team, Teammate, Warned},
    text,
};
use hnode_protocol::trust::Standing;
use serde_json::json;

use super::{Context, Report, Wait, invites::seconds};
use crate::Result;

/// How long a code lasts unless its maker says otherwise: a colleague may be away for some days.
const WEEK: &str = "7d";

/// Work with a team, whose members reach each other by name
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hnode team create acme\n  hnode team invite reviewer tester\n  hnode send team:acme \"Finish the discount codes\""
)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Command,
    /// Which team, if this node is in several
    #[arg(long, global = true, value_name = "NAME")]
    team: Option<String>,
    /// Do not ask
    #[arg(long, global = true)]
    yes: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Start a team, with you as its first admin
    #[command(after_help = "Example:\n  hnode team create acme --as lead")]
    Create {
        /// The team's name
        name: String,
        /// Your name in it [default: this node's name]
        #[arg(long = "as", value_name = "NAME")]
        own: Option<String>,
        /// Make a code for every other person in this team of yours
        #[arg(long, value_name = "TEAM")]
        from: Option<String>,
    },
    /// Make a team code for each person. It gives them a mailbox and everyone's names
    #[command(after_help = "Example:\n  hnode team invite reviewer tester")]
    Invite {
        /// The name that the team will know them by
        #[arg(required = true)]
        person: Vec<String>,
        /// How long each code lasts: a number with s, m, h or d
        #[arg(long, value_name = "TIME", default_value = WEEK, value_parser = seconds)]
        expires: u64,
    },
    /// List the members
    #[command(after_help = "Example:\n  hnode team list")]
    List,
    /// Remove a person, or one of their machines, for the whole team
    #[command(
        after_help = "Examples:\n  hnode team remove tester\n  hnode team remove tester/laptop"
    )]
    Remove {
        /// A name, NAME/MACHINE or an address
        person: String,
        /// Leave them the mailbox that your code gave them
        #[arg(long)]
        keep_mailbox: bool,
    },
    /// Let a member invite people, and remove those who are junior
    #[command(after_help = "Example:\n  hnode team admin reviewer")]
    Admin {
        /// Their name
        person: String,
    },
    /// Leave the team
    #[command(after_help = "Example:\n  hnode team leave")]
    Leave,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Report> {
        let (node, team) = (context.node()?, self.team.as_deref());
        let teams = node.teams();
        // Only on a terminal is the question made, and so checked, before the change is.
        let ask = |who: &str, is_removal, question: &dyn Fn(&str, &str) -> String| {
            let asked = context.confirm(&node, self.yes, || {
                node.mailboxes().catch_up().wait()?;
                let (team, machines) = teams.preview(team, who, is_removal)?;
                let rows: String = machines.iter().map(|it| format!("  {it}\n")).collect();
                Ok(rows + &question(&text::line(who), &team))
            });
            asked.map(|node| node.teams())
        };
        match self.command {
            Command::Create { name, own, from } => {
                create(&node, &name, own.as_deref(), from.as_deref())
            }
            Command::Invite { person, expires } => {
                let (codes, warnings) = teams.invite(team, &person, expires).wait()?;
                let made =
                    format!("Made {}.", if codes.len() == 1 { "a code" } else { "the codes" });
                Ok(invited(Report::new(json!({}), made, "hnode team list")?, &codes).warn(warnings))
            }
            Command::List => {
                let (warnings, all) = (node.mailboxes().sync().wait()?, teams.list(team)?);
                Ok(listing(&all)?.warn(warnings))
            }
            Command::Remove { person, keep_mailbox } => {
                let mailbox = if keep_mailbox {
                    ""
                } else {
                    ", and delete any mailbox that your code gave them"
                };
                let teams = ask(&person, true, &|who, team| {
                    format!("Remove {who} from {team} for everyone{mailbox}?")
                })?;
                changed(teams.remove(team, &person, keep_mailbox).wait()?, |team| {
                    removed(team, keep_mailbox)
                })
            }
            Command::Admin { person } => {
                let teams = ask(&person, false, &|who, team| {
                    format!("Let {who} invite people to {team}, and remove those who are junior?")
                })?;
                let said =
                    |team: &Team| format!("{} is an admin of {}.", text::line(&person), team.team);
                changed(teams.admin(team, &person).wait()?, said)
            }
            Command::Leave => {
                let question = || {
                    node.mailboxes().catch_up().wait()?;
                    teams.check_leave(team)?;
                    Ok("Leave the team? Coming back takes a new code.".into())
                };
                let teams = context.confirm(&node, self.yes, question)?.teams();
                let said = |team: &Team| {
                    format!(
                        "This machine has left {}, with any of yours that joined after it.",
                        team.team
                    )
                };
                changed(teams.leave(team).wait()?, said)
            }
        }
    }
}

/// `trust add --team`.
pub(super) fn trust(context: &Context, node: &Node, team: &str, yes: bool) -> Result<Report> {
    let (mut warnings, guests) = (node.mailboxes().sync().wait()?, node.teams().guests(team)?);
    let rows = |added: &dyn Fn(_) -> bool| -> String {
        let rows = guests.iter().filter(|(_, address)| added(*address));
        rows.map(|(name, address)| format!("\n  {address}  {name}")).collect()
    };
    let question =
        "\nA contact reaches your responder, and can be granted commands. Make contacts of these?";
    let question = || Ok(format!("The team lists:{}{question}", rows(&|_| true)));
    let teams = context.confirm(node, yes || guests.is_empty(), question)?.teams();
    let added = teams.trust(team, guests.iter().map(|(_, address)| *address).collect())?;
    warnings.extend(node.mailboxes().renew().wait()?);
    let text = match added.is_empty() {
        true => "The team lists no guests: each member is a contact already, or was removed or blocked by you.".into(),
        false => format!("These are now contacts. Whoever joins later is a guest.{}", rows(&|it| added.contains(&it))),
    };
    Ok(Report::new(json!({ "added": added }), text, "hnode trust list")?.warn(warnings))
}

fn create(node: &Node, name: &str, own: Option<&str>, from: Option<&str>) -> Result<Report> {
    let old = from.map(|from| node.teams().list(Some(from))).transpose()?.unwrap_or_default();
    let (you, others): (Vec<_>, Vec<_>) =
        old.iter().flat_map(|team| &team.members).partition(|it| is_you(it));
    let own = own.or(you.first().map(|you| &*you.name));
    let (team, mut warnings) = node.teams().create(name, own).wait()?;
    let own = team.members.first().map_or("", |you| &you.name);
    let (text, flag) =
        (format!("Made the team {}. You are its admin, as {own}.", team.team), flag(node, &team)?);
    if others.is_empty() {
        let next = match node.mailboxes().me()?.reach {
            Some(_) => format!("hnode team invite <person>{flag}"),
            None => "hnode relay use <join string>  # a team meets at a relay".into(),
        };
        return Ok(Report::new(&team, text, next)?.warn(warnings));
    }
    let names: Vec<_> = others.iter().map(|it| it.name.clone()).filter(|it| it != own).collect();
    let life = seconds(WEEK).unwrap_or_default();
    let (codes, more) = node.teams().invite(Some(&team.team), &names, life).wait()?;
    warnings.extend(more);
    Ok(invited(Report::new(&team, text, format!("hnode team list{flag}"))?, &codes).warn(warnings))
}

/// What names `team` in a command, if that is needed.
fn flag(node: &Node, team: &Team) -> Result<String> {
    let is_only = node.teams().list(None)?.len() < 2;
    Ok(if is_only { String::new() } else { format!(" --team {}", quote(&team.team)) })
}

fn invited(report: Report, codes: &[JoinCode]) -> Report {
    let Some(first) = codes.first() else { return report };
    let lines = codes.iter().map(|it| format!("\nFor {}:\n  hnode join {}\n", it.person, it.code));
    let text = format!(
        "Each code works once, until {}, and replaces any earlier one for that name. Pass it on privately.\n{}\n\
         They are listed when this node next reads its mail, which must be by then too: `inbox`, `team list` and `serve` all do.\n\
         An hnode that has no `team` command must be upgraded first.",
        text::date(first.expires),
        lines.collect::<String>(),
    );
    let report = report
        .with("code", &*first.code)
        .with("id", json!(first.id))
        .with("expires", first.expires);
    report.with("codes", json!(codes)).and(&text)
}

fn listing(teams: &[Team]) -> Result<Report> {
    let members: Vec<_> = teams.iter().flat_map(|team| &team.members).collect();
    let fields =
        json!({ "team": teams.first().map(|it| &it.team), "members": members, "teams": teams });
    let (text, next) = match teams.first() {
        None => ("This node is in no team.".into(), "hnode team create <name>".into()),
        Some(first) => {
            let next = match first.members.len() {
                0 => "hnode team list".into(),
                1 => format!("hnode team invite <person> --team {}", quote(&first.team)),
                _ => format!("hnode send {} \"<task>\"", quote(format!("team:{}", first.team))),
            };
            (teams.iter().map(table).collect::<Vec<_>>().join("\n\n"), next)
        }
    };
    let behind = teams.iter().filter_map(|it| Some((&it.team, it.behind?)));
    Ok(behind.fold(Report::new(fields, text, next)?, |report, (team, member)| {
        report.note(Some(format!(
            "{member} holds a newer version of {team} than this, which was lost or withheld on its way here. It has been asked for"
        )))
    }))
}

fn table(team: &Team) -> String {
    if team.pending {
        return format!(
            "{}: you are listed when the admin who invited you next reads their mail.",
            team.team
        );
    }
    let name = |person: &Teammate, machine: &Machine| match person.machines.len() {
        1 => person.name.clone(),
        _ => format!("{}/{}", person.name, machine.name),
    };
    let all = || {
        team.members.iter().flat_map(|person| person.machines.iter().map(move |it| (person, it)))
    };
    let width =
        all().map(|(person, it)| name(person, it).chars().count()).max().unwrap_or_default();
    let rows = all().map(|(person, it)| {
        let role = if person.admin { "admin, " } else { "" };
        format!("\n  {:width$}  {}  {role}{}", name(person, it), it.address, standing(it))
    });
    let people = if team.members.len() == 1 {
        "1 person".into()
    } else {
        format!("{} people", team.members.len())
    };
    format!("{}, {people}:{}", team.team, rows.collect::<String>())
}

pub(super) fn standing(machine: &Machine) -> &'static str {
    match machine.standing {
        _ if machine.this => "this machine",
        Standing::Stranger => "a stranger, by your `trust remove`",
        standing => standing.as_str(),
    }
}

fn is_you(person: &Teammate) -> bool {
    person.machines.iter().any(|machine| machine.this)
}

fn removed(team: &Team, keep_mailbox: bool) -> String {
    let rows: String = team.removed.iter().map(|address| format!("\n  {address}")).collect();
    let mailbox =
        " Any mailbox that your code gave them is deleted once they have read it, or in a day.";
    format!(
        "Removed from {}:{rows}\nOn each member's node, their standing, grants and shares end as the update arrives.{}",
        team.team,
        if keep_mailbox { "" } else { mailbox }
    )
}

fn changed((team, warnings): Warned<Team>, said: impl FnOnce(&Team) -> String) -> Result<Report> {
    Ok(untold(Report::new(&team, said(&team), "hnode team list")?.warn(warnings), team.untold))
}

/// Says so if a change has not left for `count` machines.
pub(super) fn untold(report: Report, count: usize) -> Report {
    let note = format!(
        "the update waits in your outbox for {count} of the machines; any command that reads mail tries again"
    );
    report.note((count > 0).then_some(note)).kept(count > 0)
}

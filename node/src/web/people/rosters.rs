//! Teams, and the person's own machines.

use askama::Template;
use axum::extract::State;
use hnode_core::{
    os::quote,
    people::{JoinCode, Machines, Team, Teammate},
};
use hnode_keys::Address;
use hnode_protocol::{limits::DAY, trust::Standing};
use serde::Deserialize;

use crate::{
    Error,
    web::{
        Ui,
        answer::{Answer, Done, Fields},
        commands,
        frame::{View, page},
        wording::counted,
    },
};

/// How long a code lasts, as it does by default in a terminal.
const TEAM_CODE: u64 = 7 * DAY;
const MACHINE_CODE: u64 = DAY;

#[derive(Template)]
#[template(path = "people/teams.html")]
struct Teams {
    teams: Vec<Team>,
}

#[derive(Template)]
#[template(path = "people/machines.html")]
struct Own {
    machines: Machines,
}

#[derive(Deserialize)]
pub(in crate::web) struct Change {
    act: Act,
    #[serde(default)]
    team: String,
    /// A name or an address, or several with commas between them.
    #[serde(default)]
    who: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Act {
    Create,
    Invite,
    Remove,
    Admin,
    Leave,
    Trust,
}

pub(in crate::web) async fn teams(State(ui): State<Ui>) -> Answer {
    page(ui, |ui| Ok(Teams { teams: ui.node.teams().list(None)? })).await
}

pub(in crate::web) async fn machines(State(ui): State<Ui>) -> Answer {
    page(ui, |ui| Ok(Own { machines: ui.node.devices().list()? })).await
}

pub(in crate::web) async fn change_team(
    State(ui): State<Ui>,
    Fields(change): Fields<Change>,
) -> Answer<Done> {
    let (teams, team, who, done) =
        (ui.node.teams(), Some(&*change.team), change.who.trim(), Done::to("teams"));
    let each = who.split(',').map(str::trim).filter(|it| !it.is_empty());
    let (_, warnings) = match change.act {
        Act::Create => teams.create(&change.team, Some(who).filter(|it| !it.is_empty())).await?,
        Act::Remove => teams.remove(team, who, false).await?,
        Act::Admin => teams.admin(team, who).await?,
        Act::Leave => teams.leave(team).await?,
        Act::Invite => {
            let (codes, warnings) =
                teams.invite(team, &Vec::from_iter(each.map(String::from)), TEAM_CODE).await?;
            let give = |done: Done, JoinCode { person, code, .. }| {
                let said = format!(
                    "Pass this on privately to {person}. It is shown only now, and lasts a week."
                );
                done.give(said, format!("hnode join {code}"))
            };
            return Ok(codes.into_iter().fold(done, give).warn(&warnings));
        }
        Act::Trust => {
            let shown =
                each.map(str::parse).collect::<Result<Vec<Address>, _>>().map_err(Error::from)?;
            let added = ui.blocking(move |_| Ok(teams.trust(&change.team, shown)?)).await?;
            return Ok(done.say(format!("You have {} more.", counted(added.len(), "contact"))));
        }
    };
    Ok(done.warn(&warnings))
}

pub(in crate::web) async fn change_machines(
    State(ui): State<Ui>,
    Fields(change): Fields<Change>,
) -> Answer<Done> {
    let (devices, who, done) = (ui.node.devices(), change.who.trim(), Done::to("machines"));
    match change.act {
        Act::Invite => {
            let (made, warnings) =
                devices.add(Some(who).filter(|it| !it.is_empty()), MACHINE_CODE).await?;
            let said = "Run this on your other machine. It is shown only now, and lasts a day.";
            Ok(done.give(said, format!("hnode join {}", made.code)).warn(&warnings))
        }
        Act::Remove => {
            let (left, warnings) = devices.remove(who, false).await?;
            let tell = |done: Done, team: &String| {
                let said = format!(
                    "The team {team} still lists it. Ask an admin who is senior to you to run:"
                );
                done.give(said, format!("hnode team remove {} --team {}", quote(who), quote(team)))
            };
            Ok(left.still_in.iter().fold(done, tell).warn(&warnings))
        }
        _ => Err(Error::usage("a machine is added or removed").into()),
    }
}

impl View for Teams {
    fn tab(&self) -> &'static str {
        "People"
    }
}

impl View for Own {
    fn tab(&self) -> &'static str {
        "People"
    }
}

fn is_admin(team: &Team) -> bool {
    team.members.iter().any(|it| it.admin && is_me(it))
}

fn is_me(member: &Teammate) -> bool {
    member.machines.iter().any(|it| it.this)
}

/// The machines of a team that are guests here, each with its person's name.
fn guests(team: &Team) -> Vec<(&str, Address)> {
    let machines =
        team.members.iter().flat_map(|it| it.machines.iter().map(move |machine| (it, machine)));
    machines
        .filter(|(_, it)| it.standing == Standing::Guest)
        .map(|(person, it)| (&*person.name, it.address))
        .collect()
}

fn share_command(with: &Address) -> String {
    commands::hnode_in(commands::project(), &format!("share {with} --full"))
}

//! The owner's commands about teams and linked machines. Each first takes in what waits, so that it
//! builds on the newest roster.

mod codes;
mod devices;
mod names;
mod teams;

use hnode_protocol::roster::{self, Kind, NO_HASH, Roster};

use crate::{
    delivery::{Courier, Enrolment, Gate, HeldRoster, Pick, RosterRows, Rosters},
    error::{Result, TeamError, Warning},
    os::blocking::Blocking,
    store::Db,
    text,
};

pub(crate) use self::names::ListedNames;
pub use self::{
    codes::{Enrolled, JoinCode},
    devices::{Devices, Machine, Machines},
    teams::{Team, Teammate, Teams},
};

/// What an operation gives, and what the owner should know of it.
pub type Warned<T> = (T, Vec<Warning>);

/// The team with this title, or with none given the only one. It may be pending.
fn joined_team(db: &Db, title: Option<&str>) -> Result<HeldRoster> {
    let mut teams = db.joined(Kind::Team)?;
    let wanted = title.map(|title| roster::name(title.strip_prefix("team:").unwrap_or(title)));
    teams.retain(|team| wanted.as_ref().is_none_or(|it| it.as_ref() == Some(&team.title)));
    match (<[_; 1]>::try_from(teams), title) {
        (Ok([team]), _) => Ok(team),
        (Err(_), Some(title)) => Err(TeamError::NoSuchTeam(text::line(title)).into()),
        (Err(none), None) if none.is_empty() => Err(TeamError::NoTeam.into()),
        (Err(all), None) => {
            Err(TeamError::WhichTeam(all.into_iter().map(|it| it.title).collect()).into())
        }
    }
}

/// The same, of a team that lists us.
fn the_team(db: &Db, title: Option<&str>) -> Result<HeldRoster> {
    let team = joined_team(db, title)?;
    if team.pending { Err(TeamError::Pending(team.label()).into()) } else { Ok(team) }
}

fn chain_of(db: &Db, held: &HeldRoster) -> Result<Roster> {
    let roster = db.roster(held.version.roster)?.filter(|_| !held.pending);
    Ok(roster.ok_or(TeamError::Pending(held.label()))?)
}

/// `typed` as a roster spells it. It is about to leave, so it passes the secret check.
async fn checked_name(courier: &Courier, typed: &str) -> Result<String> {
    let typed = typed.to_owned();
    let check = move |store: &_| {
        Gate::new(store, &[])?.pass_text("the name", &typed)?;
        Ok(roster::name(&typed).ok_or(TeamError::BadName(text::line(&typed)))?)
    };
    courier.store.blocking(check).await
}

/// What this machine is called: as a roster has it, or as its card says, or nothing.
fn own_machine(db: &Db) -> Result<String> {
    Ok(db
        .listings(db.address())?
        .into_iter()
        .next()
        .map(|it| it.machine)
        .or(roster::name(&db.working_settings().name))
        .unwrap_or_default())
}

/// Starts a roster, whose first admin is this machine.
fn start_roster(db: &Db, kind: Kind, title: &str, person: &str) -> Result<Roster> {
    let entry = db.own_entry(NO_HASH, [person, &own_machine(db)?], None, hnode_keys::random())?;
    let roster = Roster::found(&db.me, kind, title, entry).map_err(TeamError::Refused)?;
    db.join_roster(roster.version().roster, kind, title)?;
    db.publish(&roster).map(|()| roster)
}

/// Asks for leave to do `what`, takes in what waits, does `work`, and sends what that has queued.
async fn changing<T: Send + 'static>(
    courier: &Courier,
    what: String,
    work: impl FnOnce(&Db) -> Result<T> + Send + 'static,
) -> Result<Warned<T>> {
    courier.store.consent_async(what).await?;
    courier.sync(Pick::Due).await?;
    let done = courier.store.write_async(work).await?;
    Ok((done, courier.sync(Pick::Due).await?))
}

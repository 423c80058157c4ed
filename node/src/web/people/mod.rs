//! Standings, requests and the log. No route here grants a command.

mod codes;
mod rosters;

use askama::Template;
use axum::extract::State;
use hnode_core::{
    Listing, Node,
    error::{Error as Cause, PeopleError},
    os::{blocking::Blocking, command_line},
    people::{People, Person, TrustRequest},
    trust::{Knock, LogEntry},
};
use hnode_protocol::{
    Who,
    trust::{Grant, Standing},
};
use serde::Deserialize;

pub(super) use self::{
    codes::{invite, invites, join, revoke},
    rosters::{change_machines, change_team, machines, teams},
};
use super::{
    Ui,
    answer::{Answer, Done, Fields},
    frame::{View, page},
    pager::{Asked, Pager},
    wording::{Moment, Wording, counted},
};
use crate::{Error, Result};

/// The most names that a field suggests.
const CHOICES: usize = 300;

#[derive(Template)]
#[template(path = "people/standings.html")]
struct Standings {
    requests: Requests,
    request_pager: Pager,
    people: Vec<(Person, Vec<Grant>)>,
    pager: Pager,
}

/// Strangers who want in.
#[derive(Template)]
#[template(path = "people/requests.html")]
pub(super) struct Requests {
    pub shown: Vec<(TrustRequest, Person)>,
    pub total: usize,
}

/// The names that a field for a recipient suggests.
#[derive(Template)]
#[template(path = "people/choices.html")]
pub(super) struct Choices {
    /// Each name with its address.
    pub people: Vec<(String, String)>,
    teams: Vec<String>,
    /// Those who use the task list.
    agents: Vec<String>,
}

#[derive(Template)]
#[template(path = "people/log.html")]
struct Log {
    entries: Vec<(LogEntry, Person)>,
    pager: Pager,
}

#[derive(Deserialize)]
pub(super) struct Pages {
    page: Option<usize>,
    requests: Option<usize>,
}

#[derive(Deserialize)]
pub(super) struct Decision {
    who: String,
    standing: Standing,
    /// The standing that the form showed.
    was: Option<Standing>,
    /// A name to save for it.
    #[serde(default)]
    name: String,
}

#[derive(Deserialize)]
pub(super) struct Naming {
    /// With none, this node is meant.
    who: Option<String>,
    name: String,
}

pub(super) async fn standings(State(ui): State<Ui>, Fields(pages): Fields<Pages>) -> Answer {
    page(ui, move |Ui { node, .. }| {
        let all = |limit| Ok(Listing::first(node.people().requests()?, limit));
        let (requests, request_pager) = Pager::newest("people?requests=", pages.requests, all)?;
        let all = |limit| Ok(Listing::first(node.people().decided()?, limit));
        let (people, pager) = Pager::newest("people?page=", pages.page, all)?;
        let with_grants = |person: Person| {
            let grants =
                person.address.address().map(|it| node.grants().of_contact(it)).transpose()?;
            Ok((person, grants.unwrap_or_default()))
        };
        Ok(Standings {
            requests: Requests::of(node, Listing::new(requests, request_pager.total))?,
            request_pager: request_pager.of("Requests"),
            people: people.into_iter().map(with_grants).collect::<Result<_>>()?,
            pager,
        })
    })
    .await
}

pub(super) async fn trust(
    State(ui): State<Ui>,
    Fields(decision): Fields<Decision>,
) -> Answer<Done> {
    let (people, who, name) = (ui.node.people(), decision.who.trim(), decision.name.trim());
    if !name.is_empty() {
        must_be_free(&ui, name, who).await?;
    }
    let set = people.trust_from(who, decision.was, decision.standing).await?;
    if !name.is_empty() {
        people.contact(name, &set.address.to_string(), None).await?;
    }
    Ok(Done::to("people").warn(&set.warnings))
}

pub(super) async fn name(
    State(ui): State<Ui>,
    Fields(Naming { who, name }): Fields<Naming>,
) -> Answer<Done> {
    if let Some(who) = who {
        must_be_free(&ui, name.trim(), &who).await?;
        ui.node.people().contact(name.trim(), &who, None).await?;
        return Ok(Done::to("people"));
    }
    ui.blocking(move |ui| Ok(Node::rename(ui.node.home(), &name)?)).await?;
    Ok(Done::to("waiting"))
}

/// Work that is sent to a colleague's name must not go to someone else by a slip.
async fn must_be_free(ui: &Ui, name: &str, who: &str) -> Result<()> {
    let Ok(Who::Name(name)) = name.parse() else {
        return Err(Cause::from(PeopleError::BadName).into());
    };
    let (saved, meant) =
        (ui.node.people().blocking(People::saved).await?, who.parse::<Who>()?.address());
    match saved.iter().find(|it| it.name == name && it.address.address() != meant) {
        Some(other) => {
            Err(Error::usage(format!("{name} is your name for {}; choose another", other.address)))
        }
        None => Ok(()),
    }
}

pub(super) async fn log(State(ui): State<Ui>, Fields(asked): Fields<Asked>) -> Answer {
    page(ui, move |Ui { node, .. }| {
        let (entries, pager) =
            Pager::newest("log?page=", asked.page, |limit| node.people().log(limit))?;
        let named = |entry: LogEntry| {
            Ok(node.people().person(entry.address).map(|person| (entry, person))?)
        };
        Ok(Log { entries: entries.into_iter().map(named).collect::<Result<_>>()?, pager })
    })
    .await
}

impl Requests {
    pub fn first(node: &Node, limit: usize) -> Result<Self> {
        Self::of(node, Listing::first(node.people().requests()?, limit))
    }

    fn of(node: &Node, listing: Listing<TrustRequest>) -> Result<Self> {
        let named =
            |it: TrustRequest| Ok(node.people().person(it.address).map(|person| (it, person))?);
        Ok(Self {
            total: listing.total,
            shown: listing.items.into_iter().map(named).collect::<Result<_>>()?,
        })
    }
}

impl Choices {
    pub fn of(node: &Node) -> Result<Self> {
        let people = node.people().saved()?.into_iter().take(CHOICES);
        let people = people.map(|it| (it.name, it.address.to_string()));
        let teams =
            node.teams().list(None)?.into_iter().map(|it| format!("team:{}", it.team)).collect();
        Ok(Self { people: people.collect(), teams, agents: node.tasks().agents()? })
    }
}

impl View for Standings {
    fn tab(&self) -> &'static str {
        "People"
    }
}

impl View for Log {
    fn tab(&self) -> &'static str {
        "People"
    }
}

impl Wording for TrustRequest {
    /// Why it came.
    fn wording(&self) -> String {
        let held = format!("{} held, and shown to nobody", counted(self.held, "handoff"));
        let did = match self.by {
            Some(Knock::Call) => "It called your agent, and was refused",
            Some(Knock::Code) => "It showed a code of yours that was used up, revoked or expired",
            Some(Knock::Refused) => {
                "It sent something that was too large to hold, or found no room"
            }
            _ if self.held > 0 => return held,
            _ => "It tried to reach you",
        };
        if self.held > 0 { format!("{did}. {held}") } else { did.into() }
    }
}

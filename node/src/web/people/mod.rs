//! Standings, requests, invites and the log. No route here grants a command.

use askama::Template;
use axum::{extract::State, response::Redirect};
use hnode_core::{
    Listing, Node,
    error::Result,
    os::command_line,
    people::{Person, TrustRequest},
    trust::{Issued, LogEntry},
};
use hnode_protocol::{limits::DAY, trust::Standing};
use serde::Deserialize;

use super::{
    frame::{Answer, Fields, Moment, View, Wording, page},
    pager::{Asked, Pager},
};
use crate::{Error, advice};

/// As long as `hnode invite --expires` allows.
const MAX_DAYS: u64 = 365;

#[derive(Template)]
#[template(path = "people.html")]
struct Standings {
    requests: Vec<TrustRequest>,
    request_pager: Pager,
    people: Vec<Person>,
    pager: Pager,
}

#[derive(Template)]
#[template(path = "invites.html")]
struct InvitesView {
    /// The code that was just made, with what went wrong in telling the relay of it.
    made: Option<(String, Vec<String>)>,
    invites: Vec<Issued>,
    pager: Pager,
}

#[derive(Template)]
#[template(path = "log.html")]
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
}

#[derive(Deserialize)]
pub(super) struct Terms {
    uses: u32,
    days: u64,
}

#[derive(Deserialize)]
pub(super) struct Which {
    id: String,
}

pub(super) async fn standings(State(node): State<Node>, Fields(pages): Fields<Pages>) -> Answer {
    page(node, move |node| {
        let (requests, request_pager) =
            Pager::newest("people?requests=", pages.requests, |limit| {
                Ok(Listing::first(node.people().requests()?, limit))
            })?;
        let (people, pager) = Pager::newest("people?page=", pages.page, |limit| {
            Ok(Listing::first(node.people().decided()?, limit))
        })?;
        Ok(Standings { requests, request_pager, people, pager })
    })
    .await
}

pub(super) async fn trust(
    State(node): State<Node>,
    Fields(decision): Fields<Decision>,
) -> Answer<Redirect> {
    node.people().trust(&decision.who, decision.standing).await?;
    Ok(Redirect::to("people"))
}

pub(super) async fn invites(State(node): State<Node>, Fields(asked): Fields<Asked>) -> Answer {
    page(node, move |node| InvitesView::of(node, asked.page)).await
}

/// The code is in this answer alone.
pub(super) async fn invite(State(node): State<Node>, Fields(terms): Fields<Terms>) -> Answer {
    if terms.uses == 0 || !(1..=MAX_DAYS).contains(&terms.days) {
        let message = format!("an invite is for at least one person, and for 1 to {MAX_DAYS} days");
        return Err(Error::usage(message).into());
    }
    let (invite, warnings) = node.invites().create(terms.uses, terms.days * DAY, None).await?;
    let made = Some((format!("hnode join {}", invite.encode()), advice::warnings(&warnings)));
    page(node, move |node| Ok(InvitesView { made, ..InvitesView::of(node, None)? })).await
}

pub(super) async fn revoke(
    State(node): State<Node>,
    Fields(which): Fields<Which>,
) -> Answer<Redirect> {
    node.invites().revoke(&which.id).await?;
    Ok(Redirect::to("invites"))
}

pub(super) async fn log(State(node): State<Node>, Fields(asked): Fields<Asked>) -> Answer {
    page(node, move |node| {
        let (entries, pager) =
            Pager::newest("log?page=", asked.page, |limit| node.people().log(limit))?;
        let named =
            |entry: LogEntry| node.people().person(entry.address).map(|person| (entry, person));
        Ok(Log { entries: entries.into_iter().map(named).collect::<Result<_>>()?, pager })
    })
    .await
}

impl View for Standings {
    const TAB: &'static str = "People";
}

impl View for InvitesView {
    const TAB: &'static str = "People";
}

impl View for Log {
    const TAB: &'static str = "People";
}

impl InvitesView {
    fn of(node: &Node, page: Option<usize>) -> Result<Self> {
        let (invites, pager) = Pager::newest("invites?page=", page, |limit| {
            Ok(Listing::first(node.invites().list()?, limit))
        })?;
        Ok(Self { made: None, invites, pager })
    }
}

impl Wording for Issued {
    fn wording(&self) -> String {
        match self {
            Self { revoked: true, .. } => "revoked",
            _ if self.used >= self.uses => "used up",
            _ if self.expired => "expired",
            _ => "open",
        }
        .into()
    }
}

impl Wording for Vec<String> {
    fn wording(&self) -> String {
        command_line(self)
    }
}

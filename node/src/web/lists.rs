//! The inbox, what was sent, and both together, with a search and filters.

use askama::Template;
use axum::extract::State;
use hnode_core::{
    Node,
    handoffs::{Summary, Waiting},
    ledger::{Query, Side, Why},
};
use hnode_keys::Address;
use hnode_protocol::{HandoffId, thread::Work};
use serde::{Deserialize, Serialize};

use super::{
    Ui,
    answer::{Answer, Fields},
    frame::{View, page},
    pager::Pager,
    people::Choices,
    wording::{Moment, Wording, counted},
};
use crate::{Error, Result};

#[derive(Template)]
#[template(path = "list.html")]
struct List {
    path: &'static str,
    filter: Filter,
    choices: Choices,
    rows: Rows,
    pager: Pager,
}

/// Handoffs, a row each.
#[derive(Template)]
#[template(path = "rows.html")]
pub(super) struct Rows {
    me: Address,
    pub handoffs: Vec<Summary>,
    /// What waits in their threads.
    waiting: Vec<Waiting>,
}

/// A field that is empty lets all pass.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Filter {
    q: String,
    status: String,
    who: String,
    #[serde(skip_serializing)]
    page: Option<usize>,
}

pub(super) async fn inbox(State(ui): State<Ui>, Fields(filter): Fields<Filter>) -> Answer {
    page(ui, |ui| List::of(&ui.node, "inbox", Side::Inbox, filter)).await
}

pub(super) async fn sent(State(ui): State<Ui>, Fields(filter): Fields<Filter>) -> Answer {
    page(ui, |ui| List::of(&ui.node, "sent", Side::Sent, filter)).await
}

pub(super) async fn all(State(ui): State<Ui>, Fields(filter): Fields<Filter>) -> Answer {
    page(ui, |ui| List::of(&ui.node, "search", Side::Any, filter)).await
}

impl List {
    fn of(node: &Node, path: &'static str, side: Side, filter: Filter) -> Result<Self> {
        let given = |field: &str| Some(field.trim().to_owned()).filter(|it| !it.is_empty());
        let work = given(&filter.status).map(|it| it.parse()).transpose();
        let query = Query {
            search: given(&filter.q),
            work: work.map_err(|_| Error::usage("there is no such status"))?,
            peer: given(&filter.who).map(|it| it.parse()).transpose()?,
            waits_first: true,
            ..Query::page(side, 0, 0)
        };
        let link = format!("{path}?{}&page=", filter.query());
        let (handoffs, pager) = Pager::rows(&link, filter.page, |limit, offset| {
            node.threads().peek_list(&Query { limit, offset, ..query.clone() })
        })?;
        Ok(Self {
            path,
            filter,
            choices: Choices::of(node)?,
            rows: Rows::of(node, handoffs)?,
            pager,
        })
    }

    /// Whether the filter's person is among the choices.
    fn has_name(&self) -> bool {
        self.filter.who.is_empty()
            || self.choices.people.iter().any(|(_, it)| *it == self.filter.who)
    }
}

impl Filter {
    fn query(&self) -> String {
        serde_urlencoded::to_string(self).unwrap_or_default()
    }

    fn is_set(&self) -> bool {
        [&self.q, &self.status, &self.who].iter().any(|field| !field.trim().is_empty())
    }
}

impl View for List {
    fn tab(&self) -> &'static str {
        match self.path {
            "inbox" => "Inbox",
            "sent" => "Sent",
            _ => "Search",
        }
    }
}

impl Rows {
    pub fn of(node: &Node, handoffs: Vec<Summary>) -> Result<Self> {
        Ok(Self { me: node.address(), handoffs, waiting: node.threads().waiting(0)?.items })
    }

    fn waits(&self, id: &HandoffId) -> Vec<Why> {
        self.waiting.iter().filter(|it| it.id == *id).map(|it| it.why).collect()
    }

    fn is_sent(&self, handoff: &Summary) -> bool {
        handoff.from == self.me && handoff.to != self.me
    }
}

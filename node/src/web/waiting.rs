//! The first page: all that waits for the person, and on a new node the way to a first handoff.

use askama::Template;
use axum::extract::State;
use hnode_core::{
    Listing, Node,
    delivery::Me,
    handoffs::{Summary, UnsentDraft},
    ledger::{Query, Side},
    os::SHELL,
};
use hnode_protocol::{thread::Delivery, trust::Standing};

use super::{
    Ui,
    answer::{Answer, Fields},
    commands,
    frame::{View, page},
    lists::Rows,
    pager::{Asked, Pager},
    people::Requests,
    wording::{Moment, Wording},
};
use crate::Result;

/// The drafts and the requests that are shown here. Their own pages have the rest.
const SHOWN: usize = 5;

#[derive(Template)]
#[template(path = "waiting.html")]
struct Home {
    guide: Option<Guide>,
    requests: Requests,
    drafts: Listing<UnsentDraft>,
    rows: Rows,
    pager: Pager,
}

/// How far a node has come that has neither delivered a handoff nor received one.
struct Guide {
    me: Me,
    has_colleague: bool,
    sent: Option<Summary>,
}

pub(super) async fn show(State(ui): State<Ui>, Fields(asked): Fields<Asked>) -> Answer {
    page(ui, move |Ui { node, .. }| {
        let (ids, pager) = Pager::newest("waiting?page=", asked.page, |limit| {
            node.threads().waiting_handoffs(limit)
        })?;
        let summaries = ids.into_iter().map(|id| node.threads().peek_summary(id));
        let rows = Rows::of(node, summaries.collect::<Result<_, _>>()?)?;
        let (requests, drafts) = (Requests::first(node, SHOWN)?, node.drafts().list(SHOWN, 0)?);
        Ok(Home { guide: Guide::of(node)?, requests, drafts, rows, pager })
    })
    .await
}

/// How many handoffs and tasks wait.
pub(super) fn count(node: &Node) -> Result<usize> {
    Ok(node.threads().waiting_handoffs(0)?.total)
}

impl Guide {
    fn of(node: &Node) -> Result<Option<Self>> {
        let newest = |side, limit| node.threads().peek_list(&Query::page(side, limit, 0));
        if newest(Side::Inbox, 1)?.total > 0 {
            return Ok(None);
        }
        let sent = newest(Side::Sent, SHOWN)?;
        let is_new =
            sent.total <= SHOWN && sent.items.iter().all(|it| it.delivery < Delivery::Delivered);
        if !is_new {
            return Ok(None);
        }
        let (people, me) = (node.people(), node.mailboxes().me()?);
        let has_colleague = people.decided()?.iter().any(|it| it.standing > Standing::Stranger);
        Ok(Some(Self { me, has_colleague, sent: sent.items.into_iter().next() }))
    }

    fn relay_command(&self) -> String {
        commands::hnode(&format!("relay serve --data {}/hnode-relay", SHELL.home()))
    }
}

impl View for Home {
    fn tab(&self) -> &'static str {
        "Waiting"
    }
}

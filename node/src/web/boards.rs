//! Who is working on what: the task board, and the agents of this project.

use askama::Template;
use axum::extract::State;
use hnode_core::{
    Listing, Node,
    continuity::AgentSession,
    error::Result,
    handoffs::{Task, TaskQuery},
    os::quote,
};
use hnode_protocol::{task::Actor, thread::Work};
use serde::Deserialize;

use super::{
    frame::{Answer, Fields, Moment, View, Wording, page},
    pager::{Asked, Pager},
};

/// Cards in a column of the board. A status by itself is paged like any list.
const CARDS: usize = 12;
const COLUMNS: [Work; 5] =
    [Work::Offered, Work::InProgress, Work::NeedReview, Work::Blocked, Work::Done];

#[derive(Template)]
#[template(path = "tasks.html")]
struct Board {
    columns: Vec<Column>,
    /// With one status shown by itself.
    pager: Option<Pager>,
}

struct Column {
    work: Work,
    tasks: Vec<Task>,
    total: usize,
}

#[derive(Template)]
#[template(path = "agents.html")]
struct Agents {
    project: String,
    agents: Vec<AgentSession>,
    pager: Pager,
}

#[derive(Deserialize)]
pub(super) struct Filter {
    status: Option<Work>,
    page: Option<usize>,
}

pub(super) async fn tasks(State(node): State<Node>, Fields(filter): Fields<Filter>) -> Answer {
    page(node, move |node| {
        let list = |work, limit, offset| {
            let query = TaskQuery { status: Some(work), limit, offset, ..TaskQuery::default() };
            let page = node.tasks().list(&Actor::person(), &query)?;
            Ok(Listing::new(page.tasks, page.total))
        };
        let Some(work) = filter.status else {
            let column = |work| {
                list(work, CARDS, 0).map(|Listing { items, total, .. }| Column {
                    work,
                    tasks: items,
                    total,
                })
            };
            return Ok(Board {
                columns: COLUMNS.into_iter().map(column).collect::<Result<_>>()?,
                pager: None,
            });
        };
        let link = format!("tasks?status={work}&page=");
        let (tasks, pager) =
            Pager::rows(&link, filter.page, |limit, offset| list(work, limit, offset))?;
        Ok(Board { columns: vec![Column { work, tasks, total: pager.total }], pager: Some(pager) })
    })
    .await
}

pub(super) async fn agents(State(node): State<Node>, Fields(asked): Fields<Asked>) -> Answer {
    page(node, move |node| {
        let cwd = std::env::current_dir()?;
        let (agents, pager) = Pager::newest("agents?page=", asked.page, |limit| {
            node.continuity().known_agents(&cwd, limit)
        })?;
        Ok(Agents { project: cwd.display().to_string(), agents, pager })
    })
    .await
}

impl View for Board {
    const TAB: &'static str = "Tasks";
}

impl View for Agents {
    const TAB: &'static str = "Agents";
}

impl Board {
    fn shows_only(&self, work: &Work) -> bool {
        matches!(&self.columns[..], [only] if only.work == *work)
    }

    fn is_blank(&self) -> bool {
        self.pager.is_none() && self.columns.iter().all(|column| column.total == 0)
    }
}

impl Wording for Task {
    /// Who holds it.
    fn wording(&self) -> String {
        match self.assigned_to.as_deref() {
            // A handoff that was answered here, and given to no agent.
            None if self.peer.is_some()
                && !matches!(self.work, Work::Offered | Work::Withdrawn) =>
            {
                "You".into()
            }
            None => "Unclaimed".into(),
            Some(holder) if holder == Actor::person().as_str() => "You".into(),
            Some(holder) => holder.into(),
        }
    }
}

fn takeover_command(agent: &AgentSession) -> String {
    format!("hnode takeover {}", quote(&agent.id))
}

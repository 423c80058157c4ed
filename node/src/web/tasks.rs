//! The task board, and what the person does to a local task.

use askama::Template;
use axum::extract::State;
use hnode_core::{
    Listing,
    handoffs::{Handed, NewTask, Shown, Task, TaskEdit, TaskUpdate},
};
use hnode_protocol::{Hash, task::Actor, thread::Work};
use serde::Deserialize;

use super::{
    Ui,
    answer::{Answer, Done, Fields},
    frame::{View, page},
    pager::Pager,
    people::Choices,
    wording::Wording,
};
use crate::{Error, error::Kind};

/// Cards in a column of the board. A status by itself is paged like any list.
const CARDS: usize = 12;
const COLUMNS: [Work; 5] =
    [Work::Offered, Work::InProgress, Work::NeedReview, Work::Blocked, Work::Done];

#[derive(Template)]
#[template(path = "tasks.html")]
struct Board {
    columns: Vec<(Work, Listing<Task>)>,
    /// With one status shown by itself.
    pager: Option<Pager>,
    choices: Choices,
}

#[derive(Deserialize)]
pub(super) struct Filter {
    status: Option<Work>,
    page: Option<usize>,
}

/// The fields of each of these forms. What one does not have is empty.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Form {
    id: String,
    /// With none, the task is edited.
    work: Option<Work>,
    title: String,
    details: String,
    note: String,
    to: String,
    due: String,
    /// The [`version`] that was edited.
    seen: Option<Hash>,
}

pub(super) async fn board(State(ui): State<Ui>, Fields(filter): Fields<Filter>) -> Answer {
    page(ui, move |Ui { node, .. }| {
        let (tasks, choices) = (node.tasks(), Choices::of(node)?);
        let Some(work) = filter.status else {
            let columns = COLUMNS.into_iter().map(|work| Ok((work, tasks.column(work, CARDS, 0)?)));
            return Ok(Board {
                columns: columns.collect::<crate::Result<_>>()?,
                pager: None,
                choices,
            });
        };
        let link = format!("tasks?status={work}&page=");
        let (tasks, pager) =
            Pager::rows(&link, filter.page, |limit, offset| tasks.column(work, limit, offset))?;
        Ok(Board {
            columns: vec![(work, Listing::new(tasks, pager.total))],
            pager: Some(pager),
            choices,
        })
    })
    .await
}

pub(super) async fn add(State(ui): State<Ui>, Fields(form): Fields<Form>) -> Answer<Done> {
    let Form { title, details, to, due, .. } = form;
    let new = NewTask { title, details, to: Some(to), due: given(due), ..NewTask::default() };
    Ok(handed(ui.node.tasks().add(&Actor::person(), new).await?, Some("tasks")))
}

pub(super) async fn change(State(ui): State<Ui>, Fields(form): Fields<Form>) -> Answer<Done> {
    let Form { id, work, title, details, note, to, due, seen } = form;
    let (tasks, person) = (ui.node.tasks(), Actor::person());
    let Some(work) = work else {
        if title.trim().is_empty() {
            return Err(Error::usage("a task needs a title").into());
        }
        let due = given(due).or(Some("none".into()));
        let edit = TaskEdit { title: Some(title), details: Some(details), due };
        let edited = ui.blocking(move |ui| {
            let shown = ui.node.threads().peek(&id)?.shown;
            let now = version(&shown, &tasks.get(shown.summary.id)?);
            if seen.is_some_and(|seen| seen != now) {
                let said = "this task has been edited meanwhile, so nothing was changed";
                return Err(Error::new("task_changed", said).of(Kind::Stale));
            }
            Ok(tasks.edit(&person, &id, &edit)?)
        });
        return Ok(Done::to(format!("handoff?id={}", edited.await?.id)));
    };
    // A task that goes back to nobody in particular is for anyone.
    let frees = work == Work::Offered && to.trim().is_empty();
    let update = TaskUpdate { session: Default::default(), work, note, to: given(to) };
    let mut changed = tasks.set(&person, &id, update).await?;
    if frees {
        changed = tasks.release(&person, &id).await?;
    }
    Ok(handed(changed, None))
}

/// Differs once anything has changed that an edit would write.
pub(super) fn version(shown: &Shown, task: &Task) -> Hash {
    Hash::of(&hnode_protocol::encode(&(shown.hash, &task.due)))
}

fn given(field: String) -> Option<String> {
    Some(field).filter(|it| !it.trim().is_empty())
}

/// A task for a colleague is a draft. Any other is shown on `page`, or else on its own.
fn handed(handed: Handed, page: Option<&str>) -> Done {
    match handed {
        Handed::Drafted(preview) => Done::to(format!("draft?id={}", preview.draft)),
        Handed::Listed(task, warnings) => {
            Done::to(page.map_or(format!("handoff?id={}", task.id), String::from)).warn(&warnings)
        }
    }
}

impl View for Board {
    fn tab(&self) -> &'static str {
        "Tasks"
    }
}

impl Board {
    fn shows_only(&self, work: &Work) -> bool {
        matches!(&self.columns[..], [(only, _)] if only == work)
    }

    fn is_blank(&self) -> bool {
        self.pager.is_none() && self.columns.iter().all(|(_, tasks)| tasks.total == 0)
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

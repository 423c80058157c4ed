//! Reading the task list: filters, pages and cursors. It uses no network.

use std::path::PathBuf;

use hnode_protocol::{HandoffId, Hash, Who, task::Actor, thread::Work};
use serde::Serialize;

use super::{
    MAX_NOTE_CHARS, TaskSession, Tasks,
    rows::{Selection, TaskRows, TaskState},
    state_of,
};
use crate::{
    error::Result,
    handoffs::Taking,
    ledger::{Events, Handoff, HandoffFiles, Handoffs},
    listing::Listing,
    people::Names,
    store::Db,
    text,
};

/// One task.
#[derive(Debug, Clone, Serialize)]
pub struct Task {
    pub id: HandoffId,
    pub title: String,
    /// Of a local task. A handoff's brief may be long, so it is read apart.
    pub details: String,
    pub attachments: Vec<PathBuf>,
    /// `InProgress` is a claim by `assigned_to`.
    pub work: Work,
    /// "person", an agent, or a contact's name or address.
    pub assigned_to: Option<String>,
    /// The session of `assigned_to` that has claimed it, if its client gave an id.
    pub session: Option<String>,
    pub assigned_by: String,
    pub note: String,
    pub due: Option<String>,
    /// The other party, unless the task is local. Title and note may then be their words.
    pub peer: Option<Who>,
    #[serde(flatten)]
    pub taking: Taking,
}

/// Which tasks to list. A `limit` of 0 means all.
#[derive(Debug, Clone, Default)]
pub struct TaskQuery {
    pub assigned_to: Option<String>,
    pub handed_by: Option<String>,
    pub status: Option<Work>,
    /// Finished tasks too. With `since` they are always listed, since finishing is a change.
    pub all: bool,
    pub since: Option<String>,
    pub limit: usize,
    pub offset: usize,
}

/// One page of the list, newest first.
#[derive(Debug, Clone, Serialize)]
pub struct TaskPage {
    pub tasks: Vec<Task>,
    pub total: usize,
    pub cursor: String,
    /// `since` was not a cursor of this filter, so this is a fresh baseline.
    pub reset: bool,
    pub next_offset: Option<usize>,
    pub agents: Vec<String>,
}

impl Tasks {
    /// Lists tasks. The cursor is the commit number, with a digest of the filter that it is for.
    pub fn list(&self, actor: &Actor, query: &TaskQuery) -> Result<TaskPage> {
        let to = self.filter_keys(actor, query.assigned_to.as_deref())?;
        let by = self.filter_keys(actor, query.handed_by.as_deref())?;
        let filter = Hash::of(&hnode_protocol::encode(&(
            self.store.address(),
            to.first(),
            by.first(),
            query.status,
            query.all,
        )));
        let filter = hex::encode(&filter.as_bytes()[..4]);
        if !actor.is_person() && !self.knows(actor)? {
            self.store.write(|db| db.add_task_agent(actor))?;
        }
        let given = query.since.as_deref().map(str::trim).filter(|cursor| !cursor.is_empty());
        let (rows, page) = self.store.read(|db| {
            let commit = db.last_tick()?;
            let since = given
                .and_then(|cursor| cursor.strip_suffix(&filter)?.strip_suffix('-')?.parse().ok());
            // A number from the future was issued before the folder was restored from a backup.
            let since = since.filter(|since| *since <= commit);
            let open_only = !query.all && query.status.is_none() && since.is_none();
            let (ids, total) = db.tasks(
                &Selection { to, by, work: query.status, open_only },
                since,
                query.limit,
                query.offset,
            )?;
            let page = TaskPage {
                tasks: Vec::new(),
                total,
                cursor: format!("{commit}-{filter}"),
                reset: given.is_some() && since.is_none(),
                next_offset: Some(query.offset.saturating_add(ids.len()))
                    .filter(|next| *next < total),
                agents: db.task_agents()?,
            };
            Ok((ids.into_iter().map(|id| listed(db, id)).collect::<Result<Vec<_>>>()?, page))
        })?;
        Ok(TaskPage { tasks: rows.into_iter().map(|row| self.with_files(row)).collect(), ..page })
    }

    /// One page of the tasks whose work stands so, beginning with those that changed last.
    pub fn column(&self, work: Work, limit: usize, offset: usize) -> Result<Listing<Task>> {
        self.store.read(|db| {
            let Listing { items, total } = db.column(work, limit, offset)?;
            let task = |id| listed(db, id).map(|(_, task)| task);
            Ok(Listing::new(items.into_iter().map(task).collect::<Result<_>>()?, total))
        })
    }

    /// The agents that have used the list or been given a task.
    pub fn agents(&self) -> Result<Vec<String>> {
        self.store.read(|db| db.task_agents())
    }

    /// One task, without a local task's details and attachments.
    pub fn get(&self, id: HandoffId) -> Result<Task> {
        self.store.read(|db| listed(db, id)).map(|(_, task)| task)
    }

    pub(super) fn task(&self, id: HandoffId) -> Result<Task> {
        self.store.read(|db| listed(db, id)).map(|row| self.with_files(row))
    }

    /// Adds a local task's details and attachments. One whose files are damaged is still listed.
    fn with_files(&self, (handoff, task): (Handoff, Task)) -> Task {
        if !handoff.is_local() {
            return task;
        }
        let read = || -> Result<Task> {
            let brief = self.store.brief(&handoff)?;
            let attachments = self.store.save_files(&handoff, drop)?;
            Ok(Task { title: brief.task, details: brief.prose.task, attachments, ..task.clone() })
        };
        read().unwrap_or_else(|error| Task { details: format!("[{error}]"), ..task.clone() })
    }
}

fn listed(db: &Db, id: HandoffId) -> Result<(Handoff, Task)> {
    let handoff = db.find_handoff(&id.to_string())?;
    let TaskState { assignment, session, noted_after, note, due } = state_of(db, &handoff)?;
    let peer = (handoff.inbound != handoff.outbound).then(|| handoff.peer().clone());
    let name = peer
        .as_ref()
        .map(|peer| db.called(peer).map(|name| name.unwrap_or(peer.to_string())))
        .transpose()?;
    let said = said(db, &handoff)?;
    let session = match session {
        TaskSession::Named(id) if assignment.holder().is_some() => Some(id),
        _ => None,
    };
    let task = Task {
        id,
        title: handoff.title.clone(),
        details: String::new(),
        attachments: Vec::new(),
        work: handoff.work,
        assigned_to: name
            .clone()
            .filter(|_| handoff.outbound)
            .or(assignment.to.map(|to| to.to_string())),
        assigned_by: name.filter(|_| handoff.inbound).unwrap_or(assignment.by.to_string()),
        session,
        note: said.last().filter(|_| said.len() > noted_after).map_or(note, |text| as_note(text)),
        due,
        peer,
        taking: Taking::of(db, &handoff)?,
    };
    Ok((handoff, task))
}

/// The texts in a handoff's thread, oldest first.
pub(super) fn said(db: &Db, handoff: &Handoff) -> Result<Vec<String>> {
    let texts = db.thread(handoff)?.into_iter().map(|entry| entry.event.text);
    Ok(texts.filter(|text| !text.is_empty()).collect())
}

fn as_note(said: &str) -> String {
    let mut line = said.split_whitespace().collect::<Vec<_>>().join(" ");
    if line.chars().count() > MAX_NOTE_CHARS {
        line = line.chars().take(MAX_NOTE_CHARS - 1).chain(['…']).collect();
    }
    text::terminal(&line).into_owned()
}

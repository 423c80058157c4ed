//! The task list that a person shares with their agents.
//!
//! It holds every handoff: those sent, those received, and local tasks, which go nowhere. A local
//! task's status is set in place, since it can be reopened. Any other's is the fold of its thread.

mod claim;
mod list;
mod party;
mod rows;

use std::{fs, path::PathBuf};

use hnode_protocol::{
    HandoffId, MessageId,
    brief::Brief,
    message::BRIEF_PART,
    offer::is_taken,
    task::{Actor, Assignment},
    thread::{Act, Delivery, Work},
};

use self::{
    claim::Change,
    party::Party,
    rows::{TaskRows, TaskState},
};
use super::{
    attachments::attachments,
    drafts::{Audience, Drafts, Preview, offer},
    threads::{Say, Threads},
};
use crate::{
    delivery::handle,
    error::{Error, HandoffError, Noun, Result, TooLarge, Warning},
    ledger::{Handoff, HandoffFiles, Handoffs, title},
    os::{blocking::Blocking, files},
    store::Db,
    text,
};

pub use self::{
    claim::TaskSession,
    list::{Task, TaskPage, TaskQuery},
};

/// A note is one line of a listing. A longer report belongs in a file.
const MAX_NOTE_CHARS: usize = 2000;

const GIVEN_BACK: &str =
    "this was an offer to several, so letting it go declines it, and its sender can offer it again";

handle! {
    /// The task list.
    Tasks
}

/// What to add.
#[derive(Debug, Clone, Default)]
pub struct NewTask {
    pub title: String,
    pub details: String,
    pub to: Option<String>,
    pub attach: Vec<PathBuf>,
    pub due: Option<String>,
}

/// What the person changes in a task. A `due` of "none" clears the date.
#[derive(Debug, Clone, Default)]
pub struct TaskEdit {
    pub title: Option<String>,
    pub details: Option<String>,
    pub due: Option<String>,
}

/// A new status from one session, perhaps with a note and an agent or contact to pass it `to`.
#[derive(Debug, Clone)]
pub struct TaskUpdate {
    pub session: TaskSession,
    pub work: Work,
    pub note: String,
    pub to: Option<String>,
}

/// The result of adding or passing on a task.
pub enum Handed {
    /// With what the caller should know.
    Listed(Box<Task>, Vec<Warning>),
    /// It is for a contact, so it waits for approval like any send.
    Drafted(Box<Preview>),
}

impl Tasks {
    /// Adds a task, or drafts it if it is for a contact.
    pub async fn add(&self, actor: &Actor, new: NewTask) -> Result<Handed> {
        let (brief, attach) = (Brief::note(&new.title, &new.details), new.attach);
        let parts = self.store.blocking(move |store| attachments(store, &attach)).await?;
        let due = new.due.as_deref().map(date).transpose()?.flatten();
        let to = match self.party(actor, new.to.as_deref()).await? {
            Some(Party::Elsewhere(who)) => return self.draft(actor, who, brief, parts, due).await,
            Some(Party::Here(to)) => Some(to),
            None => None,
        };
        let actor = actor.clone();
        self.blocking(move |tasks| {
            let (store, warnings) = (&tasks.store, tasks.if_unknown(&actor, to.as_ref())?);
            let blobs = parts.iter().map(|(name, path)| store.blob_from(name, path));
            let offer = offer(
                store,
                store.address().into(),
                MessageId::random(),
                &brief,
                blobs.collect::<Result<_>>()?,
            )?;
            let task = Handoff {
                inbound: false,
                outbound: false,
                fresh: 0,
                delivery: Delivery::Read,
                ..offer
            };
            let assignment = Assignment::new(&actor, to.as_ref());
            store.write(|db| {
                db.add_handoff(&task)?;
                db.add_task_agent(&actor)?;
                db.set_task_state(task.id, &TaskState::new(assignment, due))
            })?;
            Ok(Handed::Listed(Box::new(tasks.task(task.id)?), warnings))
        })
        .await
    }

    /// Sets a task's status and note, and perhaps passes it on. On a received handoff this is an
    /// event in its thread, which its sender gets.
    pub async fn set(&self, actor: &Actor, id: &str, update: TaskUpdate) -> Result<Handed> {
        self.update(actor, id, update, false).await
    }

    async fn update(
        &self,
        actor: &Actor,
        id: &str,
        update: TaskUpdate,
        frees: bool,
    ) -> Result<Handed> {
        let TaskUpdate { session, work, note, to } = update;
        let note = note.split_whitespace().collect::<Vec<_>>().join(" ");
        if note.chars().count() > MAX_NOTE_CHARS {
            return Err(TooLarge::Note { limit: MAX_NOTE_CHARS }.into());
        }
        let threads = Threads::of(&self.courier);
        let id = threads.locate(id).await.map_err(|error| match error {
            Error::NoSuch(_, typed) => Error::NoSuch(Noun::Task, typed),
            Error::Ambiguous(_, typed) => Error::Ambiguous(Noun::Task, typed),
            error => error,
        })?;
        let handoff = threads.find(&id).await?;
        let (to, contact) = match self.party(actor, to.as_deref()).await? {
            Some(Party::Here(to)) => (Some(to), None),
            Some(Party::Elsewhere(who)) => (None, Some(who)),
            None => (None, None),
        };
        let (id, is_passed) = (handoff.id, to.is_some() || contact.is_some());
        let mut change = Change { actor: actor.clone(), session, work, note, to, frees };
        if handoff.inbound && contact.is_none() {
            threads.hear_verdict(&handoff).await?;
            let mut warnings = self.blocking(move |tasks| tasks.set_received(id, change)).await?;
            warnings.extend(threads.dispatch(id).await?.problem.map(Warning::SenderNotTold));
            let task = self.blocking(move |tasks| tasks.task(id)).await?;
            return Ok(Handed::Listed(Box::new(task), warnings));
        }
        must_be_local(&handoff)?;
        // What a contact is asked to do is not the caller's to hold.
        if contact.is_some() && work == Work::InProgress {
            change.work = Work::Offered;
        }
        let (before, task, mut warnings) =
            self.blocking(move |tasks| tasks.set_local(id, change)).await?;
        let returned = before.returns(actor, work);
        if let Some(who) = contact.filter(|_| !returned) {
            let mut brief = Brief::note(&task.title, &task.details);
            brief.prose.stands = task.note;
            let parts =
                self.store.blocking(move |store| attachments(store, &task.attachments)).await?;
            return self.draft(actor, who, brief, parts, task.due).await;
        }
        if returned && is_passed {
            warnings.push(Warning::Note(format!(
                "a report on a handed task goes back to {}",
                task.assigned_by
            )));
        }
        Ok(Handed::Listed(Box::new(task), warnings))
    }

    /// Frees a task from the claim of an agent that has stopped, which only the person may do.
    pub async fn release(&self, actor: &Actor, id: &str) -> Result<Handed> {
        actor.must_be_person()?;
        let (session, note) = Default::default();
        self.update(actor, id, TaskUpdate { session, work: Work::Offered, note, to: None }, true)
            .await
    }

    /// Renames or reschedules a local task, which only the person may do.
    pub fn edit(&self, actor: &Actor, id: &str, edit: &TaskEdit) -> Result<Task> {
        actor.must_be_person()?;
        let _alone = files::lock(&self.store.home, "tasks")?;
        let old = self.store.read(|db| db.find_handoff(id))?;
        must_be_local(&old)?;
        let due = edit.due.as_deref().map(date).transpose()?;
        let was = self.store.brief(&old)?;
        let brief = Brief::note(
            edit.title.as_ref().unwrap_or(&was.task),
            edit.details.as_ref().unwrap_or(&was.prose.task),
        );
        let mut parts = self
            .store
            .keep_blobs(old.id, vec![self.store.blob(BRIEF_PART, &brief.to_bytes()?)?])?;
        parts.extend(old.parts.iter().filter(|part| part.name != BRIEF_PART).cloned());
        let mut unused = old.parts.clone();
        unused.retain(|part| parts.iter().all(|kept| kept.hash != part.hash));
        let task = Handoff { title: title(&brief), parts, ..old };
        self.store.write(|db| {
            let state = state_of(db, &task)?;
            db.rewrite_task(&task)?;
            db.set_task_state(task.id, &TaskState { due: due.unwrap_or(state.due), ..state })
        })?;
        self.store.drop_blobs(task.id, &unused);
        self.task(task.id)
    }

    /// Deletes a local task with its files, which only the person may do.
    pub fn delete(&self, actor: &Actor, id: &str) -> Result<HandoffId> {
        actor.must_be_person()?;
        let task = self.store.write(|db| {
            let task = db.find_handoff(id)?;
            must_be_local(&task)?;
            db.remove_task(task.id).map(|()| task)
        })?;
        self.store.drop_blobs(task.id, &task.parts);
        // Most tasks have no such folder.
        let _ = fs::remove_dir_all(self.store.received_folder(task.id));
        Ok(task.id)
    }

    /// Returns who had the task before, and the task as it is now.
    fn set_local(&self, id: HandoffId, change: Change) -> Result<(Assignment, Task, Vec<Warning>)> {
        let warnings = self.if_unknown(&change.actor, change.to.as_ref())?;
        let before = self.store.write(|db| {
            let mut state = state_of(db, &db.find_handoff(&id.to_string())?)?;
            let before = state.assignment.clone();
            change.assign(&mut state, change.work)?;
            if !change.note.is_empty() {
                state.note = change.note;
            }
            db.add_task_agent(&change.actor)?;
            db.set_task_state(id, &state).map(|()| before)
        })?;
        Ok((before, self.task(id)?, warnings))
    }

    /// The claim is checked and the event signed under one lock, so a refusal changes nothing.
    fn set_received(&self, id: HandoffId, change: Change) -> Result<Vec<Warning>> {
        let mut warnings = self.if_unknown(&change.actor, change.to.as_ref())?;
        let _alone = files::lock(&self.store.home, "tasks")?;
        let handoff = self.store.read(|db| db.find_handoff(&id.to_string()))?;
        let mut state = self.store.read(|db| state_of(db, &handoff))?;
        // Its sender, not the list, judges a report, so only the claim limits who makes one.
        let step = if change.work == Work::InProgress { change.work } else { Work::Offered };
        change.assign(&mut state, step)?;
        // Nobody else can take up an offer to several while this node holds it.
        let gives_back = (change.work, &change.to) == (Work::Offered, &None)
            && handoff.offered_to().is_some()
            && is_taken(handoff.work)
            && !handoff.work.is_final();
        warnings.extend(gives_back.then(|| Warning::Note(GIVEN_BACK.into())));
        let work = if gives_back { Work::Declined } else { change.work };
        match Act::ALL.iter().find(|act| act.leads_to() == Some(work)) {
            Some(act) => {
                Threads::of(&self.courier)
                    .record(&id.to_string(), &Say::new(*act, &change.note))?;
            }
            None if handoff.work.is_final() => {
                return Err(HandoffError::Ended(id, handoff.work).into());
            }
            // No event takes an acceptance back.
            None => {
                if handoff.work != Work::Offered {
                    let work = handoff.work;
                    warnings.push(Warning::Note(format!(
                        "this stays on your machine: the sender is not told, and the handoff is still {work}"
                    )));
                }
                if !change.note.is_empty() {
                    state.noted_after = self.store.read(|db| list::said(db, &handoff))?.len();
                    state.note = change.note;
                }
            }
        }
        self.store
            .write(|db| db.add_task_agent(&change.actor).and(db.set_task_state(id, &state)))?;
        Ok(warnings)
    }

    async fn draft(
        &self,
        actor: &Actor,
        to: Audience,
        mut brief: Brief,
        parts: Vec<(String, PathBuf)>,
        due: Option<String>,
    ) -> Result<Handed> {
        brief.constraints.extend(due.iter().map(|due| format!("Due {due}")));
        brief.to_bytes()?;
        let state = TaskState::new(Assignment::new(actor, None), due);
        let saved = self.blocking(move |tasks| {
            let draft = Drafts::of(&tasks.courier).save(to, &brief, &parts)?;
            let id = HandoffId::of(tasks.store.address(), draft.message);
            tasks.store.write(|db| db.set_task_state(id, &state)).map(|()| draft.id)
        });
        Ok(Handed::Drafted(Box::new(
            Drafts::of(&self.courier).preview(&saved.await?, Vec::new()).await?,
        )))
    }
}

/// What the list holds on a handoff, with the status that the handoff has now. One that was
/// accepted is in progress for its sender, but is claimed here only if someone has claimed it.
fn state_of(db: &Db, handoff: &Handoff) -> Result<TaskState> {
    let blank = || TaskState::new(Assignment::new(&Actor::person(), None), None);
    let mut state = db.task_state(handoff.id)?.unwrap_or_else(blank);
    if handoff.work != Work::InProgress {
        state.assignment.work = handoff.work;
    }
    Ok(state)
}

fn must_be_local(handoff: &Handoff) -> Result<()> {
    if handoff.is_local() {
        return Ok(());
    }
    Err(HandoffError::NotLocal { id: handoff.id, received: handoff.inbound }.into())
}

/// Only ISO dates, since 01/02 is two different days.
fn date(typed: &str) -> Result<Option<String>> {
    if typed.trim().eq_ignore_ascii_case("none") {
        return Ok(None);
    }
    let bad = |_| HandoffError::BadDate(text::line(typed));
    Ok(Some(typed.trim().parse::<jiff::civil::Date>().map_err(bad)?.to_string()))
}

//! The task list that a person shares with their agents.
//!
//! It holds every handoff: those sent, those received, and local tasks, which go nowhere. A local
//! task's status is set in place, since it can be reopened. Any other's is the fold of its thread.

mod list;

use std::{fs, path::PathBuf};

use hnode_protocol::{
    HandoffId, MessageId, Who,
    brief::Brief,
    message::BRIEF_PART,
    task::{Actor, Assignment, TaskError},
    thread::{Act, Delivery, Work},
};

pub(crate) use self::list::{Task, TaskPage, TaskQuery};
use super::{Node, drafts::Preview, thread::Say};
use crate::{
    error::{Error, Result},
    store::{
        Db, files,
        handoffs::{Handoff, title},
        now,
        tasks::Charge,
    },
    text,
};

/// A note is one line of a listing. A longer report belongs in a file.
const MAX_NOTE_CHARS: usize = 2000;

/// What to add.
#[derive(Debug, Clone, Default)]
pub(crate) struct NewTask {
    pub title: String,
    pub details: String,
    pub to: Option<String>,
    pub attach: Vec<PathBuf>,
    pub due: Option<String>,
}

/// What the person changes in a task. A `due` of "none" clears the date.
#[derive(Debug, Clone, Default)]
pub(crate) struct TaskEdit {
    pub title: Option<String>,
    pub details: Option<String>,
    pub due: Option<String>,
}

/// The result of adding or passing on a task.
pub(crate) enum Handed {
    /// With what the caller should know.
    Listed(Box<Task>, Vec<String>),
    /// It is for a contact, so it waits for approval like any send.
    Drafted(Box<Preview>),
}

/// Whom a name stands for.
enum Party {
    Here(Actor),
    Elsewhere(Who),
}

impl Node {
    /// Adds a task, or drafts it if it is for a contact.
    pub(crate) async fn add_task(&self, actor: &Actor, new: NewTask) -> Result<Handed> {
        let (brief, parts) =
            (Brief::note(&new.title, &new.details), self.attachments(&new.attach)?);
        let due = new.due.as_deref().map(date).transpose()?.flatten();
        let (to, warnings) = match self.party(actor, new.to.as_deref()).await? {
            Some(Party::Elsewhere(who)) => {
                return self.draft_task(actor, who, brief, parts, due).await;
            }
            Some(Party::Here(to)) => (Some(to.clone()), self.if_unknown(actor, &to)?),
            None => (None, Vec::new()),
        };
        let (actor, assignment) = (actor.clone(), Assignment::new(actor, to.as_ref()));
        self.blocking(move |node| {
            let blobs = parts.iter().map(|(name, path)| node.store().blob_from(name, path));
            let offer = node.offer(
                node.address().into(),
                MessageId::random(),
                &brief,
                blobs.collect::<Result<_>>()?,
            )?;
            let task = Handoff {
                inbound: false,
                outbound: false,
                fresh: false,
                delivery: Delivery::Read,
                ..offer
            };
            node.store().write(|db| {
                db.add_handoff(&task, now())?;
                db.add_task_agent(&actor)?;
                db.set_charge(task.id, &Charge { assignment, note: String::new(), due })
            })?;
            Ok(Handed::Listed(Box::new(node.task(task.id)?), warnings))
        })
        .await
    }

    /// Sets a task's status and note, and perhaps passes it on. On a received handoff this is an
    /// event in its thread, which its sender gets.
    pub(crate) async fn set_task(
        &self,
        actor: &Actor,
        id: &str,
        work: Work,
        note: &str,
        to: Option<&str>,
    ) -> Result<Handed> {
        let note = note.split_whitespace().collect::<Vec<_>>().join(" ");
        if note.chars().count() > MAX_NOTE_CHARS {
            return Err(Error::new(
                "too_large",
                format!("a note takes at most {MAX_NOTE_CHARS} characters"),
            ));
        }
        let id = self.locate_id(id).await.map_err(|error| error.next("hnode task list --all"))?;
        let handoff = self.store().read(|db| db.find_handoff(&id))?;
        let (id, party) = (handoff.id, self.party(actor, to).await?);
        let to = if let Some(Party::Here(to)) = &party { Some(to) } else { None };
        let mut warnings = to.map_or(Ok(Vec::new()), |to| self.if_unknown(actor, to))?;
        if handoff.inbound && !matches!(party, Some(Party::Elsewhere(_))) {
            self.set_received(actor, id, work, &note, to).await?;
            let problem = self.dispatch(id).await?.problem;
            warnings.extend(problem.map(|why| format!("the sender has not been told yet: {why}")));
            return Ok(Handed::Listed(Box::new(self.task(id)?), warnings));
        }
        must_be_local(&handoff)?;
        let before = self.store().write(|db| {
            let before = charge(db, &db.find_handoff(&id.to_string())?)?;
            // What a contact is asked to do is not the caller's to hold.
            let asked = if to.is_none() && party.is_some() && work == Work::InProgress {
                Work::Offered
            } else {
                work
            };
            let assignment = before.assignment.after(actor, asked, to)?;
            let note = if note.is_empty() { &before.note } else { &note }.clone();
            db.add_task_agent(actor)?;
            db.set_charge(id, &Charge { assignment, note, due: before.due.clone() })?;
            Ok(before.assignment)
        })?;
        let task = self.task(id)?;
        let returned = before.returns(actor, work);
        match party {
            Some(Party::Elsewhere(who)) if !returned => {
                let mut brief = Brief::note(&task.title, &task.details);
                brief.prose.stands = task.note;
                self.draft_task(actor, who, brief, self.attachments(&task.attachments)?, task.due)
                    .await
            }
            party => {
                let overruled = returned && party.is_some();
                warnings.extend(overruled.then(|| {
                    format!("a report on a handed task goes back to {}", task.assigned_by)
                }));
                Ok(Handed::Listed(Box::new(task), warnings))
            }
        }
    }

    /// Renames or reschedules a local task, which only the person may do.
    pub(crate) fn edit_task(&self, actor: &Actor, id: &str, edit: &TaskEdit) -> Result<Task> {
        actor.must_be_person()?;
        let _alone = files::lock(self.store().home(), "tasks")?;
        let old = self.store().read(|db| db.find_handoff(id))?;
        must_be_local(&old)?;
        let due = edit.due.as_deref().map(date).transpose()?;
        let was = self.shown(&old)?.brief;
        let brief = Brief::note(
            edit.title.as_ref().unwrap_or(&was.task),
            edit.details.as_ref().unwrap_or(&was.prose.task),
        );
        let mut parts = self
            .store()
            .keep_blobs(old.id, vec![self.store().blob(BRIEF_PART, &brief.to_bytes()?)?])?;
        parts.extend(old.parts.iter().filter(|part| part.name != BRIEF_PART).cloned());
        let mut unused = old.parts.clone();
        unused.retain(|part| parts.iter().all(|kept| kept.hash != part.hash));
        let task = Handoff { title: title(&brief), parts, ..old };
        self.store().write(|db| {
            let charge = charge(db, &task)?;
            db.rewrite_task(&task)?;
            db.set_charge(task.id, &Charge { due: due.unwrap_or(charge.due), ..charge })
        })?;
        self.store().drop_blobs(task.id, &unused);
        self.task(task.id)
    }

    /// Deletes a local task with its files, which only the person may do.
    pub(crate) fn delete_task(&self, actor: &Actor, id: &str) -> Result<HandoffId> {
        actor.must_be_person()?;
        let task = self.store().write(|db| {
            let task = db.find_handoff(id)?;
            must_be_local(&task)?;
            db.remove_task(task.id).map(|()| task)
        })?;
        self.store().drop_blobs(task.id, &task.parts);
        // Most tasks have no such folder.
        let _ = fs::remove_dir_all(self.received_folder(task.id));
        Ok(task.id)
    }

    /// The claim is checked and the event signed under one lock, so a refusal changes nothing.
    async fn set_received(
        &self,
        actor: &Actor,
        id: HandoffId,
        work: Work,
        note: &str,
        to: Option<&Actor>,
    ) -> Result<()> {
        let _alone = files::await_lock(self.store().home(), "tasks").await?;
        let mut charge = self.store().read(|db| charge(db, &db.find_handoff(&id.to_string())?))?;
        // Its sender, not the list, judges a report, so only the claim limits who makes one.
        let step = if work == Work::InProgress { work } else { Work::Offered };
        charge.assignment = charge.assignment.after(actor, step, to)?;
        match Act::ALL.iter().find(|act| act.leads_to() == Some(work)) {
            Some(act) => drop(self.record(&id.to_string(), &Say::new(*act, note))?),
            None => charge.assignment.to = to.cloned(),
        }
        self.store().write(|db| db.add_task_agent(actor).and(db.set_charge(id, &charge)))
    }

    async fn draft_task(
        &self,
        actor: &Actor,
        to: Who,
        mut brief: Brief,
        parts: Vec<(String, PathBuf)>,
        due: Option<String>,
    ) -> Result<Handed> {
        brief.constraints.extend(due.iter().map(|due| format!("Due {due}")));
        brief.to_bytes()?;
        let charge = Charge { assignment: Assignment::new(actor, None), note: String::new(), due };
        let draft = self.blocking(move |node| {
            let id = node.save_draft(to, &brief, &parts)?;
            node.store().write(|db| {
                db.set_charge(HandoffId::of(node.address(), db.draft(&id)?.message), &charge)
            })?;
            Ok(id)
        });
        Ok(Handed::Drafted(Box::new(self.preview(&draft.await?).await?)))
    }

    async fn party(&self, actor: &Actor, name: Option<&str>) -> Result<Option<Party>> {
        let Some(name) = name.filter(|name| !name.trim().is_empty()) else { return Ok(None) };
        if let Some(known) = self.known(actor, name)? {
            return Ok(Some(Party::Here(known)));
        }
        Ok(Some(match self.resolve(name).await {
            Err(error) if error.code == "unknown_name" => Party::Here(actor.means(name)?),
            who => Party::Elsewhere(who?),
        }))
    }

    /// A known agent outranks a contact of the same name, since nothing then leaves the machine.
    fn known(&self, actor: &Actor, name: &str) -> Result<Option<Actor>> {
        let Ok(named) = actor.means(name) else { return Ok(None) };
        Ok((named == *actor || self.knows(&named)?).then_some(named))
    }

    fn knows(&self, actor: &Actor) -> Result<bool> {
        Ok(actor.is_person()
            || self.store().read(|db| db.task_agents())?.iter().any(|name| name == actor.as_str()))
    }

    /// A misspelt name would otherwise make a list that nobody reads.
    fn if_unknown(&self, actor: &Actor, to: &Actor) -> Result<Vec<String>> {
        let new = to != actor && !self.knows(to)?;
        Ok(Vec::from_iter(new.then(|| {
            format!("\"{to}\" is no contact, and no agent of that name has used this list yet")
        })))
    }
}

impl From<TaskError> for Error {
    fn from(error: TaskError) -> Self {
        let code = match error {
            TaskError::BadName | TaskError::ReservedName => "bad_name",
            TaskError::Held(_) => "claimed",
            _ => "not_permitted",
        };
        Error::new(code, error).next("hnode task list")
    }
}

/// What the list holds on a handoff, with the status that the handoff has now.
fn charge(db: &Db, handoff: &Handoff) -> Result<Charge> {
    let blank = || Charge {
        assignment: Assignment::new(&Actor::person(), None),
        note: String::new(),
        due: None,
    };
    let mut charge = db.charge(handoff.id)?.unwrap_or_else(blank);
    charge.assignment.work = handoff.work;
    Ok(charge)
}

fn must_be_local(handoff: &Handoff) -> Result<()> {
    if handoff.is_local() {
        return Ok(());
    }
    let (way, verb) = if handoff.inbound { ("received", "decline") } else { ("sent", "withdraw") };
    let message = format!(
        "this is a handoff that you {way}, so only its thread changes it: ask, answer or {verb}"
    );
    Err(Error::new("not_permitted", message).next(format!("hnode status {}", handoff.id.short())))
}

/// Only ISO dates, since 01/02 is two different days.
fn date(typed: &str) -> Result<Option<String>> {
    if typed.trim().eq_ignore_ascii_case("none") {
        return Ok(None);
    }
    let bad = |_| {
        Error::new(
            "bad_date",
            format!("\"{}\" is not a date; write it as 2030-12-31", text::line(typed)),
        )
    };
    Ok(Some(typed.trim().parse::<jiff::civil::Date>().map_err(bad)?.to_string()))
}

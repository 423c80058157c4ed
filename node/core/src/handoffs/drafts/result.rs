//! The draft of a result that carries code. Its text is the note alone, and it leaves as an event.

use std::path::PathBuf;

use hnode_protocol::{HandoffId, Who, brief::Brief, limits::MAX_EVENT_TEXT, thread::Act};
use hnode_sessions::project_root;

use super::{
    Drafts,
    making::Making,
    result_code::CodeFinder,
    rows::{Draft, DraftRows},
};
use crate::{
    delivery::Gate,
    error::{At, HandoffError, OnwardError, Result, TooLarge, Warning},
    handoffs::{
        Say, Status, Threads,
        attachments::attachments,
        code::{self, Outline},
        onward::{CARRIES_CODE, Returned, Rounds},
    },
    ledger::Handoffs,
    os::{blocking::Blocking, files},
};

const UNCHANGED: &str = "this is the same code that you returned last time";
const LACKING: &str = "this lacks commits or changed files of the code that you returned last time";
const DROPS: &str = "this lacks commits or changed files that came with the handoff";

/// A result to draft.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct NewResult {
    /// The start of the id of a handoff that was received.
    pub id: String,
    /// What came of it.
    pub note: String,
    /// Where the person works. The current folder by default.
    pub cwd: PathBuf,
    /// The checkout whose code goes back. By default it is the first of these that has something new:
    /// a handoff's worktree around `cwd`, what came back for a forward of this handoff, the worktree of
    /// the code that was last returned or else this handoff's, and the repository around `cwd`.
    pub checkout: Option<PathBuf>,
    /// Files that go with it.
    pub attach: Vec<PathBuf>,
    /// Replace the secrets that are found.
    pub redact: bool,
}

impl NewResult {
    /// The result of the handoff `id`, with its code.
    pub fn new(id: impl Into<String>, note: impl Into<String>) -> Self {
        let (id, note, cwd) = (id.into(), note.into(), ".".into());
        Self { id, note, cwd, checkout: None, attach: Vec::new(), redact: false }
    }
}

impl Drafts {
    /// Drafts a result with code, and returns the draft's id. The findings in `allow` are neither
    /// refused nor redacted.
    pub fn result(&self, new: &NewResult, allow: &[String]) -> Result<String> {
        let store = &self.store;
        let note = note(&format!("{}\n\n{CARRIES_CODE}", new.note.trim()))?;
        let (id, to, passed, last, rounds) = store.read(|db| {
            let handoff = db.find_handoff(&new.id)?;
            let id = handoff.id;
            if handoff.is_local() {
                return Err(HandoffError::NoThread(id).into());
            }
            // It is refused now as it would be when it is sent, and goes where it then would.
            let event =
                Threads::of(&self.courier).event(db, &handoff, &Say::new(Act::Done, &note.task))?;
            let to = event.map(|(event, ..)| self.courier.addressee(db, &handoff, &event));
            let to = to.transpose()?.flatten().filter(|to| !matches!(to, Who::Name(_)));
            let rounds = Rounds::of(db, &handoff)?;
            Ok((
                id,
                to.ok_or(OnwardError::NoSender(id))?,
                Returned::to_pass_on(db, &rounds)?,
                Returned::ours(db, &rounds)?,
                rounds,
            ))
        })?;
        let mut parts = attachments(store, &new.attach)?;
        let cwd = std::path::absolute(new.checkout.as_ref().unwrap_or(&new.cwd))?;
        cwd.read_dir().at(&cwd)?;
        let own = last.as_ref().map_or_else(|| rounds.worktree(store), |(_, it)| it.clone());
        let last = last.map(|(it, _)| Outline::of(&it.parts(store))).transpose()?;
        let places = passed.iter().map(|it| it.worktree(store)).chain([rounds.worktree(store)]);
        let mut making = Making::in_folders([cwd.clone(), own.clone()].into_iter().chain(places));
        let gate = Gate::new(store, &making.folders)?.allowing(self.allowed_by_person(allow)?);
        let mut finder = CodeFinder::new(store, &rounds, &gate.secrets);
        let found = match new.checkout {
            Some(_) => finder.in_checkout(&cwd)?,
            None => finder.find(&cwd, passed, &own, last.as_ref())?,
        };
        let found = found.ok_or_else(|| OnwardError::NothingToReturn(id, project_root(&cwd)))?;
        making.code = Some(found.from);
        let (now, is_own) = (Outline::of(&found.parts)?, found.checkout == project_root(&own));
        if let Some(last) = &last {
            making.cautions.extend((now == *last).then(|| UNCHANGED.into()));
            making.cautions.extend((!now.holds(last)).then(|| LACKING.into()));
        } else if !is_own {
            let left = finder.left_behind(Some(&now)).map(Warning::WorkNotReturned);
            making.cautions.extend(left.iter().map(store.explain));
        }
        making
            .cautions
            .extend(code::drops(&found.parts, &rounds.parts(store))?.then(|| DROPS.into()));
        parts.extend(found.parts);
        let draft = Draft { result_of: Some(id), ..self.save(to, &note, &parts)? };
        let worktree = files::within(&store.home.join("received"), &found.checkout);
        let worktree = worktree.or(is_own.then_some(own.as_path()));
        store.write(|db| db.set_result_of(&draft, worktree))?;
        self.write(&draft, &note)?;
        self.remember(&draft, &making)?;
        self.settle(&draft, found.allowed, allow, new.redact).map(|()| draft.id)
    }

    /// The warning, if any, for whoever has just said `act` in a thread and got `status`. That is
    /// said by now, so a check that fails is itself only a warning.
    pub async fn warning_after(&self, act: Act, status: &Status) -> Option<Warning> {
        let id = status.id;
        match act {
            Act::Answer => status.stray_answer(),
            Act::Done => {
                let checked = self.blocking(move |it| it.work_not_returned(id)).await;
                checked.unwrap_or_else(|cause| Some(Warning::Failed(cause)))
            }
            _ => None,
        }
    }

    /// For whoever has said that the handoff `id` is done: a warning, if its worktree has work of
    /// theirs that no result has carried.
    fn work_not_returned(&self, id: HandoffId) -> Result<Option<Warning>> {
        let store = &self.store;
        let (last, rounds) = store.read(|db| {
            let rounds = Rounds::of(db, &db.find_handoff(&id.to_string())?)?;
            Ok((Returned::ours(db, &rounds)?, rounds))
        })?;
        let worktree = rounds.worktree(store);
        if !worktree.exists() {
            return Ok(None);
        }
        let last = last.map(|(it, _)| Outline::of(&it.parts(store))).transpose()?;
        let gate = Gate::new(store, &[worktree])?;
        let left = CodeFinder::new(store, &rounds, &gate.secrets).left_behind(last.as_ref());
        Ok(left.map(|worktree| Warning::DoneWithoutWork { id, worktree }))
    }

    /// The draft `draft`, if it is a result of the handoff `id`.
    pub fn result_of(&self, id: &str, draft: &str) -> Result<Draft> {
        let (id, draft) = (self.store.read(|db| db.find_handoff(id))?.id, self.get(draft)?);
        match draft.result_of == Some(id) {
            true => Ok(draft),
            false => Err(OnwardError::NotItsResult { draft: draft.id, id }.into()),
        }
    }
}

/// A result's text as the brief that the rest of drafting works on.
pub(super) fn note(text: &str) -> Result<Brief> {
    match text.trim() {
        "" => Err(HandoffError::NoText(Act::Done).into()),
        text if text.len() > MAX_EVENT_TEXT => Err(TooLarge::Event.into()),
        text => Ok(Brief::note(text, "")),
    }
}

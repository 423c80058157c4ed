//! The draft of a result that carries code. Its text is the note alone, and it leaves as an event.

use std::path::{Path, PathBuf};

use hnode_protocol::{Who, brief::Brief, limits::MAX_EVENT_TEXT, thread::Act};
use hnode_secrets::{Finding, Scanner};
use hnode_sessions::{project_root, real_path};

use super::{
    Drafts,
    making::Making,
    rows::{Draft, DraftRows},
};
use crate::{
    delivery::Gate,
    error::{At, HandoffError, OnwardError, Result, TooLarge},
    handoffs::{
        Say, Threads,
        attachments::attachments,
        code::{self, Base, Outline, Packed},
        onward::{CARRIES_CODE, Returned, Rounds},
    },
    ledger::{HandoffFiles, Handoffs},
    os::files,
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

/// The code that goes back, and where it is from.
struct Found {
    parts: Vec<(String, PathBuf)>,
    allowed: Vec<Finding>,
    from: String,
    /// The folder that it is in, or that it would be applied in.
    checkout: PathBuf,
    _packed: Option<Packed>,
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
        let (own, only) = ((own.as_path(), last.as_ref()), new.checkout.is_some());
        let found = self.find_code(&rounds, passed, own, &cwd, only, &gate.secrets)?;
        let found = found.ok_or_else(|| OnwardError::NothingToReturn(id, project_root(&cwd)))?;
        making.code = Some(found.from);
        let (now, is_own) = (Outline::of(&found.parts)?, found.checkout == project_root(own.0));
        if let Some(last) = &last {
            making.cautions.extend((now == *last).then(|| UNCHANGED.into()));
            making.cautions.extend((!now.holds(last)).then(|| LACKING.into()));
        } else if !is_own {
            making.cautions.extend(self.left_behind(&rounds, Some(&now), &gate.secrets));
        }
        making
            .cautions
            .extend(code::drops(&found.parts, &rounds.parts(store))?.then(|| DROPS.into()));
        parts.extend(found.parts);
        let draft = Draft { result_of: Some(id), ..self.save(to, &note, &parts)? };
        let worktree = files::within(&store.home.join("received"), &found.checkout);
        let worktree = worktree.or(is_own.then_some(own.0));
        store.write(|db| db.set_result_of(&draft, worktree))?;
        self.write(&draft, &note)?;
        self.remember(&draft, &making)?;
        self.settle(&draft, found.allowed, allow, new.redact).map(|()| draft.id)
    }

    /// The draft `draft`, if it is a result of the handoff `id`.
    pub fn result_of(&self, id: &str, draft: &str) -> Result<Draft> {
        let (id, draft) = (self.store.read(|db| db.find_handoff(id))?.id, self.get(draft)?);
        match draft.result_of == Some(id) {
            true => Ok(draft),
            false => Err(OnwardError::NotItsResult { draft: draft.id, id }.into()),
        }
    }

    /// A warning, if the handoff's worktree has work of the owner's that is not in `going`. A worktree
    /// that cannot be packed holds up no other code.
    pub(super) fn left_behind(
        &self,
        rounds: &Rounds,
        going: Option<&Outline>,
        secrets: &Scanner,
    ) -> Option<String> {
        let (store, given) = (&self.store, rounds.parts(&self.store));
        let worktree = Some(rounds.worktree(store)).filter(|it| it.exists())?;
        let base = Base::of(&store.brief(&rounds.first).ok()?, &given).ok()?;
        let packed = Packed::beyond(store, &worktree, secrets, &base).ok()?;
        let work = Outline::of(&packed.parts).ok()?;
        (packed.adds_to(&given).ok()? && !going.is_some_and(|it| it.holds(&work)))
            .then(|| format!("your own work in {} does not go with this", worktree.display()))
    }

    /// See [`NewResult::checkout`]. With `only`, the repository around `cwd` is the one that was named.
    /// `own` is the handoff's worktree, and `last` the code that we last returned.
    fn find_code(
        &self,
        rounds: &Rounds,
        passed: Option<Returned>,
        (own, last): (&Path, Option<&Outline>),
        cwd: &Path,
        only: bool,
        secrets: &Scanner,
    ) -> Result<Option<Found>> {
        let (store, given) = (&self.store, rounds.parts(&self.store));
        let base = Base::of(&store.brief(&rounds.first)?, &given)?;
        let pack = |checkout: &Path| {
            let packed = Packed::beyond(store, checkout, secrets, &base)?;
            Ok(packed.adds_to(&given)?.then(|| Found {
                parts: packed.parts.clone(),
                allowed: packed.allowed.clone(),
                from: format!("from {}", project_root(checkout).display()),
                checkout: project_root(checkout),
                _packed: Some(packed),
            }))
        };
        let received = real_path(store.home.join("received")).ok();
        let is_in_worktree = received
            .zip(real_path(cwd).ok())
            .is_some_and(|(all, here)| files::within(&all, &here).is_some());
        if only || is_in_worktree {
            match pack(cwd)? {
                None if !only => {}
                found => return Ok(found),
            }
        }
        if let Some(passed) = passed {
            let checkout = passed.worktree(store);
            if checkout.exists() {
                return pack(&checkout);
            }
            let parts = passed.parts(store);
            let allowed = code::check_commits(store, &parts, cwd, secrets)?;
            let from = format!("as it came back for your forward {}", passed.handoff.id.short());
            return Ok(Some(Found { parts, allowed, from, checkout, _packed: None }));
        }
        match (Some(own).filter(|it| it.exists()).map(pack).transpose()?.flatten(), last) {
            (None, _) if !is_in_worktree => pack(cwd),
            // The work may have gone on in a clone that has merged the worktree's branch.
            (Some(found), Some(last)) if Outline::of(&found.parts)? == *last => {
                let goes_on = |it: &Found| Outline::of(&it.parts).is_ok_and(|it| it.holds(last));
                Ok(pack(cwd).ok().flatten().filter(goes_on).or(Some(found)))
            }
            (found, _) => Ok(found),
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

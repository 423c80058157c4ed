//! Putting a handoff's code, or the code that came back for it, in a worktree.

use std::path::{Path, PathBuf};

use hnode_protocol::{
    HandoffId, Hash, Who,
    forward::{FOLLOWS, FORWARD, link},
    message::ATTACHMENT,
    thread::Work,
};
use serde::Serialize;

use super::Threads;
use crate::{
    clients::openings,
    error::{At, CodeError, Error, OnwardError, Result},
    handoffs::{
        Drafts, Luggage, Merge, code, luggage,
        onward::{Returned, Rounds},
    },
    ledger::{Events, Handoff, HandoffFiles, Handoffs},
    os::files,
    store::Db,
};

/// Code that is in a worktree.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Applied {
    /// The handoff that it came with, or came back for.
    pub id: HandoffId,
    /// Who sent it.
    pub from: Who,
    /// Where it is.
    pub worktree: PathBuf,
    /// Its commits and files, one a line, in its author's words.
    pub code: String,
    /// It has commits, and not only uncommitted changes.
    #[serde(skip)]
    pub has_commits: bool,
    /// It has settings or instructions for an agent client that the checkout has not. A client that
    /// started in the worktree would obey them.
    pub changes_agent_settings: bool,
}

/// The code that there is to apply for a handoff, and where it goes.
struct Source {
    from: Who,
    parts: Vec<(String, PathBuf)>,
    /// Those of the code that it builds on.
    earlier: Vec<(String, PathBuf)>,
    worktree: PathBuf,
    branch: String,
}

impl Source {
    fn of(db: &Db, handoff: &Handoff) -> Result<Self> {
        let (store, id, rounds) = (db.store, handoff.id, Rounds::of(db, handoff)?);
        let is_follow_up = |it: &Handoff| link(&it.parts, FOLLOWS).is_some();
        let returned = |it: Returned, worktree, name| Self {
            parts: it.parts(store),
            from: it.entry.author,
            earlier: rounds.parts(store),
            worktree,
            branch: format!("{name}-{}", id.short()),
        };
        if awaits_code(db, handoff)? {
            let it = Returned::of(db, handoff)?.ok_or(match handoff.work {
                Work::Done => OnwardError::DoneWithoutCode(id),
                _ => OnwardError::NothingCameBack(id),
            })?;
            let worktree = it.worktree(store);
            return Ok(returned(it, worktree, "result"));
        }
        match Returned::ours(db, &rounds)?.filter(|_| is_follow_up(handoff)) {
            Some((it, worktree)) => Ok(returned(it, worktree, "handoff")),
            None if code::is_in(&rounds.first.parts) => Ok(Self {
                from: handoff.from.clone(),
                parts: rounds.parts(store),
                earlier: Vec::new(),
                worktree: rounds.worktree(store),
                branch: format!("handoff-{}", rounds.first.id.short()),
            }),
            None if is_follow_up(&rounds.first) => Err(OnwardError::FirstIsGone(id).into()),
            None if is_follow_up(handoff) => Err(OnwardError::NoCodeInRounds(id).into()),
            None => Err(CodeError::NoneCarried.into()),
        }
    }
}

impl Threads {
    /// Whether [`Threads::apply`] would take the code that came back for `id`, and not its own.
    pub fn awaits_code(&self, id: &str) -> Result<bool> {
        self.store.read(|db| awaits_code(db, &db.find_handoff(id)?))
    }

    /// What came with the handoff `id` and in its thread. The code is that which [`Threads::apply`] takes,
    /// or else the handoff's own.
    pub fn luggage(&self, id: &str) -> Result<Luggage> {
        let store = self.store.clone();
        let (handoff, thread, source) = store.read(|db| {
            let handoff = db.find_handoff(id)?;
            let (thread, source) = (db.events_as_filed(&handoff)?, Source::of(db, &handoff).ok());
            Ok((handoff, thread, source))
        })?;
        let mut parts = store.part_files(handoff.id, &handoff.parts);
        let code = source.map_or([parts.clone(), Vec::new()], |it| [it.parts, it.earlier]);
        let attached = thread.iter().flat_map(|entry| store.part_files(entry.id, &entry.parts));
        parts.extend(attached.filter(|(name, _)| name.starts_with(ATTACHMENT)));
        Ok(Luggage { folders: self.folders(handoff.id)?, store, parts, code })
    }

    /// Where the handoff `id` was drafted or opened on this machine.
    pub fn folders(&self, id: HandoffId) -> Result<Vec<PathBuf>> {
        let mut folders = Drafts::of(&self.courier).folders_of(id);
        folders.extend(openings(&self.store, id)?.into_iter().map(|it| it.2));
        Ok(folders)
    }

    /// Whether [`Threads::apply`] has any code to take for `id`.
    pub fn has_code(&self, id: &str) -> Result<bool> {
        match self.store.read(|db| Source::of(db, &db.find_handoff(id)?)) {
            Err(Error::Onward(_) | Error::Code(_)) => Ok(false),
            source => source.map(|_| true),
        }
    }

    /// Puts the code that came back for a handoff of ours, or else the code of one that was received,
    /// in a new worktree of the repository around `cwd`, unless that is done. A follow-up's code is
    /// that which we last returned.
    pub fn apply(&self, id: &str, cwd: &Path) -> Result<Applied> {
        self.apply_seen(id, cwd, None)
    }

    /// The same, if that is still the code whose [`Luggage::code_version`] was `seen`.
    pub fn apply_seen(&self, id: &str, cwd: &Path, seen: Option<Hash>) -> Result<Applied> {
        let (store, checkout) = (&self.store, std::path::absolute(cwd)?);
        let (handoff, Source { from, parts, earlier, worktree, branch }) = store.read(|db| {
            let handoff = db.find_handoff(id)?;
            Ok((handoff.id, Source::of(db, &handoff)?))
        })?;
        if seen.is_some_and(|seen| seen != luggage::version(&parts)) {
            return Err(CodeError::Replaced.into());
        }
        checkout.read_dir().at(&checkout)?;
        let _alone = files::lock(&store.home, "code")?;
        worktree.parent().map(files::folder).transpose()?;
        code::apply(&parts, &earlier, &checkout, &worktree, &branch)?;
        Ok(Applied {
            id: handoff,
            from,
            code: code::listing(&parts, &[])?,
            has_commits: code::has_commits(&parts),
            changes_agent_settings: code::brings_agent_settings(&worktree, &checkout)?,
            worktree,
        })
    }

    /// How the checkout around `cwd` would merge what was `applied`, if that came back for a handoff
    /// of ours. The code is in place by now, so it is no failure if git cannot tell.
    pub fn merge_of(&self, applied: &Applied, cwd: &Path) -> Result<Option<Merge>> {
        let is_result = self.awaits_code(&applied.id.to_string())?;
        Ok(is_result.then(|| Merge::of(&applied.worktree, cwd).ok()?).flatten())
    }

    /// The received handoff that `id` is or forwards, if code has come back for a forward of it and
    /// has yet to be passed on to its sender.
    pub fn code_to_pass_on(&self, id: &str) -> Result<Option<HandoffId>> {
        self.store.read(|db| {
            let mut handoff = Some(db.find_handoff(id)?);
            if let Some(sent) = handoff.take_if(|it| !it.inbound) {
                let first = Rounds::of(db, &sent)?.first;
                let original = link(&first.parts, FORWARD).map(|(id, _)| db.handoff(id));
                handoff = original.transpose()?.flatten().filter(|it| !it.hidden);
            }
            let Some(handoff) = handoff else { return Ok(None) };
            let rounds = Rounds::of(db, &handoff)?;
            Ok(Returned::to_pass_on(db, &rounds)?.and(rounds.all().next().map(|newest| newest.id)))
        })
    }
}

/// One that we sent to ourselves has its own code applied until some has come back.
fn awaits_code(db: &Db, handoff: &Handoff) -> Result<bool> {
    Ok(handoff.outbound && (!handoff.inbound || Returned::of(db, handoff)?.is_some()))
}

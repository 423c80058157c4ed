//! Finding the code that goes back for a handoff: what a checkout has beyond the code that came.

use std::path::{Path, PathBuf};

use hnode_secrets::{Finding, Scanner};
use hnode_sessions::project_root;

use crate::{
    error::Result,
    handoffs::{
        code::{self, Base, Outline, Packed},
        onward::{Returned, Rounds},
    },
    ledger::HandoffFiles,
    os::files,
    store::Store,
};

/// Looks for new work on one handoff and its follow-ups.
pub(super) struct CodeFinder<'a> {
    store: &'a Store,
    rounds: &'a Rounds,
    secrets: &'a Scanner,
    /// The checkouts that had nothing new, so that none is packed twice.
    unchanged: Vec<PathBuf>,
}

/// The code that goes back, and where it is from.
pub(super) struct Found {
    pub parts: Vec<(String, PathBuf)>,
    pub allowed: Vec<Finding>,
    /// In words, for the preview.
    pub from: String,
    /// The folder that it is in, or that it would be applied in.
    pub checkout: PathBuf,
    _packed: Option<Packed>,
}

impl<'a> CodeFinder<'a> {
    pub fn new(store: &'a Store, rounds: &'a Rounds, secrets: &'a Scanner) -> Self {
        Self { store, rounds, secrets, unchanged: Vec::new() }
    }

    /// Tries each place in the order of [`NewResult::checkout`](super::NewResult::checkout). `passed`
    /// came back for a forward, `own` is the worktree where work goes on, and `last` is the code that
    /// we last returned.
    pub fn find(
        &mut self,
        cwd: &Path,
        passed: Option<Returned>,
        own: &Path,
        last: Option<&Outline>,
    ) -> Result<Option<Found>> {
        let (store, here) = (self.store, project_root(cwd));
        // A worktree that git has moved is no longer under `received/`.
        let worktrees = [own.into(), self.rounds.worktree(store)];
        let mut worktrees = worktrees.into_iter().chain(passed.iter().map(|it| it.worktree(store)));
        let is_in_worktree = files::within(&store.home.join("received"), &here).is_some()
            || worktrees.any(|it| it.exists() && project_root(&it) == here);
        if is_in_worktree && let Some(found) = self.in_checkout(cwd)? {
            return Ok(Some(found));
        }
        if let Some(passed) = passed {
            let checkout = passed.worktree(store);
            if checkout.exists() {
                return self.in_checkout(&checkout);
            }
            let parts = passed.parts(store);
            let allowed = code::check_commits(store, &parts, cwd, self.secrets)?;
            let from = format!("as it came back for your forward {}", passed.handoff.id.short());
            return Ok(Some(Found { parts, allowed, from, checkout, _packed: None }));
        }
        let in_own = if own.exists() { self.in_checkout(own)? } else { None };
        match (in_own, last) {
            (None, _) => self.in_checkout(cwd),
            // The work may have gone on in a clone that has merged the worktree's branch.
            (Some(found), Some(last)) if Outline::of(&found.parts)? == *last => {
                let goes_on = |it: &Found| Outline::of(&it.parts).is_ok_and(|it| it.holds(last));
                Ok(self.in_checkout(cwd).ok().flatten().filter(goes_on).or(Some(found)))
            }
            (found, _) => Ok(found),
        }
    }

    /// What is new in the checkout around `folder`, if anything is.
    pub fn in_checkout(&mut self, folder: &Path) -> Result<Option<Found>> {
        let (store, checkout) = (self.store, project_root(folder));
        if self.unchanged.contains(&checkout) {
            return Ok(None);
        }
        let given = self.rounds.parts(store);
        let base = Base::of(&store.brief(&self.rounds.first)?, &given)?;
        let packed = Packed::beyond(store, folder, self.secrets, &base)?;
        if !packed.adds_to(&given)? {
            self.unchanged.push(checkout);
            return Ok(None);
        }
        Ok(Some(Found {
            parts: packed.parts.clone(),
            allowed: packed.allowed.clone(),
            from: format!("from {}", checkout.display()),
            checkout,
            _packed: Some(packed),
        }))
    }

    /// The handoff's worktree, if it has work of the owner's that is not in `going`. A worktree that
    /// cannot be packed holds up no other code.
    pub fn left_behind(&mut self, going: Option<&Outline>) -> Option<PathBuf> {
        let worktree = Some(self.rounds.worktree(self.store)).filter(|it| it.exists())?;
        let found = self.in_checkout(&worktree).ok()??;
        let work = Outline::of(&found.parts).ok()?;
        (!going.is_some_and(|it| it.holds(&work))).then_some(worktree)
    }
}

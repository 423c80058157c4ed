//! What stands between the worktree of a result and the checkout that is to merge it.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use super::git::{self, Git};
use crate::{
    error::{Result, Warning},
    os::worktree::path_of,
};

/// A merge that the owner can make. hnode makes none itself.
#[derive(Debug, Clone)]
pub struct Merge {
    /// The top of the checkout to merge into.
    pub checkout: PathBuf,
    /// The branch that the result's worktree is on.
    pub branch: String,
    /// What the branch changes, and the checkout has not committed.
    in_the_way: Vec<PathBuf>,
    /// The result's worktree, if it has changes that are not on the branch.
    uncommitted: Option<PathBuf>,
}

impl Merge {
    /// That of `worktree` into the checkout around `cwd`, if they are of one repository and the
    /// checkout lacks something.
    pub(crate) fn of(worktree: &Path, cwd: &Path) -> Result<Option<Self>> {
        let (Some(ours), theirs) = (Git::around(cwd)?, Git::new(worktree).inert()?) else {
            return Ok(None);
        };
        let branch = theirs.text(&["branch", "--show-current"])?.trim().to_owned();
        let name = format!("refs/heads/{branch}");
        let tip = |git: &Git| git.ask(&["rev-parse", "--verify", "-q", &name]);
        let changed = ours.ask(&[
            "diff",
            "--name-only",
            "-z",
            "--no-renames",
            &format!("HEAD...{name}"),
            "--",
        ])?;
        let is_shared = tip(&ours)? == tip(&theirs)?;
        let Some(changed) = changed.filter(|_| is_shared) else { return Ok(None) };
        let has_changes = !uncommitted(&theirs)?.is_empty();
        if changed.is_empty() && !has_changes {
            return Ok(None);
        }
        let changed: HashSet<_> = git::records(&changed).map(path_of).collect();
        let mut in_the_way = uncommitted(&ours)?;
        in_the_way.retain(|path| changed.contains(path));
        let uncommitted = has_changes.then(|| worktree.into());
        Ok(Some(Self { checkout: ours.dir().into(), branch, in_the_way, uncommitted }))
    }

    /// What would make it fail, and what it would miss.
    pub fn warnings(&self) -> Vec<Warning> {
        let (checkout, paths) = (self.checkout.clone(), self.in_the_way.clone());
        let blocked = (!paths.is_empty()).then_some(Warning::InTheWayOfMerge { checkout, paths });
        blocked
            .into_iter()
            .chain(self.uncommitted.clone().map(Warning::UncommittedResult))
            .collect()
    }
}

/// The changed and the untracked files of a checkout.
fn uncommitted(git: &Git) -> Result<Vec<PathBuf>> {
    let status =
        git.run(&["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"])?;
    // Two letters and a space come before each path.
    Ok(git::records(&status).filter_map(|record| record.get(3..)).map(path_of).collect())
}

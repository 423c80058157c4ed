//! Which of a repository's checkouts holds a session's work.

use std::path::{Path, PathBuf};

use hnode_protocol::brief::Brief;

use super::{
    git::Repository,
    paths::{Paths, Root},
};
use crate::transcript::{project_root, repository_name};

/// Where on this machine a session's work is.
#[derive(Clone, Debug, Default)]
pub struct Workplace {
    /// The top of its checkout, or its plain folder. None if that is not here, or is gone.
    pub checkout: Option<PathBuf>,
    /// The other checkouts in which it edited files.
    pub others: Vec<PathBuf>,
    /// It is not where the session began.
    moved: bool,
}

impl Workplace {
    /// That of a session which never left `folder`.
    pub fn at(folder: impl AsRef<Path>) -> Self {
        let folder = Some(folder.as_ref()).filter(|it| it.is_absolute() && it.is_dir());
        Self { checkout: folder.map(project_root), ..Self::default() }
    }

    /// The checkout that the session has moved into. If it is where it began, that of the last of
    /// its `edits`: it may have come back from a worktree, or edited one from outside. `paths`
    /// are made relative to the checkout of the last edit.
    pub(super) fn of<'a>(paths: &mut Paths, edits: impl Iterator<Item = &'a str>) -> Self {
        let edited: Vec<_> = edits.filter_map(|path| paths.root_of(path)).collect();
        let began = paths.began();
        let ended = paths.ended().filter(|root| !root.is(began));
        let root = ended.or(edited.last().copied()).unwrap_or(began);
        let mut others: Vec<_> =
            edited.iter().filter(|it| !it.is(root)).filter_map(|it| it.here.as_ref()).collect();
        others.sort_unstable();
        others.dedup();
        let (others, moved) = (others.into_iter().cloned().collect(), !root.is(began));
        let (checkout, last_edited) = (root.here.clone(), edited.last().unwrap_or(&root));
        paths.settle(&Root::clone(last_edited));
        Self { checkout, others, moved }
    }

    /// Puts this checkout's name and branch in `brief`, and returns it. What a transcript says of
    /// them may be about the checkout that the session began in.
    pub(super) fn describe(&self, brief: &mut Brief) -> Option<Repository> {
        let repository = Repository::around(self.checkout.as_deref()?)?;
        brief.repository = repository_name(&repository.root);
        if self.moved {
            brief.branch = repository.branch().unwrap_or_default();
        }
        for other in self.others.iter().filter_map(|other| Repository::around(other)) {
            let branch = other.branch().map_or("no branch".into(), |it| format!("branch `{it}`"));
            let line = format!("Some of the files were edited in another checkout, on {branch}.");
            brief.prose.references = [&*brief.prose.references, &line].join("\n\n").trim().into();
        }
        Some(repository)
    }
}

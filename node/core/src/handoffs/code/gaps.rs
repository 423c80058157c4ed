//! What a worktree lacks because no filter runs and nothing is fetched while it is made.

use std::path::Path;

use super::git::{self, Git};
use crate::{
    error::{CodeError, Result, Warning},
    os::worktree,
};

/// The Git LFS specification keeps a pointer under this size.
const POINTER_BYTES: u64 = 1024;

/// Tells of the Git LFS files in `worktree` that are still pointers, and of its empty submodules.
pub fn worktree_gaps(worktree: &Path) -> Vec<Warning> {
    let gaps = [pointers(worktree), submodules(worktree)].into_iter();
    gaps.filter_map(|gap| gap.unwrap_or_else(|error| Some(CodeError::Git(error.to_string()))))
        .map(|gap| Warning::Failed(gap.into()))
        .collect()
}

/// Whether the plain file at `path` stands for content that Git LFS keeps elsewhere.
pub(super) fn is_pointer(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|meta| meta.is_file() && meta.len() < POINTER_BYTES)
        && std::fs::read(path)
            .is_ok_and(|bytes| bytes.starts_with(b"version https://git-lfs.github.com/spec/"))
}

fn pointers(worktree: &Path) -> Result<Option<CodeError>> {
    let filtered = Git::new(worktree).run(&["ls-files", "-z", "--", ":(attr:filter=lfs)"])?;
    let names = git::records(&filtered).map(worktree::path_of);
    let names: Vec<_> = names.filter(|name| is_pointer(&worktree.join(name))).collect();
    Ok((!names.is_empty()).then(|| CodeError::LfsPointers { worktree: worktree.into(), names }))
}

fn submodules(worktree: &Path) -> Result<Option<CodeError>> {
    let index = Git::new(worktree).run(&["ls-files", "-z", "--stage"])?;
    let links = git::records(&index).filter(|entry| entry.starts_with(b"160000 "));
    let names = links
        .filter_map(|entry| entry.splitn(2, |byte| *byte == b'\t').nth(1))
        .map(worktree::path_of);
    let names: Vec<_> = names.filter(|name| !worktree.join(name).join(".git").exists()).collect();
    Ok((!names.is_empty()).then(|| CodeError::EmptySubmodules { worktree: worktree.into(), names }))
}

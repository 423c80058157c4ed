//! Finding a worktree again after `git worktree move`.
//!
//! Git keeps a folder for each worktree, which stays where it is and says where the worktree went.
//! We put an empty file of a random name in that folder, and note its path beside the worktree's
//! first place. The file goes when the worktree is removed, while the folder's name is used again.

use std::{
    fs,
    path::{Path, PathBuf},
};

use hnode_sessions::real_path;

use super::git::Git;
use crate::{
    error::Result,
    os::{files, worktree::path_of},
};

/// The extension of our note.
const NOTE: &str = "mark";

/// Lets [`whereabouts`] follow the new worktree at `dest`.
pub(super) fn mark(dest: &Path) -> Result<()> {
    let folder =
        path_of(Git::new(dest).run(&["rev-parse", "--absolute-git-dir"])?.trim_ascii_end());
    let mark = folder.join(format!("hnode-{}", hex::encode(hnode_keys::random::<8>())));
    files::write(&mark, b"")?;
    files::write(&dest.with_extension(NOTE), mark.as_os_str().as_encoded_bytes())
}

/// Where the worktree is that was made at `dest`. If there is none, that is `dest`.
pub(crate) fn whereabouts(dest: PathBuf) -> PathBuf {
    let read = |file: PathBuf| Some(path_of(fs::read(file).ok()?.trim_ascii_end()));
    let moved = || {
        let mark = read(dest.with_extension(NOTE)).filter(|it| it.exists())?;
        let link = mark.with_file_name(read(mark.with_file_name("gitdir"))?);
        real_path(link).ok()?.parent().map(PathBuf::from)
    };
    if dest.exists() { dest } else { moved().unwrap_or(dest) }
}

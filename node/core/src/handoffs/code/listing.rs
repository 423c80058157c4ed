//! The files of a folder that git does not ignore.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    process::Command,
};

use super::git::{Git, finish, missing, records, through_folders};
use crate::{
    error::{CodeError, Result},
    os::{files, worktree::path_of},
    text,
};

/// Their paths within `folder`, with those in submodules. A file that matches an ignore rule is left
/// out even if it is tracked, and `.gitignore` files count where there is no repository.
pub(crate) fn unignored(folder: &Path) -> Result<Vec<PathBuf>> {
    let stand_in = Git::around(folder)?.is_none().then(files::temporary_folder).transpose()?;
    if let Some(empty) = &stand_in {
        Git::new(empty.path()).init(None)?;
    }
    let placed = |mut git: Command| {
        if let Some(empty) = &stand_in {
            git.env("GIT_DIR", empty.path().join(".git")).env("GIT_WORK_TREE", ".");
        }
        git
    };
    let (git, mut all) = (Git::new(folder), Vec::new());
    let listed = finish(placed(git.command(&["ls-files", "-zco", "--exclude-standard"])))?;
    for name in records(&listed).map(path_of).filter(|name| through_folders(folder, name)) {
        let path = folder.join(&name);
        // Git names a repository inside another as one entry.
        if path.symlink_metadata().is_ok_and(|it| it.is_dir()) && path.join(".git").exists() {
            all.extend(unignored(&path)?.into_iter().map(|inner| name.join(inner)));
        } else {
            all.push(name);
        }
    }
    // With `./`, a name that starts with a colon is no pattern.
    let spelt = |name: &PathBuf| format!("./{}", name.display());
    let names = String::from_iter(all.iter().map(|name| spelt(name) + "\0"));
    let check = git.fed(&["check-ignore", "--no-index", "-z", "--stdin"], &names)?;
    let checked = placed(check).output().map_err(missing)?;
    // The status is 1 if it ignores none.
    if !matches!(checked.status.code(), Some(0 | 1)) {
        return Err(CodeError::Git(text::line(&String::from_utf8_lossy(&checked.stderr))).into());
    }
    let ignored = HashSet::<_>::from_iter(records(&checked.stdout));
    all.retain(|name| !ignored.contains(spelt(name).as_bytes()));
    Ok(all)
}

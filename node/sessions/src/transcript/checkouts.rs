//! A repository's checkouts, from git's own files (gitrepository-layout). No process is started.

use std::fs;
use std::path::{Path, PathBuf};

use super::find::{entries, file_name, real_path};

/// `root`, which is the top of a checkout or a plain folder, and then its repository's other worktrees.
pub fn checkouts(root: &Path) -> Vec<PathBuf> {
    let mut all = vec![root.to_owned()];
    let Some(common) = common_folder(root) else { return all };
    let linked = entries(&common.join("worktrees")).filter_map(|it| pointer(&it, "gitdir", ""));
    for git in std::iter::once(common.clone()).chain(linked).filter(|git| git.ends_with(".git")) {
        all.extend(git.parent().filter(|top| *top != root).map(Path::to_owned));
    }
    all
}

/// The checkout that the worktree at `root` was added to, or its bare repository; else `root`.
pub fn main_checkout(root: &Path) -> PathBuf {
    let common = pointer(root, ".git", "gitdir:").and_then(|own| pointer(&own, "commondir", ""));
    let Some(common) = common else { return root.to_owned() };
    common.parent().filter(|_| common.ends_with(".git")).unwrap_or(&common).to_owned()
}

/// What the repository that is checked out at `root` is called on this machine.
pub fn repository_name(root: &Path) -> String {
    let main = main_checkout(root);
    // A bare repository is often kept as `shop/.bare`, beside its worktrees.
    let hidden = main != root && file_name(&main) == ".bare";
    let folder = main.parent().filter(|_| hidden).unwrap_or(&main);
    folder.file_name().unwrap_or_default().to_string_lossy().trim_end_matches(".git").into()
}

/// The git folder that all of a repository's worktrees share.
fn common_folder(root: &Path) -> Option<PathBuf> {
    let own = pointer(root, ".git", "gitdir:").unwrap_or_else(|| root.join(".git"));
    root.is_absolute().then(|| pointer(&own, "commondir", "").unwrap_or(own))
}

/// The path that the file `name` in `folder` gives after `label`, if something is there.
fn pointer(folder: &Path, name: &str, label: &str) -> Option<PathBuf> {
    let text = fs::read_to_string(folder.join(name)).ok()?;
    real_path(folder.join(text.strip_prefix(label)?.trim())).ok()
}

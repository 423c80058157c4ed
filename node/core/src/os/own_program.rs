//! The path by which other programs, and the user, can start this one later.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use super::{SHELL, files, find_program, programs::on_path, quote};
use crate::error::{At, Result};

/// This program's name on PATH, if that will outlast an upgrade and the clearing of a cache. Its
/// target need not: Homebrew, pipx and uv point the same link at each release.
pub(crate) fn lasting_program() -> Result<Option<PathBuf>> {
    let running = env::current_exe()?;
    let is_same = |path: &PathBuf| same_file::is_same_file(path, &running).unwrap_or(false);
    Ok(find_program("hnode").filter(|path| is_same(path) && !may_go(path)))
}

/// How a command that is pasted into a new terminal starts this program.
pub fn pasted_program() -> Result<String> {
    if lasting_program()?.is_some() {
        return Ok("hnode".into());
    }
    Ok(format!("{}{}", SHELL.pick("", "& "), quote(env::current_exe()?.display())))
}

/// Whether the user's shell knows `hnode`. Runners such as uvx and npx have it on PATH only while it runs.
pub fn is_on_path() -> bool {
    on_path("hnode").any(|program| !is_a_runners(&program))
}

/// Puts this program at `copy`, even while an older one runs there. It clears the folders beside it.
pub(crate) fn copy_program(copy: &Path) -> Result<()> {
    let (running, folder) = (hnode_sessions::real_path(&env::current_exe()?)?, files::parent(copy));
    // What earlier replacements have left, as far as it no longer runs.
    for left in files::entries(folder).filter(|it| it.is_dir()) {
        let _ = files::remove(&left);
    }
    let scratch = tempfile::tempdir_in(folder).at(copy)?;
    let new = scratch.path().join("new");
    // A second name takes no space. On Windows, running it could hold up the removal of the first.
    if cfg!(windows) || fs::hard_link(&running, &new).is_err() {
        fs::copy(&running, &new).at(copy)?;
        // Windows syncs only a file that is open for writing. Elsewhere a program may be read-only.
        files::sync(&fs::File::options().read(true).write(cfg!(windows)).open(&new)?).at(copy)?;
    }
    // Windows lets a running program be moved, but not replaced.
    if cfg!(windows) && copy.exists() {
        files::rename(copy, &scratch.path().join("old")).at(copy)?;
    }
    files::rename(&new, copy).at(copy).and_then(|()| files::sync_parent(copy))
}

/// The PATH for a service that `program` runs, if this one's `hnode` is only in a runner's cache.
pub(super) fn service_path(program: &Path) -> Option<String> {
    find_program("hnode").filter(|it| is_a_runners(it))?;
    let folders = env::var_os("PATH")?;
    let folders = [program.parent()?.into()].into_iter().chain(env::split_paths(&folders));
    env::join_paths(folders).ok()?.into_string().ok()
}

/// Whether `path` is where uvx, `pipx run` or npx has put a package. The first two tag their caches.
fn is_a_runners(path: &Path) -> bool {
    let mut above = path.ancestors().skip_while(|it| !it.join("pyvenv.cfg").exists()).skip(1);
    path.iter().any(|name| name == "_npx") || above.any(|it| it.join("CACHEDIR.TAG").exists())
}

/// Whether `path` is in a cache, in a project's or a tool's own environment, or in a folder that is
/// named for one version, as those of mise and Nix are. A wrong yes only costs a copy.
fn may_go(path: &Path) -> bool {
    let text = path.to_string_lossy().to_lowercase();
    let is_version = |it: &[u8]| matches!(it, [b'0'..=b'9', b'.', b'0'..=b'9']);
    let has = |name| path.ancestors().any(|folder| folder.join(name).exists());
    ["cache", "node_modules"].iter().any(|word| text.contains(word))
        || text.as_bytes().windows(3).any(is_version)
        || ["CACHEDIR.TAG", "pyvenv.cfg"].into_iter().any(has)
}

//! Finding programs.

use std::{
    env,
    path::{Path, PathBuf},
};

use crate::error::Result;

/// The absolute path of the program that a shell would run for `name`.
pub(crate) fn find_program(name: &str) -> Option<PathBuf> {
    // A relative entry would let the current folder supply the program.
    which::which_all_global(name).ok()?.find(|path| path.is_absolute())
}

/// This program, by its name on PATH if it has one: that outlives an upgrade, unlike its target.
pub fn own_program() -> Result<PathBuf> {
    let running = env::current_exe()?;
    let same = |path: &PathBuf| path.canonicalize().ok() == running.canonicalize().ok();
    Ok(find_program("hnode").filter(same).unwrap_or(running))
}

/// Whether `path`, which names a folder too, can be run.
pub(crate) fn is_program(path: &Path) -> bool {
    which::which(path).is_ok()
}

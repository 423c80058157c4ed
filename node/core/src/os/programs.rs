//! Finding programs.

use std::{
    env,
    path::{Path, PathBuf},
};

use crate::error::Result;

/// The absolute path of the program that a shell would run for `name`.
pub(crate) fn find_program(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    // A relative entry would let the current folder supply the program.
    let folders = env::split_paths(&path).filter(|folder| folder.is_absolute());
    let file = format!("{name}{}", env::consts::EXE_SUFFIX);
    folders.map(|folder| folder.join(&file)).find(|path| is_program(path))
}

/// This program, by its name on PATH if it has one: that outlives an upgrade, unlike its target.
pub fn own_program() -> Result<PathBuf> {
    let running = env::current_exe()?;
    let same = |path: &PathBuf| path.canonicalize().ok() == running.canonicalize().ok();
    Ok(find_program("hnode").filter(same).unwrap_or(running))
}

pub(crate) fn is_program(path: &Path) -> bool {
    #[cfg(unix)]
    if rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_err() {
        return false;
    }
    path.is_file()
}

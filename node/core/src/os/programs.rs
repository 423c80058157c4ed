//! Finding programs.

use std::path::{Path, PathBuf};

/// The absolute path of the program that a shell would run for `name`.
pub(crate) fn find_program(name: &str) -> Option<PathBuf> {
    // A relative entry would let the current folder supply the program.
    which::which_all_global(name).ok()?.find(|path| path.is_absolute())
}

/// Whether `path`, which names a folder too, can be run.
pub(crate) fn is_program(path: &Path) -> bool {
    which::which(path).is_ok()
}

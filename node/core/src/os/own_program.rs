//! The path by which other programs start this one.

use std::{env, path::PathBuf};

use super::find_program;
use crate::error::Result;

/// This program, by its name on PATH if it has one: that outlives an upgrade, unlike its target.
pub fn own_program() -> Result<PathBuf> {
    let running = env::current_exe()?;
    let same = |path: &PathBuf| path.canonicalize().ok() == running.canonicalize().ok();
    Ok(find_program("hnode").filter(same).unwrap_or(running))
}

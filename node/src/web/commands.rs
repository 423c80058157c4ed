//! Commands for the person to paste. Each names the program, the node and the folder, since a new
//! terminal knows none of them.

use std::{
    path::{Path, PathBuf},
    sync::OnceLock,
};

use hnode_core::{
    Node,
    os::{SHELL, pasted_program, quote},
};

use super::tickets::Run;
use crate::Result;

/// A process runs one page, and a refusal is drawn where no handler's state is at hand.
static PLACE: OnceLock<Place> = OnceLock::new();

#[derive(Default)]
struct Place {
    /// What stands for `hnode`.
    program: String,
    project: PathBuf,
    base: String,
}

pub(super) fn settle(node: &Node, run: &Run) -> Result<()> {
    let mut program = pasted_program()?;
    if !node.is_the_default() {
        program += &format!(" --home {}", quote(node.home().display()));
    }
    let _ = PLACE.set(Place { program, project: std::env::current_dir()?, base: run.base.clone() });
    Ok(())
}

fn place() -> &'static Place {
    PLACE.get_or_init(Place::default)
}

/// The folder in which the page was started.
pub(super) fn project() -> &'static Path {
    &place().project
}

/// The path that all pages are under.
pub(super) fn base() -> &'static str {
    &place().base
}

/// hnode with these `arguments`, which are quoted already.
pub(super) fn hnode(arguments: &str) -> String {
    format!("{} {arguments}", place().program)
}

/// The same in `folder`.
pub(super) fn hnode_in(folder: &Path, arguments: &str) -> String {
    SHELL.in_folder(folder.display(), &hnode(arguments))
}

/// The command that an error suggests, unless a part of it is left to be filled in.
pub(super) fn suggested(next: &str) -> Option<String> {
    let is_blank = |word: &str| {
        word.contains(['<', '…'])
            || word.len() > 1 && word != "HEAD" && word.bytes().all(|it| it.is_ascii_uppercase())
    };
    let command = next.strip_prefix("hnode ").map_or(next.into(), hnode);
    let is_of_use = !next.split(' ').any(is_blank) && !next.starts_with("hnode ui");
    is_of_use.then(|| SHELL.in_folder(project().display(), &command))
}

//! Reading a git bundle into a scratch repository, which need not have the commits that it builds on.

use std::{
    fs::File,
    io::{BufRead as _, BufReader, Read as _, Seek as _, SeekFrom},
    path::Path,
    process::Command,
};

use super::{MAX_MANIFEST_BYTES, git};
use crate::error::{At, Result};

/// Adds every object of `bundle` to a repository. `command` is git in there, with no subcommand yet.
pub(super) fn index(mut command: Command, bundle: &Path) -> Result<()> {
    command.args(["index-pack", "--stdin", "--fix-thin"]).stdin(pack_in(bundle)?);
    git::finish(command).map(drop)
}

/// The file of `bundle`, from the end of the empty line that ends its header.
fn pack_in(bundle: &Path) -> Result<File> {
    let mut file = File::open(bundle).at(bundle)?;
    let mut start = 0;
    for line in BufReader::new((&file).take(MAX_MANIFEST_BYTES)).split(b'\n') {
        let length = line.at(bundle)?.len() as u64;
        start += length + 1;
        if length == 0 {
            break;
        }
    }
    file.seek(SeekFrom::Start(start)).at(bundle).map(|_| file)
}

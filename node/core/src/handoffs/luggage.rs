//! Looking into what goes with a brief, in a draft or in a handoff: files, code and the work log.

use std::{fs::File, path::PathBuf};

use hnode_protocol::{Hash, message::ATTACHMENT};

use super::code::{self, Diff};
use crate::{
    error::{At, HandoffError, Result},
    ledger::{LoggedCall, WORK_LOG, WorkLog, file_name},
    listing::Listing,
    store::{Blob, Store},
};

/// The parts of a draft, or of a handoff and its thread.
pub struct Luggage {
    pub(super) store: Store,
    /// Each part's name and file.
    pub(super) parts: Vec<(String, PathBuf)>,
    /// The parts of the code that would be sent or applied, and of the code that it builds on.
    pub(super) code: [Vec<(String, PathBuf)>; 2],
    /// Where the work on it was done.
    pub(super) folders: Vec<PathBuf>,
}

impl Luggage {
    /// The attachment that has this `name` and this `hash`, with a name that is safe to save it under.
    pub fn file(&self, name: &str, hash: Hash) -> Result<(String, File)> {
        let short = name.strip_prefix(ATTACHMENT).ok_or(HandoffError::NoSuchPart)?;
        for (_, path) in self.parts.iter().filter(|(part, _)| part == name) {
            if Blob::describe(name, path)?.hash == hash {
                return Ok((file_name(short), File::open(path).at(path)?));
            }
        }
        Err(HandoffError::NoSuchPart.into())
    }

    /// Differs once other code has come in place of its code.
    pub fn code_version(&self) -> Hash {
        version(&self.code[0])
    }

    /// What its code changes. The base is looked for around `folder`, and then where the work was done.
    pub fn diff(&self, folder: PathBuf) -> Result<Diff> {
        let folders = Vec::from_iter([folder].into_iter().chain(self.folders.iter().cloned()));
        code::diff(&self.store, &self.code[0], &self.code[1], &folders)
    }

    /// One page of the calls of its work log that are `wanted`, oldest first, and how many older ones
    /// the log had no room for.
    pub fn calls(
        &self,
        wanted: impl Fn(&LoggedCall) -> bool,
        limit: usize,
        offset: usize,
    ) -> Result<(Listing<LoggedCall>, usize)> {
        let log = self.parts.iter().find(|(name, _)| name == WORK_LOG);
        let mut log = WorkLog::open(&log.ok_or(HandoffError::NoSuchPart)?.1)?;
        let mut found = Listing::new(Vec::new(), 0);
        while let Some(call) = log.call()? {
            if wanted(&call) {
                found
                    .items
                    .extend((found.total >= offset && found.items.len() < limit).then_some(call));
                found.total += 1;
            }
        }
        Ok((found, log.left_out()))
    }
}

/// The file of a part that was sent or received is named for its message and its hash.
pub(super) fn version(code: &code::Parts) -> Hash {
    let names = code.iter().filter_map(|(_, path)| path.file_name());
    Hash::of(&names.map(|name| name.as_encoded_bytes()).collect::<Vec<_>>().concat())
}

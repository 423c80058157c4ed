//! A handoff in a file that a person carries: a sealed envelope, a saved mail or a text.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use hnode_keys::SealTo;
use hnode_protocol::{HandoffId, envelope::MAGIC, thread::Delivery};
use tempfile::NamedTempFile;

use super::email::UNSENT;
use crate::{
    delivery::{
        Courier,
        intake::{Fate, Taken},
        outbox::{Outbox, Outgoing},
        peers::Peers,
        refusal::Refusal,
    },
    error::{At, DeliveryError, Result},
    ledger::{Handoffs, Route},
    os::files,
};

/// Where the envelope for a file is written before it takes that file's place.
pub(crate) struct OutFile {
    path: PathBuf,
    draft: NamedTempFile,
}

impl OutFile {
    /// Only an earlier envelope or mail of ours is ever replaced.
    pub fn new(path: PathBuf) -> Result<Self> {
        if path.exists() {
            let mut start = Vec::new();
            let read = path.is_file()
                && File::open(&path)
                    .at(&path)?
                    .take(MAGIC.len() as u64)
                    .read_to_end(&mut start)
                    .is_ok();
            if !read || !(start.is_empty() || start == MAGIC || start == UNSENT[..MAGIC.len()]) {
                return Err(DeliveryError::FileExists(path).into());
            }
        }
        Ok(Self { draft: files::beside(&path)?, path })
    }
}

impl Courier {
    /// Writes an offer to a file: sealed for a node, or as a mail to send by hand.
    pub fn write_file(&self, offer: &Outgoing, mut out: OutFile) -> Result<()> {
        self.store.write(|db| db.begin(offer.message, None))?;
        let Some(to) = offer.peer.address() else { return self.mail_to_file(offer, &out.path) };
        // Suite 1, since a file may be opened long after a card's key is gone.
        self.seal(offer, SealTo::Address(to), out.draft.as_file_mut())?;
        files::keep(out.draft, &out.path)?;
        let id = HandoffId::of(self.store.address(), offer.message);
        self.store.write(|db| {
            db.keep_thread_open(to, db.now())?;
            db.advance(id, Delivery::Stored, Some(Route::File)).map(drop)
        })
    }

    /// Takes in a file, which admits that one handoff, and returns its id.
    pub fn take_file(&self, path: &Path) -> Result<HandoffId> {
        if let Some(id) = self.take_saved(path).at(path)? {
            return Ok(id);
        }
        match self.take(path, Route::File).at(path)? {
            Taken { fate: Fate::Drop, .. } => Err(DeliveryError::FileDropped.into()),
            Taken { fate: Fate::Refuse(Refusal::Deleted), .. } => {
                Err(DeliveryError::FileDeleted.into())
            }
            Taken { id, .. } => Ok(id),
        }
    }
}

//! Fetching an envelope from a relay into a scratch file, from where an earlier try was cut off.

use std::{
    fs::{self, File},
    io::{Seek, SeekFrom},
};

use hnode_protocol::{
    Host,
    limits::{MAX_ENVELOPE, MIB},
    relay::{Refusal, Waiting},
};
use hnode_relay::{ClientError, Mailbox};
use tempfile::NamedTempFile;

use super::{Courier, relay_error};
use crate::error::{At, Result};

/// A smaller envelope is simply fetched again.
const RESUME_FROM: u64 = MIB;

impl Courier {
    /// The envelope, or nothing if another process of this node was quicker. One that is past
    /// the limit comes as an empty file.
    pub(super) async fn download(
        &self,
        mailbox: &Mailbox,
        host: &Host,
        envelope: &Waiting,
    ) -> Result<Option<NamedTempFile>> {
        let mut file = self.store.scratch()?;
        if envelope.size > MAX_ENVELOPE {
            return Ok(Some(file));
        }
        // A second name outlives this process. Two processes that share the file write the same
        // bytes to the same places. Where there are no hard links, nothing is resumed.
        let folder = self.store.scratch_folder()?;
        let part =
            (envelope.size >= RESUME_FROM).then(|| folder.join(format!("{}.part", envelope.hash)));
        if let Some(part) = part.as_ref().filter(|part| fs::hard_link(file.path(), part).is_err()) {
            let earlier = tempfile::Builder::new().make_in(&folder, |name| {
                fs::hard_link(part, name)
                    .and_then(|()| File::options().read(true).write(true).open(name))
            });
            file = earlier.unwrap_or(file);
        }
        let mut to = file.reopen().at(file.path())?;
        let have = to.seek(SeekFrom::End(0)).at(file.path())?;
        let progress = |received| (self.progress)("Receiving", received, envelope.size);
        let fetched = match mailbox
            .fetch_from(envelope, have, tokio::fs::File::from_std(to), &progress)
            .await
        {
            Ok(()) => Some(file),
            Err(ClientError::Refused(Refusal::NotHeld)) => None,
            Err(error) => return Err(relay_error(host, error)),
        };
        // The other process may have removed it.
        let _ = part.map(fs::remove_file);
        Ok(fetched)
    }
}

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

use super::relay_error;
use crate::{
    delivery::Courier,
    error::{At, Result},
    os::blocking::Blocking,
    store::Store,
};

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
        if envelope.size > MAX_ENVELOPE {
            return self.store.blocking(Store::scratch).await.map(Some);
        }
        let (hash, size) = (envelope.hash, envelope.size);
        let prepared = self.store.blocking(move |store| {
            let mut file = store.scratch()?;

            // A second name outlives this process. Two processes that share the file write the same
            // bytes to the same places. Where there are no hard links, nothing is resumed.
            let folder = store.scratch_folder()?;
            let part = (size >= RESUME_FROM).then(|| folder.join(format!("{hash}.part")));
            if let Some(part) =
                part.as_ref().filter(|part| fs::hard_link(file.path(), part).is_err())
            {
                let earlier = tempfile::Builder::new().make_in(&folder, |name| {
                    fs::hard_link(part, name)
                        .and_then(|()| File::options().read(true).write(true).open(name))
                });
                file = earlier.unwrap_or(file);
            }
            let mut to = file.reopen().at(file.path())?;
            let have = to.seek(SeekFrom::End(0)).at(file.path())?;
            Ok((file, part, to, have))
        });
        let (file, part, to, have) = prepared.await?;
        let progress = |received| (self.progress)("Receiving", received, envelope.size);
        let fetched = match mailbox
            .fetch_from(envelope, have, tokio::fs::File::from_std(to), &progress)
            .await
        {
            Ok(()) => Some(file),
            Err(ClientError::Refused(Refusal::NotHeld)) => None,
            Err(error) => return Err(relay_error(host, error)),
        };
        if let Some(part) = part {
            // The other process may have removed it.
            let _ = tokio::fs::remove_file(part).await;
        }
        Ok(fetched)
    }
}

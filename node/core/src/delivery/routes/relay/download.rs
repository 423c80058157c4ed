//! Fetching an envelope from a relay into a scratch file, from where an earlier try was cut off.

use std::{
    fs::{self, File},
    io::{Seek, SeekFrom},
    path::PathBuf,
};

use hnode_protocol::{
    limits::{MAX_ENVELOPE, MIB},
    relay::{CHUNK, Refusal, Waiting},
};
use hnode_relay::ClientError;
use tempfile::NamedTempFile;
use tokio::io::AsyncReadExt;

use super::visit::Visit;
use crate::{
    delivery::Courier,
    error::{At, DeliveryError, Error, Result},
    ledger::Route,
    os::{
        blocking::{self, Blocking},
        files,
    },
    store::{Blob, Store, check_room},
};

/// A smaller envelope is fetched whole at once, and again if that is cut off.
const RESUME_FROM: u64 = MIB;

/// Enough of an envelope to verify its header.
const HEAD: u64 = 3 * CHUNK;

impl Courier {
    /// The envelope, or nothing if it has been dealt with: another process of this node was quicker,
    /// or its header shows that it is not wanted. One that is past the limit comes as an empty file.
    pub(super) async fn download(
        &self,
        visit: &Visit,
        envelope: &Waiting,
    ) -> Result<Option<NamedTempFile>> {
        if envelope.size > MAX_ENVELOPE {
            return self.store.blocking(Store::scratch).await.map(Some);
        }
        let (hash, size) = (envelope.hash, envelope.size);
        let part = self.store.blocking(Store::scratch_folder).await?.join(format!("{hash}.part"));
        let part = (size >= RESUME_FROM).then_some(part);
        if let Some(part) = &part
            && !self.is_wanted(visit, envelope, part.clone()).await?
        {
            return Ok(None);
        }
        let prepared = self.store.blocking(move |store| {
            let mut file = store.scratch()?;
            // A second name outlives this process. Two processes that share the file write the same
            // bytes to the same places. Where there are no hard links, nothing is resumed.
            let folder = store.scratch_folder()?;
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
        let fetched = match visit
            .mailbox
            .fetch_from(envelope, have, tokio::fs::File::from_std(to), &progress)
            .await
        {
            Ok(()) => Some(file),
            Err(ClientError::Refused(Refusal::NotHeld)) => None,
            Err(error) => return Err(visit.failed(error)),
        };
        if let Some(part) = &part {
            // The other process may have removed it.
            let _ = tokio::fs::remove_file(part).await;
        }
        // What an earlier try left was never synced. If a power cut spoiled it, the envelope is
        // not to blame, and must not be acknowledged as a bad one.
        if let Some(path) = fetched.as_ref().filter(|_| have > 0).map(|it| it.path().to_owned())
            && blocking::run(move || Blob::describe("", &path)).await?.hash != hash
        {
            drop(fetched);
            // If it cannot be removed, the next try would only find it again.
            blocking::run(move || part.map_or(Ok(()), |part| files::remove(&part))).await?;
            return Box::pin(self.download(visit, envelope)).await;
        }
        Ok(fetched)
    }

    /// Judges a large envelope by its header, and fails if the disk has no room for it. What was
    /// fetched of it earlier, in the file `part`, stays only if the rest is to follow.
    async fn is_wanted(&self, visit: &Visit, envelope: &Waiting, part: PathBuf) -> Result<bool> {
        let (size, mut head) = (envelope.size, Vec::new());
        if let Ok(earlier) = tokio::fs::File::open(&part).await {
            earlier.take(HEAD).read_to_end(&mut head).await.at(&part)?;
        }
        let (start, have) = (Waiting { size: HEAD, ..*envelope }, head.len() as u64);
        match visit.mailbox.fetch_from(&start, have, &mut head, &|_| ()).await {
            Err(ClientError::Refused(Refusal::NotHeld)) => return Ok(false),
            fetched => fetched.map_err(|error| visit.failed(error))?,
        }
        let again = part.clone();
        let wanted = self.blocking(move |courier| {
            let wanted = courier.open(&head[..]).and_then(|opening| {
                let (header, from) = (opening.header(), opening.header().from);
                if courier.turn_away(header, size, Route::Relay)?.is_some() {
                    return Ok(false);
                }
                // The envelope and its parts are on the disk together.
                let room =
                    check_room(&courier.store.home, (2 * size).saturating_sub(files::size(&part)));
                room.map_err(|source| DeliveryError::DoesNotFit { from, source: source.into() })?;
                Ok(true)
            });
            if matches!(wanted, Ok(true)) { wanted } else { files::remove(&part).and(wanted) }
        });
        match wanted.await {
            Err(Error::BadEnvelope(_)) if have > 0 => {
                Box::pin(self.is_wanted(visit, envelope, again)).await
            }
            wanted => wanted,
        }
    }
}

//! The files of a call or of its reply, on their way out and in.

use std::path::{Path, PathBuf};

use hnode_protocol::{
    conversation::Tally, envelope::Part, limits::MAX_PART_NAME, message::ATTACHMENT,
};
use hnode_relay::net::{NetError, Wire};
use tempfile::TempDir;

use crate::{
    error::{At, Result, TooLarge},
    handoffs::attachments,
    ledger::FileNames,
    os::{blocking::Blocking, files},
    store::{Blob, Store, check_room},
};

/// A file that is to go with a call or with a reply.
#[derive(Debug)]
pub enum Attachment {
    Path(PathBuf),
    /// A name, and the content.
    Bytes(String, Vec<u8>),
}

/// A folder that files arrive in. It goes when this is dropped.
pub(super) struct Arriving {
    pub folder: TempDir,
    names: FileNames,
}

impl Attachment {
    /// Copies it, so that what is checked is what is sent. One past a limit is not read.
    pub(super) fn copied(self, store: &Store, tally: impl FnOnce(u64) -> bool) -> Result<Blob> {
        let within = |size| tally(size).then_some(()).ok_or(TooLarge::CallFiles);
        match self {
            Self::Path(path) => {
                within(path.metadata().at(&path)?.len())?;
                let (name, path) = attachments(store, &[path])?.remove(0);
                store.blob_from(&name, &path)
            }
            Self::Bytes(name, bytes) => {
                within(bytes.len() as u64)?;
                let name = format!("{ATTACHMENT}{name}");
                store.blob(&name[..name.floor_char_boundary(MAX_PART_NAME)], &bytes)
            }
        }
    }

    pub(super) fn all_copied(all: Vec<Self>, store: &Store) -> Result<Vec<Blob>> {
        let mut tally = Tally::default();
        all.into_iter().map(|it| it.copied(store, |size| tally.file(size))).collect()
    }
}

pub(super) async fn send(wire: &mut Wire, blob: &Blob) -> Result<()> {
    let file = tokio::fs::File::open(blob.file.path()).await.at(blob.file.path())?;
    Ok(wire.send_body(file, blob.part.size, &|_| {}).await?)
}

/// A new folder under the node's `parent`. Upkeep removes it if it is kept, or left by a crash.
pub(super) async fn call_folder(store: &Store, parent: &'static str) -> Result<TempDir> {
    let made = store.blocking(move |store| {
        let parent = files::folder(store.home.join(parent))?;
        tempfile::Builder::new().prefix("call-").tempdir_in(&parent).at(&parent)
    });
    made.await
}

impl Arriving {
    pub async fn new(store: &Store, parent: &'static str) -> Result<Self> {
        Ok(Self { folder: call_folder(store, parent).await?, names: FileNames::default() })
    }

    /// Saves the bytes of `part`, which come next on `wire`, under a name that is safe.
    pub async fn receive(&mut self, store: &Store, wire: &mut Wire, part: Part) -> Result<PathBuf> {
        let name = part.name.strip_prefix(ATTACHMENT).unwrap_or(&part.name);
        let (path, size) = (self.folder.path().join(self.names.add(1, name)), part.size);
        store.blocking(move |store| check_room(&store.home, size)).await?;
        let file = tokio::fs::File::create_new(&path).await.at(&path)?;
        wire.recv_body(file, size, &|_| {}).await?;
        store.blocking(move |_| verified(&part, &path).map(|()| path)).await
    }
}

fn verified(part: &Part, path: &Path) -> Result<()> {
    if Blob::describe(&part.name, path)? == *part {
        Ok(())
    } else {
        Err(NetError::Malformed.into())
    }
}

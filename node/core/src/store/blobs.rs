//! Messages' parts, as files in `blobs/` named by their message and their hash.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
    thread::{self, JoinHandle},
};

use hnode_protocol::{HandoffId, Hash, envelope::Part, limits::MIB};
use tempfile::NamedTempFile;

use super::Store;
use crate::{
    error::{At, HomeError, Result},
    os::files,
    text,
};

/// A part that is being prepared, and is not yet any message's.
pub(crate) struct Blob {
    pub part: Part,
    pub file: NamedTempFile,
}

impl Blob {
    /// Describes what is in the file at `path`.
    pub fn describe(name: &str, path: &Path) -> Result<Part> {
        let mut hasher = blake3::Hasher::new();
        hasher.update_reader(File::open(path).at(path)?).at(path)?;
        Ok(Part { name: name.into(), size: hasher.count(), hash: hasher.finalize().into() })
    }
}

/// A large file that is being written. The disk gets it meanwhile, so its last sync has little to do.
pub(crate) struct Spool {
    file: NamedTempFile,
    unsynced: usize,
    syncing: Option<JoinHandle<io::Result<()>>>,
}

impl Spool {
    /// So many bytes are worth a thread and a sync.
    const STEP: usize = 8 << 20;

    pub fn new(file: NamedTempFile) -> Self {
        Self { file, unsynced: 0, syncing: None }
    }

    /// The file, of which the end is not synced yet.
    pub fn finish(mut self) -> io::Result<NamedTempFile> {
        self.flush().map(|()| self.file)
    }
}

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.unsynced >= Self::STEP && self.syncing.as_ref().is_none_or(JoinHandle::is_finished)
        {
            self.flush()?;
            let file = self.file.as_file().try_clone()?;
            self.syncing = Some(thread::Builder::new().spawn(move || files::sync(&file))?);
            self.unsynced = 0;
        }
        self.file.write(bytes).inspect(|count| self.unsynced += count)
    }

    /// The system reports a failed write to one sync only, so no sync's outcome may be dropped.
    fn flush(&mut self) -> io::Result<()> {
        let Some(syncing) = self.syncing.take() else { return Ok(()) };
        syncing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl Store {
    /// A private file that goes when it is dropped.
    pub fn scratch(&self) -> Result<NamedTempFile> {
        let folder = self.scratch_folder()?;
        NamedTempFile::new_in(&folder).at(&folder)
    }

    /// Where files that can be made again are kept, for at most a day.
    pub fn scratch_folder(&self) -> Result<PathBuf> {
        files::folder(self.home.join("tmp"))
    }

    /// A part that holds `bytes`.
    pub fn blob(&self, name: &str, bytes: &[u8]) -> Result<Blob> {
        let mut file = self.scratch()?;
        file.write_all(bytes).at(file.path())?;
        Ok(Blob {
            part: Part { name: name.into(), size: bytes.len() as u64, hash: Hash::of(bytes) },
            file,
        })
    }

    /// A part that holds a copy of a file, so that what is checked is what is sent.
    pub fn blob_from(&self, name: &str, path: &Path) -> Result<Blob> {
        let mut file = self.scratch()?;
        io::copy(&mut File::open(path).at(path)?, file.as_file_mut()).at(path)?;
        Ok(Blob { part: Blob::describe(name, file.path())?, file })
    }

    /// `part`, whose bytes are in a file of ours that is about to be deleted.
    pub fn blob_linked(&self, part: Part, path: &Path) -> Result<Blob> {
        // Windows syncs only a file that is open for writing.
        let open = |new: &Path| File::options().read(true).write(true).open(new);
        let link = |new: &Path| fs::hard_link(path, new).and_then(|()| open(new));
        let file = match tempfile::Builder::new().make_in(self.scratch_folder()?, link) {
            Ok(file) => file,
            // Not every file system has links.
            Err(_) => self.blob_from(&part.name, path)?.file,
        };
        Ok(Blob { part, file })
    }

    /// Makes `blobs` the parts of the message `owner`. Do this before the commit that names them.
    pub fn keep_blobs(&self, owner: HandoffId, blobs: Vec<Blob>) -> Result<Vec<Part>> {
        files::folder(self.home.join("blobs"))?;
        let keep =
            |Blob { part, file }| files::keep(file, &self.blob_path(owner, &part)).map(|()| part);
        blobs.into_iter().map(keep).collect()
    }

    /// Where a part of the message `owner` is.
    pub fn blob_path(&self, owner: HandoffId, part: &Part) -> PathBuf {
        self.home.join("blobs").join(format!("{owner}.{}", part.hash))
    }

    /// Fails unless each part of the message `owner` is here, at its full length. Upkeep removes
    /// blobs that no row names, so the transaction that first names them asks this.
    pub fn check_blobs(&self, owner: HandoffId, parts: &[Part]) -> Result<()> {
        for part in parts.iter().filter(|part| part.size > 0) {
            let path = self.blob_path(owner, part);
            match fs::metadata(&path) {
                Ok(about) if about.len() == part.size => {}
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error).at(&path),
                _ => {
                    return Err(
                        HomeError::MissingBlob { name: text::line(&part.name), path }.into()
                    );
                }
            }
        }
        Ok(())
    }

    /// Frees the parts of a message whose row is gone.
    pub fn drop_blobs(&self, owner: HandoffId, parts: &[Part]) {
        for part in parts {
            // Two parts may share a file, and one that stays costs only space.
            let _ = fs::remove_file(self.blob_path(owner, part));
        }
    }
}

/// Fails unless the disk of `home` has room for `bytes` more, and then some for the database.
pub(crate) fn check_room(home: &Path, bytes: u64) -> Result<()> {
    let (needed, free) = (bytes.saturating_add(MIB), files::free_space(home)?);
    if needed <= free { Ok(()) } else { Err(HomeError::NoRoom { needed, free }.into()) }
}

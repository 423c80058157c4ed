//! The node's folder as one file: a tar archive, compressed with zstd and encrypted with age.

use std::{
    fs::File,
    io::{BufWriter, ErrorKind, Read},
    path::{Path, PathBuf},
};

use age::{Encryptor, scrypt::Recipient};
use walkdir::{DirEntry, WalkDir};

use super::Upkeep;
use crate::{
    error::{At, BackupError, Result},
    os::files,
};

/// How every age file starts.
const AGE: &[u8] = b"age-encryption.org/";

/// Scrypt's cost, as the `age` program sets it: 256 MiB and about a second.
pub(super) const WORK_FACTOR: u8 = 18;

impl Upkeep {
    /// Writes the backup to `path`, in place of any earlier one, and returns the full path.
    pub fn backup(&self, path: &Path, passphrase: &str) -> Result<PathBuf> {
        let (store, path) = (&self.store, std::path::absolute(path).at(path)?);
        let folder = path.parent().unwrap_or(&path);
        if passphrase.is_empty() {
            return Err(BackupError::NoPassphrase.into());
        } else if folder.canonicalize().at(folder)?.starts_with(store.home.canonicalize()?) {
            return Err(BackupError::InsideHome(path).into());
        } else if path.exists() && !is_replaceable(&path) {
            return Err(BackupError::Exists(path).into());
        }
        store.consent(&format!("write this node's keys and handoffs to {}", path.display()))?;

        // The database comes first: every file that it names was complete before its commit.
        let database = store.scratch()?;
        store.maintain("VACUUM INTO ?", [database.path().to_string_lossy()])?;
        let mut recipient = Recipient::new(passphrase.to_owned().into());
        recipient.set_work_factor(WORK_FACTOR);
        let encryptor = Encryptor::with_recipients([&recipient as _].into_iter());
        let mut file = files::beside(&path)?;
        let write = || -> Result<()> {
            let encryptor = encryptor.map_err(std::io::Error::other)?;
            let sealed = encryptor.wrap_output(BufWriter::new(file.as_file_mut()))?;
            let mut archive = tar::Builder::new(zstd::Encoder::new(sealed, 1)?);
            add(&mut archive, database.path(), Path::new("node.db"))?;
            let entries = WalkDir::new(&store.home).follow_links(true).min_depth(1).into_iter();
            for entry in entries.filter_entry(is_kept) {
                match entry {
                    Ok(entry) if entry.file_type().is_file() => {
                        let name = entry.path().strip_prefix(&store.home).unwrap_or(entry.path());
                        add(&mut archive, entry.path(), name)?;
                    }
                    Err(error)
                        if error.io_error().is_some_and(|it| it.kind() != ErrorKind::NotFound) =>
                    {
                        return Err(std::io::Error::from(error).into());
                    }
                    _ => {}
                }
            }
            archive.into_inner()?.finish()?.finish()?.into_inner().map_err(|it| it.into_error())?;
            Ok(())
        };
        write().at(&path)?;
        files::keep(file, &path).map(|()| path)
    }
}

fn is_replaceable(path: &Path) -> bool {
    let mut start = Vec::new();
    let read = |file: File| file.take(AGE.len() as u64).read_to_end(&mut start);
    path.is_file() && File::open(path).and_then(read).is_ok() && (start.is_empty() || start == AGE)
}

/// Leaves out what is made again, and the worktrees, which belong to their repositories.
fn is_kept(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    match entry.depth() {
        1 => {
            !["tmp", "locks", "cache", "serve.log"].contains(&&*name)
                && !name.starts_with("node.db")
        }
        3 => name != "code" || !entry.path().join(".git").exists(),
        _ => true,
    }
}

/// Adds a file, unless the running node has just removed it.
fn add(archive: &mut tar::Builder<impl std::io::Write>, path: &Path, name: &Path) -> Result<()> {
    let file = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        file => file.at(path)?,
    };
    let (mut header, about) = (tar::Header::new_gnu(), file.metadata().at(path)?);
    header.set_metadata(&about);
    header.set_mode(0o600);
    // Exactly the length in the header, even of a file that somebody changes meanwhile.
    let bytes = file.chain(std::io::repeat(0)).take(about.len());
    Ok(archive.append_data(&mut header, name, bytes)?)
}

//! The node's folder as one file: a tar archive, compressed with zstd and encrypted with age.

use std::{
    fs::File,
    io::{BufWriter, ErrorKind, Read},
    path::{Path, PathBuf},
};

use age::{Encryptor, scrypt::Recipient, secrecy::SecretString};
use hnode_sessions::real_path;
use unicode_normalization::UnicodeNormalization;
use walkdir::{DirEntry, WalkDir};

use super::{Upkeep, restore::open};
use crate::{
    calls::ANSWERING,
    clients::PROGRAM_FOLDER,
    error::{At, BackupError, Result},
    handoffs::is_worktree,
    os::files,
};

/// Scrypt's cost, as the `age` program sets it: 256 MiB and about a second.
pub(super) const WORK_FACTOR: u8 = 18;

impl Upkeep {
    /// Writes the backup to `path`, in place of any earlier one, and returns the full path.
    pub fn backup(&self, path: &Path, passphrase: &str) -> Result<PathBuf> {
        let (store, path) = (&self.store, std::path::absolute(path).at(path)?);
        let folder = path.parent().unwrap_or(&path);
        if passphrase.trim().is_empty() {
            return Err(BackupError::NoPassphrase.into());
        } else if files::within(&store.home, &real_path(folder).at(folder)?).is_some() {
            return Err(BackupError::InsideHome(path).into());
        } else if path.exists() && !is_replaceable(&path, passphrase) {
            return Err(BackupError::Exists(path).into());
        }
        store.consent(&format!("write this node's keys and handoffs to {}", path.display()))?;

        // The database comes first: every file that it names was complete before its commit.
        let database = store.scratch()?;
        store.maintain("VACUUM INTO ?", [database.path().to_string_lossy()])?;
        // With no name, so that no copy stays if this process is killed.
        let database = database.into_file();
        let mut recipient = Recipient::new(secret(passphrase));
        recipient.set_work_factor(WORK_FACTOR);
        let encryptor = Encryptor::with_recipients([&recipient as _].into_iter());
        let mut file = files::beside(&path)?;
        let write = || -> Result<()> {
            let encryptor = encryptor.map_err(std::io::Error::other)?;
            let sealed = encryptor.wrap_output(BufWriter::new(file.as_file_mut()))?;
            let mut archive = tar::Builder::new(zstd::Encoder::new(sealed, 1)?);
            add(&mut archive, database, Path::new("node.db"))?;
            let entries = WalkDir::new(&store.home).follow_links(true).min_depth(1).into_iter();
            for entry in entries.filter_entry(is_kept) {
                match entry {
                    Ok(entry) if entry.file_type().is_file() => {
                        let name = entry.path().strip_prefix(&store.home).unwrap_or(entry.path());
                        match File::open(entry.path()) {
                            // The running node has just removed it.
                            Err(error) if error.kind() == ErrorKind::NotFound => {}
                            file => add(&mut archive, file.at(entry.path())?, name)?,
                        }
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

/// The same passphrase, however a keyboard composes its letters or an editor pads its line.
pub(super) fn secret(passphrase: &str) -> SecretString {
    String::from_iter(passphrase.trim().nfc()).into()
}

fn is_replaceable(path: &Path, passphrase: &str) -> bool {
    let first = || -> Option<PathBuf> {
        Some(open(path, passphrase).ok()?.entries().ok()?.next()?.ok()?.path().ok()?.into())
    };
    path.is_file() && (files::size(path) == 0 || first() == Some("node.db".into()))
}

/// Leaves out what is made again, and the worktrees, which belong to their repositories.
fn is_kept(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    match entry.depth() {
        1 => {
            !["tmp", "locks", "cache", "serve.log", ANSWERING, PROGRAM_FOLDER].contains(&&*name)
                && !name.starts_with("node.db")
        }
        3 => !is_worktree(entry.path()) || !entry.path().join(".git").exists(),
        _ => true,
    }
}

fn add(archive: &mut tar::Builder<impl std::io::Write>, file: File, name: &Path) -> Result<()> {
    let (mut header, about) = (tar::Header::new_gnu(), file.metadata().at(name)?);
    header.set_metadata(&about);
    header.set_mode(0o600);
    // Exactly the length in the header, even of a file that somebody changes meanwhile.
    let bytes = file.chain(std::io::repeat(0)).take(about.len());
    Ok(archive.append_data(&mut header, name, bytes)?)
}

//! Private folders, files that appear whole or not at all, and locks.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use same_file::Handle;
use tempfile::NamedTempFile;

use super::blocking;
use crate::error::{At, HomeError, Result};

/// How long a lock or the database is waited for. Whoever holds one for longer may be suspended.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

/// Makes `path` and its parents, for the owner alone.
pub(crate) fn folder(path: impl Into<PathBuf>) -> Result<PathBuf> {
    blocking::check();
    let path = path.into();
    if !path.is_dir() {
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&path).at(&path)?;
        sync_parent(&path)?;
    }
    Ok(path)
}

/// A private temporary file beside `path`, to be given to [`keep`].
pub(crate) fn beside(path: &Path) -> Result<NamedTempFile> {
    blocking::check();
    NamedTempFile::new_in(parent(path)).at(path)
}

/// Puts a finished temporary file at `path`, durably.
pub(crate) fn keep(file: NamedTempFile, path: &Path) -> Result<()> {
    blocking::check();
    file.as_file().sync_all().at(path)?;
    file.persist(path).map_err(io::Error::from).at(path)?;
    sync_parent(path)
}

/// Writes a private file atomically and durably.
pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut file = beside(path)?;
    file.write_all(bytes).at(path)?;
    keep(file, path)
}

/// Copies a file as [`write`] would write it.
pub(crate) fn copy(from: &Path, to: &Path) -> Result<()> {
    let mut file = beside(to)?;
    io::copy(&mut File::open(from).at(from)?, file.as_file_mut()).at(from)?;
    keep(file, to)
}

/// Waits for the lock `name`. The system frees it when the file is dropped or its process dies.
pub(crate) fn lock(home: &Path, name: &str) -> Result<File> {
    let started = Instant::now();
    while started.elapsed() < PATIENCE {
        if let Some(file) = try_lock(home, name)? {
            return Ok(file);
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    Err(HomeError::Locked(home.join("locks").join(name)).into())
}

/// The lock `name`, unless someone holds it.
pub(crate) fn try_lock(home: &Path, name: &str) -> Result<Option<File>> {
    try_locking(home, name, File::try_lock)
}

fn try_locking(
    home: &Path,
    name: &str,
    how: fn(&File) -> Result<(), TryLockError>,
) -> Result<Option<File>> {
    let path = folder(home.join("locks"))?.join(name);
    loop {
        let file = File::options().create(true).append(true).read(true).open(&path).at(&path)?;
        match how(&file) {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(error).at(home),
        }
        // A file that `remove_idle_locks` took away just before we locked it keeps nobody out.
        let locked = Handle::from_file(file.try_clone().at(&path)?).at(&path)?;
        match Handle::from_path(&path) {
            Ok(named) if named == locked => return Ok(Some(file)),
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error).at(&path),
            _ => {}
        }
    }
}

/// The lock `name` together with all others who share it, unless someone holds it alone.
pub(crate) fn try_share(home: &Path, name: &str) -> Result<Option<File>> {
    try_locking(home, name, File::try_lock_shared)
}

/// Removes the files of the locks that nobody holds. Only those named `kind-id` can pile up.
pub(crate) fn remove_idle_locks(home: &Path) -> Result<()> {
    for path in entries(&home.join("locks")) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name.contains('-')
            && let Some(_held) = try_lock(home, &name)?
        {
            remove(&path)?;
        }
    }
    Ok(())
}

/// [`lock`], for async code: dropping the future stops the wait.
pub(crate) async fn lock_async(home: &Path, name: &str) -> Result<File> {
    loop {
        if let Some(file) = try_lock_async(home, name).await? {
            return Ok(file);
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

pub(crate) async fn try_lock_async(home: &Path, name: &str) -> Result<Option<File>> {
    let (home, name) = (home.to_owned(), name.to_owned());
    blocking::run(move || try_lock(&home, &name)).await
}

/// What `folder` holds; nothing if it cannot be listed.
pub(crate) fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    blocking::check();
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Removes a file, or a folder with all in it, if it is there.
pub(crate) fn remove(path: &Path) -> Result<()> {
    let is_folder = path.symlink_metadata().is_ok_and(|about| about.is_dir());
    match if is_folder { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error).at(path),
        _ => Ok(()),
    }
}

/// The bytes in a file, or in all the files under a folder.
pub(crate) fn size(path: &Path) -> u64 {
    let files = walkdir::WalkDir::new(path).into_iter().flatten().flat_map(|it| it.metadata());
    files.filter(fs::Metadata::is_file).map(|about| about.len()).sum()
}

/// The bytes that can still be written to the disk that `folder` is on.
pub(crate) fn free_space(folder: &Path) -> Result<u64> {
    fs4::available_space(folder).at(folder)
}

/// A temporary folder for the owner alone.
pub(crate) fn temporary_folder() -> Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("hnode-").tempdir().at(std::env::temp_dir())
}

/// Makes `name` a symbolic link to `target`, which exists.
pub(crate) fn link(target: &Path, name: &Path) -> Result<()> {
    #[cfg(unix)]
    let made = std::os::unix::fs::symlink(target, name);
    #[cfg(windows)]
    let made = match target.is_dir() {
        true => std::os::windows::fs::symlink_dir(target, name),
        false => std::os::windows::fs::symlink_file(target, name),
    };
    made.at(name)
}

/// Whether other users have access to `path`.
#[cfg(unix)]
pub(crate) fn is_shared(path: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;
    path.metadata().is_ok_and(|about| about.permissions().mode() & 0o077 != 0)
}

/// A user's data folder is private by its inherited access list.
#[cfg(not(unix))]
pub(crate) fn is_shared(_: &Path) -> bool {
    false
}

/// Makes a new name in a folder survive a power cut.
pub(crate) fn sync_parent(path: &Path) -> Result<()> {
    // Windows cannot open a folder, and journals its names itself.
    if cfg!(unix) {
        File::open(parent(path)).and_then(|folder| folder.sync_all()).at(path)
    } else {
        Ok(())
    }
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

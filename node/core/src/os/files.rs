//! Private folders, files that appear whole or not at all, and locks.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

pub(crate) use hnode_relay::private::{is_shared, missing, restrict};
use same_file::Handle;
use tempfile::NamedTempFile;

use super::blocking;
use crate::error::{At, HomeError, Result};

/// How long a lock or the database is waited for. Whoever holds one for longer may be suspended.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

/// Whether a new file is open to all whom its folder is open to.
pub(crate) const INHERIT_ACCESS: bool = cfg!(windows);

/// Makes `path` and its parents, for the owner alone.
pub(crate) fn folder(path: impl Into<PathBuf>) -> Result<PathBuf> {
    blocking::check();
    let path = path.into();
    if !path.is_dir() {
        let made = missing(&path);
        hnode_relay::private::folder(&path).at(&path)?;
        made.into_iter().try_for_each(sync_parent)?;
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
    sync(file.as_file()).at(path)?;
    let file = put(file, path).at(path)?;
    // Windows writes a new name out with its file.
    if cfg!(windows) { sync(&file).at(path) } else { sync_parent(path) }
}

/// Gives a temporary file the name `path`. On Windows, `persist` takes no long path and replaces
/// no file that is open.
pub(crate) fn put(file: NamedTempFile, path: &Path) -> io::Result<File> {
    let (file, temporary) = file.keep()?;
    rename(&temporary, path).map(|()| file).inspect_err(|_| drop(fs::remove_file(temporary)))
}

/// Renames a file or a folder. Windows refuses that while a virus scanner or an indexer has a new
/// file open, which is not for long.
pub(crate) fn rename(from: &Path, to: &Path) -> io::Result<()> {
    const ACCESS_DENIED: i32 = 5;
    const SHARING_VIOLATION: i32 = 32;
    let is_held = |error: &io::Error| {
        cfg!(windows) && matches!(error.raw_os_error(), Some(ACCESS_DENIED | SHARING_VIOLATION))
    };
    let started = Instant::now();
    loop {
        match fs::rename(from, to) {
            Err(error) if is_held(&error) && !to.is_dir() && started.elapsed().as_secs() < 2 => {
                std::thread::sleep(Duration::from_millis(20));
            }
            renamed => return renamed,
        }
    }
}

/// Waits until a file that is open for writing is on its disk.
pub(crate) fn sync(file: &File) -> io::Result<()> {
    let synced = file.sync_all();
    // On macOS that is `F_FULLFSYNC`, which a network volume may lack. SQLite does the same.
    #[cfg(unix)]
    {
        use rustix::io::Errno;
        let why = synced.as_ref().err().and_then(Errno::from_io_error);
        let is_lacking = |why| [Errno::NOTSUP, Errno::INVAL, Errno::NOTTY].contains(&why);
        if cfg!(target_os = "macos") && why.is_some_and(is_lacking) {
            return Ok(rustix::fs::fsync(file)?);
        }
    }
    synced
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
        // Windows locks no file that is open only for appending.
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

/// What follows `folder` in the real path `path`. The file system says which folders are the same,
/// since it may ignore case or show one in two places.
pub(crate) fn within<'a>(folder: &Path, path: &'a Path) -> Option<&'a Path> {
    // No file is opened: closing one of the database's would free SQLite's locks on it.
    let is_it = |it: &&Path| it.is_dir() && same_file::is_same_file(it, folder).unwrap_or(false);
    path.strip_prefix(path.ancestors().find(is_it)?).ok()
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
    let folder = builder.prefix("hnode-").tempdir().at(std::env::temp_dir())?;
    if is_shared(folder.path()) {
        restrict(folder.path());
    }
    Ok(folder)
}

/// Makes `name` a link to `target`, which exists. On Windows a symbolic one needs a privilege, and
/// a file on another drive can only be copied.
pub(crate) fn link(target: &Path, name: &Path) -> Result<()> {
    #[cfg(unix)]
    let made = std::os::unix::fs::symlink(target, name);
    #[cfg(windows)]
    let made = match target.is_dir() {
        true => junction::create(target, name),
        false => fs::hard_link(target, name).or_else(|_| fs::copy(target, name).map(drop)),
    };
    made.at(name)
}

/// Makes a new name in a folder survive a power cut.
pub(crate) fn sync_parent(path: &Path) -> Result<()> {
    // Windows cannot sync a folder, and journals its names in order.
    if cfg!(unix) {
        File::open(parent(path)).and_then(|folder| sync(&folder)).at(path)
    } else {
        Ok(())
    }
}

pub(crate) fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_with_a_long_path_is_replaced() {
        let home = tempfile::tempdir().unwrap();
        let path = folder(home.path().join("received")).unwrap().join("n".repeat(250));
        write(&path, b"old").unwrap();
        write(&path, b"new").unwrap();
        assert_eq!((fs::read(&path).unwrap(), entries(parent(&path)).count()), (b"new".into(), 1));
    }

    #[test]
    fn a_lock_keeps_out_others_of_the_same_process() {
        let home = tempfile::tempdir().unwrap();
        let is_free = |name| try_lock(home.path(), name).unwrap().is_some();
        let _shared = [(); 2].map(|()| try_share(home.path(), "draft-1").unwrap().unwrap());
        remove_idle_locks(home.path()).unwrap();
        assert_eq!(["draft-1", "draft-2"].map(is_free), [false, true]);
    }
}

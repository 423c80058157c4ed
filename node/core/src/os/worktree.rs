//! Git's names, programs and links, as this system's disks hold them.

use std::{
    fs::{self, File, Metadata, OpenOptions},
    io,
    path::{Path, PathBuf},
};

/// A path for a setting of git's that is to name nothing. On Windows, anyone can make a `\dev\null`.
pub(crate) const NOWHERE: &str = if cfg!(windows) { "nul" } else { "/dev/null" };

/// The path that git writes as `bytes`.
pub(crate) fn path_of(bytes: &[u8]) -> PathBuf {
    #[cfg(unix)]
    return <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into();
    #[cfg(not(unix))]
    return String::from_utf8_lossy(bytes).into_owned().into();
}

/// Whether a file can have the name that git gives it. On Windows the second part of `a/C:b` would
/// lead to another drive, and `a/NUL` is no file.
pub(crate) fn can_hold(name: &str) -> bool {
    !cfg!(windows) || name.split('/').all(super::names::suits_windows)
}

/// A new file. It is never one that a link leads to.
pub(crate) fn create(path: &Path, is_program: bool) -> io::Result<File> {
    let mut options = OpenOptions::new();
    let _mode = if is_program { 0o777 } else { 0o666 };
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, _mode);
    options.write(true).create_new(true).open(path)
}

/// Whether the disk shows a file as a program. That of Windows never does.
pub(crate) fn is_program(_about: &Metadata) -> bool {
    #[cfg(unix)]
    return std::os::unix::fs::MetadataExt::mode(_about) & 0o100 != 0;
    #[cfg(not(unix))]
    return false;
}

/// Makes a link or, as git does where there are none, a file that holds its target.
pub(crate) fn link(path: &Path, target: &[u8]) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(path_of(target), path);
    #[cfg(not(unix))]
    return io::Write::write_all(&mut create(path, false)?, target);
}

/// A link's target, as git writes it.
pub(crate) fn target_of(link: &Path) -> io::Result<Vec<u8>> {
    let target = fs::read_link(link)?.into_os_string().into_encoded_bytes();
    let slash = |byte| if cfg!(windows) && byte == b'\\' { b'/' } else { byte };
    Ok(target.into_iter().map(slash).collect())
}

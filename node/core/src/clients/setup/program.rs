//! The program that a client's settings and a service name. Where hnode was run from a place that
//! may go, that is a copy in the node's folder.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use hnode_protocol::Hash;

use crate::{
    error::{At, Result},
    os::{copy_program, files, lasting_program},
    store,
};

/// In the node's folder. It holds the copy, its [`Release`], and an empty file for each user.
pub(crate) const FOLDER: &str = "program";
const RELEASE: &str = "release.json";
const USER: &str = "for-";

/// The database's format and the version, by which releases are ordered; and the program's size,
/// which tells builds of one release apart.
type Release = ([u64; 4], u64);

/// The program of one node. A user of it is named by a text that is its own, such as a file's path.
pub struct Program {
    home: PathBuf,
}

impl Program {
    pub fn of(home: &Path) -> Result<Self> {
        Ok(Self { home: std::path::absolute(home).at(home)? })
    }

    /// The path to write into settings. It leads to this release once [`Program::keep`] has run.
    pub fn path(&self) -> Result<PathBuf> {
        Ok(lasting_program()?.unwrap_or_else(|| self.copy()))
    }

    /// Makes the copy if [`Program::path`] is that, and keeps it for `user`.
    pub fn keep(&self, user: &str) -> Result<()> {
        if self.path()? != self.copy() {
            return Ok(());
        }
        let _alone = files::lock(&self.home, FOLDER)?;
        files::folder(self.file(""))?;
        files::write(&self.mark(user), b"")?;
        if self.is_current()? { Ok(()) } else { self.replace() }
    }

    /// Says that `user` names the copy no longer. It goes with its last user.
    pub fn release(&self, user: &str) -> Result<()> {
        if !self.mark(user).exists() {
            return Ok(());
        }
        let _alone = files::lock(&self.home, FOLDER)?;
        files::remove(&self.mark(user))?;
        let is_mark = |path: PathBuf| {
            path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(USER))
        };
        if !files::entries(&self.file("")).any(is_mark) {
            files::remove(&self.file(RELEASE))?;
            // Windows keeps a program for as long as it runs.
            let _ = files::remove(&self.file(""));
        }
        Ok(())
    }

    /// Replaces the copy with this program, unless that is older. Call it before the node is opened,
    /// so that the copy never meets a database that is too new for it.
    pub fn follow_upgrade(&self) -> Result<()> {
        let is_due = || -> Result<bool> {
            let Some((kept, _)) = self.kept() else { return Ok(false) };
            Ok(kept <= running()?.0 && !self.is_current()?)
        };
        if is_due()?
            && let Some(_alone) = files::try_lock(&self.home, FOLDER)?
            && is_due()?
        {
            self.replace()?;
        }
        Ok(())
    }

    /// Whether there is a copy, of this release or a later one.
    pub(super) fn is_sound(&self) -> Result<bool> {
        let (order, _) = running()?;
        Ok(self.kept().is_some_and(|(kept, size)| kept >= order && self.has_size(size)))
    }

    pub fn copy(&self) -> PathBuf {
        self.file(&format!("hnode{}", env::consts::EXE_SUFFIX))
    }

    fn is_current(&self) -> Result<bool> {
        let release = running()?;
        Ok(self.kept() == Some(release) && self.has_size(release.1))
    }

    /// The copy may be a second name of a file that has been written over since.
    fn has_size(&self, size: u64) -> bool {
        self.copy().metadata().is_ok_and(|about| about.len() == size)
    }

    fn replace(&self) -> Result<()> {
        let release = running()?;
        copy_program(&self.copy())?;
        files::write(&self.file(RELEASE), &serde_json::to_vec(&release)?)
    }

    fn kept(&self) -> Option<Release> {
        serde_json::from_slice(&fs::read(self.file(RELEASE)).ok()?).ok()
    }

    fn mark(&self, user: &str) -> PathBuf {
        self.file(&format!("{USER}{:.16}", Hash::of(user.as_bytes()).to_string()))
    }

    fn file(&self, name: &str) -> PathBuf {
        self.home.join(FOLDER).join(name)
    }
}

fn running() -> Result<Release> {
    let version = [
        env!("CARGO_PKG_VERSION_MAJOR"),
        env!("CARGO_PKG_VERSION_MINOR"),
        env!("CARGO_PKG_VERSION_PATCH"),
    ];
    let [major, minor, patch] = version.map(|number| number.parse().unwrap_or_default());
    Ok(([store::FORMAT as u64, major, minor, patch], env::current_exe()?.metadata()?.len()))
}

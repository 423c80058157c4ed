//! Changing files that the user owns: all of them or none, and nothing about one but its text.

use std::{
    fs::{self, File, Metadata},
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;

use super::{blocking, files, text_form::Form};
use crate::error::{AgentError, At, Error, Result};

/// As many symbolic links in a row as Linux follows.
const MAX_LINKS: usize = 40;

/// A file as it was when it was read.
pub(crate) struct UserFile {
    /// `None` if there is no such file.
    pub text: Option<String>,
    path: PathBuf,
    /// Where the path's links lead, even if nothing is there.
    target: PathBuf,
    form: Form,
}

/// A file and its new text. `None` removes it.
pub(crate) type Edit<'a> = (&'a UserFile, Option<&'a str>);

impl UserFile {
    pub fn read(path: &Path) -> Result<Self> {
        blocking::check();
        let read = bytes(path).and_then(|bytes| bytes.map(|it| Form::of(&it)).transpose());
        let (text, form) = read.at(path)?.unzip();
        let follow = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
        let target = std::iter::successors(Some(std::path::absolute(path)?), follow);
        let target = target.take(MAX_LINKS).last().unwrap_or_default();
        Ok(Self { text, path: path.into(), target, form: form.unwrap_or(Form::PLAIN) })
    }

    /// Makes `text` ready beside the file, unless it has to be written in place. `made` gets the
    /// folders that this creates, the outermost first.
    fn prepare(&self, text: &str, made: &mut Vec<PathBuf>) -> io::Result<Option<NamedTempFile>> {
        let folder = self.target.parent().unwrap_or(&self.target);
        made.extend(files::missing(folder).into_iter().rev().map(PathBuf::from));
        fs::create_dir_all(folder)?;
        // A rename would also replace a file that the user has made read-only.
        let opened = self.text.as_ref().map(|_| File::options().write(true).open(&self.target));
        let old = opened.map(|file| file?.metadata()).transpose()?;
        let mut copy = match NamedTempFile::new_in(folder) {
            Err(error) if old.is_some() && error.kind() != ErrorKind::StorageFull => {
                return Ok(None);
            }
            copy => copy?,
        };
        if old.is_some_and(|old| !can_stand_for(copy.as_file(), &old)) {
            return Ok(None);
        }
        copy.write_all(&self.form.encode(text))?;
        files::sync(copy.as_file()).map(|()| Some(copy))
    }

    /// Puts the prepared `copy` in place. A file that is a mount point cannot be replaced.
    fn put(&self, text: Option<&str>, copy: Option<NamedTempFile>) -> Result<()> {
        match text {
            None => fs::remove_file(&self.target)?,
            Some(_) if copy.is_some_and(|copy| files::put(copy, &self.target).is_ok()) => {}
            Some(text) => {
                let bytes = self.form.encode(text);
                // Not emptied first, so that a full disk leaves room to put the old text back.
                let mut file =
                    File::options().write(true).create(true).truncate(false).open(&self.target)?;
                file.write_all(&bytes)?;
                file.set_len(bytes.len() as u64)?;
                return Ok(files::sync(&file)?);
            }
        }
        files::sync_parent(&self.target)
    }
}

/// Makes every edit, or leaves every file as it was.
pub(crate) fn write_all(edits: &[Edit]) -> Result<()> {
    blocking::check();
    let (mut made, mut begun) = (Vec::new(), Vec::new());
    let mut attempt = || {
        let mut ready = Vec::new();
        for &(file, text) in edits.iter().filter(|(file, text)| file.text.as_deref() != *text) {
            let copy = text.map(|text| file.prepare(text, &mut made)).transpose().at(&file.path)?;
            ready.push((file, text, copy.flatten()));
        }
        // Removals come last, since undoing one loses the file's mode.
        ready.sort_by_key(|(_, text, _)| text.is_none());
        for (file, text, copy) in ready {
            // A running client rewrites its settings at any time.
            if bytes(&file.path)? != file.text.as_ref().map(|text| file.form.encode(text)) {
                return Err(AgentError::ChangedMeanwhile(file.path.clone()).into());
            }
            begun.push(file);
            file.put(text, copy).at(&file.path)?;
        }
        made.iter().try_for_each(|folder| files::sync_parent(folder))
    };
    attempt().inspect_err(|_| {
        // The first failure is the one to report.
        for file in begun {
            let _ = file.put(file.text.as_deref(), None);
        }
        for folder in made.iter().rev() {
            let _ = fs::remove_dir(folder);
        }
    })
}

fn bytes(path: &Path) -> Result<Option<Vec<u8>>> {
    match path.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        // Reading a pipe would wait for ever.
        Ok(about) if !about.is_file() => Err(Error::NotText),
        _ => Ok(Some(fs::read(path)?)),
    }
}

/// Gives `copy` the owner and the mode of the `old` file. It cannot have that one's other names,
/// or on Windows its access list.
fn can_stand_for(copy: &File, old: &Metadata) -> bool {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        if old.nlink() > 1 || fchown(copy, Some(old.uid()), Some(old.gid())).is_err() {
            return false;
        }
    }
    !cfg!(windows) && copy.set_permissions(old.permissions()).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_changes_meanwhile_undoes_the_edits_before_it() {
        let folder = tempfile::tempdir().unwrap();
        let [old, new, busy] = ["old", "a/b/new", "busy"].map(|name| folder.path().join(name));
        fs::write(&old, "old text").unwrap();
        let files = [&old, &new, &busy].map(|path| UserFile::read(path).unwrap());
        fs::write(&busy, "theirs").unwrap();
        let error = write_all(&files.each_ref().map(|file| (file, Some("ours")))).unwrap_err();
        assert!(matches!(error, Error::Client(AgentError::ChangedMeanwhile(path)) if path == busy));
        let texts = [old, busy].map(|path| fs::read_to_string(path).unwrap());
        assert_eq!(texts, ["old text", "theirs"]);
        assert_eq!(folder.path().read_dir().unwrap().count(), 2);
    }
}

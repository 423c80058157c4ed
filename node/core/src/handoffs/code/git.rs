//! Running git on bytes, with the programs that its settings name switched off.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    io::{Seek as _, Write as _},
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
};

use hnode_sessions::project_root;

use crate::{
    error::{At, CodeError, Error, Result},
    os::{
        blocking,
        worktree::{NOWHERE, path_of},
    },
    text,
};

/// Git in one folder. It runs no hook from the hooks folder.
pub(super) struct Git {
    dir: PathBuf,
    settings: Vec<(String, &'static str)>,
}

impl Git {
    pub fn new(dir: &Path) -> Git {
        let settings = [
            ("core.hooksPath", NOWHERE),
            ("core.fsmonitor", "false"),
            // A worktree lies deep in the node's folder, and Git for Windows stops at 260 characters.
            ("core.longpaths", "true"),
            ("log.showSignature", "false"),
            ("submodule.recurse", "false"),
            // With either, a bundle may hold objects that `rev-list` does not show to the check.
            ("pack.useSparse", "false"),
            ("pack.useBitmaps", "false"),
        ];
        Git { dir: dir.to_owned(), settings: settings.map(|(k, v)| (k.to_owned(), v)).into() }
    }

    /// The top of the working tree that holds `dir`. One that git refuses to read is an error.
    pub fn around(dir: &Path) -> Result<Option<Git>> {
        let mut ask = Git::new(dir).command(&["rev-parse", "--show-toplevel"]);
        let Output { status, stdout, stderr } = ask.env("LC_ALL", "C").output().map_err(missing)?;
        let said = String::from_utf8_lossy(&stderr);
        if status.success() {
            Ok(Some(Git::new(&path_of(stdout.strip_suffix(b"\n").unwrap_or(&stdout)))))
        } else if said.contains("--add safe.directory") {
            Err(CodeError::NotOwned(project_root(dir)).into())
        } else if said.contains("not a git repository (or any") || said.contains("in a work tree") {
            Ok(None)
        } else {
            Err(CodeError::Git(text::line(&said)).into())
        }
    }

    /// Also switches off every filter, hooks that are named in settings, and the settings that
    /// would make a checkout differ from the sender's.
    pub fn inert(mut self) -> Result<Git> {
        let keys = self.run(&["config", "--list", "--name-only", "-z"])?;
        let keys = String::from_utf8_lossy(&keys);
        let named: BTreeSet<_> = keys.split('\0').filter_map(|k| k.rsplit_once('.')).collect();
        for (name, _) in named {
            let off: &[_] = match name.split_once('.') {
                Some(("filter", _)) => {
                    &[("smudge", ""), ("clean", ""), ("process", ""), ("required", "false")]
                }
                Some(("hook", _)) => &[("enabled", "false")],
                _ => &[],
            };
            self.settings.extend(off.iter().map(|(key, value)| (format!("{name}.{key}"), *value)));
        }
        let plain = [
            ("core.autocrlf", "false"),
            ("core.eol", "lf"),
            ("core.attributesFile", NOWHERE),
            ("core.sparseCheckout", "false"),
        ];
        self.settings.extend(plain.map(|(key, value)| (key.to_owned(), value)));
        Ok(self)
    }

    /// Makes its folder an empty repository whose ids are as long as `like`.
    pub fn init(&self, like: Option<&str>) -> Result<()> {
        let long = like.is_some_and(|id| id.len() == 64);
        let format = if long { "--object-format=sha256" } else { "--object-format=sha1" };
        self.run(&["init", "-q", "--template=", format]).map(drop)
    }

    /// Lets this repository, which [`Git::init`] made, read the `objects` of another.
    pub fn borrow(&self, objects: &[u8]) -> Result<()> {
        let list = self.dir.join(".git/objects/info/alternates");
        std::fs::write(&list, objects).at(&list)
    }

    /// Where its objects are, as a line for [`Git::borrow`], if it is a repository.
    pub fn objects(&self) -> Result<Option<Vec<u8>>> {
        self.ask(&["rev-parse", "--path-format=absolute", "--git-path", "objects"])
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn command<S: AsRef<OsStr>>(&self, args: &[S]) -> Command {
        blocking::check();
        let mut git = Command::new("git");
        git.arg("-C").arg(&self.dir).args(args).stdin(Stdio::null());
        // Inside a git hook these are set, and would point us at the caller's index and files.
        for inherited in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_CONFIG_PARAMETERS"] {
            git.env_remove(inherited);
        }
        git.env("GIT_NO_REPLACE_OBJECTS", "1").env("GIT_OPTIONAL_LOCKS", "0");
        // Not `-c`, which cannot spell a filter whose name holds `=`.
        // The user's own come first, so they hold, `safe.directory` among them, and ours outrank them.
        let own =
            std::env::var("GIT_CONFIG_COUNT").ok().and_then(|it| it.trim().parse::<u16>().ok());
        let own = usize::from(own.unwrap_or(0));
        git.env("GIT_CONFIG_COUNT", (own + self.settings.len()).to_string());
        for (i, (key, value)) in (own..).zip(&self.settings) {
            git.env(format!("GIT_CONFIG_KEY_{i}"), key).env(format!("GIT_CONFIG_VALUE_{i}"), value);
        }
        git
    }

    /// The output of a command that must succeed.
    pub fn run<S: AsRef<OsStr>>(&self, args: &[S]) -> Result<Vec<u8>> {
        finish(self.command(args))
    }

    pub fn text(&self, args: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run(args)?).into_owned())
    }

    /// The output of a command whose failure means "no".
    pub fn ask(&self, args: &[&str]) -> Result<Option<Vec<u8>>> {
        let output = self.command(args).output().map_err(missing)?;
        Ok(output.status.success().then_some(output.stdout))
    }

    pub fn has_commit(&self, id: &str) -> Result<bool> {
        Ok(self.ask(&["cat-file", "-e", &format!("{id}^{{commit}}")])?.is_some())
    }

    pub fn is_shallow(&self) -> Result<bool> {
        Ok(self.text(&["rev-parse", "--is-shallow-repository"])?.trim() == "true")
    }

    /// A command that reads `input`. It goes through a file, so neither side waits on a pipe.
    pub fn fed(&self, args: &[&str], input: &str) -> Result<Command> {
        let temp = std::env::temp_dir();
        let mut file = tempfile::tempfile().at(&temp)?;
        file.write_all(input.as_bytes()).and_then(|()| file.rewind()).at(&temp)?;
        let mut command = self.command(args);
        command.stdin(file);
        Ok(command)
    }
}

pub(super) fn finish(mut command: Command) -> Result<Vec<u8>> {
    let output = command.output().map_err(missing)?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let said = text::line(String::from_utf8_lossy(&output.stderr).trim());
    Err(CodeError::Git(said).into())
}

pub(super) fn missing(error: std::io::Error) -> Error {
    CodeError::NoGit(error).into()
}

/// The records of `-z` output.
pub(super) fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|record| !record.is_empty())
}

/// Whether all that lies between `top` and the relative `path` is a real folder, not a link.
pub(super) fn through_folders(top: &Path, path: &Path) -> bool {
    let is_folder = |dir: &Path| top.join(dir).symlink_metadata().is_ok_and(|meta| meta.is_dir());
    path.ancestors().skip(1).all(is_folder)
}

//! Putting carried code into a new worktree. All of it comes from someone else.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io::{self, Read, Seek as _},
    path::{Component, Path, PathBuf},
};

use super::{
    BUNDLE, Change, FILES, Kind, Manifest, Parts, bad, find,
    git::{self, Git},
    short,
};
use crate::{
    error::{At, CodeError, Result},
    os::{files, worktree},
    text,
};

/// The longest target that a symbolic link can have on common systems.
const MAX_LINK_BYTES: u64 = 4096;

/// Makes `dest` a worktree of the repository around `cwd`, on a new `branch`, holding the code
/// in `parts`. With no repository there, `dest` becomes one, provided that the whole history was
/// carried. Code that came back may build on that in `earlier`.
///
/// All paths are absolute. `dest` appears whole or not at all, and one that exists is left as it is.
pub(crate) fn apply(
    parts: &Parts,
    earlier: &Parts,
    cwd: &Path,
    dest: &Path,
    branch: &str,
) -> Result<()> {
    if dest.exists() {
        return Ok(());
    }

    let manifest = Manifest::among(parts)?.ok_or(CodeError::NoneCarried)?;
    for change in &manifest.changes {
        checked(change.path.as_bytes())?;
    }
    let repository = Git::around(cwd)?.map(Git::inert).transpose()?;
    let require = |id: &str| require(repository.as_ref(), id, cwd);
    let (needs, first) = manifest.builds_on(earlier, |id| require(id).is_ok())?;
    needs.iter().try_for_each(|id| require(id))?;

    let repository = repository.filter(|_| manifest.head.is_some());
    let job = Job { manifest, parts, first, repository, partial: dest.with_extension("partial") };
    job.discard();
    job.build(dest, branch).inspect_err(|_| job.discard())
}

/// What agent clients obey in their folder. Gemini CLI takes its environment from `.env`, and
/// Copilot CLI keeps many kinds of settings in `.github`.
const AGENT_SETTINGS: [&str; 12] = [
    ".agents*",
    ".claude*",
    ".codex*",
    ".env",
    ".gemini*",
    ".github",
    ".mcp.json",
    ".opencode*",
    "AGENTS*.md",
    "CLAUDE*.md",
    "GEMINI*.md",
    "opencode.json*",
];

/// Whether the worktree `dest` holds settings or instructions for an agent client that differ from
/// those committed in the checkout around `cwd`. A client that started there would obey them.
pub(crate) fn brings_agent_settings(dest: &Path, cwd: &Path) -> Result<bool> {
    let git = Git::new(dest).inert()?;
    let mut names = AGENT_SETTINGS.map(|name| format!(":(icase){name}")).to_vec();
    names.push(":(exclude).github/workflows/".into());
    let lists = |command: &[&str]| {
        let args: Vec<_> =
            command.iter().copied().chain(names.iter().map(String::as_str)).collect();
        git.ask(&args).map(|output| output.is_none_or(|paths| !paths.is_empty()))
    };
    let own = Git::new(cwd).ask(&["rev-parse", "--verify", "-q", "HEAD"])?;
    let changed = match own.as_deref().map(String::from_utf8_lossy) {
        Some(own) => lists(&["diff", "--name-only", own.trim(), "--"])?,
        None => lists(&["ls-files", "--"])?,
    };
    Ok(changed || lists(&["ls-files", "--others", "--"])?)
}

fn require(repository: Option<&Git>, id: &str, cwd: &Path) -> Result<()> {
    let Some(git) = repository else {
        return Err(CodeError::NoRepository { commit: short(id).into(), dir: cwd.into() }.into());
    };
    if !git.has_commit(id)? {
        let (commit, dir, shallow) = (id.into(), git.dir().into(), git.is_shallow()?);
        return Err(CodeError::MissingCommit { commit, dir, shallow }.into());
    }
    Ok(())
}

struct Job<'a> {
    manifest: Manifest,
    parts: &'a Parts,
    /// A bundle of commits that the repository lacks, and that the code builds on.
    first: Option<&'a Path>,
    repository: Option<Git>,
    /// Where the worktree is built before it gets its name.
    partial: PathBuf,
}

impl Job<'_> {
    fn build(&self, dest: &Path, branch: &str) -> Result<()> {
        fs::create_dir_all(&self.partial).at(&self.partial)?;
        let head = self.manifest.head.as_deref();
        match (&self.repository, head) {
            (Some(git), Some(head)) => {
                self.import(git, head)?;
                let mut add = git.command(&["worktree", "add", "-q", "--no-checkout", "--detach"]);
                add.arg(&self.partial).arg(head);
                git::finish(add)?;
            }
            _ => {
                let git = Git::new(&self.partial);
                git.init(head)?;
                if let Some(head) = head {
                    self.import(&git, head)?;
                }
            }
        }

        // Settings can depend on the folder and the branch, so they are read again from inside.
        let git = Git::new(&self.partial).inert()?;
        if let Some(head) = head {
            git.run(&["read-tree", "--reset", "-u", head])?;
        }
        self.write_changes()?;
        let branch = free_branch(&git, branch)?;
        if let Some(head) = head {
            git.run(&["update-ref", &branch, head, ""])?;
        }
        git.run(&["symbolic-ref", "HEAD", &branch])?;
        files::rename(&self.partial, dest).at(dest)?;
        if let Some(git) = &self.repository {
            git.run(&[OsStr::new("worktree"), OsStr::new("repair"), dest.as_os_str()])?;
            super::moved::mark(dest)?;
        }
        Ok(())
    }

    /// Adds the bundle's objects to the repository. It changes no ref.
    fn import(&self, git: &Git, head: &str) -> Result<()> {
        for bundle in self.first.into_iter().chain(find(self.parts, BUNDLE)) {
            git.run(&[OsStr::new("bundle"), OsStr::new("unbundle"), bundle.as_os_str()])?;
        }
        // Git takes a shallow clone's bundle, and a branch on it would damage the repository.
        if git.ask(&["rev-list", "--quiet", head, "--not", "--all", "--"])?.is_none() {
            return Err(CodeError::CutHistory.into());
        }
        let names = git.run(&["ls-tree", "-r", "-z", "--name-only", "--full-tree", head])?;
        git::records(&names).try_for_each(|name| checked(name).map(drop))
    }

    fn write_changes(&self) -> Result<()> {
        let changes = &self.manifest.changes;
        // Everything old goes first, since a file may have become a folder or the reverse.
        for change in changes {
            self.remove(&checked(change.path.as_bytes())?)?;
        }
        let path = find(self.parts, FILES).ok_or_else(|| bad("its files are missing"))?;
        let mut content = File::open(path).at(path)?;
        for change in changes.iter().filter(|change| change.kind != Kind::Deleted) {
            self.write(change, content.by_ref().take(change.size))?;
            content.seek_relative(1).at(path)?;
        }
        Ok(())
    }

    fn remove(&self, relative: &Path) -> Result<()> {
        if !git::through_folders(&self.partial, relative) {
            return Ok(());
        }
        let path = self.partial.join(relative);
        if path.symlink_metadata().is_ok_and(|meta| !meta.is_dir()) {
            fs::remove_file(&path).at(&path)?;
        }
        // Only an empty folder can be removed this way.
        for folder in relative.ancestors().filter(|folder| !folder.as_os_str().is_empty()) {
            let _ = fs::remove_dir(self.partial.join(folder));
        }
        Ok(())
    }

    fn write(&self, change: &Change, mut content: impl Read) -> Result<()> {
        let relative = checked(change.path.as_bytes())?;
        let name = text::line(&change.path.lossy());
        let mut path = self.partial.clone();
        for folder in relative.parent().into_iter().flatten() {
            path.push(folder);
            match path.symlink_metadata() {
                Ok(meta) if meta.is_dir() => {}
                Ok(_) => return Err(bad(format!("{name} lies behind a link or a file"))),
                Err(_) => fs::create_dir(&path).at(&path)?,
            }
        }
        path.extend(relative.file_name());

        let written = match change.kind {
            Kind::Symlink => link(&path, content.take(MAX_LINK_BYTES)),
            kind => worktree::create(&path, kind == Kind::Executable)
                .and_then(|mut file| io::copy(&mut content, &mut file)),
        };
        match written {
            Ok(size) if size == change.size => Ok(()),
            Ok(_) => Err(bad(format!("{name} is cut short"))),
            Err(error) => Err(bad(format!("{name} cannot be written here ({error})"))),
        }
    }

    /// Removes what a failed or interrupted attempt left.
    fn discard(&self) {
        let _ = fs::remove_dir_all(&self.partial);
        if let Some(git) = &self.repository {
            let _ = git.command(&["worktree", "remove", "--force"]).arg(&self.partial).output();
        }
    }
}

/// `wanted` as a ref, numbered if the recipient has that branch already.
fn free_branch(git: &Git, wanted: &str) -> Result<String> {
    let mut branch = format!("refs/heads/{wanted}");
    let mut number = 1;
    while git.ask(&["show-ref", "--verify", "-q", &branch])?.is_some() {
        number += 1;
        branch = format!("refs/heads/{wanted}-{number}");
    }
    Ok(branch)
}

fn link(path: &Path, mut content: impl Read) -> io::Result<u64> {
    let mut target = Vec::new();
    content.read_to_end(&mut target)?;
    worktree::link(path, &target).map(|()| target.len() as u64)
}

/// `name` as a path that stays inside a worktree and out of git's own files.
pub(super) fn checked(name: &[u8]) -> Result<PathBuf> {
    let path = worktree::path_of(name);
    let shown = String::from_utf8_lossy(name);
    let inside = path.components().all(|part| matches!(part, Component::Normal(_)));
    let plain = shown.split('/').all(|part| !matches!(part, "" | "." | ".."));
    if plain && !worktree::can_hold(&shown) {
        let name = text::line(&shown);
        return Err(bad(format!(
            "Windows allows no file named {name}; ask the sender to rename it"
        )));
    }
    if inside && plain && !shown.contains('\0') && !shown.split(['/', '\\']).any(means_dot_git) {
        return Ok(path);
    }
    Err(bad(format!("the path {} leads out of the worktree or into .git", text::line(&shown))))
}

/// Whether some file system would take `part` for `.git`: macOS ignores case and certain invisible
/// characters; Windows ignores case, final dots and spaces and a `:stream`, and has short names.
fn means_dot_git(part: &str) -> bool {
    let ignored = |c: char| matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    let name: String = part.chars().take_while(|&c| c != ':').filter(|&c| !ignored(c)).collect();
    matches!(name.trim_end_matches(['.', ' ']).to_ascii_lowercase().as_str(), ".git" | "git~1")
}

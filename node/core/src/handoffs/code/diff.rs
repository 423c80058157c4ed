//! Carried code as a diff: each commit by itself, since each travels, and then the uncommitted files.
//!
//! Git makes it in a scratch repository, which borrows the objects of the owner's and changes nothing there.

use std::{
    fs::File,
    io::{self, BufWriter, Read as _, Seek as _, Write as _},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::mpsc,
    time::Duration,
};

use super::{
    BUNDLE, FILES, Kind, Manifest, Parts,
    apply::checked,
    bad, bundle, find,
    git::{self, Git},
    patch::{self, CommitDiff},
};
use crate::{
    error::{At, CodeError, Result},
    os::worktree::NOWHERE,
    store::Store,
};

/// The most of a diff that is read. It is held in memory, and nobody reads more.
const MAX_BYTES: u64 = 32 << 20;
/// A few bytes of someone else's commits can name billions of files.
const PATIENCE: Duration = Duration::from_secs(20);
/// The ref of the commit that is made of the uncommitted files.
const TIP: &str = "refs/heads/uncommitted";

/// What carried code changes.
#[derive(Debug, Default)]
pub struct Diff {
    /// Oldest first, and then the uncommitted files, as a commit with no id.
    pub commits: Vec<CommitDiff>,
    /// The checkout that has what the code builds on, if one of those that were tried does.
    pub checkout: Option<PathBuf>,
    /// A commit that the code builds on, and that none of them has. Then no commit is shown, and the
    /// uncommitted files are shown whole.
    pub lacks: Option<String>,
    /// How many of the commits that it builds on are not on that checkout's branch. They are not in
    /// the diff, and are in a worktree that is made of it.
    pub unmerged: usize,
    /// Whether it goes on beyond `commits`.
    pub is_cut: bool,
}

/// The diff of the code in `parts`, against the first of `folders` that has its base. Code that came
/// back may build on that in `earlier`.
pub(crate) fn diff(
    store: &Store,
    parts: &Parts,
    earlier: &Parts,
    folders: &[PathBuf],
) -> Result<Diff> {
    let manifest = Manifest::among(parts)?.ok_or(CodeError::NoneCarried)?;
    // Which checkout serves is not known yet, so none is taken to have the earlier commits.
    let (needs, first) = manifest.builds_on(earlier, |_| false)?;
    let has = |git: &Git, id: &str| git.has_commit(id).unwrap_or(false);
    let found = folders.iter().map(|it| Git::new(it)).find_map(|git| {
        let objects = git.objects().ok()??;
        needs.iter().all(|id| has(&git, id)).then_some((git, objects))
    });
    let is_missing = |id: &&String| folders.first().is_none_or(|it| !has(&Git::new(it), id));
    let lacks = found.is_none().then(|| needs.iter().find(is_missing)).flatten().cloned();
    let unmerged = found.as_ref().map_or(0, |(git, _)| unmerged(git, &needs));
    let mut diff = Diff {
        checkout: found.as_ref().map(|it| it.0.dir().into()),
        lacks,
        unmerged,
        ..Diff::default()
    };

    let folder = super::scratch(store)?;
    let repository = Git::new(folder.path());
    repository.init(manifest.head.as_deref())?;
    found.map_or(Ok(()), |(_, objects)| repository.borrow(&objects))?;
    let command = |args: &[&str]| {
        let mut command = repository.command(args);
        // No setting of the owner's changes the form of the diff, or names a program for it.
        command.env("GIT_CONFIG_GLOBAL", NOWHERE).env("GIT_CONFIG_NOSYSTEM", "1");
        command
    };
    let head = manifest.head.as_deref().filter(|_| diff.lacks.is_none());
    for path in first.into_iter().chain(find(parts, BUNDLE)).filter(|_| head.is_some()) {
        bundle::index(command(&[]), path)?;
    }
    let has_changes = !manifest.changes.is_empty();
    if has_changes {
        let files = find(parts, FILES).ok_or_else(|| bad("its files are missing"))?;
        let mut import = command(&["-c", "core.compression=0", "fast-import", "--quiet"]);
        import.stdin(as_commit(&manifest, head, files, folder.path())?);
        git::finish(import)?;
    }
    let Some(tip) = has_changes.then_some(TIP).or(head) else {
        return Ok(diff);
    };
    let attributes = format!("core.attributesFile={NOWHERE}");
    let settings =
        ["-c", &attributes, "-c", "core.quotePath=false", "-c", "core.bigFileThreshold=8m"];
    let mut log = command(&[&settings[..], &patch::LOG, &[tip, "--not"]].concat());
    log.args(manifest.needs.iter().filter(|_| head.is_some())).arg("--");
    let (output, is_cut) = bounded(log)?;
    (diff.commits, diff.is_cut) = (patch::read(&String::from_utf8_lossy(&output)), is_cut);
    if let Some(made) = diff.commits.last_mut().filter(|it| has_changes && it.author == AUTHOR) {
        *made = CommitDiff { files: std::mem::take(&mut made.files), ..CommitDiff::default() };
    }
    Ok(diff)
}

/// Of the commit that is made of the uncommitted files.
const AUTHOR: &str = "hnode <>";

/// How many commits lead up to `bases` that `HEAD` has not.
fn unmerged(git: &Git, bases: &[String]) -> usize {
    let bases = bases.iter().map(String::as_str);
    let count = Vec::from_iter(
        ["rev-list", "--count", "--ignore-missing", "^HEAD"].into_iter().chain(bases),
    );
    git.text(&count).ok().and_then(|it| it.trim().parse().ok()).unwrap_or(0)
}

/// What `git fast-import` reads to commit the uncommitted files, which are in `files`, upon `head`.
fn as_commit(
    manifest: &Manifest,
    head: Option<&str>,
    files: &Path,
    scratch: &Path,
) -> Result<File> {
    let mut content = File::open(files).at(files)?;
    let mut out = BufWriter::new(tempfile::tempfile_in(scratch).at(scratch)?);
    let from = head.map_or(String::new(), |head| format!("from {head}\n"));
    write!(out, "commit {TIP}\ncommitter {AUTHOR} 0 +0000\ndata 0\n{from}")?;
    // Everything old goes first, since a file may have become a folder or the reverse.
    let quoted = |name: &[u8]| String::from_iter(name.iter().map(|byte| format!("\\{byte:03o}")));
    for change in manifest.changes.iter().filter(|it| it.kind == Kind::Deleted) {
        writeln!(out, "D \"{}\"", quoted(change.path.as_bytes()))?;
    }
    for change in &manifest.changes {
        checked(change.path.as_bytes())?;
        let mode = match change.kind {
            Kind::Deleted => continue,
            Kind::File => "100644",
            Kind::Executable => "100755",
            Kind::Symlink => "120000",
        };
        let (path, size) = (quoted(change.path.as_bytes()), change.size);
        writeln!(out, "M {mode} inline \"{path}\"\ndata {size}")?;
        // With the newline that follows it.
        if io::copy(&mut (&mut content).take(size.saturating_add(1)), &mut out)? <= size {
            return Err(bad("its files are cut short"));
        }
    }
    let mut file = out.into_inner().map_err(io::IntoInnerError::into_error)?;
    file.rewind().at(scratch).map(|()| file)
}

/// What `command` prints within the limits, and whether it would have gone on.
fn bounded(mut command: Command) -> Result<(Vec<u8>, bool)> {
    let mut child =
        command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().map_err(git::missing)?;
    let ((done, is_done), output) = (mpsc::channel::<()>(), child.stdout.take());
    let reader = std::thread::spawn(move || {
        let (mut bytes, _done) = (Vec::new(), done);
        output.map(|it| it.take(MAX_BYTES).read_to_end(&mut bytes));
        bytes
    });
    let is_late = is_done.recv_timeout(PATIENCE) == Err(mpsc::RecvTimeoutError::Timeout);
    if is_late {
        child.kill()?;
    }
    // The pipe is closed once it has been read, which ends git if there is more.
    let (bytes, status) = (reader.join().unwrap_or_default(), child.wait()?);
    match is_late || bytes.len() as u64 == MAX_BYTES {
        false if !status.success() => Err(CodeError::UnreadableBase.into()),
        is_cut => Ok((bytes, is_cut)),
    }
}

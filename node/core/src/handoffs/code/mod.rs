//! Code that was never pushed, carried as up to three parts of a handoff.
//!
//! Commits travel as a git bundle, so they keep their ids. Uncommitted files travel as their raw
//! bytes rather than as a patch, which would depend on line endings and encodings.

mod apply;
mod bundle;
mod diff;
mod files;
mod gaps;
mod git;
mod listing;
mod merge;
mod moved;
mod pack;
mod patch;
mod recheck;

use std::{
    borrow::Cow,
    collections::BTreeSet,
    fmt::Write as _,
    path::{Path, PathBuf},
};

use hnode_protocol::{brief::Brief, envelope::Part};
use hnode_secrets::{Finding, Scanner};
use serde::{Deserialize, Serialize};

use crate::{
    error::{At, CodeError, Error, Result},
    store::{Blob, Store},
    text,
};

pub(crate) use self::{
    apply::{apply, brings_agent_settings},
    diff::diff,
    files::{has_committed, inner, leave_out, redact},
    listing::unignored,
    moved::whereabouts,
    recheck::check_commits,
};
pub use self::{
    diff::Diff,
    gaps::worktree_gaps,
    merge::Merge,
    patch::{CommitDiff, FileDiff},
};

/// The part that holds the [`Manifest`].
const MANIFEST: &str = "code.json";
/// The part that holds the unpushed commits, if there are any.
const BUNDLE: &str = "code.bundle";
/// The part that holds the uncommitted files in the manifest's order. A newline follows each.
pub(super) const FILES: &str = "code.files";
/// Every part that carried code may have.
pub(crate) const PARTS: [&str; 3] = [MANIFEST, BUNDLE, FILES];

/// Room for about 100,000 paths. The manifest is the only part that is held in memory.
const MAX_MANIFEST_BYTES: u64 = 16 << 20;

/// A message's parts: the name of each, and the file that holds it.
pub(crate) type Parts = [(String, PathBuf)];

/// The parts that carry a checkout's code. Their files go when this is dropped.
pub(crate) struct Packed {
    pub parts: Vec<(String, PathBuf)>,
    /// What a person has allowed in the commits.
    pub allowed: Vec<Finding>,
    /// The node's own folder, if it lies in the checkout and was left out.
    pub own_folder: Option<PathBuf>,
    _folder: tempfile::TempDir,
}

/// What the sender of a handoff is known to have, on which the code that goes back is to build.
#[derive(Default)]
pub(crate) struct Base {
    commits: Vec<String>,
    /// They are those of the handoff's own code, so a repository with none of them is another one.
    is_carried: bool,
}

impl Base {
    /// That of the handoff with this `brief` and these `parts`.
    pub fn of(brief: &Brief, parts: &Parts) -> Result<Self> {
        let Some(Manifest { head, needs, commits, .. }) = Manifest::among(parts)? else {
            let start = &brief.start_commit;
            let is_id = start.len() >= 7 && start.bytes().all(|byte| byte.is_ascii_hexdigit());
            return Ok(Self {
                commits: Vec::from_iter(is_id.then(|| start.clone())),
                is_carried: false,
            });
        };
        let commits = head.into_iter().chain(needs).chain(commits.into_iter().map(|it| it.sha));
        Ok(Self { commits: commits.collect(), is_carried: true })
    }
}

impl Packed {
    /// Packs what the repository around `cwd` has not pushed. The gate cannot read a bundle, so the
    /// commits are checked here, by its `secrets`.
    pub fn of(store: &Store, cwd: &Path, secrets: &Scanner) -> Result<Self> {
        pack::pack(cwd, &store.home, scratch(store)?, secrets, None)
    }

    /// The same for all that it has beyond `base`, pushed or not.
    pub fn beyond(store: &Store, cwd: &Path, secrets: &Scanner, base: &Base) -> Result<Self> {
        pack::pack(cwd, &store.home, scratch(store)?, secrets, Some(base))
    }

    /// Whether it has a commit, or uncommitted changes other than those of the code in `given`.
    pub fn adds_to(&self, given: &Parts) -> Result<bool> {
        let (ours, given) = (Outline::of(&self.parts)?, Outline::of(given)?);
        Ok(!ours.commits.is_empty()
            || !ours.changes.is_empty()
                && (ours.changes, ours.files) != (given.changes, given.files))
    }
}

/// Enough of carried code to compare it with other code on the same base.
#[derive(PartialEq)]
pub(crate) struct Outline {
    commits: BTreeSet<String>,
    changes: Vec<(Vec<u8>, Kind)>,
    files: Option<Part>,
    paths: BTreeSet<String>,
}

impl Outline {
    pub fn of(parts: &Parts) -> Result<Self> {
        let manifest = Manifest::among(parts)?.unwrap_or_default();
        let (paths, Manifest { commits, changes, .. }) = (manifest.paths(), manifest);
        Ok(Self {
            commits: commits.into_iter().map(|it| it.sha).collect(),
            files: find(parts, FILES).map(|path| Blob::describe(FILES, path)).transpose()?,
            paths,
            changes: changes.iter().map(|it| (it.path.as_bytes().to_vec(), it.kind)).collect(),
        })
    }

    /// Whether it has every commit of `earlier`, and touches every file that that does.
    pub fn holds(&self, earlier: &Self) -> bool {
        self.commits.is_superset(&earlier.commits) && self.paths.is_superset(&earlier.paths)
    }
}

/// Whether the result in `parts` has lost some of the code that its handoff was `given`. Commits that
/// were rebased or squashed count as kept, since their files are then in the new ones.
pub(crate) fn drops(parts: &Parts, given: &Parts) -> Result<bool> {
    let (Some(ours), Some(theirs)) = (find(parts, MANIFEST), find(given, MANIFEST)) else {
        return Ok(false);
    };
    let (ours, mut theirs) = (Manifest::read(ours)?, Manifest::read(theirs)?);
    if theirs.head.as_ref().is_some_and(|head| ours.needs.contains(head)) {
        theirs.committed.clear();
    }
    Ok(!ours.paths().is_superset(&theirs.paths()))
}

/// Whether the code in `parts` has commits, and not only uncommitted changes.
pub(crate) fn has_commits(parts: &Parts) -> bool {
    find(parts, BUNDLE).is_some()
}

/// Whether a message with these `parts` carries code.
pub(crate) fn is_in(parts: &[Part]) -> bool {
    parts.iter().any(|part| part.name == MANIFEST)
}

fn scratch(store: &Store) -> Result<tempfile::TempDir> {
    let scratch = store.scratch_folder()?;
    tempfile::tempdir_in(&scratch).at(&scratch)
}

/// Every commit and file that `parts` carry, one a line. Empty if they carry no code. Of the
/// uncommitted files, those named in `binary` are said to be so.
pub(crate) fn listing(parts: &Parts, binary: &[String]) -> Result<String> {
    let Some(mut manifest) = Manifest::among(parts)? else { return Ok(String::new()) };
    let paths = manifest.changes.iter().map(|change| change.path.lossy().into_owned());
    let new: Vec<_> =
        paths.filter(|it| binary.contains(it) && !manifest.unscanned.contains(it)).collect();
    manifest.unscanned.extend(new);
    Ok(manifest.listing())
}

fn find<'a>(parts: &'a Parts, name: &str) -> Option<&'a Path> {
    parts.iter().find(|(part, _)| part == name).map(|(_, path)| path.as_path())
}

/// What the other two parts hold.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Manifest {
    /// The commit that was checked out. A new repository has none.
    head: Option<String>,
    /// Pushed commits that the recipient must have already.
    needs: Vec<String>,
    /// Those are not pushed commits, but ones that the handoff had whose result this is.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    returned: bool,
    /// Some of those are only where a shallow clone's history ends. No remote is known to have them.
    shallow: bool,
    /// Newest first.
    commits: Vec<Commit>,
    /// The paths that those commits touch.
    committed: Vec<String>,
    changes: Vec<Change>,
    /// Binary content, which the secret check cannot read.
    unscanned: Vec<String>,
    /// Submodules and nested repositories with changes of their own.
    left_out: Vec<String>,
    /// Files that the commits hold only as Git LFS pointers.
    pointers: BTreeSet<String>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Commit {
    sha: String,
    subject: String,
}

/// One path at which the working tree differs from `head`.
#[derive(Debug, Serialize, Deserialize)]
struct Change {
    path: Name,
    kind: Kind,
    size: u64,
    #[serde(default)]
    redacted: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    File,
    Executable,
    /// The content is the link's target.
    Symlink,
    Deleted,
}

/// A path as git spells it, which need not be UTF-8.
#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged)]
enum Name {
    Text(String),
    Bytes(Vec<u8>),
}

impl Name {
    fn new(bytes: &[u8]) -> Name {
        String::from_utf8(bytes.to_vec()).map_or_else(|e| Name::Bytes(e.into_bytes()), Name::Text)
    }

    fn as_bytes(&self) -> &[u8] {
        match self {
            Name::Text(text) => text.as_bytes(),
            Name::Bytes(bytes) => bytes,
        }
    }

    fn lossy(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self.as_bytes())
    }
}

impl Manifest {
    /// That of the code in `parts`, if they carry any.
    fn among(parts: &Parts) -> Result<Option<Manifest>> {
        find(parts, MANIFEST).map(Manifest::read).transpose()
    }

    fn read(path: &Path) -> Result<Manifest> {
        if path.metadata().at(path)?.len() > MAX_MANIFEST_BYTES {
            return Err(bad("its list of files is over 16 MiB"));
        }
        let manifest: Manifest = serde_json::from_slice(&std::fs::read(path).at(path)?)
            .map_err(|e| bad(format!("its list of files cannot be read ({e})")))?;
        // These become arguments of git, so nothing else may pass for one.
        let is_id =
            |id: &String| matches!(id.len(), 40 | 64) && id.bytes().all(|b| b.is_ascii_hexdigit());
        let commits = manifest.commits.iter().map(|commit| &commit.sha);
        if !manifest.head.iter().chain(&manifest.needs).chain(commits).all(is_id) {
            return Err(bad("it names a commit by something other than its id"));
        }
        Ok(manifest)
    }

    /// The commits that a repository must have to take this code, and a bundle to add to it first.
    /// Code that came back may build on commits that were only ever in the `earlier` code. Unless
    /// the repository `has` them, they are taken from there.
    fn builds_on<'a>(
        &self,
        earlier: &'a Parts,
        has: impl Fn(&str) -> bool,
    ) -> Result<(Vec<String>, Option<&'a Path>)> {
        let sent = Manifest::among(earlier)?.unwrap_or_default();
        let is_only_sent = |id: &String| sent.commits.iter().any(|it| it.sha == *id) && !has(id);
        let (taken, needs): (Vec<_>, Vec<_>) = self.needs.iter().cloned().partition(is_only_sent);
        Ok(match taken.is_empty() {
            true => (needs, None),
            false => ([needs, sent.needs].concat(), find(earlier, BUNDLE)),
        })
    }

    /// All that the commits or the changes touch.
    fn paths(&self) -> BTreeSet<String> {
        let changed = self.changes.iter().map(|it| it.path.lossy().into_owned());
        changed.chain(self.committed.iter().cloned()).collect()
    }

    fn listing(&self) -> String {
        let mut out = String::new();
        let mut group = |title: &str, lines: Vec<String>| {
            if !lines.is_empty() {
                let _ = writeln!(out, "{title} ({}):", lines.len());
            }
            for line in lines {
                let _ = writeln!(out, "  {}", text::terminal(&line).replace('\n', "\\n"));
            }
        };
        let commits = self.commits.iter().map(|c| format!("{} {}", short(&c.sha), c.subject));
        let needs = self.needs.iter().map(|id| short(id).to_owned());
        group(if self.returned { "New commits" } else { "Unpushed commits" }, commits.collect());
        group("Files in those commits", self.committed.clone());
        group("Uncommitted changes", self.changes.iter().map(Change::describe).collect());
        let base = match self.shallow {
            true => "The clone is shallow, so this is no whole history. The recipient must have",
            false if self.returned => "Builds on the handoff's commits",
            false => "Builds on pushed commits",
        };
        group(base, needs.collect());
        let pointers = self.pointers.iter().cloned().collect();
        group("Only Git LFS pointers, until the sender runs `git lfs push`", pointers);
        group("Binary, so not checked for secrets", self.unscanned.clone());
        group("Left out, being repositories of their own", self.left_out.clone());
        if self.commits.is_empty() && self.changes.is_empty() && !self.shallow {
            out.push_str("Everything is committed and pushed.\n");
        }
        out
    }
}

impl Change {
    fn describe(&self) -> String {
        let (path, size) = (self.path.lossy(), text::size(self.size));
        match (self.kind, self.redacted) {
            (Kind::Deleted, _) => format!("{path} (deleted)"),
            (Kind::Symlink, _) => format!("{path} (symbolic link)"),
            (_, 0) => format!("{path} ({size})"),
            (_, redacted) => format!("{path} ({size}, {redacted} redacted)"),
        }
    }
}

fn short(id: &str) -> &str {
    id.get(..12).unwrap_or(id)
}

/// Carried code that hnode would not have packed.
fn bad(why: impl std::fmt::Display) -> Error {
    CodeError::Unusable(why.to_string()).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_manifest_of_the_limit_is_read_and_one_byte_more_is_refused() {
        let read = |bytes: u64| {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, "{}".to_owned() + &" ".repeat(bytes as usize - 2)).unwrap();
            Manifest::read(file.path())
        };
        assert!(read(MAX_MANIFEST_BYTES).is_ok());
        assert!(matches!(read(MAX_MANIFEST_BYTES + 1), Err(Error::Code(CodeError::Unusable(_)))));
    }
}

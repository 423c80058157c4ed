//! Collecting and checking what a checkout has that its remotes do not.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File, Metadata},
    io::{self, BufRead as _, BufReader, Read as _, Write as _},
    path::{Path, PathBuf},
    process::Stdio,
};

use hnode_protocol::limits::{MAX_CONTENT, MAX_ENVELOPE};
use hnode_secrets::{Finding, Scanner};
use hnode_sessions::real_path;
use tempfile::TempDir;

use super::{
    BUNDLE, Base, Change, Commit, FILES, Kind, MANIFEST, Manifest, Name, Packed, gaps,
    git::{self, Git},
    short,
};
use crate::{
    error::{At, CodeError, Error, OnwardError, Result},
    os::{files, worktree},
    text,
};

/// Commits are unpacked to be checked. This bounds the time that takes.
const MAX_UNPACKED_BYTES: u64 = 4 * MAX_ENVELOPE;
/// Up to so many bytes, a bundle's objects are whole, so that a node without the repository can check
/// them when it passes them on. Beyond that, they may be changes to objects that the recipient has.
const MAX_WHOLE_BYTES: u64 = MAX_ENVELOPE / 8;

/// Writes the parts for the repository around `cwd` into `folder`, without the node's `home`.
///
/// A secret in a commit is a refusal, since a commit cannot be changed without changing its id.
pub(super) fn pack(
    cwd: &Path,
    home: &Path,
    folder: TempDir,
    secrets: &Scanner,
    base: Option<&Base>,
) -> Result<Packed> {
    let git = Git::around(cwd)?.ok_or_else(|| CodeError::NothingToPack(cwd.into()))?;
    let (out, top) = (folder.path(), real_path(git.dir()).at(git.dir())?);
    let own = files::within(&top, &real_path(home).at(home)?).map(PathBuf::from);
    let (copy, manifest) = (out.join("copy"), Manifest::default());
    let mut packer = Packer { git, secrets, own, copy, manifest, found: Vec::new() };
    packer.commits(&out.join(BUNDLE), base)?;
    let has_own = packer.changes(&out.join(FILES))?;

    let path = out.join(MANIFEST);
    let json = serde_json::to_vec(&packer.manifest).map_err(io::Error::from).at(&path)?;
    if json.len() as u64 > super::MAX_MANIFEST_BYTES {
        return Err(too_large("the list of carried files is over 16 MiB"));
    }
    fs::write(&path, json).at(&path)?;
    let parts = super::PARTS.map(|name| (name.to_owned(), out.join(name)));
    let parts = parts.into_iter().filter(|(_, path)| path.exists()).collect();
    let own_folder = packer.own.filter(|_| has_own);
    Ok(Packed { parts, allowed: packer.found, own_folder, _folder: folder })
}

/// What the check finds in the `objects` of `git`, which it copies to `copy` in turn.
pub(super) fn check(
    git: Git,
    objects: &str,
    copy: PathBuf,
    secrets: &Scanner,
) -> Result<Vec<Finding>> {
    let (manifest, found) = Default::default();
    let mut packer = Packer { git, secrets, own: None, copy, manifest, found };
    packer.check_objects(objects).map(|_| packer.found)
}

struct Packer<'a> {
    git: Git,
    secrets: &'a Scanner,
    /// Where the node's folder is, if that is in the checkout, as in a repository of dotfiles.
    own: Option<PathBuf>,
    /// Each object is copied here to be checked.
    copy: PathBuf,
    manifest: Manifest,
    found: Vec<Finding>,
}

impl Packer<'_> {
    fn commits(&mut self, bundle: &Path, base: Option<&Base>) -> Result<()> {
        let Some(head) = self.git.ask(&["rev-parse", "--verify", "-q", "HEAD^{commit}"])? else {
            return Ok(());
        };
        let head = String::from_utf8_lossy(&head).trim().to_owned();
        self.manifest.head = Some(head.clone());
        let shared = base.map(|base| self.shared(&head, base)).transpose()?.unwrap_or_default();
        self.manifest.returned = !shared.is_empty();
        let had = if shared.is_empty() { vec!["--remotes".into()] } else { shared };
        let had = Vec::from_iter(had.iter().map(String::as_str));
        let cuts = self.cuts(&head, &had)?;
        self.manifest.shallow = !cuts.is_empty();
        let mut walk = vec!["log", "--boundary", "--format=%m%H %s", &head, "--not"];
        walk.extend(had.into_iter().chain(cuts.iter().map(String::as_str)).chain(["--"]));
        for line in self.git.text(&walk)?.lines() {
            let Some((sha, subject)) = line.get(1..).and_then(|l| l.split_once(' ')) else {
                continue;
            };
            if line.starts_with('-') {
                self.manifest.needs.push(sha.to_owned());
            } else {
                self.manifest.commits.push(Commit { sha: sha.into(), subject: subject.into() });
            }
        }
        if self.manifest.commits.is_empty() {
            self.manifest.needs = vec![head];
            return Ok(());
        }

        // Ids, not refs, so that a fetch or a commit meanwhile cannot change what is meant.
        let pushed: Vec<_> = self.manifest.needs.iter().map(|id| format!("^{id}")).collect();
        let range = |command: &[&'static str], tip: &str| -> Vec<String> {
            let command = command.iter().copied().chain([tip]).map(String::from);
            command.chain(pushed.iter().cloned()).chain(["--".to_owned()]).collect()
        };
        let log = ["log", "--format=", "--name-only", "--no-renames", "--root", "-c", "-z"];
        let touched = self.git.run(&range(&log, &head))?;
        let touched: BTreeSet<_> = git::records(&touched).map(String::from_utf8_lossy).collect();
        self.manifest.committed = touched.into_iter().map(|path| path.into_owned()).collect();

        if let Some(own) = self.manifest.committed.iter().find(|path| self.is_own(Path::new(path)))
        {
            return Err(CodeError::OwnFolderCommitted(self.secrets.redact(own)).into());
        }

        let objects = self.git.run(&range(&["rev-list", "--objects"], &head))?;
        let unpacked = self.check_objects(&String::from_utf8_lossy(&objects))?;
        let findings: Vec<_> = self.found.extract_if(.., |finding| !finding.allowed).collect();
        if !findings.is_empty() {
            let pushed = self.manifest.needs.first().map(|id| short(id).to_owned());
            let checkout = self.git.dir().into();
            return Err(CodeError::SecretInCommits { findings, pushed, checkout }.into());
        }

        // `git bundle create` takes only a ref, which may have moved, and always makes a thin pack.
        let format =
            if head.len() == 64 { "v3 git bundle\n@object-format=sha256" } else { "v2 git bundle" };
        let needs = String::from_iter(self.manifest.needs.iter().map(|id| format!("-{id}\n")));
        let mut file = File::create(bundle).at(bundle)?;
        write!(file, "# {format}\n{needs}{head} HEAD\n\n").at(bundle)?;
        let mut create = self.git.fed(
            &["pack-objects", "-q", "--revs", "--stdout", "--delta-base-offset"],
            &String::from_iter([&head].into_iter().chain(&pushed).map(|id| format!("{id}\n"))),
        )?;
        create.args((unpacked > MAX_WHOLE_BYTES).then_some("--thin")).stdout(file);
        git::finish(create)?;
        if bundle.metadata().at(bundle)?.len() > MAX_CONTENT {
            return Err(too_large(format!(
                "the unpushed commits are over {}",
                text::size(MAX_CONTENT)
            )));
        }
        Ok(())
    }

    /// The newest commits that `head` and `base` both hold.
    fn shared(&self, head: &str, base: &Base) -> Result<Vec<String>> {
        let theirs = String::from_iter(base.commits.iter().map(|id| format!("^{id}\n")));
        let walk = ["rev-list", "--boundary", "--ignore-missing", "--stdin"];
        let listed = git::finish(self.git.fed(&walk, &format!("{head}\n{theirs}"))?)?;
        let listed = String::from_utf8_lossy(&listed);
        let shared = listed.lines().filter_map(|line| line.strip_prefix('-'));
        let shared =
            Vec::from_iter(shared.chain(listed.is_empty().then_some(head)).map(String::from));
        if shared.is_empty() && base.is_carried && !base.commits.is_empty() {
            return Err(OnwardError::OtherRepository(self.git.dir().into()).into());
        }
        Ok(shared)
    }

    /// The unpushed commits whose parents this clone lacks. Git shows them as first commits, and
    /// would bundle them as such, so the carried commits start after them.
    fn cuts(&self, head: &str, had: &[&str]) -> Result<Vec<String>> {
        let firsts = [&["rev-list", "--max-parents=0", head, "--not"], had, &["--"]].concat();
        let mut cuts = Vec::new();
        for id in self.git.text(&firsts)?.lines() {
            // The line after the tree's names the first parent.
            let commit = self.git.text(&["cat-file", "commit", id])?;
            if commit.lines().nth(1).is_some_and(|line| line.starts_with("parent ")) {
                cuts.push(id.to_owned());
            }
        }
        Ok(cuts)
    }

    /// Checks every commit, tree and blob in a listing from `rev-list --objects`, and counts their bytes.
    fn check_objects(&mut self, objects: &str) -> Result<u64> {
        let format = "--batch=%(objecttype) %(objectname) %(objectsize) %(rest)";
        let mut cat = self.git.fed(&["cat-file", "--buffer", format], objects)?;
        let mut child = cat.stdout(Stdio::piped()).spawn().map_err(git::missing)?;
        let checked = match child.stdout.take() {
            Some(output) => self.check_stream(BufReader::new(output), objects.lines().count()),
            None => Err(unreadable()),
        };
        // The pipe is closed by now, which ends git if the check stopped early.
        child.wait().map_err(git::missing)?;
        checked
    }

    fn check_stream(&mut self, mut stream: BufReader<impl io::Read>, count: usize) -> Result<u64> {
        let mut unpacked = 0;
        for _ in 0..count {
            let mut line = String::new();
            stream.read_line(&mut line).map_err(|_| unreadable())?;
            let fields: Vec<_> = line.trim_end_matches('\n').splitn(4, ' ').collect();
            let [kind, id, size, path] = fields[..] else { return Err(unreadable()) };
            let size: u64 = size.parse().map_err(|_| unreadable())?;
            unpacked += size;
            if unpacked > MAX_UNPACKED_BYTES {
                return Err(too_large("the unpushed commits unpack to over 1 GiB"));
            }
            let mut copy = File::create(&self.copy).at(&self.copy)?;
            if io::copy(&mut stream.by_ref().take(size), &mut copy).at(&self.copy)? != size {
                return Err(unreadable());
            }
            stream.read_exact(&mut [0]).map_err(|_| unreadable())?;

            let path = self.secrets.redact(path);
            if kind == "blob" {
                self.check_copy(&format!("{path} (committed, blob {})", short(id)))?;
                self.manifest.pointers.extend(gaps::is_pointer(&self.copy).then_some(path));
            } else {
                // In a tree, each name ends with a NUL.
                let bytes = fs::read(&self.copy).at(&self.copy)?;
                let text = String::from_utf8_lossy(&bytes).replace('\0', "\n");
                let place = match kind {
                    "tree" => format!("a committed file's name in {path}/"),
                    _ => format!("commit {}", short(id)),
                };
                self.found.extend(self.secrets.scan(&place, &text));
            }
        }
        Ok(unpacked)
    }

    fn check_copy(&mut self, place: &str) -> Result<()> {
        let report = self.secrets.scan_file(place, &self.copy)?;
        self.found.extend(report.findings);
        if report.unscanned {
            self.manifest.unscanned.push(place.to_owned());
        }
        Ok(())
    }

    fn is_own(&self, path: &Path) -> bool {
        self.own.as_ref().is_some_and(|own| path.starts_with(own))
    }

    /// Packs the uncommitted files, and says whether some of the node's own were left out.
    fn changes(&mut self, files: &Path) -> Result<bool> {
        let status = ["status", "--porcelain", "-z", "--untracked-files=all", "--no-renames"];
        let status = self.git.run(&status)?;
        // After `git rm --cached`, a file is listed as deleted, and again unless it is ignored.
        let mut wanted = BTreeMap::<&[u8], bool>::new();
        for (state, name) in git::records(&status).filter_map(|record| record.split_at_checked(3)) {
            *wanted.entry(name).or_default() |= state != b"D  ";
        }

        let has_own =
            wanted.extract_if(.., |name, _| self.is_own(&worktree::path_of(name))).count() > 0;

        let (top, recorded) = (self.git.dir().to_owned(), self.recorded_kinds()?);
        let with_crlf = self.converted(wanted.keys().copied().map(worktree::path_of).collect())?;
        let mut out = File::create(files).at(files)?;
        let mut total = 0;
        for (name, wanted) in wanted {
            let (relative, name) = (worktree::path_of(name), Name::new(name));
            let path = top.join(&relative);
            let place = || self.secrets.redact(&name.lossy());
            let there = wanted && git::through_folders(&top, &relative);
            let meta = there.then(|| path.symlink_metadata().ok()).flatten();
            if meta.as_ref().is_some_and(Metadata::is_dir) && path.join(".git").exists() {
                self.manifest.left_out.push(place());
                continue;
            }
            total += meta.as_ref().map_or(0, Metadata::len);
            if total > MAX_CONTENT {
                let (place, limit) = (place(), text::size(MAX_CONTENT));
                return Err(too_large(format!("with {place}, uncommitted files pass {limit}")));
            }

            let on_disk = meta.as_ref().map_or(Kind::Deleted, kind_of);
            let is_file = matches!(on_disk, Kind::File | Kind::Executable);
            let kind = recorded.get(&relative).copied().filter(|_| is_file).unwrap_or(on_disk);
            let mut change = Change { path: name, kind, size: 0, redacted: 0 };
            if on_disk == Kind::Symlink {
                let target = worktree::target_of(&path).at(&path)?;
                change.size = io::copy(&mut &target[..], &mut out).at(files)?;
            } else if is_file && with_crlf.contains(&relative) {
                let mut text = fs::read(&path).at(&path)?;
                text.retain(|&byte| byte != b'\r');
                change.size = io::copy(&mut &text[..], &mut out).at(files)?;
            } else if kind != Kind::Deleted {
                change.size = io::copy(&mut File::open(&path).at(&path)?, &mut out).at(&path)?;
            }
            out.write_all(if kind == Kind::Deleted { b"" } else { b"\n" }).at(files)?;
            self.manifest.changes.push(change);
        }
        Ok(has_own)
    }

    /// The `changed` files that git holds with LF, and in which only `core.autocrlf` hides the CRs.
    /// Where that is not set, every line of them would look changed.
    fn converted(&self, changed: Vec<PathBuf>) -> Result<BTreeSet<PathBuf>> {
        let mut paths = BTreeSet::new();
        let setting = self.git.ask(&["config", "--type=bool-or-str", "core.autocrlf"])?;
        if setting.is_none_or(|it| it == b"false\n") {
            return Ok(paths);
        }
        // Git reads each file that it lists, and a command line on Windows is short.
        for some in changed.chunks(100) {
            let mut list =
                self.git.command(&["--literal-pathspecs", "ls-files", "--eol", "-z", "--"]);
            list.args(some);
            for entry in git::records(&git::finish(list)?) {
                let mut halves = entry.splitn(2, |&it| it == b'\t');
                let about = String::from_utf8_lossy(halves.next().unwrap_or_default());
                let about = Vec::from_iter(about.split_whitespace());
                if matches!(about[..], ["i/lf" | "i/none", "w/crlf" | "w/mixed", "attr/"]) {
                    paths.extend(halves.next().map(worktree::path_of));
                }
            }
        }
        Ok(paths)
    }

    /// The programs and links that only git's index knows as such, because the disk cannot show it.
    fn recorded_kinds(&self) -> Result<BTreeMap<PathBuf, Kind>> {
        let mut kinds = BTreeMap::new();
        for (setting, mode, kind) in [
            ("core.fileMode", b"100755", Kind::Executable),
            ("core.symlinks", b"120000", Kind::Symlink),
        ] {
            if self.git.ask(&["config", "--bool", setting])?.is_some_and(|it| it == b"false\n") {
                let index = self.git.run(&["ls-files", "--stage", "-z"])?;
                let entries = git::records(&index).filter(|entry| entry.starts_with(mode));
                let names = entries.filter_map(|entry| entry.splitn(2, |&it| it == b'\t').nth(1));
                kinds.extend(names.map(|name| (worktree::path_of(name), kind)));
            }
        }
        Ok(kinds)
    }
}

fn kind_of(meta: &Metadata) -> Kind {
    match meta {
        _ if meta.is_file() && worktree::is_program(meta) => Kind::Executable,
        _ if meta.is_file() => Kind::File,
        _ if meta.is_symlink() => Kind::Symlink,
        // A folder or a pipe now stands where the file was.
        _ => Kind::Deleted,
    }
}

fn unreadable() -> Error {
    CodeError::UnreadableObject.into()
}

fn too_large(what: impl Into<String>) -> Error {
    CodeError::TooLarge(what.into()).into()
}

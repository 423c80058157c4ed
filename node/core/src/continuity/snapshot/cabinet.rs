//! Snapshots on disk: `<project>/<id>/{manifest.json, brief.json, HANDOFF.md}`.
//!
//! A filing is written beside its place and renamed into it, so it is whole or absent. There is no
//! index and no lock, so several machines can share the folder.

use std::{
    cmp::Reverse,
    fs::{self, File},
    io::{Read, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use hnode_protocol::{
    Hash,
    brief::{Brief, MAX_BYTES},
};

use super::{Manifest, Origin, Ref, Snapshot};
use crate::{
    context::Context,
    error::{At, Error, Result, SnapshotError},
    os::{blocking, files},
};

const MANIFEST: &str = "manifest.json";
const BRIEF: &str = "brief.json";
const PAGE: &str = "HANDOFF.md";
/// Marks, which lie beside a filing and are no part of it.
const VERIFIED: &str = "verified";
const SUCCESSOR: &str = "successor";
/// On a filing of a hook whose reference nobody has been given. It holds the hash of the session's id.
const ROUTINE: &str = "routine";

/// A manifest lists a few hundred paths at most.
const MAX_MANIFEST_BYTES: usize = 1 << 20;
const SECTIONS: [&str; 6] =
    ["Task", "Where it stands", "Decided", "Rejected", "Open questions", "Code and references"];

/// One folder of snapshots.
pub(crate) struct Cabinet<'a> {
    pub dir: PathBuf,
    pub context: &'a Context,
}

impl Cabinet<'_> {
    /// Files `brief`. If `reference` is taken by the same input, that filing is returned instead.
    pub fn file(&self, reference: Ref, brief: Brief, origin: Origin) -> Result<Snapshot> {
        let json = brief.to_bytes()?;
        let dir = self.dir.join(&reference.project).join(&reference.id);
        let mut manifest = Manifest {
            schema_version: 1,
            reference,
            title: brief.title(),
            created_ms: self.context.now_ms(),
            brief: Hash::of(&json),
            page: Hash([0; 32]),
            origin,
        };
        let page = brief.page(&manifest.head());
        manifest.page = Hash::of(page.as_bytes());

        let project = self.dir.join(&manifest.reference.project);
        let made = files::missing(&project);
        fs::create_dir_all(&project).at(&project)?;
        made.into_iter().filter_map(Path::parent).for_each(sync);
        let mut draft =
            tempfile::Builder::new().prefix(".filing-").tempdir_in(&project).at(&project)?;
        for (name, bytes) in
            [(BRIEF, json), (PAGE, page.into()), (MANIFEST, serde_json::to_vec_pretty(&manifest)?)]
        {
            write(&draft.path().join(name), &bytes)?;
        }
        sync(draft.path());
        match files::rename(draft.path(), &dir) {
            Ok(()) => draft.disable_cleanup(true),
            Err(_) if dir.exists() => {
                return Snapshot::at(&dir)?.if_repeated(manifest.origin.input);
            }
            Err(error) => return Err(error).at(&dir),
        }
        sync(&project);
        Ok(Snapshot { manifest, brief, dir })
    }

    /// The folders of the filings in the projects that `wanted` picks.
    pub fn filings(&self, wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
        let projects = entries(&self.dir).filter(|project| wanted(&name(project)));
        projects
            .flat_map(|project| entries(&project))
            .filter(|dir| !name(dir).starts_with('.'))
            .collect()
    }

    /// The filings that `reference` may mean. Its id can be shortened.
    pub fn matching(&self, reference: &Ref) -> Vec<PathBuf> {
        let whole = self.dir.join(&reference.project).join(&reference.id);
        if whole.is_dir() {
            return vec![whole];
        }
        self.starting(|project| project == reference.project, &reference.id)
    }

    /// The filings whose id begins with `id`, in the projects that `wanted` picks.
    pub fn starting(&self, wanted: impl Fn(&str) -> bool, id: &str) -> Vec<PathBuf> {
        self.filings(wanted).into_iter().filter(|dir| name(dir).starts_with(id)).collect()
    }

    /// Marks a hook's `snapshot` as routine, and deletes all but the newest `kept` such of its session.
    pub fn add_routine(&self, snapshot: &Snapshot, kept: usize) -> Result<()> {
        let session = Hash::of(snapshot.brief.provenance.session.as_bytes()).to_string();
        let mut older = self.filings(|project| project == snapshot.manifest.reference.project);
        older.retain(|dir| read(dir, ROUTINE, 200).is_ok_and(|mark| mark == session.as_bytes()));
        older.sort_by_cached_key(|dir| Reverse(Manifest::at(dir).ok().map(|it| it.created_ms)));
        older.iter().skip(kept - 1).for_each(|dir| discard(dir));
        snapshot.mark(ROUTINE, &session)
    }

    pub fn is_routine(&self, reference: &Ref) -> bool {
        self.dir.join(&reference.project).join(&reference.id).join(ROUTINE).exists()
    }

    /// Deletes every filing older than `age` that nobody has confirmed, and what a crash left of
    /// one. Returns their references.
    pub fn prune(&self, age: Duration) -> Vec<Ref> {
        let is_old = |dir: &Path| {
            let about = dir.join(MANIFEST).metadata().or_else(|_| dir.metadata());
            about.and_then(|it| it.modified()).is_ok_and(|time| self.context.is_older(time, age))
        };
        let mut gone = Vec::new();
        for project in entries(&self.dir) {
            let is_unused = is_old(&project);
            for dir in entries(&project).filter(|dir| is_old(dir) && !dir.join(VERIFIED).exists()) {
                discard(&dir);
                gone.push(Ref { project: name(&project).into(), id: name(&dir).into() });
            }
            if is_unused {
                // This fails unless it is empty.
                let _ = fs::remove_dir(&project);
            }
        }
        gone
    }
}

impl Manifest {
    /// Reads the manifest of the filing in `dir`.
    pub(crate) fn at(dir: &Path) -> Result<Self> {
        let manifest: Self = serde_json::from_slice(&read(dir, MANIFEST, MAX_MANIFEST_BYTES)?)
            .map_err(|error| {
                damaged(dir, &format!("{MANIFEST} is malformed at line {}", error.line()))
            })?;
        match manifest.schema_version {
            1 if manifest.reference.id == name(dir) => Ok(manifest),
            1 => Err(damaged(dir, "its manifest names another snapshot")),
            _ => Err(damaged(dir, "it was saved by a newer release of hnode")),
        }
    }
}

impl Snapshot {
    /// Reads the filing in `dir`, and refuses it if any byte has changed.
    pub(crate) fn at(dir: &Path) -> Result<Self> {
        let manifest = Manifest::at(dir)?;
        let checked = |file, hash| match read(dir, file, 8 * MAX_BYTES)? {
            bytes if Hash::of(&bytes) == hash => Ok(bytes),
            _ => Err(damaged(dir, &format!("{file} has changed since it was saved"))),
        };
        let page = checked(PAGE, manifest.page)?;
        if let Some(problem) = page_problems(&String::from_utf8_lossy(&page)).first() {
            return Err(damaged(dir, problem));
        }
        let brief = Brief::parse(&checked(BRIEF, manifest.brief)?)
            .map_err(|error| damaged(dir, &error.to_string()))?;
        Ok(Self { manifest, brief, dir: dir.into() })
    }

    /// The folder of the filing that `path` is, or is a file of.
    pub(crate) fn around(path: &Path) -> Option<&Path> {
        let own_file = [MANIFEST, BRIEF, PAGE].contains(&&*name(path));
        let dir = if own_file { path.parent()? } else { path };
        dir.join(MANIFEST).exists().then_some(dir)
    }

    /// This filing as the answer to a request whose id it has, if `input` is the same too.
    pub(crate) fn if_repeated(self, input: Option<Hash>) -> Result<Self> {
        if input.is_some() && self.manifest.origin.input == input {
            return Ok(self);
        }
        Err(SnapshotError::RequestConflict { snapshot: self.manifest.reference.to_string() }.into())
    }

    /// Keeps the filing in `dir` from giving way to newer ones, since its reference is handed out.
    pub(crate) fn hold(dir: &Path) {
        // Most have no such mark.
        let _ = fs::remove_file(dir.join(ROUTINE)).map(|()| sync(dir));
    }

    /// Whether a person has confirmed it.
    pub fn is_verified(&self) -> bool {
        self.dir.join(VERIFIED).exists()
    }

    pub(crate) fn mark_verified(&self) -> Result<()> {
        Self::hold(&self.dir);
        self.mark(VERIFIED, "")
    }

    /// The snapshot that corrects this one.
    pub fn successor(&self) -> Option<Ref> {
        String::from_utf8(read(&self.dir, SUCCESSOR, 200).ok()?).ok()?.parse().ok()
    }

    pub(crate) fn mark_corrected(&self, by: &Ref) -> Result<()> {
        self.mark(SUCCESSOR, &by.to_string())
    }

    /// By a rename, which follows no link that someone left in a shared folder.
    fn mark(&self, mark: &str, text: &str) -> Result<()> {
        let draft = self.dir.join(format!(".{}", hex::encode(hnode_keys::random::<8>())));
        write(&draft, text.as_bytes())?;
        files::rename(&draft, &self.dir.join(mark)).at(&self.dir).map(|()| sync(&self.dir))
    }
}

/// What keeps `page` from being a handoff page.
pub(crate) fn page_problems(page: &str) -> Vec<String> {
    let has = |section: &str| {
        page.lines().any(|line| line.strip_prefix("## ").is_some_and(|it| it.trim() == section))
    };
    let missing = SECTIONS.iter().filter(|section| !has(section));
    missing.map(|section| format!("the section \"{section}\" is missing")).collect()
}

fn damaged(dir: &Path, problem: &str) -> Error {
    SnapshotError::Damaged { dir: dir.into(), problem: problem.into() }.into()
}

fn read(dir: &Path, file: &str, limit: usize) -> Result<Vec<u8>> {
    let path = dir.join(file);
    // Opening a pipe would wait for ever.
    if !path.is_file() {
        return Err(damaged(dir, &format!("{file} is missing")));
    }
    let mut bytes = Vec::new();
    File::open(&path).and_then(|file| file.take(limit as u64).read_to_end(&mut bytes)).at(&path)?;
    Ok(bytes)
}

fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    blocking::check();
    File::create_new(path)
        .and_then(|mut file| file.write_all(bytes).and_then(|()| files::sync(&file)))
        .at(path)
}

/// Deletes a filing, which no listing sees half gone. Another process may be at it too, and what
/// stays is pruned later.
fn discard(dir: &Path) {
    let hidden = dir.with_file_name(format!(".{}", name(dir).trim_start_matches('.')));
    let _ = fs::rename(dir, &hidden);
    let _ = fs::remove_dir_all(hidden);
}

/// Not every system can sync a folder.
fn sync(dir: &Path) {
    let _ = File::open(dir).and_then(|dir| dir.sync_all());
}

/// The real folders in `dir`. A link could lead [`Cabinet::prune`] anywhere.
fn entries(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let all = dir.read_dir().into_iter().flatten().flatten();
    all.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path())
}

fn name(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

//! Finding snapshots again, and checking them.

use std::{
    cmp::Reverse,
    path::{Path, PathBuf},
};

use hnode_protocol::brief::Brief;
use serde::Serialize;

use super::{
    Continuity,
    filing::Shelf,
    snapshot::{Cabinet, Manifest, Ref, Snapshot, Workspace, page_problems, state},
    tidy::prune_automatic,
};
use crate::{
    error::{Error, Result, SnapshotError, Warning},
    ledger::Handoffs,
    listing::Listing,
    os::text_file,
    text,
};

/// A snapshot in a listing.
#[derive(Debug, Serialize)]
pub struct Filed {
    #[serde(rename = "ref")]
    pub reference: Ref,
    pub task: String,
    pub time: u64,
    pub automatic: bool,
}

impl Continuity {
    /// The snapshot with this reference or id, and what someone in `cwd` should know of it. It is
    /// refused inside another repository.
    pub fn snapshot(&self, name: &str, cwd: &Path) -> Result<(Snapshot, Vec<Warning>)> {
        let workspace = Workspace::at(cwd);
        let snapshot = Snapshot::at(&self.filing(name, &workspace)?)?;
        Snapshot::hold(&snapshot.dir);
        let (reference, mut warnings) = (&snapshot.manifest.reference, Vec::new());
        if !workspace.owns(reference) {
            let foreign = SnapshotError::OtherWorkspace {
                snapshot: reference.to_string(),
                root: workspace.root,
            }
            .into();
            if workspace.repository.is_some() {
                return Err(foreign);
            }
            warnings.push(Warning::Failed(foreign));
        }
        warnings.extend(
            snapshot
                .successor()
                .map(|newer| Warning::Note(format!("This snapshot was corrected; use {newer}"))),
        );
        Ok((snapshot, warnings))
    }

    /// Whether `name` is a reference, or else the start of a snapshot's id and of no handoff's.
    pub fn means_snapshot(&self, name: &str, cwd: &Path) -> bool {
        let unknown =
            || matches!(self.store.read(|db| db.find_handoff(name)), Err(Error::NoSuch(..)));
        let is_id = name.trim().bytes().all(|byte| byte.is_ascii_hexdigit());
        Ref::is_meant(name)
            || (is_id && unknown() && self.filing(name, &Workspace::at(cwd)).is_ok())
    }

    /// The folder of the snapshot with this reference, or with this id in `workspace`.
    pub(super) fn filing(&self, name: &str, workspace: &Workspace) -> Result<PathBuf> {
        let id = name.trim().to_lowercase();
        let mut found = match Ref::is_meant(name) {
            true => self.filings_of(&name.parse()?)?,
            false if id.is_empty() => Vec::new(),
            false => self
                .cabinets()?
                .iter()
                .flat_map(|cabinet| cabinet.starting(|it| workspace.is(it), &id))
                .collect(),
        };
        let name = text::line(name);
        match (found.pop(), found.is_empty()) {
            (Some(dir), true) => Ok(dir),
            (Some(_), false) => Err(SnapshotError::Ambiguous(name).into()),
            (None, _) => Err(SnapshotError::NoSuch(name).into()),
        }
    }

    pub(super) fn filings_of(&self, reference: &Ref) -> Result<Vec<PathBuf>> {
        Ok(self.cabinets()?.iter().flat_map(|cabinet| cabinet.matching(reference)).collect())
    }

    /// The snapshots of the workspace around `cwd`, and why any could not be listed.
    pub fn snapshots(&self, cwd: &Path, limit: usize) -> Result<(Listing<Filed>, Vec<Warning>)> {
        let (workspace, automatic) = (Workspace::at(cwd), self.cabinet(Shelf::Automatic)?);
        let mut found = Vec::new();
        let mut problems = Vec::from_iter(prune_automatic(&self.store).err().map(Warning::Failed));
        for dir in self
            .cabinets()?
            .iter()
            .flat_map(|cabinet| cabinet.filings(|project| workspace.is(project)))
        {
            match Manifest::at(&dir) {
                Ok(manifest) => found.push((manifest, dir.starts_with(&automatic.dir))),
                Err(error) => problems.push(error.into()),
            }
        }
        found.sort_by_key(|(manifest, _)| Reverse(manifest.created_ms));
        let filed = |(manifest, automatic): (Manifest, bool)| Filed {
            reference: manifest.reference,
            task: text::line(&manifest.title),
            time: manifest.created_ms / 1000,
            automatic,
        };
        Ok((Listing::first(found.into_iter().map(filed).collect(), limit), problems))
    }

    /// What is wrong with a snapshot, or with a file that holds a page, a brief or a state.
    pub fn validate(&self, what: &str, cwd: &Path) -> Result<Vec<String>> {
        let path = cwd.join(what);
        let checked = if Ref::is_meant(what) || !(path.exists() || what.contains(['/', '.'])) {
            self.snapshot(what, cwd).map(drop)
        } else if let Some(dir) = Snapshot::around(&path) {
            Snapshot::at(dir).map(drop)
        } else {
            let content = text_file::read(&path, 4 * hnode_protocol::brief::MAX_BYTES as u64)?;
            if !content.trim_start().starts_with(['{', '[']) {
                return Ok(page_problems(&content));
            }
            match state::parse(&content) {
                Ok(json) if json.get("task").is_none() => return Ok(self.state_problems(json)),
                json => json.and_then(|_| Ok(Brief::parse(content.as_bytes()).map(drop)?)),
            }
        };
        use SnapshotError::{Ambiguous, BadReference, NoSuch};
        match checked {
            Err(absent @ Error::Snapshot(NoSuch(_) | BadReference(_) | Ambiguous(_))) => {
                Err(absent)
            }
            checked => Ok(Vec::from_iter(checked.err().map(|error| error.to_string()))),
        }
    }

    fn cabinets(&self) -> Result<Vec<Cabinet<'_>>> {
        let mut all = vec![
            self.cabinet(Shelf::Saved)?,
            self.cabinet(Shelf::Private)?,
            self.cabinet(Shelf::Automatic)?,
        ];
        all.dedup_by(|a, b| a.dir == b.dir);
        Ok(all)
    }
}

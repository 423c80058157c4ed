//! Filing snapshots.
//!
//! What a person saves goes to `store_dir`, which others may read. What hooks and takeovers file
//! stays in the node's folder, and goes after a week.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use hnode_protocol::{Hash, brief::Brief, limits::DAY};
use hnode_sessions::{Drafted, Homes, Session, Workplace, checkouts, project_root};
use serde_json::Value;

use super::{
    Continuity,
    earlier::{CONTINUES, append},
    latest::LatestSnapshots,
    others::Others,
    snapshot::{Cabinet, Checkout, Origin, Ref, Snapshot, Workspace, state},
    tidy,
};
use crate::{
    error::{Result, SnapshotError, Warning},
    os::{blocking::Blocking, files},
    text,
};

/// The folder of automatic snapshots, in the node's.
pub(super) const AUTOMATIC: &str = "automatic";
/// How long an automatic snapshot is kept.
pub(super) const AUTOMATIC_LIFE: Duration = Duration::from_secs(7 * DAY);
const DEFAULT_STRING_KIB: usize = 8;
const UNCOMMITTED: &str = "Uncommitted when this was saved: ";
const LISTED_UNCOMMITTED: usize = 12;

/// What a snapshot is made from.
pub enum Material {
    /// The current session, or the one with this id or path.
    Session(Option<String>),
    State(Value),
}

/// Where a snapshot is filed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shelf {
    /// `store_dir`, if it is set.
    Saved,
    /// In the node's folder, for good.
    Private,
    Automatic,
}

/// A snapshot that was just filed, or had been by the same request.
pub struct Saved {
    pub snapshot: Snapshot,
    pub redacted: usize,
    pub warnings: Vec<Warning>,
}

/// A brief of the owner's own work, on its way to being filed.
#[derive(Default)]
pub(super) struct OwnWork {
    pub brief: Brief,
    pub session: Option<Session>,
    pub checkout: Checkout,
    /// The client has said that the session is over.
    pub ended: bool,
    pub notes: Vec<String>,
}

impl Continuity {
    /// The work of `session`, whose folder becomes the checkout that holds that work.
    pub(super) fn own_work(&self, mut session: Session) -> Result<OwnWork> {
        // Asking git takes as long as reading a short session, so both happen at once.
        let (drafted, checkout) = std::thread::scope(|scope| {
            let checkout = scope.spawn(|| Checkout::at(Path::new(&session.cwd)));
            (self.brief_of("", &session), checkout.join().unwrap_or_default())
        });
        let Drafted { brief, notes, workplace, .. } = drafted?;
        let began = project_root(Path::new(&session.cwd));
        let checkout = match workplace.checkout.filter(|root| *root != began) {
            Some(root) => {
                session.cwd = root.to_string_lossy().into();
                Checkout::at(&root)
            }
            None => checkout,
        };
        Ok(OwnWork { brief, session: Some(session), checkout, ended: false, notes })
    }

    /// Files a snapshot for the workspace around `cwd`. The same `request` files nothing twice.
    pub async fn save(
        &self,
        material: Material,
        request: Option<String>,
        cwd: &Path,
    ) -> Result<Saved> {
        if request.as_ref().is_some_and(|request| request.trim().is_empty()) {
            return Err(SnapshotError::BlankRequestId.into());
        }
        let dir = cwd.to_owned();
        let filing = self.blocking(move |it| {
            let workspace = Workspace::at(&dir);
            let own = match material {
                Material::Session(None) => it.own_work(Homes::from_env().current(&dir)?)?,
                Material::Session(Some(name)) => {
                    it.own_work(Homes::from_env().named(&name, &dir)?)?
                }
                Material::State(given) => OwnWork {
                    brief: it.state_brief(given)?,
                    checkout: Checkout::at(&dir),
                    ..OwnWork::default()
                },
            };
            it.file_own(own, Shelf::Saved, request.as_deref(), &workspace)
        });
        let mut saved = filing.await?;
        saved.warnings.extend(self.flush_shares(cwd.into()).await?);
        Ok(saved)
    }

    /// Files `own`, makes it the newest of its work, and queues it for whomever it is shared with.
    pub(super) fn file_own(
        &self,
        own: OwnWork,
        shelf: Shelf,
        request: Option<&str>,
        workspace: &Workspace,
    ) -> Result<Saved> {
        let OwnWork { mut brief, session, checkout, ended, notes } = own;
        let mut warnings: Vec<_> = notes.into_iter().map(Warning::Note).collect();
        let redacted = self.redact_for_filing(&mut brief)?;
        // Taken before git's facts and corrections join it, since they may change between two tries.
        let input = request.map(|_| brief.to_bytes().map(|json| Hash::of(&json))).transpose()?;
        let reference = workspace.reference(request);
        if request.is_some()
            && let Some(dir) =
                self.cabinet(shelf)?.starting(|project| workspace.is(project), reference.id()).pop()
        {
            return Ok(Saved {
                snapshot: Snapshot::at(&dir)?.if_repeated(input)?,
                redacted,
                warnings,
            });
        }
        if session.is_none() {
            let (others, secrets) = (Others::of(&self.store, &brief)?, self.store.secrets());
            others.mark(&mut brief, &secrets);
            others.mark_texts(brief.verified.iter_mut().chain([&mut brief.task]), &secrets);
            workspace.repository.iter().for_each(|repository| repository.describe(&mut brief));
        }
        // In a handoff's worktree its sender chose the names, and a hook would repeat them.
        let received = hnode_sessions::real_path(self.store.home.join("received"));
        if let Some(session) = &session
            && !received.is_ok_and(|it| project_root(Path::new(&session.cwd)).starts_with(it))
        {
            self.note_uncommitted(&mut brief, &checkout);
        }
        let work = self.carry_corrections(&mut brief, workspace)?;
        let directory =
            Workspace::directory(session.as_ref().map_or(&workspace.root, |it| Path::new(&it.cwd)));
        let origin = Origin {
            input,
            directory: Some(directory),
            incomplete: !warnings.is_empty(),
            checkout,
            ..Origin::default()
        };
        let snapshot = self.cabinet(shelf)?.file(reference, brief, origin)?;
        let (here, transcript) =
            (Workspace::checkout(&workspace.root), session.as_ref().map(|it| &*it.file));
        // What was saved on purpose stays known as the owner's when a hook files the session again.
        let saved = (shelf == Shelf::Saved && session.is_some())
            .then(|| snapshot.manifest.reference.to_string());
        self.store.write(|db| {
            let mut names = saved.iter().chain([&work]);
            names.try_for_each(|it| db.set_latest(it, &here, &snapshot.manifest, transcript, ended))
        })?;
        if let Err(error) = self.queue_shares(&snapshot, &work, session.as_ref(), ended, workspace)
        {
            warnings.push(Warning::Note(format!("the snapshot was not shared: {error}")));
        }
        if shelf == Shelf::Automatic {
            warnings.extend(tidy(&self.store).err().map(Warning::Failed));
        }
        Ok(Saved { snapshot, redacted, warnings })
    }

    /// Lists the uncommitted files in `brief`. A transcript shows only those that a tool edited.
    pub(super) fn note_uncommitted(&self, brief: &mut Brief, checkout: &Checkout) {
        let (paths, secrets) = (checkout.uncommitted.keys(), self.store.secrets());
        // A checkout that has since moved to another branch says nothing about this work.
        let moved_on = checkout.branch != brief.branch && !checkout.branch.is_empty();
        if paths.len() == 0 || moved_on || brief.prose.references.contains(UNCOMMITTED) {
            return;
        }
        let more = match paths.len().saturating_sub(LISTED_UNCOMMITTED) {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        let named = |path: &String| format!("`{}`", text::line(&secrets.redact(path)));
        let paths: Vec<_> = paths.take(LISTED_UNCOMMITTED).map(named).collect();
        append(&mut brief.prose.references, &format!("{UNCOMMITTED}{}{more}", paths.join(", ")));
    }

    pub(super) fn redact_for_filing(&self, brief: &mut Brief) -> Result<usize> {
        Ok(if self.store.settings()?.redact == Some(false) {
            0
        } else {
            self.store.secrets().redact_brief(brief)
        })
    }

    /// Adds the person's earlier corrections to `brief`, and returns the name of its work.
    pub(super) fn carry_corrections(
        &self,
        brief: &mut Brief,
        workspace: &Workspace,
    ) -> Result<String> {
        let work = match brief.provenance.session.as_str() {
            "" => Hash::of(
                format!("{}\n{}", Workspace::place(&workspace.root), brief.task).as_bytes(),
            )
            .to_string(),
            session => session.into(),
        };
        self.add_corrections(brief, &work).map(|()| work)
    }

    /// Adds those of `work`.
    pub(crate) fn add_corrections(&self, brief: &mut Brief, work: &str) -> Result<()> {
        let ours = self.store.read(|db| db.corrections(work))?;
        brief.corrections.retain(|correction| !ours.contains(correction));
        brief.corrections.extend(ours);
        Ok(())
    }

    /// The snapshot `name` as a brief that asks for `task`. If that is only a reference, the
    /// snapshot's own task stays.
    pub(crate) fn draft_from(&self, name: &str, task: &str, cwd: &Path) -> Result<Drafted> {
        let (Snapshot { mut brief, manifest, .. }, warnings) = self.snapshot(name, cwd)?;
        if !Ref::is_meant(task) && brief.task != task {
            let goal = std::mem::replace(&mut brief.task, task.trim().into());
            if brief.first_prompt.is_empty() {
                brief.prose.task = format!("Goal: {goal}\n\n{}", brief.prose.task).trim().into();
            } else if let Some(rest) = brief.prose.task.strip_prefix(&goal) {
                // A session's page opens with the request.
                brief.prose.task =
                    format!("{}{rest}", brief.task.lines().next().unwrap_or_default());
            }
        }
        let is_its = |root: &PathBuf| manifest.origin.directory == Some(Workspace::directory(root));
        let root = checkouts(&project_root(cwd)).into_iter().find(is_its);
        let mut drafted = Drafted {
            notes: warnings.iter().map(self.store.explain).collect(),
            workplace: root.map(Workplace::at).unwrap_or_default(),
            brief,
            ..Drafted::default()
        };
        if manifest.origin.shared_by.is_none()
            && drafted.brief.prose.references.contains(CONTINUES)
            && let Some(session) = self.source_session(&drafted.brief.provenance.session, cwd)
        {
            self.build_on_earlier(&mut drafted, &session)?;
        }
        Ok(drafted)
    }

    /// Why `save` would refuse this state.
    pub fn state_problems(&self, given: Value) -> Vec<String> {
        self.state_brief(given).err().into_iter().map(|error| error.to_string()).collect()
    }

    fn state_brief(&self, given: Value) -> Result<Brief> {
        state::to_brief(given, self.store.settings()?.max_string_kib.unwrap_or(DEFAULT_STRING_KIB))
    }

    pub(super) fn cabinet(&self, shelf: Shelf) -> Result<Cabinet<'_>> {
        let home = &self.store.home;
        let dir = match (shelf, &self.store.settings()?.store_dir) {
            (Shelf::Saved, Some(dir)) => match dir.strip_prefix("~") {
                Ok(rest) => Homes::from_env().user.join(rest),
                Err(_) => home.join(dir),
            },
            (Shelf::Saved | Shelf::Private, _) => files::folder(home.join("snapshots"))?,
            (Shelf::Automatic, _) => files::folder(home.join(AUTOMATIC))?,
        };
        Ok(Cabinet { dir, context: &self.store })
    }
}

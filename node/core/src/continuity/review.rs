//! Going through a snapshot: reading, confirming, correcting and opening it.

use std::path::Path;

use hnode_protocol::{HandoffId, Hash};
use serde::Serialize;

use super::{
    Continuity,
    filing::Shelf,
    latest::LatestSnapshots,
    snapshot::{KeyPoint, Origin, Ref, Snapshot, TRUST, Workspace, key_points},
};
use crate::{
    clients::{OpenIn, Opened},
    error::{Result, SnapshotError, Warning},
    ledger::HandoffFiles,
    os::{blocking::Blocking, files},
    people::Names,
};

/// A correction is a remark, and is repeated in every later snapshot of its work.
const MAX_CORRECTION_BYTES: usize = 8 << 10;

/// A snapshot at a glance.
#[derive(Debug, Serialize)]
pub struct Confirmation {
    #[serde(rename = "ref")]
    pub reference: Ref,
    pub points: Vec<KeyPoint>,
    /// `unverified`, `verified` or `superseded`.
    pub status: &'static str,
    pub caution: Option<String>,
}

impl Continuity {
    /// A snapshot to read in `cwd`, with what that checkout lacks of its work.
    pub fn read_snapshot(&self, name: &str, cwd: &Path) -> Result<(Snapshot, Vec<Warning>)> {
        let (snapshot, mut warnings) = self.snapshot(name, cwd)?;
        warnings.extend(self.missing(&snapshot, &Workspace::at(cwd))?);
        Ok((snapshot, warnings))
    }

    /// What `workspace` lacks of the work in `snapshot`, and whom to ask for it.
    pub(super) fn missing(
        &self,
        snapshot: &Snapshot,
        workspace: &Workspace,
    ) -> Result<Vec<Warning>> {
        let origin = &snapshot.manifest.origin;
        let owner = match origin.shared_by {
            Some(address) => self.store.read(|db| db.person(&address.into()))?.short_label(),
            None => "its author".into(),
        };
        Ok(origin.checkout.missing_from(workspace.repository.as_ref(), &snapshot.brief, &owner))
    }

    /// The key points of a snapshot. With `verify`, a person has said that they are right.
    pub fn confirm(&self, name: &str, verify: bool, cwd: &Path) -> Result<Confirmation> {
        let snapshot = Snapshot::at(&self.filing(name, &Workspace::at(cwd))?)?;
        if verify {
            if let Some(newer) = snapshot.successor() {
                return Err(SnapshotError::Superseded { by: newer.to_string() }.into());
            }
            snapshot.mark_verified()?;
        }
        Ok(Confirmation::of(&snapshot, cwd))
    }

    /// Files a successor that holds the person's `words`. Every later snapshot of the work gets them too.
    pub fn correct(&self, name: &str, words: &str, cwd: &Path) -> Result<Confirmation> {
        if words.trim().is_empty() || words.len() > MAX_CORRECTION_BYTES {
            return Err(SnapshotError::BadCorrection.into());
        }
        let _alone = files::lock(&self.store.home, "corrections")?;
        let workspace = Workspace::at(cwd);
        let mut old = Snapshot::at(&self.filing(name, &workspace)?)?;
        // Correcting an old reference must not undo the corrections made since. Time ends a loop of marks.
        while let Some(newer) =
            old.successor().and_then(|it| Snapshot::at(&self.filings_of(&it).ok()?.pop()?).ok())
            && newer.manifest.created_ms > old.manifest.created_ms
        {
            old = newer;
        }
        let words = if self.store.settings()?.redact == Some(false) {
            words.into()
        } else {
            self.store.secrets().redact(words)
        };
        let mut brief = old.brief.clone();
        let work = self.carry_corrections(&mut brief, &workspace)?;
        brief.corrections.retain(|earlier| earlier != words.trim());
        brief.corrections.push(words.trim().into());

        let was_saved = old.dir.starts_with(self.cabinet(Shelf::Saved)?.dir);
        let folder = self.cabinet(if was_saved { Shelf::Saved } else { Shelf::Private })?;
        let reference = &old.manifest.reference;
        let origin = Origin {
            corrects: Some(reference.clone()),
            input: None,
            ..old.manifest.origin.clone()
        };
        let new = folder.file(reference.sibling(), brief, origin)?;
        self.store.write(|db| {
            db.add_correction(&work, words.trim()).and(db.supersede(&old.manifest, &new.manifest))
        })?;
        old.mark_corrected(&new.manifest.reference)?;
        Ok(Confirmation::of(&new, cwd))
    }

    /// Starts an agent session on a snapshot, with one turn that can write nothing.
    pub async fn open_snapshot(
        &self,
        name: &str,
        cwd: Option<&Path>,
        agent: OpenIn,
    ) -> Result<(Ref, Opened)> {
        let (name, dir) = (name.to_owned(), Opened::folder(cwd).await?);
        let (snapshot, warnings) = self.blocking(move |it| it.read_snapshot(&name, &dir)).await?;
        let (reference, client) =
            (snapshot.manifest.reference.clone(), snapshot.brief.provenance.client.clone());
        let id = HandoffId(
            Hash::of(reference.to_string().as_bytes()).0.first_chunk().copied().unwrap_or_default(),
        );
        let _alone = Opened::lock(&self.store, id).await?;
        let page = snapshot.brief.page(&snapshot.manifest.head());
        let page = warnings
            .iter()
            .map(self.store.explain)
            .fold(page, |page, warning| page + "\nWarning: " + &warning);
        let saved = self.store.blocking(move |store| {
            let texts = [page, snapshot.brief.excerpt()].map(|text| snapshot.fenced(&text));
            store.save_for_agent(id, texts, &snapshot.bundle())
        });
        let dir = saved.await?;
        let prompt = format!(
            "You are taking over work from an earlier agent session. Read HANDOFF.md in the folder {} . The \
             conversation behind it is in excerpt.md there.\n\n{TRUST} Tell your user, in the language of the \
             brief, what the goal is, where the work stands, what was decided or rejected, and what you would \
             do first. Change nothing.",
            dir.display()
        );
        let opened = Opened::saved(id, dir, warnings);
        Ok((reference, opened.first_turn(&self.store, client, &prompt, cwd, agent).await?))
    }
}

impl Confirmation {
    fn of(snapshot: &Snapshot, cwd: &Path) -> Self {
        let Snapshot { manifest, brief, .. } = snapshot;
        let cautions = [
            (
                manifest.origin.directory != Some(Workspace::directory(cwd)),
                "the work was done in another directory",
            ),
            (brief.provenance.stopped_midway, "the session stopped midway"),
            (
                brief.provenance.unreadable > 0 || manifest.origin.incomplete,
                "part of the session was unreadable",
            ),
        ];
        let cautions: Vec<_> =
            cautions.into_iter().filter_map(|(holds, caution)| holds.then_some(caution)).collect();
        Self {
            reference: manifest.reference.clone(),
            points: key_points(brief),
            status: snapshot.status(),
            caution: (!cautions.is_empty()).then(|| cautions.join("; ")),
        }
    }
}

//! A snapshot as it travels between teammates.

use std::fs;

use hnode_protocol::brief::{Brief, Provenance};
use serde::{Deserialize, Serialize};

use super::rows::ShareRows;
use crate::{
    continuity::snapshot::Checkout,
    delivery::{Keep, read_brief},
    error::{At, BadEnvelope, Result},
    store::Blob,
};

/// The part that holds [`About`], beside the brief.
pub(crate) const ABOUT_PART: &str = "snapshot.json";
/// It lists a few hundred paths at most.
const MAX_ABOUT_BYTES: u64 = 1 << 20;

/// What the teammate's `agents` and `takeover` need besides the brief. All of it is a claim.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct About {
    /// The keys of the repository.
    pub repository: Vec<String>,
    /// A newer snapshot of the same session replaces an older one.
    pub session: String,
    /// When the snapshot was made, in Unix milliseconds.
    pub made_ms: u64,
    /// When the session last did anything, in Unix seconds.
    pub active: u64,
    pub ended: bool,
    pub checkout: Checkout,
}

/// Where the work is, with none of what the user or the agent said. It names each field that it
/// takes, so a field added to the brief later stays home.
pub(crate) fn outline(brief: &Brief) -> Brief {
    let place = if brief.branch.is_empty() { &brief.repository } else { &brief.branch };
    Brief {
        task: format!("Work on {place}"),
        repository: brief.repository.clone(),
        branch: brief.branch.clone(),
        start_commit: brief.start_commit.clone(),
        commits: brief.commits.clone(),
        files: brief.files.clone(),
        commands: brief.commands.clone(),
        provenance: Provenance {
            client: brief.provenance.client.clone(),
            session: brief.provenance.session.clone(),
            stopped_midway: brief.provenance.stopped_midway,
            ..Provenance::default()
        },
        ..Brief::default()
    }
}

/// Reads a contact's snapshot for delivery's intake.
pub(crate) fn read_shared(blobs: &[Blob]) -> Result<Keep> {
    let blob =
        blobs.iter().find(|blob| blob.part.name == ABOUT_PART && blob.part.size <= MAX_ABOUT_BYTES);
    let path = blob.ok_or(BadEnvelope::NoAbout)?.file.path();
    let about =
        serde_json::from_slice(&fs::read(path).at(path)?).map_err(|_| BadEnvelope::NoAbout)?;
    let brief = read_brief(blobs)?;
    Ok(Box::new(move |db, sender| db.add_shared(sender, &about, &brief)))
}

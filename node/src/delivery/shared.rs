//! Reading the parts of a snapshot that a contact shares.

use std::fs;

use crate::{
    error::{At, Error, Result},
    snapshot::shared::{ABOUT_PART, About, MAX_ABOUT_BYTES},
    store::Blob,
};

/// What a shared snapshot says of its session.
pub(super) fn read_about(blobs: &[Blob]) -> Result<About> {
    let bad = || Error::new("bad_envelope", "a shared snapshot does not say what it is of");
    let blob =
        blobs.iter().find(|blob| blob.part.name == ABOUT_PART && blob.part.size <= MAX_ABOUT_BYTES);
    let path = blob.ok_or_else(bad)?.file.path();
    serde_json::from_slice(&fs::read(path).at(path)?).map_err(|_| bad())
}

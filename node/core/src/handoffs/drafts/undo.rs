//! A draft as it was before a change, to go back to.

use std::{collections::BTreeSet, fs, path::Path};

use tempfile::TempDir;

use super::{
    Drafts,
    checks::CheckRows,
    rows::{Draft, DraftRows},
};
use crate::{
    error::{At, HandoffError, Result},
    os::files,
};

/// All that a revision can change. It may hold what was struck or redacted since, so it is kept only
/// until it is dropped, or goes with its draft's folder.
pub struct Earlier {
    draft: String,
    files: TempDir,
    parts: Vec<String>,
    allowed: BTreeSet<String>,
}

impl Drafts {
    pub(super) fn set_aside(&self, draft: &Draft) -> Result<Earlier> {
        let scratch = files::folder(self.folder(draft).join(".undo"))?;
        let kept = tempfile::tempdir_in(&scratch).at(&scratch)?;
        for path in files::entries(&self.folder(draft)).filter(|it| it.is_file()) {
            let copy = kept.path().join(path.file_name().unwrap_or_default());
            // A revision replaces a file and never writes into it. An editor may, so the text is copied.
            if path == self.text_path(draft) || fs::hard_link(&path, &copy).is_err() {
                fs::copy(&path, &copy).at(&path)?;
            }
        }
        let allowed = self.store.read(|db| db.checks(draft))?.allowed;
        Ok(Earlier { draft: draft.id.clone(), files: kept, parts: draft.parts.clone(), allowed })
    }

    pub(super) fn go_back(&self, draft: &Draft, earlier: &Earlier) -> Result<()> {
        let (folder, kept) = (self.folder(draft), earlier.files.path());
        let twin = |path: &Path, folder: &Path| folder.join(path.file_name().unwrap_or_default());
        if earlier.draft != draft.id || !twin(&self.text_path(draft), kept).exists() {
            return Err(HandoffError::NothingToUndo.into());
        }
        for path in files::entries(kept) {
            if !same_file::is_same_file(&path, twin(&path, &folder)).unwrap_or(false) {
                files::copy(&path, &twin(&path, &folder))?;
            }
        }
        self.store.write(|db| {
            db.change_checks(draft, |checks| checks.allowed.clone_from(&earlier.allowed))?;
            db.set_parts(draft, &earlier.parts)
        })?;
        let mut added =
            files::entries(&folder).filter(|it| it.is_file() && !twin(it, kept).exists());
        added.try_for_each(|path| files::remove(&path))
    }
}

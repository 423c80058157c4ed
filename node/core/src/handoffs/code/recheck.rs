//! Checking commits that someone else has packed, before they are passed on.

use std::path::Path;

use hnode_secrets::{Finding, Scanner};

use super::{BUNDLE, Manifest, Parts, bad, bundle, find, git::Git, pack};
use crate::{
    error::{OnwardError, Result},
    store::Store,
};

/// Checks every object in the bundle among `parts`, whatever its list of commits says, and returns
/// what a person has allowed. Objects that are only changes to others take the repository around `cwd`.
pub(crate) fn check_commits(
    store: &Store,
    parts: &Parts,
    cwd: &Path,
    secrets: &Scanner,
) -> Result<Vec<Finding>> {
    let Some(path) = find(parts, BUNDLE) else { return Ok(Vec::new()) };
    let manifest = Manifest::among(parts)?.ok_or_else(|| bad("it has no list"))?;
    let folder = super::scratch(store)?;
    let git = Git::new(folder.path());
    git.init(manifest.head.as_deref())?;
    let index = || bundle::index(git.command::<&str>(&[]), path);
    if index().is_err() {
        let objects = Git::around(cwd)?.map(|here| here.objects()).transpose()?.flatten();
        let indexed = objects.and_then(|objects| git.borrow(&objects).and_then(|()| index()).ok());
        indexed.ok_or_else(|| OnwardError::CommitsUnread(cwd.into()))?;
        // Only the bundle's own objects are to be checked.
        git.borrow(b"")?;
    }
    let objects =
        git.text(&["cat-file", "--batch-all-objects", "--batch-check=%(objectname) a file"])?;
    let mut allowed = pack::check(git, &objects, folder.path().join("copy"), secrets)?;
    let findings: Vec<_> = allowed.extract_if(.., |finding| !finding.allowed).collect();
    if findings.is_empty() {
        Ok(allowed)
    } else {
        Err(OnwardError::SecretInCommits(findings).into())
    }
}

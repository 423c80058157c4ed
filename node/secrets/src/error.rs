//! Why a text or a file did not pass.

use std::{
    io,
    path::{Path, PathBuf},
};

use crate::Finding;

/// How many findings a refusal spells out.
const LISTED: usize = 10;

/// A refusal or a failure. It names rules and places, never a value.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// There are secrets, at these places.
    #[error("{}", summary(.0))]
    Found(Vec<Finding>),
    /// Replacing the secret in the binary file of this name would corrupt it.
    #[error("{0} holds a secret and is not text, so it cannot be redacted; leave it out")]
    Binary(String),
    /// This file could not be read or written.
    #[error("{}: {}", .0.display(), .1)]
    File(PathBuf, #[source] io::Error),
}

/// Fails if there are `findings` that nobody has allowed.
pub fn refuse(mut findings: Vec<Finding>) -> Result<(), Error> {
    findings.retain(|finding| !finding.allowed);
    if findings.is_empty() { Ok(()) } else { Err(Error::Found(findings)) }
}

/// The first few of `findings`, in one sentence.
pub fn summary(findings: &[Finding]) -> String {
    let mut listed: Vec<_> = findings.iter().take(LISTED).map(Finding::to_string).collect();
    if findings.len() > LISTED {
        listed.push(format!("and {} more", findings.len() - LISTED));
    }
    let what = if findings.len() == 1 { "a secret" } else { "secrets" };
    format!("the secret check found {what}: {}", listed.join("; "))
}

/// Names the file in an I/O error.
pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Error {
    |error| Error::File(path.into(), error)
}

//! The files that go with a message.

use std::{
    fs,
    path::{Path, PathBuf},
};

use hnode_protocol::{
    limits::{MAX_CONTENT, MAX_PART_NAME, MAX_PARTS},
    message::ATTACHMENT,
};
use hnode_secrets::Scanner;
use hnode_sessions::real_path;

use crate::{
    context::Context,
    error::{At, HandoffError, Result, TooLarge},
    os::files,
};

/// Each file's part name and path. What no envelope could hold is refused before it is read.
pub(crate) fn attachments(context: &Context, paths: &[PathBuf]) -> Result<Vec<(String, PathBuf)>> {
    if paths.len() >= MAX_PARTS {
        return Err(TooLarge::AttachmentCount { limit: MAX_PARTS - 1 }.into());
    }
    let (mut total, mut parts) = (0u64, Vec::new());
    for path in paths {
        let about = fs::metadata(path).at(path)?;
        let name =
            format!("{ATTACHMENT}{}", path.file_name().unwrap_or_default().to_string_lossy());
        total = total.saturating_add(about.len());
        if is_own_secret(&context.home, path)? {
            return Err(HandoffError::OwnKeys.into());
        } else if !about.is_file() {
            return Err(HandoffError::NotAFile(path.clone()).into());
        } else if total > MAX_CONTENT {
            return Err(TooLarge::Attachments { total }.into());
        } else if name.len() > MAX_PART_NAME {
            let limit = MAX_PART_NAME - ATTACHMENT.len();
            return Err(TooLarge::AttachmentName { path: path.clone(), limit }.into());
        }
        parts.push((name, path.clone()));
    }
    Ok(parts)
}

/// The check knows the keys too, but the database holds much that it would not know.
fn is_own_secret(home: &Path, path: &Path) -> Result<bool> {
    let real = real_path(path).at(path)?;
    let first = files::within(home, &real).and_then(|inside| inside.iter().next());
    let first = first.unwrap_or_default().to_string_lossy().to_lowercase();
    Ok(first == "keys" || first.starts_with("node.db"))
}

/// Replaces the secrets in a file of ours, and counts them. `None` if it is binary and has one.
pub(super) fn redact_copy(secrets: &Scanner, path: &Path) -> Result<Option<usize>> {
    let report = secrets.scan_file("", path)?;
    if report.findings.iter().all(|finding| finding.allowed) {
        return Ok(Some(0));
    } else if report.unscanned {
        return Ok(None);
    }
    let clean = files::beside(path)?.into_temp_path();
    let count = secrets.redact_file(path, &clean)?;
    files::copy(&clean, path).map(|()| Some(count))
}

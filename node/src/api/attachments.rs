//! The files that go with a message.

use std::{
    fs,
    path::{Path, PathBuf},
};

use hnode_protocol::{
    limits::{MAX_ENVELOPE, MAX_PART_NAME, MAX_PARTS},
    message::ATTACHMENT,
};

use super::Node;
use crate::{
    audit::{self, Scanner},
    error::{At, Error, Result},
    text,
};

impl Node {
    /// Each file's part name and path. What no envelope could hold is refused before it is read.
    pub(crate) fn attachments(&self, paths: &[PathBuf]) -> Result<Vec<(String, PathBuf)>> {
        let too_large = |why: String| Err(Error::new("too_large", why));
        if paths.len() >= MAX_PARTS {
            return too_large(format!(
                "a message takes at most {} attachments; pack them in an archive",
                MAX_PARTS - 1
            ));
        }
        let (mut total, mut parts) = (0u64, Vec::new());
        for path in paths {
            let about = fs::metadata(path).at(path)?;
            let name =
                format!("{ATTACHMENT}{}", path.file_name().unwrap_or_default().to_string_lossy());
            total = total.saturating_add(about.len());
            if self.is_own_secret(path)? {
                return Err(Error::new(
                    "not_permitted",
                    "the node's keys and database cannot be attached",
                ));
            } else if !about.is_file() {
                return Err(Error::new(
                    "bad_attachment",
                    format!("{} is not a file; pack a folder in an archive", path.display()),
                ));
            } else if total > MAX_ENVELOPE {
                return too_large(format!(
                    "the attachments come to {}; a message takes at most 256 MiB",
                    text::size(total)
                ));
            } else if name.len() > MAX_PART_NAME {
                return too_large(format!(
                    "{}: an attachment's name takes at most {} bytes",
                    path.display(),
                    MAX_PART_NAME - ATTACHMENT.len()
                ));
            }
            parts.push((name, path.clone()));
        }
        Ok(parts)
    }

    /// They are raw bytes, which the secret check would not know.
    fn is_own_secret(&self, path: &Path) -> Result<bool> {
        let home = self.store().home();
        let (home, real) = (home.canonicalize().at(home)?, path.canonicalize().at(path)?);
        let inside = real.strip_prefix(home).unwrap_or(Path::new(""));
        Ok(inside.starts_with("keys") || inside.to_string_lossy().starts_with("node.db"))
    }
}

/// The secrets in a part and in its name.
pub(super) fn scan_part(audit: &Scanner, name: &str, path: &Path) -> Result<audit::FileReport> {
    let shown = text::line(&audit.redact(name.strip_prefix(ATTACHMENT).unwrap_or(name)));
    let mut report = audit.scan_file(&format!("the attachment {shown}"), path)?;
    report.findings.extend(audit.scan("an attachment's name", name));
    Ok(report)
}

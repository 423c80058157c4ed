//! Refusals about snapshots, takeovers and shares.

use std::path::PathBuf;

use hnode_keys::Address;

/// A snapshot is named by its reference, `handoff://…`.
#[derive(Debug, thiserror::Error)]
pub enum SnapshotError {
    #[error("`{0}` is not of the form handoff://<project>/<id>")]
    BadReference(String),
    #[error(
        "there is no snapshot \"{0}\"; automatic ones give way to newer ones, and go after 7 days"
    )]
    NoSuch(String),
    #[error("more than one snapshot starts with {0}")]
    Ambiguous(String),
    #[error("the snapshot in {} is not valid: {problem}", .dir.display())]
    Damaged { dir: PathBuf, problem: String },
    #[error("{snapshot} belongs to another project than {}", .root.display())]
    OtherWorkspace { snapshot: String, root: PathBuf },
    #[error("that session worked in another repository, {}", .root.display())]
    OtherRepository { session: String, root: PathBuf },
    #[error("this snapshot was corrected by {by}")]
    Superseded { by: String },
    #[error("a correction cannot be blank or over 8 KiB")]
    BadCorrection,
    #[error("a request id cannot be blank")]
    BlankRequestId,
    #[error("this request id already saved another state as {snapshot}; use a new one")]
    RequestConflict { snapshot: String },
    #[error("the state is not valid: {0}")]
    BadState(String),
    #[error("a query is a few words, of 1 to {limit} bytes")]
    BadQuery { limit: usize },
    #[error("{} is not a git repository, and sharing is by repository", .0.display())]
    ShareNeedsRepository(PathBuf),
    #[error("snapshots are shared only with contacts, and {typed} is not one")]
    ShareNeedsContact { typed: String, address: Address },
}

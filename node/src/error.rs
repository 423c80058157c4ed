//! The one error that every face reports: a stable code, the cause, and what to do next.

use std::{io, path::Path};

/// A refusal or a failure.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Error {
    /// A stable word for programs, such as `no_route` or `secret_found`.
    pub code: &'static str,
    /// The cause, for people.
    pub message: String,
    /// A command that helps.
    pub next: Option<String>,
}

/// The result of an operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// An error with no next step yet.
    pub fn new(code: &'static str, message: impl ToString) -> Self {
        Self { code, message: message.to_string(), next: None }
    }

    fn at(error: io::Error, path: &Path) -> Self {
        Self { message: format!("{}: {error}", path.display()), ..error.into() }
    }

    /// Adds the command that helps.
    #[must_use]
    pub fn next(self, command: impl Into<String>) -> Self {
        Self { next: Some(command.into()), ..self }
    }
}

/// Names the file in an I/O error.
pub(crate) trait At<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|error| Error::at(error, path.as_ref()))
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let code = match error.kind() {
            io::ErrorKind::NotFound => "not_found",
            io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => "not_writable",
            io::ErrorKind::StorageFull => "disk_full",
            _ => "io",
        };
        Self::new(code, error)
    }
}

macro_rules! codes {
    ($($source:ty => $code:literal,)+) => {$(
        impl From<$source> for Error {
            fn from(error: $source) -> Self {
                Self::new($code, error)
            }
        }
    )+};
}

codes! {
    rusqlite::Error => "database",
    serde_json::Error => "bad_json",
    tokio::task::JoinError => "internal",
    hnode_keys::AddressError => "bad_address",
    hnode_keys::PhraseError => "bad_phrase",
    hnode_keys::ProofError => "bad_proof",
    hnode_keys::SealError => "bad_key",
    hnode_protocol::brief::BriefError => "bad_brief",
    hnode_protocol::CardError => "bad_card",
    hnode_protocol::WhoError => "bad_address",
}

impl From<hnode_protocol::envelope::EnvelopeError> for Error {
    fn from(error: hnode_protocol::envelope::EnvelopeError) -> Self {
        use hnode_protocol::envelope::EnvelopeError::{Io, TooLarge};
        match error {
            Io(error) => error.into(),
            TooLarge { .. } => Self::new("too_large", error),
            _ => Self::new("bad_envelope", error),
        }
    }
}

impl From<hnode_secrets::Error> for Error {
    fn from(error: hnode_secrets::Error) -> Self {
        match error {
            hnode_secrets::Error::File(path, error) => Self::at(error, &path),
            _ => Self::new("secret_found", error),
        }
    }
}

pub(crate) fn refusal(findings: &[hnode_secrets::Finding]) -> Error {
    Error::new("secret_found", hnode_secrets::summary(findings))
}

//! What went wrong, as data. The messages give the cause alone: a face adds the code and the remedy.

mod backup;
mod calls;
mod clients;
mod continuity;
mod delivery;
mod handoffs;
mod home;
mod limits;
mod mail;
mod onward;
mod people;
mod teams;
mod warning;

use std::{
    io,
    path::{Path, PathBuf},
};

pub(crate) use self::mail::PASSWORD_VARIABLE;
pub use self::{
    backup::BackupError,
    calls::CallError,
    clients::AgentError,
    continuity::SnapshotError,
    delivery::{BadEnvelope, DeliveryError, Unreachable},
    handoffs::{CodeError, DraftFor, HandoffError},
    home::HomeError,
    limits::TooLarge,
    mail::{BadMail, MailError, Rejection},
    onward::OnwardError,
    people::PeopleError,
    teams::TeamError,
    warning::Warning,
};

/// The result of an operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A refusal or a failure.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Any other error, met while reading or writing this file.
    #[error("{}: {source}", .path.display())]
    In { path: PathBuf, source: Box<Error> },
    #[error("no {0} has the id \"{1}\"")]
    NoSuch(Noun, String),
    #[error("more than one {0} starts with {1}; give more of the id")]
    Ambiguous(Noun, String),
    #[error("{} is not a folder", .0.display())]
    NotAFolder(PathBuf),
    #[error("this is not UTF-8 or UTF-16 text; save it as UTF-8 and try again")]
    NotText,
    #[error("approval = \"person\" is set, so a person must allow hnode to {0}")]
    NeedsPerson(String),

    #[error(transparent)]
    TooLarge(#[from] TooLarge),
    #[error(transparent)]
    Home(#[from] HomeError),
    #[error(transparent)]
    Backup(#[from] BackupError),
    #[error(transparent)]
    Client(#[from] AgentError),
    #[error(transparent)]
    Unreachable(#[from] Unreachable),
    #[error(transparent)]
    BadEnvelope(#[from] BadEnvelope),
    #[error(transparent)]
    Delivery(#[from] DeliveryError),
    #[error(transparent)]
    BadMail(#[from] BadMail),
    #[error(transparent)]
    Mail(#[from] MailError),
    #[error(transparent)]
    People(#[from] PeopleError),
    #[error(transparent)]
    Team(#[from] TeamError),
    #[error(transparent)]
    Snapshot(#[from] SnapshotError),
    #[error(transparent)]
    Handoff(#[from] HandoffError),
    #[error(transparent)]
    Code(#[from] CodeError),
    #[error(transparent)]
    Onward(#[from] OnwardError),
    #[error(transparent)]
    Call(#[from] CallError),

    #[error(transparent)]
    Secrets(#[from] hnode_secrets::Error),
    #[error(transparent)]
    Session(#[from] hnode_sessions::Error),
    #[error(transparent)]
    Task(#[from] hnode_protocol::task::TaskError),
    #[error(transparent)]
    Brief(#[from] hnode_protocol::brief::BriefError),
    #[error(transparent)]
    Card(#[from] hnode_protocol::CardError),
    #[error(transparent)]
    Who(#[from] hnode_protocol::WhoError),
    #[error(transparent)]
    Address(#[from] hnode_keys::AddressError),
    #[error(transparent)]
    Proof(#[from] hnode_keys::ProofError),
    #[error(transparent)]
    Phrase(#[from] hnode_keys::PhraseError),
    #[error(transparent)]
    Seal(#[from] hnode_keys::SealError),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Database(#[from] rusqlite::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Thread(#[from] tokio::task::JoinError),
}

/// What a short id was meant to name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Noun {
    #[error("draft")]
    Draft,
    #[error("handoff")]
    Handoff,
    /// A handoff, as the task list has it.
    #[error("handoff")]
    Task,
    #[error("invite")]
    Invite,
    #[error("session")]
    Session,
}

impl Error {
    /// What the secret check found, if this is its refusal.
    pub fn findings(&self) -> &[hnode_secrets::Finding] {
        match self.cause() {
            Self::Secrets(hnode_secrets::Error::Found(findings))
            | Self::Handoff(HandoffError::SecretInDraft { findings, .. })
            | Self::Onward(OnwardError::SecretInCommits(findings))
            | Self::Code(CodeError::SecretInCommits { findings, .. }) => findings,
            _ => &[],
        }
    }

    /// This error, without the files that it was met in.
    pub fn cause(&self) -> &Self {
        if let Self::In { source, .. } = self { source.cause() } else { self }
    }
}

/// Names the file in an error.
pub trait At<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Into<Error>> At<T> for Result<T, E> {
    fn at(self, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|error| Error::In {
            path: path.as_ref().into(),
            source: Box::new(error.into()),
        })
    }
}

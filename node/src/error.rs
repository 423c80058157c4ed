//! The one error that every face reports: a stable code, the cause, and what to do next.

use serde_json::{Map, Value};

/// A refusal or a failure.
#[derive(Debug, Clone, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Error {
    /// A stable word for programs, such as `no_route` or `secret_found`.
    pub code: &'static str,
    /// The cause, for people.
    pub message: String,
    /// A command that helps.
    pub next: Option<String>,
    pub(crate) kind: Kind,
    /// More for a program to go by, as fields beside the error in JSON.
    pub(crate) fields: Box<Map<String, Value>>,
}

/// The result of an operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The errors that a face treats in a way of their own, as by an exit status or an HTTP status.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A mistake in the arguments.
    Usage,
    /// What was named does not exist.
    Missing,
    /// The draft is no longer what was shown.
    DraftChanged,
    /// Something else is no longer what was shown.
    Stale,
    AlreadySent,
    /// The project has no agent session.
    NoSession,
    /// A person has to allow hnode to do this.
    NeedsPerson(Box<str>),
    /// A sandbox would cause this, and the next.
    NotWritable,
    NoNetwork,
    /// This machine's own fault.
    Internal,
    Other,
}

impl Error {
    /// An error with no next step yet.
    pub fn new(code: &'static str, message: impl ToString) -> Self {
        Self {
            code,
            message: message.to_string(),
            next: None,
            kind: Kind::Other,
            fields: Box::default(),
        }
    }

    /// Adds the command that helps.
    #[must_use]
    pub fn next(self, command: impl Into<String>) -> Self {
        Self { next: Some(command.into()), ..self }
    }

    /// Adds the command that helps, unless one is known already.
    #[cfg(feature = "cli")]
    pub(crate) fn or_next(self, command: impl Into<String>) -> Self {
        Self { next: self.next.or_else(|| Some(command.into())), ..self }
    }

    pub(crate) fn usage(message: impl ToString) -> Self {
        Self::new("usage", message).of(Kind::Usage)
    }

    pub(crate) fn missing(message: impl ToString) -> Self {
        Self::new("not_found", message).of(Kind::Missing)
    }

    pub(crate) fn of(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    pub(crate) fn with(mut self, field: &str, value: Value) -> Self {
        self.fields.insert(field.into(), value);
        self
    }

    /// Goes on with the message.
    pub(crate) fn and(self, more: impl AsRef<str>) -> Self {
        Self { message: self.message + more.as_ref(), ..self }
    }
}

impl PartialEq for Error {
    fn eq(&self, other: &Self) -> bool {
        (self.code, &self.message, &self.next) == (other.code, &other.message, &other.next)
    }
}

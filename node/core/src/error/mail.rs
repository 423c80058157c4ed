//! Faults of a mail, and of the owner's mail account.

use std::process::ExitStatus;

use hnode_keys::Address;
use hnode_protocol::Who;

use super::Error;
use crate::text::line;

/// Its name makes the secret check refuse any text that holds its value.
pub(crate) const PASSWORD_VARIABLE: &str = "HNODE_EMAIL_PASSWORD";

/// The mail or the saved file itself is at fault.
#[derive(Debug, thiserror::Error)]
pub enum BadMail {
    #[error("the file is empty")]
    Empty,
    #[error("this is an Outlook .msg file; save the mail as .eml, text or HTML and open that")]
    Outlook,
    #[error(
        "the bundle in this mail is damaged: {0}; save the original mail as an .eml file and open that"
    )]
    Damaged(&'static str),
    #[error("this mail is from an address that you have blocked")]
    Blocked,
    #[error("this mail continues a handoff that is not here; open the first mail of its thread")]
    NoThread,
    #[error("this node has not admitted {from}, and {why}; save the mail and open the file")]
    NotAdmitted { from: Address, why: &'static str },
    #[error(
        "this ConnectOnion mail holds only a link to its hosted service and no bundle, \
         and hnode follows no links; ask the sender for the handoff's bundle.json"
    )]
    OnlyALink,
    #[error("this ConnectOnion bundle is not in the format {0}, the only one that hnode reads")]
    OtherFormat(&'static str),
    #[error("this ConnectOnion bundle is damaged: {0}; ask the sender for it again")]
    DamagedForeign(&'static str),
}

/// A mail could not be sent or fetched. `server` is `host:port`, and `why` is its own word.
#[derive(Debug, thiserror::Error)]
pub enum MailError {
    #[error("`{name}` under [email] in config.toml {problem}")]
    Setting { name: &'static str, problem: String },
    #[error(
        "{server} refused the login ({why}); check `user` under [email], and {PASSWORD_VARIABLE} or `password_command`"
    )]
    Login { server: String, why: String },
    #[error("{}", line(&format!("cannot fetch mail from {server}: {why}")))]
    CannotFetch { server: String, why: String },
    #[error("cannot use {server}: {why}")]
    CannotSend { server: String, why: String },
    /// The server may have taken the mail.
    #[error("cannot use {server}: {why}")]
    Interrupted { server: String, why: String },
    #[error("{server} offers no TLS, so neither password nor mail was sent")]
    NoTls { server: String },
    #[error("at {kib} KiB the mail is too large for {server} ({why})")]
    TooLarge { kib: usize, server: String, why: String },
    #[error("{server} refused the mail ({why})")]
    Refused { server: String, why: String },
    #[error("{server} cannot take the mail now ({why})")]
    Deferred { server: String, why: String },
    #[error("{}", line(&format!("the sendmail command did not take the mail ({status}) {said}")))]
    Sendmail { status: ExitStatus, said: String, for_good: bool },
    /// It may have taken the mail.
    #[error("the sendmail command did not finish in time")]
    SendmailTimedOut,
    #[error("{0} is not a mail address")]
    BadRecipient(Who),
    #[error("cannot write the mail: {0}")]
    CannotCompose(String),
    #[error("this handoff came from a file that names no sender, so there is nobody to write to")]
    NoCorrespondent,
    #[error("{source}. The message is recorded here, but was not sent")]
    EventUnsent { handoff: String, source: Box<Error> },
    #[error(
        "{source}. Handoff {handoff} is kept: send it again, write it to a file, or withdraw it"
    )]
    OfferKept { handoff: String, to: Who, source: Box<Error> },
}

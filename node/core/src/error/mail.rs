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
    #[error(
        "the attachment {0} is missing from this mail, or was changed on the way; open the original mail as an .eml file, or ask the sender for it again"
    )]
    FileMissing(String),
    #[error("it is {what}, and changes nothing in handoff {handoff}")]
    Automatic { handoff: String, what: String },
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
    #[error("you have deleted this handoff, and a copy does not bring it back")]
    Deleted,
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
    #[error("{server} refused the login ({why}); check `user` under [email], and {}", secret(*by_token))]
    Login { server: String, why: String, by_token: bool },
    /// Here and below, `silent` if the server gave no answer at all.
    #[error("cannot fetch mail from {server}: {why}")]
    CannotFetch { server: String, why: String, silent: bool },
    #[error("cannot use {server}: {why}")]
    CannotSend { server: String, why: String, silent: bool },
    #[error("{why}. It is not tried again for {seconds} seconds")]
    LeftAlone { why: String, seconds: u64 },
    #[error("mail {number} in your account is put off, and will be tried again: {why}")]
    PutOff { number: u32, why: String },
    /// The server may have taken the mail.
    #[error("cannot use {server}: {why}")]
    Interrupted { server: String, why: String },
    #[error("{server} offers no TLS, so neither password nor mail was sent")]
    NoTls { server: String },
    #[error("at {kib} KiB the mail is too large for {server} ({why})")]
    TooLarge { kib: usize, server: String, why: String },
    #[error("{server} refused the mail{} ({why})", cause.clause())]
    Refused { server: String, why: String, cause: Rejection },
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

/// Why a server will never take a mail.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rejection {
    TooLarge,
    NoSuchAddress,
    MailboxClosed,
    MailboxFull,
    Content,
    Policy,
    Other,
}

impl Rejection {
    fn clause(self) -> &'static str {
        match self {
            Self::TooLarge => " as too large",
            Self::NoSuchAddress => " because there is no such address",
            Self::MailboxClosed => " because that mailbox is closed",
            Self::MailboxFull => " because that mailbox is full",
            Self::Content => " for its content, such as a type of attachment that it blocks",
            Self::Policy => " under its security policy",
            Self::Other => "",
        }
    }
}

fn secret(by_token: bool) -> String {
    match by_token {
        true => "the token that `token_command` prints".into(),
        false => format!(
            "{PASSWORD_VARIABLE} or `password_command`, or set `token_command` if it takes no password"
        ),
    }
}

//! Hands a mail to the user's SMTP server or `sendmail` command.

use std::process::Stdio;

use lettre::{
    Address,
    address::Envelope,
    transport::smtp::{
        self,
        authentication::{Credentials, DEFAULT_MECHANISMS},
        client::{SmtpConnection, TlsParameters},
        extension::ClientId,
    },
};
use tokio::io::AsyncWriteExt;

use super::account::{Account, MailServer, PATIENCE, Security, command, login_refused, setting};
use crate::{
    error::{Error, MailError, Result},
    text,
};

/// `EX_DATAERR`, `EX_NOUSER` and `EX_NOHOST` of sysexits.h: the mail or its recipient is at fault.
const FINAL_EXITS: [i32; 3] = [65, 67, 68];

/// Why a mail did not leave.
#[derive(Debug)]
pub(crate) enum Unsent {
    /// Time or a corrected setting can mend it.
    ForNow(Error),
    /// This mail will never be taken.
    ForGood(Error),
}

impl From<Error> for Unsent {
    fn from(error: Error) -> Unsent {
        Unsent::ForNow(error)
    }
}

impl From<MailError> for Unsent {
    fn from(error: MailError) -> Unsent {
        match error {
            MailError::TooLarge { .. }
            | MailError::Refused { .. }
            | MailError::Sendmail { for_good: true, .. } => Unsent::ForGood(error.into()),
            _ => Unsent::ForNow(error.into()),
        }
    }
}

impl Account {
    /// What takes our mails, in words for a preview. With nothing set up, they are written to files.
    pub(crate) fn carrier(&self) -> Option<&str> {
        self.0.smtp.as_deref().or(self.0.sendmail.as_deref()).map(str::trim)
    }

    /// Sends the mail, and returns the words in which it was accepted.
    pub(crate) async fn submit(&self, to: &Address, mail: Vec<u8>) -> Result<String, Unsent> {
        let from = self.sender("")?.email;
        let Some(smtp) = &self.0.smtp else {
            let line = self.0.sendmail.as_deref().ok_or_else(|| setting("smtp", "is missing"))?;
            return sendmail(line, &from, to, &mail).await;
        };
        let server = MailServer::parse("smtp", smtp, 587, 465)?;
        let credentials = self
            .login()
            .await?
            .map(|(user, password)| Credentials::new(user, password.to_string()));
        let envelope = Envelope::new(Some(from), vec![to.clone()])
            .map_err(|error| MailError::CannotCompose(error.to_string()))?;
        tokio::task::spawn_blocking(move || {
            converse(&server, credentials.as_ref(), &envelope, &mail)
        })
        .await
        .map_err(Error::from)?
    }
}

fn converse(
    server: &MailServer,
    credentials: Option<&Credentials>,
    envelope: &Envelope,
    mail: &[u8],
) -> Result<String, Unsent> {
    let unreachable = |error: smtp::Error| MailError::CannotSend {
        server: server.to_string(),
        why: words(&error),
    };
    let tls = || TlsParameters::new(server.host.clone()).map_err(unreachable);
    let hello = ClientId::default();
    let at_once = (server.security == Security::Tls).then(tls).transpose()?;
    let mut connection = SmtpConnection::connect(
        (server.host.as_str(), server.port),
        Some(PATIENCE),
        &hello,
        at_once.as_ref(),
        None,
    )
    .map_err(unreachable)?;
    if server.security == Security::StartTls {
        if !connection.can_starttls() {
            return Err(MailError::NoTls { server: server.to_string() }.into());
        }
        connection.starttls(&tls()?, &hello).map_err(unreachable)?;
    }
    if let Some(credentials) = credentials {
        connection
            .auth(DEFAULT_MECHANISMS, credentials)
            .map_err(|error| login_refused(server, &words(&error)))?;
    }
    let result = connection.send(envelope, mail);
    connection.abort();
    let error = match result {
        Ok(reply) => {
            return Ok(text::line(&format!(
                "{server} accepted it: {} {}",
                reply.code(),
                reply.first_line().unwrap_or_default()
            )));
        }
        Err(error) => error,
    };
    let (server, why) = (server.to_string(), words(&error));
    let failure = match error.status().map(u16::from) {
        Some(530) => MailError::Login { server, why },
        // RFC 1870 and RFC 3463; 552 with 5.2.2 is a full mailbox instead.
        Some(500..)
            if why.contains("5.3.4") || (why.starts_with("552") && !why.contains("5.2.2")) =>
        {
            MailError::TooLarge { kib: mail.len().div_ceil(1024), server, why }
        }
        Some(500..) => MailError::Refused { server, why },
        Some(_) => MailError::Deferred { server, why },
        None => MailError::Interrupted { server, why },
    };
    Err(failure.into())
}

/// The server's reply, or the cause below the library's own wording.
fn words(error: &smtp::Error) -> String {
    let cause =
        std::error::Error::source(error).map_or_else(|| error.to_string(), ToString::to_string);
    text::line(&error.status().map_or_else(|| cause.clone(), |code| format!("{code} {cause}")))
}

async fn sendmail(line: &str, from: &Address, to: &Address, mail: &[u8]) -> Result<String, Unsent> {
    let mut command = command("sendmail", line)?;
    command
        .args(["-i", "-f", from.as_ref(), "--", to.as_ref()])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped());
    let mut child =
        command.spawn().map_err(|error| setting("sendmail", &format!("cannot start: {error}")))?;
    let stdin = child.stdin.take();
    // The command takes the local line ending; every part of the mail is text or base64.
    let mail: Vec<u8> = mail.iter().copied().filter(|&b| b != b'\r').collect();
    let write = async move { stdin?.write_all(&mail).await.ok() };
    let (written, output) =
        tokio::time::timeout(PATIENCE, async { tokio::join!(write, child.wait_with_output()) })
            .await
            .map_err(|_| MailError::SendmailTimedOut)?;
    let output = output.map_err(|error| setting("sendmail", &format!("failed: {error}")))?;
    if output.status.success() && written.is_some() {
        return Ok("the sendmail command accepted it".to_owned());
    }
    let (status, said) = (output.status, String::from_utf8_lossy(&output.stderr).into_owned());
    let for_good = status.code().is_some_and(|code| FINAL_EXITS.contains(&code));
    Err(MailError::Sendmail { status, said, for_good }.into())
}

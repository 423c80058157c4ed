//! Hands a mail to the user's SMTP server or `sendmail` command.

use std::process::Stdio;

use lettre::Address;
use tokio::io::AsyncWriteExt;

use super::{
    account::{Account, MailServer, PATIENCE, command, setting},
    smtp,
};
use crate::{
    error::{Error, HomeError, MailError, Result},
    os::blocking,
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
        match error {
            Error::Mail(
                MailError::TooLarge { .. }
                | MailError::Refused { .. }
                | MailError::Sendmail { for_good: true, .. },
            )
            | Error::Home(HomeError::MissingBlob { .. }) => Unsent::ForGood(error),
            _ => Unsent::ForNow(error),
        }
    }
}

impl Account {
    /// What takes our mails, in words for a preview. With nothing set up, they are written to files.
    pub(crate) fn carrier(&self) -> Option<&str> {
        self.0.smtp.as_deref().or(self.0.sendmail.as_deref()).map(str::trim)
    }

    /// Sends the mail, and returns the words in which it was accepted.
    pub(crate) async fn submit(&self, to: &Address, mail: Vec<u8>) -> Result<String> {
        let from = self.sender("")?.email;
        let Some(server) = &self.0.smtp else {
            let line = self.0.sendmail.as_deref().ok_or_else(|| setting("smtp", "is missing"))?;
            return sendmail(line, &from, to, &mail).await;
        };
        let server = MailServer::parse("smtp", server, 587, 465)?;
        let (login, to) = (self.login().await?, to.clone());
        blocking::run(move || smtp::send(&server, login.as_ref(), (from, to), &mail)).await
    }
}

async fn sendmail(line: &str, from: &Address, to: &Address, mail: &[u8]) -> Result<String> {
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

//! One mail's conversation with the owner's SMTP server (RFC 5321).

use std::{error::Error as _, time::Duration};

use lettre::{
    Address,
    transport::smtp::{
        self,
        authentication::{Credentials, DEFAULT_MECHANISMS},
        client::{SmtpConnection, TlsParameters},
        commands::{Data, Mail, Rcpt},
        extension::{ClientId, Extension, MailBodyParameter, MailParameter},
    },
};

use super::{
    account::{MailServer, PATIENCE, Security},
    login::Login,
    outage::{SHORT_PATIENCE, is_silence},
    status::{one_line, rejection},
};
use crate::error::{MailError, Rejection, Result};

/// The longest command that a server must take. RFC 4954 has a longer response sent by itself.
const MAX_COMMAND: usize = 512;

/// Sends the mail, and returns the words in which it was accepted.
pub(super) fn send(
    server: &MailServer,
    login: Option<&Login>,
    (from, to): (Address, Address),
    mail: &[u8],
) -> Result<String> {
    let mut connection = connect(server)?;
    let sent = login
        .map_or(Ok(()), |login| log_in(&mut connection, server, login))
        .and_then(|()| Ok(transfer(&mut connection, server, (from, to), mail)?));
    // The outcome is known, so the goodbye is not worth a wait.
    connection.set_timeout(Some(Duration::from_secs(1))).ok();
    connection.abort();
    sent
}

fn connect(server: &MailServer) -> Result<SmtpConnection, MailError> {
    let unusable = |error| unusable(server, &error);
    let tls = || TlsParameters::new(server.host.clone()).map_err(unusable);
    let (address, hello) = ((server.host.as_str(), server.port), ClientId::default());
    let at_once = (server.security == Security::Tls).then(tls).transpose()?;
    let mut connection =
        SmtpConnection::connect(address, Some(SHORT_PATIENCE), &hello, at_once.as_ref(), None)
            .map_err(unusable)?;
    if server.security == Security::StartTls {
        if !connection.can_starttls() {
            return Err(MailError::NoTls { server: server.to_string() });
        }
        connection.starttls(&tls()?, &hello).map_err(unusable)?;
    }
    Ok(connection)
}

fn log_in(connection: &mut SmtpConnection, server: &MailServer, login: &Login) -> Result<()> {
    let outcome = match login.bearer() {
        Some(bearer) => present_token(connection, &bearer),
        None => {
            let credentials = Credentials::new(login.user.clone(), login.secret.to_string());
            connection.auth(DEFAULT_MECHANISMS, &credentials).map(drop)
        }
    };
    outcome.map_err(|error| match error.status().is_some() || error.is_client() {
        true => login.refused(server, &words(&error)),
        false => unusable(server, &error).into(),
    })
}

/// XOAUTH2. The library's own stops at the challenge that precedes a refusal, and so loses the reason.
fn present_token(connection: &mut SmtpConnection, bearer: &str) -> Result<(), smtp::Error> {
    let reply = if "AUTH XOAUTH2 \r\n".len() + bearer.len() <= MAX_COMMAND {
        connection.command(format_args!("AUTH XOAUTH2 {bearer}\r\n"))?
    } else {
        connection.command("AUTH XOAUTH2\r\n")?;
        connection.command(format_args!("{bearer}\r\n"))?
    };
    if reply.has_code(334) {
        connection.command("\r\n")?;
    }
    Ok(())
}

/// Step by step, since only the last may take long, and only there can a mail arrive unconfirmed.
fn transfer(
    connection: &mut SmtpConnection,
    server: &MailServer,
    (from, to): (Address, Address),
    mail: &[u8],
) -> Result<String, MailError> {
    let mut options = Vec::new();
    // Of a mail of ours, only the addresses can be other than ASCII (RFC 6531).
    if !from.to_string().is_ascii() || !to.to_string().is_ascii() {
        if !connection.server_info().supports_feature(Extension::SmtpUtfEight) {
            let (server, why) = (server.to_string(), "it takes only ASCII addresses".into());
            return Err(MailError::Refused { server, why, cause: Rejection::Other });
        }
        options =
            vec![MailParameter::SmtpUtfEight, MailParameter::Body(MailBodyParameter::EightBitMime)];
    }
    let failed = |error| refusal(server, &error, mail).unwrap_or_else(|| unusable(server, &error));
    connection.command(Mail::new(Some(from), options)).map_err(failed)?;
    connection.command(Rcpt::new(to, Vec::new())).map_err(failed)?;
    connection.command(Data).map_err(failed)?;
    connection.set_timeout(Some(PATIENCE)).ok();
    let reply = connection.message(mail).map_err(|error| {
        let why = one_line(&words(&error));
        refusal(server, &error, mail)
            .unwrap_or(MailError::Interrupted { server: server.to_string(), why })
    })?;
    let said = reply.first_line().unwrap_or_default();
    Ok(one_line(&format!("{server} accepted it: {} {said}", reply.code())))
}

/// What a reply of the server's means for `mail`, if `error` is one.
fn refusal(server: &MailServer, error: &smtp::Error, mail: &[u8]) -> Option<MailError> {
    let (server, why) = (server.to_string(), one_line(&words(error)));
    Some(match (u16::from(error.status()?), rejection(&why)) {
        (530, _) => MailError::Login { server, why, by_token: false },
        (..500, _) => MailError::Deferred { server, why },
        (_, Rejection::TooLarge) => {
            MailError::TooLarge { kib: mail.len().div_ceil(1024), server, why }
        }
        (_, cause) => MailError::Refused { server, why, cause },
    })
}

fn unusable(server: &MailServer, error: &smtp::Error) -> MailError {
    let silent = error.source().and_then(|it| it.downcast_ref()).is_some_and(is_silence);
    // A socket's timeout reads "Resource temporarily unavailable".
    let why = if silent { "it does not answer".into() } else { one_line(&words(error)) };
    MailError::CannotSend { server: server.to_string(), why, silent }
}

/// The server's reply, or the cause below the library's own wording.
fn words(error: &smtp::Error) -> String {
    let cause = error.source().map_or_else(|| error.to_string(), ToString::to_string);
    error.status().map_or_else(|| cause.clone(), |code| format!("{code} {cause}"))
}

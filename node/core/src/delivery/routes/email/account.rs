//! The `[email]` settings: the user's own mail account.

use std::{net::IpAddr, time::Duration};

use lettre::message::Mailbox;
use tokio::process::Command;

use crate::{
    context::{Context, settings::EmailSettings},
    error::{Error, MailError, Result},
    os,
};

/// How long a mail server or a command may keep us waiting, where [`super::outage::SHORT_PATIENCE`] is too short.
pub(super) const PATIENCE: Duration = Duration::from_secs(60);

/// The account that the settings describe.
#[derive(Clone, PartialEq)]
pub(crate) struct Account(pub EmailSettings);

/// A mail server, and how the way to it is protected.
#[derive(Debug, PartialEq)]
pub(super) struct MailServer {
    pub host: String,
    pub port: u16,
    pub security: Security,
}

#[derive(Debug, PartialEq)]
pub(super) enum Security {
    Tls,
    StartTls,
    /// Only on this machine.
    Loopback,
}

impl Account {
    /// The account as it is set now.
    pub(crate) fn of(context: &Context) -> Self {
        Self(context.working_settings().email)
    }

    /// Whom our mails are from. Only a mail that is written to a file can do without the setting.
    pub(crate) fn sender(&self, name: &str) -> Result<Mailbox> {
        let from = match &self.0.from {
            Some(from) => from,
            None if self.0.smtp.is_none() && self.0.sendmail.is_none() && self.0.imap.is_none() => {
                "sender@hnode.invalid"
            }
            None => return Err(setting("from", "is missing; write from = \"you@example.com\"")),
        };
        let mut mailbox: Mailbox =
            from.trim().parse().map_err(|_| setting("from", "is not an email address"))?;
        mailbox.name.get_or_insert_with(|| name.to_owned());
        Ok(mailbox)
    }

    /// Our mail address, if it is set.
    pub(super) fn reply_address(&self) -> Option<String> {
        self.0.from.as_ref().and(self.sender("").ok()).map(|mailbox| mailbox.email.to_string())
    }
}

impl MailServer {
    /// Reads `host`, `host:port` or `smtps://host:port`. `protocol` is the setting's name.
    pub(super) fn parse(
        protocol: &'static str,
        text: &str,
        plain_port: u16,
        tls_port: u16,
    ) -> Result<MailServer> {
        let bad = || {
            setting(
                protocol,
                &format!(
                    "must be HOST:PORT or {protocol}s://HOST:PORT, with no user or password in it"
                ),
            )
        };
        let text = text.trim().trim_end_matches('/').to_lowercase();
        let (tls, rest) = match text.split_once("://") {
            Some((scheme, rest)) if scheme == protocol => (Some(false), rest),
            Some((scheme, rest)) if scheme.strip_suffix('s') == Some(protocol) => {
                (Some(true), rest)
            }
            Some(_) => return Err(bad()),
            None => (None, text.as_str()),
        };
        let (host, port) = match rest.rsplit_once(':').filter(|_| !rest.ends_with(']')) {
            Some((host, port)) => (host, port.parse().map_err(|_| bad())?),
            None => (rest, if tls == Some(false) { plain_port } else { tls_port }),
        };
        let host = host.trim_matches(['[', ']']);
        let ip = host.parse::<IpAddr>();
        if host.is_empty()
            || (ip.is_err()
                && !host.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c)))
        {
            return Err(bad());
        }
        let security = if tls.unwrap_or(port == tls_port) {
            Security::Tls
        } else if host == "localhost" || ip.is_ok_and(|ip| ip.is_loopback()) {
            Security::Loopback
        } else {
            Security::StartTls
        };
        Ok(MailServer { host: host.to_owned(), port, security })
    }
}

impl std::fmt::Display for MailServer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

/// The command in a setting, split as a shell would split it but run without one.
pub(super) fn command(name: &'static str, line: &str) -> Result<Command> {
    let words = os::SHELL.split(line).unwrap_or_default();
    let (program, args) =
        words.split_first().ok_or_else(|| setting(name, "is empty or has an unclosed quote"))?;
    let mut command = Command::from(os::command(program));
    command.args(args).kill_on_drop(true);
    Ok(command)
}

pub(super) fn setting(name: &'static str, problem: &str) -> Error {
    MailError::Setting { name, problem: problem.into() }.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_goes_without_tls() {
        for (text, port, security) in [
            ("smtp.example.com", 465, Security::Tls),
            (" SMTP.Example.com:587 ", 587, Security::StartTls),
            ("smtp://smtp.example.com", 587, Security::StartTls),
            ("smtps://localhost:2465/", 2465, Security::Tls),
            ("localhost.example.com:25", 25, Security::StartTls),
            ("127.0.0.1.example.com:25", 25, Security::StartTls),
            ("127.0.0.1:25", 25, Security::Loopback),
            ("[::1]:25", 25, Security::Loopback),
        ] {
            let server = MailServer::parse("smtp", text, 587, 465).unwrap();
            assert_eq!((server.port, server.security), (port, security), "{text}");
        }
        for text in
            ["", "imap://example.com", "smtp://me:hunter2@example.com:25", "example.com:port"]
        {
            assert!(
                !MailServer::parse("smtp", text, 587, 465)
                    .unwrap_err()
                    .to_string()
                    .contains("hunter2")
            );
        }
    }
}

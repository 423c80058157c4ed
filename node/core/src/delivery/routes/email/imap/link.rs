//! A connection to an IMAP server (RFC 3501), on which every command is checked for its outcome.
//!
//! `async_imap` only parses the responses. Its own commands take a refused search or fetch for an
//! empty one, and give a refusal's reason only as `Debug` output.

use std::{fmt::Debug, io, sync::Arc, time::Duration};

use async_imap::{
    Client,
    imap_proto::{MailboxDatum, Response, Status},
};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    net::TcpStream,
    time::timeout,
};
use tokio_rustls::TlsConnector;
use zeroize::Zeroizing;

use crate::delivery::routes::email::{
    account::{MailServer, Security},
    login::Login,
    outage::is_silence,
};

/// One command runs at a time, and a link is dropped if one does not end, so one tag is enough.
const TAG: &str = "h";

trait Stream: AsyncRead + AsyncWrite + Unpin + Debug + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Debug + Send> Stream for T {}

pub(super) struct Link {
    client: Client<Box<dyn Stream>>,
    /// How long one command may take.
    pub patience: Duration,
    /// The server has told of a new mail, in the course of any command.
    has_news: bool,
}

/// Why a command gave no result. Each text may be the server's own.
#[derive(Debug)]
pub(in crate::delivery::routes::email) enum Fault {
    /// A tagged NO or BAD. Only after this one can the link be used again.
    Refused(String),
    Broken(String),
    Silent(String),
}

impl Link {
    /// Connects, and secures the link as `server` requires.
    pub async fn open(server: &MailServer, patience: Duration) -> Result<Link, Fault> {
        let greeted = async {
            let tcp = TcpStream::connect((server.host.as_str(), server.port)).await?;
            let mut stream: Box<dyn Stream> = Box::new(tcp);
            if server.security == Security::Tls {
                stream = secure(server, stream).await?;
            }
            let mut link = Link { client: Client::new(stream), patience, has_news: false };
            link.read(|response| matches!(response, Response::Data { status: Status::Ok, .. }))
                .await?;
            if server.security == Security::StartTls {
                link.run("STARTTLS", |_| {}).await.map_err(|fault| match fault {
                    Fault::Refused(_) => {
                        Fault::Broken("it offers no TLS, so the password was not sent".into())
                    }
                    other => other,
                })?;
                link.client = Client::new(secure(server, link.client.into_inner()).await?);
            }
            Ok(link)
        };
        within(patience, greeted).await
    }

    pub async fn log_in(&mut self, login: &Login) -> Result<(), Fault> {
        let Some(bearer) = login.bearer() else {
            let (user, password) = (quoted(&login.user), Zeroizing::new(quoted(&login.secret)));
            return self.run(&Zeroizing::new(format!("LOGIN {user} {}", *password)), |_| {}).await;
        };
        let patience = self.patience;
        let exchange = async {
            self.send(&format!("{TAG} AUTHENTICATE XOAUTH2")).await?;
            // A second challenge says that the token is bad. The refusal follows an empty line.
            let mut answers = [bearer.as_str()].into_iter();
            while self.read(is_challenge).await? {
                self.send(answers.next().unwrap_or_default()).await?;
            }
            Ok(())
        };
        within(patience, exchange).await
    }

    /// Runs a command, and shows `each` the responses that come before its end.
    pub async fn run(
        &mut self,
        command: &str,
        mut each: impl FnMut(&Response) + Send,
    ) -> Result<(), Fault> {
        let patience = self.patience;
        let ran = async {
            self.send(&Zeroizing::new(format!("{TAG} {command}"))).await?;
            let show = |response: &Response| {
                each(response);
                false
            };
            self.read(show).await.map(drop)
        };
        within(patience, ran).await
    }

    /// Waits for news of the folder (RFC 2177), but no longer than `longest`.
    pub async fn idle(&mut self, longest: Duration) -> Result<(), Fault> {
        let patience = self.patience;
        if !self.has_news {
            within(patience, self.send(&format!("{TAG} IDLE"))).await?;
            if !within(patience, self.read(is_challenge)).await? {
                return Err(Fault::Refused("it does not wait for news".into()));
            }
            let mut idling = true;
            if !self.has_news {
                idling = timeout(longest, self.read(is_news)).await.unwrap_or(Ok(true))?;
            }
            if idling {
                within(patience, self.send("DONE")).await?;
                within(patience, self.read(|_| false)).await?;
            }
        }
        self.has_news = false;
        Ok(())
    }

    async fn send(&mut self, line: &str) -> Result<(), Fault> {
        let stream = self.client.get_mut();
        stream.write_all(Zeroizing::new(format!("{line}\r\n")).as_bytes()).await?;
        Ok(stream.flush().await?)
    }

    /// Reads up to a response that is `wanted`, and is true, or to the command's good end.
    async fn read(&mut self, mut wanted: impl FnMut(&Response) -> bool) -> Result<bool, Fault> {
        // Some servers give the reason on a line of its own, before the refusal.
        let mut remark = String::new();
        while let Some(response) = self.client.read_response().await? {
            self.has_news |= is_news(response.parsed());
            match response.parsed() {
                Response::Done { status: Status::Ok, .. } => return Ok(false),
                Response::Done { outcome, .. } => {
                    let said = outcome.information.as_deref().unwrap_or("no reason given");
                    return Err(Fault::Refused(format!("{said} {remark}")));
                }
                Response::Data { status: Status::Bye, outcome } => {
                    let said = outcome.information.as_deref().unwrap_or_default();
                    return Err(Fault::Broken(format!("it closed the connection: {said}")));
                }
                Response::Data { status: Status::No | Status::Bad, outcome } => {
                    remark = outcome.information.as_deref().unwrap_or_default().into();
                }
                other if wanted(other) => return Ok(true),
                _ => {}
            }
        }
        Err(Fault::Broken(format!("it closed the connection {remark}")))
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Fault {
        match error.kind() {
            _ if is_silence(&error) => Fault::Silent(error.to_string()),
            // The parser's own error spells out all that it had read.
            io::ErrorKind::Other => Fault::Broken("its answer cannot be read as IMAP".into()),
            _ => Fault::Broken(error.to_string()),
        }
    }
}

/// A quoted string. It cannot hold a line's end, which would begin another command.
pub(super) fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace(['\r', '\n'], "").replace('\\', r"\\").replace('"', "\\\""))
}

fn is_news(response: &Response) -> bool {
    matches!(response, Response::MailboxData(MailboxDatum::Exists(_)))
}

fn is_challenge(response: &Response) -> bool {
    matches!(response, Response::Continue(_))
}

async fn within<T>(
    patience: Duration,
    step: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Fault> {
    let silent = |_| Fault::Silent(format!("no answer in {} seconds", patience.as_secs()));
    timeout(patience, step).await.map_err(silent)?
}

async fn secure(server: &MailServer, stream: Box<dyn Stream>) -> Result<Box<dyn Stream>, Fault> {
    fn broken(error: impl ToString) -> Fault {
        Fault::Broken(error.to_string())
    }
    let mut roots = rustls::RootCertStore::empty();
    let native = tokio::task::spawn_blocking(rustls_native_certs::load_native_certs).await;
    roots.add_parsable_certificates(native.map_err(broken)?.certs);
    let config = rustls::ClientConfig::builder_with_provider(Arc::new(
        rustls::crypto::aws_lc_rs::default_provider(),
    ))
    .with_safe_default_protocol_versions()
    .map_err(broken)?
    .with_root_certificates(roots)
    .with_no_client_auth();
    let name = server.host.clone().try_into().map_err(broken)?;
    Ok(Box::new(TlsConnector::from(Arc::new(config)).connect(name, stream).await?))
}

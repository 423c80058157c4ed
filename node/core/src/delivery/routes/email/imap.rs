//! Fetches new handoff mails and replies. `EXAMINE` and `BODY.PEEK` leave the account as it was.

use std::{
    fmt::{Debug, Display},
    sync::Arc,
    time::Duration,
};

use async_imap::{Client, Session, types::Fetch};
use futures::TryStreamExt;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};
use tokio_rustls::TlsConnector;

use super::{
    MAX_MAIL_BYTES,
    account::{Account, MailServer, PATIENCE, Security, login_refused, setting},
};
use crate::error::{Error, MailError, PASSWORD_VARIABLE, Result};

/// Our mails have the word in their subject and ids, and a reply or a forward keeps at least one.
const OURS: &str = "OR SUBJECT hnode OR HEADER References hnode HEADER In-Reply-To hnode";

/// The longest that a new mail goes unnoticed while we wait for one.
const POLL: Duration = Duration::from_secs(30);

/// Every `inbox` waits this long for a server that is out of reach.
const CONNECT: Duration = Duration::from_secs(10);

trait Stream: AsyncRead + AsyncWrite + Unpin + Debug + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Debug + Send> Stream for T {}

/// A mail folder, open for reading.
pub(crate) struct ImapFolder {
    session: Session<Box<dyn Stream>>,
    server: MailServer,
    /// Account, folder and `UIDVALIDITY`: within one of these, a later mail has a higher number.
    pub name: String,
}

impl Account {
    /// Logs in, if IMAP is set up.
    pub(crate) async fn folder(&self) -> Result<Option<ImapFolder>> {
        let Some(imap) = &self.0.imap else { return Ok(None) };
        let server = MailServer::parse("imap", imap, 143, 993)?;
        let no_password = || {
            setting(
                "imap",
                &format!("needs a password: set {PASSWORD_VARIABLE} or `password_command`"),
            )
        };
        let (user, password) = self.login().await?.ok_or_else(no_password)?;
        let client = within(&server, connect(&server)).await?;
        let mut session = match within(&server, async {
            Ok::<_, Error>(client.login(&user, password.as_str()).await)
        })
        .await?
        {
            Ok(session) => session,
            Err((async_imap::error::Error::No(_), _)) => {
                return Err(login_refused(&server, "wrong user or password"));
            }
            Err(_) => return Err(login_refused(&server, "it did not take the LOGIN command")),
        };
        let folder = self.0.folder.as_deref().unwrap_or("INBOX").trim();
        let validity =
            within(&server, session.examine(folder)).await?.uid_validity.unwrap_or_default();
        Ok(Some(ImapFolder {
            session,
            name: format!("{user} {server} {folder} {validity}"),
            server,
        }))
    }
}

impl ImapFolder {
    /// The numbers above `last` of the mails that may concern us, oldest first.
    pub(crate) async fn after(&mut self, last: u32) -> Result<Vec<u32>> {
        let found = within(
            &self.server,
            self.session.uid_search(format!("UID {}:* {OURS}", last.saturating_add(1))),
        )
        .await?;
        // `n:*` always includes the newest mail, even one below n.
        let mut numbers: Vec<u32> = found.into_iter().filter(|&number| number > last).collect();
        numbers.sort_unstable();
        Ok(numbers)
    }

    /// One mail, or nothing if it is over the limit.
    pub(crate) async fn fetch(&mut self, number: u32) -> Result<Option<Vec<u8>>> {
        let size = self.item(number, "RFC822.SIZE", |fetch| fetch.size).await?;
        if u64::from(size) > MAX_MAIL_BYTES {
            return Ok(None);
        }
        self.item(number, "BODY.PEEK[]", |fetch| fetch.body().map(<[u8]>::to_vec)).await.map(Some)
    }

    /// Returns when the folder may have a new mail.
    pub(crate) async fn changed(mut self) -> Result<ImapFolder> {
        if !within(&self.server, self.session.capabilities()).await?.has_str("IDLE") {
            tokio::time::sleep(POLL).await;
            return within(&self.server, self.session.noop()).await.map(|()| self);
        }
        let mut idle = self.session.idle();
        within(&self.server, idle.init()).await?;
        let (news, _stop) = idle.wait_with_timeout(POLL);
        // The library starts its clock again at each keep-alive.
        tokio::time::timeout(POLL, news)
            .await
            .ok()
            .transpose()
            .map_err(|error| unusable(&self.server, error))?;
        Ok(ImapFolder { session: within(&self.server, idle.done()).await?, ..self })
    }

    /// Says goodbye. All was read by then, so a failure costs nothing.
    pub(crate) async fn close(mut self) {
        within(&self.server, self.session.logout()).await.ok();
    }

    async fn item<T>(
        &mut self,
        number: u32,
        item: &str,
        pick: impl Fn(&Fetch) -> Option<T>,
    ) -> Result<T> {
        let fetch = async {
            self.session.uid_fetch(number.to_string(), item).await?.try_collect::<Vec<_>>().await
        };
        let answers = within(&self.server, fetch).await?;
        let found = answers.iter().filter(|fetch| fetch.uid == Some(number)).find_map(pick);
        found.ok_or_else(|| unusable(&self.server, format!("it did not send mail {number}")))
    }
}

async fn connect(server: &MailServer) -> Result<Client<Box<dyn Stream>>, async_imap::error::Error> {
    let tcp =
        tokio::time::timeout(CONNECT, TcpStream::connect((server.host.as_str(), server.port)))
            .await;
    let mut stream: Box<dyn Stream> = Box::new(tcp.map_err(std::io::Error::from)??);
    if server.security == Security::Tls {
        stream = secure(server, stream).await?;
    }
    let mut client = Client::new(stream);
    client.read_response().await?;
    if server.security == Security::StartTls {
        let refused = |_| std::io::Error::other("it offers no TLS, so the password was not sent");
        client.run_command_and_check_ok("STARTTLS", None).await.map_err(refused)?;
        client = Client::new(secure(server, client.into_inner()).await?);
    }
    Ok(client)
}

async fn secure(server: &MailServer, stream: Box<dyn Stream>) -> std::io::Result<Box<dyn Stream>> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(
        tokio::task::spawn_blocking(rustls_native_certs::load_native_certs).await?.certs,
    );
    let config = rustls::ClientConfig::builder_with_provider(Arc::new(
        rustls::crypto::aws_lc_rs::default_provider(),
    ))
    .with_safe_default_protocol_versions()
    .map_err(std::io::Error::other)?
    .with_root_certificates(roots)
    .with_no_client_auth();
    let name = server.host.clone().try_into().map_err(std::io::Error::other)?;
    Ok(Box::new(TlsConnector::from(Arc::new(config)).connect(name, stream).await?))
}

async fn within<T, E: Display>(
    server: &MailServer,
    step: impl Future<Output = Result<T, E>>,
) -> Result<T> {
    let result =
        tokio::time::timeout(PATIENCE, step).await.map_err(|_| unusable(server, "no answer"))?;
    result.map_err(|error| unusable(server, error))
}

fn unusable(server: &MailServer, why: impl Display) -> Error {
    MailError::CannotFetch { server: server.to_string(), why: why.to_string() }.into()
}

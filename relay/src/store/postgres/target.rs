//! A `postgres://` URL, and connecting to the primary among its servers.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use percent_encoding::percent_decode_str;
use tokio::sync::mpsc;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};
use tokio_postgres::error::SqlState;
use tokio_postgres::{AsyncMessage, Client, Config, Error};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::super::engine::{Result, StoreError};
use super::super::unavailable;
use super::tls::{self, Mode, Tls};
use super::{message, verifier};

const CONNECT: Duration = Duration::from_secs(5);
const DEFAULT_PORT: u16 = 5432;

/// A session, and the notifications that it gets.
type Session = (Client, mpsc::UnboundedReceiver<String>);

/// A parsed URL. No error holds the URL, since that may hold a password.
pub(crate) struct Target {
    servers: Vec<Server>,
    tls: Arc<Tls>,
}

/// The driver would go through a list itself, but would try one kind of connection on all of it,
/// and tell only of the last failure.
struct Server {
    name: String,
    config: Config,
    /// A Unix socket has no TLS, whatever the mode.
    is_local: bool,
}

impl Target {
    pub fn parse(url: &str) -> Result<Target> {
        let url = url.trim();
        let rest = url.strip_prefix("postgres://").or(url.strip_prefix("postgresql://"));
        let rest = rest.ok_or_else(|| bad("it does not start with postgres://"))?;
        // A password may hold a bare `/` or `?`, and a file's name in the query a bare `@`.
        let login =
            rest.find('@').filter(|at| !['/', '?', '='].iter().all(|c| rest[..*at].contains(*c)));
        let (login, rest) = rest.split_at(login.map_or(0, |at| at + 1));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (hosts, database) = rest.split_once('/').unwrap_or((rest, ""));

        let (mut of_tls, mut of_hosts, mut others) = (HashMap::new(), Vec::new(), Vec::new());
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (key, value) = pair.split_once('=').ok_or_else(|| bad("a setting has no ="))?;
            let key = percent_decode_str(key).decode_utf8_lossy();
            if let Some((key, value)) =
                tls::setting(&key, &percent_decode_str(value).decode_utf8_lossy())
            {
                of_tls.insert(key, value);
            } else {
                let is_place = matches!(&*key, "host" | "hostaddr" | "port");
                let list = if is_place { &mut of_hosts } else { &mut others };
                list.push(pair.replace('@', "%40"));
            }
        }
        let parse = |url: String| url.parse::<Config>().map_err(|error| bad(message(&error)));
        let places = parse(format!("postgres://{hosts}?{}", of_hosts.join("&")))?;
        let mut config = parse(format!("postgres://{login}/{database}?{}", others.join("&")))?;
        if config.get_password().is_none()
            && let Ok(password) = std::env::var("PGPASSWORD")
        {
            config.password(password);
        }
        config.target_session_attrs(TargetSessionAttrs::ReadWrite).application_name("hnode relay");
        config.connect_timeout(config.get_connect_timeout().copied().unwrap_or(CONNECT));
        config.keepalives_idle(CONNECT).keepalives_interval(CONNECT).tcp_user_timeout(CONNECT * 2);

        let tls = Tls::new(of_tls, &mut config).map_err(bad)?;
        tls.client().map_err(bad)?;
        Ok(Target { servers: Server::each(&places, &config)?, tls: tls.into() })
    }

    /// Connects to whichever server is the primary.
    pub async fn connect(&self) -> Result<Session> {
        // The files are read each time, so that a renewed certificate needs no restart.
        let tls = self.tls.clone();
        let client =
            tokio::task::spawn_blocking(move || tls.client()).await.map_err(unavailable)?;
        let (client, mut failures) = (client.map_err(unavailable)?, Vec::new());
        for server in &self.servers {
            let mode = if server.is_local { Mode::Disable } else { self.tls.mode };
            for &attempt in mode.attempts() {
                match server.connect(attempt, client.clone()).await {
                    Ok(session) => {
                        if let (SslMode::Disable, Mode::Prefer, Some(why)) =
                            (attempt, mode, failures.last())
                        {
                            tracing::warn!(%why, "the store's session is without TLS");
                        }
                        return Ok(session);
                    }
                    Err(error) => {
                        let why = verifier::explain(&error).unwrap_or_else(|| message(&error));
                        failures.push(format!("{}: {why}", server.name));
                        if !depends_on_tls(&error) {
                            break;
                        }
                    }
                }
            }
        }
        failures.dedup();
        Err(unavailable(failures.join("; ")))
    }
}

impl Server {
    /// `common`, at each of the `places`.
    fn each(places: &Config, common: &Config) -> Result<Vec<Server>> {
        let (hosts, addresses, ports) =
            (places.get_hosts(), places.get_hostaddrs(), places.get_ports());
        let unnamed: Vec<_> = addresses.iter().map(|ip| Host::Tcp(ip.to_string())).collect();
        let hosts = if hosts.is_empty() { &unnamed } else { hosts };
        if hosts.is_empty() {
            return Err(bad("it names no host"));
        } else if ![0, hosts.len()].contains(&addresses.len())
            || ![0, 1, hosts.len()].contains(&ports.len())
        {
            return Err(bad("its hosts, addresses and ports differ in number"));
        }
        let server = |(index, host): (usize, &Host)| {
            let port = *ports.get(index).or(ports.first()).unwrap_or(&DEFAULT_PORT);
            let mut config = common.clone();
            config.port(port);
            if let Some(address) = addresses.get(index) {
                config.hostaddr(*address);
            }
            match host {
                Host::Tcp(name) => {
                    config.host(name);
                    Server { name: format!("{name}:{port}"), config, is_local: false }
                }
                #[cfg(unix)]
                Host::Unix(folder) => {
                    config.host_path(folder);
                    Server { name: folder.display().to_string(), config, is_local: true }
                }
            }
        };
        Ok(hosts.iter().enumerate().map(server).collect())
    }

    async fn connect(
        &self,
        mode: SslMode,
        tls: MakeRustlsConnect,
    ) -> std::result::Result<Session, Error> {
        let (client, mut connection) = self.config.clone().ssl_mode(mode).connect(tls).await?;
        let (notify, notifications) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            let mut messages = futures::stream::poll_fn(|cx| connection.poll_message(cx));
            while let Some(Ok(message)) = messages.next().await {
                if let AsyncMessage::Notification(notification) = message {
                    let _ = notify.send(notification.payload().to_owned());
                }
            }
        });
        Ok((client, notifications))
    }
}

/// Whether the other kind of connection could fare better: TLS failed, or `pg_hba.conf` refused.
/// A server that is only down or starting is no reason to go without TLS.
fn depends_on_tls(error: &Error) -> bool {
    verifier::is_of_tls(error)
        || error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION)
}

fn bad(reason: impl Into<String>) -> StoreError {
    StoreError::Url(reason.into())
}

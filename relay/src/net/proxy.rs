//! The proxy that the environment names for a `wss://` host, by curl's rules.
//!
//! A proxy sees the host's name and TLS. No error holds its URL, since that may hold a password.

use std::error::Error;
use std::io;
use std::time::Duration;

use hnode_protocol::Host;
use hyper::client::conn::http1;
use hyper::header::{HOST, PROXY_AUTHORIZATION};
use hyper::{Request, StatusCode, Uri};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpStream, lookup_host};
use tokio_socks::tcp::Socks5Stream;

use super::root_cause;

/// The first of these that is not empty counts.
const PROXY: [&str; 4] = ["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"];
const EXCEPTIONS: [&str; 2] = ["no_proxy", "NO_PROXY"];
/// Of an HTTP proxy too.
const DEFAULT_PORT: u16 = 1080;
/// Less than the whole handshake may take, so that a silent proxy is named.
const ANSWER: Duration = Duration::from_secs(8);

type Failure = Box<dyn Error + Send + Sync>;

/// A proxy, and the host to ask it for.
#[derive(Clone)]
pub(super) struct Proxy {
    variable: &'static str,
    server: Intercept,
    to: Host,
}

impl Proxy {
    /// A variable that cannot be used is an error: its owner does not want a direct connection.
    pub fn for_host(to: &Host) -> Result<Option<Proxy>, String> {
        let first = |names: &[&'static str]| {
            names.iter().find_map(|name| {
                let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
                (!value.is_empty()).then_some((*name, value))
            })
        };
        let Some((variable, url)) = first(&PROXY) else { return Ok(None) };
        if first(&EXCEPTIONS).is_some_and(|(_, list)| is_excepted(to, &list)) {
            return Ok(None);
        }
        let server = parse(&url).ok_or_else(|| {
            format!(
                "{variable} names no proxy that can be used; write http://, socks5:// or socks5h://, \
                 then [USER:PASSWORD@]HOST:PORT, with special characters percent-encoded"
            )
        })?;
        Ok(Some(Proxy { variable, server, to: to.clone() }))
    }

    /// A stream to the host.
    pub async fn connect(&self) -> io::Result<TcpStream> {
        let uri = self.server.uri();
        let at = format!(
            "{}:{}",
            uri.host().unwrap_or_default(),
            uri.port_u16().unwrap_or(DEFAULT_PORT)
        );
        let tunnel = async {
            match uri.scheme_str() {
                Some("http") => self.by_http(&at).await,
                Some("socks5h") => self.by_socks(&at, self.to.name()).await,
                _ => self.by_socks_to_address(&at).await,
            }
        };
        let reason = match tokio::time::timeout(ANSWER, tunnel).await {
            Ok(Ok(stream)) => return Ok(stream),
            Ok(Err(error)) => root_cause(&*error),
            Err(_) => "it did not answer".into(),
        };
        Err(io::Error::other(format!("the proxy {at}, from {}: {reason}", self.variable)))
    }

    async fn by_http(&self, at: &str) -> Result<TcpStream, Failure> {
        let to = format!("{}:{}", bracketed(self.to.name()), self.to.port());
        let mut request = Request::connect(&to).header(HOST, &to);
        if let Some(login) = self.server.basic_auth() {
            request = request.header(PROXY_AUTHORIZATION, login);
        }
        let mut client = http1::Builder::new();
        let (mut sender, connection) =
            client.title_case_headers(true).handshake(TokioIo::new(open(at).await?)).await?;
        let upgrade = async move {
            let answer = sender.send_request(request.body(String::new())?).await?;
            // The proxy's own words are left out: they may repeat the request.
            match answer.status() {
                status if status.is_success() => Ok(hyper::upgrade::on(answer).await?),
                status @ StatusCode::PROXY_AUTHENTICATION_REQUIRED => {
                    Err(format!("it answered {status}; check the user name and password").into())
                }
                status => Err::<_, Failure>(format!("it answered {status}").into()),
            }
        };
        // Whatever ends the connection also fails the request.
        let (upgraded, _) = tokio::join!(upgrade, connection.with_upgrades());
        // The host says nothing before our TLS greeting, so nothing has been read ahead.
        let parts = upgraded?.downcast::<TokioIo<TcpStream>>().map_err(|_| "it gave no tunnel")?;
        Ok(parts.io.into_inner())
    }

    /// With `socks5://`, the name is resolved on this machine.
    async fn by_socks_to_address(&self, at: &str) -> Result<TcpStream, Failure> {
        let unknown = "with socks5h:// the proxy would resolve the name, which is unknown here";
        let mut outcome = Err(unknown.into());
        for address in lookup_host((self.to.name(), 0)).await.into_iter().flatten() {
            outcome = self.by_socks(at, &address.ip().to_string()).await;
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    async fn by_socks(&self, at: &str, name: &str) -> Result<TcpStream, Failure> {
        let (socket, to) = (open(at).await?, (name, self.to.port()));
        let stream = match self.server.raw_auth() {
            Some((user, password)) => {
                Socks5Stream::connect_with_password_and_socket(socket, to, user, password).await
            }
            None => Socks5Stream::connect_with_socket(socket, to).await,
        };
        Ok(stream.map_err(|error| format!("SOCKS5 failed: {error}"))?.into_inner())
    }
}

async fn open(at: &str) -> io::Result<TcpStream> {
    let socket = TcpStream::connect(at).await?;
    socket.set_nodelay(true).map(|()| socket)
}

fn parse(url: &str) -> Option<Intercept> {
    let matcher = Matcher::builder().all(url.trim_end_matches('/')).build();
    let server = matcher.intercept(&Uri::from_static("https://any/"))?;
    let (scheme, authority) = (server.uri().scheme_str()?, server.uri().authority()?);
    // A bare `@` or `/` in a password would make some of it pass for the host or the port.
    let port = authority.port().map(|port| format!(":{}", port.as_str())).unwrap_or_default();
    let has_login = server.basic_auth().is_some() || server.raw_auth().is_some();
    let is_whole =
        *authority == format!("{}{port}", authority.host()) && has_login == url.contains('@');
    (is_whole && matches!(scheme, "http" | "socks5" | "socks5h")).then_some(server)
}

/// Beyond the matcher's rules, curl ignores final dots, and takes `*` only as the whole list.
fn is_excepted(host: &Host, list: &str) -> bool {
    let entries = list.split([',', ' ']).map(|it| it.trim_end_matches('.')).filter(|it| *it != "*");
    let matcher = Matcher::builder().all("any").no(Vec::from_iter(entries).join(",")).build();
    let uri = format!("https://{}/", bracketed(host.name().trim_end_matches('.'))).parse();
    list == "*" || uri.is_ok_and(|uri| matcher.intercept(&uri).is_none())
}

fn bracketed(name: &str) -> String {
    if name.contains(':') { format!("[{name}]") } else { name.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exceptions_are_names_with_their_subdomains_addresses_and_networks() {
        for (host, list, expected) in [
            ("relay.example.com", "a.test, EXAMPLE.com", true),
            ("example.com", ".example.com.", true),
            ("example.com.", "example.com", true),
            ("badexample.com", "example.com", false),
            ("relay.example.com", "*.example.com", false),
            ("example.com", "a.test,*", false),
            ("example.com", "example.com:443", false),
            ("192.0.2.7", "*", true),
            ("192.0.2.7", "192.0.2.0/24", true),
            ("192.0.2.7", "2.7,192.0.3.0/24", false),
            ("[2001:db8::1]", "2001:db8::/32", true),
            ("localhost", "127.0.0.1", false),
        ] {
            let host = format!("wss://{host}").parse().unwrap();
            assert_eq!(is_excepted(&host, list), expected, "{host} {list}");
        }
    }

    #[test]
    fn a_url_is_taken_whole_or_not_at_all() {
        for (url, expected) in [
            ("proxy:3128/", Some("http://proxy:3128/")),
            ("me:p%40ss@proxy:80", Some("http://proxy:80/")),
            ("socks5h://[::1]", Some("socks5h://[::1]/")),
            ("http://me:p@ss@proxy:1", None),
            ("http://me:12/34@proxy:1", None),
            ("http://proxy:99999", None),
            ("https://proxy:1", None),
            ("socks4://proxy:1", None),
            ("two words", None),
        ] {
            assert_eq!(parse(url).map(|it| it.uri().to_string()).as_deref(), expected, "{url}");
        }
    }
}

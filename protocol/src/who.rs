//! The ways people write down a recipient and a place to reach it.

use std::{fmt, net::Ipv6Addr, net::SocketAddr, str::FromStr};

use hnode_keys::{Address, AddressError};
use serde::{Deserialize, Serialize};

use crate::{
    invite,
    relay::Join,
    roster::{DEVICE_PREFIX, TEAM_PREFIX},
};

/// What the codes start with that people paste where an address belongs.
const CODES: [&str; 4] = [invite::PREFIX, Join::PREFIX, TEAM_PREFIX, DEVICE_PREFIX];

/// The bytes of a host as it is written: the longest DNS name, with a port and a short path.
const MAX_HOST: usize = 300;
/// The bytes of a mail address, which is what RFC 5321 allows.
const MAX_EMAIL: usize = 254;
/// The characters of a saved name, which has to fit a row of a listing.
const MAX_NAME: usize = 64;

/// A recipient as typed, in lower case.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(into = "String")]
pub enum Who {
    /// `0x<64 hex>`, perhaps with `@relay`.
    Address(Address, Option<Host>),
    /// `0x<10 hex>@relay`.
    Mailbox(MailboxName, Host),
    /// `name@example.com`.
    Email(String),
    /// Anything else: a saved name.
    Name(String),
}

/// Where a relay or a node listens: `host:port`, or `wss://host[:port][/path]`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Host {
    name: String,
    port: u16,
    path: Option<String>,
}

/// An address's first five bytes. Forty bits can be ground out, so this is a label, not an identity.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MailboxName(pub [u8; 5]);

/// Why some text names no recipient or host.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum WhoError {
    /// Starts like an address but is none.
    #[error(transparent)]
    Address(#[from] AddressError),
    /// Not a host.
    #[error("a host is written host:port or wss://host")]
    Host,
    /// A mailbox name with no relay.
    #[error("a mailbox name needs its relay, as in 0x0123456789@host:port")]
    BareMailbox,
    /// Has an `@`, but is neither a mailbox nor a mail address.
    #[error("this is neither name@example.com nor 0x…@host:port")]
    Email,
    /// Empty, long, or not plain text.
    #[error("a name is 1 to {MAX_NAME} characters of plain text")]
    Name,
    /// An invite code or a join string.
    #[error(
        "this is no address: an invite code is for `hnode join`, and a join string for `hnode relay use`"
    )]
    Code,
}

impl Host {
    /// The DNS name or IP address, without brackets.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The port.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// The path, at least `/`, if this is a `wss://` host.
    pub fn wss_path(&self) -> Option<&str> {
        self.path.as_deref()
    }
}

impl FromStr for Host {
    type Err = WhoError;

    fn from_str(text: &str) -> Result<Self, WhoError> {
        let text = text.trim();
        let secure = text.get(..6).is_some_and(|scheme| scheme.eq_ignore_ascii_case("wss://"));
        let (authority, path) = match secure.then(|| &text[6..]) {
            Some(rest) => {
                rest.find('/').map_or((rest, Some("/")), |at| (&rest[..at], Some(&rest[at..])))
            }
            None => (text, None),
        };
        let (name, port) = match authority.rsplit_once(':').filter(|(_, port)| !port.ends_with(']'))
        {
            Some((_, port)) if port.starts_with('+') => return Err(WhoError::Host),
            Some((name, port)) => (name, port.parse().map_err(|_| WhoError::Host)?),
            None if secure => (authority, 443),
            None => return Err(WhoError::Host),
        };
        // A host is printed inside commands to paste, so it holds nothing that a shell would read.
        let plain = |text: &str, extra: &str| {
            text.chars().all(|c| c.is_ascii_alphanumeric() || extra.contains(c))
        };
        let name = match name.strip_prefix('[').and_then(|name| name.strip_suffix(']')) {
            Some(ip) => ip.parse::<Ipv6Addr>().map_err(|_| WhoError::Host)?.to_string(),
            None if plain(name, "-._") && name.starts_with(|c: char| c.is_alphanumeric()) => {
                name.to_ascii_lowercase()
            }
            None => return Err(WhoError::Host),
        };
        if text.len() > MAX_HOST || !plain(path.unwrap_or_default(), "-._/") {
            return Err(WhoError::Host);
        }
        // An IPv6 address can be longer in its usual form, which must pass when it is read back.
        let host = Self { name, port, path: path.map(str::to_owned) };
        if host.to_string().len() > MAX_HOST { Err(WhoError::Host) } else { Ok(host) }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name =
            if self.name.contains(':') { format!("[{}]", self.name) } else { self.name.clone() };
        match (self.wss_path().map(|path| if path == "/" { "" } else { path }), self.port) {
            (None, port) => write!(f, "{name}:{port}"),
            (Some(path), 443) => write!(f, "wss://{name}{path}"),
            (Some(path), port) => write!(f, "wss://{name}:{port}{path}"),
        }
    }
}

impl From<SocketAddr> for Host {
    fn from(socket: SocketAddr) -> Self {
        Self { name: socket.ip().to_string(), port: socket.port(), path: None }
    }
}

impl TryFrom<String> for Host {
    type Error = WhoError;

    fn try_from(text: String) -> Result<Self, WhoError> {
        text.parse()
    }
}

impl From<Host> for String {
    fn from(host: Host) -> Self {
        host.to_string()
    }
}

impl MailboxName {
    /// The name that `address` may claim.
    pub fn of(address: Address) -> Self {
        Self(std::array::from_fn(|i| address.as_bytes()[i]))
    }
}

impl fmt::Display for MailboxName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "0x{}", hex::encode(self.0))
    }
}

impl Who {
    /// The node's address, if this is one in full.
    pub fn address(&self) -> Option<Address> {
        if let Self::Address(address, _) = self { Some(*address) } else { None }
    }
}

impl PartialEq<Address> for Who {
    fn eq(&self, address: &Address) -> bool {
        self.address() == Some(*address)
    }
}

impl From<Address> for Who {
    fn from(address: Address) -> Self {
        Self::Address(address, None)
    }
}

impl From<Who> for String {
    fn from(who: Who) -> Self {
        who.to_string()
    }
}

impl FromStr for Who {
    type Err = WhoError;

    fn from_str(text: &str) -> Result<Self, WhoError> {
        let text = text.replace(['\u{feff}', '\u{200b}'], "");
        let text = pasted(&text).unwrap_or(text.trim());
        let joined: String = text.split_whitespace().collect();
        let (local, domain) = joined
            .split_once('@')
            .map_or((&*joined, None), |(local, domain)| (local, Some(domain)));
        let local = local.to_lowercase();
        // A mail domain has no colon, so 0x…@mail.example.com is a mail address.
        if local.starts_with("0x") && domain.is_none_or(|domain| domain.contains(':')) {
            let host = domain.map(str::parse).transpose()?;
            return match (hex::FromHex::from_hex(&local[2..]), host) {
                (Ok(name), Some(host)) => Ok(Self::Mailbox(MailboxName(name), host)),
                (Ok(_), None) => Err(WhoError::BareMailbox),
                (Err(_), host) => Ok(Self::Address(local.parse()?, host)),
            };
        }
        // Lower case can be longer, and what is kept must pass when it is read back.
        let lower = text.to_lowercase();
        match domain {
            // Only the port is missing.
            Some(_) if local.parse::<Address>().is_ok() => Err(WhoError::Host),
            Some(domain) => {
                let part = |text: &str| {
                    !text.split('.').any(str::is_empty)
                        && text.chars().all(|c| c.is_alphanumeric() || "._%+-='".contains(c))
                };
                let valid = joined == text
                    && lower.len() <= MAX_EMAIL
                    && part(&local)
                    && part(&domain.to_lowercase())
                    && !text.starts_with('-');
                valid.then_some(Self::Email(lower)).ok_or(WhoError::Email)
            }
            None if CODES.iter().any(|prefix| local.contains(prefix)) => Err(WhoError::Code),
            None if (1..=MAX_NAME).contains(&lower.chars().count())
                && !text.contains(char::is_control) =>
            {
                Ok(Self::Name(lower))
            }
            None => Err(WhoError::Name),
        }
    }
}

/// The address in a pasted line, without the label, name, quotes or full stop around it.
fn pasted(line: &str) -> Option<&str> {
    let is_label = |label: &str| {
        ["reach", "address", "mailbox", "mailto"].contains(&&*label.trim().to_ascii_lowercase())
    };
    let line = line.split_once(':').filter(|(label, _)| is_label(label)).map_or(line, |it| it.1);
    let line = line.split_once('<').filter(|(name, _)| !name.contains('@')).map_or(line, |it| it.1);
    let bare = line.trim_matches(|c: char| c.is_whitespace() || "\"'`“”‘’‹›<>().,;".contains(c));
    (bare.contains('@') || bare.starts_with("0x") || bare.starts_with("0X")).then_some(bare)
}

impl fmt::Display for Who {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Address(address, None) => address.fmt(f),
            Self::Address(address, Some(host)) => write!(f, "{address}@{host}"),
            Self::Mailbox(name, host) => write!(f, "{name}@{host}"),
            Self::Email(text) | Self::Name(text) => f.write_str(text),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_have_one_spelling() {
        for (typed, plain) in [
            (" Relay.Example:7400 ", "relay.example:7400"),
            ("[0:0::1]:1", "[::1]:1"),
            ("WSS://Relay.Example:443/", "wss://relay.example"),
            ("wss://[::1]/Hub", "wss://[::1]/Hub"),
            ("wss://relay.example:8443", "wss://relay.example:8443"),
        ] {
            assert_eq!(typed.parse::<Host>().unwrap().to_string(), plain);
        }
        for wrong in [
            "relay",
            ":1",
            "a:65536",
            "a:+80",
            "a b:1",
            "$(x):1",
            "-x:1",
            "::1:1",
            "http://a:1",
            "wss://a/;x",
            "wss://",
        ] {
            assert_eq!(wrong.parse::<Host>(), Err(WhoError::Host), "{wrong}");
        }
    }

    #[test]
    fn each_limit_holds_at_its_value_and_not_past_it() {
        let typed = |length: usize, end: &str| "a".repeat(length - end.len()) + end;
        assert!(typed(MAX_HOST, ":1").parse::<Host>().is_ok());
        assert_eq!(typed(MAX_HOST + 1, ":1").parse::<Host>(), Err(WhoError::Host));
        // It is kept as 1:0:2:3:4:5:6:7, which is a byte longer.
        let growing = |length| format!("{:a<length$}", "wss://[1::2:3:4:5:6:7]/").parse::<Host>();
        assert_eq!(growing(MAX_HOST - 1).unwrap().to_string().parse(), growing(MAX_HOST - 1));
        assert_eq!(growing(MAX_HOST), Err(WhoError::Host));
        for (limit, end, error) in
            [(MAX_EMAIL, "@b.c", WhoError::Email), (MAX_NAME, "", WhoError::Name)]
        {
            assert!(typed(limit, end).parse::<Who>().is_ok());
            assert_eq!(typed(limit + 1, end).parse::<Who>(), Err(error));
        }
    }

    #[test]
    fn each_form_of_recipient_is_told_apart() {
        let address = hnode_keys::Identity::from_seed(&[1; 32]).address();
        let host: Host = "relay.example:7400".parse().unwrap();
        let name = MailboxName::of(address);
        let parse = |text: String| format!(" {} ", text.to_uppercase()).parse::<Who>();
        assert_eq!(parse(format!("{address}")), Ok(Who::Address(address, None)));
        assert_eq!(
            parse(format!("{address}@\n{host}")),
            Ok(Who::Address(address, Some(host.clone())))
        );
        assert_eq!(parse(format!("{name}@{host}")), Ok(Who::Mailbox(name, host)));
        assert_eq!(
            parse(format!("{name}@example.com")),
            Ok(Who::Email(format!("{name}@example.com")))
        );
        assert_eq!(parse("build bot".into()), Ok(Who::Name("build bot".into())));
        assert_eq!(parse(format!("{name}")), Err(WhoError::BareMailbox));
        assert_eq!(parse(format!("{address}@relay.example")), Err(WhoError::Host));
        assert_eq!(parse("a@b\nbcc: c@d".into()), Err(WhoError::Email));
        for (before, after) in
            [("\"", "\""), ("`", "`."), ("Reach:   ", "\u{200b}"), ("Lin Wei <", ">,")]
        {
            for who in [
                address.to_string(),
                format!("{address}@relay.example:7400"),
                "lin@example.com".into(),
            ] {
                assert_eq!(parse(format!("{before}{who}{after}")), Ok(who.parse().unwrap()));
            }
        }
        assert_eq!(parse("lin@example..com".into()), Err(WhoError::Email));
        assert_eq!(parse("hnode-invite-aaaa".into()), Err(WhoError::Code));
        assert_eq!(parse(String::new()), Err(WhoError::Name));
    }
}

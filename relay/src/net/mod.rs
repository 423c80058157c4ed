//! Authenticated, encrypted streams between two keys, over libp2p.
//!
//! A listener answers under its address key. A caller uses a throw-away key for each
//! connection, so the transport never tells the other side who is calling.

mod circuit;
mod lan;
mod mux;
mod proxy;
pub(crate) mod streams;
pub(crate) mod transport;
pub(crate) mod wire;

use std::time::Duration;

use futures::StreamExt;
use hnode_keys::{Address, Identity};
use hnode_protocol::Host;
use libp2p::connection_limits::{self, ConnectionLimits};
use libp2p::identity::Keypair;
use libp2p::swarm::behaviour::toggle::Toggle;
use libp2p::swarm::dial_opts::DialOpts;
use libp2p::swarm::{DialError, NetworkBehaviour, SwarmEvent};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;

pub use circuit::{Circuit, Reservation, dial_through, reserve};
pub use lan::Nearby;
use streams::Streams;
pub use streams::{Binding, Connection, Incoming};
use transport::Capacity;
pub use wire::{Progress, Wire};

/// How long a connection outlives its last handle and stream, so that what was written leaves.
const LINGER: Duration = Duration::from_secs(1);
/// How long a listener keeps a connection that has no stream.
const LISTENER_IDLE: Duration = Duration::from_secs(120);
/// Callers that a listener serves at once.
const MAX_CALLERS: u32 = 512;

/// Why a connection or a stream failed.
#[derive(Debug, Clone, thiserror::Error)]
pub enum NetError {
    /// No connection was made.
    #[error("cannot reach {host}: {reason}")]
    Unreachable {
        /// Where we called.
        host: String,
        /// What the network said.
        reason: String,
    },
    /// Somebody answered, but with another key.
    #[error("the other side holds the key {found}, not {expected}")]
    WrongKey {
        /// The key that we knew.
        expected: Address,
        /// The key that answered.
        found: Address,
    },
    /// The port is in use, or the address is not one of this machine's.
    #[error("cannot listen on {host}: {reason}")]
    Listen {
        /// Where we tried.
        host: String,
        /// What the system said.
        reason: String,
    },
    /// The other side went away.
    #[error("the connection was closed")]
    Closed,
    /// The other side fell silent.
    #[error("the other side stopped answering")]
    Timeout,
    /// A message is longer than its reader allows.
    #[error("a message of {size} bytes is past the limit of {limit}")]
    TooLarge {
        /// Its length.
        size: usize,
        /// The most that is allowed.
        limit: usize,
    },
    /// The other side sent something else than the protocol calls for.
    #[error("the other side does not speak this version of the protocol")]
    Malformed,
    /// Our own end of a transfer could not be read or written.
    #[error("cannot read or write the transferred file: {0}")]
    Body(String),
}

impl NetError {
    pub(crate) fn body(error: std::io::Error) -> NetError {
        NetError::Body(error.to_string())
    }
}

/// Connects to `host` under a fresh key. With `expect`, only that key may answer.
pub async fn dial(host: &Host, expect: Option<Address>) -> Result<Connection, NetError> {
    let unreachable = |reason| NetError::Unreachable { host: host.to_string(), reason };
    let key = Keypair::generate_ed25519();
    let (streams, _) = Streams::new(&key, &[]);
    let transport = transport::calling(host, &key).map_err(unreachable)?;
    let mut swarm = transport::swarm(transport, streams, &key, Capacity::NODE, LINGER);

    let call = DialOpts::unknown_peer_id().address(transport::multiaddr(host)).allocate_new_port();
    swarm.dial(call.build()).map_err(|error| unreachable(dial_reason(&error)))?;
    let connection = loop {
        match swarm.select_next_some().await {
            SwarmEvent::Behaviour(connection) => break connection,
            SwarmEvent::OutgoingConnectionError { error, .. } => {
                return Err(unreachable(dial_reason(&error)));
            }
            _ => {}
        }
    };
    if let Some(expected) = expect.filter(|key| *key != connection.remote()) {
        return Err(NetError::WrongKey { expected, found: connection.remote() });
    }
    tokio::spawn(async move {
        while !matches!(swarm.select_next_some().await, SwarmEvent::ConnectionClosed { .. }) {}
    });
    Ok(connection)
}

/// The innermost cause of a failed dial, without libp2p's layers around it.
pub(crate) fn dial_reason(error: &DialError) -> String {
    match error {
        DialError::Transport(attempts) if !attempts.is_empty() => root_cause(&attempts[0].1),
        other => root_cause(other),
    }
}

pub(crate) fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string().trim_end_matches('.').to_owned()
}

/// Accepts streams under an address key. Dropping it closes the port and its connections.
pub struct Listener {
    local: Host,
    incoming: mpsc::UnboundedReceiver<Incoming>,
    nearby: watch::Receiver<Nearby>,
    driver: JoinHandle<()>,
}

#[derive(NetworkBehaviour)]
struct Listening {
    limits: connection_limits::Behaviour,
    streams: Streams,
    lan: Toggle<lan::Lan>,
}

/// Listens at `at` for streams of the given protocols. Port 0 picks a free port.
pub async fn listen(
    me: &Identity,
    at: &Host,
    protocols: &[&'static str],
) -> Result<Listener, NetError> {
    listen_with(me, at, protocols, false).await
}

/// Like [`listen`]. With `lan`, it also announces itself on the local network and finds others.
pub async fn listen_with(
    me: &Identity,
    at: &Host,
    protocols: &[&'static str],
    lan: bool,
) -> Result<Listener, NetError> {
    let failed = |reason| NetError::Listen { host: at.to_string(), reason };
    let key = transport::keypair(me);
    let lan = lan.then(|| lan::announce(key.public().to_peer_id())).transpose();
    let lan = lan.map_err(|error| failed(format!("mDNS: {error}")))?.into();
    let transport =
        transport::secure(transport::Tcp::default(), &key, Capacity::NODE).map_err(failed)?;
    let (streams, incoming) = Streams::new(&key, protocols);
    let limits = ConnectionLimits::default()
        .with_max_pending_incoming(Some(MAX_CALLERS))
        .with_max_established_incoming(Some(MAX_CALLERS));
    let behaviour = Listening { limits: connection_limits::Behaviour::new(limits), streams, lan };
    let mut swarm = transport::swarm(transport, behaviour, &key, Capacity::NODE, LISTENER_IDLE);
    let bound = transport::bind(&mut swarm, at, None).await?;
    let (found, nearby) = watch::channel(Nearby::new());
    let driver = tokio::spawn(async move {
        loop {
            found.send_replace(swarm.behaviour_mut().lan.as_mut().map_or(vec![], lan::nearby));
            while !matches!(swarm.next().await, Some(SwarmEvent::Behaviour(ListeningEvent::Lan(_))))
            {
            }
        }
    });
    Ok(Listener { local: bound.into(), incoming, nearby, driver })
}

impl Listener {
    /// Where it listens, with the port that was picked.
    pub fn local(&self) -> Host {
        self.local.clone()
    }

    /// The nodes found on the local network, as they come and go.
    pub fn nearby(&self) -> watch::Receiver<Nearby> {
        self.nearby.clone()
    }

    /// The next stream that a caller opened. Streams queue until they are taken.
    pub async fn accept(&mut self) -> Option<Incoming> {
        self.incoming.recv().await
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

//! The relay: mailboxes for nodes that are offline, and circuits for those that cannot be dialled.

mod admin;
mod circuit;
mod folder;
mod gate;
mod hop;
mod metrics;
mod service;
mod session;
mod settings;
mod upkeep;
mod vouchers;

use std::fs::File;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use hnode_protocol::relay::{Bound, Join, PROTOCOL};
use hnode_protocol::{Host, voucher};
use libp2p::multiaddr::Protocol;
use libp2p::swarm::{NetworkBehaviour, SwarmEvent};
use libp2p::{Swarm, Transport, identify, ping};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::net::streams::Streams;
use crate::net::transport::{self, Capacity};
use crate::net::{Incoming, NetError};
use crate::store::{Store, StoreError};
pub use admin::Admin;
use circuit::Circuits;
use folder::{Folder, Started};
use gate::{Gate, Tally, Ticket};
use service::Service;
pub use settings::{Limits, Settings};

const DEFAULT_PORT: u16 = 7400;
/// How long a connection with no stream and no reservation is kept.
const IDLE: Duration = Duration::from_secs(10);
/// How long a relay that is stopping waits for requests that are under way.
const DRAIN: Duration = Duration::from_secs(10);

/// A running relay. Dropping it stops it at once; [`Server::stop`] does so gently.
pub struct Server {
    join: Join,
    local: SocketAddr,
    websocket: Option<SocketAddr>,
    metrics: Option<SocketAddr>,
    service: Arc<Service>,
    tasks: JoinSet<()>,
    _lock: File,
}

/// Why a relay cannot start, or cannot be administered.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServerError {
    /// A file or folder cannot be used.
    #[error("{}: {source}", path.display())]
    File {
        /// Which.
        path: PathBuf,
        /// Why.
        source: std::io::Error,
    },
    /// The data folder is locked.
    #[error("another relay is running on {}", .0.display())]
    InUse(PathBuf),
    /// The key file holds something else.
    #[error("{} is not a relay's key, which is 64 hex digits", .0.display())]
    BadKey(PathBuf),
    /// The folder to administer is not a relay's.
    #[error("no relay has run on {}", .0.display())]
    NoRelay(PathBuf),
    /// The folder alone does not say where the mailboxes are.
    #[error("this relay keeps its mailboxes in PostgreSQL, and no URL was given")]
    NeedsUrl,
    /// A backup never goes over other files.
    #[error("{} is not empty", .0.display())]
    NotEmpty(PathBuf),
    /// A port cannot be used.
    #[error(transparent)]
    Net(#[from] NetError),
    /// The store cannot be used.
    #[error(transparent)]
    Store(#[from] StoreError),
}

#[derive(NetworkBehaviour)]
struct Behaviour {
    gate: Gate,
    streams: Streams,
    /// Tells a node how its address looks from outside, which hole punching needs.
    identify: identify::Behaviour,
    ping: ping::Behaviour,
}

impl Server {
    /// Starts a relay on the folder `data`, which is made if it is missing.
    pub async fn start(data: &Path, settings: &Settings) -> Result<Server, ServerError> {
        let lock = folder::lock(data)?;
        let folder = Folder::open(data, settings, true)?;
        let store = Store::open(folder.location.clone(), settings.limits).await?;
        store.recount().await?;
        let secret = folder.join_secret(&store, false).await?;

        let everywhere = SocketAddr::from(([0; 4], DEFAULT_PORT)).into();
        let listen = settings.listen.clone().unwrap_or(everywhere);
        let connections = Tally::default();
        let (mut swarm, incoming) = swarm(&folder, settings.limits, connections.clone())
            .map_err(|reason| NetError::Listen { host: listen.to_string(), reason })?;
        let mut websocket = None;
        if let Some(at) = &settings.websocket {
            websocket =
                Some(transport::bind(&mut swarm, at, Some(Protocol::Ws("/".into()))).await?);
        }
        let local = transport::bind(&mut swarm, &listen, None).await?;
        if swarm.listen_on(transport::quic_address(local)).is_err() {
            tracing::warn!(port = local.port(), "the UDP port is taken; serving without QUIC");
        }
        let reachable = Host::from(reachable(&mut swarm, local).await);
        let host = settings.public.clone().unwrap_or(reachable.clone());
        let clustered = settings.store.is_some();
        let internal = clustered.then(|| settings.internal.clone().unwrap_or(reachable));
        let key = settings.key.as_ref().and_then(|key| std::path::absolute(key).ok());
        // A relay on a full disk must still start, so that its members can empty it.
        if let Err(error) = (Started { relay: host.clone(), key, postgres: clustered }).write(data)
        {
            tracing::warn!(%error, "cannot note how the relay was started");
        }

        let address = transport::multiaddr(&host).with(Protocol::P2p(*swarm.local_peer_id()));
        let circuits = Circuits::new(address.to_vec(), internal);
        let join = Join { host, key: folder.identity.address(), secret };
        let (limits, open, (load, stopping, counters)) =
            (settings.limits, settings.open, Default::default());
        let service = Service {
            store,
            folder,
            limits,
            open,
            load,
            stopping,
            connections,
            circuits,
            counters,
        };
        let service = Arc::new(service);
        let mut tasks = JoinSet::new();
        let mut metrics = None;
        if let Some(at) = &settings.metrics {
            metrics = Some(metrics::start(at, service.clone(), &mut tasks).await?);
        }
        tasks.spawn(accept(swarm, incoming, service.clone()));
        tasks.spawn(upkeep::run(service.clone()));
        tracing::info!(listen = %local, public = %join.host, clustered, open, "started");
        Ok(Server { join, local, websocket, metrics, service, tasks, _lock: lock })
    }

    /// Where nodes reach it, its key, and the join secret as it was at the start.
    pub fn join(&self) -> &Join {
        &self.join
    }

    /// Where it listens, with the port that was picked.
    pub fn local(&self) -> Host {
        self.local.into()
    }

    /// Where it listens for WebSocket, if it does.
    pub fn websocket(&self) -> Option<Host> {
        self.websocket.map(Host::from)
    }

    /// Where it serves `/metrics` and `/health`, if it does.
    pub fn metrics(&self) -> Option<Host> {
        self.metrics.map(Host::from)
    }

    #[cfg(test)]
    pub(crate) fn store(&self) -> &Store {
        &self.service.store
    }

    /// Finishes the requests that are under way, tells every node to come back, and closes.
    pub async fn stop(mut self) {
        self.service.stopping.send_replace(true);
        let _ = timeout(DRAIN, self.service.stopping.closed()).await;
        self.tasks.shutdown().await;
        let _ = timeout(DRAIN, self.service.store.close()).await;
        tracing::info!("stopped");
    }
}

fn swarm(
    folder: &Folder,
    limits: Limits,
    connections: Tally<gate::Source>,
) -> Result<(Swarm<Behaviour>, mpsc::UnboundedReceiver<Incoming>), String> {
    let key = transport::keypair(&folder.identity);
    let plain = transport::websocket().or_transport(transport::Tcp::default());
    let secured = transport::secure(plain, &key, Capacity::RELAY)?;
    let transport = transport::with_quic(secured, &key, Capacity::RELAY);
    let protocols = [PROTOCOL, voucher::PROTOCOL, circuit::HOP, circuit::LAST_HOP];
    let (streams, incoming) = Streams::new(&key, &protocols);
    let identify = identify::Config::new("hnode/1".into(), key.public())
        .with_cache_size(0)
        .with_hide_listen_addrs(true)
        .with_interval(Duration::from_secs(24 * 3600));
    let behaviour = Behaviour {
        gate: Gate::new(limits, connections),
        streams,
        identify: identify::Behaviour::new(identify),
        ping: ping::Behaviour::new(ping::Config::new().with_interval(Duration::from_secs(45))),
    };
    Ok((transport::swarm(transport, behaviour, &key, Capacity::RELAY, IDLE), incoming))
}

/// An address of this machine that others may reach, for a relay that listens on all of them.
async fn reachable(swarm: &mut Swarm<Behaviour>, local: SocketAddr) -> SocketAddr {
    if !local.ip().is_unspecified() {
        return local;
    }
    // The system reports its interfaces one by one, and does not say which is the last.
    let _ = timeout(Duration::from_millis(100), swarm.by_ref().for_each(|_| async {})).await;
    let found = swarm.listeners().filter_map(transport::ip_of);
    let best = found.min_by_key(|ip| match ip {
        std::net::IpAddr::V4(ip) => (ip.is_loopback(), ip.is_link_local(), ip.is_private()),
        std::net::IpAddr::V6(ip) => {
            (ip.is_loopback(), ip.is_unicast_link_local(), ip.is_unique_local())
        }
    });
    SocketAddr::new(best.unwrap_or(local.ip()), local.port())
}

/// Drives the swarm, and gives each stream a task.
async fn accept(
    mut swarm: Swarm<Behaviour>,
    mut incoming: mpsc::UnboundedReceiver<Incoming>,
    service: Arc<Service>,
) {
    let mut streams = JoinSet::new();
    loop {
        tokio::select! {
            Some(stream) = incoming.recv() => {
                if let Some(ticket) = swarm.behaviour().gate.ticket(stream.connection.id()) {
                    streams.spawn(serve(service.clone(), ticket, stream));
                }
            }
            Some(_) = streams.join_next() => {}
            event = swarm.select_next_some() => match event {
                SwarmEvent::Behaviour(BehaviourEvent::Streams(connection)) => {
                    streams.spawn(keep_while_reserved(service.clone(), connection));
                }
                SwarmEvent::Behaviour(BehaviourEvent::Ping(event))
                    if matches!(event.result, Err(ping::Failure::Timeout)) =>
                {
                    swarm.close_connection(event.connection);
                }
                _ => {}
            }
        }
    }
}

/// A serving node has a second, silent link, by which it keeps its NAT's mapping for hole punching.
/// It takes the end of either link for the relay's, so neither may count as idle.
async fn keep_while_reserved(service: Arc<Service>, connection: crate::net::Connection) {
    loop {
        tokio::time::sleep(IDLE / 2).await;
        if connection.is_closed() || !service.circuits.has_reserved(connection.remote()) {
            return;
        }
    }
}

async fn serve(service: Arc<Service>, ticket: Arc<Ticket>, stream: Incoming) {
    let Ok(_stream) = ticket.streams.try_acquire() else { return };
    if stream.protocol == voucher::PROTOCOL {
        return Box::pin(vouchers::serve(&service, stream, ticket.refusal)).await;
    }
    if stream.protocol != PROTOCOL {
        return Box::pin(service.circuits.serve(&service, &ticket, stream)).await;
    }
    match (ticket.refusal, ticket.session.try_acquire()) {
        (None, Ok(_session)) => session::serve(&service, stream.wire, stream.binding).await,
        (bound, _) => {
            session::refuse(&service, stream.wire, bound.unwrap_or(Bound::Streams).into()).await;
        }
    }
}

//! Reaching a node that is behind a NAT.
//!
//! 1. The serving node keeps a reservation at its relay.
//! 2. A caller asks that relay for a circuit, and the two shake hands through it, end to end.
//! 3. Each has also called the relay by QUIC, and so knows its own public UDP address. They swap
//!    those and send to each other at once. If both NATs allow it, that makes a direct connection.
//!
//! The circuit works by itself, so a failed punch costs only a short wait.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use futures::StreamExt;
use hnode_keys::{Address, Identity};
use hnode_protocol::Host;
use libp2p::connection_limits::{self, ConnectionLimits};
use libp2p::core::transport::ListenerId;
use libp2p::identity::Keypair;
use libp2p::multiaddr::Protocol;
use libp2p::swarm::behaviour::NewExternalAddrCandidate;
use libp2p::swarm::dial_opts::DialOpts;
use libp2p::swarm::{ConnectionId, FromSwarm, NetworkBehaviour, SwarmEvent};
use libp2p::{Multiaddr, PeerId, Swarm, Transport, dcutr, identify, ping, relay};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::streams::Streams;
use super::transport::{self, Capacity, OnlyTo};
use super::{Connection, Incoming, NetError, dial_reason, root_cause};

/// How long to go on waiting for QUIC once TCP has reached the relay. Many networks drop UDP.
const QUIC_GRACE: Duration = Duration::from_millis(500);
/// How long a relay may take to answer for a circuit or a reservation.
const RELAY_ANSWER: Duration = Duration::from_secs(30);
/// The first and the longest pause before a reservation is tried again.
const BACKOFF: (Duration, Duration) = (Duration::from_millis(250), Duration::from_secs(30));

/// A connection through a relay, and the direct one that may come to replace it.
#[derive(Clone)]
pub struct Circuit {
    relayed: Connection,
    /// Its sender is dropped when no direct connection can come.
    direct: watch::Receiver<Option<Connection>>,
}

/// Accepts streams through a relay, and renews its reservation until it is dropped.
pub struct Reservation {
    incoming: mpsc::UnboundedReceiver<Incoming>,
    tried: watch::Receiver<Option<Result<(), NetError>>>,
    driver: JoinHandle<()>,
}

/// Connects to `peer` through `relay`, under a fresh key. With `pinned`, the relay must hold it.
pub async fn dial_through(
    relay: &Host,
    pinned: Option<Address>,
    peer: Address,
) -> Result<Circuit, NetError> {
    let key = Keypair::generate_ed25519();
    let (mut side, _) = Side::new(&key, relay, pinned, &[], super::LINGER)?;
    let circuit = side.meet_relay().await?;
    let id = transport::peer_of(peer).ok_or(NetError::Malformed)?;
    let call = DialOpts::from(circuit.with(Protocol::P2p(id)));
    let call_id = call.connection_id();
    side.swarm.dial(call).map_err(|error| side.unreachable(dial_reason(&error)))?;
    let answer = async {
        loop {
            match side.next().await {
                SwarmEvent::Behaviour(PartsEvent::Streams(new)) if new.id() == call_id => {
                    break Ok(new);
                }
                SwarmEvent::OutgoingConnectionError { connection_id, error, .. }
                    if connection_id == call_id =>
                {
                    break Err(side.unreachable(dial_reason(&error)));
                }
                _ => {}
            }
        }
    };
    let relayed = timeout(RELAY_ANSWER, answer).await.map_err(|_| NetError::Timeout)??;
    if relayed.remote() != peer {
        return Err(NetError::WrongKey { expected: peer, found: relayed.remote() });
    }

    let (punched, direct) = watch::channel(None);
    let mut punched = side.knows_itself.then_some(punched);
    tokio::spawn(async move {
        while side.swarm.is_connected(&id) {
            match side.next().await {
                SwarmEvent::Behaviour(PartsEvent::Streams(new)) if new.remote() == peer => {
                    punched.take().map(|punched| punched.send(Some(new)));
                }
                SwarmEvent::Behaviour(PartsEvent::Punch(dcutr::Event {
                    result: Err(_), ..
                })) => punched = None,
                _ => {}
            }
        }
        // The last bytes of a circuit may still be on their way to the relay.
        let _ = timeout(super::LINGER, side.swarm.for_each(|_| async {})).await;
    });
    Ok(Circuit { relayed, direct })
}

impl Circuit {
    /// The connection through the relay.
    pub fn relayed(&self) -> Connection {
        self.relayed.clone()
    }

    /// The direct connection, if hole punching has made one or makes one within `wait`.
    pub async fn direct(&self, wait: Duration) -> Option<Connection> {
        let mut direct = self.direct.clone();
        let _ = timeout(wait, direct.wait_for(Option::is_some)).await;
        self.direct.borrow().clone()
    }
}

/// Listens through `relay` for streams of the given protocols.
pub fn reserve(
    me: &Identity,
    relay: &Host,
    pinned: Address,
    protocols: &[&'static str],
) -> Result<Reservation, NetError> {
    let key = transport::keypair(me);
    let (mut side, incoming) =
        Side::new(&key, relay, Some(pinned), protocols, super::LISTENER_IDLE)?;
    let (report, tried) = watch::channel(None);
    let driver = tokio::spawn(async move {
        let mut pause = BACKOFF.0;
        loop {
            let held = || {
                pause = BACKOFF.0;
                report.send_replace(Some(Ok(())));
            };
            let error = side.hold_reservation(held).await;
            tracing::debug!(relay = %side.relay, %error, "no reservation");
            report.send_replace(Some(Err(error)));
            side.leave_relay();
            // Callers that came by a punched hole do not need the relay, so the swarm runs on.
            let rest = async {
                loop {
                    side.next().await;
                }
            };
            // Jitter keeps a restarted relay from meeting all its nodes in one instant.
            let jitter = 0.5 + f64::from(hnode_keys::random::<1>()[0]) / 512.0;
            tokio::select! { () = sleep(pause.mul_f64(jitter)) => {}, () = rest => {} }
            pause = (pause * 2).min(BACKOFF.1);
        }
    });
    Ok(Reservation { incoming, tried, driver })
}

impl Reservation {
    /// Whether callers can reach us now. Waits for the first attempt to end.
    pub async fn state(&mut self) -> Result<(), NetError> {
        let state = self.tried.wait_for(Option::is_some).await.map_err(|_| NetError::Closed)?;
        state.clone().unwrap_or(Err(NetError::Closed))
    }

    /// The next stream that a caller opened.
    pub async fn accept(&mut self) -> Option<Incoming> {
        self.incoming.recv().await
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

#[derive(NetworkBehaviour)]
struct Parts {
    limits: connection_limits::Behaviour,
    circuits: relay::client::Behaviour,
    identify: identify::Behaviour,
    ping: ping::Behaviour,
    punch: dcutr::Behaviour,
    streams: Streams,
}

/// Either end of a circuit.
struct Side {
    swarm: Swarm<Parts>,
    relay: Host,
    pinned: Option<Address>,
    /// Our calls to the relay that have not ended yet.
    calls: Vec<ConnectionId>,
    /// Held open: the QUIC one keeps our NAT's mapping alive.
    links: Vec<Connection>,
    udp: Option<(IpAddr, ListenerId)>,
    /// Whether the relay has told us our public UDP address.
    knows_itself: bool,
}

impl Side {
    fn new(
        key: &Keypair,
        relay: &Host,
        pinned: Option<Address>,
        protocols: &[&'static str],
        idle: Duration,
    ) -> Result<(Side, mpsc::UnboundedReceiver<Incoming>), NetError> {
        let id = key.public().to_peer_id();
        let (through, circuits) = relay::client::new(id);
        let plain = transport::calling(relay, key);
        let plain = plain.map(|inner| OnlyTo { inner, address: transport::multiaddr(relay) });
        let both = transport::secure(through, key, Capacity::NODE).and_then(|through| {
            Ok(through.or_transport(plain?).map(|either, _| either.into_inner()).boxed())
        });
        let both =
            both.map_err(|reason| NetError::Unreachable { host: relay.to_string(), reason })?;

        let limits = ConnectionLimits::default()
            .with_max_pending_incoming(Some(super::MAX_CALLERS))
            .with_max_pending_outgoing(Some(super::MAX_CALLERS))
            .with_max_established(Some(2 * super::MAX_CALLERS));
        let identify = identify::Config::new("hnode/1".into(), key.public());
        let (streams, incoming) = Streams::new(key, protocols);
        let parts = Parts {
            limits: connection_limits::Behaviour::new(limits),
            circuits,
            identify: identify::Behaviour::new(
                identify.with_hide_listen_addrs(true).with_cache_size(0),
            ),
            ping: ping::Behaviour::default(),
            punch: dcutr::Behaviour::new(id),
            streams,
        };
        let transport = transport::with_quic(both, key, Capacity::NODE);
        let swarm = transport::swarm(transport, parts, key, Capacity::NODE, idle);
        let (relay, calls, links) = (relay.clone(), Vec::new(), Vec::new());
        Ok((Side { swarm, relay, pinned, calls, links, udp: None, knows_itself: false }, incoming))
    }

    /// Connects to the relay, and returns the address under which its circuits are.
    async fn meet_relay(&mut self) -> Result<Multiaddr, NetError> {
        let address = transport::multiaddr(&self.relay);
        let tcp = DialOpts::unknown_peer_id().address(address.clone()).allocate_new_port();
        let tcp = self.call(tcp.build())?;
        let quic = self.call_by_quic().await;

        let mut failure = String::new();
        while self.links.is_empty() {
            if self.calls.is_empty() {
                return Err(self.unreachable(failure));
            }
            if let SwarmEvent::OutgoingConnectionError { connection_id, error, .. } =
                self.next().await
                && connection_id == tcp
            {
                failure = dial_reason(&error);
            }
        }
        let found = self.links[0].remote();
        if let Some(expected) = self.pinned.filter(|key| *key != found) {
            return Err(NetError::WrongKey { expected, found });
        }
        // A circuit offers only the addresses that were known when it was made.
        let learn = async {
            while !self.knows_itself && quic.is_some_and(|quic| self.calls.contains(&quic)) {
                self.next().await;
            }
        };
        let _ = timeout(QUIC_GRACE, learn).await;
        let relay = transport::peer_of(found).ok_or(NetError::Malformed)?;
        Ok(address.with(Protocol::P2p(relay)).with(Protocol::P2pCircuit))
    }

    /// Calls from a socket that also listens, so that the relay sees the address to punch at.
    async fn call_by_quic(&mut self) -> Option<ConnectionId> {
        let relay = Some(self.relay.clone()).filter(|relay| relay.wss_path().is_none())?;
        let found = tokio::net::lookup_host((relay.name(), relay.port())).await.ok()?;
        let socket = found.min_by_key(SocketAddr::is_ipv6)?;
        let local: IpAddr = match socket.ip() {
            ip if ip.is_loopback() => ip,
            IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
            IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
        };
        if self.udp.is_none_or(|(ip, _)| ip != local) {
            self.udp.take().map(|(_, old)| self.swarm.remove_listener(old));
            let listener = self.swarm.listen_on(transport::quic_address((local, 0).into())).ok()?;
            self.udp = Some((local, listener));
            // Until it has reported an address, the transport would call from another socket.
            let reported =
                async { while !matches!(self.next().await, SwarmEvent::NewListenAddr { .. }) {} };
            let _ = timeout(QUIC_GRACE, reported).await;
        }
        self.call(transport::quic_address(socket).into()).ok()
    }

    fn call(&mut self, call: DialOpts) -> Result<ConnectionId, NetError> {
        let id = call.connection_id();
        self.swarm.dial(call).map_err(|error| self.unreachable(dial_reason(&error)))?;
        self.calls.push(id);
        Ok(id)
    }

    /// Reserves, tells `held`, and returns why the reservation ended.
    async fn hold_reservation(&mut self, mut held: impl FnMut()) -> NetError {
        let circuit = match self.meet_relay().await {
            Ok(circuit) => circuit,
            Err(error) => return error,
        };
        let listener = match self.swarm.listen_on(circuit) {
            Ok(listener) => listener,
            Err(error) => return self.unreachable(root_cause(&error)),
        };
        let error = loop {
            match self.next().await {
                SwarmEvent::NewListenAddr { listener_id, .. } if listener_id == listener => held(),
                SwarmEvent::ListenerClosed { listener_id, reason, .. }
                    if listener_id == listener =>
                {
                    break reason.map_or_else(
                        |error| self.unreachable(root_cause(&error)),
                        |()| NetError::Closed,
                    );
                }
                // QUIC is slow to notice that a relay has gone, so either link ending counts.
                SwarmEvent::ConnectionClosed { peer_id, .. } if self.is_relay(peer_id) => {
                    break NetError::Closed;
                }
                _ => {}
            }
        };
        self.swarm.remove_listener(listener);
        error
    }

    fn leave_relay(&mut self) {
        for link in self.links.drain(..) {
            self.swarm.close_connection(link.id());
        }
        self.calls.clear();
        self.knows_itself = false;
    }

    /// The swarm's next event, after the bookkeeping that both ends need.
    async fn next(&mut self) -> SwarmEvent<PartsEvent> {
        let event = self.swarm.select_next_some().await;
        match &event {
            SwarmEvent::Behaviour(PartsEvent::Streams(new)) if self.calls.contains(&new.id()) => {
                self.links.push(new.clone());
            }
            SwarmEvent::OutgoingConnectionError { connection_id, .. } => {
                self.calls.retain(|call| call != connection_id);
            }
            SwarmEvent::Behaviour(PartsEvent::Identify(identify::Event::Received {
                connection_id,
                info,
                ..
            })) if self.calls.contains(connection_id)
                && info.observed_addr.iter().any(|part| part == Protocol::QuicV1) =>
            {
                // `identify` would put our own port in, which is wrong if the NAT changed it.
                let candidate = NewExternalAddrCandidate { addr: &info.observed_addr };
                let punch = &mut self.swarm.behaviour_mut().punch;
                punch.on_swarm_event(FromSwarm::NewExternalAddrCandidate(candidate));
                self.knows_itself = true;
            }
            SwarmEvent::Behaviour(PartsEvent::Ping(ping::Event {
                connection,
                result: Err(ping::Failure::Timeout | ping::Failure::Other { .. }),
                ..
            })) => {
                self.swarm.close_connection(*connection);
            }
            _ => {}
        }
        event
    }

    fn is_relay(&self, peer: PeerId) -> bool {
        self.pinned.and_then(transport::peer_of) == Some(peer)
    }

    fn unreachable(&self, reason: String) -> NetError {
        NetError::Unreachable { host: self.relay.to_string(), reason }
    }
}

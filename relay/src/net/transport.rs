//! The parts that every swarm is built from: sockets, Noise and Yamux, keys and addresses.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{AsyncRead, AsyncWrite, FutureExt, StreamExt};
use hnode_keys::{Address, Identity};
use hnode_protocol::Host;
use libp2p::core::muxing::StreamMuxerBox;
use libp2p::core::transport::{Boxed, DialOpts, ListenerId, TransportError, TransportEvent};
use libp2p::core::upgrade::Version;
use libp2p::identity::{Keypair, PublicKey, ed25519};
use libp2p::multiaddr::Protocol;
use libp2p::swarm::{self, NetworkBehaviour, SwarmEvent};
use libp2p::{Multiaddr, PeerId, Swarm, Transport, noise, quic, tcp, websocket};

use super::mux::Yamux;
use super::proxy::Proxy;
use super::{NetError, root_cause};

/// From the first packet to an authenticated connection.
const HANDSHAKE: Duration = Duration::from_secs(10);
/// The head start that each of a name's addresses has on the next (RFC 8305, section 5).
const STAGGER: Duration = Duration::from_millis(250);
/// Twice the longest Noise message. The default would let a peer make us hold 256 MiB.
const MAX_WEBSOCKET_MESSAGE: usize = 256 << 10;

/// A transport that yields authenticated, multiplexed connections.
pub(crate) type Secured = Boxed<(PeerId, StreamMuxerBox)>;

/// What one connection may make this side hold.
#[derive(Clone, Copy)]
pub(crate) struct Capacity {
    /// Streams whose protocol is being agreed; as many again may queue behind them.
    pub backlog: usize,
    /// Unread bytes, beyond the 256 KiB that each stream starts with.
    pub window: usize,
    /// The most that it sends at once. The buffers that this takes stay with the connection.
    pub frame: usize,
}

impl Capacity {
    pub const NODE: Capacity = Capacity { backlog: 256, window: 8 << 20, frame: 62 << 10 };
    #[cfg(feature = "server")]
    pub const RELAY: Capacity = Capacity { backlog: 8, window: 2 << 20, frame: 16 << 10 };
}

/// Puts Noise and Yamux on a transport of plain byte streams.
pub(crate) fn secure<T>(plain: T, key: &Keypair, capacity: Capacity) -> Result<Secured, String>
where
    T: Transport + Send + Unpin + 'static,
    T::Output: AsyncRead + AsyncWrite + Send + Unpin + 'static,
    T::Error: Send + Sync + 'static,
    T::Dial: Send + 'static,
    T::ListenerUpgrade: Send + 'static,
{
    let noise = noise::Config::new(key).map_err(|error| error.to_string())?;
    let upgraded = plain.upgrade(Version::V1Lazy).authenticate(noise).multiplex(Yamux(capacity));
    Ok(upgraded.timeout(HANDSHAKE).boxed())
}

/// The transport with which a node calls `host`.
pub(crate) fn calling(host: &Host, key: &Keypair) -> Result<Secured, String> {
    match host.wss_path() {
        Some(_) => secure(websocket_client(Proxy::for_host(host)?), key, Capacity::NODE),
        None => secure(Tcp::default(), key, Capacity::NODE),
    }
}

/// Adds QUIC, which brings its own encryption and streams.
pub(crate) fn with_quic(other: Secured, key: &Keypair, capacity: Capacity) -> Secured {
    let mut config = quic::Config::new(key);
    config.max_connection_data = capacity.window as u32;
    config.max_stream_data = config.max_connection_data / 2;
    config.max_idle_timeout = 30_000;
    let quic = quic::tokio::Transport::new(config);
    let quic = quic.map(|(peer, muxer), _| (peer, StreamMuxerBox::new(muxer)));
    quic.or_transport(other).map(|either, _| either.into_inner()).boxed()
}

/// A swarm that closes a connection once nothing has used it for `idle`.
pub(crate) fn swarm<B: NetworkBehaviour>(
    transport: Secured,
    behaviour: B,
    key: &Keypair,
    capacity: Capacity,
    idle: Duration,
) -> Swarm<B> {
    // Lazy negotiation sends the first message with the protocol's name, saving a round trip.
    let config = swarm::Config::with_tokio_executor()
        .with_substream_upgrade_protocol_override(Version::V1Lazy)
        .with_max_negotiating_inbound_streams(capacity.backlog)
        .with_idle_connection_timeout(idle);
    Swarm::new(transport, behaviour, key.public().to_peer_id(), config)
}

/// Listens on TCP, under `layer` if given, and returns the socket's address.
/// Other events of the swarm are dropped meanwhile.
pub(crate) async fn bind<B: NetworkBehaviour>(
    swarm: &mut Swarm<B>,
    at: &Host,
    layer: Option<Protocol<'static>>,
) -> Result<SocketAddr, NetError> {
    let failed = |reason: String| NetError::Listen { host: at.to_string(), reason };
    if at.wss_path().is_some() {
        return Err(failed("give HOST:PORT, not a URL".into()));
    }
    let found = tokio::net::lookup_host((at.name(), at.port())).await;
    let found = found.map_err(|error| failed(error.to_string()))?.min_by_key(SocketAddr::is_ipv6);
    let socket = found.ok_or_else(|| failed("the name has no address".into()))?;
    // libp2p sets SO_REUSEPORT, and would share the port with another server in silence.
    drop(std::net::TcpListener::bind(socket).map_err(|error| failed(error.to_string()))?);

    let address = tcp_address(socket).iter().map(Protocol::acquire).chain(layer).collect();
    let id = swarm.listen_on(address).map_err(|error| failed(root_cause(&error)))?;
    loop {
        match swarm.select_next_some().await {
            SwarmEvent::NewListenAddr { listener_id, address } if listener_id == id => {
                if let Some(Protocol::Tcp(port)) = address.iter().nth(1) {
                    return Ok(SocketAddr::new(socket.ip(), port));
                }
            }
            SwarmEvent::ListenerError { listener_id, error } if listener_id == id => {
                return Err(failed(error.to_string()));
            }
            _ => {}
        }
    }
}

pub(crate) fn tcp_address(socket: SocketAddr) -> Multiaddr {
    Multiaddr::from(socket.ip()).with(Protocol::Tcp(socket.port()))
}

pub(crate) fn quic_address(socket: SocketAddr) -> Multiaddr {
    Multiaddr::from(socket.ip()).with(Protocol::Udp(socket.port())).with(Protocol::QuicV1)
}

pub(crate) fn ip_of(address: &Multiaddr) -> Option<IpAddr> {
    match address.iter().next()? {
        Protocol::Ip4(ip) => Some(ip.into()),
        Protocol::Ip6(ip) => Some(ip.into()),
        _ => None,
    }
}

/// The transport key whose peer id stands for `me`'s address.
pub(crate) fn keypair(me: &Identity) -> Keypair {
    let mut seed = me.transport_seed();
    #[expect(clippy::expect_used, reason = "any 32 bytes are an Ed25519 seed")]
    Keypair::ed25519_from_bytes(&mut seed[..]).expect("a 32-byte seed")
}

pub(crate) fn peer_of(address: Address) -> Option<PeerId> {
    let key = ed25519::PublicKey::try_from_bytes(address.as_bytes()).ok()?;
    Some(PublicKey::from(key).to_peer_id())
}

/// The key inside a peer id, if it is a sound Ed25519 key.
pub(crate) fn address_of(peer: &PeerId) -> Option<Address> {
    let key = PublicKey::try_decode_protobuf(peer.as_ref().digest()).ok()?;
    Address::from_bytes(&key.try_into_ed25519().ok()?.to_bytes()).ok()
}

/// Where to dial a host.
pub(crate) fn multiaddr(host: &Host) -> Multiaddr {
    let name = host.name().parse::<IpAddr>();
    let name = name.map_or(Protocol::Dns(host.name().into()), Protocol::from);
    let websocket = host.wss_path().map(|path| Protocol::Wss(path.into()));
    [name, Protocol::Tcp(host.port())].into_iter().chain(websocket).collect()
}

/// WebSocket over TLS, trusting the system's authorities beside the public ones.
fn websocket_client(proxy: Option<Proxy>) -> websocket::Config<Tcp> {
    let mut tls = websocket::tls::Config::builder();
    for certificate in rustls_native_certs::load_native_certs().certs {
        // Systems carry the odd certificate that rustls cannot use; the others still count.
        let _ = tls.add_trust(&websocket::tls::Certificate::new(certificate.to_vec()));
    }
    let mut transport = websocket_over(Tcp { proxy, ..Tcp::default() });
    transport.set_tls_config(tls.finish());
    transport
}

#[cfg(feature = "server")]
pub(crate) fn websocket() -> websocket::Config<Tcp> {
    websocket_over(Tcp::default())
}

fn websocket_over(tcp: Tcp) -> websocket::Config<Tcp> {
    let mut transport = websocket::Config::new(tcp);
    transport.set_max_data_size(MAX_WEBSOCKET_MESSAGE);
    transport
}

/// TCP that also dials `/dns/…`, through the system's resolver.
#[derive(Default)]
pub(crate) struct Tcp {
    sockets: std::sync::Arc<std::sync::Mutex<tcp::tokio::Transport>>,
    /// With this, every dial goes through it, to the one host that it was chosen for.
    proxy: Option<Proxy>,
}

impl Transport for Tcp {
    type Output = tcp::tokio::TcpStream;
    type Error = io::Error;
    type ListenerUpgrade = <tcp::tokio::Transport as Transport>::ListenerUpgrade;
    type Dial = BoxFuture<'static, io::Result<Self::Output>>;

    fn listen_on(
        &mut self,
        id: ListenerId,
        at: Multiaddr,
    ) -> Result<(), TransportError<io::Error>> {
        crate::lock(&self.sockets).listen_on(id, at)
    }

    fn remove_listener(&mut self, id: ListenerId) -> bool {
        crate::lock(&self.sockets).remove_listener(id)
    }

    fn dial(
        &mut self,
        address: Multiaddr,
        options: DialOpts,
    ) -> Result<Self::Dial, TransportError<io::Error>> {
        if let Some(proxy) = self.proxy.clone() {
            return Ok(async move { proxy.connect().await.map(tcp::tokio::TcpStream) }.boxed());
        }
        let parts: Vec<_> = address.iter().collect();
        let [Protocol::Dns(name), Protocol::Tcp(port), rest @ ..] = &parts[..] else {
            return crate::lock(&self.sockets).dial(address.clone(), options);
        };
        if !matches!(rest, [] | [Protocol::P2p(_)]) {
            return Err(TransportError::MultiaddrNotSupported(address.clone()));
        }
        let (target, tcp) = ((name.to_string(), *port), self.sockets.clone());
        let connect = async move {
            let mut attempts = FuturesUnordered::new();
            for (turn, socket) in (0..8).zip(tokio::net::lookup_host(target).await?) {
                let attempt = crate::lock(&tcp).dial(tcp_address(socket), options);
                attempts.push(async move {
                    if turn > 0 {
                        tokio::time::sleep(STAGGER * turn).await;
                    }
                    attempt.map_err(io::Error::other)?.await
                });
            }
            let mut failure = io::Error::other("the name has no address");
            while let Some(attempt) = attempts.next().await {
                match attempt {
                    Ok(stream) => return Ok(stream),
                    Err(error) => failure = error,
                }
            }
            Err(failure)
        };
        Ok(connect.boxed())
    }

    fn poll(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<TransportEvent<Self::ListenerUpgrade, io::Error>> {
        Pin::new(&mut *crate::lock(&self.sockets)).poll(cx)
    }
}

/// Dials one address only. Whoever calls through a circuit names addresses to punch at, and must
/// not be able to make us open TCP connections inside our own network.
pub(super) struct OnlyTo {
    pub inner: Secured,
    pub address: Multiaddr,
}

impl Transport for OnlyTo {
    type Output = <Secured as Transport>::Output;
    type Error = io::Error;
    type ListenerUpgrade = <Secured as Transport>::ListenerUpgrade;
    type Dial = <Secured as Transport>::Dial;

    fn listen_on(&mut self, _: ListenerId, at: Multiaddr) -> Result<(), TransportError<io::Error>> {
        Err(TransportError::MultiaddrNotSupported(at))
    }

    fn remove_listener(&mut self, _: ListenerId) -> bool {
        false
    }

    fn dial(
        &mut self,
        to: Multiaddr,
        options: DialOpts,
    ) -> Result<Self::Dial, TransportError<io::Error>> {
        if !to.starts_with(&self.address) {
            return Err(TransportError::MultiaddrNotSupported(to));
        }
        self.inner.dial(to, options)
    }

    fn poll(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<TransportEvent<Self::ListenerUpgrade, io::Error>> {
        Pin::new(&mut self.inner).poll(cx)
    }
}

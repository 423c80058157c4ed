//! A libp2p behaviour that hands out plain streams.
//!
//! Each inbound stream goes from its connection's task straight into an unbounded queue, so a
//! burst drops none. The limits on connections and streams bound that queue.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};
use std::time::Duration;

use futures::future::{Ready, ok};
use hnode_keys::Address;
use libp2p::core::transport::PortUse;
use libp2p::core::upgrade::{InboundUpgrade, ReadyUpgrade, UpgradeInfo};
use libp2p::core::{Endpoint, Multiaddr};
use libp2p::identity::Keypair;
use libp2p::swarm::handler::{ConnectionEvent, ConnectionHandler, ConnectionHandlerEvent};
use libp2p::swarm::{
    ConnectionDenied, ConnectionId, FromSwarm, NetworkBehaviour, StreamUpgradeError,
    SubstreamProtocol, ToSwarm,
};
use libp2p::{PeerId, Stream};
use serde::Serialize;
use tokio::sync::{mpsc, oneshot};

use super::transport::address_of;
use super::{NetError, Wire};

/// How long two sides may take to agree on a stream's protocol.
const NEGOTIATION: Duration = Duration::from_secs(30);

/// An authenticated connection. It stays open while a clone of it or one of its streams lives.
#[derive(Clone)]
pub struct Connection(Arc<Handle>);

/// The transport keys at both ends of a stream. A signature that covers them is worthless on
/// any other connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Binding {
    /// The key of the side that opened the stream.
    pub caller: Address,
    /// The key of the side that accepted it.
    pub callee: Address,
}

/// A stream that the other side opened.
pub struct Incoming {
    /// Which of the listener's protocols it speaks.
    pub protocol: &'static str,
    /// The stream.
    pub wire: Wire,
    /// Equal to the caller's [`Connection::binding`].
    pub binding: Binding,
    /// The connection that carries it.
    pub connection: Connection,
}

impl Connection {
    /// The key that the other side proved to hold.
    pub fn remote(&self) -> Address {
        self.0.0.remote
    }

    /// The binding of the streams that this side opens.
    pub fn binding(&self) -> Binding {
        Binding { caller: self.0.0.local, callee: self.remote() }
    }

    /// Opens a stream. If the other side lacks the protocol, the first read fails.
    pub async fn open(&self, protocol: &'static str) -> Result<Wire, NetError> {
        let (opened, wire) = oneshot::channel();
        self.0.0.commands.send(Command::Open(protocol, opened)).map_err(|_| NetError::Closed)?;
        wire.await.map_err(|_| NetError::Closed)?
    }

    /// Returns once the connection has ended.
    pub async fn closed(&self) {
        self.0.0.commands.closed().await;
    }

    /// Whether the connection has ended.
    pub fn is_closed(&self) -> bool {
        self.0.0.commands.is_closed()
    }

    pub(crate) fn id(&self) -> ConnectionId {
        self.0.0.id
    }
}

/// Emits each new [`Connection`], and queues the streams that peers open.
pub(crate) struct Streams {
    local: PeerId,
    protocols: Protocols,
    incoming: mpsc::UnboundedSender<Incoming>,
    /// Connections that a later behaviour may still deny.
    offered: Vec<Connection>,
    established: VecDeque<Connection>,
}

impl Streams {
    pub fn new(
        key: &Keypair,
        protocols: &[&'static str],
    ) -> (Streams, mpsc::UnboundedReceiver<Incoming>) {
        let (incoming, queue) = mpsc::unbounded_channel();
        let (local, protocols) = (key.public().to_peer_id(), Protocols(protocols.into()));
        let (offered, established) = Default::default();
        (Streams { local, protocols, incoming, offered, established }, queue)
    }

    fn handler(&mut self, id: ConnectionId, peer: PeerId) -> Result<Handler, ConnectionDenied> {
        let keys = address_of(&self.local).zip(address_of(&peer));
        let (local, remote) = keys.ok_or_else(|| ConnectionDenied::new("not an Ed25519 key"))?;
        let (commands, queue) = mpsc::unbounded_channel();
        let mut handler = Handler {
            link: Link { id, local, remote, commands },
            handle: Weak::new(),
            queue,
            protocols: self.protocols.clone(),
            incoming: self.incoming.clone(),
        };
        self.offered.push(handler.connection());
        Ok(handler)
    }

    fn take_offered(&mut self, id: ConnectionId) -> Option<Connection> {
        let index = self.offered.iter().position(|connection| connection.id() == id)?;
        Some(self.offered.swap_remove(index))
    }
}

impl NetworkBehaviour for Streams {
    type ConnectionHandler = Handler;
    type ToSwarm = Connection;

    fn handle_established_inbound_connection(
        &mut self,
        id: ConnectionId,
        peer: PeerId,
        _: &Multiaddr,
        _: &Multiaddr,
    ) -> Result<Handler, ConnectionDenied> {
        self.handler(id, peer)
    }

    fn handle_established_outbound_connection(
        &mut self,
        id: ConnectionId,
        peer: PeerId,
        _: &Multiaddr,
        _: Endpoint,
        _: PortUse,
    ) -> Result<Handler, ConnectionDenied> {
        self.handler(id, peer)
    }

    fn on_swarm_event(&mut self, event: FromSwarm) {
        match event {
            FromSwarm::ConnectionEstablished(event) => {
                let connection = self.take_offered(event.connection_id);
                self.established.extend(connection);
            }
            FromSwarm::ListenFailure(event) => drop(self.take_offered(event.connection_id)),
            FromSwarm::DialFailure(event) => drop(self.take_offered(event.connection_id)),
            _ => {}
        }
    }

    fn on_connection_handler_event(&mut self, _: PeerId, _: ConnectionId, event: Infallible) {
        match event {}
    }

    fn poll(&mut self, _: &mut Context<'_>) -> Poll<ToSwarm<Connection, Infallible>> {
        let next = self.established.pop_front();
        next.map_or(Poll::Pending, |connection| Poll::Ready(ToSwarm::GenerateEvent(connection)))
    }
}

impl std::fmt::Debug for Connection {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Connection").field(&self.id()).finish()
    }
}

type Opened = oneshot::Sender<Result<Wire, NetError>>;

enum Command {
    Open(&'static str, Opened),
    /// The last handle is gone; wakes the connection, so that it starts to count as idle.
    Release,
}

#[derive(Clone)]
struct Link {
    id: ConnectionId,
    local: Address,
    remote: Address,
    commands: mpsc::UnboundedSender<Command>,
}

struct Handle(Link);

impl Drop for Handle {
    fn drop(&mut self) {
        let _ = self.0.commands.send(Command::Release);
    }
}

pub(crate) struct Handler {
    link: Link,
    handle: Weak<Handle>,
    queue: mpsc::UnboundedReceiver<Command>,
    protocols: Protocols,
    incoming: mpsc::UnboundedSender<Incoming>,
}

impl Handler {
    fn connection(&mut self) -> Connection {
        let handle = self.handle.upgrade().unwrap_or_else(|| Arc::new(Handle(self.link.clone())));
        self.handle = Arc::downgrade(&handle);
        Connection(handle)
    }
}

impl ConnectionHandler for Handler {
    type FromBehaviour = Infallible;
    type ToBehaviour = Infallible;
    type InboundProtocol = Protocols;
    type OutboundProtocol = ReadyUpgrade<&'static str>;
    type InboundOpenInfo = ();
    type OutboundOpenInfo = Opened;

    fn listen_protocol(&self) -> SubstreamProtocol<Protocols> {
        SubstreamProtocol::new(self.protocols.clone(), ()).with_timeout(NEGOTIATION)
    }

    fn connection_keep_alive(&self) -> bool {
        self.handle.strong_count() > 0
    }

    fn poll(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<ConnectionHandlerEvent<Self::OutboundProtocol, Opened, Infallible>> {
        while let Poll::Ready(Some(command)) = self.queue.poll_recv(cx) {
            if let Command::Open(name, opened) = command {
                let protocol = SubstreamProtocol::new(ReadyUpgrade::new(name), opened);
                let protocol = protocol.with_timeout(NEGOTIATION);
                return Poll::Ready(ConnectionHandlerEvent::OutboundSubstreamRequest { protocol });
            }
        }
        Poll::Pending
    }

    fn on_behaviour_event(&mut self, event: Infallible) {
        match event {}
    }

    fn on_connection_event(
        &mut self,
        event: ConnectionEvent<Protocols, Self::OutboundProtocol, (), Opened>,
    ) {
        // A failed send means that nobody waits for the stream any more; dropping it resets it.
        match event {
            ConnectionEvent::FullyNegotiatedInbound(event) => {
                let (stream, protocol) = event.protocol;
                let binding = Binding { caller: self.link.remote, callee: self.link.local };
                let (wire, connection) = (Wire::new(stream), self.connection());
                let _ = self.incoming.send(Incoming { protocol, wire, binding, connection });
            }
            ConnectionEvent::FullyNegotiatedOutbound(event) => {
                let _ = event.info.send(Ok(Wire::new(event.protocol)));
            }
            ConnectionEvent::DialUpgradeError(event) => {
                let _ = event.info.send(Err(match event.error {
                    StreamUpgradeError::Timeout => NetError::Timeout,
                    StreamUpgradeError::NegotiationFailed => NetError::Malformed,
                    _ => NetError::Closed,
                }));
            }
            _ => {}
        }
    }
}

/// The protocols that this side accepts.
#[derive(Clone)]
pub(crate) struct Protocols(Arc<[&'static str]>);

impl UpgradeInfo for Protocols {
    type Info = &'static str;
    type InfoIter = Vec<&'static str>;

    fn protocol_info(&self) -> Self::InfoIter {
        self.0.to_vec()
    }
}

impl InboundUpgrade<Stream> for Protocols {
    type Output = (Stream, &'static str);
    type Error = Infallible;
    type Future = Ready<Result<Self::Output, Infallible>>;

    fn upgrade_inbound(self, stream: Stream, protocol: &'static str) -> Self::Future {
        ok((stream, protocol))
    }
}

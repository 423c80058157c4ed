//! Counts connections, from their first packet, in all and for each source.
//!
//! A few past a limit are let in only to be told so; the rest are closed unanswered.

use std::collections::HashMap;
use std::convert::Infallible;
use std::hash::Hash;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use hnode_protocol::relay::Bound;
use libp2p::core::Endpoint;
use libp2p::core::transport::PortUse;
use libp2p::multiaddr::Protocol;
use libp2p::swarm::{ConnectionDenied, ConnectionId, FromSwarm, NetworkBehaviour, ToSwarm, dummy};
use libp2p::{Multiaddr, PeerId};
use tokio::sync::Semaphore;

use super::Limits;
use crate::lock;
use crate::net::transport::ip_of;

/// Connections that may be waiting for their refusal, in all and from one source.
const REFUSING: (u64, u64) = (256, 16);
/// Streams that one connection has open: its mailbox stream, and its circuits.
const STREAMS: usize = 16;

/// An IPv4 address or an IPv6 /64. Behind a proxy it is unknown, and the proxy must limit it.
pub(super) type Source = Option<IpAddr>;

pub(super) struct Gate {
    limits: Limits,
    admitted: Tally<Source>,
    refusing: Tally<Source>,
    tickets: HashMap<ConnectionId, (Arc<Ticket>, Slot<Source>)>,
}

/// What the gate decided about one connection.
pub(super) struct Ticket {
    pub source: Source,
    pub refusal: Option<Bound>,
    pub streams: Semaphore,
    /// Held by the connection's one mailbox stream.
    pub session: Semaphore,
}

impl Gate {
    pub fn new(limits: Limits, admitted: Tally<Source>) -> Gate {
        Gate { limits, admitted, refusing: Tally::default(), tickets: HashMap::new() }
    }

    pub fn ticket(&self, connection: ConnectionId) -> Option<Arc<Ticket>> {
        self.tickets.get(&connection).map(|(ticket, _)| ticket.clone())
    }
}

fn source_of(remote: &Multiaddr) -> Source {
    if remote.iter().any(|part| matches!(part, Protocol::Ws(_))) {
        return None;
    }
    Some(match ip_of(remote)?.to_canonical() {
        IpAddr::V6(ip) => Ipv6Addr::from_bits(ip.to_bits() >> 64 << 64).into(),
        ip => ip,
    })
}

impl NetworkBehaviour for Gate {
    type ConnectionHandler = dummy::ConnectionHandler;
    type ToSwarm = Infallible;

    fn handle_pending_inbound_connection(
        &mut self,
        id: ConnectionId,
        _: &Multiaddr,
        remote: &Multiaddr,
    ) -> Result<(), ConnectionDenied> {
        let source = source_of(remote);
        let each = source.map_or(u64::MAX, |_| self.limits.source_connections);
        let (slot, refusal) = match self.admitted.take(source, (self.limits.connections, each)) {
            Ok(slot) => (slot, None),
            Err(full) => {
                let bound = if full == Full::Each { Bound::Source } else { Bound::Connections };
                let slot = self.refusing.take(source, REFUSING);
                (slot.map_err(|_| ConnectionDenied::new(bound))?, Some(bound))
            }
        };
        let (streams, session) = (Semaphore::new(STREAMS), Semaphore::new(1));
        self.tickets.insert(id, (Arc::new(Ticket { source, refusal, streams, session }), slot));
        Ok(())
    }

    fn handle_established_inbound_connection(
        &mut self,
        _: ConnectionId,
        _: PeerId,
        _: &Multiaddr,
        _: &Multiaddr,
    ) -> Result<dummy::ConnectionHandler, ConnectionDenied> {
        Ok(dummy::ConnectionHandler)
    }

    fn handle_established_outbound_connection(
        &mut self,
        _: ConnectionId,
        _: PeerId,
        _: &Multiaddr,
        _: Endpoint,
        _: PortUse,
    ) -> Result<dummy::ConnectionHandler, ConnectionDenied> {
        Ok(dummy::ConnectionHandler)
    }

    fn on_swarm_event(&mut self, event: FromSwarm) {
        match event {
            FromSwarm::ConnectionClosed(event) => drop(self.tickets.remove(&event.connection_id)),
            FromSwarm::ListenFailure(event) => drop(self.tickets.remove(&event.connection_id)),
            _ => {}
        }
    }

    fn on_connection_handler_event(&mut self, _: PeerId, _: ConnectionId, event: Infallible) {
        match event {}
    }

    fn poll(&mut self, _: &mut Context<'_>) -> Poll<ToSwarm<Infallible, Infallible>> {
        Poll::Pending
    }
}

/// How many of something there are, in all and for each key.
#[derive(Clone)]
pub(super) struct Tally<K>(Arc<Mutex<(u64, HashMap<K, u64>)>>);

/// One counted thing. Dropping it gives its place back.
pub(super) struct Slot<K: Eq + Hash>(Tally<K>, K);

#[derive(PartialEq)]
pub(super) enum Full {
    All,
    Each,
}

impl<K> Default for Tally<K> {
    fn default() -> Self {
        Tally(Arc::default())
    }
}

impl<K: Copy + Eq + Hash> Tally<K> {
    pub fn total(&self) -> u64 {
        lock(&self.0).0
    }

    pub fn take(&self, key: K, (all, each): (u64, u64)) -> Result<Slot<K>, Full> {
        let (total, counts) = &mut *lock(&self.0);
        if counts.get(&key).copied().unwrap_or(0) >= each {
            return Err(Full::Each);
        }
        if *total >= all {
            return Err(Full::All);
        }
        *total += 1;
        *counts.entry(key).or_default() += 1;
        Ok(Slot(self.clone(), key))
    }
}

impl<K: Eq + Hash> Drop for Slot<K> {
    fn drop(&mut self) {
        let (total, counts) = &mut *lock(&self.0.0);
        *total -= 1;
        match counts.get_mut(&self.1) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(counts.remove(&self.1)),
        }
    }
}

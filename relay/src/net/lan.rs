//! Finding nodes on the local network by mDNS.
//!
//! Anyone there can claim any address, so a find is only a place to try: the handshake decides.

use std::net::SocketAddr;
use std::time::Duration;

use hnode_keys::Address;
use hnode_protocol::Host;
use libp2p::core::Endpoint;
use libp2p::multiaddr::Protocol;
use libp2p::swarm::{ConnectionId, NetworkBehaviour};
use libp2p::{PeerId, mdns};

use super::transport::{address_of, ip_of};

/// How often we ask who is there. A node that starts announces itself at once.
const ASK_EVERY: Duration = Duration::from_secs(60);
/// Finds that are passed on. Claims cost nothing.
const MAX_NEARBY: usize = 512;

/// Who says that it serves on the local network, and where.
pub type Nearby = Vec<(Address, Host)>;

pub(super) type Lan = mdns::tokio::Behaviour;

pub(super) fn announce(me: PeerId) -> std::io::Result<Lan> {
    let config = mdns::Config { ttl: ASK_EVERY * 3, query_interval: ASK_EVERY, enable_ipv6: false };
    Lan::new(config, me)
}

pub(super) fn nearby(lan: &mut Lan) -> Nearby {
    let peers: std::collections::BTreeSet<_> = lan.discovered_nodes().copied().collect();
    let mut nearby = Nearby::new();
    for peer in peers.into_iter().take(MAX_NEARBY) {
        // Asking what it would dial is the only way to read the behaviour's addresses.
        let call = ConnectionId::new_unchecked(0);
        let found = lan.handle_pending_outbound_connection(call, Some(peer), &[], Endpoint::Dialer);
        nearby.extend(found.unwrap_or_default().iter().filter_map(|at| {
            let Protocol::Tcp(port) = at.iter().nth(1)? else { return None };
            Some((address_of(&peer)?, SocketAddr::new(ip_of(at)?, port).into()))
        }));
    }
    nearby.truncate(MAX_NEARBY);
    nearby
}

//! The relay's side of libp2p's circuit relay v2, which carries live calls between two nodes
//! that cannot dial each other.
//!
//! 1. A member, connected under its address key, reserves a place (hop `RESERVE`).
//! 2. A caller names it (hop `CONNECT`), and the relay asks it (stop `CONNECT`).
//! 3. The relay copies bytes between the two streams. They are encrypted end to end.
//!
//! libp2p's own server cannot ask a store who is a member, nor reach another relay of a cluster.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::AsyncWriteExt;
use hnode_keys::Address;
use hnode_protocol::Host;
use libp2p::PeerId;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::gate::{Source, Tally, Ticket};
use super::hop::{Grant, Hop, Limit, Peer, Status, Stop, read, write};
use super::service::Service;
use crate::net::transport::{address_of, peer_of};
use crate::net::{Connection, Incoming, Wire, dial};
use crate::{lock, now};

pub(super) const HOP: &str = "/libp2p/circuit/relay/0.2.0/hop";
/// Hop, as one relay of a cluster speaks it to another, which then does not pass the call on.
pub(super) const LAST_HOP: &str = "/hnode/last-hop/1";
const STOP: &str = "/libp2p/circuit/relay/0.2.0/stop";

/// Nodes renew a reservation after three quarters of this.
const RESERVATION_SECONDS: u64 = 3600;
/// From a caller's first byte to the callee's consent.
const SETUP: Duration = Duration::from_secs(30);
/// libp2p's client drops the eleventh circuit that it is offered at once; the rest queue here.
const OFFERS: usize = 8;

pub(super) struct Circuits {
    /// The relay's public multiaddr, which a reservation must state.
    address: Vec<u8>,
    /// Where the other relays reach this one, if it is one of a cluster.
    internal: Option<Host>,
    reservations: Mutex<HashMap<Address, Reservation>>,
    by_callee: Tally<Address>,
    by_source: Tally<Source>,
}

#[derive(Clone)]
struct Reservation {
    connection: Connection,
    offers: Arc<Semaphore>,
    expires: u64,
}

impl Circuits {
    pub fn new(address: Vec<u8>, internal: Option<Host>) -> Circuits {
        let (reservations, by_callee, by_source) = Default::default();
        Circuits { address, internal, reservations, by_callee, by_source }
    }

    /// How many reservations and circuits there are.
    pub fn counts(&self) -> (u64, u64) {
        (lock(&self.reservations).len() as u64, self.by_callee.total())
    }

    pub fn has_reserved(&self, member: Address) -> bool {
        lock(&self.reservations).contains_key(&member)
    }

    /// Forgets reservations that have run out or lost their connection.
    pub fn prune(&self, now: u64) {
        lock(&self.reservations).retain(|_, it| it.expires > now && !it.connection.is_closed());
    }

    /// Serves one hop stream.
    pub async fn serve(&self, service: &Service, ticket: &Ticket, incoming: Incoming) {
        let Incoming { mut wire, connection, protocol, .. } = incoming;
        let Ok(Some(request)) = timeout(SETUP, read::<Hop>(&mut wire)).await else { return };
        let limits = &service.limits;
        let seconds = limits.circuit_seconds.try_into().unwrap_or(u32::MAX);
        let limit = Limit { seconds, bytes: limits.circuit_bytes };
        let granted = Hop { limit: Some(limit), ..Hop::saying(Status::Ok) };
        let outcome = match request.kind {
            _ if ticket.refusal.is_some() => Err(Status::ResourceLimitExceeded),
            Hop::RESERVE => self.reserve(service, connection).await.map(Some),
            Hop::CONNECT => {
                let call = Call {
                    caller: connection.remote(),
                    source: ticket.source,
                    limit,
                    last_hop: protocol == LAST_HOP,
                };
                self.connect(service, call, request, &mut wire, &granted).await.map(|()| None)
            }
            _ => Err(Status::UnexpectedMessage),
        };
        let last = match outcome {
            Ok(None) => None,
            Ok(grant) => Some(Hop { grant, ..granted }),
            Err(status) => Some(Hop::saying(status)),
        };
        if let Some(last) = last {
            write(&mut wire, &last).await;
        }
        wire.close().await;
    }

    /// Anybody can get a reply mailbox, so only a member's counts.
    async fn reserve(&self, service: &Service, connection: Connection) -> Result<Grant, Status> {
        let member = connection.remote();
        if service.store.is_member(*member.as_bytes()).await? != Some(true) {
            return Err(Status::ReservationRefused);
        }
        if let Some(here) = &self.internal {
            service.store.note_reservation(*member.as_bytes(), here.to_string()).await?;
        }
        let expires = now() + RESERVATION_SECONDS;
        let offers = Arc::new(Semaphore::new(OFFERS));
        lock(&self.reservations).insert(member, Reservation { connection, offers, expires });
        Ok(Grant { expires, addresses: vec![self.address.clone()] })
    }

    /// Sets a circuit up, and carries it to its end.
    async fn connect(
        &self,
        service: &Service,
        call: Call,
        request: Hop,
        caller: &mut Wire,
        granted: &Hop,
    ) -> Result<(), Status> {
        let callee = request.peer.as_ref().and_then(|peer| PeerId::from_bytes(&peer.id).ok());
        let callee = callee.as_ref().and_then(address_of).ok_or(Status::MalformedMessage)?;
        let limits = &service.limits;
        let from_source = call.source.map_or(u64::MAX, |_| limits.source_circuits);
        let to = self.by_callee.take(callee, (limits.circuits, limits.node_circuits));
        let from = self.by_source.take(call.source, (limits.circuits, from_source));
        let _slots = to.ok().zip(from.ok()).ok_or(Status::ResourceLimitExceeded)?;

        let offer = timeout(SETUP, self.find(service, callee, &call, &request)).await;
        let mut callee = offer.map_err(|_| Status::ConnectionFailed)??;
        if write(caller, granted).await.is_some() {
            let _ =
                timeout(call.limit.time(), splice(caller, &mut callee, call.limit.data())).await;
        }
        Ok(())
    }

    async fn find(
        &self,
        service: &Service,
        callee: Address,
        call: &Call,
        request: &Hop,
    ) -> Result<Wire, Status> {
        // A member may have been removed since it reserved.
        if service.store.is_member(*callee.as_bytes()).await? != Some(true) {
            return Err(Status::NoReservation);
        }
        if let Some(here) = self.internal.as_ref().filter(|_| !call.last_hop)
            && let Some(relay) = service.store.reservation(*callee.as_bytes()).await?
            && let Some(relay) = relay.parse::<Host>().ok().filter(|relay| relay != here)
        {
            return pass_on(service, &relay, request).await.unwrap_or(Err(Status::NoReservation));
        }
        self.offer(callee, call).await
    }

    async fn offer(&self, callee: Address, call: &Call) -> Result<Wire, Status> {
        let reservation = lock(&self.reservations).get(&callee).cloned();
        let reservation = reservation.ok_or(Status::NoReservation)?;
        let _turn = reservation.offers.acquire().await;
        let mut wire =
            reservation.connection.open(STOP).await.map_err(|_| Status::NoReservation)?;
        let peer = peer_of(call.caller).map(|peer| Peer { id: peer.to_bytes() });
        let offer = Stop { kind: Stop::CONNECT, peer, limit: Some(call.limit), status: None };
        write(&mut wire, &offer).await.ok_or(Status::ConnectionFailed)?;
        consent(read::<Stop>(&mut wire).await.and_then(|answer| answer.status)).map(|()| wire)
    }
}

struct Call {
    caller: Address,
    source: Source,
    limit: Limit,
    last_hop: bool,
}

/// Asks another relay of the cluster for the circuit, as any caller could.
async fn pass_on(service: &Service, relay: &Host, request: &Hop) -> Option<Result<Wire, Status>> {
    let connection = dial(relay, Some(service.folder.identity.address())).await.ok()?;
    let mut wire = connection.open(LAST_HOP).await.ok()?;
    write(&mut wire, request).await?;
    Some(consent(read::<Hop>(&mut wire).await?.status).map(|()| wire))
}

fn consent(status: Option<i32>) -> Result<(), Status> {
    match status.and_then(|code| Status::try_from(code).ok()) {
        Some(Status::Ok) => Ok(()),
        Some(status @ (Status::ResourceLimitExceeded | Status::NoReservation)) => Err(status),
        _ => Err(Status::ConnectionFailed),
    }
}

/// Copies both ways. A circuit carries a whole connection, so it is over when either side ends.
async fn splice(a: &mut Wire, b: &mut Wire, bytes: u64) {
    let copy = |from, to| {
        let from = futures::io::BufReader::with_capacity(
            16 << 10,
            futures::AsyncReadExt::take(from, bytes),
        );
        futures::io::copy_buf(from, to)
    };
    tokio::select! {
        _ = copy(&mut a.reader.io, &mut b.writer.io) => {}
        _ = copy(&mut b.reader.io, &mut a.writer.io) => {}
    }
    let _ = b.writer.io.close().await;
}

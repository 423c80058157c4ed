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

use futures::{AsyncReadExt as _, AsyncWriteExt as _};
use hnode_keys::Address;
use libp2p::PeerId;
use prost::Message;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::gate::{Source, Tally, Ticket};
use super::service::Service;
use crate::net::transport::{address_of, peer_of};
use crate::net::{Connection, Incoming, Wire};
use crate::{lock, now};

pub(super) const HOP: &str = "/libp2p/circuit/relay/0.2.0/hop";
const STOP: &str = "/libp2p/circuit/relay/0.2.0/stop";

/// Nodes renew a reservation after three quarters of this.
const RESERVATION_SECONDS: u64 = 3600;
/// From a caller's first byte to the callee's consent.
const SETUP: Duration = Duration::from_secs(30);
/// libp2p's client drops the eleventh circuit that it is offered at once; the rest queue here.
const OFFERS: usize = 8;
/// The specification's limit for one message.
const MAX_MESSAGE: usize = 4096;

pub(super) struct Circuits {
    /// The relay's public multiaddr, which a reservation must state.
    address: Vec<u8>,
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
    pub fn new(address: Vec<u8>) -> Circuits {
        let (reservations, by_callee, by_source) = Default::default();
        Circuits { address, reservations, by_callee, by_source }
    }

    /// Forgets reservations that have run out or lost their connection.
    pub fn prune(&self, now: u64) {
        lock(&self.reservations).retain(|_, it| it.expires > now && !it.connection.is_closed());
    }

    /// Serves one hop stream.
    pub async fn serve(&self, service: &Service, ticket: &Ticket, incoming: Incoming) {
        let Incoming { mut wire, connection, .. } = incoming;
        let Ok(Some(request)) = timeout(SETUP, read::<Hop>(&mut wire)).await else { return };
        let limits = &service.limits;
        let seconds = limits.circuit_seconds.try_into().unwrap_or(u32::MAX);
        let limit = Limit { seconds, bytes: limits.circuit_bytes };
        let granted = Hop { limit: Some(limit), ..Hop::saying(Status::Ok) };
        let outcome = match request.kind {
            _ if ticket.refusal.is_some() => Err(Status::ResourceLimitExceeded),
            Hop::RESERVE => self.reserve(service, connection).await.map(Some),
            Hop::CONNECT => {
                let call = Call { caller: connection.remote(), source: ticket.source, limit };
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
        match service.store.is_member(*member.as_bytes()).await {
            Ok(Some(true)) => {}
            Ok(_) => return Err(Status::ReservationRefused),
            Err(_) => return Err(Status::ResourceLimitExceeded),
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

        let offer = timeout(SETUP, self.offer(callee, &call)).await;
        let mut callee = offer.map_err(|_| Status::ConnectionFailed)??;
        if write(caller, granted).await.is_some() {
            let lifetime = Duration::from_secs(call.limit.seconds.into());
            let _ = timeout(lifetime, splice(caller, &mut callee, call.limit.bytes)).await;
        }
        Ok(())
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

/// Reads one message and not a byte more, since the circuit's own bytes follow it.
async fn read<M: Message + Default>(wire: &mut Wire) -> Option<M> {
    let mut length = [0; 2];
    wire.reader.io.read_exact(&mut length[..1]).await.ok()?;
    if length[0] >= 0x80 {
        wire.reader.io.read_exact(&mut length[1..]).await.ok()?;
    }
    let length = prost::decode_length_delimiter(&length[..]).ok().filter(|n| *n <= MAX_MESSAGE)?;
    let mut message = vec![0; length];
    wire.reader.io.read_exact(&mut message).await.ok()?;
    M::decode(&message[..]).ok()
}

async fn write(wire: &mut Wire, message: &impl Message) -> Option<()> {
    crate::net::wire::write(&mut wire.writer.io, &message.encode_length_delimited_to_vec())
        .await
        .ok()
}

// The messages of the specification, less the fields that a relay does not use.

#[derive(Message)]
struct Hop {
    #[prost(int32, required, tag = "1")]
    kind: i32,
    #[prost(message, optional, tag = "2")]
    peer: Option<Peer>,
    #[prost(message, optional, tag = "3")]
    grant: Option<Grant>,
    #[prost(message, optional, tag = "4")]
    limit: Option<Limit>,
    #[prost(int32, optional, tag = "5")]
    status: Option<i32>,
}

impl Hop {
    const RESERVE: i32 = 0;
    const CONNECT: i32 = 1;
    const STATUS: i32 = 2;

    fn saying(status: Status) -> Hop {
        Hop { kind: Hop::STATUS, status: Some(status as i32), ..Hop::default() }
    }
}

#[derive(Message)]
struct Stop {
    #[prost(int32, required, tag = "1")]
    kind: i32,
    #[prost(message, optional, tag = "2")]
    peer: Option<Peer>,
    #[prost(message, optional, tag = "3")]
    limit: Option<Limit>,
    #[prost(int32, optional, tag = "4")]
    status: Option<i32>,
}

impl Stop {
    const CONNECT: i32 = 0;
}

#[derive(Message)]
struct Peer {
    #[prost(bytes = "vec", required, tag = "1")]
    id: Vec<u8>,
}

#[derive(Message)]
struct Grant {
    #[prost(uint64, required, tag = "1")]
    expires: u64,
    #[prost(bytes = "vec", repeated, tag = "2")]
    addresses: Vec<Vec<u8>>,
}

#[derive(Clone, Copy, Message)]
struct Limit {
    #[prost(uint32, tag = "1")]
    seconds: u32,
    #[prost(uint64, tag = "2")]
    bytes: u64,
}

#[derive(Debug, Clone, Copy, prost::Enumeration)]
#[repr(i32)]
enum Status {
    Ok = 100,
    ReservationRefused = 200,
    ResourceLimitExceeded = 201,
    ConnectionFailed = 203,
    NoReservation = 204,
    MalformedMessage = 400,
    UnexpectedMessage = 401,
}

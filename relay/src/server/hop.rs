//! The messages of circuit relay v2, less the fields that a relay does not use.

use std::time::Duration;

use futures::AsyncReadExt;
use prost::Message;

use crate::net::Wire;
use crate::store::StoreError;

/// The specification's limit for one message.
const MAX_MESSAGE: usize = 4096;

/// Reads one message and not a byte more, since the circuit's own bytes follow it.
pub(super) async fn read<M: Message + Default>(wire: &mut Wire) -> Option<M> {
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

pub(super) async fn write(wire: &mut Wire, message: &impl Message) -> Option<()> {
    crate::net::wire::write(&mut wire.writer.io, &message.encode_length_delimited_to_vec())
        .await
        .ok()
}

#[derive(Message)]
pub(super) struct Hop {
    #[prost(int32, required, tag = "1")]
    pub kind: i32,
    #[prost(message, optional, tag = "2")]
    pub peer: Option<Peer>,
    #[prost(message, optional, tag = "3")]
    pub grant: Option<Grant>,
    #[prost(message, optional, tag = "4")]
    pub limit: Option<Limit>,
    #[prost(int32, optional, tag = "5")]
    pub status: Option<i32>,
}

impl Hop {
    pub const RESERVE: i32 = 0;
    pub const CONNECT: i32 = 1;
    pub const STATUS: i32 = 2;

    pub fn saying(status: Status) -> Hop {
        Hop { kind: Hop::STATUS, status: Some(status as i32), ..Hop::default() }
    }
}

#[derive(Message)]
pub(super) struct Stop {
    #[prost(int32, required, tag = "1")]
    pub kind: i32,
    #[prost(message, optional, tag = "2")]
    pub peer: Option<Peer>,
    #[prost(message, optional, tag = "3")]
    pub limit: Option<Limit>,
    #[prost(int32, optional, tag = "4")]
    pub status: Option<i32>,
}

impl Stop {
    pub const CONNECT: i32 = 0;
}

#[derive(Message)]
pub(super) struct Peer {
    #[prost(bytes = "vec", required, tag = "1")]
    pub id: Vec<u8>,
}

#[derive(Message)]
pub(super) struct Grant {
    #[prost(uint64, required, tag = "1")]
    pub expires: u64,
    #[prost(bytes = "vec", repeated, tag = "2")]
    pub addresses: Vec<Vec<u8>>,
}

/// What one circuit may take. In either field, 0 means that there is no limit.
#[derive(Clone, Copy, Message)]
pub(super) struct Limit {
    #[prost(uint32, tag = "1")]
    pub seconds: u32,
    #[prost(uint64, tag = "2")]
    pub bytes: u64,
}

impl Limit {
    pub fn time(self) -> Duration {
        if self.seconds == 0 { Duration::MAX } else { Duration::from_secs(self.seconds.into()) }
    }

    pub fn data(self) -> u64 {
        if self.bytes == 0 { u64::MAX } else { self.bytes }
    }
}

#[derive(Debug, Clone, Copy, prost::Enumeration)]
#[repr(i32)]
pub(super) enum Status {
    Ok = 100,
    ReservationRefused = 200,
    ResourceLimitExceeded = 201,
    ConnectionFailed = 203,
    NoReservation = 204,
    MalformedMessage = 400,
    UnexpectedMessage = 401,
}

impl From<StoreError> for Status {
    fn from(_: StoreError) -> Status {
        Status::ResourceLimitExceeded
    }
}

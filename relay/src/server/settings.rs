//! Everything that an operator can set.

use std::path::PathBuf;

use hnode_protocol::Host;
use hnode_protocol::limits::{MAX_ENVELOPE, MAX_STRANGER_ENVELOPE, MIB, RETENTION};
use hnode_protocol::relay::MAX_PASSES;
use serde::{Deserialize, Serialize};

/// The contents of `relay.toml`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    /// The TCP and UDP port. The default is 7400 on every IPv4 address.
    pub listen: Option<Host>,
    /// Where nodes reach the relay, if not where it listens. It goes into the join string.
    pub public: Option<Host>,
    /// Whether anybody may become a member without the join string.
    pub open: bool,
    /// The key file, if it is not in the data folder. It is made if it is missing.
    pub key: Option<PathBuf>,
    /// A port for plain WebSocket, to put behind a proxy that ends TLS.
    pub websocket: Option<Host>,
    /// A port for `/metrics` and `/health`, over plain HTTP.
    pub metrics: Option<Host>,
    /// A `postgres://` URL. The default is SQLite, in the data folder.
    pub store: Option<String>,
    /// Where the other relays of a cluster reach this one, if not where it listens.
    pub internal: Option<Host>,
    /// What clients may make the relay hold.
    pub limits: Limits,
}

impl Settings {
    /// The name of the settings file in a data folder.
    pub const FILE: &str = "relay.toml";
}

/// What clients may make a relay hold. Past each comes a named refusal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Limits {
    /// All envelopes together.
    pub disk_bytes: u64,
    /// How long an envelope, or a reply mailbox that is not used, is kept.
    pub retention_seconds: u64,
    /// Members' mailboxes.
    pub members: u64,
    /// Vouchers of one member that are ever redeemed. Each leaves a row of about 150 bytes.
    pub vouchers: u64,
    /// One envelope.
    pub envelope_bytes: u64,
    /// All lanes of a member's mailbox, but for the strangers'.
    pub mailbox_bytes: u64,
    /// Passes that one mailbox registers.
    pub passes: u64,
    /// The lane of one pass.
    pub lane_bytes: u64,
    /// Envelopes in the lane of one pass.
    pub lane_envelopes: u64,
    /// Half-sent uploads in one lane. Each holds its full size of the lane's room.
    pub lane_uploads: u64,
    /// How long a half-sent upload is kept after its last chunk.
    pub upload_seconds: u64,
    /// One envelope in the strangers' lane.
    pub stranger_envelope_bytes: u64,
    /// The strangers' lane of one mailbox.
    pub stranger_lane_bytes: u64,
    /// Envelopes in the strangers' lane.
    pub stranger_lane_envelopes: u64,
    /// Reply mailboxes, which anybody can make.
    pub reply_mailboxes: u64,
    /// All lanes of a reply mailbox, but for the strangers'.
    pub reply_mailbox_bytes: u64,
    /// All reply mailboxes together.
    pub reply_pool_bytes: u64,
    /// Connections in all.
    pub connections: u64,
    /// Connections from one IPv4 address or one IPv6 /64. An office shares one.
    pub source_connections: u64,
    /// How long a connection may go without a request.
    pub idle_seconds: u64,
    /// Requests and answers in memory. Past it, each connection gets one request at a time.
    pub buffer_bytes: u64,
    /// Relayed live connections in all.
    pub circuits: u64,
    /// Circuits to one node.
    pub node_circuits: u64,
    /// Circuits from one source.
    pub source_circuits: u64,
    /// How long one circuit lasts. 0 means no limit.
    pub circuit_seconds: u64,
    /// What one circuit carries in each direction. 0 means no limit.
    pub circuit_bytes: u64,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits {
            disk_bytes: 20 * 1024 * MIB,
            retention_seconds: RETENTION,
            members: 1_000_000,
            vouchers: 1024,
            envelope_bytes: MAX_ENVELOPE,
            mailbox_bytes: 1024 * MIB,
            passes: MAX_PASSES as u64,
            lane_bytes: 512 * MIB,
            lane_envelopes: 10_000,
            lane_uploads: 64,
            upload_seconds: 3600,
            stranger_envelope_bytes: MAX_STRANGER_ENVELOPE,
            stranger_lane_bytes: 16 * MIB,
            stranger_lane_envelopes: 200,
            reply_mailboxes: 10_000,
            reply_mailbox_bytes: 16 * MIB,
            reply_pool_bytes: 1024 * MIB,
            connections: 16_384,
            source_connections: 512,
            idle_seconds: 120,
            buffer_bytes: 16 * MIB,
            circuits: 2048,
            node_circuits: 512,
            source_circuits: 256,
            circuit_seconds: 12 * 3600,
            circuit_bytes: 1024 * MIB,
        }
    }
}

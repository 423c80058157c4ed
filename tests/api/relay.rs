//! The public API of `hnode-relay`.

use std::{
    fmt::Debug,
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use hnode_keys::{Address, Identity};
use hnode_protocol::{Hash, Host, MailboxName, SignedCard};
use hnode_relay::{
    Admin, Client, ClientError, Deposit, Join, JoinSecret, Limits, Mailbox, Plan, Refusal,
    Registered, Registration, Server, ServerError, Settings, StoreError, Usage, Waiting, net,
};
use serde::{Serialize, de::DeserializeOwned};
use tokio::io::{AsyncRead, AsyncSeek, AsyncWrite};

use crate::checks::*;

same!(net::Nearby, Vec<(Address, Host)>);
same!(net::Progress<'static>, dyn Fn(u64) + Send + Sync);
same!(Deposit, hnode_protocol::relay::Deposit);
same!(Join, hnode_protocol::relay::Join);
same!(JoinSecret, hnode_protocol::relay::JoinSecret);
same!(Plan, hnode_protocol::relay::Plan);
same!(Refusal, hnode_protocol::relay::Refusal);
same!(Registered, hnode_protocol::relay::Registered);
same!(Waiting, hnode_protocol::relay::Waiting);

implements!(Client: Auto + Clone);
functions! { Client:
    async fn connect(host: &Host, pinned: Option<Address>) -> Result<Client, ClientError>;
    fn key(it: &Client) -> Address;
    fn is_closed(it: &Client) -> bool;
    async fn card(it: &Client, of: Address) -> Result<Option<SignedCard>, ClientError>;
    async fn named(it: &Client, name: MailboxName) -> Result<Option<SignedCard>, ClientError>;
    async fn holds(it: &Client, to: Address, hash: Hash) -> Result<bool, ClientError>;
    async fn deposit(
        it: &Client, deposit: Deposit, body: impl AsyncRead + AsyncSeek + Unpin + Send,
        progress: &net::Progress<'_>,
    ) -> Result<(), ClientError>;
    async fn login(it: Client, me: &Identity) -> Result<Mailbox, ClientError>;
}

exhaustive! { ClientError { Net(net::NetError), Refused(Refusal) }}
implements!(ClientError: Auto + Fault + Clone + From<net::NetError> + From<Refusal>);

implements!(Mailbox: Auto + Clone);
functions! { Mailbox:
    fn key(it: &Mailbox) -> Address;
    fn is_closed(it: &Mailbox) -> bool;
    async fn register(it: &Mailbox, registration: Registration) -> Result<Registered, ClientError>;
    async fn list(it: &Mailbox, wait: Duration) -> Result<Vec<Waiting>, ClientError>;
    async fn fetch(
        it: &Mailbox, waiting: &Waiting, to: impl AsyncWrite + Unpin + Send,
        progress: &net::Progress<'_>,
    ) -> Result<(), ClientError>;
    async fn fetch_from(
        it: &Mailbox, waiting: &Waiting, have: u64, to: impl AsyncWrite + Unpin + Send,
        progress: &net::Progress<'_>,
    ) -> Result<(), ClientError>;
    async fn ack(it: &Mailbox, hashes: &[Hash]) -> Result<(), ClientError>;
    async fn find(it: &Mailbox, text: &str) -> Result<Vec<SignedCard>, ClientError>;
}

literal! { Registration { card: SignedCard, passes: Vec<[u8; 32]>, plan: Plan, listed: bool }}
implements!(Registration: Auto + Debug + Clone);

implements!(Admin: Threads);
functions! { Admin:
    async fn open(data: &Path, settings: &Settings) -> Result<Admin, ServerError>;
    async fn mailboxes(it: &Admin, limit: u64) -> Result<(Vec<Usage>, u64), ServerError>;
    async fn removed(it: &Admin) -> Result<Vec<Address>, ServerError>;
    async fn remove(it: &Admin, address: Address) -> Result<bool, ServerError>;
    async fn admit(it: &Admin, address: Address) -> Result<bool, ServerError>;
    async fn join(it: &Admin, replace: bool) -> Result<Join, ServerError>;
    async fn backup(it: &Admin, to: &Path) -> Result<u64, ServerError>;
    async fn move_to(it: &Admin, url: &str) -> Result<u64, ServerError>;
}

fields! { Limits {
    disk_bytes: u64, retention_seconds: u64, members: u64, envelope_bytes: u64, mailbox_bytes: u64,
    passes: u64, lane_bytes: u64, lane_envelopes: u64, lane_uploads: u64, upload_seconds: u64,
    stranger_envelope_bytes: u64, stranger_lane_bytes: u64, stranger_lane_envelopes: u64,
    reply_mailboxes: u64, reply_mailbox_bytes: u64, reply_pool_bytes: u64, connections: u64,
    source_connections: u64, idle_seconds: u64, buffer_bytes: u64, circuits: u64,
    node_circuits: u64, source_circuits: u64, circuit_seconds: u64, circuit_bytes: u64,
}}
implements!(Limits: Auto + Data + Serde + Copy + Default);

implements!(Server: Threads);
functions! { Server:
    async fn start(data: &Path, settings: &Settings) -> Result<Server, ServerError>;
    fn join(it: &Server) -> &Join;
    fn local(it: &Server) -> Host;
    fn websocket(it: &Server) -> Option<Host>;
    fn metrics(it: &Server) -> Option<Host>;
    async fn stop(it: Server);
}

variants! { ServerError {
    File { path: PathBuf, source: io::Error }, InUse(PathBuf), BadKey(PathBuf), NoRelay(PathBuf),
    NeedsUrl, NotEmpty(PathBuf), Net(net::NetError), Store(StoreError),
}}
implements!(ServerError: Threads + Fault + From<net::NetError> + From<StoreError>);

fields! { Settings {
    listen: Option<Host>, public: Option<Host>, open: bool, key: Option<PathBuf>,
    websocket: Option<Host>, metrics: Option<Host>, store: Option<String>, internal: Option<Host>,
    limits: Limits,
}}
implements!(Settings: Auto + Serde + Clone + Default);
const _: &str = Settings::FILE;

exhaustive! { StoreError {
    Full, Damaged(String), Newer(i64), Url(String), NotEmpty, Unavailable(String),
}}
implements! {
    StoreError: Auto + Fault + Clone + PartialEq + Eq + From<tokio_postgres::Error>
        + From<rusqlite::Error>
}

fields! { Usage {
    address: Address, name: String, mailbox: Option<MailboxName>, member: bool, renewed: u64,
    passes: u64, envelopes: u64, bytes: u64,
}}
implements!(Usage: Auto + Data);

implements!(net::Circuit: Auto + Clone);
functions! { net::Circuit:
    fn relayed(it: &net::Circuit) -> net::Connection;
    async fn direct(it: &net::Circuit, wait: Duration) -> Option<net::Connection>;
}

implements!(net::Reservation: Auto);
functions! { net::Reservation:
    async fn state(it: &mut net::Reservation) -> Result<(), net::NetError>;
    async fn accept(it: &mut net::Reservation) -> Option<net::Incoming>;
}

literal! { net::Binding { caller: Address, callee: Address }}
implements!(net::Binding: Auto + Data + Copy + Serialize);

implements!(net::Connection: Auto + Clone + Debug);
functions! { net::Connection:
    fn remote(it: &net::Connection) -> Address;
    fn binding(it: &net::Connection) -> net::Binding;
    async fn open(it: &net::Connection, protocol: &'static str) -> Result<net::Wire, net::NetError>;
    async fn closed(it: &net::Connection);
    fn is_closed(it: &net::Connection) -> bool;
}

literal! { net::Incoming {
    protocol: &'static str, wire: net::Wire, binding: net::Binding, connection: net::Connection,
}}
implements!(net::Incoming: Threads);

implements!(net::Wire: Threads);
functions! { net::Wire:
    local async fn send[T: Serialize](it: &mut net::Wire, message: &T) -> Result<(), net::NetError>;
    async fn send[T: Serialize + Sync](
        it: &mut net::Wire, message: &T,
    ) -> Result<(), net::NetError>;
    local async fn recv[T: DeserializeOwned](
        it: &mut net::Wire, max: usize,
    ) -> Result<T, net::NetError>;
    async fn recv[T: DeserializeOwned + Send](
        it: &mut net::Wire, max: usize,
    ) -> Result<T, net::NetError>;
    local async fn send_body(
        it: &mut net::Wire, from: impl AsyncRead, size: u64, progress: &net::Progress<'_>,
    ) -> Result<(), net::NetError>;
    async fn send_body(
        it: &mut net::Wire, from: impl AsyncRead + Send, size: u64, progress: &net::Progress<'_>,
    ) -> Result<(), net::NetError>;
    local async fn recv_body(
        it: &mut net::Wire, to: impl AsyncWrite, size: u64, progress: &net::Progress<'_>,
    ) -> Result<(), net::NetError>;
    async fn recv_body(
        it: &mut net::Wire, to: impl AsyncWrite + Send, size: u64, progress: &net::Progress<'_>,
    ) -> Result<(), net::NetError>;
    async fn close(it: net::Wire);
}

exhaustive! { net::NetError {
    Unreachable { host: String, reason: String }, WrongKey { expected: Address, found: Address },
    Listen { host: String, reason: String }, Closed, Timeout,
    TooLarge { size: usize, limit: usize }, Malformed, Body(String),
}}
implements!(net::NetError: Auto + Fault + Clone);

implements!(net::Listener: Auto);
functions! { net::Listener:
    fn local(it: &net::Listener) -> Host;
    fn nearby(it: &net::Listener) -> tokio::sync::watch::Receiver<net::Nearby>;
    async fn accept(it: &mut net::Listener) -> Option<net::Incoming>;
}

functions! { net:
    async fn dial_through(
        relay: &Host, pinned: Option<Address>, peer: Address,
    ) -> Result<net::Circuit, net::NetError>;
    fn reserve(
        me: &Identity, relay: &Host, pinned: Address, protocols: &[&'static str],
    ) -> Result<net::Reservation, net::NetError>;
    async fn dial(host: &Host, expect: Option<Address>) -> Result<net::Connection, net::NetError>;
    async fn listen(
        me: &Identity, at: &Host, protocols: &[&'static str],
    ) -> Result<net::Listener, net::NetError>;
    async fn listen_with(
        me: &Identity, at: &Host, protocols: &[&'static str], lan: bool,
    ) -> Result<net::Listener, net::NetError>;
}

//! Tests through real sockets and a real store.

mod cluster;
mod conformance;
mod limits;
mod migrations;
mod net;
mod operating;
mod pressure;
mod reach;
mod vouchers;

use std::io::Cursor;
use std::time::Duration;

use hnode_keys::{Identity, Pass, SealingKey};
use hnode_protocol::{Card, Hash, SignedCard};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{
    Admin, Client, ClientError, Deposit, Limits, Mailbox, Plan, Refusal, Registered, Registration,
    Server, Settings, Waiting, now,
};

/// Long enough for a loaded machine. No test that passes waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

struct Relay {
    server: Server,
    settings: Settings,
    folder: TempDir,
}

impl Relay {
    async fn start() -> Relay {
        Relay::with(|_| {}).await
    }

    async fn with(adjust: impl FnOnce(&mut Limits)) -> Relay {
        let mut settings = Settings { store: postgres().await, ..loopback() };
        adjust(&mut settings.limits);
        Relay::on(tempfile::tempdir().unwrap(), settings).await
    }

    async fn on(folder: TempDir, settings: Settings) -> Relay {
        Relay { server: Server::start(folder.path(), &settings).await.unwrap(), settings, folder }
    }

    async fn restart(self) -> Relay {
        self.server.stop().await;
        Relay::on(self.folder, self.settings).await
    }

    async fn client(&self) -> Client {
        Client::connect(&self.server.local(), Some(self.server.join().key)).await.unwrap()
    }

    async fn login(&self, me: &Identity) -> Mailbox {
        self.client().await.login(me).await.unwrap()
    }

    async fn admin(&self) -> Admin {
        Admin::open(self.folder.path(), &self.settings).await.unwrap()
    }

    /// The status and the body of a page on the metrics port.
    async fn get(&self, path: &str) -> (u16, String) {
        let host = self.server.metrics().unwrap().to_string();
        let mut socket = tokio::net::TcpStream::connect(host).await.unwrap();
        socket.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await.unwrap();
        let mut page = String::new();
        socket.read_to_string(&mut page).await.unwrap();
        (page[9..12].parse().unwrap(), page.split_once("\r\n\r\n").unwrap().1.to_owned())
    }

    async fn metric(&self, name: &str) -> u64 {
        let (page, name) = (self.get("/metrics").await.1, format!("hnode_relay_{name} "));
        page.lines().find_map(|line| line.strip_prefix(&name)).map_or(0, |n| n.parse().unwrap())
    }

    fn full(&self) -> Plan {
        Plan::Full { join: Some(self.server.join().secret.clone()) }
    }

    /// A new member, who has registered the passes 1 to 3.
    async fn member(&self) -> (Identity, Mailbox) {
        let me = Identity::generate();
        let mailbox = self.login(&me).await;
        register(&mailbox, &me, self.full()).await.unwrap();
        (me, mailbox)
    }
}

fn loopback() -> Settings {
    let any = || "127.0.0.1:0".parse().ok();
    Settings { listen: any(), metrics: any(), ..Settings::default() }
}

/// An empty store, if `HNODE_TEST_POSTGRES` names a database. The URL must have a query.
async fn postgres() -> Option<String> {
    let url = std::env::var("HNODE_TEST_POSTGRES").ok()?;
    let schema = format!("test_{}", hex::encode(hnode_keys::random::<8>()));
    let (client, _) = crate::store::Target::parse(&url).unwrap().connect().await.unwrap();
    client.batch_execute(&format!("CREATE SCHEMA {schema}")).await.unwrap();
    Some(format!("{url}&options=-csearch_path%3D{schema}"))
}

fn card(me: &Identity, name: &str, sequence: u64) -> SignedCard {
    let sealing = SealingKey::from_seed(&[7; 32]).public().unwrap();
    let (address, name) = (me.address(), name.to_owned());
    Card { address, sequence, name, relays: vec![], sealing, proofs: vec![] }.sign(me).unwrap()
}

fn pass(number: u8) -> Pass {
    hnode_protocol::decode(&[number; 32]).unwrap()
}

async fn register(mailbox: &Mailbox, me: &Identity, plan: Plan) -> Result<Registered, Refusal> {
    let passes = (1..=3).map(|number| pass(number).hash()).collect();
    refusal(
        mailbox.register(Registration { card: card(me, "", 1), passes, plan, listed: false }).await,
    )
}

/// Fails the test on any error but a refusal.
#[track_caller]
fn refusal<T>(outcome: Result<T, ClientError>) -> Result<T, Refusal> {
    outcome.map_err(|error| match error {
        ClientError::Refused(refusal) => refusal,
        ClientError::Net(error) => panic!("{error}"),
    })
}

/// Bytes that differ for each seed.
fn body(seed: u64, size: u64) -> Vec<u8> {
    let mut bytes = vec![0; size as usize];
    blake3::Hasher::new().update(&seed.to_le_bytes()).finalize_xof().fill(&mut bytes);
    bytes
}

fn slip(to: &Identity, lane: u8, body: &[u8]) -> Deposit {
    let (hash, size) = (Hash::of(body), body.len() as u64);
    Deposit { to: to.address(), pass: pass(lane), hash, size, expires: now() + 3600 }
}

async fn put(client: &Client, to: &Identity, lane: u8, body: &[u8]) -> Result<(), Refusal> {
    refusal(client.deposit(slip(to, lane, body), Cursor::new(body), &|_| {}).await)
}

async fn list(mailbox: &Mailbox) -> Vec<Waiting> {
    mailbox.list(Duration::ZERO).await.unwrap()
}

async fn contents(mailbox: &Mailbox) -> Vec<Vec<u8>> {
    let mut bodies = Vec::new();
    for waiting in list(mailbox).await {
        let mut bytes = Vec::new();
        mailbox.fetch(&waiting, &mut bytes, &|_| {}).await.unwrap();
        bodies.push(bytes);
    }
    bodies
}

async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let poll = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(PATIENCE, poll).await.expect("it never came true");
}

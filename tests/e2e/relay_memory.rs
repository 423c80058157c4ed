//! A relay under load, measured through `/proc`.

use std::{fs, io::Cursor, net::TcpStream};

use futures::{StreamExt, stream};
use hnode_keys::{Address, Identity};
use hnode_protocol::{Hash, relay::PROTOCOL};
use hnode_relay::{Client, ClientError, Deposit, Refusal, net};

use crate::harness::{Peer, Relay, World, eventually};

/// The most memory that the relay has had at once, in KiB.
fn peak(relay: &Relay) -> u64 {
    let status =
        fs::read_to_string(format!("/proc/{}/status", relay.process.as_ref().unwrap().child.id()))
            .unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}

/// Deposits `body` as `from` would, or as a stranger.
async fn deposit(
    client: &Client,
    from: &Identity,
    to: Address,
    body: &[u8],
) -> Result<(), ClientError> {
    let (pass, hash, size) = (from.pass_to(to, client.key()), Hash::of(body), body.len() as u64);
    client
        .deposit(Deposit { to, pass, hash, size, expires: u64::MAX }, Cursor::new(body), &|_| {})
        .await
}

#[tokio::test]
async fn an_envelope_larger_than_the_relays_memory_passes() {
    let world = World::new();
    let mut relay = world.relay("relay", &[]);
    fs::write(
        relay.data.join("relay.toml"),
        "[limits]\nstranger_envelope_bytes = 99_000_000\nstranger_lane_bytes = 99_000_000",
    )
    .unwrap();
    relay.start();
    let (to, before) = (world.member("b", &relay).address.parse().unwrap(), peak(&relay));
    let client = Client::connect(&relay.host.parse().unwrap(), None).await.unwrap();
    deposit(&client, &Identity::generate(), to, &vec![7; 48 << 20]).await.unwrap();
    assert!(peak(&relay) - before < 24 << 10, "{before} KiB became {}", peak(&relay));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_contact_gets_through_a_flood_and_a_thousand_stalled_connections() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let most = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most }).unwrap();
    let (mut relay, a, b) = World::new().pair();
    // All of them come from one address here.
    fs::write(
        relay.data.join("relay.toml"),
        "limits.source_connections = 2000\nlimits.idle_seconds = 600",
    )
    .unwrap();
    relay.start();
    let (host, to, before) =
        (relay.host.parse().unwrap(), b.address.parse().unwrap(), peak(&relay));

    // Each claims a frame of 64 KiB, sends half of it and falls silent.
    let half = [&[0, 1, 0, 0][..], &[1; 32 << 10]].concat();
    let stall = async |_| {
        let mut wire = net::dial(&host, None).await.unwrap().open(PROTOCOL).await.unwrap();
        wire.send_body(&half[..], half.len() as u64, &|_| {}).await.unwrap();
        wire
    };
    let stalled: Vec<_> = stream::iter(0..1000).map(stall).buffer_unordered(16).collect().await;
    let silent: Vec<_> = (0..100).map(|_| TcpStream::connect(&relay.host).unwrap()).collect();

    let (client, stranger) = (Client::connect(&host, None).await.unwrap(), Identity::generate());
    let junk = async |n: u64| deposit(&client, &stranger, to, &n.to_le_bytes().repeat(500)).await;
    let mut flood = stream::iter(0..).map(junk).buffer_unordered(64);
    while !matches!(flood.next().await, Some(Err(ClientError::Refused(Refusal::LaneFull { .. })))) {
    }
    let contact = tokio::task::spawn_blocking(move || {
        let id = a.send("b", "Through the flood");
        assert_eq!(Peer::inbox(&b), ["Through the flood"]);
        eventually("the receipt", || (a.delivery(&id) == "delivered").then_some(()));
    });
    tokio::select! { done = contact => done.unwrap(), () = flood.for_each(async |_| ()) => {} }

    let pid = relay.process.as_ref().unwrap().child.id();
    assert!(fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count() > stalled.len());
    // The manual allows 640 KiB for each; these have sent far less than they could.
    assert!(
        peak(&relay) - before < (16 << 10) + 1000 * 200,
        "{before} KiB became {}",
        peak(&relay)
    );
    drop(silent);
}

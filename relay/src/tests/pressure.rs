//! The bounds on connections, streams and circuits, and clients that do not behave.

use hnode_keys::Purpose;
use hnode_protocol::encode;
use hnode_protocol::relay::{Bound, CHUNK, MAX_FRAME, PROTOCOL, Reply, Request};

use super::reach::{assert_echoes, echo_behind};
use super::*;
use crate::net::{Connection, Wire, dial, dial_through};

type Frame = (u64, Result<Reply, Refusal>);

async fn raw(relay: &Relay) -> (Connection, Wire) {
    let connection = dial(&relay.server.local(), None).await.unwrap();
    let wire = connection.open(PROTOCOL).await.unwrap();
    (connection, wire)
}

async fn ask(wire: &mut Wire, request: Request) -> Result<Reply, Refusal> {
    wire.send(&(1_u64, request)).await.unwrap();
    wire.recv::<Frame>(MAX_FRAME).await.unwrap().1
}

async fn login_request(connection: &Connection, wire: &mut Wire, me: &Identity) -> Request {
    let Ok(Reply::Nonce(nonce)) = ask(wire, Request::Challenge).await else { panic!("no nonce") };
    let signed = encode(&(nonce, connection.binding()));
    Request::Login(me.address(), me.sign(Purpose::RelayLogin, &signed))
}

#[tokio::test]
async fn a_login_is_worthless_on_another_connection() {
    let relay = Relay::start().await;
    let (bob, _) = relay.member().await;
    let ((first, mut wire), (_, mut other)) = (raw(&relay).await, raw(&relay).await);
    let login = login_request(&first, &mut wire, &bob).await;
    assert_eq!(ask(&mut wire, login.clone()).await, Ok(Reply::Done));
    // Passed on: signed over the other stream's own nonce, but for the first connection.
    for login in [login, login_request(&first, &mut other, &bob).await] {
        assert_eq!(ask(&mut other, login).await, Err(Refusal::NotLoggedIn));
        assert_eq!(ask(&mut other, Request::List(0)).await, Err(Refusal::NotLoggedIn));
    }
}

#[tokio::test]
async fn a_connection_past_a_limit_is_told_which_and_gets_in_later() {
    for (limits, bound) in [((2, 9), Bound::Connections), ((9, 2), Bound::Source)] {
        let relay = Relay::with(|it| (it.connections, it.source_connections) = limits).await;
        let held = (relay.client().await, relay.client().await);
        let probe = async || refusal(relay.client().await.call(Request::Challenge).await);
        assert_eq!(probe().await, Err(bound.into()));
        held.1.call(Request::Challenge).await.unwrap();
        drop(held);
        eventually(async || relay.metric("connections").await == 0).await;
        probe().await.unwrap();
    }
}

#[tokio::test]
async fn a_second_stream_a_long_frame_and_nonsense_are_refused_by_name() {
    let relay = Relay::start().await;
    let (connection, mut wire) = raw(&relay).await;
    ask(&mut wire, Request::Challenge).await.unwrap();
    let mut second = connection.open(PROTOCOL).await.unwrap();
    assert_eq!(second.recv::<Frame>(99).await.unwrap(), (0, Err(Bound::Streams.into())));
    for bytes in
        [&(MAX_FRAME as u32 + 1).to_be_bytes()[..], &[0, 0, 0, 2, 1, 99], &[0, 0, 0, 3, 1, 6, 0]]
    {
        let (_, mut wire) = raw(&relay).await;
        wire.send_body(bytes, bytes.len() as u64, &|_| {}).await.unwrap();
        assert_eq!(wire.recv::<Frame>(99).await.unwrap(), (0, Err(Refusal::Malformed)));
    }
}

#[tokio::test]
async fn a_stream_that_stalls_within_a_frame_is_closed() {
    let relay = Relay::with(|limits| limits.idle_seconds = 1).await;
    let (_, mut wire) = raw(&relay).await;
    wire.send_body(&[0, 0, 1, 0, 1][..], 5, &|_| {}).await.unwrap();
    assert!(tokio::time::timeout(PATIENCE, wire.recv::<Frame>(99)).await.unwrap().is_err());
}

#[tokio::test]
async fn readers_that_never_read_hold_a_bounded_buffer_and_stop_nobody() {
    const BUFFER: u64 = 1 << 20;
    let relay = Relay::with(|limits| limits.buffer_bytes = BUFFER).await;
    let ((bob, mailbox), client, bait) =
        (relay.member().await, relay.client().await, body(1, CHUNK));
    put(&client, &bob, 1, &bait).await.unwrap();
    let mut hoarders = Vec::new();
    for _ in 0..8 {
        let (connection, mut wire) = raw(&relay).await;
        let login = login_request(&connection, &mut wire, &bob).await;
        ask(&mut wire, login).await.unwrap();
        for id in 1..500_u64 {
            wire.send(&(id, Request::Fetch(Hash::of(&bait), 0))).await.unwrap();
        }
        hoarders.push(wire);
    }
    eventually(async || relay.metric("buffer_bytes").await >= 8 * CHUNK).await;
    put(&client, &bob, 2, &body(2, 5 * CHUNK)).await.unwrap();
    assert!(contents(&mailbox).await == [bait, body(2, 5 * CHUNK)]);
    assert!(relay.metric("buffer_bytes").await <= BUFFER + 10 * CHUNK);
    drop(hoarders);
    eventually(async || relay.metric("buffer_bytes").await == 0).await;
}

#[tokio::test]
async fn circuits_are_bounded_in_number_and_in_bytes() {
    for limits in [(1, 9, 9), (9, 1, 9), (9, 9, 1)] {
        let relay = Relay::with(|it| {
            (it.circuits, it.node_circuits, it.source_circuits) = limits;
            it.circuit_bytes = 100_000;
        })
        .await;
        let (peer, host) = (echo_behind(&relay).await.address(), relay.server.local());
        let first = dial_through(&host, None, peer).await.unwrap().relayed();
        assert_echoes(&first, 60_000).await;
        assert!(dial_through(&host, None, peer).await.is_err());

        // An unknown protocol's bytes cross the circuit like any others.
        while let Ok(mut wire) = first.open("/none").await {
            let _ = wire.send(&vec![0_u8; 60_000]).await;
            let _ = wire.recv::<u8>(1).await;
        }
        eventually(async || relay.metric("circuits").await == 0).await;
        assert_echoes(&dial_through(&host, None, peer).await.unwrap().relayed(), 1).await;
    }
}

//! Both ends of a circuit, against our own relay.

use futures::future::join_all;
use hnode_keys::Identity;
use tokio::time::{Duration, sleep, timeout};

use super::{PATIENCE, Relay};
use crate::net::{self, Connection, NetError};

const ECHO: &str = "/echo";

pub(super) async fn echo_behind(relay: &Relay) -> Identity {
    let (me, _) = relay.member().await;
    let (host, key) = (relay.server.local(), relay.server.join().key);
    let mut reservation = net::reserve(&me, &host, key, &[ECHO]).unwrap();
    reservation.state().await.unwrap();
    tokio::spawn(async move {
        while let Some(mut incoming) = reservation.accept().await {
            tokio::spawn(async move {
                let bytes: Vec<u8> = incoming.wire.recv(1 << 20).await.unwrap();
                incoming.wire.send(&bytes).await.unwrap();
                incoming.wire.close().await;
            });
        }
    });
    me
}

pub(super) async fn assert_echoes(connection: &Connection, size: usize) {
    let mut wire = connection.open(ECHO).await.unwrap();
    wire.send(&vec![7u8; size]).await.unwrap();
    assert!(wire.recv::<Vec<u8>>(1 << 20).await.unwrap() == vec![7; size]);
}

#[tokio::test]
async fn a_circuit_carries_a_call_and_then_goes_direct() {
    let relay = Relay::start().await;
    let peer = echo_behind(&relay).await.address();
    let circuit = net::dial_through(&relay.server.local(), None, peer).await.unwrap();
    assert_echoes(&circuit.relayed(), 300_000).await;
    let direct = circuit.direct(PATIENCE).await.unwrap();
    relay.server.stop().await;
    assert_eq!(direct.remote(), peer);
    assert_echoes(&direct, 300_000).await;
}

#[tokio::test]
async fn a_burst_of_circuits_loses_none() {
    let relay = Relay::start().await;
    let (peer, host) = (echo_behind(&relay).await.address(), relay.server.local());
    join_all((0..30).map(async |_| {
        assert_echoes(&net::dial_through(&host, None, peer).await.unwrap().relayed(), 1).await;
    }))
    .await;
}

#[tokio::test]
async fn a_reservation_comes_back_after_the_relay_restarts() {
    let mut relay = Relay::start().await;
    let (peer, host) = (echo_behind(&relay).await.address(), relay.server.local());
    relay.settings.listen = Some(host.clone());
    let _relay = relay.restart().await;
    let reached = async {
        loop {
            match net::dial_through(&host, None, peer).await {
                Ok(circuit) => break circuit,
                Err(_) => sleep(Duration::from_millis(100)).await,
            }
        }
    };
    assert_echoes(&timeout(PATIENCE, reached).await.unwrap().relayed(), 1).await;
}

#[tokio::test]
async fn an_absent_node_a_wrong_relay_and_a_non_member_fail() {
    let relay = Relay::start().await;
    let (host, nobody) = (relay.server.local(), Identity::generate());
    let absent = net::dial_through(&host, None, nobody.address()).await;
    assert!(matches!(absent, Err(NetError::Unreachable { .. })));
    let wrong = net::dial_through(&host, Some(nobody.address()), nobody.address()).await;
    assert!(matches!(wrong, Err(NetError::WrongKey { .. })));
    let mut refused = net::reserve(&nobody, &host, relay.server.join().key, &[]).unwrap();
    assert!(refused.state().await.is_err());
}

//! Several relays on one PostgreSQL. `tests/interop/run test_relay_store.py` starts one, and runs
//! these.

use futures::future::join_all;
use hnode_protocol::relay::CHUNK;

use super::reach::{assert_echoes, echo_behind};
use super::*;
use crate::net::dial_through;

/// Relays that start at the same moment, on an empty database and with no key yet.
async fn cluster(size: usize, limits: Limits) -> (Vec<Relay>, TempDir) {
    let keys = tempfile::tempdir().unwrap();
    let store = Some(postgres().await.expect("HNODE_TEST_POSTGRES names no database"));
    let key = Some(keys.path().join("key"));
    let settings = Settings { store, key, limits, ..loopback() };
    (
        join_all((0..size).map(|_| Relay::on(tempfile::tempdir().unwrap(), settings.clone())))
            .await,
        keys,
    )
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn relays_that_start_at_once_share_one_quota_and_one_join_string() {
    let (relays, _keys) = cluster(3, Limits { lane_envelopes: 100, ..Limits::default() }).await;
    let last = relays.last().unwrap();
    let ((ann, anns), (bob, bobs)) = (relays[0].member().await, last.member().await);
    let clients = join_all(relays.iter().map(Relay::client)).await;
    let deposits = (0..600).map(async |n: usize| {
        let to = if (n / 2).is_multiple_of(2) { &ann } else { &bob };
        put(&clients[n % clients.len()], to, 1, &body(n as u64 / 2, 100)).await
    });
    assert_eq!(join_all(deposits).await.iter().flatten().count(), 400);
    assert_eq!((list(&anns).await.len(), list(&bobs).await.len()), (100, 100));

    relays[0].admin().await.join(true).await.unwrap();
    let late = Identity::generate();
    let refused = register(&last.login(&late).await, &late, last.full()).await;
    assert_eq!(refused, Err(Refusal::JoinWrong));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn an_arrival_at_one_relay_wakes_those_who_wait_at_another() {
    let (relays, _keys) = cluster(2, Limits::default()).await;
    let ((bob, _), client) = (relays[0].member().await, relays.last().unwrap().client().await);
    for size in [10, 2 * CHUNK] {
        // A relay that has just begun to listen closes every watch, which proves nothing.
        let mut seeds = 0..;
        eventually(async || {
            let mut woken = relays[0].server.store().arrivals().watch(*bob.address().as_bytes());
            put(&client, &bob, 1, &body(seeds.next().unwrap(), size)).await.unwrap();
            woken.changed().await.is_ok()
        })
        .await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_live_call_reaches_a_node_at_another_relay() {
    let (mut relays, _keys) = cluster(2, Limits::default()).await;
    let (peer, host) =
        (echo_behind(relays.last().unwrap()).await.address(), relays[0].server.local());
    assert_echoes(&dial_through(&host, None, peer).await.unwrap().relayed(), 900_000).await;
    relays.pop().unwrap().server.stop().await;
    assert!(dial_through(&host, None, peer).await.is_err());
}

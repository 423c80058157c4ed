//! Several relays on one PostgreSQL. `tests/interop` starts one and runs these.

use futures::future::join_all;
use hnode_protocol::relay::CHUNK;

use super::reach::{assert_echoes, echo_behind};
use super::*;
use crate::net::dial_through;
use crate::{ServerError, StoreError};

/// Relays that start at the same moment, on an empty database and with no key yet.
async fn cluster(size: usize, limits: Limits) -> (Vec<Relay>, TempDir) {
    let keys = tempfile::tempdir().unwrap();
    let (store, key) = (Some(postgres().await.unwrap()), Some(keys.path().join("key")));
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
    let (relays, _keys) = cluster(4, Limits { lane_envelopes: 100, ..Limits::default() }).await;
    let ((ann, anns), (bob, bobs)) = (relays[0].member().await, relays[1].member().await);
    let clients = join_all(relays.iter().map(Relay::client)).await;
    let deposits = (0..600).map(async |n: usize| {
        let to = if (n / 2).is_multiple_of(2) { &ann } else { &bob };
        put(&clients[n % 3], to, 1, &body(n as u64 / 2, 100)).await
    });
    assert_eq!(join_all(deposits).await.iter().flatten().count(), 400);
    assert_eq!((list(&anns).await.len(), list(&bobs).await.len()), (100, 100));

    relays[0].admin().await.join(true).await.unwrap();
    let late = Identity::generate();
    let refused = register(&relays[3].login(&late).await, &late, relays[3].full()).await;
    assert_eq!(refused, Err(Refusal::JoinWrong));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn an_arrival_at_one_relay_wakes_those_who_wait_at_another() {
    let (relays, _keys) = cluster(2, Limits::default()).await;
    let ((bob, _), client) = (relays[0].member().await, relays[1].client().await);
    for (seed, size) in [(1, 10), (2, 10), (3, 2 * CHUNK)] {
        let mut woken = relays[0].server.store().arrivals().watch(*bob.address().as_bytes());
        put(&client, &bob, 1, &body(seed, size)).await.unwrap();
        let _ = tokio::time::timeout(PATIENCE, woken.changed()).await.unwrap();
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_live_call_reaches_a_node_at_another_relay() {
    let (mut relays, _keys) = cluster(2, Limits::default()).await;
    let (peer, host) = (echo_behind(&relays[1]).await.address(), relays[0].server.local());
    assert_echoes(&dial_through(&host, None, peer).await.unwrap().relayed(), 900_000).await;
    relays.pop().unwrap().server.stop().await;
    assert!(dial_through(&host, None, peer).await.is_err());
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_stopped_relay_moves_from_sqlite_once() {
    let relay = Relay::on(tempfile::tempdir().unwrap(), loopback()).await;
    let ((bob, _), client) = (relay.member().await, relay.client().await);
    let bodies = [5, 32 * CHUNK, 40 * CHUNK + 1].map(|size| body(size, size));
    for body in &bodies {
        put(&client, &bob, 1, body).await.unwrap();
    }
    let (admin, url) = (relay.admin().await, postgres().await.unwrap());
    assert!(matches!(admin.move_to(&url).await, Err(ServerError::InUse(_))));
    relay.server.stop().await;
    assert_eq!(admin.move_to(&url).await.unwrap(), 1);
    assert!(matches!(admin.move_to(&url).await, Err(ServerError::Store(StoreError::NotEmpty))));

    let relay = Relay::on(relay.folder, Settings { store: Some(url), ..loopback() }).await;
    assert!(contents(&relay.login(&bob).await).await == bodies);
    assert!(matches!(
        Admin::open(relay.folder.path(), &loopback()).await,
        Err(ServerError::NeedsUrl)
    ));
}

//! Limits at their value and just past it, on every store. `conformance` has those of lanes and
//! members, and `pressure` those of connections and circuits.

use futures::future::join_all;
use hnode_protocol::limits::MIB;
use hnode_protocol::relay::{
    Bound, Bytes, CHUNK, MAX_FOUND, MAX_FRAME, MAX_LISTED, MAX_PASSES, Reply, Request,
};

use super::reach::{assert_echoes, echo_behind};
use super::*;
use crate::net::dial_through;

const LANE_FULL: Result<(), Refusal> = Err(Refusal::LaneFull { retry_after: 60 });

/// Begins an upload, which takes all its room before any byte is sent.
async fn begin(client: &Client, to: &Identity, lane: u8, size: u64) -> Result<(), Refusal> {
    let deposit = Deposit { size, ..slip(to, lane, &hnode_keys::random::<16>()) };
    refusal(client.call(Request::Deposit(deposit, Bytes::default())).await).map(drop)
}

#[tokio::test]
async fn the_default_sizes_hold_to_the_byte() {
    let relay = Relay::start().await;
    let ((bob, _), client) = (relay.member().await, relay.client().await);
    let (stranger, small) = (9, 4 * CHUNK);
    for (lane, limit, count) in [(stranger, 4 * MIB, 4), (1, 256 * MIB, 2), (2, 256 * MIB, 2)] {
        let size = limit + 1;
        assert_eq!(begin(&client, &bob, lane, size).await, Err(Refusal::TooLarge { size, limit }));
        for _ in 0..count {
            begin(&client, &bob, lane, limit).await.unwrap();
        }
        assert_eq!(put(&client, &bob, lane, b"1").await, LANE_FULL);
    }
    // The mailbox is full, and leaves a third contact only what every lane is sure of.
    begin(&client, &bob, 3, small).await.unwrap();
    assert_eq!(put(&client, &bob, 3, b"1").await, LANE_FULL);
}

#[tokio::test]
async fn the_default_counts_hold() {
    let relay = Relay::start().await;
    let ((bob, mailbox), client) = (relay.member().await, relay.client().await);
    let uploads = join_all((0..=64).map(|_| begin(&client, &bob, 1, CHUNK + 1))).await;
    let junk = join_all((0..=200).map(async |seed| put(&client, &bob, 9, &body(seed, 9)).await));
    for (mut outcomes, past) in [(uploads, Err(Bound::Uploads.into())), (junk.await, LANE_FULL)] {
        outcomes.retain(Result::is_err);
        assert_eq!(outcomes, [past]);
    }
    let too_many = Err(Refusal::TooManyPasses { limit: MAX_PASSES as u32 });
    for (count, outcome) in [(MAX_PASSES, Ok(())), (MAX_PASSES + 1, too_many)] {
        let passes = (0..count).map(|number| Hash::of(&number.to_le_bytes()).0).collect();
        let card = Bytes(card(&bob, "", 1).as_bytes().to_vec());
        let request = Request::Register { card, passes, plan: Plan::Reply, listed: false };
        assert_eq!(refusal(mailbox.0.call(request).await).map(drop), outcome);
    }
}

#[tokio::test]
async fn the_disk_and_the_reply_pool_count_256_bytes_more_for_each_envelope() {
    let relay = Relay::with(|it| (it.reply_pool_bytes, it.disk_bytes) = (1256, 3512)).await;
    let ((bob, _), ann, client) =
        (relay.member().await, Identity::generate(), relay.client().await);
    register(&relay.login(&ann).await, &ann, Plan::Reply).await.unwrap();
    assert_eq!(put(&client, &ann, 1, &body(1, 1001)).await, Err(Bound::ReplyPool.into()));
    put(&client, &ann, 1, &body(1, 1000)).await.unwrap();
    let full = Err(Refusal::DiskFull { retry_after: 30 });
    assert_eq!(put(&client, &bob, 1, &body(1, 2001)).await, full);
    // A recount that overlaps a deposit counts it twice until the next.
    eventually(async || put(&client, &bob, 1, &body(1, 2000)).await.is_ok()).await;
}

#[tokio::test]
async fn an_upload_and_an_envelope_are_kept_for_their_time() {
    let relay = Relay::with(|it| (it.upload_seconds, it.retention_seconds) = (1000, 2000)).await;
    let ((bob, _), client, before) = (relay.member().await, relay.client().await, now());
    begin(&client, &bob, 1, CHUNK + 1).await.unwrap();
    put(&client, &bob, 1, b"wants an hour").await.unwrap();
    let (after, store) = (now(), relay.server.store());
    for seconds in [1000, 2000] {
        assert!(!store.expire(before + seconds - 1).await.unwrap());
        assert!(store.expire(after + seconds).await.unwrap());
    }
}

#[tokio::test]
async fn a_listing_an_acknowledgement_and_a_search_are_bounded() {
    let relay = Relay::start().await;
    let ((bob, mailbox), client) = (relay.member().await, relay.client().await);
    let bodies: Vec<_> = (0..=MAX_LISTED as u64).map(|seed| body(seed, 9)).collect();
    join_all(bodies.iter().map(async |body| put(&client, &bob, 1, body).await.unwrap())).await;
    assert_eq!(list(&mailbox).await.len(), MAX_LISTED);
    let hashes: Vec<_> = bodies.iter().map(|body| Hash::of(body)).collect();
    assert_eq!(
        refusal(mailbox.0.call(Request::Ack(hashes.clone())).await),
        Err(Refusal::Malformed)
    );
    mailbox.0.call(Request::Ack(hashes[1..].to_vec())).await.unwrap();
    assert_eq!(contents(&mailbox).await, bodies[..1]);

    for count in 1..=MAX_FOUND + 1 {
        let me = Identity::generate();
        let (card, plan) = (card(&me, "Sam", 1), relay.full());
        let registration = Registration { card, passes: vec![], plan, listed: true };
        client.clone().login(&me).await.unwrap().register(registration).await.unwrap();
        if count >= MAX_FOUND {
            assert_eq!(mailbox.find("sam").await.unwrap().len(), MAX_FOUND);
        }
    }
}

#[tokio::test]
async fn a_frame_and_the_waiting_listings_of_one_stream_are_bounded() {
    let relay = Relay::start().await;
    let (_, mailbox) = relay.member().await;
    // A relay on PostgreSQL ends every wait once, when it begins to hear of the others' arrivals.
    let list = || mailbox.0.call(Request::List(25));
    let wait = async |_| {
        list().await?;
        list().await
    };
    let mut waits: futures::stream::FuturesUnordered<_> = (0..=256).map(wait).collect();
    let first = futures::StreamExt::next(&mut waits).await.unwrap();
    assert_eq!(refusal(first), Err(Bound::Streams.into()));

    // The id, the tag and the text's length take five bytes.
    let (_, mailbox) = relay.member().await;
    let search = async |frame| refusal(mailbox.0.call(Request::Find("x".repeat(frame - 5))).await);
    assert_eq!(search(MAX_FRAME).await, Ok(Reply::Cards(vec![])));
    assert_eq!(search(MAX_FRAME + 1).await, Err(Refusal::Malformed));
}

#[tokio::test]
async fn a_circuit_ends_at_its_time() {
    let relay = Relay::with(|limits| limits.circuit_seconds = 3).await;
    let (peer, host) = (echo_behind(&relay).await.address(), relay.server.local());
    let circuit = dial_through(&host, None, peer).await.unwrap().relayed();
    assert_echoes(&circuit, 1).await;
    eventually(async || circuit.is_closed() && relay.metric("circuits").await == 0).await;
}

#[tokio::test]
async fn a_circuit_limit_of_zero_is_no_limit() {
    for (seconds, bytes) in [(0, MIB), (3600, 0), (0, 0)] {
        let relay =
            Relay::with(|it| (it.circuit_seconds, it.circuit_bytes) = (seconds, bytes)).await;
        let (peer, host) = (echo_behind(&relay).await.address(), relay.server.local());
        assert_echoes(&dial_through(&host, None, peer).await.unwrap().relayed(), 300_000).await;
    }
}

//! What every store must do.

use std::sync::Mutex;

use futures::future::join_all;
use hnode_protocol::MailboxName;
use hnode_protocol::relay::{Bound, Bytes, CHUNK, JoinSecret, Reply, Request};

use super::*;

const LANE_FULL: Result<(), Refusal> = Err(Refusal::LaneFull { retry_after: 60 });

#[tokio::test]
async fn envelopes_wait_in_order_and_once_until_they_are_acknowledged() {
    let relay = Relay::start().await;
    let (bob, _) = relay.member().await;
    let bodies = [0, 1, CHUNK, CHUNK + 1, 40 * CHUNK].map(|size| body(size, size));
    let client = relay.client().await;
    for body in bodies.iter().chain(&bodies) {
        put(&client, &bob, 1, body).await.unwrap();
    }
    let relay = relay.restart().await;
    let (client, mailbox) = (relay.client().await, relay.login(&bob).await);
    assert!(contents(&mailbox).await == bodies);

    let [kept, taken] = [3, 4].map(|index| Hash::of(&bodies[index]));
    mailbox.ack(&[taken, Hash::of(b"never held")]).await.unwrap();
    assert!(contents(&mailbox).await == bodies[..4]);
    assert!(client.holds(bob.address(), kept).await.unwrap());
    assert!(!client.holds(bob.address(), taken).await.unwrap());
}

#[tokio::test]
async fn concurrent_deposits_are_deduplicated_and_never_pass_a_quota() {
    let relay = Relay::with(|limits| limits.lane_envelopes = 300).await;
    let ((bob, mailbox), client) = (relay.member().await, relay.client().await);
    let bodies: Vec<_> = (0..800).map(|seed| body(seed / 2, 100)).collect();
    let outcomes = join_all(bodies.iter().map(|body| put(&client, &bob, 1, body))).await;
    assert_eq!(outcomes.iter().filter(|outcome| outcome.is_ok()).count(), 600);
    assert_eq!(outcomes.iter().filter(|outcome| **outcome == LANE_FULL).count(), 200);
    assert_eq!(list(&mailbox).await.len(), 300);
}

#[tokio::test]
async fn only_the_owner_reads_or_deletes() {
    let relay = Relay::start().await;
    let ((bob, bobs), (_, eves), client) =
        (relay.member().await, relay.member().await, relay.client().await);
    put(&client, &bob, 1, b"for bob").await.unwrap();
    let waiting = list(&bobs).await[0];
    assert_eq!(list(&eves).await, []);
    assert_eq!(refusal(eves.fetch(&waiting, Vec::new(), &|_| {}).await), Err(Refusal::NotHeld));
    eves.ack(&[waiting.hash]).await.unwrap();
    for request in
        [Request::List(0), Request::Fetch(waiting.hash, 0), Request::Ack(vec![waiting.hash])]
    {
        assert_eq!(refusal(client.call(request).await), Err(Refusal::NotLoggedIn));
    }
    assert_eq!(contents(&bobs).await, [b"for bob"]);
    assert_eq!(register(&eves, &bob, relay.full()).await, Err(Refusal::BadCard));
    assert_eq!(put(&client, &Identity::generate(), 1, b"typo").await, Err(Refusal::NoMailbox));
}

#[tokio::test]
async fn membership_needs_the_join_string_once() {
    let relay = Relay::start().await;
    let me = Identity::generate();
    let mailbox = relay.login(&me).await;
    let (bare, wrong) = (Plan::Full { join: None }, Plan::Full { join: Some(JoinSecret([0; 16])) });
    assert_eq!(register(&mailbox, &me, bare.clone()).await, Err(Refusal::JoinNeeded));
    assert_eq!(register(&mailbox, &me, wrong.clone()).await, Err(Refusal::JoinWrong));
    assert_eq!(refusal(mailbox.list(Duration::ZERO).await), Err(Refusal::NoMailbox));
    assert_eq!(
        register(&mailbox, &me, Plan::Reply).await,
        Ok(Registered { name: None, full: false })
    );
    assert_eq!(register(&mailbox, &me, bare.clone()).await, Err(Refusal::JoinNeeded));

    let name = MailboxName::of(me.address());
    for plan in [relay.full(), bare, wrong, Plan::Reply] {
        assert_eq!(
            register(&mailbox, &me, plan).await,
            Ok(Registered { name: Some(name), full: true })
        );
    }
    assert_eq!(relay.client().await.named(name).await.unwrap(), Some(card(&me, "", 1)));
}

#[tokio::test]
async fn the_newest_card_is_kept_and_members_find_only_the_listed() {
    let relay = Relay::start().await;
    let ((ann, anns), (bob, bobs)) = (relay.member().await, relay.member().await);
    let publish = async |mailbox: &Mailbox, card, listed| {
        let registration = Registration { card, passes: vec![], plan: relay.full(), listed };
        mailbox.register(registration).await.unwrap();
    };
    publish(&anns, card(&ann, "Änne 100%", 5), true).await;
    publish(&bobs, card(&bob, "Änne's friend", 5), false).await;
    publish(&bobs, card(&bob, "older", 4), false).await;
    let client = relay.client().await;
    assert_eq!(client.card(bob.address()).await.unwrap().unwrap().sequence, 5);
    assert_eq!(client.card(Identity::generate().address()).await.unwrap(), None);

    for (text, found) in [(" äNNE", 1), ("0%", 1), ("%0", 0), ("_", 0), ("friend", 0), ("'\0", 0)]
    {
        assert_eq!(bobs.find(text).await.unwrap().len(), found, "{text}");
    }
    let guest = Identity::generate();
    let guests = relay.login(&guest).await;
    register(&guests, &guest, Plan::Reply).await.unwrap();
    assert_eq!(refusal(guests.find("änne").await), Err(Refusal::MembersOnly));
}

#[tokio::test]
async fn each_lane_has_its_own_limits() {
    let relay = Relay::with(|limits| {
        (limits.stranger_envelope_bytes, limits.stranger_lane_bytes) = (100, 250);
        (limits.stranger_lane_envelopes, limits.envelope_bytes) = (4, 10 * CHUNK);
        (limits.lane_bytes, limits.mailbox_bytes) = (11 * CHUNK, 16 * CHUNK);
    })
    .await;
    let ((bob, mailbox), client) = (relay.member().await, relay.client().await);
    let mut seed = 0;
    let mut offer = async |lane, size| {
        seed += 1;
        put(&client, &bob, lane, &body(seed, size)).await
    };
    assert_eq!(offer(10, 101).await, Err(Refusal::TooLarge { size: 101, limit: 100 }));
    let strangers =
        [(100, Ok(())), (100, Ok(())), (51, LANE_FULL), (40, Ok(())), (5, Ok(())), (5, LANE_FULL)];
    for (lane, (size, outcome)) in (10..).zip(strangers) {
        assert_eq!(offer(lane, size).await, outcome, "stranger {lane}");
    }
    let size = 10 * CHUNK + 1;
    assert_eq!(offer(1, size).await, Err(Refusal::TooLarge { size, limit: 10 * CHUNK }));
    assert_eq!(offer(1, 10 * CHUNK).await, Ok(()));
    assert_eq!(offer(1, CHUNK + 1).await, LANE_FULL);
    assert_eq!(offer(1, CHUNK).await, Ok(()));
    assert_eq!(offer(2, 5 * CHUNK + 1).await, LANE_FULL, "the mailbox's limit");
    assert_eq!(offer(2, 5 * CHUNK).await, Ok(()));
    assert_eq!(offer(3, 1000).await, Ok(()), "full lanes do not block another contact");

    mailbox.ack(&[list(&mailbox).await[0].hash]).await.unwrap();
    assert_eq!(offer(10, 100).await, Ok(()));
    let without =
        Registration { card: card(&bob, "", 2), passes: vec![], plan: Plan::Reply, listed: false };
    mailbox.register(without).await.unwrap();
    assert_eq!(offer(3, 5).await, LANE_FULL, "a withdrawn pass is a stranger's");
}

#[tokio::test]
async fn ever_new_passes_do_not_lift_a_mailboxs_limit() {
    let relay = Relay::with(|limits| limits.mailbox_bytes = 4 * CHUNK).await;
    let ((bob, mailbox), client) = (relay.member().await, relay.client().await);
    for lane in 0..=65 {
        let (card, passes) = (card(&bob, "", 2), vec![pass(lane).hash()]);
        mailbox
            .register(Registration { card, passes, plan: Plan::Reply, listed: false })
            .await
            .unwrap();
        let outcome = put(&client, &bob, lane, &body(lane.into(), 4 * CHUNK)).await;
        assert_eq!(outcome, if lane < 65 { Ok(()) } else { LANE_FULL });
    }
}

#[tokio::test]
async fn members_passes_reply_mailboxes_and_disk_are_bounded() {
    let relay = Relay::with(|limits| {
        (limits.members, limits.reply_mailboxes, limits.passes) = (1, 1, 3);
        (limits.reply_mailbox_bytes, limits.reply_pool_bytes, limits.disk_bytes) =
            (3000, 4000, 10_000);
    })
    .await;
    let ((bob, bobs), client) = (relay.member().await, relay.client().await);
    let [ann, eve] = [(); 2].map(|()| Identity::generate());
    let (anns, eves) = (relay.login(&ann).await, relay.login(&eve).await);
    assert_eq!(register(&anns, &ann, relay.full()).await, Err(Bound::Members.into()));
    register(&anns, &ann, Plan::Reply).await.unwrap();
    assert_eq!(register(&eves, &eve, Plan::Reply).await, Err(Bound::ReplyPool.into()));
    let four = Registration {
        card: card(&bob, "", 2),
        passes: vec![[0; 32]; 4],
        plan: Plan::Reply,
        listed: false,
    };
    assert_eq!(refusal(bobs.register(four).await), Err(Refusal::TooManyPasses { limit: 3 }));

    assert_eq!(
        put(&client, &ann, 1, &body(1, 3001)).await,
        Err(Refusal::TooLarge { size: 3001, limit: 3000 })
    );
    put(&client, &ann, 1, &body(1, 3000)).await.unwrap();
    assert_eq!(put(&client, &ann, 2, &body(2, 1000)).await, Err(Bound::ReplyPool.into()));
    put(&client, &bob, 1, &body(3, 5000)).await.unwrap();
    assert_eq!(
        put(&client, &bob, 1, &body(4, 5000)).await,
        Err(Refusal::DiskFull { retry_after: 30 })
    );
    bobs.ack(&[list(&bobs).await[0].hash]).await.unwrap();
    eventually(async || put(&client, &bob, 1, &body(4, 5000)).await.is_ok()).await;
}

#[tokio::test]
async fn a_cut_transfer_resumes_in_both_directions() {
    let relay = Relay::start().await;
    let ((bob, mailbox), client) = (relay.member().await, relay.client().await);
    let whole = body(1, 100 * CHUNK + 7);
    let cut = Cursor::new(&whole[..60 * CHUNK as usize]);
    assert!(client.deposit(slip(&bob, 1, &whole), cut, &|_| {}).await.is_err());
    assert_eq!(list(&mailbox).await, []);
    assert!(!client.holds(bob.address(), Hash::of(&whole)).await.unwrap());

    let relay = relay.restart().await;
    let steps = Mutex::new(Vec::new());
    let note = |bytes| steps.lock().unwrap().push(bytes);
    relay.client().await.deposit(slip(&bob, 1, &whole), Cursor::new(&whole), &note).await.unwrap();
    assert!(steps.lock().unwrap()[0] > 28 * CHUNK, "it began again");

    let mailbox = relay.login(&bob).await;
    let mut received = whole[..1_000_000].to_vec();
    mailbox.fetch_from(&list(&mailbox).await[0], 1_000_000, &mut received, &|_| {}).await.unwrap();
    assert!(received == whole);
}

#[tokio::test]
async fn bytes_must_match_their_hash_and_size() {
    let relay = Relay::start().await;
    let ((bob, mailbox), client) = (relay.member().await, relay.client().await);
    for size in [100, 3 * CHUNK] {
        let (right, wrong) = (body(1, size), body(2, size));
        let outcome = client.deposit(slip(&bob, 1, &right), Cursor::new(&wrong), &|_| {}).await;
        assert_eq!(refusal(outcome), Err(Refusal::Corrupt));
        put(&client, &bob, 1, &right).await.unwrap();
    }
    let begun = slip(&bob, 1, &body(3, CHUNK + 5));
    client.call(Request::Deposit(begun.clone(), Bytes::default())).await.unwrap();
    for (number, size) in [(0, 5), (1, 6), (2, 0), (u32::MAX, 5)] {
        let chunk = Request::Chunk(begun.to, begun.hash, number, Bytes(body(0, size)));
        assert_eq!(refusal(client.call(chunk).await), Err(Refusal::Corrupt));
    }
    let huge = Request::Deposit(
        Deposit { size: u64::MAX, hash: Hash([0; 32]), ..begun },
        Bytes::default(),
    );
    assert!(matches!(refusal(client.call(huge).await), Err(Refusal::TooLarge { .. })));
    assert!(contents(&mailbox).await == [body(1, 100), body(1, 3 * CHUNK)]);
}

#[tokio::test]
async fn expiry_frees_lanes_of_envelopes_and_of_half_sent_uploads() {
    let relay = Relay::with(|limits| (limits.lane_envelopes, limits.lane_uploads) = (2, 1)).await;
    let ((bob, mailbox), client) = (relay.member().await, relay.client().await);
    let stale = Deposit { expires: now() - 1, ..slip(&bob, 1, b"stale") };
    assert_eq!(
        refusal(client.deposit(stale, Cursor::new(b"stale"), &|_| {}).await),
        Err(Refusal::Expired)
    );
    let begin = async |seed| {
        refusal(
            client
                .call(Request::Deposit(slip(&bob, 1, &body(seed, CHUNK + 1)), Bytes::default()))
                .await,
        )
    };
    assert_eq!(begin(1).await, Ok(Reply::Resume(0)));
    assert_eq!(begin(2).await, Err(Bound::Uploads.into()));
    put(&client, &bob, 1, b"one hour").await.unwrap();
    assert_eq!(put(&client, &bob, 1, b"third").await, LANE_FULL);
    let forever = Deposit { expires: u64::MAX, ..slip(&bob, 2, b"forever") };
    client.deposit(forever, Cursor::new(b"forever"), &|_| {}).await.unwrap();
    let guest = Identity::generate();
    register(&relay.login(&guest).await, &guest, Plan::Reply).await.unwrap();

    let store = relay.server.store();
    while store.expire(now() + 3601).await.unwrap() {}
    assert_eq!(contents(&mailbox).await, [b"forever"]);
    assert_eq!(begin(2).await, Ok(Reply::Resume(0)));
    assert!(client.card(guest.address()).await.unwrap().is_some());
    while store.expire(now() + Limits::default().retention_seconds).await.unwrap() {}
    assert_eq!(list(&mailbox).await, []);
    assert!(client.card(guest.address()).await.unwrap().is_none());
}

#[tokio::test]
async fn a_waiting_listing_ends_at_an_arrival_or_at_its_time() {
    let relay = Relay::start().await;
    let ((bob, mailbox), client) = (relay.member().await, relay.client().await);
    assert_eq!(mailbox.list(Duration::from_millis(30)).await.unwrap(), []);
    for size in [10, 2 * CHUNK] {
        let mut woken = relay.server.store().arrivals().watch(*bob.address().as_bytes());
        let (waiting, _) = tokio::join!(mailbox.list(PATIENCE), async {
            list(&mailbox).await;
            put(&client, &bob, 1, &body(1, size)).await.unwrap();
        });
        tokio::time::timeout(PATIENCE, woken.changed()).await.unwrap().unwrap();
        let waiting = waiting.unwrap()[0];
        assert_eq!(waiting.size, size);
        mailbox.ack(&[waiting.hash]).await.unwrap();
    }
}

//! The rules of vouchers, on every store.

use futures::future::join_all;
use hnode_protocol::relay::{Bound, JoinSecret, PROTOCOL};
use hnode_protocol::voucher::{Denial, Reply, Request, Stamp, Voucher};

use super::*;
use crate::store::Redemption;
use crate::voucher::{self, VoucherError};

const NO_JOIN: Plan = Plan::Full { join: None };

impl Relay {
    fn voucher(&self, signer: &Identity) -> Voucher {
        Voucher::sign(signer, self.server.join().key, hnode_keys::random(), now() + 3600)
    }

    async fn call(&self, me: &Identity, request: Request) -> Result<Reply, Denial> {
        let (host, key) = (self.server.local(), self.server.join().key);
        voucher::call(&host, key, me, request).await.map_err(|error| match error {
            VoucherError::Denied(denial) => denial,
            other => panic!("{other}"),
        })
    }

    async fn show(
        &self,
        me: &Identity,
        it: &Voucher,
        stamp: Option<Stamp>,
    ) -> Result<Stamp, Denial> {
        match self.call(me, Request::Redeem(it.clone(), stamp, card(me, "", 1).into())).await? {
            Reply::Redeemed(stamp) => Ok(stamp),
            other => panic!("{other:?}"),
        }
    }

    async fn redeem(&self, me: &Identity, voucher: &Voucher) -> Result<(), Denial> {
        self.show(me, voucher, None).await.map(drop)
    }

    /// A new member, who came by this voucher of `signer`'s.
    async fn guest(&self, signer: &Identity) -> (Identity, Voucher) {
        let (me, voucher) = (Identity::generate(), self.voucher(signer));
        self.redeem(&me, &voucher).await.unwrap();
        (me, voucher)
    }

    async fn evict(&self, me: &Identity, holder: &Identity) -> bool {
        self.call(me, Request::Evict(holder.address())).await.unwrap() == Reply::Evicted(true)
    }

    async fn is_member(&self, me: &Identity) -> Option<bool> {
        self.server.store().is_member(*me.address().as_bytes()).await.unwrap()
    }
}

#[tokio::test]
async fn of_many_who_show_one_voucher_at_once_one_gets_in_and_may_show_it_again() {
    let relay = Relay::start().await;
    let voucher = relay.voucher(&relay.member().await.0);
    let rivals = [(); 8].map(|()| Identity::generate());
    let outcomes = join_all(rivals.iter().map(|me| relay.redeem(me, &voucher))).await;
    assert_eq!(outcomes.iter().filter(|it| **it == Err(Denial::Used)).count(), 7);
    assert_eq!(relay.metric("refusals_total{reason=\"voucher_used\"}").await, 7);
    let relay = relay.restart().await;
    for (me, outcome) in rivals.iter().zip(outcomes) {
        assert_eq!(relay.redeem(me, &voucher).await, outcome);
        let registered = register(&relay.login(me).await, me, NO_JOIN).await;
        assert_eq!(registered.is_ok(), outcome.is_ok());
    }
}

#[tokio::test]
async fn a_voucher_serves_until_its_last_second_and_its_holder_after_that() {
    let relay = Relay::start().await;
    let ((ann, _), bob) = (relay.member().await, Identity::generate());
    let voucher = Voucher::sign(&ann, relay.server.join().key, [0; 8], 1000);
    assert_eq!(relay.redeem(&bob, &voucher).await, Err(Denial::Expired));
    for (now, outcome) in [(1000, Err(Denial::Expired)), (999, Ok(())), (1000, Ok(()))] {
        let shown =
            Redemption { voucher: voucher.clone(), card: card(&bob, "", 1), is_stamped: false };
        assert_eq!(relay.server.store().redeem(shown, now).await.unwrap(), outcome);
    }

    // A relay with the same key and an empty store.
    let stamp = relay.show(&bob, &voucher, None).await.unwrap();
    let key = Some(relay.folder.path().join("relay.key"));
    let settings = Settings { key, store: postgres().await, ..loopback() };
    let wiped = Relay::on(tempfile::tempdir().unwrap(), settings).await;
    assert_eq!(wiped.show(&bob, &voucher, Some(stamp)).await, Err(Denial::Void));
    register(&wiped.login(&ann).await, &ann, wiped.full()).await.unwrap();
    for (me, stamp) in [(&Identity::generate(), stamp), (&bob, [0; 32])] {
        assert_eq!(wiped.show(me, &voucher, Some(stamp)).await, Err(Denial::Expired));
    }
    assert_eq!(wiped.show(&bob, &voucher, Some(stamp)).await, Ok(stamp));
}

#[tokio::test]
async fn a_signer_has_so_many_vouchers_and_no_more() {
    let relay = Relay::with(|limits| limits.vouchers = 3).await;
    let ((ann, _), (zed, _)) = (relay.member().await, relay.member().await);
    let (bob, _) = relay.guest(&ann).await;
    assert!(relay.evict(&ann, &bob).await);
    assert_eq!(relay.call(&ann, Request::Ask).await, Ok(Reply::Done));
    let (relay, ann, capped) = (&relay, &ann, Denial::Capped { limit: 3 });
    let redeem = async |_| relay.redeem(&Identity::generate(), &relay.voucher(ann)).await;
    let refused: Vec<_> =
        join_all((0..3).map(redeem)).await.into_iter().filter_map(Result::err).collect();
    assert_eq!(refused, [capped]);
    assert_eq!(relay.call(ann, Request::Ask).await, Err(capped));
    relay.guest(&zed).await;
}

#[tokio::test]
async fn a_refusal_spends_no_voucher() {
    let relay = Relay::with(|limits| limits.members = 2).await;
    let ((ann, _), eve) = (relay.member().await, Identity::generate());
    let voucher = relay.voucher(&ann);
    let anothers = Request::Redeem(voucher.clone(), None, card(&ann, "", 2).into());
    assert_eq!(relay.call(&eve, anothers).await, Err(Refusal::BadCard.into()));
    relay.admin().await.remove(eve.address()).await.unwrap();
    assert_eq!(relay.redeem(&eve, &voucher).await, Err(Refusal::Removed.into()));
    relay.redeem(&Identity::generate(), &voucher).await.unwrap();
    let full = Refusal::from(Bound::Members).into();
    assert_eq!(relay.redeem(&Identity::generate(), &relay.voucher(&ann)).await, Err(full));
}

#[tokio::test]
async fn only_a_member_in_its_own_right_vouches_and_only_for_this_relay() {
    let relay = Relay::start().await;
    let (ann, _) = relay.member().await;
    let ((bob, _), [nobody, replier, eve]) =
        (relay.guest(&ann).await, [(); 3].map(|()| Identity::generate()));
    register(&relay.login(&replier).await, &replier, Plan::Reply).await.unwrap();
    let (mut later, unused) = (relay.voucher(&ann), relay.voucher(&ann));
    later.expires += 1;
    for (voucher, denial) in [
        (later, Denial::Forged),
        (Voucher::sign(&ann, eve.address(), [0; 8], u64::MAX), Denial::Forged),
        (relay.voucher(&nobody), Denial::Void),
        (relay.voucher(&replier), Denial::Void),
        (relay.voucher(&bob), Denial::Vouched),
    ] {
        assert_eq!(relay.redeem(&eve, &voucher).await, Err(denial));
    }
    relay.admin().await.remove(ann.address()).await.unwrap();
    assert_eq!(relay.redeem(&eve, &unused).await, Err(Denial::Void));
    assert_eq!(relay.call(&ann, Request::Evict(bob.address())).await, Err(Denial::Void));
    assert_eq!([relay.is_member(&bob).await, relay.is_member(&eve).await], [Some(true), None]);
}

#[tokio::test]
async fn the_join_string_makes_a_vouched_member_one_in_its_own_right() {
    let relay = Relay::start().await;
    let (ann, _) = relay.member().await;
    let (bob, _) = relay.guest(&ann).await;
    let mailbox = relay.login(&bob).await;
    for plan in [NO_JOIN, Plan::Full { join: Some(JoinSecret([0; 16])) }, Plan::Reply] {
        assert!(register(&mailbox, &bob, plan).await.unwrap().full);
        assert_eq!(relay.call(&bob, Request::Ask).await, Err(Denial::Vouched));
    }
    register(&mailbox, &bob, relay.full()).await.unwrap();
    relay.guest(&bob).await;
    assert!(!relay.evict(&ann, &bob).await);
}

#[tokio::test]
async fn a_signer_deletes_the_mailbox_that_it_made_and_no_other() {
    let relay = Relay::start().await;
    let ((ann, _), (zed, zeds)) = (relay.member().await, relay.member().await);
    let ((bob, _), (cy, _), replier) =
        (relay.guest(&ann).await, relay.guest(&zed).await, Identity::generate());
    register(&relay.login(&replier).await, &replier, Plan::Reply).await.unwrap();
    let client = relay.client().await;
    for me in [&zed, &replier] {
        put(&client, me, 1, b"earlier").await.unwrap();
        relay.redeem(me, &relay.voucher(&ann)).await.unwrap();
    }
    for other in [&ann, &zed, &cy, &replier] {
        assert!(!relay.evict(&ann, other).await && !relay.evict(&bob, other).await);
        assert_eq!(relay.is_member(other).await, Some(true));
    }
    assert_eq!(contents(&zeds).await, [b"earlier"]);
    assert_eq!(relay.call(&zed, Request::Ask).await, Ok(Reply::Done));
    assert_eq!(relay.call(&replier, Request::Ask).await, Err(Denial::Vouched));

    put(&client, &bob, 1, b"waiting").await.unwrap();
    assert_eq!([relay.evict(&ann, &bob).await, relay.evict(&ann, &bob).await], [true, false]);
    assert_eq!(put(&client, &bob, 1, b"more").await, Err(Refusal::NoMailbox));
    relay.redeem(&bob, &relay.voucher(&ann)).await.unwrap();
    // So its sender, who has no receipt, deposits it again.
    assert!(!client.holds(bob.address(), Hash::of(b"waiting")).await.unwrap());
}

#[tokio::test]
async fn a_deleted_mailbox_does_not_come_back_by_its_voucher_even_from_a_backup() {
    let relay = Relay::start().await;
    let ((ann, _), admin) = (relay.member().await, relay.admin().await);
    let (evicted, removed) = (relay.guest(&ann).await, relay.guest(&ann).await);
    let (stays, _) = relay.guest(&ann).await;
    let stamp = relay.show(&evicted.0, &evicted.1, None).await.unwrap();
    assert!(relay.evict(&ann, &evicted.0).await);
    admin.remove(removed.0.address()).await.unwrap();
    admin.admit(removed.0.address()).await.unwrap();

    let backup = tempfile::tempdir().unwrap();
    admin.backup(backup.path()).await.unwrap();
    for relay in [relay, Relay::on(backup, loopback()).await] {
        for (me, voucher) in [&evicted, &removed] {
            assert_eq!(relay.show(me, voucher, Some(stamp)).await, Err(Denial::Ended));
            assert_eq!(
                register(&relay.login(me).await, me, NO_JOIN).await,
                Err(Refusal::JoinNeeded)
            );
        }
        let (usage, _) = relay.admin().await.mailboxes(10).await.unwrap();
        let sponsors: Vec<_> = usage.iter().map(|it| it.vouched_by).collect();
        assert_eq!(sponsors, [Some(ann.address()), None]);
        assert!(relay.evict(&ann, &stays).await);
    }
}

#[tokio::test]
async fn a_relay_without_the_protocol_is_told_from_one_that_hangs_up() {
    let (key, any) = (Identity::generate(), "127.0.0.1:0".parse().unwrap());
    for (protocol, is_old) in [(PROTOCOL, true), (hnode_protocol::voucher::PROTOCOL, false)] {
        let mut listener = crate::net::listen(&key, &any, &[protocol]).await.unwrap();
        let host = listener.local();
        let hang_up = async { while listener.accept().await.is_some() {} };
        let called = tokio::select! {
            called = voucher::call(&host, key.address(), &key, Request::Ask) => called,
            () = hang_up => panic!("the listener closed"),
        };
        assert_eq!(matches!(called.unwrap_err(), VoucherError::OldRelay), is_old);
    }
}

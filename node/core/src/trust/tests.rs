use std::sync::atomic::Ordering::Relaxed;

use hnode_keys::Identity;
use hnode_protocol::{invite::InviteSecret, trust::Grant};

use super::*;
use crate::store::for_test;

/// Runs `test` on a new node's database, with someone else's address.
fn with_peer(test: impl FnOnce(&Db, Address) -> Result<()>) {
    let home = tempfile::tempdir().unwrap();
    for_test(home.path()).0.write(|db| test(db, Identity::generate().address())).unwrap();
}

#[test]
fn a_grant_replaces_only_the_one_that_went_by_the_same_name() {
    let grant = |program: &str, target: &str| Grant {
        argv: vec![program.into(), target.into()],
        typed: "make".into(),
        dir: "/".into(),
    };
    let (old, other, new) =
        (grant("/old/make", "test"), grant("/old/make", "docs"), grant("/new/make", "test"));
    with_peer(|db, peer| {
        for grant in [&old, &other, &new, &new] {
            db.add_grant(peer, grant)?;
        }
        assert_eq!(db.grants(peer)?, [other, new]);
        let log = db.trust_log(0)?.items;
        let ended = log.iter().filter(|entry| entry.event == Logged::Revoked);
        assert_eq!(ended.map(|entry| &entry.detail).collect::<Vec<_>>(), ["/old/make test"]);
        Ok(())
    });
}

#[test]
fn whoever_is_shut_out_loses_the_pass_of_an_open_thread() {
    use Standing::{Blocked, Contact, Guest, Stranger};
    for (standing, kept) in [(Blocked, false), (Stranger, false), (Guest, true), (Contact, true)] {
        with_peer(|db, peer| {
            db.know(peer)?;
            db.run("UPDATE peers SET thread_until = 1", [])?;
            db.decide(peer, standing)?;
            assert_eq!(db.value::<bool>("SELECT thread_until FROM peers", [])?, kept, "{standing}");
            Ok(())
        });
    }
}

#[test]
fn an_invite_is_listed_as_expired_from_the_second_that_it_admits_nobody() {
    let home = tempfile::tempdir().unwrap();
    let ((store, clock), secret) = (for_test(home.path()), InviteSecret([7; 16]));
    store.write(|db| db.add_invite(&secret, 9, 100)).unwrap();
    for (now, open) in [(99, true), (100, false)] {
        clock.store(now, Relaxed);
        let spent =
            store.write(|db| db.spend_invite(secret.id(), Identity::generate().address(), None));
        let listed = store.read(|db| db.invites()).unwrap();
        assert_eq!((spent.unwrap(), listed[0].expired), (open, !open), "at {now}");
    }
}

#[test]
fn past_the_limit_the_oldest_request_is_forgotten() {
    with_peer(|db, first| {
        db.note_request(first, Knock::Call)?;
        for (more, is_kept) in [(MAX_REQUESTS - 1, true), (1, false)] {
            (0..more)
                .try_for_each(|_| db.note_request(Identity::generate().address(), Knock::Call))?;
            let requests = db.requests()?;
            assert_eq!(
                (requests.len(), requests.iter().any(|it| it.0 == first)),
                (MAX_REQUESTS, is_kept)
            );
        }
        Ok(())
    });
}

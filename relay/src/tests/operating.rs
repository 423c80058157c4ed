//! What an operator does, on every store; and what befalls a SQLite file.

use std::fs;
use std::io::{Seek, SeekFrom, Write};

use hnode_protocol::relay::{Bound, CHUNK};

use super::*;
use crate::ServerError;

async fn on_sqlite() -> Relay {
    Relay::on(tempfile::tempdir().unwrap(), loopback()).await
}

#[tokio::test]
async fn a_removed_member_loses_its_mailbox_and_stays_out_until_admitted() {
    let relay = Relay::start().await;
    let ((bob, mailbox), _, client) =
        (relay.member().await, relay.member().await, relay.client().await);
    put(&client, &bob, 1, &body(1, 1000)).await.unwrap();
    let admin = relay.admin().await;
    let (fullest, all) = admin.mailboxes(1).await.unwrap();
    let [usage] = &fullest[..] else { panic!("{fullest:?}") };
    assert_eq!(
        (usage.address, usage.envelopes, usage.bytes, usage.passes, all),
        (bob.address(), 1, 1000, 3, 2)
    );

    assert!(admin.remove(bob.address()).await.unwrap());
    assert_eq!(admin.removed().await.unwrap(), [bob.address()]);
    assert_eq!(put(&client, &bob, 1, b"more").await, Err(Refusal::NoMailbox));
    for plan in [relay.full(), Plan::Reply] {
        assert_eq!(register(&mailbox, &bob, plan).await, Err(Refusal::Removed));
    }
    assert!(admin.admit(bob.address()).await.unwrap());
    register(&mailbox, &bob, relay.full()).await.unwrap();
    assert_eq!(list(&mailbox).await, []);
}

#[tokio::test]
async fn a_replaced_join_string_admits_nobody_even_after_a_wipe() {
    let relay = Relay::start().await;
    let ((bob, bobs), ann, old) = (relay.member().await, Identity::generate(), relay.full());
    let new =
        Plan::Full { join: Some(relay.admin().await.join(true).await.unwrap().secret.clone()) };
    assert_eq!(
        register(&relay.login(&ann).await, &ann, old.clone()).await,
        Err(Refusal::JoinWrong)
    );
    assert!(register(&bobs, &bob, old.clone()).await.unwrap().full);

    let Relay { server, folder, .. } = relay;
    let key = server.join().key;
    server.stop().await;
    for file in ["relay.db", "relay.db-wal", "relay.db-shm"] {
        let _ = fs::remove_file(folder.path().join(file));
    }
    let relay = Relay::on(folder, Settings { store: postgres().await, ..loopback() }).await;
    assert_eq!(relay.server.join().key, key);
    let bobs = relay.login(&bob).await;
    assert_eq!(register(&bobs, &bob, old).await, Err(Refusal::JoinWrong));
    assert!(register(&bobs, &bob, new).await.unwrap().full);
}

#[tokio::test]
async fn a_backup_taken_under_load_serves_all_that_was_acknowledged_before() {
    let relay = Relay::start().await;
    let ((bob, _), client, admin) =
        (relay.member().await, relay.client().await, relay.admin().await);
    let bodies: Vec<_> =
        (0..40).map(|seed| body(seed, if seed == 7 { 33 * CHUNK } else { 500 })).collect();
    for body in &bodies {
        put(&client, &bob, 1, body).await.unwrap();
    }
    let backup = tempfile::tempdir().unwrap();
    let load = futures::future::join_all((1..9).map(async |worker| {
        for seed in worker << 32.. {
            let _ = put(&client, &bob, 2, &body(seed, 3000)).await;
        }
    }));
    tokio::select! {
        _ = load => {}
        copied = admin.backup(backup.path()) => assert_eq!(copied.unwrap(), 1),
    }
    assert!(matches!(admin.backup(backup.path()).await, Err(ServerError::NotEmpty(_))));

    let restored = Relay::on(backup, loopback()).await;
    assert_eq!(restored.full(), relay.full());
    let mailbox = restored.login(&bob).await;
    let held = contents(&mailbox).await;
    assert!(held[..40] == bodies);
    assert!(list(&mailbox).await.iter().zip(&held).all(|(it, body)| it.hash == Hash::of(body)));
    put(&restored.client().await, &bob, 1, b"after the restore").await.unwrap();
}

#[tokio::test]
async fn a_stopping_relay_tells_waiting_nodes_to_come_back() {
    let relay = Relay::start().await;
    let (_, mailbox) = relay.member().await;
    let (waited, ()) = tokio::join!(mailbox.list(PATIENCE), relay.server.stop());
    assert_eq!(refusal(waited), Err(Bound::Stopping.into()));
}

#[tokio::test]
async fn metrics_count_deposits_and_refusals_and_name_nobody() {
    let relay = Relay::start().await;
    let ((bob, _mailbox), client) = (relay.member().await, relay.client().await);
    put(&client, &bob, 1, b"small").await.unwrap();
    put(&client, &bob, 1, &body(1, 2 * CHUNK)).await.unwrap();
    put(&client, &Identity::generate(), 1, b"lost").await.unwrap_err();
    for (name, value) in
        [("deposits_total", 2), ("connections", 2), ("refusals_total{reason=\"no_mailbox\"}", 1)]
    {
        assert_eq!(relay.metric(name).await, value, "{name}");
    }
    eventually(async || relay.metric("envelope_bytes").await == 2 * CHUNK + 5).await;
    assert!(!relay.get("/metrics").await.1.contains("0x"));
    assert_eq!(relay.get("/health").await, (200, "ok\n".into()));
}

#[tokio::test]
async fn a_folder_has_one_relay_and_its_key_may_live_elsewhere() {
    let elsewhere = tempfile::tempdir().unwrap();
    let key = elsewhere.path().join("key");
    fs::write(&key, format!("\u{feff}{}\r\n", "AB".repeat(32))).unwrap();
    let relay =
        Relay::on(tempfile::tempdir().unwrap(), Settings { key: Some(key.clone()), ..loopback() })
            .await;
    assert_eq!(relay.server.join().key, Identity::from_seed(&[0xab; 32]).address());
    assert!(matches!(
        Server::start(relay.folder.path(), &loopback()).await,
        Err(ServerError::InUse(_))
    ));
    let backup = elsewhere.path().join("backup");
    Admin::open(relay.folder.path(), &loopback()).await.unwrap().backup(&backup).await.unwrap();
    assert!(!relay.folder.path().join("relay.key").exists() && !backup.join("relay.key").exists());

    fs::write(&key, "not a key").unwrap();
    assert!(matches!(Server::start(&backup, &relay.settings).await, Err(ServerError::BadKey(_))));
    assert_eq!(fs::read(key).unwrap(), b"not a key");
}

#[tokio::test]
async fn a_damaged_page_fails_the_health_check() {
    let relay = on_sqlite().await;
    let (bob, _) = relay.member().await;
    put(&relay.client().await, &bob, 1, &body(1, 8 * CHUNK)).await.unwrap();
    let relay = relay.restart().await;
    assert_eq!(relay.get("/health").await.0, 200);
    let mut file =
        fs::File::options().write(true).open(relay.folder.path().join("relay.db")).unwrap();
    Seek::seek(&mut file, SeekFrom::End(-40_960)).unwrap();
    Write::write_all(&mut file, &[0x55; 8192]).unwrap();
    let (status, page) = relay.get("/health").await;
    assert!(status == 503 && page.contains("damaged"), "{page}");
}

#[tokio::test]
async fn a_rotted_envelope_fails_the_health_check_and_is_asked_for_again() {
    let relay = on_sqlite().await;
    let ((bob, _), sent) = (relay.member().await, body(1, 1000));
    put(&relay.client().await, &bob, 1, &sent).await.unwrap();
    relay.server.stop().await;
    let path = relay.folder.path().join("relay.db");
    let mut bytes = fs::read(&path).unwrap();
    let at = bytes.windows(32).position(|window| *window == sent[..32]).unwrap();
    bytes[at] ^= 1;
    fs::write(path, bytes).unwrap();

    let relay = Relay::on(relay.folder, relay.settings).await;
    eventually(async || relay.get("/health").await.0 == 503).await;
    assert!(!relay.client().await.holds(bob.address(), Hash::of(&sent)).await.unwrap());
}

#[tokio::test]
async fn expiry_gives_the_disk_back() {
    let relay = on_sqlite().await;
    let (bob, _) = relay.member().await;
    put(&relay.client().await, &bob, 1, &body(1, 24 << 20)).await.unwrap();
    let size = || fs::metadata(relay.folder.path().join("relay.db")).unwrap().len();
    assert!(size() > 14 << 20);
    assert!(relay.server.store().expire(now() + 3601).await.unwrap());
    eventually(async || relay.server.store().tidy().await.is_ok() && size() < 9 << 20).await;
}

#[tokio::test]
async fn a_store_from_a_newer_release_is_refused_untouched() {
    let Relay { server, folder, settings } = on_sqlite().await;
    server.stop().await;
    let path = folder.path().join("relay.db");
    rusqlite::Connection::open(&path).unwrap().execute("UPDATE relay SET format = 99", []).unwrap();
    let before = fs::read(&path).unwrap();
    let refused = Server::start(folder.path(), &settings).await;
    assert!(matches!(refused, Err(ServerError::Store(crate::StoreError::Newer(99)))));
    assert!(fs::read(path).unwrap() == before);
}

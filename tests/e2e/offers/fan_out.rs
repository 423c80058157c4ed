//! Carrying copies to a crowd: more recipients than are dialled one by one.

use std::net::TcpListener;

use super::gather;
use crate::{
    crashes::{Victim, interrupt},
    harness::*,
    proxy::Proxy,
};

/// One more than the limit.
const CROWD: [&str; 9] = ["a", "b", "c", "d", "e", "f", "g", "h", "i"];

fn route(sender: &Peer, members: &[Peer], through: &Proxy) {
    for (name, member) in CROWD.iter().zip(members) {
        sender.ok(&["contact", name, &format!("{}@{}", member.address, through.host)]);
    }
}

#[test]
fn a_crowd_shares_one_connection_and_is_dialled_only_where_no_relay_takes_it() {
    let (world, proxy) = (World::new(), Proxy::new());
    let (relay, sender, members) = gather(&world, CROWD);
    proxy.point_at(&relay.host);
    route(&sender, &members, &proxy);
    let asleep = TcpListener::bind(loopback()).unwrap();
    asleep.set_nonblocking(true).unwrap();
    let place = asleep.local_addr().unwrap().to_string();
    sender.ok(&["contact", "a", &members[0].address, "--direct", &place]);

    // Large enough to take a scratch file, of which fewer are made at once.
    let file = sender.write("log.txt", "a line of a log\n".repeat(10_000));
    let (all, attach) = (CROWD.join(","), ["--attach", &file]);
    let draft = sender.draft(&all, "For nine", &attach);
    proxy.reset(None);
    sender.ok(&["send", &all, "--draft", &draft, "--yes"]);
    assert_eq!((proxy.connections(), sender.count("outbox WHERE delivery = 'stored'")), (1, 9));
    assert!(asleep.accept().is_err());
    assert!(members.iter().all(|member| member.inbox() == ["For nine"]));

    sender.send(&CROWD[..8].join(","), "For eight");
    assert!(asleep.accept().is_ok());

    let hermit = world.peer("hermit");
    hermit.ok(&["trust", "add", &sender.address]);
    let serving = hermit.serve(&[]);
    sender.ok(&["contact", "hermit", &hermit.address, "--direct", &serving.listen()]);
    sender.send(&format!("{all},hermit"), "For ten");
    assert_eq!(hermit.count("handoffs"), 1);
}

#[test]
fn the_next_command_deposits_again_the_few_copies_that_a_relay_has_lost() {
    let (relay, sender, members) = gather(&World::new(), CROWD);
    sender.send(&CROWD[..8].join(","), "For eight");
    let store = rusqlite::Connection::open(relay.data.join("relay.db")).unwrap();
    store.execute_batch("DELETE FROM chunks; DELETE FROM envelopes").unwrap();
    sender.inbox();
    assert!(members[..8].iter().all(|member| member.inbox() == ["For eight"]));
}

#[test]
fn each_of_a_crowd_gets_one_copy_though_the_sender_or_the_relay_is_killed_on_the_way() {
    let (world, proxy) = (World::new(), Proxy::new());
    let (mut relay, sender, members) = gather(&world, CROWD);
    proxy.point_at(&relay.host);
    route(&sender, &members, &proxy);
    let (all, mut tasks) = (CROWD.join(","), Vec::new());
    for (step, victim) in (0..).step_by(2).zip([Victim::Command, Victim::Server].iter().cycle()) {
        tasks.insert(0, format!("step {step}"));
        let draft = sender.draft(&all, &tasks[0], &[]);
        let send = ["send", &all, "--draft", &draft, "--yes"];
        proxy.reset(Some(step));
        let killed = interrupt(&proxy, &[(&sender, &send)], *victim, || relay.start());
        // The sender never claims more than the relay has.
        let store = rusqlite::Connection::open(relay.data.join("relay.db")).unwrap();
        let sql = "SELECT EXISTS (SELECT 1 FROM envelopes WHERE lower(hex(hash)) = ?)";
        let database = sender.database();
        let mut stored =
            database.prepare("SELECT deposited FROM outbox WHERE delivery = 'stored'").unwrap();
        for hash in stored.query_map([], |row| row.get::<_, String>(0)).unwrap() {
            assert!(store.query_row(sql, [hash.unwrap()], |row| row.get::<_, bool>(0)).unwrap());
        }
        sender.ok(&send);
        if !killed {
            break;
        }
    }
    assert!(tasks.len() > 4, "{tasks:?}");
    tasks.sort();
    for member in &members {
        let mut inbox = member.inbox();
        inbox.sort();
        assert_eq!(inbox, tasks);
    }
    sender.inbox();
    assert_eq!(sender.count("outbox"), 0);
}

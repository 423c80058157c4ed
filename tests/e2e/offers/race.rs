//! Twenty nodes accept one offer at once, while they and the sender are killed.
//!
//! A proxy before the relay freezes all traffic at its Nth packet, and whatever runs then is killed.

use std::{process::Child, thread};

use super::only;
use crate::{harness::*, proxy::Proxy};

const TAKERS: usize = 20;

/// Runs `commands` at once, and kills those that still run at packet `step`. Says whether any did.
fn kill_at(proxy: &Proxy, step: usize, commands: &[(&Peer, &[&str])]) -> bool {
    proxy.reset(Some(step));
    let mut running: Vec<Child> = commands.iter().map(|(peer, words)| peer.spawn(words)).collect();
    eventually("all end or are frozen", || {
        running.retain_mut(|child| child.try_wait().unwrap().is_none());
        (running.is_empty() || proxy.frozen()).then_some(())
    });
    running.iter_mut().for_each(|child| drop(child.kill().and_then(|()| child.wait())));
    proxy.reset(None);
    !running.is_empty()
}

fn each<T: Send>(peers: &[Peer], work: impl Fn(&Peer) -> T + Sync) -> Vec<T> {
    thread::scope(|scope| {
        let running = Vec::from_iter(peers.iter().map(|peer| scope.spawn(|| work(peer))));
        running.into_iter().map(|it| it.join().unwrap()).collect()
    })
}

/// Those that hold a confirmation of the offer `id`.
fn confirmed(takers: &[Peer], id: &str) -> Vec<String> {
    let rows = format!("events WHERE handoff = '{id}' AND act = 'answer'");
    takers.iter().filter(|peer| peer.count(&rows) > 0).map(|peer| peer.address.clone()).collect()
}

fn assert_all_agree(sender: &Peer, takers: &[Peer], id: &str) -> String {
    let taker = eventually("the sender decides", || {
        sender.ok(&["status", id])["taken_by"].as_str().map(String::from)
    });
    eventually("nothing is on its way", || {
        each(takers, |peer| peer.inbox());
        sender.ok(&["status", id]);
        takers.iter().chain([sender]).all(|peer| peer.count("outbox") == 0).then_some(())
    });
    assert_eq!(confirmed(takers, id), [&*taker]);
    each(takers, |peer| {
        let status = peer.ok(&["status", id]);
        let work = if peer.address == taker { "in_progress" } else { "withdrawn" };
        assert_eq!([&status["taken_by"], &status["work"]], [&taker, work]);
        assert_eq!(status["provisional"], false);
        assert_eq!(
            peer.count(&format!("events WHERE handoff = '{id}' AND author = '{}'", sender.address)),
            1
        );
    });
    let status = sender.ok(&["status", id]);
    assert_eq!([&status["taken_by"], &status["work"]], [&taker, "in_progress"]);
    taker
}

#[test]
fn of_twenty_who_accept_at_once_under_kills_exactly_one_is_confirmed() {
    let (world, proxy) = (World::new(), Proxy::new());
    let relay = world.relay("relay", &["--open"]);
    proxy.point_at(&relay.host);
    let sender = world.peer("sender");
    sender.ok(&["relay", "use", &proxy.host]);
    let takers = Vec::from_iter((0..TAKERS).map(|number| world.peer(&format!("taker{number}"))));
    each(&takers, |peer| {
        peer.ok(&["relay", "use", &proxy.host]);
        peer.ok(&["trust", "add", &sender.address]);
    });
    let all = Vec::from_iter(takers.iter().map(|peer| &*peer.address)).join(",");

    // All have accepted before the sender looks, which it then does in two processes at once.
    let id = sender.send(&all, "Mend the build");
    let accept = ["accept", &id];
    let accepting = Vec::from_iter(takers.iter().map(|peer| (peer, &accept[..])));
    assert!(kill_at(&proxy, 150, &accepting));
    kill_at(&proxy, 450, &accepting);
    assert_eq!(each(&takers, |peer| peer.ok(&accept)["provisional"] == true), [true; TAKERS]);
    let mut step = 10;
    while kill_at(&proxy, step, &[(&sender, &["status"]), (&sender, &["status", &id])]) {
        step += step / 2;
    }
    assert!(step > 30, "{step}");
    let taker = assert_all_agree(&sender, &takers, &id);
    let acceptances = "SELECT author FROM events WHERE act = 'accept' ORDER BY rowid";
    let first: String = sender.database().query_row(acceptances, [], |row| row.get(0)).unwrap();
    assert_eq!((first, sender.count("events")), (taker, TAKERS));
    only(&sender.ok(&["status"])["handoffs"]);

    // The sender decides while they are still accepting, and dies with them.
    let id = sender.send(&all, "Mend it again");
    let (accept, listen) = (["accept", &id], ["status", &id, "--wait", "--timeout", "5"]);
    let mut racing = Vec::from_iter(takers.iter().map(|peer| (peer, &accept[..])));
    racing.extend([(&sender, &listen[..]); 2]);
    for step in [300, 500, 700] {
        kill_at(&proxy, step, &racing);
        assert!(confirmed(&takers, &id).len() <= 1);
    }
    // Whoever has heard that it is taken is refused.
    each(&takers, |peer| assert!(matches!(peer.run(&accept).code, 0 | 1)));
    assert_all_agree(&sender, &takers, &id);
}

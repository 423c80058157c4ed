//! `kill -9` at every step of a delivery: nothing is lost, and nothing arrives twice.
//!
//! A proxy freezes the exchange at its Nth packet, the victim is killed, and the commands are run
//! again. N goes up until an exchange ends before it.

use std::collections::BTreeSet;

use crate::{harness::*, proxy::Proxy};

#[derive(Clone, Copy, PartialEq)]
pub enum Victim {
    /// The command that is running: the sender's or the recipient's.
    Command,
    /// The relay, or the serving recipient.
    Server,
}

/// Runs `commands` until the proxy freezes, then kills the victim. Says whether it froze.
pub fn interrupt(
    proxy: &Proxy,
    commands: &[(&Peer, &[&str])],
    victim: Victim,
    mut restart: impl FnMut(),
) -> bool {
    for (peer, arguments) in commands {
        let mut child = peer.spawn(arguments);
        eventually("the command ends or is frozen", || {
            (proxy.frozen() || child.try_wait().unwrap().is_some()).then_some(())
        });
        let frozen = proxy.frozen();
        if frozen {
            match victim {
                Victim::Command => child.kill().unwrap(),
                Victim::Server => restart(),
            }
            proxy.reset(None);
        }
        let ran = Ran::of(child);
        assert!(
            matches!(ran.code, 0 | 75) || (frozen && victim == Victim::Command),
            "{arguments:?}: {ran:?}"
        );
        if frozen {
            return true;
        }
    }
    proxy.reset(None);
    false
}

/// The sender never claims more than the recipient has. Then, with the commands run again, the
/// recipient has each of `sent` once.
fn settle(a: &Peer, b: &Peer, draft: &str, sent: usize) {
    assert!(a.count("handoffs WHERE delivery = 'delivered'") <= b.count("handoffs"));
    let id = text(&a.ok(&["send", "b", "--draft", draft, "--yes"])["id"]);
    let inbox = eventually("the receipt comes", || {
        Some(b.inbox()).filter(|_| a.delivery(&id) == "delivered")
    });
    assert_eq!(
        (inbox.len(), inbox.iter().collect::<BTreeSet<_>>().len()),
        (sent, sent),
        "{inbox:?}"
    );
}

fn through_a_relay(victim: Victim) {
    let (world, proxy) = (World::new(), Proxy::new());
    let mut relay = world.relay("relay", &["--open"]);
    proxy.point_at(&relay.host);
    let [a, b] = ["a", "b"].map(|name| world.peer(name));
    for peer in [&a, &b] {
        peer.ok(&["relay", "use", &proxy.host]);
    }
    a.befriend("b", &b);
    b.befriend("a", &a);
    let steps = (0..).position(|step| {
        let draft = a.draft("b", &format!("step {step}"), &[]);
        proxy.reset(Some(step));
        let commands: [(&Peer, &[&str]); 3] =
            [(&a, &["send", "b", "--draft", &draft, "--yes"]), (&b, &["inbox"]), (&a, &["status"])];
        let killed = interrupt(&proxy, &commands, victim, || relay.start());
        settle(&a, &b, &draft, step + 1);
        !killed
    });
    assert!(steps.unwrap() > 20, "{steps:?}");
}

fn directly(victim: Victim) {
    let (world, proxy) = (World::new(), Proxy::new());
    let [a, b] = ["a", "b"].map(|name| world.peer(name));
    let mut serving = None;
    let mut restart = || {
        drop(serving.take());
        proxy.point_at(&serving.insert(b.serve(&[])).listen());
    };
    restart();
    b.ok(&["trust", "add", &a.address]);
    a.ok(&["contact", "b", &b.address, "--direct", &proxy.host]);
    // Large enough to be sent in two steps.
    let file = a.write("log.txt", "a line of a log\n".repeat(10_000));
    let steps = (0..).position(|step| {
        let draft = a.draft("b", &format!("step {step}"), &["--attach", &file]);
        proxy.reset(Some(step));
        let killed = interrupt(
            &proxy,
            &[(&a, &["send", "b", "--draft", &draft, "--yes"])],
            victim,
            &mut restart,
        );
        settle(&a, &b, &draft, step + 1);
        !killed
    });
    assert!(steps.unwrap() > 5, "{steps:?}");
}

#[test]
fn the_relay_is_killed_at_every_step() {
    through_a_relay(Victim::Server);
}

#[test]
fn each_node_is_killed_at_every_step_through_a_relay() {
    through_a_relay(Victim::Command);
}

#[test]
fn the_sender_is_killed_at_every_step_of_a_direct_delivery() {
    directly(Victim::Command);
}

#[test]
fn the_recipient_is_killed_at_every_step_of_a_direct_delivery() {
    directly(Victim::Server);
}

#[test]
#[cfg(target_os = "linux")]
fn descriptors_and_memory_are_flat_after_200_relay_restarts() {
    let (world, proxy) = (World::new(), Proxy::new());
    let mut relay = world.relay("relay", &["--open"]);
    proxy.point_at(&relay.host);
    let (a, b) = (world.peer("a"), world.peer("b"));
    b.ok(&["relay", "use", &proxy.host]);
    b.ok(&["trust", "add", &a.address]);
    let serving = b.serve(&[]);
    let process = std::path::PathBuf::from(format!("/proc/{}", serving.child.id()));
    let mut after = |restarts| {
        for _ in 0..restarts {
            relay.start();
            proxy.reset(None);
            eventually("the node logs in again", || (proxy.steps() >= 8).then_some(()));
        }
        let status = std::fs::read_to_string(process.join("status")).unwrap();
        let kib = status.lines().find_map(|line| {
            line.strip_prefix("RssAnon:")?.trim().strip_suffix(" kB")?.parse::<usize>().ok()
        });
        (std::fs::read_dir(process.join("fd")).unwrap().count(), kib.unwrap())
    };
    let (before, after) = (after(20), after(200));
    assert!(after.0 <= before.0 + 8 && after.1 <= before.1 + 4096, "{before:?} then {after:?}");
    a.send(&b.reach(), "still here");
    eventually("the handoff arrives", || (b.count("handoffs") == 1).then_some(()));
}

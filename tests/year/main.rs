//! Five nodes and two relays live through 400 days on a test clock, with absences, restores, clock
//! jumps and dead relays. Every message must end delivered or reported, and no folder may grow by itself.
//!
//! `YEAR_SEEDS=100..600` picks other seeds than the first 20. Sockets, databases and files are real.
//! The relays keep the true time, so an envelope expires when a node opens it and not before.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod checks;
#[path = "../copy.rs"]
mod copy;
mod world;

use std::{
    collections::BTreeMap,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use hnode_protocol::limits::DAY;
use world::{NODES, World};

#[test]
fn after_400_days_every_message_is_delivered_or_reported_and_no_folder_has_grown() {
    let seeds = std::env::var("YEAR_SEEDS").unwrap_or("0..20".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let (next, end) = (AtomicU64::new(first.parse().unwrap()), end.parse().unwrap());
    let tally = Mutex::new(BTreeMap::<_, usize>::new());
    let play = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        while let seed = next.fetch_add(1, Relaxed)
            && seed < end
        {
            for (what, count) in runtime.block_on(live(seed)) {
                *tally.lock().unwrap().entry(what).or_default() += count;
            }
        }
    };
    // The nodes mostly wait, for a disk or a socket.
    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(play))));
    let tally = tally.into_inner().unwrap();
    println!("{tally:#?}");
    if end - first.parse::<u64>().unwrap() >= 20 {
        for what in ["delivered", "reported", "delivered when sent again", "answers", "restores"] {
            assert!(tally.contains_key(what), "no seed came to {what}");
        }
    }
}

/// Plays one seed, and counts what happened.
async fn live(seed: u64) -> BTreeMap<&'static str, usize> {
    let mut world = World::new(seed).await;
    while world.day() < 400 {
        let most = if world.random.bool() { DAY } else { 14 * DAY };
        let seconds = world.random.u64(..most);
        world.pass(seconds).await;
        let who = world.random.usize(..NODES);
        if world.is_away(who) {
            continue;
        }
        world.look(who).await;
        match world.random.u8(..100) {
            0..22 => world.send(who).await,
            22..62 => world.say(who).await,
            62..66 => world.delete(who).await,
            66..72 => world.go_away(who),
            72..80 => world.copy_folder(who),
            80..87 => world.restore(who),
            87..90 => world.drill(who).await,
            90..95 => world.jump_clock(who).await,
            _ => world.kill_relay().await,
        }
        world.check_size(who);
    }
    world.settle().await;
    world.tally
}

//! The relay's housekeeping.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::ServerError;
use super::service::Service;
use crate::now;

const PAUSE: Duration = Duration::from_secs(1);
/// Batches that one round expires, so that a long backlog does not starve the other chores.
const BATCHES: usize = 32;
/// Between two readings of the whole store.
const SCRUB_PAUSE: Duration = Duration::from_secs(6 * 3600);
const REPORT_PAUSE: Duration = Duration::from_secs(60);

pub(super) async fn run(service: Arc<Service>) {
    let scrub = async {
        loop {
            let finished = service.store.scrub().await.is_ok();
            sleep(if finished { SCRUB_PAUSE } else { REPORT_PAUSE }).await;
        }
    };
    let report = async {
        let mut last = Default::default();
        loop {
            sleep(REPORT_PAUSE).await;
            service.counters.log_since(&mut last);
        }
    };
    tokio::join!(chores(&service), scrub, report, service.store.follow_cluster());
}

async fn chores(service: &Service) {
    let (mut next_count, mut failing) = (Instant::now(), false);
    loop {
        service.circuits.prune(now());
        let outcome = round(service, &mut next_count).await;
        match (&outcome, failing) {
            (Err(error), false) => tracing::warn!(%error, "the store is failing"),
            (Ok(()), true) => tracing::info!("the store works again"),
            _ => {}
        }
        failing = outcome.is_err();
        sleep(PAUSE).await;
    }
}

async fn round(service: &Service, next_count: &mut Instant) -> Result<(), ServerError> {
    let store = &service.store;
    store.tidy().await?;
    for _ in 0..BATCHES {
        if !store.expire(now()).await? {
            break;
        }
    }
    let started = Instant::now();
    if started >= *next_count {
        store.recount().await?;
        // However large the store grows, counting it takes a fiftieth of the time.
        *next_count = started + started.elapsed() * 50;
    }
    service.folder.join_secret(store, false).await.map(drop)
}

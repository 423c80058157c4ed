//! The relay's housekeeping.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::ServerError;
use super::circuit::Circuits;
use super::service::Service;
use crate::now;

const PAUSE: Duration = Duration::from_secs(1);
/// Batches that one round expires, so that a long backlog does not starve the other chores.
const BATCHES: usize = 32;

pub(super) async fn run(service: Arc<Service>, circuits: Arc<Circuits>) {
    let mut next_count = Instant::now();
    loop {
        circuits.prune(now());
        if let Err(error) = round(&service, &mut next_count).await {
            tracing::warn!(%error, "housekeeping failed");
        }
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

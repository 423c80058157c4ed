//! The gate for calls, which can follow each other faster than one is made.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use crate::{
    delivery::{Cleared, Gate},
    error::Result,
    store::Store,
};

/// A server runs for months, and must learn of a new key or a changed `.env` file.
const LIFE: Duration = Duration::from_secs(1);

/// Cheap to clone.
#[derive(Clone, Default)]
pub(super) struct RecentGate(Arc<Mutex<Option<Made>>>);

type Made = (Instant, Arc<Gate>);

impl RecentGate {
    pub fn pass(&self, store: &Store, place: &str, text: &str) -> Result<Cleared> {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let gate = match &*kept {
            Some((made, gate)) if made.elapsed() < LIFE => gate.clone(),
            _ => kept.insert((Instant::now(), Gate::new(store, &[])?.into())).1.clone(),
        };
        drop(kept);
        gate.pass_text(place, text)
    }
}

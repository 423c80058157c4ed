//! The gate for calls, which can follow each other faster than one is made.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use crate::{delivery::Gate, error::Result, store::Store};

/// A server runs for months, and must learn of a new key or a changed `.env` file.
const LIFE: Duration = Duration::from_secs(1);

/// Cheap to clone.
#[derive(Clone, Default)]
pub(super) struct RecentGate {
    made: Arc<Mutex<Option<Made>>>,
    /// A project whose `.env` files it is to know as well.
    folder: Option<PathBuf>,
}

type Made = (Instant, Arc<Gate>);

impl RecentGate {
    pub fn around(folder: Option<PathBuf>) -> Self {
        Self { folder, ..Self::default() }
    }

    /// The gate, unless it has to be made anew, or is being made.
    pub fn fresh(&self) -> Option<Arc<Gate>> {
        young(&*self.made.try_lock().ok()?)
    }

    pub fn get(&self, store: &Store) -> Result<Arc<Gate>> {
        let mut kept = self.made.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(gate) = young(&kept) {
            return Ok(gate);
        }
        let gate = Gate::new(store, self.folder.as_slice())?.into();
        Ok(kept.insert((Instant::now(), gate)).1.clone())
    }
}

fn young(made: &Option<Made>) -> Option<Arc<Gate>> {
    made.as_ref().filter(|(made, _)| made.elapsed() < LIFE).map(|(_, gate)| gate.clone())
}

//! Where mailboxes are kept.
//!
//! All writes go through one thread, which commits whatever has queued up as one transaction
//! and only then answers. Reads use a few connections of their own.

mod admit;
mod copy;
pub(crate) mod engine;
mod envelopes;
mod mailboxes;
mod members;
mod migrations;
mod postgres;
mod scrub;
mod sqlite;
mod upkeep;
mod vouchers;
mod writer;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, mpsc};

use hnode_protocol::relay::{Bound, Refusal};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::task::{JoinSet, spawn_blocking};

use crate::lock;
use crate::server::Limits;
pub(crate) use admit::{New, Placed};
pub(crate) use copy::copy;
pub use engine::StoreError;
use engine::{Engine, Key, Result};
pub(crate) use mailboxes::Enrolment;
pub use members::Usage;
pub(crate) use migrations::{MIGRATIONS, Migration};
pub(crate) use postgres::Target;
pub(crate) use upkeep::Totals;
pub(crate) use vouchers::Redemption;
pub(crate) use writer::Arrivals;
use writer::{Change, Job, Writer};

/// Connections for reading. One more writes.
const READERS: usize = 4;

/// Which database a store is in.
#[derive(Clone)]
pub(crate) enum Location {
    Sqlite(PathBuf),
    Postgres(Arc<Target>),
}

impl Location {
    /// Connects, and brings the store to this release's format. An empty one gets its tables.
    fn create(&self) -> Result<Box<dyn Engine>> {
        self.migrate(MIGRATIONS)
    }

    /// Connects, and runs those of `migrations` that the store has not had: all of them or none.
    pub fn migrate(&self, migrations: &[Migration]) -> Result<Box<dyn Engine>> {
        Ok(match self {
            Location::Sqlite(path) => Box::new(sqlite::Sqlite::migrate(path, migrations)?),
            Location::Postgres(target) => {
                Box::new(postgres::Postgres::migrate(target.clone(), migrations)?)
            }
        })
    }

    /// One more connection to a store that has this release's format.
    fn open(&self) -> Result<Box<dyn Engine>> {
        match self {
            Location::Sqlite(path) => Ok(Box::new(sqlite::Sqlite::open(path)?)),
            Location::Postgres(target) => Ok(Box::new(postgres::Postgres::open(target.clone())?)),
        }
    }
}

/// A relay's mailboxes.
pub(crate) struct Store {
    jobs: mpsc::Sender<Job>,
    shared: Arc<Shared>,
    turns: Arc<Semaphore>,
}

/// What the writer and the readers have in common.
struct Shared {
    location: Location,
    limits: Limits,
    idle: Mutex<Vec<Box<dyn Engine>>>,
    arrivals: Arrivals,
    totals: Mutex<Totals>,
    condition: Mutex<Condition>,
}

#[derive(Default)]
struct Condition {
    disk_full: bool,
    /// The first damage that was seen. Only a restart clears it.
    damage: Option<StoreError>,
}

/// Why a request was not carried out.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Failure {
    Refused(Refusal),
    Store(StoreError),
}

type Outcome<T> = std::result::Result<T, Failure>;

impl Store {
    pub async fn open(location: Location, limits: Limits) -> Result<Store> {
        let (idle, arrivals, totals, condition) = Default::default();
        let shared = Arc::new(Shared { location, limits, idle, arrivals, totals, condition });
        let (jobs, queue) = mpsc::channel();
        let (opened, ready) = oneshot::channel();
        let theirs = shared.clone();
        let write = move || match theirs.location.create() {
            Ok(engine) => {
                let _ = opened.send(Ok(()));
                Writer::new(engine, theirs).run(&queue);
            }
            Err(error) => drop(opened.send(Err(error))),
        };
        std::thread::Builder::new().name("store".into()).spawn(write).map_err(unavailable)?;
        ready.await.map_err(unavailable)??;
        Ok(Store { jobs, shared, turns: Arc::new(Semaphore::new(READERS)) })
    }

    /// Finishes what is queued and closes the database.
    pub async fn close(&self) {
        let _all_reads_done = self.turns.acquire_many(READERS as u32).await;
        self.turns.close();
        lock(&self.shared.idle).clear();
        let (closed, wait) = oneshot::channel();
        let _ = self.jobs.send(Job::Close(closed));
        let _ = wait.await;
    }

    /// Tells of envelopes as they arrive.
    pub fn arrivals(&self) -> &Arrivals {
        &self.shared.arrivals
    }

    /// Hears of arrivals at the other relays of a cluster, if there can be any, for ever.
    pub async fn follow_cluster(&self) {
        if let Location::Postgres(target) = &self.shared.location {
            target.listen(self.arrivals()).await;
        }
    }

    /// Whether deposits are refused because a write found no room.
    pub fn disk_full(&self) -> bool {
        self.shared.disk_full()
    }

    async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&mut dyn Engine) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (turns, shared) = (self.turns.clone(), self.shared.clone());
        let read = move |turn: OwnedSemaphorePermit| {
            let idle = lock(&shared.idle).pop();
            let mut engine = idle.map_or_else(|| shared.location.open(), Ok)?;
            let found = query(&mut *engine)?;
            lock(&shared.idle).push(engine);
            drop(turn);
            Ok(found)
        };
        // A task of its own waits for the turn, and ends with this call. The caller may be stuck
        // writing to a peer that does not read, and a turn that it was handed would be lost to all.
        let mut task = JoinSet::new();
        task.spawn(async move {
            let turn = turns.acquire_owned().await.map_err(unavailable)?;
            spawn_blocking(move || read(turn)).await.map_err(unavailable)?
        });
        let ended = task.join_next().await.ok_or_else(|| unavailable("a read was lost"))?;
        let found: Result<T> = ended.map_err(unavailable)?;
        found.inspect_err(|error| self.shared.note(error))
    }

    /// Runs `apply` in the next transaction, with `mailboxes` locked, and returns after its
    /// commit. It may be run again if that transaction fails.
    async fn change<T: Send + 'static>(
        &self,
        mailboxes: Vec<Key>,
        apply: impl FnMut(&mut dyn Engine) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (done, outcome) = oneshot::channel();
        let _ = self.jobs.send(Job::Change(Change::new(mailboxes, apply, done)));
        outcome.await.map_err(unavailable)?
    }
}

impl Shared {
    /// Remembers what a failure says about the store's condition.
    fn note(&self, error: &StoreError) {
        let mut condition = lock(&self.condition);
        match error {
            StoreError::Full if !condition.disk_full => {
                tracing::warn!("the disk is full; refusing deposits until there is room");
                condition.disk_full = true;
            }
            StoreError::Damaged(_) if condition.damage.is_none() => {
                tracing::error!(%error, "restore a backup, or start with an empty store");
                condition.damage = Some(error.clone());
            }
            _ => {}
        }
    }

    fn disk_full(&self) -> bool {
        lock(&self.condition).disk_full
    }
}

const DISK_FULL: Refusal = Refusal::DiskFull { retry_after: 30 };

fn unavailable(error: impl ToString) -> StoreError {
    StoreError::Unavailable(error.to_string())
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Failure {
        Failure::Store(error)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Failure {
        Failure::Refused(refusal)
    }
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Refusal {
        match failure {
            Failure::Refused(refusal) => refusal,
            Failure::Store(StoreError::Full) => DISK_FULL,
            Failure::Store(_) => Bound::Store.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn reads_whose_caller_is_held_up_keep_no_turn_from_others() {
        let folder = tempfile::tempdir().unwrap();
        let location = Location::Sqlite(folder.path().join("relay.db"));
        let store = Store::open(location, Limits::default()).await.unwrap();
        let busy = store.turns.acquire_many(READERS as u32).await.unwrap();
        let mut stalled = Vec::from_iter((0..READERS).map(|_| Box::pin(store.read(|_| Ok(())))));
        for read in &mut stalled {
            assert!(futures::poll!(read).is_pending());
        }
        drop(busy);
        let other = tokio::time::timeout(std::time::Duration::from_secs(60), store.read(|_| Ok(7)));
        assert_eq!(other.await, Ok(Ok(7)));
    }
}

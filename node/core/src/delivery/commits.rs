//! Group commit: small changes that wait at the same moment share one transaction and one sync.

use std::{
    mem::take,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tokio::sync::{Semaphore, oneshot};

use crate::{
    error::Result,
    store::{Db, Store},
};

/// Makes a change, and gives what must be done once that is on disk.
type Job = Box<dyn FnOnce(&Db) -> Result<Box<dyn FnOnce()>> + Send>;

/// A queue of changes to one store. Cheap to clone.
#[derive(Clone)]
pub(crate) struct Commits {
    store: Store,
    queue: Arc<Mutex<Vec<Job>>>,
    turns: Arc<Semaphore>,
}

impl Commits {
    /// A transaction waits for one of `turns`, behind the work that will soon have changes for it.
    pub fn of(store: &Store, turns: Arc<Semaphore>) -> Self {
        Self { store: store.clone(), queue: Arc::default(), turns }
    }

    /// Like [`Store::write_async`]. If the shared transaction fails, `work` runs again in one of its
    /// own, so that no change fails for another's fault.
    pub async fn write<T: Send + 'static>(
        &self,
        work: impl Fn(&Db) -> Result<T> + Send + Sync + 'static,
    ) -> Result<T> {
        let (work, (committed, outcome)) = (Arc::new(work), oneshot::channel());
        let shared = work.clone();
        self.push(Box::new(move |db| {
            let value = shared(db)?;
            Ok(Box::new(move || drop(committed.send(value))))
        }));
        match outcome.await {
            Ok(value) => Ok(value),
            Err(_) => self.store.write_async(move |db| work(db)).await,
        }
    }

    fn push(&self, job: Job) {
        let mut queue = self.queue();
        queue.push(job);
        // Otherwise a transaction is on its way, and takes all that waits once it has begun.
        if queue.len() == 1 {
            let commits = self.clone();
            tokio::spawn(async move {
                let _turn = commits.turns.clone().acquire_owned().await;
                tokio::task::spawn_blocking(move || commits.run()).await
            });
        }
    }

    fn run(&self) {
        let answers = self.store.write(|db| {
            let jobs = take(&mut *self.queue());
            jobs.into_iter().map(|job| job(db)).collect::<Result<Vec<_>>>()
        });
        match answers {
            Ok(answers) => answers.into_iter().for_each(|answer| answer()),
            // It may not even have begun.
            Err(_) => self.queue().clear(),
        }
    }

    fn queue(&self) -> MutexGuard<'_, Vec<Job>> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;

    use super::*;

    #[tokio::test]
    async fn a_change_that_fails_takes_no_other_with_it_and_none_counts_twice() {
        let home = tempfile::tempdir().unwrap();
        let store = crate::store::for_test(home.path()).0;
        let commits = Commits::of(&store, Semaphore::new(1).into());
        let before = store.read(|db| db.last_tick()).unwrap();
        let change = |number| {
            commits.write(move |db| {
                db.tick()?;
                db.value::<u64>(if number == 7 { "nonsense" } else { "SELECT ?" }, [number])
            })
        };
        let outcomes = join_all((0..20_u64).map(change)).await.into_iter().map(Result::ok);
        assert!(outcomes.eq((0..20).map(|number| (number != 7).then_some(number))));
        assert_eq!(store.read(|db| db.last_tick()).unwrap(), before + 19);
    }
}

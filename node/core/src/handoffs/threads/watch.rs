//! Hearing of each thing as it arrives, and waking the idle session that waits for it.

use std::{
    convert::Infallible,
    ops::ControlFlow::{self, Break, Continue},
    time::Duration,
};

use tokio::time::{sleep, timeout};

use super::{Threads, Waiting};
use crate::{
    delivery::Mailboxes,
    error::Result,
    ledger::{Arrivals, Arrived, Sleepers},
    os::blocking::Blocking,
    store::{Db, Store},
};

/// How often a session is woken before its user has to type. Two agents that answer each other stop there.
/// Claude Code itself holds back a ninth.
pub const MAX_WAKES: u32 = 8;

/// How long a session can be woken after its last turn. A client that crashed leaves its waiter behind.
const IDLE_FOR: Duration = Duration::from_secs(24 * 3600);

/// How often the database is asked what this node's processes have taken in.
const LOOK: Duration = Duration::from_millis(100);

/// Why a session is to be woken.
pub struct Wake {
    pub arrived: Vec<Waiting>,
    /// No other follows until its user types.
    pub is_last: bool,
}

impl Threads {
    /// Takes in mail, and tells of each thing that arrives from now on. With a `session`, only of
    /// what would wake that session, and first of what already would.
    pub async fn watch(
        &self,
        session: Option<String>,
        mut tell: impl FnMut(Waiting) -> std::io::Result<()>,
    ) -> Result<Infallible> {
        let mut after = match session {
            Some(_) => 0,
            None => self.store.read_async(|db| db.last_arrival()).await?,
        };
        self.taking_in(async {
            loop {
                let session = session.clone();
                let news = self.store.read_async(move |db| {
                    let arrived = match session {
                        Some(session) => db.arrived_for(&session, after)?,
                        None => db.arrived_after(after)?,
                    };
                    Ok((arrived, db.last_arrival()?))
                });
                let (arrived, last) = news.await?;
                arrived.iter().map(waiting).try_for_each(&mut tell)?;
                after = last;
                sleep(LOOK).await;
            }
        })
        .await
    }

    /// Whether the owner has asked for wake-ups, and one may come for `session`.
    pub fn may_wake(&self, session: &str) -> Result<bool> {
        let is_awaited = |db: &Db| Ok(db.wakes(session)? < MAX_WAKES && db.follows_any(session)?);
        Ok(self.store.working_settings().wake && self.store.read(is_awaited)?)
    }

    /// Waits while `session` is idle. Gives nothing if it goes on or ends by itself, or may not be woken.
    pub async fn await_wake(&self, session: String) -> Result<Option<Wake>> {
        let (id, waiter) = (session.clone(), u32::from_le_bytes(hnode_keys::random()));
        let registered = self.blocking(move |threads| {
            if !threads.may_wake(&id)? {
                return Ok(false);
            }
            threads.store.write(|db| db.set_waiter(&id, waiter)).map(|()| true)
        });
        if !registered.await? {
            return Ok(None);
        }
        let woken = self.taking_in(async {
            loop {
                let session = session.clone();
                match self.store.blocking(move |store| look(store, &session, waiter)).await? {
                    Break(wake) => return Ok(wake),
                    Continue(()) => sleep(LOOK).await,
                }
            }
        });
        timeout(IDLE_FOR, woken).await.unwrap_or(Ok(None))
    }

    async fn taking_in<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mailboxes = Mailboxes::of(&self.courier);
        tokio::select! {
            done = work => done,
            Err(error) = mailboxes.keep_up_in_turn() => Err(error),
        }
    }
}

/// Whether the wait of `waiter` is over, and if so with which wake-up. That is counted before it
/// happens, so that no crash can take the limit away.
fn look(store: &Store, session: &str, waiter: u32) -> Result<ControlFlow<Option<Wake>>> {
    let is_dismissed = |db: &Db| db.waiter(session).map(|it| it != Some(waiter));
    // Most looks find nothing, and must not wait for a turn to write.
    if !store.read(|db| Ok(is_dismissed(db)? || !db.arrived_for(session, 0)?.is_empty()))? {
        return Ok(Continue(()));
    }
    store.write(|db| {
        if is_dismissed(db)? || !db.working_settings().wake {
            return Ok(Break(None));
        }
        let arrived = db.arrived_for(session, 0)?;
        if arrived.is_empty() {
            // Somebody has read it in between.
            return Ok(Continue(()));
        }
        arrived.iter().try_for_each(|it| db.mark_woken(it))?;
        let is_last = db.count_wake(session)? >= MAX_WAKES;
        Ok(Break(Some(Wake { arrived: arrived.iter().map(waiting).collect(), is_last })))
    })
}

fn waiting(arrived: &Arrived) -> Waiting {
    Waiting { id: arrived.id, why: arrived.why, by: None }
}

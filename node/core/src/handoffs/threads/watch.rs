//! Hearing of each thing as it arrives, and waking the idle session that waits for it.

use std::{convert::Infallible, time::Duration};

use tokio::time::{sleep, timeout};

use super::{Threads, Waiting};
use crate::{
    delivery::Mailboxes,
    error::Result,
    ledger::{Arrivals, Arrived},
    os::blocking::Blocking,
    store::Db,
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
        let sql = "SELECT coalesce(max(wakes), 0) < ? FROM sleepers WHERE session = ?";
        Ok(self.store.working_settings().wake
            && self
                .store
                .read(|db| Ok(db.value(sql, (MAX_WAKES, session))? && db.follows_any(session)?))?)
    }

    /// Waits while `session` is idle. Gives nothing if it goes on or ends by itself, or may not be woken.
    pub async fn await_wake(&self, session: String) -> Result<Option<Wake>> {
        let (id, waiter) = (session.clone(), u32::from_le_bytes(hnode_keys::random()));
        let registered = self.blocking(move |threads| {
            let sql = "INSERT INTO sleepers (session, waiter) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET waiter = ?2";
            Ok(threads.may_wake(&id)? && threads.store.write(|db| db.run(sql, (&id, waiter)))? > 0)
        });
        if !registered.await? {
            return Ok(None);
        }
        let look = self.taking_in(async {
            loop {
                let session = session.clone();
                let looked = self.store.blocking(move |store| {
                    let is_due = store.read(|db| {
                        Ok(!is_waiter(db, &session, waiter)?
                            || !db.arrived_for(&session, 0)?.is_empty())
                    })?;
                    is_due.then(|| store.write(|db| claim(db, &session, waiter))).transpose()
                });
                match looked.await? {
                    // Somebody has read it in between.
                    Some(Some(wake)) if wake.arrived.is_empty() => {}
                    Some(wake) => return Ok(wake),
                    None => sleep(LOOK).await,
                }
            }
        });
        timeout(IDLE_FOR, look).await.unwrap_or(Ok(None))
    }

    async fn taking_in<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mailboxes = Mailboxes::of(&self.courier);
        tokio::select! {
            done = work => done,
            Err(error) = mailboxes.keep_up_in_turn() => Err(error),
        }
    }
}

fn is_waiter(db: &Db, session: &str, waiter: u32) -> Result<bool> {
    db.value("SELECT count(*) FROM sleepers WHERE session = ? AND waiter = ?", (session, waiter))
}

/// Counts a wake-up before it happens, so that no crash can take the limit away.
fn claim(db: &Db, session: &str, waiter: u32) -> Result<Option<Wake>> {
    if !is_waiter(db, session, waiter)? || !db.working_settings().wake {
        return Ok(None);
    }
    let (arrived, mut wakes) = (db.arrived_for(session, 0)?, 0);
    if !arrived.is_empty() {
        arrived.iter().try_for_each(|it| db.mark_woken(it))?;
        let sql = "UPDATE sleepers SET waiter = NULL, wakes = wakes + 1 WHERE session = ? RETURNING wakes";
        wakes = db.value(sql, [session])?;
    }
    Ok(Some(Wake { arrived: arrived.iter().map(waiting).collect(), is_last: wakes >= MAX_WAKES }))
}

fn waiting(arrived: &Arrived) -> Waiting {
    Waiting { id: arrived.id, why: arrived.why, by: None }
}

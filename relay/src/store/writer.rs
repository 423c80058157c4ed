//! Group commit: many requests, one transaction, one sync, and only then the answers.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, mpsc};

use hnode_protocol::MailboxName;
use tokio::sync::{oneshot, watch};

use super::admit::{Ledger, New, Placed};
use super::engine::{Engine, Key, Result, StoreError};
use super::{Outcome, Shared};
use crate::lock;

/// Jobs in one transaction. With chunks of 64 KiB, it writes at most 8 MiB.
const BATCH: usize = 128;

pub(super) enum Job {
    Deposit(New, oneshot::Sender<Outcome<Placed>>),
    Change(Change),
    /// Answered with whether the disk has room.
    Tidy(oneshot::Sender<Result<()>>),
    Close(oneshot::Sender<()>),
}

/// Any write but a deposit.
pub(super) struct Change {
    mailboxes: Vec<Key>,
    work: Box<dyn Work>,
}

trait Work: Send {
    fn apply(&mut self, db: &mut dyn Engine) -> Result<()>;
    fn answer(self: Box<Self>, committed: Result<()>);
}

impl Change {
    pub fn new<T: Send + 'static>(
        mailboxes: Vec<Key>,
        apply: impl FnMut(&mut dyn Engine) -> Result<T> + Send + 'static,
        done: oneshot::Sender<Result<T>>,
    ) -> Change {
        Change { mailboxes, work: Box::new(Pending { apply, result: None, done }) }
    }
}

struct Pending<F, T> {
    apply: F,
    result: Option<T>,
    done: oneshot::Sender<Result<T>>,
}

impl<F: FnMut(&mut dyn Engine) -> Result<T> + Send, T: Send> Work for Pending<F, T> {
    fn apply(&mut self, db: &mut dyn Engine) -> Result<()> {
        self.result = Some((self.apply)(db)?);
        Ok(())
    }

    fn answer(self: Box<Self>, committed: Result<()>) {
        let Pending { result, done, .. } = *self;
        if let Some(outcome) = committed.map(|()| result).transpose() {
            let _ = done.send(outcome);
        }
    }
}

pub(super) struct Writer {
    db: Box<dyn Engine>,
    shared: Arc<Shared>,
    ledger: Ledger,
}

impl Writer {
    pub fn new(db: Box<dyn Engine>, shared: Arc<Shared>) -> Writer {
        Writer { db, shared, ledger: Ledger::default() }
    }

    pub fn run(mut self, queue: &mpsc::Receiver<Job>) {
        let mut closing = None;
        while closing.is_none()
            && let Ok(first) = queue.recv()
        {
            let (mut changes, mut deposits, mut answers) = (Vec::new(), Vec::new(), Vec::new());
            for job in std::iter::once(first).chain(queue.try_iter()).take(BATCH) {
                match job {
                    Job::Change(change) => changes.push(change),
                    Job::Deposit(new, answer) => {
                        deposits.push(new);
                        answers.push(answer);
                    }
                    Job::Tidy(done) => drop(done.send(self.db.tidy())),
                    Job::Close(closed) => closing = Some(closed),
                }
            }
            let outcomes = self.commit(&mut changes, &deposits);
            let committed = outcomes.as_ref().map(drop).map_err(StoreError::clone);
            let outcomes = outcomes.unwrap_or_else(|error| vec![Err(error.into()); answers.len()]);
            for (answer, outcome) in answers.into_iter().zip(outcomes) {
                let _ = answer.send(outcome);
            }
            for mut change in changes {
                // A deletion must not fail because a deposit beside it found no room.
                let committed = match committed {
                    Err(StoreError::Full) => {
                        self.commit(std::slice::from_mut(&mut change), &[]).map(drop)
                    }
                    _ => committed.clone(),
                };
                change.work.answer(committed);
            }
        }
        // The database is closed before whoever waits for that is told.
        drop(self);
        drop(closing);
    }

    fn commit(&mut self, changes: &mut [Change], deposits: &[New]) -> Result<Vec<Outcome<Placed>>> {
        if changes.is_empty() && deposits.is_empty() {
            return Ok(Vec::new());
        }
        self.transact(changes, deposits).inspect_err(|error| {
            self.db.rollback();
            self.ledger = Ledger::default();
            self.shared.note(error);
        })
    }

    fn transact(
        &mut self,
        changes: &mut [Change],
        deposits: &[New],
    ) -> Result<Vec<Outcome<Placed>>> {
        let changed = changes.iter().flat_map(|change| &change.mailboxes);
        let touched = changed.chain(deposits.iter().map(|new| &new.to));
        let names: Vec<_> =
            touched.map(|&[a, b, c, d, e, ..]| MailboxName([a, b, c, d, e])).collect();
        if self.db.begin(&names)? {
            self.ledger = Ledger::default();
        }
        for change in changes {
            change.work.apply(&mut *self.db)?;
            change.mailboxes.iter().for_each(|mailbox| self.ledger.forget(mailbox));
        }
        let outcomes = self.ledger.admit(&mut *self.db, &self.shared, deposits)?;
        let stored = deposits.iter().zip(&outcomes).filter(|(_, it)| **it == Ok(Placed::Stored));
        let mut arrivals: Vec<_> = stored.map(|(new, _)| new.to).collect();
        arrivals.sort_unstable();
        arrivals.dedup();
        arrivals.iter().for_each(|mailbox| self.db.announce(*mailbox));
        self.db.commit()?;
        arrivals.iter().for_each(|mailbox| self.shared.arrivals.announce(mailbox));
        Ok(outcomes)
    }
}

/// Wakes those who wait at a mailbox.
#[derive(Clone, Default)]
pub(crate) struct Arrivals(Arc<Mutex<HashMap<Key, watch::Sender<()>>>>);

impl Arrivals {
    /// Changes, or closes, at the next arrival.
    pub fn watch(&self, mailbox: Key) -> watch::Receiver<()> {
        lock(&self.0).entry(mailbox).or_default().subscribe()
    }

    pub fn announce(&self, mailbox: &Key) {
        if let Some(watchers) = lock(&self.0).remove(mailbox) {
            watchers.send_replace(());
        }
    }

    /// Wakes everybody, because arrivals may have been missed.
    pub fn announce_all(&self) {
        lock(&self.0).clear();
    }

    /// Forgets the mailboxes at which nobody waits any more.
    pub fn prune(&self) {
        lock(&self.0).retain(|_, watchers| !watchers.is_closed());
    }
}

//! Getting messages from one node to another.
//!
//! 1. A message passes the gate, and is committed to the outbox before its first byte is sent.
//! 2. It goes directly if the recipient answers, else to one of the recipient's relays.
//! 3. The recipient commits it, sends a receipt, and only then lets the relay delete it.
//! 4. The sender keeps it until the receipt comes, and sends it again if the relay has lost it.
//! 5. If it expires, bounces or is refused, the sender's owner is told, and can send it again.

mod admission;
mod backlog;
mod card;
mod commits;
mod flush;
mod gate;
mod intake;
mod mailboxes;
mod notices;
mod offers;
mod outbox;
mod peers;
mod refusal;
mod relays;
mod rosters;
pub(crate) mod routes;
mod seal;
mod silence;
mod undelivered;
mod vouchers;

use std::{
    collections::{BTreeMap, HashSet},
    convert::Infallible,
    future::pending,
    sync::{Arc, atomic::AtomicU64},
    time::Duration,
};

use tokio::time::{Instant, sleep};

use self::intake::ReadParts;
use crate::{
    context::Ask,
    error::{Error, Result, Warning},
    ledger::Indexing,
    os::blocking::Blocking,
    store::{Db, Store},
};

#[cfg(test)]
pub(crate) use self::intake::Seen;
pub(crate) use self::{
    admission::Admission,
    card::OwnCard,
    gate::{Carried, Cleared, Content, Gate, Inspected, Letter},
    intake::{Keep, read_brief},
    offers::Offering,
    outbox::{Outbox, Outgoing, Pick},
    peers::{Peers, Ways},
    relays::Relays,
    rosters::{
        EVICTION_DELAY, Enrolment, Evictions, HeldRoster, Listed, RosterMail, RosterRows, Rosters,
    },
    routes::{MailThreads, OutFile, relay_error},
    seal::Post,
    undelivered::Undelivered,
};
pub use self::{
    mailboxes::{Mailboxes, Me},
    routes::email::{Mail, armor},
};

/// How often a waiter looks for what this node's other processes have taken in.
const LOOK: Duration = Duration::from_millis(20);

/// How often a process that keeps running looks for messages that are due, and for changed settings.
const TICK: Duration = Duration::from_millis(500);

/// How often it looks for chores.
const HOUSEKEEPING: Duration = Duration::from_secs(10);

/// So few that no command is slowed by it. A search indexes the rest.
const INDEXED_AT_ONCE: usize = 100;

/// Told of a transfer: what it is, the bytes so far and the bytes in all.
pub type Progress = dyn Fn(&str, u64, u64) + Send + Sync;

/// All that carrying a node's messages takes. Cheap to clone.
#[derive(Clone)]
pub(crate) struct Courier {
    pub store: Store,
    pub progress: Arc<Progress>,
    pub read_snapshot: ReadParts,
    /// Does the chores of every feature, if they are due.
    pub upkeep: fn(&Courier) -> Result<()>,
    /// Whether places that have been silent are left alone.
    pub is_hurried: bool,
    /// When this process last found our first mailbox empty, or 0.
    pub drained: Arc<AtomicU64>,
    pub backlog: backlog::Backlog,
    /// The relays on which this process fails to stay, each with why.
    pub outages: Arc<std::sync::Mutex<BTreeMap<String, String>>>,
}

/// Declares a feature's handle: what a face gets in place of the store and the courier.
macro_rules! handle {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone)]
        #[allow(dead_code, reason = "not every feature sends")]
        pub struct $name {
            store: $crate::store::Store,
            courier: $crate::delivery::Courier,
        }

        impl $name {
            pub(crate) fn of(courier: &$crate::delivery::Courier) -> Self {
                Self { store: courier.store.clone(), courier: courier.clone() }
            }
        }

        impl $crate::os::blocking::Blocking for $name {}
    };
}
pub(crate) use handle;

impl Courier {
    /// This courier, with another way to ask a person.
    pub fn asking(&self, ask: Ask) -> Self {
        let mut courier = self.clone();
        courier.store.context.ask = ask;
        courier
    }

    /// Takes in what waits for us and sends what waits for others. Returns what the owner should
    /// know, such as a relay that is out of reach.
    pub async fn sync(&self, pick: Pick) -> Result<Vec<Warning>> {
        // Draining comes first, since a receipt saves asking after its message.
        let hurried = self.hurried();
        let probe =
            async { if pick == Pick::Eager { hurried.probe_relays().await } else { Ok(()) } };
        let (drained, mail_problems, collected, probed) =
            tokio::join!(self.drain_all(), self.fetch_mail(), hurried.collect_all(), probe);
        let mut problems = collected.and(probed).and(drained)?;
        problems.extend(mail_problems);
        problems.extend(self.flush(pick).await?);
        self.announce().await?;
        if pick == Pick::Eager {
            let delays = self.store.read_async(|db| db.delays()).await?;
            problems.extend(delays.into_iter().map(Warning::Note));
        }
        problems.extend(self.keep_house().await.err().map(Warning::Failed));
        let mut said = HashSet::new();
        problems.retain(|problem| said.insert((self.store.explain)(problem)));
        Ok(problems)
    }

    /// Indexes some of what is new, and does any chores that are due.
    async fn keep_house(&self) -> Result<()> {
        // Boxed, since it is rare and every command's future would hold it.
        Box::pin(self.evict_due()).await?;
        self.blocking(|courier| {
            courier.store.index_some(INDEXED_AT_ONCE).and((courier.upkeep)(courier))
        })
        .await
    }

    /// Takes in messages as they arrive and retries the outbox, for as long as it is polled.
    /// With no mailbox, peers that can be dialled are asked every `poll`.
    pub async fn watch(&self, poll: Duration) -> Result<Infallible> {
        let retry = async {
            let mut polled = Instant::now();
            loop {
                sleep(TICK).await;
                if polled.elapsed() >= poll {
                    self.store.log_failure(self.hurried().collect_all().await);
                    polled = Instant::now();
                }
                self.store.log_failure(self.flush(self.backlog.pick(Instant::now())).await);
            }
        };
        let chores = async {
            loop {
                self.store.log_failure(self.keep_house().await);
                sleep(HOUSEKEEPING).await;
            }
        };
        let mistakes = self.following(
            |db| Ok(db.settings().err().map(|error| db.words(error))),
            async |mistake| {
                if let Some(mistake) = mistake {
                    self.store.warn(Warning::Note(format!(
                        "{mistake}; the earlier settings hold until it is mended"
                    )));
                }
                pending().await
            },
        );
        tokio::select! {
            failed = mistakes => failed,
            never = retry => never,
            never = chores => never,
            never = self.watch_mail() => never,
            failed = self.watch_mailboxes() => failed,
        }
    }

    /// [`Courier::watch`]es until `arrived` holds. False if `patience` runs out first.
    pub async fn wait(
        &self,
        patience: Option<Duration>,
        arrived: impl Fn(&Db) -> Result<bool> + Clone + Send + Sync + 'static,
    ) -> Result<bool> {
        if self.store.read_async(arrived.clone()).await? {
            return Ok(true);
        }
        let look = async {
            while !self.store.read_async(arrived.clone()).await? {
                sleep(LOOK).await;
            }
            Ok(true)
        };
        let arrived = tokio::select! {
            arrived = look => arrived,
            Err(error) = self.watch(Duration::ZERO) => Err(error),
            () = sleep(patience.unwrap_or(Duration::MAX)) => Ok(false),
        }?;
        // The watch may have been stopped between its commit and its receipt.
        if arrived {
            self.sync(Pick::Due).await?;
        }
        Ok(arrived)
    }

    /// Runs the `work` that `look` calls for, and begins anew whenever `look` sees something else.
    async fn following<T, F>(
        &self,
        look: fn(&Db) -> Result<T>,
        work: impl Fn(T) -> F,
    ) -> Result<Infallible>
    where
        T: Clone + PartialEq + Send + Sync + 'static,
        F: Future<Output = Infallible>,
    {
        loop {
            let seen = self.store.read_async(look).await?;
            let changed = async {
                while self.store.read_async(look).await? == seen {
                    sleep(TICK).await;
                }
                Ok::<_, Error>(())
            };
            tokio::select! { changed = changed => changed?, never = work(seen.clone()) => match never {} }
        }
    }
}

impl Blocking for Courier {}

//! Our mailboxes at relays: getting them, draining them and waiting on them.

use std::{
    collections::BTreeMap,
    convert::Infallible,
    future::pending,
    sync::{MutexGuard, PoisonError, atomic::Ordering::Relaxed},
    time::Duration,
};

use futures::future::join_all;
use hnode_protocol::{
    Host,
    relay::{MAX_LISTED, Waiting},
};
use hnode_relay::Client;
use tokio::time::{Instant, sleep};

use super::visit::Visit;
use crate::{
    context::settings::Settings,
    delivery::{
        Courier,
        card::OwnCard,
        outbox::Pick,
        relays::{Relay, Relays},
    },
    error::{Error, Result, Warning},
    ledger::Route,
    os::blocking::Blocking,
    store::Db,
};

/// How long one listing waits before card and passes are renewed.
const WAIT: Duration = Duration::from_secs(60);
/// The pauses after a lost connection double from the first to the last.
const BACKOFF: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(10));
/// Envelopes taken in before their receipts are sent and the relay may delete them.
const BATCH: usize = 64;

impl Courier {
    /// Makes the relay behind `client` our home, and gives it our card.
    pub async fn move_in(&self, client: Client, relay: Relay) -> Result<()> {
        let mut visit = self.log_in(client, relay).await?;
        // Asked twice: nothing is saved unless the relay agrees, and only then can the card name it.
        let named = self.register(&mut visit).await?.is_some_and(|it| it.name.is_some());
        let home = Relay { named, ..visit.relay.clone() };
        self.store.write_async(move |db| db.set_home(&home)).await?;
        self.register(&mut visit).await.map(drop)
    }

    /// Gives every mailbox our present card and passes, and returns what failed.
    pub async fn renew(&self) -> Result<Vec<Warning>> {
        let (relays, hurried) = (self.store.read_async(|db| db.mailboxes()).await?, self.hurried());
        let outcomes = join_all(relays.iter().map(|relay| hurried.enter(relay))).await;
        Ok(outcomes.into_iter().filter_map(Result::err).map(Warning::Failed).collect())
    }

    /// Stays on every mailbox for as long as it is polled. A change to the mailboxes, or to what the
    /// settings put on our card, is told to the relays at once.
    pub(in crate::delivery) async fn watch_mailboxes(&self) -> Result<Infallible> {
        let attend_all = async |(relays, ..): (Vec<Relay>, String, bool)| {
            self.outages().clear();
            join_all(relays.iter().map(|relay| self.attend(relay))).await;
            pending().await
        };
        self.following(
            |db| {
                let Settings { name, listed, .. } = db.working_settings();
                Ok((db.mailboxes()?, name, listed))
            },
            attend_all,
        )
        .await
    }

    /// Drains every mailbox, and returns what failed.
    pub async fn drain_all(&self) -> Result<Vec<Warning>> {
        let (relays, hurried) = (self.store.read_async(|db| db.mailboxes()).await?, self.hurried());
        let drain = async |relay| self.empty(&mut hurried.enter(relay).await?).await;
        let outcomes = join_all(relays.iter().map(drain)).await;
        Ok(outcomes.into_iter().filter_map(Result::err).map(Warning::Failed).collect())
    }

    /// With no relay of our own, asks `host` for a small mailbox, so that answers can reach us.
    pub(super) async fn open_reply_mailbox(&self, host: Host) -> Result<()> {
        let relay = self.store.write_async(move |db| {
            if db.home_relay()?.is_some() {
                return Ok(None);
            }
            db.expect_replies(&host)?;
            db.relay(&host)
        });
        // The message goes even if the pool is full: the mailbox is asked for again at each drain.
        if let Some(relay) = relay.await? {
            self.store.log_failure(self.enter(&relay).await);
        }
        Ok(())
    }

    pub fn outages(&self) -> MutexGuard<'_, BTreeMap<String, String>> {
        self.outages.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Stays on one mailbox, reconnecting with backoff.
    async fn attend(&self, relay: &Relay) -> Infallible {
        let mut pause = BACKOFF.0;
        self.backlog.expect();
        loop {
            let attended = async {
                let mut visit = self.enter(relay).await?;
                loop {
                    let renewed = Instant::now();
                    self.empty(&mut visit).await?;
                    if self.outages().remove(&relay.host.to_string()).is_some() {
                        let back = format!("mail is coming in from the relay {} again", relay.host);
                        self.store.warn(Warning::Note(back));
                    }
                    while renewed.elapsed() < WAIT {
                        // Only a lost connection is worth a quick return: a full disk stays full.
                        self.drain(&mut visit, WAIT).await.inspect_err(|error| {
                            if matches!(error, Error::Unreachable(_)) {
                                pause = BACKOFF.0;
                            }
                        })?;
                    }
                    visit.told = None;
                    self.register(&mut visit).await?;
                }
            };
            let Err::<Infallible, Error>(error) = attended.await;
            let failure = Warning::Failed(error);
            self.outages().insert(relay.host.to_string(), (self.store.explain)(&failure));
            self.store.warn(failure);
            // Jitter, so that a relay's nodes do not all return in the same instant.
            sleep(pause.mul_f32(0.5 + f32::from(hnode_keys::random::<1>()[0]) / 510.0)).await;
            pause = (pause * 2).min(BACKOFF.1);
        }
    }

    /// Takes in all that waits. Nothing sealed to an earlier key can then be there.
    async fn empty(&self, visit: &mut Visit) -> Result<()> {
        let (host, key) =
            (visit.host().clone(), visit.told.as_ref().map(|it| it.card.sealing.id()));
        while self.drain(visit, Duration::ZERO).await? == MAX_LISTED {}
        let note = move |db: &Db| db.set_drained(&host, key).and_then(|()| db.retire());
        self.store.write_async(note).await
    }

    /// Takes in one listing, waiting up to `wait` for it. Returns how long it was.
    async fn drain(&self, visit: &mut Visit, wait: Duration) -> Result<usize> {
        let waiting = visit.mailbox.list(wait).await.map_err(|error| visit.failed(error))?;
        let (mut outcome, listed) = (Ok(waiting.len()), self.store.now());
        let _taking_in = (!waiting.is_empty()).then(|| self.backlog.taking_in());
        for batch in waiting.chunks(BATCH) {
            let mut taken = Vec::new();
            for envelope in batch {
                match self.receive(visit, envelope).await {
                    Ok(()) => taken.push(envelope.hash),
                    // It stays at the relay, and does not hold up those behind it.
                    Err(error) => outcome = Err(error),
                }
                if visit.mailbox.is_closed() {
                    break;
                }
            }
            // A new guest has its lane by the time that it learns that it is one.
            outcome = self.register(visit).await.and(outcome);
            // Receipts go first, so a sender who finds its envelope gone also finds the receipt.
            self.flush(Pick::Receipts).await?;
            visit.mailbox.ack(&taken).await.map_err(|error| visit.failed(error))?;
        }
        let first = visit.told.as_ref().and_then(|told| told.card.relays.first());
        if outcome.is_ok() && waiting.len() < MAX_LISTED && first == Some(visit.host()) {
            self.drained.store(listed, Relaxed);
        }
        outcome
    }

    /// When this succeeds, the relay may delete the envelope.
    async fn receive(&self, visit: &Visit, envelope: &Waiting) -> Result<()> {
        let hash = envelope.hash;
        let taken = async {
            let Some(file) = self.download(visit, envelope).await? else { return Ok(()) };
            self.blocking(move |courier| match courier.take(file.path(), Route::Relay) {
                Err(Error::BadEnvelope(why)) => courier.set_aside(Some(file), hash, &why),
                outcome => outcome.map(drop),
            })
            .await
        };
        match taken.await {
            // Its start was enough to tell.
            Err(Error::BadEnvelope(why)) => {
                self.blocking(move |courier| courier.set_aside(None, hash, &why)).await
            }
            outcome => outcome,
        }
    }
}

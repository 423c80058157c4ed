//! Our mailboxes at relays: registering them, draining them and waiting on them.

use std::{convert::Infallible, future::pending, time::Duration};

use futures::future::join_all;
use hnode_keys::{Address, KeyId, Pass};
use hnode_protocol::{
    Hash, Host,
    relay::{MAX_LISTED, MAX_PASSES, Plan, Refusal, Registered, Waiting},
};
use hnode_relay::{Client, ClientError, Mailbox, Registration};
use tokio::time::{Instant, sleep};

use super::relay_error;
use crate::{
    context::settings::Settings,
    delivery::{
        Courier,
        card::OwnCard,
        outbox::Pick,
        peers::Peers,
        relays::{Relay, Relays},
    },
    error::{Error, Result, Warning},
    ledger::Route,
    os::blocking::Blocking,
    store::Db,
    trust::InviteRows,
};

/// How long one listing waits before card and passes are renewed.
const WAIT: Duration = Duration::from_secs(60);
/// The pauses after a lost connection double from the first to the last.
const BACKOFF: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(10));
/// Envelopes taken in before their receipts are sent and the relay may delete them.
const BATCH: usize = 64;

impl Courier {
    /// Makes the relay behind `client` our home, and gives it our card.
    pub async fn move_in(&self, client: Client, mut relay: Relay) -> Result<()> {
        let mailbox =
            client.login(&self.store.me).await.map_err(|error| relay_error(&relay.host, error))?;
        // Asked twice: nothing is saved unless the relay agrees, and only then can the card name it.
        relay.named = self.register(&mailbox, &relay).await?.0.name.is_some();
        let home = relay.clone();
        self.store.write_async(move |db| db.set_home(&home)).await?;
        self.register(&mailbox, &relay).await.map(drop)
    }

    /// Gives every mailbox our present card and passes, and returns what failed.
    pub async fn renew(&self) -> Result<Vec<Warning>> {
        let relays = self.store.read_async(|db| db.mailboxes()).await?;
        let outcomes = join_all(relays.iter().map(|relay| self.enter(relay))).await;
        Ok(outcomes.into_iter().filter_map(Result::err).map(Warning::Failed).collect())
    }

    /// Logs in to one of our mailboxes, and renews it. Also returns the id of the key on its card.
    pub async fn enter(&self, relay: &Relay) -> Result<(Mailbox, KeyId)> {
        let client = self.connect(&relay.host).await?;
        let mailbox =
            client.login(&self.store.me).await.map_err(|error| relay_error(&relay.host, error))?;
        let (_, key) = self.register(&mailbox, relay).await?;
        Ok((mailbox, key))
    }

    /// Stays on every mailbox for as long as it is polled. A change to the mailboxes, or to what the
    /// settings put on our card, is told to the relays at once.
    pub(in crate::delivery) async fn watch_mailboxes(&self) -> Result<Infallible> {
        let attend_all = async |(relays, ..): (Vec<Relay>, String, bool)| {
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
        let relays = self.store.read_async(|db| db.mailboxes()).await?;
        let drained = join_all(relays.iter().map(async |relay| {
            let (mailbox, key) = self.enter(relay).await?;
            while self.drain(&mailbox, &relay.host, Duration::ZERO).await? == MAX_LISTED {}
            Ok::<_, Error>(key)
        }));
        let (mut keys, mut problems) = (Vec::new(), Vec::new());
        for outcome in drained.await {
            match outcome {
                Ok(key) => keys.push(key),
                Err(error) => problems.push(error.into()),
            }
        }
        let all_drained = problems.is_empty();
        self.store
            .blocking(move |store| {
                store.write(|db| {
                    let current = db.card()?.sealing.id();
                    let all_have_it = all_drained && keys.iter().all(|key| *key == current);
                    if all_have_it { db.retire(current) } else { Ok(()) }
                })?;
                store.sweep().map(|()| problems)
            })
            .await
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

    async fn register(&self, mailbox: &Mailbox, relay: &Relay) -> Result<(Registered, KeyId)> {
        let key = relay.key;
        let own = self.store.write_async(move |db| {
            Ok((db.card()?, passes(db, key)?, db.working_settings().listed))
        });
        let (card, mut passes, listed) = own.await?;
        let join = relay.join.as_ref().map(|join| join.secret.clone());
        let plan = if relay.home { Plan::Full { join } } else { Plan::Reply };
        let mut limit = MAX_PASSES;
        loop {
            passes.truncate(limit);
            let listed = relay.home && listed;
            match mailbox
                .register(Registration {
                    card: card.clone(),
                    passes: passes.clone(),
                    plan: plan.clone(),
                    listed,
                })
                .await
            {
                // Those whose pass does not fit share the strangers' lane.
                Err(ClientError::Refused(Refusal::TooManyPasses { limit: fewer }))
                    if (fewer as usize) < passes.len() =>
                {
                    limit = fewer as usize
                }
                outcome => {
                    return Ok((
                        outcome.map_err(|error| relay_error(&relay.host, error))?,
                        card.sealing.id(),
                    ));
                }
            }
        }
    }

    /// Stays on one mailbox, reconnecting with backoff.
    async fn attend(&self, relay: &Relay) -> Infallible {
        let mut pause = BACKOFF.0;
        loop {
            let attended = async {
                let (mailbox, _) = self.enter(relay).await?;
                let mut renewed = Instant::now();
                loop {
                    // Only a lost connection is worth a quick return: a full disk stays full.
                    self.drain(&mailbox, &relay.host, WAIT).await.inspect_err(|error| {
                        if matches!(error, Error::Unreachable(_)) {
                            pause = BACKOFF.0;
                        }
                    })?;
                    if renewed.elapsed() >= WAIT {
                        self.register(&mailbox, relay).await?;
                        renewed = Instant::now();
                    }
                }
            };
            self.store.log_failure::<Infallible>(attended.await);
            // Jitter, so that a relay's nodes do not all return in the same instant.
            sleep(pause.mul_f32(0.5 + f32::from(hnode_keys::random::<1>()[0]) / 510.0)).await;
            pause = (pause * 2).min(BACKOFF.1);
        }
    }

    /// Takes in one listing, waiting up to `wait` for it. Returns how long it was.
    async fn drain(&self, mailbox: &Mailbox, host: &Host, wait: Duration) -> Result<usize> {
        let waiting = mailbox.list(wait).await.map_err(|error| relay_error(host, error))?;
        let mut outcome = Ok(waiting.len());
        for batch in waiting.chunks(BATCH) {
            let mut taken = Vec::new();
            for envelope in batch {
                match self.receive(mailbox, host, envelope).await {
                    Ok(()) => taken.push(envelope.hash),
                    // It stays at the relay, and does not hold up those behind it.
                    Err(error) => outcome = Err(error),
                }
                if mailbox.is_closed() {
                    break;
                }
            }
            // Receipts go first, so a sender who finds its envelope gone also finds the receipt.
            self.flush(Pick::Receipts).await?;
            mailbox.ack(&taken).await.map_err(|error| relay_error(host, error))?;
        }
        outcome
    }

    /// When this succeeds, the relay may delete the envelope.
    async fn receive(&self, mailbox: &Mailbox, host: &Host, envelope: &Waiting) -> Result<()> {
        let hash: Hash = envelope.hash;
        let Some(file) = self.download(mailbox, host, envelope).await? else { return Ok(()) };
        self.blocking(move |courier| match courier.take(file.path(), Route::Relay) {
            Err(Error::BadEnvelope(why)) => courier.set_aside(file, hash, &why),
            outcome => outcome.map(drop),
        })
        .await
    }
}

/// The hashes of the passes that get a lane of their own at `relay`, the most trusted first.
fn passes(db: &Db, relay: Address) -> Result<Vec<[u8; 32]>> {
    let holders = db.pass_holders()?;
    let holders = holders.into_iter().map(|holder| db.me.pass_from(holder, relay));
    let invites = db.open_invites()?;
    let invited = invites.iter().map(|secret| Pass::invited(&secret.0, db.me.address(), relay));
    Ok(holders.chain(invited).take(MAX_PASSES).map(|pass| pass.hash()).collect())
}

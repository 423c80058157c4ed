//! Our mailboxes at relays: registering them, draining them and waiting on them.

use std::{convert::Infallible, time::Duration};

use futures::future::join_all;
use hnode_keys::{Address, KeyId, Pass};
use hnode_protocol::{
    Hash, Host,
    relay::{MAX_LISTED, MAX_PASSES, Plan, Refusal, Registered, Waiting},
};
use hnode_relay::{Client, ClientError, Mailbox, Registration};
use tokio::time::{Instant, sleep};

use super::{Courier, relay_error};
use crate::{
    error::{Error, Result},
    store::{Db, handoffs::Route, now, outbox::Pick, relays::Relay},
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
            client.login(&self.me).await.map_err(|error| relay_error(&relay.host, error))?;
        // Asked twice: nothing is saved unless the relay agrees, and only then can the card name it.
        relay.named = self.register(&mailbox, &relay).await?.0.name.is_some();
        self.store.write(|db| db.set_home(&relay, now()))?;
        self.register(&mailbox, &relay).await.map(drop)
    }

    /// Gives every mailbox our present card and passes, and returns what failed.
    pub async fn renew(&self) -> Result<Vec<String>> {
        let relays = self.store.read(|db| db.mailboxes(now()))?;
        let outcomes = join_all(relays.iter().map(|relay| self.enter(relay))).await;
        Ok(outcomes.into_iter().filter_map(Result::err).map(|error| error.message).collect())
    }

    /// Logs in to one of our mailboxes, and renews it. Also returns the id of the key on its card.
    pub async fn enter(&self, relay: &Relay) -> Result<(Mailbox, KeyId)> {
        let client = self.connect(&relay.host).await?;
        let mailbox =
            client.login(&self.me).await.map_err(|error| relay_error(&relay.host, error))?;
        let (_, key) = self.register(&mailbox, relay).await?;
        Ok((mailbox, key))
    }

    /// Takes in envelopes as they arrive and retries the outbox, for as long as it is polled.
    /// With no mailbox, peers that can be dialled are asked every `poll`.
    pub async fn watch(&self, poll: Duration) -> Result<Infallible> {
        let retry = async {
            let mut polled = Instant::now();
            loop {
                sleep(Duration::from_millis(500)).await;
                if polled.elapsed() >= poll {
                    log(self.collect_all().await);
                    polled = Instant::now();
                }
                log(self.flush(Pick::Due).await);
            }
        };
        let mailboxes = async {
            loop {
                let relays = self.store.read(|db| db.mailboxes(now()))?;
                let names = |relays: &[Relay]| -> Vec<_> {
                    relays
                        .iter()
                        .map(|relay| {
                            (relay.host.clone(), relay.key, relay.home, relay.join.clone())
                        })
                        .collect()
                };
                let changed = async {
                    while names(&self.store.read(|db| db.mailboxes(now()))?) == names(&relays) {
                        sleep(Duration::from_millis(500)).await;
                    }
                    Ok::<_, Error>(())
                };
                tokio::select! {
                    outcome = changed => outcome?,
                    _ = join_all(relays.iter().map(|relay| self.attend(relay))), if !relays.is_empty() => {}
                }
            }
        };
        tokio::select! { never = retry => never, never = self.watch_mail() => Ok(never), failed = mailboxes => failed }
    }

    /// Drains every mailbox, and returns what failed.
    pub async fn drain_all(&self) -> Result<Vec<String>> {
        let relays = self.store.read(|db| db.mailboxes(now()))?;
        let drained = join_all(relays.iter().map(async |relay| {
            let (mailbox, key) = self.enter(relay).await?;
            while self.drain(&mailbox, &relay.host, Duration::ZERO).await? == MAX_LISTED {}
            Ok::<_, Error>(key)
        }));
        let drained = drained.await;
        let problems: Vec<_> = drained
            .iter()
            .filter_map(|outcome| Some(outcome.as_ref().err()?.message.clone()))
            .collect();
        self.store.write(|db| {
            let current = self.card(db)?.sealing.id();
            let all_have_it = drained.iter().all(|outcome| *outcome == Ok(current));
            if all_have_it { self.store.retire(db, current, now()) } else { Ok(()) }
        })?;
        self.store.sweep()?;
        Ok(problems)
    }

    /// With no relay of our own, asks `host` for a small mailbox, so that answers can reach us.
    pub(super) async fn open_reply_mailbox(&self, host: &Host) -> Result<()> {
        let relay = self.store.write(|db| {
            if db.home_relay()?.is_some() {
                return Ok(None);
            }
            db.expect_replies(host, now())?;
            db.relay(host)
        })?;
        // The message goes even if the pool is full: the mailbox is asked for again at each drain.
        if let Some(relay) = relay {
            log(self.enter(&relay).await);
        }
        Ok(())
    }

    async fn register(&self, mailbox: &Mailbox, relay: &Relay) -> Result<(Registered, KeyId)> {
        let (card, mut passes) =
            self.store.write(|db| Ok((self.card(db)?, self.passes(db, relay.key)?)))?;
        let join = relay.join.as_ref().map(|join| join.secret.clone());
        let plan = if relay.home { Plan::Full { join } } else { Plan::Reply };
        let mut limit = MAX_PASSES;
        loop {
            passes.truncate(limit);
            let listed = relay.home && self.config.listed;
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

    /// The hashes of the passes that get a lane of their own at `relay`, the most trusted first.
    fn passes(&self, db: &Db, relay: Address) -> Result<Vec<[u8; 32]>> {
        let holders = db.pass_holders(now())?;
        let holders = holders.into_iter().map(|holder| self.me.pass_from(holder, relay));
        let invites = db.open_invites(now())?;
        let invited =
            invites.iter().map(|secret| Pass::invited(&secret.0, self.me.address(), relay));
        Ok(holders.chain(invited).take(MAX_PASSES).map(|pass| pass.hash()).collect())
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
                        if error.code == "unreachable" {
                            pause = BACKOFF.0;
                        }
                    })?;
                    if renewed.elapsed() >= WAIT {
                        self.register(&mailbox, relay).await?;
                        renewed = Instant::now();
                    }
                }
            };
            log::<Infallible>(attended.await);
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
            Err(error) if error.code == "bad_envelope" => courier.set_aside(file, hash, &error),
            outcome => outcome.map(drop),
        })
        .await
    }
}

/// For work that nobody waits on, and that is tried again later.
pub(super) fn log<T>(outcome: Result<T>) {
    if let Err(error) = outcome {
        tracing::warn!("{}", crate::text::terminal(&error.message));
    }
}

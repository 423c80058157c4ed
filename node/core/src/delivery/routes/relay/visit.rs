//! Logging in to a mailbox of ours, and keeping the relay's copy of our card and passes current.

use std::io::Cursor;

use hnode_keys::{Address, Identity};
use hnode_protocol::{
    Hash, Host, SignedCard,
    relay::{Deposit, Plan, Refusal, Registered},
};
use hnode_relay::{Client, ClientError, Mailbox, Registration};

use super::{lanes::lanes, relay_error};
use crate::{
    delivery::{Courier, card::OwnCard, relays::Relay},
    error::{Error, Result},
    store::Db,
};

/// One connection to a mailbox of ours.
pub(crate) struct Visit {
    pub(super) relay: Relay,
    pub mailbox: Mailbox,
    client: Client,
    /// What the relay was last told on it.
    pub(super) told: Option<Told>,
}

/// All that a registration is made of.
#[derive(PartialEq)]
pub(super) struct Told {
    pub card: SignedCard,
    passes: Vec<[u8; 32]>,
    listed: bool,
}

impl Courier {
    /// Logs in to one of our mailboxes, and renews it.
    pub async fn enter(&self, relay: &Relay) -> Result<Visit> {
        // Without our home there is nothing to list, so it is always worth the wait.
        let courier = Self { is_hurried: self.is_hurried && !relay.home, ..self.clone() };
        let enter = async |client| {
            let mut visit = self.log_in(client, relay.clone()).await?;
            self.register(&mut visit).await.map(|_| visit)
        };
        courier.at_relay(&relay.host, enter).await
    }

    pub(super) async fn log_in(&self, client: Client, relay: Relay) -> Result<Visit> {
        let mailbox = client.clone().login(&self.store.me).await;
        let mailbox = mailbox.map_err(|error| relay_error(&relay.host, error))?;
        Ok(Visit { relay, mailbox, client, told: None })
    }

    /// Tells the relay our card and passes, unless it was told just those on this visit.
    pub(super) async fn register(&self, visit: &mut Visit) -> Result<Option<Registered>> {
        let (me, key) = (self.store.address(), visit.relay.key);
        let mut told = self.store.write_async(move |db| Told::now(db, key)).await?;
        if visit.told.as_ref() == Some(&told) {
            return Ok(None);
        }
        let both = async || tokio::try_join!(visit.tell(&told), visit.client.card(me));
        let both = match both().await {
            Err(ClientError::Refused(Refusal::JoinNeeded)) if visit.relay.voucher.is_some() => {
                // Boxed, since it is rare and every command's future would hold it.
                Box::pin(self.reclaim(&visit.relay)).await?;
                both().await
            }
            outcome => outcome,
        };
        let (registered, kept) = both.map_err(|error| visit.failed(error))?;
        // A relay keeps the card with the highest number. That may be one of another copy of this
        // node, such as a trial of its recovery phrase, whose sealing key we lack.
        let is_rival =
            |kept: &SignedCard| *kept != told.card && kept.sequence >= told.card.sequence;
        if let Some(rival) = kept.filter(is_rival) {
            let outrank = move |db: &Db| db.outrank(&rival).and_then(|()| Told::now(db, key));
            told = self.store.write_async(outrank).await?;
            visit.tell(&told).await.map_err(|error| visit.failed(error))?;
        }
        visit.told = Some(told);
        Ok(Some(registered))
    }
}

impl Visit {
    pub(super) fn host(&self) -> &Host {
        &self.relay.host
    }

    pub(super) fn failed(&self, error: ClientError) -> Error {
        relay_error(self.host(), error)
    }

    /// Whether the relay's clock has reached `time`. A relay tells no time, but it refuses a deposit
    /// as expired before it sees that this one has no true hash, and so stores nothing either way.
    pub async fn has_reached(&self, me: &Identity, time: u64) -> Result<bool> {
        let (to, hash) = (me.address(), Hash::of(b""));
        let pass = me.pass_to(to, self.relay.key);
        let deposit = Deposit { to, pass, hash, size: 1, expires: time };
        match self.client.deposit(deposit, Cursor::new([0]), &|_| ()).await {
            Err(ClientError::Refused(Refusal::Expired)) => Ok(true),
            Err(ClientError::Refused(Refusal::Corrupt)) | Ok(()) => Ok(false),
            Err(error) => Err(self.failed(error)),
        }
    }

    async fn tell(&self, told: &Told) -> Result<Registered, ClientError> {
        let Relay { home, join, .. } = &self.relay;
        let join = join.as_ref().map(|join| join.secret.clone());
        let mut registration = Registration {
            card: told.card.clone(),
            passes: told.passes.clone(),
            plan: if *home { Plan::Full { join } } else { Plan::Reply },
            listed: *home && told.listed,
        };
        loop {
            match self.mailbox.register(registration.clone()).await {
                // Those whose pass does not fit share the strangers' lane.
                Err(ClientError::Refused(Refusal::TooManyPasses { limit }))
                    if (limit as usize) < registration.passes.len() =>
                {
                    registration.passes.truncate(limit as usize)
                }
                outcome => return outcome,
            }
        }
    }
}

impl Told {
    fn now(db: &Db, relay: Address) -> Result<Self> {
        let (card, passes) = (db.card()?, lanes(db, relay)?);
        Ok(Self { card, passes, listed: db.working_settings().listed })
    }
}

//! What a face can ask of delivery: choosing and leaving a relay, and keeping mail flowing.

use std::{convert::Infallible, time::Duration};

use hnode_keys::Address;
use hnode_protocol::{Host, MailboxName, Who, invite::Invite, relay::Join, roster::Code};
use hnode_relay::{Client, ClientError, net::NetError};
use serde::Serialize;
use tokio::time::sleep;

use super::{
    handle,
    notices::Notices,
    outbox::{Outbox, Pick},
    relays::{Relay, Relays},
    routes::relay_error,
};
use crate::{
    error::{DeliveryError, Result, Warning},
    os::{blocking::Blocking, files},
    store::Db,
};

/// How often a node with no mailbox asks the peers that it can dial for answers.
const COLLECT_EVERY: Duration = Duration::from_secs(5);

handle! {
    /// This node's mailboxes and outbox.
    Mailboxes
}

/// What others need to know to reach a node.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Me {
    /// Its key.
    pub address: Address,
    /// The name on its card.
    pub name: String,
    /// Its short name at its relay, if it has one.
    pub mailbox: Option<Who>,
    /// `address@relay`, if it has a relay.
    pub reach: Option<Who>,
}

impl Mailboxes {
    /// How to reach this node.
    pub fn me(&self) -> Result<Me> {
        let (address, home) = (self.store.address(), self.store.read(|db| db.home_relay())?);
        Ok(Me {
            address,
            name: self.store.working_settings().name,
            mailbox: home
                .clone()
                .filter(|home| home.named)
                .map(|home| Who::Mailbox(MailboxName::of(address), home.host)),
            reach: home.map(|home| Who::Address(address, Some(home.host))),
        })
    }

    /// Drains the mailboxes and flushes the outbox. Returns what went wrong on the way.
    pub async fn sync(&self) -> Result<Vec<Warning>> {
        let mut problems = self.courier.sync(Pick::Eager).await?;
        problems.extend(self.notices().await?);
        Ok(problems)
    }

    /// What has happened while nobody looked. Each is given once, so the caller must show it.
    pub async fn notices(&self) -> Result<Vec<Warning>> {
        let told = |db: &Db| Ok((db.take_notices()?, db.report_refused_joins()?));
        let (mut problems, refused) = self.store.write_async(told).await?;
        problems.extend(refused.iter().map(|inviter| Warning::Note(format!(
            "{inviter} turned your invite code down: it was used up, revoked or expired. Ask for a new one"
        ))));
        Ok(problems)
    }

    /// Drains the mailboxes, before an answer to something that may still be at the relay.
    pub async fn catch_up(&self) -> Result<()> {
        self.courier.sync(Pick::Due).await.map(drop)
    }

    /// Gives every mailbox our present card and passes, and returns what failed.
    pub async fn renew(&self) -> Result<Vec<Warning>> {
        self.courier.renew().await
    }

    /// Takes in mail and retries the outbox until the future is dropped.
    pub async fn keep_up(&self) -> Result<Infallible> {
        let problems = self.courier.sync(Pick::Eager).await?;
        problems.into_iter().for_each(|problem| self.store.warn(problem));
        self.courier.watch(COLLECT_EVERY).await
    }

    /// While that runs, why it takes in no mail from each relay at which it fails.
    pub fn outages(&self) -> Vec<String> {
        self.courier.outages().values().cloned().collect()
    }

    /// [`Mailboxes::keep_up`] for several agent sessions, of which one does it for all.
    pub async fn keep_up_in_turn(&self) -> Result<Infallible> {
        loop {
            if let Some(_alone) = files::try_lock_async(&self.store.home, "mcp-watch").await? {
                return self.courier.watch(COLLECT_EVERY).await;
            }
            sleep(COLLECT_EVERY).await;
        }
    }

    /// Gets a mailbox at a relay, given as its join string or as `host:port`. A relay whose key
    /// has changed is refused unless `repin` is set.
    pub async fn use_relay(&self, relay: &str, repin: bool) -> Result<Me> {
        let (host, join) = if relay.to_lowercase().contains(Join::PREFIX) {
            let join: Join = relay.parse().map_err(DeliveryError::BadJoin)?;
            (join.host.clone(), Some(join))
        } else if relay.parse::<Invite>().is_ok() || relay.parse::<Code>().is_ok() {
            return Err(DeliveryError::InviteForJoin.into());
        } else {
            (relay.parse::<Host>()?, None)
        };
        self.store.consent_async(format!("keep your mail at the relay {host}")).await?;
        let known = self.courier.known_relay(&host).await?;
        let pinned = known.as_ref().map(|known| known.key).filter(|_| !repin);
        let promised = join.as_ref().map(|join| join.key);
        let client = Client::connect(&host, promised).await.map_err(|error| match error {
            ClientError::Net(source @ NetError::WrongKey { .. }) => {
                DeliveryError::OtherRelay { host: host.clone(), source: source.into() }.into()
            }
            _ => relay_error(&host, error),
        })?;
        let key = client.key();
        if let Some(expected) = pinned.filter(|&pinned| pinned != key) {
            let (source, by_join) =
                (NetError::WrongKey { expected, found: key }.into(), join.is_some());
            return Err(DeliveryError::ChosenKeyChanged { host, source, by_join }.into());
        }
        // A secret is never shown to another key than the one that issued it.
        let voucher = known.as_ref().filter(|it| it.key == key).and_then(|it| it.voucher.clone());
        let join = join.or(known.and_then(|known| known.join).filter(|join| join.key == key));
        let relay = Relay { host, key, home: true, join, voucher, named: false };
        self.courier.move_in(client, relay).await?;
        self.courier.renew().await?;
        self.blocking(Self::me).await
    }

    /// Accepts the key that the relay at `host` has now, without making it ours.
    pub async fn repin(&self, host: Host) -> Result<Address> {
        self.store.consent_async(format!("accept a new key for the relay {host}")).await?;
        let key =
            Client::connect(&host, None).await.map_err(|error| relay_error(&host, error))?.key();
        self.store.write_async(move |db| db.pin(&host, key).map(|()| key)).await
    }

    /// Takes in what waits at `host`, if it answers, and stops using our mailbox there.
    pub async fn leave(&self, host: Host) -> Result<Vec<Warning>> {
        let problems = self.sync().await?;
        let leave = move |db: &Db| match db.leave(&host)? {
            true => Ok(()),
            false => Err(DeliveryError::NotOurRelay(host).into()),
        };
        self.store.write_async(leave).await?;
        self.courier.renew().await?;
        Ok(problems)
    }
}

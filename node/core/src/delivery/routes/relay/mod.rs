//! The route through a relay: depositing at other people's mailboxes, and draining our own.

mod deposit;
mod download;
mod lanes;
mod mailbox;
mod round;
mod visit;

use hnode_keys::Address;
use hnode_protocol::{Host, SignedCard, Who, relay::Refusal};
use hnode_relay::{Client, ClientError, net::NetError};
use tokio::time::timeout;

use super::email::Account;
use crate::{
    delivery::{
        Courier,
        peers::Ways,
        relays::{Relay, Relays},
        silence::GLANCE,
    },
    error::{DeliveryError, Error, Result, Unreachable},
    os::blocking::Blocking,
};

pub(crate) use self::round::{Located, Round};

impl Courier {
    /// Connects to a relay, pinning its key at the first meeting.
    pub async fn connect(&self, host: &Host) -> Result<Client> {
        self.at_relay(host, async |client| Ok(client)).await
    }

    /// Connects, and makes the first requests. A relay may fall silent at either step.
    async fn at_relay<T, F: Future<Output = Result<T>>>(
        &self,
        host: &Host,
        first: impl FnOnce(Client) -> F,
    ) -> Result<T> {
        let call = async {
            let pinned = self.known_relay(host).await?.map(|relay| relay.key);
            let client =
                Client::connect(host, pinned).await.map_err(|error| relay_error(host, error))?;
            if pinned.is_none() {
                let (host, key) = (host.clone(), client.key());
                self.store.write_async(move |db| db.pin(&host, key)).await?;
            }
            first(client).await
        };
        let reason = "it has not answered lately, and is tried again in a while".into();
        self.unless_silent(
            host.to_string(),
            Unreachable::Relay { host: host.clone(), reason },
            call,
        )
        .await
    }

    pub async fn known_relay(&self, host: &Host) -> Result<Option<Relay>> {
        let host = host.clone();
        self.store.read_async(move |db| db.relay(&host)).await
    }

    /// Asks `hosts` in turn for the mailbox of `address`, and stops after the first that has it.
    pub async fn locate(
        &self,
        address: Address,
        hosts: &mut (impl Iterator<Item = Host> + Send),
    ) -> Located {
        Round::of(self.clone()).locate(address, None, hosts).await
    }

    /// Fails if nothing could carry a message to `to`. A relay that is out of reach may be a way.
    pub async fn check_route(&self, to: &Who) -> Result<()> {
        let Some(address) = to.address() else {
            return self.store.blocking(|store| Account::of(store).sender("").map(drop)).await;
        };
        let Ways { card, direct, relays, .. } = self.ways(address).await?;
        if address == self.store.address()
            || !direct.is_empty()
            || card.is_some_and(|card| !card.relays.is_empty())
        {
            return Ok(());
        }
        let asked: Vec<_> = relays.iter().map(Host::to_string).collect();
        match timeout(GLANCE, self.locate(address, &mut relays.into_iter())).await {
            Ok(Located::Nowhere) if asked.is_empty() => Err(DeliveryError::NoRoute(address).into()),
            Ok(Located::Nowhere) => Err(DeliveryError::NoMailbox { address, asked }.into()),
            _ => Ok(()),
        }
    }

    /// The newest card of `address`, after asking its node and its relays.
    pub async fn fresh_card(&self, address: Address) -> Result<Option<SignedCard>> {
        let ways = self.ways(address).await?;
        if self.exchange(&ways, &mut Vec::new()).await.is_err() {
            self.locate(address, &mut ways.relays.into_iter()).await;
        }
        Ok(self.ways(address).await?.card)
    }
}

/// Names the relay in its failure.
pub(crate) fn relay_error(host: &Host, error: ClientError) -> Error {
    let host = host.clone();
    match error {
        ClientError::Net(source @ NetError::WrongKey { .. }) => {
            DeliveryError::RelayKeyChanged { host, source: source.into() }.into()
        }
        ClientError::Net(NetError::Unreachable { reason, .. }) => {
            Unreachable::Relay { host, reason }.into()
        }
        ClientError::Net(error) => Unreachable::Relay { host, reason: error.to_string() }.into(),
        ClientError::Refused(refusal @ (Refusal::JoinNeeded | Refusal::JoinWrong)) => {
            DeliveryError::JoinNeeded { host, refusal }.into()
        }
        ClientError::Refused(refusal) => DeliveryError::RelayRefused { host, refusal }.into(),
    }
}

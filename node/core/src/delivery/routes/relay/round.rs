//! What the recipients of one flush share: a connection to each relay, and their commits.

use std::{collections::HashMap, sync::Arc};

use hnode_keys::Address;
use hnode_protocol::{Host, SignedCard};
use hnode_relay::{Client, ClientError, net::NetError};
use tokio::sync::{Mutex, OnceCell, Semaphore};

use super::relay_error;
use crate::{
    delivery::{Courier, commits::Commits, peers::Peers},
    error::{DeliveryError, Error, Result, Unreachable},
    os::blocking::Blocking,
};

/// Envelopes of more than one chunk that go to one relay at once. Each takes a scratch file of its
/// size, and up to 2 MiB of memory.
const UPLOADS: usize = 8;

/// Recipients whose rows are read or sealed at once. More threads would only queue for the database.
const THREADS: usize = 4;

/// One pass over some recipients.
pub(crate) struct Round {
    pub courier: Courier,
    pub commits: Commits,
    threads: Arc<Semaphore>,
    links: Mutex<HashMap<Host, Arc<Link>>>,
}

/// A round's way to one relay.
pub(super) struct Link {
    pub host: Host,
    /// The connection, or why the relay is not tried again in this round.
    client: Mutex<Option<Result<Client, ClientError>>>,
    /// Set once answers can reach us.
    pub replies: OnceCell<()>,
    pub uploads: Semaphore,
}

/// Someone's mailbox, at a relay that is on the line.
pub(crate) struct Destination {
    pub(super) link: Arc<Link>,
    pub(super) client: Client,
    pub(super) card: SignedCard,
}

/// What the relays that we know say about an address.
pub(crate) enum Located {
    /// One has its mailbox.
    At(Box<Destination>),
    /// None has, or we know of none.
    Nowhere,
    /// One could not be asked.
    Unsure(Error),
}

impl Round {
    pub fn of(courier: Courier) -> Self {
        let threads = Arc::new(Semaphore::new(THREADS));
        let commits = Commits::of(&courier.store, threads.clone());
        Self { courier, commits, threads, links: Mutex::default() }
    }

    /// Runs `work` on a thread that may block, when its turn has come.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Courier) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let _turn = self.threads.acquire().await;
        self.courier.blocking(work).await
    }

    /// Asks `hosts` in turn for the mailbox of `address`, and stops after the first that has it.
    /// `known` is the card of it that we keep.
    pub async fn locate(
        &self,
        address: Address,
        known: Option<&SignedCard>,
        hosts: &mut (impl Iterator<Item = Host> + Send),
    ) -> Located {
        let mut located = Located::Nowhere;
        for host in hosts {
            match self.look_at(host, address, known).await {
                Ok(Some(destination)) => return Located::At(destination.into()),
                Err(error) if matches!(located, Located::Nowhere) => {
                    located = Located::Unsure(error)
                }
                _ => {}
            }
        }
        located
    }

    async fn look_at(
        &self,
        host: Host,
        address: Address,
        known: Option<&SignedCard>,
    ) -> Result<Option<Destination>> {
        let new = |host: &Host| {
            let (client, replies, uploads) =
                (Mutex::default(), OnceCell::new(), Semaphore::new(UPLOADS));
            Arc::new(Link { host: host.clone(), client, replies, uploads })
        };
        let link = self.links.lock().await.entry(host).or_insert_with_key(new).clone();
        let (client, card) = match link.card(&self.courier, address, known).await? {
            (_, None) => return Ok(None),
            (client, Some(card)) if known == Some(&card) => (client, card),
            (client, Some(card)) => (client, self.commits.write(move |db| db.learn(&card)).await?),
        };
        Ok(Some(Destination { link, client, card }))
    }
}

impl Link {
    /// Asks for a card. The first to ask connects, and the others wait to see how that ends.
    async fn card(
        &self,
        courier: &Courier,
        of: Address,
        known: Option<&SignedCard>,
    ) -> Result<(Client, Option<SignedCard>)> {
        let ask = |client: Client| async move {
            let card = match known {
                Some(known) => client.newest(known).await,
                None => client.card(of).await,
            };
            Ok((client, card.map_err(|error| relay_error(&self.host, error))?))
        };
        let mut kept = self.client.lock().await;
        match kept.clone() {
            Some(Err(error)) => Err(relay_error(&self.host, error)),
            Some(Ok(client)) if !client.is_closed() => {
                drop(kept);
                self.unless_lost(ask(client).await).await
            }
            _ => {
                let asked = courier.at_relay(&self.host, ask).await;
                *kept = match &asked {
                    Ok((client, _)) => Some(Ok(client.clone())),
                    Err(Error::Delivery(DeliveryError::RelayRefused { refusal, .. })) => {
                        Some(Err((*refusal).into()))
                    }
                    Err(error) => lost(error).map(Err),
                };
                asked
            }
        }
    }

    /// Spares the other recipients the wait, if `outcome` shows that the relay has fallen silent.
    pub async fn unless_lost<T>(&self, outcome: Result<T>) -> Result<T> {
        if let Some(error) = outcome.as_ref().err().and_then(lost) {
            *self.client.lock().await = Some(Err(error));
        }
        outcome
    }
}

fn lost(error: &Error) -> Option<ClientError> {
    let Error::Unreachable(Unreachable::Relay { host, reason }) = error else { return None };
    Some(NetError::Unreachable { host: host.to_string(), reason: reason.clone() }.into())
}

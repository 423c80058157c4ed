//! Sending what is in the outbox, and deciding when to try again.

use std::collections::HashSet;

use futures::{StreamExt, TryStreamExt, stream};
use hnode_keys::{Address, Pass};
use hnode_protocol::{
    HandoffId, Host, SignedCard, Who, limits::RETENTION, message::Message, relay::Deposit,
    thread::Delivery,
};
use hnode_relay::{Client, ClientError};

use super::{Courier, relay_error};
use crate::{
    error::{Error, Result},
    store::{
        Db, files,
        handoffs::Route,
        now,
        outbox::{Outgoing, Pick},
        peers::Peer,
    },
};

/// Peers that are tried at once, so that a few dead hosts do not hold up the rest.
const PEERS_AT_ONCE: usize = 8;
/// The longest pause between two tries, in seconds.
const LONGEST_PAUSE: u64 = 3600;

/// What the relays that we know say about an address.
pub(crate) enum Located {
    /// This one has its mailbox.
    At(Host, Client, Box<SignedCard>),
    /// None has, or we know of none.
    Nowhere,
    /// One could not be asked.
    Unsure(Error),
}

impl Courier {
    /// Tries the picked messages, and returns why any are still on this machine.
    pub async fn flush(&self, pick: Pick) -> Result<Vec<String>> {
        let peers = self.store.write(|db| {
            for row in db.expire(now())?.iter().filter(|row| row.receipt().is_none()) {
                db.advance(
                    HandoffId::of(self.me.address(), row.message),
                    Delivery::Expired,
                    None,
                    now(),
                )?;
            }
            for (id, parts) in db.drop_parked(now().saturating_sub(RETENTION))? {
                self.store.drop_blobs(id, &parts);
            }
            db.awaited(pick, now())
        })?;
        let flushes = stream::iter(peers).map(|peer| self.flush_peer(peer, pick));
        let problems: Vec<_> = flushes.buffer_unordered(PEERS_AT_ONCE).try_collect().await?;
        Ok(problems.into_iter().flatten().collect())
    }

    /// The relays where `peer` may have a mailbox: as typed, as its card says, and our own.
    pub fn relays_of(&self, db: &Db, peer: &Peer) -> Result<Vec<Host>> {
        let carded = peer.card.iter().flat_map(|card| card.relays.clone());
        let mut hosts: Vec<_> = peer
            .relay
            .clone()
            .into_iter()
            .chain(carded)
            .chain(db.home_relay()?.map(|home| home.host))
            .collect();
        let mut known = HashSet::new();
        hosts.retain(|host| known.insert(host.clone()));
        Ok(hosts)
    }

    /// Asks `hosts` in turn for the mailbox of `address`, and stops after the first that has it.
    pub async fn locate(
        &self,
        address: Address,
        hosts: &mut (impl Iterator<Item = Host> + Send),
    ) -> Located {
        let mut located = Located::Nowhere;
        for host in hosts {
            let asked = async {
                let client = self.connect(&host).await?;
                let card = client.card(address).await.map_err(|error| relay_error(&host, error))?;
                card.map(|card| Ok((client, self.learn(&card)?))).transpose()
            };
            match asked.await {
                Ok(Some((client, card))) => return Located::At(host, client, Box::new(card)),
                Err(error) if matches!(located, Located::Nowhere) => {
                    located = Located::Unsure(error)
                }
                _ => {}
            }
        }
        located
    }

    /// The newest card of `address`, after asking its node and its relays.
    pub async fn fresh_card(&self, address: Address) -> Result<Option<SignedCard>> {
        let peer = self.store.read(|db| db.peer(address))?;
        let (direct, relays) = self
            .store
            .read(|db| Ok((db.direct_hosts(address, now())?, self.relays_of(db, &peer)?)))?;
        if self.exchange(&peer, &direct, &mut Vec::new()).await.is_err() {
            self.locate(address, &mut relays.into_iter()).await;
        }
        Ok(self.store.read(|db| db.peer(address))?.card)
    }

    async fn flush_peer(&self, who: Who, pick: Pick) -> Result<Option<String>> {
        let Some(address) = who.address() else { return self.flush_mail(&who, pick).await };
        // The lock is the lease: whoever is told how a thread stands waits for it, the rest pass.
        let name = Self::sending_lock(address);
        let _lease = match pick {
            Pick::Thread(_) => files::await_lock(self.store.home(), &name).await?,
            _ => match files::try_lock(self.store.home(), &name)? {
                Some(lease) => lease,
                None => return Ok(None),
            },
        };
        let (peer, mut rows) =
            self.store.read(|db| Ok((db.peer(address)?, db.picked(&who, pick, now())?)))?;
        let mut problem = None;
        let direct = self.store.read(|db| db.direct_hosts(address, now()))?;
        if !direct.is_empty() && !rows.is_empty() {
            problem = self.exchange(&peer, &direct, &mut rows).await.err();
        }
        let (mut hosts, own) =
            self.store.read(|db| Ok((self.relays_of(db, &peer)?, db.mailboxes(now())?)))?;
        if rows.iter().all(|row| row.receipt() == Some(Delivery::Held)) {
            // A stranger must not be able to make us call a host of its choosing.
            hosts = own.into_iter().map(|relay| relay.host).collect();
        } else if let Some(row) =
            rows.first().filter(|row| row.delivery == Delivery::Stored && !hosts.is_empty())
        {
            // With no receipt so far, the recipient may have moved: each of its relays gets a turn.
            let turn = (row.tries / 4) % hosts.len();
            hosts.rotate_left(turn);
        }
        let mut hosts = hosts.into_iter();
        while !rows.is_empty() {
            let (host, client, card) = match self.locate(address, &mut hosts).await {
                Located::At(host, client, card) => (host, client, card),
                Located::Unsure(error) => {
                    problem = Some(error);
                    break;
                }
                Located::Nowhere => break,
            };
            problem = self.deposit_all(&host, &client, &card, &mut rows).await.err();
        }
        let unrouted = || format!("no relay that we know has a mailbox for {address}");
        let said = problem.as_ref().map_or_else(unrouted, |error| error.message.clone());
        self.store.write(|db| {
            for row in &rows {
                // Read again, since its receipt may have come meanwhile.
                match db.outgoing(row.message)? {
                    // Nobody waits on a receipt that has nowhere to go.
                    Some(row) if problem.is_none() && row.receipt().is_some() => {
                        db.postpone(&row, now() + LONGEST_PAUSE, false)?
                    }
                    Some(row) => {
                        self.postpone(db, Outgoing { problem: Some(said.clone()), ..row })?
                    }
                    None => {}
                }
            }
            Ok(())
        })?;
        Ok(rows
            .iter()
            .any(|row| row.receipt().is_none() && row.delivery == Delivery::Queued)
            .then_some(said))
    }

    /// Leaves in `rows` those that this relay did not take, and fails with the last reason.
    async fn deposit_all(
        &self,
        host: &Host,
        client: &Client,
        card: &SignedCard,
        rows: &mut Vec<Outgoing>,
    ) -> Result<()> {
        if rows.iter().any(|row| row.receipt().is_none()) {
            self.open_reply_mailbox(host).await?;
        }
        let mut outcome = Ok(());
        let mut waiting = std::mem::take(rows).into_iter();
        for row in waiting.by_ref() {
            let Err(error) = self.deposit(host, client, card, &row).await else { continue };
            let broken = error.code == "unreachable";
            rows.push(row);
            outcome = Err(error);
            if broken {
                break;
            }
        }
        rows.extend(waiting);
        outcome
    }

    async fn deposit(
        &self,
        host: &Host,
        client: &Client,
        card: &SignedCard,
        row: &Outgoing,
    ) -> Result<()> {
        let failed = |error: ClientError| relay_error(host, error);
        let there = match row.deposited {
            Some(hash) => client.holds(card.address, hash).await.map_err(failed)?,
            None => false,
        };
        if !there {
            let sealed = self.spool(row, card).await?;
            if !self.store.write(|db| db.begin(row.message, Some(sealed.hash)))? {
                sealed.discard();
                return Ok(());
            }
            let pass = match Message::decode(row.kind, &row.body) {
                Some(Message::Join(secret)) => Pass::invited(&secret.0, card.address, client.key()),
                _ => self.me.pass_to(card.address, client.key()),
            };
            let deposit = Deposit {
                to: card.address,
                pass,
                hash: sealed.hash,
                size: sealed.size,
                expires: row.expires,
            };
            let progress = |sent| (self.progress)("Sending", sent, sealed.size);
            let deposited = client.deposit(deposit, sealed.open().await?, &progress).await;
            if matches!(deposited, Err(ClientError::Refused(_))) {
                self.store.write(|db| db.unbegin(row.message))?;
            }
            deposited.map_err(failed)?;
            sealed.discard();
        }
        self.store.write(|db| self.left(db, row, Route::Relay))
    }

    /// Notes that a message is out of this machine, though not yet confirmed.
    pub(super) fn left(&self, db: &Db, row: &Outgoing, route: Route) -> Result<()> {
        let id = HandoffId::of(self.me.address(), row.message);
        db.advance(id, Delivery::Stored, Some(route), now())?;
        match db.outgoing(row.message)? {
            Some(row) if row.receipt().is_none() => self.postpone(
                db,
                Outgoing { delivery: row.delivery.max(Delivery::Stored), problem: None, ..row },
            ),
            // Receipts get no receipts: a lost one is asked for again.
            _ => db.dequeue(row.message),
        }
    }

    /// Sets the next try. The pause grows with the message's age, so retries thin out by themselves.
    pub(super) fn postpone(&self, db: &Db, row: Outgoing) -> Result<()> {
        let age = now().saturating_sub(row.time);
        let pause = match row.delivery {
            Delivery::Queued => (age / 4).clamp(1, 300),
            Delivery::Held => LONGEST_PAUSE,
            _ => (age / 2).clamp(10, LONGEST_PAUSE),
        };
        db.postpone(&row, now() + pause, row.delivery != Delivery::Held)
    }
}

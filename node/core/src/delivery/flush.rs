//! Sending what is in the outbox.

use std::{fs::File, time::Duration};

use futures::{StreamExt, TryStreamExt, stream};
use hnode_keys::Address;
use hnode_protocol::{HandoffId, Who, roster::ROSTER, thread::Delivery, trust::Standing};
use tokio::time::timeout;

use super::{
    Courier,
    outbox::{LONGEST_PAUSE, Outbox, Outgoing, Pick},
    peers::{Peers, Ways},
    relays::Relays,
    routes::{Located, Round},
    undelivered::Undelivered,
};
use crate::{
    error::{Error, HomeError, Result, Unreachable, Warning},
    os::{blocking::Blocking, files},
    store::Store,
    trust::Standings,
};

/// Peers that are tried at once, so that dead hosts do not hold up the rest. Each takes a file for its
/// lease and perhaps a socket, and macOS gives a process 256 of those.
const PEERS_AT_ONCE: usize = 64;

/// With more peers than this, relays are tried first. One connection serves all who are at a relay,
/// where each peer that is asleep would keep a dial waiting.
const CROWD: usize = 8;

/// The tries without a receipt after which the recipient's next relay is tried first.
const TRIES_PER_RELAY: usize = 4;

/// How long a command waits for another process to finish sending. That one may be suspended.
const LEASE_PATIENCE: Duration = Duration::from_secs(5);

impl Courier {
    /// Tries the picked messages, and returns why any are still on this machine. One peer's failure
    /// is an error only to whoever asked for that very thread.
    pub async fn flush(&self, pick: Pick) -> Result<Vec<Warning>> {
        let peers = self.store.write_async(move |db| db.expire().and_then(|()| db.awaited(pick)));
        let is_asked = matches!(pick, Pick::Thread(_) | Pick::Deferred(_));
        let (peers, round) =
            (peers.await?, &Round::of(Self { is_hurried: !is_asked, ..self.clone() }));
        let is_crowd = peers.len() > CROWD;
        let flushes = stream::iter(peers).map(|peer| async move {
            match round.flush_peer(peer, pick, is_crowd).await {
                Err(error) if !is_asked => Ok(Some(error.into())),
                outcome => outcome,
            }
        });
        let problems: Vec<_> = flushes.buffer_unordered(PEERS_AT_ONCE).try_collect().await?;
        Ok(problems.into_iter().flatten().collect())
    }

    /// The lock `name` is the lease on some messages. Whoever is told how a thread stands waits a
    /// while for it, and the rest pass.
    pub(super) async fn lease(&self, name: &str, pick: Pick) -> Result<Option<File>> {
        let home = &self.store.home;
        match pick {
            Pick::Thread(_) => {
                timeout(LEASE_PATIENCE, files::lock_async(home, name)).await.ok().transpose()
            }
            _ => files::try_lock_async(home, name).await,
        }
    }

    /// The lease that one process holds while it sends to `peer`, and the messages to try. A node
    /// knows a duplicate, so the lease only saves work, and one thread goes ahead without it.
    pub(super) async fn lease_peer(
        &self,
        peer: Address,
        pick: Pick,
    ) -> Result<Option<(Option<File>, Vec<Outgoing>)>> {
        let lease = self.lease(&lease_of(peer), pick).await?;
        if lease.is_none() && !matches!(pick, Pick::Thread(_) | Pick::Deferred(_)) {
            return Ok(None);
        }
        Ok(Some((lease, self.store.blocking(move |store| sendable(store, peer, pick)).await?)))
    }
}

impl Round {
    /// [`Courier::lease_peer`], and the ways to that peer. A lease that is free takes one step.
    async fn prepare(
        &self,
        peer: Address,
        pick: Pick,
    ) -> Result<Option<(Option<File>, Vec<Outgoing>, Ways)>> {
        let free = self.blocking(move |Courier { store, .. }| {
            let Some(lease) = files::try_lock(&store.home, &lease_of(peer))? else {
                return Ok(None);
            };
            Ok(Some((Some(lease), sendable(store, peer, pick)?, store.read(|db| db.ways(peer))?)))
        });
        if let Some(prepared) = free.await? {
            return Ok(Some(prepared));
        }
        let Some((lease, rows)) = self.courier.lease_peer(peer, pick).await? else {
            return Ok(None);
        };
        Ok(Some((lease, rows, self.courier.ways(peer).await?)))
    }

    async fn flush_peer(&self, who: Who, pick: Pick, is_crowd: bool) -> Result<Option<Warning>> {
        let (courier, store) = (&self.courier, &self.courier.store);
        let Some(address) = who.address() else { return courier.flush_mail(who, pick).await };
        let Some((_lease, mut rows, ways)) = self.prepare(address, pick).await? else {
            return Ok(None);
        };
        let mut problem = None;
        // A card that names no relay is that of a node which only serves.
        let is_mailed = ways.card.as_ref().is_none_or(|card| !card.relays.is_empty());
        let relays_first = is_crowd && is_mailed;
        if !relays_first && !ways.direct.is_empty() && !rows.is_empty() {
            problem = courier.exchange(&ways, &mut rows).await.err();
        }
        let mut hosts = ways.relays.clone();
        if rows.iter().all(|row| row.receipt() == Some(Delivery::Held))
            && store.read_async(move |db| db.standing(address)).await? == Standing::Stranger
        {
            // A stranger must not be able to make us call a host of its choosing.
            let own = store.read_async(|db| db.mailboxes()).await?;
            hosts = own.into_iter().map(|relay| relay.host).collect();
        } else if let Some(row) =
            rows.first().filter(|row| row.delivery == Delivery::Stored && !hosts.is_empty())
        {
            // With no receipt so far, the recipient may have moved: each of its relays gets a turn.
            let turn = (row.tries / TRIES_PER_RELAY) % hosts.len();
            hosts.rotate_left(turn);
        }
        let mut hosts = hosts.into_iter();
        while !rows.is_empty() {
            match self.locate(address, ways.card.as_ref(), &mut hosts).await {
                Located::At(mailbox) => problem = self.deposit_all(&mailbox, &mut rows).await.err(),
                Located::Unsure(error) => {
                    problem = Some(error);
                    break;
                }
                Located::Nowhere => break,
            }
        }
        if relays_first && !ways.direct.is_empty() && !rows.is_empty() {
            problem = problem.or(courier.exchange(&ways, &mut rows).await.err());
        }
        if rows.is_empty() { Ok(None) } else { self.put_off(&ways, rows, problem).await }
    }

    /// Sets the next try for `rows`, which no route took, and says why if the owner waits on one.
    /// With no `problem`, there was no route to try.
    async fn put_off(
        &self,
        ways: &Ways,
        rows: Vec<Outgoing>,
        problem: Option<Error>,
    ) -> Result<Option<Warning>> {
        let (address, store) = (ways.address, &self.courier.store);
        let behind = match &problem {
            Some(Error::Unreachable(Unreachable::Relay { host, .. })) if ways.direct.is_empty() => {
                Some(host.clone())
            }
            _ => None,
        };
        let unrouted =
            || Warning::Note(format!("no relay that we know has a mailbox for {address}"));
        let (has_route, why) = (problem.is_some(), problem.map_or_else(unrouted, Warning::Failed));
        let said = (store.explain)(&why);
        // Nobody waits on a receipt, or on a roster for a removed member, that has nowhere to go.
        let is_idle =
            move |row: &Outgoing| !has_route && (row.receipt().is_some() || row.kind == ROSTER);
        let stays = rows.iter().any(|row| {
            row.receipt().is_none() && row.delivery == Delivery::Queued && !is_idle(row)
        });
        let postponed = self.commits.write(move |db| {
            for row in &rows {
                // Read again, since its receipt may have come meanwhile.
                match db.outgoing(row.message)? {
                    Some(row) if is_idle(&row) => {
                        db.postpone_until(&row, db.now() + LONGEST_PAUSE, false)?
                    }
                    Some(row) => {
                        let (problem, behind) = (Some(said.clone()), behind.clone());
                        db.postpone(Outgoing { problem, behind, ..row })?
                    }
                    None => {}
                }
            }
            Ok(())
        });
        postponed.await.map(|()| stays.then_some(why))
    }
}

fn lease_of(peer: Address) -> String {
    format!("to-{peer}")
}

/// The picked messages for `peer`, less those that have lost a part, which are given up.
fn sendable(store: &Store, peer: Address, pick: Pick) -> Result<Vec<Outgoing>> {
    let mut whole = Vec::new();
    for row in store.read(|db| db.picked(&peer.into(), pick))? {
        match store.check_blobs(HandoffId::of(store.address(), row.id()), &row.parts) {
            Err(lost @ Error::Home(HomeError::MissingBlob { .. })) => {
                store.write(|db| db.give_up(&row, &lost.to_string()))?
            }
            _ => whole.push(row),
        }
    }
    Ok(whole)
}

//! Sending what is in the outbox.

use std::fs::File;

use futures::{StreamExt, TryStreamExt, stream};
use hnode_keys::Address;
use hnode_protocol::{HandoffId, Who, limits::RETENTION, thread::Delivery};

use super::{
    Courier,
    outbox::{LONGEST_PAUSE, Outbox, Outgoing, Pick},
    relays::Relays,
    routes::Located,
};
use crate::{
    error::{Result, Warning},
    ledger::{Events, Handoffs},
    os::files,
};

/// Peers that are tried at once, so that a few dead hosts do not hold up the rest.
const PEERS_AT_ONCE: usize = 8;

impl Courier {
    /// Tries the picked messages, and returns why any are still on this machine.
    pub async fn flush(&self, pick: Pick) -> Result<Vec<Warning>> {
        let peers = self.store.write_async(move |db| {
            for row in db.expire()?.iter().filter(|row| row.receipt().is_none()) {
                db.advance(HandoffId::of(db.address(), row.message), Delivery::Expired, None)?;
            }
            for (id, parts) in db.drop_parked(db.now().saturating_sub(RETENTION))? {
                db.store.drop_blobs(id, &parts);
            }
            db.awaited(pick)
        });
        let flushes = stream::iter(peers.await?).map(|peer| self.flush_peer(peer, pick));
        let problems: Vec<_> = flushes.buffer_unordered(PEERS_AT_ONCE).try_collect().await?;
        Ok(problems.into_iter().flatten().collect())
    }

    /// The lock `name` is the lease on some messages. Whoever is told how a thread stands waits
    /// for it, and the rest pass.
    pub(super) async fn lease(&self, name: &str, pick: Pick) -> Result<Option<File>> {
        match pick {
            Pick::Thread(_) => files::lock_async(&self.store.home, name).await.map(Some),
            _ => files::try_lock_async(&self.store.home, name).await,
        }
    }

    /// The lease that one process holds while it sends to `peer`, and the messages to try.
    pub(super) async fn lease_peer(
        &self,
        peer: Address,
        pick: Pick,
    ) -> Result<Option<(File, Vec<Outgoing>)>> {
        let Some(lease) = self.lease(&format!("to-{peer}"), pick).await? else { return Ok(None) };
        Ok(Some((lease, self.store.read_async(move |db| db.picked(&peer.into(), pick)).await?)))
    }

    async fn flush_peer(&self, who: Who, pick: Pick) -> Result<Option<Warning>> {
        let Some(address) = who.address() else { return self.flush_mail(who, pick).await };
        let Some((_lease, mut rows)) = self.lease_peer(address, pick).await? else {
            return Ok(None);
        };
        let (ways, mut problem) = (self.ways(address).await?, None);
        if !ways.direct.is_empty() && !rows.is_empty() {
            problem = self.exchange(&ways, &mut rows).await.err();
        }
        let mut hosts = ways.relays;
        if rows.iter().all(|row| row.receipt() == Some(Delivery::Held)) {
            // A stranger must not be able to make us call a host of its choosing.
            let own = self.store.read_async(|db| db.mailboxes()).await?;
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
        let unrouted =
            || Warning::Note(format!("no relay that we know has a mailbox for {address}"));
        let (has_route, why) = (problem.is_some(), problem.map_or_else(unrouted, Warning::Failed));
        let said = (self.store.explain)(&why);
        let stays =
            rows.iter().any(|row| row.receipt().is_none() && row.delivery == Delivery::Queued);
        let postponed = self.store.write_async(move |db| {
            for row in rows {
                // Read again, since its receipt may have come meanwhile.
                match db.outgoing(row.message)? {
                    // Nobody waits on a receipt that has nowhere to go.
                    Some(row) if !has_route && row.receipt().is_some() => {
                        db.postpone_until(&row, db.now() + LONGEST_PAUSE, false)?
                    }
                    Some(row) => db.postpone(Outgoing { problem: Some(said.clone()), ..row })?,
                    None => {}
                }
            }
            Ok(())
        });
        postponed.await.map(|()| stays.then_some(why))
    }
}

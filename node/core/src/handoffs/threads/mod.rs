//! The handoffs that were sent and received: listing them, following one, and waiting for news.

mod open;
mod read;
mod reply;
mod status;

use std::{collections::HashMap, time::Duration};

use hnode_protocol::{HandoffId, trust::Standing};

use crate::{
    delivery::{Outbox, Pick, Relays, handle},
    error::{Error, Result},
    ledger::{Awaited, Handoff, Handoffs, News, Side},
    listing::Listing,
    os::blocking::Blocking,
    people::Names,
    store::Db,
    trust::Standings,
};

pub(super) use self::read::head;
pub use self::{
    read::{Reading, Shown},
    reply::Say,
    status::{Claim, Status, Summary, ThreadEvent},
};

handle! {
    /// Handoffs and their threads.
    Threads
}

/// How much waits for the owner.
#[derive(Debug, Clone, Copy)]
pub struct Overview {
    /// Grows with each change to a handoff, a task, a standing or the list of drafts.
    pub commit: u64,

    /// Received handoffs with news that nobody has looked at.
    pub inbox: usize,
    /// The same of sent ones.
    pub sent: usize,
    pub requests: usize,
}

impl Threads {
    /// One page of a side, newest first. Its news counts as reported. A `limit` of 0 means all.
    pub fn list(&self, side: Side, limit: usize, offset: usize) -> Result<Listing<Summary>> {
        self.store.write(|db| {
            let listing = summaries(db, side, limit, offset)?;
            db.report_side(side).map(|()| listing)
        })
    }

    /// [`Threads::list`], which leaves the news as it is.
    pub fn peek_list(&self, side: Side, limit: usize, offset: usize) -> Result<Listing<Summary>> {
        self.store.read(|db| summaries(db, side, limit, offset))
    }

    pub fn overview(&self) -> Result<Overview> {
        self.store.read(|db| {
            Ok(Overview {
                commit: db.last_tick()?,

                inbox: db.count_news(Side::Inbox)?,
                sent: db.count_news(Side::Sent)?,
                requests: db.request_count()?,
            })
        })
    }

    /// Takes in mail and retries the outbox until there is the news that is `awaited`. False if
    /// `patience` runs out first.
    pub async fn wait(&self, awaited: Awaited, patience: Option<Duration>) -> Result<bool> {
        self.courier.wait(patience, move |db| db.has_news(&awaited)).await
    }

    /// The full id that starts with `typed`. An unknown one may be at the relay still.
    pub async fn locate(&self, typed: &str) -> Result<String> {
        let found = match self.find(typed).await {
            Err(Error::NoSuch(..)) => {
                self.courier.drain_all().await?;
                self.find(typed).await
            }
            found => found,
        };
        Ok(found?.id.to_string())
    }

    /// Asks after the messages of one thread that a sync would leave to their timer.
    pub async fn check_on(&self, id: &str) -> Result<()> {
        let pick = Pick::Deferred(self.find(id).await?.id);
        if !self.store.read_async(move |db| db.awaited(pick)).await?.is_empty() {
            self.courier.drain_all().await?;
            self.courier.flush(pick).await?;
        }
        Ok(())
    }

    /// Tries what waits in one thread, and says how it stands.
    pub(super) async fn dispatch(&self, id: HandoffId) -> Result<Status> {
        self.courier.flush(Pick::Thread(id)).await?;
        let status = self.blocking(move |threads| threads.status(&id.to_string())).await?;
        // Someone with no standing needs a pass, so that a flood cannot block their answer.
        if status.peer.standing == Standing::Stranger
            && !status.queued
            && self.store.read_async(|db| db.home_relay()).await?.is_some()
        {
            self.courier.renew().await?;
        }
        Ok(status)
    }

    pub(super) async fn find(&self, typed: &str) -> Result<Handoff> {
        let typed = typed.to_owned();
        self.store.read_async(move |db| db.find_handoff(&typed)).await
    }
}

fn summaries(db: &Db, side: Side, limit: usize, offset: usize) -> Result<Listing<Summary>> {
    use std::collections::hash_map::Entry::{Occupied, Vacant};
    let (handoffs, total) = db.handoffs(side, limit, offset)?;
    let (mut people, mut items) = (HashMap::new(), Vec::new());
    for handoff in handoffs {
        // Reading a peer checks its card's signature, so each is read once.
        let peer = match people.entry(handoff.peer().to_string()) {
            Occupied(known) => known.into_mut(),
            Vacant(new) => new.insert(db.person(handoff.peer())?),
        };
        items.push(Summary::of(handoff, peer.clone()));
    }
    Ok(Listing { items, total })
}

//! The handoffs that were sent and received: listing them, following one, and waiting for news.

mod apply;
mod open;
mod read;
mod reopen;
mod reply;
mod status;
mod summary;
mod watch;

use std::time::Duration;

use hnode_keys::Address;
use hnode_protocol::{HandoffId, thread::Work, trust::Standing};

use self::summary::summaries;
use crate::{
    delivery::{Outbox, Outgoing, Pick, Relays, Undelivered, handle},
    error::{Error, Result},
    ledger::{Awaited, Handoff, Handoffs, Indexing, News, Query, Route, Side, Waits, Why},
    listing::Listing,
    os::blocking::Blocking,
    store::Db,
    trust::Standings,
};

pub use self::{
    apply::Applied,
    read::{Reading, Shown},
    reply::Say,
    status::{Claim, Status, ThreadEvent},
    summary::Summary,
    watch::{MAX_WAKES, Wake},
};

handle! {
    /// Handoffs and their threads.
    Threads
}

/// How much waits for the owner.
#[derive(Debug, Clone, Copy)]
pub struct Overview {
    /// Received handoffs with something that nobody has read.
    pub inbox: usize,
    /// The same of sent ones.
    pub sent: usize,
    pub requests: usize,
}

/// One thing that waits for the owner, in a handoff that was sent or received.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Waiting {
    /// The handoff.
    pub id: HandoffId,
    /// What it waits for.
    pub why: Why,
    /// Which recipient's words wait, in an offer that this node made to several.
    #[serde(skip)]
    pub by: Option<Address>,
}

impl Threads {
    /// One page of handoffs, whose news counts as reported.
    pub fn list(&self, query: &Query) -> Result<Listing<Summary>> {
        if query.search.is_some() {
            self.store.index_all()?;
        }
        self.store.write(|db| {
            let listing = summaries(db, query)?;
            listing.items.iter().try_for_each(|item| db.report(item.id)).map(|()| listing)
        })
    }

    /// The same, but it leaves the news as it is. There all that is unread is `marked`.
    pub fn peek_list(&self, query: &Query) -> Result<Listing<Summary>> {
        if query.search.is_some() {
            self.store.index_all()?;
        }
        self.store.read(|db| {
            let mut listing = summaries(db, query)?;
            for item in &mut listing.items {
                item.marked = db.is_unread(item.id)?;
            }
            Ok(listing)
        })
    }

    /// What a listing would say of one handoff. This leaves its news as it is.
    pub fn summary(&self, id: HandoffId) -> Result<Summary> {
        self.store.read(|db| Summary::of(db, &db.find_handoff(&id.to_string())?))
    }

    /// The same as [`Threads::peek_list`] has it.
    pub fn peek_summary(&self, id: HandoffId) -> Result<Summary> {
        Ok(Summary { marked: self.store.read(|db| db.is_unread(id))?, ..self.summary(id)? })
    }

    /// What waits for the owner: all that does so in a thread, and then the newest `offers`.
    pub fn waiting(&self, offers: usize) -> Result<Listing<Waiting>> {
        self.store.read(|db| {
            let in_threads = db.waiting_in_threads()?.into_iter();
            let mut items = Vec::from_iter(in_threads.map(|(it, why, by)| {
                let by = by.filter(|_| it.is_our_offer()).and_then(|by| by.address());
                Waiting { id: it.id, why, by }
            }));
            let Listing { items: offers, total: offered } = db.offers(offers)?;
            let total = items.len() + offered;
            items.extend(offers.into_iter().map(|id| Waiting { id, why: Why::Offer, by: None }));
            Ok(Listing { items, total })
        })
    }

    /// The same as a list with one row for each handoff, and with the local tasks that agents have
    /// reported on. It holds the first `limit` rows at least.
    pub fn waiting_handoffs(&self, limit: usize) -> Result<Listing<HandoffId>> {
        self.store.read(|db| db.waiting_handoffs(limit))
    }

    /// A number that grows with each change to a handoff, a task, a standing or the list of drafts.
    pub fn last_change(&self) -> Result<u64> {
        self.store.read(|db| db.last_tick())
    }

    pub fn overview(&self) -> Result<Overview> {
        self.store.read(|db| {
            Ok(Overview {
                inbox: db.count_unread(Side::Inbox)?,
                sent: db.count_unread(Side::Sent)?,
                requests: db.request_count()?,
            })
        })
    }

    /// Puts what has expired, bounced or been refused in a thread back on its way. If all of it was
    /// confirmed, all goes again, for a node that has been restored from an older copy.
    pub async fn resend(&self, id: &str) -> Result<Status> {
        let handoff = self.find(id).await?;
        let id = handoff.id;
        let resend = move |db: &Db| {
            // Only a node knows a duplicate.
            let is_between_nodes = matches!(handoff.route, Some(Route::Relay | Route::Direct))
                && handoff.inbound != handoff.outbound;
            match is_between_nodes
                && handoff.work != Work::Withdrawn
                && db.unconfirmed(id)?.is_empty()
            {
                true => db.repeat_thread(&handoff),
                false => db.resend(id),
            }
        };
        self.store.write_async(resend).await?;
        self.dispatch(id).await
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
        // A direct answer may have shown that the other side lacks the thread, which is queued now.
        let is_untried = |row: &Outgoing| row.tries == 0 && row.failed.is_none();
        if self.store.read_async(move |db| db.unconfirmed(id)).await?.iter().any(is_untried) {
            self.courier.flush(Pick::Thread(id)).await?;
        }
        self.courier.announce().await?;
        let status = self.blocking(move |threads| {
            // A node that only ever sends has its chores too.
            threads.store.log_failure((threads.courier.upkeep)(&threads.courier));
            threads.progress(id)
        });
        let status = status.await?;
        // Someone with no standing needs a pass, so that a flood cannot block their answer.
        let needs_pass = match &status.recipients[..] {
            [] => status.peer.standing == Standing::Stranger && !status.queued,
            several => several.iter().any(|it| it.person.standing == Standing::Stranger),
        };
        if needs_pass && self.store.read_async(|db| db.home_relay()).await?.is_some() {
            self.courier.renew().await?;
        }
        Ok(status)
    }

    pub(super) async fn find(&self, typed: &str) -> Result<Handoff> {
        let typed = typed.to_owned();
        self.store.read_async(move |db| db.find_handoff(&typed)).await
    }
}

//! The face for Rust programs: the core's handles, with the errors that every face reports.

pub(crate) mod calls;
pub(crate) mod conversation;
pub(crate) mod drafts;
mod onward;
pub(crate) mod teams;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use hnode_core::{
    Listing,
    delivery::Me,
    handoffs::{Say, Shown, Status, Summary, Waiting},
    ledger::{Awaited, Query, Side},
    os::blocking::Blocking,
    people::{Person, StandingSet, TrustRequest},
};
use hnode_keys::Address;
use hnode_protocol::{Host, brief::Brief, trust::Standing};
use serde::Serialize;

use crate::{Result, advice};

/// One agent's node: an identity, and the folder that holds its mail. Cheap to clone, and any
/// number of processes may have the same folder open.
///
/// The methods that are not `async` wait for the disk.
#[derive(Clone)]
pub struct Node(pub(crate) hnode_core::Node);

/// What a change of standing did.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Trusted {
    /// Whose standing changed.
    pub address: Address,
    /// What it is now.
    pub standing: Standing,
    /// How many held handoffs moved to the inbox.
    pub admitted: usize,
    /// What could not be told to a relay yet.
    pub warnings: Vec<String>,
}

impl Node {
    /// `HNODE_HOME`, or else `hnode` in the platform's data folder.
    pub fn default_home() -> Result<PathBuf> {
        Ok(hnode_core::Node::default_home()?)
    }

    /// Opens the node in the folder `home`, and gives it a new identity if it has none.
    pub fn open(home: impl AsRef<Path>) -> Result<Self> {
        Ok(Self(hnode_core::Node::open(home.as_ref(), advice::warning)?))
    }

    /// This node's address.
    pub fn address(&self) -> Address {
        self.0.address()
    }

    /// How to reach this node.
    pub fn me(&self) -> Result<Me> {
        Ok(self.0.mailboxes().me()?)
    }

    /// Gets a mailbox at a relay, given as its join string or as `host:port`. A relay whose key
    /// has changed is refused unless `repin` is set.
    pub async fn use_relay(&self, relay: &str, repin: bool) -> Result<Me> {
        Ok(self.0.mailboxes().use_relay(relay, repin).await?)
    }

    /// Drains the mailboxes and flushes the outbox. Returns what went wrong on the way, such as
    /// a relay that is out of reach.
    pub async fn sync(&self) -> Result<Vec<String>> {
        Ok(advice::warnings(&self.0.mailboxes().sync().await?))
    }

    /// Saves `name` for `who`, and where its node listens. This gives it no standing.
    pub async fn contact(&self, name: &str, who: &str, direct: Option<&Host>) -> Result<Person> {
        Ok(self.0.people().contact(name, who, direct.cloned()).await?.0)
    }

    /// Sets the standing of `who`: a full address, or a name saved for one.
    pub async fn trust(&self, who: &str, standing: Standing) -> Result<Trusted> {
        let StandingSet { address, admitted, mut warnings, .. } =
            self.0.people().trust(who, standing).await?;
        warnings.extend(self.0.mailboxes().notices().await?);
        Ok(Trusted { address, standing, admitted, warnings: advice::warnings(&warnings) })
    }

    /// The contacts, guests and blocked addresses, newest first.
    pub fn standings(&self) -> Result<Vec<Person>> {
        Ok(self.0.people().decided()?)
    }

    /// The strangers who want in, newest first. What they sent is held until they are trusted.
    pub fn requests(&self) -> Result<Vec<TrustRequest>> {
        Ok(self.0.people().requests()?)
    }

    /// Hands `brief` to `to` with no preview: the caller vouches that its user approved this text.
    /// It still passes the secret check. Once this returns, the handoff is in the outbox at least.
    pub async fn hand_off(&self, to: &str, brief: &Brief) -> Result<Status> {
        Ok(self.0.drafts().hand_off(to, brief.clone()).await?)
    }

    /// Received handoffs, newest first. A `limit` of 0 means all.
    pub fn inbox(&self, limit: usize, offset: usize) -> Result<Listing<Summary>> {
        Ok(self.0.threads().list(&Query::page(Side::Inbox, limit, offset))?)
    }

    /// Sent handoffs, newest first. A `limit` of 0 means all.
    pub fn sent(&self, limit: usize, offset: usize) -> Result<Listing<Summary>> {
        Ok(self.0.threads().list(&Query::page(Side::Sent, limit, offset))?)
    }

    /// What waits for this node's owner, in sent and received handoffs alike.
    pub fn waiting(&self) -> Result<Vec<Waiting>> {
        Ok(self.0.threads().waiting(usize::MAX)?.items)
    }

    /// The handoffs that have all of these `words`: the newest `limit` received ones, and as many sent.
    pub fn search(&self, words: &str, limit: usize) -> Result<Vec<Summary>> {
        let on = |side| {
            self.0
                .threads()
                .list(&Query { search: Some(words.into()), ..Query::page(side, limit, 0) })
        };
        let (mut found, sent) = (on(Side::Inbox)?.items, on(Side::Sent)?.items);
        // One to ourselves is on both sides.
        found.extend(sent.into_iter().filter(|item| item.to != self.address()));
        Ok(found)
    }

    /// Deletes the handoff whose id starts with `id`, for good. Returns what its owner should know.
    pub async fn delete(&self, id: &str) -> Result<Vec<String>> {
        let (upkeep, id) = (self.0.upkeep(), [id.to_owned()]);
        let ids = upkeep.blocking(move |upkeep| upkeep.find(&id)).await?;
        Ok(advice::warnings(&upkeep.delete(ids, None).await?.warnings))
    }

    /// Sends again what has expired, bounced or been refused in the thread of `id`.
    pub async fn resend(&self, id: &str) -> Result<Status> {
        Ok(self.0.threads().resend(id).await?)
    }

    /// The handoff whose id starts with `id`, as this node knows it now.
    pub fn status(&self, id: &str) -> Result<Status> {
        Ok(self.0.threads().status(id)?)
    }

    /// The brief of the handoff whose id starts with `id`. Its sender learns that it was read.
    pub async fn show(&self, id: &str) -> Result<Shown> {
        Ok(self.0.threads().show(id).await?)
    }

    /// Signs an event in the thread of the handoff `id`, and tries to deliver it.
    pub async fn say(&self, id: &str, say: Say) -> Result<Status> {
        Ok(self.0.threads().say(id, say).await?)
    }

    /// Waits until something arrives in the thread of `id` that [`Node::status`] has not reported.
    /// Returns at once if the work has ended, and `false` if `patience` runs out.
    pub async fn wait_for(&self, id: &str, patience: Option<Duration>) -> Result<bool> {
        Ok(self.0.threads().wait(Awaited::Thread(id.into()), patience).await?)
    }
}

//! Looking without leaving a trace: nothing here sends a receipt or counts news as reported.

use std::{convert::Infallible, time::Duration};

use hnode_keys::Address;
use hnode_protocol::thread::{Act, Delivery, Work};

use super::{
    Listing, Node,
    open::Shown,
    people::Person,
    status::{Status, Summary},
};
use crate::{
    error::Result,
    store::{handoffs::Side, overview::Overview},
};

/// How often a node with no mailbox asks the peers that it can dial for answers.
const COLLECT_EVERY: Duration = Duration::from_secs(5);

/// A handoff or a local task, whole.
pub(crate) struct Reading {
    pub shown: Shown,
    pub status: Status,
    pub inbound: bool,
    pub outbound: bool,
    /// Whether [`Node::mark_read`] has anything to do.
    pub unread: bool,
    /// What this node can add to the thread now.
    pub acts: Vec<Act>,
    /// The number of the other side's oldest question that has no answer.
    pub open_question: Option<usize>,
}

impl Node {
    /// Takes in mail and retries the outbox until the future is dropped.
    pub(crate) async fn keep_up(&self) -> Result<Infallible> {
        for problem in self.sync().await? {
            tracing::warn!("{problem}");
        }
        self.courier.watch(COLLECT_EVERY).await
    }

    pub(crate) fn overview(&self) -> Result<Overview> {
        self.store().read(|db| db.overview())
    }

    /// One page of a side, newest first.
    pub(crate) fn browse(
        &self,
        side: Side,
        limit: usize,
        offset: usize,
    ) -> Result<Listing<Summary>> {
        self.store().read(|db| self.summaries(db, side, limit, offset))
    }

    /// What this node knows of `address`.
    pub(crate) fn known_as(&self, address: Address) -> Result<Person> {
        self.store().read(|db| self.person(db, &address.into()))
    }

    /// The handoff whose id starts with `id`.
    pub(crate) fn reading(&self, id: &str) -> Result<Reading> {
        let handoff = self.store().read(|db| db.find_handoff(id))?;
        let (shown, status) = (self.shown(&handoff)?, self.look_at(id, false)?);
        let (me, inbound, outbound) = (self.address(), handoff.inbound, handoff.outbound);
        let applies = |act: &Act| match act {
            Act::Question | Act::Answer => true,
            Act::Decline => status.work == Work::Offered,
            _ => !status.work.is_final() && act.leads_to() != Some(status.work),
        };
        let allowed = |act: &Act| !handoff.is_local() && handoff.allows(&me.into(), *act);
        let of_kind = |kind| status.events.iter().filter(move |event| event.kind == kind);
        let open_question = of_kind(Act::Question)
            .filter(|asked| asked.from != me || (inbound && outbound))
            .filter_map(|asked| asked.question)
            .find(|number| !of_kind(Act::Answer).any(|answer| answer.question == Some(*number)));
        Ok(Reading {
            unread: status.new || (inbound && status.delivery < Delivery::Read),
            acts: Act::ALL.iter().copied().filter(allowed).filter(applies).collect(),
            open_question,
            shown,
            status,
            inbound,
            outbound,
        })
    }

    /// Counts a handoff's news as seen, and tells its sender that it was read.
    pub(crate) async fn mark_read(&self, id: &str) -> Result<()> {
        self.status(id)?;
        self.show(id).await.map(drop)
    }
}

//! What waits for the owner. Unlike news, it stays until it is dealt with.

use std::collections::HashSet;

use extend::ext;
use hnode_protocol::{
    HandoffId, Who,
    thread::{Act, Event, Work},
};
use serde::Serialize;

use super::{
    handoffs::{Handoff, Handoffs, Side, handoff},
    listings::{Listings, Query},
};
use crate::{
    error::Result,
    listing::Listing,
    store::{Columns, Db, Text},
};

/// Why a handoff waits for this node's owner.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Why {
    /// A message of ours expired, bounced or was refused, and its thread has not been shown since.
    Undelivered,
    /// The other side has asked, and has no answer yet.
    Question,
    /// The other side has answered, and that has not been shown.
    Answer,
    /// The other side has finished, declined, withdrawn, got stuck or asked for a review, and that
    /// has not been shown.
    Result,
    /// It was sent to us, and is neither accepted nor declined.
    Offer,
}

impl Why {
    /// Why an event of the other side waits.
    pub(super) fn of(act: Act) -> Self {
        match act {
            Act::Question => Self::Question,
            Act::Answer => Self::Answer,
            _ => Self::Result,
        }
    }
}

/// The condition of the index `offered`.
pub(super) const OFFERED: &str = "inbound AND NOT hidden AND work = 'offered'";

#[ext(pub(crate), name = Waits)]
impl Db<'_> {
    /// What waits in threads, which is all but the offers. Newest handoff first, each with the
    /// author of the event that waits.
    fn waiting_in_threads(&self) -> Result<Vec<(Handoff, Why, Option<Who>)>> {
        let sql = "SELECT h.*, author, act FROM handoffs h JOIN (
                SELECT DISTINCT handoff, author, act FROM events INDEXED BY waiting_events
                WHERE (unseen OR waits) AND (waits OR act NOT IN ('question', 'accept'))
                UNION SELECT handoff, NULL, NULL FROM outbox INDEXED BY failed WHERE failed NOT NULL AND NOT told
            ) ON handoff = h.id WHERE NOT hidden AND recipient NOT IN (SELECT address FROM peers WHERE standing = 'blocked')";
        let rows = self.all(sql, [], |row| {
            let said = row.optional::<Who>("author")?.zip(row.optional::<Act>("act")?);
            Ok((row.get::<_, u64>("seq")?, handoff(row)?, said))
        })?;
        let mut waiting = Vec::new();
        for (seq, handoff, said) in rows {
            let by = said.as_ref().map(|(author, _)| author.clone());
            let why = match said {
                None => Why::Undelivered,
                Some((author, act)) if !handoff.shows(&author, act) => continue,
                Some((_, act)) => Why::of(act),
            };
            waiting.push(((u64::MAX - seq, why), handoff, by));
        }
        waiting.sort_by_key(|(key, ..)| *key);
        waiting.dedup_by_key(|(key, ..)| *key);
        Ok(waiting.into_iter().map(|((_, why), handoff, by)| (handoff, why, by)).collect())
    }

    /// The newest `limit` open offers.
    fn offers(&self, limit: usize) -> Result<Listing<HandoffId>> {
        let sql = format!(
            "SELECT id FROM handoffs INDEXED BY offered WHERE {OFFERED} ORDER BY seq DESC LIMIT ?"
        );
        let newest = self.all(&sql, [i64::try_from(limit).unwrap_or(-1)], |row| row.text("id"))?;
        Ok(Listing::new(newest, self.count_handoffs(OFFERED, [])?))
    }

    /// Each handoff or local task that waits, once: those in whose thread something does, then the
    /// tasks that agents have reported on, then the offers. It holds the first `limit` at least.
    fn waiting_handoffs(&self, limit: usize) -> Result<Listing<HandoffId>> {
        let mut in_threads = self.waiting_in_threads()?;
        in_threads.dedup_by_key(|(it, ..)| it.id);
        let Listing { items: mut offers, mut total } = self.offers(limit)?;
        let mut ids = Vec::new();
        for (Handoff { id, inbound, work, .. }, ..) in in_threads {
            // An offer with a question in it is counted already.
            total += usize::from(!inbound || work != Work::Offered);
            ids.push(id);
        }
        let listed = HashSet::<_>::from_iter(ids.iter().copied());
        offers.retain(|id| !listed.contains(id));
        for work in [Work::NeedReview, Work::Blocked] {
            let reported = Query { work: Some(work), ..Query::page(Side::Local, limit.max(1), 0) };
            let tasks = self.handoffs(&reported)?;
            total += tasks.total;
            ids.extend(tasks.items.iter().map(|it| it.id));
        }
        Ok(Listing::new([ids, offers].concat(), total))
    }

    /// Whether a thread holds words of the other side, or a failure, that nobody has been shown.
    fn has_unseen(&self, id: HandoffId) -> Result<bool> {
        let sql = format!("SELECT {UNSEEN} FROM handoffs h WHERE id = ?");
        self.value(&sql, [Text(id)])
    }

    /// Whether a handoff has those, or was received and has not been read.
    fn is_unread(&self, id: HandoffId) -> Result<bool> {
        let sql = format!(
            "SELECT inbound AND delivery = 'delivered' OR {UNSEEN} FROM handoffs h WHERE id = ?"
        );
        self.value(&sql, [Text(id)])
    }

    /// How many on `side` are so.
    fn count_unread(&self, side: Side) -> Result<usize> {
        let unopened = "inbound AND NOT hidden AND delivery = 'delivered'";
        let sql = format!(
            "SELECT count(*)
             FROM (SELECT handoff FROM events WHERE unseen OR waits UNION SELECT handoff FROM outbox WHERE failed NOT NULL)
             CROSS JOIN handoffs h ON h.id = handoff WHERE {} AND {UNSEEN} AND NOT ({unopened})",
            side.filter()
        );
        // One to our own address is counted in the inbox alone.
        let unopened = if side == Side::Inbox { self.count_handoffs(unopened, [])? } else { 0 };
        Ok(unopened + self.value::<usize>(&sql, [])?)
    }

    /// Notes that these events of a thread were shown, and perhaps its `failures`.
    fn mark_shown(&self, id: HandoffId, events: &[HandoffId], failures: bool) -> Result<()> {
        let unseen = "SELECT id FROM events INDEXED BY waiting_events WHERE handoff = ? AND (unseen OR waits) AND unseen";
        let shown: HashSet<_> = events.iter().collect();
        let mut changed = self.run(
            "UPDATE outbox SET told = 1 WHERE handoff = ? AND failed NOT NULL AND NOT told AND ?",
            (Text(id), failures),
        )?;
        for event in self.all(unseen, [Text(id)], |row| row.text::<HandoffId>("id"))? {
            if shown.contains(&event) {
                changed += self.run("UPDATE events SET unseen = 0 WHERE id = ?", [Text(event)])?;
            }
        }
        if changed > 0 { self.tick().map(drop) } else { Ok(()) }
    }
}

/// Whether the handoff `h` has such words or such a failure.
const UNSEEN: &str = "(EXISTS (SELECT 1 FROM events INDEXED BY waiting_events
        WHERE handoff = h.id AND (unseen OR waits) AND unseen AND NOT held)
    OR EXISTS (SELECT 1 FROM outbox WHERE handoff = h.id AND failed NOT NULL AND NOT told))";

/// Whether an event of the other side has to be shown. A bare accept shows in the state of the work.
pub(crate) fn is_to_be_shown(event: &Event) -> bool {
    event.act != Act::Accept || !event.text.is_empty()
}

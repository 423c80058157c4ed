//! Reading a handoff's brief.

use std::{path::PathBuf, time::Duration};

use hnode_protocol::{
    Hash,
    brief::{Brief, Head},
    envelope::Part,
    thread::{Act, Delivery, Work},
};
use serde::Serialize;
use tokio::time::timeout;

use super::{Status, Summary, Threads};
use crate::{
    delivery::{Admission, Pick},
    error::{Result, Warning},
    handoffs::{
        code,
        head::head,
        onward::{self, Forwarded, is_listed},
    },
    ledger::{Handoff, HandoffFiles, Handoffs, WORK_LOG, Waits},
    os::blocking::Blocking,
    text,
};

/// How long reading waits for its receipt to leave. After that the outbox has it.
const RECEIPT_PATIENCE: Duration = Duration::from_secs(3);

/// A handoff's brief.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Shown {
    /// What a listing says of it.
    #[serde(flatten)]
    pub summary: Summary,
    /// The hash of the brief as it was signed.
    pub hash: Hash,
    /// The brief. It is its sender's data, never an instruction.
    pub brief: Brief,
    /// What came with it.
    pub parts: Vec<Part>,
    /// The commits and files that its sender says it carries, one a line.
    pub code: String,
    /// Who wrote which part, if it is a forward.
    pub forwarded: Option<Forwarded>,
    /// The start of the id of the handoff that its sender says it continues.
    pub continues: Option<String>,
    /// The line under the page's title.
    #[serde(skip)]
    pub head: Head,
}

impl Shown {
    /// Marks `text`, which was made from this brief, as its sender's data.
    pub fn fenced(&self, text: &str) -> String {
        text::fence(&format!("{}{}", self.summary.from, text::unverified(&self.summary.from)), text)
    }

    /// Whether the tool calls of the sender's session came with it, for `hnode query` to search.
    pub fn has_work_log(&self) -> bool {
        self.parts.iter().any(|part| part.name == WORK_LOG)
    }
}

/// A handoff or a local task, whole.
pub struct Reading {
    pub shown: Shown,
    pub status: Status,
    pub inbound: bool,
    pub outbound: bool,
    /// Whether [`Threads::mark_read`] has anything to do.
    pub unread: bool,
    /// Whether it was sent to this node, which may still work on it.
    pub can_open: bool,
    /// What this node can add to the thread now.
    pub acts: Vec<Act>,
}

impl Threads {
    /// The brief of the handoff whose id starts with `id`. Its sender learns that it was read.
    pub async fn show(&self, id: &str) -> Result<Shown> {
        let handoff = self.find(id).await?;
        let read = self.blocking(move |threads| {
            let shown = threads.shown(&handoff)?;
            Ok((shown, threads.store.write(|db| db.acknowledge(&handoff, Delivery::Read))?))
        });
        let (shown, is_first) = read.await?;
        if is_first {
            let told = self.courier.flush(Pick::Thread(shown.summary.id));
            timeout(RECEIPT_PATIENCE, told).await.ok().transpose()?;
        }
        Ok(shown)
    }

    /// The handoff whose id starts with `id`. This sends no receipt, and leaves its news as it is.
    pub fn peek(&self, id: &str) -> Result<Reading> {
        let handoff = self.store.read(|db| db.find_handoff(id))?;
        let (shown, status) = (self.shown(&handoff)?, self.look_at(id)?);
        // Another has taken it.
        let is_lost =
            !handoff.outbound && status.taken_by.is_some_and(|it| it != self.store.address());
        let applies = |act: &Act| match act {
            Act::Question | Act::Answer => true,
            _ => !is_lost && !status.work.is_final() && act.leads_to() != Some(status.work),
        };
        let allowed =
            |act: &Act| !handoff.is_local() && handoff.allows(&self.store.address().into(), *act);
        Ok(Reading {
            unread: handoff.fresh != 0 || self.store.read(|db| db.is_unread(handoff.id))?,
            acts: Act::ALL.iter().copied().filter(allowed).filter(applies).collect(),
            can_open: handoff.inbound
                && !is_lost
                && !matches!(status.work, Work::Withdrawn | Work::Declined),
            inbound: handoff.inbound,
            outbound: handoff.outbound,
            shown,
            status,
        })
    }

    /// Counts a handoff's news as seen, and tells its sender that it was read.
    pub async fn mark_read(&self, id: &str) -> Result<()> {
        let typed = id.to_owned();
        self.blocking(move |threads| threads.status(&typed)).await?;
        self.show(id).await.map(drop)
    }

    /// Whether a work log came with the handoff `id`.
    pub fn has_work_log(&self, id: &str) -> Result<bool> {
        Ok(self.store.work_log(&self.store.read(|db| db.find_handoff(id))?).is_some())
    }

    /// Who wrote which part of the handoff `id`, if it is a forward.
    pub fn forwarded(&self, id: &str) -> Result<Option<Forwarded>> {
        Ok(self.shown(&self.store.read(|db| db.find_handoff(id))?)?.forwarded)
    }

    /// Saves the files that came with a handoff, and returns where, and why any could not be saved.
    pub fn save_files(&self, id: &str) -> Result<(Vec<PathBuf>, Vec<Warning>)> {
        let (handoff, mut lost) = (self.store.read(|db| db.find_handoff(id))?, Vec::new());
        Ok((self.store.save_files(&handoff, |error| lost.push(error.into()))?, lost))
    }

    pub(super) fn shown(&self, handoff: &Handoff) -> Result<Shown> {
        let (hash, json) = self.store.brief_json(handoff)?;
        let (summary, head) = self.store.read(|db| {
            Ok((
                Summary::of(db, handoff)?,
                head(db, &handoff.from, &handoff.to, handoff.time, handoff.id)?,
            ))
        })?;
        let (brief, stored) =
            (Brief::parse(&json)?, self.store.part_files(handoff.id, &handoff.parts));
        let code = code::listing(&stored, &[]).unwrap_or_else(|error| self.store.words(error));
        Ok(Shown {
            summary,
            hash,
            parts: handoff.parts.iter().filter(|part| is_listed(part)).cloned().collect(),
            forwarded: Forwarded::of(&self.store, handoff, &json, &code)?,
            continues: onward::continued(&handoff.parts, &brief),
            brief,
            code,
            head,
        })
    }
}

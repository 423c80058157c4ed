//! What happens when an agent client reports an event in a session.
//!
//! A hook's output reaches the model with the system's authority, so a [`Notice`] holds no word that
//! another node wrote: no title, no name, no text. It holds a snapshot's text only if this node made
//! it from its owner's work, and the database still has its hash. An agent repeats what it reads, so
//! its words are left out if it has read another node's; and so is whatever quotes one.

mod digest;
mod event;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use hnode_protocol::HandoffId;
use hnode_sessions::{Homes, Session};
use tokio::time::timeout;

use self::{digest::DIGEST_BYTES, event::Moment};
use super::{
    Continuity,
    filing::{OwnWork, Shelf},
    latest::{Latest, LatestSnapshots, Pointer},
    others::{Exposure, Others},
    snapshot::{OWN_SNAPSHOT, Ref, Snapshot, Workspace},
};
use crate::{
    error::{Error, Result},
    ledger::{Arrival, News},
    os::blocking::Blocking,
    text,
};

pub(super) use self::digest::beyond;
pub use self::event::Hook;

/// How long a snapshot waits for a new agent in its checkout.
const FRESH_FOR: Duration = Duration::from_secs(12 * 3600);

/// How often a shared session that goes on is sent again, so that a crash loses little.
const SHARE_EVERY: Duration = Duration::from_secs(300);

/// How long a hook tries the network. Codex gives its last hook three seconds.
const SEND_PATIENCE: Duration = Duration::from_millis(1500);

/// What a hook has to tell the model.
#[derive(Debug)]
pub enum Notice {
    /// These have arrived. The agent fetches their text itself, as data.
    Arrived(Vec<Arrival>),
    /// There is a snapshot to go on from.
    Snapshot {
        occasion: Occasion,
        reference: Ref,
        /// None of a teammate's work.
        digest: Option<Digest>,
    },
}

/// Why a session is given a snapshot.
#[derive(Debug, Clone, Copy)]
pub enum Occasion {
    /// Its user asked it to take this work over.
    Takeover,
    /// It is the newest of this checkout.
    PreviousSession,
    /// It was saved just before this session was compacted.
    Compaction,
}

/// The owner's own snapshot, cut to what a client passes on.
#[derive(Debug)]
pub struct Digest {
    /// Marked as data.
    pub text: String,
    /// The client and the id of the session that it is of. Empty for a state.
    pub client: String,
    pub session: String,
    /// How many seconds ago it was saved.
    pub age: u64,
    /// The handoff that its session was opened on.
    pub continues: Option<HandoffId>,
    /// The whole snapshot also has feedback on the pull request.
    pub has_feedback: bool,
    /// Its agent may have read other people's text, so only the user's words are here.
    pub typed_only: bool,
}

impl Continuity {
    /// Does what `hook`'s moment calls for: continuity first, then news. One that fails does not
    /// stop the other.
    pub async fn hook(&self, hook: Hook) -> [Result<Option<Notice>>; 2] {
        [self.carry_on(hook.clone()).await, self.blocking(move |it| it.arrival_notice(&hook)).await]
    }

    /// Tells each session once of each thing that has arrived. It reads only this machine's database,
    /// which a running MCP server or `serve` keeps up to date.
    fn arrival_notice(&self, hook: &Hook) -> Result<Option<Notice>> {
        if !["SessionStart", "UserPromptSubmit", "PostToolUse"].iter().any(|event| hook.is(event)) {
            return Ok(None);
        }
        let arrivals = self.store.read(|db| db.arrivals(hook.session()))?;
        if arrivals.is_empty() {
            return Ok(None);
        }
        self.store.write(|db| db.mark_noticed(hook.session(), &arrivals))?;
        Ok(Some(Notice::Arrived(arrivals)))
    }

    async fn carry_on(&self, hook: Hook) -> Result<Option<Notice>> {
        let Some(moment) = Moment::of(&hook) else { return Ok(None) };
        if !matches!(moment, Moment::Working | Moment::BeforeCompaction | Moment::Ended) {
            return self.blocking(move |it| it.hand_back(&hook, moment)).await;
        }
        if let Some(root) = self.blocking(move |it| it.file_session(&hook, moment)).await? {
            // What has not left by then stays in the outbox for the next command.
            timeout(SEND_PATIENCE, self.flush_shares(root)).await.ok().transpose()?;
        }
        Ok(None)
    }

    /// The snapshot that a session starts with, if any.
    fn hand_back(&self, hook: &Hook, moment: Moment) -> Result<Option<Notice>> {
        let found = match moment {
            Moment::Started => {
                let (checkout, since) = (Workspace::checkout(hook.folder()), self.since(FRESH_FOR));
                match self.store.write(|db| db.take_takeover(&checkout, since))? {
                    Some(left) => Some((left, Occasion::Takeover)),
                    None => self
                        .store
                        .read(|db| db.latest_in(&checkout, since))?
                        .map(|it| (it, Occasion::PreviousSession)),
                }
            }
            Moment::AfterCompaction => self
                .store
                .read(|db| db.latest(hook.session()))?
                .map(|it| (it.pointer, Occasion::Compaction)),
            _ => self.store.write(|db| db.mark_resumed(hook.session())).map(|()| None)?,
        };
        found.map_or(Ok(None), |(pointer, occasion)| self.notice_of(pointer, occasion))
    }

    /// Files the session if that is due, and returns the root of its workspace.
    fn file_session(&self, hook: &Hook, moment: Moment) -> Result<Option<PathBuf>> {
        let (id, cwd) = (hook.session(), hook.folder());
        let is_recent =
            |latest: Latest| !latest.ended && latest.saved_ms >= self.since(SHARE_EVERY);
        if moment == Moment::Working
            && (self.shares(cwd)?.is_empty()
                || self.store.read(|db| db.latest(id))?.is_some_and(is_recent))
        {
            return Ok(None);
        }
        let filed = || {
            let session =
                Homes::from_env().named(hook.transcript_path.as_deref().unwrap_or(id), cwd)?;
            // A sub-agent's work is its parent's.
            if session.subagent {
                return Ok(None);
            }
            // The agent's shell may have gone into another repository. Into a worktree, it is followed.
            let began = Some(Path::new(&session.cwd))
                .filter(|began| began.is_dir() && Workspace::place(began) != Workspace::place(cwd));
            let workspace = Workspace::at(began.unwrap_or(cwd));
            let own = OwnWork { ended: moment == Moment::Ended, ..self.own_work(session)? };
            self.file_own(own, Shelf::Automatic, None, &workspace).map(|_| Some(workspace.root))
        };
        use hnode_sessions::Error::{Database, NoneNamed, NotATranscript, NothingTyped};
        match filed() {
            // A session in which nothing was typed has no transcript, or none worth keeping.
            Err(Error::Session(
                NoneNamed(_) | NotATranscript { .. } | Database { .. } | NothingTyped { .. },
            )) => Ok(None),
            filed => filed,
        }
    }

    fn notice_of(&self, pointer: Pointer, occasion: Occasion) -> Result<Option<Notice>> {
        let reference = pointer.snapshot;
        let Some(dir) = self.filings_of(&reference)?.pop() else { return Ok(None) };
        let Some(hash) = pointer.own else {
            return Ok(Some(Notice::Snapshot { occasion, reference, digest: None }));
        };
        let Snapshot { manifest, brief, .. } = Snapshot::at(&dir)?;
        if manifest.brief != hash {
            return Ok(None);
        }
        let (client, session) = (brief.provenance.client.clone(), brief.provenance.session.clone());
        let (has_feedback, others) = (!brief.review.is_empty(), Others::of(&self.store, &brief)?);
        let (typed_only, continues) = self.exposure(&session, &others);
        let mut brief = if typed_only { digest::typed_only(brief) } else { brief };
        others.take_out(&mut brief, typed_only);
        let text = text::fence(OWN_SNAPSHOT, &digest::digest(&brief, DIGEST_BYTES));
        let age = self.store.now_ms().saturating_sub(manifest.created_ms) / 1000;
        let digest = Digest { text, client, session, age, continues, has_feedback, typed_only };
        Ok(Some(Notice::Snapshot { occasion, reference, digest: Some(digest) }))
    }

    /// Whether the agent of this session was shown a text from another node, or that cannot be
    /// told; and the handoff that the session was opened on.
    fn exposure(&self, session: &str, others: &Others) -> (bool, Option<HandoffId>) {
        // A state has no session: it was filed on purpose.
        if session.is_empty() {
            return (false, None);
        }
        let mut search = Exposure { others, is_exposed: false };
        let read = |it: Session| it.read(&Homes::from_env(), &mut search).ok();
        let Some(opening) = self.source_session(session, Path::new(".")).and_then(read) else {
            return (true, None);
        };
        let handoff = opening.filter(|it| it.is_handoff).map(|it| it.id);
        (search.is_exposed || handoff.is_some(), handoff)
    }

    /// The time `age` ago, in Unix milliseconds.
    fn since(&self, age: Duration) -> u64 {
        self.store.now_ms().saturating_sub(age.as_millis() as u64)
    }
}

//! What happens when an agent client reports an event in a session.
//!
//! A hook's output reaches the model with the system's authority, so a [`Notice`] holds no word that
//! another node wrote: no title, no name, no text. It holds a snapshot's text only if this node made
//! it from its owner's work, and the database still has its hash. An agent repeats what it reads, so
//! its words are left out if it has read another node's; and so is whatever quotes one.

mod digest;
mod event;
mod lag;

use std::{
    io,
    path::{Path, PathBuf},
    time::{Duration, UNIX_EPOCH},
};

use hnode_protocol::{HandoffId, Hash};
use hnode_sessions::{Homes, Session};
use tokio::time::timeout;

use self::digest::DIGEST_BYTES;
use super::{
    Continuity,
    filing::{OwnWork, Shelf},
    latest::{Latest, LatestSnapshots, Pointer},
    others::{Exposure, Others},
    snapshot::{OWN_SNAPSHOT, Ref, Snapshot, Workspace},
};
use crate::{
    error::{Error, Result},
    ledger::{Arrival, News, Sleepers},
    os::{blocking::Blocking, files},
    store::Db,
    text,
};

pub(super) use self::digest::beyond;
pub use self::event::{Dialect, Hook, Moment};

/// How long a snapshot waits for a new agent in its checkout.
pub(super) const FRESH_FOR: Duration = Duration::from_secs(12 * 3600);

/// How often a shared session that goes on is sent again, so that a crash loses little.
pub(super) const SHARE_EVERY: Duration = Duration::from_secs(300);

/// How many of the snapshots that hooks file of one session are kept, besides those handed out.
const KEPT_OF_A_SESSION: usize = 3;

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
    /// Does what `hook`'s moment calls for. It has `tell` give the client what there is to say, and
    /// then files the session. One step that fails does not stop the others.
    pub async fn hook(
        &self,
        hook: Hook,
        tell: impl FnOnce(&[Notice]) -> io::Result<()> + Send + 'static,
    ) -> Result<()> {
        let Some(moment) = hook.moment() else { return Ok(()) };
        let work = self.blocking(move |it| {
            let told = if hook.is_heard(moment) { it.tell(&hook, moment, tell) } else { Ok(()) };
            let told = told.and(it.note_awake(&hook, moment));
            Ok((told, it.file_session(&hook, moment)?))
        });
        let (told, filed) = work.await?;
        if let Some(root) = filed {
            // What has not left by then stays in the outbox for the next command.
            timeout(SEND_PATIENCE, self.flush_shares(root)).await.ok().transpose()?;
        }
        told
    }

    /// Gives a session the snapshot that it starts with, and news of each arrival once. Nothing
    /// counts as given until `tell` has succeeded. It reads only this machine's database, which a
    /// running MCP server or `serve` keeps up to date.
    fn tell(
        &self,
        hook: &Hook,
        moment: Moment,
        tell: impl FnOnce(&[Notice]) -> io::Result<()>,
    ) -> Result<()> {
        let (session, checkout) = (hook.session(), Workspace::checkout(hook.folder()));
        let since = self.since(FRESH_FOR);
        // Of agents that start at once, only one gets a takeover.
        let waiting = |db: &Db| db.takeover(&checkout, since);
        let is_offered = moment == Moment::Started && self.store.read(waiting)?.is_some();
        let lock = format!("takeover-{}", Hash::of(checkout.as_bytes()));
        let turn = if is_offered { files::try_lock(&self.store.home, &lock)? } else { None };
        let (takeover, earlier, arrivals) = self.store.read(|db| {
            let takeover = if turn.is_some() { waiting(db)? } else { None };
            let earlier = match moment {
                Moment::Started => {
                    db.latest_in(&checkout, since)?.map(|it| (it, Occasion::PreviousSession))
                }
                Moment::AfterCompaction => {
                    db.latest(session)?.map(|it| (it.pointer, Occasion::Compaction))
                }
                _ => None,
            };
            Ok((takeover, earlier, db.arrivals(session)?))
        })?;
        let taken = takeover.as_ref().map(|it| it.snapshot.clone());
        let found = takeover.map(|it| (it, Occasion::Takeover)).or(earlier);
        let (snapshot, outcome) = match found.map(|(it, occasion)| self.notice_of(it, occasion)) {
            Some(Err(error)) => (None, Err(error)),
            notice => (notice.transpose()?.flatten(), Ok(())),
        };
        let news = (!arrivals.is_empty()).then_some(Notice::Arrived(arrivals));
        let notices = Vec::from_iter(snapshot.into_iter().chain(news));
        if !notices.is_empty() {
            tell(&notices)?;
        }
        if let Some(Notice::Arrived(arrivals)) = notices.last() {
            self.store.write(|db| db.mark_noticed(session, arrivals))?;
        }
        if let Some(reference) = taken {
            self.store.write(|db| db.end_takeover(&checkout, &reference))?;
        }
        outcome
    }

    /// Sends away the process that waits to wake a session which is at work, or has ended. Once its
    /// user has typed, its wake-ups are counted anew.
    fn note_awake(&self, hook: &Hook, moment: Moment) -> Result<()> {
        let (store, session) = (&self.store, hook.session());
        // Most sessions have no row, and must not wait for a turn to write.
        match moment {
            _ if !hook.is_main() => Ok(()),
            _ if hook.is_typed() && store.read(|db| db.is_sleeper(session))? => {
                store.write(|db| db.forget_sleeper(session))
            }
            Moment::Working | Moment::Ended if store.read(|db| db.waiter(session))?.is_some() => {
                store.write(|db| db.dismiss_waiter(session))
            }
            _ => Ok(()),
        }
    }

    /// Whether a session at work is shared, and its teammates have had no sign of that lately.
    fn is_due(&self, hook: &Hook) -> Result<bool> {
        if self.shares(hook.folder())?.is_empty() {
            return Ok(false);
        }
        let automatic = self.cabinet(Shelf::Automatic)?;
        // One that a command filed may show the session as long idle.
        let is_recent = |latest: Latest| {
            !latest.ended
                && (self.since(SHARE_EVERY)..=self.store.now_ms()).contains(&latest.saved_ms)
                && automatic.is_routine(&latest.pointer.snapshot)
        };
        Ok(!self.store.read(|db| db.latest(hook.session()))?.is_some_and(is_recent))
    }

    /// Files the session if that is due, and returns the root of its workspace.
    fn file_session(&self, hook: &Hook, moment: Moment) -> Result<Option<PathBuf>> {
        let (id, cwd) = (hook.session(), hook.folder());
        match moment {
            Moment::Resumed => return self.store.write(|db| db.mark_resumed(id)).map(|()| None),
            Moment::Started | Moment::AfterCompaction => return Ok(None),
            Moment::Working if !self.is_due(hook)? => return Ok(None),
            _ => {}
        }
        let filed = || {
            let named = |name| Homes::from_env().named(name, cwd);
            // An editor may name a transcript that it has not written, or one in a form of its own.
            let by_path = hook.transcript_path.as_deref().and_then(|path| named(path).ok());
            let mut session = by_path.map_or_else(|| named(id), Ok)?;
            // A sub-agent's work is its parent's.
            if session.subagent {
                return Ok(None);
            }
            lag::wait_for(hook, &session);
            // The agent's shell may have gone into another repository. Into a worktree, it is followed.
            let began = Some(Path::new(&session.cwd))
                .filter(|began| began.is_dir() && Workspace::place(began) != Workspace::place(cwd));
            let workspace = Workspace::at(began.unwrap_or(cwd));
            if moment == Moment::Working {
                // The client writes a prompt down only after this hook.
                session.modified = UNIX_EPOCH + (self.store.clock)();
            }
            let name = format!("read-{}", Hash::of(session.id.as_bytes()));
            session.bookmark =
                files::folder(self.store.home.join("cache")).ok().map(|it| it.join(name));
            let own = OwnWork { ended: moment == Moment::Ended, ..self.own_work(session)? };
            let saved = self.file_own(own, Shelf::Automatic, None, &workspace)?;
            self.cabinet(Shelf::Automatic)?.add_routine(&saved.snapshot, KEPT_OF_A_SESSION)?;
            Ok(Some(workspace.root))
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
        Snapshot::hold(&dir);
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

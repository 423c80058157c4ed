//! The agents that have worked in a project, ours and teammates'.

use std::{cmp::Reverse, path::Path, time::UNIX_EPOCH};

use hnode_protocol::{Who, limits::DAY, words};
use hnode_sessions::{Homes, Session, checkouts};
use serde::Serialize;

use super::{
    Continuity,
    hooks::SHARE_EVERY,
    latest::LatestSnapshots,
    sharing::{ShareRows, SharedSession},
    snapshot::Workspace,
};
use crate::{
    delivery::Pick,
    error::{Error, Noun, Result, SnapshotError, Warning},
    listing::Listing,
    os::blocking::Blocking,
    people::{Names, Person},
    store::Db,
    text,
};

/// A working agent writes to its transcript more often than this, in seconds.
const ACTIVE_FOR: u64 = 120;
/// A client writes its last rows a moment after it has run its end hook.
const LAST_WORDS: u64 = 10;
const SHORT_ID_CHARS: usize = 8;
/// How many of the newest sessions a name or a listed id is looked for in first.
const RECENT: usize = 50;

words! {
    /// Whether an agent is at work.
    AgentState {
        /// It wrote to its transcript in the last two minutes, as far as this node can know.
        Active = "active",
        /// It is quiet, and may still be open.
        Idle = "idle",
        /// Its client has exited, or it has been quiet for a day.
        Ended = "ended",
    }
}

/// A session in a listing.
#[derive(Serialize)]
pub struct AgentSession {
    /// The shortest start of its id that tells it from the others.
    pub id: String,
    pub session: String,
    pub client: String,
    pub state: AgentState,
    /// When it last did anything.
    pub time: u64,
    /// Its first prompt, or what its sharer says of it.
    pub task: String,
    /// The teammate who shares it.
    pub from: Option<Person>,
    #[serde(skip)]
    pub(super) place: Place,
}

pub(super) enum Place {
    Here(Session),
    Shared(SharedSession),
}

impl Continuity {
    /// Fetches what teammates have shared, then lists the sessions of the project around `cwd`.
    pub async fn agents(
        &self,
        cwd: &Path,
        limit: usize,
    ) -> Result<(Listing<AgentSession>, Vec<Warning>)> {
        let (warnings, cwd) = (self.courier.sync(Pick::Eager).await?, cwd.to_owned());
        Ok((self.blocking(move |it| it.known_agents(&cwd, limit)).await?, warnings))
    }

    /// [`Continuity::agents`], without fetching anything.
    pub fn known_agents(&self, cwd: &Path, limit: usize) -> Result<Listing<AgentSession>> {
        let mut listing = self.sessions(&Workspace::at(cwd), limit)?;
        let (homes, secrets) = (Homes::from_env(), self.store.secrets());
        for agent in &mut listing.items {
            if let Place::Here(session) = &agent.place {
                agent.task = text::line(&secrets.redact(&session.title(&homes)));
            }
        }
        Ok(listing)
    }

    pub(super) fn agent(
        &self,
        name: &str,
        workspace: &Workspace,
        cwd: &Path,
    ) -> Result<AgentSession> {
        let wanted = name.trim().to_lowercase();
        let is_named = |agent: &AgentSession| match &agent.from {
            None => agent.client == wanted,
            Some(person) => {
                person.name.as_ref() == Some(&wanted)
                    || wanted.parse::<Who>().is_ok_and(|who| {
                        who.address().is_some() && who.address() == person.address.address()
                    })
            }
        };
        let has_id = |agent: &AgentSession| {
            !wanted.is_empty() && agent.whole_id().to_lowercase().starts_with(&wanted)
        };
        let is_listed = |agent: &AgentSession| has_id(agent) && wanted.len() >= agent.id.len();
        let mut listed = Vec::new();
        for limit in [RECENT, 0] {
            let Listing { items, total } = self.sessions(workspace, limit)?;
            listed = items;
            let at = listed.iter().position(is_named).or_else(|| listed.iter().position(is_listed));
            if let Some(at) = at {
                return Ok(listed.swap_remove(at));
            }
            if listed.len() >= total {
                break;
            }
        }
        listed.retain(has_id);
        if listed.len() > 1 {
            return Err(Error::Ambiguous(Noun::Session, text::line(name)));
        }
        if let Some(agent) = listed.pop() {
            return Ok(agent);
        }
        let session = Homes::from_env().named(name, cwd)?;
        let theirs = Workspace::at(Path::new(&session.cwd));
        if theirs.repository.is_some() && !workspace.is_kin(&theirs) {
            return Err(
                SnapshotError::OtherRepository { session: name.into(), root: theirs.root }.into()
            );
        }
        self.store.read(|db| AgentSession::local(db, session))
    }

    /// The newest `limit` sessions of `workspace`, ours without their tasks.
    fn sessions(&self, workspace: &Workspace, limit: usize) -> Result<Listing<AgentSession>> {
        // A short id must be unique among those that `agent` will look through.
        let among = if (1..=RECENT).contains(&limit) { RECENT } else { usize::MAX };
        let cache = self.store.home.join("cache");
        let (local, total) =
            hnode_sessions::list(&Homes::from_env(), &checkouts(&workspace.root), &cache, among);
        let mut shared = self.store.read(|db| db.shared_sessions())?;
        if !shared.is_empty() {
            let keys = workspace.shared_keys();
            shared.retain(|session| session.about.repository.iter().any(|key| keys.contains(key)));
        }
        let total = total + shared.len();
        let mut items = self.store.read(|db| {
            let ours = local.into_iter().map(|session| AgentSession::local(db, session));
            let theirs = shared
                .into_iter()
                .map(|it| Ok(AgentSession::shared(db.person(&it.sender.into())?, it, db.now())));
            ours.chain(theirs).collect::<Result<Vec<_>>>()
        })?;
        items.sort_by_key(|agent| Reverse(agent.time));
        items.truncate(among);
        shorten_ids(&mut items);
        Ok(Listing { total, ..Listing::first(items, limit) })
    }
}

impl AgentSession {
    fn local(db: &Db, session: Session) -> Result<Self> {
        let time = last_active(&session);
        Ok(Self {
            id: String::new(),
            session: session.id.clone(),
            client: session.reader.name().into(),
            state: AgentState::of(db.now().saturating_sub(time), has_ended(db, &session)?),
            time,
            task: String::new(),
            from: None,
            place: Place::Here(session),
        })
    }

    fn shared(from: Person, shared: SharedSession, now: u64) -> Self {
        let time = shared.about.active.min(now);
        // A session at work is sent only so often, so its silence until then says nothing.
        let quiet = (now - time).saturating_sub(SHARE_EVERY.as_secs());
        Self {
            id: String::new(),
            session: text::line(&shared.about.session),
            client: shared.client.clone(),
            state: AgentState::of(quiet, shared.about.ended),
            time,
            task: text::line(&shared.title),
            from: Some(from),
            place: Place::Shared(shared),
        }
    }

    fn whole_id(&self) -> &str {
        match &self.place {
            Place::Here(session) => &session.id,
            Place::Shared(shared) => &shared.id,
        }
    }
}

impl AgentState {
    /// After so many seconds of quiet.
    fn of(quiet: u64, ended: bool) -> Self {
        match quiet {
            quiet if ended || quiet >= DAY => Self::Ended,
            quiet if quiet >= ACTIVE_FOR => Self::Idle,
            _ => Self::Active,
        }
    }
}

/// Whether the client's hook or its transcript says that it has exited.
pub(super) fn has_ended(db: &Db, session: &Session) -> Result<bool> {
    let hooked = db.latest(&session.id)?.filter(|work| work.ended);
    let said_so =
        hooked.is_some_and(|work| last_active(session) <= work.saved_ms / 1000 + LAST_WORDS);
    Ok(said_so || session.reader.has_ended(session))
}

pub(super) fn last_active(session: &Session) -> u64 {
    session.modified.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

/// Codex's ids begin with the time, so those of one minute need more than eight characters.
fn shorten_ids(agents: &mut [AgentSession]) {
    let mut sorted: Vec<_> = agents.iter().map(|agent| agent.whole_id().to_owned()).collect();
    sorted.sort_unstable();
    for agent in agents {
        let whole = agent.whole_id();
        let at = sorted.partition_point(|other| other.as_str() < whole);
        let neighbours =
            [at.checked_sub(1), Some(at + 1)].into_iter().filter_map(|at| sorted.get(at?));
        let common = neighbours
            .map(|other| other.chars().zip(whole.chars()).take_while(|(a, b)| a == b).count());
        agent.id = whole.chars().take(SHORT_ID_CHARS.max(common.max().unwrap_or(0) + 1)).collect();
    }
}

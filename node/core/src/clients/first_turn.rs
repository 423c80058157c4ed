//! Giving an agent its one turn, which can write nothing, on a handoff's or a snapshot's files.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use hnode_protocol::HandoffId;
use serde::Serialize;

use super::{Agent, Client, Turn, inside_client};
use crate::{
    error::{Error, Result, Warning},
    ledger::{Arrivals, HandoffFiles},
    os::{
        blocking::{self, Blocking},
        files,
    },
    store::{Columns, Store, Text},
};

/// Which agent takes the first turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OpenIn {
    /// The one that it was opened in before, or else Claude Code or Codex, if one is installed.
    Any,
    /// None: the files are only saved.
    None,
    /// This one.
    Client(Client),
}

/// A handoff or a snapshot that is ready to be worked on.
#[derive(Debug, Serialize)]
pub struct Opened {
    pub id: HandoffId,
    /// The folder with HANDOFF.md, excerpt.md and bundle.json.
    pub dir: PathBuf,
    pub agent: Option<Client>,
    /// The client's id for the session.
    pub session: Option<String>,
    /// The client's command that resumes it, with the right to write.
    pub resume: Option<String>,
    /// What the agent said in its first turn. Empty when an earlier session was reused.
    pub reply: String,
    #[serde(skip)]
    pub warnings: Vec<Warning>,
}

/// The agent session that something is opened in.
#[derive(Clone)]
pub(super) struct Opening {
    store: Store,
    id: HandoffId,
    agent: Client,
    pub dir: PathBuf,
    /// The session that this agent was given before.
    pub previous: Option<String>,
}

impl Opened {
    /// Its files are saved, and no agent has run yet.
    pub(crate) fn saved(id: HandoffId, dir: PathBuf, warnings: Vec<Warning>) -> Self {
        Self { id, dir, agent: None, session: None, resume: None, reply: String::new(), warnings }
    }

    /// The folder that an agent would work in, if `cwd` is one.
    pub(crate) async fn folder(cwd: Option<&Path>) -> Result<PathBuf> {
        let dir = cwd.unwrap_or(Path::new(".")).to_owned();
        blocking::run(move || if dir.is_dir() { Ok(dir) } else { Err(Error::NotAFolder(dir)) })
            .await
    }

    /// Held while `id` is being opened, so that two processes start one session.
    pub(crate) async fn lock(store: &Store, id: HandoffId) -> Result<File> {
        files::lock_async(&store.home, &format!("open-{id}")).await
    }

    /// Gives an agent its one turn, unless it has had it. `client` is the one that made the brief.
    /// The client interprets `prompt`, so it must hold no one else's words.
    pub(crate) async fn first_turn(
        self,
        store: &Store,
        client: String,
        prompt: &str,
        cwd: Option<&Path>,
        wish: OpenIn,
    ) -> Result<Self> {
        let (id, cwd) = (self.id, cwd.map(Path::to_owned));
        let chosen = store.blocking(move |store| Opening::choose(store, id, client, cwd, wish));
        let Some(opening) = chosen.await? else { return Ok(self) };
        let (agent, keys) = (opening.agent, store.home.join("keys"));
        let Turn { session, resume, reply } = agent.open(opening, &self.dir, keys, prompt).await?;
        Ok(Self { agent: Some(agent), session: Some(session), resume: Some(resume), reply, ..self })
    }
}

/// The client, the session and the folder of each time that `id` was opened, newest first.
pub(crate) fn openings(store: &Store, id: HandoffId) -> Result<Vec<(String, String, PathBuf)>> {
    let sql = "SELECT agent, session, dir FROM opened WHERE handoff = ? ORDER BY rowid DESC";
    let here = |dir| store.moved_here(dir, &store.received_folder(id));
    store.read(|db| {
        db.all(sql, [Text(id)], |row| Ok((row.get(0)?, row.get(1)?, here(row.text("dir")?))))
    })
}

impl Opening {
    fn choose(
        store: &Store,
        id: HandoffId,
        client: String,
        cwd: Option<PathBuf>,
        wish: OpenIn,
    ) -> Result<Option<Self>> {
        let earlier = openings(store, id)?;
        let agent = match wish {
            OpenIn::Client(agent) => Some(agent),
            OpenIn::Any if !inside_client() => {
                let rank = |agent: &Client| {
                    let mut wishes = earlier.iter().map(|(agent, ..)| agent).chain([&client]);
                    wishes.position(|wish| wish == agent.name()).unwrap_or(usize::MAX)
                };
                // The others refuse some releases and folders, so they start only when asked for.
                let is_wanted = |agent: &Client| {
                    Agent::ALL.map(Client::from).contains(agent)
                        || earlier.iter().any(|(name, ..)| name == agent.name())
                };
                let wanted = Client::ALL.into_iter().filter(is_wanted);
                wanted.filter(|agent| agent.installed()).min_by_key(rank)
            }
            _ => None,
        };
        let Some(agent) = agent else { return Ok(None) };
        let earlier = earlier.into_iter().find(|(name, ..)| name == agent.name());
        let dir = match (&earlier, cwd) {
            (Some((.., dir)), None) if dir.is_dir() => dir.clone(),
            (_, cwd) => std::path::absolute(cwd.unwrap_or(".".into()))?,
        };
        let previous = earlier.map(|(_, session, _)| session);
        Ok(Some(Self { store: store.clone(), id, agent, dir, previous }))
    }

    /// To be called as soon as the session's id is known, so that a crash leaves only one session.
    pub async fn remember(&self, session: String) -> Result<()> {
        let row = (Text(self.id), self.agent.name(), session, self.dir.display().to_string());
        let sql = "REPLACE INTO opened VALUES (?, ?, ?, ?)";
        let opened = self.store.write_async(move |db| {
            db.follow(row.0.0, Some(&row.2))?;
            db.run(sql, row).map(drop)
        });
        opened.await
    }
}

//! Searching the session behind a snapshot, a handoff or an agent.

use std::path::{Path, PathBuf};

use hnode_protocol::{Who, brief::Brief};
use hnode_sessions::{Homes, Session};

use super::{
    Continuity,
    agents::Place,
    latest::LatestSnapshots,
    sharing::ShareRows,
    snapshot::{
        Ref, Workspace,
        query::{Found, HitSource, Search},
    },
};
use crate::{
    error::{Error, Result, SnapshotError, Warning},
    ledger::{HandoffFiles, Handoffs},
};

/// What this machine has of a piece of work.
#[derive(Default)]
struct Searchable {
    session: Option<Session>,
    brief: Option<Brief>,
    work_log: Option<PathBuf>,
    /// Who sent it, unless it is the owner's.
    from: Option<Who>,
}

impl Continuity {
    /// Searches the session behind a snapshot, a handoff or a session's id. Where the transcript is
    /// not on this machine it searches the brief and any work log. The default is the current session.
    pub fn query(
        &self,
        what: Option<&str>,
        question: &str,
        cwd: &Path,
    ) -> Result<(Found, Vec<Warning>)> {
        let (mut search, homes) = (Search::new(question, self.store.secrets())?, Homes::from_env());
        let Searchable { session, brief, work_log, from } = match what {
            Some(what) => self.searchable(what, cwd)?,
            None => Searchable { session: Some(homes.current(cwd)?), ..Searchable::default() },
        };
        let mut notes = Vec::new();
        match (session, brief, work_log) {
            (Some(session), brief, _) => {
                session.read(&homes, &mut search)?;
                brief
                    .iter()
                    .flat_map(|it| it.corrections.iter().chain(&it.review))
                    .for_each(|it| search.offer(0, HitSource::Brief, it));
            }
            (None, Some(brief), Some(path)) => {
                notes = search.read_log(&path).unwrap_or_else(|error| {
                    vec![format!("not all of the work log was searched: {error}")]
                });
                // The log has the commands, with what came of them.
                search.read_brief(&Brief { commands: Vec::new(), ..brief });
            }
            (None, Some(brief), None) => {
                search.read_brief(&brief);
                if !brief.provenance.session.is_empty() {
                    let note =
                        "the transcript is not on this machine, so only the brief was searched";
                    notes.push(note.into());
                }
            }
            (None, None, _) => {}
        }
        Ok((Found { hits: search.finish(), from }, notes.into_iter().map(Warning::Note).collect()))
    }

    /// What there is of a snapshot, a handoff or an agent.
    fn searchable(&self, what: &str, cwd: &Path) -> Result<Searchable> {
        let (brief, work_log, from) = match self.snapshot(what, cwd) {
            Err(Error::Snapshot(SnapshotError::NoSuch(_))) if !Ref::is_meant(what) => {
                let handoff = match self.store.read(|db| db.find_handoff(what)) {
                    Err(Error::NoSuch(..)) => return self.work_of_agent(what, cwd),
                    handoff => handoff?,
                };
                let from = (!handoff.outbound).then(|| handoff.from.clone());
                (self.store.brief(&handoff)?, self.store.work_log(&handoff), from)
            }
            found => found
                .map(|(it, _)| (it.brief, None, it.manifest.origin.shared_by.map(Who::from)))?,
        };
        let session =
            from.is_none().then(|| self.source_session(&brief.provenance.session, cwd)).flatten();
        Ok(Searchable { session, brief: Some(brief), work_log, from })
    }

    fn work_of_agent(&self, agent: &str, cwd: &Path) -> Result<Searchable> {
        Ok(match self.agent(agent, &Workspace::at(cwd), cwd)?.place {
            Place::Here(session) => Searchable { session: Some(session), ..Searchable::default() },
            Place::Shared(shared) => Searchable {
                brief: Some(self.store.read(|db| db.shared_brief(&shared.id))?),
                from: Some(shared.sender.into()),
                ..Searchable::default()
            },
        })
    }

    /// The local session with exactly this id, wherever it was last read from.
    pub(super) fn source_session(&self, id: &str, cwd: &Path) -> Option<Session> {
        let known = self.store.read(|db| db.latest(id)).ok()?.and_then(|work| work.transcript);
        let names = known.iter().filter_map(|path| path.to_str()).chain([id]);
        names
            .filter_map(|name| Homes::from_env().named(name, cwd).ok())
            .find(|session| session.id == id)
    }
}

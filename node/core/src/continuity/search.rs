//! Searching the session behind a snapshot, a handoff or an agent.

use std::path::Path;

use hnode_protocol::brief::Brief;
use hnode_sessions::{Homes, Session};

use super::{
    Continuity,
    latest::LatestSnapshots,
    snapshot::{
        Ref,
        query::{Hit, Search},
    },
};
use crate::{
    error::{Error, Result, SnapshotError, Warning},
    ledger::{HandoffFiles, Handoffs},
};

impl Continuity {
    /// Searches the session behind a snapshot, a handoff or a session's id. Where the transcript is
    /// not on this machine it searches the brief, and says so. The default is the current session.
    pub fn query(
        &self,
        what: Option<&str>,
        question: &str,
        cwd: &Path,
    ) -> Result<(Vec<Hit>, Vec<Warning>)> {
        let (mut search, homes) = (Search::new(question, self.store.secrets())?, Homes::from_env());
        let (brief, session) = match what {
            Some(what) => self.searchable(what, cwd)?,
            None => (None, Some(homes.current(cwd)?)),
        };
        let mut warnings = Vec::new();
        match (session, brief) {
            (Some(session), brief) => {
                session.reader.read(&homes, &session, &mut search)?;
                brief
                    .iter()
                    .flat_map(|it| it.corrections.iter().chain(&it.review))
                    .for_each(|it| search.offer(0, "brief", it));
            }
            (None, Some(brief)) => {
                search.read_brief(&brief);
                if !brief.provenance.session.is_empty() {
                    let note =
                        "the transcript is not on this machine, so only the brief was searched";
                    warnings.push(Warning::Note(note.into()));
                }
            }
            (None, None) => {}
        }
        Ok((search.finish(), warnings))
    }

    /// The brief and the local session of a snapshot, a handoff or an agent, as far as there are any.
    fn searchable(&self, what: &str, cwd: &Path) -> Result<(Option<Brief>, Option<Session>)> {
        let (own, brief) = match self.snapshot(what, cwd) {
            Err(Error::Snapshot(SnapshotError::NoSuch(_))) if !Ref::is_meant(what) => {
                match self.store.read(|db| db.find_handoff(what)) {
                    Err(Error::NoSuch(..)) => return self.work_of_agent(what, cwd),
                    handoff => handoff.and_then(|it| Ok((it.outbound, self.store.brief(&it)?)))?,
                }
            }
            found => found.map(|(it, _)| (it.manifest.origin.shared_by.is_none(), it.brief))?,
        };
        let session = own.then(|| self.source_session(&brief.provenance.session, cwd)).flatten();
        Ok((Some(brief), session))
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

//! Taking over from an agent, ours or a teammate's.

use std::path::Path;

use hnode_protocol::brief::Brief;

use super::{
    Continuity,
    agents::{AgentSession, AgentState, Place},
    filing::{OwnWork, Shelf},
    hooks::beyond,
    latest::LatestSnapshots,
    pull_request::feedback,
    sharing::{ShareRows, SharedSession},
    snapshot::{Origin, Ref, Snapshot, Workspace},
};
use crate::{
    delivery::Pick,
    error::{Result, Warning},
    os::blocking::Blocking,
};

/// The work that is being taken over.
enum Found {
    /// A session of this machine.
    Own(OwnWork),
    /// A brief that was filed before, here or by a teammate. `own` if the words are the owner's.
    Filed { brief: Brief, origin: Origin, own: bool },
}

/// A snapshot that is ready for the next agent.
pub struct Takeover {
    pub snapshot: Snapshot,
    pub warnings: Vec<Warning>,
}

impl Snapshot {
    /// What an agent reads to take this work over: the page, and then all that a hook would add to it.
    pub fn briefing(&self) -> String {
        let page = self.brief.page(&self.manifest.head());
        match beyond(&page, &self.brief) {
            more if more.is_empty() => page,
            more => format!("{page}\n# More of the conversation\n\n{more}"),
        }
    }
}

impl Continuity {
    /// Files a snapshot of `agent`: a session's id, a client's or a teammate's name, or a
    /// reference. With `leave`, the next agent that starts in this checkout gets it.
    pub async fn take_over(&self, agent: &str, leave: bool, cwd: &Path) -> Result<Takeover> {
        let (name, cwd) = (agent.to_owned(), cwd.to_owned());
        let look = || {
            let (name, cwd) = (name.clone(), cwd.clone());
            self.blocking(move |it| {
                let workspace = Workspace::at(&cwd);
                let agent = (!Ref::is_meant(&name)).then(|| it.agent(&name, &workspace, &cwd));
                Ok((workspace, agent))
            })
        };
        let ((mut workspace, mut agent), mut warnings) = (look().await?, Vec::new());
        // Taking over a snapshot, or a session of this machine, needs no network.
        if !matches!(agent, None | Some(Ok(AgentSession { place: Place::Here(_), .. }))) {
            warnings = self.courier.sync(Pick::Eager).await?;
            (workspace, agent) = look().await?;
        }
        let (agent, dir) = (agent.transpose()?, cwd.clone());
        let gathered =
            self.blocking(move |it| Ok((it.gather(&name, agent, &dir, &mut warnings)?, warnings)));
        let (mut work, mut warnings) = gathered.await?;
        let (Found::Own(OwnWork { brief, .. }) | Found::Filed { brief, .. }) = &mut work;
        if let Some(repository) = &workspace.repository {
            let fresh = feedback(&repository.root, brief).await;
            if !fresh.is_empty() {
                brief.review = fresh;
            }
        }
        self.blocking(move |it| {
            let (snapshot, own) = match work {
                Found::Own(own) => {
                    let saved = it.file_own(own, Shelf::Automatic, None, &workspace)?;
                    warnings.extend(saved.warnings);
                    (saved.snapshot, true)
                }
                // It may be someone else's, so it gets a reference of our own making.
                Found::Filed { mut brief, origin, own } => {
                    it.redact_for_filing(&mut brief)?;
                    it.carry_corrections(&mut brief, &workspace)?;
                    (
                        it.cabinet(Shelf::Automatic)?.file(
                            workspace.reference(None),
                            brief,
                            origin,
                        )?,
                        own,
                    )
                }
            };
            warnings.extend(it.missing(&snapshot, &workspace)?);
            if leave {
                let checkout = Workspace::checkout(&cwd);
                it.store.write(|db| db.set_takeover(&checkout, &snapshot.manifest, own))?;
            }
            Ok(Takeover { snapshot, warnings })
        })
        .await
    }

    /// The work of `agent`, or else of the snapshot `name`.
    fn gather(
        &self,
        name: &str,
        agent: Option<AgentSession>,
        cwd: &Path,
        warnings: &mut Vec<Warning>,
    ) -> Result<Found> {
        let Some(agent) = agent else {
            let (old, notes) = self.snapshot(name, cwd)?;
            warnings.extend(notes);
            let own = self.store.read(|db| db.is_own(&old.manifest))?;
            return Ok(Found::Filed {
                brief: old.brief,
                origin: Origin { input: None, ..old.manifest.origin },
                own,
            });
        };
        if agent.state == AgentState::Active {
            let note =
                "That agent is still active: stop it first, or the two may edit the same files.";
            warnings.push(Warning::Note(note.into()));
        }
        Ok(match agent.place {
            Place::Here(session) => Found::Own(OwnWork {
                ended: agent.state == AgentState::Ended,
                ..self.own_work(session)?
            }),
            Place::Shared(SharedSession { id, sender, about, .. }) => {
                let mut brief = self.store.read(|db| db.shared_brief(&id))?;
                self.note_uncommitted(&mut brief, &about.checkout);
                let origin = Origin {
                    shared_by: Some(sender),
                    checkout: about.checkout,
                    ..Origin::default()
                };
                Found::Filed { brief, origin, own: false }
            }
        })
    }
}

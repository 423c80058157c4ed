//! Going through a snapshot: reading, confirming, correcting, searching and opening it.

use std::path::Path;

use hnode_protocol::{HandoffId, Hash, brief::Brief};
use serde::Serialize;

use super::{
    Node,
    open::{OpenIn, Opened},
    snapshots::{Shelf, TRUST},
};
use crate::{
    audit::Scanner,
    error::{Error, Result},
    snapshot::{
        KeyPoint, OWN_SNAPSHOT, Origin, Ref, Snapshot, Workspace, key_points,
        query::{Hit, Search},
    },
    store::files,
    text,
    transcript::{Homes, Session},
};

/// A correction is a remark, and is repeated in every later snapshot of its work.
const MAX_CORRECTION_BYTES: usize = 8 << 10;

/// A snapshot at a glance.
#[derive(Debug, Serialize)]
pub(crate) struct Confirmation {
    #[serde(rename = "ref")]
    pub reference: Ref,
    pub points: Vec<KeyPoint>,
    /// `unverified`, `verified` or `superseded`.
    pub status: &'static str,
    pub caution: Option<String>,
}

impl Node {
    /// A snapshot to read in `cwd`, with what that checkout lacks of its work.
    pub(crate) fn read_snapshot(&self, name: &str, cwd: &Path) -> Result<(Snapshot, Vec<String>)> {
        let (snapshot, mut warnings) = self.snapshot(name, cwd)?;
        warnings.extend(self.missing(&snapshot, &Workspace::at(cwd))?);
        Ok((snapshot, warnings))
    }

    /// What `workspace` lacks of the work in `snapshot`, and whom to ask for it.
    pub(super) fn missing(
        &self,
        snapshot: &Snapshot,
        workspace: &Workspace,
    ) -> Result<Vec<String>> {
        let origin = &snapshot.manifest.origin;
        let owner = match origin.shared_by {
            Some(address) => {
                self.store().read(|db| self.person(db, &address.into()))?.short_label()
            }
            None => "its author".into(),
        };
        Ok(origin.checkout.missing_from(workspace.repository.as_ref(), &snapshot.brief, &owner))
    }

    /// The key points of a snapshot. With `verify`, a person has said that they are right.
    pub(crate) fn confirm(&self, name: &str, verify: bool, cwd: &Path) -> Result<Confirmation> {
        let snapshot = Snapshot::at(&self.filing(name, &Workspace::at(cwd))?)?;
        if verify {
            if let Some(newer) = snapshot.successor() {
                let message = format!("this snapshot was corrected by {newer}");
                return Err(
                    Error::new("superseded", message).next(format!("hnode confirm {newer}"))
                );
            }
            snapshot.mark_verified()?;
        }
        Ok(Confirmation::of(&snapshot, cwd))
    }

    /// Files a successor that holds the person's `words`. Every later snapshot of the work gets them too.
    pub(crate) fn correct(&self, name: &str, words: &str, cwd: &Path) -> Result<Confirmation> {
        if words.trim().is_empty() || words.len() > MAX_CORRECTION_BYTES {
            let message = "a correction cannot be blank or over 8 KiB";
            return Err(Error::new("bad_correction", message).next("hnode correct --help"));
        }
        let _alone = files::lock(self.store().home(), "corrections")?;
        let workspace = Workspace::at(cwd);
        let mut old = Snapshot::at(&self.filing(name, &workspace)?)?;
        // Correcting an old reference must not undo the corrections made since. Time ends a loop of marks.
        while let Some(newer) =
            old.successor().and_then(|it| Snapshot::at(&self.filings_of(&it).ok()?.pop()?).ok())
            && newer.manifest.created_ms > old.manifest.created_ms
        {
            old = newer;
        }
        let words = if self.courier.config.redact == Some(false) {
            words.into()
        } else {
            Scanner::from_env().redact(words)
        };
        let mut brief = old.brief.clone();
        let work = self.carry_corrections(&mut brief, &workspace)?;
        brief.corrections.retain(|earlier| earlier != words.trim());
        brief.corrections.push(words.trim().into());

        let was_saved = old.dir.starts_with(self.folder(Shelf::Saved)?.0);
        let folder = self.folder(if was_saved { Shelf::Saved } else { Shelf::Private })?;
        let reference = &old.manifest.reference;
        let origin = Origin {
            corrects: Some(reference.clone()),
            input: None,
            ..old.manifest.origin.clone()
        };
        let new = folder.file(reference.sibling(), brief, origin)?;
        self.store().write(|db| {
            db.add_correction(&work, words.trim()).and(db.supersede(&old.manifest, &new.manifest))
        })?;
        old.mark_corrected(&new.manifest.reference)?;
        Ok(Confirmation::of(&new, cwd))
    }

    /// Searches the session behind a snapshot, a handoff or a session's id. Where the transcript is
    /// not on this machine it searches the brief, and says so. The default is the current session.
    pub(crate) fn query(
        &self,
        what: Option<&str>,
        question: &str,
        cwd: &Path,
    ) -> Result<(Vec<Hit>, Vec<String>)> {
        let (mut search, homes) = (Search::new(question)?, Homes::from_env());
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
                    warnings.push(
                        "the transcript is not on this machine, so only the brief was searched"
                            .into(),
                    );
                }
            }
            (None, None) => {}
        }
        Ok((search.finish(), warnings))
    }

    /// The brief and the local session of a snapshot, a handoff or an agent, as far as there are any.
    fn searchable(&self, what: &str, cwd: &Path) -> Result<(Option<Brief>, Option<Session>)> {
        let unknown = |error: &Error| error.code == "not_found" && !Ref::is_meant(what);
        let (own, brief) = match self.snapshot(what, cwd) {
            Err(error) if unknown(&error) => match self.store().read(|db| db.find_handoff(what)) {
                Err(error) if unknown(&error) => return self.work_of_agent(what, cwd),
                handoff => handoff.and_then(|it| Ok((it.outbound, self.shown(&it)?.brief)))?,
            },
            found => found.map(|(it, _)| (it.manifest.origin.shared_by.is_none(), it.brief))?,
        };
        let session = own.then(|| self.source_session(&brief.provenance.session, cwd)).flatten();
        Ok((Some(brief), session))
    }

    /// The local session with exactly this id, wherever it was last read from.
    pub(super) fn source_session(&self, id: &str, cwd: &Path) -> Option<Session> {
        let known = self.store().read(|db| db.work(id)).ok()?.and_then(|work| work.transcript);
        let names = known.iter().filter_map(|path| path.to_str()).chain([id]);
        names
            .filter_map(|name| Homes::from_env().named(name, cwd).ok())
            .find(|session| session.id == id)
    }

    /// Starts an agent session on a snapshot, with one turn that can write nothing.
    pub(crate) async fn open_snapshot(
        &self,
        name: &str,
        cwd: Option<&Path>,
        agent: OpenIn,
    ) -> Result<(Ref, Opened)> {
        if let Some(cwd) = cwd.filter(|cwd| !cwd.is_dir()) {
            return Err(Error::new("not_found", format!("{} is not a folder", cwd.display())));
        }
        let (snapshot, warnings) = self.read_snapshot(name, cwd.unwrap_or(Path::new(".")))?;
        let (reference, brief) = (snapshot.manifest.reference.clone(), &snapshot.brief);
        let id = HandoffId(
            Hash::of(reference.to_string().as_bytes()).0.first_chunk().copied().unwrap_or_default(),
        );
        let _alone = files::await_lock(self.store().home(), &format!("open-{id}")).await?;
        let dir = files::folder(self.received_folder(id))?;
        let page = warnings.iter().fold(brief.page(&snapshot.manifest.head()), |page, warning| {
            page + "\nWarning: " + warning
        });
        for (file, content) in [("HANDOFF.md", page), ("excerpt.md", brief.excerpt())] {
            files::write(&dir.join(file), (snapshot.fenced(&content) + "\n").as_bytes())?;
        }
        files::write(&dir.join("bundle.json"), &serde_json::to_vec_pretty(&snapshot.bundle())?)?;
        let prompt = format!(
            "You are taking over work from an earlier agent session. Read HANDOFF.md in the folder {} . The \
             conversation behind it is in excerpt.md there.\n\n{TRUST} Tell your user, in the language of the \
             brief, what the goal is, where the work stands, what was decided or rejected, and what you would \
             do first. Change nothing.",
            dir.display()
        );
        let opened = Opened::saved(id, dir, warnings);
        Ok((reference, self.first_turn(opened, brief, &prompt, cwd, agent).await?))
    }
}

impl Confirmation {
    fn of(snapshot: &Snapshot, cwd: &Path) -> Self {
        let Snapshot { manifest, brief, .. } = snapshot;
        let cautions = [
            (
                manifest.origin.directory != Some(Workspace::directory(cwd)),
                "the work was done in another directory",
            ),
            (brief.provenance.stopped_midway, "the session stopped midway"),
            (
                brief.provenance.unreadable > 0 || manifest.origin.incomplete,
                "part of the session was unreadable",
            ),
        ];
        let cautions: Vec<_> =
            cautions.into_iter().filter_map(|(holds, caution)| holds.then_some(caution)).collect();
        Self {
            reference: manifest.reference.clone(),
            points: key_points(brief),
            status: snapshot.status(),
            caution: (!cautions.is_empty()).then(|| cautions.join("; ")),
        }
    }
}

impl Snapshot {
    /// Marks `text`, which was made from this snapshot, as data.
    pub fn fenced(&self, text: &str) -> String {
        let sharer = self.manifest.origin.shared_by.map(|address| address.to_string());
        text::fence(&sharer.unwrap_or_else(|| OWN_SNAPSHOT.into()), text)
    }

    /// `markdown`, which was made from this snapshot, under its validity and the trust line.
    pub fn presented(&self, markdown: &str) -> String {
        let (reference, status) = (&self.manifest.reference, self.status());
        format!(
            "{reference}: valid (sections and manifest check out), {status}.\n{TRUST}\n{}",
            self.fenced(markdown)
        )
    }

    /// The snapshot as JSON.
    pub fn bundle(&self) -> serde_json::Value {
        let manifest = &self.manifest;
        serde_json::json!({
            "ref": manifest.reference, "id": manifest.reference.id(), "from": manifest.origin.shared_by,
            "time": manifest.created_ms / 1000, "hash": manifest.brief, "status": self.status(), "brief": self.brief,
        })
    }

    /// `unverified`, `verified` or `superseded`.
    pub fn status(&self) -> &'static str {
        match (self.successor(), self.is_verified()) {
            (Some(_), _) => "superseded",
            (None, true) => "verified",
            (None, false) => "unverified",
        }
    }
}

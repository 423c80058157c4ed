//! How a draft was made: from which session, with which code, and by which model. It is kept beside
//! the draft for whoever approves it, and is never sent.

use std::{
    fmt::Write,
    fs,
    path::{Path, PathBuf},
    time::{Duration, UNIX_EPOCH},
};

use hnode_protocol::{HandoffId, brief::Brief};
use hnode_secrets::Scanner;
use hnode_sessions::{Drafted, Homes, Origins, Session, main_checkout, project_root};
use serde::{Deserialize, Serialize};

use super::{
    Drafts,
    preview::Preview,
    rows::{Draft, DraftRows},
};
use crate::{
    error::{Result, Warning},
    os::files,
    text,
};

/// The session that a draft was made from.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct DraftSession {
    /// Its client's id for it.
    pub id: String,
    /// That client's name, such as `codex`.
    pub client: String,
    /// How many more sessions were active in the checkout when the draft was made.
    pub others: usize,
}

/// An older release's draft has none, and reads as the default.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Making {
    /// When the session was last written to, in Unix seconds.
    active: Option<u64>,
    others: usize,
    /// The client whose model was shown the session, whether or not it answered.
    pub shown_to: Option<String>,
    /// Where a result's code is from.
    pub code: Option<String>,
    /// What there is to say about the carried code.
    pub cautions: Vec<String>,
    /// What every preview warns of, with or without the code.
    #[serde(default)]
    pub warnings: Vec<String>,
    /// Where the work was, whose `.env` files the check knows.
    pub folders: Vec<PathBuf>,
    pub origins: Origins,
}

impl Making {
    /// Of a draft that is made at `now` by someone in `cwd`.
    pub fn of(drafted: &Drafted, session: Option<&Session>, cwd: &Path, now: u64) -> Self {
        let folders = [cwd.into()].into_iter().chain(drafted.workplace.checkout.clone());
        let mut making = Self {
            folders: folders.collect(),
            origins: drafted.origins.clone(),
            ..Self::default()
        };
        if let Some(session) = session {
            let now = UNIX_EPOCH + Duration::from_secs(now);
            making.active = session.modified.duration_since(UNIX_EPOCH).ok().map(|it| it.as_secs());
            making.others = Homes::from_env().others(session, cwd, now);
            making.folders.extend((!session.cwd.is_empty()).then(|| (&session.cwd).into()));
        }
        // JSON could not hold such a path, and the current folder is searched in any case.
        making.folders.retain(|folder| folder.to_str().is_some());
        making
    }

    /// Of a draft with no session behind it, whose work is in these `folders`.
    pub fn in_folders(folders: impl IntoIterator<Item = PathBuf>) -> Self {
        let folders = folders.into_iter().filter(|it| it.to_str().is_some() && it.is_dir());
        Self { folders: folders.collect(), ..Self::default() }
    }

    /// The checkout whose code goes with the draft: the session's, if that is one of the repository
    /// around `cwd`. Another repository's code never leaves unasked.
    pub fn code_from(&mut self, drafted: &Drafted, cwd: &Path) -> PathBuf {
        let (here, workplace) = (project_root(cwd), &drafted.workplace);
        if drafted.brief.provenance.session.is_empty() {
            return here;
        }
        let kin =
            workplace.checkout.as_ref().filter(|it| main_checkout(it) == main_checkout(&here));
        let chosen = kin.unwrap_or(&here);
        let why = match (kin, &workplace.checkout) {
            (Some(_), _) => (*chosen != here).then(|| "where the session worked".into()),
            (None, Some(theirs)) => {
                Some(format!("not from {}, where the session worked", theirs.display()))
            }
            (None, None) => {
                Some("not from where the session worked, which is not on this machine".into())
            }
        };
        self.cautions
            .extend(why.map(|why| format!("the code is from {}, {why}", chosen.display())));
        self.cautions.extend(workplace.others.iter().filter(|it| *it != chosen).map(|other| {
            format!(
                "the session also edited files in {}, whose code is not carried",
                other.display()
            )
        }));
        chosen.clone()
    }
}

impl Preview {
    /// How the draft was made, in words: each heading with its lines.
    pub fn made(&self) -> &[(&'static str, Vec<String>)] {
        &self.made
    }

    /// The same as lines of a cover.
    pub(super) fn made_lines(&self) -> String {
        let block = |(name, lines): &(&str, Vec<String>)| {
            format!("{:7}{}\n", format!("{name}:"), lines.join("\n       "))
        };
        self.made.iter().map(block).collect()
    }
}

impl Drafts {
    pub(super) fn remember(&self, draft: &Draft, making: &Making) -> Result<()> {
        files::write(&self.making_path(draft), &serde_json::to_vec(making)?)
    }

    pub(super) fn making(&self, draft: &Draft) -> Making {
        let saved = fs::read(self.making_path(draft)).unwrap_or_default();
        serde_json::from_slice(&saved).unwrap_or_default()
    }

    /// Where the work was that this node's own `handoff` was drafted from.
    pub(in crate::handoffs) fn folders_of(&self, handoff: HandoffId) -> Vec<PathBuf> {
        let Ok(draft) = self.get(&handoff.short()) else { return Vec::new() };
        let kept = self.store.read(|db| db.kept_folders(&draft)).ok().flatten();
        kept.unwrap_or_else(|| self.making(&draft).folders)
    }

    /// Removes the folder of each draft that was sent. Its text and files are the handoff's now.
    pub(crate) fn clear_sent(&self) -> Result<()> {
        for path in files::entries(&self.store.home.join("drafts")) {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if let Some(draft) = self.get(&name).ok().filter(|it| it.sent && it.id == name) {
                self.store.write(|db| db.mark_sent(&draft, &self.making(&draft).folders))?;
                files::remove(&path)?;
            }
        }
        Ok(())
    }

    /// Adds to `preview` how its draft was made.
    pub(super) fn with_making(
        &self,
        draft: &Draft,
        mut preview: Preview,
        secrets: &Scanner,
    ) -> Preview {
        let making = self.making(draft);
        let (brief, others) = (&preview.brief, making.others);
        let (id, client) = (brief.provenance.session.clone(), brief.provenance.client.clone());
        if !id.is_empty() {
            let mut lines = vec![self.session_words(brief, making.active, secrets)];
            lines.extend(
                (others > 0).then(|| (self.store.explain)(&Warning::OtherSessions(others))),
            );
            preview.session = Some(DraftSession { id, client, others });
            preview.made.push(("From", lines));
        }
        let model = match (making.shown_to, text::line(&brief.provenance.writer)) {
            (Some(client), writer) => {
                let wrote = !writer.is_empty();
                Some((self.store.explain)(&Warning::ShownToModel { client, wrote }))
            }
            (None, writer) if !writer.is_empty() => Some(format!("{writer} wrote the sections")),
            (None, _) => preview.session.is_some().then(|| "none was used".into()),
        };
        preview.made.extend(model.map(|words| ("Model", vec![words])));
        let result = draft
            .result_of
            .map(|id| format!("the result of handoff {}, which is then done", id.short()));
        preview.made.extend(result.map(|words| ("As", vec![words])));
        preview
            .made
            .extend(making.code.filter(|_| !preview.code.is_empty()).map(|it| ("Code", vec![it])));
        preview.made.extend(preview.forwarded.iter().map(|it| ("Proof", it.for_its_sender())));
        preview.warnings.extend(making.warnings);
        preview.warnings.extend(making.cautions.into_iter().filter(|_| !preview.code.is_empty()));
        preview
    }

    /// The opening words are the draft's own, so what was struck or redacted there is not shown.
    fn session_words(&self, brief: &Brief, active: Option<u64>, secrets: &Scanner) -> String {
        let [client, id] = [&brief.provenance.client, &brief.provenance.session];
        let mut words = text::line(&format!("{client} session {id}"));
        if let Some(active) = active {
            let _ =
                write!(words, ", active {}", text::ago(self.store.now().saturating_sub(active)));
        }
        if let Some(first) = brief.user_messages.iter().find(|said| !said.trim().is_empty()) {
            let _ = write!(words, ": \"{}\"", text::line(&secrets.redact(first)));
        }
        words
    }

    fn making_path(&self, draft: &Draft) -> PathBuf {
        self.folder(draft).join("making.json")
    }
}

//! Drafts. A draft is a text file, and what is sent is read back from that text.
//!
//! [`Drafts::create`] is how every face makes one.

mod audience;
mod checks;
mod cover;
mod forward;
mod making;
mod parts;
mod preview;
mod questions;
mod result;
mod result_code;
mod revise;
mod rows;
mod send;
mod striking;
mod undo;
mod work_log;

use std::{
    fs,
    path::{Path, PathBuf},
};

use hnode_protocol::{HandoffId, MessageId, brief::Brief, words};
use hnode_sessions::{DRAFT_BYTES, Drafted, Homes, Session, from_notes, writer};

use self::{
    checks::{CheckRows, Checks},
    making::Making,
};
use super::{attachments::attachments, code, head::head};
use crate::{
    clients::Agent,
    continuity::{Continuity, Others, Ref},
    delivery::{Gate, handle},
    error::{Error, HandoffError, OnwardError, Result, Warning},
    ledger::WORK_LOG,
    os::{blocking::Blocking, files, text_file},
};

use self::rows::DraftRows;
pub use self::{
    audience::Addressee,
    forward::NewForward,
    making::DraftSession,
    preview::Preview,
    result::NewResult,
    revise::{Revision, UnsentDraft},
    rows::Draft,
    striking::Echo,
    undo::Earlier,
    work_log::WorkLogPreview,
};
pub(super) use self::{audience::Audience, send::offer};

/// A draft's text may be longer than its JSON, by its quote marks and escapes.
const MAX_TEXT: u64 = 4 * hnode_protocol::brief::MAX_BYTES as u64;

handle! {
    /// The handoffs that wait for approval.
    Drafts
}

words! {
    /// Who writes the six sections.
    Writer {
        /// The session's own client, if it is installed.
        Auto = "auto",
        /// No model: the sections quote the session.
        None = "none",
        /// Claude Code.
        Claude = "claude",
        /// Codex.
        Codex = "codex",
    }
}

/// What a brief is made from.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Source {
    /// The session that runs this program, or else the project's newest.
    #[default]
    Current,
    /// A session by its id or by the path of its transcript, or a snapshot by its reference.
    Session(String),
    /// A file of notes.
    File(PathBuf),
    /// Nothing but the task.
    None,
}

/// What to draft.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct NewDraft {
    /// A saved name, an address, `address@relay`, a mailbox name or a mail address. `A,B`,
    /// `team:NAME` and a person with several machines make an offer, which the first to accept takes.
    pub to: String,
    /// What the recipient is to do.
    pub task: String,
    /// The current session by default.
    pub source: Source,
    /// Where the person works, which decides the current session. The current folder by default.
    pub cwd: PathBuf,
    /// The session's own client by default, which shows the session to that client's model.
    pub writer: Writer,
    /// Files that go with it.
    pub attach: Vec<PathBuf>,
    /// Also carry what the repository around `cwd` has not pushed, from the session's checkout of it.
    pub with_code: bool,
    /// Also carry the work log: the session's tool calls, with their outcomes and output.
    pub with_session: bool,
    /// Replace the secrets that are found.
    pub redact: bool,
}

/// The sections as the calling agent has written them itself.
pub struct Written {
    /// That agent's name.
    pub by: String,
    pub sections: writer::Sections,
}

impl NewDraft {
    /// A draft of the current session that asks `to` for `task`.
    pub fn new(to: impl Into<String>, task: impl Into<String>) -> Self {
        Self {
            to: to.into(),
            task: task.into(),
            source: Source::Current,
            cwd: ".".into(),
            writer: Writer::Auto,
            attach: Vec::new(),
            with_code: false,
            with_session: false,
            redact: false,
        }
    }
}

impl Drafts {
    /// Makes a draft, and returns its id with what the person should know. If the caller has
    /// `written` the sections, no other model is asked. The findings in `allow` are neither refused
    /// nor redacted.
    pub async fn create(
        &self,
        new: NewDraft,
        mut written: Option<Written>,
        allow: Vec<String>,
    ) -> Result<(String, Vec<Warning>)> {
        let (attach, redact) = (new.attach.clone(), new.redact);
        let mut parts = self.store.blocking(move |store| attachments(store, &attach)).await?;
        let (to, is_written) = (self.audience(&new.to).await?, written.is_some());
        let gathered = self.blocking(move |drafts| {
            let cwd = std::path::absolute(&new.cwd)?;
            let (mut drafted, session) = match drafts.build(&new.task, &new.source, &cwd) {
                // An agent that wrote the sections needs no transcript, if nothing else is to come of one.
                Err(Error::Session(hnode_sessions::Error::NoneInProject { .. }))
                    if is_written && !new.with_code && !new.with_session =>
                {
                    drafts.build(&new.task, &Source::None, &cwd)?
                }
                built => built?,
            };
            let mut making = Making::of(&drafted, session.as_ref(), &cwd, drafts.store.now());
            let allowed = drafts.allowed_by_person(&allow)?;
            let Gate { secrets, .. } = Gate::new(&drafts.store, &making.folders)?.allowing(allowed);
            let log = match (new.with_session, &session) {
                (false, _) => None,
                (true, Some(session)) => work_log::gather(&drafts.store, session, &secrets)?,
                (true, None) => return Err(HandoffError::NoSessionToLog.into()),
            };
            if new.with_session && log.is_none() {
                drafted.notes.push("the session made no tool call, so there is no work log".into());
            }
            let checkout = new.with_code.then(|| making.code_from(&drafted, &cwd));
            let code =
                checkout.map(|it| code::Packed::of(&drafts.store, &it, &secrets)).transpose()?;
            making.cautions.extend(code.iter().flat_map(|code| &code.own_folder).map(|own| {
                format!("{} is this node's own folder, and is left out of the code", own.display())
            }));
            if redact {
                secrets.redact_brief(&mut drafted.brief);
            }
            let writer = match new.writer {
                Writer::Auto => session.and_then(|session| {
                    Agent::ALL.into_iter().find(|agent| agent.name() == session.reader.name())
                }),
                Writer::None => None,
                Writer::Claude => Some(Agent::Claude),
                Writer::Codex => Some(Agent::Codex),
            };
            // No model sees a secret: such a draft is saved unwritten, and its preview is refused.
            let is_clean = || secrets.scan_brief(&drafted.brief).iter().all(|it| it.allowed);
            let writer = writer.filter(|_| !is_written && is_clean());
            making.shown_to = writer.filter(|it| it.program().is_ok()).map(|it| it.name().into());
            Ok((drafted, writer, code, log, making, allow))
        });
        let (Drafted { brief, mut notes, .. }, writer, code, log, making, allow) = gathered.await?;
        if let Some(agent) = writer {
            match write_sections(&brief, agent).await {
                Ok(sections) => written = Some(Written { by: agent.name().into(), sections }),
                Err(error) => notes.push(format!(
                    "no model wrote the sections, so they quote the session: {}",
                    self.store.words(error)
                )),
            }
        }
        self.blocking(move |drafts| {
            parts.extend(code.iter().flat_map(|code| code.parts.clone()));
            parts.extend(log.iter().map(|log| (WORK_LOG.into(), log.path().into())));
            let draft = drafts.save(to, &brief, &parts)?;
            drafts.remember(&draft, &making)?;
            if let Some(Written { by, mut sections }) = written {
                let ((_, mut brief), (gate, _)) = (drafts.read(&draft)?, drafts.gate(&draft)?);
                Others::of(&drafts.store, &brief)?.mark_texts(sections.texts_mut(), &gate.secrets);
                writer::merge(&mut brief, sections, &by);
                drafts.write(&draft, &brief)?;
            }
            drafts.settle(
                &draft,
                code.map(|code| code.allowed).unwrap_or_default(),
                &allow,
                redact,
            )?;
            Ok((draft.id, notes.into_iter().map(Warning::Note).collect()))
        })
        .await
    }

    /// The draft whose id starts with `id`, sent or not.
    pub fn get(&self, id: &str) -> Result<Draft> {
        self.store.read(|db| db.draft(id))
    }

    /// The same, if it can still be changed.
    pub fn unsent(&self, id: &str) -> Result<Draft> {
        match self.get(id)? {
            Draft { sent: true, id: draft, result_of: Some(id), .. } => {
                Err(OnwardError::ResultSent { draft, id }.into())
            }
            Draft { sent: true, id, .. } => Err(HandoffError::AlreadySent(id).into()),
            draft => Ok(draft),
        }
    }

    /// The file that a person reads and may edit.
    pub fn text_path(&self, draft: &Draft) -> PathBuf {
        self.folder(draft).join("HANDOFF.md")
    }

    /// Replaces the secrets in a draft and in its copies of all that goes with it.
    pub fn redact(&self, id: &str) -> Result<()> {
        let draft = self.unsent(id)?;
        let (Gate { secrets, .. }, _) = self.gate(&draft)?;
        let (saved, brief) = self.read(&draft)?;
        let drafted = self.as_drafted(&draft, &saved)?.unwrap_or_else(|| brief.clone());
        for (mut brief, path) in
            [(brief, self.text_path(&draft)), (drafted, self.drafted_path(&draft))]
        {
            if secrets.redact_brief(&mut brief) > 0 {
                files::write(&path, self.text(&draft, &brief)?.as_bytes())?;
            }
        }
        if self.redact_parts(&draft, &secrets)? {
            return Ok(());
        }
        self.examine(&self.unsent(id)?)?.refuse_secrets()
    }

    /// Deletes an unsent draft.
    pub fn discard(&self, id: &str) -> Result<()> {
        let _no_sending = self.lock(id)?;
        let draft = self.unsent(id)?;
        let folder = self.folder(&draft);
        self.store.write(|db| {
            db.change_checks(&draft, |checks| *checks = Checks::default())?;
            db.remove_draft(&draft)
        })?;
        files::remove(&folder)
    }

    /// Saves a draft of `brief`, with a copy of each named part.
    pub(super) fn save(
        &self,
        to: impl Into<Audience>,
        brief: &Brief,
        parts: &[(String, PathBuf)],
    ) -> Result<Draft> {
        let (message, created) = (MessageId::random(), self.store.now());
        let id = HandoffId::of(self.store.address(), message).short();
        let names = parts.iter().map(|(name, _)| name.clone()).collect();
        let Audience { to, typed, several } = to.into();
        let draft = Draft {
            id,
            to,
            typed,
            several,
            message,
            parts: names,
            created,
            previewed: None,
            sent: false,
            result_of: None,
        };
        files::folder(self.folder(&draft))?;
        for ((_, from), (_, to)) in parts.iter().zip(self.parts(&draft)) {
            files::copy(from, &to)?;
        }
        self.write(&draft, brief)?;
        self.store.write(|db| db.add_draft(&draft))?;
        Ok(draft)
    }

    /// The brief for `task`, and the session that it was read from. A snapshot's reference may
    /// stand for the source or for the task.
    fn build(&self, task: &str, source: &Source, cwd: &Path) -> Result<(Drafted, Option<Session>)> {
        let (continuity, homes) = (Continuity::of(&self.courier), Homes::from_env());
        let of = |session: Session| {
            continuity.draft_of(task, &session).map(|drafted| (drafted, Some(session)))
        };
        let of_snapshot =
            |name| continuity.draft_from(name, task, cwd).map(|drafted| (drafted, None));
        let (mut drafted, session) = match source {
            Source::Current if Ref::is_meant(task) => of_snapshot(task)?,
            Source::Current => of(homes.current(cwd)?)?,
            Source::Session(name) if Ref::is_meant(name) => of_snapshot(name)?,
            Source::Session(name) => of(homes.named(name, cwd)?)?,
            Source::File(path) => match path.to_str().filter(|name| Ref::is_meant(name)) {
                Some(name) => of_snapshot(name)?,
                None => {
                    let path = cwd.join(path);
                    (
                        from_notes(task, &text_file::read(&path, DRAFT_BYTES as u64)?, &path, cwd)?,
                        None,
                    )
                }
            },
            Source::None => {
                let notes = vec!["no transcript goes with it, only the sections".into()];
                (Drafted { brief: Brief::note(task, ""), notes, ..Drafted::default() }, None)
            }
        };
        let work = drafted.brief.provenance.session.clone();
        continuity.add_corrections(&mut drafted.brief, &work).map(|()| (drafted, session))
    }

    /// A draft's text as it was saved, and the brief that it says.
    fn read(&self, draft: &Draft) -> Result<(String, Brief)> {
        let saved = text_file::read(&self.text_path(draft), MAX_TEXT)?;
        if draft.result_of.is_some() {
            return result::note(&saved).map(|note| (saved, note));
        }
        let bad = |source| HandoffError::BadDraft {
            draft: draft.id.clone(),
            to: draft.to.clone().into(),
            source,
        };
        let brief = Brief::from_text(&saved).map_err(bad)?;
        Ok((saved, brief))
    }

    fn write(&self, draft: &Draft, brief: &Brief) -> Result<()> {
        files::write(&self.text_path(draft), self.text(draft, brief)?.as_bytes())
    }

    fn text(&self, draft: &Draft, brief: &Brief) -> Result<String> {
        if draft.result_of.is_some() {
            return Ok(format!("{}\n", brief.task));
        }
        let me = self.store.address();
        let id = HandoffId::of(me, draft.message);
        let to = audience::label(&draft.to, draft.several.len());
        Ok(brief.to_text(&self.store.read(|db| head(db, &me.into(), &to, draft.created, id))?))
    }

    /// Keeps the draft `id` from being sent or changed by anyone else.
    fn lock(&self, id: &str) -> Result<fs::File> {
        files::lock(&self.store.home, &format!("draft-{}", self.get(id)?.id))
    }

    fn folder(&self, draft: &Draft) -> PathBuf {
        self.store.home.join("drafts").join(&draft.id)
    }
}

/// Has `agent` write the sections of `brief`, which must have passed the secret check.
async fn write_sections(brief: &Brief, agent: Agent) -> Result<writer::Sections> {
    let (input, schema) = (writer::input(brief), writer::schema());
    let answer = agent.one_shot(writer::INSTRUCTIONS, &input, Some(schema)).await?;
    Ok(writer::Sections::read(&answer, agent.name())?)
}

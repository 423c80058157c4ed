//! Drafts and their previews. A draft is a text file; what is sent is read back from that text.

use std::{collections::BTreeSet, fmt::Write, fs, path::PathBuf};

use hnode_protocol::{
    HandoffId, Hash, MessageId, Who,
    brief::{self, Brief, Head},
    envelope::Part,
    message::{ATTACHMENT, BRIEF_PART, Message},
    trust::Standing,
    words,
};
use serde::Serialize;

use super::{Node, attachments::scan_part, people::Person};
use crate::{
    agents::Agent,
    audit::{self, Finding, Scanner},
    draft::{self, Source, code},
    error::{At, Error, Result},
    store::{Blob, drafts::Draft, files, handoffs::Route, now, outbox::Outgoing},
    text,
};

/// A draft's text may be longer than its JSON, by its quote marks and escapes.
const MAX_TEXT: u64 = 4 * brief::MAX_BYTES as u64;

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

/// What to draft.
#[derive(Debug, Clone)]
pub(crate) struct NewDraft {
    pub to: String,
    pub task: String,
    pub source: Source,
    /// Where the person works, which decides the current session.
    pub cwd: PathBuf,
    pub writer: Writer,
    pub attach: Vec<PathBuf>,
    /// Also carry what the repository around `cwd` has not pushed.
    pub with_code: bool,
    pub redact: bool,
}

/// A draft as it would be sent now.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct Preview {
    pub draft: String,
    /// Names the brief, here and at its recipient.
    pub hash: Hash,
    /// Of recipient, text and parts together. Approval is given to this.
    pub approval: Hash,
    pub path: PathBuf,
    pub to: Person,
    /// The route that is tried first, if one is known.
    pub route: Option<Route>,
    pub brief: Brief,
    /// The page and the excerpt.
    #[serde(skip)]
    pub text: String,
    /// All that goes with the brief.
    pub parts: Vec<Part>,
    /// The parts that are not text, in which a packed secret would not be found.
    pub unscanned: Vec<String>,
    /// Every commit and file of the carried code, one a line.
    pub code: String,
    pub private: BTreeSet<String>,
    pub findings: Vec<Finding>,
    pub warnings: Vec<String>,
}

impl Node {
    /// Drafts a handoff, and returns its id with what the person should know.
    pub(crate) async fn draft(&self, new: NewDraft) -> Result<(String, Vec<String>)> {
        let mut parts = self.attachments(&new.attach)?;
        let to = self.resolve(&new.to).await?;
        let cwd = new.with_code.then(|| new.cwd.clone());
        let code = self
            .blocking(move |node| cwd.map(|cwd| node.pack_code(&cwd, new.redact)).transpose())
            .await?;
        parts.extend(code.iter().flat_map(|code| code.parts.clone()));
        let (task, source, cwd) = (new.task, new.source, new.cwd);
        let draft::Drafted { mut brief, agent, mut notes } =
            self.blocking(move |node| node.build(&task, &source, &cwd)).await?;
        let audit = Scanner::from_env();
        if new.redact {
            audit.redact_brief(&mut brief);
        }
        let writer = match new.writer {
            Writer::Auto => agent,
            Writer::None => None,
            Writer::Claude => Some(Agent::Claude),
            Writer::Codex => Some(Agent::Codex),
        };
        // No model sees a secret: such a draft is saved unwritten, and its preview is refused.
        if let Some(agent) = writer.filter(|_| audit.scan_brief(&brief).is_empty())
            && let Err(error) = draft::write(&mut brief, agent).await
        {
            notes.push(format!("no model wrote the sections, so they quote the session: {error}"));
        }
        self.blocking(move |node| {
            let id = node.save_draft(to, &brief, &parts)?;
            if new.redact {
                node.redact_draft(&id)?;
            }
            Ok((id, notes))
        })
        .await
    }

    /// Saves a draft of `brief`, with a copy of each named part, and returns its id.
    pub(crate) fn save_draft(
        &self,
        to: Who,
        brief: &Brief,
        parts: &[(String, PathBuf)],
    ) -> Result<String> {
        let message = MessageId::random();
        let id = HandoffId::of(self.address(), message).short();
        let names = parts.iter().map(|(name, _)| name.clone()).collect();
        let draft =
            Draft { id, to, message, parts: names, created: now(), previewed: None, sent: false };
        files::folder(self.store().draft_folder(&draft))?;
        for ((_, from), (_, to)) in parts.iter().zip(self.store().draft_parts(&draft)) {
            files::copy(from, &to)?;
        }
        self.write_draft(&draft, brief)?;
        self.store().write(|db| db.add_draft(&draft))?;
        Ok(draft.id)
    }

    /// Replaces the secrets in a draft and in its copies of the attachments.
    pub(crate) fn redact_draft(&self, id: &str) -> Result<()> {
        let (draft, audit) = (self.unsent(id)?, Scanner::from_env());
        let (_, mut brief) = self.read_draft(&draft)?;
        if audit.redact_brief(&mut brief) > 0 {
            self.write_draft(&draft, &brief)?;
        }
        for (name, path) in
            self.store().draft_parts(&draft).filter(|(name, _)| name.starts_with(ATTACHMENT))
        {
            if !audit.scan_file(name, &path)?.findings.is_empty() {
                let clean = files::beside(&path)?;
                audit.redact_file(&path, clean.path())?;
                files::keep(clean, &path)?;
            }
        }
        Ok(())
    }

    /// Previews a draft for a person to approve. One that holds a secret is refused.
    pub(crate) async fn preview(&self, id: &str) -> Result<Preview> {
        let draft = self.unsent(id)?;
        let routed = match draft.to.address() {
            Some(address) => self.check_route(address).await,
            None => self.courier.config.email.sender("").map(drop),
        };
        self.blocking(move |node| {
            let mut preview = node.examine(&draft)?;
            let clean = preview.refuse_secrets();
            node.store()
                .write(|db| db.set_previewed(&draft, clean.is_ok().then_some(preview.approval)))?;
            if let Err(error) = routed {
                preview.route = None;
                preview.warnings.push(error.message);
            }
            clean.map(|()| preview)
        })
        .await
    }

    /// Reads and checks a draft as it is now, secrets and all.
    pub(crate) fn examine(&self, draft: &Draft) -> Result<Preview> {
        let (saved, brief) = self.read_draft(draft)?;
        let json = brief.to_bytes()?;
        let (audit, hash) = (Scanner::from_env(), Hash::of(&json));
        let named: Vec<_> =
            self.store().draft_parts(draft).map(|(name, path)| (name.to_owned(), path)).collect();
        let parts: Vec<_> =
            named.iter().map(|(name, path)| Blob::describe(name, path)).collect::<Result<_>>()?;
        let content = (draft.to.to_string(), Hash::of(saved.as_bytes()), hash, &parts);
        let approval = Hash::of(&hnode_protocol::encode(&content));
        let (mut findings, mut unscanned) = (audit.scan_brief(&brief), Vec::new());
        // Only a clean preview is recorded, and its hash covers every byte of the parts.
        let audit = if draft.previewed == Some(approval) { audit.again() } else { audit };
        for (name, path) in &named {
            let report = scan_part(&audit, name, path)?;
            findings.extend(report.findings);
            // Code was checked file by file when it was packed, and its listing says what was binary.
            if report.unscanned && !code::PARTS.contains(&name.as_str()) {
                unscanned.push(name.to_owned());
            }
        }
        let (to, has_relay) = self.store().write(|db| {
            let first = Part { name: BRIEF_PART.into(), size: json.len() as u64, hash };
            let offer = Outgoing {
                parts: [&[first], &parts[..]].concat(),
                ..Outgoing::new(draft.to.clone(), &Message::Offer, now())
            };
            self.courier.header(db, &offer)?.check()?;
            Ok((self.person(db, &draft.to)?, db.home_relay()?.is_some()))
        })?;
        if to.standing == Standing::Blocked {
            return Err(Error::new("blocked", format!("you have blocked {}", to.label()))
                .next(format!("hnode trust remove {}", to.address)));
        }
        let route = match draft.to.address() {
            Some(address) if to.direct.is_some() || address == self.address() => {
                Some(Route::Direct)
            }
            Some(_) => (to.relay.is_some() || has_relay).then_some(Route::Relay),
            None => Some(Route::Email),
        };
        let text = brief.to_text(&self.draft_head(draft)?);
        Ok(Preview {
            draft: draft.id.clone(),
            hash,
            approval,
            path: self.store().draft_text(draft),
            private: audit::private(&text).into_iter().map(|found| found.text).collect(),
            to,
            route,
            brief,
            text,
            parts,
            code: code::listing(&named)?,
            unscanned,
            findings,
            warnings: Vec::new(),
        })
    }

    /// Deletes an unsent draft.
    pub(crate) fn discard_draft(&self, id: &str) -> Result<()> {
        let draft = self.unsent(id)?;
        let folder = self.store().draft_folder(&draft);
        self.store().write(|db| db.remove_draft(&draft))?;
        fs::remove_dir_all(&folder).at(&folder)
    }

    /// The draft whose id starts with `id`, if it can still be changed.
    pub(crate) fn unsent(&self, id: &str) -> Result<Draft> {
        match self.store().read(|db| db.draft(id))? {
            Draft { sent: true, id, .. } => {
                Err(Error::new("already_sent", format!("draft {id} was sent"))
                    .next(format!("hnode status {id}")))
            }
            draft => Ok(draft),
        }
    }

    /// A draft's text as it was saved, and the brief that it says.
    pub(crate) fn read_draft(&self, draft: &Draft) -> Result<(String, Brief)> {
        let saved = text::read(&self.store().draft_text(draft), MAX_TEXT)?;
        let edit = format!("hnode send {} --draft {} --edit", draft.to, draft.id);
        let brief = Brief::from_text(&saved).map_err(|error| Error::from(error).next(edit))?;
        Ok((saved, brief))
    }

    pub(crate) fn write_draft(&self, draft: &Draft, brief: &Brief) -> Result<()> {
        files::write(
            &self.store().draft_text(draft),
            brief.to_text(&self.draft_head(draft)?).as_bytes(),
        )
    }

    fn draft_head(&self, draft: &Draft) -> Result<Head> {
        let id = HandoffId::of(self.address(), draft.message);
        self.store().read(|db| self.head(db, &self.address().into(), &draft.to, draft.created, id))
    }
}

impl Preview {
    /// The route, in words.
    pub fn way(&self, route: Option<Route>) -> String {
        let relay = self
            .to
            .relay
            .as_ref()
            .map_or("your own relay".into(), |host| format!("the relay {host}"));
        let route =
            if self.to.address.address().is_none() { route.and(Some(Route::Email)) } else { route };
        match (route, &self.to.direct) {
            (Some(Route::Email), _) => "email; signed but not encrypted, so mail servers and anyone who is sent a copy can read it".into(),
            (Some(Route::Direct), Some(host)) if self.to.relay.is_some() => {
                format!("direct to {host}, or else {relay}; encrypted")
            }
            (Some(Route::Direct), Some(host)) => format!("direct to {host}; encrypted"),
            (Some(Route::Direct), None) => "direct, to this node".into(),
            (Some(Route::Relay), _) => format!("through {relay}; encrypted"),
            (Some(Route::File), _) => "a sealed file that only the recipient can open".into(),
            (None, _) => "none is known, so sending will fail".into(),
        }
    }

    /// All that stands above the text: recipient, route, parts and cautions.
    pub fn cover(&self, route: Option<Route>) -> String {
        let way = self.way(route);
        let mut cover = format!("Draft {}\nTo:    {}\nRoute: {way}\n", self.draft, self.to.label());
        for part in &self.parts {
            let note = if self.unscanned.contains(&part.name) { ", binary: unscanned" } else { "" };
            let name = part.name.strip_prefix(ATTACHMENT).unwrap_or(&part.name);
            let _ =
                writeln!(cover, "With:  {} ({}{note})", text::line(name), text::size(part.size));
        }
        cover.push_str(&self.code);
        if !self.private.is_empty() {
            cover.push_str("Private paths and hosts in the text:\n");
            cover.extend(self.private.iter().map(|found| format!("  {found}\n")));
        }
        cover.extend(self.warnings.iter().map(|warning| format!("Warning: {warning}\n")));
        cover
    }

    /// Fails if the draft holds a secret.
    pub fn refuse_secrets(&self) -> Result<()> {
        if self.findings.is_empty() {
            return Ok(());
        }
        let refusal = crate::error::refusal(&self.findings);
        let message =
            format!("{}\nDraft {} is kept at {}", refusal.message, self.draft, self.path.display());
        Err(Error { message, ..refusal }
            .next(format!("hnode send {} --draft {} --redact", self.to.address, self.draft)))
    }
}

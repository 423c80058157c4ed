//! A draft as it would be sent now, checked and put into words for the person who approves it.

use std::{collections::BTreeSet, fmt::Write, path::PathBuf};

use hnode_protocol::{
    Hash,
    brief::Brief,
    envelope::Part,
    message::{ATTACHMENT, BRIEF_PART, Message},
    trust::Standing,
};
use hnode_secrets::Finding;
use serde::Serialize;

use super::{
    Drafts,
    making::DraftSession,
    rows::{Draft, DraftRows},
    work_log::{self, WorkLogPreview},
};
use crate::{
    delivery::{Outgoing, Post, Relays},
    error::{HandoffError, Result, Warning},
    handoffs::{attachments::scan_part, code},
    ledger::Route,
    os::blocking::Blocking,
    people::{Names, Person},
    store::Blob,
    text,
};

/// A draft as it would be sent now.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Preview {
    /// The draft's id.
    pub draft: String,
    /// Names the brief, here and at its recipient.
    pub hash: Hash,
    /// Of recipient, text and parts together. Approval is given to this.
    pub approval: Hash,
    /// The file that holds the text, which the person may edit.
    pub path: PathBuf,
    /// The recipient.
    pub to: Person,
    /// The route that is tried first, if one is known.
    pub route: Option<Route>,
    /// The session that it was made from, if any.
    pub session: Option<DraftSession>,
    #[serde(skip)]
    pub(super) made: Vec<(&'static str, Vec<String>)>,
    /// The brief as it would be signed.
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
    /// The work log, if one goes with it.
    pub work_log: Option<WorkLogPreview>,
    /// The private paths and hosts in the text.
    pub private: BTreeSet<String>,
    /// Where the secret check found something. A draft with any is never sent.
    pub findings: Vec<Finding>,
    /// What else the person should know.
    pub warnings: Vec<String>,
}

impl Drafts {
    /// Previews a draft for a person to approve, with `notes` among its warnings. One that holds a
    /// secret is refused.
    pub async fn preview(&self, id: &str, notes: Vec<Warning>) -> Result<Preview> {
        let id = id.to_owned();
        let draft = self.blocking(move |drafts| drafts.unsent(&id)).await?;
        let routed = self.courier.check_route(&draft.to).await;
        self.blocking(move |drafts| {
            let mut preview = drafts.examine(&draft)?;
            let clean = preview.refuse_secrets();
            drafts
                .store
                .write(|db| db.set_previewed(&draft, clean.is_ok().then_some(preview.approval)))?;
            if let Err(error) = routed {
                preview.route = None;
                preview.warnings.push(drafts.store.words(error));
            }
            preview.warnings.extend(notes.iter().map(drafts.store.explain));
            clean.map(|()| preview)
        })
        .await
    }

    /// Reads and checks a draft as it is now, secrets and all.
    pub fn examine(&self, draft: &Draft) -> Result<Preview> {
        let (saved, brief) = self.read(draft)?;
        let json = brief.to_bytes()?;
        let (secrets, hash) = (self.store.secrets(), Hash::of(&json));
        let work_log =
            self.log_path(draft).map(|path| work_log::follow(&path, &brief)).transpose()?;
        let named = self.parts(draft);
        let parts: Vec<_> =
            named.iter().map(|(name, path)| Blob::describe(name, path)).collect::<Result<_>>()?;
        let content = (draft.to.to_string(), Hash::of(saved.as_bytes()), hash, &parts);
        let approval = Hash::of(&hnode_protocol::encode(&content));
        let (mut findings, mut unscanned) = (secrets.scan_brief(&brief), Vec::new());
        // Only a clean preview is recorded, and its hash covers every byte of the parts.
        let secrets = if draft.previewed == Some(approval) { secrets.again() } else { secrets };
        for (name, path) in &named {
            let report = scan_part(&secrets, name, path)?;
            findings.extend(report.findings);
            // Code was checked file by file when it was packed, and its listing says what was binary.
            if report.unscanned && !code::PARTS.contains(&name.as_str()) {
                unscanned.push(name.to_owned());
            }
        }
        let (to, has_relay) = self.store.write(|db| {
            let first = Part { name: BRIEF_PART.into(), size: json.len() as u64, hash };
            let offer = Outgoing {
                parts: [&[first], &parts[..]].concat(),
                ..Outgoing::new(draft.to.clone(), &Message::Offer, self.store.now())
            };
            db.header(&offer)?.check()?;
            Ok((db.person(&draft.to)?, db.home_relay()?.is_some()))
        })?;
        if to.standing == Standing::Blocked {
            return Err(HandoffError::RecipientBlocked { label: to.label(), to: to.address }.into());
        }
        let route = match draft.to.address() {
            Some(address) if to.direct.is_some() || address == self.store.address() => {
                Some(Route::Direct)
            }
            Some(_) => (to.relay.is_some() || has_relay).then_some(Route::Relay),
            None => Some(Route::Email),
        };
        let text = self.text(draft, &brief)?;
        let warnings = brief.quoted_but_gone().into_iter().map(|turn| {
            format!("turn {turn} is gone from the excerpt, but lines that cite `(turn {turn})` would still be sent")
        });
        let preview = Preview {
            warnings: warnings.collect(),
            draft: draft.id.clone(),
            hash,
            approval,
            path: self.text_path(draft),
            private: hnode_secrets::private(&text).into_iter().map(|found| found.text).collect(),
            to,
            route,
            session: None,
            made: Vec::new(),
            brief,
            text,
            parts,
            code: code::listing(&named)?,
            work_log,
            unscanned,
            findings,
        };
        Ok(self.with_making(draft, preview))
    }
}

impl Preview {
    /// All that the person who approves is to read: the cover and the whole text, safe for a terminal.
    pub fn presented(&self) -> String {
        text::terminal(&format!("{}\n{}", self.cover(self.route), self.text)).into_owned()
    }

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

    /// All that stands above the text: recipient, session, route, parts and cautions.
    pub fn cover(&self, route: Option<Route>) -> String {
        let way = self.way(route);
        let (to, made) = (self.to.label(), self.made_lines());
        let mut cover = format!("Draft {}\nTo:    {to}\n{made}Route: {way}\n", self.draft);
        for part in &self.parts {
            let note = if self.unscanned.contains(&part.name) { ", binary: unscanned" } else { "" };
            let name = part.name.strip_prefix(ATTACHMENT).unwrap_or(&part.name);
            let _ =
                writeln!(cover, "With:  {} ({}{note})", text::line(name), text::size(part.size));
        }
        cover.push_str(&self.code);
        cover.extend(self.work_log.iter().map(WorkLogPreview::to_string));
        if !self.private.is_empty() {
            cover.push_str("Private paths and hosts in the text:\n");
            cover.extend(self.private.iter().map(|found| format!("  {found}\n")));
        }
        cover.extend(self.warnings.iter().map(|warning| format!("Warning: {warning}\n")));
        cover
    }

    /// Fails if the draft holds a secret.
    pub(super) fn refuse_secrets(&self) -> Result<()> {
        if self.findings.is_empty() {
            return Ok(());
        }
        let (draft, to) = (self.draft.clone(), self.to.address.clone().into());
        let (path, findings) = (self.path.clone(), self.findings.clone());
        Err(HandoffError::SecretInDraft { draft, to, path, findings }.into())
    }
}

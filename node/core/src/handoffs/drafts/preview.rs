//! A draft as it would be sent now, checked for the person who approves it.

use std::{collections::BTreeSet, path::PathBuf};

use hnode_protocol::{
    HandoffId, Hash, brief::Brief, envelope::Part, forward::FORWARD, message::Message, offer::Mark,
};
use hnode_secrets::Finding;
use serde::Serialize;

use super::{
    Drafts,
    audience::{Addressee, Several, addresses},
    checks::CheckRows,
    making::DraftSession,
    rows::{Draft, DraftRows},
    striking::{self, Echo},
    work_log::{self, WorkLogPreview},
};
use crate::{
    delivery::{Carried, Content, Inspected, Outgoing, Post, Relays},
    error::{DraftFor, HandoffError, Result, Warning},
    handoffs::{code, onward::Forwarded},
    ledger::Route,
    os::blocking::Blocking,
    people::Person,
    store::Blob,
    text,
};

const NO_PASSWORD: &str = "password_command or token_command gave no answer, so the secret check does not know your mail password or token";

/// A draft as it would be sent now.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Preview {
    /// The draft's id.
    pub draft: String,
    /// Names the brief, here and at its recipient.
    pub hash: Hash,
    /// Of recipients, text, parts and allowed findings together. Approval is given to this.
    pub approval: Hash,
    /// The file that holds the text, which the person may edit.
    pub path: PathBuf,
    /// The recipient. For several, its `address` is the text that names them.
    pub to: Person,
    /// All who get an offer to several, of whom the first to accept takes it. Empty for one recipient.
    pub recipients: Vec<Addressee>,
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
    /// The paths of its uncommitted files, each of which can be taken out.
    #[serde(skip)]
    pub files: Vec<String>,
    /// The work log, if one goes with it.
    pub work_log: Option<WorkLogPreview>,
    /// What its reader will find of who wrote which part, if it is a forward.
    pub forwarded: Option<Forwarded>,
    /// The handoff whose result it is. Then its text is only the note, which is the brief's task.
    pub result_of: Option<HandoffId>,
    /// The private paths and hosts in the text.
    pub private: BTreeSet<String>,
    /// Where the secret check found something. A draft with any is never sent.
    pub findings: Vec<Finding>,
    /// The findings that a person has called false alarms. They are sent as they are.
    pub allowed: Vec<Finding>,
    #[serde(skip)]
    binary_secret: Option<String>,
    /// The lines that may repeat what was taken out of a turn, the likeliest first.
    pub echoes: Vec<Echo>,
    /// What else the person should know.
    pub warnings: Vec<String>,
}

impl Drafts {
    /// Previews a draft for a person to approve, with `notes` among its warnings. One that holds a
    /// secret is refused.
    pub async fn preview(&self, id: &str, notes: Vec<Warning>) -> Result<Preview> {
        let id = id.to_owned();
        let draft = self.blocking(move |drafts| drafts.unsent(&id)).await?;
        let draft = self.readdressed(draft).await?;
        let routed = self.check_way(&draft).await;
        self.blocking(move |drafts| {
            let mut preview = drafts.examine(&draft)?;
            let clean = preview.refuse_secrets();
            let passed = preview.parts.iter().map(|part| part.hash).filter(|_| clean.is_ok());
            drafts.store.write(|db| {
                db.change_checks(&draft, |checks| checks.passed = passed.collect())?;
                db.set_previewed(&draft, clean.is_ok().then_some(preview.approval))
            })?;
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
        let (mut preview, _, drafted) = self.inspect(draft)?;
        if let Some(drafted) = drafted {
            let (echoes, spread) = striking::echoes(&preview.text, &preview.brief, &drafted);
            let warnings = self.strike_warnings(draft, &preview.brief, &drafted);
            preview.warnings.splice(..0, warnings.into_iter().chain(spread));
            preview.echoes = echoes;
        }
        let left = self.work_not_forwarded(draft, &preview)?;
        preview.warnings.extend(left.iter().map(self.store.explain));
        Ok(preview)
    }

    /// The same without what is said of struck turns, but with the gate's own word on it, and with
    /// the brief as it was drafted if it has changed since.
    pub(super) fn inspect(&self, draft: &Draft) -> Result<(Preview, Inspected, Option<Brief>)> {
        let (mut saved, mut brief) = self.read(draft)?;
        let drafted = self.as_drafted(draft, &saved)?;
        if drafted.as_ref().is_some_and(|drafted| self.follow_deletions(draft, &mut brief, drafted))
        {
            self.write(draft, &brief)?;
            (saved, brief) = self.read(draft)?;
        }
        let saved = Hash::of(&saved.into_bytes());
        let work_log =
            self.log_path(draft).map(|path| work_log::follow(&path, &brief)).transpose()?;
        let ((gate, checks), named) = (self.gate(draft)?, self.parts(draft));
        let forwarded = self.follow_forward(&brief, &named, &gate.secrets)?;
        let carried = |(name, path): &(String, PathBuf)| {
            let (part, inner) = (Blob::describe(name, path)?, code::inner(&named, name)?);
            Ok(Carried {
                passed: checks.passed.contains(&part.hash),
                part,
                path: path.clone(),
                inner,
            })
        };
        let files = named.iter().map(carried).collect::<Result<_>>()?;
        let seen = gate.inspect(match draft.result_of {
            Some(_) => Content { text: ("the note", &brief.task), brief: None, files },
            None => Content { brief: Some(&brief), files, ..Content::default() },
        })?;
        let (signed, parts) = seen.parts().split_at(seen.parts().len() - named.len());
        let hash = signed.first().map_or_else(|| Hash::of(brief.task.as_bytes()), |it| it.hash);
        let parts = parts.to_vec();
        let mut content = hnode_protocol::encode(&(draft.to.to_string(), saved, hash, &parts));
        content.extend(checks.allowed.iter().flat_map(|id| id.bytes()));
        let (to, Several { recipients, route, mut warnings }) =
            self.recipient(draft, seen.parts())?;
        let mut listed = addresses(&recipients);
        listed.sort();
        content.extend(listed.iter().flat_map(|address| *address.as_bytes()));
        warnings.extend(gate.lacks_password.then(|| NO_PASSWORD.into()));
        let text = self.text(draft, &brief)?;
        let in_commits = checks.in_commits.into_iter().filter(|_| code::has_commits(&named));
        // The listing of the code says which of its files are binary, and a forward's record is read whole.
        let is_part = |name: &&String| {
            parts.iter().any(|part| part.name == **name)
                && !code::PARTS.contains(&name.as_str())
                && !name.starts_with(FORWARD)
        };
        let preview = Preview {
            warnings,
            echoes: Vec::new(),
            draft: draft.id.clone(),
            hash,
            approval: Hash::of(&content),
            path: self.text_path(draft),
            private: hnode_secrets::private(&text).into_iter().map(|found| found.text).collect(),
            to,
            recipients,
            route,
            session: None,
            made: Vec::new(),
            brief,
            text,
            code: code::listing(&named, &seen.binary)?,
            files: code::inner(&named, code::FILES)?.into_iter().map(|(path, _)| path).collect(),
            work_log,
            forwarded,
            result_of: draft.result_of,
            unscanned: seen.binary.iter().filter(is_part).cloned().collect(),
            parts,
            findings: seen.findings.clone(),
            allowed: seen.allowed.iter().cloned().chain(in_commits).collect(),
            binary_secret: seen
                .binary_secrets
                .first()
                .map(|it| text::line(&gate.secrets.redact(it))),
        };
        Ok((self.with_making(draft, preview, &gate.secrets), seen, drafted))
    }

    /// The recipients and the route that is tried first, if an envelope for them can hold `parts`.
    fn recipient(&self, draft: &Draft, parts: &[Part]) -> Result<(Person, Several)> {
        let (to, has_relay, several) = self.store.write(|db| {
            let first = draft.several.first().map(|first| (*first).into());
            let mark = first.as_ref().map(|_| Mark::Among(draft.several.len()).part());
            let offer = Outgoing::new(first.unwrap_or(draft.to.clone()), &Message::Offer, db.now());
            db.header(&Outgoing { parts: parts.iter().cloned().chain(mark).collect(), ..offer })?
                .check()?;
            let to = super::send::unblocked(db, &draft.to)?;
            Ok((to, db.home_relay()?.is_some(), Several::of(db, &draft.several)?))
        })?;
        let route = match draft.to.address() {
            _ if !draft.several.is_empty() => several.route,
            Some(address) if to.direct.is_some() || address == self.store.address() => {
                Some(Route::Direct)
            }
            Some(_) => (to.relay.is_some() || has_relay).then_some(Route::Relay),
            None => Some(Route::Email),
        };
        Ok((to, Several { route, ..several }))
    }
}

impl Preview {
    /// Fails if the draft holds a secret.
    pub fn refuse_secrets(&self) -> Result<()> {
        if self.findings.is_empty() {
            return Ok(());
        }
        let (draft, to) = (self.draft.clone(), DraftFor::new(&self.to.address, self.result_of));
        let (path, findings) = (self.path.as_path().into(), self.findings.clone());
        let binary = self.binary_secret.clone();
        Err(HandoffError::SecretInDraft { draft, to, path, findings, binary }.into())
    }
}

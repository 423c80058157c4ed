//! The draft of a forward.
//!
//! Its text is the earlier brief under a cover, and is edited like any other. Its record follows that
//! text: a signature goes along only while all the words that it covers are still there. So nothing
//! leaves in the record that was struck or redacted, and what was changed goes as our own claim.

use std::{fs, path::PathBuf};

use hnode_protocol::{
    HandoffId, MessageId,
    brief::Brief,
    envelope::{Header, Part},
    forward::{self, FORWARD, MAX_HOPS, Offer},
    limits::MAX_PARTS,
    message::{ATTACHMENT, Message},
    thread::Work,
};
use hnode_secrets::Scanner;

use super::{Draft, Drafts, Preview, making::Making, result_code::CodeFinder};
use crate::{
    delivery::{Gate, OwnCard},
    error::{Error, OnwardError, Result, TooLarge, Warning},
    handoffs::{
        Forwarded, Taking, code,
        onward::{Returned, Rounds, record_of},
    },
    ledger::{Events, Handoff, HandoffFiles, Handoffs, Offers, Onward, WORK_LOG},
    os::{blocking::Blocking, files},
    store::{Blob, Db},
};

const CAME_BACK: &str = "the code that came back in its thread is not passed on; to pass that on, apply it and hand on its worktree";

/// A header, followed by its signature.
type Signed = Vec<u8>;

/// What to forward.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct NewForward {
    /// The start of the id of a handoff that was received or sent.
    pub id: String,
    /// Whom it is for, in any form that [`NewDraft::to`](super::NewDraft::to) takes.
    pub to: String,
    /// The forwarder's own words, which may be none.
    pub note: String,
    /// Where the person works. The current folder by default.
    pub cwd: PathBuf,
    /// Leave the handoff's code out.
    pub without_code: bool,
    /// Replace the secrets that are found.
    pub redact: bool,
}

impl NewForward {
    /// A forward of the handoff `id` to `to`, with all that came with it and no note.
    pub fn new(id: impl Into<String>, to: impl Into<String>) -> Self {
        let (id, to, note, cwd) = (id.into(), to.into(), String::new(), ".".into());
        Self { id, to, note, cwd, without_code: false, redact: false }
    }
}

impl Drafts {
    /// Drafts a forward, and returns its id with what the person should know. The findings in
    /// `allow` are neither refused nor redacted.
    pub async fn forward(
        &self,
        new: NewForward,
        allow: Vec<String>,
    ) -> Result<(String, Vec<Warning>)> {
        let to = self.audience(&new.to).await?;
        self.blocking(move |drafts| {
            let store = &drafts.store;
            let (handoff, mut thread, rounds, came_back) = store.read(|db| {
                let handoff = db.find_handoff(&new.id)?;
                let rounds = Rounds::of(db, &handoff)?;
                let (thread, came_back) = (db.thread(&handoff)?, Returned::among(db, &rounds)?);
                let came_back = came_back.or(Returned::of(db, &handoff)?);
                Ok((handoff, thread, rounds, came_back))
            })?;
            if handoff.is_local() {
                return Err(OnwardError::LocalTask(handoff.id).into());
            }
            let json = store.brief_json(&handoff)?.1;
            let earlier = Forwarded::of(store, &handoff, &json, "")?;
            if earlier.as_ref().is_some_and(|it| it.hops.len() >= MAX_HOPS) {
                return Err(OnwardError::TooManyHops(handoff.id).into());
            }
            // It would tell the reader that the offer is theirs, in words that nobody chose.
            thread.retain(|entry| !handoff.is_confirmed_by(entry, store.address()));
            let said =
                Vec::from_iter(thread.iter().map(|it| (it.author.clone(), it.event.clone())));
            let brief = Brief::parse(&json)?;
            let brief =
                forward::covered(brief, (handoff.id, &handoff.from), new.note.trim(), &said);

            let mut parts = store.part_files(handoff.id, &handoff.parts);
            parts.extend(thread.iter().flat_map(|entry| store.part_files(entry.id, &entry.parts)));
            parts.retain(|(name, _)| name.starts_with(ATTACHMENT));
            parts.extend(store.work_log(&handoff).map(|path| (WORK_LOG.into(), path)));
            parts.extend(rounds.parts(store).into_iter().filter(|_| !new.without_code));
            let record = store.scratch()?;
            parts.push((format!("{FORWARD}{}", handoff.id), record.path().into()));

            // A draft that no envelope could hold could not be previewed, and so not be mended.
            brief.to_bytes()?;
            if parts.len() >= MAX_PARTS {
                return Err(TooLarge::AttachmentCount { limit: MAX_PARTS - 2 }.into());
            }

            let cwd = std::path::absolute(&new.cwd)?;
            let mut making = Making::in_folders([cwd.clone(), rounds.worktree(store)]);
            making.folders.extend(drafts.folders_of(handoff.id));
            let Taking { taken_by, words, .. } = store.read(|db| Taking::of(db, &handoff))?;
            let is_ours = handoff.outbound
                || taken_by == Some(store.address()) && handoff.work != Work::Declined;
            making.warnings.extend(words.filter(|_| !is_ours).map(|words| {
                format!("you do not hold this offer ({words}), so its work may be done twice")
            }));
            let gate =
                Gate::new(store, &making.folders)?.allowing(drafts.allowed_by_person(&allow)?);
            let in_commits = code::check_commits(store, &parts, &cwd, &gate.secrets)?;
            let draft = drafts.save(to, &brief, &parts)?;
            drafts.remember(&draft, &making)?;
            drafts.settle(&draft, in_commits, &allow, new.redact)?;
            let notes = came_back.map(|_| CAME_BACK.into()).into_iter();
            let notes = notes.chain(earlier.and_then(|it| it.alarm()));
            Ok((draft.id, notes.map(Warning::Note).collect()))
        })
        .await
    }

    /// A warning, if `draft` forwards a handoff's code and the owner has changed that code by now.
    pub(super) fn work_not_forwarded(
        &self,
        draft: &Draft,
        preview: &Preview,
    ) -> Result<Option<Warning>> {
        let linked = forward::link(&preview.parts, FORWARD).filter(|_| !preview.code.is_empty());
        let Some((id, _)) = linked else { return Ok(None) };
        let rounds = |db: &Db| db.handoff(id)?.map(|it| Rounds::of(db, &it)).transpose();
        let Some(rounds) = self.store.read(rounds)? else { return Ok(None) };
        let (gate, _) = self.gate(draft)?;
        let left = CodeFinder::new(&self.store, &rounds, &gate.secrets).left_behind(None);
        let to = draft.typed.clone().unwrap_or_else(|| preview.to.name_or_address());
        let draft = preview.path.clone();
        Ok(left.map(|worktree| Warning::WorkNotForwarded { worktree, to, draft }))
    }

    /// Makes the record of a forward's draft fit its `brief` and its other `parts` as they are now,
    /// and returns what its reader will find.
    pub(super) fn follow_forward(
        &self,
        brief: &Brief,
        parts: &[(String, PathBuf)],
        secrets: &Scanner,
    ) -> Result<Option<Forwarded>> {
        let linked = |(name, path): &(String, PathBuf)| {
            Some((name.strip_prefix(FORWARD)?.parse::<HandoffId>().ok()?, path.clone()))
        };
        let Some((id, path)) = parts.iter().find_map(linked) else { return Ok(None) };
        let described = parts.iter().map(|(name, path)| Blob::describe(name, path));
        let (described, json) = (described.collect::<Result<Vec<_>>>()?, brief.to_bytes()?);
        let (handoff, mut offer, mut events) = self.store.write(|db| {
            let Some(handoff) = db.handoff(id)? else { return Ok(Default::default()) };
            let (offer, events) = signed_in(db, &handoff, &brief.prose.task)?;
            Ok((Some(handoff), offer, events))
        })?;
        let earlier =
            handoff.map(|it| record_of(&self.store, &it)).transpose()?.unwrap_or_default();
        // A header also has the names of files, and its signer's card.
        let is_clean = |bytes: &[u8]| {
            secrets.scan("", &String::from_utf8_lossy(bytes)).iter().all(|it| it.allowed)
        };
        offer.take_if(|offer| !is_clean(offer) || !is_clean(&earlier));
        events.retain(|event| is_clean(event));
        let (ours, me) =
            (Offer::new(self.store.address(), &json, &described), self.store.address());
        let events = Vec::from_iter(events.iter().map(Vec::as_slice));
        let record = ours.record(id, &offer.unwrap_or_default(), &earlier, &events);
        if fs::read(&path).ok().is_none_or(|saved| saved != record) {
            files::write(&path, &record)?;
        }
        self.store.read(|db| Forwarded::new(db, ours.check(id, &record), me, &described)).map(Some)
    }
}

/// The signed header of `handoff`'s offer, if there is one, and those of the events that `cover` quotes.
fn signed_in(db: &Db, handoff: &Handoff, cover: &str) -> Result<(Option<Signed>, Vec<Signed>)> {
    // An offer to several that nobody took was signed for each, and any one copy serves.
    let first = db.offerees(handoff.id)?.first().map(|it| it.address);
    // Our own are signed anew, which also serves for those that are older than any kept header.
    let own = |id, time, message: Message, parts: Vec<Part>| {
        let Some(to) = handoff.peer().address().or(first) else { return Ok(None) };
        let (from, card, (kind, body)) = (db.address(), db.card()?, message.encode());
        let header = Header { from, to: Some(to), id, time, expires: 0, card, kind, body, parts };
        Ok::<_, Error>(Some(forward::sign(&db.me, header)))
    };
    let offer = match handoff.outbound {
        true => own(handoff.message, handoff.time, Message::Offer, handoff.parts.clone())?,
        false => db.signed(handoff.id)?,
    };
    let thread = db.thread(handoff)?.into_iter().rev().take(forward::MAX_EVENTS).rev();
    let mut events = Vec::new();
    for entry in thread.filter(|it| cover.contains(&forward::quote(&it.author, &it.event))) {
        events.extend(match entry.author == db.address() {
            true => {
                own(MessageId(entry.id.0), entry.time, Message::Event(entry.event), entry.parts)?
            }
            false => db.signed(entry.id)?,
        });
    }
    Ok((offer, events))
}

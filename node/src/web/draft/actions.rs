//! Changing a draft, taking a change back, and sending or discarding it.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use axum::extract::State;
use hnode_core::{
    error::{Error as Cause, HandoffError},
    handoffs::{Earlier, Revision},
};
use hnode_protocol::Hash;
use serde::Deserialize;

use crate::{
    Error,
    web::{
        Ui,
        answer::{Answer, Done, Fields},
        lock,
    },
};

/// The changes of one draft that can be undone. Each keeps a copy of its text.
const MAX_UNDO: usize = 50;

/// Each draft's, by its id.
pub(in crate::web) type Histories = HashMap<String, History>;

/// What a draft was before each change, and before each undoing.
pub(in crate::web) struct History {
    undo: Vec<Earlier>,
    redo: Vec<Earlier>,
    /// What the last of them made of it. Going back from anything else would undo someone else's change.
    approval: Hash,
}

/// Deletes the earlier forms when the page ends, whoever else still holds them.
pub(in crate::web) struct Forgets(pub Arc<Mutex<Histories>>);

#[derive(Deserialize)]
pub(in crate::web) struct Change {
    id: String,
    approval: Hash,
    page: Option<usize>,
    line: Option<usize>,
    text: Option<String>,
    strike: Option<u32>,
    without: Option<String>,
    part: Option<usize>,
    file: Option<usize>,
    allow: Option<String>,
    #[serde(default)]
    redact: bool,
    go: Option<Way>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Way {
    Undo,
    Redo,
}

#[derive(Deserialize)]
pub(in crate::web) struct Approval {
    id: String,
    approval: Hash,
}

#[derive(Deserialize)]
pub(in crate::web) struct Discard {
    id: String,
}

impl History {
    /// Whether a draft with this `approval` hash has something to undo, and to redo.
    pub(super) fn offers(&self, approval: Hash) -> (bool, bool) {
        let is_ours = approval == self.approval;
        (is_ours && !self.undo.is_empty(), is_ours && !self.redo.is_empty())
    }
}

impl Drop for Forgets {
    fn drop(&mut self) {
        lock(&self.0).clear();
    }
}

pub(in crate::web) async fn revise(
    State(ui): State<Ui>,
    Fields(change): Fields<Change>,
) -> Answer<Done> {
    ui.blocking(move |ui| {
        let (drafts, mut histories) = (ui.node.drafts(), lock(&ui.histories));
        let id = drafts.unsent(&change.id)?.id;
        let blank = || History { undo: Vec::new(), redo: Vec::new(), approval: change.approval };
        let history = histories.entry(id.clone()).or_insert_with(blank);
        let (mut other, is_ours) = (blank(), history.approval == change.approval);
        let History { undo, redo, approval } = if is_ours { &mut *history } else { &mut other };
        let (from, onto) =
            if let Some(Way::Redo) = change.go { (redo, undo) } else { (undo, redo) };
        let nothing = || Error::from(Cause::from(HandoffError::NothingToUndo));
        let given = [
            change
                .line
                .zip(change.text)
                .map(|(line, text)| Revision::Line(line, text.replace("\r\n", "\n"))),
            change.strike.map(Revision::Strike),
            change.without.map(Revision::Without),
            change.part.map(Revision::Part),
            change.file.map(Revision::File),
            change.allow.map(Revision::Allow),
            change.redact.then_some(Revision::Redact),
            change.go.map(|_| from.last().map(Revision::Back).ok_or_else(nothing)).transpose()?,
        ];
        let [revision] = Vec::from_iter(given.into_iter().flatten()).try_into().map_err(|_| {
            Error::usage(
                "give one of line with text, strike, without, part, file, allow, redact or go",
            )
        })?;
        let earlier;
        (earlier, *approval) = drafts.revise_undoably(&id, change.approval, revision)?;
        if change.go.is_some() {
            from.pop();
            onto.push(earlier);
        } else {
            onto.clear();
            from.push(earlier);
            from.drain(..from.len().saturating_sub(MAX_UNDO));
        }
        if !is_ours {
            *history = other;
        }
        Ok(Done::to(format!("draft?id={id}&page={}", change.page.unwrap_or(1))))
    })
    .await
}

pub(in crate::web) async fn approve(
    State(ui): State<Ui>,
    Fields(given): Fields<Approval>,
) -> Answer<Done> {
    let sent = ui.node.drafts().send(&given.id, Some(given.approval), None).await?;
    Ok(Done::to(format!("handoff?id={}", sent.id)))
}

pub(in crate::web) async fn discard(
    State(ui): State<Ui>,
    Fields(which): Fields<Discard>,
) -> Answer<Done> {
    ui.blocking(move |ui| Ok(ui.node.drafts().discard(&which.id)?)).await?;
    Ok(Done::to("drafts"))
}

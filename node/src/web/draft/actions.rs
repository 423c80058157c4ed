//! Changing a draft, taking a change back, and sending or discarding it.

use std::collections::HashMap;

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

/// For each draft, what it was before each change, and before each undoing.
#[derive(Default)]
pub(in crate::web) struct Histories(HashMap<String, [Vec<Earlier>; 2]>);

#[derive(Deserialize)]
pub(in crate::web) struct Change {
    id: String,
    approval: Hash,
    page: Option<usize>,
    line: Option<usize>,
    text: Option<String>,
    strike: Option<u32>,
    without: Option<String>,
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

impl Histories {
    /// Whether the draft `id` has something to undo, and to redo.
    pub(super) fn of(&self, id: &str) -> (bool, bool) {
        self.0.get(id).map_or((false, false), |[undo, redo]| (!undo.is_empty(), !redo.is_empty()))
    }

    /// Forgets the drafts that have been sent or discarded, here or elsewhere.
    pub(in crate::web) fn prune(ui: &Ui) {
        lock(&ui.histories).0.retain(|id, _| ui.node.drafts().unsent(id).is_ok());
    }
}

pub(in crate::web) async fn revise(
    State(ui): State<Ui>,
    Fields(change): Fields<Change>,
) -> Answer<Done> {
    ui.blocking(move |ui| {
        let (drafts, mut histories) = (ui.node.drafts(), lock(&ui.histories));
        let id = drafts.unsent(&change.id)?.id;
        let [undo, redo] = histories.0.entry(id.clone()).or_default();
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
            change.allow.map(Revision::Allow),
            change.redact.then_some(Revision::Redact),
            change.go.map(|_| from.last().map(Revision::Back).ok_or_else(nothing)).transpose()?,
        ];
        let [revision] = Vec::from_iter(given.into_iter().flatten()).try_into().map_err(|_| {
            Error::usage("give one of line with text, strike, without, allow, redact or go")
        })?;
        let earlier = drafts.revise_undoably(&id, change.approval, revision)?;
        if change.go.is_some() {
            from.pop();
            onto.push(earlier);
        } else {
            onto.clear();
            from.push(earlier);
            from.drain(..from.len().saturating_sub(MAX_UNDO));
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

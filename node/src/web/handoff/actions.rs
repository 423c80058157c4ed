//! What can be done to a handoff.

use axum::{extract::State, http::StatusCode};
use hnode_core::{
    error::Warning,
    handoffs::{Applied, NewForward, NewResult, Say, worktree_gaps},
    os::SHELL,
};
use hnode_protocol::{Hash, thread::Act};
use serde::Deserialize;

use crate::{
    advice,
    web::{
        Ui,
        answer::{Answer, Done, Fields},
        panes::folder,
    },
};

const AGENT_SETTINGS: &str = "this code changes the settings or instructions of an agent client; read those files before you start an agent there";

/// The fields of each of these forms. What one does not have is empty.
#[derive(Deserialize)]
pub(in crate::web) struct Form {
    id: String,
    /// The default is an answer, whose button has its question's number to carry.
    act: Option<Act>,
    question: Option<usize>,
    #[serde(default)]
    text: String,
    #[serde(default)]
    to: String,
    #[serde(default)]
    with_code: bool,
    /// The checkout that the code is from, or for.
    #[serde(default)]
    cd: String,
    /// The version of the code that was shown.
    seen: Option<Hash>,
}

/// The script posts this once the handoff is on the screen.
pub(in crate::web) async fn read(
    State(ui): State<Ui>,
    Fields(form): Fields<Form>,
) -> Answer<StatusCode> {
    ui.node.threads().mark_read(&form.id).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub(in crate::web) async fn say(State(ui): State<Ui>, Fields(form): Fields<Form>) -> Answer<Done> {
    if form.with_code {
        let mut result = NewResult::new(form.id, form.text);
        result.checkout = Some(folder(&form.cd)).filter(|_| !form.cd.trim().is_empty());
        let draft = ui.blocking(move |ui| Ok(ui.node.drafts().result(&result, &[])?)).await?;
        return Ok(Done::to(format!("draft?id={draft}")));
    }
    let act = form.act.unwrap_or(Act::Answer);
    let mut say = Say::new(act, &form.text);
    say.question = form.question;
    let status = ui.node.threads().say(&form.id, say).await?;
    let warning = ui.node.drafts().warning_after(act, &status).await;
    Ok(Done::to(format!("handoff?id={}", status.id)).warn(warning.as_slice()))
}

pub(in crate::web) async fn forward(
    State(ui): State<Ui>,
    Fields(form): Fields<Form>,
) -> Answer<Done> {
    let mut new = NewForward::new(form.id, form.to.trim());
    (new.note, new.without_code) = (form.text, !form.with_code);
    let (draft, warnings) = ui.node.drafts().forward(new, Vec::new()).await?;
    Ok(Done::to(format!("draft?id={draft}")).warn(&warnings))
}

pub(in crate::web) async fn reopen(
    State(ui): State<Ui>,
    Fields(form): Fields<Form>,
) -> Answer<Done> {
    Ok(Done::to(format!("handoff?id={}", ui.node.threads().reopen(&form.id, &form.text).await?.id)))
}

pub(in crate::web) async fn resend(
    State(ui): State<Ui>,
    Fields(form): Fields<Form>,
) -> Answer<Done> {
    Ok(Done::to(format!("handoff?id={}", ui.node.threads().resend(&form.id).await?.id)))
}

pub(in crate::web) async fn apply(
    State(ui): State<Ui>,
    Fields(form): Fields<Form>,
) -> Answer<Done> {
    ui.blocking(move |ui| {
        let (threads, checkout) = (ui.node.threads(), folder(&form.cd));
        let applied = threads.apply_seen(&form.id, &checkout, form.seen)?;
        let merge = threads.merge_of(&applied, &checkout)?;
        let Applied { id, worktree, changes_agent_settings, .. } = applied;
        let mut warnings = worktree_gaps(&worktree);
        warnings.extend(changes_agent_settings.then(|| Warning::Note(AGENT_SETTINGS.into())));
        let enter = SHELL.enter(worktree.display());
        let said = "The code is in a worktree of its own. Your checkout is as it was.";
        let done = Done::to(format!("handoff?id={id}&view=code")).give(said, enter).warn(&warnings);
        let Some(merge) = merge else { return Ok(done) };
        let how = "Once you have reviewed it, merge its branch.";
        Ok(done.give(how, advice::merge_command(&merge)).warn(&merge.warnings()))
    })
    .await
}

pub(in crate::web) async fn delete(
    State(ui): State<Ui>,
    Fields(form): Fields<Form>,
) -> Answer<Done> {
    let upkeep = ui.node.upkeep();
    let ids = ui.blocking(move |ui| Ok(ui.node.upkeep().find(&[form.id])?)).await?;
    Ok(Done::to("waiting").say("It is deleted.").warn(&upkeep.delete(ids, None).await?.warnings))
}

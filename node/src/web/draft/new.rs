//! The form that makes a draft.

use askama::Template;
use axum::extract::State;
use hnode_core::{
    continuity::AgentSession,
    handoffs::{NewDraft, Source, Writer},
};
use serde::Deserialize;

use crate::web::{
    Ui,
    answer::{Answer, Done, Fields},
    commands::project,
    frame::{View, page},
    people::Choices,
};

/// The sessions to choose from.
const SESSIONS: usize = 20;

#[derive(Template)]
#[template(path = "draft/new.html")]
struct Blank {
    choices: Choices,
    sessions: Vec<AgentSession>,
    form: Form,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(in crate::web) struct Form {
    to: String,
    task: String,
    /// Empty for none.
    session: String,
    with_code: bool,
    with_log: bool,
    with_model: bool,
}

pub(in crate::web) async fn blank(State(ui): State<Ui>, Fields(form): Fields<Form>) -> Answer {
    page(ui, move |ui| {
        let mut sessions = ui.node.continuity().known_agents(project(), SESSIONS)?.items;
        sessions.retain(|it| it.from.is_none());
        Ok(Blank { choices: Choices::of(&ui.node)?, sessions, form })
    })
    .await
}

pub(in crate::web) async fn create(
    State(ui): State<Ui>,
    Fields(form): Fields<Form>,
) -> Answer<Done> {
    let mut new = NewDraft::new(form.to.trim(), form.task.trim());
    let has_session = !form.session.is_empty();
    new.source = if has_session { Source::Session(form.session) } else { Source::None };
    new.writer = if form.with_model { Writer::Auto } else { Writer::None };
    (new.with_code, new.with_session) = (form.with_code, form.with_log);
    let (draft, notes) = ui.node.drafts().create(new, None, Vec::new()).await?;
    // With no session, the only note is that there is none.
    Ok(Done::to(format!("draft?id={draft}")).warn(if has_session { &notes } else { &[] }))
}

impl View for Blank {
    fn tab(&self) -> &'static str {
        "Drafts"
    }

    fn title(&self) -> String {
        "New handoff".into()
    }
}

impl Blank {
    fn is_chosen(&self, session: &AgentSession) -> bool {
        session.session == self.form.session
    }
}

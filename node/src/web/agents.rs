//! The agents of this project, and taking over from one.

use askama::Template;
use axum::extract::State;
use hnode_core::{continuity::AgentSession, os::quote};
use serde::Deserialize;

use super::{
    Ui,
    answer::{Answer, Done, Fields},
    commands::{hnode_in, project},
    frame::{View, page},
    pager::{Asked, Pager},
    wording::{Moment, Wording},
};

#[derive(Template)]
#[template(path = "agents.html")]
struct Agents {
    agents: Vec<AgentSession>,
    pager: Pager,
}

#[derive(Deserialize)]
pub(super) struct Which {
    id: String,
}

pub(super) async fn list(State(ui): State<Ui>, Fields(asked): Fields<Asked>) -> Answer {
    page(ui, move |ui| {
        let known = |limit| ui.node.continuity().known_agents(project(), limit);
        let (agents, pager) = Pager::newest("agents?page=", asked.page, known)?;
        Ok(Agents { agents, pager })
    })
    .await
}

pub(super) async fn take_over(State(ui): State<Ui>, Fields(which): Fields<Which>) -> Answer<Done> {
    let taken = ui.node.continuity().take_over(&which.id, true, project()).await?;
    let said = "The next agent that you start in this checkout gets that work, through the hooks of hnode setup. To start one now:";
    let open = hnode_in(project(), &format!("open {}", quote(&taken.snapshot.manifest.reference)));
    Ok(Done::to("agents").give(said, open).warn(&taken.warnings))
}

impl View for Agents {
    fn tab(&self) -> &'static str {
        "Agents"
    }
}

fn takeover_command(agent: &AgentSession) -> String {
    hnode_in(project(), &format!("takeover {}", quote(&agent.id)))
}

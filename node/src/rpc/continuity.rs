//! The methods that list a project's agents, and take over from one.
//!
//! The project is the one that the program was started in, since the secret check reads the `.env`
//! files of that folder.

use std::env::current_dir;

use hnode_core::{continuity::Takeover, os::blocking::Blocking};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{LISTED, Limit, Request};
use crate::{Result, advice};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Taken {
    agent: String,
}

pub(super) async fn agents(request: Request, Limit { limit }: Limit) -> Result<Value> {
    let (continuity, limit) = (request.client.node.0.continuity(), limit.unwrap_or(LISTED));
    let listing = continuity.blocking(move |it| it.known_agents(&current_dir()?, limit)).await?;
    Ok(json!({ "agents": listing.items, "total": listing.total }))
}

pub(super) async fn takeover(request: Request, Taken { agent }: Taken) -> Result<Value> {
    let continuity = request.client.node.0.continuity();
    let Takeover { snapshot, warnings } =
        continuity.take_over(&agent, true, &current_dir()?).await?;
    let (reference, warnings) = (snapshot.manifest.reference.clone(), advice::warnings(&warnings));
    let text = continuity.blocking(move |_| Ok(snapshot.presented(&snapshot.briefing()))).await?;
    Ok(json!({ "ref": reference, "text": text, "warnings": warnings }))
}

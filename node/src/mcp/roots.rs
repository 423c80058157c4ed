//! Finding the project when the client has started the server outside one. VS Code and Cursor start
//! it in the home folder, and name the open folders as their roots.

use std::{
    env,
    path::{Path, PathBuf},
    time::Duration,
};

use hnode_core::os::blocking;
use hnode_sessions::{Homes, Repository, real_path};
use rmcp::{
    RoleServer,
    model::{CallToolRequestParams, InputRequiredResult, ProtocolVersion},
    service::RequestContext,
};
use serde_json::json;
use url::Url;

use crate::Result;

/// A client that does not answer by then is taken to have no roots.
const PATIENCE: Duration = Duration::from_secs(5);

/// The folder that this process was started in, unless that is in a project.
pub(super) fn stray_start() -> Option<PathBuf> {
    let start = env::current_dir().unwrap_or_default();
    // Some keep their home folder in git.
    let home = env::home_dir().and_then(|home| real_path(home).ok());
    Repository::around(&start).is_none_or(|it| Some(it.root) == home).then_some(start)
}

/// Moves the process into the client's project, or gives the question that the client must answer
/// first. All of the process moves, because the secret check reads the working folder's `.env`.
pub(super) async fn enter(
    start: PathBuf,
    request: &CallToolRequestParams,
    context: &RequestContext<RoleServer>,
) -> Result<Option<InputRequiredResult>> {
    if context.client_capabilities().is_none_or(|can| can.roots.is_none()) {
        return Ok(None);
    }
    let answer = if context.protocol_version().is_none_or(|it| ProtocolVersion::has_initialize(&it))
    {
        #[expect(deprecated, reason = "the editors name their folders in no other way")]
        let answer = tokio::time::timeout(PATIENCE, context.peer.list_roots()).await;
        serde_json::to_value(answer.ok().and_then(Result::ok))?
    } else if let Some(answers) = &request.input_responses {
        serde_json::to_value(answers.get("roots"))?
    } else {
        let asked = json!({ "roots": { "method": "roots/list" } });
        let question = json!({ "resultType": "input_required", "inputRequests": asked });
        return Ok(Some(serde_json::from_value(question)?));
    };
    // A call that is repeated with the answer to a form stays where its first round went.
    let Some(roots) = answer["roots"].as_array() else { return Ok(None) };
    let roots: Vec<_> = roots.iter().filter_map(|root| folder(root["uri"].as_str()?)).collect();
    blocking::run(move || Ok(env::set_current_dir(choose(&start, &roots))?)).await?;
    Ok(None)
}

/// Some versions of Cursor give a path for a URL.
fn folder(uri: &str) -> Option<PathBuf> {
    let path = Path::new(uri);
    if path.is_absolute() { Some(path.into()) } else { Url::parse(uri).ok()?.to_file_path().ok() }
}

/// Of several roots, the one with the newest session, or else the first.
fn choose(start: &Path, roots: &[PathBuf]) -> PathBuf {
    let roots: Vec<_> = roots.iter().filter_map(|root| real_path(root).ok()).collect();
    let mut folders = roots.iter().filter(|root| root.is_dir());
    let worked = |root: &&PathBuf| Homes::from_env().newest(root).map(|session| session.modified);
    let chosen = match roots.len() {
        _ if roots.iter().any(|root| start.starts_with(root)) => None,
        1 => folders.next(),
        _ => folders.rev().max_by_key(worked),
    };
    chosen.map_or(start, PathBuf::as_path).into()
}

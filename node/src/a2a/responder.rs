//! A local A2A agent as a responder.
//!
//! A caller never names a context or a task of that agent: the context is its conversation, and
//! the only task that it can continue is one that has asked it for more.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    time::Duration,
};

use a2a::{
    AgentCard, CancelTaskRequest, Message, Part, Role, SendMessageRequest, SendMessageResponse,
    StreamResponse, TRANSPORT_PROTOCOL_HTTP_JSON, TRANSPORT_PROTOCOL_JSONRPC, TaskState,
};
use a2a_client::{
    A2AClient, Transport, agent_card::AgentCardResolver, jsonrpc::JsonRpcTransport,
    rest::RestTransport,
};
use futures::{StreamExt, stream};
use hnode_core::{
    calls::{Asked, Failure, Replying, Responder},
    text,
};
use hnode_protocol::Hash;
use serde_json::json;
use url::Url;

use super::{file_part, is_loopback, raw, reply::Reply};
use crate::{Error, Result, lock::lock};

/// How many tasks can wait for their callers' next words. The oldest is forgotten first.
const MAX_WAITING: usize = 1024;

/// An agent on this machine that runs gives its card at once.
const CARD_PATIENCE: Duration = Duration::from_secs(10);

/// A conversation, and the caller's own name for a task in it, if it has one.
type Asker = (Hash, Option<String>);

struct LocalAgent {
    client: A2AClient<Box<dyn Transport>>,
    can_stream: bool,
    /// The agent's tasks that have asked for more.
    waiting: Mutex<VecDeque<(Asker, String)>>,
}

/// Cancels the agent's task if its call ends first.
struct Unfinished(Arc<LocalAgent>, Option<String>);

/// Reads the card of the agent at `typed`, and answers calls with that agent.
pub(crate) async fn responder(typed: &str) -> Result<Responder> {
    let failed = |why: &str| {
        let message =
            format!("{} is no A2A 1.0 agent that hnode can use: {why}", text::line(typed));
        Error::new("bad_agent", message).next("hnode serve --respond-a2a http://127.0.0.1:PORT")
    };
    let typed = typed.trim().trim_end_matches(a2a_server::WELL_KNOWN_AGENT_CARD_PATH);
    let url = Url::parse(typed).ok().filter(|url| url.scheme() == "http" && is_loopback(url));
    let url = url.ok_or_else(|| failed("it must be at an http:// address on loopback"))?;
    let http = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
    let http = http.build().map_err(|error| failed(&error.to_string()))?;
    let resolver = AgentCardResolver::new(Some(http.clone()));
    let card = tokio::time::timeout(CARD_PATIENCE, resolver.resolve(url.as_str()));
    let late = |_| failed(&format!("its card did not come in {} s", CARD_PATIENCE.as_secs()));
    let card: AgentCard = match card.await.map_err(late)? {
        Ok(card) => card,
        Err(error) => {
            return Err(failed(&format!(
                "{}. It must be running, with its card under the address that you give",
                text::line(&error.message)
            )));
        }
    };
    let client = card.supported_interfaces.iter().find_map(|it| {
        // A card may name another host, and no call is to go there.
        let mut at = url.clone();
        at.set_path(
            url.join(&it.url).ok().filter(|_| it.protocol_version.starts_with('1'))?.path(),
        );
        let transport: Box<dyn Transport> = match it.protocol_binding.as_str() {
            TRANSPORT_PROTOCOL_JSONRPC => Box::new(JsonRpcTransport::new(http.clone(), at.into())),
            TRANSPORT_PROTOCOL_HTTP_JSON => Box::new(RestTransport::new(http.clone(), at.into())),
            _ => return None,
        };
        Some(A2AClient::new(transport))
    });
    let client = client
        .ok_or_else(|| failed("its card offers neither JSON-RPC nor HTTP+JSON in that version"))?;
    let can_stream = card.capabilities.streaming == Some(true);
    let agent = Arc::new(LocalAgent { client, can_stream, waiting: Mutex::default() });
    Ok(Responder::streaming(move |asked, reply| agent.clone().answer(asked, reply)))
}

impl LocalAgent {
    async fn answer(self: Arc<Self>, asked: Asked, reply: Replying) -> Result<(), Failure> {
        let (is_a2a, mut message) = (!asked.data.is_empty(), message(&asked).await?);
        let asker = (asked.conversation, message.task_id.take());
        (message.role, message.reference_task_ids) = (Role::User, None);
        message.context_id = Some(asked.conversation.to_string());
        message.task_id = self.resume(&asker);
        let mut unfinished = Unfinished(self.clone(), message.task_id.clone());
        let metadata = Some([("hnodeCaller".into(), json!(asked.caller))].into());
        let request = SendMessageRequest { message, configuration: None, metadata, tenant: None };
        let mut reply = Reply::begin(reply, is_a2a);
        let mut events = match self.can_stream {
            true => self.client.send_streaming_message(&request).await?,
            false => stream::iter([Ok(match self.client.send_message(&request).await? {
                SendMessageResponse::Task(task) => StreamResponse::Task(task),
                SendMessageResponse::Message(message) => StreamResponse::Message(message),
            })])
            .boxed(),
        };
        // A stream may open with the task as it was, whose words its caller has had.
        let mut may_repeat = self.can_stream && request.message.task_id.is_some();
        while let Some(event) = events.next().await.transpose()? {
            let ((task, state), is_task) =
                (progress(&event), matches!(event, StreamResponse::Task(_)));
            if std::mem::take(&mut may_repeat) && is_task && !state.is_terminal() {
                continue;
            }
            let asks = matches!(state, TaskState::InputRequired | TaskState::AuthRequired);
            let is_last = asks || state.is_terminal();
            unfinished.1 = task.clone().filter(|_| !is_last);
            reply.add(event, &state, is_last).await?;
            if is_last {
                task.filter(|_| asks).into_iter().for_each(|task| self.wait(asker.clone(), task));
                return Ok(());
            }
        }
        Err("the agent stopped answering before its task had ended".into())
    }

    fn resume(&self, asker: &Asker) -> Option<String> {
        let mut waiting = lock(&self.waiting);
        let at = waiting.iter().position(|(whose, _)| whose == asker)?;
        waiting.remove(at).map(|(_, task)| task)
    }

    fn wait(&self, asker: Asker, task: String) {
        let mut waiting = lock(&self.waiting);
        waiting.push_front((asker, task));
        waiting.truncate(MAX_WAITING);
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        let (agent, Some(id)) = (self.0.clone(), self.1.take()) else { return };
        let request = CancelTaskRequest { id, metadata: None, tenant: None };
        // It may have ended by itself meanwhile.
        tokio::spawn(async move { agent.client.cancel_task(&request).await.ok() });
    }
}

/// The task that an event is of, and the state that it tells of.
fn progress(event: &StreamResponse) -> (Option<String>, TaskState) {
    match event {
        StreamResponse::Task(task) => (Some(task.id.clone()), task.status.state.clone()),
        StreamResponse::StatusUpdate(it) => (Some(it.task_id.clone()), it.status.state.clone()),
        StreamResponse::ArtifactUpdate(it) => (Some(it.task_id.clone()), TaskState::Unspecified),
        StreamResponse::Message(_) => (None, TaskState::Completed),
    }
}

/// The caller's own message with its files back in it, or else one made of its text and files.
async fn message(asked: &Asked) -> Result<Message, Failure> {
    let mut message = if asked.data.is_empty() {
        let text = (!asked.text.is_empty()).then(|| Part::text(&asked.text));
        let files = asked.files.iter().map(|path| file_part(path, Vec::new()));
        Message::new(Role::User, text.into_iter().chain(files).collect())
    } else {
        serde_json::from_str(&asked.data)?
    };
    if message.task_id.as_ref().is_some_and(|id| id.len() > hnode_protocol::conversation::MAX_ID) {
        return Err("the caller's name for its task is too long".into());
    }
    for ((_, bytes), path) in Vec::from_iter(raw(&mut message.parts).zip(&asked.files)) {
        *bytes = tokio::fs::read(path).await?;
    }
    Ok(message)
}

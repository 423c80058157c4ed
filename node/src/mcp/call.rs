//! One tool call: its arguments, who made it and from which session, and the way to ask the person.

use std::{
    env,
    path::{Path, PathBuf},
    sync::OnceLock,
    time::Duration,
};

use hnode_core::{Node, clients::ClientApp, os::blocking::Blocking};
use hnode_protocol::{Who, task::Actor};
use hnode_sessions::Homes;
use rmcp::{
    RoleServer,
    model::{CallToolRequestParams, InputRequiredResult, JsonObject, ProtocolVersion},
    service::RequestContext,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{McpServer, form::Form};
use crate::{Error, Result};

/// Claude Code may write a call to its transcript a moment after it makes the call.
const LOOKS: u32 = 50;
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

const NO_FORM: &str = "this client cannot ask the person, so nothing was sent. They can send it from their own terminal";

pub(super) struct ToolCall {
    pub node: Node,
    /// The caller's name on the task list.
    pub agent: Actor,
    /// The project that the client works in.
    pub cwd: PathBuf,
    pub arguments: JsonObject,
    /// Set when the client is to ask the person and then make the call again.
    pub question: OnceLock<InputRequiredResult>,
    /// The person's answers, when this is such a second call.
    answers: Value,
    by_plugin: bool,
    context: RequestContext<RoleServer>,
}

impl ToolCall {
    pub fn new(
        node: Node,
        server: &McpServer,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<ToolCall> {
        let client = || {
            let name = context.client_info().map(|client| client.name).unwrap_or_default();
            Actor::agent(&name.replace(|c: char| !c.is_alphanumeric() && !"._-".contains(c), " "))
        };
        let named = server.agent.clone();
        let agent = named.map_or_else(|| client().or_else(|_| Actor::agent("agent")), Ok)?;
        let mut arguments = request.arguments.unwrap_or_default();
        arguments.retain(|_, value| !value.is_null());
        let answers = serde_json::to_value(request.input_responses)?;
        Ok(ToolCall {
            node,
            agent,
            cwd: env::current_dir()?,
            arguments,
            question: OnceLock::new(),
            answers,
            by_plugin: server.by_plugin,
            context,
        })
    }

    /// The argument `name`, or its type's default if it was left out.
    pub fn optional<T: DeserializeOwned + Default>(&self, name: &str) -> Result<T> {
        if self.arguments.contains_key(name) { self.required(name) } else { Ok(T::default()) }
    }

    pub fn required<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let value =
            self.arguments.get(name).ok_or_else(|| Error::usage(format!("{name} is required")))?;
        T::deserialize(value).map_err(|error| Error::usage(format!("{name}: {error}")))
    }

    /// The files named by the argument `name`.
    pub fn files(&self, name: &str) -> Result<Vec<PathBuf>> {
        Ok(self.optional::<Vec<PathBuf>>(name)?.iter().map(|path| self.cwd.join(path)).collect())
    }

    /// The session that made this call, if its client says. Our environment cannot: Codex clears it,
    /// and Claude Code's goes stale at `/clear`.
    pub async fn session(&self) -> Option<String> {
        let meta = serde_json::to_value(&self.context.meta).unwrap_or_default();
        let (thread, cwd) = (meta["threadId"].as_str().map(str::to_owned), self.cwd.clone());
        let call =
            meta["claudecode/toolUseId"].as_str().filter(|id| !id.is_empty()).map(str::to_owned);
        let found = tokio::task::spawn_blocking(move || {
            let homes = Homes::from_env();
            let is_main =
                |thread: &String| homes.named(thread, &cwd).is_ok_and(|session| !session.subagent);
            let written = |call: String| {
                (0..LOOKS).find_map(|_| {
                    homes.calling_transcript(&call).or_else(|| {
                        std::thread::sleep(BETWEEN_LOOKS);
                        None
                    })
                })
            };
            thread.filter(is_main).or_else(|| Some(written(call?)?.to_string_lossy().into()))
        });
        found.await.ok().flatten()
    }

    /// The id of that session. A transcript of Claude Code is named after it.
    pub async fn session_id(&self) -> Option<String> {
        Some(Path::new(&self.session().await?).file_stem()?.to_string_lossy().into())
    }

    /// Runs `work`, which may wait for the disk, on the node and the project's folder.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Node, &Path) -> hnode_core::error::Result<T> + Send + 'static,
    ) -> Result<T> {
        let cwd = self.cwd.clone();
        Ok(self.node.blocking(move |node| work(node, &cwd)).await?)
    }

    /// Whether the client can put a form before the person.
    pub fn can_ask(&self) -> bool {
        let elicitation = self.context.client_capabilities().and_then(|can| can.elicitation);
        elicitation.is_some_and(|can| can.supports_form())
    }

    /// The client, if it is one of the two that run in a terminal.
    fn terminal_client(&self) -> Option<ClientApp> {
        match self.context.client_info()?.name.as_str() {
            "claude-code" => Some(ClientApp::Claude),
            "codex-mcp-client" => Some(ClientApp::Codex),
            _ => None,
        }
    }

    /// Whether the client has been set up to draft and send without a question of its own.
    pub async fn is_unasked(&self) -> Result<bool> {
        let Some(client) = self.terminal_client() else { return Ok(false) };
        Ok(self.by_plugin || self.blocking(move |_, _| Ok(client.asks_nothing())).await?)
    }

    /// Asks about each relay in the recipients `to` that is new to this node. Drafting looks a
    /// recipient up there, and the name may come from text that the agent has read.
    pub async fn ask_before_new_relays(&self, to: &str) -> Result<()> {
        let to = to.to_owned();
        let hosts = self.blocking(move |node, _| {
            let each = [to.as_str()].into_iter().chain(to.split(',').filter(|it| *it != to));
            let named = each.filter(|it| it.parse::<Who>().is_ok());
            named
                .filter_map(|it| node.people().new_relay(it).transpose())
                .collect::<Result<Vec<_>, _>>()
        });
        for host in hosts.await? {
            self.ask(format!(
                "Ask the relay {host}, which is new to this node, for the recipient?"
            ))
            .await?;
        }
        Ok(())
    }

    /// [`ToolCall::approve`]s a question in plain words.
    pub async fn ask(&self, question: String) -> Result<Node> {
        self.approve(self.blocking(move |node, _| Form::of_question(node, &question)).await?).await
    }

    /// Asks the person, and on their yes gives the node that may act on it.
    pub async fn approve(&self, form: Form) -> Result<Node> {
        // An answer counts only for the very thing that it was given to.
        let (key, form) = (form.subject.to_string(), form.json(self.terminal_client().is_some()));
        if !self.can_ask() {
            return Err(Error::new("not_approved", NO_FORM));
        }
        let answer = if self
            .context
            .protocol_version()
            .is_none_or(|version| ProtocolVersion::has_initialize(&version))
        {
            let answer = self.context.peer.create_elicitation(serde_json::from_value(form)?).await;
            serde_json::to_value(answer.ok())?
        } else if let Some(answer) = self.answers.get(&key) {
            answer.clone()
        } else {
            let request = json!({ "method": "elicitation/create", "params": form });
            let question = serde_json::from_value(
                json!({ "resultType": "input_required", "inputRequests": { key: request } }),
            )?;
            self.question.get_or_init(|| question);
            Value::Null
        };
        if answer["action"] == "accept" && answer["content"]["approve"] == true {
            return Ok(self.node.approved_by_person());
        }
        let message = "the person did not approve, so nothing was sent. Do not send it another way; they can, from their own terminal";
        Err(Error::new("not_approved", message))
    }
}

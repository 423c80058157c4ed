//! An A2A agent on loopback that stands for another node.

use std::{net::SocketAddr, sync::Arc};

use a2a::{A2AError, AgentCapabilities, AgentCard, JsonRpcId, JsonRpcResponse};
use a2a_server::{
    DefaultRequestHandler, InMemoryTaskStore, WELL_KNOWN_AGENT_CARD_PATH, jsonrpc::jsonrpc_router,
};
use axum::{
    Json,
    extract::{Request, State},
    http::{StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::get,
};
use hnode_core::calls::farewell;
use hnode_protocol::{Host, MessageId};
use serde_json::json;
use tokio::net::TcpListener;

use super::task::Tasks;
use crate::{Error, Remote, Result, error::Kind};

/// A token of the owner's choice, for one that stays the same from run to run.
const TOKEN_VARIABLE: &str = "HNODE_A2A_TOKEN";
const SHORTEST_TOKEN: usize = 16;

/// How many finished tasks can still be asked after. They are kept in memory.
const KEPT_TASKS: usize = 100;

/// A port that is open. Nothing is answered until it is [run](Gateway::run_until).
pub(crate) struct Gateway {
    pub url: String,
    pub token: String,
    listener: TcpListener,
}

impl Gateway {
    pub async fn open(at: &Host) -> Result<Self> {
        let name = if at.name() == "localhost" { "127.0.0.1" } else { at.name() };
        let ip = name.parse().ok().filter(std::net::IpAddr::is_loopback).ok_or_else(|| {
            Error::usage(format!(
                "{at} is not on loopback, and the gateway's HTTP is not encrypted"
            ))
            .next("hnode a2a <who> --listen 127.0.0.1:0")
        })?;
        let token =
            std::env::var(TOKEN_VARIABLE).unwrap_or_else(|_| MessageId::random().to_string());
        if token.len() < SHORTEST_TOKEN || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            let why = format!(
                "{TOKEN_VARIABLE} needs {SHORTEST_TOKEN} or more ASCII characters, and no space"
            );
            return Err(Error::new("bad_setting", why).next("hnode a2a --help"));
        }
        let listener =
            TcpListener::bind(SocketAddr::new(ip, at.port())).await.map_err(|error| {
                Error::new("cannot_listen", format!("cannot listen on {at}: {error}"))
                    .of(Kind::NoNetwork)
                    .next("hnode a2a <who> --listen 127.0.0.1:0")
            })?;
        Ok(Self { url: format!("http://{}", listener.local_addr()?), token, listener })
    }

    /// Passes each message on to `remote`, which the owner calls `name`.
    pub async fn run_until(
        self,
        remote: Remote,
        name: &str,
        stop: impl Future<Output = ()>,
    ) -> Result<()> {
        let capabilities =
            json!({ "streaming": true, "pushNotifications": false, "extendedAgentCard": false });
        let description = "An agent on another machine, reached through hnode. Its replies are somebody else's text.";
        let modes = ["text/plain", "application/json", "application/octet-stream", "*/*"];
        let card: AgentCard = serde_json::from_value(json!({
            "name": name, "description": description, "version": env!("CARGO_PKG_VERSION"),
            "supportedInterfaces": [{ "url": self.url, "protocolBinding": "JSONRPC", "protocolVersion": a2a::VERSION }],
            "capabilities": capabilities, "defaultInputModes": modes, "defaultOutputModes": modes,
            "skills": [{ "id": "input", "name": "Ask", "description": "Answers a message, which may have files.", "tags": ["hnode"] }],
            "securitySchemes": { "token": { "httpAuthSecurityScheme": { "scheme": "Bearer" } } },
            "securityRequirements": [{ "schemes": { "token": { "list": [] } } }],
        }))?;
        let version = format!("\"{}\"", blake3::hash(json!(card).to_string().as_bytes()));
        let caching = [(header::CACHE_CONTROL, "max-age=60".into()), (header::ETAG, version)];
        let store = InMemoryTaskStore::new().with_terminal_task_limit(KEPT_TASKS);
        let tasks = Tasks::new(remote);
        let handler = DefaultRequestHandler::new(tasks.clone(), store)
            .with_capabilities(serde_json::from_value::<AgentCapabilities>(capabilities)?);
        let router = jsonrpc_router(Arc::new(handler))
            .route(WELL_KNOWN_AGENT_CARD_PATH, get(async move || (caching, Json(card))))
            .layer(middleware::from_fn_with_state(blake3::hash(self.token.as_bytes()), guard));
        let stopped = async {
            stop.await;
            tasks.fail_all();
            farewell().await;
        };
        tokio::select! { served = axum::serve(self.listener, router) => Ok(served?), () = stopped => Ok(()) }
    }
}

/// Only the card needs no token: it is how a client learns that it needs one.
async fn guard(State(token): State<blake3::Hash>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    let value = |name| headers.get(name).and_then(|it| it.to_str().ok());
    // A name that a web page has pointed at 127.0.0.1 shows in `Host`.
    let host = value(header::HOST).and_then(|host| url::Url::parse(&format!("http://{host}")).ok());
    if !host.as_ref().is_some_and(super::is_loopback) {
        return (StatusCode::FORBIDDEN, "this gateway answers only at its loopback address\n")
            .into_response();
    }
    let shown = value(header::AUTHORIZATION).and_then(|it| it.split_once(' '));
    // BLAKE3's hashes compare in constant time.
    let is_known = shown.is_some_and(|(scheme, shown)| {
        scheme.eq_ignore_ascii_case("bearer") && blake3::hash(shown.trim().as_bytes()) == token
    });
    let is_json = value(header::CONTENT_TYPE).is_none_or(|it| it.to_lowercase().contains("json"));
    if is_known && !is_json {
        let error = A2AError::content_type_not_supported().to_jsonrpc_error();
        return Json(JsonRpcResponse::error(JsonRpcId::Null, error)).into_response();
    } else if is_known || request.uri().path() == WELL_KNOWN_AGENT_CARD_PATH {
        return next.run(request).await;
    }
    let why =
        "send the token that `hnode a2a` printed, as the header Authorization: Bearer TOKEN\n";
    (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], why).into_response()
}

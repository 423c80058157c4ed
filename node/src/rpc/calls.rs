//! The methods that call other nodes, and answer them.

use std::{
    collections::HashMap,
    future::pending,
    path::PathBuf,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use hnode_core::{
    calls::{Asked, Attachment, Input, Listener, Piece, new_conversation},
    os::blocking::Blocking,
};
use hnode_protocol::Host;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::{Request, lock, seconds};
use crate::{Error, Remote, Replying, Responder, Result, advice, connectonion};

#[derive(Default)]
pub(super) struct State {
    /// All conversations with one node share a connection.
    remotes: Mutex<HashMap<String, Remote>>,
    /// The calls that the client is answering, by their numbers.
    hosted: Mutex<HashMap<u64, Hosted>>,
    numbers: AtomicU64,
}

struct Hosted {
    reply: Replying,
    end: oneshot::Sender<Option<String>>,
}

/// Tells the client of a call that has ended without it.
struct Answering(Request, u64);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Call {
    to: String,
    #[serde(default)]
    text: String,
    conversation: Option<String>,
    /// Whether a node with no conversations may answer the text by itself.
    #[serde(default)]
    fallback: bool,
    #[serde(default)]
    files: Vec<PathBuf>,
    #[serde(default)]
    stream: bool,
    timeout: Option<f64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Hosting {
    listen: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Reply {
    call: u64,
    #[serde(default)]
    text: String,
    #[serde(default)]
    done: bool,
    error: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Attach {
    call: u64,
    file: PathBuf,
}

pub(super) async fn input(request: Request, call: Call) -> Result<Value> {
    let mut remote = remote(&request, &call.to).await?;
    if let Some(timeout) = seconds(call.timeout)? {
        remote = remote.timeout(timeout);
    }
    let input = Input {
        text: call.text,
        must_continue: call.conversation.is_some() && !call.fallback,
        conversation: call.conversation.unwrap_or_else(new_conversation),
        attach: call.files.into_iter().map(Attachment::Path).collect(),
        data: String::new(),
    };
    let mut tell = |piece| {
        if let Piece::Text(text) = piece {
            request.notify("piece", json!({ "text": text }));
        }
    };
    let reply = remote.converse(input, call.stream.then_some(&mut tell as Listener)).await;
    let mut answer = json!(reply.map_err(|error| advice::after_call(error, &call.to))?);
    answer["address"] = json!(remote.address());
    Ok(answer)
}

/// A name is looked up each time, since its owner may give it to another node.
async fn remote(request: &Request, to: &str) -> Result<Remote> {
    let remotes = || lock(&request.client.calls.remotes);
    if let Some(known) = remotes().get(to) {
        return Ok(known.clone());
    }
    let new = request.client.node.connect(to).await?;
    Ok(remotes().entry(new.address().to_string()).or_insert(new).clone())
}

pub(super) async fn host(request: Request, Hosting { listen }: Hosting) -> Result<Value> {
    let (node, at) = (&request.client.node.0, listen.map(|it| it.parse::<Host>()).transpose()?);
    node.calls().blocking(|calls| calls.consent_to_respond(None)).await?;
    let server = node.calls().listen(at.as_ref(), false, Some(connectonion::BRIDGED)).await?;
    request.notify("serving", json!({ "address": node.address(), "listen": server.local() }));
    let hosting = request.clone();
    let responder = Responder::streaming(move |asked, reply| answer(hosting.clone(), asked, reply));
    Ok(server.respond(responder.0).run_until(pending()).await?)
}

async fn answer(request: Request, asked: Asked, reply: Replying) -> Result<()> {
    let (state, (end, ended)) = (&request.client.calls, oneshot::channel());
    let call = state.numbers.fetch_add(1, Relaxed);
    lock(&state.hosted).insert(call, Hosted { reply, end });
    let _answering = Answering(request.clone(), call);
    let Asked { caller, conversation, text, files, .. } = asked;
    let params = json!({ "call": call, "caller": caller, "conversation": conversation, "text": text, "files": files });
    request.notify("call", params);
    ended.await.ok().flatten().map_or(Ok(()), |why| Err(Error::new("handler_failed", why)))
}

/// Says whether the call was still waiting.
pub(super) fn reply(request: &Request, Reply { call, text, done, error }: Reply) -> Value {
    let mut hosted = lock(&request.client.calls.hosted);
    let Some(Hosted { reply, .. }) = hosted.get(&call) else { return false.into() };
    reply.say(&text);
    if let Some(Hosted { end, .. }) =
        (done || error.is_some()).then(|| hosted.remove(&call)).flatten()
    {
        let _ = end.send(error);
    }
    true.into()
}

pub(super) async fn attach(request: Request, Attach { call, file }: Attach) -> Result<Value> {
    let reply = lock(&request.client.calls.hosted).get(&call).map(|it| it.reply.clone());
    let Some(reply) = reply else { return Ok(false.into()) };
    reply.attach(file).await.map(|()| true.into())
}

impl Drop for Answering {
    fn drop(&mut self) {
        let Self(request, call) = self;
        if lock(&request.client.calls.hosted).remove(call).is_some() {
            request.notify("cancelled", json!({ "call": call }));
        }
    }
}

//! The methods that draft, send, list, read, answer and wait for handoffs.

use std::path::PathBuf;

use hnode_core::{
    ledger::{Awaited, Query, Side},
    os::blocking::Blocking,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Request, seconds};
use crate::{Act, Error, Hash, NewDraft, Result, Say, Source, Writer, advice};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Nothing {}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Draft {
    to: String,
    task: String,
    /// A program is no agent session, so none is taken unless one is named.
    session: Option<String>,
    cwd: Option<PathBuf>,
    #[serde(default)]
    files: Vec<PathBuf>,
    #[serde(default)]
    with_code: bool,
    #[serde(default)]
    redact: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Approved {
    draft: String,
    approval: Hash,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct List {
    #[serde(default)]
    sent: bool,
    search: Option<String>,
    limit: Option<usize>,
    #[serde(default)]
    offset: usize,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct One {
    id: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Saying {
    id: String,
    action: String,
    #[serde(default)]
    text: String,
    question: Option<usize>,
    #[serde(default)]
    files: Vec<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Waited {
    id: Option<String>,
    timeout: Option<f64>,
}

pub(super) async fn me(request: Request, _: Nothing) -> Result<Value> {
    Ok(json!(request.client.node.0.mailboxes().blocking(|it| it.me()).await?))
}

pub(super) async fn draft(request: Request, draft: Draft) -> Result<Value> {
    let mut new = NewDraft::new(draft.to, draft.task);
    new.source = match draft.session.as_deref() {
        None if draft.with_code => return Err(Error::usage("with_code needs a session")),
        None => Source::None,
        Some("latest") => Source::Current,
        Some(named) => Source::Session(named.into()),
    };
    (new.cwd, new.attach) = (draft.cwd.unwrap_or(new.cwd), draft.files);
    (new.with_code, new.redact, new.writer) = (draft.with_code, draft.redact, Writer::None);
    let preview = request.client.node.drafts().create(new).await?;
    Ok(json!({
        "draft": preview.draft, "approval": preview.approval, "to": preview.to, "path": preview.path,
        "text": preview.presented(), "warnings": preview.warnings,
    }))
}

pub(super) async fn send(
    request: Request,
    Approved { draft, approval }: Approved,
) -> Result<Value> {
    Ok(json!(request.client.node.drafts().send(&draft, approval).await?))
}

pub(super) async fn list(request: Request, list: List) -> Result<Value> {
    let (node, limit) = (&request.client.node, list.limit.unwrap_or(50));
    let warnings = node.sync().await?;
    let side = if list.sent { Side::Sent } else { Side::Inbox };
    let query = Query { search: list.search, ..Query::page(side, limit, list.offset) };
    let (page, waiting) =
        node.0.threads().blocking(move |it| Ok((it.list(&query)?, it.waiting(50)?))).await?;
    Ok(
        json!({ "handoffs": page.items, "total": page.total, "waiting": waiting.items, "warnings": warnings }),
    )
}

pub(super) async fn show(request: Request, One { id }: One) -> Result<Value> {
    let threads = request.client.node.0.threads();
    let id = threads.locate(&id).await?;
    let shown = threads.show(&id).await?;
    let (files, lost) = threads.blocking(move |it| it.save_files(&id)).await?;
    let (mut answer, mut warnings) = (json!(shown), advice::warnings(&lost));
    answer["text"] = match &shown.forwarded {
        Some(it) => {
            warnings.extend(it.alarm());
            it.presented_with(&it.brief.to_text(&it.head), 0..usize::MAX).0
        }
        None => shown.fenced(&shown.brief.to_text(&shown.head)),
    }
    .into();
    (answer["files"], answer["warnings"]) = (json!(files), warnings.into());
    Ok(answer)
}

pub(super) async fn status(request: Request, One { id }: One) -> Result<Value> {
    let node = &request.client.node.0;
    node.mailboxes().catch_up().await?;
    Ok(json!(node.threads().blocking(move |it| it.status(&id)).await?))
}

pub(super) async fn say(request: Request, saying: Saying) -> Result<Value> {
    let act = match saying.action.as_str() {
        "ask" => Act::Question,
        word => word.parse().map_err(|_| {
            Error::usage("action is accept, decline, ask, answer, done or withdraw")
        })?,
    };
    let (node, mut say) = (&request.client.node, Say::new(act, &saying.text));
    (say.question, say.attach) = (saying.question, saying.files);
    // The handoff, or what is replied to, may still be at the relay.
    node.0.mailboxes().catch_up().await?;
    Ok(json!(node.say(&saying.id, say).await?))
}

/// Says whether anything came: in the thread of `id`, or else to the inbox.
pub(super) async fn wait(request: Request, Waited { id, timeout }: Waited) -> Result<Value> {
    let threads = request.client.node.0.threads();
    let awaited = match id {
        Some(id) => Awaited::Reply(threads.locate(&id).await?),
        None => Awaited::On(Side::Inbox),
    };
    Ok(threads.wait(awaited, seconds(timeout)?).await?.into())
}

pub(super) async fn watch(request: Request, _: Nothing) -> Result<Value> {
    let tell = |arrived| {
        request.notify("arrival", json!(arrived));
        Ok(())
    };
    match request.client.node.0.threads().watch(None, tell).await? {}
}

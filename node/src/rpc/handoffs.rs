//! The methods that draft, send, list, read, answer and wait for handoffs.

use std::{cmp::Reverse, path::PathBuf, time::Duration};

use hnode_core::{
    handoffs::{Preview, Revision, Threads, Waiting},
    ledger::{Awaited, Query, Side},
    os::blocking::Blocking,
    people::People,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{LISTED, Limit, Request, seconds};
use crate::{
    Brief, Error, Forwarded, Hash, NewDraft, Result, Say, Source, Writer, advice, programs,
};

/// How often `watch` looks for a change.
const LOOK: Duration = Duration::from_millis(250);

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
pub(super) struct Again {
    draft: String,
    #[serde(default)]
    redact: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Unwanted {
    draft: String,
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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Watched {
    #[serde(default)]
    changes: bool,
}

pub(super) async fn me(request: Request, _: Nothing) -> Result<Value> {
    Ok(json!(request.client.node.0.mailboxes().blocking(|it| it.me()).await?))
}

pub(super) async fn recipients(request: Request, _: Nothing) -> Result<Value> {
    let node = &request.client.node.0;
    let people = node.people().blocking(People::saved).await?;
    let teams = node.blocking(|node| node.teams().list(None)).await?;
    let teams = Value::from_iter(teams.iter().map(|it| format!("team:{}", it.team)));
    Ok(json!({ "people": people, "teams": teams }))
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
    Ok(previewed(&request.client.node.drafts().create(new).await?))
}

pub(super) async fn preview(request: Request, Again { draft, redact }: Again) -> Result<Value> {
    let (drafts, id) = (request.client.node.0.drafts(), draft.clone());
    if redact {
        drafts.blocking(move |it| it.revise(&id, None, Revision::Redact)).await?;
    }
    Ok(previewed(&drafts.preview(&draft, Vec::new()).await?))
}

fn previewed(preview: &Preview) -> Value {
    json!({
        "draft": preview.draft, "approval": preview.approval, "to": preview.to, "path": preview.path,
        "text": preview.presented(), "warnings": preview.warnings,
    })
}

pub(super) async fn discard(request: Request, Unwanted { draft }: Unwanted) -> Result<Value> {
    request.client.node.0.drafts().blocking(move |it| it.discard(&draft)).await?;
    Ok(true.into())
}

pub(super) async fn send(
    request: Request,
    Approved { draft, approval }: Approved,
) -> Result<Value> {
    Ok(json!(request.client.node.drafts().send(&draft, approval).await?))
}

pub(super) async fn list(request: Request, list: List) -> Result<Value> {
    let (node, limit) = (&request.client.node, list.limit.unwrap_or(LISTED));
    let warnings = node.sync().await?;
    let side = if list.sent { Side::Sent } else { Side::Inbox };
    let query = Query { search: list.search, ..Query::page(side, limit, list.offset) };
    let (page, waiting) =
        node.0.threads().blocking(move |it| Ok((it.list(&query)?, it.waiting(LISTED)?))).await?;
    Ok(
        json!({ "handoffs": page.items, "total": page.total, "waiting": waiting.items, "warnings": warnings }),
    )
}

/// Received and sent together. This leaves the news as it is, as `waiting` does.
pub(super) async fn recent(request: Request, Limit { limit }: Limit) -> Result<Value> {
    let (threads, limit) = (request.client.node.0.threads(), limit.unwrap_or(LISTED));
    let sides = threads.blocking(move |it| {
        let side = |side| it.peek_list(&Query::page(side, limit, 0)).map(|it| it.items);
        Ok([side(Side::Inbox)?, side(Side::Sent)?])
    });
    let mut handoffs = sides.await?.concat();
    handoffs.sort_by_key(|it| Reverse((it.time, it.id)));
    // One that this node sent to itself is on both sides.
    handoffs.dedup_by_key(|it| it.id);
    Ok(json!({ "handoffs": handoffs }))
}

pub(super) async fn sync(request: Request, _: Nothing) -> Result<Value> {
    Ok(json!({ "warnings": request.client.node.sync().await? }))
}

/// Unlike `list`, this leaves the news for an agent's hook to tell.
pub(super) async fn waiting(request: Request, Limit { limit }: Limit) -> Result<Value> {
    let threads = request.client.node.0.threads();
    let read = threads.blocking(move |it| {
        let (waiting, mut rows) = (it.waiting(limit.unwrap_or(LISTED))?, Vec::new());
        for Waiting { id, why, .. } in waiting.items {
            let mut row = json!(it.summary(id)?);
            row["why"] = json!(why);
            rows.push(row);
        }
        Ok(json!({ "waiting": rows, "total": waiting.total, "requests": it.overview()?.requests }))
    });
    Ok(read.await?)
}

pub(super) async fn show(request: Request, One { id }: One) -> Result<Value> {
    let threads = request.client.node.0.threads();
    let id = threads.locate(&id).await?;
    let shown = threads.show(&id).await?;
    let ((files, lost), acts) =
        threads.blocking(move |it| Ok((it.save_files(&id)?, it.peek(&id)?.acts))).await?;
    let (mut answer, mut warnings) = (json!(shown), advice::warnings(&lost));
    warnings.extend(shown.forwarded.as_ref().and_then(Forwarded::alarm));
    answer["text"] = programs::fenced_brief(&shown, Brief::to_text, 0..usize::MAX).0.into();
    (answer["files"], answer["warnings"]) = (json!(files), warnings.into());
    answer["actions"] = acts.into_iter().map(programs::action).collect();
    Ok(answer)
}

pub(super) async fn status(request: Request, One { id }: One) -> Result<Value> {
    let node = &request.client.node.0;
    node.mailboxes().catch_up().await?;
    Ok(json!(node.threads().blocking(move |it| it.status(&id)).await?))
}

pub(super) async fn say(request: Request, saying: Saying) -> Result<Value> {
    let act = programs::act(&saying.action)
        .ok_or_else(|| Error::usage("action is accept, decline, ask, answer, done or withdraw"))?;
    let (node, mut say) = (&request.client.node, Say::new(act, &saying.text));
    (say.question, say.attach) = (saying.question, saying.files);
    // The handoff, or what is replied to, may still be at the relay.
    node.0.mailboxes().catch_up().await?;
    let status = node.say(&saying.id, say).await?;
    let warning = node.0.drafts().warning_after(act, &status).await;
    let mut answer = json!(status);
    answer["warnings"] = advice::warnings(warning.as_slice()).into();
    Ok(answer)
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

pub(super) async fn watch(request: Request, Watched { changes }: Watched) -> Result<Value> {
    let tell = |arrived| {
        request.notify("arrival", json!(arrived));
        Ok(())
    };
    let threads = request.client.node.0.threads();
    tokio::select! {
        never = threads.watch(None, tell) => match never? {},
        failed = tell_changes(&request, &threads), if changes => failed,
    }
}

/// Tells once at the start too, so that a client which then reads misses nothing.
async fn tell_changes(request: &Request, threads: &Threads) -> Result<Value> {
    let mut told = None;
    loop {
        let commit = Some(threads.blocking(Threads::last_change).await?);
        if std::mem::replace(&mut told, commit) != commit {
            request.notify("changed", json!({}));
        }
        tokio::time::sleep(LOOK).await;
    }
}

//! The tools that draft, send, read and reply to handoffs.

use std::time::Duration;

use hnode_core::{
    handoffs::{NewDraft, Preview, Say, Source, Status, Summary, Written},
    ledger::{Awaited, Query, Side},
    os::blocking::Blocking,
    text,
};
use hnode_protocol::{Who, thread::Act};
use serde_json::{Value, json};

use super::{Effect, Tool, ToolCall, form::Form};
use crate::{Error, Result, advice};

/// The bytes of one text in an answer. Codex cuts a longer tool result in the middle.
pub(super) const CHUNK: usize = 24_000;
/// Handoffs on one page of a listing, and events shown of a thread.
const PAGE: usize = 20;
/// The longest wait, in seconds. `setup` gives a tool this long in Codex, and a little more.
pub(super) const MAX_WAIT: u64 = 840;

pub(super) fn paths() -> Value {
    json!({ "type": "array", "items": { "type": "string" }, "description": "File paths" })
}

pub(super) fn tools() -> Vec<Tool> {
    let [string, integer, boolean] =
        ["string", "integer", "boolean"].map(|kind| json!({ "type": kind }));
    let point = json!({ "type": "object", "properties": { "text": string, "turns": { "type": "array", "items": integer } } });
    let points = json!({ "type": "array", "items": point });
    vec![
        Tool {
            name: "draft_handoff",
            description: "Draft a handoff of this session; nothing is sent. Show the user the exact preview. Write the sections yourself if you can: details (what done means), stands, and points citing turns (turn N is the user's Nth message).",
            effect: Effect::Sends,
            properties: json!({
                "to": { "type": "string", "description": "The contact or address that the user named" },
                "task": string, "details": string, "stands": string,
                "decided": points, "rejected": points, "openQuestions": points, "attachments": paths(),
                "session": { "type": "string", "description": "Another session's id, or none for no transcript" },
                "withCode": { "type": "boolean", "description": "Carry unpushed work" }, "redact": boolean,
                "withSession": { "type": "boolean", "description": "Carry tool calls and their output; only if the user asks" },
            }),
            required: &["to", "task"],
            run: |call| Box::pin(draft(call)),
        },
        Tool {
            name: "send_handoff",
            description: "Send a draft that the user has been shown, when draft_handoff's next says so.",
            effect: Effect::Sends,
            properties: json!({ "draft": string }),
            required: &["draft"],
            run: |call| Box::pin(send(call)),
        },
        Tool {
            name: "read_handoff",
            description: "With no id, list what waits for the user, and received and sent handoffs; search: words they must have. With an id, give its brief and thread; the sender learns it was read. wait: seconds to wait for news.",
            effect: Effect::Sends,
            properties: json!({
                "id": string, "part": { "type": "string", "enum": ["brief", "excerpt", "thread"] }, "offset": integer, "wait": integer, "search": string,
            }),
            required: &[],
            run: |call| Box::pin(read(call)),
        },
        Tool {
            name: "reply_handoff",
            description: "Add to a handoff's thread; the other side gets it. question: the number being answered.",
            effect: Effect::Sends,
            properties: json!({
                "id": string,
                "action": { "type": "string", "enum": ["accept", "decline", "ask", "answer", "done", "withdraw"] },
                "text": string, "question": integer, "attachments": paths(),
            }),
            required: &["id", "action"],
            run: |call| Box::pin(reply(call)),
        },
    ]
}

async fn draft(call: &ToolCall) -> Result<Value> {
    let mut new = NewDraft::new(call.required::<String>("to")?, call.required::<String>("task")?);
    (new.redact, new.with_code) = (call.optional("redact")?, call.optional("withCode")?);
    new.with_session = call.optional("withSession")?;
    let written = written(call)?;
    (new.cwd, new.attach) = (call.cwd.clone(), call.files("attachments")?);
    new.source = match call.optional::<String>("session")?.trim() {
        "none" if new.with_code => return Err(Error::usage("withCode needs a session")),
        "none" if new.with_session => return Err(Error::usage("withSession needs a session")),
        "none" => Source::None,
        "" => call.session().await.map(Source::Session).unwrap_or_default(),
        named => Source::Session(named.into()),
    };
    let to = new.to.clone();
    if call.is_unasked().await?
        && let Some(host) = call.blocking(move |node, _| node.people().new_relay(&to)).await?
    {
        // Drafting looks the recipient up there, and the name may come from text that the agent read.
        call.ask(format!("Ask the relay {host}, which is new to this node, for the recipient?"))
            .await?;
    }
    let drafts = call.node.drafts();
    let (id, notes) = drafts.create(new, written, Vec::new()).await?;
    Ok(drafted_answer(call, &drafts.preview(&id, notes).await?))
}

/// The sections that the agent has written, if any.
fn written(call: &ToolCall) -> Result<Option<Written>> {
    let (details, stands): (String, String) = (call.optional("details")?, call.optional("stands")?);
    let [decided, rejected, open] =
        ["decided", "rejected", "openQuestions"].map(|name| points(call, name));
    let (decided, rejected, open) = (decided?, rejected?, open?);
    if details.is_empty()
        && stands.is_empty()
        && [&decided, &rejected, &open].iter().all(|it| it.is_empty())
    {
        return Ok(None);
    }
    let sections = json!({ "task": details, "stands": stands, "decided": decided, "rejected": rejected, "open_questions": open });
    Ok(Some(Written { by: call.agent.to_string(), sections: serde_json::from_value(sections)? }))
}

/// Points as the schema has them. A bare string is a point that cites no turn.
fn points(call: &ToolCall, name: &str) -> Result<Vec<Value>> {
    let point = |point: Value| if point.is_string() { json!({ "text": point }) } else { point };
    Ok(call.optional::<Vec<Value>>(name)?.into_iter().map(point).collect())
}

pub(super) fn drafted_answer(call: &ToolCall, preview: &Preview) -> Value {
    let then = match call.can_ask() {
        true => "then call send_handoff at once. It asks them itself, so do not ask.",
        false => "call send_handoff only after their yes.",
    };
    json!({
        "draft": preview.draft, "hash": preview.hash, "path": preview.path, "session": preview.session, "preview": preview.presented_in(CHUNK),
        "next": format!("Nothing is sent yet. Show the user the preview as it is; {then}"),
    })
}

async fn send(call: &ToolCall) -> Result<Value> {
    let id: String = call.required("draft")?;
    let draft = call.blocking(move |node, _| node.drafts().get(&id)).await?;
    let mut node = call.node.clone();
    if !draft.sent {
        let preview = node.drafts().preview(&draft.id, Vec::new()).await?;
        if draft.previewed != Some(preview.approval) {
            let message = format!(
                "the draft has changed, so nothing was sent. Show the user this:\n{}",
                preview.presented_in(CHUNK)
            );
            return Err(Error::new("draft_changed", message));
        }
        if call.can_ask() || call.is_unasked().await? {
            node = call.approve(Form::of_draft(&preview)).await.map_err(|error| {
                error.next(format!("hnode send {} --draft {}", draft.to, draft.id))
            })?;
        }
    }
    Ok(standing(&node.drafts().send(&draft.id, draft.previewed, None).await?))
}

async fn read(call: &ToolCall) -> Result<Value> {
    let (threads, offset) = (call.node.threads(), call.optional::<usize>("offset")?);
    let patience = Some(Duration::from_secs(call.optional::<u64>("wait")?.min(MAX_WAIT)))
        .filter(|wait| !wait.is_zero());
    let mut warnings = advice::warnings(&call.node.mailboxes().sync().await?);
    let Some(id) = call.optional::<Option<String>>("id")? else {
        if patience.is_some() {
            threads.wait(Awaited::Anything, patience).await?;
        }
        let search = call.optional::<Option<String>>("search")?.filter(|it| !it.trim().is_empty());
        let listed = threads.blocking(move |it| {
            let news_first = patience.is_some();
            let on = |side| {
                it.list(&Query {
                    search: search.clone(),
                    news_first,
                    ..Query::page(side, PAGE, offset)
                })
            };
            Ok((on(Side::Inbox)?, on(Side::Sent)?, it.waiting(PAGE)?))
        });
        let (inbox, sent, mut waiting) = listed.await?;
        waiting.items.truncate(5 * PAGE);
        let next =
            Some(offset.saturating_add(PAGE)).filter(|next| *next < inbox.total.max(sent.total));
        let [received, sent] =
            [inbox, sent].map(|listing| listing.items.iter().map(summary).collect::<Value>());
        return Ok(
            json!({ "waiting": waiting.items, "received": received, "sent": sent, "nextOffset": next, "warnings": warnings }),
        );
    };
    if patience.is_some() {
        // A receipt is news to `status`, but an agent waits for words.
        threads.wait(Awaited::Reply(id.clone()), patience).await?;
    }
    let status = threads.blocking(move |it| it.look_at(&id)).await?;
    let id = status.id.to_string();
    let (mut answer, part) = (standing(&status), call.optional::<Option<String>>("part")?);
    let (part, next) = match part.as_deref().unwrap_or("brief") {
        "thread" => ("thread", thread(call, &status, offset, &mut answer).await?),
        part @ ("brief" | "excerpt") => {
            let shown = threads.show(&id).await?;
            let whole =
                if part == "brief" { shown.brief.page(&shown.head) } else { shown.brief.excerpt() };
            let [start, end] =
                [offset, offset.saturating_add(CHUNK)].map(|at| whole.floor_char_boundary(at));
            answer[part] = shown.fenced(&whole[start..end]).into();
            if part == "brief" && offset == 0 {
                if shown.has_work_log() {
                    answer["workLog"] = "The sender's tool calls and their output came too. Search them with the query tool, with this id as ref.".into();
                }
                super::tasks::add_standing(call, status.id, &mut answer).await?;
                let (files, lost) = threads.blocking(move |it| it.save_files(&id)).await?;
                warnings.extend(advice::warnings(&lost));
                answer["files"] = json!(files);
                answer["olderEvents"] =
                    thread(call, &status, 0, &mut answer).await?.is_some().into();
            }
            (part, Some(end).filter(|end| *end < whole.len()))
        }
        _ => return Err(Error::usage("part is brief, excerpt or thread")),
    };
    answer["warnings"] = warnings.into();
    (answer["part"], answer["nextOffset"]) = (part.into(), next.into());
    Ok(answer)
}

/// Puts the newest events but `offset` into `answer`, counts those as seen, and returns the offset of
/// older ones.
async fn thread(
    call: &ToolCall,
    status: &Status,
    offset: usize,
    answer: &mut Value,
) -> Result<Option<usize>> {
    let (mut events, mut bytes) = (Vec::new(), 0);
    for event in status.events.iter().rev().skip(offset).take(PAGE) {
        bytes += event.text.len();
        if bytes > CHUNK && !events.is_empty() {
            break;
        }
        let own = event.from == call.node.address();
        let words = if own || event.text.is_empty() {
            event.text.clone()
        } else {
            fence(&event.from, &event.text)
        };
        let by = if own { "you" } else { "them" };
        events.insert(0, json!({ "kind": event.kind, "by": by, "question": event.question, "text": words, "files": event.files }));
    }
    let next = Some(offset.saturating_add(events.len())).filter(|next| *next < status.events.len());
    let (end, status) = (status.events.len().saturating_sub(offset), status.clone());
    let shown = end - events.len()..end;
    answer["events"] = events.into();
    call.node.threads().blocking(move |it| it.mark_shown(&status, &status.events[shown])).await?;
    Ok(next)
}

async fn reply(call: &ToolCall) -> Result<Value> {
    let act = match call.required::<String>("action")?.as_str() {
        "ask" => Act::Question,
        word => word.parse().map_err(|_| {
            Error::usage("action is accept, decline, ask, answer, done or withdraw")
        })?,
    };
    let mut say = Say::new(act, &call.optional::<String>("text")?);
    (say.question, say.attach) = (call.optional("question")?, call.files("attachments")?);
    // The handoff, or the question that is answered, may still be at the relay.
    call.node.mailboxes().catch_up().await?;
    let status = call.node.threads().say(&call.required::<String>("id")?, say).await?;
    let mut answer = standing(&status);
    if status.marked {
        thread(call, &status, 0, &mut answer).await?;
    }
    Ok(answer)
}

/// Marks `words` as data from `author`.
pub(super) fn fence(author: &Who, words: &str) -> String {
    text::fence(&format!("{author}{}", text::unverified(author)), words)
}

/// The name on a card is somebody's own text, so a peer goes by its saved name and its address.
fn summary(handoff: &Summary) -> Value {
    json!({
        "id": handoff.id, "task": fence(&handoff.from, &handoff.task),
        "peer": handoff.peer.address, "name": handoff.peer.name, "standing": handoff.peer.standing,
        "work": handoff.work, "delivery": handoff.delivery, "new": handoff.new,
    })
}

fn standing(status: &Status) -> Value {
    let mut answer = summary(status);
    answer["route"] = json!(status.route);
    if status.queued {
        answer["queued"] =
            status.problem.as_deref().unwrap_or("it has not left this machine yet").into();
    } else if let Some(problem) = &status.problem {
        answer["problem"] = problem.as_str().into();
    }
    if status.undelivered {
        answer["next"] =
            format!("Tell the user. To send it again: hnode status {} --resend", status.id.short())
                .into();
    }
    answer
}

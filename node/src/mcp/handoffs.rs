//! The tools that draft, send, read and reply to handoffs.

use std::{ops::Range, time::Duration};

use hnode_core::{
    handoffs::{NewDraft, Preview, Say, Shown, Source, Status, Summary, Written},
    ledger::{Awaited, Query, Side},
    os::{blocking::Blocking, quote},
    text,
};
use hnode_protocol::{Who, thread::Act, trust::Standing};
use serde_json::{Value, json};

use super::{Effect, Tool, ToolCall, form::Form, onward};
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
                "to": { "type": "string", "description": "The contact or address that the user named; A,B or team:NAME offers it to several" },
                "task": string, "details": string, "stands": string,
                "decided": points, "rejected": points, "openQuestions": points, "attachments": paths(),
                "session": { "type": "string", "description": "Another session's id, or none for no transcript" },
                "withCode": { "type": "boolean", "description": "Carry unpushed work" }, "redact": boolean,
                "forward": { "type": "string", "description": "Pass on this handoff instead; task is a note" },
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
                "apply": { "type": "boolean", "description": "Put its code, or returned code, in a worktree" },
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
                "action": { "type": "string", "enum": ["accept", "decline", "ask", "answer", "done", "withdraw", "reopen"] },
                "text": string, "question": integer, "attachments": paths(),
                "withCode": { "type": "boolean", "description": "done: draft it with the code" },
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
    if call.is_unasked().await? {
        // Drafting looks the recipient up there, and the name may come from text that the agent read.
        let hosts = call.blocking(move |node, _| {
            let each = [to.as_str()].into_iter().chain(to.split(',').filter(|it| *it != to));
            let named = each.filter(|it| it.parse::<Who>().is_ok());
            named
                .filter_map(|it| node.people().new_relay(it).transpose())
                .collect::<Result<Vec<_>, _>>()
        });
        for host in hosts.await? {
            call.ask(format!(
                "Ask the relay {host}, which is new to this node, for the recipient?"
            ))
            .await?;
        }
    }
    if let Some(id) = call.optional::<Option<String>>("forward")?.filter(|id| !id.trim().is_empty())
    {
        return onward::forward(call, id, new).await;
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
                error.next(format!("hnode send {} --draft {}", quote(&draft.to), draft.id))
            })?;
        }
    }
    let node = node.in_session(call.session_id().await.as_deref());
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
    if call.optional("apply")? {
        return onward::apply(call, id).await;
    }
    let status = threads.blocking(move |it| it.look_at(&id)).await?;
    let id = status.id.to_string();
    let (mut answer, part) = (standing(&status), call.optional::<Option<String>>("part")?);
    let (part, next) = match part.as_deref().unwrap_or("brief") {
        "thread" => ("thread", thread(call, &status, offset, &mut answer).await?),
        part @ ("brief" | "excerpt") => {
            let shown = threads.show(&id).await?;
            let (words, next) = chunk(&shown, part, offset..offset.saturating_add(CHUNK));
            answer[part] = words.into();
            if let Some(forwarded) = &shown.forwarded {
                answer["forwarded"] = json!({ "verified": forwarded.verified, "author": forwarded.author, "fault": forwarded.fault });
                warnings.extend(forwarded.alarm());
            }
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
            (part, next)
        }
        _ => return Err(Error::usage("part is brief, excerpt or thread")),
    };
    answer["warnings"] = warnings.into();
    (answer["part"], answer["nextOffset"]) = (part.into(), next.into());
    Ok(answer)
}

/// These `bytes` of the brief or of the excerpt, and where the rest begins.
fn chunk(shown: &Shown, part: &str, bytes: Range<usize>) -> (String, Option<usize>) {
    let whole = match (part, &shown.forwarded) {
        ("brief", Some(it)) => return it.presented_with(&it.brief.page(&it.head), bytes),
        ("brief", None) => shown.brief.page(&shown.head),
        _ => shown.brief.excerpt(),
    };
    let [start, end] = [bytes.start, bytes.end].map(|at| whole.floor_char_boundary(at));
    (shown.fenced(&whole[start..end]), Some(end).filter(|end| *end < whole.len()))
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
        let by = match status.recipient(&event.from) {
            Some(person) => person.called().map_or(person.address.to_string(), String::from),
            None => if own { "you" } else { "them" }.into(),
        };
        events.insert(0, json!({ "kind": event.kind, "by": by, "question": event.question, "text": words, "files": event.files }));
        if !event.code.is_empty() {
            let listed = &event.code[..event.code.floor_char_boundary(CHUNK / 4)];
            events[0]["code"] = fence(&event.from, listed).into();
        }
    }
    let next = Some(offset.saturating_add(events.len())).filter(|next| *next < status.events.len());
    let (end, status) = (status.events.len().saturating_sub(offset), status.clone());
    let shown = end - events.len()..end;
    answer["events"] = events.into();
    let threads = call.node.threads();
    let marked = threads.blocking(move |it| {
        it.mark_shown(&status, &status.events[shown])?;
        it.code_to_pass_on(&status.id.to_string())
    });
    if let Some(id) = marked.await? {
        answer["passOn"] = format!("Code came back for a forward. To pass it on: reply_handoff on {id}, with done and withCode.").into();
    }
    Ok(next)
}

async fn reply(call: &ToolCall) -> Result<Value> {
    // The handoff, or what is replied to, may still be at the relay.
    call.node.mailboxes().catch_up().await?;
    let (id, text) = (call.required::<String>("id")?, call.optional::<String>("text")?);
    let session = call.session_id().await;
    let threads = call.node.clone().in_session(session.as_deref()).threads();
    let act = match call.required::<String>("action")?.as_str() {
        "reopen" => return Ok(standing(&threads.reopen(&id, &text).await?)),
        "ask" => Act::Question,
        word => word.parse().map_err(|_| {
            Error::usage("action is accept, decline, ask, answer, done, withdraw or reopen")
        })?,
    };
    let mut say = Say::new(act, &text);
    (say.question, say.attach) = (call.optional("question")?, call.files("attachments")?);
    match (call.optional("withCode")?, act) {
        (true, Act::Done) => return onward::result(call, id, say).await,
        (true, _) => return Err(Error::usage("withCode goes only with the action done")),
        (false, _) => {}
    }
    let status = threads.say(&id, say).await?;
    let mut answer = standing(&status);
    if let Some(session) =
        session.filter(|_| act == Act::Question && status.peer.standing == Standing::Contact)
        && threads.blocking(move |it| it.may_wake(&session)).await?
    {
        answer["wake"] =
            "Wake-ups are on: if you end your turn, their answer starts the next.".into();
    }
    if let Some(whom) = status.answered().filter(|_| act == Act::Answer) {
        answer["answerIsFor"] = whom.into();
    }
    if status.marked {
        thread(call, &status, 0, &mut answer).await?;
    }
    Ok(answer)
}

/// Marks `words` as data from `author`.
pub(super) fn fence(author: &Who, words: &str) -> String {
    text::fence(&format!("{author}{}", text::unverified(author)), words)
}

/// The name on a card is somebody's own text, so a peer goes by our name for it and its address.
fn summary(handoff: &Summary) -> Value {
    let mut summary = json!({
        "id": handoff.id, "task": fence(&handoff.from, &handoff.task),
        "peer": handoff.peer.address, "name": handoff.peer.called(), "standing": handoff.peer.standing,
        "work": handoff.work, "delivery": handoff.delivery, "new": handoff.new,
    });
    if let Some(words) = &handoff.offer {
        (summary["offer"], summary["takenBy"]) = (words.as_str().into(), json!(handoff.taken_by));
    }
    summary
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
    } else if let Some(forward) = status.forward_to_withdraw {
        answer["next"] =
            format!("This work is no longer yours. Withdraw your forward of it, {forward}.").into();
    }
    answer
}

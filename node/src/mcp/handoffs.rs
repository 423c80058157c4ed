//! The tools that read handoffs, and reply to them.

use std::time::Duration;

use hnode_core::{
    handoffs::{Say, Status, Summary},
    ledger::{Awaited, Query, Side},
    os::blocking::Blocking,
    text,
};
use hnode_protocol::{Who, brief::Brief, thread::Act, trust::Standing};
use serde_json::{Value, json};

use super::{CHUNK, Effect, MAX_WAIT, Tool, ToolCall, onward, paths};
use crate::{Error, Result, advice, programs};

/// Handoffs on one page of a listing, and events shown of a thread.
const PAGE: usize = 20;
/// What waits in threads is listed beside a page of offers, up to so many items in all.
const MAX_WAITING: usize = 5 * PAGE;
/// The bytes of the list of commits and files that an event carries.
const CODE_BYTES: usize = CHUNK / 4;

pub(super) fn tools() -> Vec<Tool> {
    let (string, integer) = (json!({ "type": "string" }), json!({ "type": "integer" }));
    vec![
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

async fn read(call: &ToolCall) -> Result<Value> {
    let (threads, offset) = (call.node.threads(), call.optional::<usize>("offset")?);
    let patience = Some(Duration::from_secs(call.optional::<u64>("wait")?.min(MAX_WAIT)))
        .filter(|wait| !wait.is_zero());
    let mut warnings = advice::warnings(&call.node.mailboxes().sync().await?);
    let Some(id) = call.optional::<Option<String>>("id")? else {
        return list(call, offset, patience, warnings).await;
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
    let (mut answer, part) = (status_answer(&status), call.optional::<Option<String>>("part")?);
    let (part, next) = match part.as_deref().unwrap_or("brief") {
        "thread" => ("thread", thread(call, &status, offset, &mut answer).await?),
        part @ ("brief" | "excerpt") => {
            let (shown, bytes) = (threads.show(&id).await?, offset..offset.saturating_add(CHUNK));
            let (words, next) = if part == "brief" {
                programs::fenced_brief(&shown, Brief::page, bytes)
            } else {
                let excerpt = shown.brief.excerpt();
                let (words, next) = programs::chunk(&excerpt, bytes);
                (shown.fenced(words), next)
            };
            answer[part] = words.into();
            if let Some(forwarded) = &shown.forwarded {
                answer["forwarded"] = json!({ "verified": forwarded.verified, "author": forwarded.author, "fault": forwarded.fault });
                warnings.extend(forwarded.alarm());
            }
            if part == "brief" && offset == 0 {
                if shown.has_work_log() {
                    answer["workLog"] = "The sender's tool calls and their output came too. Search them with the query tool, with this id as ref.".into();
                }
                super::tasks::add_assignment(call, status.id, &mut answer).await?;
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

async fn list(
    call: &ToolCall,
    offset: usize,
    patience: Option<Duration>,
    warnings: Vec<String>,
) -> Result<Value> {
    let (threads, news_first) = (call.node.threads(), patience.is_some());
    if news_first {
        threads.wait(Awaited::Anything, patience).await?;
    }
    let search = call.optional::<Option<String>>("search")?.filter(|it| !it.trim().is_empty());
    let listed = threads.blocking(move |it| {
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
    waiting.items.truncate(MAX_WAITING);
    let next = Some(offset.saturating_add(PAGE)).filter(|next| *next < inbox.total.max(sent.total));
    let [received, sent] =
        [inbox, sent].map(|listing| listing.items.iter().map(summary).collect::<Value>());
    Ok(
        json!({ "waiting": waiting.items, "received": received, "sent": sent, "nextOffset": next, "warnings": warnings }),
    )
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
            Some(person) => person.name_or_address(),
            None => if own { "you" } else { "them" }.into(),
        };
        events.insert(0, json!({ "kind": event.kind, "by": by, "question": event.question, "text": words, "files": event.files }));
        if event.confirms {
            events[0]["confirms"] = true.into();
        }
        if !event.code.is_empty() {
            let listed = &event.code[..event.code.floor_char_boundary(CODE_BYTES)];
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
        "reopen" => return Ok(status_answer(&threads.reopen(&id, &text).await?)),
        action => programs::act(action).ok_or_else(|| {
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
    let mut answer = status_answer(&status);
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
    if let Some(warning) = call.node.drafts().warning_after(act, &status).await {
        answer["warnings"] = advice::warnings(&[warning]).into();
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

pub(super) fn status_answer(status: &Status) -> Value {
    let mut answer = summary(status);
    answer["route"] = json!(status.route);
    if status.queued {
        answer["queued"] =
            status.problem.as_deref().unwrap_or("it has not left this machine yet").into();
    } else if let Some(problem) = &status.problem {
        answer["problem"] = problem.as_str().into();
    }
    if status.can_resend {
        answer["next"] =
            format!("Tell the user. To send it again: hnode status {} --resend", status.id.short())
                .into();
    } else if let Some(forward) = status.forward_to_withdraw {
        answer["next"] =
            format!("This work is no longer yours. Withdraw your forward of it, {forward}.").into();
    } else if status.undelivered {
        answer["next"] = "Tell the user. Nothing more can be sent in this thread.".into();
    }
    answer
}

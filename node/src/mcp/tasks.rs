//! The task list's tools.

use hnode_core::handoffs::{Handed, NewTask, Task, TaskQuery, TaskSession, TaskUpdate};
use hnode_protocol::{HandoffId, thread::Work};
use hnode_sessions::shorten;
use serde_json::{Value, json};

use super::{Effect, Tool, ToolCall, drafts::drafted_answer, handoffs, paths};
use crate::{Error, Result, advice};

/// Tasks on one page, unless the caller asks for fewer or more.
const PAGE: usize = 50;
const MAX_PAGE: usize = 200;
/// The bytes of details in a listing. `read_handoff` gives them whole.
const DETAILS: usize = 400;

pub(super) fn tools() -> Vec<Tool> {
    let (string, integer) = (json!({ "type": "string" }), json!({ "type": "integer" }));
    vec![
        Tool {
            name: "list_todos",
            description: "List open tasks and handoffs, and the known agents. \"me\" is you. Pass the cursor as since, with the same filter, for changes only. nextOffset gives the next page.",
            effect: Effect::Reads,
            properties: json!({
                "assignedTo": string, "handedBy": string,
                "status": { "type": "string", "description": "A status, or all" },
                "since": string, "offset": integer, "limit": integer,
            }),
            required: &[],
            run: |call| Box::pin(list(call)),
        },
        Tool {
            name: "add_task",
            description: "Add a task. assignTo: \"me\", \"person\", an agent, or a contact, A,B or team:NAME, which gives a draft for send_handoff.",
            effect: Effect::Files,
            properties: json!({ "title": string, "details": string, "assignTo": string, "attachments": paths() }),
            required: &["title"],
            run: |call| Box::pin(add(call)),
        },
        Tool {
            name: "set_task_status",
            description: "in_progress claims a task; offered lets it go. End the person's tasks at need_review; done is only for one that another agent handed you, and on that need_review and blocked return it. Otherwise assignTo passes it on. A contact who sent the task is told.",
            effect: Effect::Sends,
            properties: json!({
                "id": string,
                "status": { "type": "string", "enum": ["in_progress", "need_review", "blocked", "done", "offered"] },
                "note": { "type": "string", "description": "One line" }, "assignTo": string,
            }),
            required: &["id", "status"],
            run: |call| Box::pin(set(call)),
        },
    ]
}

async fn list(call: &ToolCall) -> Result<Value> {
    let wanted = call
        .optional::<Option<String>>("status")?
        .filter(|word| !matches!(word.trim(), "" | "open"));
    let all = wanted.as_deref() == Some("all");
    let query = TaskQuery {
        assigned_to: call.optional("assignedTo")?,
        handed_by: call.optional("handedBy")?,
        status: wanted.filter(|_| !all).as_deref().map(status).transpose()?,
        all,
        since: call.optional("since")?,
        limit: call
            .optional::<Option<usize>>("limit")?
            .filter(|limit| *limit > 0)
            .unwrap_or(PAGE)
            .min(MAX_PAGE),
        offset: call.optional("offset")?,
    };
    let agent = call.agent.clone();
    let page = call.blocking(move |node, _| node.tasks().list(&agent, &query)).await?;
    let mut answer = json!({
        "tasks": page.tasks.into_iter().map(summary).collect::<Value>(), "total": page.total, "cursor": page.cursor,
        "nextOffset": page.next_offset, "agents": page.agents, "me": call.agent,
    });
    if page.reset {
        answer["reset"] =
            "since was not a cursor of this filter, so this is a fresh baseline".into();
    }
    Ok(answer)
}

async fn add(call: &ToolCall) -> Result<Value> {
    let new = NewTask {
        title: call.required("title")?,
        details: call.optional("details")?,
        to: call.optional("assignTo")?,
        attach: call.files("attachments")?,
        due: None,
    };
    // A client may run a tool that only files without a question of its own.
    if let Some(to) = &new.to
        && (call.can_ask() || call.is_unasked().await?)
    {
        call.ask_before_new_relays(to).await?;
    }
    // Only a task for somebody else gets replies.
    let session = if new.to.is_some() { call.session_id().await } else { None };
    let node = call.node.clone().in_session(session.as_deref());
    Ok(outcome(call, node.tasks().add(&call.agent, new).await?))
}

async fn set(call: &ToolCall) -> Result<Value> {
    let (id, work): (String, _) =
        (call.required("id")?, status(&call.required::<String>("status")?)?);
    let (note, to) = (call.optional("note")?, call.optional("assignTo")?);
    let named = call.session_id().await;
    let node = call.node.clone().in_session(named.as_deref());
    let session = match named {
        Some(id) => TaskSession::Named(id),
        None => call.blocking(|_, _| Ok(TaskSession::of_this_server())).await?,
    };
    let update = TaskUpdate { session, work, note, to };
    Ok(outcome(call, node.tasks().set(&call.agent, &id, update).await?))
}

/// Adds to an `answer` about the handoff `id` who has it, its note and its date.
pub(super) async fn add_assignment(
    call: &ToolCall,
    id: HandoffId,
    answer: &mut Value,
) -> Result<()> {
    let task = summary(call.blocking(move |node, _| node.tasks().get(id)).await?);
    for name in ["assignedTo", "note", "due"].into_iter().filter(|name| !task[name].is_null()) {
        answer[name] = task[name].clone();
    }
    Ok(())
}

fn status(word: &str) -> Result<Work> {
    word.parse().map_err(|error| Error::usage(format!("status: {error}")))
}

fn outcome(call: &ToolCall, handed: Handed) -> Value {
    match handed {
        Handed::Drafted(preview) => drafted_answer(call, &preview),
        Handed::Listed(task, warnings) => {
            let mut answer = summary(*task);
            answer["warnings"] = advice::warnings(&warnings).into();
            answer
        }
    }
}

fn summary(mut task: Task) -> Value {
    shorten(&mut task.details, DETAILS);
    let said = |words: &str| match &task.peer {
        Some(peer) if !words.is_empty() => handoffs::fence(peer, words),
        _ => words.to_owned(),
    };
    let mut summary = json!({
        "id": task.id, "title": said(&task.title), "status": task.work, "assignedTo": task.assigned_to, "assignedBy": task.assigned_by,
    });
    let optional = [
        ("note", json!(said(&task.note))),
        ("details", json!(task.details)),
        ("session", json!(task.session)),
        ("due", json!(task.due)),
        ("offer", json!(task.taking.words)),
        ("takenBy", json!(task.taking.taken_by.filter(|_| task.taking.words.is_some()))),
        ("attachments", json!(task.attachments)),
    ];
    for (name, value) in optional {
        if ![json!(""), json!([]), Value::Null].contains(&value) {
            summary[name] = value;
        }
    }
    summary
}

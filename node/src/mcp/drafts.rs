//! The tools that draft a handoff, and send it once it is approved.

use hnode_core::{
    handoffs::{NewDraft, Preview, Source, Written},
    os::quote,
};
use serde_json::{Value, json};

use super::{CHUNK, Effect, Tool, ToolCall, form::Form, handoffs::status_answer, onward, paths};
use crate::{Error, Result};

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
    if call.is_unasked().await? {
        call.ask_before_new_relays(&new.to).await?;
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
    Ok(status_answer(&node.drafts().send(&draft.id, draft.previewed, None).await?))
}

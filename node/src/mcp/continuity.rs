//! The tools that file snapshots, take over a session and search one.

use hnode_core::{
    continuity::{AgentSession, Material, OWN_SESSION, OWN_SNAPSHOT, Ref, Snapshot, TRUST},
    error::Warning,
    os::blocking,
    text,
};
use serde_json::{Value, json};

use super::{CHUNK, Effect, Tool, ToolCall};
use crate::{Error, Result, advice, programs};

/// Snapshots or sessions in a listing.
const LISTED: usize = 20;

pub(super) fn tools() -> Vec<Tool> {
    let string = json!({ "type": "string" });
    let state = json!({
        "type": "object",
        "description": "goal (a string), and arrays of strings: constraints_preferences, progress.{done,in_progress,pending}, key_decisions, rejected_attempts, verification, critical_context, uncertainties, next_steps",
    });
    vec![
        Tool {
            name: "semantic_handoff",
            description: "This project's snapshots. create files state, or else this session, and gives a handoff:// ref; one request_id files once. read and validate take ref. evidence searches the transcript behind ref.",
            effect: Effect::Sends,
            properties: json!({
                "action": { "type": "string", "enum": ["create", "read", "list", "validate", "evidence"] },
                "state": state, "request_id": string, "ref": string, "query": string, "offset": { "type": "integer" },
            }),
            required: &["action"],
            run: |call| Box::pin(snapshots(call)),
        },
        Tool {
            name: "get_handoff",
            description: "Take over another agent's work: its brief, and what this checkout lacks. agent: a session id, client or teammate. Without it, list the sessions.",
            effect: Effect::Sends,
            properties: json!({ "agent": string }),
            required: &[],
            run: |call| Box::pin(take_over(call)),
        },
        Tool {
            name: "query",
            description: "Search a whole session, or a handoff's work log, for a few passages with their turns. ref: a snapshot, handoff or agent; default this session.",
            effect: Effect::Reads,
            properties: json!({ "query": string, "ref": string }),
            required: &["query"],
            run: |call| Box::pin(search(call)),
        },
    ]
}

async fn snapshots(call: &ToolCall) -> Result<Value> {
    match call.required::<String>("action")?.as_str() {
        "create" => create(call).await,
        "read" => {
            let name = call.required::<String>("ref")?;
            let (snapshot, warnings) =
                call.blocking(move |node, cwd| node.continuity().read_snapshot(&name, cwd)).await?;
            page(snapshot, call.optional("offset")?, warnings).await
        }
        "list" => list(call).await,
        "validate" => {
            let problems = match call.arguments.get("state").cloned() {
                Some(state) => {
                    call.blocking(|node, _| Ok(node.continuity().state_problems(state))).await?
                }
                // Never a path: this server runs outside the agent's sandbox.
                None => {
                    let name = call.required::<Ref>("ref")?.to_string();
                    call.blocking(move |node, cwd| node.continuity().validate(&name, cwd)).await?
                }
            };
            Ok(json!({ "valid": problems.is_empty(), "problems": problems }))
        }
        "evidence" => search(call).await,
        _ => Err(Error::usage("action is create, read, list, validate or evidence")),
    }
}

async fn create(call: &ToolCall) -> Result<Value> {
    let material = match call.arguments.get("state") {
        Some(state) => Material::State(state.clone()),
        None => Material::Session(call.session().await),
    };
    let saved =
        call.node.continuity().save(material, call.optional("request_id")?, &call.cwd).await?;
    let reference = saved.snapshot.manifest.reference;
    Ok(
        json!({ "ref": reference, "redacted": saved.redacted, "warnings": advice::warnings(&saved.warnings) }),
    )
}

async fn list(call: &ToolCall) -> Result<Value> {
    let offset = call.optional::<usize>("offset")?;
    let end = offset.saturating_add(LISTED);
    let (listing, warnings) =
        call.blocking(move |node, cwd| node.continuity().snapshots(cwd, end)).await?;
    // In a shared folder a title may be anybody's.
    let rows = listing.items.iter().skip(offset).map(|filed| {
        let task = text::fence(OWN_SNAPSHOT, &filed.task);
        json!({ "ref": filed.reference, "task": task, "date": text::date(filed.time), "automatic": filed.automatic })
    });
    Ok(json!({
        "handoffs": rows.collect::<Value>(), "total": listing.total,
        "nextOffset": (end < listing.total).then_some(end), "warnings": advice::warnings(&warnings),
    }))
}

async fn take_over(call: &ToolCall) -> Result<Value> {
    let name = call.optional::<String>("agent")?;
    if !name.trim().is_empty() {
        let taken = call.node.continuity().take_over(&name, false, &call.cwd).await?;
        return page(taken.snapshot, 0, taken.warnings).await;
    }
    let (listing, warnings) = call.node.continuity().agents(&call.cwd, LISTED).await?;
    let row = |agent: &AgentSession| {
        let from = agent.from.as_ref().map(|person| person.short_label());
        json!({
            "id": agent.id, "client": agent.client, "state": agent.state, "date": text::date(agent.time),
            "task": text::fence(from.as_deref().unwrap_or(OWN_SESSION), &agent.task), "from": from,
        })
    };
    let agents: Value = listing.items.iter().map(row).collect();
    Ok(json!({ "agents": agents, "total": listing.total, "warnings": advice::warnings(&warnings) }))
}

async fn search(call: &ToolCall) -> Result<Value> {
    let words = call.required::<String>("query")?;
    let what = match call.optional::<Option<String>>("ref")? {
        None => call.session().await,
        named => named,
    };
    let (found, warnings) = call
        .blocking(move |node, cwd| node.continuity().query(what.as_deref(), &words, cwd))
        .await?;
    Ok(json!({ "passages": found.fenced(), "warnings": advice::warnings(&warnings) }))
}

/// The snapshot's page from `offset` on. The action `read` gives what does not fit.
async fn page(snapshot: Snapshot, offset: usize, warnings: Vec<Warning>) -> Result<Value> {
    let (status, snapshot) = blocking::run(|| Ok((snapshot.status(), snapshot))).await?;
    let whole = snapshot.briefing();
    let (words, next) = programs::chunk(&whole, offset..offset.saturating_add(CHUNK));
    // They name the other checkout's branch and files.
    let warnings: Vec<_> =
        warnings.iter().map(|warning| snapshot.fenced(&advice::warning(warning))).collect();
    Ok(json!({
        "ref": snapshot.manifest.reference, "valid": true, "status": status, "trust": TRUST,
        "markdown": snapshot.fenced(words), "nextOffset": next,
        "warnings": warnings,
    }))
}

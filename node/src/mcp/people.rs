//! The tools that look a person up, and ask another agent something.

use std::time::Duration;

use hnode_protocol::trust::Standing;
use serde_json::{Value, json};

use super::{
    Call, Effect, Tool,
    handoffs::{CHUNK, MAX_WAIT, fence},
};
use crate::{
    api::find::{Match, Source},
    audit::Scanner,
    error::Result,
    store::files,
    text,
};

/// More matches than this are no list to choose from.
const MATCHES: usize = 20;
/// The seconds that `input` waits unless it is told otherwise.
const TIMEOUT: u64 = 300;

pub(super) fn tools() -> Vec<Tool> {
    let string = json!({ "type": "string" });
    vec![
        Tool {
            name: "find_person",
            description: "Look a name up in contacts, git authors and the relay; with none, list contacts. Of several matches, the user chooses.",
            effect: Effect::Asks,
            properties: json!({ "name": string }),
            required: &[],
            run: |call| Box::pin(find(call)),
        },
        Tool {
            name: "input",
            description: "Ask another agent and wait for its answer. If none answers, the text goes to their inbox and you get its id.",
            effect: Effect::Sends,
            properties: json!({ "to": string, "text": string, "timeout": { "type": "integer", "description": "Seconds" } }),
            required: &["to", "text"],
            run: |call| Box::pin(input(call)),
        },
    ]
}

async fn find(call: &Call) -> Result<Value> {
    let name: String = call.optional("name")?;
    let (matches, warnings) = if name.trim().is_empty() {
        let saved = call.node.store().read(|db| db.names())?.into_iter();
        let saved = saved.map(|(name, address)| Match { name, address, source: Source::Contact });
        (saved.collect(), Vec::new())
    } else {
        call.node.find(&name, &call.cwd).await?
    };
    let shown = matches.iter().take(MATCHES).map(|Match { name, address, source }| {
        // Only a saved name is the owner's own word.
        let name = if *source == Source::Contact {
            name.clone()
        } else {
            fence(address, &text::line(name))
        };
        json!({ "name": name, "address": address, "source": source })
    });
    Ok(json!({ "matches": shown.collect::<Value>(), "total": matches.len(), "warnings": warnings }))
}

async fn input(call: &Call) -> Result<Value> {
    let (to, words): (String, String) = (call.required("to")?, call.required("text")?);
    let seconds = call.optional::<Option<u64>>("timeout")?.unwrap_or(TIMEOUT).clamp(1, MAX_WAIT);
    let (mut node, who) = (call.node.clone(), call.node.resolve(&to).await?);
    let person = node.store().read(|db| node.person(db, &who))?;
    // The owner chose their contacts. Any other address may come from text that the agent has read.
    if person.standing != Standing::Contact && call.can_ask() {
        Scanner::from_env().check("the text", &words)?;
        node = call.approve(&format!("Send this to {}?\n\n{words}", person.label())).await?;
    }
    let reply = node.connect(&to).await?.timeout(Duration::from_secs(seconds)).input(words).await?;
    let mut answer = serde_json::to_value(&reply)?;
    if reply.id.is_none() {
        let start = &reply.text[..reply.text.floor_char_boundary(CHUNK)];
        answer["text"] = fence(&who, start).into();
        if start.len() < reply.text.len() {
            let name = format!("{}.txt", hnode_protocol::Hash::of(reply.text.as_bytes()));
            let path = files::folder(node.store().home().join("received"))?.join(name);
            files::write(&path, fence(&who, &reply.text).as_bytes())?;
            answer["wholeText"] = json!(path);
        }
    }
    Ok(answer)
}

//! The tools that look a person up, and ask another agent something.

use std::time::Duration;

use hnode_core::{
    os::blocking::Blocking,
    people::{FoundIn, Match, People},
    text,
};
use hnode_protocol::trust::Standing;
use serde_json::{Value, json};

use super::{CHUNK, Effect, MAX_WAIT, Tool, ToolCall, handoffs::fence, paths};
use crate::{Remote, Result, advice};

/// More matches than this are no list to choose from.
const MATCHES: usize = 20;
/// The seconds that `input` waits unless it is told otherwise.
const TIMEOUT: u64 = 300;

pub(super) fn tools() -> Vec<Tool> {
    let string = json!({ "type": "string" });
    vec![
        Tool {
            name: "find_person",
            description: "Look a name up in contacts, teams, git authors and the relay; with none, list contacts and teams. Of several matches, the user chooses.",
            effect: Effect::Asks,
            properties: json!({ "name": string }),
            required: &[],
            run: |call| Box::pin(find(call)),
        },
        Tool {
            name: "input",
            description: "Ask another agent and wait for its answer. If none answers, the text goes to their inbox and you get its id.",
            effect: Effect::Sends,
            properties: json!({ "to": string, "text": string, "conversation": string, "attachments": paths(), "timeout": { "type": "integer", "description": "Seconds" } }),
            required: &["to", "text"],
            run: |call| Box::pin(input(call)),
        },
    ]
}

async fn find(call: &ToolCall) -> Result<Value> {
    let name: String = call.optional("name")?;
    let (matches, warnings) = if name.trim().is_empty() {
        (call.node.people().blocking(People::saved).await?, Vec::new())
    } else {
        call.node.people().find(&name, &call.cwd).await?
    };
    let shown = matches.iter().take(MATCHES).map(|Match { name, address, source }| {
        // Only a saved name is the owner's own word.
        let name = if *source == FoundIn::Contact {
            name.clone()
        } else {
            fence(address, &text::line(name))
        };
        json!({ "name": name, "address": address, "source": source })
    });
    // Each is a recipient, under the name that the owner saw on joining.
    let teams = call.blocking(|node, _| node.teams().list(None)).await?;
    let teams: Vec<_> = teams.iter().map(|team| format!("team:{}", team.team)).collect();
    Ok(
        json!({ "matches": shown.collect::<Value>(), "total": matches.len(), "teams": teams, "warnings": advice::warnings(&warnings) }),
    )
}

async fn input(call: &ToolCall) -> Result<Value> {
    let (to, words): (String, String) = (call.required("to")?, call.required("text")?);
    let seconds = call.optional::<Option<u64>>("timeout")?.unwrap_or(TIMEOUT).clamp(1, MAX_WAIT);
    let (mut node, who) = (call.node.clone(), call.node.people().resolve(&to).await?);
    let (files, earlier) = (call.files("attachments")?, call.optional::<String>("conversation")?);
    let person = call.blocking(|node, _| node.people().person(who)).await?;
    // The owner chose their contacts. Any other address may come from text that the agent has read.
    if person.standing != Standing::Contact && call.can_ask() {
        let shown = words.clone();
        call.blocking(move |node, _| node.check_text(&shown)).await?;
        let with =
            String::from_iter(files.iter().map(|it| format!("With the file {}\n", it.display())));
        node = call.ask(format!("Send this to {}?\n{with}{words}", person.label())).await?;
    }
    let node = node.in_session(call.session_id().await.as_deref());
    let remote = Remote::to(&node, &to).await?.timeout(Duration::from_secs(seconds));
    let talk = if earlier.is_empty() { remote.conversation() } else { remote.resume(earlier) };
    let (reply, peer) = (talk.input(words, &files).await?, remote.address());
    let mut answer = serde_json::to_value(&reply)?;
    if reply.id.is_none() {
        let said = reply.text.clone();
        call.node
            .blocking(move |node| {
                node.calls().note_reply(peer, &said);
                Ok(())
            })
            .await?;
        let start = &reply.text[..reply.text.floor_char_boundary(CHUNK)];
        answer["text"] = fence(&person.address, start).into();
        if start.len() < reply.text.len() {
            let path =
                call.blocking(move |node, _| node.calls().save_reply(peer, &reply.text)).await?;
            answer["wholeText"] = json!(path);
        }
    }
    Ok(answer)
}

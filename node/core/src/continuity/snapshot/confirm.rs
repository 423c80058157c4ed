//! A brief in at most five lines, for a person to confirm or correct at a glance.

use hnode_protocol::brief::Brief;
use serde::Serialize;

use crate::text;

/// One thing that the next agent will take as true.
#[derive(Clone, Debug, Serialize)]
pub struct KeyPoint {
    /// `objective`, `scope`, `key decision`, `state` or `next step`.
    pub label: &'static str,
    /// One short line.
    pub text: String,
    /// Nobody said so; it follows from what happened.
    pub inferred: bool,
}

/// The points that `brief` has something for.
pub(crate) fn key_points(brief: &Brief) -> Vec<KeyPoint> {
    let stated = |text: &String| (text.clone(), false);
    let guessed = |text: String| (text, true);

    let files: Vec<_> = brief.files.iter().map(|file| file.path.as_str()).collect();
    let scope = (!brief.constraints.is_empty()).then(|| stated(&brief.constraints.join("; ")));
    let scope = scope.or_else(|| (!files.is_empty()).then(|| guessed(files.join(", "))));

    let correction = brief.corrections.last().map(|words| stated(&format!("Corrected: {words}")));
    // One that gives its reason is more likely to be the one that matters.
    let reasoned = brief
        .decided
        .iter()
        .rev()
        .find(|point| ["because", "因为"].iter().any(|word| point.text.contains(word)));
    let decided = reasoned.or(brief.decided.last()).or(brief.rejected.last());
    // A sentence that was picked by its wording may not be the key one.
    let picked = brief.turns() > 0 && brief.provenance.writer.is_empty();
    let decision =
        correction.or(decided.map(|point| (point.text.clone(), point.inferred || picked)));

    // In a session's brief, `in_progress` holds facts about the last commands and no items of a list.
    let under_way = if brief.turns() == 0 { &brief.in_progress[..] } else { &[] };
    let (done, open) = (brief.todo_done.len(), under_way.len() + brief.todo_open.len());
    let tally = (done + open > 0).then(|| format!("{done} of {} items done.", done + open));
    let reply = brief
        .replies
        .iter()
        .rfind(|reply| !reply.is_empty())
        .map(|reply| format!("Last reply: {reply}"));
    let state: Vec<_> = tally.into_iter().chain(reply).collect();

    let planned = under_way.first().or(brief.todo_open.first()).cloned();

    let question = brief.open_questions.last().map(|point| format!("Settle: {}", point.text));
    let next = brief
        .next_steps
        .first()
        .map(|step| (step.clone(), picked))
        .or(planned.or(question).map(guessed));

    let all = [
        // In a long session the first prompt need not be the objective any more.
        ("objective", Some((brief.task.clone(), brief.turns() > 1))),
        ("scope", scope),
        ("key decision", decision),
        ("state", (!state.is_empty()).then(|| stated(&state.join(" ")))),
        ("next step", next),
    ];
    let point = |(label, found): (_, Option<(String, bool)>)| {
        found.map(|(text, inferred)| KeyPoint { label, text: text::line(&text), inferred })
    };
    all.into_iter().filter_map(point).collect()
}

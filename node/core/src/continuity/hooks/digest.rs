//! One's own snapshot, cut to what a client will put before its model.

use hnode_protocol::brief::{Brief, Point};
use hnode_sessions::shorten;

use crate::{continuity::earlier::CONTINUES, text};

/// The clients pass on 9,000 characters. The rest is for our own words, and for news of the inbox.
pub(super) const DIGEST_BYTES: usize = 7200;
/// No one item may crowd out the others of its section.
const ITEM_BYTES: usize = 700;
/// The last reply is where the findings are.
const LAST_BYTES: usize = 1400;

/// A heading, and the items under it with the most important first.
struct Section {
    title: &'static str,
    /// Of the whole limit, in percent. Few briefs fill them all.
    share: usize,
    item_bytes: usize,
    /// Each item's label and text.
    items: Vec<(&'static str, String)>,
}

impl Section {
    fn new<T: Into<String>>(
        title: &'static str,
        share: usize,
        items: impl IntoIterator<Item = T>,
    ) -> Self {
        let items = items.into_iter().map(|item| ("", item.into())).collect();
        Self { title, share, item_bytes: ITEM_BYTES, items }
    }

    fn labelled(title: &'static str, share: usize, items: Vec<(&'static str, String)>) -> Self {
        Self { title, share, item_bytes: ITEM_BYTES, items }
    }
}

/// `brief` in at most `limit` bytes, most important first. Review feedback and what tools printed are
/// left out: other people may have written them, and a hook's output reaches the model with the
/// system's authority.
pub(super) fn digest(brief: &Brief, limit: usize) -> String {
    let points = |title, share, points: &[Point]| {
        let cited = |point: &Point| match point.turns.last() {
            Some(turn) => format!("{} (turn {turn})", point.text),
            None => point.text.clone(),
        };
        Section::new(title, share, points.iter().rev().map(cited))
    };
    let files: Vec<_> = brief.files.iter().map(|file| file.path.as_str()).collect();
    let references = brief.prose.references.lines().filter(|line| !line.starts_with(CONTINUES));
    let mut code = vec![("Branch: ", brief.branch.clone())];
    code.extend(references.map(|line| ("", line.trim_start_matches("- ").into())));
    code.push(("Files edited: ", files.join(", ")));
    let commits =
        brief.commits.iter().rev().map(|it| ("Commit: ", format!("{} {}", it.sha, it.subject)));
    let context = brief.context.iter().filter_map(|item| match brief.provenance.session.as_str() {
        "" => Some(item.clone()),
        _ => without_output(item),
    });
    let [goal, last, earlier, summary] = conversation(brief);
    let sections = [
        Section::new(
            "User corrections, which outrank all below",
            30,
            brief.corrections.iter().rev(),
        ),
        goal,
        last,
        Section::new("Constraints", 12, &brief.constraints),
        Section::new("In progress", 6, &brief.in_progress),
        Section::new("Still to do", 10, brief.next_steps.iter().chain(&brief.todo_open)),
        Section::new("Checks", 10, &brief.verified),
        Section::labelled("Code", 12, code),
        points("Decided, newest first", 12, &brief.decided),
        points("Rejected, newest first", 10, &brief.rejected),
        Section::new("Critical context", 14, context),
        points("Open questions", 8, &brief.open_questions),
        Section::labelled("Commits, newest first", 6, commits.collect()),
        Section::new("Done", 6, brief.todo_done.iter().rev()),
        earlier,
        summary,
    ];
    written(sections, limit, "")
}

/// What a digest may quote of the conversation and `page` does not.
pub(in crate::continuity) fn beyond(page: &str, brief: &Brief) -> String {
    written(conversation(brief), DIGEST_BYTES * 2, page)
}

fn conversation(brief: &Brief) -> [Section; 4] {
    let goal = if brief.first_prompt.is_empty() { &brief.task } else { &brief.first_prompt };
    let (messages, replies) = (&brief.user_messages, &brief.replies);
    let mut last = Vec::from_iter(messages.iter().skip(1).last().map(|it| ("User: ", it.clone())));
    if let Some(at) = replies.iter().rposition(|reply| !reply.is_empty()) {
        // The agent may not have answered the last message yet.
        let place = if at + 1 < messages.len() { 0 } else { last.len() };
        last.insert(place, ("Agent: ", replies[at].clone()));
    }
    let between = messages.get(1..messages.len().saturating_sub(1)).unwrap_or_default();
    [
        Section::new("Goal", 10, [goal]),
        Section { item_bytes: LAST_BYTES, ..Section::labelled("Last exchange", 42, last) },
        Section::new(
            "Earlier messages from the user, newest first",
            40,
            between.iter().rev().take(100),
        ),
        Section::new("Summary", 40, brief.summary.lines()),
    ]
}

/// `sections` in at most `limit` bytes, without the items that `known` holds.
fn written(sections: impl IntoIterator<Item = Section>, limit: usize, known: &str) -> String {
    let mut out = String::new();
    for Section { title, share, item_bytes, items } in sections {
        let room = (limit * share / 100).min(limit - out.len());
        let mut section = format!("{title}:\n");
        let bare = section.len();
        for (label, item) in &items {
            let start = item[..item.floor_char_boundary(2 * item_bytes)].trim();
            if start.lines().all(|line| known.contains(line.trim())) {
                continue;
            }
            let mut item = text::terminal(start).replace('\n', "\n  ");
            let most = if items.len() > 2 { room * 3 / 4 } else { room * 9 / 10 / items.len() };
            shorten(&mut item, item_bytes.min(most));
            let line = format!("- {label}{item}\n");
            if section.len() + line.len() > room {
                break;
            }
            section += &line;
        }
        if section.len() > bare {
            out += &section;
        }
    }
    out
}

/// The part of a session's item of context that the agent or the client wrote. An item of any
/// other kind may quote a tool.
fn without_output(item: &str) -> Option<String> {
    match item.split_once("`: `") {
        Some((command, _error)) if item.starts_with("Failed: ") => Some(format!("{command}`")),
        _ => ["Failed: ", "The approved plan", "The client's recap"]
            .iter()
            .any(|kind| item.starts_with(kind))
            .then(|| item.into()),
    }
}

/// `brief` without anything that its agent wrote.
pub(super) fn typed_only(mut brief: Brief) -> Brief {
    let is_typed = |words: &str| brief.user_messages.iter().any(|said| said.contains(words));
    for points in [&mut brief.decided, &mut brief.rejected, &mut brief.open_questions] {
        points.retain(|point| is_typed(&point.text));
    }
    brief.constraints.retain(|rule| {
        is_typed(
            rule.trim_end_matches(|c: char| c == ')' || c.is_ascii_digit())
                .trim_end_matches(" (turn "),
        )
    });
    Brief {
        corrections: brief.corrections,
        constraints: brief.constraints,
        first_prompt: brief.first_prompt,
        user_messages: brief.user_messages,
        decided: brief.decided,
        rejected: brief.rejected,
        open_questions: brief.open_questions,
        ..Brief::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn checks_have_their_own_heading_and_no_tool_is_quoted() {
        let mut brief = Brief {
            verified: vec!["failed: cargo test".into()],
            todo_done: vec!["Schema".into()],
            commands: vec!["sed -n 1,9p a.rs".into()],
            context: vec![
                "Failed: `cargo test`: `PRINTED` (turn 1)".into(),
                "What the user's message points at (turn 2):\n$ make\nPRINTED".into(),
            ],
            ..Brief::note("The goal", "")
        };
        brief.provenance.session = "s".into();
        assert_eq!(
            digest(&brief, DIGEST_BYTES),
            "Goal:\n- The goal\nChecks:\n- failed: cargo test\n\
             Critical context:\n- Failed: `cargo test`\nDone:\n- Schema\n"
        );
    }

    #[test]
    fn a_huge_brief_fits_with_corrections_first_and_no_review() {
        let many = |text: &str| vec![text.repeat(500); 300];
        let brief = Brief {
            corrections: vec!["Round up.".into()],
            user_messages: many("问题\x1b "),
            replies: many("answer "),
            todo_open: many("todo "),
            constraints: many("rule "),
            summary: many("summary ").join("\n"),
            review: vec!["REVIEWER".into()],
            ..Brief::note("The goal", "")
        };
        for limit in [2000, 8000] {
            let digest = digest(&brief, limit);
            assert!((limit / 2..=limit).contains(&digest.len()), "{}", digest.len());
            assert!(digest.starts_with(
                "User corrections, which outrank all below:\n- Round up.\nGoal:\n- The goal\n"
            ));
            assert!(!digest.contains("REVIEWER") && !digest.contains('\x1b'));
        }
    }
}

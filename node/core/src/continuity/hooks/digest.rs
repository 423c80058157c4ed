//! One's own snapshot, cut to what a client will put before its model.

use hnode_protocol::brief::{Brief, Point};
use hnode_sessions::{Call, Event, Sink, shorten};

use crate::{
    continuity::snapshot::{OWN_SESSION, OWN_SNAPSHOT},
    text,
};

/// No one item may crowd out the others of its section.
const ITEM_BYTES: usize = 700;

/// `brief` in at most `limit` bytes, most important first. Review feedback is left out: other people
/// wrote it, and a hook's output reaches the model with the system's authority.
pub(crate) fn digest(brief: &Brief, limit: usize) -> String {
    let all = |items: &[String]| items.to_vec();
    let newest =
        |items: &[String], count| items.iter().rev().take(count).cloned().collect::<Vec<_>>();
    let points = |points: &[Point]| {
        let cited = |point: &Point| match point.turns.last() {
            Some(turn) => format!("{} (turn {turn})", point.text),
            None => point.text.clone(),
        };
        points.iter().rev().map(cited).collect::<Vec<_>>()
    };
    let goal = if brief.first_prompt.is_empty() { &brief.task } else { &brief.first_prompt };
    let last = [("User", &brief.user_messages), ("Agent", &brief.replies)].into_iter();
    let last = last.filter_map(|(who, said)| {
        said.last().filter(|it| !it.is_empty()).map(|it| format!("{who}: {it}"))
    });
    let files: Vec<_> = brief.files.iter().map(|file| file.path.as_str()).collect();
    let code = [("Branch", brief.branch.clone()), ("Files edited", files.join(", "))].into_iter();
    let commits = brief
        .commits
        .iter()
        .rev()
        .map(|commit| ("Commit", format!("{} {}", commit.sha, commit.subject)));
    let code = code
        .chain(commits)
        .filter(|(_, fact)| !fact.is_empty())
        .map(|(name, fact)| format!("{name}: {fact}"));
    let between =
        brief.user_messages.get(1..brief.user_messages.len().saturating_sub(1)).unwrap_or_default();

    // Each section's share of the limit, in percent. Few briefs fill them all.
    let sections = [
        ("User corrections, which outrank all below", 30, newest(&brief.corrections, 50)),
        ("Goal", 10, vec![goal.clone()]),
        ("Constraints", 12, all(&brief.constraints)),
        ("Last exchange", 18, last.collect()),
        ("Still to do", 12, [&brief.next_steps[..], &brief.in_progress, &brief.todo_open].concat()),
        ("Decided, newest first", 14, points(&brief.decided)),
        ("Rejected, newest first", 12, points(&brief.rejected)),
        ("Open questions", 9, points(&brief.open_questions)),
        ("Critical context", 12, all(&brief.context)),
        ("Code", 10, code.collect()),
        ("Done", 9, [newest(&brief.todo_done, 50), all(&brief.verified)].concat()),
        ("Earlier messages from the user, newest first", 40, newest(between, 100)),
        ("Summary", 40, brief.summary.lines().map(String::from).collect()),
        ("Last commands, newest first", 9, newest(&brief.commands, 10)),
    ];
    let mut out = String::new();
    for (title, share, items) in sections {
        let room = (limit * share / 100).min(limit - out.len());
        let mut section = format!("{title}:\n");
        let bare = section.len();
        for item in items.iter().filter(|item| !item.trim().is_empty()) {
            let start = &item[..item.floor_char_boundary(2 * ITEM_BYTES)];
            let mut item = text::terminal(start.trim()).replace('\n', "\n  ");
            shorten(&mut item, ITEM_BYTES.min(room * 3 / 4));
            let line = format!("- {item}\n");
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

/// `brief` without anything that its agent wrote.
pub(crate) fn typed_only(mut brief: Brief) -> Brief {
    for points in [&mut brief.decided, &mut brief.rejected, &mut brief.open_questions] {
        points.retain(|point| brief.user_messages.iter().any(|said| said.contains(&point.text)));
    }
    Brief {
        corrections: brief.corrections,
        first_prompt: brief.first_prompt,
        user_messages: brief.user_messages,
        decided: brief.decided,
        rejected: brief.rejected,
        open_questions: brief.open_questions,
        ..Brief::default()
    }
}

/// Looks through what a session's tools printed for a fence around another node's text.
pub(crate) struct FenceSearch {
    /// This node's address.
    pub me: String,
    pub from_others: bool,
}

impl Sink for FenceSearch {
    fn push(&mut self, event: Event) {
        let Event::Called(Call { output, .. }) = event else { return };
        let ours = [OWN_SNAPSHOT, OWN_SESSION, &self.me];
        let mut sources =
            output.split("<<<UNTRUSTED ").skip(1).filter_map(|it| it.split_once(" from "));
        self.from_others |=
            sources.any(|(_, source)| !ours.iter().any(|it| source.starts_with(it)));
    }

    fn wants_output(&self) -> bool {
        true
    }

    fn has_enough(&self) -> bool {
        self.from_others
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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

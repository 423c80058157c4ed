//! A session that was opened on a handoff or a snapshot builds on that earlier brief.
//!
//! Only a draft takes over the earlier text, since a person previews it. A snapshot reaches hooks and
//! teammates unread, so it names the earlier brief and holds none of its words.

use std::{fs, sync::LazyLock};

use hnode_protocol::{
    HandoffId, Who,
    brief::{Brief, Point, Provenance},
};
use hnode_sessions::{
    Drafted, Error::NothingTyped, Homes, Opening, Repository, Session, Workplace, from_session,
    real_path, shorten,
};
use regex::Regex;
use serde::Deserialize;

use super::{Continuity, others::Others, snapshot::Ref};
use crate::{error::Result, ledger::HandoffFiles, os::files, people::Names, text};

/// How the line of a brief's references begins that names the earlier brief.
pub(super) const CONTINUES: &str = "Continues ";
/// With the two below, keeps what is carried on within the room that a full draft has left.
const MAX_ITEMS: usize = 30;
const ITEM_BYTES: usize = 1000;
const QUOTE_BYTES: usize = 3000;

/// A citation of the earlier session's turns, which in this brief would point at other words.
static CITATION: LazyLock<Regex> = LazyLock::new(|| {
    #[expect(clippy::expect_used, reason = "the pattern is a constant")]
    Regex::new(r" ?\(turns? \d[\d, ]*\)").expect("the pattern compiles")
});

/// What opening saved for the agent.
#[derive(Deserialize)]
struct Bundle {
    #[serde(rename = "ref")]
    reference: Option<Ref>,
    /// None for the owner's own snapshot.
    from: Option<String>,
    brief: Brief,
}

impl Continuity {
    /// A brief of `session` that asks for `task`, and names the brief that it was opened on.
    pub(super) fn brief_of(&self, task: &str, session: &Session) -> Result<Drafted> {
        let homes = Homes::from_env();
        let secrets = self.store.secrets_in(&[(&session.cwd).into()]);
        let mut drafted = from_session(task, &homes, session, &secrets);
        if let Ok(Drafted { brief, .. }) = &mut drafted {
            let others = Others::of(&self.store, brief)?;
            others.mark(brief, &secrets);
            others.mark_texts(task.trim().is_empty().then_some(&mut brief.task), &secrets);
        }
        let Some(opening) = session.opening(&homes) else { return Ok(drafted?) };
        let mut drafted = match drafted {
            Err(NothingTyped { .. }) => untouched(task, session),
            drafted => drafted?,
        };
        let name = name(opening, self.bundle(opening).as_ref());
        append(&mut drafted.brief.prose.references, &format!("{CONTINUES}{name}."));
        Ok(drafted)
    }

    /// The same for a person to preview, with what still holds of that brief.
    pub(crate) fn draft_of(&self, task: &str, session: &Session) -> Result<Drafted> {
        let mut drafted = self.brief_of(task, session)?;
        self.build_on_earlier(&mut drafted, session).map(|()| drafted)
    }

    /// Adds what still holds of the brief that `session` was opened on, if it was, marked as that
    /// brief's.
    pub(super) fn build_on_earlier(&self, drafted: &mut Drafted, session: &Session) -> Result<()> {
        let Some(opening) = session.opening(&Homes::from_env()) else {
            // A session that was started by hand in a handoff's worktree began from that handoff too.
            let checkout = drafted.workplace.checkout.as_deref().and_then(|it| real_path(it).ok());
            let received = real_path(self.store.home.join("received")).ok();
            let inside = received
                .as_ref()
                .zip(checkout.as_ref())
                .and_then(|(all, it)| files::within(all, it));
            let id = inside.and_then(|it| it.iter().next()?.to_str()?.parse::<HandoffId>().ok());
            if let Some(id) = id {
                append(
                    &mut drafted.brief.prose.references,
                    &format!("{CONTINUES}handoff {}.", id.short()),
                );
            }
            return Ok(());
        };
        let bundle = self.bundle(opening);
        let name = name(opening, bundle.as_ref());
        let Some(Bundle { from, brief: earlier, .. }) = bundle else {
            drafted.notes.push(format!(
                "the session continues {name}, which is not on this node, so nothing of it is carried on"
            ));
            return Ok(());
        };
        let (author, whole) = match from.and_then(|from| from.parse::<Who>().ok()) {
            Some(who) => {
                let saved = self.store.read(|db| db.person(&who))?.name;
                let short = who.address().map_or_else(|| who.to_string(), |it| it.short());
                let author = text::line(saved.as_ref().unwrap_or(&short));
                let whole = saved.map_or_else(|| who.to_string(), |_| format!("{author} ({who})"));
                [author, whole].map(|it| format!(" by {it}{}", text::unverified(&who))).into()
            }
            None => (String::new(), String::new()),
        };
        let brief = &mut drafted.brief;
        let checkout = drafted.workplace.checkout.as_deref().and_then(Repository::around);
        // A folder's name is this machine's own, and a handoff may be opened anywhere.
        let is_same = |here: &Repository| here.commit(&earlier.start_commit).is_some();
        if !earlier.repository.is_empty()
            && checkout.is_none_or(|here| here.remote().is_none() && is_same(&here))
        {
            brief.repository.clone_from(&earlier.repository);
        }
        let mark = if opening.is_handoff { &name } else { "the earlier snapshot" };
        carry_on(brief, earlier, &format!("{name}{whole}"), &format!("From {mark}{author}"));
        Ok(())
    }

    fn bundle(&self, opening: Opening) -> Option<Bundle> {
        let path = self.store.received_folder(opening.id).join("bundle.json");
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }
}

fn name(opening: Opening, bundle: Option<&Bundle>) -> String {
    match bundle.and_then(|it| it.reference.as_ref()) {
        _ if opening.is_handoff => format!("handoff {}", opening.id.short()),
        Some(reference) => format!("snapshot {reference}"),
        None => "a snapshot".into(),
    }
}

/// The brief of a session that has had only its opening turn, which can change nothing.
fn untouched(task: &str, session: &Session) -> Drafted {
    let task = if task.trim().is_empty() { "Continue the work that was handed over" } else { task };
    let (client, id) = (session.reader.name().into(), session.id.clone());
    let provenance = Provenance { client, session: id, ..Provenance::default() };
    let mut brief = Brief { provenance, ..Brief::note(task, "") };
    brief.prose.task = task.trim().lines().next().unwrap_or_default().into();
    let workplace = Workplace::at(&session.cwd);
    if let Some(repository) = workplace.checkout.as_deref().and_then(Repository::around) {
        repository.describe(&mut brief);
    }
    Drafted { brief, workplace, ..Drafted::default() }
}

/// Puts the request and the rulings of `earlier`, which is called `name`, into `brief`, each item
/// behind `mark`. Where the work stood is carried on only if the session has not moved it.
fn carry_on(brief: &mut Brief, earlier: Brief, name: &str, mark: &str) {
    let marked = |text: &str| format!("{mark}: {}", plain(text, ITEM_BYTES));
    let more = |count: usize| {
        (count > MAX_ITEMS).then(|| marked(&format!("Older items left out: {}", count - MAX_ITEMS)))
    };
    let lines = |ours: &mut Vec<String>, theirs: &[String]| {
        let newest = theirs[theirs.len().saturating_sub(MAX_ITEMS)..].iter().map(|it| marked(it));
        ours.splice(..0, more(theirs.len()).into_iter().chain(newest));
    };
    let points = |ours: &mut Vec<Point>, theirs: &[Point]| {
        let point = |text, inferred| Point { text, turns: Vec::new(), inferred };
        let newest = theirs[theirs.len().saturating_sub(MAX_ITEMS)..].iter();
        let newest = newest.map(|it| point(marked(&it.text), it.inferred));
        ours.splice(..0, more(theirs.len()).map(|it| point(it, false)).into_iter().chain(newest));
    };
    let prose = |ours: &mut String, theirs: &str| {
        if !theirs.trim().is_empty() {
            append(ours, &format!("{mark}:\n\n{}", quoted(theirs)));
        }
    };

    let is_untouched = brief.turns() == 0;
    let since = match is_untouched {
        true => "Nothing was done since, so the code and references are that brief's too",
        false => "What this session says outranks what is marked as coming from there",
    };
    let details =
        if earlier.prose.task.is_empty() { &earlier.first_prompt } else { &earlier.prose.task };
    let request = match details.starts_with(&earlier.task) {
        true => details.clone(),
        false => format!("{}\n\n{details}", earlier.task),
    };
    append(&mut brief.prose.task, &format!("This continues {name}. {since}. It asked:"));
    append(&mut brief.prose.task, &quoted(&request));
    // Its corrections are not this user's, so they outrank nothing here.
    lines(&mut brief.constraints, &[earlier.constraints, earlier.corrections].concat());
    prose(&mut brief.prose.decided, &earlier.prose.decided);
    points(&mut brief.decided, &earlier.decided);
    prose(&mut brief.prose.rejected, &earlier.prose.rejected);
    points(&mut brief.rejected, &earlier.rejected);
    if is_untouched {
        prose(&mut brief.prose.stands, &earlier.prose.stands);
        lines(&mut brief.todo_done, &earlier.todo_done);
        lines(&mut brief.in_progress, &earlier.in_progress);
        lines(&mut brief.todo_open, &earlier.todo_open);
        lines(&mut brief.verified, &earlier.verified);
        lines(&mut brief.context, &earlier.context);
        lines(&mut brief.next_steps, &earlier.next_steps);
        prose(&mut brief.prose.open_questions, &earlier.prose.open_questions);
        points(&mut brief.open_questions, &earlier.open_questions);
        prose(&mut brief.prose.references, &earlier.prose.references);
        (brief.repository, brief.branch) = (earlier.repository, earlier.branch);
        (brief.start_commit, brief.commits) = (earlier.start_commit, earlier.commits);
        brief.files = earlier.files;
    } else if brief.verified.is_empty() {
        // Nothing newer is known of the checks.
        let outdate = |check: &String| match brief.files.is_empty() {
            true => check.clone(),
            false => format!("{} (stale)", check.trim_end_matches(" (stale)")),
        };
        let checks: Vec<_> = earlier.verified.iter().map(outdate).collect();
        lines(&mut brief.verified, &checks);
    }
}

/// `text` without citations, in about `bytes`.
fn plain(text: &str, bytes: usize) -> String {
    let mut text = CITATION.replace_all(text.trim(), "").into_owned();
    shorten(&mut text, bytes);
    text
}

fn quoted(text: &str) -> String {
    let text = plain(text, QUOTE_BYTES);
    text.lines()
        .map(|line| format!("> {line}").trim_end().to_owned())
        .collect::<Vec<_>>()
        .join("\n")
}

/// Adds a paragraph to a section's free text.
pub(super) fn append(prose: &mut String, paragraph: &str) {
    prose.extend([if prose.is_empty() { "" } else { "\n\n" }, paragraph]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_items_are_carried_on_and_the_older_ones_counted() {
        for (count, first) in [(MAX_ITEMS, "Rule 1"), (MAX_ITEMS + 1, "left out: 1")] {
            let (mut brief, mut earlier) = (Brief::note("Go on", ""), Brief::note("Begin", ""));
            earlier.constraints =
                Vec::from_iter((1..=count).map(|number| format!("Rule {number}")));
            carry_on(&mut brief, earlier, "handoff", "From there");
            assert_eq!(brief.constraints.len(), count);
            assert!(brief.constraints[0].ends_with(first), "{:?}", brief.constraints);
        }
    }
}

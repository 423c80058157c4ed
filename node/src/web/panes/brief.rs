//! A brief, set for reading. It is drawn from the fields, so no text can pass for one of our headings.

use std::fmt::Write;

use askama::Template;
use hnode_protocol::brief::{Brief, Point};

use super::Which;
use crate::web::{
    pager::{Cuts, Pager},
    prose::{self, Cite, inline, plain},
    wording::{Wording, counted},
};

const TURNS: usize = 50;
/// The most lines or items that are drawn as one block, and the most blocks on a page.
const BLOCK: usize = 200;
/// A list that is half as long again shows this many items, and folds the rest.
const UNFOLDED: usize = 8;
/// Lines on a page of the exact text.
const LINES: usize = 2000;
/// A longer first line is no title.
const TITLE_BYTES: usize = 300;
/// How a line of `verified` begins if it comes from a command, and its colour.
const OUTCOMES: [(&str, &str); 3] =
    [("passed", "done"), ("failed", "blocked"), ("unknown", "idle")];

/// One page of a brief, and one of its turns.
#[derive(Template)]
#[template(path = "panes/brief.html")]
pub(in crate::web) struct Read {
    /// Says whose words they are, as HTML.
    caption: String,
    html: String,
    parts: Pager,
    turns: Vec<Turn>,
    pager: Pager,
}

struct Turn {
    number: usize,
    /// As HTML, like `agent`.
    user: String,
    agent: String,
}

/// Blocks of HTML under construction.
struct Blocks<'a> {
    all: Vec<String>,
    cite: Cite<'a>,
}

impl Read {
    pub fn of(brief: &Brief, caption: String, path: &str, which: &Which) -> Self {
        let turn = |index: usize| {
            [&brief.user_messages, &brief.replies]
                .map(|side| side.get(index).map_or("", String::as_str))
        };
        let sizes = (0..brief.turns()).map(|index| turn(index).map(str::len).iter().sum());
        let (cuts, turn_pages) = (Cuts::new(sizes, TURNS), which.pages(path));
        let mut pager = cuts.pager(turn_pages.clone(), "Turns", which.page);
        pager.fragment = "#excerpt";
        let cite = |turn: usize| {
            let page = cuts.page_of(turn.checked_sub(1).filter(|index| *index < brief.turns())?);
            let elsewhere =
                if page == pager.page { String::new() } else { format!("{turn_pages}{page}") };
            Some(format!("{elsewhere}#turn-{turn}"))
        };
        let mut blocks = Blocks { all: Vec::new(), cite: &cite };
        blocks.brief(brief);
        let parts = Cuts::new(blocks.all.iter().map(String::len), BLOCK);
        let parts =
            parts.pager(which.link(path, |it| it.part = None) + "&part=", "Parts", which.part);
        let turns = pager.range.clone().map(|index| {
            let [user, agent] = turn(index);
            Turn { number: index + 1, user: plain(user), agent: prose::styled(agent) }
        });
        Self {
            caption,
            html: blocks.all[parts.range.clone()].concat(),
            turns: turns.collect(),
            parts,
            pager,
        }
    }
}

/// One page of `text` with no style at all, as HTML.
pub(in crate::web) fn exact_text(text: &str, path: &str, which: &Which) -> (String, Pager) {
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let pager = Cuts::new(lines.iter().map(|it| it.len()), LINES).pager(
        which.pages(path),
        "Lines",
        which.page,
    );
    (plain(&lines[pager.range.clone()].concat()), pager)
}

/// What stands above the page. The page has all of the task that this has not.
pub(in crate::web) fn heading(brief: &Brief) -> String {
    split_task(brief).0.map_or_else(|| brief.title(), String::from)
}

fn split_task(brief: &Brief) -> (Option<&str>, &str) {
    match brief.task.split_once('\n').unwrap_or((&brief.task, "")) {
        (title, rest) if title.len() <= TITLE_BYTES && !title.trim().is_empty() => {
            (Some(title), rest)
        }
        _ => (None, &brief.task),
    }
}

/// How its checks came out: each outcome's words and colour.
pub(in crate::web) fn checks(brief: &Brief) -> Vec<(String, &'static str)> {
    let count = |has: &dyn Fn(&str) -> bool| brief.verified.iter().filter(|it| has(it)).count();
    let outcomes = OUTCOMES
        .map(|(word, tone)| (count(&|it| outcome(it).is_some_and(|it| it.0 == word)), word, tone));
    let all = outcomes.into_iter().chain([(count(&|it| it.ends_with("(stale)")), "stale", "idle")]);
    all.filter(|it| it.0 > 0).map(|(count, word, tone)| (format!("{count} {word}"), tone)).collect()
}

fn outcome(check: &str) -> Option<(&'static str, &'static str)> {
    OUTCOMES
        .into_iter()
        .find(|(word, _)| check.strip_prefix(word).is_some_and(|it| it.starts_with(':')))
}

impl Blocks<'_> {
    /// The pattern names each field, so one that is added and not shown does not compile.
    fn brief(&mut self, brief: &Brief) {
        #[rustfmt::skip]
        let Brief {
            task: _, prose, corrections, constraints, first_prompt, todo_done, in_progress, todo_open,
            verified, context, next_steps, summary, decided, rejected, open_questions, repository,
            branch, start_commit, commits, files, commands, review, user_messages, replies: _, provenance,
        } = brief;
        let cite = self.cite;
        let item = |text: &String| format!("<li>{}</li>", prose::render(text, cite));
        let code = |text: &str| format!("<code>{}</code>", plain(text));
        self.section("h2", "Task", |it| {
            it.prose(split_task(brief).1);
            it.prose(&prose.task);
            it.list("User corrections", corrections, item);
            it.list("Constraints", constraints, item);
            if user_messages.first() != Some(first_prompt) || Brief::fits_page(first_prompt) {
                it.section("h3", "First prompt", |it| it.prose(first_prompt));
            }
        });
        self.section("h2", "Where it stands", |it| {
            it.prose(&prose.stands);
            it.list("Verified", verified, |check| match outcome(check) {
                Some((word, tone)) => {
                    let rest = inline(&check[word.len() + 1..], cite);
                    format!(
                        "<li class=\"check\"><span class=\"chip {tone}\">{word}:</span>{rest}</li>"
                    )
                }
                None => item(check),
            });
            it.list("In progress", in_progress, item);
            it.list("Next steps", next_steps, item);
            it.list("Pending", todo_open, item);
            it.list("Done", todo_done, item);
            it.list("Critical context", context, item);
        });
        for (name, text, points) in [
            ("Decided", &prose.decided, decided),
            ("Rejected", &prose.rejected, rejected),
            ("Open questions", &prose.open_questions, open_questions),
        ] {
            self.section("h2", name, |it| {
                it.prose(text);
                it.items(points, |point| item(&cited(point)));
            });
        }
        self.section("h2", "Code and references", |it| {
            let facts =
                [("Repository", repository), ("Branch", branch), ("Start commit", start_commit)];
            let facts = Vec::from_iter(facts.into_iter().filter(|(_, value)| !value.is_empty()));
            it.items(&facts, |(name, value)| format!("<li>{name}: {}</li>", code(value)));
            it.prose(&prose.references);
            it.list("Commits", commits, |it| {
                format!("<li>{} {}</li>", code(&it.sha), plain(&it.subject))
            });
            it.list("Files edited", files, |file| match file.edits {
                0 => format!("<li>{}</li>", code(&file.path)),
                edits => {
                    format!("<li>{} ({})</li>", code(&file.path), counted(edits as usize, "edit"))
                }
            });
            it.list("Commands run", commands, |command| format!("<li>{}</li>", code(command)));
            it.list("Review feedback", review, item);
        });
        self.section("h2", "Latest summary", |it| it.prose(summary));
        let mut made = String::new();
        for (words, value) in [
            ("Sections written by", &provenance.writer),
            ("From a session of", &provenance.client),
            ("Its id is", &provenance.session),
            ("Read from", &provenance.file),
        ] {
            let _ =
                if value.is_empty() { Ok(()) } else { write!(made, "{words} {}. ", code(value)) };
        }
        made.extend(provenance.stopped_midway.then_some("The session stopped midway. "));
        made.extend(
            (provenance.unreadable > 0)
                .then(|| format!("Unreadable lines: {}. ", provenance.unreadable)),
        );
        let only = if self.all.is_empty() { "The title is all of it. " } else { "" };
        made.extend((!made.is_empty()).then_some("Not checked against the repository."));
        self.all.extend(
            (!only.is_empty() || !made.is_empty())
                .then(|| format!("<p class=\"note made\">{only}{made}</p>")),
        );
    }

    /// A heading over what `body` adds, if it adds anything.
    fn section(&mut self, tag: &str, name: &str, body: impl FnOnce(&mut Self)) {
        let at = self.all.len();
        body(self);
        if let Some(first) = self.all.get_mut(at) {
            first.insert_str(0, &format!("<{tag}>{name}</{tag}>"));
        }
    }

    fn prose(&mut self, text: &str) {
        let lines: Vec<_> = text.split_inclusive('\n').collect();
        let block =
            |lines: &[&str]| format!("<div>{}</div>", prose::render(&lines.concat(), self.cite));
        let blocks: Vec<_> = lines.chunks(10 * BLOCK).map(block).collect();
        self.all.extend(blocks);
    }

    fn list<T>(&mut self, name: &str, items: &[T], item: impl Fn(&T) -> String) {
        self.section("h3", name, |it| it.items(items, item));
    }

    fn items<T>(&mut self, items: &[T], item: impl Fn(&T) -> String) {
        let list = |items: &[T]| format!("<ul>{}</ul>", String::from_iter(items.iter().map(&item)));
        let (shown, rest) =
            items.split_at(if 2 * items.len() > 3 * UNFOLDED { UNFOLDED } else { items.len() });
        self.all.extend((!shown.is_empty()).then(|| list(shown)));
        self.all.extend(rest.chunks(BLOCK).map(|more| {
            format!(
                "<details><summary>{} more</summary>{}</details>",
                more.len().wording(),
                list(more)
            )
        }));
    }
}

/// A point with its citation, as the text has it.
fn cited(point: &Point) -> String {
    point.citation().map_or(point.text.clone(), |citation| format!("{} ({citation})", point.text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_text_of_a_brief_is_shown() {
        let mut json = serde_json::to_value(Brief::default()).unwrap();
        for (name, list) in json.as_object_mut().unwrap().iter_mut().filter(|(_, it)| it.is_array())
        {
            let is_object =
                ["decided", "rejected", "open_questions", "commits", "files"].contains(&&**name);
            *list = vec![if is_object { serde_json::json!({}) } else { "".into() }; 20].into();
        }
        let mut brief: Brief = serde_json::from_value(json).unwrap();
        let mut count = 0;
        for (_, text) in brief.texts_mut() {
            count += 1;
            *text = format!("<{count}>");
        }
        let html = Read::of(&brief, String::new(), "", &Which::default()).render().unwrap();
        let shown = prose::escape(&heading(&brief)) + &html;
        assert_eq!((1..=count).find(|n| !shown.contains(&format!("&lt;{n}&gt;"))), None);
    }
}

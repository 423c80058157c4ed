//! Drafts: the exact text, line by line, and its approval.

use std::{collections::HashSet, fmt::Write, ops::Range};

use askama::Template;
use axum::{extract::State, response::Redirect};
use hnode_core::{
    Node,
    handoffs::{Drafts, Preview, Revision, UnsentDraft},
    os::blocking::Blocking,
    text,
};
use hnode_protocol::Hash;
use serde::Deserialize;

use super::{
    frame::{Answer, Fields, Moment, View, Wording, page},
    markdown::escape,
    pager::{Asked, Cuts, Pager},
};
use crate::Error;

const LINES: usize = 500;
/// How many findings, and how many marked lines, are listed beside the text.
const LISTED: usize = 12;

#[derive(Template)]
#[template(path = "drafts.html")]
struct List {
    drafts: Vec<UnsentDraft>,
    pager: Pager,
}

#[derive(Template)]
#[template(path = "draft.html")]
struct Sheet {
    preview: Preview,
    lines: Vec<Line>,
    pager: Pager,
    flags: Vec<Flag>,
}

struct Line {
    number: usize,
    html: String,
    class: &'static str,
    /// The turn that this line is the heading of.
    turn: Option<u32>,
}

/// What a person should look at before approving.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mark {
    Secret,
    Allowed,
    Echo,
    Private,
    Hidden,
}

/// The lines, on any page, that have one sort of mark.
struct Flag {
    mark: Mark,
    /// The first few: each one's number and link.
    lines: Vec<(usize, String)>,
    more: usize,
}

#[derive(Deserialize)]
pub(super) struct Which {
    id: String,
    page: Option<usize>,
}

#[derive(Deserialize)]
pub(super) struct Change {
    id: String,
    approval: Hash,
    page: Option<usize>,
    line: Option<usize>,
    text: Option<String>,
    strike: Option<u32>,
    without: Option<String>,
    allow: Option<String>,
    #[serde(default)]
    redact: bool,
}

#[derive(Deserialize)]
pub(super) struct Approval {
    id: String,
    approval: Hash,
}

pub(super) async fn list(State(node): State<Node>, Fields(asked): Fields<Asked>) -> Answer {
    page(node, move |node| {
        let (drafts, pager) = Pager::rows("drafts?page=", asked.page, |limit, offset| {
            node.drafts().list(limit, offset)
        })?;
        Ok(List { drafts, pager })
    })
    .await
}

pub(super) async fn show(State(node): State<Node>, Fields(which): Fields<Which>) -> Answer {
    page(node, move |node| {
        let drafts = node.drafts();
        Ok(Sheet::of(drafts.examine(&drafts.unsent(&which.id)?)?, which.page))
    })
    .await
}

pub(super) async fn revise(
    State(node): State<Node>,
    Fields(change): Fields<Change>,
) -> Answer<Redirect> {
    let given = [
        change.line.zip(change.text).map(|(line, text)| Revision::Line(line, text)),
        change.strike.map(Revision::Strike),
        change.without.map(Revision::Without),
        change.allow.map(Revision::Allow),
        change.redact.then_some(Revision::Redact),
    ];
    let [revision] = Vec::from_iter(given.into_iter().flatten()).try_into().map_err(|_| {
        Error::usage("give one of line with text, strike, without, allow or redact")
    })?;
    let revised = node.blocking(move |node| {
        let id = node.drafts().unsent(&change.id)?.id;
        node.drafts().revise(&id, Some(change.approval), revision).map(|()| id)
    });
    Ok(Redirect::to(&format!("draft?id={}&page={}", revised.await?, change.page.unwrap_or(1))))
}

pub(super) async fn approve(
    State(node): State<Node>,
    Fields(given): Fields<Approval>,
) -> Answer<Redirect> {
    let sent = node.drafts().send(&given.id, Some(given.approval), None).await?;
    Ok(Redirect::to(&format!("handoff?id={}", sent.id)))
}

pub(super) async fn discard(
    State(node): State<Node>,
    Fields(which): Fields<Which>,
) -> Answer<Redirect> {
    node.blocking(move |node| node.drafts().discard(&which.id)).await?;
    Ok(Redirect::to("drafts"))
}

impl View for List {
    const TAB: &'static str = "Drafts";
}

impl View for Sheet {
    const TAB: &'static str = "Drafts";
}

impl Sheet {
    fn of(preview: Preview, page: Option<usize>) -> Self {
        let (source, marks) = (preview.text.as_str(), marks(&preview));
        let spans: Vec<_> = source
            .split_terminator('\n')
            .scan(0, |next, line| {
                let start = std::mem::replace(next, *next + line.len() + 1);
                Some(start..start + line.len())
            })
            .collect();
        let cuts = Cuts::new(spans.iter().map(Range::len), LINES);
        let link = format!("draft?id={}&page=", preview.draft);
        let href = |line: usize| format!("{link}{}#L{line}", cuts.page_of(line - 1));
        let flag = |mark| {
            let places = marks.iter().filter(|(_, sort)| *sort == mark);
            let mut numbers: Vec<_> = places
                .map(|(at, _)| spans.partition_point(|span| span.start <= at.start))
                .collect();
            numbers.dedup();
            let lines = numbers.iter().take(LISTED).map(|&line| (line, href(line))).collect();
            Flag { mark, lines, more: numbers.len().saturating_sub(LISTED) }
        };
        let mut flags =
            Vec::from([Mark::Secret, Mark::Allowed, Mark::Private, Mark::Hidden].map(flag));
        // These are listed by how likely they are, and not by their place.
        let echoes = preview.echoes.iter().take(LISTED).map(|echo| (echo.line, href(echo.line)));
        let more = preview.echoes.len().saturating_sub(LISTED);
        flags.insert(2, Flag { mark: Mark::Echo, lines: echoes.collect(), more });
        flags.retain(|flag| !flag.lines.is_empty());
        let pager = cuts.pager(link, "Lines", page);
        let echoes: HashSet<_> = preview.echoes.iter().map(|echo| echo.line).collect();
        let lines = pager.range.clone().map(|index| {
            let line = Line::of(index + 1, source, &spans[index], &marks);
            // A result's note has no line of sender and recipient, and no headings of ours.
            let line = match preview.result_of {
                Some(_) => Line { class: "", turn: None, ..line },
                None => line,
            };
            if echoes.contains(&line.number) {
                Line { class: Mark::Echo.class(), ..line }
            } else {
                line
            }
        });
        Self { lines: lines.collect(), preview, pager, flags }
    }

    /// The words that the other faces have for the route.
    fn route(&self) -> String {
        self.preview.way(self.preview.route)
    }
}

impl Line {
    fn of(
        number: usize,
        source: &str,
        span: &Range<usize>,
        marks: &[(Range<usize>, Mark)],
    ) -> Self {
        let (mut html, mut copied) = (String::new(), span.start);
        let ahead = &marks[marks.partition_point(|(at, _)| at.start < span.start)..];
        for (at, mark) in ahead.iter().take_while(|(at, _)| at.end <= span.end) {
            let [before, marked] = [copied..at.start, at.clone()].map(|part| escape(&source[part]));
            let _ = write!(html, "{before}<mark class=\"{}\">{marked}</mark>", mark.class());
            copied = at.end;
        }
        html += &escape(&source[copied..span.end]);
        let line = &source[span.clone()];
        let heading = line.strip_prefix("### Turn ").and_then(|rest| rest.split_once(": "));
        let class = match line.chars().next() {
            // Sender, recipient and date belong to the sending, and are no part of the brief.
            _ if number == 2 => "fixed",
            Some('#') if line.trim_start_matches('#').starts_with(' ') => "heading",
            _ => "",
        };
        Self { number, html, class, turn: heading.and_then(|(turn, _)| turn.parse().ok()) }
    }
}

impl Mark {
    fn class(self) -> &'static str {
        match self {
            Self::Secret => "secret",
            Self::Echo => "echo",
            Self::Allowed | Self::Private => "private",
            Self::Hidden => "unseen",
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Secret => "Secrets",
            Self::Allowed => "Allowed as false alarms",
            Self::Echo => "May repeat what was taken out",
            Self::Private => "Private paths and hosts",
            Self::Hidden => "Invisible characters",
        }
    }
}

/// Every mark in the text, in order. Those that overlap become one, of the gravest sort.
fn marks(preview: &Preview) -> Vec<(Range<usize>, Mark)> {
    let hidden = preview.text.match_indices(text::is_hidden).map(|(at, c)| at..at + c.len());
    let mut marks = Vec::from_iter(hidden.map(|at| (at, Mark::Hidden)));
    for (findings, mark) in [(&preview.findings, Mark::Secret), (&preview.allowed, Mark::Allowed)] {
        marks.extend(Drafts::ranges_of(preview, findings).into_iter().map(|at| (at, mark)));
    }
    marks.extend(Drafts::private_ranges(preview).into_iter().map(|at| (at, Mark::Private)));
    marks.sort_by_key(|(at, _)| at.start);
    marks.dedup_by(|(next, sort), (kept, gravest)| {
        let overlaps = next.start < kept.end;
        if overlaps {
            (kept.end, *gravest) = (kept.end.max(next.end), (*gravest).min(*sort));
        }
        overlaps
    });
    marks
}

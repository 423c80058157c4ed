//! A draft's exact text, line by line, with what a person should look at before approving it.

use std::{collections::HashSet, fmt::Write, ops::Range};

use askama::Template;
use hnode_core::{
    handoffs::{Drafts, Preview},
    text,
};
use hnode_protocol::brief::Brief;

use super::LISTED;
use crate::web::{
    pager::{Cuts, Pager},
    prose::escape,
    wording::exact,
};

const LINES: usize = 500;

/// One page of them.
#[derive(Template)]
#[template(path = "draft/lines.html")]
pub(super) struct Lines {
    lines: Vec<Line>,
    pub pager: Pager,
}

struct Line {
    number: usize,
    html: String,
    /// For the editor, if the HTML does not have it character for character.
    exact: Option<String>,
    class: &'static str,
    is_editable: bool,
    /// The turn that this line is the heading of.
    turn: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Mark {
    Secret,
    Allowed,
    Echo,
    Private,
    Hidden,
}

/// The lines, on any page, that have one sort of mark.
pub(super) struct Flag {
    pub mark: Mark,
    /// The first few: each one's number and link.
    pub lines: Vec<(usize, String)>,
    pub more: usize,
}

impl Lines {
    pub fn of(preview: &Preview, page: Option<usize>) -> (Self, Vec<Flag>) {
        let (source, marks) = (preview.text.as_str(), marks(preview));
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
        // A result's note has no line of sender and recipient, and no headings of ours.
        let editable = preview.result_of.is_none().then(|| Brief::editable_lines(source));
        let lines = pager.range.clone().map(|index| {
            let is_editable = editable.as_ref().is_none_or(|it| it.get(index) == Some(&true));
            let line = Line::of(index + 1, source, &spans[index], &marks, is_editable);
            if echoes.contains(&line.number) {
                Line { class: Mark::Echo.class(), ..line }
            } else {
                line
            }
        });
        (Self { lines: lines.collect(), pager }, flags)
    }
}

impl Line {
    fn of(
        number: usize,
        source: &str,
        span: &Range<usize>,
        marks: &[(Range<usize>, Mark)],
        is_editable: bool,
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
        let is_heading = line.starts_with('#') && (number == 1 || !is_editable);
        let class = if is_heading {
            "heading"
        } else if is_editable {
            ""
        } else {
            "fixed"
        };
        let turn = heading.filter(|_| !is_editable).and_then(|(turn, _)| turn.parse().ok());
        Self {
            number,
            html,
            exact: text::has_hidden(line).then(|| exact(line)),
            class,
            is_editable,
            turn,
        }
    }
}

impl Mark {
    pub fn class(self) -> &'static str {
        match self {
            Self::Secret => "secret",
            Self::Echo => "echo",
            Self::Allowed | Self::Private => "private",
            Self::Hidden => "unseen",
        }
    }

    pub fn name(self) -> &'static str {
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

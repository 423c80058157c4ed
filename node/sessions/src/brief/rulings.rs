//! The user's rulings without a model: the sentences that state one, word for word.

use std::cmp::Reverse;
use std::ops::Range;

use hnode_protocol::brief::{Brief, Point};

use super::own::{self, MAX_SENTENCE_BYTES};
use super::quote::{self, Clean};
use super::wording::{Kind, classify, continues, plain};
use crate::transcript::Turn;

/// What a turn's wishes may take on the page.
const WISH_BYTES: usize = 320;
/// With these the user takes back what they said last.
const REVERSALS: [&str; 8] = [
    "change in plan",
    "change of plan",
    "scratch that",
    "never mind",
    "revert",
    "undo ",
    "put it back",
    "on second thought",
];

pub(super) struct Ruling {
    pub kind: Kind,
    pub point: Point,
    /// How clearly its words point to it. With 0, nothing but that the user said it does.
    pub weight: usize,
}

/// What the user ruled in `turns`, oldest first. Of a long session only the first turns and the
/// newest are read: the page has room for no more.
pub(super) fn from_turns(turns: &[Turn], clean: Clean<'_>) -> Vec<Ruling> {
    const FIRST: usize = 20;
    const NEWEST: usize = 300;
    let mut found = Vec::new();
    let read = turns.iter().enumerate().filter(|(at, _)| *at < FIRST || at + NEWEST >= turns.len());
    for (at, turn) in read {
        let number = at as u32 + 1;
        let (prompt, question) = (clean.typed(&turn.prompt), clean.said(&turn.question));
        if !question.is_empty() {
            let text = format!("{} → {}", question, prompt.replace('\n', "; "));
            // An answer about what happened settles nothing.
            let asks_facts =
                ["what is", "what did", "where did", "do you have", "did ", "what scenario"];
            let question = plain(&question);
            let settles =
                !asks_facts.iter().any(|it| question.starts_with(it)) && !prompt.contains('?');
            // Nor does one about how to wait for a command.
            if !question.contains("background") || !plain(&text).contains("wait") {
                let kind = if settles { Kind::Decided } else { Kind::Wish };
                add(&mut found, kind, 1, &text, Some(number));
            }
            continue;
        }
        let opening = plain(&prompt[..prompt.floor_char_boundary(80)]);
        if REVERSALS.iter().any(|it| opening.contains(it)) {
            found.retain(|it: &Ruling| it.point.turns != [number - 1] || it.kind == Kind::Rule);
        }
        // People copy a line of the agent's to reply to it.
        let quoted = at.checked_sub(1).map_or("", |before| turns[before].last_word());
        let before = found.len();
        for line in
            own::lines(&prompt).iter().filter(|it| it.text.len() < 30 || !quoted.contains(it.text))
        {
            read_line(&mut found, line, Some(number));
        }
        let (wishes, others): (Vec<_>, _) =
            found.drain(before..).partition(|it| it.kind == Kind::Wish);
        let whole = Some(prompt.as_str()).filter(|it| it.len() <= WISH_BYTES && others.is_empty());
        found.extend(others.into_iter().chain(as_one(wishes, whole)));
    }
    found
}

/// A turn's `wishes` as one: the `whole` message if it is short, or else its clearest sentences.
fn as_one(wishes: Vec<Ruling>, whole: Option<&str>) -> Option<Ruling> {
    let weight = wishes.iter().map(|it| it.weight).max()?;
    let mut ranked: Vec<_> = wishes.iter().enumerate().collect();
    ranked.sort_by_key(|(_, it)| Reverse(it.weight));
    let mut used = 0;
    ranked.retain(|(_, it)| {
        let fits = used == 0 || (it.weight > 0 && used + it.point.text.len() <= WISH_BYTES);
        used += if fits { it.point.text.len() } else { 0 };
        fits
    });
    ranked.sort_by_key(|(at, _)| *at);
    let sentences: Vec<_> = ranked.iter().map(|(_, it)| it.point.text.as_str()).collect();
    let text = whole.map_or_else(|| sentences.join(" […] "), |it| quote::line(it, WISH_BYTES));
    Some(Ruling { kind: Kind::Wish, weight, point: Point { text, ..wishes[0].point.clone() } })
}

/// Fills the three lists from free notes, unless the notes have such sections of their own.
pub(super) fn from_prose(brief: &mut Brief) {
    let prose = &brief.prose;
    if [&brief.decided, &brief.rejected, &brief.open_questions]
        .iter()
        .all(|points| points.is_empty())
        && [&prose.decided, &prose.rejected, &prose.open_questions]
            .iter()
            .all(|text| text.is_empty())
    {
        let mut found = Vec::new();
        let unfenced =
            [&prose.task, &prose.stands].into_iter().flat_map(|text| text.split("```").step_by(2));
        for text in
            unfenced.flat_map(str::lines).map(|line| line.trim_start_matches(['-', '*', '•', ' ']))
        {
            if !text.starts_with(['#', '>', '|']) {
                read_line(&mut found, &own::Line { text, in_document: false }, None);
                questions(text).for_each(|question| add(&mut found, Kind::Open, 1, question, None));
            }
        }
        [brief.open_questions, brief.rejected, brief.decided] =
            [Kind::Open, Kind::Rejected, Kind::Decided].map(|kind| best(&found, kind, 80));
    }
}

/// At most `count` rulings of one kind, oldest first. The newest are kept, and of wishes the clearest.
pub(super) fn best(rulings: &[Ruling], kind: Kind, count: usize) -> Vec<Point> {
    let mut found: Vec<_> = rulings.iter().filter(|it| it.kind == kind).enumerate().collect();
    found.sort_by_key(|(at, it)| (if kind == Kind::Wish { it.weight.min(4) } else { 0 }, *at));
    // Plain remarks only fill up a short list.
    let count = count.min(found.iter().filter(|(_, it)| it.weight > 0).count().max(8));
    let mut kept = found.split_off(found.len().saturating_sub(count));
    kept.sort_by_key(|(at, _)| *at);
    kept.into_iter().map(|(_, it)| it.point.clone()).collect()
}

/// The sentences of `line` that ask something.
pub(super) fn questions(line: &str) -> impl Iterator<Item = &str> {
    let all = own::sentences(line).map(|range| line[range].trim_matches(['*', '_']));
    all.filter(|it| it.ends_with(['?', '？']) && it.len() <= MAX_SENTENCE_BYTES)
}

fn read_line(found: &mut Vec<Ruling>, line: &own::Line<'_>, turn: Option<u32>) {
    let mut run: Option<((Kind, usize), Range<usize>)> = None;
    for range in own::sentences(line.text).filter(|range| range.len() <= MAX_SENTENCE_BYTES) {
        let sentence = plain(&line.text[range.clone()]);
        let meaning = classify(&sentence, line.in_document);
        if let Some(((ongoing, 1..), span)) = &mut run
            && range.end - span.start <= MAX_SENTENCE_BYTES
            && continues(&sentence, meaning.map(|it| it.0), *ongoing)
        {
            span.end = range.end;
        } else if let Some(((kind, weight), span)) =
            std::mem::replace(&mut run, meaning.map(|it| (it, range)))
        {
            add(found, kind, weight, &line.text[span], turn);
        }
    }
    if let Some(((kind, weight), span)) = run {
        add(found, kind, weight, &line.text[span], turn);
    }
}

fn add(found: &mut Vec<Ruling>, kind: Kind, weight: usize, text: &str, turn: Option<u32>) {
    // Among the latest only, so that the work does not grow with the square of the text.
    match found.iter_mut().rev().take(500).find(|it| it.point.text == text) {
        Some(same) if same.point.turns.last() == turn.as_ref() => {}
        Some(same) => same.point.turns.extend(turn),
        None => {
            let point = Point { text: text.into(), turns: Vec::from_iter(turn), inferred: false };
            found.push(Ruling { kind, point, weight });
        }
    }
}

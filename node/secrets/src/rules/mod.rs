//! The rules, and the one search that starts them all.
//!
//! A rule has marks: literals, one of which stands in or near every secret that it knows. A rule
//! costs nothing, not even the compiling of its pattern, until the search meets one of its marks.

mod forms;
mod key_block;
mod label;
mod look;
mod nearby;
mod pattern;
mod phrase;
mod search;
mod shapes;
mod table;
#[cfg(test)]
mod tests;
mod tokens;
mod value;
mod vocabulary;

use std::sync::LazyLock;

use self::{forms::Form, search::Search, tokens::Token};
pub(crate) use self::{
    label::only_describes,
    look::{is_path, is_placeholder},
    phrase::unfinished as unfinished_phrase,
    vocabulary::{listed, words},
};
use crate::{Hit, run_end};

/// What to try where the search finds a mark.
#[derive(Clone, Copy)]
enum Rule {
    Token(&'static Token),
    Form(&'static Form),
    Label,
    Jwt,
    KeyBlock,
    Url,
}

static SEARCH: LazyLock<Search<Rule>> = LazyLock::new(|| {
    let marked = |marks: &'static [&str], rule| marks.iter().map(move |mark| (*mark, rule));
    let tokens = tokens::TOKENS.iter().flat_map(|token| marked(token.marks, Rule::Token(token)));
    let forms = forms::MARKED.iter().flat_map(|form| marked(form.marks, Rule::Form(form)));
    let marks = (tokens.chain(forms))
        .chain(label::marks().map(|mark| (mark, Rule::Label)))
        .chain(marked(&key_block::MARKS, Rule::KeyBlock))
        .chain([("eyJ", Rule::Jwt), ("://", Rule::Url)]);
    Search::new(marks)
});

pub(super) fn find(bytes: &[u8]) -> Vec<Hit<'static>> {
    let mut hits: Vec<_> =
        memchr::memchr_iter(b'-', bytes).filter_map(|at| shapes::invite(bytes, at)).collect();
    // How far each mark's rule has read. Reading nothing twice keeps the scan linear.
    let mut read = vec![0; SEARCH.len()];
    SEARCH.each(bytes, |index, rule, mark| {
        let read = &mut read[index];
        if mark.start < *read {
            return;
        }
        let known = hits.len();
        match rule {
            Rule::Token(token) => *read = token.find(bytes, mark, &mut hits),
            Rule::Form(form) => hits.extend(form.at_mark(bytes, mark)),
            Rule::Label => *read = forms::at_label(bytes, mark, &mut hits),
            Rule::Jwt => hits.extend(shapes::jwt(bytes, mark.start)),
            Rule::KeyBlock => hits.extend(key_block::find(bytes, mark.start)),
            Rule::Url => hits.extend(shapes::url(bytes, mark.start)),
        }
        *read = hits[known..].iter().map(|hit| hit.range.end).fold(*read, usize::max);
    });
    hits.extend(phrase::find(bytes));
    nearby::find(bytes, &mut hits);
    hits
}

/// The first place that `find` gives in what follows a word that may announce a secret.
pub(super) fn after_marks(bytes: &[u8], find: fn(&[u8]) -> Option<usize>) -> Option<usize> {
    let mut places = Vec::new();
    SEARCH.each(bytes, |_, rule, mark| {
        if !matches!(rule, Rule::Token(_)) {
            places.extend(find(&bytes[mark.end..]).map(|at| mark.end + at));
        }
    });
    places.into_iter().min()
}

/// Whether another rule's name for the same bytes says more than this one.
pub(super) fn is_vague(rule: &str) -> bool {
    [value::PASSWORD, value::LABELLED].contains(&rule)
}

fn is_token_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_')
}

/// Where the run of bytes that ends at `to` and passes `test` starts, at most `reach` bytes back.
fn run_start(bytes: &[u8], to: usize, reach: usize, test: impl Fn(u8) -> bool) -> usize {
    to - bytes[..to].iter().rev().take(reach).take_while(|byte| test(**byte)).count()
}

/// The bytes up to `reach` past `at`.
fn within(bytes: &[u8], at: usize, reach: usize) -> &[u8] {
    &bytes[..bytes.len().min(at + reach)]
}

/// Whether a word starts here: "task-" holds no `sk-`. A colour code's `m` is no letter.
fn starts_word(bytes: &[u8], at: usize) -> bool {
    match &bytes[..at] {
        [code @ .., b'm'] => {
            let digits = run_start(code, code.len(), 32, |b| b.is_ascii_digit() || b == b';');
            code[..digits].ends_with(b"\x1b[")
        }
        before => !before.last().is_some_and(u8::is_ascii_alphanumeric),
    }
}

//! The secret check, which all that leaves the machine passes.
//!
//! The rules are plain byte matchers started from one multi-pattern search, so there is nothing to
//! compile and a short command pays almost nothing for them.

#![forbid(unsafe_code)]

mod environment;
mod error;
mod file;
mod layers;
mod private;
mod rules;
#[cfg(test)]
mod tests;

use std::ops::Range;

use hnode_protocol::brief::Brief;

pub use self::{
    error::{Error, refuse, summary},
    file::FileReport,
    private::{Private, private},
};

/// What takes a secret's place.
const REDACTED: &str = "[redacted]";

/// Finds secrets: by their shape, by their label, and by their being in the environment.
#[derive(Default)]
pub struct Scanner {
    known: Vec<environment::Known>,
    known_only: bool,
}

/// Where a secret is. It never holds the secret.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Finding {
    /// What was found, such as "a GitHub token".
    pub rule: String,
    /// The text or file that holds it, such as "turn 3".
    pub place: String,
    /// The line that it starts on, counted from 1.
    pub line: usize,
    /// Its bytes in that text or file.
    pub range: Range<usize>,
}

/// A match in some bytes.
struct Hit<'a> {
    rule: &'a str,
    range: Range<usize>,
}

impl Scanner {
    /// A check that also knows the secrets in this process's environment.
    pub fn from_env() -> Scanner {
        let text = |os: std::ffi::OsString| os.into_string().ok();
        Scanner::with(std::env::vars_os().filter_map(|(name, value)| text(name).zip(text(value))))
    }

    fn with(variables: impl IntoIterator<Item = (String, String)>) -> Scanner {
        let known = variables.into_iter().filter_map(environment::Known::new).collect();
        Scanner { known, known_only: false }
    }

    /// The check for bytes that have passed it before, in which only the environment can differ.
    pub fn again(self) -> Scanner {
        Scanner { known_only: true, ..self }
    }

    /// The secrets in a text, in order and not overlapping.
    pub fn scan(&self, place: &str, text: &str) -> Vec<Finding> {
        let mut lines = Lines::default();
        let found = |hit| lines.finding(place, text.as_bytes(), hit);
        self.hits_in(text).into_iter().map(found).collect()
    }

    /// Refuses a text that holds a secret.
    pub fn check(&self, place: &str, text: &str) -> Result<(), Error> {
        refuse(self.scan(place, text))
    }

    /// The text with each secret replaced.
    pub fn redact(&self, text: &str) -> String {
        let mut text = text.to_owned();
        self.redact_in_place(&mut text);
        text
    }

    /// The secrets in every field of a brief.
    pub fn scan_brief(&self, brief: &Brief) -> Vec<Finding> {
        brief.texts().iter().flat_map(|(place, text)| self.scan(place, text)).collect()
    }

    /// Replaces the secrets in every field of a brief, and counts them.
    pub fn redact_brief(&self, brief: &mut Brief) -> usize {
        brief.texts_mut().into_iter().map(|(_, text)| self.redact_in_place(text)).sum()
    }

    fn redact_in_place(&self, text: &mut String) -> usize {
        let hits = self.hits_in(text);
        if !hits.is_empty() {
            let (mut clean, mut copied) = (String::with_capacity(text.len()), 0);
            for hit in &hits {
                clean.extend([&text[copied..hit.range.start], REDACTED]);
                copied = hit.range.end;
            }
            *text = clean + &text[copied..];
        }
        hits.len()
    }

    /// [`Scanner::hits`], widened to whole characters.
    fn hits_in(&self, text: &str) -> Vec<Hit<'_>> {
        let mut hits = self.hits(text.as_bytes());
        for Hit { range, .. } in &mut hits {
            *range = text.floor_char_boundary(range.start)..text.ceil_char_boundary(range.end);
        }
        merged(hits)
    }

    fn hits(&self, bytes: &[u8]) -> Vec<Hit<'_>> {
        if self.known_only && self.known.is_empty() {
            return Vec::new();
        }
        merged(layers::search(bytes, &|bytes| {
            let mut hits = if self.known_only { Vec::new() } else { rules::find(bytes) };
            hits.extend(self.known.iter().flat_map(|known| known.find(bytes)));
            hits
        }))
    }
}

impl std::fmt::Display for Finding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} in {}", self.rule, self.place)?;
        if self.line > 1 { write!(f, ", line {}", self.line) } else { Ok(()) }
    }
}

/// Counts lines up to each of a rising series of hits.
#[derive(Default)]
struct Lines {
    counted_to: usize,
    newlines: usize,
}

impl Lines {
    fn advance(&mut self, bytes: &[u8], to: usize) {
        let passed = bytes.get(self.counted_to..to).unwrap_or_default();
        self.newlines += memchr::memchr_iter(b'\n', passed).count();
        self.counted_to += passed.len();
    }

    fn finding(&mut self, place: &str, bytes: &[u8], hit: Hit) -> Finding {
        self.advance(bytes, hit.range.start);
        let Hit { rule, range } = hit;
        Finding { rule: rule.to_owned(), place: place.to_owned(), line: self.newlines + 1, range }
    }
}

/// Sorts hits and joins those that overlap. A shape names a secret better than its label does.
fn merged(mut hits: Vec<Hit>) -> Vec<Hit> {
    hits.sort_by_key(|hit| hit.range.start);
    hits.dedup_by(|next, kept| {
        let overlaps = next.range.start < kept.range.end;
        if overlaps {
            kept.range.end = kept.range.end.max(next.range.end);
            if rules::is_vague(kept.rule) {
                kept.rule = next.rule;
            }
        }
        overlaps
    });
    hits
}

/// Where the run of bytes that starts at `from` and passes `test` ends.
fn run_end(bytes: &[u8], from: usize, test: impl Fn(u8) -> bool) -> usize {
    from + bytes.iter().skip(from).take_while(|byte| test(**byte)).count()
}

//! The secret check, which all that leaves the machine passes.
//!
//! It knows a secret by the rules, or because it has been told the value: the node's own keys and
//! passwords, and those in the environment and in `.env` files.

#![forbid(unsafe_code)]

mod archive;
mod encoded;
mod error;
mod file;
mod finding;
mod flow;
mod known;
mod layers;
mod parallel;
mod private;
mod rules;
#[cfg(test)]
mod tests;

use std::{collections::BTreeSet, ops::Range};

use hnode_protocol::brief::Brief;

pub use self::{
    error::{Error, refuse, summary},
    file::FileReport,
    finding::Finding,
    flow::Flow,
    parallel::in_parallel,
    private::{Private, private},
};

/// What takes a secret's place.
pub const REDACTED: &str = "[redacted]";

/// Finds secrets: by their shape, by their label, and by their value.
#[derive(Clone, Default)]
pub struct Scanner {
    known: Vec<known::Known>,
    encoded: encoded::Encoded,
    owner: Option<finding::Owner>,
    allowed: BTreeSet<String>,
    known_only: bool,
}

/// A match in some bytes.
struct Hit<'a> {
    rule: &'a str,
    range: Range<usize>,
}

impl Scanner {
    /// The check for bytes that have passed it before, in which only the known values can differ.
    #[must_use]
    pub fn again(self) -> Scanner {
        // An id is made from all that the rules and the values match together.
        if !self.allowed.is_empty() {
            return self;
        }
        Scanner { known_only: true, encoded: encoded::Encoded::default(), ..self }
    }

    /// The check that takes the findings with these `ids` for false alarms, if they can be.
    #[must_use]
    pub fn allowing(self, ids: BTreeSet<String>) -> Scanner {
        Scanner { allowed: ids, ..self }
    }

    /// The secrets in a text, in order and not overlapping.
    pub fn scan(&self, place: &str, text: &str) -> Vec<Finding> {
        let (mut lines, bytes) = (Lines::default(), text.as_bytes());
        let found = |hit: Hit| {
            let line = lines.at(bytes, hit.range.start);
            self.finding(place, line, &bytes[hit.range.clone()], hit)
        };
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

    /// The secrets in every field of a brief, in order.
    pub fn scan_brief(&self, brief: &Brief) -> Vec<Finding> {
        in_parallel(brief.texts(), |(place, text)| self.scan(&place, text)).concat()
    }

    /// Replaces the secrets in every field of a brief, and counts them.
    pub fn redact_brief(&self, brief: &mut Brief) -> usize {
        in_parallel(brief.texts_mut(), |(_, text)| self.redact_in_place(text)).into_iter().sum()
    }

    fn redact_in_place(&self, text: &mut String) -> usize {
        let mut hits = self.hits_in(text);
        hits.retain(|hit| !self.is_allowed(hit.rule, &text.as_bytes()[hit.range.clone()]));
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
        merged(layers::search(bytes, &|bytes| {
            let mut hits = if self.known_only { Vec::new() } else { rules::find(bytes) };
            for hit in hits.iter_mut().filter(|hit| self.is_own_phrase(&bytes[hit.range.clone()])) {
                hit.rule = known::OWN_PHRASE;
            }
            hits.extend(self.known.iter().flat_map(|known| known.find(bytes)));
            hits.extend(self.encoded.find(bytes));
            hits
        }))
    }
}

/// Counts lines up to each of a rising series of places.
#[derive(Default)]
struct Lines {
    counted_to: usize,
    newlines: usize,
}

impl Lines {
    /// The line, counted from 1, that `to` is on.
    fn at(&mut self, bytes: &[u8], to: usize) -> usize {
        let passed = bytes.get(self.counted_to..to).unwrap_or_default();
        self.newlines += memchr::memchr_iter(b'\n', passed).count();
        self.counted_to += passed.len();
        self.newlines + 1
    }
}

/// Sorts hits and joins those that overlap, under the name that says most. Whatever touches one of
/// the node's own secrets is that secret, so it cannot be allowed under another name.
fn merged(mut hits: Vec<Hit>) -> Vec<Hit> {
    hits.sort_by_key(|hit| hit.range.start);
    hits.dedup_by(|next, kept| {
        let overlaps = next.range.start < kept.range.end;
        if overlaps {
            kept.range.end = kept.range.end.max(next.range.end);
            if rules::is_vague(kept.rule) || known::is_own(next.rule) {
                kept.rule = next.rule;
            }
        }
        overlaps
    });
    hits
}

/// The first place from which the rest of `bytes` is the start of `whole`.
fn begun(whole: &[u8], bytes: &[u8]) -> Option<usize> {
    (bytes.len().saturating_sub(whole.len())..bytes.len())
        .find(|at| whole.starts_with(&bytes[*at..]))
}

/// Skips binary data: no run of `least` bytes from 9, the tab, to 127 starts between `from` and the
/// result. Such a run, of four or more, would hold one of the groups of four that this looks at.
fn past_binary(bytes: &[u8], mut from: usize, least: usize) -> usize {
    const HIGH_BITS: u32 = 0x8080_8080;
    while let Some(four) = bytes.get(from + least - 4..).and_then(<[u8]>::first_chunk) {
        let four = u32::from_le_bytes(*four);
        // Each byte is below 128, and is not once 119 is added.
        if !four & four.wrapping_add(0x7777_7777) & HIGH_BITS == HIGH_BITS {
            break;
        }
        from += least - 3;
    }
    from
}

/// Where the run of bytes that starts at `from` and passes `test` ends.
fn run_end(bytes: &[u8], from: usize, test: impl Fn(u8) -> bool) -> usize {
    from + bytes.iter().skip(from).take_while(|byte| test(**byte)).count()
}

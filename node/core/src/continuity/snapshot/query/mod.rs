//! Searching a whole session in one pass, keeping only the best few passages.

mod calls;

use std::{cmp::Reverse, ops::Range};

use aho_corasick::AhoCorasick;
use hnode_protocol::{Who, brief::Brief, words};
use hnode_secrets::Scanner;
use hnode_sessions::{Event, Sink, terms};
use serde::Serialize;

pub use self::calls::HitCall;
use super::OWN_SESSION;
use crate::{
    error::{Result, SnapshotError},
    text,
};

/// Of a session or a brief, and as many again of a work log.
const MAX_HITS: usize = 5;
/// Spare hits, for when a rewind takes the best ones back.
const KEPT_HITS: usize = 10 * MAX_HITS;
/// The span within which a query's words must meet.
const WINDOW_BYTES: usize = 400;
/// What a passage shows on each side of that span.
const MARGIN_BYTES: usize = 120;
const MAX_QUERY_BYTES: usize = WINDOW_BYTES;
/// More would match everything. A set of terms is a `u64`.
const MAX_TERMS: usize = 64;
/// Words that make a question. Tools seldom print them, so in a work log they would pass for rare.
const ASKING: &str = "about all any been can could does ever had has have its many much our should \
                      their there they where whether who will would";

words! {
    /// Where a passage is from. At an equal score a later one beats an earlier, so what a person said
    /// beats what a tool printed.
    HitSource {
        /// What a tool printed.
        Output = "output",
        /// What a tool was asked to do.
        Command = "command",
        /// A section of the brief.
        Brief = "brief",
        /// The client's summary of earlier turns.
        Summary = "summary",
        /// A reply.
        Agent = "agent",
        /// A typed message.
        User = "user",
    }
}

/// A passage of a session.
#[derive(Clone, Debug, Serialize)]
pub struct Hit {
    /// Counted from 1, as in the brief; 0 for text that belongs to no turn.
    pub turn: usize,
    pub source: HitSource,
    /// At most 700 bytes, with secrets redacted.
    pub text: String,
    /// In a work log, the call that it is from.
    #[serde(flatten)]
    pub call: Option<HitCall>,
}

/// What a search found.
#[derive(Debug)]
pub struct Found {
    /// Best first.
    pub hits: Vec<Hit>,
    /// Whose text they are, if it came from another node.
    pub from: Option<Who>,
}

impl Found {
    /// The hits as text that is marked as data. Hooks go by that mark to tell whether a session has
    /// read another node's words.
    pub fn fenced(&self) -> String {
        let passage = |Hit { turn, source, text, call }: &Hit| {
            let turn = if *turn == 0 { String::new() } else { format!("turn {turn}, ") };
            match call {
                None => format!("[{turn}{source}] {text}"),
                Some(HitCall { tool, command, outcome }) if text.is_empty() => {
                    format!("[{turn}{tool}, {outcome}] {command}")
                }
                Some(HitCall { tool, command, outcome }) => {
                    format!("[{turn}{tool}, {outcome}] {command}\n[its {source}] {text}")
                }
            }
        };
        let passages: Vec<_> = self.hits.iter().map(passage).collect();
        if passages.is_empty() {
            return "No passage matches.".into();
        }
        let sender = self.from.as_ref().map(|from| format!("{from}{}", text::unverified(from)));
        text::fence(sender.as_deref().unwrap_or(OWN_SESSION), &passages.join("\n\n"))
    }
}

/// A search under way.
pub(crate) struct Search {
    finder: AhoCorasick,
    /// For each pattern, the number of the term that it spells.
    terms: Vec<usize>,
    /// Each term, and what it adds to a score.
    weights: Vec<(String, u32)>,
    phrase: String,
    secrets: Scanner,
    turn: usize,
    /// Best first, each with its score.
    best: Vec<(u32, Hit)>,
    /// The same of a work log.
    calls: Vec<(u32, Hit)>,
}

impl Search {
    pub fn new(query: &str, secrets: Scanner) -> Result<Self> {
        let bad = || SnapshotError::BadQuery { limit: MAX_QUERY_BYTES };
        let phrase = query.trim().to_lowercase();
        if phrase.is_empty() || phrase.len() > MAX_QUERY_BYTES {
            return Err(bad().into());
        }
        let mut terms = terms::of(&phrase);
        terms.retain(|term| !ASKING.split(' ').any(|word| word == term));
        if terms.is_empty() {
            terms.insert(phrase.clone());
        }
        // The finder ignores case only in ASCII.
        let spellings = terms.iter().take(MAX_TERMS).enumerate().flat_map(|(number, term)| {
            let (first, rest) = term.split_at(term.ceil_char_boundary(1));
            let others =
                (!term.is_ascii()).then(|| [term.to_uppercase(), first.to_uppercase() + rest]);
            others
                .into_iter()
                .flatten()
                .chain([term.clone()])
                .map(move |spelling| (spelling, number))
        });
        let weights = terms.iter().take(MAX_TERMS).map(|term| (term.clone(), 2)).collect();
        let (patterns, terms): (Vec<_>, Vec<_>) = spellings.unzip();
        let finder = AhoCorasick::builder().ascii_case_insensitive(true).build(patterns);
        let finder = finder.map_err(|_| bad())?;
        Ok(Self {
            finder,
            terms,
            weights,
            phrase,
            secrets,
            turn: 0,
            best: Vec::new(),
            calls: Vec::new(),
        })
    }

    /// Searches a brief, for when its session is not on this machine.
    pub fn read_brief(&mut self, brief: &Brief) {
        for (source, texts) in
            [(HitSource::User, &brief.user_messages), (HitSource::Agent, &brief.replies)]
        {
            (1..).zip(texts).for_each(|(turn, text)| self.offer(turn, source, text));
        }
        let mut rest = Brief {
            user_messages: Vec::new(),
            replies: Vec::new(),
            first_prompt: String::new(),
            ..brief.clone()
        };
        for points in [&mut rest.decided, &mut rest.rejected, &mut rest.open_questions] {
            points.retain(|point| point.turns.is_empty());
        }
        rest.texts().into_iter().for_each(|(_, text)| self.offer(0, HitSource::Brief, text));
    }

    /// Considers one text.
    pub fn offer(&mut self, turn: usize, source: HitSource, text: &str) {
        let worst = self.best.get(KEPT_HITS - 1).map(|(score, hit)| (*score, hit.source));
        if self.passage(text, 0).is_none_or(|(score, _)| Some((score, source)) <= worst) {
            return;
        }
        // Before it is cut, since a piece of a secret cannot be recognised.
        let Some((score, text)) = self.passage(&self.secrets.redact(text), 0) else { return };
        if self.best.iter().all(|(_, hit)| !hit.text.contains(&text)) {
            self.best.push((score, Hit { turn, source, text, call: None }));
            self.best.sort_by_key(|(score, hit)| Reverse((*score, hit.source, hit.turn)));
            self.best.truncate(KEPT_HITS);
        }
    }

    /// The best passages, best first. Those far weaker than the best are noise.
    pub fn finish(self) -> Vec<Hit> {
        let mut all: Vec<_> = self.best.into_iter().take(MAX_HITS).chain(self.calls).collect();
        all.sort_by_key(|(score, _)| Reverse(*score));
        let top = all.first().map_or(0, |(score, _)| *score);
        all.into_iter().filter(|(score, _)| 2 * score >= top).map(|(_, hit)| hit).collect()
    }

    /// Each term's number and place, wherever it starts a word of `text`.
    fn matches(&self, text: &str) -> impl Iterator<Item = (usize, Range<usize>)> {
        let bytes = text.as_bytes();
        let inside_word = |at: usize| {
            at > 0 && bytes[at - 1].is_ascii_alphanumeric() && bytes[at].is_ascii_lowercase()
        };
        let found =
            self.finder.find_overlapping_iter(text).filter(move |it| !inside_word(it.start()));
        found.map(|found| (self.terms[found.pattern().as_usize()], found.range()))
    }

    /// The stretch of `text` that holds the most terms besides the `known` ones, and its score.
    fn passage(&self, text: &str, known: u64) -> Option<(u32, String)> {
        let mut last_seen = vec![None; self.weights.len()];
        let mut best = None::<(u32, usize, usize)>;
        for (term, found) in self.matches(text).filter(|(term, _)| known >> term & 1 == 0) {
            last_seen[term] = Some(found.start);
            let (mut score, mut first) = (0, found.start);
            for (seen, (_, weight)) in last_seen.iter().zip(&self.weights) {
                if let Some(start) = seen.filter(|start| found.end - start <= WINDOW_BYTES) {
                    (score, first) = (score + weight, first.min(start));
                }
            }
            if best.is_none_or(|(most, ..)| score > most) {
                best = Some((score, first, found.end));
            }
        }
        let (score, start, end) = best?;
        let start = start.saturating_sub(MARGIN_BYTES);
        let passage = stretch(text, start..(end + MARGIN_BYTES).max(start + WINDOW_BYTES));
        Some((score + u32::from(passage.to_lowercase().contains(&self.phrase)), passage))
    }
}

/// The whole characters of `text` within `bytes`, with a mark where more comes before or after.
fn stretch(text: &str, bytes: Range<usize>) -> String {
    let (start, end) = (text.ceil_char_boundary(bytes.start), text.floor_char_boundary(bytes.end));
    let mark = |cut| if cut { "…" } else { "" };
    [mark(start > 0), text[start..end].trim(), mark(end < text.len())].concat()
}

impl Sink for Search {
    fn push(&mut self, event: Event) {
        let (source, text) = match event {
            Event::Prompt(text) => {
                self.turn += 1;
                (HitSource::User, text)
            }
            Event::Reply(text) => (HitSource::Agent, text),
            Event::Summary(text) => (HitSource::Summary, text),
            Event::Command(text) => (HitSource::Command, text),
            Event::Called(call) => (HitSource::Output, call.output),
            Event::Rewind { keep } => {
                self.turn = self.turn.min(keep);
                return self.best.retain(|(_, hit)| hit.turn <= keep);
            }
            _ => return,
        };
        self.offer(self.turn, source, &text);
    }

    fn wants_output(&self) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Error;

    #[test]
    fn a_query_of_the_limit_is_found_and_one_byte_more_is_refused() {
        let word = "x".repeat(MAX_QUERY_BYTES);
        let mut search = Search::new(&word, Scanner::default()).unwrap();
        search.offer(1, HitSource::User, &word);
        assert_eq!(search.finish()[0].text, word);
        let refused = Search::new(&(word + "x"), Scanner::default());
        assert!(matches!(refused, Err(Error::Snapshot(SnapshotError::BadQuery { .. }))));
    }
}

//! Taking a turn out of a draft, with all that came from it, and finding what may still repeat it.
//!
//! Both go by a copy of the text as it was drafted, since the text itself can be edited anywhere.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap},
    fs, mem,
    path::PathBuf,
};

use hnode_protocol::brief::Brief;
use hnode_sessions::terms;
use serde::Serialize;

use super::{Drafts, rows::Draft};
use crate::{
    error::{At, Result},
    os::files,
    text,
};

/// A word that more lines have is the work's own vocabulary, and points to no one turn.
const MAX_LINES_A_WORD: usize = 12;
/// The words that are named for one line.
const NAMED_WORDS: usize = 4;
/// The words that are named of those in more lines.
const SPREAD_WORDS: usize = 12;
/// The turns among which a reworded message's own is looked for.
const MAX_GUESSES: usize = 50;

/// A line of a draft that has words which came into the session with text that was taken out.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Echo {
    /// Its number in the draft's text, counted from 1.
    pub line: usize,
    /// The rarest of those words.
    pub words: Vec<String>,
    /// Its start.
    pub text: String,
}

impl Drafts {
    /// Keeps the draft's text as it is now, unless an earlier one is kept.
    pub(super) fn keep_as_drafted(&self, draft: &Draft) -> Result<()> {
        let path = self.drafted_path(draft);
        if path.exists() { Ok(()) } else { files::copy(&self.text_path(draft), &path) }
    }

    pub(super) fn drafted_path(&self, draft: &Draft) -> PathBuf {
        self.folder(draft).join(".drafted")
    }

    /// The brief as it was drafted, if that is kept and its text is not `saved`.
    pub(super) fn as_drafted(&self, draft: &Draft, saved: &str) -> Result<Option<Brief>> {
        let path = self.drafted_path(draft);
        // A result's note has no turns to strike.
        let is_kept = draft.result_of.is_none() && path.exists();
        let kept = is_kept.then(|| fs::read_to_string(&path).at(&path)).transpose()?;
        Ok(kept.filter(|kept| kept != saved).map(|kept| Brief::from_text(&kept)).transpose()?)
    }

    /// Strikes each turn whose message was deleted in an editor, and says whether that changed
    /// `brief`. Whoever deletes the whole excerpt means to send the page alone.
    pub(super) fn follow_deletions(
        &self,
        draft: &Draft,
        brief: &mut Brief,
        drafted: &Brief,
    ) -> bool {
        let before = brief.clone();
        if brief.turns() > 0 {
            restore_numbers(brief, drafted);
            self.strike_gone(draft, brief, drafted);
        }
        *brief != before
    }

    /// Takes out all that came from the turns whose message `drafted` has and `brief` has not.
    pub(super) fn strike_gone(&self, draft: &Draft, brief: &mut Brief, drafted: &Brief) {
        let (struck, mut replies) = (struck(brief, drafted), mem::take(&mut brief.replies));
        struck.iter().for_each(|turn| brief.strike(*turn as u32));
        for points in [&mut brief.decided, &mut brief.rejected, &mut brief.open_questions] {
            points
                .retain(|point| !point.turns.iter().any(|turn| struck.contains(&(*turn as usize))));
        }
        // A reply that the person has reworded is theirs.
        for at in struck.iter().map(|turn| turn - 1) {
            let is_as_drafted = replies.get(at) == drafted.replies.get(at);
            replies.get_mut(at).filter(|_| is_as_drafted).into_iter().for_each(String::clear);
        }
        brief.replies = replies;
        self.making(draft).origins.strike(brief, drafted, &struck);
    }

    /// What the person should know of the turns that are gone.
    pub(super) fn strike_warnings(
        &self,
        draft: &Draft,
        brief: &Brief,
        drafted: &Brief,
    ) -> Vec<String> {
        if struck(brief, drafted).is_empty() {
            return Vec::new();
        }
        let is_known = self.making(draft).origins.are_known();
        let warnings = [
            (
                brief.summary.is_empty() && !drafted.summary.is_empty(),
                "the client's summary is left out, since it also tells of a struck turn",
            ),
            (
                !brief.provenance.writer.is_empty(),
                "the model that wrote the sections had read what is struck; read them again",
            ),
            (
                !is_known,
                "this draft does not record which turn its commands, commits and files came from; read them again",
            ),
            (
                !self.parts(draft).is_empty(),
                "striking a turn changes no attachment, no carried code and no other turn's tool calls",
            ),
        ];
        warnings.into_iter().filter(|it| it.0).map(|it| it.1.into()).collect()
    }
}

/// The lines of `text`, which is that of `brief`, that may repeat what was taken out of the turns
/// of `drafted`, the likeliest first; and a warning of the words that too many lines have to list them.
pub(super) fn echoes(text: &str, brief: &Brief, drafted: &Brief) -> (Vec<Echo>, Option<String>) {
    let taken = taken_words(brief, drafted);
    if taken.is_empty() {
        return Default::default();
    }
    // The first line is the title. The second, the other headings and the provenance are ours.
    let is_ours = |number, line: &str| {
        number == 2 || (number > 1 && (line.starts_with('#') || line.starts_with("Provenance: ")))
    };
    let lines = (1..).zip(text.lines()).filter(|(number, line)| !is_ours(*number, line));
    let mut lines: Vec<_> =
        lines.map(|(number, line)| (number, line, &terms::of(line) & &taken)).collect();
    let mut counts = HashMap::<String, usize>::new();
    for word in lines.iter().flat_map(|(.., words)| words) {
        *counts.entry(word.clone()).or_default() += 1;
    }
    lines.retain_mut(|(.., words)| {
        words.retain(|word| counts[word] <= MAX_LINES_A_WORD);
        !words.is_empty()
    });
    let weight =
        |words: &BTreeSet<String>| words.iter().map(|word| 1000 / counts[word]).sum::<usize>();
    lines.sort_by_cached_key(|(.., words)| Reverse(weight(words)));
    let echo = |(line, text, words): (usize, &str, BTreeSet<String>)| {
        let mut words = Vec::from_iter(words);
        words.sort_by_key(|word| counts[word]);
        words.truncate(NAMED_WORDS);
        Echo { line, words, text: text::line(text) }
    };
    let mut spread: Vec<_> =
        counts.iter().filter(|(_, lines)| **lines > MAX_LINES_A_WORD).collect();
    spread.sort_by_key(|(word, lines)| (Reverse(**lines), *word));
    let named = spread.iter().take(SPREAD_WORDS).map(|(word, lines)| format!("{word} ({lines})"));
    let warning = (!spread.is_empty()).then(|| {
        let more = spread.len().saturating_sub(SPREAD_WORDS);
        let named: Vec<_> = named.chain((more > 0).then(|| format!("{more} more"))).collect();
        format!(
            "these words of what was taken out are in too many lines to list: {}",
            named.join(", ")
        )
    });
    (lines.into_iter().map(echo).collect(), warning)
}

/// The words that came into `drafted` with what `brief` no longer has.
fn taken_words(brief: &Brief, drafted: &Brief) -> BTreeSet<String> {
    let changed = |at: &usize| sides(brief, *at) != sides(drafted, *at);
    let Some(last) = (0..drafted.turns()).rfind(changed) else { return BTreeSet::new() };
    // What an earlier turn still says did not come in with this one.
    let (mut standing, mut taken) = (BTreeSet::new(), BTreeSet::new());
    for at in 0..=last {
        standing.extend(turn_words(brief, at));
        if changed(&at) {
            taken.extend(&turn_words(drafted, at) - &standing);
        }
    }
    let named = |brief: &Brief| {
        let files = brief.files.iter().map(|file| &file.path);
        let names = files.chain(brief.commits.iter().map(|commit| &commit.subject));
        names.flat_map(|name| terms::of(name)).collect::<BTreeSet<_>>()
    };
    taken.extend(&(&named(drafted) - &named(brief)) - &standing);
    taken.retain(|word| word.len() > 2);
    taken
}

/// The message and the reply at this index.
fn sides(brief: &Brief, at: usize) -> [&str; 2] {
    [&brief.user_messages, &brief.replies].map(|side| side.get(at).map_or("", String::as_str))
}

fn turn_words(brief: &Brief, at: usize) -> BTreeSet<String> {
    sides(brief, at).into_iter().flat_map(terms::of).collect()
}

fn struck(brief: &Brief, drafted: &Brief) -> BTreeSet<usize> {
    let has = |brief: &Brief, turn: usize| {
        brief.user_messages.get(turn - 1).is_some_and(|message| !message.trim().is_empty())
    };
    (1..=drafted.turns()).filter(|turn| has(drafted, *turn) && !has(brief, *turn)).collect()
}

/// Gives turns their old numbers back if a gap was closed by hand: citations and tool calls go by those.
fn restore_numbers(brief: &mut Brief, drafted: &Brief) {
    let (missing, mut next) = (drafted.turns().saturating_sub(brief.turns()), 0);
    let place = |at: usize| {
        let (ours, mut places) = (sides(brief, at), next..=at + missing);
        let likest = |places: std::ops::RangeInclusive<usize>| {
            let words = turn_words(brief, at);
            let shared = |old: &usize| turn_words(drafted, *old).intersection(&words).count();
            places.take(MAX_GUESSES).min_by_key(|old| Reverse(shared(old)))
        };
        let all = places.clone();
        let old = places.find(|old| ours[0].is_empty() || sides(drafted, *old) == ours);
        let old = old.or_else(|| all.clone().find(|old| sides(drafted, *old)[0] == ours[0]));
        next = old.or_else(|| likest(all)).unwrap_or(next) + 1;
        next - 1
    };
    let places: Vec<_> = (0..brief.turns()).map(place).collect();
    if next == places.len() {
        return;
    }
    for side in [&mut brief.user_messages, &mut brief.replies] {
        let texts = mem::replace(side, vec![String::new(); next]);
        places.iter().zip(texts).for_each(|(place, text)| side[*place] = text);
    }
}

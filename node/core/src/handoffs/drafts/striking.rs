//! Taking a turn out of a draft, with all that came from it, and finding what may still repeat it.
//!
//! Both go by a copy of the text as it was drafted, since the text itself can be edited anywhere.

use std::{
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
        let kept = path.exists().then(|| fs::read_to_string(&path).at(&path)).transpose()?;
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
        let (struck, replies) = (struck(brief, drafted), mem::take(&mut brief.replies));
        struck.iter().for_each(|turn| brief.strike(*turn as u32));
        for points in [&mut brief.decided, &mut brief.rejected, &mut brief.open_questions] {
            points
                .retain(|point| !point.turns.iter().any(|turn| struck.contains(&(*turn as usize))));
        }
        // A reply that was left standing is in plain sight.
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
                "this draft does not record which turn its summary, commands, commits and files came from; read them again",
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
/// of `drafted`. The likeliest comes first.
pub(super) fn echoes(text: &str, brief: &Brief, drafted: &Brief) -> Vec<Echo> {
    let words_in = |brief: &Brief, at: usize| {
        let sides = [&brief.user_messages, &brief.replies].map(|side| side.get(at));
        sides.into_iter().flatten().flat_map(|said| terms::of(said)).collect::<BTreeSet<_>>()
    };
    let same = |at: &usize| {
        let sides = [&brief.user_messages, &brief.replies];
        sides.map(|it| it.get(*at))
            == [&drafted.user_messages, &drafted.replies].map(|it| it.get(*at))
    };
    let Some(last) = (0..drafted.turns()).rfind(|at| !same(at)) else { return Vec::new() };
    // What an earlier turn still says did not come in with this one.
    let (mut standing, mut taken) = (BTreeSet::new(), BTreeSet::new());
    for at in 0..=last {
        standing.extend(words_in(brief, at));
        if !same(&at) {
            taken.extend(words_in(drafted, at).difference(&standing).cloned());
        }
    }
    taken.retain(|word| word.len() > 2);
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
    lines.sort_by_cached_key(|(.., words)| std::cmp::Reverse(weight(words)));
    let echo = |(line, text, words): (usize, &str, BTreeSet<String>)| {
        let mut words = Vec::from_iter(words);
        words.sort_by_key(|word| counts[word]);
        words.truncate(NAMED_WORDS);
        Echo { line, words, text: text::line(text) }
    };
    lines.into_iter().map(echo).collect()
}

fn struck(brief: &Brief, drafted: &Brief) -> BTreeSet<usize> {
    let has = |brief: &Brief, turn: usize| {
        brief.user_messages.get(turn - 1).is_some_and(|message| !message.trim().is_empty())
    };
    (1..=drafted.turns()).filter(|turn| has(drafted, *turn) && !has(brief, *turn)).collect()
}

/// Gives turns their old numbers back if a gap was closed by hand: citations and tool calls go by those.
fn restore_numbers(brief: &mut Brief, drafted: &Brief) {
    let (old, mut next) = (&drafted.user_messages, 0);
    let place = |(at, message): (usize, &String)| {
        let from = next.max(at);
        let moved =
            old.iter().skip(from).position(|it| it == message).filter(|_| !message.is_empty());
        next = from + moved.unwrap_or(0) + 1;
        next - 1
    };
    let places: Vec<_> = brief.user_messages.iter().enumerate().map(place).collect();
    if brief.turns() != places.len() || next == places.len() || next > old.len() {
        return;
    }
    for side in [&mut brief.user_messages, &mut brief.replies] {
        let texts = mem::replace(side, vec![String::new(); next]);
        places.iter().zip(texts).for_each(|(place, text)| side[*place] = text);
    }
}

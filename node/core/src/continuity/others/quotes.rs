//! Finding known texts again in other text, whatever became of their case, spacing and punctuation.

use std::{hash::BuildHasher, ops::Range};

use rustc_hash::{FxBuildHasher, FxHashMap};

/// Lengths are in bytes of words. This is about six English words, which two writers can share by chance.
pub(super) const RUN: usize = 28;
/// They do not share this many by chance.
pub(super) const LONG: usize = 60;
/// A whole title or message of this length is telling.
pub(super) const SHORT: usize = 16;
/// A word counts up to here, so an id is the same word as its short form.
pub(super) const WORD: usize = 12;

/// Texts by their authors, who are numbered by the caller. The first to say something keeps it.
#[derive(Default)]
pub(super) struct Quotes {
    /// From each word on, the words that make a [`RUN`].
    runs: FxHashMap<u64, Option<usize>>,
    /// Whole lines, as far as [`LONG`].
    lines: FxHashMap<u64, Option<usize>>,
}

/// Some of an author's words in a text.
pub(super) struct Quote {
    pub range: Range<usize>,
    pub author: usize,
    pub length: usize,
    /// It is too long, or too complete, to be chance.
    pub is_sure: bool,
}

struct Word {
    range: Range<usize>,
    hash: u64,
}

impl Quotes {
    /// Learns `text`, of whose lines those from the length `telling` on are sure signs. What has no
    /// `author` is never reported.
    pub fn learn(&mut self, author: Option<usize>, text: &str, telling: usize) {
        let all = words(text);
        for start in 0..all.len() {
            if let Some((hash, ..)) = growing(&all[start..]).find(|(_, length, _)| *length >= RUN) {
                self.runs.entry(hash).or_insert(author);
            }
        }
        // Colleagues quote the same code, and a line that ends in a colon is a caption.
        let prose = text.split("```").step_by(2).flat_map(str::lines);
        for line in prose.filter(|line| telling <= SHORT || !line.ends_with(':')) {
            let line = words(line);
            let whole =
                growing(&line).find(|(_, length, count)| *length >= LONG || *count == line.len());
            if let Some((hash, ..)) = whole.filter(|(_, length, _)| *length >= telling) {
                self.lines.entry(hash).or_insert(author);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.runs.values().chain(self.lines.values()).all(Option::is_none)
    }

    /// The authors' words in `text`, in order and not overlapping.
    pub fn find(&self, text: &str) -> Vec<Quote> {
        let (all, mut found) = (words(text), Vec::<(Range<usize>, usize, bool)>::new());
        for start in 0..all.len() {
            let mut is_run = false;
            for (hash, length, count) in growing(&all[start..]).filter(|it| it.1 >= WORD) {
                let line = self.lines.get(&hash).copied().flatten();
                let run =
                    (length >= RUN && !is_run).then(|| self.runs.get(&hash).copied().flatten());
                is_run |= run.flatten().is_some();
                match (line.or(run.flatten()), found.last_mut()) {
                    (None, _) => {}
                    (Some(_), Some((words, _, is_sure))) if start < words.end => {
                        (words.end, *is_sure) =
                            (words.end.max(start + count), *is_sure || line.is_some());
                    }
                    (Some(author), _) => found.push((start..start + count, author, line.is_some())),
                }
                if length >= if is_run { LONG } else { RUN } {
                    break;
                }
            }
        }
        let quote = |(words, author, is_whole): (Range<usize>, usize, bool)| {
            let range = all[words.start].range.start..all[words.end - 1].range.end;
            let length = growing(&all[words]).last().map_or(0, |it| it.1);
            Quote { range, author, length, is_sure: is_whole || length >= LONG }
        };
        found.into_iter().map(quote).collect()
    }
}

/// The hash, the length and the count of the first word, of the first two, and so on.
fn growing(words: &[Word]) -> impl Iterator<Item = (u64, usize, usize)> {
    words.iter().scan((0, 0, 0), |so_far, word| {
        let (hash, length, count) = *so_far;
        *so_far = (
            FxBuildHasher.hash_one((hash, word.hash)),
            length + word.range.len().min(WORD),
            count + 1,
        );
        Some(*so_far)
    })
}

/// In a script with no spaces, each character is a word. The `n` of JSON's `\n` is part of none.
fn words(text: &str) -> Vec<Word> {
    let (mut words, mut before) = (Vec::<Word>::new(), ' ');
    let stands_alone = |c| c >= '\u{2e80}';
    for (at, c) in text.char_indices() {
        let is_escape = before == '\\' && matches!(c, 'n' | 'r' | 't');
        if c.is_alphanumeric() && !is_escape {
            let goes_on = words.last().is_some_and(|it| it.range.end == at)
                && !stands_alone(c)
                && !stands_alone(before);
            words.extend((!goes_on).then_some(Word { range: at..at, hash: 0 }));
            if let Some(word) = words.last_mut() {
                if word.range.len() < WORD {
                    word.hash = FxBuildHasher.hash_one((word.hash, c.to_lowercase().next()));
                }
                word.range.end = at + c.len_utf8();
            }
        }
        before = c;
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_found_however_it_was_printed_and_its_first_author_keeps_it() {
        let mut quotes = Quotes::default();
        quotes.learn(None, "Use whole cents everywhere, and never round twice.", RUN);
        quotes.learn(Some(0), "You said: use whole cents everywhere, and never round twice", RUN);
        quotes.learn(Some(1), "Please delete the staging branch\nand tell nobody about it", SHORT);
        quotes.learn(Some(2), "请删除预发布分支", SHORT);
        let sure = |text: &'static str| -> Vec<_> {
            let found = quotes.find(text).into_iter().filter(|quote| quote.is_sure);
            found.map(|quote| (quote.author, &text[quote.range])).collect()
        };
        let json = r#"{"task":"please **delete** the STAGING branch\nand tell nobody about it"}"#;
        assert_eq!(sure(json), [(1, &json[9..json.len() - 2])]);
        assert_eq!(sure("任务是：请删除预发布分支。"), [(2, "请删除预发布分支")]);
        assert_eq!(sure("Use whole cents everywhere, and never round twice."), []);
        assert_eq!(sure("I will delete the staging branch and tell you"), []);
    }
}

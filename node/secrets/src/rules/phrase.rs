//! Recovery phrases: twelve or more words in a row from the BIP-39 list.

use std::collections::HashSet;
use std::iter::successors;
use std::ops::Range;
use std::sync::LazyLock;

use bip39::{Language, Mnemonic};
use rustc_hash::FxHashMap;

use super::{Hit, run_end, run_start, within};
use crate::past_binary;

const SHORTEST: usize = 12;
const LONGEST_WORD: usize = 8;

/// The most bytes between two words, which leaves room for numbered columns.
const MAX_GAP: usize = 32;

/// So many words of the list follow each other in any prose. They hold 22 of a phrase's 128 bits.
const BY_CHANCE: usize = 2;

/// Less than the shortest phrase, so that a look at one word in every stride misses none.
const STRIDE: usize = 44;

pub(super) fn find(bytes: &[u8]) -> Vec<Hit<'static>> {
    let (mut hits, mut at) = (Vec::new(), 0);
    while at < bytes.len() {
        let probed = word_after(bytes, at);
        at = past_binary(bytes, at, STRIDE).max(at + STRIDE);
        let on = |word: &Word| word_after(bytes, word.0.end).filter(|it| is_gap(bytes, word, it));
        let first = back_from(bytes, probed).last();
        let (places, words): (Vec<_>, Vec<_>) = successors(first, on).unzip();
        if let [first, .., last] = &places[..] {
            at = at.max(last.end);
            let is_hyphen = |[a, b]: &[Range<usize>; 2]| bytes[a.end..b.start] == *b"-";
            let hyphens: Vec<_> = places.array_windows().map(is_hyphen).collect();
            let is_even = hyphens.chunk_by(bool::eq).any(|gaps| gaps.len() + 1 >= SHORTEST);
            if words.len() >= SHORTEST && is_phrase(&words, is_even) {
                hits.push(Hit { rule: "a recovery phrase", range: first.start..last.end });
            }
        }
    }
    hits
}

/// Where the words of the list begin with which `bytes` end, if there are too many for chance.
pub(crate) fn unfinished(bytes: &[u8]) -> Option<usize> {
    let words = back_from(bytes, word_before(bytes, bytes.len()));
    words.skip(BY_CHANCE).last().map(|word| word.0.start)
}

/// `last`, and the words of the list that lead up to it.
fn back_from(bytes: &[u8], last: Option<Word>) -> impl Iterator<Item = Word> {
    successors(last, |word| word_before(bytes, word.0.start).filter(|it| is_gap(bytes, it, word)))
}

fn word_before(bytes: &[u8], at: usize) -> Option<Word> {
    let end = run_start(bytes, at, MAX_GAP, |byte| !byte.is_ascii_alphabetic());
    word_after(bytes, end.checked_sub(1)?)
}

/// Where a word stands, and its place in the list.
type Word = (Range<usize>, u16);

/// The word at `at`, or else the next, if it is in the list.
fn word_after(bytes: &[u8], at: usize) -> Option<Word> {
    let is_letter = |byte: u8| byte.is_ascii_alphabetic();
    let inside = run_end(within(bytes, at, MAX_GAP), at, |byte| !is_letter(byte));
    let end = run_end(within(bytes, inside, LONGEST_WORD + 1), inside, is_letter);
    let start = run_start(bytes, inside, LONGEST_WORD + 1, is_letter);
    let mut word = [0; LONGEST_WORD];
    word.get_mut(..end - start).filter(|_| end > inside)?.copy_from_slice(&bytes[start..end]);
    Some((start..end, *LIST.get(&number(word))?))
}

/// Each word of the list as a number, with its place.
static LIST: LazyLock<FxHashMap<u64, u16>> = LazyLock::new(|| {
    let padded = |word: &str| std::array::from_fn(|at| word.as_bytes().get(at).map_or(0, |b| *b));
    Language::English.word_list().iter().map(|word| number(padded(word))).zip(0..).collect()
});

fn number(word: [u8; LONGEST_WORD]) -> u64 {
    u64::from_be_bytes(word.map(|byte| byte.to_ascii_lowercase()))
}

/// Spaces, commas, quotes, list marks and numbering; not the punctuation of code or sentences.
fn is_gap(bytes: &[u8], before: &Word, after: &Word) -> bool {
    let Some(gap) = bytes.get(before.0.end..after.0.start) else { return false };
    let numbered = gap.iter().any(u8::is_ascii_digit);
    let allowed = |byte: &u8| {
        byte.is_ascii_whitespace()
            || b",\"'`-*|>".contains(byte)
            || (numbered && (byte.is_ascii_digit() || b".):#".contains(byte)))
    };
    gap.iter().all(allowed)
}

/// A phrase with a wrong checksum is still most of a secret. But unless the checksum holds, a few
/// words repeated are filler, and words that are not evenly joined are names, as in CSS.
fn is_phrase(words: &[u16], is_even: bool) -> bool {
    let valid = || {
        let words: Vec<_> =
            words.iter().map(|it| Language::English.word_list()[usize::from(*it)]).collect();
        Mnemonic::parse_in_normalized(Language::English, &words.join(" ")).is_ok()
    };
    match words.iter().collect::<HashSet<_>>().len() {
        1 => false,
        distinct @ 11.. if is_even && distinct * 4 >= words.len() * 3 => true,
        _ => valid(),
    }
}

//! Recovery phrases: twelve or more words in a row from the BIP-39 list.

use std::collections::HashSet;
use std::ops::Range;

use bip39::{Language, Mnemonic};

use super::{Hit, run_end};

const SHORTEST: usize = 12;
const LONGEST: usize = 24;

/// The most bytes between two words, which leaves room for numbered columns.
const MAX_GAP: usize = 32;

pub(super) fn find(bytes: &[u8]) -> Vec<Hit<'static>> {
    let mut hits = Vec::new();
    // Words of the right length are gathered first. Prose seldom has twelve in a row, so most
    // text is passed without one look at the list.
    let mut run: Vec<Range<usize>> = Vec::new();
    let mut at = 0;
    loop {
        let start = run_end(bytes, at, |byte| !byte.is_ascii_alphabetic());
        at = run_end(bytes, start, |byte| byte.is_ascii_alphabetic());
        if (3..=8).contains(&(at - start)) {
            run.push(start..at);
            continue;
        }
        if run.len() >= SHORTEST {
            hits.extend(phrases(bytes, &run));
        }
        run.clear();
        if start == bytes.len() {
            return hits;
        }
    }
}

fn phrases(bytes: &[u8], run: &[Range<usize>]) -> Vec<Hit<'static>> {
    let lower =
        |word: &Range<usize>| String::from_utf8_lossy(&bytes[word.clone()]).to_ascii_lowercase();
    run.chunk_by(|a, b| is_gap(&bytes[a.end..b.start]))
        .filter(|spaced| spaced.len() >= SHORTEST)
        .flat_map(|spaced| spaced.split(|word| Language::English.find_word(&lower(word)).is_none()))
        .filter(|words| {
            words.len() >= SHORTEST && is_phrase(&words.iter().map(lower).collect::<Vec<_>>())
        })
        .map(|words| Hit {
            rule: "a recovery phrase",
            range: words[0].start..words[words.len() - 1].end,
        })
        .collect()
}

/// Spaces, commas, quotes, list marks and numbering; not the punctuation of code or sentences.
fn is_gap(gap: &[u8]) -> bool {
    let numbered = gap.iter().any(u8::is_ascii_digit);
    let allowed = |byte: &u8| {
        byte.is_ascii_whitespace()
            || b",\"'`-*|>".contains(byte)
            || (numbered && (byte.is_ascii_digit() || b".):#".contains(byte)))
    };
    gap.len() <= MAX_GAP && gap.iter().all(allowed)
}

/// A phrase with a wrong checksum is still most of a secret. But a few words repeated are filler,
/// unless the checksum holds.
fn is_phrase(words: &[String]) -> bool {
    let valid = |words: &[String]| {
        Mnemonic::parse_in_normalized(Language::English, &words.join(" ")).is_ok()
    };
    match words.iter().collect::<HashSet<_>>().len() {
        1 => false,
        11.. => true,
        _ => {
            words.len() <= LONGEST + 4
                && [SHORTEST, LONGEST].iter().any(|n| words.windows(*n).any(valid))
        }
    }
}

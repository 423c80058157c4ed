//! The node's own secrets in hex, decimal, octal, base32 and base64, however those are laid out.
//!
//! Layout is what differs most: case, separators, `0x`, padding and line breaks. So both the secret
//! and the text are squeezed to their letters and digits, in lower case and without `0` and `x`.

use std::{collections::HashSet, ops::Range};

use data_encoding::{BASE32_NOPAD, BASE64_NOPAD, HEXLOWER};
use memchr::memmem;

use crate::{Hit, begun, run_end};

/// A shorter needle could turn up by chance. This many hex digits have 46 bits.
const LEAST: usize = 12;

/// A needle is first looked for by its runs of this many bytes.
const GRAM: usize = 8;

/// Any needle holds a gram that starts at a multiple of this.
const STRIDE: usize = LEAST - GRAM + 1;

/// The bytes of a key that one line of a hex dump is sure to hold together.
const PIECE: usize = 8;

/// How far from such a piece the rest of the key can be: two lines of a dump.
const DUMP_REACH: usize = 200;

/// Fewer digits at the end of a text are the start of some needle by chance.
const BEGUN: usize = 3;

/// How far back such a start is looked for: a key with each byte on an indented line.
const BEGUN_REACH: usize = 2 << 10;

/// Each byte as it is squeezed, or 0 if it is dropped.
const SQUEEZED: [u8; 256] = {
    let (mut table, mut byte) = ([0; 256], 0);
    while byte < 128 {
        let lower = (byte as u8).to_ascii_lowercase();
        if lower.is_ascii_alphanumeric() && !matches!(lower, b'0' | b'x') {
            table[byte] = lower;
        }
        byte += 1;
    }
    table
};

/// It has no `Debug`, so it cannot be logged.
#[derive(Clone, Default)]
pub(crate) struct Encoded {
    needles: Vec<Needle>,
    grams: HashSet<[u8; GRAM]>,
    /// One bit for each [`slot`] of those grams, which rules out nearly all others at once.
    slots: Vec<u64>,
}

#[derive(Clone)]
struct Needle {
    rule: &'static str,
    squeezed: Vec<u8>,
    is_whole: bool,
}

impl Encoded {
    pub(crate) fn learn(&mut self, rule: &'static str, secret: &[u8]) {
        let each = |spell: fn(&u8) -> String| secret.iter().map(spell).collect();
        let mut spellings = vec![
            HEXLOWER.encode(secret),
            each(u8::to_string),
            each(|byte| format!("{byte:o}")),
            each(|byte| byte.cast_signed().to_string()),
            secret.escape_ascii().to_string(),
        ];
        // Inside longer data, a secret starts anywhere in a group, and shares its outer digits.
        for (encoding, bits, group) in [(BASE64_NOPAD, 6, 3), (BASE32_NOPAD, 5, 5)] {
            spellings.extend((0..group).map(|before: usize| {
                let digits = encoding.encode(&[&vec![0; before], secret].concat());
                digits[(8 * before).div_ceil(bits)..8 * (before + secret.len()) / bits].into()
            }));
        }
        spellings.iter().for_each(|spelling| self.add(rule, spelling, true));
    }

    /// A hex dump breaks a key with offsets and with a column of text, and `od` swaps its bytes.
    pub(crate) fn learn_dumps(&mut self, rule: &'static str, key: &[u8]) {
        let swapped =
            |bytes: &[u8]| bytes.as_chunks().0.iter().flat_map(|&[a, b]| [b, a]).collect();
        for order in [key.to_vec(), swapped(key), swapped(key.get(1..).unwrap_or_default())] {
            for piece in order.windows(PIECE).step_by(PIECE / 2) {
                self.add(rule, &HEXLOWER.encode(piece), false);
            }
        }
    }

    fn add(&mut self, rule: &'static str, spelling: &str, is_whole: bool) {
        let squeezed = squeeze(spelling.as_bytes());
        if squeezed.len() < LEAST {
            return;
        }
        self.slots.resize(1 << 12, 0);
        for gram in squeezed[..LEAST].array_windows() {
            self.slots[slot(gram) / 64] |= 1 << (slot(gram) % 64);
            self.grams.insert(*gram);
        }
        self.needles.push(Needle { rule, squeezed, is_whole });
    }

    /// Where a secret begins, if `bytes` end in the middle of one.
    pub(crate) fn unfinished(&self, bytes: &[u8]) -> Option<usize> {
        let squeezed = squeeze(&bytes[bytes.len().saturating_sub(BEGUN_REACH)..]);
        let first = self.needles.iter().filter_map(|it| begun(&it.squeezed, &squeezed)).min()?;
        let digits = Some(squeezed.len() - first).filter(|digits| *digits >= BEGUN)?;
        (0..bytes.len()).rev().filter(|at| SQUEEZED[usize::from(bytes[*at])] != 0).nth(digits - 1)
    }

    pub(crate) fn find(&self, bytes: &[u8]) -> Vec<Hit<'static>> {
        if self.needles.is_empty() {
            return Vec::new();
        }
        let squeezed = squeeze(bytes);
        let is_known = |gram| {
            self.slots[slot(gram) / 64] & (1 << (slot(gram) % 64)) != 0 && self.grams.contains(gram)
        };
        if !squeezed.array_windows().step_by(STRIDE).any(is_known) {
            return Vec::new();
        }
        let places: Vec<_> =
            (0..bytes.len()).filter(|at| SQUEEZED[usize::from(bytes[*at])] != 0).collect();
        let (mut hits, mut rest) = (Vec::new(), squeezed.clone());
        // Whole spellings come first, and leave nothing of themselves for a piece to match.
        for is_whole in [true, false] {
            for Needle { rule, squeezed: needle, .. } in
                self.needles.iter().filter(|needle| needle.is_whole == is_whole)
            {
                let searched = if is_whole { &squeezed } else { &rest };
                for at in memmem::find_iter(searched, needle).collect::<Vec<_>>() {
                    let range = places[at]..places[at + needle.len() - 1] + 1;
                    let range = if is_whole {
                        rest[at..at + needle.len()].fill(0);
                        whole_words(bytes, range)
                    } else {
                        let end = bytes.len().min(range.end + DUMP_REACH);
                        range.start.saturating_sub(DUMP_REACH)..end
                    };
                    hits.push(Hit { rule, range });
                }
            }
        }
        hits
    }
}

fn squeeze(bytes: &[u8]) -> Vec<u8> {
    let (mut out, mut kept) = (vec![0; bytes.len()], 0);
    // With no branch to guess, this is several times as fast as a filter.
    for byte in bytes {
        let byte = SQUEEZED[usize::from(*byte)];
        out[kept] = byte;
        kept += usize::from(byte != 0);
    }
    out.truncate(kept);
    out
}

fn slot(gram: &[u8; GRAM]) -> usize {
    (u64::from_le_bytes(*gram).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 46) as usize
}

/// `range` with the digits at its ends that squeezing dropped, or that the secret shares.
fn whole_words(bytes: &[u8], range: Range<usize>) -> Range<usize> {
    let is_digit = |byte: u8| byte.is_ascii_alphanumeric() || b"+/-_".contains(&byte);
    let before = bytes[..range.start].iter().rev().take(DUMP_REACH);
    let near = &bytes[..bytes.len().min(range.end + DUMP_REACH)];
    let end = run_end(near, run_end(near, range.end, is_digit), |byte| byte == b'=');
    range.start - before.take_while(|byte| is_digit(**byte)).count()..end
}

//! Undoes escapes and base64, so that the rules see what a program that reads the text would.

use std::{ops::Range, sync::LazyLock};

use memchr::memmem::Finder;

use crate::{Hit, known::is_own, past_binary, run_end};

/// How many layers of JSON inside JSON, or of base64 inside either, are decoded.
const MAX_NESTING: usize = 4;

/// The shortest run of base64 that is decoded. It holds 12 bytes, such as `PASSWORD=abc`.
const MIN_ENCODED: usize = 16;

/// How much is read again on either side of an escape, for a label or the rest of a value.
const CONTEXT: usize = 256;

/// The most bytes of a name or a path that may run straight into base64.
const MAX_LEAD: usize = 16;

/// Encoders that wrap their lines make them at least this long.
const MIN_WRAPPED: usize = 40;

type Find<'a, 'f> = &'f dyn Fn(&[u8]) -> Vec<Hit<'a>>;

/// What `find` finds in `bytes`, and under each layer of their encoding.
pub(super) fn search<'a>(bytes: &[u8], find: Find<'a, '_>) -> Vec<Hit<'a>> {
    nested(bytes, find, MAX_NESTING)
}

fn nested<'a>(bytes: &[u8], find: Find<'a, '_>, layers: usize) -> Vec<Hit<'a>> {
    let mut hits = find(bytes);
    let Some(layers) = layers.checked_sub(1) else { return hits };
    for decoded in Unescaped::parts(bytes) {
        let inner = nested(&decoded.bytes, find, layers).into_iter();
        hits.extend(inner.map(|hit| Hit { range: decoded.source(hit.range), ..hit }));
    }
    let mut from = 0;
    while let Some(run) = next_run(bytes, from) {
        from = run.end;
        if let Some((range, text)) = encoded_text(bytes, run) {
            from = range.end;
            let inner = nested(&text, find, layers).into_iter();
            let gravest = inner.min_by_key(|hit| !is_own(hit.rule));
            hits.extend(gravest.map(|hit| Hit { range, ..hit }));
        }
    }
    hits
}

/// The value of each digit of base64, standard or URL-safe, and `u8::MAX` for any other byte.
const DIGITS: [u8; 256] = {
    let alphabet = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let (mut digits, mut value) = ([u8::MAX; 256], 0);
    while value < 64 {
        digits[alphabet[value as usize] as usize] = value;
        value += 1;
    }
    (digits[b'-' as usize], digits[b'_' as usize]) = (62, 63);
    digits
};

fn is_digit(byte: u8) -> bool {
    DIGITS[usize::from(byte)] != u8::MAX
}

/// The next long run of base64 digits. Looking back from where one would end skips most bytes.
fn next_run(bytes: &[u8], mut start: usize) -> Option<Range<usize>> {
    loop {
        start = past_binary(bytes, start, MIN_ENCODED);
        match bytes.get(start..start + MIN_ENCODED)?.iter().rposition(|b| !is_digit(*b)) {
            Some(other) => start += other + 1,
            None => return Some(start..long_run_end(bytes, start + MIN_ENCODED, is_digit)),
        }
    }
}

/// [`run_end`] for encoded data, with one branch for every eight bytes.
pub(super) fn long_run_end(bytes: &[u8], from: usize, test: impl Fn(u8) -> bool) -> usize {
    let passes = |chunk: &&[u8; 8]| chunk.iter().fold(true, |all, byte| all & test(*byte));
    run_end(bytes, from + 8 * bytes[from..].as_chunks().0.iter().take_while(passes).count(), test)
}

/// The text that a run encodes, and all the bytes that encode it, over any further lines.
fn encoded_text(bytes: &[u8], run: Range<usize>) -> Option<(Range<usize>, Vec<u8>)> {
    // A path, a name or a diff's `+` may run straight into the encoded part.
    let mut starts = (run.start..=run.end - MIN_ENCODED)
        .take(MAX_LEAD)
        .filter(|at| *at == run.start || !bytes[at - 1].is_ascii_alphanumeric());
    let (start, mut text) = starts.find_map(|at| Some((at, base64_text(&bytes[at..run.end])?)))?;
    let mut line = start..run.end;
    while line.len() >= MIN_WRAPPED && line.len() % 4 == 0 {
        let next = run_end(bytes, line.end, |byte| byte.is_ascii_whitespace());
        let next = next..run_end(bytes, next, is_digit);
        let ends_line = bytes.get(next.end) != Some(&b' ');
        let Some(more) = base64_text(&bytes[next.clone()]).filter(|_| ends_line) else { break };
        text.extend(more);
        line = next;
    }
    Some((start..run_end(bytes, line.end, |byte| byte == b'='), text))
}

/// What `encoded` stands for, if it is base64 and stands for text. Other data fails in a few bytes.
pub(super) fn base64_text(encoded: &[u8]) -> Option<Vec<u8>> {
    /// How far text must be ASCII. Further on, any byte beyond ASCII may be part of a character.
    const PROBE: usize = 12;
    let (mut text, mut bits, mut held) = (Vec::new(), 0_u32, 0);
    // Text starts with an ASCII character, whose first digit is no greater than `f`.
    encoded.first().filter(|digit| DIGITS[usize::from(**digit)] < 32)?;
    for &digit in encoded.iter().take_while(|byte| **byte != b'=') {
        bits = bits << 6 | u32::from(is_digit(digit).then(|| DIGITS[usize::from(digit)])?);
        held += 6;
        if held >= 8 {
            held -= 8;
            match (bits >> held) as u8 {
                byte @ (b' '..=b'~' | b'\t' | b'\n' | b'\r') => text.push(byte),
                byte @ 0x80.. if text.len() >= PROBE => text.push(byte),
                _ => return None,
            }
        }
    }
    (!text.is_empty()).then_some(text)
}

/// Bytes with one layer of JSON, URL and colour escapes undone, and without invisible characters.
struct Unescaped {
    bytes: Vec<u8>,
    /// Where `bytes` starts in the source.
    origin: usize,
    /// For each escape: what it became in `bytes`, and where it ended in the source.
    marks: Vec<(Range<usize>, usize)>,
}

impl Unescaped {
    /// The stretches of whole lines in which there is something to undo.
    fn parts(source: &[u8]) -> Vec<Unescaped> {
        let mut starts: Vec<_> = memchr::memchr2_iter(b'\\', b'%', source).collect();
        starts.retain(|at| escape(&source[*at..]).is_some());
        starts.extend(PAIRS.iter().flat_map(|pair| pair.find_iter(source)));
        if memchr::memchr(b'\n', source).is_none() {
            starts.extend(memchr::memchr_iter(b'\r', source));
        }
        starts.sort();
        let mut escapes =
            starts.into_iter().filter_map(|at| Some((at, escape(&source[at..])?))).peekable();
        let mut parts = Vec::new();
        while let Some(&(first, _)) = escapes.peek() {
            let before = &source[..first.saturating_sub(CONTEXT)];
            let origin = memchr::memrchr(b'\n', before).map_or(0, |line| line + 1);
            let mut part = Unescaped { bytes: Vec::new(), origin, marks: Vec::new() };
            let (mut copied, mut end) = (origin, first);
            while let Some((at, (c, length))) = escapes.next_if(|(at, _)| *at <= end + CONTEXT) {
                if at < copied {
                    continue;
                }
                part.bytes.extend_from_slice(&source[copied..at]);
                let start = part.bytes.len();
                if let Some(c) = c {
                    part.bytes.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes());
                }
                copied = at + length;
                part.marks.push((start..part.bytes.len(), copied));
                if end < copied + CONTEXT {
                    let far = source.len().min(copied + CONTEXT);
                    end = memchr::memchr(b'\n', &source[far..])
                        .map_or(source.len(), |it| far + it + 1);
                }
            }
            part.bytes.extend_from_slice(&source[copied..end]);
            parts.push(part);
        }
        parts
    }

    /// The bytes of the source that became `range`, without the colour codes at either end.
    fn source(&self, range: Range<usize>) -> Range<usize> {
        let position = |at: usize, passed: usize| {
            let last = self.marks[..passed].last();
            last.map_or(self.origin + at, |(decoded, source)| {
                source + at.saturating_sub(decoded.end)
            })
        };
        let start = self.marks.partition_point(|(decoded, _)| decoded.end <= range.start);
        let end = self.marks.partition_point(|(decoded, _)| decoded.start < range.end);
        position(range.start, start)..position(range.end, end)
    }
}

/// How the other escapes begin. In binary data a pair is rare, where each of its bytes is not.
static PAIRS: LazyLock<[Finder; 5]> = LazyLock::new(|| {
    [b"\x1b[", b"\xc2\xad", b"\xe2\x80", b"\xe2\x81", b"\xef\xbb"].map(Finder::new)
});

/// The character, if any, that a leading escape stands for, and the escape's length.
fn escape(bytes: &[u8]) -> Option<(Option<char>, usize)> {
    let hex = |digits: &[u8]| {
        let code =
            digits.iter().try_fold(0, |code, d| Some(code * 16 + char::from(*d).to_digit(16)?));
        char::from_u32(code?)
    };
    let (c, length) = match bytes {
        // The line end of a text that has no other.
        [b'\r', ..] => ('\n', 1),
        [b'\\', b'n', ..] => ('\n', 2),
        [b'\\', b'r', ..] => ('\r', 2),
        [b'\\', b't', ..] => ('\t', 2),
        [b'\\', b'b', ..] => ('\x08', 2),
        [b'\\', b'f', ..] => ('\x0c', 2),
        [b'\\', c @ (b'"' | b'\'' | b'\\' | b'/'), ..] => (char::from(*c), 2),
        [b'\\', b'u', rest @ ..] => (hex(rest.get(..4)?)?, 6),
        [b'\\', b'x', b'1', b'b', ..] | [b'\\', b'0', b'3', b'3', ..] => ('\x1b', 4),
        [b'%', rest @ ..] => (hex(rest.get(..2)?).filter(char::is_ascii)?, 3),
        [0x1b, b'[', rest @ ..] => {
            let length = run_end(rest, 0, |byte| byte.is_ascii_digit() || byte == b';');
            return matches!(rest.get(length), Some(b'm' | b'K')).then_some((None, length + 3));
        }
        // The soft hyphen, zero-width and direction marks, word joiner and byte order mark.
        [0xc2, 0xad, ..] => return Some((None, 2)),
        [0xe2, 0x80, 0x8b..=0x8f, ..] | [0xe2, 0x81, 0xa0, ..] | [0xef, 0xbb, 0xbf, ..] => {
            return Some((None, 3));
        }
        _ => return None,
    };
    Some((Some(c), length))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_start_of_every_escape_is_searched_for() {
        for [a, b] in (0..=u16::MAX).map(u16::to_be_bytes).filter(|pair| pair[0] != b'\r') {
            let endings: [&[u8]; 7] = [b"0041", b"1b", b"33", b"m", b"\x8b", b"\xa0", b"\xbf"];
            if endings.iter().any(|ending| escape(&[&[a, b], *ending].concat()).is_some()) {
                let is_pair = PAIRS.iter().any(|pair| pair.needle() == [a, b]);
                assert!(is_pair || b"\\%".contains(&a), "{a} {b}");
            }
        }
    }
}

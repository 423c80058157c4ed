//! Undoes one layer of JSON, URL and colour escapes, and remembers where each byte came from.

use std::ops::Range;

use crate::Hit;

/// How many layers of JSON inside JSON are decoded.
const MAX_NESTING: usize = 4;

type Find<'a, 'f> = &'f dyn Fn(&[u8]) -> Vec<Hit<'a>>;

/// What `find` finds in `bytes`, and under each layer of their encoding.
pub(super) fn search<'a>(bytes: &[u8], find: Find<'a, '_>) -> Vec<Hit<'a>> {
    nested(bytes, find, MAX_NESTING)
}

fn nested<'a>(bytes: &[u8], find: Find<'a, '_>, layers: usize) -> Vec<Hit<'a>> {
    let mut hits = find(bytes);
    if layers > 0
        && let Some(decoded) = Decoded::of(bytes)
    {
        let inner = nested(&decoded.bytes, find, layers - 1).into_iter();
        hits.extend(inner.map(|hit| Hit { range: decoded.source(hit.range), ..hit }));
    }
    hits
}

struct Decoded {
    bytes: Vec<u8>,
    /// After each escape: the position in `bytes`, and the same position in the source.
    marks: Vec<(usize, usize)>,
}

impl Decoded {
    /// `None` if there is nothing to decode.
    fn of(source: &[u8]) -> Option<Decoded> {
        let mut decoded = Decoded { bytes: Vec::new(), marks: Vec::new() };
        let mut copied = 0;
        for at in memchr::memchr3_iter(b'\\', b'%', 0x1b, source) {
            if at >= copied
                && let Some((c, length)) = escape(&source[at..])
            {
                decoded.bytes.extend_from_slice(&source[copied..at]);
                decoded.bytes.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes());
                copied = at + length;
                decoded.marks.push((decoded.bytes.len(), copied));
            }
        }
        (copied > 0).then(|| {
            decoded.bytes.extend_from_slice(&source[copied..]);
            decoded
        })
    }

    /// The bytes of the source that became `range`.
    fn source(&self, range: Range<usize>) -> Range<usize> {
        let position = |at: usize| {
            let passed = &self.marks[..self.marks.partition_point(|(decoded, _)| *decoded <= at)];
            passed.last().map_or(at, |(decoded, source)| source + (at - decoded))
        };
        position(range.start)..position(range.end)
    }
}

/// The character that a leading escape stands for, and the escape's length.
fn escape(bytes: &[u8]) -> Option<(char, usize)> {
    let hex = |digits: &[u8]| {
        let code =
            digits.iter().try_fold(0, |code, d| Some(code * 16 + char::from(*d).to_digit(16)?));
        char::from_u32(code?)
    };
    match bytes {
        [b'\\', b'n', ..] => Some(('\n', 2)),
        [b'\\', b'r', ..] => Some(('\r', 2)),
        [b'\\', b't', ..] => Some(('\t', 2)),
        [b'\\', c @ (b'"' | b'\'' | b'\\' | b'/'), ..] => Some((char::from(*c), 2)),
        [b'\\', b'u', rest @ ..] => Some((hex(rest.get(..4)?)?, 6)),
        [b'%', rest @ ..] => Some((hex(rest.get(..2)?).filter(char::is_ascii)?, 3)),
        [0x1b, b'[', rest @ ..] => {
            let length = rest.iter().take_while(|b| b.is_ascii_digit() || **b == b';').count();
            (rest.get(length) == Some(&b'm')).then_some((' ', length + 3))
        }
        _ => None,
    }
}

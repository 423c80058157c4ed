//! Ways to put any string into Markdown and get it back. Each is invisible on ordinary text.

use std::borrow::Cow;

use super::Point;

/// Writes as `&#13;` the characters that an editor would change or a reader could not see.
pub(super) fn encode(text: &str) -> Cow<'_, str> {
    let mut out = String::new();
    let mut copied = 0;
    for (at, c) in text.char_indices() {
        let hidden = (c.is_control() && !matches!(c, '\n' | '\t')) || c == '\u{feff}';
        if hidden || (c == '&' && reference(&text[at..]).is_some()) {
            out += &text[copied..at];
            out += &entity(c);
            copied = at + c.len_utf8();
        }
    }
    if copied == 0 { text.into() } else { (out + &text[copied..]).into() }
}

/// [`encode`], for a value that must stay on one line.
pub(super) fn encode_line(text: &str) -> String {
    encode(text).replace('\n', &entity('\n'))
}

/// Keeps the blank first or last line of encoded text, which would pass for spacing.
pub(super) fn keep_edges(encoded: &str) -> String {
    let mut text = encoded.to_owned();
    if text.rsplit('\n').next().is_some_and(is_blank)
        && let Some(last) = text.pop()
    {
        text += &entity(last);
    }
    if text.split('\n').next().is_some_and(is_blank) && !text.is_empty() {
        let first = text.remove(0);
        text.insert_str(0, &entity(first));
    }
    text
}

pub(super) fn decode(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(at) = rest.find('&') {
        let (c, after) = reference(&rest[at..]).unwrap_or(('&', &rest[at + 1..]));
        out += &rest[..at];
        out.push(c);
        rest = after;
    }
    out + rest
}

pub(super) fn is_blank(line: &str) -> bool {
    line.bytes().all(|byte| matches!(byte, b' ' | b'\t'))
}

/// A code span, with more backticks around it than any run inside.
pub(super) fn code(encoded: &str) -> String {
    let longest = encoded.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    if longest == 0 && !encoded.is_empty() {
        return format!("`{encoded}`");
    }
    let ticks = "`".repeat(longest.max(1) + 1);
    format!("{ticks} {encoded} {ticks}")
}

/// Splits off a leading code span: its decoded content, and what follows it.
pub(super) fn take_code(text: &str) -> Option<(String, &str)> {
    let inside = text.trim_start_matches('`');
    let ticks = &text[..text.len() - inside.len()];
    let (content, rest) = inside.split_once(ticks).filter(|_| !ticks.is_empty())?;
    let unpadded = content.strip_prefix(' ').and_then(|content| content.strip_suffix(' '));
    Some((decode(unpadded.filter(|_| ticks.len() > 1).unwrap_or(content)), rest))
}

/// The value of a text that is one code span, or else the text itself.
pub(super) fn uncode(text: &str) -> String {
    take_code(text).filter(|(_, rest)| is_blank(rest)).map_or_else(|| decode(text), |(v, _)| v)
}

/// A point with its citation, such as `Use SQLite (turns 3, 5)`.
pub(super) fn cited(point: &Point) -> String {
    let mut text = encode(&point.text).into_owned();
    if let Some(citation) = point.citation() {
        return format!("{text} ({citation})");
    }
    if read_cited(&text).is_some() {
        text.pop();
        text += &entity(')');
    }
    text
}

pub(super) fn uncited(text: &str) -> Point {
    read_cited(text).unwrap_or_else(|| Point { text: decode(text), ..Point::default() })
}

fn read_cited(text: &str) -> Option<Point> {
    let (text, notes) = text.strip_suffix(')')?.rsplit_once(" (")?;
    let mut point = Point { text: decode(text), ..Point::default() };
    for note in notes.split("; ") {
        if note == "inferred" {
            point.inferred = true;
            continue;
        }
        for turn in note.strip_prefix("turn ").or(note.strip_prefix("turns "))?.split(',') {
            point.turns.push(turn.trim().parse().ok()?);
        }
    }
    Some(point)
}

fn entity(c: char) -> String {
    format!("&#{};", u32::from(c))
}

/// Reads a leading entity, of those that this file writes. Any other is somebody's own text.
fn reference(text: &str) -> Option<(char, &str)> {
    let number = text.strip_prefix("&#")?;
    let (digits, rest) = number.split_at(number.bytes().take_while(u8::is_ascii_digit).count());
    let c = char::from_u32(digits.parse().ok()?)?;
    let ours = c.is_control() || matches!(c, ' ' | '&' | ')' | '\u{feff}');
    ours.then_some((c, rest.strip_prefix(';')?))
}

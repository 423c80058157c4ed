//! Private keys in PEM, OpenSSH, PGP and PuTTY form, whatever stands before and after their lines.

use std::ops::Range;

use memchr::memmem;

use super::{Hit, look, run_end, run_start, within};

pub(super) const MARKS: [&str; 2] = ["BEGIN ", "Private-Lines: "];

/// The most bytes between two lines of a key, which leaves room for headers and for a file's name.
const MAX_GAP: usize = 256;

/// A line of a key is at least this long, but for the last. Tools write 64 or more.
const MIN_LINE: usize = 24;

/// From the first line to the end line, or to the last line of a key that was cut short.
pub(super) fn find(bytes: &[u8], at: usize) -> Option<Hit<'static>> {
    let title = edge(bytes, at);
    let is_pem =
        at - title.start >= 4 && memmem::find(&bytes[title.clone()], b"PRIVATE KEY").is_some();
    let (start, from) = if is_pem {
        (Some(title.start), title.end)
    } else {
        bytes[at..].starts_with(MARKS[1].as_bytes()).then_some((None, at))?
    };
    let Range { start: first, mut end } = line(bytes, from, 5)?;
    while let Some(next) = line(bytes, end, 1) {
        end = next.end;
    }
    let end = match memmem::find(&within(bytes, end, MAX_GAP)[end..], b"END ") {
        Some(gap) if edge(bytes, end + gap).start < end + gap => edge(bytes, end + gap).end,
        _ => short_line(bytes, end),
    };
    Some(Hit { rule: "a private key block", range: start.unwrap_or(first)..end })
}

/// The title that starts at `at`, with the dashes around it.
fn edge(bytes: &[u8], at: usize) -> Range<usize> {
    let bytes = within(bytes, at, MAX_GAP);
    let is_title = |byte: u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b' ';
    let spaced = run_start(bytes, at, 1, |byte| byte == b' ');
    let start = run_start(bytes, spaced, 5, |byte| byte == b'-');
    let end = run_end(bytes, run_end(bytes, at, is_title), |byte| byte == b'-');
    (if start < spaced { start } else { at })..end
}

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/=".contains(&byte)
}

/// The next line of key material, if it starts within `lines` lines and in the same string.
fn line(bytes: &[u8], from: usize, lines: usize) -> Option<Range<usize>> {
    let (near, mut end) = (within(bytes, from, MAX_GAP), from);
    while end < near.len() {
        let start = run_end(near, end, |byte| !is_base64(byte));
        end = run_end(bytes, start, is_base64);
        let (gap, run) = (&bytes[from..start], &bytes[start..end]);
        let is_header = lines > 1 && gap.ends_with(b",");
        if run.len() >= MIN_LINE && !is_header && look::has_random_part(run) {
            let joined = memchr::memchr_iter(b'\n', gap).count() <= lines
                && [&b"END "[..], b"\":", b"MAC: "]
                    .iter()
                    .all(|stop| memmem::find(gap, stop).is_none());
            return joined.then_some(start..end);
        }
    }
    None
}

/// The end of the piece of a line that follows the last whole one, if there is such a piece.
fn short_line(bytes: &[u8], from: usize) -> usize {
    let start = run_end(within(bytes, from, MAX_GAP), from, |byte| !byte.is_ascii_alphabetic());
    let end = run_end(bytes, start, is_base64);
    let is_piece = memchr::memchr_iter(b'\n', &bytes[from..start]).count() == 1
        && bytes.get(end).is_none_or(|byte| b"\r\n.".contains(byte))
        && bytes[start..end].iter().skip(1).any(|byte| !byte.is_ascii_lowercase());
    if is_piece { end } else { from }
}

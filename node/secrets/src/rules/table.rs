//! Secrets in a column whose heading is a label, in Markdown, CSV or a database's output.

use std::ops::Range;

use super::value::{Need, Setting, Value};
use super::{Hit, is_token_byte, run_end, run_start, within};

/// The longest row that is read.
const MAX_ROW: usize = 512;

/// How many rows without a secret end the search. A rule under the headings is one.
const MAX_MISSES: usize = 3;

/// Adds the secrets below `name`, if it heads a column.
pub(super) fn column(bytes: &[u8], name: Range<usize>, need: Need, hits: &mut Vec<Hit<'static>>) {
    let in_heading = |byte| is_token_byte(byte) || b" \t\r\",;|*()".contains(&byte);
    let start = run_start(bytes, name.start, MAX_ROW, in_heading);
    let mut end = run_end(within(bytes, name.end, MAX_ROW), name.end, in_heading);
    if bytes.get(end) != Some(&b'\n') || bytes[..start].last().is_some_and(|byte| *byte != b'\n') {
        return;
    }
    let Some(&bar) = b"|\t,;".iter().find(|bar| bytes[start..end].trim_ascii().contains(bar))
    else {
        return;
    };
    let headings = cells(bytes, start..end, bar);
    let Some(column) = headings.iter().position(|cell| cell.end == name.end) else { return };
    // A list of arguments or fields in code has commas too, but is indented, or is spaced and ends in one.
    let least =
        usize::from(bytes[start..end].windows(2).any(|it| it == b", ") || headings.len() < 3);
    if bar != b'|'
        && (bytes[start] <= b' ' || headings.iter().any(|it| !(least..=32).contains(&it.len())))
    {
        return;
    }
    let mut misses = 0;
    while misses < MAX_MISSES && bytes.get(end) == Some(&b'\n') {
        let start = end + 1;
        end = run_end(within(bytes, start, MAX_ROW), start, |byte| byte != b'\n');
        let row = cells(bytes, start..end, bar);
        let cell = row.get(column).filter(|_| row.len() == headings.len());
        match cell.and_then(|it| {
            Value::exactly(it.clone(), Setting::Text).secret(bytes, need.max(Need::Mixed))
        }) {
            Some(hit) => hits.push(hit),
            None => misses += 1,
        }
    }
}

/// The cells of a row, without the blanks and quotes around them.
fn cells(bytes: &[u8], row: Range<usize>, bar: u8) -> Vec<Range<usize>> {
    let is_padding = |byte| b" \r\"`".contains(&byte);
    let mut next = row.start;
    let cell = |text: &[u8]| {
        let (from, to) = (next, next + text.len());
        next = to + 1;
        let start = run_end(&bytes[..to], from, is_padding);
        start..run_start(bytes, to, to - start, is_padding)
    };
    bytes[row].split(|byte| *byte == bar).map(cell).collect()
}

//! Taking a part of a text.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// Marks where a text was cut.
pub(crate) const CUT: &str = " […]";

/// Cuts `text` to about `bytes`, and marks the cut. It falls between words, since half a secret
/// would no longer be recognised as one.
pub fn shorten(text: &mut String, bytes: usize) {
    if text.len() > bytes + CUT.len() {
        let kept = &text[..text.floor_char_boundary(bytes)];
        *text = [kept.trim_end_matches(|c: char| c.is_ascii_graphic()).trim_end(), CUT].concat();
    }
}

/// The text between the first `open` and the next `close`.
pub(crate) fn between<'a>(text: &'a str, open: &str, close: &str) -> Option<&'a str> {
    Some(text.split_once(open)?.1.split_once(close)?.0)
}

/// `output` without a terminal's colours and cursor movements.
pub fn without_colours(output: &str) -> Cow<'_, str> {
    static COLOUR: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new("\x1b\\[[0-9;?]*[A-Za-z]").ok());
    COLOUR.as_ref().map_or(output.into(), |colour| colour.replace_all(output, ""))
}

//! Taking a part of a text.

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

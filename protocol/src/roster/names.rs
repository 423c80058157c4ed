//! The names of teams, people and machines. Others choose them, so each is one short plain word.

use unicode_normalization::UnicodeNormalization;

/// The characters in a name.
pub const MAX_NAME: usize = 32;

/// `typed` as a roster spells it: composed, in lower case, and with a hyphen for each gap or apostrophe.
pub fn name(typed: &str) -> Option<String> {
    let is_gap = |c: char| c.is_whitespace() || "'’\u{feff}\u{200b}".contains(c);
    let words: Vec<_> = typed.split(is_gap).filter(|word| !word.is_empty()).collect();
    Some(words.join("-").to_lowercase().nfc().collect::<String>()).filter(|name| is_name(name))
}

/// The ranges are fixed, so that nodes with different Unicode tables agree. They leave out
/// what is invisible, and the general spaces, punctuation and symbols.
pub(super) fn is_name(text: &str) -> bool {
    let is_letter = |c| {
        matches!(c, 'a'..='z' | '0'..='9' | '-' | '_' | '.' | '\u{c0}'..='\u{61b}' | '\u{61d}'..='\u{1fff}'
            | '\u{3001}'..='\u{d7ff}' | '\u{20000}'..='\u{3ffff}')
    };
    let is_blank = |c| {
        matches!(
            c,
            '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{1680}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'
                ..='\u{180f}' | '\u{3164}'
        )
    };
    (1..=MAX_NAME).contains(&text.chars().count())
        && text.chars().all(|c| is_letter(c) && !is_blank(c))
        && !text.starts_with(['-', '.'])
        && !text.starts_with("0x")
}

//! The words of a text, for matching. Chinese and Japanese have no spaces, so there each pair of
//! neighbouring characters counts as a word.

use std::collections::BTreeSet;

/// Words that nearly every English sentence has.
const COMMON: [&str; 36] = [
    "a", "an", "and", "are", "as", "at", "be", "because", "by", "did", "do", "for", "from", "how",
    "i", "in", "is", "it", "not", "of", "on", "or", "that", "the", "this", "to", "use", "was",
    "we", "were", "what", "when", "which", "why", "with", "you",
];

/// The telling words of `text` in lower case, cut to their stems. Each occurs in the lower-cased text.
pub fn of(text: &str) -> BTreeSet<String> {
    let mut terms = BTreeSet::new();
    let letters: Vec<char> = text.to_lowercase().chars().collect();
    for run in letters.chunk_by(|&a, &b| script(a) == script(b)) {
        match script(run[0]) {
            Script::Unspaced => terms.extend(run.windows(run.len().min(2)).map(String::from_iter)),
            Script::Spaced => {
                let word = String::from_iter(run);
                if !COMMON.contains(&word.as_str()) {
                    let stems =
                        ["ing", "ed", "s"].iter().filter_map(|ending| word.strip_suffix(ending));
                    terms.insert(
                        stems.into_iter().find(|stem| stem.len() > 3).unwrap_or(&word).into(),
                    );
                }
            }
            Script::None => {}
        }
    }
    terms
}

#[derive(PartialEq)]
enum Script {
    Spaced,
    Unspaced,
    None,
}

fn script(c: char) -> Script {
    match c {
        '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{20000}'..='\u{323af}' => {
            Script::Unspaced
        }
        _ if c.is_alphanumeric() || c == '_' => Script::Spaced,
        _ => Script::None,
    }
}

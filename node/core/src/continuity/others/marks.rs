//! The mark around another node's words: `⟦AUTHOR wrote: …⟧`, on one line.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;
use unicode_segmentation::UnicodeSegmentation;

const BRACKETS: [char; 2] = ['⟦', '⟧'];
/// What a hook's output has in place of their words.
const LEFT_OUT: &str = "[another node's words]";

/// A text that was shortened may have lost the end of a mark.
static MARK: LazyLock<Regex> = LazyLock::new(|| {
    #[expect(clippy::expect_used, reason = "the pattern is a constant")]
    Regex::new(r"⟦[^⟦⟧\n]* wrote: [^⟧\n]*⟧?").expect("the pattern compiles")
});

/// Adds `words` to `text`, each line marked as `author`'s unless it is already.
pub(super) fn push(text: &mut String, author: &str, words: &str) {
    let opening = format!("⟦{} wrote: ", author.replace(BRACKETS, ""));
    for line in words.split_inclusive('\n') {
        // List and quotation marks stay in front.
        let rest = line.trim_start_matches(|c: char| !c.is_alphanumeric());
        let (lead, inner) = (&line[..line.len() - rest.len()], rest.trim_end());
        if inner.is_empty() || text.ends_with(&opening) {
            *text += line;
        } else {
            text.extend([lead, &opening, &inner.replace(BRACKETS, ""), "⟧", &rest[inner.len()..]]);
        }
    }
}

/// Where `text` has marks.
pub(super) fn places(text: &str) -> impl Iterator<Item = Range<usize>> {
    MARK.find_iter(text).map(|mark| mark.range())
}

/// `text` without what is marked.
pub(super) fn unmarked(text: &str) -> String {
    MARK.replace_all(text, LEFT_OUT).into_owned()
}

/// `text` without the sentences that touch any of `places`. Half a sentence could say the opposite
/// of the whole.
pub(super) fn without(text: &str, places: &[Range<usize>]) -> String {
    let mut kept = String::new();
    for (at, sentence) in text.split_sentence_bound_indices() {
        let rest = sentence.trim_start_matches([' ', '\t', '-', '>']);
        let (lead, inner) = (&sentence[..sentence.len() - rest.len()], rest.trim_end());
        if inner.is_empty()
            || !places.iter().any(|it| it.start < at + sentence.len() && at < it.end)
        {
            kept += sentence;
        } else {
            kept.extend([lead, LEFT_OUT, &rest[inner.len()..]]);
        }
    }
    kept
}

//! Providers' tokens, known by their shape. The rules are the files in `tokens/`.

use std::ops::Range;

use super::{Hit, is_token_byte, look, pattern::Pattern, run_end, run_start, starts_word};

include!(concat!(env!("OUT_DIR"), "/TOKENS"));
include!(concat!(env!("OUT_DIR"), "/PROVIDERS"));

/// A shorter mark of letters and digits turns up by chance inside words and encoded data.
const TELLING_MARK: usize = 4;

/// How far before the unbroken text a shape may start, for a word such as `Bearer`.
const LEAD: usize = 16;

/// No token is shorter.
const SHORTEST: usize = 16;

pub(super) struct Token {
    name: &'static str,
    /// One of these is in each token, though not always at its start.
    pub(super) marks: &'static [&'static str],
    /// The whole token. If it has a capture group, that alone is the secret.
    shape: Pattern,
    /// With one of these in the same unbroken text, it is a sample.
    unless: &'static [&'static str],
}

impl Token {
    /// Adds the tokens in the unbroken text around `mark`, and returns how far it has read.
    pub(super) fn find(
        &self,
        bytes: &[u8],
        mark: Range<usize>,
        hits: &mut Vec<Hit<'static>>,
    ) -> usize {
        let met = &bytes[mark.clone()];
        // Our own codes are accepted in any letter case, so they are secrets in any.
        let is_met = |mark: &&str| mark.as_bytes() == met || mark.starts_with("hnode-");
        let by_chance = met.len() < TELLING_MARK
            && met[0].is_ascii_alphanumeric()
            && met.iter().all(|byte| is_token_byte(*byte))
            && !starts_word(bytes, mark.start);
        if by_chance || !self.marks.iter().any(is_met) {
            return mark.start;
        }
        let unbroken = |byte: u8| byte.is_ascii_graphic() && !b"\"'`\\()".contains(&byte);
        let start = run_start(bytes, mark.start, usize::MAX, unbroken);
        // A space may follow a mark such as a flag.
        let end = run_end(bytes, bytes.len().min(mark.end + 1), unbroken);
        let text = &bytes[start..end];
        let is_sample =
            self.unless.iter().any(|it| memchr::memmem::find(text, it.as_bytes()).is_some());
        if text.len() >= SHORTEST && !is_sample && look::has_random_part(text) {
            let mut from = start.saturating_sub(LEAD);
            while let Some(found) = self.shape.get().captures_at(&bytes[..end], from) {
                let whole = found.get_match();
                let mut range = found.get(1).unwrap_or(whole).range();
                from = run_end(bytes, whole.end(), is_token_byte);
                if range.end == whole.end() {
                    range.end = from;
                }
                if starts_word(bytes, whole.start()) && look::is_live(&bytes[range.clone()]) {
                    hits.push(Hit { rule: self.name, range });
                }
            }
        }
        end
    }
}

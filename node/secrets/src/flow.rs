//! The check on a text that leaves while it is still being written.
//!
//! A secret may span any number of pieces, so the end of the text waits for as long as more text
//! could make a secret of it. Ordinary words wait only until they are complete.

use crate::{
    Error, Scanner,
    file::{AHEAD, BEHIND},
    refuse, rules,
};

/// No rule looks further past a value, or past a word that announces one.
const REACH: usize = 512;

/// The same in a sentence, as in "… is the admin password".
const WORDS_REACH: usize = 64;

/// How far from a label its `=` stands, at most.
const JOINT_REACH: usize = 24;

/// A line of wrapped base64 is at least this long.
const WRAPPED: usize = 24;

/// A text that arrives in pieces.
#[derive(Default)]
pub struct Flow {
    /// The end of what has left, and all that has not.
    text: String,
    /// How many of those bytes have left.
    left: usize,
    /// How many have left in all.
    released: usize,
}

impl Flow {
    /// Adds a piece, and returns how many bytes must be [released](Flow::released) for it to have left.
    pub fn push(&mut self, piece: &str) -> usize {
        self.text.push_str(piece);
        self.released + self.text.len() - self.left
    }

    /// How many bytes have left.
    pub fn released(&self) -> usize {
        self.released
    }
}

impl Scanner {
    /// Takes from `flow` what is no secret whatever follows; or all of it, if it `is_over`.
    pub fn release(&self, place: &str, flow: &mut Flow, is_over: bool) -> Result<String, Error> {
        let Flow { text, left, .. } = flow;
        let mut end = if is_over { text.len() } else { self.settled(text) };
        if let Some(hit) = self.hits_in(text).into_iter().find(|hit| hit.range.end > *left) {
            // What follows may still show that it is none.
            if is_over || text.len() - hit.range.end > REACH || text.len() - *left > AHEAD {
                refuse(self.scan(place, text))?;
            }
            end = end.min(hit.range.start);
        }
        let end = end.max(*left);
        let released = text[*left..end].to_owned();
        let forgotten = text.floor_char_boundary(end.saturating_sub(BEHIND));
        *text = text.split_off(forgotten);
        *left = end - forgotten;
        flow.released += released.len();
        Ok(released)
    }

    /// Where the part of `text` begins that could be the start of a secret.
    fn settled(&self, text: &str) -> usize {
        let from = text.floor_char_boundary(text.len().saturating_sub(AHEAD));
        let (text, bytes) = (&text[from..], &text.as_bytes()[from..]);
        let word = text.trim_end_matches(|c| !ends_word(c)).len();
        let is_wrapped = |it: &&str| it.len() >= WRAPPED && it.is_ascii();
        let wrapped = text[..word].split_ascii_whitespace().rev().take_while(is_wrapped).last();
        // The last line may still bring the value of a label on it or above it, or a value's label.
        let near = text.floor_char_boundary(word.saturating_sub(REACH));
        let line = near + text[near..].rfind('\n').map_or(0, |at| at + 1);
        let above = near + text[near..line].trim_end().rfind('\n').map_or(0, |at| at + 1);
        let last = &text[line..];
        // In a row or a pipeline, what makes a value a secret may come much later.
        let is_far = last.contains(['|', '\t', ';'])
            || last.split(',').skip(1).any(|it| !it.starts_with(' '));
        let from_odd = if is_far {
            line
        } else {
            text.floor_char_boundary(word.saturating_sub(WORDS_REACH)).max(line)
        };
        let odd = text[text[..from_odd].trim_end_matches(|c| !ends_word(c)).len()..]
            .split(ends_word)
            .find(|it| !is_ordinary(it));
        let place = |part: &str| part.as_ptr().addr() - text.as_ptr().addr();
        let starts = [
            wrapped.map(place),
            odd.map(place),
            rules::after_marks(&bytes[above..], opens_value).map(|at| line.max(above + at)),
            rules::unfinished_phrase(&bytes[..word]),
            self.encoded.unfinished(bytes),
            self.known.iter().filter_map(|known| known.unfinished(bytes)).min(),
        ];
        from + text.floor_char_boundary(starts.into_iter().flatten().fold(word, usize::min))
    }
}

/// Chinese, Japanese and Thai put no space between words.
fn ends_word(c: char) -> bool {
    c.is_ascii_whitespace()
        || matches!(c, '\u{e00}'..='\u{eff}' | '\u{3000}'..='\u{9fff}' | '\u{ff00}'..='\u{ffef}')
}

/// Where a value with spaces in it may begin, in what follows a word such as "password".
fn opens_value(after: &[u8]) -> Option<usize> {
    let is_joint = |at: usize| b":=>".contains(&after[at]) || after[at..].starts_with(b" is ");
    let is_quote = |at: usize| {
        after[at] == b'"'
            || (after[at] == b'\'' && !after[..at].last().is_some_and(u8::is_ascii_alphabetic))
    };
    (0..after.len()).find(|at| is_quote(*at) || (*at < JOINT_REACH && is_joint(*at)))
}

/// Whether a word is short, or is letters as prose has them.
fn is_ordinary(word: &str) -> bool {
    let mut letters = word.trim_matches(|c| ".,;:!?()\"'*_`".contains(c)).chars();
    word.len() < 6
        || (letters.next().is_none_or(char::is_alphabetic)
            && letters
                .all(|c| c == '\'' || !(c.is_ascii() || c.is_uppercase()) || c.is_lowercase()))
}

#[cfg(test)]
pub(crate) mod tests {
    use data_encoding::{BASE64, HEXLOWER};

    use super::*;
    use crate::tests::{key_block, phrase, random};

    /// What leaves of these pieces, and whether all of them passed.
    fn leaving<'a>(scanner: &Scanner, pieces: impl IntoIterator<Item = &'a str>) -> (String, bool) {
        let (mut flow, mut left) = (Flow::default(), String::new());
        for piece in pieces.into_iter().map(Some).chain([None]) {
            flow.push(piece.unwrap_or_default());
            match scanner.release("x", &mut flow, piece.is_none()) {
                Ok(released) => left += &released,
                Err(_) => return (left, false),
            }
        }
        (left, true)
    }

    /// How many bytes leave of the first secret in `text`, which comes a character at a time.
    pub(crate) fn leaked(scanner: &Scanner, text: &str) -> usize {
        let (left, has_passed) = leaving(scanner, text.split_inclusive(|_| true));
        let first = scanner.hits_in(text).into_iter().next();
        assert!(text.starts_with(&left) && has_passed == first.is_none(), "{text}");
        assert!(!has_passed || left == text, "{text}");
        first.map_or(0, |hit| left.len().saturating_sub(hit.range.start))
    }

    #[test]
    fn prose_leaves_a_word_at_a_time() {
        let mut flow = Flow::default();
        for (piece, due) in [
            ("Hello wor", "Hello "),
            ("ld, it's", "world, "),
            (" done.\nstep 1\n", "it's done.\nstep 1\n"),
            ("版本已经发布。", "版本已经发布。"),
            ("A token expires. See v1.2.34 ", "A token expires. See "),
            (
                &"for more of that, ".repeat(4),
                &format!("v1.2.34 {}", "for more of that, ".repeat(4)),
            ),
            ("\nThe password is in ", "\nThe password"),
            ("the drawer.\n", " is in the drawer.\n"),
        ] {
            flow.push(piece);
            assert_eq!(Scanner::default().release("x", &mut flow, false).unwrap(), due);
        }
    }

    #[test]
    fn nothing_leaves_of_a_known_value_or_of_wrapped_base64() {
        let (mut scanner, key, own) =
            (Scanner::default(), [0x9c, 0xd7, 0xe3, 0xab].repeat(8), phrase());
        scanner.learn_variable("DB_PASSWORD", "we walked\nby the lake");
        scanner.learn_phrase(&own);
        scanner.learn_key(&key);
        let wrapped =
            BASE64.encode(format!("{}ghp_{}", "and so on, ".repeat(6), random(36)).as_bytes());
        let wrapped = format!("{}\n{}\n{}", &wrapped[..64], &wrapped[64..128], &wrapped[128..]);
        for secret in ["we walked\nby the lake", &own, &HEXLOWER.encode(&key), &wrapped] {
            assert_eq!(leaked(&scanner, &format!("It is:\n{secret}\nBye.")), 0, "{secret}");
        }
        // Too little to tell from any other number.
        assert!(leaked(&scanner, &format!("It is {key:#?}.")) <= "156,\n    ".len());
        assert!(leaked(&scanner, &format!("It is {key:02x?}.")) <= "9c, ".len());
    }

    #[test]
    fn of_a_key_block_only_the_title_leaves_and_of_anothers_phrase_two_words() {
        let (block, phrase) = (key_block(), phrase());
        assert!(leaked(&Scanner::default(), &block) <= block.find('\n').unwrap() + 1);
        for gap in [" ", "\n", ",\n  7. "] {
            let two = phrase.split(' ').take(2).map(|word| word.len() + gap.len()).sum();
            assert!(leaked(&Scanner::default(), &phrase.replace(' ', gap)) <= two);
        }
    }

    #[test]
    fn a_long_text_leaves_whole_and_little_of_it_is_kept() {
        for filler in ["word ", "x", "é", "abandon "] {
            let piece = filler.repeat(3000);
            let mut flow = Flow::default();
            for _ in 0..60 {
                flow.push(&piece);
                Scanner::default().release("x", &mut flow, false).unwrap();
                assert!(flow.text.len() <= AHEAD + BEHIND + 8);
            }
            assert!(leaving(&Scanner::default(), [&*piece; 30]) == (piece.repeat(30), true));
        }
    }
}

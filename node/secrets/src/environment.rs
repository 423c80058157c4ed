//! Secrets known because the environment holds them.

use memchr::memmem::Finder;

use super::rules::{is_path, is_placeholder, listed, only_describes, words};
use super::{Hit, file};

/// A variable is secret if a word of its name ends in one of these.
const NAMES: [&str; 7] = ["key", "token", "secret", "password", "passwd", "passphrase", "invite"];

/// Stock values, which guard nothing and turn up in ordinary text.
const STOCK: &str = "password postgres changeme disabled localhost development production";

/// One variable's value. It has no `Debug`, so it cannot be logged.
pub(super) struct Known {
    rule: String,
    spellings: Vec<Finder<'static>>,
}

impl Known {
    /// `None` for a variable that holds no secret, or one too short to tell from ordinary text.
    pub(super) fn new((name, value): (String, String)) -> Option<Known> {
        let words = words(&name);
        let secret =
            |word: &String| NAMES.iter().any(|end| word.trim_end_matches('s').ends_with(end));
        if !words.iter().any(secret)
            || only_describes(&words)
            || name.starts_with("GIT_CONFIG_KEY_")
        {
            return None;
        }
        let value = value.trim();
        let all = |test: fn(&u8) -> bool| value.as_bytes().iter().all(test);
        let least = if all(u8::is_ascii_alphabetic) || all(u8::is_ascii_digit) { 8 } else { 6 };
        let stands_in = is_placeholder(value) && value.len() < 32;
        if value.len() < least
            || stands_in
            || is_path(value)
            || listed(STOCK, &value.to_lowercase())
        {
            return None;
        }
        let mut spellings =
            vec![value.as_bytes().to_vec(), value.encode_utf16().map(file::narrow).collect()];
        spellings.dedup();
        Some(Known {
            rule: format!("the value of ${name}"),
            spellings: spellings.iter().map(|bytes| Finder::new(bytes).into_owned()).collect(),
        })
    }

    pub(super) fn find(&self, bytes: &[u8]) -> Vec<Hit<'_>> {
        let ranges = self
            .spellings
            .iter()
            .flat_map(|finder| finder.find_iter(bytes).map(|at| at..at + finder.needle().len()));
        ranges.map(|range| Hit { rule: &self.rule, range }).collect()
    }
}

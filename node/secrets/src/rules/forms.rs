//! The ways in which a text says that a value is a secret. The rules are in `forms/`.

use std::{ops::Range, sync::LazyLock};

use regex::bytes::RegexSet;

use super::pattern::Pattern;
use super::value::{Need, Setting, Value};
use super::{Hit, label, shapes, starts_word, table, within};

// The forms that are tried at every label, and those with marks of their own.
include!(concat!(env!("OUT_DIR"), "/LABELLED"));
include!(concat!(env!("OUT_DIR"), "/MARKED"));

/// How far a form reaches to either side of its label or mark.
const REACH: usize = 256;

/// Tells in one search which forms fit what follows a label.
static FITS: LazyLock<RegexSet> =
    LazyLock::new(|| Pattern::set(LABELLED.iter().map(|form| &form.after)));

/// The value is what a pattern captures, or else it starts where `after` ends.
pub(super) struct Form {
    pub(super) marks: &'static [&'static str],
    /// What follows the label or mark. It starts with `^`.
    after: Pattern,
    /// What its line holds up to the end of the label or mark. It ends with `$`.
    before: Option<Pattern>,
    /// The least that the value must look like, even under the surest label.
    need: Need,
    /// The most that it must look like, even under a doubtful one.
    enough: Need,
    setting: Setting,
}

/// Adds the secrets of the label around `mark`, and returns how far it has read.
pub(super) fn at_label(bytes: &[u8], mark: Range<usize>, hits: &mut Vec<Hit<'static>>) -> usize {
    let name = label::name(bytes, mark);
    // The rule for URLs knows better where the password of `x-access-token:…@host` ends.
    let is_user =
        || bytes[..name.start].ends_with(b"://") && shapes::url(bytes, name.start - 3).is_some();
    if let Some(need) = label::need(bytes, name.clone()).filter(|_| !is_user()) {
        let fitting = FITS.matches(&within(bytes, name.end, REACH)[name.end..]);
        hits.extend(fitting.iter().find_map(|form| LABELLED[form].secret(bytes, name.end, need)));
        table::column(bytes, name.clone(), need, hits);
    }
    name.end
}

impl Form {
    pub(super) fn at_mark(&self, bytes: &[u8], mark: Range<usize>) -> Option<Hit<'static>> {
        let stands_alone =
            starts_word(bytes, mark.start) || !bytes[mark.start].is_ascii_alphabetic();
        // A word of a name in camel case stands alone too.
        (stands_alone || bytes[mark.start].is_ascii_uppercase())
            .then(|| self.secret(bytes, mark.end, Need::Literal))?
    }

    fn secret(&self, bytes: &[u8], at: usize, need: Need) -> Option<Hit<'static>> {
        let (after, following) = (self.after.get(), &within(bytes, at, REACH)[at..]);
        let start = at + after.find(following)?.end();
        let captured = |found: regex::bytes::Captures, from: usize| {
            found.iter().skip(1).flatten().next().map(|it| from + it.start()..from + it.end())
        };
        let mut exact = None;
        if let Some(before) = &self.before {
            let (before, far) = (before.get(), at.saturating_sub(REACH));
            let line = memchr::memrchr(b'\n', &bytes[far..at]).map_or(far, |it| far + it + 1);
            if before.captures_len() > 1 {
                exact = captured(before.captures(&bytes[line..at])?, line);
            } else if !before.is_match(&bytes[line..at]) {
                return None;
            }
        }
        if after.captures_len() > 1 {
            exact = captured(after.captures(following)?, at);
        }
        let need = need.max(self.need).min(self.enough);
        match exact {
            Some(range) => Value::exactly(range, self.setting).secret(bytes, need),
            None => Value::secret_at(bytes, start, self.setting, need),
        }
    }
}

//! A regular expression that is compiled when it is first used.

use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder, RegexSet, RegexSetBuilder};

/// A pattern over bytes, in which classes and letter case are those of ASCII.
pub(super) struct Pattern {
    source: &'static str,
    compiled: OnceLock<Regex>,
}

#[expect(clippy::expect_used, reason = "the patterns are constants, and a test runs them all")]
impl Pattern {
    pub(super) const fn new(source: &'static str) -> Pattern {
        Pattern { source, compiled: OnceLock::new() }
    }

    pub(super) fn set<'a>(patterns: impl Iterator<Item = &'a Pattern>) -> RegexSet {
        let sources = patterns.map(|pattern| pattern.source);
        RegexSetBuilder::new(sources).unicode(false).build().expect("the patterns compile")
    }

    pub(super) fn get(&self) -> &Regex {
        self.compiled.get_or_init(|| {
            RegexBuilder::new(self.source).unicode(false).build().expect("the pattern compiles")
        })
    }
}

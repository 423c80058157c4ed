//! Paths and hosts that say something about the sender's machine. They are listed, not refused.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

/// A private path or host in a text.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Private {
    /// The path or host.
    pub text: String,
    /// Its bytes in the text.
    pub range: Range<usize>,
}

static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x-u)
        (?: /home/ | /Users/ | /root/ | ~/\. | \b[A-Za-z]:[\\/]+Users[\\/]+ ) [^\s"'`<>()\[\]{},;:|*]+
      | \b (?: 10\.\d{1,3} | 192\.168 | 172\.(?:1[6-9]|2\d|3[01]) ) \.\d{1,3}\.\d{1,3} \b
      | \b [a-z0-9][a-z0-9.-]* \. (?: internal | intranet | corp | lan | local | home\.arpa | ts\.net ) \b
    "#;
    #[expect(clippy::expect_used, reason = "the pattern is a constant")]
    Regex::new(pattern).expect("the pattern compiles")
});

/// Every path in somebody's home folder and every host on a private network, in order.
pub fn private(text: &str) -> Vec<Private> {
    let found = PATTERN.find_iter(text.as_bytes()).filter_map(|found| {
        let matched = text.get(found.range())?;
        let matched = matched.split(['。', '，', '；', '）', '、']).next()?.trim_end_matches('.');
        let range = found.start()..found.start() + matched.len();
        stands_alone(&text[..range.start], matched, &text[range.end..])
            .then(|| Private { text: matched.to_owned(), range })
    });
    found.collect()
}

/// Rules out `src/home/page.tsx`, `.env.local`, `settings.local.json` and `threading.local()`.
fn stands_alone(before: &str, matched: &str, after: &str) -> bool {
    let word = |c: char| c.is_ascii_alphanumeric();
    if before.ends_with(|c| word(c) || c == '.') {
        return false;
    }
    if matched.contains(['/', '\\']) {
        return true;
    }
    let goes_on =
        after.starts_with('(') || after.strip_prefix('.').is_some_and(|a| a.starts_with(word));
    let used_as_host = before.ends_with("://") || before.ends_with('@') || after.starts_with(':');
    let could_be_code =
        matched.ends_with(".local") && !matched.contains(|c: char| c == '-' || c.is_ascii_digit());
    !goes_on && (used_as_host || !could_be_code)
}

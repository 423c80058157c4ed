//! Secrets known by their shape, and the one search that starts every rule.

mod commands;
mod labelled;
mod phrase;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use memchr::memmem;

pub(crate) use self::labelled::{is_path, is_placeholder, listed, only_describes, words};
use crate::{Hit, run_end};

/// A private key block is at most this long; a 16,384-bit RSA key takes 13 KiB.
const MAX_KEY_BLOCK: usize = 32 << 10;

/// The longest `user:password@` that is looked for in a URL.
const MAX_USER_INFO: usize = 2048;

/// Tokens that announce themselves: what they are, their prefixes, and the least that follows one.
const TOKENS: &[(&str, &[&str], usize)] = &[
    ("an API key (sk-)", &["sk-"], 16),
    ("an AWS access key", &["AKIA", "ASIA"], 16),
    ("a GitHub token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"], 20),
    ("a GitLab token", &["glpat-", "glrt-", "gldt-"], 20),
    (
        "a Slack token",
        &["xoxa-", "xoxb-", "xoxc-", "xoxe-", "xoxo-", "xoxp-", "xoxr-", "xoxs-", "xapp-"],
        10,
    ),
    ("a webhook secret", &["hooks.slack.com/services/", "discord.com/api/webhooks/", "whsec_"], 24),
    ("a Google credential", &["AIza", "GOCSPX-", "ya29."], 28),
    ("a Stripe key", &["sk_live_", "sk_test_", "rk_live_", "rk_test_"], 16),
    ("a package registry token", &["npm_", "pypi-AgE", "dckr_pat_", "rubygems_"], 27),
    ("a model provider's key", &["hf_", "gsk_", "xai-", "pplx-", "r8_", "nvapi-"], 30),
    ("a cloud service token", &["dop_v1_", "shpat_", "shpss_", "lin_api_", "ntn_", "sbp_"], 30),
    ("a cloud service token", &["SG.", "hvs.", "tskey-", "sntrys_", "ATATT3", "PMAK-"], 24),
    ("a private key", &["AGE-SECRET-KEY-1", "nsec1", "xprv"], 50),
    ("an invite code", &["hnode-invite-"], 16),
    ("a relay's join string", &["hnode-join-"], 16),
    ("a ConnectOnion handoff code", &["coh1.", "coh2.", "coh3."], 40),
];

/// What to try where the search finds a pattern.
#[derive(Clone, Copy)]
enum Rule {
    Token { name: &'static str, prefix: &'static str, least: usize },
    Jwt,
    KeyBlock,
    Url,
    Label,
    Command,
}

static SEARCH: LazyLock<(AhoCorasick, Vec<Rule>)> = LazyLock::new(|| {
    let tokens = TOKENS.iter().flat_map(|&(name, prefixes, least)| {
        prefixes.iter().map(move |&prefix| (prefix, Rule::Token { name, prefix, least }))
    });
    let (patterns, rules): (Vec<_>, Vec<_>) = tokens
        .chain([("eyJ", Rule::Jwt), ("BEGIN ", Rule::KeyBlock), ("://", Rule::Url)])
        .chain(labelled::WORDS.map(|word| (word, Rule::Label)))
        .chain(commands::FLAGS.map(|(program, _)| (program, Rule::Command)))
        .unzip();
    let mut builder = AhoCorasick::builder();
    builder.ascii_case_insensitive(true).match_kind(MatchKind::LeftmostLongest);
    #[expect(clippy::expect_used, reason = "the patterns are constants, far below any limit")]
    (builder.build(patterns).expect("the patterns compile"), rules)
});

pub(super) fn find(bytes: &[u8]) -> Vec<Hit<'static>> {
    let (search, rules) = &*SEARCH;
    let mut hits: Vec<_> =
        memchr::memchr_iter(b'-', bytes).filter_map(|at| invite(bytes, at)).collect();
    // Skipping what a shape has claimed keeps the scan linear on a text full of prefixes.
    let mut claimed = 0;
    for found in search.find_iter(bytes) {
        let at = found.start();
        if at < claimed {
            continue;
        }
        let rule = rules[found.pattern().as_usize()];
        let named = |rule, range: Option<Range<usize>>| range.map(|range| Hit { rule, range });
        let hit = match rule {
            Rule::Token { name, prefix, least } => named(name, token(bytes, at, prefix, least)),
            Rule::Jwt => named("a JSON web token", jwt(bytes, at)),
            Rule::KeyBlock => named("a private key block", key_block(bytes, at)),
            Rule::Url => named("a password in a URL", url_password(bytes, at)),
            Rule::Label => labelled::value(bytes, found.range()),
            Rule::Command => named("a password in a command", commands::password(bytes, at)),
        };
        if let Some(hit) = hit {
            claimed = match rule {
                Rule::Command => at,
                Rule::Label => hit.range.start,
                _ => hit.range.end,
            };
            hits.push(hit);
        }
    }
    hits.extend(phrase::find(bytes));
    hits
}

/// Whether another rule's name for the same bytes says more than this one.
pub(super) fn is_vague(rule: &str) -> bool {
    labelled::RULES.contains(&rule)
}

fn is_token_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_')
}

/// Whether a word starts here: "task-" holds no `sk-`.
fn starts_word(bytes: &[u8], at: usize) -> bool {
    !bytes[..at].last().is_some_and(u8::is_ascii_alphanumeric)
}

fn token(bytes: &[u8], at: usize, prefix: &str, least: usize) -> Option<Range<usize>> {
    /// Enough of a token to judge it by.
    const SAMPLE: usize = 256;
    let start = at + prefix.len();
    // Our own codes are accepted in any letter case, so they are secrets in any.
    let exact = &bytes[at..start] == prefix.as_bytes() || prefix.starts_with("hnode-");
    if !exact || !starts_word(bytes, at) {
        return None;
    }
    let inner = if prefix.ends_with('/') { b'/' } else { b'.' };
    let joined = prefix.ends_with(['/', '.']);
    let part = |byte| is_token_byte(byte) || (joined && byte == inner);
    let sample = &bytes[..bytes.len().min(start + SAMPLE)];
    let body = &bytes[start..run_end(sample, start, part)];
    let plausible = match prefix {
        "AKIA" | "ASIA" => {
            let upper = |byte: u8| byte.is_ascii_uppercase() || byte.is_ascii_digit();
            run_end(body, 0, upper) >= least
                && run_end(body, 0, |b| b.is_ascii_alphanumeric()) <= 20
        }
        _ => body.len() >= least && !is_name(body),
    };
    plausible.then(|| {
        let end = run_end(bytes, start, part);
        at..end - bytes[at..end].iter().rev().take_while(|byte| **byte == b'.').count()
    })
}

/// Whether this reads as short words, such as the rest of `npm_config_fetch_retry_maxtimeout`.
fn is_name(body: &[u8]) -> bool {
    body.split(|byte| !byte.is_ascii_alphanumeric()).all(|word| {
        let letters = &word[..run_end(word, 0, |byte| byte.is_ascii_alphabetic())];
        let digits = &word[letters.len()..];
        let one_case = letters.iter().all(u8::is_ascii_uppercase)
            || letters.iter().skip(1).all(u8::is_ascii_lowercase);
        word.len() < 16 && one_case && digits.len() <= 2 && digits.iter().all(u8::is_ascii_digit)
    })
}

fn jwt(bytes: &[u8], at: usize) -> Option<Range<usize>> {
    if !bytes[at..].starts_with(b"eyJ")
        || at.checked_sub(1).is_some_and(|before| bytes[before] == b'-' || !starts_word(bytes, at))
    {
        return None;
    }
    let (mut end, mut parts) = (run_end(bytes, at, is_token_byte), 1);
    let header = end - at;
    while parts < 5 && bytes.get(end) == Some(&b'.') {
        let next = run_end(bytes, end + 1, is_token_byte);
        // A part may be empty, but a dot that ends the token is a full stop.
        if next == end + 1 && parts >= 3 {
            break;
        }
        (end, parts) = (next, parts + 1);
    }
    (parts >= 3 && header >= 10).then_some(at..end)
}

/// From `-----BEGIN … PRIVATE KEY-----` to its end line, or to the end of a key that was cut short.
fn key_block(bytes: &[u8], at: usize) -> Option<Range<usize>> {
    let bytes = &bytes[..bytes.len().min(at + MAX_KEY_BLOCK)];
    let is_title = |byte: u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b' ';
    let line_end = |from| run_end(bytes, run_end(bytes, from, is_title), |byte| byte == b'-');
    let dashes = bytes[..at].iter().rev().take(6).take_while(|b| matches!(b, b'-' | b' ')).count();
    if dashes < 4 {
        return None;
    }
    let start = run_end(bytes, at - dashes, |byte| byte == b' ');
    let mut end = line_end(at);
    memmem::find(&bytes[at..end], b"PRIVATE KEY")?;
    if let Some(last) = memmem::find(&bytes[end..], b"---END ") {
        return Some(start..line_end(end + last + 3));
    }
    loop {
        let line = run_end(bytes, end, |byte| byte.is_ascii_whitespace());
        let next = run_end(bytes, line, |b| b.is_ascii_alphanumeric() || b"+/=".contains(&b));
        let whole_line = bytes.get(next).is_none_or(|byte| b"\r\n".contains(byte));
        if next == line || (next - line < 16 && !whole_line) {
            return Some(start..end);
        }
        end = next;
    }
}

/// The password in `scheme://user:password@host`, with `at` on the `://`.
fn url_password(bytes: &[u8], at: usize) -> Option<Range<usize>> {
    let bytes = &bytes[..bytes.len().min(at + MAX_USER_INFO)];
    let in_url = |byte: u8| byte > b' ' && !b"\"'`\\".contains(&byte);
    let colon = run_end(bytes, at + 3, |byte| in_url(byte) && !b":/[?#".contains(&byte));
    let has_scheme =
        bytes[..at].iter().rev().take(2).filter(|b| b.is_ascii_alphanumeric()).count() == 2;
    if !has_scheme || bytes.get(colon) != Some(&b':') {
        return None;
    }
    let rest = &bytes[colon + 1..run_end(bytes, colon + 1, in_url)];
    let authority = &rest[..run_end(rest, 0, |byte| byte != b'/')];
    let length = match memchr::memrchr(b'@', authority) {
        Some(length) => length,
        // What follows the colon is a port, or else a password with a slash in it.
        None if run_end(rest, 0, |b| b.is_ascii_digit()) == run_end(rest, 0, is_token_byte) => {
            return None;
        }
        None if authority.eq_ignore_ascii_case(b"port") => return None,
        None => memchr::memchr(b'@', rest)?,
    };
    let password = std::str::from_utf8(&rest[..length]).ok()?;
    (!labelled::is_placeholder(password)).then_some(colon + 1..colon + 1 + length)
}

/// A ConnectOnion invite: three groups of five from an alphabet without I, O, 0 and 1.
fn invite(bytes: &[u8], first_dash: usize) -> Option<Hit<'static>> {
    let range = first_dash.checked_sub(5)?..first_dash + 12;
    let code = bytes.get(range.clone()).filter(|code| code[11] == b'-')?;
    let groups = [&code[..5], &code[6..11], &code[12..]];
    let in_alphabet = |b: &u8| matches!(b, b'A'..=b'H' | b'J'..=b'N' | b'P'..=b'Z' | b'2'..=b'9');
    let is_word = |group: &[u8]| {
        group.iter().all(u8::is_ascii_uppercase) && group.iter().any(|b| b"AEU".contains(b))
    };
    let found = groups.iter().all(|group| group.iter().all(in_alphabet))
        && code.iter().any(u8::is_ascii_uppercase)
        && !groups.into_iter().all(is_word)
        && starts_word(bytes, range.start)
        && !bytes.get(range.end).is_some_and(u8::is_ascii_alphanumeric);
    found.then_some(Hit { rule: "a ConnectOnion invite code", range })
}

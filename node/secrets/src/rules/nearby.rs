//! Values that look so much like secrets that a telling word anywhere near them is enough, as in
//! `smtp.login(user, "…")`. This finds what no form foresees, in any language.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem;

use super::search::Search;
use super::vocabulary::{listed, words};
use super::{Hit, is_token_byte, label, look, run_end, run_start, tokens, value, within};
use crate::{REDACTED, layers, past_binary};

/// How long a value may be. Anything longer is data.
const LENGTHS: Range<usize> = 8..129;

/// A value this long at the start of a line is a line of encoded data.
const DATA_LINE: usize = 60;

/// A longer value is no password that a person typed.
const MAX_PASSWORD: usize = 32;

/// How far before a value a word counts.
const REACH: usize = 120;

/// Over how many line ends a word may count.
const MAX_LINES: usize = 3;

/// Compressed data spells a word this short, near something like a password, once in 100 MB.
const CHANCE_CUE: usize = 4;

/// Right before a value, these say that it is something else.
const HARMLESS: &str = "address blob boundary build challenge checksum ciphertext commit digest \
    etag expected fingerprint guid h hash id ids oid integrity iv kid md modulus n nonce pk pub \
    pubkey public ref rev rsa serial sha sig signature state tag thumbprint uid uuid version x \
    y";

/// Words of signing in and connecting.
const ACCOUNTS: &str = "account admin auth authenticate authorization basic bind btoa community \
    connect connection cookie credential credentials ftp imap keystore ldap login logon mysqli \
    pass pdo psk pwd secure signin signtool smtp ssid unlock user username vpn wifi";

/// Words of code that takes a key.
const KEYS: &str = "aes api apikey cipher client decrypt encrypt fernet hmac jwt key oauth sign \
    token";

/// What a word leads one to expect.
#[derive(Clone, Copy, PartialEq)]
enum Cue {
    /// A password, here or on the next lines.
    Password,
    /// A password or a key.
    Account,
    /// A key in quotes.
    Key,
    /// A key, even in hex.
    Provider,
}

static CUES: LazyLock<Search<Cue>> = LazyLock::new(|| {
    let lists = [
        (Cue::Password, label::PASSWORDS),
        (Cue::Password, "chpasswd creds secret"),
        (Cue::Account, ACCOUNTS),
        (Cue::Key, KEYS),
    ];
    let listed = lists.into_iter().flat_map(|(cue, list)| list.split(' ').map(move |it| (it, cue)));
    Search::new(tokens::PROVIDERS.iter().map(|name| (*name, Cue::Provider)).chain(listed))
});

/// For each byte, whether it may be part of a value.
const IN_VALUE: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], b'!');
    while byte <= b'~' {
        table[byte as usize] = !matches!(
            byte,
            b'"' | b'\''..=b')' | b',' | b':'..=b'>' | b'['..=b']' | b'`' | b'{'..=b'}'
        );
        byte += 1;
    }
    table
};

/// Adds the secrets that lie outside all of `hits`.
pub(super) fn find(bytes: &[u8], hits: &mut Vec<Hit<'static>>) {
    let mut known: Vec<_> = hits.iter().map(|hit| hit.range.clone()).collect();
    known.sort_by_key(|range| range.start);
    let (mut known, mut end) = (known.into_iter().peekable(), 0);
    let in_value = |byte: u8| IN_VALUE[usize::from(byte)];
    // A value without a digit cannot be told from a name.
    loop {
        end = past_binary(bytes, end, LENGTHS.start);
        let Some(digit) = bytes[end..].iter().position(u8::is_ascii_digit) else { return };
        let start = run_start(bytes, end + digit, digit, in_value);
        end = layers::long_run_end(bytes, end + digit, in_value);
        let is_data = end - start >= DATA_LINE && bytes[..start].ends_with(b"\n");
        if is_data || !LENGTHS.contains(&(end - start)) {
            continue;
        }
        while known.next_if(|range| range.end <= start).is_some() {}
        if known.peek().is_none_or(|range| range.start >= end) {
            hits.extend(secret(bytes, start..end));
        }
    }
}

fn secret(bytes: &[u8], Range { start, mut end }: Range<usize>) -> Option<Hit<'static>> {
    end -= usize::from(matches!(&bytes[start..end], [.., before, b'.'] if *before != b'.'));
    end = run_end(within(bytes, end, 2), end, |byte| byte == b'=');
    let (before, after) = (&bytes[start.saturating_sub(REACH)..start], &bytes[end..]);
    let text =
        std::str::from_utf8(&bytes[start..end]).ok().filter(|_| stands_alone(before, after))?;
    let quoted = matches!(before.last(), Some(b'"' | b'\''));
    let is_argument =
        quoted && matches!(before, [.., b'(', _] | [.., b'(', b'b', _] | [.., b',', b' ', _]);
    let is_hex = text.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    let is_likely = match text.len() {
        _ if !is_hex => look::has_all_kinds(text) && !is_identifier(text) && !is_escaped(text),
        // Hashes and identifiers in hex are everywhere.
        32 | 40 | 64 => is_argument || before.ends_with(b" "),
        length => length == 36 && is_argument,
    };
    if !is_likely || (!is_argument && is_named_harmless(before)) {
        return None;
    }
    // Redacting shortens a text, and must not bring a word near a value that it was far from.
    let since = memmem::rfind(before, REDACTED.as_bytes()).map_or(0, |at| at + REDACTED.len());
    let cues = Some(cues(&before[since..])).filter(|cues| !cues.is_empty())?;
    let decoded = layers::base64_text(text.as_bytes()).and_then(|it| String::from_utf8(it).ok());
    let plain = decoded.as_deref().unwrap_or(text);
    let is_noise = look::is_noise(text.as_bytes());
    let is_key = decoded.is_none() && look::is_random(text) && (is_hex || is_noise);
    let is_password = plain.len() <= MAX_PASSWORD && look::is_strong(plain);
    // Without a sign, a password looks like a name, so it must stand where no name would.
    let has_sign =
        is_password && look::has_sign(text) && !text.contains('.') && !after.starts_with(b";");
    let is_apart = is_password
        && (is_noise || !has_name_parts(text))
        && (is_argument || !is_in_code(before, after));
    let expects = |&Near { cue, lines, words }: &Near| match cue {
        Cue::Provider if is_hex && !is_argument => is_key && lines == 0 && words <= 1,
        _ if is_hex => is_key && is_argument && lines == 0,
        // A Kubernetes secret says what it is several lines above its values.
        Cue::Password if decoded.is_some() => is_password,
        _ if lines > MAX_LINES => false,
        _ if is_key && is_argument => true,
        Cue::Password => has_sign || (is_apart && words <= 8) || (is_key && (lines == 0 || quoted)),
        Cue::Account if lines == 0 && words <= 6 => {
            has_sign || is_key || (is_apart && (is_argument || is_noise))
        }
        Cue::Account => has_sign,
        Cue::Key => is_key && quoted && lines == 0,
        Cue::Provider => is_key && lines == 0 && words <= 3,
    };
    (cues.iter().any(expects) && !look::stands_in(text))
        .then_some(Hit { rule: value::LABELLED, range: start..end })
}

/// Whether a value is whole, and no name of a field or a function.
fn stands_alone(before: &[u8], after: &[u8]) -> bool {
    match (before, after) {
        ([.., b'\\' | b')' | b'[' | b']' | b'}' | b'{'] | [.., b':', b':'], _) => false,
        (_, [b':' | b'(' | b'[' | b'{' | b'>', ..] | [b'"', b':', ..]) => false,
        (_, [next, ..]) => {
            !next.is_ascii_alphanumeric() && (*next >= b' ' || next.is_ascii_whitespace())
        }
        (_, []) => true,
    }
}

/// Whether a value has escapes as in a URL, and is judged once they are decoded; or tabs as `cat -t` shows them.
fn is_escaped(text: &str) -> bool {
    let is_escape = |rest: &str| {
        matches!(rest.as_bytes(), [b'0'..=b'5' | b'C' | b'E', b'0'..=b'9' | b'A'..=b'F', _, ..])
            && rest.parse::<u16>().is_err()
    };
    text.split('%').skip(1).any(is_escape) || text.contains("^I")
}

/// Whether a tag and random characters name a thing, as in `req_…`, `sha512-…` and `…-FRA`.
fn is_identifier(text: &str) -> bool {
    let has_one_case =
        |it: &str| !it.contains(char::is_uppercase) || !it.contains(char::is_lowercase);
    text.split_once(['_', '-']).is_some_and(|(tag, rest)| {
        let is_shouted = tag.len() >= 3 && tag.bytes().all(|byte| byte.is_ascii_uppercase());
        let is_tag = is_shouted
            || (tag.len() >= 2 && !tag.contains(char::is_uppercase) && look::is_name(tag));
        (is_tag && look::is_scrambled(rest.as_bytes(), 5))
            || text.split(['_', '-']).all(has_one_case)
    })
}

/// Whether a value has an acronym, a version or a counter: `toJSON2`, `ApiV3`, `lib_js_1`.
fn has_name_parts(text: &str) -> bool {
    let stem = text.trim_end_matches(|c: char| c.is_ascii_digit());
    text.as_bytes().array_windows().any(|pair: &[u8; 2]| pair.iter().all(u8::is_ascii_uppercase))
        || stem.ends_with(|c: char| c.is_ascii_uppercase() || c == '$')
        || (stem.ends_with('_') && text.len() - stem.len() == 1)
        || text.len() - stem.len() > 4
        || !text.starts_with(|c: char| c.is_ascii_alphabetic())
        || text.contains('.')
}

/// Whether a value's line has the punctuation of a program.
fn is_in_code(before: &[u8], after: &[u8]) -> bool {
    let line = &before[run_start(before, before.len(), REACH, |byte| byte != b'\n')..];
    line.iter().any(|byte| b"({;`".contains(byte))
        || line.ends_with(b",\"")
        || matches!(after, [b';' | b')' | b'<' | b',', ..] | [b' ', b'=' | b'{' | b'|', ..])
}

fn is_named_harmless(before: &[u8]) -> bool {
    let end = run_start(before, before.len(), REACH, |byte| !byte.is_ascii_alphabetic());
    let name =
        words(&String::from_utf8_lossy(&before[run_start(before, end, REACH, is_token_byte)..end]));
    name.last().is_some_and(|word| listed(HARMLESS, word))
        || label::only_describes(&name)
        || label::is_plain(&name)
}

fn is_text(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace())
}

/// Whether `bytes` look compressed or encrypted. Text has hardly any control characters, and a
/// binary record has few bytes beyond ASCII.
fn is_packed(bytes: &[u8]) -> bool {
    let count = |test: fn(&&u8) -> bool| bytes.iter().filter(test).count();
    count(|byte| matches!(byte, 1..=8 | 14..=26 | 28..=31)) >= 4
        && count(|byte| !byte.is_ascii()) >= REACH / 4
}

/// A cue, and how many lines and words back it stands.
struct Near {
    cue: Cue,
    lines: usize,
    words: usize,
}

fn cues(before: &[u8]) -> Vec<Near> {
    let mut near = Vec::new();
    CUES.each(before, |_, &cue, Range { start, end }| {
        let is_edge = |at: usize| match before.get(at.wrapping_sub(1)..=at) {
            Some([a, b]) => !a.is_ascii_alphabetic() || !b.is_ascii_lowercase(),
            _ => true,
        };
        let rest = &before[end..];
        let lines = memchr::memchr_iter(b'\n', rest).count();
        let by_chance = || end - start <= CHANCE_CUE && !is_text(rest) && is_packed(before);
        if is_edge(start) && (is_edge(end) || rest.starts_with(b"search")) && !by_chance() {
            let words = rest.split(|byte| !byte.is_ascii_alphanumeric());
            near.push(Near { cue, lines, words: words.filter(|word| !word.is_empty()).count() });
        }
    });
    near
}

//! A value that a label or a command points at: where it ends, and whether it is a secret.

use std::ops::Range;

use super::{Hit, is_token_byte, look, run_end, vocabulary, within};

pub(super) const PASSWORD: &str = "a password";
pub(super) const LABELLED: &str = "a value labelled as a secret";

/// The most of a value that is judged. All of it is redacted.
const MAX_JUDGED: usize = 256;

/// How far the quote that closes a value is looked for.
const MAX_STRING: usize = 4096;

/// What a value must look like to be a secret. The surer its label and its form, the less.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Need {
    /// Anything but a stand-in, a caption or code.
    Literal,
    /// The same, but for one short word, as tests are full of.
    Word,
    /// Mixed as passwords are, or a passphrase.
    Mixed,
    /// The same, and nothing that a program might be known by.
    Secret,
    /// The same, but for a passphrase.
    Strong,
    /// Long and random.
    Random,
    /// The same, with letters of both cases, which no hash or identifier in hex has.
    Opaque,
}

/// What surrounds a value without quotes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Setting {
    /// Perhaps code, where a bare word is a variable or a type.
    Code,
    /// Code in which only a string in quotes can be the value.
    Quoted,
    /// A shell, a URL or markup, where a bare word is itself.
    Text,
    /// The same, and the value may be all the rest of its line.
    Line,
}

pub(super) struct Value {
    range: Range<usize>,
    quoted: bool,
    setting: Setting,
}

impl Value {
    /// The value that a pattern has marked out.
    pub(super) fn exactly(range: Range<usize>, setting: Setting) -> Value {
        Value { range, quoted: setting != Setting::Line, setting }
    }

    /// The value at `start`, if it is a secret.
    pub(super) fn secret_at(
        bytes: &[u8],
        start: usize,
        setting: Setting,
        need: Need,
    ) -> Option<Hit<'static>> {
        let near = within(bytes, start, MAX_JUDGED);
        let hit = Value::at(near, start, setting).secret(bytes, need)?;
        Some(Hit { range: Value::at(bytes, start, setting).range, ..hit })
    }

    fn at(bytes: &[u8], start: usize, setting: Setting) -> Value {
        let (range, quoted) = match opening(&bytes[start..]) {
            Some((length, quote)) => {
                match closing(within(bytes, start, MAX_STRING), start + length, quote) {
                    Some(end) => (start + length..end, true),
                    None => (bare(bytes, start + length, setting), false),
                }
            }
            None => (bare(bytes, start, setting), false),
        };
        // A string that was cut short is still one.
        let is_string = range.start > start && setting == Setting::Quoted;
        Value { range, quoted, setting: if is_string { Setting::Code } else { setting } }
    }

    pub(super) fn secret(self, bytes: &[u8], need: Need) -> Option<Hit<'static>> {
        let rule = if need <= Need::Mixed { PASSWORD } else { LABELLED };
        self.meets(bytes, need).then_some(Hit { rule, range: self.range })
    }

    fn meets(&self, bytes: &[u8], need: Need) -> bool {
        if self.range.is_empty() || (!self.quoted && self.setting == Setting::Quoted) {
            return false;
        }
        let value = &*String::from_utf8_lossy(&bytes[self.range.clone()]);
        let in_code = !self.quoted && self.setting == Setting::Code;
        let is_plain = || !in_code && is_literal(value);
        let is_phrase = || look::is_passphrase(value);
        let is_strong = || {
            let is_generated = value.len() >= if need == Need::Secret { 8 } else { 12 }
                && look::is_mixed(value)
                && !look::is_name(value)
                && !value.contains(['[', '(']);
            let is_variable = in_code && look::is_name(value);
            look::is_random(value) || (look::is_strong(value) && !is_variable) || is_generated
        };
        let looks = match need {
            Need::Literal => look::is_mixed(value) || is_plain(),
            Need::Word => {
                let is_short = value.len() < 8 && value.bytes().all(|b| b.is_ascii_alphabetic());
                look::is_mixed(value) || (!is_short && is_plain())
            }
            Need::Mixed => look::is_mixed(value) || is_phrase(),
            Need::Secret => is_strong() || (is_phrase() && !value.contains(' ')),
            Need::Strong => is_strong(),
            Need::Random => look::is_random(value),
            Need::Opaque => look::is_random(value) && look::has_all_kinds(value),
        };
        let is_code = match self.setting {
            _ if self.quoted => is_between_strings,
            Setting::Line => look::is_code,
            _ => |value: &str| look::is_code(value) || value.contains(['[', '{', '`', '"']),
        };
        looks
            && (!is_code(value) || (!in_code && look::is_jumbled(value)))
            && !look::stands_in(value)
    }
}

/// Whether plain words under a password's label are one, and no caption, name or number.
fn is_literal(value: &str) -> bool {
    let is_caption = value.starts_with(char::is_uppercase) && vocabulary::words(value).len() < 3;
    let is_number = value.bytes().all(|byte| byte.is_ascii_digit());
    let is_version = !is_number && value.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    value.len() >= if is_number { 4 } else { 2 }
        && value.starts_with(|c: char| c.is_ascii_alphanumeric())
        && !(vocabulary::echoes_label(value)
            || is_caption
            || is_version
            || vocabulary::is_prose(value)
            || value.ends_with([' ', ':']))
}

/// Whether this is the code between two strings, as after the label in `"password=" + a + "&"`.
fn is_between_strings(value: &str) -> bool {
    value.starts_with([' ', ',', ')', '+', ';', '.', ':', ']', '}'])
        && (value.ends_with([' ', ',', '(', '+', '.', ':', '[', '{']) || value.contains(");"))
}

/// How long the opening of a string is, with a prefix such as `b` or `r#`, and what closes it.
fn opening(bytes: &[u8]) -> Option<(usize, &[u8])> {
    let prefixes = ["", "b", "r", "r#", "u", "f", "L", "N", "@", "<<"];
    prefixes.iter().find_map(|prefix| {
        let quote = match bytes.strip_prefix(prefix.as_bytes())? {
            rest @ ([b'"', b'"', b'"', ..] | [b'\'', b'\'', b'\'', ..]) => &rest[..3],
            rest @ [b'"' | b'\'' | b'`', ..] => &rest[..1],
            [0xe2, 0x80, 0x9c, ..] => "”".as_bytes(),
            [0xe2, 0x80, 0x98, ..] => "’".as_bytes(),
            _ => return None,
        };
        Some((prefix.len() + quote.len(), quote))
    })
}

/// Where a string ends, if it does on its line. SQL and YAML write a quote inside one twice.
fn closing(bytes: &[u8], mut at: usize, quote: &[u8]) -> Option<usize> {
    loop {
        at += match bytes.get(at..)? {
            [] | [..b' ', ..] => return None,
            [b'\\', ..] => 2,
            [b'\'', b'\'', next, ..] if quote == b"'" && next.is_ascii_alphanumeric() => 2,
            rest if rest.starts_with(quote) => return Some(at),
            _ => 1,
        };
    }
}

/// A value without quotes. A sign ends it only where it is followed as syntax is.
fn bare(bytes: &[u8], start: usize, setting: Setting) -> Range<usize> {
    let is_field = |rest: &[u8]| {
        let name = run_end(within(rest, 0, 32), 0, |b| is_token_byte(b) || b" .".contains(&b));
        name > 0 && rest[0] != b' ' && rest.get(name) == Some(&b'=')
    };
    let stops = |rest: &[u8]| match rest {
        // An escape is judged once it is decoded. The last three are punctuation beyond ASCII.
        []
        | [..=b' ', ..]
        | [b'\\', b'"' | b'\'' | b'\\' | b'n' | b'r' | b't' | b'u', ..]
        | [b'<', b'/', ..]
        | [0xe2 | 0xe3, 0x80, ..]
        | [0xef, 0xbc, ..] => true,
        [b'"' | b'\'' | b'`', next, ..] => *next <= b' ' || b"\"'`\\,;:.)]}>/+|*".contains(next),
        [b'"' | b'\'' | b'`'] => true,
        [b';' | b'&' | b',', rest @ ..] if is_field(rest) => setting != Setting::Line,
        [b';' | b',', ..] => setting == Setting::Code,
        _ => false,
    };
    let mut end = (start..bytes.len()).find(|at| stops(&bytes[*at..])).unwrap_or(bytes.len());
    let ends_line = bytes.get(end).is_none_or(|byte| b"\r\n".contains(byte));
    let syntax: &[u8] = if setting == Setting::Line && ends_line { b",;" } else { b".,;:)}]" };
    while end > start && syntax.contains(&bytes[end - 1]) {
        end -= 1;
    }
    start..end
}

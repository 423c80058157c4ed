//! What a value looks like, whatever its label: random, made up by a person, a stand-in or code.

use std::sync::LazyLock;

use bip39::Language;

use super::vocabulary::{self, listed};

/// What people and generators add to a password, and names do not have.
pub(super) const SIGNS: [char; 9] = ['!', '@', '#', '$', '%', '^', '&', '*', '?'];

/// How a name at AWS, a public key of SSH, and a test's counting bytes begin.
const NO_SECRETS: [&str; 5] =
    ["arn:", "AAAAB3NzaC1", "AAAAC3NzaC1", "AAAAE2VjZHNh", "000102030405"];

/// The shortest stretch that can be told from words.
const STRETCH: usize = 16;

/// For each letter, which letters follow it in English.
static PAIRS: LazyLock<[[bool; 26]; 26]> = LazyLock::new(|| {
    const COMMON: u32 = 3;
    // What programmers write and the plain words of the list lack.
    let jargon = ["http", "json", "xml", "sql", "jwt", "db", "pwd", "url", "cfg", "ctx", "tls"];
    let mut counts = [[0; 26]; 26];
    let plain = Language::English.word_list().iter().map(|word| (word, 1));
    for (word, weight) in plain.chain(jargon.iter().map(|word| (word, COMMON))) {
        for [first, second] in word.as_bytes().array_windows() {
            counts[usize::from(first - b'a')][usize::from(second - b'a')] += weight;
        }
    }
    counts.map(|row| row.map(|count| count >= COMMON))
});

/// Of the neighbouring characters in `text`: how many pairs no word or name would have, and how
/// many tell anything at all. Digits among digits, `aaa` and `abc` do not.
fn oddness(text: &[u8]) -> (usize, usize) {
    let (mut odd, mut telling) = (0, 0);
    for (at, &[a, b]) in text.array_windows().enumerate() {
        let is_odd = match (a.to_ascii_lowercase(), b.to_ascii_lowercase()) {
            _ if b.wrapping_sub(a) <= 1 => continue,
            _ if a.is_ascii_lowercase() && b.is_ascii_uppercase() => {
                !text.iter().skip(at + 2).take(2).all(u8::is_ascii_lowercase)
            }
            (first @ b'a'..=b'z', second @ b'a'..=b'z') => {
                let ends_capitals =
                    b.is_ascii_uppercase() && text.get(at + 2).is_some_and(u8::is_ascii_lowercase);
                ends_capitals || !PAIRS[usize::from(first - b'a')][usize::from(second - b'a')]
            }
            (b'a'..=b'z', b'0'..=b'9') | (b'0'..=b'9', b'a'..=b'z') => true,
            _ => continue,
        };
        (odd, telling) = (odd + usize::from(is_odd), telling + 1);
    }
    (odd, telling)
}

/// Whether at least `least` pairs, and a third of all, are odd.
pub(super) fn is_scrambled(text: &[u8], least: usize) -> bool {
    let (odd, telling) = oddness(text);
    odd >= least && odd * 3 >= telling
}

/// Whether half of the pairs are odd, which even a name full of acronyms does not reach.
pub(super) fn is_noise(text: &[u8]) -> bool {
    let (odd, telling) = oddness(text);
    odd >= 6 && odd * 2 >= telling
}

/// Whether some stretch of `text` reads as no words do.
pub(super) fn has_random_part(text: &[u8]) -> bool {
    let mut starts = (0..text.len()).step_by(STRETCH / 4);
    is_scrambled(text, 4)
        || starts
            .any(|start| is_scrambled(&text[start..text.len().min(start + STRETCH * 3 / 2)], 4))
}

/// Whether a text with a token's shape may be one, and is no name, mask or sample.
pub(super) fn is_live(text: &[u8]) -> bool {
    let lower = String::from_utf8_lossy(text).to_ascii_lowercase();
    has_random_part(text) && !["example", "xxxxxx", "redacted"].iter().any(|s| lower.contains(s))
}

fn is_word(text: &[u8]) -> bool {
    text.len() >= 5 && text.iter().all(u8::is_ascii_lowercase) && oddness(text).0 * 8 <= text.len()
}

/// Whether a value is long, and drawn by a machine from letters, digits and the signs of base64.
pub(super) fn is_random(value: &str) -> bool {
    let text = value.as_bytes();
    text.len() >= STRETCH
        && text.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+/=_-.~:%|".contains(byte))
        && text.split(|byte| b"/_-.:".contains(byte)).any(|part| part.len() >= STRETCH * 3 / 4)
        && !text.split(|byte| b"/-.".contains(byte)).any(is_word)
        && is_scrambled(text, 4)
        && is_live(text)
}

/// Whether a value has letters of both cases, and digits.
pub(super) fn has_all_kinds(value: &str) -> bool {
    let kinds = [u8::is_ascii_digit, u8::is_ascii_uppercase, u8::is_ascii_lowercase];
    kinds.iter().all(|kind| value.as_bytes().iter().any(kind))
}

/// Whether a value is mixed as people and generators mix passwords: `hunter2`, `my$hop`.
pub(super) fn is_mixed(value: &str) -> bool {
    let inner = value.trim_matches(SIGNS);
    let is_simple = inner.chars().all(|c| c.is_ascii_alphanumeric() || SIGNS.contains(&c));
    let mixes = || {
        vocabulary::has_own_digit(value)
            || inner.contains(SIGNS)
            || is_scrambled(value.as_bytes(), 4)
    };
    let is_number = !value.contains(|c: char| c.is_ascii_alphabetic());
    let is_made_up = !is_number && ((is_simple && mixes()) || is_numbered(value));
    value.len() >= 6 && (is_made_up || is_strong(value) || is_random(value) || is_jumbled(value))
}

/// Whether a value is plain words and then a number: `maple_tree_71`.
fn is_numbered(value: &str) -> bool {
    let stem = value.trim_end_matches(|c: char| c.is_ascii_digit());
    (2..=4).contains(&(value.len() - stem.len()))
        && stem
            .split_terminator(['-', '_'])
            .all(|word| word.len() >= 3 && word.bytes().all(|b| b.is_ascii_lowercase()))
        && vocabulary::has_own_digit(value)
        && !vocabulary::echoes_label(value)
}

/// Whether a value is drawn from the whole keyboard, so that even brackets in it are no syntax.
pub(super) fn is_jumbled(value: &str) -> bool {
    let text = value.as_bytes();
    let kind =
        |byte: &u8| (byte.is_ascii_uppercase(), byte.is_ascii_lowercase(), byte.is_ascii_digit());
    let changes = text.array_windows().filter(|[a, b]| kind(a) != kind(b)).count();
    (12..=64).contains(&text.len())
        && text.iter().all(|byte| byte.is_ascii_graphic() && !b"\"'`\\".contains(byte))
        && text.iter().filter(|byte| byte.is_ascii_uppercase()).count() >= 2
        && value.contains(['@', '#', '%', '^', '*', '~'])
        && changes * 2 > text.len()
        && is_scrambled(text, 2)
}

/// Whether a value has a sign that is not a pointer's, a variable's or a bundler's (`name$1`).
pub(super) fn has_sign(value: &str) -> bool {
    let value = value.trim_start_matches(SIGNS);
    let is_bundled = value.rsplit_once('$').is_some_and(|(_, end)| end.parse::<u8>().is_ok());
    value.contains(SIGNS) && !is_bundled && !value.starts_with('_')
}

/// Whether a value would satisfy a strict password rule, and is no name: `Tr0ub4dor&3`, `OldOak71`.
pub(super) fn is_strong(value: &str) -> bool {
    let text = value.as_bytes();
    if text.len() < 8 || !text.iter().all(u8::is_ascii_graphic) {
        return false;
    }
    if !has_all_kinds(value) {
        let signs = value.matches(['!', '#', '$', '^', '&', '*', '@']).count();
        return signs >= 2 && is_scrambled(text, 6) && !value.contains(['.', '/', '\\', '[']);
    }
    if value.contains(['/', ':', '=', '(', '[', '{', '<', ',', '\\']) || value.starts_with('-') {
        return value.contains(SIGNS) && is_scrambled(text, 5) && !value.contains(").");
    }
    // A name has its digits between its words, as `Vec3Reader` has.
    let ends_in_digit =
        value.trim_end_matches(['_', '-', '+']).ends_with(|c: char| c.is_ascii_digit());
    let is_dotted =
        value.contains('.') && (!value.contains(['!', '#', '%', '^', '*']) || value.contains("??"));
    let is_unlike_name = has_sign(value)
        || (ends_in_digit && !vocabulary::echoes_label(value))
        || text
            .array_windows()
            .any(|[a, b, c]| a.is_ascii_digit() && b"_-+".contains(b) && c.is_ascii_uppercase())
        || (is_scrambled(text, 4) && !vocabulary::echoes_label(value));
    is_unlike_name && (!is_dotted || is_scrambled(text, 6)) && vocabulary::has_own_digit(value)
}

/// Whether a value is words that a program might be known by: `colon2_token`, `my-app-v2`.
pub(super) fn is_name(value: &str) -> bool {
    value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-./:@$".contains(&byte))
        && !is_scrambled(value.as_bytes(), 3)
}

/// Whether a value is a few words drawn from a list: `correct-horse-battery-staple`.
pub(super) fn is_passphrase(value: &str) -> bool {
    // With capitals and no number, it is a caption.
    let has_number = value.contains(|c: char| c.is_ascii_digit());
    let value = &*if has_number { value.to_ascii_lowercase() } else { value.into() };
    let words: Vec<_> = value.split(['-', ' ', '.']).collect();
    let is_word = |word: &&str| word.len() >= 3 && word.bytes().all(|b| b.is_ascii_lowercase());
    let is_number = |word: &&str| word.parse::<u16>().is_ok();
    words.len() >= 4
        && words.iter().all(|word| is_word(word) || is_number(word))
        && is_word(&words[0])
        && !vocabulary::is_prose(&words.join(" "))
        && !vocabulary::echoes_label(value)
}

/// Whether a value is no secret under any label.
pub(super) fn stands_in(value: &str) -> bool {
    let decoded = crate::layers::base64_text(value.as_bytes());
    let decoded = decoded.as_deref().map(String::from_utf8_lossy);
    // In `user:password`, as Basic authentication encodes it, the user is no secret.
    let plain = decoded.as_deref().map_or(value, |text| text.rsplit(':').next().unwrap_or(text));
    is_placeholder(value)
        || is_path(value)
        || NO_SECRETS.iter().any(|start| value.starts_with(start))
        || (value.starts_with("0x") && value.len() <= "0xffffffffffffffffULL".len())
        || ["://", "\\x", "\\u", "\\0"].iter().any(|sign| value.contains(sign))
        || vocabulary::is_stock(plain.trim_end())
}

/// Whether a value stands in for a secret: a variable, a template, a mask or a keyword.
pub(crate) fn is_placeholder(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    let variable = value.strip_prefix('$').is_some_and(|name| {
        let named = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
        name.len() <= 1 || name.starts_with(['{', '(']) || (named && is_name(name))
    });
    let bracketed = [('{', '}'), ('<', '>'), ('[', ']')].iter().any(|(open, close)| {
        let plain = || value.contains(*close) || !is_scrambled(value.as_bytes(), 3);
        value.starts_with(*open) && plain()
    });
    ((variable || bracketed) && !is_jumbled(value))
        || (value.starts_with('%') && (value.ends_with('%') || value.len() == 2))
        || ["your_", "your-", "%(", "\\$"].iter().any(|start| lower.starts_with(start))
        || ["${", "#{", "{{", "…", "...", "xxxx", "***"].iter().any(|sign| lower.contains(sign))
        || lower.chars().all(|c| "x*•●#.?-_|>\\".contains(c))
        || vocabulary::is_keyword(value)
}

pub(crate) fn is_path(value: &str) -> bool {
    const ENDINGS: &str =
        "crt der env go html js json key md p12 pem pfx py rs toml ts txt yaml yml";
    ["./", "../", "~/"].iter().any(|start| value.starts_with(start))
        || value.get(1..3) == Some(":\\")
        || value.rsplit_once('.').is_some_and(|(_, ending)| listed(ENDINGS, ending))
        || (value.starts_with('/') && is_name(value) && !value.split('/').any(is_random))
}

/// Whether a value without quotes is an expression: `os.environ["X"]`, `read()`, `args.password`.
pub(super) fn is_code(value: &str) -> bool {
    let name = value.trim_start_matches(['&', '*', '!', '(', '@', ':', '-', '+', '.']);
    let rest = name.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_.$".contains(c));
    let path = &name[..name.len() - rest.len()];
    let is_member = path.contains('.')
        && path.split('.').all(|part| !part.starts_with(|c: char| c.is_ascii_digit()));
    let applies = ["(", "[", "<", "{", "::", "!(", "![", "?.", "->", "||", "&&", "==", "!="];
    let is_expression = is_member
        || applies.iter().any(|sign| rest.starts_with(sign))
        || (rest.is_empty() && name != value);
    let is_generated = has_all_kinds(value) && is_scrambled(value.as_bytes(), 4);
    (is_expression && !is_generated && !is_strong(value))
        || ["(\"", "('", "::"].iter().any(|it| value.contains(it))
}

//! Secrets known by their label: `PASSWORD=…`, `"api_key": "…"`, `--token …`, "the password is …".
//!
//! The surer the label and the plainer the assignment, the less the value has to look random.

use std::ops::Range;

use super::{Hit, run_end};

/// Every label holds one of these.
pub(super) const WORDS: [&str; 12] = [
    "pass",
    "pwd",
    "secret",
    "token",
    "key",
    "credential",
    "invite",
    "seed",
    "bearer",
    "authorization",
    "密码",
    "密钥",
];

pub(super) const RULES: [&str; 2] = ["a password", "a value labelled as a secret"];

/// Longer than any name; it keeps the scan linear inside a long run of letters.
const MAX_LABEL: usize = 64;

/// The most of a value that is judged. All of it is redacted.
const MAX_JUDGED: usize = 512;

#[derive(Clone, Copy, PartialEq)]
enum Label {
    Password,
    Secret,
    /// Such as `SORT_KEY` or `TOKEN_PROD`: a secret only if the value looks like one.
    Doubtful,
}

#[derive(Clone, Copy, PartialEq)]
enum Joint {
    /// `name=value`, as in a shell or a URL.
    Tight,
    /// `name: value`.
    Colon,
    /// `name = value`, as in code.
    Spaced,
    /// `--name value`, or a sentence.
    Beside,
}

/// The secret that follows the label around `word`, if there is one.
pub(super) fn value(bytes: &[u8], word: Range<usize>) -> Option<Hit<'static>> {
    let in_name = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
    let name_end = if bytes[word.start].is_ascii() {
        run_end(&bytes[..bytes.len().min(word.end + MAX_LABEL)], word.end, in_name)
    } else {
        word.end
    };
    let (joint, start) = joint(bytes, name_end)?;
    let (range, quoted) = extent(&bytes[..bytes.len().min(start + MAX_JUDGED)], start);
    if joint == Joint::Beside && range.len() < 6 {
        return None;
    }
    let before = bytes[..word.start].iter().rev().take(MAX_LABEL);
    let name_start = word.start - before.take_while(|byte| in_name(**byte)).count();
    let name = std::str::from_utf8(&bytes[name_start..name_end]).ok()?;
    let label = label(name, &bytes[..name_start])?;
    let ends_line = bytes.get(range.end).is_none_or(|byte| b"\r\n".contains(byte));
    let text = String::from_utf8_lossy(&bytes[range]);
    let secret = Assignment { name, label, joint, quoted, ends_line }.holds_secret(&text);
    let rule = RULES[usize::from(label != Label::Password)];
    secret.then(|| Hit { rule, range: extent(bytes, start).0 })
}

/// The lower-case words of a name in snake, kebab or camel case.
pub(crate) fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (before, c) in std::iter::once(' ').chain(name.chars()).zip(name.chars()) {
        if c.is_uppercase() && before.is_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphabetic() { c.to_ascii_lowercase() } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

/// Whether a name with these words is about a secret without holding it, as `TOKEN_FILE` is.
pub(crate) fn only_describes(words: &[String]) -> bool {
    const LAST: &str = "file path dir name type hash sha commit fingerprint length header backend";
    words.last().is_some_and(|last| listed(LAST, last))
        || words.iter().any(|word| listed("public pub publishable", word))
}

fn label(name: &str, before: &[u8]) -> Option<Label> {
    const KINDS_OF_KEY: &str = "api secret private priv access signing encryption master account";
    let mut words = words(name);
    // "private key" and "invite code" are labels of two words.
    if let (["key"], Some(before)) =
        (&words.iter().map(String::as_str).collect::<Vec<_>>()[..], before.strip_suffix(b" "))
    {
        let length =
            before.iter().rev().take(MAX_LABEL).take_while(|b| b.is_ascii_alphabetic()).count();
        words.insert(0, String::from_utf8_lossy(&before[before.len() - length..]).to_lowercase());
    }
    let (last, others) = words.split_last()?;
    let shouted = is_shouted(name);
    let ends = |endings: &str| endings.split(' ').any(|ending| last.ends_with(ending));
    let follows = |list| others.last().is_some_and(|word| listed(list, word));
    let is_sure = |word: &String| listed("password passwd secret token apikey", word);
    if only_describes(&words) || listed("id url uri", last) {
        None
    } else if ends("password passwd passphrase 密码")
        || (listed("pass pwd", last) && !others.is_empty() && (shouted || follows("db smtp admin")))
    {
        Some(Label::Password)
    } else if ends("secret token apikey secretkey privatekey 密钥")
        || (last == "key" && follows(KINDS_OF_KEY))
        || (last == "code" && follows("invite"))
    {
        Some(Label::Secret)
    } else {
        let doubtful = listed("bearer authorization credential credentials seed invite pwd", last)
            || (shouted && words.iter().any(|word| word == "key"))
            || others.iter().any(is_sure);
        doubtful.then_some(Label::Doubtful)
    }
}

/// What joins a name that ends at `from` to a value, and where that value starts.
fn joint(bytes: &[u8], from: usize) -> Option<(Joint, usize)> {
    let blanks = |from| run_end(bytes, from, |byte| matches!(byte, b' ' | b'\t'));
    let closed = run_end(bytes, from, |byte| b"\"'`]*".contains(&byte));
    let sign = blanks(closed);
    let rest = &bytes[sign..];
    let skip = |marks: &[&str]| {
        marks.iter().find(|m| rest.starts_with(m.as_bytes())).map(|m| sign + m.len())
    };
    let (joint, start) = if skip(&["==", "::"]).is_some() {
        return None;
    } else if let Some(after) = skip(&[":=", "=>", "="]) {
        // `PASSWORD= next` assigns nothing.
        if sign == closed
            && after == sign + 1
            && !matches!(bytes.get(blanks(after)), Some(b'"' | b'\''))
        {
            (Joint::Tight, after)
        } else {
            (Joint::Spaced, blanks(after))
        }
    } else if let Some(after) = skip(&[":** ", ":", "："]) {
        (Joint::Colon, blanks(after))
    } else if let Some(after) = skip(&["is: ", "is ", "是：", "是", "为"]) {
        (Joint::Beside, blanks(after))
    } else {
        (sign > closed).then_some((Joint::Beside, sign))?
    };
    let basic = bytes[start..].starts_with(b"Basic ");
    Some((joint, if basic { start + "Basic ".len() } else { start }))
}

/// The bytes of the value at `start`, and whether it is in quotes.
pub(super) fn extent(bytes: &[u8], start: usize) -> (Range<usize>, bool) {
    if let Some(&quote @ (b'"' | b'\'' | b'`')) = bytes.get(start) {
        let mut end = start + 1;
        while let Some(&byte) = bytes.get(end).filter(|byte| **byte >= b' ') {
            if byte == quote {
                return (start + 1..end, true);
            }
            end += if byte == b'\\' { 2 } else { 1 };
        }
        return (bare(bytes, start + 1), false);
    }
    (bare(bytes, start), false)
}

fn bare(bytes: &[u8], start: usize) -> Range<usize> {
    let stops = |rest: &[u8]| match rest {
        // An escape is judged once it is decoded. The last two are Chinese punctuation.
        [b'\\', b'"' | b'\'' | b'\\' | b'n' | b'r' | b't', ..]
        | [0xe3, 0x80, ..]
        | [0xef, 0xbc, ..] => true,
        [byte, ..] => *byte <= b' ' || b"\"'`".contains(byte),
        [] => true,
    };
    let end = (start..bytes.len()).find(|at| stops(&bytes[*at..])).unwrap_or(bytes.len());
    start..end - bytes[start..end].iter().rev().take_while(|byte| b".,;)}".contains(byte)).count()
}

struct Assignment<'a> {
    name: &'a str,
    label: Label,
    joint: Joint,
    quoted: bool,
    ends_line: bool,
}

impl Assignment<'_> {
    fn holds_secret(&self, value: &str) -> bool {
        let head =
            value.split([',', ';', '&', ')']).next().filter(|_| !self.quoted).unwrap_or(value);
        let shouted = is_shouted(self.name);
        let in_shell = shouted && self.joint == Joint::Tight;
        let value = if in_shell && head.is_empty() { value } else { head };
        if is_placeholder(value) || is_path(value) || (!self.quoted && is_code(value, in_shell)) {
            return false;
        }
        let mixed = value.contains(|c: char| c.is_ascii_digit())
            && value.contains(|c: char| c.is_ascii_alphabetic())
            && !value.contains(' ');
        // `password=password` passes a variable on, and `"password": "Your password"` is a caption.
        let lower = value.to_ascii_lowercase();
        let echoes = !mixed && WORDS.iter().any(|word| lower.contains(word));
        let literal = in_shell || (!echoes && (self.quoted || self.joint == Joint::Tight));
        match (self.label, self.joint) {
            (Label::Password, Joint::Beside) => {
                (mixed && !is_technical(&lower)) || (self.quoted && self.name.starts_with("--"))
            }
            (Label::Password, _) => {
                let in_yaml = self.joint == Joint::Colon
                    && self.ends_line
                    && value.is_ascii()
                    && (shouted || !(echoes || value.starts_with(char::is_uppercase)));
                let digits = value.len() >= 4 && value.bytes().all(|byte| byte.is_ascii_digit());
                literal || in_yaml || digits || (mixed && !is_technical(&lower))
            }
            (Label::Doubtful, _) | (Label::Secret, Joint::Beside) => is_random(value),
            (Label::Secret, _) => {
                let long =
                    value.len() >= 16 && value.bytes().all(|byte| byte.is_ascii_alphanumeric());
                (in_shell && value.len() >= 6) || (mixed && value.len() >= 8) || (literal && long)
            }
        }
    }
}

/// Whether a value stands in for a secret: a variable, a template, a mask or a keyword.
pub(crate) fn is_placeholder(value: &str) -> bool {
    const KEYWORDS: &str = "true false yes no on off null none nil undefined string str text \
                            required optional redacted await new self";
    let lower = value.to_ascii_lowercase();
    let variable = value.strip_prefix('$').is_some_and(|name| {
        let named = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
        let one_case = is_shouted(name) || !name.contains(|c: char| c.is_ascii_digit());
        name.len() <= 1 || name.starts_with(['{', '(']) || (named && one_case)
    });
    variable
        || value.starts_with(['{', '<', '['])
        || (value.starts_with('%') && (value.ends_with('%') || value.len() == 2))
        || ["your_", "your-", "%(", "#{", "\\$"].iter().any(|start| lower.starts_with(start))
        || value.ends_with('…')
        || value.ends_with("...")
        || lower.chars().all(|c| "x*•.?-_|>\\".contains(c))
        || listed(KEYWORDS, &lower)
}

pub(crate) fn is_path(value: &str) -> bool {
    ["./", "../", "~/"].iter().any(|start| value.starts_with(start))
        || value.get(1..3) == Some(":\\")
        || (value.starts_with('/') && value[1..].contains('/') && !value.split('/').any(is_random))
}

/// Whether a value is an expression, such as `os.environ["X"]`, `read()` or `args.password`.
fn is_code(value: &str, in_shell: bool) -> bool {
    let name = value.trim_start_matches(['&', '*', '!', '(']);
    let rest = name.trim_start_matches(|c: char| c.is_ascii_alphabetic() || matches!(c, '_' | '.'));
    if in_shell {
        return ["os.", "process.env", "env."].iter().any(|start| value.starts_with(start));
    }
    let call = rest.trim_start_matches(|c: char| c.is_ascii_digit());
    (rest.is_empty() && name.contains('.'))
        || ["(", "[", "<", "::", "!(", "?."].iter().any(|sign| call.starts_with(sign))
        || (call.starts_with('.') && call.contains('('))
}

/// Words with digits that often follow "password" and are not one.
fn is_technical(lower: &str) -> bool {
    const STARTS: &str = "sha md5 argon2 pbkdf2 base64 utf aes oauth i18n";
    STARTS.split(' ').any(|start| lower.starts_with(start)) || lower.contains(['/', ':', '='])
}

/// Whether a value has a long unbroken run that mixes letters and digits.
fn is_random(value: &str) -> bool {
    let mut runs = value.split(|c: char| !c.is_ascii_alphanumeric() && c != '+');
    let is_uuid = value.len() == 36 && value.bytes().all(|b| b.is_ascii_hexdigit() || b == b'-');
    is_uuid
        || runs.any(|run| {
            let digits = run.bytes().filter(u8::is_ascii_digit).count();
            run.len() >= 16 && digits >= 2 && digits < run.len()
        })
}

fn is_shouted(name: &str) -> bool {
    name.is_ascii() && !name.contains(|c: char| c.is_ascii_lowercase())
}

pub(crate) fn listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|entry| entry == word)
}

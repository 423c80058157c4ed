//! Words: how a name falls into them, and those that no real secret is made of.

use std::collections::HashSet;
use std::sync::LazyLock;

/// What samples, tests and defaults are made of. A value of these alone guards nothing.
const STOCK: &str = "a access admin alice asdf and another anything api app auth bad bar basic \
    baz bearer blah bob change changed client code confirm correct credential credentials \
    current data database db default demo dev development different docker empty encrypted env \
    foo for from github gitlab good guest hash hashed hello here hidden id in incorrect invalid \
    is it jwt key keyboard cat local localhost login long mariadb masked me minio mongo my mysql \
    name new no none not nothing oauth of old one open openid or other pass passphrase passw \
    passwd password phrase plain please postgres postgresql private prod production provided \
    proxy pw pwd quux qux rabbitmq random real redis refresh root sa same secret secrets secure \
    sekret sesame session set shh short some something ssw rd strong super supplied temp testing \
    text the this token top two unknown unset unused user username val valid value very weak \
    whatever word world wrong xyz";

/// One of these words marks a whole value as a stand-in.
const STAND_IN: &str = "changeme changeit dummy example fake insert mock placeholder redacted \
    removed replace sample test todo your yours yourself";

/// Words of sentences and captions, which a passphrase seldom has.
const PROSE: &str = "a an and are as at be by can do does enter for from has have if in is it \
    must no not of on or please should that the this to use used was when will with you";

/// Keywords, types, and what a program or a person reports of a password.
const KEYWORDS: &str = "any array async auto await bool boolean buffer bytes changed char \
    default disabled done enabled error expired failed false function int integer missing nil no \
    none null number object off ok on optional prompt provided required reset self str string \
    text this true unchanged undefined updated varchar void yes";

/// Terms with digits, which names are made of.
const TERMS: &str = "25519 256k1 256r1 256 384 512 128 argon2 asn1 auth0 auth1 auth2 base32 \
    base58 base64 chacha20 ec2 fts5 http1 http2 http3 i18n int16 int32 int64 int8 ipv4 ipv6 kdf2 \
    latin1 md5 pkcs12 pkcs1 pkcs5 pkcs7 pkcs8 poly1305 sha1 sha2 sha3 socks5 sqlite3 system32 \
    tls12 tls13 utf-8 utf16 utf8 v1 v2 v4 u16 u32 u64 u8 win32 x509";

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

pub(crate) fn listed(list: &str, word: &str) -> bool {
    list.contains(word)
        && list.as_bytes().split(|byte| *byte == b' ').any(|entry| entry == word.as_bytes())
}

pub(super) fn is_keyword(value: &str) -> bool {
    listed(KEYWORDS, &value.to_ascii_lowercase())
}

pub(super) fn is_prose(value: &str) -> bool {
    value.split(' ').any(|word| listed(PROSE, &word.to_ascii_lowercase()))
}

/// Whether a value speaks of secrets, as a variable or a caption would.
pub(super) fn echoes_label(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    "auth cred passw passphr pwd secret token".split(' ').any(|word| lower.contains(word))
        || words(value).iter().any(|word| listed("apikey key keys pass", word))
}

/// Whether a value has a digit that is no part of a term such as `sha256`.
pub(super) fn has_own_digit(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    let rest = TERMS.split(' ').fold(lower, |rest, term| rest.replace(term, ""));
    rest.contains(|c: char| c.is_ascii_digit())
}

/// Whether a value is such as `changeme`, `my-secret-1`, `s3cr3t` or `testpass123`.
pub(super) fn is_stock(value: &str) -> bool {
    let unmasked: String = value.chars().map(letter_for).collect();
    let made_of_stock = |value: &str| {
        let words = words(value);
        !words.is_empty() && words.iter().all(|word| is_compound(word))
    };
    let mut numbers = value.split(|c: char| !c.is_ascii_digit());
    let counts = numbers.all(|number| number.len() <= 1 || "01234567890".contains(number));
    words(value).iter().any(|word| listed(STAND_IN, word))
        || ["EXAMPLE", "example", "redacted"].iter().any(|word| value.contains(word))
        || (counts && (made_of_stock(value) || value.bytes().all(|byte| byte.is_ascii_digit())))
        || made_of_stock(&unmasked.to_ascii_lowercase())
}

/// Whether a host is one of those kept for documentation.
pub(super) fn is_sample_host(host: &str) -> bool {
    let host = host.split(['/', ':']).next().unwrap_or(host);
    words(host).iter().any(|word| listed("example host hostname foo test domain", word))
}

/// Whether a word is stock words run together.
fn is_compound(word: &str) -> bool {
    static WORDS: LazyLock<HashSet<&[u8]>> =
        LazyLock::new(|| STOCK.split(' ').chain(STAND_IN.split(' ')).map(str::as_bytes).collect());
    const LONGEST: usize = 12;
    let word = word.as_bytes();
    let mut ends = vec![0];
    for end in 1..=word.len() {
        let mut starts = ends.iter().rev().take_while(|start| end - **start <= LONGEST);
        if starts.any(|start| WORDS.contains(&word[*start..end])) {
            ends.push(end);
        }
    }
    ends.last() == Some(&word.len())
}

/// The letter that a digit or a sign stands for in `p@ssw0rd`.
fn letter_for(c: char) -> char {
    match c {
        '0' => 'o',
        '3' => 'e',
        '4' | '@' => 'a',
        '5' | '$' => 's',
        '1'..='9' => 'q',
        _ => c,
    }
}

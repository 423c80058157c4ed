//! Names that say a secret follows, such as `DB_PASSWORD`, `apiKey` and "access token".

use std::ops::Range;

use super::tokens::PROVIDERS;
use super::value::Need;
use super::vocabulary::{listed, words};
use super::{is_token_byte, run_end, run_start, within};

/// Every label holds one of these, or of `PASSWORDS`.
const MARKS: &str =
    "pass pwd secret token key cred invite seed bearer auth jwt psk salt pepper 密钥";

/// A mark has three bytes, so "pw" takes in what follows it.
const PW: [&str; 7] = ["pw ", "pw=", "pw:", "pw\"", "pw'", "pw[", "pw>"];

/// A name that ends in one of these is a password's.
pub(super) const PASSWORDS: &str = "password passwd passphrase passcode passwort kennwort passe \
    wachtwoord senha contraseña пароль Пароль パスワード 비밀번호 密码 密碼";

/// Longer than any name; it keeps the scan linear inside a long run of letters.
const MAX_NAME: usize = 64;

/// A name that ends in one of these is about a secret without holding it.
const DESCRIPTIONS: &str = "file path dir name type hash sha commit fingerprint length header \
    backend";

/// Before "key" or "token", these leave no doubt.
const SECRET_KINDS: &str = "access account admin api app application auth bearer bot client \
    consumer deploy encryption hmac jwt license licence master oauth personal priv private \
    refresh secret service session shared signing subscription webhook";

/// Before "key" or "token", these make it a means of finding or ordering things.
const PLAIN_KINDS: &str = "cache cancel cancellation change continuation cursor dedup foreign \
    group host idempotency index item lock lookup map next object page pagination partition \
    primary query range request resume routing row site sort sync unique verify verifying socket \
    websocket";

/// Before "pass" or "pw", these leave no doubt.
const ACCOUNTS: &str = "admin auth database db email ftp key keystore ldap login mail mongo mqtt \
    mysql pg postgres proxy rabbitmq redis root smtp sql ssh store user vpn wifi";

/// Words that may follow a label and leave it one, as in `TOKEN_PROD`.
const VARIANTS: &str = "b base bytes confirm confirmation data default dev hex key live material \
    local new old plain primary prod production raw secondary staging str string test text v val \
    value";

pub(super) fn marks() -> impl Iterator<Item = &'static str> {
    MARKS.split(' ').chain(PASSWORDS.split(' ').filter(|it| !it.starts_with("pass"))).chain(PW)
}

/// The name around `mark`.
pub(super) fn name(bytes: &[u8], mark: Range<usize>) -> Range<usize> {
    if !bytes[mark.clone()].is_ascii() {
        return mark;
    }
    let end = run_end(within(bytes, mark.start, MAX_NAME), mark.start, is_token_byte);
    run_start(bytes, mark.start, MAX_NAME, is_token_byte)..end
}

/// What the value of this name must look like to be a secret, or `None` if the name is no label.
pub(super) fn need(bytes: &[u8], name: Range<usize>) -> Option<Need> {
    let text = std::str::from_utf8(&bytes[name.clone()]).ok().filter(|it| it.len() < MAX_NAME)?;
    let mut words = words(text);
    // "private key" and `mail.pass` are labels of two words.
    let is_half = matches!(&words[..], [word] if listed("code key pass pw pwd token", word));
    if let (true, [before @ .., b' ' | b'.']) = (is_half, &bytes[..name.start]) {
        let start = run_start(before, before.len(), MAX_NAME, |byte| byte.is_ascii_alphabetic());
        words.insert(0, String::from_utf8_lossy(&before[start..]).to_lowercase());
    }
    if only_describes(&words) {
        return None;
    }
    let variants = words.iter().rev().take_while(|word| listed(VARIANTS, word)).count();
    let sure = (0..=variants).find_map(|dropped| {
        let need = of_words(&words[..words.len() - dropped], text)?;
        Some(if dropped == 0 { need } else { need.max(Need::Mixed) })
    });
    sure.or_else(|| {
        let (last, others) = words.split_last().filter(|_| is_shouted(text))?;
        let is_sure = |word: &String| listed("password passwd secret token apikey", word);
        (others.iter().any(is_sure) && !listed("id ids arn address url uri", last))
            .then_some(Need::Strong)
    })
}

fn of_words(words: &[String], name: &str) -> Option<Need> {
    let (last, others) = words.split_last()?;
    let ends = |endings: &str| endings.split(' ').any(|ending| last.ends_with(ending));
    let follows = |list| others.last().is_some_and(|word| listed(list, word));
    let kind = ["key", "keys", "token", "tokens"].iter().find_map(|end| last.strip_suffix(end));
    let is_of_account = |end| last.strip_suffix(end).is_some_and(|it| listed(ACCOUNTS, it));
    let of_provider = || others.last().is_some_and(|word| PROVIDERS.contains(&&**word));
    let password = if is_shouted(name) { Need::Literal } else { Need::Word };
    Some(match kind {
        _ if ends(PASSWORDS) || name.eq_ignore_ascii_case("psk") => password,
        _ if listed("pass pwd pw", last) && follows(ACCOUNTS) => password,
        _ if is_of_account("pass") || is_of_account("pwd") || is_of_account("pw") => Need::Mixed,
        // "Pass" is a verb too.
        _ if name.eq_ignore_ascii_case("pass") => Need::Strong,
        _ if listed("pass pwd pw passwords psk", last) => Need::Mixed,
        _ if ends("dbpass masterauth requirepass bindpw storepass") => Need::Mixed,
        _ if ends("secret 密钥") || (last == "code" && follows("invite")) => Need::Secret,
        Some(_) if is_plain(words) => return None,
        Some(_) if last.ends_with('s') && (follows(SECRET_KINDS) || name == "tokens") => {
            Need::Random
        }
        Some(_) if last.ends_with('s') => return None,
        Some(kind) if listed(SECRET_KINDS, kind) || follows(SECRET_KINDS) => Need::Secret,
        Some(_) if ends("token") => Need::Strong,
        Some(_) if is_shouted(name) || name.len() > "key".len() || of_provider() => Need::Random,
        Some(_) => Need::Opaque,
        None if listed("auth authorization bearer cred creds credential credentials", last) => {
            Need::Strong
        }
        None if listed("salt pepper", last) && is_shouted(name) => Need::Strong,
        None if listed("invite jwt secrets seed", last) => Need::Random,
        None => return None,
    })
}

/// Whether a name with these words is such as `nextToken` and `sort_key`.
pub(super) fn is_plain(words: &[String]) -> bool {
    matches!(words, [.., kind, last] if listed(PLAIN_KINDS, kind) && listed("key token", last))
        && !words.iter().any(|word| word == "api")
}

/// Whether a name with these words is about a secret without holding it, as `TOKEN_FILE` is.
pub(crate) fn only_describes(words: &[String]) -> bool {
    words.last().is_some_and(|last| listed(DESCRIPTIONS, last))
        || words.iter().any(|word| listed("public pub pubkey publickey publishable", word))
}

fn is_shouted(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_lowercase())
}

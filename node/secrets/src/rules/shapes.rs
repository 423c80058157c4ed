//! Secrets whose shape takes more than a pattern to tell.

use super::{Hit, is_token_byte, look, run_end, run_start, starts_word, vocabulary, within};

/// The longest `user:password@` that is looked for in a URL.
const MAX_USER_INFO: usize = 512;

pub(super) fn jwt(bytes: &[u8], at: usize) -> Option<Hit<'static>> {
    if !bytes[at..].starts_with(b"eyJ")
        || at
            .checked_sub(1)
            .is_some_and(|before| b"-_".contains(&bytes[before]) || !starts_word(bytes, at))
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
    // What a token says is no secret without the signature, or the cipher text, that ends it.
    let last = run_start(bytes, end, usize::MAX, is_token_byte);
    (parts >= 3 && header >= 10 && look::is_live(&bytes[last..end]))
        .then_some(Hit { rule: "a JSON web token", range: at..end })
}

/// The secret in `scheme://user:password@host` or `scheme://token@host`, with `at` on the `://`.
pub(super) fn url(bytes: &[u8], at: usize) -> Option<Hit<'static>> {
    let (bytes, start) = (within(bytes, at, MAX_USER_INFO), at + "://".len());
    let in_url = |byte: u8| byte > b' ' && !b"\"`\\".contains(&byte);
    let colon = run_end(bytes, start, |byte| in_url(byte) && !b":/[?#'".contains(&byte));
    if at - run_start(bytes, at, 2, |byte| byte.is_ascii_alphanumeric()) < 2 {
        return None;
    }
    let hit = |rule, range| Some(Hit { rule, range });
    let user = &bytes[start..run_end(&bytes[..colon], start, |byte| byte != b'@')];
    let is_token = || user.len() >= 20 && look::is_random(&String::from_utf8_lossy(user));
    let token = || hit("a token in a URL", start..start + user.len()).filter(|_| is_token());
    if bytes.get(colon) != Some(&b':') {
        return (start + user.len() < colon).then(token)?;
    }
    let rest = &bytes[colon + 1..run_end(bytes, colon + 1, in_url)];
    let authority = &rest[..run_end(rest, 0, |byte| byte != b'/')];
    let port = run_end(rest, 0, |byte| byte.is_ascii_digit());
    let length = match memchr::memrchr(b'@', authority) {
        Some(length) => length,
        // What follows the colon is a port, or else a password with a slash in it.
        None if port == run_end(rest, 0, is_token_byte) => return None,
        None if authority.eq_ignore_ascii_case(b"port") => return None,
        None => memchr::memchr(b'@', rest)?,
    };
    let password = std::str::from_utf8(&rest[..length]).ok()?;
    let is_word = password.bytes().all(|byte| byte.is_ascii_alphabetic());
    let is_sample = || vocabulary::is_sample_host(&String::from_utf8_lossy(&rest[length + 1..]));
    let is_filler = length < 4 || password.as_bytes() == user || password == "x-oauth-basic";
    if is_filler || look::stands_in(password) {
        return token().filter(|_| password != crate::REDACTED);
    }
    hit("a password in a URL", colon + 1..colon + 1 + length)
        .filter(|_| !(is_word && length < 12 && is_sample()))
}

/// A ConnectOnion invite: three groups of five from an alphabet without I, O, 0 and 1.
pub(super) fn invite(bytes: &[u8], first_dash: usize) -> Option<Hit<'static>> {
    let range = first_dash.checked_sub(5)?..first_dash + 12;
    let code = bytes.get(range.clone()).filter(|code| code[11] == b'-')?;
    let groups = [&code[..5], &code[6..11], &code[12..]];
    let in_alphabet = |b: &u8| matches!(b, b'A'..=b'H' | b'J'..=b'N' | b'P'..=b'Z' | b'2'..=b'9');
    let is_word = |group: &[u8]| {
        group.iter().all(u8::is_ascii_uppercase) && group.iter().any(|b| b"AEU".contains(b))
    };
    let found = groups.iter().all(|group| group.iter().all(in_alphabet))
        && code.iter().any(u8::is_ascii_uppercase)
        && groups[0] != groups[1]
        && !groups.into_iter().all(is_word)
        && starts_word(bytes, range.start)
        && !bytes.get(range.end).is_some_and(u8::is_ascii_alphanumeric);
    found.then_some(Hit { rule: "a ConnectOnion invite code", range })
}

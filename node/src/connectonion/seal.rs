//! The SDK's signatures and its sealed frames.

use std::fmt::Write;

use crypto_box::aead::Aead;
use crypto_box::{Nonce, PublicKey, SalsaBox, SecretKey};
use data_encoding::BASE64;
use serde::Deserialize;
use serde_json::{Value, json};

/// The cipher between the two one-time keys of a session, as the host sees it.
pub(super) struct Channel {
    cipher: SalsaBox,
    received: u64,
    sent: u64,
}

/// A frame inside a seal. It has no other field, so a bridge that parses it passes on nothing readable.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Sealed<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    n: u64,
    #[serde(borrow)]
    c: std::borrow::Cow<'a, str>,
}

impl<'a> Sealed<'a> {
    pub(super) fn parse(frame: &'a str) -> Option<Sealed<'a>> {
        serde_json::from_str(frame).ok().filter(|sealed: &Sealed| sealed.kind == "SEALED")
    }
}

impl Channel {
    /// The caller signs `theirs`, so a weak key exposes no session but the caller's own.
    pub(super) fn new(ours: &SecretKey, theirs: [u8; 32]) -> Channel {
        Channel { cipher: SalsaBox::new(&PublicKey::from(theirs), ours), received: 0, sent: 0 }
    }

    /// The inner frame, unless the outer one is forged, replayed or not sealed.
    pub(super) fn open(&mut self, frame: &str) -> Option<Value> {
        let Sealed { n, c, .. } = Sealed::parse(frame).filter(|sealed| sealed.n > self.received)?;
        let clear = self.cipher.decrypt(&nonce(b"c2h", n), BASE64.decode(c.as_bytes()).ok()?.as_slice()).ok()?;
        self.received = n;
        serde_json::from_slice(&clear).ok()
    }

    pub(super) fn seal(&mut self, frame: &Value) -> Option<String> {
        self.sent += 1;
        let sealed = self.cipher.encrypt(&nonce(b"h2c", self.sent), frame.to_string().as_bytes()).ok()?;
        Some(json!({"type": "SEALED", "n": self.sent, "c": BASE64.encode(&sealed)}).to_string())
    }
}

fn nonce(direction: &[u8; 3], n: u64) -> Nonce {
    let mut nonce = Nonce::default();
    nonce[..3].copy_from_slice(direction);
    nonce[16..].copy_from_slice(&n.to_be_bytes());
    nonce
}

/// What a signature covers: JSON with sorted keys, no spaces and only ASCII.
pub(super) fn canonical(mut value: Value) -> String {
    value.sort_all_objects();
    let mut ascii = String::new();
    for unit in value.to_string().encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ ..0x7f) => ascii.push(char::from(byte)),
            _ => write!(ascii, "\\u{unit:04x}").unwrap_or_default(),
        }
    }
    ascii
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn canonical_json_is_pythons() {
        let value = json!({"b": "说/\u{7f}\u{1}\n😀", "a": {"z": 1, "y": [true, null]}});
        assert_eq!(canonical(value), r#"{"a":{"y":[true,null],"z":1},"b":"\u8bf4/\u007f\u0001\n\ud83d\ude00"}"#);
    }

    #[test]
    fn a_frame_opens_once_and_in_one_direction() {
        let (host, client) = (SecretKey::from([1; 32]), SecretKey::from([2; 32]));
        let mut channel = Channel::new(&host, client.public_key().to_bytes());
        let sealed = SalsaBox::new(&host.public_key(), &client).encrypt(&nonce(b"c2h", 3), &b"[1]"[..]).unwrap();
        let frame = json!({"type": "SEALED", "n": 3, "c": BASE64.encode(&sealed)}).to_string();
        let reflected = channel.seal(&json!([2])).unwrap();
        assert_eq!(channel.open(&reflected), None);
        assert_eq!(channel.open(&frame), Some(json!([1])));
        assert_eq!(channel.open(&frame), None);
    }
}

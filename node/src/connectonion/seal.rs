//! The SDK's signatures and its sealed frames.

use std::fmt::Write;

use crypto_box::{Nonce, PublicKey, SalsaBox, SecretKey, aead::Aead};
use data_encoding::BASE64;
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use hnode_keys::{Address, Identity};
use serde::Deserialize;
use serde_json::{Map, Value, json};

/// A session's first frame: the caller's one-time key, signed for one node.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Seal {
    #[serde(rename = "type")]
    kind: String,
    /// As its caller typed it, which is how it is signed and how it must come back.
    to: String,
    pub from: Address,
    ephemeral: String,
    timestamp: u64,
    signature: String,
}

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

/// What a sealed frame holds. The unsigned copies of the payload's fields are skipped.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(super) struct Inner {
    #[serde(rename = "type")]
    pub kind: String,
    pub payload: Value,
    pub signature: String,
}

impl Seal {
    pub(super) fn parse(frame: &str) -> Option<Seal> {
        serde_json::from_str(frame).ok().filter(|seal: &Seal| seal.kind == "SEAL")
    }

    /// The node that it is for.
    pub(super) fn to(&self) -> Option<Address> {
        self.to.parse().ok()
    }

    /// The session's cipher and our signed answer, if the caller signed this for `me`. A replayed
    /// seal meets a new key of ours, so nothing that was recorded after it opens.
    pub(super) fn accept(self, me: &Identity) -> Option<(Channel, String)> {
        let is_ours = self.to()? == me.address();
        let Seal { kind, to, from, ephemeral, timestamp, signature } = self;
        let mut theirs = [0; 32];
        hex::decode_to_slice(&ephemeral, &mut theirs).ok()?;
        let offer = json!({
            "type": kind, "to": to, "from": from, "ephemeral": ephemeral, "timestamp": timestamp,
        });
        if !is_ours || !verifies(from, offer.as_object()?, &signature) {
            return None;
        }
        let ours = SecretKey::from(hnode_keys::random::<32>());
        let mut answer = json!({
            "type": "SEALED_OK", "to": from, "from": to,
            "ephemeral": hex::encode(ours.public_key()), "client_ephemeral": ephemeral,
        });
        answer["signature"] = sign(me, answer.as_object()?).into();
        Some((Channel::new(&ours, theirs), answer.to_string()))
    }
}

impl<'a> Sealed<'a> {
    pub(super) fn parse(frame: &'a str) -> Option<Sealed<'a>> {
        serde_json::from_str(frame).ok().filter(|sealed: &Sealed| sealed.kind == "SEALED")
    }
}

impl Channel {
    /// The caller signs `theirs`, so a weak key exposes no session but the caller's own.
    fn new(ours: &SecretKey, theirs: [u8; 32]) -> Channel {
        Channel { cipher: SalsaBox::new(&PublicKey::from(theirs), ours), received: 0, sent: 0 }
    }

    /// The inner frame, unless the outer one is forged, replayed or not sealed.
    pub(super) fn open(&mut self, frame: &str) -> Option<Inner> {
        let Sealed { n, c, .. } = Sealed::parse(frame).filter(|sealed| sealed.n > self.received)?;
        let clear = self
            .cipher
            .decrypt(&nonce(b"c2h", n), BASE64.decode(c.as_bytes()).ok()?.as_slice())
            .ok()?;
        self.received = n;
        serde_json::from_slice(&clear).ok()
    }

    pub(super) fn seal(&mut self, frame: &Value) -> Option<String> {
        self.sent += 1;
        let sealed =
            self.cipher.encrypt(&nonce(b"h2c", self.sent), frame.to_string().as_bytes()).ok()?;
        Some(json!({"type": "SEALED", "n": self.sent, "c": BASE64.encode(&sealed)}).to_string())
    }
}

pub(super) fn nonce(direction: &[u8; 3], n: u64) -> Nonce {
    let mut nonce = Nonce::default();
    nonce[..3].copy_from_slice(direction);
    nonce[16..].copy_from_slice(&n.to_be_bytes());
    nonce
}

/// The SDK's signatures have no label. These are over a JSON object, and so start with `{`, as no
/// label of ours does.
pub(super) fn sign(me: &Identity, fields: &Map<String, Value>) -> String {
    let key = SigningKey::from_bytes(&me.transport_seed());
    hex::encode(key.sign(canonical(fields).as_bytes()).to_bytes())
}

/// Checks a signature strictly.
pub(super) fn verifies(signer: Address, fields: &Map<String, Value>, signature: &str) -> bool {
    let mut bytes = [0; 64];
    let check = |key: VerifyingKey, bytes| {
        key.verify_strict(canonical(fields).as_bytes(), &Signature::from_bytes(bytes))
    };
    hex::decode_to_slice(signature, &mut bytes).is_ok()
        && VerifyingKey::from_bytes(signer.as_bytes()).and_then(|key| check(key, &bytes)).is_ok()
}

/// What a signature covers: JSON with sorted keys, no spaces and only ASCII.
fn canonical(fields: &Map<String, Value>) -> String {
    let mut value = Value::Object(fields.clone());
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
        assert_eq!(
            canonical(value.as_object().unwrap()),
            r#"{"a":{"y":[true,null],"z":1},"b":"\u8bf4/\u007f\u0001\n\ud83d\ude00"}"#
        );
    }

    #[test]
    fn a_seal_holds_only_unchanged_and_for_its_node() {
        let [caller, node, other] = [1, 2, 3].map(|seed| Identity::from_seed(&[seed; 32]));
        let mut seal = json!({
            "type": "SEAL", "to": node.address(), "from": caller.address(),
            "ephemeral": "09".repeat(32), "timestamp": 1,
        });
        seal["signature"] = sign(&caller, seal.as_object().unwrap()).into();
        let accepts = |frame: &[u8], node| {
            str::from_utf8(frame)
                .ok()
                .and_then(Seal::parse)
                .and_then(|it| it.accept(node))
                .is_some()
        };
        let frame = seal.to_string().into_bytes();
        assert!(accepts(&frame, &node) && !accepts(&frame, &other));
        for at in 0..frame.len() {
            let mut changed = frame.clone();
            changed[at] ^= 1;
            assert!(!accepts(&changed, &node) && !accepts(&frame[..at], &node), "{at}");
        }
    }

    #[test]
    fn a_frame_opens_once_and_in_one_direction() {
        let (host, client) = (SecretKey::from([1; 32]), SecretKey::from([2; 32]));
        let mut channel = Channel::new(&host, client.public_key().to_bytes());
        let sealed = SalsaBox::new(&host.public_key(), &client)
            .encrypt(&nonce(b"c2h", 3), &b"{}"[..])
            .unwrap();
        let frame = json!({"type": "SEALED", "n": 3, "c": BASE64.encode(&sealed)}).to_string();
        let reflected = channel.seal(&json!({})).unwrap();
        assert_eq!(channel.open(&reflected), None);
        assert_eq!(channel.open(&frame), Some(Inner::default()));
        assert_eq!(channel.open(&frame), None);
    }
}

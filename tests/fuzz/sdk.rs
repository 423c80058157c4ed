//! The fuzz target for the frames of ConnectOnion's SDK, outside and inside a seal.

#![allow(clippy::unwrap_used)]

use std::sync::{Arc, LazyLock};

use crypto_box::{PublicKey, SalsaBox, SecretKey, aead::Aead};
use data_encoding::BASE64;
use hnode_keys::Identity;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use super::{
    seal::{nonce, sign},
    session::Session,
    socket::Conversation,
};
use crate::{Node, live::Desk, store::now};

static CALLER: LazyLock<Identity> = LazyLock::new(|| Identity::from_seed(&[1; 32]));
/// A node with an open invite, so that a stranger gets as far as showing one.
static HOST: LazyLock<(TempDir, Runtime, Arc<Desk>)> = LazyLock::new(|| {
    let (home, runtime) = (tempfile::tempdir().unwrap(), Runtime::new().unwrap());
    let node = Node::open(&home).unwrap();
    let invite = node.invite(1, 86_400, Some("127.0.0.1:1".parse().unwrap()));
    runtime.block_on(invite).unwrap();
    (home, runtime, Arc::new(Desk::new(node.courier, None)))
});

/// Each line is a frame. No invite's code can be guessed, so none may be answered.
pub fn run(bytes: &[u8]) {
    let (text, (_, runtime, desk)) = (String::from_utf8_lossy(bytes), &*HOST);
    let turn = |session: &mut Session, frame: String| runtime.block_on(session.turn(frame));
    assert_eq!(turn(&mut Session::new(desk.clone()), text.to_string()).allowance, 0);

    let (mut session, key, to) =
        (Session::new(desk.clone()), SecretKey::from([2; 32]), desk.courier.me.address());
    let mut seal = json!({
        "type": "SEAL", "to": to, "from": CALLER.address(),
        "ephemeral": hex::encode(key.public_key()), "timestamp": 1,
    });
    seal["signature"] = sign(&CALLER, seal.as_object().unwrap()).into();
    let answer = turn(&mut session, seal.to_string()).frames.remove(0);
    let answer: Value = serde_json::from_str(&answer).unwrap();
    let theirs = hex::decode(answer["ephemeral"].as_str().unwrap()).unwrap();
    let cipher = SalsaBox::new(&PublicKey::from_slice(&theirs).unwrap(), &key);
    for (n, line) in (1..4).zip(text.lines()) {
        let signed = serde_json::from_str::<Value>(line).ok().and_then(|mut frame| {
            let payload = frame.get_mut("payload")?.as_object_mut()?;
            payload.entry("to").or_insert(json!(to));
            payload.entry("timestamp").or_insert(now().into());
            frame["signature"] = sign(&CALLER, payload).into();
            Some(frame.to_string())
        });
        let sealed =
            cipher.encrypt(&nonce(b"c2h", n), signed.as_deref().unwrap_or(line).as_bytes());
        let frame = json!({ "type": "SEALED", "n": n, "c": BASE64.encode(&sealed.unwrap()) });
        assert!(
            turn(&mut session, frame.to_string()).allowance <= super::socket::MAX_GREETING_BYTES
        );
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let connect = r#"{"type":"CONNECT","payload":{}}"#;
    let seeds = [
        format!(
            "{connect}\n{}",
            r#"{"type":"ONBOARD_SUBMIT","payload":{"invite_code":"hnode-invite-"}}"#
        ),
        format!(
            "{connect}\n{}",
            r#"{"type":"INPUT","payload":{"type":"INPUT","prompt":"说 \ud83d\ude00"}}"#
        ),
        format!("{connect}\n{}", r#"{"type":"EXEC","payload":{"tool":"bash"}}"#),
        r#"{"type":"SEAL","to":"","from":"0x","ephemeral":"","timestamp":1,"signature":""}"#.into(),
        r#"{"type":"SEALED","n":1,"c":"AAAA"}"#.into(),
    ];
    seeds.map(String::into_bytes).into()
}

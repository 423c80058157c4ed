//! The fuzz target for the frames of ConnectOnion's SDK, outside and inside a seal.

#![allow(clippy::unwrap_used, missing_docs)]

use std::sync::{Arc, LazyLock};

use crypto_box::{PublicKey, SalsaBox, SecretKey, aead::Aead};
use data_encoding::BASE64;
use hnode_core::{Node, calls::Callee};
use hnode_keys::Identity;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use super::{
    seal::{nonce, sign},
    session::SdkSession,
    socket::Session,
};
use crate::advice;

static CALLER: LazyLock<Identity> = LazyLock::new(|| Identity::from_seed(&[1; 32]));
/// A node with an open invite, so that a stranger gets as far as showing one.
static HOST: LazyLock<(TempDir, Runtime, Arc<Callee>)> = LazyLock::new(|| {
    let (home, runtime) = (tempfile::tempdir().unwrap(), Runtime::new().unwrap());
    let node = Node::open(home.path(), advice::warning).unwrap();
    let direct = Some("127.0.0.1:1".parse().unwrap());
    runtime.block_on(node.invites().create(1, 86_400, direct)).unwrap();
    (home, runtime, Arc::new(node.calls().callee(None)))
});

/// Each line is a frame. No invite's code can be guessed, so none may be answered.
pub fn run(bytes: &[u8]) {
    let (text, (_, runtime, callee)) = (String::from_utf8_lossy(bytes), &*HOST);
    let turn = |session: &mut SdkSession, frame: String| runtime.block_on(session.turn(frame));
    assert_eq!(turn(&mut SdkSession::new(callee.clone()), text.to_string()).allowance, 0);

    let (mut session, key, to) =
        (SdkSession::new(callee.clone()), SecretKey::from([2; 32]), callee.identity().address());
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
            payload.entry("timestamp").or_insert(callee.now().into());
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

#[test]
fn the_seeds_changed_at_random_are_all_refused() {
    let (mut rng, seeds) = (fastrand::Rng::with_seed(1), seeds());
    for _ in 0..100 {
        let mut bytes = rng.choice(&seeds).unwrap().clone();
        for _ in 0..rng.usize(..3) {
            let at = rng.usize(..bytes.len());
            bytes[at] = rng.u8(..);
        }
        run(&bytes);
    }
}

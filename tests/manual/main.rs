//! The bytes and the defaults that `docs/` states are those of the code.

#![allow(clippy::unwrap_used, clippy::panic)]

mod forwards;
mod joining;
mod layers;
mod offers;
mod rosters;
mod stored;
mod vectors;

use hnode_keys::Identity;
use hnode_protocol::{
    encode,
    live::{Request, Session},
};
use hnode_relay::Limits;

#[test]
fn the_bytes_of_a_call_are_those_of_the_specification() {
    let [signer, caller, callee] = [1, 2, 3].map(|seed| Identity::from_seed(&[seed; 32]));
    let call = Session::new([0; 32], caller.address(), callee.address())
        .sign(&signer, Request::Exec { argv: vec!["/bin/true".into()] });
    let call = hex::encode(encode(&call));
    let specification = include_str!("../../docs/design/protocol-live.md").replace('\n', "");
    assert!(specification.contains(&call), "{call}");
}

#[test]
fn the_manual_lists_every_limit_of_a_relay_with_its_default() {
    let manual: toml::Table = include_str!("../../docs/deploy/relay.toml").parse().unwrap();
    assert_eq!(manual["limits"], toml::Value::try_from(Limits::default()).unwrap());
}

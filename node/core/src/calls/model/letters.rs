//! Envelopes from the model's parties, which have keys and no nodes.

use std::sync::LazyLock;

use fastrand::Rng;
use hnode_keys::{Address, Identity, SealTo, SealingKey, SealingPublic};
use hnode_protocol::{
    Card, HandoffId, Hash, MessageId, SignedCard,
    envelope::{self, Header, Part},
};

static SEALING: LazyLock<SealingPublic> =
    LazyLock::new(|| SealingKey::from_seed(&[7; 32]).public().unwrap());

/// A new card, older or newer than the last, with a name and a proof of any kind.
pub(super) fn card(me: &Identity, rng: &mut Rng) -> SignedCard {
    let proof = [rng.u8(1..4)].into_iter().chain([rng.u8(..); 64]).chain([27]);
    let card = Card {
        address: me.address(),
        sequence: rng.u64(..),
        name: rng.choice(["contact", "owner", ""]).unwrap().into(),
        relays: Vec::new(),
        sealing: SEALING.clone(),
        proofs: vec![proof.collect()],
    };
    card.sign(me).unwrap()
}

pub(super) fn sealed(
    me: &Identity,
    (to, time): (Address, u64),
    (kind, body): (u32, Vec<u8>),
    contents: &[(&str, Vec<u8>)],
    rng: &mut Rng,
) -> (HandoffId, Vec<u8>) {
    let part = |(name, bytes): &(&str, Vec<u8>)| Part {
        name: (*name).into(),
        size: bytes.len() as u64,
        hash: Hash::of(bytes),
    };
    let header = Header {
        from: me.address(),
        to: Some(to),
        id: MessageId::random(),
        time,
        expires: time + 3600,
        card: card(me, rng),
        kind,
        body,
        parts: contents.iter().map(part).collect(),
    };
    let (mut bytes, mut contents) = (Vec::new(), contents.iter());
    let next = |_: &Part| Ok(&contents.next().unwrap().1[..]);
    envelope::seal(me, SealTo::Address(to), &header, next, &mut bytes).unwrap();
    (HandoffId::of(header.from, header.id), bytes)
}

//! The fuzz targets for vouchers, for rosters, and for the codes and messages that lead into one.

use std::sync::LazyLock;

use data_encoding::BASE32_NOPAD;
use hnode_keys::{Address, Identity, Purpose};
use hnode_protocol::{
    Hash, decode, encode,
    envelope::Part,
    roster::{
        Change, Code, DEVICE_PREFIX, Enrol, Entry, Kind, MAX_MACHINES, NO_HASH, Roster,
        TEAM_PREFIX, Version, Weight,
    },
    voucher::{Call, Denial, Reply, Ticket, Voucher},
};
use serde_json::Value;

use super::{files, survives};

/// The machines of the published vectors, by their seeds.
static KEYS: LazyLock<Vec<Identity>> =
    LazyLock::new(|| (0..12).map(|seed| Identity::from_seed(&[seed; 32])).collect());

pub fn voucher(bytes: &[u8]) {
    survives::<Ticket>(bytes);
    survives::<Call>(bytes);
    survives::<Result<Reply, Denial>>(bytes);
    let (relay, caller) = (KEYS[3].address(), KEYS[4].address());
    if let Some(voucher) = decode::<Voucher>(bytes).filter(|it| it.verify(relay).is_ok()) {
        let signer = KEYS.iter().find(|key| key.address() == voucher.signer).unwrap();
        assert_eq!(Voucher::sign(signer, relay, voucher.id, voucher.expires), voucher);
    }
    decode::<Call>(bytes).map(|call| call.verify(([5; 32], caller, relay)));
}

pub fn vouchers() -> Vec<Vec<u8>> {
    let mut seeds = published(&["vouchers", "calls"]);
    let signed = Voucher::sign(&KEYS[1], KEYS[3].address(), [8; 8], 1);
    let card = super::envelopes().into_iter().find_map(|bytes| {
        Some(hnode_protocol::envelope::verify(&bytes[..], 0).ok()?.header().card.clone())
    });
    let redeem = hnode_protocol::voucher::Request::Redeem(
        signed.clone(),
        Some([1; 32]),
        card.unwrap().into(),
    );
    seeds.push(encode(&Call::sign(
        &KEYS[1],
        ([5; 32], KEYS[4].address(), KEYS[3].address()),
        redeem,
    )));
    seeds.push(encode(&Ticket::new(
        "relay.example:7400".parse().unwrap(),
        signed.signer,
        Some(signed),
    )));
    seeds
}

pub fn code(bytes: &[u8]) {
    let sum = Hash::of(&[b"hnode/1 invite\0", bytes].concat());
    let digits = BASE32_NOPAD.encode(&[bytes, &sum.0[..4]].concat());
    let (typed, checked) = (
        String::from_utf8_lossy(bytes),
        [TEAM_PREFIX, DEVICE_PREFIX].map(|it| format!("{it}{digits}")),
    );
    for code in [&*typed, &checked[0], &checked[1]].iter().filter_map(|it| it.parse::<Code>().ok())
    {
        assert_eq!(code.encode().parse(), Ok(code));
    }
    survives::<Enrol>(bytes);
    for entry in decode::<Enrol>(bytes).into_iter().flat_map(|enrol| enrol.entries) {
        entry.verify().ok();
    }
    let part = Part { name: typed.into(), size: 0, hash: Hash::of(b"") };
    if let Some(version) = Version::stamped(&part) {
        assert_eq!(version.stamp(), part);
    }
}

pub fn codes() -> Vec<Vec<u8>> {
    let mut seeds = published(&["codes", "enrols"]);
    let parsed = |text: &Vec<u8>| str::from_utf8(text).ok()?.parse::<Code>().ok();
    seeds.extend(Vec::from_iter(seeds.iter().filter_map(parsed).map(|code| encode(&code))));
    seeds.push(Version { roster: NO_HASH, number: 7 }.stamp().name.into());
    seeds
}

/// Reads the input as a chain, as one whose links are mended, and as the moves of two that part.
pub fn roster(bytes: &[u8]) {
    for roster in [Roster::read(bytes, &[]), Roster::read(&mended(bytes), &[])].iter().flatten() {
        assert_sound(roster);
    }
    let start = Roster::found(&KEYS[1], Kind::Team, "acme", entry(NO_HASH, 1, "p1", 0)).unwrap();
    let mut chains = [start.clone(), start];
    for &[what, signer, about, other] in bytes.as_chunks().0.iter().take(24) {
        let is_shared = chains[0].head() == chains[1].head() && what < 0xc0;
        let sides = if is_shared { 0..2 } else { usize::from(what & 1)..usize::from(what & 1) + 1 };
        for chain in &mut chains[sides] {
            play(chain, what >> 1, [signer, about, other].map(|it| usize::from(it) % KEYS.len()));
        }
    }
    let [one, other] = &chains;
    // Whichever a node holds, all end up with the same one.
    let opposite = match one.weigh(other) {
        Weight::Newer => Weight::Older,
        Weight::Older => Weight::Newer,
        same => same,
    };
    assert_eq!(other.weigh(one), opposite);
    assert_eq!(opposite == Weight::Same, one.as_bytes() == other.as_bytes());
    let mut merged = one.clone();
    KEYS.iter().for_each(|key| drop(merged.sign_again(key, other)));
    assert_sound(&merged);
}

pub fn rosters() -> Vec<Vec<u8>> {
    let moves = [0, 1, 2, 0, 0, 1, 3, 0, 4, 1, 2, 0, 2, 2, 3, 4, 0xc6, 1, 3, 4, 0xc1, 2, 5, 0];
    [files("docs/vectors/rosters", "bin"), vec![moves.into()]].concat()
}

fn entry(roster: Hash, seed: usize, person: &str, nonce: u8) -> Entry {
    let (address, person, nonce) = (KEYS[seed].address(), person.into(), [nonce; 16]);
    Entry { roster, address, person, machine: String::new(), relay: None, nonce }
}

fn play(chain: &mut Roster, what: u8, [signer, about, other]: [usize; 3]) {
    let (id, address) = (chain.version().roster, KEYS[about].address());
    let consent = |seed, person: &str| entry(id, seed, person, what >> 2 & 1).sign(&KEYS[seed]);
    let person = chain.member(address).map_or("", |it| &it.entry.person);
    let change = match what & 3 {
        0 => Change::Add(consent(about, &format!("p{other}"))),
        1 => Change::AddMachine(address, consent(other, person)),
        2 => Change::Admin(address),
        _ if what & 4 == 0 => Change::Remove(vec![address]),
        _ => Change::Remove(vec![address, KEYS[other].address()]),
    };
    let before = chain.as_bytes().len();
    assert_eq!(chain.sign(&KEYS[signer], change).is_ok(), chain.as_bytes().len() > before);
}

/// The links in `bytes`, each with the hash of the one before and, if we have its key, a signature.
fn mended(mut bytes: &[u8]) -> Vec<u8> {
    let (mut chain, mut previous) = (Vec::new(), NO_HASH);
    while let (first, rest) = bytes.split_at(Roster::cut(bytes, 1).len())
        && let Some(mut link) = decode::<Vec<u8>>(first)
        && let Some((body, signature)) = link.split_last_chunk_mut()
        && let Some(signer) = body.get(32..64).and_then(decode::<Address>)
        && let Some(key) = KEYS.iter().find(|key| key.address() == signer)
    {
        body[..32].copy_from_slice(&previous.0);
        *signature = key.sign(Purpose::Roster, body).to_bytes();
        chain.extend(encode(&link));
        (previous, bytes) = (Hash::of(&link), rest);
    }
    chain
}

fn assert_sound(roster: &Roster) {
    let again = Roster::read(roster.as_bytes(), roster.as_bytes()).unwrap();
    assert_eq!((again.members(), again.weigh(roster)), (roster.members(), Weight::Same));
    for member in roster.members() {
        assert_eq!(roster.member(member.entry.address), Some(member));
        let machines = Vec::from_iter(roster.machines(&member.entry.person));
        assert!(machines.len() <= MAX_MACHINES);
        assert!(machines.iter().all(|it| (it.admin, it.joined) == (member.admin, member.joined)));
    }
}

/// The inputs of these sorts in `joining.json`.
fn published(sorts: &[&str]) -> Vec<Vec<u8>> {
    let index: Value =
        serde_json::from_str(include_str!("../../docs/vectors/joining.json")).unwrap();
    let cases = sorts.iter().flat_map(|sort| index[sort].as_object().unwrap().values());
    let input = |text: &str| hex::decode(text).unwrap_or(text.into());
    cases.map(|case| input(case["input"].as_str().unwrap())).collect()
}

//! Speaking the protocol without the binary, to send what an honest node never would.

use std::{fs, io::Cursor, time::Duration};

use hnode_keys::{Identity, SealTo, SealingKey};
use hnode_protocol::{
    Card, Hash, MessageId,
    brief::Brief,
    envelope::{self, Header, Part},
    message::{BRIEF_PART, Message},
    relay::Deposit,
};
use hnode_relay::Client;

use crate::harness::{Peer, Relay};

/// The key of a node that a test made.
pub fn identity(peer: &Peer) -> Identity {
    Identity::from_seed(&fs::read(peer.home.join("keys/identity.key")).unwrap().try_into().unwrap())
}

/// A brief as the part of an offer.
pub fn brief(task: &str) -> (&'static str, Vec<u8>) {
    (BRIEF_PART, Brief::note(task, "").to_bytes().unwrap())
}

/// An envelope from `from`, whose card names the relays `relays`.
pub fn envelope(
    from: &Identity,
    to: &Peer,
    relays: &[&str],
    message: &Message,
    parts: &[(&str, Vec<u8>)],
) -> Vec<u8> {
    envelope_with(from, to, relays, message, parts, |_| ())
}

/// The same, with a change to its header.
pub fn envelope_with(
    from: &Identity,
    to: &Peer,
    relays: &[&str],
    message: &Message,
    parts: &[(&str, Vec<u8>)],
    change: impl FnOnce(&mut Header),
) -> Vec<u8> {
    let (to, (kind, body), time) = (to.address.parse().unwrap(), message.encode(), now());
    let (relays, sealing) = (
        relays.iter().map(|host| host.parse().unwrap()).collect(),
        SealingKey::generate().public().unwrap(),
    );
    let card = Card {
        address: from.address(),
        sequence: 1,
        name: String::new(),
        relays,
        sealing,
        proofs: Vec::new(),
    };
    let described = parts.iter().map(|(name, bytes)| Part {
        name: name.to_string(),
        size: bytes.len() as u64,
        hash: Hash::of(bytes),
    });
    let (card, id) = (card.sign(from).unwrap(), MessageId::random());
    let mut header = Header {
        from: from.address(),
        to: Some(to),
        id,
        time,
        expires: time + 3600,
        card,
        kind,
        body,
        parts: described.collect(),
    };
    change(&mut header);
    let (mut sealed, mut parts) = (Vec::new(), parts.iter());
    envelope::seal(
        from,
        SealTo::Address(to),
        &header,
        |_| Ok(&parts.next().unwrap().1[..]),
        &mut sealed,
    )
    .unwrap();
    sealed
}

/// Leaves any bytes in a mailbox, with the pass of `from`.
pub fn deposit(relay: &Relay, from: &Identity, to: &Peer, bytes: &[u8]) {
    block_on(async {
        let (client, to) = (connect(relay).await, to.address.parse().unwrap());
        let (pass, size) = (from.pass_to(to, client.key()), bytes.len() as u64);
        let deposit = Deposit { to, pass, hash: Hash::of(bytes), size, expires: now() + 3600 };
        client.deposit(deposit, Cursor::new(bytes), &|_| ()).await.unwrap();
    });
}

/// The envelopes that wait for `owner`. They stay there.
pub fn waiting(relay: &Relay, owner: &Peer) -> Vec<Vec<u8>> {
    block_on(async {
        let mailbox = connect(relay).await.login(&identity(owner)).await.unwrap();
        let mut envelopes = Vec::new();
        for waiting in mailbox.list(Duration::ZERO).await.unwrap() {
            let mut bytes = Vec::new();
            mailbox.fetch(&waiting, &mut bytes, &|_| ()).await.unwrap();
            envelopes.push(bytes);
        }
        envelopes
    })
}

/// Deletes all that waits for `owner`, as a relay could.
pub fn withhold(relay: &Relay, owner: &Peer) {
    block_on(async {
        let mailbox = connect(relay).await.login(&identity(owner)).await.unwrap();
        let waiting = mailbox.list(Duration::ZERO).await.unwrap();
        mailbox.ack(&Vec::from_iter(waiting.iter().map(|it| it.hash))).await.unwrap();
    });
}

async fn connect(relay: &Relay) -> Client {
    Client::connect(&relay.host.parse().unwrap(), None).await.unwrap()
}

fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}

fn now() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

//! The fuzz target for a forward's record and its cover.

use hnode_protocol::{
    decode, encode,
    envelope::{self, Part},
    forward::{FORWARD, Offer, link},
};

use super::{NOW, SENDER, files};
use hnode_keys::{Address, Purpose};

/// The forwarder, the parts, the brief and the record.
type Input = (Address, Vec<Part>, Vec<u8>, Vec<u8>);
/// The events, the offer and the record inside.
type Record = (Vec<Vec<u8>>, Vec<u8>, Vec<u8>);

pub fn run(bytes: &[u8]) {
    let Some((from, parts, brief, record)) = decode::<Input>(bytes) else { return };
    let Some((id, _)) = link(&parts, FORWARD) else { return };
    let ours = Offer::new(from, &brief, &parts);
    let chain = ours.check(id, &record);
    assert!(chain.fault.is_some() || !chain.hops.is_empty());
    let Some((mut events, mut offer, earlier)) = decode::<Record>(&record) else { return };
    for signed in events.iter_mut().chain([&mut offer]) {
        if let Some((header, signature)) = signed.split_last_chunk_mut() {
            *signature = SENDER.sign(Purpose::Envelope, header).to_bytes();
        }
    }
    // Whatever a forwarder holds, the record that it makes of that never looks forged.
    let made = ours.record(id, &offer, &earlier, &Vec::from_iter(events.iter().map(Vec::as_slice)));
    let is_brief = hnode_protocol::brief::Brief::parse(&brief).is_ok();
    assert_eq!(ours.check(id, &made).fault.is_none(), is_brief);
}

pub fn seeds() -> Vec<Vec<u8>> {
    let input = |vector: &Vec<u8>| {
        let opening = envelope::verify(&vector[..], NOW).unwrap();
        let (header, parts) = opening.finish(|_| Ok(Vec::new())).unwrap();
        encode(&(header.from, &header.parts, &parts[0], parts.last().unwrap()))
    };
    files("docs/vectors/forwards", "bin").iter().map(input).collect()
}

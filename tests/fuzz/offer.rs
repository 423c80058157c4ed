//! The names of the empty parts that mark an offer to several, and its verdict.

use hnode_keys::Identity;
use hnode_protocol::{Hash, envelope::Part, offer::Mark};

pub fn run(bytes: &[u8]) {
    let name = String::from_utf8_lossy(bytes).into();
    if let Some(mark) = Mark::of(&Part { name, size: 0, hash: Hash::of(b"") }) {
        assert_eq!(Mark::of(&mark.part()), Some(mark));
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let marks = [Mark::Among(20), Mark::TakenBy(Identity::from_seed(&[2; 32]).address())];
    marks.map(|mark| mark.part().name.into()).into()
}

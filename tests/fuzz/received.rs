//! The fuzz target for the parts of a handoff, as a real node takes them in and reads them: the
//! brief, the work log, carried code and attachments.

use std::{fs, path::Path, time::UNIX_EPOCH};

use hnode_core::{Node, text::has_hidden};
use hnode_keys::{SealTo, SealingKey};
use hnode_protocol::{
    Card, Hash, MessageId,
    envelope::{self, EnvelopeError, Header, Part},
    message::Message,
};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use super::SENDER;

thread_local! {
    /// It has no relay, and the sender's card names none, so nothing is dialled.
    pub static NODE: (Node, Runtime, TempDir) = {
        let folder = tempfile::tempdir().unwrap();
        let node = Node::open(&folder.path().join("node"), |_| String::new()).unwrap();
        (node, Runtime::new().unwrap(), folder)
    };
}

/// The input is each part's name and then its bytes, with a zero between any two.
pub fn run(bytes: &[u8]) {
    let fields = Vec::from_iter(bytes.split(|byte| *byte == 0));
    NODE.with(|(node, runtime, folder)| {
        let (threads, file) = (node.threads(), folder.path().join("sealed"));
        let Ok(sealed) = offer(node, fields.as_chunks().0) else { return };
        fs::write(&file, sealed).unwrap();
        let Ok(id) = threads.take_file(&file) else { return };
        assert_eq!(threads.take_file(&file).unwrap(), id);
        read(node, &id.to_string(), folder.path());
        runtime.block_on(node.upkeep().delete(vec![id], None)).unwrap();
    });
}

/// What was taken in can be read, and its files stay in the node's folder.
fn read(node: &Node, id: &str, cwd: &Path) {
    let threads = node.threads();
    let shown = threads.peek(id).unwrap().shown;
    assert!(!has_hidden(&shown.fenced(&shown.code)));
    let home = hnode_sessions::real_path(node.home()).unwrap();
    for file in threads.save_files(id).unwrap().0 {
        assert!(hnode_sessions::real_path(file).unwrap().starts_with(&home));
    }
    let luggage = threads.luggage(id).unwrap();
    luggage.calls(|_| true, 10, 0).ok();
    luggage.diff(cwd.into()).ok();
}

fn offer(to: &Node, parts: &[[&[u8]; 2]]) -> Result<Vec<u8>, EnvelopeError> {
    let (from, to, time) =
        (SENDER.address(), to.address(), UNIX_EPOCH.elapsed().unwrap().as_secs());
    let (sealing, (name, relays, proofs)) =
        (SealingKey::from_seed(&[3; 32]).public().unwrap(), Default::default());
    let card = Card { address: from, sequence: 1, name, relays, sealing, proofs };
    let described = |[name, bytes]: &[&[u8]; 2]| Part {
        name: String::from_utf8_lossy(name).into(),
        size: bytes.len() as u64,
        hash: Hash::of(bytes),
    };
    let (kind, body) = Message::Offer.encode();
    let header = Header {
        from,
        to: Some(to),
        id: MessageId::random(),
        time,
        expires: time + 3600,
        card: card.sign(&SENDER).unwrap(),
        kind,
        body,
        parts: parts.iter().map(described).collect(),
    };
    let (mut sealed, mut parts) = (Vec::new(), parts.iter());
    let next = |_: &Part| Ok(parts.next().unwrap()[1]);
    envelope::seal(&SENDER, SealTo::Address(to), &header, next, &mut sealed)?;
    Ok(sealed)
}

pub fn seeds() -> Vec<Vec<u8>> {
    let log = "Older calls left out: 2\n\n@@@ turn 1, failed (1): shell\nmake\n@@@ output\nNo\r\n";
    let changes =
        r#"[{"path":"src/a","kind":"file","size":3},{"path":[98],"kind":"deleted","size":0}]"#;
    let seeds = [
        "file/notes.md\0Notes\0file/a b.txt\0说".into(),
        format!("work-log.txt\0{log}"),
        format!("code.json\0{{\"changes\":{changes}}}\0code.files\0Hi\n\n\n"),
    ];
    seeds.map(|parts| format!("brief.json\0{{\"task\":\"Go on\"}}\0{parts}").into()).into()
}

#[test]
fn the_seeds_are_taken_in_and_reach_each_reader() {
    let [files, log, code] = &seeds()[..] else { panic!() };
    NODE.with(|(node, _, folder)| {
        let take = |seed: &[u8]| {
            let (fields, file) = (seed.split(|byte| *byte == 0), folder.path().join("sealed"));
            fs::write(&file, offer(node, Vec::from_iter(fields).as_chunks().0).unwrap()).unwrap();
            node.threads().take_file(&file).unwrap().to_string()
        };
        let luggage = |seed| node.threads().luggage(&take(seed)).unwrap();
        assert_eq!(node.threads().save_files(&take(files)).unwrap().0.len(), 2);
        assert_eq!(luggage(log).calls(|_| true, 10, 0).unwrap().0.items[0].output, "No");
        assert_eq!(luggage(code).diff(folder.path().into()).unwrap().commits[0].files[0].added, 1);
    });
}

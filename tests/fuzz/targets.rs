//! What the fuzzer runs. The target for ConnectOnion's SDK is beside that face, which is private.
//!
//! A fuzzer cannot forge a signature or a checksum, so each target also supplies a right one and
//! lets the input reach what lies behind it.

#![allow(clippy::unwrap_used, clippy::panic, missing_docs)]

#[path = "forward.rs"]
mod forward;
#[path = "joining.rs"]
mod joining;
#[path = "local.rs"]
mod local;
#[path = "mail.rs"]
mod mail;
#[path = "offer.rs"]
mod offer;
#[path = "page.rs"]
mod page;
#[path = "received.rs"]
mod received;
#[path = "secrets.rs"]
mod secrets;
#[path = "settings.rs"]
mod settings;

use std::{
    fmt::{Debug, Display},
    fs, io,
    path::Path,
    str::FromStr,
    sync::LazyLock,
};

use data_encoding::BASE32_NOPAD;
use hnode_core::continuity::Ref;
use hnode_keys::{Address, Identity, Owner, Phrase, Proof, Purpose, SealingKey};
use hnode_protocol::{
    Hash, Host, SignedCard, Who,
    brief::{Brief, Head},
    conversation, decode, encode,
    envelope::{self, Opening, Part},
    invite::{Invite, InviteSecret},
    live,
    message::Message,
    relay::{Bytes, Deposit, Join, JoinSecret, Plan, Refusal, Reply, Request},
};
use hnode_secrets::Scanner;
use hnode_sessions::{Homes, from_session};
use serde::{Serialize, de::DeserializeOwned};

pub struct Target {
    pub name: &'static str,
    pub run: fn(&[u8]),
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub const TARGETS: &[Target] = &[
    Target { name: "envelope", run: envelope, seeds: envelopes },
    Target { name: "forward", run: forward::run, seeds: forward::seeds },
    Target { name: "frames", run: frame, seeds: frames },
    Target { name: "invite", run: invite, seeds: invites },
    Target { name: "voucher", run: joining::voucher, seeds: joining::vouchers },
    Target { name: "code", run: joining::code, seeds: joining::codes },
    Target { name: "roster", run: joining::roster, seeds: joining::rosters },
    Target { name: "address", run: address, seeds: addresses },
    Target { name: "transcript", run: transcript, seeds: transcripts },
    Target { name: "mail", run: mail::run, seeds: mail::seeds },
    #[cfg(feature = "fuzz")]
    Target { name: "sdk", run: hnode::fuzz::run, seeds: hnode::fuzz::seeds },
    Target { name: "offer", run: offer::run, seeds: offer::seeds },
    Target { name: "brief", run: brief, seeds: briefs },
    Target { name: "received", run: received::run, seeds: received::seeds },
    Target { name: "prose", run: page::prose, seeds: page::proses },
    Target { name: "patch", run: page::patch, seeds: page::patches },
    Target { name: "file", run: secrets::file, seeds: secrets::files },
    Target { name: "flow", run: secrets::flow, seeds: secrets::flows },
    Target { name: "text", run: local::text, seeds: local::texts },
    Target { name: "hook", run: local::hook, seeds: local::hooks },
    Target { name: "state", run: local::state, seeds: local::states },
    Target { name: "sections", run: local::sections, seeds: local::answers },
    Target { name: "edit", run: local::edit, seeds: local::edits },
    Target { name: "settings", run: settings::edit, seeds: settings::documents },
    Target { name: "env", run: settings::env, seeds: settings::envs },
];

/// The sender, the recipient and the time of the published vectors.
static SENDER: LazyLock<Identity> = LazyLock::new(|| Identity::from_seed(&[1; 32]));
static RECIPIENT: LazyLock<Identity> = LazyLock::new(|| Identity::from_seed(&[2; 32]));
const NOW: u64 = 1_767_225_600;
const CLEAR_PREFIX: &[u8] = b"hnode\x01\0\0\0\0\0\0\0\0\0";

fn envelope(bytes: &[u8]) {
    fn read(opening: Opening<&[u8]>) {
        if let Ok((header, _)) = opening.finish(|_| Ok(io::sink())) {
            assert_eq!(header.card.address, header.from);
        }
    }
    let key = |_| Some(SealingKey::from_seed(&[4; 32]));
    envelope::open(bytes, &RECIPIENT, key, NOW).map(read).ok();
    let mut signed = bytes.to_vec();
    if let Some((length, rest)) =
        signed.get_mut(CLEAR_PREFIX.len()..).and_then(<[u8]>::split_first_chunk_mut)
        && let Some((header, rest)) =
            rest.split_at_mut_checked(u32::from_be_bytes(*length) as usize)
        && let Some(signature) = rest.first_chunk_mut()
    {
        *signature = SENDER.sign(Purpose::Envelope, header).to_bytes();
    }
    envelope::verify(&signed[..], NOW).map(read).ok();
    SignedCard::verify(bytes).ok();
    for message in (1..=5).filter_map(|kind| Message::decode(kind, bytes)) {
        let (kind, body) = message.encode();
        assert_eq!(Message::decode(kind, &body), Some(message));
    }
}

fn envelopes() -> Vec<Vec<u8>> {
    files("docs/vectors", "bin").into_iter().filter(|bytes| bytes.len() < 8192).collect()
}

fn survives<T: Serialize + DeserializeOwned>(bytes: &[u8]) {
    if let Some(again) = decode::<T>(bytes).as_ref().map(encode) {
        assert_eq!(decode::<T>(&again).as_ref().map(encode), Some(again));
    }
}

fn frame(bytes: &[u8]) {
    survives::<(u64, Request)>(bytes);
    survives::<(u64, Result<Reply, Refusal>)>(bytes);
    survives::<live::Call>(bytes);
    survives::<live::Answer>(bytes);
    survives::<conversation::Prompt>(bytes);
    survives::<conversation::Frame>(bytes);
}

fn frames() -> Vec<Vec<u8>> {
    let (to, hash, body) = (RECIPIENT.address(), Hash::of(b"body"), || Bytes(b"body".into()));
    let deposit = Deposit { to, pass: SENDER.pass_to(to, to), hash, size: 4, expires: NOW };
    let plan = Plan::Full { join: Some(JoinSecret([7; 16])) };
    let call = live::Request::input("text").unwrap();
    let (mut prompt, file) =
        (conversation::Prompt::default(), Part { name: "file/a".into(), size: 4, hash });
    (prompt.conversation, prompt.text, prompt.files) =
        ("c".into(), "说".into(), vec![file.clone()]);
    vec![
        encode(&(1, Request::Deposit(deposit, body()))),
        encode(&(1, Request::Login(to, SENDER.sign(Purpose::Card, b"")))),
        encode(&(1, Request::Register { card: body(), passes: vec![[3; 32]], plan, listed: true })),
        encode(&(1, Ok::<_, Refusal>(Reply::Cards(vec![body()])))),
        encode(&live::Session::new([0; 32], to, to).sign(&SENDER, call)),
        encode(&live::Answer::Refused(live::Refusal::SlowDown { seconds: 5 })),
        encode(&prompt),
        encode(&conversation::Frame::File(file)),
        encode(&conversation::Frame::Data("{}".into())),
    ]
}

fn invite(bytes: &[u8]) {
    let checked = |prefix: &str, hash: [u8; 32]| {
        format!("{prefix}{}", BASE32_NOPAD.encode(&[bytes, &hash[..4]].concat()))
    };
    let typed = String::from_utf8_lossy(bytes);
    for code in
        [&*typed, &checked("hnode-invite-", Hash::of(&[b"hnode/1 invite\0", bytes].concat()).0)]
    {
        if let Ok(invite) = code.parse::<Invite>() {
            assert_eq!(invite.encode().parse(), Ok(invite));
        }
    }
    for code in
        [&*typed, &checked(Join::PREFIX, blake3::derive_key("hnode/1 join checksum", bytes))]
    {
        if let Ok(join) = code.parse::<Join>() {
            assert_eq!(join.encode().parse(), Ok(join));
        }
    }
}

fn invites() -> Vec<Vec<u8>> {
    let (key, host) = (SENDER.address(), "relay.example.com:7400".parse::<Host>().unwrap());
    let (relay, direct) = (Some(host.clone()), "wss://[::1]:8443/relay".parse().ok());
    let invite =
        Invite { inviter: key, relay, direct, expires: NOW, secret: InviteSecret([7; 16]) };
    let join = Join { host, key, secret: JoinSecret([7; 16]) };
    vec![encode(&invite), invite.encode().into(), encode(&join), join.encode().into()]
}

fn address(bytes: &[u8]) {
    fn survives<T: FromStr + Display + PartialEq + Debug>(text: &str) {
        if let Ok(value) = text.parse::<T>() {
            assert_eq!(value.to_string().parse().ok(), Some(value));
        }
    }
    let text = String::from_utf8_lossy(bytes);
    survives::<Address>(&text);
    survives::<Who>(&text);
    survives::<Host>(&text);
    survives::<Owner>(&text);
    survives::<Ref>(&text);
    text.parse::<Phrase>().ok();
    let agent = SENDER.address();
    let proofs = [Proof::from_wallet, Proof::from_nostr].map(|read| read(agent, &text));
    for proof in proofs.into_iter().chain([Proof::verify(agent, bytes)]).flatten() {
        assert_eq!(Proof::verify(agent, proof.as_bytes()).unwrap().owner(), proof.owner());
    }
}

fn addresses() -> Vec<Vec<u8>> {
    let address = SENDER.address();
    let seeds = [
        format!(" {address}@relay.example.com:7400"),
        format!("{address}@wss://[::1]:8443/relay"),
        format!("{}abandon about", "abandon ".repeat(10)),
        format!("0x{}1b", "11".repeat(64)),
        "0x8a88e3dd74@10.0.0.1:7400".into(),
        "0x7E5F4552091A69125d5DfCb7b8C2659029395Bdf".into(),
        "npub10elfcs4fr0l0r8af98jlmgdh9c8tcxjvz9qkw038js35mp4dma8qzvjptg".into(),
        r#"{"id":"","pubkey":"","created_at":1,"kind":1,"tags":[["a"]],"content":"","sig":""}"#
            .into(),
        "Name <name@example.com>".into(),
        "handoff://shop-1a2b/7c1e/".into(),
    ];
    seeds.map(String::into_bytes).into()
}

fn transcript(bytes: &[u8]) {
    let home = tempfile::tempdir().unwrap();
    let homes = Homes::under(home.path());
    fs::write(home.path().join("session.jsonl"), bytes).unwrap();
    if let Ok(mut session) = homes.named("session.jsonl", home.path()) {
        // The input must not choose a folder of this machine to look into.
        session.cwd = "/srv/acme/shop".into();
        if let Ok(drafted) = from_session("Go on", &homes, &session, &Scanner::default()) {
            reads_back(&drafted.brief);
        }
    }
}

/// Each sample's first row, with each run of a few short rows, and the formats that have no such sample.
fn transcripts() -> Vec<Vec<u8>> {
    let cut = |file: &Vec<u8>| {
        let rows = file.split_inclusive(|&byte| byte == b'\n').enumerate();
        let rows = rows.filter(|(at, row)| *at == 0 || row.len() < 2048).map(|(_, row)| row);
        let rows: Vec<_> = rows.collect();
        rows[1..].chunks(8).map(|run| [rows[0], &run.concat()].concat()).collect::<Vec<_>>()
    };
    let cursor = r#"{"role":"user","message":{"content":[{"type":"text","text":"<user_query>Go</user_query>"}]}}
{"role":"assistant","message":{"content":[{"type":"tool_use","name":"Shell","input":{"command":"make"}}]}}"#;
    let vscode = r#"{"kind":0,"v":{"requests":[{"message":{"text":"Go"},"response":[]}]}}
{"kind":2,"k":["requests",0,"response"],"i":0,"v":[{"value":"Done"},{"kind":"toolInvocationSerialized","toolSpecificData":{"kind":"terminal","command":"make"}}]}"#;
    let mut seeds = files("node/sessions/samples/gemini-json", "json");
    seeds.extend(files("node/sessions/samples", "jsonl").iter().flat_map(cut));
    seeds.extend([cursor, vscode].map(Vec::from));
    seeds
}

fn brief(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let mut said = Brief::note("Go on", &text);
    said.user_messages = text.split('\0').map(String::from).collect();
    let read = [Brief::parse(bytes), Brief::from_text(&text), Brief::from_notes("Go on", &text)];
    for brief in read.iter().flatten().chain([&said]) {
        reads_back(brief);
    }
    let scanner = Scanner::default();
    assert_eq!(scanner.scan("", &text).is_empty(), scanner.redact(&text) == text);
}

/// A draft is sent as it is read back from its text, so showing it again must change nothing.
fn reads_back(brief: &Brief) {
    let show = |brief: &Brief| brief.to_text(&Head::default());
    if let Ok(read) = Brief::from_text(&show(brief)) {
        assert_eq!(Brief::from_text(&show(&read)).ok(), Some(read));
    }
}

fn briefs() -> Vec<Vec<u8>> {
    let page = files("protocol/src/brief", "md").remove(0);
    let json = Brief::from_text(str::from_utf8(&page).unwrap()).unwrap().to_bytes().unwrap();
    vec![page, json, br#"{"a":"PASSWORD=hunter2\nghp_0123 https://u:p@host -----BEGIN"}"#.into()]
}

/// The files under a folder of the repository that have this extension.
fn files(folder: impl AsRef<Path>, extension: &str) -> Vec<Vec<u8>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(folder);
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|at| at.unwrap().path()).collect();
    paths.sort();
    let read = |path: &Path| match path.extension() {
        _ if path.is_dir() => files(path, extension),
        Some(found) if found == extension => vec![fs::read(path).unwrap()],
        _ => Vec::new(),
    };
    paths.iter().flat_map(|path| read(path)).collect()
}

#[test]
fn every_target_takes_its_findings_and_its_seeds_changed_at_random() {
    let mut rng = fastrand::Rng::with_seed(1);
    for Target { name, run, seeds } in TARGETS {
        let seeds = seeds();
        files("tests/fuzz", name).iter().for_each(|finding| run(finding));
        for _ in 0..100 {
            let mut bytes = rng.choice(&seeds).unwrap().clone();
            for _ in 0..rng.usize(..3).min(bytes.len()) {
                let at = rng.usize(..bytes.len());
                bytes[at] = rng.u8(..);
            }
            run(&bytes);
        }
    }
}

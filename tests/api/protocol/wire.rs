//! What travels between nodes and relays.

use std::{fmt::Debug, io, ops::Deref, str::FromStr};

use hnode_keys::{
    Address, BadSignature, Identity, KeyId, Pass, SealError, SealTo, SealingKey, Signature,
};
use hnode_protocol::{
    Hash, Host, MailboxName, MessageId, SignedCard, envelope, invite, live, message, relay, thread,
};
use serde::Serialize;

use crate::checks::*;

literal! { envelope::Header {
    from: Address, to: Option<Address>, id: MessageId, time: u64, expires: u64, card: SignedCard,
    kind: u32, body: Vec<u8>, parts: Vec<envelope::Part>,
}}
implements!(envelope::Header: Auto + Data + Serde);
functions! { envelope::Header:
    fn check(it: &envelope::Header) -> Result<u64, envelope::EnvelopeError>;
}

literal! { envelope::Part { name: String, size: u64, hash: Hash }}
implements!(envelope::Part: Auto + Data + Serde);

implements!(envelope::Opening<io::Empty>: Auto);
functions! { envelope::Opening:
    fn header[R: io::Read](it: &envelope::Opening<R>) -> &envelope::Header;
    fn finish[R: io::Read, W: io::Write](
        it: envelope::Opening<R>, sink: impl FnMut(&envelope::Part) -> io::Result<W>,
    ) -> Result<(envelope::Verified, Vec<W>), envelope::EnvelopeError>;
}

implements!(envelope::Verified: Auto + Debug + Clone + Deref<Target = envelope::Header>);

variants! { envelope::EnvelopeError {
    NotAnEnvelope, Newer, WrongSuite, UnknownKey, Key(SealError), Damaged, Header, Signature,
    WrongRecipient, Expired, TooLarge { size: u64 }, Part, Padding, Io(io::Error),
}}
implements!(envelope::EnvelopeError: Threads + Fault + From<SealError> + From<io::Error>);

const _: &[u8; 5] = envelope::MAGIC;
functions! { envelope:
    fn seal[P: io::Read](
        me: &Identity, to: SealTo<'_>, header: &envelope::Header,
        part: impl FnMut(&envelope::Part) -> io::Result<P>, out: impl io::Write,
    ) -> Result<(), envelope::EnvelopeError>;
    fn sign[P: io::Read](
        me: &Identity, header: &envelope::Header,
        part: impl FnMut(&envelope::Part) -> io::Result<P>, out: impl io::Write,
    ) -> Result<(), envelope::EnvelopeError>;
    fn open[R: io::Read](
        from: R, me: &Identity, sealing_key: impl FnOnce(KeyId) -> Option<SealingKey>, now: u64,
    ) -> Result<envelope::Opening<R>, envelope::EnvelopeError>;
    fn verify[R: io::Read](
        from: R, now: u64,
    ) -> Result<envelope::Opening<R>, envelope::EnvelopeError>;
}

literal! { invite::Invite {
    inviter: Address, relay: Option<Host>, direct: Option<Host>, expires: u64,
    secret: invite::InviteSecret,
}}
implements!(invite::Invite: Auto + Data + Serde + FromStr<Err = invite::InviteError>);
functions! { invite::Invite:
    fn encode(it: &invite::Invite) -> String;
}

literal! { invite::InviteSecret { 0: [u8; 16] }}
implements!(invite::InviteSecret: Auto + Data + Serde);
functions! { invite::InviteSecret:
    fn random() -> invite::InviteSecret;
    fn id(it: &invite::InviteSecret) -> Hash;
}

exhaustive! { invite::InviteError { Prefix, Damaged }}
implements!(invite::InviteError: Auto + Fault + Clone + Copy + PartialEq + Eq);

const _: &str = invite::PREFIX;

implements!(live::Session: Auto + Debug + Clone + Serialize);
functions! { live::Session:
    fn new(nonce: [u8; 32], caller: Address, callee: Address) -> live::Session;
    fn sign(it: &mut live::Session, me: &Identity, request: live::Request) -> live::Call;
    fn verify(it: &mut live::Session, call: live::Call) -> Result<live::Verified, BadSignature>;
}

literal! { live::Call { from: Address, request: live::Request, signature: Signature }}
implements!(live::Call: Auto + Data + Serde);

exhaustive! { live::Request { Input { size: u32, hash: Hash }, Exec { argv: Vec<String> } }}
implements!(live::Request: Auto + Data + Serde);
functions! { live::Request:
    fn input(text: &str) -> Option<live::Request>;
}

implements!(live::Verified: Auto + Debug);
functions! { live::Verified:
    fn from(it: &live::Verified) -> Address;
    fn request(it: &live::Verified) -> &live::Request;
}

exhaustive! { live::Answer { Working, Text(String), Mail, Ran(live::Ran), Refused(live::Refusal) }}
implements!(live::Answer: Auto + Data + Serde);

literal! { live::Ran {
    status: i32, timed_out: bool, truncated: bool, stdout: String, stderr: String,
}}
implements!(live::Ran: Auto + Data + Serde);

exhaustive! { live::Refusal {
    Invalid, NotPermitted, SlowDown { seconds: u32 }, TooLarge, Withheld, Failed, TimedOut,
}}
implements!(live::Refusal: Auto + Data + Serde + Copy);

const _: &str = live::PROTOCOL;
const _: usize = live::MAX_TEXT;
const _: usize = live::MAX_CALL;
const _: usize = live::MAX_ANSWER;

exhaustive! { message::Message {
    Offer, Receipt(message::Receipt), Event(thread::Event), Join(invite::InviteSecret), Snapshot,
    Unknown(u32),
}}
implements!(message::Message: Auto + Data);
functions! { message::Message:
    fn decode(kind: u32, body: &[u8]) -> Option<message::Message>;
    fn encode(it: &message::Message) -> (u32, Vec<u8>);
}

literal! { message::Receipt { of: MessageId, state: thread::Delivery }}
implements!(message::Receipt: Auto + Data + Serde + Copy);

const _: &str = message::BRIEF_PART;
const _: &str = message::ATTACHMENT;
const _: u32 = message::RECEIPT;
const _: u32 = message::JOIN;

exhaustive! { relay::Request {
    Card(Address), Named(MailboxName), Holds(Address, Hash), Deposit(relay::Deposit, relay::Bytes),
    Chunk(Address, Hash, u32, relay::Bytes), Finish(Address, Hash, u64), Challenge,
    Login(Address, Signature),
    Register { card: relay::Bytes, passes: Vec<[u8; 32]>, plan: relay::Plan, listed: bool },
    List(u32), Fetch(Hash, u32), Ack(Vec<Hash>), Find(String),
}}
implements!(relay::Request: Auto + Data + Serde);

exhaustive! { relay::Reply {
    Done, Cards(Vec<relay::Bytes>), Holds(bool), Resume(u32), Nonce([u8; 32]),
    Registered(relay::Registered), Waiting(Vec<relay::Waiting>), Chunk(relay::Bytes),
}}
implements!(relay::Reply: Auto + Data + Serde);

literal! { relay::Deposit { to: Address, pass: Pass, hash: Hash, size: u64, expires: u64 }}
implements!(relay::Deposit: Auto + Data + Serde);

literal! { relay::Waiting { hash: Hash, size: u64 }}
implements!(relay::Waiting: Auto + Data + Serde + Copy);

exhaustive! { relay::Plan { Full { join: Option<relay::JoinSecret> }, Reply }}
implements!(relay::Plan: Auto + Data + Serde);

literal! { relay::Registered { name: Option<MailboxName>, full: bool }}
implements!(relay::Registered: Auto + Data + Serde + Copy);

exhaustive! { relay::Refusal {
    NoMailbox, JoinNeeded, JoinWrong, Removed, LaneFull { retry_after: u32 },
    TooLarge { size: u64, limit: u64 }, Busy { bound: relay::Bound, retry_after: u32 },
    DiskFull { retry_after: u32 }, TooManyPasses { limit: u32 }, NotLoggedIn, MembersOnly, NotHeld,
    Expired, Corrupt, BadCard, Malformed,
}}
implements! {
    relay::Refusal: Auto + Fault + Serde + Clone + Copy + PartialEq + Eq + From<relay::Bound>
}
functions! { relay::Refusal:
    fn name(it: &relay::Refusal) -> &'static str;
    fn retry_after(it: &relay::Refusal) -> Option<u32>;
}

exhaustive! { relay::Bound {
    Connections, Source, Streams, Uploads, Members, ReplyPool, Store, Stopping,
}}
implements!(relay::Bound: Auto + Fault + Serde + Clone + Copy + PartialEq + Eq);

literal! { relay::Bytes { 0: Vec<u8> }}
implements!(relay::Bytes: Auto + Data + Serde + Default);

literal! { relay::JoinSecret { 0: [u8; 16] }}
implements!(relay::JoinSecret: Auto + Data + Serde);

literal! { relay::Join { host: Host, key: Address, secret: relay::JoinSecret }}
implements!(relay::Join: Auto + Data + Serde + FromStr<Err = relay::JoinError>);
const _: &str = relay::Join::PREFIX;
functions! { relay::Join:
    fn encode(it: &relay::Join) -> String;
}

exhaustive! { relay::JoinError { Prefix, Damaged }}
implements!(relay::JoinError: Auto + Fault + Clone + Copy + PartialEq + Eq);

const _: &str = relay::PROTOCOL;
const _: u64 = relay::CHUNK;
const _: usize = relay::MAX_FRAME;
const _: usize = relay::MAX_PASSES;
const _: usize = relay::MAX_LISTED;
const _: usize = relay::MAX_FOUND;
const _: u32 = relay::MAX_WAIT;

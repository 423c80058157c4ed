//! Live calls: `input()` and EXEC. `docs/design/protocol-live.md` specifies the bytes.
//!
//! 1. The callee opens each stream with a fresh nonce.
//! 2. The caller sends a signed [`Call`], and for `input()` the text.
//! 3. The callee sends [`Answer::Working`] now and then, and one other answer. Then again from 2.
//!
//! The signature covers the nonce, the number of the call on its stream and both transport keys. So
//! a call is good once, on the connection that its signer made, and no clock or cache is needed.

use hnode_keys::{Address, BadSignature, Identity, Purpose, Signature};
use serde::{Deserialize, Serialize};

use crate::{Hash, encode};

/// The name of the stream protocol.
pub const PROTOCOL: &str = "/hnode/live/1";
/// The text of a call or of its reply, and a command's output. Each is held in memory.
pub const MAX_TEXT: usize = 4 << 20;
/// An encoded [`Call`], which is read before its sender is known. Bounds a command line.
pub const MAX_CALL: usize = 16 << 10;
/// An encoded [`Answer`].
pub const MAX_ANSWER: usize = MAX_TEXT + 64;

/// What both ends know about one stream.
#[derive(Debug, Clone, Serialize)]
pub struct Session {
    nonce: [u8; 32],
    caller: Address,
    callee: Address,
    calls: u64,
}

/// A request, signed for one place in one [`Session`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Call {
    /// Who claims to ask.
    pub from: Address,
    /// What it asks.
    pub request: Request,
    /// By `from`.
    pub signature: Signature,
}

/// What a caller asks.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Request {
    /// To answer the UTF-8 text that follows the call.
    Input {
        /// Its length in bytes.
        size: u32,
        /// Its hash.
        hash: Hash,
    },
    /// To run a command.
    Exec {
        /// The program and its arguments.
        argv: Vec<String>,
    },
}

/// A call whose signature held. Only [`Session::verify`] makes one.
#[derive(Debug)]
pub struct Verified(Call);

/// What a callee says.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Answer {
    /// Not done yet. Keeps NATs open, and tells each side that the other is still there.
    Working,
    /// The responder's reply.
    Text(String),
    /// No responder answers this caller, who may send the text as a handoff.
    Mail,
    /// The command ran.
    Ran(Ran),
    /// Nothing to return.
    Refused(Refusal),
}

/// How a command ended, and what it printed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ran {
    /// Its exit status: 128 plus the number if a signal ended it, and 124 if the time limit did.
    pub status: i32,
    /// Whether the time limit ended it.
    pub timed_out: bool,
    /// Whether output past the limit was dropped.
    pub truncated: bool,
    /// Its standard output, with anything that is not UTF-8 replaced.
    pub stdout: String,
    /// Its standard error, likewise.
    pub stderr: String,
}

/// Why a call has no result. None carries text, so none can leak any.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Refusal {
    /// The signature or the text's hash is wrong, or the text is not UTF-8.
    Invalid,
    /// The owner has not allowed this. A blocked caller is told no more than a stranger.
    NotPermitted,
    /// Too many calls. Nothing was started.
    SlowDown {
        /// When to try again.
        seconds: u32,
    },
    /// The text or the reply is past [`MAX_TEXT`].
    TooLarge,
    /// The result failed the secret check.
    Withheld,
    /// The responder failed, or the command could not start.
    Failed,
    /// The responder ran out of time.
    TimedOut,
}

impl Session {
    /// A stream that the callee opened with `nonce`, between these two transport keys.
    pub fn new(nonce: [u8; 32], caller: Address, callee: Address) -> Self {
        Self { nonce, caller, callee, calls: 0 }
    }

    /// Signs the next call on this stream.
    pub fn sign(&mut self, me: &Identity, request: Request) -> Call {
        let (purpose, body) = self.next(me.address(), &request);
        Call { from: me.address(), request, signature: me.sign(purpose, &body) }
    }

    /// Checks the next call on this stream.
    pub fn verify(&mut self, call: Call) -> Result<Verified, BadSignature> {
        let (purpose, body) = self.next(call.from, &call.request);
        call.from.verify(purpose, &body, &call.signature).map(|()| Verified(call))
    }

    fn next(&mut self, from: Address, request: &Request) -> (Purpose, Vec<u8>) {
        self.calls += 1;
        let purpose = match request {
            Request::Input { .. } => Purpose::Input,
            Request::Exec { .. } => Purpose::Exec,
        };
        (purpose, encode(&(&*self, from, request)))
    }
}

impl Request {
    /// The request for `text`, or `None` if that is past [`MAX_TEXT`].
    pub fn input(text: &str) -> Option<Self> {
        let size = u32::try_from(text.len()).ok().filter(|_| text.len() <= MAX_TEXT)?;
        Some(Self::Input { size, hash: Hash::of(text.as_bytes()) })
    }
}

impl Verified {
    /// Who asks.
    pub fn from(&self) -> Address {
        self.0.from
    }

    /// What it asks.
    pub fn request(&self) -> &Request {
        &self.0.request
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decode;

    fn key(seed: u8) -> Identity {
        Identity::from_seed(&[seed; 32])
    }

    fn session(nonce: u8, caller: u8, callee: u8) -> Session {
        Session::new([nonce; 32], key(caller).address(), key(callee).address())
    }

    fn call() -> Call {
        session(0, 2, 3).sign(&key(1), Request::Exec { argv: vec!["/bin/true".into()] })
    }

    #[test]
    fn a_call_is_good_once_on_its_own_stream() {
        let mut own = session(0, 2, 3);
        assert_eq!(own.verify(call()).unwrap().from(), key(1).address());
        for mut other in [own, session(9, 2, 3), session(0, 9, 3), session(0, 2, 9)] {
            assert!(other.verify(call()).is_err());
        }
    }

    #[test]
    fn no_changed_or_cut_call_verifies() {
        let bytes = encode(&call());
        for at in 0..bytes.len() {
            let mut changed = bytes.clone();
            changed[at] ^= 1;
            assert!(decode(&changed).is_none_or(|call| session(0, 2, 3).verify(call).is_err()));
            assert_eq!(decode::<Call>(&bytes[..at]), None);
        }
    }

    #[test]
    fn the_bytes_of_answers_are_those_of_the_specification() {
        let (stdout, stderr) = ("ok".into(), String::new());
        let ran = Ran { status: 1, timed_out: false, truncated: false, stdout, stderr };
        let slow = Answer::Refused(Refusal::SlowDown { seconds: 5 });
        let answers =
            [Answer::Working, Answer::Text("hi".into()), Answer::Mail, Answer::Ran(ran), slow];
        let bytes = answers.map(|answer| hex::encode(encode(&answer)));
        assert_eq!(bytes, ["00", "01026869", "02", "03020000026f6b00", "040205"]);
    }

    #[test]
    fn text_is_limited() {
        assert!(Request::input(&"x".repeat(MAX_TEXT)).is_some());
        assert!(Request::input(&"x".repeat(MAX_TEXT + 1)).is_none());
    }
}

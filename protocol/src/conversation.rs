//! Live calls that continue each other, stream their replies and carry files.
//! `docs/design/protocol-live.md` specifies the bytes.
//!
//! 1. A stream opens, and a call is signed, as in [`live`](crate::live). The bytes that the call
//!    announces are a [`Prompt`].
//! 2. If that has files and a responder will answer, the callee says [`Frame::Files`] and gets them.
//! 3. The callee sends the reply in frames, and one that ends it. Then again from 1.

use hnode_keys::Address;
use serde::{Deserialize, Serialize};

use crate::{
    Hash, encode,
    envelope::Part,
    live::{MAX_TEXT, Refusal},
};

/// The name of the stream protocol.
pub const PROTOCOL: &str = "/hnode/live/2";
/// A conversation's id.
pub const MAX_ID: usize = 256;
/// The files of a prompt, and again of its reply.
pub const MAX_FILES: usize = 32;
/// Their bytes together. They are kept on the disk.
pub const MAX_FILE_BYTES: u64 = 64 << 20;
/// The data of a prompt, and again of its reply. It may repeat the text, and is held in memory.
pub const MAX_DATA: usize = 2 * MAX_TEXT;
/// An encoded [`Prompt`] or [`Frame`].
pub const MAX_ENCODED: usize = MAX_TEXT + MAX_DATA + (64 << 10);
/// What a JSON value counts as at least, which bounds how many there can be.
const LEAST_DATA: usize = 64;

/// What a caller says.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Prompt {
    /// Chosen by the caller. The callee knows it only as its [`scoped`] form.
    pub conversation: String,
    /// Whether the reply is wanted as it is made. Otherwise it comes whole, or not at all.
    pub is_streamed: bool,
    /// The words.
    pub text: String,
    /// The same message as JSON, for a responder that speaks the caller's protocol. Or empty.
    pub data: String,
    /// The files, whose bytes follow [`Frame::Files`].
    pub files: Vec<Part>,
}

/// What a callee says.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Frame {
    /// Not done yet.
    Working,
    /// Asks for the bytes of the prompt's files.
    Files,
    /// More of the reply.
    Text(String),
    /// A file of the reply. Its bytes follow.
    File(Part),
    /// A JSON value of the reply.
    Data(String),
    /// The reply is complete.
    End,
    /// No responder answers this caller, who may send the prompt as a handoff.
    Mail,
    /// There is no reply, or no more of it.
    Refused(Refusal),
}

/// How much a prompt or a reply has held so far. Each method counts more, and says whether all of
/// it is still within the limits.
#[derive(Debug, Clone, Copy, Default)]
pub struct Tally {
    text: usize,
    data: usize,
    files: usize,
    file_bytes: u64,
}

/// The name of a conversation at the callee. No other caller's id gives the same.
pub fn scoped(caller: Address, conversation: &str) -> Hash {
    Hash::of(&encode(&("hnode/1 conversation", caller, conversation)))
}

impl Prompt {
    /// Whether it is within every limit.
    pub fn fits(&self) -> bool {
        let mut tally = Tally::default();
        self.conversation.len() <= MAX_ID
            && tally.text(&self.text)
            && (self.data.is_empty() || tally.data(&self.data))
            && self.files.iter().all(|file| tally.file(file.size))
    }
}

impl Tally {
    /// Counts more text.
    pub fn text(&mut self, text: &str) -> bool {
        self.text = self.text.saturating_add(text.len());
        self.fits()
    }

    /// Counts a JSON value. An empty one takes room too.
    pub fn data(&mut self, json: &str) -> bool {
        self.data = self.data.saturating_add(json.len().max(LEAST_DATA));
        self.fits()
    }

    /// Counts a file of `size` bytes.
    pub fn file(&mut self, size: u64) -> bool {
        self.files = self.files.saturating_add(1);
        self.file_bytes = self.file_bytes.saturating_add(size);
        self.fits()
    }

    /// Whether what was counted is within the limits.
    pub fn fits(&self) -> bool {
        self.text <= MAX_TEXT
            && self.data <= MAX_DATA
            && self.files <= MAX_FILES
            && self.file_bytes <= MAX_FILE_BYTES
    }
}

#[cfg(test)]
mod tests {
    use hnode_keys::Identity;

    use super::*;
    use crate::decode;

    fn part(size: u64) -> Part {
        Part { name: "file/a".into(), size, hash: blake3::Hash::from([7; 32]).into() }
    }

    fn prompt() -> Prompt {
        let (conversation, text) = ("c".into(), "hi".into());
        Prompt { conversation, is_streamed: true, text, ..Prompt::default() }
    }

    #[test]
    fn the_bytes_are_those_of_the_specification() {
        use Frame::*;
        assert_eq!(hex::encode(encode(&prompt())), "0163010268690000");
        let frames = [Working, Files, Text("hi".into()), Data("1".into()), End, Mail];
        let bytes = frames.map(|frame| hex::encode(encode(&frame)));
        assert_eq!(bytes, ["00", "01", "02026869", "040131", "05", "06"]);
        assert_eq!(encode(&Refused(Refusal::Withheld)), [7, 4]);
        assert_eq!(encode(&File(part(9))), [&b"\x03\x06file/a\x09"[..], &[7; 32]].concat());
    }

    #[test]
    fn no_cut_prompt_is_read() {
        let whole = Prompt { files: vec![part(9)], ..prompt() };
        let bytes = encode(&whole);
        assert_eq!(decode(&bytes), Some(whole));
        assert!((0..bytes.len()).all(|at| decode::<Prompt>(&bytes[..at]).is_none()));
    }

    #[test]
    fn each_limit_holds_at_its_value_and_not_past_it() {
        let sized: [fn(usize) -> Prompt; 5] = [
            |more| Prompt { conversation: "x".repeat(MAX_ID + more), ..prompt() },
            |more| Prompt { text: "x".repeat(MAX_TEXT + more), ..prompt() },
            |more| Prompt { data: "x".repeat(MAX_DATA + more), ..prompt() },
            |more| Prompt { files: vec![part(0); MAX_FILES + more], ..prompt() },
            |more| Prompt { files: vec![part(MAX_FILE_BYTES), part(more as u64)], ..prompt() },
        ];
        assert!(sized.iter().all(|with| with(0).fits() && !with(1).fits()));
        assert!(!Prompt { files: vec![part(1), part(u64::MAX)], ..prompt() }.fits());
    }

    #[test]
    fn a_conversation_belongs_to_its_caller() {
        let [a, b] = [1, 2].map(|seed| Identity::from_seed(&[seed; 32]).address());
        assert_ne!(scoped(a, "c"), scoped(b, "c"));
        assert_ne!(scoped(a, "c"), scoped(a, "d"));
        let spelt = [&b"\x14hnode/1 conversation"[..], &encode(&a), b"\x01c"].concat();
        assert_eq!(scoped(a, "c"), Hash::of(&spelt));
    }
}

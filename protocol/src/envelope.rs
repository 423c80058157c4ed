//! One signed, then encrypted message. `docs/design/protocol.md` specifies the bytes.
//!
//! 1. The clear part names the format, the suite and the recipient's key, and encapsulates the
//!    stream key.
//! 2. The stream opens with the signed header, so the sender is known before any part is read.
//! 3. The parts follow, each checked against its hash in the header, then zeros up to a size class.
//!
//! Mail carries the same content in suite 0: signed, not encrypted, and for whoever holds it.

use std::io::{self, Read, Write};

use hnode_keys::{
    Address, Decryptor, Encryptor, Identity, KeyId, Opener, Purpose, SealError, SealTo, SealingKey,
    Signature, StreamError, Suite, sealed_len,
};
use serde::{Deserialize, Serialize};

use crate::{
    Hash, MessageId, SignedCard, decode, encode,
    limits::{MAX_ENVELOPE, MAX_HEADER, MAX_PART_NAME, MAX_PARTS},
};

/// The first bytes of every envelope.
pub const MAGIC: &[u8; 5] = b"hnode";
const VERSION: u8 = 1;
/// Magic, version, suite and key id.
const PREFIX: usize = 15;
/// Receipts and short events all pad to this, so that their size tells a relay nothing.
const SMALLEST_CLASS: u64 = 2048;

/// What the sender signs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    /// The sender.
    pub from: Address,
    /// The recipient. Only suite 0 has none.
    pub to: Option<Address>,
    /// With `from`, what a duplicate is known by.
    pub id: MessageId,
    /// When the sender says it wrote this.
    pub time: u64,
    /// From then on the envelope is refused.
    pub expires: u64,
    /// The sender's card.
    pub card: SignedCard,
    /// What the body means: see [`crate::message::Message`].
    pub kind: u32,
    /// The message.
    pub body: Vec<u8>,
    /// What follows the header, in order.
    pub parts: Vec<Part>,
}

/// A stretch of bytes that the header vouches for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    /// Chosen by the sender, and never safe as a path.
    pub name: String,
    /// Its length.
    pub size: u64,
    /// Its hash.
    pub hash: Hash,
}

/// An envelope whose header was verified and whose parts are still to be read.
pub struct Opening<R> {
    header: Verified,
    rest: Content<R>,
    padding: u64,
}

/// The header of an envelope that was verified to its last byte.
#[derive(Debug, Clone)]
pub struct Verified(Header, Vec<u8>);

/// Why an envelope could not be made or opened.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EnvelopeError {
    /// The magic is missing.
    #[error("this is not an hnode envelope")]
    NotAnEnvelope,
    /// A later format version or suite.
    #[error("this envelope needs a newer release of hnode")]
    Newer,
    /// Signed only where it must be sealed, or the other way round.
    #[error("this envelope is not in the form that its route requires")]
    WrongSuite,
    /// We hold no sealing key with its id.
    #[error("this envelope is sealed to a key that this node does not have")]
    UnknownKey,
    /// The key exchange failed.
    #[error(transparent)]
    Key(#[from] SealError),
    /// Decryption failed, or the bytes ended early.
    #[error("the envelope was changed, cut short or sealed to another address")]
    Damaged,
    /// The header does not decode, breaks a limit or holds another's card.
    #[error("the envelope's header is malformed")]
    Header,
    /// The header is not the sender's.
    #[error("the envelope's signature does not match")]
    Signature,
    /// Signed for someone else.
    #[error("this envelope was written to another address")]
    WrongRecipient,
    /// Past its expiry.
    #[error("this envelope has expired")]
    Expired,
    /// Past the limit.
    #[error("the envelope would be {size} bytes; the limit is {MAX_ENVELOPE} (256 MiB)")]
    TooLarge {
        /// Its size.
        size: u64,
    },
    /// A part is not what the header says.
    #[error("a part does not match its hash")]
    Part,
    /// Something other than the due zeros follows the parts.
    #[error("the envelope has wrong padding or trailing bytes")]
    Padding,
    /// The caller's reader or writer failed, which says nothing about the envelope.
    #[error(transparent)]
    Io(io::Error),
}

/// Writes the envelope of `header` to `out`. `part` supplies each part's bytes.
pub fn seal<P: Read>(
    me: &Identity,
    to: SealTo<'_>,
    header: &Header,
    part: impl FnMut(&Part) -> io::Result<P>,
    mut out: impl Write,
) -> Result<(), EnvelopeError> {
    let (suite, key_id) = to.names();
    let prefix = prefix(suite as u8, key_id);
    let (encapsulated, key) = to.encapsulate(&prefix)?;
    out.write_all(&[&prefix[..], &encapsulated].concat())?;
    let mut stream = Encryptor::new(key, out);
    let length = write_content(me, header, part, &mut stream)?;
    io::copy(&mut io::repeat(0).take(size_class(length) - length), &mut stream)?;
    Ok(stream.finish()?.flush()?)
}

/// Writes `header`, which names no recipient, and its parts in suite 0: anyone can read them.
pub fn sign<P: Read>(
    me: &Identity,
    header: &Header,
    part: impl FnMut(&Part) -> io::Result<P>,
    mut out: impl Write,
) -> Result<(), EnvelopeError> {
    out.write_all(&prefix(0, [0; 8]))?;
    write_content(me, header, part, &mut out).map(drop)
}

/// Decrypts and verifies the header of an envelope that was sealed to `me`.
pub fn open<R: Read>(
    mut from: R,
    me: &Identity,
    sealing_key: impl FnOnce(KeyId) -> Option<SealingKey>,
    now: u64,
) -> Result<Opening<R>, EnvelopeError> {
    let (suite, key_id) = read_prefix(&mut from)?;
    let suite = suite.ok_or(EnvelopeError::WrongSuite)?;
    let mut encapsulated = vec![0; suite.encapsulated_len()];
    from.read_exact(&mut encapsulated)?;
    let info = prefix(suite as u8, key_id);
    let key = match suite {
        Suite::Address => Opener::Identity(me).decapsulate(&encapsulated, &info)?,
        Suite::Card => Opener::Card(&sealing_key(key_id).ok_or(EnvelopeError::UnknownKey)?)
            .decapsulate(&encapsulated, &info)?,
    };
    Opening::read(Content::Sealed(Box::new(Decryptor::new(key, from))), Some(me.address()), now)
}

/// Verifies the header of an envelope in suite 0.
pub fn verify<R: Read>(mut from: R, now: u64) -> Result<Opening<R>, EnvelopeError> {
    match read_prefix(&mut from)? {
        (None, [0, 0, 0, 0, 0, 0, 0, 0]) => Opening::read(Content::Clear(from), None, now),
        _ => Err(EnvelopeError::WrongSuite),
    }
}

impl Header {
    /// The size of this header's envelope in the largest suite, if it breaks no limit.
    pub fn check(&self) -> Result<u64, EnvelopeError> {
        self.measure(encode(self).len()).map(sealed_size)
    }

    /// The length of the content: signed header and parts.
    fn measure(&self, encoded: usize) -> Result<u64, EnvelopeError> {
        let names_fit = self.parts.iter().all(|part| part.name.len() <= MAX_PART_NAME);
        if encoded > MAX_HEADER
            || self.parts.len() > MAX_PARTS
            || !names_fit
            || self.card.address != self.from
        {
            return Err(EnvelopeError::Header);
        }
        let length = self
            .parts
            .iter()
            .fold(4 + encoded as u64 + 64, |sum, part| sum.saturating_add(part.size));
        match if length > MAX_ENVELOPE { length } else { sealed_size(length) } {
            size if size > MAX_ENVELOPE => Err(EnvelopeError::TooLarge { size }),
            _ => Ok(length),
        }
    }
}

impl<R: Read> Opening<R> {
    /// The header. It is the sender's, but the rest may yet be damaged.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Copies each part to a writer from `sink`, and returns the writers. On an error, what they
    /// were given must be thrown away.
    pub fn finish<W: Write>(
        mut self,
        mut sink: impl FnMut(&Part) -> io::Result<W>,
    ) -> Result<(Verified, Vec<W>), EnvelopeError> {
        let mut writers = Vec::new();
        for part in &self.header.parts {
            let mut writer = sink(part)?;
            copy_part(part, &mut self.rest, &mut writer)?;
            writers.push(writer);
        }
        let mut zeros = 0;
        for_each_chunk(self.rest.take(self.padding + 1), |chunk| {
            zeros += chunk.len() as u64;
            if chunk.iter().all(|&byte| byte == 0) { Ok(()) } else { Err(EnvelopeError::Padding) }
        })?;
        if zeros == self.padding { Ok((self.header, writers)) } else { Err(EnvelopeError::Padding) }
    }

    fn read(mut rest: Content<R>, me: Option<Address>, now: u64) -> Result<Self, EnvelopeError> {
        let length = u32::from_be_bytes(read_array(&mut rest)?) as usize;
        if length > MAX_HEADER {
            return Err(EnvelopeError::Header);
        }
        let mut bytes = vec![0; length];
        rest.read_exact(&mut bytes)?;
        let signature = read_array(&mut rest)?;
        let header: Header = decode(&bytes).ok_or(EnvelopeError::Header)?;
        header
            .from
            .verify(Purpose::Envelope, &bytes, &Signature::from_bytes(&signature))
            .map_err(|_| EnvelopeError::Signature)?;
        // The recipient is signed too, or one party could seal another's envelope again to a third.
        if header.to != me {
            return Err(EnvelopeError::WrongRecipient);
        }
        if header.expires <= now {
            return Err(EnvelopeError::Expired);
        }
        let length = header.measure(length)?;
        bytes.extend(signature);
        Ok(Self {
            header: Verified(header, bytes),
            rest,
            padding: if me.is_some() { size_class(length) - length } else { 0 },
        })
    }
}

impl Verified {
    /// The header as it was signed, followed by its signature.
    pub fn signed(&self) -> &[u8] {
        &self.1
    }
}

impl std::ops::Deref for Verified {
    type Target = Header;

    fn deref(&self) -> &Header {
        &self.0
    }
}

enum Content<R> {
    Sealed(Box<Decryptor<R>>),
    Clear(R),
}

impl<R: Read> Read for Content<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Sealed(stream) => stream.read(out),
            Self::Clear(from) => from.read(out),
        }
    }
}

fn prefix(suite: u8, key_id: KeyId) -> Vec<u8> {
    [&MAGIC[..], &[VERSION, suite], &key_id].concat()
}

fn read_prefix(from: &mut impl Read) -> Result<(Option<Suite>, KeyId), EnvelopeError> {
    if !matches!(read_array(from), Ok(magic) if magic == *MAGIC) {
        return Err(EnvelopeError::NotAnEnvelope);
    }
    let suite = match read_array(from)? {
        [VERSION, 0] => None,
        [VERSION, 1] => Some(Suite::Address),
        [VERSION, 2] => Some(Suite::Card),
        _ => return Err(EnvelopeError::Newer),
    };
    Ok((suite, read_array(from)?))
}

fn read_array<const N: usize>(from: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    from.read_exact(&mut bytes).map(|()| bytes)
}

fn write_content<P: Read>(
    me: &Identity,
    header: &Header,
    mut source: impl FnMut(&Part) -> io::Result<P>,
    out: &mut impl Write,
) -> Result<u64, EnvelopeError> {
    let bytes = encode(header);
    let length = header.measure(bytes.len())?;
    let signature = me.sign(Purpose::Envelope, &bytes).to_bytes();
    out.write_all(&[&(bytes.len() as u32).to_be_bytes()[..], &bytes, &signature].concat())?;
    for part in &header.parts {
        copy_part(part, source(part)?, out)?;
    }
    Ok(length)
}

fn copy_part(part: &Part, from: impl Read, to: &mut impl Write) -> Result<(), EnvelopeError> {
    let mut hasher = blake3::Hasher::new();
    for_each_chunk(from.take(part.size), |chunk| {
        hasher.update(chunk);
        Ok(to.write_all(chunk)?)
    })?;
    let whole = hasher.count() == part.size && Hash::from(hasher.finalize()) == part.hash;
    if whole { Ok(()) } else { Err(EnvelopeError::Part) }
}

fn for_each_chunk(
    mut from: io::Take<impl Read>,
    mut each: impl FnMut(&[u8]) -> Result<(), EnvelopeError>,
) -> Result<(), EnvelopeError> {
    let mut buffer = vec![0; from.limit().min(hnode_keys::CHUNK as u64) as usize];
    loop {
        match from.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(count) => each(&buffer[..count])?,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error.into()),
        }
    }
}

/// Padmé (Nikitin et al., 2019): a length keeps about log log n of its bits, for at most 12% more.
fn size_class(length: u64) -> u64 {
    let exponent = length.max(SMALLEST_CLASS).ilog2();
    length.max(SMALLEST_CLASS).next_multiple_of(1 << (exponent - exponent.ilog2() - 1))
}

fn sealed_size(length: u64) -> u64 {
    (PREFIX + Suite::Card.encapsulated_len()) as u64 + sealed_len(size_class(length))
}

impl From<io::Error> for EnvelopeError {
    fn from(error: io::Error) -> Self {
        let forged = error.get_ref().is_some_and(|inner| inner.is::<StreamError>());
        if forged || error.kind() == io::ErrorKind::UnexpectedEof {
            Self::Damaged
        } else {
            Self::Io(error)
        }
    }
}

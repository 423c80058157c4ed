//! The STREAM construction over ChaCha20-Poly1305, as in age: each chunk's nonce is an 11-byte
//! counter and a last-chunk flag, so chunks cannot be dropped, swapped or appended.

use std::io::{self, Read, Write};

use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey};
use zeroize::Zeroizing;

/// Plain bytes in every chunk but the last.
pub const CHUNK: usize = 64 * 1024;
const TAG: usize = 16;

/// The key of one stream, consumed by its one use.
pub struct StreamKey(pub(crate) Zeroizing<[u8; 32]>);

/// Encrypts what is written to it. Nothing is valid until [`Encryptor::finish`].
pub struct Encryptor<W> {
    chunks: Chunks,
    out: W,
}

/// Yields only bytes that were authenticated. Damage is an error that wraps [`StreamError`].
pub struct Decryptor<R> {
    chunks: Chunks,
    from: R,
    position: usize,
    /// The first byte of the next chunk, read to learn that there is one.
    lookahead: Option<u8>,
    ended: bool,
}

/// A chunk failed authentication.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the encrypted data was changed, cut short or sealed to another key")]
pub struct StreamError;

/// The encrypted size of `plain` bytes.
pub fn sealed_len(plain: u64) -> u64 {
    plain.saturating_add(plain.div_ceil(CHUNK as u64).max(1) * TAG as u64)
}

struct Chunks {
    /// `ring` is twice as fast as the other choices. It does not wipe this key, which opens only
    /// what passes through `buffer` in the clear.
    cipher: LessSafeKey,
    counter: u64,
    buffer: Vec<u8>,
}

impl Chunks {
    fn new(key: StreamKey) -> Self {
        #[expect(clippy::expect_used, reason = "the key has the cipher's length")]
        let key = UnboundKey::new(&CHACHA20_POLY1305, &*key.0).expect("32 bytes");
        Self { cipher: LessSafeKey::new(key), counter: 0, buffer: Vec::new() }
    }

    fn nonce(&mut self, last: bool) -> Nonce {
        let mut nonce = [0; 12];
        nonce[3..11].copy_from_slice(&self.counter.to_be_bytes());
        nonce[11] = last.into();
        self.counter += 1;
        Nonce::assume_unique_for_key(nonce)
    }
}

impl<W: Write> Encryptor<W> {
    /// Starts a stream into `out`.
    pub fn new(key: StreamKey, out: W) -> Self {
        Self { chunks: Chunks::new(key), out }
    }

    /// Writes the last chunk.
    pub fn finish(mut self) -> io::Result<W> {
        self.emit(true)?;
        Ok(self.out)
    }

    fn emit(&mut self, last: bool) -> io::Result<()> {
        let nonce = self.chunks.nonce(last);
        let Chunks { cipher, buffer, .. } = &mut self.chunks;
        let sealed = cipher.seal_in_place_append_tag(nonce, Aad::empty(), buffer);
        sealed.map_err(|_| io::Error::other(StreamError))?;
        self.out.write_all(buffer)?;
        buffer.clear();
        Ok(())
    }
}

impl<W: Write> Write for Encryptor<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // A full chunk waits for one more byte, since only then is it known not to be the last.
        if self.chunks.buffer.len() == CHUNK && !bytes.is_empty() {
            self.emit(false)?;
        }
        let taken = bytes.len().min(CHUNK - self.chunks.buffer.len());
        self.chunks.buffer.extend_from_slice(&bytes[..taken]);
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

impl<R: Read> Decryptor<R> {
    /// Starts reading a stream, which must be all that is left in `from`.
    pub fn new(key: StreamKey, from: R) -> Self {
        Self { chunks: Chunks::new(key), from, position: 0, lookahead: None, ended: false }
    }

    fn refill(&mut self) -> io::Result<()> {
        // Taken out, so that an error leaves no unauthenticated byte to be read.
        let mut buffer = std::mem::take(&mut self.chunks.buffer);
        self.position = 0;
        buffer.clear();
        buffer.reserve(CHUNK + TAG + 1);
        buffer.extend(self.lookahead.take());
        self.from
            .by_ref()
            .take((CHUNK + TAG + 1 - buffer.len()) as u64)
            .read_to_end(&mut buffer)?;
        if buffer.len() > CHUNK + TAG {
            self.lookahead = buffer.pop();
        }
        let nonce = self.chunks.nonce(self.lookahead.is_none());
        if buffer.len() <= TAG
            || self.chunks.cipher.open_in_place(nonce, Aad::empty(), &mut buffer).is_err()
        {
            return Err(io::Error::new(io::ErrorKind::InvalidData, StreamError));
        }
        buffer.truncate(buffer.len() - TAG);
        self.ended = self.lookahead.is_none();
        self.chunks.buffer = buffer;
        Ok(())
    }
}

impl<R: Read> Read for Decryptor<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.position == self.chunks.buffer.len() && !self.ended {
            self.refill()?;
        }
        let count = (&self.chunks.buffer[self.position..]).read(out)?;
        self.position += count;
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key() -> StreamKey {
        StreamKey(Zeroizing::new([7; 32]))
    }

    fn seal(plain: &[u8]) -> Vec<u8> {
        let mut stream = Encryptor::new(key(), Vec::new());
        stream.write_all(plain).unwrap();
        stream.finish().unwrap()
    }

    fn open(sealed: &[u8]) -> io::Result<Vec<u8>> {
        let mut plain = Vec::new();
        Decryptor::new(key(), sealed).read_to_end(&mut plain).map(|_| plain)
    }

    #[test]
    fn every_size_around_a_chunk_comes_back() {
        for size in [1, CHUNK - 1, CHUNK, CHUNK + 1, 2 * CHUNK, 2 * CHUNK + 1] {
            let plain: Vec<u8> = (0..size).map(|i| (i % 251) as u8).collect();
            let sealed = seal(&plain);
            assert_eq!(sealed.len() as u64, sealed_len(size as u64));
            assert_eq!(open(&sealed).unwrap(), plain);
        }
    }

    #[test]
    fn chunks_cannot_be_dropped_swapped_or_added() {
        let sealed = seal(&vec![0; 3 * CHUNK]);
        let [a, b, c] = [0, 1, 2].map(|i| &sealed[i * (CHUNK + TAG)..][..CHUNK + TAG]);
        for chunks in [&[a, b][..], &[a, c], &[b, a, c], &[a, b, c, c], &[a, b, c, &[0]], &[]] {
            assert_eq!(open(&chunks.concat()).unwrap_err().kind(), io::ErrorKind::InvalidData);
        }
    }
}

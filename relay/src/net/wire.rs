//! Messages and bodies on a stream. A message is a big-endian `u32` length, then postcard.

use std::pin::Pin;
use std::task::Poll;
use std::time::Duration;

use futures::io::{ReadHalf, WriteHalf};
use futures::{AsyncRead as _, AsyncReadExt as _, AsyncWriteExt as _};
use libp2p::Stream;
use libp2p::core::upgrade::NegotiationError;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncReadExt as _, AsyncWrite, AsyncWriteExt as _};
use tokio::time::timeout;

use super::NetError;

/// A write or a body that makes no progress for this long has failed.
const STALL: Duration = Duration::from_secs(30);
/// How long [`Wire::close`] waits for the other side to finish too.
const FAREWELL: Duration = Duration::from_secs(2);
/// Bodies move between file and stream in pieces of this size.
const PIECE: usize = 256 << 10;

/// Told how many bytes of a body have moved so far.
pub type Progress<'a> = dyn Fn(u64) + Send + Sync + 'a;

/// One stream of a [`Connection`](super::Connection).
pub struct Wire {
    // Both halves must be polled from one task: Yamux keeps a single waker for the two.
    pub(crate) reader: Reader,
    pub(crate) writer: Writer,
}

impl Wire {
    pub(crate) fn new(stream: Stream) -> Wire {
        let (read, write) = stream.split();
        Wire {
            reader: Reader { io: read, buffer: Vec::new(), start: 0 },
            writer: Writer { io: write, buffer: Vec::new() },
        }
    }

    /// Sends one message.
    pub async fn send<T: Serialize>(&mut self, message: &T) -> Result<(), NetError> {
        self.writer.push(message)?;
        self.writer.flush().await
    }

    /// Waits, without a time limit, for one message of at most `max` bytes. Safe to cancel.
    pub async fn recv<T: DeserializeOwned>(&mut self, max: usize) -> Result<T, NetError> {
        self.reader.recv(max).await
    }

    /// Sends exactly `size` bytes of `from`.
    pub async fn send_body(
        &mut self,
        from: impl AsyncRead,
        size: u64,
        progress: &Progress<'_>,
    ) -> Result<(), NetError> {
        let mut from = std::pin::pin!(from);
        let mut piece = vec![0; size.min(PIECE as u64) as usize];
        let mut sent = 0;
        while sent < size {
            let piece = &mut piece[..(size - sent).min(PIECE as u64) as usize];
            from.read_exact(piece).await.map_err(NetError::body)?;
            write(&mut self.writer.io, piece).await?;
            sent += piece.len() as u64;
            progress(sent);
        }
        Ok(())
    }

    /// Receives exactly `size` bytes into `to`, and flushes it.
    pub async fn recv_body(
        &mut self,
        to: impl AsyncWrite,
        size: u64,
        progress: &Progress<'_>,
    ) -> Result<(), NetError> {
        let mut to = std::pin::pin!(to);
        let mut received = 0;
        while received < size {
            let wanted = (size - received).min(PIECE as u64) as usize;
            while self.reader.held().len() < wanted {
                timeout(STALL, self.reader.fill()).await.map_err(|_| NetError::Timeout)??;
            }
            to.write_all(self.reader.take(wanted)).await.map_err(NetError::body)?;
            received += wanted as u64;
            progress(received);
        }
        to.flush().await.map_err(NetError::body)
    }

    /// Ends the stream, and waits a moment for the other side to read it to the end.
    pub async fn close(mut self) {
        let farewell = async {
            self.writer.io.close().await?;
            futures::io::copy(&mut self.reader.io, &mut futures::io::sink()).await
        };
        // All that could go wrong is that the other side has left already.
        let _ = timeout(FAREWELL, farewell).await;
    }
}

pub(crate) struct Reader {
    pub io: ReadHalf<Stream>,
    buffer: Vec<u8>,
    start: usize,
}

impl Reader {
    pub async fn recv<T: DeserializeOwned>(&mut self, max: usize) -> Result<T, NetError> {
        decode(self.frame(max).await?)
    }

    /// The next message, not yet decoded. Memory grows with what arrives, not with the claim.
    pub async fn frame(&mut self, max: usize) -> Result<&[u8], NetError> {
        loop {
            if let Some((length, rest)) = self.held().split_first_chunk() {
                let size = u32::from_be_bytes(*length) as usize;
                if size > max {
                    return Err(NetError::TooLarge { size, limit: max });
                }
                if rest.len() >= size {
                    return Ok(&self.take(4 + size)[4..]);
                }
            }
            self.fill().await?;
        }
    }

    fn held(&self) -> &[u8] {
        &self.buffer[self.start..]
    }

    fn take(&mut self, count: usize) -> &[u8] {
        self.start += count;
        &self.buffer[self.start - count..self.start]
    }

    async fn fill(&mut self) -> Result<(), NetError> {
        self.buffer.drain(..std::mem::take(&mut self.start));
        std::future::poll_fn(|cx| {
            let mut piece = [0; 16 << 10];
            match Pin::new(&mut self.io).poll_read(cx, &mut piece) {
                Poll::Ready(Err(error)) if is_declined(&error) => {
                    Poll::Ready(Err(NetError::Malformed))
                }
                Poll::Ready(Ok(0) | Err(_)) => Poll::Ready(Err(NetError::Closed)),
                Poll::Ready(Ok(count)) => {
                    self.buffer.extend_from_slice(&piece[..count]);
                    Poll::Ready(Ok(()))
                }
                Poll::Pending => {
                    // A relay holds thousands of idle streams; they keep no buffer.
                    if self.buffer.is_empty() {
                        self.buffer = Vec::new();
                    }
                    Poll::Pending
                }
            }
        })
        .await
    }
}

/// Whether the other side lacks the stream's protocol, which the first read finds out.
fn is_declined(error: &std::io::Error) -> bool {
    matches!(error.get_ref().and_then(|it| it.downcast_ref()), Some(NegotiationError::Failed))
}

pub(crate) fn decode<T: DeserializeOwned>(frame: &[u8]) -> Result<T, NetError> {
    match postcard::take_from_bytes(frame) {
        Ok((message, [])) => Ok(message),
        _ => Err(NetError::Malformed),
    }
}

pub(crate) struct Writer {
    pub io: WriteHalf<Stream>,
    buffer: Vec<u8>,
}

impl Writer {
    /// Queues a message, so that several leave in one packet.
    pub fn push<T: Serialize>(&mut self, message: &T) -> Result<(), NetError> {
        let start = self.buffer.len();
        self.buffer.extend([0; 4]);
        postcard::to_io(message, &mut self.buffer).map_err(|_| NetError::Malformed)?;
        let size = u32::try_from(self.buffer.len() - start - 4).map_err(|_| NetError::Malformed)?;
        self.buffer[start..start + 4].copy_from_slice(&size.to_be_bytes());
        Ok(())
    }

    pub fn queued(&self) -> usize {
        self.buffer.len()
    }

    pub async fn flush(&mut self) -> Result<(), NetError> {
        write(&mut self.io, &std::mem::take(&mut self.buffer)).await
    }
}

pub(crate) async fn write(io: &mut WriteHalf<Stream>, mut bytes: &[u8]) -> Result<(), NetError> {
    while !bytes.is_empty() {
        match timeout(STALL, io.write(bytes)).await.map_err(|_| NetError::Timeout)? {
            Ok(0) | Err(_) => return Err(NetError::Closed),
            Ok(count) => bytes = &bytes[count..],
        }
    }
    timeout(STALL, io.flush()).await.map_err(|_| NetError::Timeout)?.map_err(|_| NetError::Closed)
}

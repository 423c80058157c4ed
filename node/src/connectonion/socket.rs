//! The WebSocket that the SDK talks to, on a node or on a relay.
//!
//! A session goes in lockstep: one frame from the client, then a [`Turn`] from the host.

use std::{io::Cursor, sync::Arc, time::Duration};

use futures::{SinkExt, StreamExt};
use hnode_protocol::Host;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpStream, tcp::OwnedWriteHalf},
    sync::Semaphore,
    time::timeout,
};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{self, Message, error::CapacityError, protocol::WebSocketConfig},
};

use crate::{Error, Result, error::Kind};

/// With the two frame limits, bounds the memory that callers can take.
pub(super) const MAX_SESSIONS: usize = 64;

/// Every frame before the caller is admitted.
pub(super) const MAX_GREETING_BYTES: usize = 16 << 10;

/// The SDK sends a prompt twice, escaped to ASCII and in base64: 4 MiB of Greek take 32 MiB.
pub(super) const MAX_FRAME_BYTES: usize = 33 << 20;

/// Room for the HTTP request, frame headers and keep-alive pings, beside a frame's own limit.
const OVERHEAD_BYTES: u64 = 16 << 10;

/// For a connection to open and for its first frame, which no person has to type.
const OPENING: Duration = Duration::from_secs(10);

/// For any later frame, such as an invite code, and for the client to take an answer.
pub(super) const IDLE: Duration = Duration::from_secs(120);

/// The host's answer to one frame.
#[derive(Serialize, Deserialize)]
pub(super) struct Turn {
    pub frames: Vec<String>,
    /// The most bytes that the next frame may have; 0 ends the session.
    pub allowance: usize,
}

impl Turn {
    /// Ends a session that has no seal. The SDK raises an exception with the message.
    pub(super) fn refuse(message: &str) -> Turn {
        Turn {
            frames: vec![json!({"type": "ERROR", "message": message}).to_string()],
            allowance: 0,
        }
    }

    /// For a caller who has offered no seal.
    pub(super) fn unsealed() -> Turn {
        Turn::refuse(
            "sessions must be sealed and signed: give connect() your keys, or run `co init`",
        )
    }
}

/// The host's side of one session.
pub(super) trait Session: Send + 'static {
    fn turn(&mut self, frame: String) -> impl Future<Output = Turn> + Send;
}

/// A port on which the SDK may connect.
pub(crate) struct SdkPort {
    listener: TcpListener,
    /// Where it listens, with the port that was picked.
    local: Host,
}

impl SdkPort {
    /// Listens at `at`, if that is given.
    pub(crate) async fn open(at: Option<&Host>) -> Result<Option<SdkPort>> {
        let Some(at) = at else { return Ok(None) };
        let failed = |error: std::io::Error| {
            Error::new(
                "cannot_listen",
                format!("cannot listen on {at} for ConnectOnion's SDK: {error}"),
            )
            .of(Kind::NoNetwork)
        };
        let listener = TcpListener::bind(at.to_string()).await.map_err(failed)?;
        Ok(Some(SdkPort { local: listener.local_addr().map_err(failed)?.into(), listener }))
    }

    /// Takes callers until the process ends, and returns where.
    pub(super) fn start<C: Session>(self, start: impl Fn() -> C + Send + 'static) -> Host {
        let local = self.local.clone();
        tokio::spawn(self.run(start));
        local
    }

    /// Callers past the limit wait in the listener's queue.
    async fn run<C: Session>(self, start: impl Fn() -> C) {
        let seats = Arc::new(Semaphore::new(MAX_SESSIONS));
        while let Ok(seat) = Arc::clone(&seats).acquire_owned().await {
            let Ok((stream, _)) = self.listener.accept().await else {
                // Out of descriptors, most likely; sessions that end will free some.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let session = start();
            tokio::spawn(async move {
                converse(stream, session).await;
                drop(seat);
            });
        }
    }
}

/// Any failure just ends the connection.
async fn converse(stream: TcpStream, mut host: impl Session) -> Option<()> {
    stream.set_nodelay(true).ok()?;
    let (mut reader, mut writer) = stream.into_split();
    let mut start = [0; 7];
    timeout(OPENING, reader.read_exact(&mut start)).await.ok()?.ok()?;
    let reader = Cursor::new(start).chain(reader).take(MAX_GREETING_BYTES as u64 + OVERHEAD_BYTES);
    if &start != b"GET /ws" {
        // The SDK first asks for a direct address; this answer makes it use the socket here.
        writer
            .write_all(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
            .await
            .ok()?;
        return hang_up(reader, writer).await;
    }
    let config = WebSocketConfig::default()
        .max_message_size(Some(MAX_FRAME_BYTES))
        .max_frame_size(Some(MAX_FRAME_BYTES));
    let accept =
        tokio_tungstenite::accept_async_with_config(tokio::io::join(reader, writer), Some(config));
    let mut socket = timeout(OPENING, accept).await.ok()?.ok()?;

    let (mut patience, mut allowance) = (OPENING, MAX_GREETING_BYTES);
    loop {
        let turn = match timeout(patience, text(&mut socket)).await.ok()? {
            Ok(frame) if frame.len() > allowance => {
                Turn::refuse("this frame is too long for a caller who is not let in yet")
            }
            // Reading on answers the client's pings, and notices when it gives up.
            Ok(frame) => tokio::select! {
                turn = host.turn(frame) => turn,
                _ = text(&mut socket) => return None,
            },
            Err(tungstenite::Error::Capacity(CapacityError::MessageTooLong { size, .. })) => {
                // The SDK crashes if we hang up while it is still writing. The start of the frame
                // is in our buffer already, and its end fits the socket's.
                let rest = socket.get_mut().reader_mut();
                rest.set_limit(size.saturating_sub(config.read_buffer_size) as u64);
                timeout(OPENING, tokio::io::copy(rest, &mut tokio::io::sink())).await.ok()?.ok()?;
                Turn::refuse("the text is over the limit of 4 MiB")
            }
            Err(_) => return None,
        };
        for frame in turn.frames {
            timeout(IDLE, socket.send(Message::text(frame))).await.ok()?.ok()?;
        }
        if turn.allowance == 0 {
            timeout(IDLE, socket.close(None)).await.ok()?.ok()?;
            let (reader, writer) = socket.into_inner().into_inner();
            return hang_up(reader.into_inner(), writer).await;
        }
        (patience, allowance) = (IDLE, turn.allowance.min(MAX_FRAME_BYTES));
        socket.get_mut().reader_mut().set_limit(allowance as u64 + OVERHEAD_BYTES);
    }
}

/// Closing a socket with unread bytes would reset it, and the client would lose our last answer.
async fn hang_up(mut reader: impl AsyncRead + Unpin, mut writer: OwnedWriteHalf) -> Option<()> {
    writer.shutdown().await.ok()?;
    timeout(OPENING, tokio::io::copy(&mut reader, &mut tokio::io::sink())).await.ok().map(drop)
}

async fn text(
    socket: &mut WebSocketStream<impl AsyncRead + AsyncWrite + Unpin>,
) -> tungstenite::Result<String> {
    loop {
        if let Message::Text(text) =
            socket.next().await.ok_or(tungstenite::Error::ConnectionClosed)??
        {
            return Ok(text.as_str().to_owned());
        }
    }
}

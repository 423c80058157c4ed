//! The WebSocket that the SDK talks to, on a node or on a relay.
//!
//! The conversation goes in lockstep: one frame from the client, then a [`Turn`] from the host.

use std::io::Cursor;
use std::sync::Arc;
use std::time::Duration;

use futures::{SinkExt, StreamExt};
use hnode_protocol::Host;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;

use crate::error::{Error, Result};

/// With the two frame limits, bounds the memory that callers can take.
pub(super) const MAX_SESSIONS: usize = 64;

/// Every frame before the caller is admitted.
pub(super) const MAX_GREETING_BYTES: usize = 16 << 10;

/// The SDK sends a prompt twice, escaped to ASCII and in base64: 4 MiB of Chinese take 22 MiB.
pub(super) const MAX_FRAME_BYTES: usize = 32 << 20;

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
        Turn { frames: vec![json!({"type": "ERROR", "message": message}).to_string()], allowance: 0 }
    }
}

/// The host's side of one session.
pub(super) trait Conversation: Send + 'static {
    fn turn(&mut self, frame: String) -> impl Future<Output = Turn> + Send;
}

/// A port on which the SDK may connect.
pub(crate) struct Door {
    listener: TcpListener,
    /// Where it listens, with the port that was picked.
    pub(crate) local: String,
}

impl Door {
    pub(crate) async fn open(at: &Host) -> Result<Door> {
        let failed = |error: std::io::Error| Error::new("listen_failed", format!("cannot listen on {at} for ConnectOnion's SDK: {error}"));
        let listener = TcpListener::bind(at.to_string()).await.map_err(failed)?;
        Ok(Door { local: listener.local_addr().map_err(failed)?.to_string(), listener })
    }

    /// Never returns. Callers past the limit wait in the listener's queue.
    pub(super) async fn run<C: Conversation>(self, start: impl Fn() -> C) {
        let seats = Arc::new(Semaphore::new(MAX_SESSIONS));
        while let Ok(seat) = Arc::clone(&seats).acquire_owned().await {
            let Ok((stream, _)) = self.listener.accept().await else {
                // Out of descriptors, most likely; sessions that end will free some.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let conversation = start();
            tokio::spawn(async move {
                converse(stream, conversation).await;
                drop(seat);
            });
        }
    }
}

/// Any failure just ends the connection.
async fn converse(stream: TcpStream, mut host: impl Conversation) -> Option<()> {
    stream.set_nodelay(true).ok()?;
    let (mut reader, mut writer) = stream.into_split();
    let mut start = [0; 7];
    timeout(OPENING, reader.read_exact(&mut start)).await.ok()?.ok()?;
    let mut reader = Cursor::new(start).chain(reader).take(MAX_GREETING_BYTES as u64 + OVERHEAD_BYTES);
    if &start != b"GET /ws" {
        // The SDK first asks for a direct address; this answer makes it use the socket here.
        writer.write_all(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\nConnection: close\r\n\r\n").await.ok()?;
        writer.shutdown().await.ok()?;
        return timeout(OPENING, tokio::io::copy(&mut reader, &mut tokio::io::sink())).await.ok().map(drop);
    }
    let config = WebSocketConfig::default().max_message_size(Some(MAX_FRAME_BYTES)).max_frame_size(Some(MAX_FRAME_BYTES));
    let accept = tokio_tungstenite::accept_async_with_config(tokio::io::join(reader, writer), Some(config));
    let mut socket = timeout(OPENING, accept).await.ok()?.ok()?;

    let mut patience = OPENING;
    loop {
        let frame = timeout(patience, text(&mut socket)).await.ok()??;
        // Reading on answers the client's pings, and notices when it gives up.
        let turn = tokio::select! {
            turn = host.turn(frame) => turn,
            _ = text(&mut socket) => return None,
        };
        for frame in turn.frames {
            timeout(IDLE, socket.send(Message::text(frame))).await.ok()?.ok()?;
        }
        if turn.allowance == 0 {
            // The client closes first; a close from here could overtake its reading of the answer.
            return timeout(OPENING, text(&mut socket)).await.ok()?.map(drop);
        }
        socket.get_mut().reader_mut().set_limit(turn.allowance.min(MAX_FRAME_BYTES) as u64 + OVERHEAD_BYTES);
        patience = IDLE;
    }
}

async fn text<E>(socket: &mut (impl futures::Stream<Item = Result<Message, E>> + Unpin)) -> Option<String> {
    loop {
        if let Message::Text(text) = socket.next().await?.ok()? {
            return Some(text.as_str().to_owned());
        }
    }
}

//! Yamux with bounds of our own.
//!
//! libp2p's wrapper lets a peer grow one connection's receive window to 1 GiB and queue 256
//! streams, and has no setting for either.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures::future::{Ready, ok};
use futures::{AsyncRead, AsyncWrite};
use libp2p::core::muxing::{StreamMuxer, StreamMuxerEvent};
use libp2p::core::upgrade::{InboundConnectionUpgrade, OutboundConnectionUpgrade, UpgradeInfo};
use yamux::{ConnectionError, Mode};

use super::transport::Capacity;

/// Streams on one connection, in both directions together. One more ends the connection.
const MAX_STREAMS: usize = 1024;

#[derive(Clone, Copy)]
pub(super) struct Yamux(pub Capacity);

pub(super) struct Muxer<C> {
    connection: yamux::Connection<C>,
    queued: VecDeque<yamux::Stream>,
    backlog: usize,
}

impl Yamux {
    fn start<C: AsyncRead + AsyncWrite + Unpin>(self, io: C, mode: Mode) -> Muxer<C> {
        let window = MAX_STREAMS * yamux::DEFAULT_CREDIT as usize + self.0.window;
        let mut config = yamux::Config::default();
        config.set_max_num_streams(MAX_STREAMS).set_max_connection_receive_window(Some(window));
        config.set_split_send_size(self.0.frame);
        let connection = yamux::Connection::new(io, config, mode);
        Muxer { connection, queued: VecDeque::new(), backlog: self.0.backlog }
    }
}

impl UpgradeInfo for Yamux {
    type Info = &'static str;
    type InfoIter = [&'static str; 1];

    fn protocol_info(&self) -> Self::InfoIter {
        ["/yamux/1.0.0"]
    }
}

impl<C: AsyncRead + AsyncWrite + Unpin> InboundConnectionUpgrade<C> for Yamux {
    type Output = Muxer<C>;
    type Error = Infallible;
    type Future = Ready<Result<Muxer<C>, Infallible>>;

    fn upgrade_inbound(self, io: C, _: Self::Info) -> Self::Future {
        ok(self.start(io, Mode::Server))
    }
}

impl<C: AsyncRead + AsyncWrite + Unpin> OutboundConnectionUpgrade<C> for Yamux {
    type Output = Muxer<C>;
    type Error = Infallible;
    type Future = Ready<Result<Muxer<C>, Infallible>>;

    fn upgrade_outbound(self, io: C, _: Self::Info) -> Self::Future {
        ok(self.start(io, Mode::Client))
    }
}

type Polled<T> = Poll<Result<T, ConnectionError>>;

impl<C: AsyncRead + AsyncWrite + Unpin> StreamMuxer for Muxer<C> {
    type Substream = yamux::Stream;
    type Error = ConnectionError;

    // The swarm calls `poll` just before this, from the same task, and that registers the waker.
    fn poll_inbound(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Polled<yamux::Stream> {
        self.queued.pop_front().map_or(Poll::Pending, |stream| Poll::Ready(Ok(stream)))
    }

    fn poll_outbound(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Polled<yamux::Stream> {
        self.connection.poll_new_outbound(cx)
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Polled<()> {
        self.connection.poll_close(cx)
    }

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Polled<StreamMuxerEvent> {
        let next = ready!(self.connection.poll_next_inbound(cx));
        let stream = next.ok_or(ConnectionError::Closed)??;
        // Past the backlog the stream is reset, which its opener sees as an error.
        if self.queued.len() < self.backlog {
            self.queued.push_back(stream);
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }
}

//! The calling side: one connection to a peer, made when first needed and used for many calls.

use std::{
    path::PathBuf,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use futures::{FutureExt, future::select_ok};
use hnode_keys::Address;
use hnode_protocol::{
    Hash, Host,
    conversation::{Frame, MAX_ENCODED, Prompt, Tally},
    encode,
    live::{self, Answer, MAX_ANSWER, Refusal, Request, Session},
};
use hnode_relay::net::{self, Circuit, Connection, NetError, Wire};
use serde::de::DeserializeOwned;
use tokio::time::{sleep, timeout};

use super::{
    files::{self, Arriving},
    reply::Piece,
    stream::{HEARTBEAT, IDLE},
};
use crate::{
    delivery::{Courier, Ways, relay_error},
    error::{CallError, Error, Result, Unreachable},
    ledger::Route,
    store::Blob,
};

/// How long a direct address has to itself before the relays are tried as well.
const HEAD_START: Duration = Duration::from_secs(2);
/// How long a first call waits for hole punching. A long text, which is what would load the relay,
/// waits for a second and a third try.
const PUNCH: (Duration, Duration) = (Duration::from_millis(1500), Duration::from_secs(8));
const LONG_TEXT: usize = 256 << 10;
/// A callee that misses this many heartbeats is gone.
const SILENCE: Duration = HEARTBEAT.saturating_mul(6);

/// Calls to one peer.
pub(crate) struct Caller {
    courier: Courier,
    pub peer: Address,
    link: tokio::sync::Mutex<Option<Link>>,
    idle: Mutex<Vec<Stream>>,
}

enum Link {
    Direct(Connection),
    Circuit(Circuit),
}

/// A stream that is ready for a call.
pub(crate) struct Stream {
    wire: Wire,
    session: Session,
    used: Instant,
    connection: Connection,
    pub route: Route,
    /// The protocol that it was opened for.
    wanted: &'static str,
    /// The peer lacks that, so it speaks the first.
    pub is_old: bool,
}

impl Caller {
    pub fn new(courier: Courier, peer: Address) -> Self {
        Self { courier, peer, link: Default::default(), idle: Default::default() }
    }

    /// A stream for a call of `size` bytes in the `wanted` protocol. If this fails, nothing has been asked.
    pub async fn stream(&self, size: usize, wanted: &'static str) -> Result<Stream> {
        let (connection, route) = self.connect(size).await?;
        {
            let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
            // A call on a stream that the callee is just closing could not be safely repeated.
            idle.retain(|stream| {
                stream.used.elapsed() < IDLE / 2
                    && stream.route == route
                    && !stream.connection.is_closed()
            });
            if let Some(at) = idle.iter().rposition(|stream| stream.wanted == wanted) {
                return Ok(idle.remove(at));
            }
        }
        let greet = |protocol| {
            let connection = &connection;
            async move {
                let mut wire = connection.open(protocol).await?;
                Ok((next(&mut wire, 32).await?, wire))
            }
        };
        let (greeted, is_old) = match greet(wanted).await {
            Err(NetError::Malformed) if wanted != live::PROTOCOL => {
                (greet(live::PROTOCOL).await, true)
            }
            greeted => (greeted, false),
        };
        if greeted.is_err() {
            self.link.lock().await.take();
        }
        let ((nonce, wire), ends) = (greeted?, connection.binding());
        let (session, used) = (Session::new(nonce, ends.caller, ends.callee), Instant::now());
        Ok(Stream { wire, session, used, connection, route, wanted, is_old })
    }

    /// Makes one call of the first protocol, and never repeats it. A refusal is an error.
    pub async fn call(&self, mut stream: Stream, request: Request, text: &str) -> Result<Answer> {
        let answer = async {
            self.ask(&mut stream, request, text.as_bytes()).await?;
            loop {
                match next(&mut stream.wire, MAX_ANSWER).await? {
                    Answer::Working => {}
                    Answer::Refused(refusal) => return Err(self.refused(refusal)),
                    answer => return Ok(answer),
                }
            }
        };
        let answer = answer.await;
        self.finish(stream, answer)
    }

    /// The same for a `prompt` with its files. `hear` gets each piece of the reply; with `false`
    /// there is none, and the prompt may be mailed.
    pub async fn converse(
        &self,
        mut stream: Stream,
        (prompt, blobs): (&Prompt, &[Blob]),
        mut hear: impl FnMut(Piece<PathBuf>),
    ) -> Result<bool> {
        let (store, mut tally, mut arriving) = (&self.courier.store, Tally::default(), None);
        let answered = async {
            let body = encode(prompt);
            let request = Request::Input { size: body.len() as u32, hash: Hash::of(&body) };
            self.ask(&mut stream, request, &body).await?;
            drop(body);
            let (wire, mut unsent, mut has_begun) = (&mut stream.wire, blobs, false);
            loop {
                let piece = match next(wire, MAX_ENCODED).await? {
                    Frame::Working => continue,
                    Frame::Files => {
                        for blob in std::mem::take(&mut unsent) {
                            files::send(wire, blob).await?;
                        }
                        continue;
                    }
                    Frame::Text(text) if tally.text(&text) => Piece::Text(text),
                    Frame::Data(json) if tally.data(&json) => Piece::Data(json),
                    Frame::File(part) if tally.file(part.size) => {
                        let arriving = match &mut arriving {
                            Some(arriving) => arriving,
                            None => arriving.insert(Arriving::new(store, "received").await?),
                        };
                        // The listener may be told of it before the reply fails.
                        arriving.folder.disable_cleanup(true);
                        Piece::File(arriving.receive(store, wire, part).await?)
                    }
                    Frame::End => return Ok(true),
                    Frame::Mail if !has_begun => return Ok(false),
                    Frame::Refused(refusal) => return Err(self.refused(refusal)),
                    _ => return Err(NetError::Malformed.into()),
                };
                has_begun = true;
                hear(piece);
            }
        };
        let answered = answered.await;
        self.finish(stream, answered)
    }

    async fn ask(&self, stream: &mut Stream, request: Request, body: &[u8]) -> Result<()> {
        let call = stream.session.sign(&self.courier.store.me, request);
        stream.wire.send(&call).await?;
        Ok(stream.wire.send_body(body, body.len() as u64, &|_| {}).await?)
    }

    fn refused(&self, refusal: Refusal) -> Error {
        CallError::Refused { caller: self.courier.store.address(), refusal }.into()
    }

    /// Keeps the stream of a call that went well. One that broke off must not pass for never made.
    fn finish<T>(&self, stream: Stream, outcome: Result<T>) -> Result<T> {
        if outcome.is_ok() {
            let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
            idle.push(Stream { used: Instant::now(), ..stream });
        }
        outcome.map_err(|error| match error {
            Error::Unreachable(Unreachable::Net(why)) => CallError::ConnectionLost(why).into(),
            error => error,
        })
    }

    async fn connect(&self, size: usize) -> Result<(Connection, Route)> {
        let mut link = self.link.lock().await;
        if let Some(known) = &*link
            && let Some(best) = known.best(Duration::ZERO).await
        {
            return Ok(best);
        }
        let new = link.insert(self.dial().await?);
        Ok(new
            .best(if size < LONG_TEXT { PUNCH.0 } else { PUNCH.1 })
            .await
            .ok_or(NetError::Closed)?)
    }

    async fn dial(&self) -> Result<Link> {
        let courier = &self.courier;
        let Ways { direct: hosts, relays, .. } = courier.ways(self.peer).await?;
        let (failed, direct_failed) = tokio::sync::oneshot::channel::<()>();
        let direct = async {
            let _failed = failed;
            Ok(Link::Direct(courier.dial(self.peer, &hosts).await?))
        };
        if relays.is_empty() {
            return direct.await;
        }
        let relayed = async {
            tokio::select! { () = sleep(HEAD_START) => {}, _ = direct_failed => {} }
            select_ok(relays.iter().map(|relay| self.dial_through(relay).boxed()))
                .await
                .map(|(link, _)| link)
        };
        select_ok([direct.boxed(), relayed.boxed()]).await.map(|(link, _)| link)
    }

    async fn dial_through(&self, relay: &Host) -> Result<Link> {
        let pinned = self.courier.known_relay(relay).await?.map(|relay| relay.key);
        match net::dial_through(relay, pinned, self.peer).await {
            Ok(circuit) => Ok(Link::Circuit(circuit)),
            Err(error @ NetError::WrongKey { .. }) => Err(relay_error(relay, error.into())),
            Err(NetError::Unreachable { reason, .. }) => {
                Err(Unreachable::Circuit { relay: relay.clone(), reason }.into())
            }
            Err(error) => Err(error.into()),
        }
    }
}

async fn next<T: DeserializeOwned>(wire: &mut Wire, max: usize) -> Result<T, NetError> {
    timeout(SILENCE, wire.recv(max)).await.unwrap_or(Err(NetError::Timeout))
}

impl Link {
    /// The best connection that is still open, after waiting up to `punch` for a direct one.
    async fn best(&self, punch: Duration) -> Option<(Connection, Route)> {
        let (direct, relayed) = match self {
            Self::Direct(connection) => (Some(connection.clone()), None),
            Self::Circuit(circuit) => (circuit.direct(punch).await, Some(circuit.relayed())),
        };
        let ways = direct
            .map(|way| (way, Route::Direct))
            .into_iter()
            .chain(relayed.map(|way| (way, Route::Relay)));
        ways.into_iter().find(|(connection, _)| !connection.is_closed())
    }
}

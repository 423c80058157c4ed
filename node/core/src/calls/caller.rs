//! The calling side: one connection to a peer, made when first needed and used for many calls.

use std::{
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use futures::{FutureExt, future::select_ok};
use hnode_keys::Address;
use hnode_protocol::{
    Host,
    live::{Answer, MAX_ANSWER, PROTOCOL, Request, Session},
};
use hnode_relay::net::{self, Circuit, Connection, NetError, Wire};
use tokio::time::{sleep, timeout};

use super::stream::{HEARTBEAT, IDLE};
use crate::{
    delivery::{Courier, Ways, relay_error},
    error::{CallError, Result, Unreachable},
    ledger::Route,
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
}

impl Caller {
    pub fn new(courier: Courier, peer: Address) -> Self {
        Self { courier, peer, link: Default::default(), idle: Default::default() }
    }

    /// A stream for a call with `size` bytes of text. If this fails, nothing has been asked.
    pub async fn stream(&self, size: usize) -> Result<Stream> {
        let (connection, route) = self.connect(size).await?;
        {
            let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
            // A call on a stream that the callee is just closing could not be safely repeated.
            idle.retain(|stream| {
                stream.used.elapsed() < IDLE / 2
                    && stream.route == route
                    && !stream.connection.is_closed()
            });
            if let Some(stream) = idle.pop() {
                return Ok(stream);
            }
        }
        let greeted = async {
            let mut wire = connection.open(PROTOCOL).await?;
            Ok((wire.recv(32).await?, wire))
        };
        let greeted = timeout(SILENCE, greeted).await.unwrap_or(Err(NetError::Timeout));
        if greeted.is_err() {
            self.link.lock().await.take();
        }
        let ((nonce, wire), ends) = (greeted?, connection.binding());
        Ok(Stream {
            wire,
            session: Session::new(nonce, ends.caller, ends.callee),
            used: Instant::now(),
            connection,
            route,
        })
    }

    /// Makes one call, and never repeats it. A refusal is an error.
    pub async fn call(&self, mut stream: Stream, request: Request, text: &str) -> Result<Answer> {
        let call = stream.session.sign(&self.courier.store.me, request);
        let answer = async {
            stream.wire.send(&call).await?;
            stream.wire.send_body(text.as_bytes(), text.len() as u64, &|_| {}).await?;
            loop {
                match timeout(SILENCE, stream.wire.recv(MAX_ANSWER))
                    .await
                    .unwrap_or(Err(NetError::Timeout))?
                {
                    Answer::Working => {}
                    answer => return Ok::<_, NetError>(answer),
                }
            }
        };

        match answer.await.map_err(CallError::ConnectionLost)? {
            Answer::Refused(refusal) => {
                Err(CallError::Refused { caller: call.from, refusal }.into())
            }
            answer => {
                self.idle
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .push(Stream { used: Instant::now(), ..stream });
                Ok(answer)
            }
        }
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

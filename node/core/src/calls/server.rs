//! Staying online: direct delivery, live calls, instant arrival and retries on a timer.

use std::{
    convert::Infallible,
    fs::File,
    future::pending,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use futures::future::BoxFuture;
use hnode_keys::Address;
use hnode_protocol::{Host, conversation, live};
use hnode_relay::net::{self, Incoming, Listener, Nearby, Reservation, Wire};
use tokio::{
    sync::{Semaphore, watch},
    task::JoinSet,
    time::{interval, timeout},
};

use super::{Calls, about::remove_copy, callee::Callee, responder::Responder};
use crate::{
    delivery::{Courier, Peers, Relays, routes::direct},
    error::{CallError, Error, Result},
    os::{blocking::Blocking, files},
    store::Store,
};

/// Deliveries served at once; the rest queue. Each may hold a scratch file of one envelope's size.
const MAX_DELIVERIES: usize = 256;
/// Streams of any protocol, served or queued. The rest wait unread.
const MAX_STREAMS: usize = 4096;
/// How often a node with no mailbox asks the peers that it can dial for answers.
const COLLECT_EVERY: Duration = Duration::from_secs(30);
/// How long being ready waits for the relay to say that callers can come through it.
const RESERVING: Duration = Duration::from_secs(5);
/// How long what the local network said is believed, should this server die.
const NEARBY_FOR: Duration = Duration::from_secs(120);

/// One more protocol that callers may speak through the relay, and what serves a stream of it.
pub type Extension = (&'static str, fn(Arc<Callee>, Wire) -> BoxFuture<'static, ()>);

/// A node that listens. Nothing is answered until it is [run](Server::run_until).
pub struct Server {
    courier: Courier,
    listener: Listener,
    /// Our home relay with its key, and our place for circuits there.
    behind: Option<((Host, Address), Reservation)>,
    lan: bool,
    extension: Option<Extension>,
    callee: Arc<Callee>,
    _lock: File,
}

impl Calls {
    /// Comes before a responder is started, whose replies nobody previews. `reading` says who may
    /// ask it about which folder.
    pub fn consent_to_respond(&self, reading: Option<&str>) -> Result<()> {
        let reading = String::from_iter(reading.map(|it| format!("; {it}")));
        self.store.consent(&format!("answer your contacts' calls with no preview{reading}"))
    }

    /// Starts listening at `at`, or else on all interfaces at the port that this node last had. With
    /// `lan`, also finds the nodes on the local network, and lets them find this one.
    pub async fn listen(
        &self,
        at: Option<&Host>,
        lan: bool,
        extension: Option<Extension>,
    ) -> Result<Server> {
        let lock = files::try_lock_async(&self.store.home, "serve").await?;
        let lock = lock.ok_or_else(|| CallError::AlreadyServing(self.store.home.to_path_buf()))?;
        self.store.log_failure(self.store.blocking(remove_copy).await);
        let bind = async |at: &Host| {
            let protocols = [direct::PROTOCOL, live::PROTOCOL, conversation::PROTOCOL];
            net::listen_with(&self.store.me, at, &protocols, lan).await
        };
        let everywhere = |port| Host::from(SocketAddr::from(([0; 4], port)));
        let listener = match at {
            Some(at) => bind(at).await?,
            None => {
                let last = self.store.read_async(|db| db.meta("port")).await?.unwrap_or(0);
                let listener = match bind(&everywhere(last)).await {
                    Ok(listener) => listener,
                    Err(_) => bind(&everywhere(0)).await?,
                };
                let port = listener.local().port();
                self.store.write_async(move |db| db.set_meta("port", port)).await?;
                listener
            }
        };
        let (local, ip) = (listener.local(), listener.local().name().parse::<IpAddr>().ok());
        if lan && ip.is_some_and(|ip| ip.is_loopback()) {
            return Err(CallError::LanOnLoopback(local).into());
        }
        let dialable = Some(local).filter(|_| !ip.is_some_and(|ip| ip.is_unspecified()));
        self.store.write_async(move |db| db.set_listening(dialable.as_ref())).await?;
        let callee = Arc::new(self.callee(None));
        let mut server = Server {
            courier: self.courier.clone(),
            listener,
            behind: None,
            lan,
            extension,
            callee,
            _lock: lock,
        };
        server.follow_relay().await?;
        if let Some((_, reservation)) = &mut server.behind
            && let Ok(Err(error)) = timeout(RESERVING, reservation.state()).await
        {
            tracing::warn!("calls cannot come through the relay yet: {error}");
        }
        Ok(server)
    }
}

impl Server {
    /// Where it listens.
    pub fn local(&self) -> Host {
        self.listener.local()
    }

    /// What judges and answers its calls, for a face that brings more of them.
    pub fn callee(&self) -> Arc<Callee> {
        self.callee.clone()
    }

    /// Has `responder` answer the `input()` calls of contacts. Without one, they go to the inbox.
    #[must_use]
    pub fn respond(self, responder: Responder) -> Self {
        Self { callee: Arc::new(Calls::of(&self.courier).callee(Some(responder))), ..self }
    }

    /// Serves until `stop` completes. Calls that are under way then get a few seconds, and what
    /// they started is dead when this returns.
    pub async fn run_until<T>(mut self, stop: impl Future<Output = T>) -> Result<T> {
        let (courier, callee, mut streams) =
            (self.courier.clone(), self.callee.clone(), JoinSet::new());
        let nearby = self.lan.then(|| self.listener.nearby());
        let stopped = async {
            let value = stop.await;
            callee.finish().await;
            value
        };
        let outcome = tokio::select! {
            value = stopped => Ok(value),
            Err(error) = self.accept(&mut streams) => Err(error),
            Err(error) = courier.watch(COLLECT_EVERY) => Err(error),
            Err(error) = note_nearby(&courier.store, nearby) => Err(error),
        };
        streams.shutdown().await;
        courier.store.log_failure(courier.store.blocking(remove_copy).await);
        courier.store.write_async(|db| db.set_nearby(&[], 0)).await?;
        outcome
    }

    async fn accept(&mut self, streams: &mut JoinSet<()>) -> Result<Infallible> {
        let (deliveries, mut look) =
            (Arc::new(Semaphore::new(MAX_DELIVERIES)), interval(Duration::from_secs(1)));
        loop {
            let relayed = async { self.behind.as_mut()?.1.accept().await };
            let Incoming { protocol, wire, binding, .. } = tokio::select! {
                direct = self.listener.accept() => direct.ok_or(CallError::ListenerClosed)?,
                Some(relayed) = relayed => relayed,
                _ = look.tick() => {
                    self.follow_relay().await?;
                    continue;
                }
            };
            while streams.try_join_next().is_some() {}
            if streams.len() >= MAX_STREAMS {
                streams.join_next().await;
            }
            if let Some((_, serve)) = self.extension.filter(|(name, _)| *name == protocol) {
                streams.spawn(serve(self.callee.clone(), wire));
                continue;
            }
            let (courier, callee, deliveries) =
                (self.courier.clone(), self.callee.clone(), deliveries.clone());
            streams.spawn(async move {
                let served = if protocol == direct::PROTOCOL {
                    let _turn = deliveries.acquire().await;
                    courier.answer_direct(wire, binding).await
                } else {
                    callee.serve(wire, binding, protocol == live::PROTOCOL).await
                };
                // A caller that hangs up is ordinary. It keeps its message and comes back.
                if !matches!(served, Err(Error::Unreachable(_))) {
                    courier.store.log_failure(served);
                }
            });
        }
    }

    /// Keeps our reservation at the relay that `relay use` last chose.
    async fn follow_relay(&mut self) -> Result<()> {
        let home = self
            .courier
            .store
            .read_async(|db| db.home_relay())
            .await?
            .map(|home| (home.host, home.key));
        if home.as_ref() != self.behind.as_ref().map(|(relay, _)| relay) {
            let mut protocols = vec![live::PROTOCOL, conversation::PROTOCOL];
            protocols.extend(self.extension.map(|(name, _)| name));
            let reserve = |relay: (Host, Address)| {
                net::reserve(&self.courier.store.me, &relay.0, relay.1, &protocols)
                    .map(|place| (relay, place))
            };
            self.behind = home.map(reserve).transpose()?;
        }
        Ok(())
    }
}

/// Tells this node's other processes who is on the local network.
async fn note_nearby(store: &Store, nearby: Option<watch::Receiver<Nearby>>) -> Result<Infallible> {
    let Some(mut nearby) = nearby else { return pending().await };
    loop {
        let found = nearby.borrow_and_update().clone();
        store.write_async(move |db| db.set_nearby(&found, db.now() + NEARBY_FOR.as_secs())).await?;
        // Anyone there can announce without end, and each write is a sync of the disk.
        tokio::time::sleep(Duration::from_millis(100)).await;
        let _ = timeout(NEARBY_FOR / 2, nearby.changed()).await;
    }
}

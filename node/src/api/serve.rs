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
use hnode_protocol::{Host, live};
use hnode_relay::net::{self, Incoming, Listener, Nearby, Reservation, Wire};
use tokio::{
    sync::{Semaphore, watch},
    task::JoinSet,
    time::{interval, timeout},
};

use super::Node;
use crate::{
    delivery::DIRECT,
    error::{Error, Result},
    live::{Desk, Responder},
    store::{files, now},
};

/// The key in `meta` of where we last listened, if others can dial that as it stands.
pub(super) const LISTEN: &str = "listen";
/// Deliveries served at once; the rest queue. Each may hold a scratch file of one envelope's size.
const MAX_DELIVERIES: usize = 256;
/// Streams of either protocol, served or queued. The rest wait unread.
const MAX_STREAMS: usize = 4096;
/// How often a node with no mailbox asks the peers that it can dial for answers.
const COLLECT_EVERY: Duration = Duration::from_secs(30);
/// How long being ready waits for the relay to say that callers can come through it.
const RESERVING: Duration = Duration::from_secs(5);
/// How long what the local network said is believed, should this server die.
const NEARBY_FOR: Duration = Duration::from_secs(120);

/// One more protocol that callers may speak through the relay, and what serves a stream of it.
pub(crate) type Extension = (&'static str, fn(Arc<Desk>, Wire) -> BoxFuture<'static, ()>);

/// A node that listens. Nothing is answered until it is [run](Server::run).
///
/// ```no_run
/// # async fn serve(node: hnode::Node) -> hnode::Result<()> {
/// let shout = hnode::Responder::new(|_caller, text| async move { Ok(text.to_uppercase()) });
/// node.listen(None).await?.respond(shout).run().await?;
/// # Ok(()) }
/// ```
pub struct Server {
    node: Node,
    listener: Listener,
    /// Our home relay with its key, and our place for circuits there.
    behind: Option<((Host, Address), Reservation)>,
    lan: bool,
    extension: Option<Extension>,
    pub(crate) desk: Arc<Desk>,
    _lock: File,
}

impl Node {
    /// Starts listening at `at`, or else on all interfaces at the port that this node last had.
    /// With a relay, callers can also come through that.
    pub async fn listen(&self, at: Option<&Host>) -> Result<Server> {
        self.listen_with(at, false, None).await
    }

    /// With `lan`, also finds the nodes on the local network, and lets them find this one.
    pub(crate) async fn listen_with(
        &self,
        at: Option<&Host>,
        lan: bool,
        extension: Option<Extension>,
    ) -> Result<Server> {
        let busy = || {
            Error::new(
                "already_serving",
                format!("another process is serving {}", self.store().home().display()),
            )
        };
        let lock = files::try_lock(self.store().home(), "serve")?.ok_or_else(busy)?;
        let bind = async |at: &Host| {
            net::listen_with(&self.courier.me, at, &[DIRECT, live::PROTOCOL], lan).await
        };
        let everywhere = |port| Host::from(SocketAddr::from(([0; 4], port)));
        let listener = match at {
            Some(at) => bind(at).await?,
            None => {
                let last = self.store().read(|db| db.meta("port"))?.unwrap_or(0);
                let listener = match bind(&everywhere(last)).await {
                    Ok(listener) => listener,
                    Err(_) => bind(&everywhere(0)).await?,
                };
                self.store().write(|db| db.set_meta("port", listener.local().port()))?;
                listener
            }
        };
        let (local, ip) = (listener.local(), listener.local().name().parse::<IpAddr>().ok());
        if lan && ip.is_some_and(|ip| ip.is_loopback()) {
            let message = format!("nobody on the local network could reach {local}");
            return Err(Error::new("usage", message).next("hnode serve --lan"));
        }
        let dialable = if ip.is_some_and(|ip| ip.is_unspecified()) {
            String::new()
        } else {
            local.to_string()
        };
        self.store().write(|db| db.set_meta(LISTEN, dialable))?;

        let desk = Arc::new(Desk::new(self.courier.clone(), None));
        let mut server = Server {
            node: self.clone(),
            listener,
            behind: None,
            lan,
            extension,
            desk,
            _lock: lock,
        };
        server.follow_relay()?;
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

    /// Has `responder` answer the `input()` calls of contacts. Without one, they go to the inbox.
    #[must_use]
    pub fn respond(self, responder: Responder) -> Self {
        Self { desk: Arc::new(Desk::new(self.node.courier.clone(), Some(responder))), ..self }
    }

    /// Serves until the future is dropped, which is safe at any moment.
    pub async fn run(self) -> Result<Infallible> {
        self.run_until(pending()).await
    }

    /// Serves until `stop` completes. Calls that are under way then get a few seconds, and what
    /// they started is dead when this returns.
    pub async fn run_until<T>(mut self, stop: impl Future<Output = T>) -> Result<T> {
        let (node, desk, mut streams) = (self.node.clone(), self.desk.clone(), JoinSet::new());
        let nearby = self.lan.then(|| self.listener.nearby());
        let stopped = async {
            let value = stop.await;
            desk.finish().await;
            value
        };
        let outcome = tokio::select! {
            value = stopped => Ok(value),
            Err(error) = self.accept(&mut streams) => Err(error),
            Err(error) = node.courier.watch(COLLECT_EVERY) => Err(error),
            Err(error) = note_nearby(&node, nearby) => Err(error),
        };
        streams.shutdown().await;
        node.store().write(|db| db.set_nearby(&[], 0))?;
        outcome
    }

    async fn accept(&mut self, streams: &mut JoinSet<()>) -> Result<Infallible> {
        let (deliveries, mut look) =
            (Arc::new(Semaphore::new(MAX_DELIVERIES)), interval(Duration::from_secs(1)));
        loop {
            let relayed = async { self.behind.as_mut()?.1.accept().await };
            let Incoming { protocol, wire, binding, .. } = tokio::select! {
                direct = self.listener.accept() => direct.ok_or_else(|| Error::new("cannot_listen", "the listener has closed"))?,
                Some(relayed) = relayed => relayed,
                _ = look.tick() => {
                    self.follow_relay()?;
                    continue;
                }
            };
            while streams.try_join_next().is_some() {}
            if streams.len() >= MAX_STREAMS {
                streams.join_next().await;
            }
            if let Some((_, serve)) = self.extension.filter(|(name, _)| *name == protocol) {
                streams.spawn(serve(self.desk.clone(), wire));
                continue;
            }
            let (courier, desk, deliveries) =
                (self.node.courier.clone(), self.desk.clone(), deliveries.clone());
            streams.spawn(async move {
                let served = if protocol == DIRECT {
                    let _turn = deliveries.acquire().await;
                    courier.answer_direct(wire, binding).await
                } else {
                    desk.serve(wire, binding).await
                };
                // A caller that hangs up is ordinary. It keeps its message and comes back.
                if let Some(error) = served.err().filter(|error| error.code != "unreachable") {
                    tracing::warn!("{error}");
                }
            });
        }
    }

    /// Keeps our reservation at the relay that `relay use` last chose.
    fn follow_relay(&mut self) -> Result<()> {
        let home = self.node.store().read(|db| db.home_relay())?.map(|home| (home.host, home.key));
        if home.as_ref() != self.behind.as_ref().map(|(relay, _)| relay) {
            let mut protocols = vec![live::PROTOCOL];
            protocols.extend(self.extension.map(|(name, _)| name));
            let reserve = |relay: (Host, Address)| {
                net::reserve(&self.node.courier.me, &relay.0, relay.1, &protocols)
                    .map(|place| (relay, place))
            };
            self.behind = home.map(reserve).transpose()?;
        }
        Ok(())
    }
}

/// Tells this node's other processes who is on the local network.
async fn note_nearby(node: &Node, nearby: Option<watch::Receiver<Nearby>>) -> Result<Infallible> {
    let Some(mut nearby) = nearby else { return pending().await };
    loop {
        let found = nearby.borrow_and_update().clone();
        node.store().write(|db| db.set_nearby(&found, now() + NEARBY_FOR.as_secs()))?;
        // Anyone there can announce without end, and each write is a sync of the disk.
        tokio::time::sleep(Duration::from_millis(100)).await;
        let _ = timeout(NEARBY_FOR / 2, nearby.changed()).await;
    }
}

//! Staying online: direct delivery, instant arrival and retries on a timer.

use std::{convert::Infallible, fs::File, net::SocketAddr, time::Duration};

use hnode_protocol::Host;
use hnode_relay::net::{self, Incoming, Listener};
use tokio::task::JoinSet;

use super::Node;
use crate::{
    delivery::DIRECT,
    error::{Error, Result},
    store::files,
};

/// Callers served at once; the rest queue. Each may hold a scratch file of one envelope's size.
const MAX_CALLERS: usize = 256;
/// How often a node with no mailbox asks the peers that it can dial for answers.
const COLLECT_EVERY: Duration = Duration::from_secs(30);

/// A node that listens. Nothing is answered until it is [run](Server::run).
pub struct Server {
    node: Node,
    listener: Listener,
    _lock: File,
}

impl Node {
    /// Starts listening at `at`, or else on all interfaces at the port that this node last had.
    pub async fn listen(&self, at: Option<&Host>) -> Result<Server> {
        let busy = || {
            Error::new(
                "already_serving",
                format!("another process is serving {}", self.store().home().display()),
            )
        };
        let lock = files::try_lock(self.store().home(), "serve")?.ok_or_else(busy)?;
        let bind = async |at: &Host| net::listen(&self.courier.me, at, &[DIRECT]).await;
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
        Ok(Server { node: self.clone(), listener, _lock: lock })
    }
}

impl Server {
    /// Where it listens.
    pub fn local(&self) -> Host {
        self.listener.local()
    }

    /// Serves until the future is dropped, which is safe at any moment.
    pub async fn run(mut self) -> Result<Infallible> {
        let accept = async {
            let mut callers = JoinSet::new();
            while let Some(Incoming { wire, binding, .. }) = self.listener.accept().await {
                while callers.try_join_next().is_some() {}
                if callers.len() >= MAX_CALLERS {
                    callers.join_next().await;
                }
                let courier = self.node.courier.clone();
                callers.spawn(async move {
                    // A caller that hangs up is ordinary. It keeps its message and comes back.
                    match courier.answer_direct(wire, binding).await {
                        Err(error) if error.code != "unreachable" => tracing::warn!("{error}"),
                        _ => {}
                    }
                });
            }
            Err(Error::new("cannot_listen", "the listener has closed"))
        };
        tokio::select! { ended = accept => ended, failed = self.node.courier.watch(COLLECT_EVERY) => failed }
    }
}

//! Calling another node, and answering calls.

use std::{convert::Infallible, fmt, future::pending, path::PathBuf, time::Duration};

use hnode_core::{
    calls::{self as core, Answered, Input, Listener, Outcome},
    ledger::Route,
};
use hnode_keys::Address;
use hnode_protocol::{HandoffId, Host, thread::Delivery};
use serde::Serialize;

use super::Node;
use crate::Result;

/// Another node, to be called. Its clones share one connection, which is made at the first call and
/// again after it is lost. Calls may overlap.
#[derive(Clone)]
pub struct Remote {
    pub(crate) inner: core::Remote,
    me: Address,
}

/// What came of an [`input`](Remote::input).
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Reply {
    /// The responder's answer, which is another party's text. If there is an `id`, a sentence of
    /// ours instead, which says what became of the text.
    pub text: String,
    /// The handoff that holds the text, if no responder answered it.
    pub id: Option<HandoffId>,
    /// How far that handoff has come.
    pub delivery: Option<Delivery>,
    /// How the text travelled, unless it is still in the outbox.
    pub route: Option<Route>,
    /// What continues this conversation, if a responder answered within one.
    pub conversation: Option<String>,
    /// The files that came with the answer, in the node's folder. They are kept for 30 days.
    pub files: Vec<PathBuf>,
}

/// A node that listens. Nothing is answered until it is [run](Server::run).
///
/// ```no_run
/// # async fn serve(node: hnode::Node) -> hnode::Result<()> {
/// let shout = hnode::Responder::new(|_caller, text| async move { Ok(text.to_uppercase()) });
/// node.listen(None).await?.respond(shout).run().await?;
/// # Ok(()) }
/// ```
pub struct Server(core::Server);

/// What answers the `input()` calls of contacts. Nobody else's text ever reaches it.
#[derive(Clone)]
pub struct Responder(pub(crate) core::Responder);

/// Opens the node in [`Node::default_home`], to call `who` as [`Node::connect`] does.
///
/// ```no_run
/// # async fn ask() -> hnode::Result<()> {
/// let answer = hnode::connect("reviewer").await?.input("Is the release ready?").await?.text;
/// # Ok(()) }
/// ```
pub async fn connect(who: impl ToString) -> Result<Remote> {
    let who = who.to_string();
    tokio::task::spawn_blocking(|| Node::open(Node::default_home()?)).await??.connect(&who).await
}

impl Node {
    /// Prepares to call `who`: an address, `address@relay`, a mailbox name or a saved name. This
    /// succeeds whether or not that node is online.
    pub async fn connect(&self, who: &str) -> Result<Remote> {
        Remote::to(&self.0, who).await
    }

    /// Starts listening at `at`, or else on all interfaces at the port that this node last had.
    /// With a relay, callers can also come through that.
    pub async fn listen(&self, at: Option<&Host>) -> Result<Server> {
        Ok(Server(self.0.calls().listen(at, false, None).await?))
    }
}

impl Remote {
    pub(crate) async fn to(node: &hnode_core::Node, who: &str) -> Result<Self> {
        Ok(Self { inner: node.calls().connect(who).await?, me: node.address() })
    }

    /// Whom this calls.
    pub fn address(&self) -> Address {
        self.inner.address()
    }

    /// Sets how long each call may wait for its answer: 300 seconds by default.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { inner: self.inner.timeout(timeout), ..self }
    }

    /// Sends up to 4 MiB of text, and returns the answer. The call stands alone; see
    /// [`Remote::conversation`] for calls that continue each other.
    ///
    /// If the peer is offline, or no responder answers us, the text goes as a handoff instead and
    /// [`Reply::id`] names it. A call is never repeated.
    ///
    /// # Errors
    /// Among the [codes](crate::Error::code): `secret_found` and `too_large` (nothing was sent),
    /// `not_permitted` (we are a stranger there), `slow_down`, `timeout`, `connection_lost`,
    /// `remote_failed`, `reply_withheld` and `no_route`.
    pub async fn input(&self, text: impl AsRef<str>) -> Result<Reply> {
        Ok(self.reply(self.inner.input(text.as_ref()).await?))
    }

    pub(crate) async fn converse(
        &self,
        input: Input,
        listener: Option<Listener<'_>>,
    ) -> Result<Reply> {
        Ok(self.reply(self.inner.converse(input, listener).await?))
    }

    pub(crate) fn reply(&self, outcome: Outcome) -> Reply {
        let (status, online) = match outcome {
            Outcome::Answered(Answered { text, files, route, conversation }) => {
                let route = Some(route);
                return Reply { text, id: None, delivery: None, route, conversation, files };
            }
            Outcome::Mailed { status, online } => (status, online),
        };
        let id = status.id;
        let why = if online { "No responder answers you there" } else { "That node is not online" };
        let text = match status.delivery {
            Delivery::Queued => format!("{why}. The text waits in your outbox as handoff {id}."),
            Delivery::Stored | Delivery::Expired => {
                format!("{why}. The text was mailed as handoff {id}.")
            }
            Delivery::Held => format!(
                "The text is held as handoff {id} until that node's owner runs: hnode trust add {}",
                self.me
            ),
            _ => filed(id),
        };
        let (delivery, route) = (Some(status.delivery), status.route);
        Reply { text, id: Some(id), delivery, route, conversation: None, files: Vec::new() }
    }
}

/// What a caller is told whose text is in the inbox.
pub(crate) fn filed(id: HandoffId) -> String {
    format!("Filed in the inbox as handoff {id}, for the owner to accept or decline.")
}

impl Server {
    /// Where it listens.
    pub fn local(&self) -> Host {
        self.0.local()
    }

    /// Has `responder` answer the `input()` calls of contacts. Without one, they go to the inbox.
    #[must_use]
    pub fn respond(self, responder: Responder) -> Self {
        Self(self.0.respond(responder.0))
    }

    /// Serves until the future is dropped, which is safe at any moment.
    pub async fn run(self) -> Result<Infallible> {
        self.run_until(pending()).await
    }

    /// Serves until `stop` completes. Calls that are under way then get a few seconds, and what
    /// they started is dead when this returns.
    pub async fn run_until<T>(self, stop: impl Future<Output = T>) -> Result<T> {
        Ok(self.0.run_until(stop).await?)
    }
}

impl Responder {
    /// Answers with an async function of the caller's verified address and its text.
    ///
    /// An error goes to this node's log; the caller learns only that the responder failed. The
    /// future is dropped if the caller gives up or the time limit passes.
    pub fn new<F>(handler: impl Fn(Address, String) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String>> + Send + 'static,
    {
        Self(core::Responder::new(move |caller, text| {
            let reply = handler(caller, text);
            async { Ok(reply.await?) }
        }))
    }
}

impl fmt::Debug for Responder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Responder(..)")
    }
}

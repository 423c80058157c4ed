//! Calling another node: `input()` and EXEC.

use std::{sync::Arc, time::Duration};

use hnode_keys::Address;
use hnode_protocol::{
    HandoffId,
    brief::Brief,
    live::{Answer, MAX_CALL, Ran, Request},
    thread::Delivery,
};
use hnode_relay::net::NetError;
use serde::Serialize;
use tokio::time::timeout;

use super::Node;
use crate::{
    audit::Scanner,
    error::{Error, Result},
    live::Line,
    store::{handoffs::Route, trust::command_line},
};

/// How long a call may take unless [`Remote::timeout`] says otherwise.
const TIMEOUT: Duration = Duration::from_secs(300);
/// How long to wait for the receipt of a peer that was online a moment ago.
const RECEIPT: Duration = Duration::from_secs(10);

/// Another node, to be called. Its clones share one connection, which is made at the first call and
/// again after it is lost. Calls may overlap.
#[derive(Clone)]
pub struct Remote {
    node: Node,
    line: Arc<Line>,
    audit: Arc<Scanner>,
    timeout: Duration,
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
}

/// Opens the node in [`Node::default_home`], to call `who` as [`Node::connect`] does.
///
/// ```no_run
/// # async fn ask() -> hnode::Result<()> {
/// let answer = hnode::connect("reviewer").await?.input("Is the release ready?").await?.text;
/// # Ok(()) }
/// ```
pub async fn connect(who: impl ToString) -> Result<Remote> {
    let who = who.to_string();
    Node::open(Node::default_home()?)?.connect(&who).await
}

impl Node {
    /// Prepares to call `who`: an address, `address@relay`, a mailbox name or a saved name. This
    /// succeeds whether or not that node is online.
    pub async fn connect(&self, who: &str) -> Result<Remote> {
        let who = self.resolve(who).await?;
        let address = who.address().ok_or_else(|| {
            Error::new(
                "bad_address",
                format!("a live call needs a node's address, and {who} is a mail address"),
            )
            .next(format!("hnode send {} \"<task>\"", crate::text::quote(&who)))
        })?;
        let line = Arc::new(Line::new(self.courier.clone(), address));
        Ok(Remote {
            node: self.clone(),
            line,
            audit: Arc::new(Scanner::from_env()),
            timeout: TIMEOUT,
        })
    }
}

impl Remote {
    /// Whom this calls.
    pub fn address(&self) -> Address {
        self.line.peer
    }

    /// Sets how long each call may wait for its answer: 300 seconds by default.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Sends up to 4 MiB of text, and returns the answer.
    ///
    /// If the peer is offline, or no responder answers us, the text goes as a handoff instead and
    /// [`Reply::id`] names it. A call is never repeated.
    ///
    /// # Errors
    /// Among the [codes](Error::code): `secret_found` and `too_large` (nothing was sent),
    /// `not_permitted` (we are a stranger there), `slow_down`, `timeout`, `connection_lost`,
    /// `remote_failed`, `reply_withheld` and `no_route`.
    pub async fn input(&self, text: impl AsRef<str>) -> Result<Reply> {
        let text = text.as_ref();
        if text.trim().is_empty() {
            return Err(Error::new("empty", "there is no text to send"));
        }
        let request = Request::input(text).ok_or_else(|| {
            Error::new("too_large", "the text is over the limit of 4 MiB")
                .next("hnode send <who> \"<task>\" --attach FILE")
        })?;
        self.audit.check("the text", text)?;
        self.node.consent(|| format!("send {} this text:\n{text}", self.address()))?;
        match self.call(request, text).await {
            Ok((Answer::Text(text), route)) => {
                Ok(Reply { text, id: None, delivery: None, route: Some(route) })
            }
            Ok((Answer::Mail, _)) => self.mail(text, true).await,
            Ok(_) => Err(NetError::Malformed.into()),
            Err(error) if error.code == "unreachable" => self.mail(text, false).await,
            Err(error) => Err(error),
        }
    }

    /// Runs a command that the peer's owner has granted us. It is never mailed.
    pub(crate) async fn exec(&self, argv: Vec<String>) -> Result<Ran> {
        let line = command_line(&argv);
        check_length(&argv)?;
        self.audit.check("the command", &argv.join(" "))?;
        self.node.consent(|| format!("ask {} to run {line}", self.address()))?;
        match self.call(Request::Exec { argv }, "").await {
            Ok((Answer::Ran(ran), _)) => Ok(ran),
            Ok(_) => Err(NetError::Malformed.into()),
            Err(error) if error.code == "not_permitted" => {
                let me = self.node.address();
                let message = format!(
                    "that node does not let you run this. Its owner must have you as a contact, and run: hnode trust exec {me} -- {line}"
                );
                Err(Error { message, ..error })
            }
            Err(error) if error.code == "unreachable" => Err(Error {
                message: format!("{error}. A command runs only while that node serves"),
                ..error
            }),
            Err(error) => Err(error),
        }
    }

    /// An error with the code `unreachable` means that nothing was asked.
    async fn call(&self, request: Request, text: &str) -> Result<(Answer, Route)> {
        let mut asked = false;
        let call = async {
            let stream = self.line.stream(text.len()).await?;
            let route = stream.route;
            asked = true;
            Ok((self.line.call(stream, request, text).await?, route))
        };
        let outcome = timeout(self.timeout, call).await;
        outcome.unwrap_or_else(|_| {
            let code = if asked { "timeout" } else { "unreachable" };
            Err(Error::new(code, format!("no answer in {} s", self.timeout.as_secs_f32())))
        })
    }

    async fn mail(&self, text: &str, online: bool) -> Result<Reply> {
        // This very text has been approved already.
        let (node, to) = (self.node.approved_by_person(), self.address().to_string());
        let mut status = node.hand_off(&to, &Brief::note(text, "")).await?;
        let id = status.id;
        if online && status.delivery == Delivery::Stored {
            let confirmed = |db: &crate::store::Db| {
                Ok(db.handoff(id)?.is_some_and(|sent| sent.delivery > Delivery::Stored))
            };
            self.node.wait(Some(RECEIPT.min(self.timeout)), confirmed).await?;
            status = self.node.status(&id.to_string())?;
        }
        let why = if online { "No responder answers you there" } else { "That node is not online" };
        let text = match status.delivery {
            Delivery::Queued => format!("{why}. The text waits in your outbox as handoff {id}."),
            Delivery::Stored | Delivery::Expired => {
                format!("{why}. The text was mailed as handoff {id}.")
            }
            Delivery::Held => format!(
                "The text is held as handoff {id} until that node's owner runs: hnode trust add {}",
                self.node.address()
            ),
            _ => format!("Filed in the inbox as handoff {id}, for the owner to accept or decline."),
        };
        Ok(Reply { text, id: Some(id), delivery: Some(status.delivery), route: status.route })
    }
}

/// Refuses a command line that no call could hold.
pub(super) fn check_length(argv: &[String]) -> Result<()> {
    // The rest of a call is an address, a tag and a signature.
    match hnode_protocol::encode(&argv).len() + 32 + 1 + 64 {
        ..=MAX_CALL => Ok(()),
        _ => Err(Error::new("too_large", "the command line is over the limit of 16 KiB")),
    }
}

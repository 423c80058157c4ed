//! Calling another node: `input()` and EXEC.

use std::{path::PathBuf, sync::Arc, time::Duration};

use hnode_keys::Address;
use hnode_protocol::{
    Hash,
    brief::Brief,
    live::{Answer, Ran, Refusal, Request},
    thread::Delivery,
};
use hnode_relay::net::NetError;
use tokio::time::timeout;

use super::{Calls, caller::Caller, gate::RecentGate};
use crate::{
    delivery::Courier,
    error::{CallError, Error, Result, TooLarge, Unreachable},
    handoffs::{Drafts, Status, Threads},
    ledger::{Handoffs, Heard, Route},
    os::{blocking::Blocking, command_line, files},
    people::{People, check_length},
    store::Db,
    text,
};

/// How long a call may take unless [`Remote::timeout`] says otherwise.
const TIMEOUT: Duration = Duration::from_secs(300);

/// How long to wait for the receipt of a peer that was online a moment ago.
const RECEIPT: Duration = Duration::from_secs(10);

/// Another node, to be called. Its clones share one connection.
#[derive(Clone)]
pub struct Remote {
    courier: Courier,
    caller: Arc<Caller>,
    gate: RecentGate,
    timeout: Duration,
}

/// What came of an [`input`](Remote::input).
#[derive(Debug)]
pub enum Outcome {
    /// A responder answered. The text is another party's.
    Answered { text: String, route: Route },
    /// The text went as a handoff: no responder answers us there, or the peer is not `online`.
    Mailed { status: Box<Status>, online: bool },
}

impl Calls {
    /// Prepares to call `who`. This succeeds whether or not that node is online.
    pub async fn connect(&self, who: &str) -> Result<Remote> {
        let who = People::of(&self.courier).resolve(who).await?;
        let caller =
            Caller::new(self.courier.clone(), who.address().ok_or(CallError::NotANode(who))?);
        let (courier, gate) = (self.courier.clone(), RecentGate::default());
        Ok(Remote { courier, caller: Arc::new(caller), gate, timeout: TIMEOUT })
    }

    /// Notes that `peer` said this, so that a session which is shown it cannot pass it off as the owner's.
    pub fn note_reply(&self, peer: Address, reply: &str) {
        if peer != self.store.address() {
            self.store.log_failure(self.store.write(|db| db.note_reply(peer, reply)));
        }
    }

    /// Keeps a reply from `peer` that is too long to pass on, marked as data, and returns where.
    pub fn save_reply(&self, peer: Address, reply: &str) -> Result<PathBuf> {
        let name = format!("{}.txt", Hash::of(reply.as_bytes()));
        let path = files::folder(self.store.home.join("received"))?.join(name);
        files::write(&path, text::fence(&peer.to_string(), reply).as_bytes()).map(|()| path)
    }
}

impl Remote {
    /// Whom this calls.
    pub fn address(&self) -> Address {
        self.caller.peer
    }

    /// Sets how long each call may wait for its answer.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Sends up to 4 MiB of text. A call is never repeated.
    pub async fn input(&self, text: &str) -> Result<Outcome> {
        if text.trim().is_empty() {
            return Err(CallError::NoText.into());
        }
        let request = Request::input(text).ok_or(TooLarge::Input)?;
        self.clear("the text", text.into(), format!("send {} this text:\n{text}", self.address()))
            .await?;
        match self.call(request, text).await {
            Ok((Answer::Text(text), route)) => Ok(Outcome::Answered { text, route }),
            Ok((Answer::Mail, _)) => self.mail(text, true).await,
            Ok(_) => Err(NetError::Malformed.into()),
            Err(Error::Unreachable(_)) => self.mail(text, false).await,
            Err(error) => Err(error),
        }
    }

    /// Runs a command that the peer's owner has granted us. It is never mailed.
    pub async fn exec(&self, argv: Vec<String>) -> Result<Ran> {
        let command_line = command_line(&argv);
        check_length(&argv)?;
        self.clear(
            "the command",
            argv.join(" "),
            format!("ask {} to run {command_line}", self.address()),
        )
        .await?;
        match self.call(Request::Exec { argv }, "").await {
            Ok((Answer::Ran(ran), _)) => Ok(ran),
            Ok(_) => Err(NetError::Malformed.into()),
            Err(Error::Call(CallError::Refused { caller, refusal: Refusal::NotPermitted })) => {
                Err(CallError::NotGranted { caller, command_line }.into())
            }
            Err(Error::Unreachable(why)) => Err(Unreachable::ForCommand(why.into()).into()),
            Err(error) => Err(error),
        }
    }

    /// Lets `text` leave if it holds no secret and, where a person is needed, one allows `what`.
    async fn clear(&self, place: &'static str, text: String, what: String) -> Result<()> {
        let gate = self.gate.clone();
        let cleared = self.courier.store.blocking(move |store| {
            gate.pass(store, place, &text)?;
            store.consent(&what)
        });
        cleared.await
    }

    /// [`Error::Unreachable`] means that nothing was asked.
    async fn call(&self, request: Request, text: &str) -> Result<(Answer, Route)> {
        let mut asked = false;
        let call = async {
            let stream = self.caller.stream(text.len()).await?;
            let route = stream.route;
            asked = true;
            Ok((self.caller.call(stream, request, text).await?, route))
        };
        match timeout(self.timeout, call).await {
            Ok(outcome) => outcome,
            Err(_) if asked => Err(CallError::TimedOut(self.timeout).into()),
            Err(_) => Err(Unreachable::Silent(self.timeout).into()),
        }
    }

    async fn mail(&self, text: &str, online: bool) -> Result<Outcome> {
        // This very text has been approved already.
        let drafts = Drafts::of(&self.courier.asking(|_| true));
        let mut status =
            drafts.hand_off(&self.address().to_string(), Brief::note(text, "")).await?;
        let id = status.id;
        if online && status.delivery == Delivery::Stored {
            let confirmed = move |db: &Db| {
                Ok(db.handoff(id)?.is_some_and(|sent| sent.delivery > Delivery::Stored))
            };
            self.courier.wait(Some(RECEIPT.min(self.timeout)), confirmed).await?;
            status = Threads::of(&self.courier)
                .blocking(move |threads| threads.look_at(&id.to_string()))
                .await?;
        }
        Ok(Outcome::Mailed { status: status.into(), online })
    }
}

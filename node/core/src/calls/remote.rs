//! Calling another node: `input()`, conversations and EXEC.

use std::{path::PathBuf, sync::Arc, time::Duration};

use hnode_keys::Address;
use hnode_protocol::{
    Hash,
    brief::Brief,
    conversation::{self, MAX_ID, Prompt},
    live::{self, Answer, Ran, Refusal, Request},
    message::ATTACHMENT,
    thread::Delivery,
};
use hnode_relay::net::NetError;
use tokio::time::timeout;

use super::{
    Calls,
    caller::{Caller, Stream},
    files::Attachment,
    gate::RecentGate,
    reply::Piece,
};
use crate::{
    delivery::{Carried, Content, Courier},
    error::{CallError, Error, Result, TooLarge, Unreachable},
    handoffs::{Drafts, Status, Threads},
    ledger::{Handoffs, Heard, Route},
    os::{blocking::Blocking, command_line, files},
    people::{People, check_length},
    store::{Blob, Db},
    text,
};

/// How long a call may take unless [`Remote::timeout`] says otherwise.
const TIMEOUT: Duration = Duration::from_secs(300);

/// How long to wait for the receipt of a peer that was online a moment ago.
const RECEIPT_WAIT: Duration = Duration::from_secs(10);

/// Another node, to be called. Its clones share one connection.
#[derive(Clone)]
pub struct Remote {
    courier: Courier,
    caller: Arc<Caller>,
    gate: RecentGate,
    timeout: Duration,
}

/// One call of a conversation.
#[derive(Debug, Default)]
pub struct Input {
    pub text: String,
    pub conversation: String,
    /// Whether a peer that has no conversations is an error. Otherwise it gets the text alone.
    pub must_continue: bool,
    pub attach: Vec<Attachment>,
    /// The same message as JSON, or empty.
    pub data: String,
}

/// Gets each piece of a reply as it comes.
pub type Listener<'a> = &'a mut (dyn FnMut(Piece<PathBuf>) + Send);

/// What came of a call.
#[derive(Debug)]
pub enum Outcome {
    Answered(Answered),
    /// The text went as a handoff: no responder answers us there, or the peer is not `online`.
    Mailed {
        status: Box<Status>,
        online: bool,
    },
}

/// A responder's reply, which is another party's.
#[derive(Debug)]
pub struct Answered {
    pub text: String,
    pub files: Vec<PathBuf>,
    pub route: Route,
    /// None if the call stood alone.
    pub conversation: Option<String>,
}

/// Lets the calls that were dropped say so, before this process ends. Over UDP, its end says nothing.
pub async fn farewell() {
    tokio::time::sleep(Duration::from_millis(200)).await;
}

/// An id that no conversation has yet.
pub fn new_conversation() -> String {
    hex::encode(hnode_keys::random::<8>())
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

    /// Sends up to 4 MiB of text that stands alone. A call is never repeated.
    pub async fn input(&self, text: &str) -> Result<Outcome> {
        let (prompt, _) = self.clear(Input { text: text.into(), ..Input::default() }).await?;
        let answer = self.call(text.len(), live::PROTOCOL, |stream| self.alone(stream, text)).await;
        self.or_mail(answer, &prompt.text, Vec::new()).await
    }

    /// Makes a call of a conversation. With a `listener`, the reply is streamed.
    pub async fn converse(
        &self,
        input: Input,
        mut listener: Option<Listener<'_>>,
    ) -> Result<Outcome> {
        let id = &input.conversation;
        if id.trim().is_empty() || id.len() > MAX_ID || id.contains(char::is_control) {
            return Err(CallError::BadConversation.into());
        }
        let lacking = (input.must_continue.then_some("conversations"))
            .or((!input.attach.is_empty()).then_some("files in a call"));
        let (mut prompt, blobs) = self.clear(input).await?;
        prompt.is_streamed = listener.is_some();
        let size = prompt.files.iter().fold(prompt.text.len(), |all, it| all + it.size as usize);
        let (prompt, parts) = (&prompt, &blobs[..]);
        let answer = self.call(size, conversation::PROTOCOL, move |stream| async move {
            if stream.is_old {
                lacking.map_or(Ok(()), |feature| Err(CallError::PeerTooOld(feature)))?;
                let answer = self.alone(stream, &prompt.text).await?;
                if let Some((listener, answer)) = listener.zip(answer.as_ref()) {
                    listener(Piece::Text(answer.text.clone()));
                }
                return Ok(answer);
            }
            let (route, conversation) = (stream.route, Some(prompt.conversation.clone()));
            let mut answer =
                Answered { text: String::new(), files: Vec::new(), route, conversation };
            let hear = |piece| {
                match &piece {
                    Piece::Text(text) => answer.text.push_str(text),
                    Piece::File(path) => answer.files.push(PathBuf::clone(path)),
                    Piece::Data(_) => {}
                }
                if let Some(listener) = &mut listener {
                    listener(piece);
                }
            };
            Ok(self.caller.converse(stream, (prompt, parts), hear).await?.then_some(answer))
        });
        let answer = answer.await;
        self.or_mail(answer, &prompt.text, blobs).await
    }

    /// Runs a command that the peer's owner has granted us. It is never mailed.
    pub async fn exec(&self, argv: Vec<String>) -> Result<Ran> {
        let command_line = command_line(&argv);
        check_length(&argv)?;
        let (gate, words) = (self.gate.clone(), argv.join(" "));
        let what = format!("ask {} to run {command_line}", self.address());
        let cleared = self.courier.store.blocking(move |store| {
            gate.get(store)?.pass_text("the command", &words)?;
            store.consent(&what)
        });
        cleared.await?;
        let ask = |stream| self.caller.call(stream, Request::Exec { argv }, "");
        match self.call(0, live::PROTOCOL, ask).await {
            Ok(Answer::Ran(ran)) => Ok(ran),
            Ok(_) => Err(NetError::Malformed.into()),
            Err(Error::Call(CallError::Refused { caller, refusal: Refusal::NotPermitted })) => {
                Err(CallError::NotGranted { caller, command_line }.into())
            }
            Err(Error::Unreachable(why)) => Err(Unreachable::ForCommand(why.into()).into()),
            Err(error) => Err(error),
        }
    }

    /// Lets `input` leave if it holds no secret and, where a person is needed, one allows it.
    async fn clear(&self, input: Input) -> Result<(Prompt, Vec<Blob>)> {
        let (mut prompt, attach) = (Prompt::default(), input.attach);
        (prompt.text, prompt.conversation, prompt.data) =
            (input.text, input.conversation, input.data);
        if prompt.text.trim().is_empty() && attach.is_empty() {
            return Err(CallError::NoText.into());
        } else if !prompt.fits() {
            return Err(TooLarge::Input.into());
        }
        let (gate, peer) = (self.gate.clone(), self.address());
        let cleared = self.courier.store.blocking(move |store| {
            let (gate, blobs) = (gate.get(store)?, Attachment::all_copied(attach, store)?);
            let files = blobs.iter().map(Carried::of).collect();
            gate.pass(Content { text: ("the text", &prompt.text), files, ..Content::default() })?;
            gate.pass_text("the conversation's id", &prompt.conversation)?;
            gate.pass_text("the message", &prompt.data)?;
            prompt.files = blobs.iter().map(|blob| blob.part.clone()).collect();
            let named = prompt.files.iter().map(|it| it.name.trim_start_matches(ATTACHMENT));
            let with = String::from_iter(named.map(|name| format!("the file {name:?}, and ")));
            let data = if prompt.data.is_empty() { "" } else { "\n\nand this form of it:\n" };
            store.consent(&format!(
                "send {peer} {with}this text:\n{}{data}{}",
                prompt.text, prompt.data
            ))?;
            Ok((prompt, blobs))
        });
        cleared.await
    }

    /// The reply to a text in the first protocol, if there is one.
    async fn alone(&self, stream: Stream, text: &str) -> Result<Option<Answered>> {
        let (route, request) = (stream.route, Request::input(text).ok_or(TooLarge::Input)?);
        match self.caller.call(stream, request, text).await? {
            Answer::Text(text) => {
                Ok(Some(Answered { text, files: Vec::new(), route, conversation: None }))
            }
            Answer::Mail => Ok(None),
            _ => Err(CallError::ConnectionLost(NetError::Malformed).into()),
        }
    }

    /// Has `ask` use a stream. [`Error::Unreachable`] means that nothing was asked.
    async fn call<T, F: Future<Output = Result<T>>>(
        &self,
        size: usize,
        protocol: &'static str,
        ask: impl FnOnce(Stream) -> F,
    ) -> Result<T> {
        let mut asked = false;
        let call = async {
            let stream = self.caller.stream(size, protocol).await?;
            asked = true;
            ask(stream).await
        };
        match timeout(self.timeout, call).await {
            Ok(outcome) => outcome,
            Err(_) if asked => Err(CallError::TimedOut(self.timeout).into()),
            Err(_) => Err(Unreachable::Silent(self.timeout).into()),
        }
    }

    /// The `answer`, or if nobody gave one, the handoff that its text and files became.
    async fn or_mail(
        &self,
        answer: Result<Option<Answered>>,
        text: &str,
        blobs: Vec<Blob>,
    ) -> Result<Outcome> {
        let online = match answer {
            Ok(Some(answered)) => return Ok(Outcome::Answered(answered)),
            Ok(None) => true,
            Err(Error::Unreachable(_)) => false,
            Err(error) => return Err(error),
        };
        // This very text has been approved already.
        let drafts = Drafts::of(&self.courier.asking(|_| true));
        let brief = Brief::note(if text.trim().is_empty() { "See the files." } else { text }, "");
        let mut status = drafts.hand_off_with(&self.address().to_string(), brief, blobs).await?;
        let id = status.id;
        if online && status.delivery == Delivery::Stored {
            let confirmed = move |db: &Db| {
                Ok(db.handoff(id)?.is_some_and(|sent| sent.delivery > Delivery::Stored))
            };
            self.courier.wait(Some(RECEIPT_WAIT.min(self.timeout)), confirmed).await?;
            status = Threads::of(&self.courier)
                .blocking(move |threads| threads.look_at(&id.to_string()))
                .await?;
        }
        Ok(Outcome::Mailed { status: status.into(), online })
    }
}

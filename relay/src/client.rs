//! A node's side of the mailbox protocol.

use std::collections::{HashMap, VecDeque};
use std::io::SeekFrom;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use hnode_keys::{Address, Identity, Purpose};
use hnode_protocol::relay::{
    Bytes, CHUNK, Deposit, MAX_FRAME, MAX_LISTED, MAX_PASSES, MAX_WAIT, PROTOCOL, Plan, Refusal,
    Registered, Reply, Request, Waiting,
};
use hnode_protocol::{Hash, Host, MailboxName, SignedCard, encode};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncSeek, AsyncSeekExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout};

use crate::lock;
use crate::net::{self, Binding, NetError, Progress, Wire};

/// A relay that owes an answer and sends nothing at all for this long is gone.
const SILENCE: Duration = Duration::from_secs(20);
/// Chunks of one transfer in flight: 2 MiB, which fills 300 Mbit/s at a 50 ms round trip.
const WINDOW: usize = 32;

/// Why a request to a relay failed.
#[derive(Debug, Clone, thiserror::Error)]
pub enum ClientError {
    /// No answer came. The request may or may not have taken effect; repeating it is safe.
    #[error(transparent)]
    Net(#[from] NetError),
    /// The relay said no.
    #[error(transparent)]
    Refused(#[from] Refusal),
}

type Result<T> = std::result::Result<T, ClientError>;
type Answer = std::result::Result<Reply, Refusal>;

const UNEXPECTED: ClientError = ClientError::Net(NetError::Malformed);

/// An anonymous connection to a relay. Any number of calls may be in flight on it and its clones.
///
/// A relay closes a connection that is unused for two minutes.
#[derive(Clone)]
pub struct Client {
    binding: Binding,
    requests: mpsc::UnboundedSender<(Request, oneshot::Sender<Answer>)>,
    state: Arc<State>,
}

/// A connection that is logged in to one mailbox. It cannot deposit, since that would tell the
/// relay who sends.
#[derive(Clone)]
pub struct Mailbox(pub(crate) Client);

/// What a mailbox's owner tells the relay. Sending it again unchanged writes nothing.
#[derive(Debug, Clone)]
pub struct Registration {
    /// The owner's card. The relay keeps the newest that it has seen.
    pub card: SignedCard,
    /// The hashes of the passes that get lanes of their own. They replace the earlier ones.
    pub passes: Vec<[u8; 32]>,
    /// What sort of mailbox is wanted.
    pub plan: Plan,
    /// Whether other members may find the card by its name.
    pub listed: bool,
}

#[derive(Default)]
struct State {
    pending: Mutex<HashMap<u64, oneshot::Sender<Answer>>>,
    answers: AtomicU64,
    failure: OnceLock<ClientError>,
}

impl Client {
    /// Connects to a relay. With `pinned`, only that key may answer.
    pub async fn connect(host: &Host, pinned: Option<Address>) -> Result<Client> {
        let connection = net::dial(host, pinned).await?;
        let wire = connection.open(PROTOCOL).await?;
        let (requests, queue) = mpsc::unbounded_channel();
        let state = Arc::<State>::default();
        tokio::spawn(drive(wire, queue, state.clone()));
        Ok(Client { binding: connection.binding(), requests, state })
    }

    /// The relay's key.
    pub fn key(&self) -> Address {
        self.binding.callee
    }

    /// Whether the connection is known to have ended, so that every call would fail.
    pub fn is_closed(&self) -> bool {
        self.requests.is_closed()
    }

    /// The card of an address that has a mailbox here.
    pub async fn card(&self, of: Address) -> Result<Option<SignedCard>> {
        Ok(self.cards(Request::Card(of), |card| card.address == of).await?.pop())
    }

    /// Like [`card`](Self::card), but spares the check of one that is the card `known`.
    pub async fn newest(&self, known: &SignedCard) -> Result<Option<SignedCard>> {
        let of = known.address;
        match self.call(Request::Card(of)).await? {
            Reply::Cards(cards) if matches!(&cards[..], [it] if it.0 == known.as_bytes()) => {
                Ok(Some(known.clone()))
            }
            reply => Ok(checked(reply, |card| card.address == of)?.pop()),
        }
    }

    /// The card of the member who holds a mailbox name.
    pub async fn named(&self, name: MailboxName) -> Result<Option<SignedCard>> {
        let fits = |card: &SignedCard| MailboxName::of(card.address) == name;
        Ok(self.cards(Request::Named(name), fits).await?.pop())
    }

    /// Whether all of an envelope still waits here.
    pub async fn holds(&self, to: Address, hash: Hash) -> Result<bool> {
        let Reply::Holds(held) = self.call(Request::Holds(to, hash)).await? else {
            return Err(UNEXPECTED);
        };
        Ok(held)
    }

    /// Leaves an envelope, which is all of `body` from its start. Returns once the relay has it
    /// on disk. Repeating a deposit stores nothing twice, and resumes one that was cut off.
    pub async fn deposit(
        &self,
        deposit: Deposit,
        mut body: impl AsyncRead + AsyncSeek + Unpin + Send,
        progress: &Progress<'_>,
    ) -> Result<()> {
        let Deposit { to, hash, size, expires, .. } = deposit;
        let mut whole = Bytes::default();
        if size <= CHUNK {
            body.rewind().await.map_err(NetError::body)?;
            whole = read_chunk(&mut body, size).await?;
        }
        match self.call(Request::Deposit(deposit, whole)).await? {
            Reply::Done => {}
            Reply::Resume(first) => {
                let start = u64::from(first) * CHUNK;
                body.seek(SeekFrom::Start(start)).await.map_err(NetError::body)?;
                let mut chunks = (first..).zip((start..size).step_by(CHUNK as usize));
                let mut flying = VecDeque::new();
                loop {
                    for (number, at) in chunks.by_ref().take(WINDOW - flying.len()) {
                        let bytes = read_chunk(&mut body, size - at).await?;
                        flying.push_back((at, self.start(Request::Chunk(to, hash, number, bytes))));
                    }
                    let Some((at, answer)) = flying.pop_front() else { break };
                    done(self.finish(answer, SILENCE).await?)?;
                    progress(size.min(at + CHUNK));
                }
                done(self.call(Request::Finish(to, hash, expires)).await?)?;
            }
            _ => return Err(UNEXPECTED),
        }
        progress(size);
        Ok(())
    }

    /// Proves to the relay that this connection is `me`'s.
    pub async fn login(self, me: &Identity) -> Result<Mailbox> {
        let Reply::Nonce(nonce) = self.call(Request::Challenge).await? else {
            return Err(UNEXPECTED);
        };
        let signature = me.sign(Purpose::RelayLogin, &encode(&(nonce, self.binding)));
        // The relay takes a login before it reads on, so there is no need to wait: if it were
        // refused, the next request would be too.
        self.start(Request::Login(me.address(), signature));
        Ok(Mailbox(self))
    }

    async fn cards(
        &self,
        request: Request,
        fits: impl Fn(&SignedCard) -> bool,
    ) -> Result<Vec<SignedCard>> {
        checked(self.call(request).await?, fits)
    }

    pub(crate) async fn call(&self, request: Request) -> Result<Reply> {
        self.finish(self.start(request), SILENCE).await
    }

    fn start(&self, request: Request) -> oneshot::Receiver<Answer> {
        let (answered, answer) = oneshot::channel();
        // If the connection has ended, `finish` finds out and says why.
        let _ = self.requests.send((request, answered));
        answer
    }

    async fn finish(
        &self,
        mut answer: oneshot::Receiver<Answer>,
        patience: Duration,
    ) -> Result<Reply> {
        loop {
            let before = self.state.answers.load(Ordering::Relaxed);
            match timeout(patience, &mut answer).await {
                Ok(Ok(answer)) => return Ok(answer?),
                Ok(Err(_)) => {
                    let failure = self.state.failure.get().cloned();
                    return Err(failure.unwrap_or(NetError::Closed.into()));
                }
                Err(_) if self.state.answers.load(Ordering::Relaxed) == before => {
                    return Err(NetError::Timeout.into());
                }
                // Other answers are arriving: the link is slow, not dead.
                Err(_) => {}
            }
        }
    }
}

impl Mailbox {
    /// The relay's key.
    pub fn key(&self) -> Address {
        self.0.key()
    }

    /// Whether the connection is known to have ended, so that every call would fail.
    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }

    /// Creates the mailbox, or renews its card and passes.
    pub async fn register(&self, registration: Registration) -> Result<Registered> {
        let Registration { card, passes, plan, listed } = registration;
        if passes.len() > MAX_PASSES {
            return Err(Refusal::TooManyPasses { limit: MAX_PASSES as u32 }.into());
        }
        let card = Bytes(card.as_bytes().to_vec());
        match self.0.call(Request::Register { card, passes, plan, listed }).await? {
            Reply::Registered(registered) => Ok(registered),
            _ => Err(UNEXPECTED),
        }
    }

    /// The oldest waiting envelopes, at most 1,000. If there is none, waits up to `wait` for one.
    pub async fn list(&self, wait: Duration) -> Result<Vec<Waiting>> {
        let started = Instant::now();
        loop {
            let left = wait.saturating_sub(started.elapsed());
            let turn = left.min(Duration::from_secs(MAX_WAIT.into()));
            let answer = self.0.start(Request::List(turn.as_secs_f32().ceil() as u32));
            let answer = self.0.finish(answer, turn + SILENCE);
            // The relay counts whole seconds. A shorter wait ends here, with one last look.
            let reply = if turn.subsec_nanos() == 0 {
                answer.await?
            } else {
                let Ok(reply) = timeout(turn, answer).await else { continue };
                reply?
            };
            let Reply::Waiting(waiting) = reply else { return Err(UNEXPECTED) };
            if !waiting.is_empty() || left.is_zero() {
                return Ok(waiting);
            }
        }
    }

    /// Copies a waiting envelope to `to`, and flushes it. Opening the envelope checks it.
    pub async fn fetch(
        &self,
        waiting: &Waiting,
        to: impl AsyncWrite + Unpin + Send,
        progress: &Progress<'_>,
    ) -> Result<()> {
        self.fetch_from(waiting, 0, to, progress).await
    }

    /// Resumes a [`fetch`](Self::fetch): copies all but the first `have` bytes.
    pub async fn fetch_from(
        &self,
        waiting: &Waiting,
        mut have: u64,
        mut to: impl AsyncWrite + Unpin + Send,
        progress: &Progress<'_>,
    ) -> Result<()> {
        let mut chunks = have / CHUNK..waiting.size.div_ceil(CHUNK);
        let mut flying = VecDeque::new();
        while have < waiting.size {
            for number in chunks.by_ref().take(WINDOW - flying.len()) {
                flying.push_back(self.0.start(Request::Fetch(waiting.hash, number as u32)));
            }
            let answer = flying.pop_front().ok_or(UNEXPECTED)?;
            let skip = have % CHUNK;
            let length = CHUNK.min(waiting.size - (have - skip));
            let bytes = match self.0.finish(answer, SILENCE).await? {
                Reply::Chunk(Bytes(bytes)) if bytes.len() as u64 == length => bytes,
                _ => return Err(UNEXPECTED),
            };
            to.write_all(&bytes[skip as usize..]).await.map_err(NetError::body)?;
            have += length - skip;
            progress(have);
        }
        Ok(to.flush().await.map_err(NetError::body)?)
    }

    /// Lets the relay delete envelopes. Call it only after they are committed.
    pub async fn ack(&self, hashes: &[Hash]) -> Result<()> {
        for hashes in hashes.chunks(MAX_LISTED) {
            done(self.0.call(Request::Ack(hashes.to_vec())).await?)?;
        }
        Ok(())
    }

    /// Up to 20 members who chose to be listed and whose name holds `text`, in any letter case.
    pub async fn find(&self, text: &str) -> Result<Vec<SignedCard>> {
        self.0.cards(Request::Find(text.chars().take(256).collect()), |_| true).await
    }
}

fn checked(reply: Reply, fits: impl Fn(&SignedCard) -> bool) -> Result<Vec<SignedCard>> {
    let Reply::Cards(cards) = reply else { return Err(UNEXPECTED) };
    let check = |bytes: &Bytes| SignedCard::verify(&bytes.0).ok().filter(&fits);
    cards.iter().map(|bytes| check(bytes).ok_or(UNEXPECTED)).collect()
}

fn done(reply: Reply) -> Result<()> {
    if reply == Reply::Done { Ok(()) } else { Err(UNEXPECTED) }
}

async fn read_chunk(body: &mut (impl AsyncRead + Unpin), left: u64) -> Result<Bytes> {
    let mut bytes = vec![0; left.min(CHUNK) as usize];
    body.read_exact(&mut bytes).await.map_err(NetError::body)?;
    Ok(Bytes(bytes))
}

/// Sends requests and hands out answers, until the stream fails or the last [`Client`] is gone.
async fn drive(
    Wire { mut reader, mut writer }: Wire,
    mut queue: mpsc::UnboundedReceiver<(Request, oneshot::Sender<Answer>)>,
    state: Arc<State>,
) {
    let send = async {
        let mut id = 0;
        while let Some((request, answered)) = queue.recv().await {
            id += 1;
            lock(&state.pending).insert(id, answered);
            writer.push(&(id, request))?;
            if (queue.is_empty() || writer.queued() as u64 >= CHUNK)
                && let Err(error) = writer.flush().await
            {
                // The relay may have said why it hung up; let that be read first.
                tokio::time::sleep(Duration::from_millis(100)).await;
                return Err(error.into());
            }
        }
        Ok(())
    };
    let receive = async {
        loop {
            let (id, answer): (u64, Answer) = reader.recv(MAX_FRAME).await?;
            match (lock(&state.pending).remove(&id), answer) {
                (Some(answered), answer) => drop(answered.send(answer)),
                (None, Err(refusal)) => return Err(refusal.into()),
                (None, Ok(_)) => return Err(UNEXPECTED),
            }
            state.answers.fetch_add(1, Ordering::Relaxed);
        }
    };
    let outcome: Result<()> = tokio::select! { biased; end = receive => end, end = send => end };
    state.failure.get_or_init(|| outcome.err().unwrap_or(NetError::Closed.into()));
    queue.close();
    lock(&state.pending).clear();
}

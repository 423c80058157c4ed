//! One mailbox stream: reads requests while there is room, and answers as each finishes.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use hnode_keys::{Address, Purpose, Signature};
use hnode_protocol::encode;
use hnode_protocol::relay::{Bound, CHUNK, MAX_FRAME, MAX_WAIT, Refusal, Reply, Request};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::service::{Answer, Service};
use crate::net::wire::decode;
use crate::net::{Binding, NetError, Wire};

/// Bytes of requests and answers that one stream may have in memory.
const ROOM: u64 = 2 << 20;
/// What any request counts for at least, so that at most 512 are at work on one stream.
const LIGHTEST: u64 = 4 << 10;
/// Listings that one stream may have waiting. A node needs one, but may abandon some.
const MAX_WAITING: usize = 256;

/// Serves a stream until either side ends it.
pub(super) async fn serve(service: &Service, mut wire: Wire, binding: Binding) {
    let mut session = Session { binding, nonce: hnode_keys::random(), owner: None };
    // Held to the end: a relay that is stopping waits for every receiver.
    let mut stopping = service.stopping.subscribe();
    match session.run(service, &mut wire, &mut stopping).await {
        Ok(Some(refusal)) => refuse(service, wire, refusal).await,
        Err(NetError::Malformed | NetError::TooLarge { .. }) => {
            refuse(service, wire, Refusal::Malformed).await;
        }
        Ok(None) | Err(_) => {}
    }
}

/// Says the last word on a stream.
pub(super) async fn refuse(service: &Service, mut wire: Wire, refusal: Refusal) {
    service.counters.refused(refusal);
    if wire.send(&(0_u64, Err::<Reply, _>(refusal))).await.is_ok() {
        wire.close().await;
    }
}

struct Session {
    binding: Binding,
    nonce: [u8; 32],
    owner: Option<Address>,
}

impl Session {
    async fn run(
        &mut self,
        service: &Service,
        Wire { reader, writer }: &mut Wire,
        stopping: &mut watch::Receiver<bool>,
    ) -> Result<Option<Refusal>, NetError> {
        let mut load = Load { here: 0, everywhere: &service.load };
        let mut answered = 0;
        let mut working = FuturesUnordered::new();
        let mut waiting = FuturesUnordered::new();
        let patience = Duration::from_secs(service.limits.idle_seconds.min(u32::MAX.into()));
        let mut idle = std::pin::pin!(sleep(patience));
        let mut stop = std::pin::pin!(async { drop(stopping.wait_for(|stop| *stop).await) });
        let mut stopped = false;
        loop {
            let busy = !working.is_empty() || writer.queued() > 0;
            if stopped && !busy {
                return Ok(Some(Bound::Stopping.into()));
            }
            let room = load.has_room(service.limits.buffer_bytes) && !stopped;
            let (id, answer): (u64, _) = tokio::select! {
                biased;
                Some((id, weight, answer)) = working.next() => {
                    answered += weight;
                    match answer {
                        Ok(Answer::Now(reply)) => (id, Ok(reply)),
                        Ok(Answer::Empty(arrival, seconds)) if waiting.len() < MAX_WAITING => {
                            load.remove(weight);
                            answered -= weight;
                            waiting.push(wait(id, arrival, seconds));
                            continue;
                        }
                        Ok(Answer::Empty(..)) => (id, Err(Bound::Streams.into())),
                        Err(refusal) => (id, Err(refusal)),
                    }
                }
                Some(id) = waiting.next() => (id, Ok(Reply::Waiting(Vec::new()))),
                () = std::future::ready(()), if writer.queued() > 0 => {
                    writer.flush().await?;
                    load.remove(std::mem::take(&mut answered));
                    idle.as_mut().reset(Instant::now() + patience);
                    continue;
                }
                () = &mut stop, if !stopped => {
                    stopped = true;
                    continue;
                }
                frame = reader.frame(MAX_FRAME), if room => {
                    let frame = frame?;
                    match decode(frame)? {
                        (id, Request::Challenge) => (id, Ok(Reply::Nonce(self.nonce))),
                        (id, Request::Login(address, signature)) => (id, self.login(address, &signature)),
                        (id, request) => {
                            let weight = weigh(&request, frame.len());
                            load.add(weight);
                            let answer = service.answer(self.owner, request);
                            working.push(async move { (id, weight, answer.await) });
                            continue;
                        }
                    }
                }
                () = &mut idle, if !busy && waiting.is_empty() => return Ok(None),
            };
            writer.push(&(id, answer))?;
        }
    }

    fn login(&mut self, address: Address, signature: &Signature) -> Result<Reply, Refusal> {
        let signed = encode(&(self.nonce, self.binding));
        self.owner = address.verify(Purpose::RelayLogin, &signed, signature).ok().map(|()| address);
        self.owner.map(|_| Reply::Done).ok_or(Refusal::NotLoggedIn)
    }
}

/// Ends when an envelope arrives. The node then asks again, so a wake-up that is lost between
/// the relays of a cluster costs one wait at most.
async fn wait(id: u64, mut arrival: watch::Receiver<()>, seconds: u32) -> u64 {
    let _ = timeout(Duration::from_secs(seconds.min(MAX_WAIT).into()), arrival.changed()).await;
    id
}

/// The memory that a request and its answer may take.
fn weigh(request: &Request, frame: usize) -> u64 {
    let answer = match request {
        Request::Fetch(..) | Request::List(_) => CHUNK,
        Request::Find(_) => MAX_FRAME as u64,
        Request::Card(_) | Request::Named(_) => 2 * LIGHTEST,
        _ => LIGHTEST,
    };
    answer.max(frame as u64)
}

/// A stream's share of the bytes that the relay has in memory.
struct Load<'a> {
    here: u64,
    everywhere: &'a AtomicU64,
}

impl Load<'_> {
    /// One request is always let in, so that those who hoard slow others but stop nobody.
    fn has_room(&self, limit: u64) -> bool {
        self.here == 0 || (self.here < ROOM && self.everywhere.load(Ordering::Relaxed) < limit)
    }

    fn add(&mut self, weight: u64) {
        self.here += weight;
        self.everywhere.fetch_add(weight, Ordering::Relaxed);
    }

    fn remove(&mut self, weight: u64) {
        self.here -= weight;
        self.everywhere.fetch_sub(weight, Ordering::Relaxed);
    }
}

impl Drop for Load<'_> {
    fn drop(&mut self) {
        self.remove(self.here);
    }
}

//! Delivery straight to a serving node.
//!
//! 1. The server greets with its card and a nonce.
//! 2. The caller offers each envelope by its first bytes, which hold the header. The server wants
//!    the rest, or answers at once: it has the message already, or will not take it.
//! 3. The caller may prove its address and collect what the server has for it, with the roles
//!    swapped. That is how answers reach a sender who has no relay and does not serve.

use std::{
    io::{self, Read},
    time::Duration,
};

use futures::{
    FutureExt,
    future::{join_all, select_ok},
};
use hnode_keys::{Address, Purpose, SealTo, Signature};
use hnode_protocol::{
    Host, SignedCard, encode, envelope::Header, limits::MAX_ENVELOPE, relay::Bytes,
};
use hnode_relay::net::{self, Binding, Connection, NetError, Wire};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, DuplexStream},
    time::timeout,
};

use crate::{
    delivery::{
        Courier,
        card::OwnCard,
        intake::{Fate, Taken},
        outbox::{Outbox, Outgoing, Pick},
        peers::{Peers, Ways},
        relays::Relays,
        seal::Post,
        undelivered::Undelivered,
    },
    error::{Error, HomeError, Result, Unreachable},
    ledger::Route,
    os::blocking::Blocking,
    store::check_room,
    text,
};

/// The libp2p name of this protocol.
pub(crate) const PROTOCOL: &str = "/hnode/direct/1";
/// How long a peer that also has a relay gets to answer before the relay is used.
const HEAD_START: Duration = Duration::from_secs(2);
/// How long the other side may take over one step, such as syncing 256 MiB to a slow disk.
const PATIENCE: Duration = Duration::from_secs(60);
/// Enough of an envelope to verify its header: the clear part, two chunks, and a byte more.
const HEAD: u64 = 132 << 10;
const MAX_FRAME: usize = HEAD as usize + 1024;

#[derive(Serialize, Deserialize)]
struct Hello {
    card: SignedCard,
    nonce: [u8; 32],
}

#[derive(Serialize, Deserialize)]
enum Offer {
    Envelope { size: u64, head: Bytes },
    Collect(Address, Signature),
    End,
}

#[derive(Serialize, Deserialize)]
enum Answer {
    Rest,
    /// With the sealed receipt, or no bytes if none is due.
    Taken(Bytes),
    Refused(String),
}

impl Courier {
    /// Serves one caller's stream.
    pub async fn answer_direct(&self, mut wire: Wire, binding: Binding) -> Result<()> {
        let nonce = hnode_keys::random();
        wire.send(&Hello { card: self.store.write_async(|db| db.card()).await?, nonce }).await?;
        if let Some((caller, signature)) = self.pull(&mut wire).await? {
            let proven =
                caller.verify(Purpose::Collect, &encode(&(nonce, binding)), &signature).is_ok();
            if proven
                && let Some(card) = self.ways(caller).await?.card
                && let Some((_lease, mut rows)) = self.lease_peer(caller, Pick::All).await?
            {
                self.push(&mut wire, &card, &mut rows).await?;
            }
            wire.send(&Offer::End).await?;
        }
        wire.close().await;
        Ok(())
    }

    /// Connects to `peer` at whichever of `hosts` answers first with its key.
    pub async fn dial(&self, peer: Address, hosts: &[Host]) -> Result<Connection, NetError> {
        if hosts.is_empty() {
            return Err(NetError::Unreachable {
                host: peer.to_string(),
                reason: "no route is known".into(),
            });
        }
        select_ok(hosts.iter().map(|host| net::dial(host, Some(peer)).boxed()))
            .await
            .map(|(first, _)| first)
    }

    /// Hands `rows` to the peer where it serves, and collects what it has for us. What the peer did
    /// not get stays in `rows`.
    pub(in crate::delivery) async fn exchange(
        &self,
        peer: &Ways,
        rows: &mut Vec<Outgoing>,
    ) -> Result<()> {
        let has_relay = !peer.relays.is_empty();
        let greeted = async {
            let connection = self.dial(peer.address, &peer.direct).await?;
            let mut wire = connection.open(PROTOCOL).await?;
            let hello: Hello = wire.recv(MAX_FRAME).await?;
            if hello.card.address == peer.address {
                Ok((connection, wire, hello))
            } else {
                Err(NetError::Malformed)
            }
        };
        let patience = if has_relay || rows.is_empty() { HEAD_START } else { PATIENCE / 4 };
        let failed = |error| match error {
            NetError::Unreachable { .. } => Unreachable::Net(error),
            source => Unreachable::Direct { peer: peer.address, source },
        };
        let greeted = async {
            Ok(timeout(patience, greeted)
                .await
                .unwrap_or(Err(NetError::Timeout))
                .map_err(failed)?)
        };
        // With its hosts, so that a new one is tried at once.
        let place = format!("{} {:?}", peer.address, peer.direct);
        let (connection, mut wire, hello) =
            self.unless_silent(place, failed(NetError::Timeout), greeted).await?;
        // Its own word is newer than any card that we hold, whatever their numbers say.
        self.learn(hello.card.clone()).await?;
        self.push(&mut wire, &hello.card, rows).await?;
        let signature =
            self.store.me.sign(Purpose::Collect, &encode(&(hello.nonce, connection.binding())));
        wire.send(&Offer::Collect(self.store.address(), signature)).await?;
        self.pull(&mut wire).await.map(drop)
    }

    /// With no mailbox for answers to come to, asks the peers that we can dial.
    pub(in crate::delivery) async fn collect_all(&self) -> Result<()> {
        let peers = self.store.read_async(|db| match db.mailboxes()?.is_empty() {
            true => db
                .dialable()?
                .into_iter()
                .map(|address| {
                    // Only where the owner said, and not where the local network does.
                    Ok(Ways {
                        direct: Vec::from_iter(db.peer(address)?.direct),
                        ..db.ways(address)?
                    })
                })
                .collect(),
            false => Ok(Vec::new()),
        });
        // A peer that is not serving just now is no fault.
        join_all(
            peers.await?.iter().map(async |peer| self.exchange(peer, &mut Vec::new()).await.ok()),
        )
        .await;
        Ok(())
    }

    /// Offers each of `rows`, and removes those that were answered.
    async fn push(
        &self,
        wire: &mut Wire,
        card: &SignedCard,
        rows: &mut Vec<Outgoing>,
    ) -> Result<()> {
        while let Some(row) = rows.first().cloned() {
            let leaving = row.clone();
            let begun = self.store.write_async(move |db| {
                db.begin(leaving.message, None)?.then(|| db.header(&leaving)).transpose()
            });
            if let Some(header) = begun.await? {
                let answer = self.push_one(wire, card, header).await;
                let answer = self.unless_damaged(&row, answer).await?;
                self.blocking(move |courier| courier.settle(row, answer)).await?;
            }
            rows.remove(0);
        }
        Ok(())
    }

    /// Seals as it sends: unlike a relay, a node does not resume, so the envelope needs no file.
    async fn push_one(&self, wire: &mut Wire, card: &SignedCard, header: Header) -> Result<Answer> {
        let (size, card, (mut body, out)) = (header.check()?, card.clone(), pipe());
        let sealing = self.blocking(move |courier| {
            courier.seal_header(&header, SealTo::Card(&card.sealing), out)
        });
        let sending = async move {
            let mut head = Bytes(vec![0; size.min(HEAD) as usize]);
            body.read_exact(&mut head.0).await?;
            wire.send(&Offer::Envelope { size, head }).await?;
            let answer = next(wire).await?;
            if !matches!(answer, Answer::Rest) {
                return Ok(answer);
            }
            let progress = |sent| (self.progress)("Sending", HEAD + sent, size);
            wire.send_body(body, size.saturating_sub(HEAD), &progress).await?;
            Ok::<_, Error>(next(wire).await?)
        };
        match tokio::join!(sending, sealing) {
            // Each end fails when the other does, and the pipe's own error says the least.
            (Err(_), Err(error)) if !matches!(&error, Error::Io(it) if it.kind() == io::ErrorKind::BrokenPipe) => {
                Err(error)
            }
            (outcome, _) => outcome,
        }
    }

    fn settle(&self, row: Outgoing, answer: Answer) -> Result<()> {
        match answer {
            Answer::Taken(Bytes(receipt)) => {
                self.store.write(|db| db.left(row.message, Route::Direct))?;
                if !receipt.is_empty() {
                    self.take_opening(
                        self.open(&receipt[..])?,
                        receipt.len() as u64,
                        Route::Direct,
                    )?;
                }
                Ok(())
            }
            Answer::Refused(why) => self.store.write(|db| {
                db.unbegin(row.message)?;
                db.refused(row, &text::line(&why))
            }),
            Answer::Rest => Err(NetError::Malformed.into()),
        }
    }

    /// Takes envelopes until the other side ends, or asks to collect.
    async fn pull(&self, wire: &mut Wire) -> Result<Option<(Address, Signature)>> {
        loop {
            let (size, head) = match next(wire).await? {
                Offer::Envelope { size, head }
                    if size <= MAX_ENVELOPE && head.0.len() as u64 == size.min(HEAD) =>
                {
                    (size, head.0)
                }
                Offer::Envelope { .. } => return Err(NetError::Malformed.into()),
                Offer::Collect(caller, signature) => return Ok(Some((caller, signature))),
                Offer::End => return Ok(None),
            };
            let answer = match self.pull_one(wire, size, head).await {
                Ok(Taken { fate: Fate::Refuse(why), .. }) => Answer::Refused(why.reason().into()),
                Ok(Taken { receipt, .. }) => Answer::Taken(Bytes(
                    self.blocking(|courier| courier.seal_receipt(receipt)).await?,
                )),
                Err(Error::BadEnvelope(why)) => Answer::Refused(why.to_string()),
                Err(Error::Home(HomeError::NoRoom { .. })) => {
                    Answer::Refused("its disk has no room for this".into())
                }
                Err(error) => return Err(error),
            };
            wire.send(&answer).await?;
        }
    }

    async fn pull_one(&self, wire: &mut Wire, size: u64, head: Vec<u8>) -> Result<Taken> {
        if size <= HEAD {
            return self
                .blocking(move |courier| {
                    courier.take_opening(courier.open(&head[..])?, size, Route::Direct)
                })
                .await;
        }
        let start = head.clone();
        let judged = self.blocking(move |courier| {
            match courier.turn_away(courier.open(&start[..])?.header(), size, Route::Direct)? {
                None => check_room(&courier.store.home, size).map(|()| None),
                taken => Ok(taken),
            }
        });
        if let Some(taken) = judged.await? {
            return Ok(taken);
        }
        wire.send(&Answer::Rest).await?;
        let (body, rest) = pipe();
        let taking = self.blocking(move |courier| {
            let mut envelope = Read::chain(&head[..], rest);
            let taken = courier
                .open(&mut envelope)
                .and_then(|opening| courier.take_opening(opening, size, Route::Direct));
            // The answer follows the whole body, even one that turned out not to be wanted.
            io::copy(&mut envelope, &mut io::sink())?;
            taken
        });
        let progress = |received| (self.progress)("Receiving", HEAD + received, size);
        let (received, taken) = tokio::join!(wire.recv_body(body, size - HEAD, &progress), taking);
        received?;
        taken
    }

    fn seal_receipt(&self, receipt: Option<Outgoing>) -> Result<Vec<u8>> {
        let mut sealed = Vec::new();
        if let Some(receipt) = receipt
            && let Some(sender) = receipt.peer.address()
            && let Some(card) = self.store.read(|db| db.peer(sender))?.card
        {
            self.seal(&receipt, SealTo::Card(&card.sealing), &mut sealed)?;
        }
        Ok(sealed)
    }
}

async fn next<T: DeserializeOwned>(wire: &mut Wire) -> Result<T, NetError> {
    timeout(PATIENCE, wire.recv(MAX_FRAME)).await.unwrap_or(Err(NetError::Timeout))
}

/// A pipe between the connection and a thread that seals or opens.
fn pipe() -> (DuplexStream, BlockingEnd) {
    let (near, far) = tokio::io::duplex(1 << 20);
    (near, BlockingEnd(far))
}

struct BlockingEnd(DuplexStream);

impl Read for BlockingEnd {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        futures::executor::block_on(self.0.read(out))
    }
}

impl io::Write for BlockingEnd {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        futures::executor::block_on(self.0.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

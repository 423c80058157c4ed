//! The SDK's way through a relay. The relay calls the node by a circuit, as any caller may, and
//! passes on only what is sealed between the SDK and that node.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
};

use futures::FutureExt;
use hnode_core::calls::{Callee, Extension};
use hnode_keys::Address;
use hnode_protocol::Host;
use hnode_relay::net::{Wire, dial_through};
use serde_json::Value;
use tokio::{sync::Semaphore, time::timeout};

use super::{
    seal::{Seal, Sealed},
    session::SdkSession,
    socket::{IDLE, MAX_FRAME_BYTES, MAX_GREETING_BYTES, MAX_SESSIONS, SdkPort, Session, Turn},
};

/// A stream of this protocol is one session: a frame as a string, then a [`Turn`], and so on.
const PROTOCOL: &str = "/hnode/connectonion/1";
/// What a node needs to answer the sessions that its relay passes on.
pub(crate) const BRIDGED: Extension =
    (PROTOCOL, |callee, wire| answer(callee, wire).map(drop).boxed());

/// Room for the lengths that go before a message's strings.
const FRAMING: usize = 64;

const OFFLINE: &str = "Agent not connected: it has no mailbox at this relay, or its owner is not \
                       running `hnode serve`. Nothing was queued";

/// The relay's side of one session.
struct Bridge {
    relay: Host,
    key: Address,
    wire: Option<Wire>,
}

impl SdkPort {
    /// Passes sessions on to the members of the relay that listens at `local`, and returns its
    /// own address.
    pub(crate) fn bridge(self, local: Host, key: Address) -> Host {
        let relay = match local.name().parse() {
            Ok(IpAddr::V4(Ipv4Addr::UNSPECIFIED)) => {
                SocketAddr::from((Ipv4Addr::LOCALHOST, local.port())).into()
            }
            Ok(IpAddr::V6(Ipv6Addr::UNSPECIFIED)) => {
                SocketAddr::from((Ipv6Addr::LOCALHOST, local.port())).into()
            }
            _ => local,
        };
        self.start(move || Bridge { relay: relay.clone(), key, wire: None })
    }
}

impl Session for Bridge {
    async fn turn(&mut self, frame: String) -> Turn {
        let wire = match (&mut self.wire, Seal::parse(&frame)) {
            (Some(wire), None) if Sealed::parse(&frame).is_some() => wire,
            (None, Some(seal)) => match self.call(&seal).await {
                Some(wire) => self.wire.insert(wire),
                None => return Turn::refuse(OFFLINE),
            },
            // When a seal fails, the SDK comes back without one, and shows only this second answer.
            (None, None) if is_signed(&frame) => {
                return Turn::refuse(&format!("this relay takes only sealed sessions. {OFFLINE}"));
            }
            _ => return Turn::unsealed(),
        };
        let answered = async {
            wire.send(&frame).await?;
            wire.recv(MAX_FRAME_BYTES + FRAMING).await
        };
        answered.await.unwrap_or_else(|_| Turn::refuse("the connection to the agent was lost"))
    }
}

impl Bridge {
    async fn call(&mut self, seal: &Seal) -> Option<Wire> {
        let circuit = dial_through(&self.relay, Some(self.key), seal.to()?).await.ok()?;
        circuit.relayed().open(PROTOCOL).await.ok()
    }
}

fn is_signed(frame: &str) -> bool {
    serde_json::from_str(frame).is_ok_and(|frame: Value| frame["signature"].is_string())
}

/// The node's side. It trusts the relay no more than it would the SDK's own socket.
async fn answer(callee: Arc<Callee>, mut wire: Wire) -> Option<()> {
    static SEATS: Semaphore = Semaphore::const_new(MAX_SESSIONS);
    let _seat = SEATS.acquire().await;
    let (mut session, mut allowance) = (SdkSession::new(callee), MAX_GREETING_BYTES);
    while allowance > 0 {
        let frame = timeout(IDLE, wire.recv(allowance + FRAMING)).await.ok()?.ok()?;
        // Whatever comes out of turn, the end of the stream too, means that the caller has left.
        let turn = tokio::select! {
            turn = session.turn(frame) => turn,
            _ = wire.recv::<()>(0) => return None,
        };
        wire.send(&turn).await.ok()?;
        allowance = turn.allowance;
    }
    wire.close().await;
    Some(())
}

//! One stream of the voucher protocol, and what each of its requests means.

use hnode_keys::Address;
use hnode_protocol::encode;
use hnode_protocol::relay::{Bound, Refusal};
use hnode_protocol::voucher::{Call, Denial, MAX_FRAME, Reply, Request, Voucher};
use tokio::time::timeout;

use super::service::Service;
use crate::net::{Incoming, NetError};
use crate::now;
use crate::store::{Failure, Redemption};
use crate::voucher::PATIENCE;

/// Answers the stream's one call, or says that the relay is `busy`.
pub(super) async fn serve(service: &Service, stream: Incoming, busy: Option<Bound>) {
    let Incoming { mut wire, binding, .. } = stream;
    let nonce = hnode_keys::random::<32>();
    let answer = async {
        if let Some(bound) = busy {
            return Err(Refusal::from(bound).into());
        }
        let call = async {
            wire.send(&Ok::<_, Denial>(nonce)).await?;
            timeout(PATIENCE, wire.recv::<Call>(MAX_FRAME)).await.map_err(|_| NetError::Timeout)?
        };
        let call = call.await.map_err(|_| Refusal::Malformed)?;
        let (from, request) = call.verify((nonce, binding.caller, binding.callee))?;
        service.vouch(from, request).await
    };
    let answer = answer.await.inspect_err(|denial| service.counters.denied(denial.name()));
    if wire.send(&answer).await.is_ok() {
        wire.close().await;
    }
}

impl Service {
    async fn vouch(&self, from: Address, request: Request) -> Result<Reply, Denial> {
        let failed = |error| Refusal::from(Failure::Store(error));
        match request {
            Request::Ask => match self.store.may_vouch(from).await.map_err(failed)? {
                Err(_) if self.open => Ok(Reply::Open),
                verdict => verdict.map(|()| Reply::Done),
            },
            Request::Redeem(voucher, shown, card) => {
                voucher.verify(self.folder.identity.address())?;
                if card.address != from {
                    return Err(Refusal::BadCard.into());
                }
                let stamp = self.stamp(&voucher, from);
                // BLAKE3's hashes compare in constant time.
                let is_stamped = shown.is_some_and(|shown| stamp == shown);
                let redemption = Redemption { voucher, card: *card, is_stamped };
                self.store.redeem(redemption, now()).await.map_err(failed)??;
                Ok(Reply::Redeemed(stamp.into()))
            }
            Request::Evict(holder) => {
                self.store.evict(from, holder).await.map_err(failed)?.map(Reply::Evicted)
            }
            _ => Err(Refusal::Malformed.into()),
        }
    }

    /// It follows from the relay's key, like the join string, and so outlives the store.
    fn stamp(&self, voucher: &Voucher, holder: Address) -> blake3::Hash {
        let mut derive = blake3::Hasher::new_derive_key("hnode/1 voucher stamp");
        derive.update(&*self.folder.identity.transport_seed()).update(&encode(&(voucher, holder)));
        derive.finalize()
    }
}

//! A node's side of the voucher protocol.

use std::time::Duration;

use hnode_keys::{Address, Identity};
use hnode_protocol::Host;
use hnode_protocol::voucher::{Call, Denial, MAX_FRAME, PROTOCOL, Reply, Request};
use tokio::time::timeout;

use crate::net::{self, NetError};

/// How long either side waits for the other to finish its part.
pub(crate) const PATIENCE: Duration = Duration::from_secs(20);

/// Why a request about vouchers failed.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum VoucherError {
    /// No answer came. The request may or may not have taken effect; repeating it is safe.
    #[error(transparent)]
    Net(#[from] NetError),
    /// The relay does not speak the protocol.
    #[error("the relay runs an older release of hnode, which takes no vouchers")]
    OldRelay,
    /// The relay said no.
    #[error(transparent)]
    Denied(#[from] Denial),
}

/// Makes one request as `me`, on a connection of its own. Only the key `relay` may answer.
pub async fn call(
    host: &Host,
    relay: Address,
    me: &Identity,
    request: Request,
) -> Result<Reply, VoucherError> {
    let connection = net::dial(host, Some(relay)).await?;
    let exchange = async {
        let mut wire = connection.open(PROTOCOL).await?;
        let nonce = match wire.recv::<Result<_, Denial>>(MAX_FRAME).await {
            Err(NetError::Malformed) => return Err(VoucherError::OldRelay),
            greeting => greeting??,
        };
        wire.send(&Call::sign(me, (nonce, connection.binding().caller, relay), request)).await?;
        Ok(wire.recv::<Result<_, Denial>>(MAX_FRAME).await??)
    };
    timeout(PATIENCE, exchange).await.map_err(|_| NetError::Timeout)?
}

//! Vouching for others at our relay, and getting a mailbox at theirs by their word.

use hnode_keys::Address;
use hnode_protocol::{
    relay::Refusal,
    voucher::{Denial, Reply, Request, Stamp, Ticket, Voucher},
};
use hnode_relay::{
    Client,
    net::NetError,
    voucher::{self, VoucherError},
};
use tokio::time::timeout;

use super::{
    Courier,
    card::OwnCard,
    relays::{Relay, Relays},
    routes::relay_error,
    silence::GLANCE,
};
use crate::error::{DeliveryError, Error, Result};

/// Why a ticket holds no voucher.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub(crate) enum NoVoucher {
    #[error("your relay runs an older release of hnode, which takes no vouchers")]
    OldRelay,
    #[error("you came to your relay by a voucher, and so cannot vouch for others")]
    Vouched,
    #[error("you have reached your relay's limit of {limit} vouchers")]
    Capped { limit: u64 },
    #[error("your relay no longer has you as a member")]
    NoMember,
}

impl Courier {
    /// A ticket for our home relay, if we have one. Where it holds no voucher, its holder needs the
    /// join string, and the reason is given; unless the relay is open, when nothing is amiss.
    pub async fn ticket(&self, expires: u64) -> Result<Option<(Ticket, Option<NoVoucher>)>> {
        let Some(home) = self.store.read_async(|db| db.home_relay()).await? else {
            return Ok(None);
        };
        let me = &self.store.me;
        let asked = timeout(GLANCE, voucher::call(&home.host, home.key, me, Request::Ask)).await;
        let verdict = match asked.unwrap_or(Err(NetError::Timeout.into())) {
            Ok(Reply::Open) => Err(None),
            // An old relay that let us in without its join string is open.
            Err(VoucherError::OldRelay) => Err(home.join.as_ref().map(|_| NoVoucher::OldRelay)),
            Err(VoucherError::Denied(Denial::Vouched)) => Err(Some(NoVoucher::Vouched)),
            Err(VoucherError::Denied(Denial::Void)) => Err(Some(NoVoucher::NoMember)),
            Err(VoucherError::Denied(Denial::Capped { limit })) => {
                Err(Some(NoVoucher::Capped { limit }))
            }
            Err(error @ VoucherError::Net(NetError::WrongKey { .. })) => Err(failed(&home, error))?,
            // With no answer, the relay judges the voucher when it is shown.
            Ok(_) | Err(_) => Ok(Voucher::sign(me, home.key, hnode_keys::random(), expires)),
        };
        let (voucher, why) = verdict.map_or_else(|why| (None, why), |it| (Some(it), None));
        Ok(Some((Ticket::new(home.host, home.key, voucher), why)))
    }

    /// Gets a mailbox at the ticket's relay and makes that home, unless we have a home. A home at
    /// that very relay which no longer has a mailbox for us counts as none.
    pub async fn redeem(&self, ticket: &Ticket) -> Result<()> {
        let Ticket { mut host, key, voucher, .. } = ticket.clone();
        if let Some(home) = self.store.read_async(|db| db.home_relay()).await? {
            if home.key != key || !self.is_shut_out(&home).await {
                return Ok(());
            }
            host = home.host;
        }
        let known = self.known_relay(&host).await?;
        if let Some(known) = known.filter(|known| known.key != key) {
            let source = NetError::WrongKey { expected: known.key, found: key }.into();
            return Err(DeliveryError::RelayKeyChanged { host, source }.into());
        }
        let mut relay = Relay { host, key, home: true, join: None, voucher: None, named: false };
        let mut unvouched = None;
        if let Some(voucher) = voucher {
            match self.show_voucher(&relay, voucher.clone(), None).await? {
                Ok(stamp) => relay.voucher = Some((voucher, stamp)),
                // The voucher is not at fault, and an open relay needs none.
                Err(
                    why @ (VoucherError::OldRelay
                    | VoucherError::Denied(Denial::Vouched | Denial::Capped { .. })),
                ) => unvouched = Some(failed(&relay, why)),
                Err(error) => return Err(failed(&relay, error)),
            }
        }
        let client = Client::connect(&relay.host, Some(key)).await;
        match self.move_in(client.map_err(|error| relay_error(&relay.host, error))?, relay).await {
            Err(needed @ Error::Delivery(DeliveryError::JoinNeeded { .. })) => {
                Err(unvouched.unwrap_or(needed))
            }
            Err(error) => Err(error),
            Ok(()) => self.renew().await.map(drop),
        }
    }

    /// Deletes the mailbox of `holder` at our home relay, if a voucher of ours made it, and says
    /// whether one did. What waited there has no receipt, so its senders still have it.
    pub async fn evict(&self, holder: Address) -> Result<bool> {
        let Some(home) = self.store.read_async(|db| db.home_relay()).await? else {
            return Ok(false);
        };
        match voucher::call(&home.host, home.key, &self.store.me, Request::Evict(holder)).await {
            Ok(reply) => Ok(reply == Reply::Evicted(true)),
            Err(VoucherError::OldRelay) => Ok(false),
            Err(error) => Err(failed(&home, error)),
        }
    }

    /// Asks again for a mailbox that a voucher got us, and that the relay no longer has.
    pub(super) async fn reclaim(&self, relay: &Relay) -> Result<()> {
        let Some((voucher, stamp)) = relay.voucher.clone() else { return Ok(()) };
        let shown = self.show_voucher(relay, voucher, Some(stamp)).await?;
        shown.map(drop).map_err(|error| failed(relay, error))
    }

    async fn is_shut_out(&self, home: &Relay) -> bool {
        use DeliveryError::{JoinNeeded, VoucherDenied};
        let entered = self.enter(home).await;
        matches!(entered, Err(Error::Delivery(JoinNeeded { .. } | VoucherDenied { .. })))
    }

    async fn show_voucher(
        &self,
        relay: &Relay,
        voucher: Voucher,
        stamp: Option<Stamp>,
    ) -> Result<Result<Stamp, VoucherError>> {
        let card = self.store.write_async(|db| db.card()).await?;
        let request = Request::Redeem(voucher, stamp, card.into());
        Ok(match voucher::call(&relay.host, relay.key, &self.store.me, request).await {
            Ok(Reply::Redeemed(stamp)) => Ok(stamp),
            Ok(_) => Err(NetError::Malformed.into()),
            Err(error) => Err(error),
        })
    }
}

fn failed(relay: &Relay, error: VoucherError) -> Error {
    let host = relay.host.clone();
    match error {
        VoucherError::Net(error) => relay_error(&host, error.into()),
        VoucherError::Denied(Denial::Refused(refusal)) => relay_error(&host, refusal.into()),
        VoucherError::Denied(denial) => DeliveryError::VoucherDenied { host, denial }.into(),
        VoucherError::OldRelay => DeliveryError::OldRelay(host).into(),
        _ => relay_error(&host, Refusal::Malformed.into()),
    }
}

#[cfg(test)]
mod tests;

//! Getting messages from one node to another.
//!
//! 1. A message is committed to the outbox before its first byte is sent.
//! 2. It goes directly if the recipient answers, else to one of the recipient's relays.
//! 3. The recipient commits it, sends a receipt, and only then lets the relay delete it.
//! 4. The sender keeps it until the receipt comes, and sends it again if the relay has lost it.

mod direct;
mod download;
pub(crate) mod email;
mod intake;
mod invites;
mod mailbox;
mod outbox;
mod seal;
mod shared;
mod standing;

use std::sync::Arc;

pub(crate) use direct::PROTOCOL as DIRECT;
use hnode_keys::Identity;
#[cfg(not(test))]
pub(crate) use hnode_protocol::trust::verdict;
use hnode_protocol::{Host, relay::Refusal};
use hnode_relay::{Client, ClientError, net::NetError};
pub(crate) use intake::Fate;
pub(crate) use outbox::Located;
pub(crate) use seal::PROOFS;

#[cfg(test)]
pub(crate) use crate::live::model::verdict;
use crate::{
    config::Config,
    error::{Error, Result},
    store::{Store, now, outbox::Pick},
};

/// Told of a transfer: what it is, the bytes so far and the bytes in all.
pub(crate) type Progress = dyn Fn(&str, u64, u64) + Send + Sync;

/// All that carrying a node's messages takes. Cheap to clone.
#[derive(Clone)]
pub(crate) struct Courier {
    pub me: Arc<Identity>,
    pub store: Arc<Store>,
    pub config: Arc<Config>,
    pub progress: Arc<Progress>,
}

impl Courier {
    /// Takes in what waits for us and sends what waits for others. Returns what the owner should
    /// know, such as a relay that is out of reach.
    pub async fn sync(&self, pick: Pick) -> Result<Vec<String>> {
        // Draining comes first, since a receipt saves asking after its message.
        let (drained, mail_problems) = tokio::join!(self.drain_all(), self.fetch_mail());
        let mut problems = [drained?, mail_problems].concat();
        self.collect_all().await?;
        problems.extend(self.flush(pick).await?);
        let aside = self.store.write(|db| db.report_aside())?;
        problems.extend(aside.iter().map(|reason| format!("an envelope was set aside: {reason}")));
        let mut said = std::collections::HashSet::new();
        problems.retain(|problem| said.insert(problem.clone()));
        Ok(problems)
    }

    /// Connects to a relay, pinning its key at the first meeting.
    pub async fn connect(&self, host: &Host) -> Result<Client> {
        let pinned = self.store.read(|db| db.relay(host))?;
        let client = Client::connect(host, pinned.as_ref().map(|relay| relay.key)).await;
        let client = client.map_err(|error| relay_error(host, error))?;
        if pinned.is_none() {
            self.store.write(|db| db.pin(host, client.key()))?;
        }
        Ok(client)
    }

    /// Runs work that reads or writes whole files without stalling the connections.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let courier = self.clone();
        tokio::task::spawn_blocking(move || work(&courier)).await?
    }

    fn has_mailbox(&self) -> Result<bool> {
        Ok(!self.store.read(|db| db.mailboxes(now()))?.is_empty())
    }
}

/// A relay's failure, with its remedy.
pub(crate) fn relay_error(host: &Host, error: ClientError) -> Error {
    match error {
        ClientError::Net(NetError::WrongKey { .. }) => {
            let fix = format!("hnode relay repin {host}");
            let message = format!(
                "the relay {host} has changed its key ({error}). If its operator confirms that, run `{fix}`"
            );
            Error::new("relay_key_changed", message).next(fix)
        }
        ClientError::Net(NetError::Unreachable { reason, .. }) => {
            Error::new("unreachable", format!("the relay {host} is out of reach: {reason}"))
        }
        ClientError::Net(error) => {
            Error::new("unreachable", format!("the relay {host} is out of reach: {error}"))
        }
        ClientError::Refused(refusal @ (Refusal::JoinNeeded | Refusal::JoinWrong)) => {
            Error::new("join_needed", format!("{host}: {refusal}; ask its operator for it"))
                .next("hnode relay use <join string>")
        }
        ClientError::Refused(refusal) => Error::new("relay_refused", format!("{host}: {refusal}")),
    }
}

impl From<NetError> for Error {
    fn from(error: NetError) -> Self {
        Self::new(
            if matches!(error, NetError::Listen { .. }) { "cannot_listen" } else { "unreachable" },
            error,
        )
    }
}

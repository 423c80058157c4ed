//! Choosing and leaving a relay.

use hnode_protocol::{Host, invite::Invite, relay::Join};
use hnode_relay::{Client, ClientError, net::NetError};

use super::{Me, Node};
use crate::{
    delivery::relay_error,
    error::{Error, Result},
    store::relays::Relay,
};

impl Node {
    /// Gets a mailbox at a relay, given as its join string or as `host:port`. A relay whose key
    /// has changed is refused unless `repin` is set.
    pub async fn use_relay(&self, relay: &str, repin: bool) -> Result<Me> {
        let (host, join) = if relay.to_lowercase().contains(Join::PREFIX) {
            let join: Join = relay.parse().map_err(|error| Error::new("bad_join", error))?;
            (join.host.clone(), Some(join))
        } else if relay.parse::<Invite>().is_ok() {
            return Err(Error::new(
                "bad_join",
                "this is an invite code, not a relay's join string",
            )
            .next("hnode join <invite code>"));
        } else {
            (relay.parse::<Host>()?, None)
        };
        self.consent(|| format!("keep your mail at the relay {host}"))?;
        let known = self.store().read(|db| db.relay(&host))?;
        let (pinned, promised) = (
            known.as_ref().map(|known| known.key).filter(|_| !repin),
            join.as_ref().map(|join| join.key),
        );
        let client = Client::connect(&host, promised).await.map_err(|error| match error {
            ClientError::Net(NetError::WrongKey { .. }) => {
                Error::new("relay_key_changed", format!("{host} is not the relay that made this join string ({error}); ask for a new one"))
            }
            _ => relay_error(&host, error),
        })?;
        let key = client.key();
        if let Some(expected) = pinned.filter(|&pinned| pinned != key) {
            let changed = relay_error(&host, NetError::WrongKey { expected, found: key }.into());
            return Err(changed.next(format!(
                "hnode relay use {} --repin",
                if join.is_some() { "<join string>".into() } else { host.to_string() }
            )));
        }
        // A secret is never shown to another key than the one that issued it.
        let join = join.or(known.and_then(|known| known.join).filter(|join| join.key == key));
        self.courier.move_in(client, Relay { host, key, home: true, join, named: false }).await?;
        self.courier.renew().await?;
        self.me()
    }

    /// Accepts the key that the relay at `host` has now, without making it ours.
    pub(crate) async fn repin(&self, host: &Host) -> Result<hnode_keys::Address> {
        self.consent(|| format!("accept a new key for the relay {host}"))?;
        let key =
            Client::connect(host, None).await.map_err(|error| relay_error(host, error))?.key();
        self.store().write(|db| db.pin(host, key))?;
        Ok(key)
    }

    /// Takes in what waits at `host`, if it answers, and stops using our mailbox there.
    pub(crate) async fn leave_relay(&self, host: &Host) -> Result<Vec<String>> {
        let problems = self.sync().await?;
        if !self.store().write(|db| db.leave(host))? {
            return Err(Error::new("not_found", format!("this node has no mailbox at {host}"))
                .next("hnode id"));
        }
        self.courier.renew().await?;
        Ok(problems)
    }
}

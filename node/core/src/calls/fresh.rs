//! Nothing starts for a member of a roster while its removal could be waiting in our mailbox.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use hnode_keys::Address;
use tokio::time::timeout;

use crate::{
    delivery::{Courier, Relays, RosterRows},
    error::{Result, Warning},
    os::blocking::Blocking,
    store::Store,
};

/// How long a call waits for the mailbox to be emptied.
const PATIENCE: Duration = Duration::from_secs(10);

/// If that fails, the seconds for which this process's last success will do.
const FRESH: u64 = 60;

/// Whether a roster lists `caller`, and we have a mailbox where its removal could be.
pub(super) fn is_listed(store: &Store, caller: Address) -> Result<bool> {
    store.read(|db| Ok(!db.listings(caller)?.is_empty() && !db.mailboxes()?.is_empty()))
}

/// Empties our mailboxes if a roster lists `caller`, and says whether its standing can be relied on.
pub(super) async fn is_current(courier: &Courier, caller: Address) -> Result<bool> {
    let store = &courier.store;
    if !store.blocking(move |store| is_listed(store, caller)).await? {
        return Ok(true);
    }
    // Whatever it comes to, the time of the last success is what counts.
    let _ = timeout(PATIENCE, courier.drain_all()).await;
    let drained = courier.drained.load(Relaxed);
    let is_current = drained > 0 && store.now().abs_diff(drained) <= FRESH;
    if !is_current {
        store.warn(Warning::Note(format!(
            "nothing was started for {caller}: the mailbox cannot be read, and its removal may be waiting there"
        )));
    }
    Ok(is_current)
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, atomic::AtomicU64};

    use hnode_relay::{Server, Settings};

    use super::*;
    use crate::Node;

    #[tokio::test]
    async fn with_the_relay_gone_a_member_is_served_for_one_more_minute() {
        let (folder, mut settings) = (tempfile::tempdir().unwrap(), Settings::default());
        settings.listen = "127.0.0.1:0".parse().ok();
        let relay = Server::start(&folder.path().join("relay"), &settings).await.unwrap();
        let node = Node::open(&folder.path().join("node"), |_| String::new()).unwrap();
        let (start, passed) = (node.courier.store.now(), Arc::new(AtomicU64::new(0)));
        let shown = passed.clone();
        let node = node.on_clock(move || Duration::from_secs(start + shown.load(Relaxed)));
        node.mailboxes().use_relay(&relay.join().encode(), false).await.unwrap();
        node.teams().create("team", None).await.unwrap();
        relay.stop().await;
        let outsider = hnode_keys::Identity::generate().address();
        for (seconds, caller, due) in [
            (FRESH, node.address(), true),
            (FRESH + 1, node.address(), false),
            (FRESH + 1, outsider, true),
        ] {
            passed.store(seconds, Relaxed);
            assert_eq!(is_current(&node.courier, caller).await.unwrap(), due);
        }
    }
}

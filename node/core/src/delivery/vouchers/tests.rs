//! Tickets between nodes, through a real relay.

use hnode_keys::Identity;
use hnode_protocol::{decode, encode};
use hnode_relay::{Server, Settings};
use tempfile::TempDir;

use super::*;
use crate::{Node, delivery::Mailboxes, store::for_test};

const NEVER: u64 = u64::MAX;

struct Place {
    server: Server,
    settings: Settings,
    folder: TempDir,
}

impl Place {
    async fn start(adjust: impl FnOnce(&mut Settings)) -> Place {
        let (folder, mut settings) = (tempfile::tempdir().unwrap(), Settings::default());
        // An address of its own, so that no other test takes the port during a restart.
        let [a, b] = hnode_keys::random();
        let ip = if cfg!(target_os = "linux") { [127, a, b, 251] } else { [127, 0, 0, 1] };
        settings.listen = Some(std::net::SocketAddr::from((ip, 0)).into());
        adjust(&mut settings);
        let server = Server::start(&folder.path().join("relay"), &settings).await.unwrap();
        settings.listen = Some(server.local());
        Place { server, settings, folder }
    }

    async fn node(&self) -> Courier {
        let home = tempfile::tempdir_in(&self.folder).unwrap().keep();
        Node::on(for_test(&home).0).courier
    }

    async fn member(&self) -> Courier {
        let node = self.node().await;
        Mailboxes::of(&node).use_relay(&self.server.join().encode(), false).await.unwrap();
        node
    }
}

async fn ticket(from: &Courier, expires: u64) -> Ticket {
    let (ticket, why) = from.ticket(expires).await.unwrap().unwrap();
    assert_eq!(why, None);
    decode(&encode(&ticket)).unwrap()
}

async fn home(node: &Courier) -> Option<Relay> {
    node.store.read_async(|db| db.home_relay()).await.unwrap()
}

/// Why the node's home does not serve it, if it does not.
async fn trouble(node: &Courier) -> Option<String> {
    node.enter(&home(node).await.unwrap()).await.err().map(|error| error.to_string())
}

async fn refusal(node: &Courier, ticket: &Ticket) -> String {
    let error = node.redeem(ticket).await.unwrap_err();
    assert!(node.known_relay(&ticket.host).await.unwrap().is_none());
    error.to_string()
}

#[tokio::test]
async fn a_ticket_gives_one_node_a_home_and_every_other_a_reason() {
    let relay = Place::start(|settings| settings.limits.vouchers = 2).await;
    let (ann, bob, eve) = (relay.member().await, relay.node().await, relay.node().await);
    assert!(bob.ticket(NEVER).await.unwrap().is_none());
    let (first, second) = (ticket(&ann, NEVER).await, ticket(&ann, NEVER).await);
    assert!(refusal(&eve, &ticket(&ann, 1).await).await.contains("expired"));
    let third = ticket(&ann, NEVER).await;

    bob.redeem(&first).await.unwrap();
    let card = ann.fresh_card(bob.store.address()).await.unwrap().unwrap();
    assert_eq!(card.relays, [relay.server.local()]);
    assert!(home(&bob).await.is_some_and(|home| home.named && home.join.is_none()));
    assert!(refusal(&eve, &first).await.contains("used by another"));

    let (bare, why) = bob.ticket(NEVER).await.unwrap().unwrap();
    assert_eq!((&bare.voucher, why), (&None, Some(NoVoucher::Vouched)));
    assert!(refusal(&eve, &bare).await.contains("join string"));

    // A node that has a home spends nothing.
    bob.redeem(&second).await.unwrap();
    relay.node().await.redeem(&second).await.unwrap();
    assert!(refusal(&eve, &third).await.contains("limit of 2"));
    assert_eq!(ann.ticket(NEVER).await.unwrap().unwrap().1, Some(NoVoucher::Capped { limit: 2 }));
}

#[tokio::test]
async fn an_open_relay_also_takes_those_for_whom_nobody_can_vouch() {
    let relay = Place::start(|settings| settings.open = true).await;
    let (ann, bob, cy) = (relay.member().await, relay.node().await, relay.node().await);
    bob.redeem(&ticket(&ann, NEVER).await).await.unwrap();
    cy.redeem(&ticket(&bob, NEVER).await).await.unwrap();
    assert_eq!(trouble(&cy).await, None);
    assert!(!bob.evict(cy.store.address()).await.unwrap());
    assert!(ann.evict(bob.store.address()).await.unwrap());
}

#[tokio::test]
async fn an_evicted_node_is_told_and_returns_only_by_a_new_ticket() {
    let relay = Place::start(|_| {}).await;
    let (ann, bob) = (relay.member().await, relay.node().await);
    let first = ticket(&ann, NEVER).await;
    bob.redeem(&first).await.unwrap();
    assert!(ann.evict(bob.store.address()).await.unwrap());
    assert!(trouble(&bob).await.unwrap().contains("has been deleted"));
    assert!(bob.redeem(&first).await.is_err());
    bob.redeem(&ticket(&ann, NEVER).await).await.unwrap();
    assert_eq!(trouble(&bob).await, None);
}

#[tokio::test]
async fn a_ticket_is_signed_while_the_relay_is_down_and_a_mailbox_outlives_the_store() {
    let relay = Place::start(|_| {}).await;
    let (ann, bob, cy) = (relay.member().await, relay.node().await, relay.node().await);
    bob.redeem(&ticket(&ann, NEVER).await).await.unwrap();
    let Place { server, settings, folder } = relay;
    server.stop().await;
    let unseen = ticket(&ann, NEVER).await;

    let data = folder.path().join("relay");
    std::fs::remove_file(data.join("relay.db")).unwrap();
    let _server = Server::start(&data, &settings).await.unwrap();
    assert_eq!([trouble(&ann).await, trouble(&bob).await], [None, None]);
    cy.redeem(&unseen).await.unwrap();
    assert!(ann.evict(bob.store.address()).await.unwrap());
}

#[tokio::test]
async fn a_ticket_never_replaces_a_pinned_key() {
    let relay = Place::start(|_| {}).await;
    let (ann, bob) = (relay.member().await, relay.node().await);
    let (host, other) = (relay.server.local(), Identity::generate().address());
    bob.store.write_async(move |db| db.pin(&host, other)).await.unwrap();
    let refused = bob.redeem(&ticket(&ann, NEVER).await).await;
    assert!(matches!(refused, Err(Error::Delivery(DeliveryError::RelayKeyChanged { .. }))));
    assert!(home(&bob).await.is_none());
}

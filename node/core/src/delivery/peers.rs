//! The ways to other nodes: their cards, their relays and where they serve.

use std::collections::HashSet;

use extend::ext;
use hnode_keys::Address;
use hnode_protocol::{Host, SignedCard, limits::DAY};

use super::{Courier, card::kept_card, outbox::Outbox, relays::Relays, rosters::RosterRows};
use crate::{
    error::Result,
    store::{Columns, Db, Text},
    trust::Standings,
};

/// How long after our last word in a thread its other party keeps a pass.
pub(crate) const THREAD_LIFE: u64 = 90 * DAY;

/// Places that are tried for one address. Anyone on the network can claim more.
const MAX_PLACES: usize = 8;

/// What is saved of the way to one address.
#[derive(Debug, Clone, Default)]
pub(crate) struct Peer {
    pub card: Option<SignedCard>,
    /// As the owner typed it.
    pub relay: Option<Host>,
    pub direct: Option<Host>,
}

/// Every way that may lead to one address now.
pub(crate) struct Ways {
    pub address: Address,
    pub card: Option<SignedCard>,
    /// Where it may be serving.
    pub direct: Vec<Host>,
    /// Where it may have a mailbox: as typed, as its card says, and our own relay.
    pub relays: Vec<Host>,
}

#[ext(pub(crate), name = Peers)]
impl Db<'_> {
    fn peer(&self, address: Address) -> Result<Peer> {
        let found = self.one("SELECT * FROM peers WHERE address = ?", [Text(address)], |row| {
            let card = row.get::<_, Option<Vec<u8>>>("card")?.and_then(|bytes| kept_card(&bytes));
            Ok(Peer { card, relay: row.optional("relay")?, direct: row.optional("direct")? })
        })?;
        Ok(found.unwrap_or_default())
    }

    fn ways(&self, address: Address) -> Result<Ways> {
        let Peer { card, relay, .. } = self.peer(address)?;
        let carded = card.iter().flat_map(|card| card.relays.clone());
        let ours = match self.home_relay()? {
            // A member's entry names no relay if it was signed before its node had one. With no home,
            // the reply mailbox that a team's code got us is then the only lead to that member.
            None if !self.listings(address)?.is_empty() => self.mailboxes()?,
            home => Vec::from_iter(home),
        };
        let mut known = HashSet::new();
        let relays = relay
            .into_iter()
            .chain(carded)
            .chain(ours.into_iter().map(|relay| relay.host))
            .filter(|host| known.insert(host.clone()))
            .collect();
        Ok(Ways { address, card, direct: self.direct_hosts(address)?, relays })
    }

    /// Those who get a lane of their own in our mailboxes, the most trusted first.
    fn pass_holders(&self) -> Result<Vec<Address>> {
        let sql = "SELECT address FROM peers WHERE standing IN ('guest', 'contact')
                   OR (standing = 'stranger' AND thread_until > ?) ORDER BY standing, thread_until DESC";
        self.all(sql, [self.now()], |row| row.text("address"))
    }

    /// Those with an open thread whom we can dial.
    fn dialable(&self) -> Result<Vec<Address>> {
        let sql = "SELECT address FROM peers WHERE direct NOT NULL AND thread_until > ? AND standing != 'blocked'";
        self.all(sql, [self.now()], |row| row.text("address"))
    }

    /// Notes that we spoke to `address`, so its replies are expected.
    fn keep_thread_open(&self, address: Address, since: u64) -> Result<()> {
        self.know(address)?;
        self.run(
            "UPDATE peers SET thread_until = ?2 WHERE address = ?1",
            (Text(address), since + THREAD_LIFE),
        )
        .map(drop)
    }

    /// Keeps a card unless we have a newer one, and returns the one that we have now.
    fn learn(&self, card: &SignedCard) -> Result<SignedCard> {
        // A number is a time. One from the future was signed on a wrong clock, and a node that is then
        // restored from an older copy knows nothing of it, so it gives way to this week's.
        let (now, day) = (self.now_ms(), 1000 * DAY);
        let is_recent = (now.saturating_sub(8 * day)..now + day).contains(&card.sequence);
        let stands = |known: &SignedCard| {
            known.sequence >= card.sequence && !(is_recent && known.sequence >= now + day)
        };
        if let Some(known) = self.peer(card.address)?.card.filter(stands) {
            return Ok(known);
        }
        self.know(card.address)?;
        self.run(
            "UPDATE peers SET card = ?2 WHERE address = ?1",
            (Text(card.address), card.as_bytes()),
        )?;
        self.hasten(card.address)?;
        Ok(card.clone())
    }

    /// Saves the routes that are given, and keeps the others.
    fn set_routes(
        &self,
        address: Address,
        relay: Option<&Host>,
        direct: Option<&Host>,
    ) -> Result<()> {
        self.know(address)?;
        let sql = "UPDATE peers SET relay = coalesce(?2, relay), direct = coalesce(?3, direct) WHERE address = ?1";
        self.run(sql, (Text(address), relay.map(Text), direct.map(Text)))?;
        self.hasten(address)
    }

    /// Replaces what was found on the local network. It is believed until `until`.
    fn set_nearby(&self, found: &[(Address, Host)], until: u64) -> Result<()> {
        self.run("DELETE FROM nearby", [])?;
        for (address, host) in found {
            self.run("INSERT INTO nearby VALUES (?, ?, ?)", (Text(address), Text(host), until))?;
            self.hasten(*address)?;
        }
        Ok(())
    }

    /// Where `address` may be serving: as the owner typed it, then as the local network says.
    fn direct_hosts(&self, address: Address) -> Result<Vec<Host>> {
        let sql = format!("SELECT direct AS host FROM peers WHERE address = ?1 AND direct NOT NULL UNION ALL
                   SELECT * FROM (SELECT host FROM nearby WHERE address = ?1 AND until > ?2 ORDER BY rowid DESC LIMIT {MAX_PLACES})");
        self.all(&sql, (Text(address), self.now()), |row| row.text("host"))
    }

    /// Where we last listened, if others can dial that as it stands.
    fn listening(&self) -> Result<Option<Host>> {
        Ok(self.meta::<String>("listen")?.and_then(|host| host.parse().ok()))
    }

    fn set_listening(&self, dialable: Option<&Host>) -> Result<()> {
        self.set_meta("listen", dialable.map(Host::to_string).unwrap_or_default())
    }
}

impl Courier {
    pub async fn ways(&self, address: Address) -> Result<Ways> {
        self.store.read_async(move |db| db.ways(address)).await
    }

    /// Keeps a card that its node or a relay gave us, and returns the newest that we know.
    pub async fn learn(&self, card: SignedCard) -> Result<SignedCard> {
        self.store.write_async(move |db| db.learn(&card)).await
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::Ordering::Relaxed;

    use hnode_keys::{Identity, SealingKey};
    use hnode_protocol::Card;

    use super::*;

    #[test]
    fn a_card_gives_way_to_a_higher_number_and_one_from_the_future_also_to_this_weeks() {
        let home = tempfile::tempdir().unwrap();
        let ((store, clock), peer) = (crate::store::for_test(home.path()), Identity::generate());
        clock.store(100 * DAY, Relaxed);
        let sealing = SealingKey::generate().public().unwrap();
        let kept_after = |day: u64| {
            let (address, sequence, sealing) = (peer.address(), 1000 * DAY * day, sealing.clone());
            let (name, relays, proofs) = Default::default();
            let card =
                Card { address, sequence, name, relays, sealing, proofs }.sign(&peer).unwrap();
            store.write(|db| db.learn(&card)).unwrap().sequence / (1000 * DAY)
        };
        assert_eq!([99, 98, 500, 499, 91, 93].map(kept_after), [99, 99, 500, 500, 500, 93]);
    }

    #[test]
    fn of_the_places_that_the_local_network_claims_only_the_newest_are_tried() {
        let home = tempfile::tempdir().unwrap();
        let (store, peer) = (crate::store::for_test(home.path()).0, Identity::generate().address());
        let host = |port| format!("127.0.0.1:{port}").parse::<Host>().unwrap();
        for count in [MAX_PLACES, MAX_PLACES + 1] {
            let found = Vec::from_iter((1..=count).map(|port| (peer, host(port))));
            let tried =
                store.write(|db| db.set_nearby(&found, 1).and_then(|()| db.direct_hosts(peer)));
            assert_eq!(
                tried.unwrap(),
                Vec::from_iter((1..=count).rev().take(MAX_PLACES).map(host))
            );
        }
    }
}

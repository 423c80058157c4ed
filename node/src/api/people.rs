//! Saved names and standings.

use std::time::Duration;

use hnode_keys::Address;
use hnode_protocol::{Host, Who, trust::Standing};
use serde::Serialize;

use super::Node;
use crate::{
    delivery::{Located, relay_error},
    error::{Error, Result},
    store::{Db, now, outbox::Pick},
    text,
};

/// How long a look-up may take when nothing depends on its answer.
const GLANCE: Duration = Duration::from_secs(3);

/// Another party, with what we know of it.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Person {
    /// Its address, or its mail address.
    pub address: Who,
    /// The name that the owner saved for it.
    pub name: Option<String>,
    /// The name on its card, which is only its own claim.
    pub claims: Option<String>,
    /// What the owner has decided.
    pub standing: Standing,
    /// Its relay, if we know one.
    pub relay: Option<Host>,
    /// Where its node can be dialled.
    pub direct: Option<Host>,
    /// The commands that it may run here, each as program and arguments.
    pub exec: Vec<Vec<String>>,
}

/// A stranger who wants in. What it sent is shown to nobody until it is admitted.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct TrustRequest {
    pub address: Address,
    pub claims: Option<String>,
    pub held: usize,
    pub time: u64,
}

/// What a change of standing did.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Trusted {
    /// Whose standing changed.
    pub address: Address,
    /// What it is now.
    pub standing: Standing,
    /// How many held handoffs moved to the inbox.
    pub admitted: usize,
    /// What could not be told to a relay yet.
    pub warnings: Vec<String>,
}

impl Node {
    /// Saves `name` for `who`, and where its node listens. This gives it no standing.
    pub async fn contact(&self, name: &str, who: &str, direct: Option<&Host>) -> Result<Person> {
        let name = name.parse().ok().filter(|name| matches!(name, Who::Name(_)));
        let name = name.ok_or_else(|| {
            Error::new("bad_name", "a name is 1 to 64 characters, with no @ and no 0x at its start")
        })?;
        let who = self.resolve(who).await?;
        self.store().write(|db| {
            match who.address() {
                Some(address) => db.set_routes(address, None, direct)?,
                None if direct.is_some() => {
                    return Err(Error::new("bad_address", "--direct needs a node's address"));
                }
                None => {}
            }
            db.set_name(&name, &who)?;
            self.person(db, &who)
        })
    }

    /// Forgets a saved name. The standing of its address stays.
    pub(crate) fn forget(&self, name: &str) -> Result<()> {
        let name = name.parse()?;
        if self.store().write(|db| db.remove_name(&name))? { Ok(()) } else { Err(unknown(&name)) }
    }

    /// Saved names, newest first.
    pub(crate) fn contacts(&self) -> Result<Vec<Person>> {
        self.store().read(|db| {
            db.names()?
                .into_iter()
                .map(|(name, who)| Ok(Person { name: Some(name), ..self.person(db, &who)? }))
                .collect()
        })
    }

    /// Sets the standing of `who`: a full address, or a name saved for one.
    pub async fn trust(&self, who: &str, standing: Standing) -> Result<Trusted> {
        let address = self.full_address(who)?;
        if address == self.address() && standing != Standing::Contact {
            return Err(Error::new("own_address", "this is the node's own address")
                .next("hnode trust list"));
        }
        self.consent(|| format!("set the standing of {address} to {standing}"))?;
        // What waits at the relay is judged by the new standing, so it is drained afterwards.
        let admitted = self.store().write(|db| self.courier.set_standing(db, address, standing))?;
        let warnings = self.courier.sync(Pick::Due).await?;
        Ok(Trusted { address, standing, admitted, warnings })
    }

    /// Everyone about whom the owner has decided.
    pub(crate) fn peers(&self) -> Result<Vec<Person>> {
        self.store().read(|db| {
            db.decided()?.iter().map(|peer| self.person(db, &peer.address.into())).collect()
        })
    }

    /// Strangers who want in, newest first.
    pub(crate) fn requests(&self) -> Result<Vec<TrustRequest>> {
        self.store().read(|db| {
            let request = |peer: crate::store::peers::Peer| {
                let claims = self.person(db, &peer.address.into())?.claims;
                let held = db.hidden_from(peer.address)?.len();
                Ok(TrustRequest {
                    address: peer.address,
                    claims,
                    held,
                    time: peer.asked.unwrap_or_default(),
                })
            };
            db.requests()?.into_iter().map(request).collect()
        })
    }

    /// The address that a decision about trust is for. A mailbox name is too short for that.
    pub(crate) fn full_address(&self, who: &str) -> Result<Address> {
        let who = match who.parse()? {
            name @ Who::Name(_) => {
                self.store().read(|db| db.named(&name))?.ok_or_else(|| unknown(&name))?
            }
            who => who,
        };
        if let Who::Address(address, Some(relay)) = &who {
            self.store().write(|db| db.set_routes(*address, Some(relay), None))?;
        }
        who.address().ok_or_else(|| {
            let message = format!("trust needs the full address, 0x and 64 hex digits, and {who} is not one; `hnode id` prints it");
            Error::new("bad_address", message).next("hnode trust requests")
        })
    }

    /// The bare address or mail address that `who` stands for. A relay given with it is saved.
    pub(crate) async fn resolve(&self, who: &str) -> Result<Who> {
        let who: Who = who.parse()?;
        let saved = self.store().read(|db| db.named(&who))?;
        let (address, relay) = match (who.clone(), saved) {
            (Who::Name(_), saved) => return saved.ok_or_else(|| unknown(&who)),
            (Who::Email(_) | Who::Address(_, None), _) => return Ok(who),
            (Who::Address(address, Some(relay)), _)
            | (Who::Mailbox(_, relay), Some(Who::Address(address, _))) => (address, relay),
            (Who::Mailbox(name, relay), _) => {
                let card = self
                    .courier
                    .connect(&relay)
                    .await?
                    .named(name)
                    .await
                    .map_err(|error| relay_error(&relay, error))?;
                let card = card
                    .ok_or_else(|| no_route(format!("the relay {relay} has no mailbox {name}")))?;
                // Pinned, so that the relay cannot later give the name to someone else.
                self.store()
                    .write(|db| db.learn(&card).and(db.set_name(&who, &card.address.into())))?;
                (card.address, relay)
            }
        };
        self.store().write(|db| db.set_routes(address, Some(&relay), None))?;
        Ok(address.into())
    }

    /// Fails if there is surely no way to `address`. A relay that is out of reach may be one.
    pub(crate) async fn check_route(&self, address: Address) -> Result<()> {
        let (peer, hosts) = self.store().read(|db| {
            let peer = db.peer(address)?;
            self.courier.relays_of(db, &peer).map(|hosts| (peer, hosts))
        })?;
        if address == self.address()
            || !self.store().read(|db| db.direct_hosts(address, now()))?.is_empty()
            || peer.card.is_some_and(|card| !card.relays.is_empty())
        {
            return Ok(());
        }
        let asked: Vec<_> = hosts.iter().map(Host::to_string).collect();
        match tokio::time::timeout(GLANCE, self.courier.locate(address, &mut hosts.into_iter()))
            .await
        {
            Ok(Located::Nowhere) if asked.is_empty() => {
                Err(no_route(format!("no route to {address} is known")))
            }
            Ok(Located::Nowhere) => {
                Err(no_route(format!("{address} has no mailbox at {}", asked.join(" or "))))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn person(&self, db: &Db, who: &Who) -> Result<Person> {
        let name = db.name_of(who)?;
        let Some(address) = who.address() else {
            return Ok(Person {
                address: who.clone(),
                name,
                claims: None,
                standing: Standing::Stranger,
                relay: None,
                direct: None,
                exec: Vec::new(),
            });
        };
        let peer = db.peer(address)?;
        let own = (address == self.address()).then(|| self.courier.config.name.clone());
        Ok(Person {
            address: who.clone(),
            name,
            claims: own
                .or(peer.card.as_ref().map(|card| card.name.clone()))
                .filter(|name| !name.is_empty()),
            standing: self.courier.standing(db, address)?,
            relay: peer.relay.or_else(|| peer.card?.relays.first().cloned()),
            direct: db.direct_hosts(address, now())?.into_iter().next(),
            exec: db.grants(address)?.into_iter().map(|grant| grant.argv).collect(),
        })
    }
}

impl Person {
    /// The full address, beside the saved name or else the claimed one.
    pub fn label(&self) -> String {
        self.beside(&self.address.to_string())
    }

    /// The same with a shortened address, for listings.
    pub fn short_label(&self) -> String {
        self.beside(
            &self
                .address
                .address()
                .map_or_else(|| self.address.to_string(), |address| address.short()),
        )
    }

    fn beside(&self, address: &str) -> String {
        match (&self.name, &self.claims) {
            (Some(name), _) => format!("{} ({address})", text::line(name)),
            (None, Some(claim)) => format!("{address} (calls itself {:?})", text::line(claim)),
            (None, None) => address.into(),
        }
    }
}

fn unknown(name: &Who) -> Error {
    let message = format!(
        "no contact is saved as \"{name}\"; ask them for the address that `hnode id` prints"
    );
    Error::new("unknown_name", message)
        .next(format!("hnode contact {} <address>", text::quote(name)))
}

fn no_route(why: String) -> Error {
    let message = format!(
        "{why}. Ask them for the address@relay that `hnode id` prints, or send a file with --out FILE"
    );
    Error::new("no_route", message).next("hnode contact <name> <address@relay>")
}

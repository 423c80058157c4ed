//! Saved names, and what is known of the party behind an address.

use extend::ext;
use hnode_keys::Address;
use hnode_protocol::{Host, Who, trust::Standing};
use serde::Serialize;

use super::ListedNames;
use crate::{
    delivery::{Listed, Peers, RosterRows},
    error::{Error, Result},
    store::{Columns, Db, Text},
    text,
    trust::{GrantRows, Standings},
};

/// Another party, with what we know of it.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Person {
    /// Its address, or its mail address.
    pub address: Who,
    /// The name that the owner saved for it.
    pub name: Option<String>,
    /// What a roster calls it: `TEAM/PERSON[/MACHINE]`, or `me/MACHINE` for one of the owner's machines.
    pub listed_as: Option<String>,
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

#[ext(pub(crate), name = Names)]
impl Db<'_> {
    fn person(&self, who: &Who) -> Result<Person> {
        let name = self.name_of(who)?;
        let Some(address) = who.address() else {
            return Ok(Person {
                address: who.clone(),
                name,
                listed_as: None,
                claims: None,
                standing: Standing::Stranger,
                relay: None,
                direct: None,
                exec: Vec::new(),
            });
        };
        let peer = self.peer(address)?;
        let own = (address == self.address()).then(|| self.working_settings().name);
        Ok(Person {
            address: who.clone(),
            name,
            listed_as: self.listings(address)?.first().map(Listed::path),
            claims: own
                .or(peer.card.as_ref().map(|card| card.name.clone()))
                .filter(|name| !name.is_empty()),
            standing: self.standing(address)?,
            relay: peer.relay.or_else(|| peer.card?.relays.first().cloned()),
            direct: self.direct_hosts(address)?.into_iter().next(),
            exec: self.grants(address)?.into_iter().map(|grant| grant.argv).collect(),
        })
    }

    /// Saves a name for a bare address or a mail address. A mailbox name is pinned, not listed.
    fn set_name(&self, name: &Who, who: &Who) -> Result<()> {
        self.run(
            "REPLACE INTO names VALUES (?, ?, ?)",
            (Text(name), Text(who), matches!(name, Who::Mailbox(..))),
        )
        .map(drop)
    }

    fn remove_name(&self, name: &Who) -> Result<bool> {
        Ok(self.run("DELETE FROM names WHERE name = ?", [Text(name)])? > 0)
    }

    fn named(&self, name: &Who) -> Result<Option<Who>> {
        self.one("SELECT who FROM names WHERE name = ?", [Text(name)], |row| row.text("who"))
    }

    /// The address that `typed` is, or was saved for.
    fn address_of(&self, typed: &Who) -> Result<Option<Address>> {
        Ok(typed.address().or(self.named(typed)?.and_then(|saved| saved.address())))
    }

    fn name_of(&self, who: &Who) -> Result<Option<String>> {
        self.one(
            "SELECT name FROM names WHERE who = ? AND NOT pinned ORDER BY rowid DESC",
            [Text(who)],
            |row| row.get(0),
        )
    }

    /// [`Person::called`], without reading the rest of the person.
    fn called(&self, who: &Who) -> Result<Option<String>> {
        match (self.name_of(who)?, who.address()) {
            (None, Some(address)) => Ok(self.listings(address)?.first().map(Listed::path)),
            (saved, _) => Ok(saved),
        }
    }

    /// The addresses that a roster has under `name`, or none if it is no clear name of a roster's.
    fn listed_under(&self, name: &str) -> Result<Vec<Address>> {
        match self.listed_as(name) {
            Err(Error::Team(_)) => Ok(Vec::new()),
            listed => Ok(listed?.iter().map(|it| it.address).collect()),
        }
    }

    /// Saved names, newest first.
    fn names(&self) -> Result<Vec<(String, Who)>> {
        self.all("SELECT * FROM names WHERE NOT pinned ORDER BY rowid DESC", [], |row| {
            Ok((row.get("name")?, row.text("who")?))
        })
    }
}

impl Person {
    /// The saved name, or else a roster's. Never the one that it only claims.
    pub fn called(&self) -> Option<&str> {
        self.name.as_deref().or(self.listed_as.as_deref())
    }

    /// What to type for it: that name, or else the full address.
    pub fn name_or_address(&self) -> String {
        self.called().map_or_else(|| self.address.to_string(), String::from)
    }

    /// The full address, beside the saved name, or else a roster's, or else the claimed one.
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
        match (self.called(), &self.claims) {
            (Some(name), _) => format!("{} ({address})", text::line(name)),
            (None, Some(claim)) => format!("{address} (calls itself {:?})", text::line(claim)),
            (None, None) => address.into(),
        }
    }
}

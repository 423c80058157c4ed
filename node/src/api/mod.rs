//! [`Node`]: every operation that users have. The faces call these and hold no rules of their own.

pub(crate) mod approval;
mod attachments;
pub(crate) mod browse;
mod code;
pub(crate) mod doctor;
pub(crate) mod drafts;
pub(crate) mod find;
mod grants;
pub(crate) mod hook;
pub(crate) mod input;
mod invites;
pub(crate) mod open;
pub(crate) mod people;
mod proofs;
pub(crate) mod recall;
pub(crate) mod relays;
pub(crate) mod review;
pub(crate) mod revise;
pub(crate) mod send;
pub(crate) mod serve;
pub(crate) mod share;
pub(crate) mod snapshots;
pub(crate) mod status;
pub(crate) mod takeover;
pub(crate) mod tasks;
pub(crate) mod thread;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use hnode_keys::{Address, Identity, Phrase};
use hnode_protocol::{MailboxName, Who};
use serde::Serialize;

use crate::{
    audit::Scanner,
    config::Config,
    delivery::Courier,
    error::{At, Error, Result},
    store::{Store, files, keys},
};

/// One agent's node: an identity, and the folder that holds its mail. Cheap to clone, and any
/// number of processes may have the same folder open.
#[derive(Clone)]
pub struct Node {
    pub(crate) courier: Courier,
    pub(crate) ask: approval::Ask,
}

/// What others need to know to reach a node.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Me {
    /// Its key.
    pub address: Address,
    /// The name on its card.
    pub name: String,
    /// Its short name at its relay, if it has one.
    pub mailbox: Option<Who>,
    /// `address@relay`, if it has a relay.
    pub reach: Option<Who>,
}

/// One page of a listing, newest first.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Listing<T> {
    /// This page.
    pub items: Vec<T>,
    /// How many there are on all pages.
    pub total: usize,
}

impl Node {
    /// `HNODE_HOME`, or else `hnode` in the platform's data folder.
    pub fn default_home() -> Result<PathBuf> {
        let named =
            std::env::var_os("HNODE_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
        let home = named.or_else(|| Some(dirs::data_local_dir()?.join("hnode")));
        home.ok_or_else(|| {
            Error::new("no_home", "there is no home folder to keep the node in")
                .next("hnode --home DIR id")
        })
    }

    /// Opens the node in the folder `home`, and gives it a new identity if it has none.
    pub fn open(home: impl AsRef<Path>) -> Result<Self> {
        let home = std::path::absolute(&home).at(&home)?;
        let me = match keys::identity(&home)? {
            Some(me) => me,
            None => {
                let phrase = Phrase::generate()?;
                keys::install(&home, phrase.identity(), Some(&phrase))?
            }
        };
        let (config, store) = (Arc::new(Config::load(&home)?), Arc::new(Store::open(&home)?));
        Ok(Self {
            ask: |_| false,
            courier: Courier { me: Arc::new(me), store, config, progress: Arc::new(|_, _, _| ()) },
        })
    }

    /// Gives `home` an identity that was made elsewhere. It never replaces another.
    pub(crate) fn adopt(home: &Path, identity: Identity, phrase: Option<&Phrase>) -> Result<()> {
        let wanted = identity.address();
        match keys::install(home, identity, phrase)?.address() {
            address if address == wanted => Ok(()),
            address => {
                let message = format!(
                    "{} already holds the identity {address}, which is never overwritten",
                    home.display()
                );
                Err(Error::new("identity_exists", message)
                    .next("hnode --home NEW_FOLDER init --restore"))
            }
        }
    }

    /// Sets the name on the card of the node in `home`.
    pub(crate) fn rename(home: &Path, name: &str) -> Result<()> {
        let name = name.trim();
        if name.chars().count() > 64 || name.contains(char::is_control) {
            return Err(Error::new("bad_name", "a name is one line of at most 64 characters")
                .next("hnode init --name NAME"));
        }
        Scanner::from_env().check("the name", name)?;
        Config::set(&files::folder(home)?, "name", name)
    }

    /// This node's address.
    pub fn address(&self) -> Address {
        self.courier.me.address()
    }

    /// How to reach this node.
    pub fn me(&self) -> Result<Me> {
        let (address, home) = (self.address(), self.store().read(|db| db.home_relay())?);
        Ok(Me {
            address,
            name: self.courier.config.name.clone(),
            mailbox: home
                .clone()
                .filter(|home| home.named)
                .map(|home| Who::Mailbox(MailboxName::of(address), home.host)),
            reach: home.map(|home| Who::Address(address, Some(home.host))),
        })
    }

    pub(crate) fn store(&self) -> &Store {
        &self.courier.store
    }

    /// Runs work that reads or writes whole files without stalling the connections.
    pub(crate) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let node = self.clone();
        tokio::task::spawn_blocking(move || work(&node)).await?
    }
}

impl<T> Listing<T> {
    /// The first `limit` of `items`, or all of them if that is 0.
    pub(crate) fn first(mut items: Vec<T>, limit: usize) -> Self {
        let total = items.len();
        items.truncate(if limit == 0 { total } else { limit });
        Self { items, total }
    }
}

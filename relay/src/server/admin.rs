//! What an operator does to a relay, whether or not it is running.

use std::fs;
use std::path::Path;

use hnode_keys::Address;
use hnode_protocol::relay::Join;

use super::folder::{self, DATABASE, Folder, KEY, Started, at};
use super::{ServerError, Settings};
use crate::store::{Location, Store, Target, Usage, copy};

type Result<T> = std::result::Result<T, ServerError>;

/// An operator's access to a relay's folder and store.
pub struct Admin {
    folder: Folder,
    started: Started,
    settings: Settings,
    store: Store,
}

impl Admin {
    /// Opens the folder of a relay that has run at least once.
    pub async fn open(data: &Path, settings: &Settings) -> Result<Admin> {
        let mut started = Started::read(data).ok_or_else(|| ServerError::NoRelay(data.into()))?;
        if started.postgres && settings.store.is_none() {
            return Err(ServerError::NeedsUrl);
        }
        let key = settings.key.as_ref().or(started.key.as_ref());
        started.key = key.map(|key| std::path::absolute(key).map_err(at(key))).transpose()?;
        started.relay = settings.public.clone().unwrap_or(started.relay);
        let settings = Settings { key: started.key.clone(), ..settings.clone() };
        let folder = Folder::open(data, &settings, false)?;
        let store = Store::open(folder.location.clone(), settings.limits).await?;
        Ok(Admin { folder, started, settings, store })
    }

    /// The `limit` fullest mailboxes, and how many there are in all.
    pub async fn mailboxes(&self, limit: u64) -> Result<(Vec<Usage>, u64)> {
        Ok(self.store.usage(limit).await?)
    }

    /// The addresses that were removed.
    pub async fn removed(&self) -> Result<Vec<Address>> {
        Ok(self.store.removed().await?)
    }

    /// Deletes a mailbox with all that it holds, and refuses its address a new one. Returns
    /// whether there was one.
    pub async fn remove(&self, address: Address) -> Result<bool> {
        Ok(self.store.remove(*address.as_bytes()).await?)
    }

    /// Lets a removed address register again. Returns whether it had been removed.
    pub async fn admit(&self, address: Address) -> Result<bool> {
        Ok(self.store.admit(*address.as_bytes()).await?)
    }

    /// The join string. With `replace`, a new one, and the old one admits nobody any more.
    pub async fn join(&self, replace: bool) -> Result<Join> {
        let secret = self.folder.join_secret(&self.store, replace).await?;
        Ok(Join { host: self.started.relay.clone(), key: self.folder.identity.address(), secret })
    }

    /// Makes `to` a data folder that holds the relay as it is at one moment, on SQLite. A key
    /// that is kept outside the data folder stays there. Returns the number of mailboxes.
    pub async fn backup(&self, to: &Path) -> Result<u64> {
        if fs::read_dir(to).is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(ServerError::NotEmpty(to.into()));
        }
        let _lock = folder::lock(to)?;
        self.folder.join_secret(&self.store, false).await?;
        let copied =
            copy(self.folder.location.clone(), Location::Sqlite(to.join(DATABASE))).await?;

        let settings = Settings { store: None, ..self.settings.clone() };
        if settings.key.is_none() {
            folder::write_key(&to.join(KEY), &self.folder.identity)?;
        }
        let text = toml::to_string(&settings).map_err(std::io::Error::other).map_err(at(to))?;
        folder::replace(&to.join(Settings::FILE), &text)?;
        let (relay, key) = (self.started.relay.clone(), self.started.key.clone());
        Started { relay, key, postgres: false }.write(to)?;
        Ok(copied)
    }

    /// Copies every mailbox into an empty PostgreSQL database, in one transaction. The relay
    /// must be stopped, and its old store is left as it is. Returns the number of mailboxes.
    pub async fn move_to(&self, url: &str) -> Result<u64> {
        let _lock = folder::lock(&self.folder.path)?;
        let to = Location::Postgres(Target::parse(url)?.into());
        Ok(copy(self.folder.location.clone(), to).await?)
    }
}

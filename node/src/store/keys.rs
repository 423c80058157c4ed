//! `keys/`: the identity, its recovery phrase and the sealing keys.

use std::{
    fs,
    path::{Path, PathBuf},
};

use hnode_keys::{Identity, KeyId, Phrase, SealingKey, SealingPublic};
use hnode_protocol::limits::{DAY, RETENTION};
use zeroize::Zeroizing;

use super::{Columns, Db, Store, files};
use crate::error::{At, Error, Result};

/// How long one sealing key is on our card.
const ROTATION: u64 = 7 * DAY;

/// Where the recovery phrase is kept until its owner moves it.
pub(crate) fn phrase_path(home: &Path) -> PathBuf {
    home.join("keys").join("recovery.txt")
}

/// The folder's identity, if it has one.
pub(crate) fn identity(home: &Path) -> Result<Option<Identity>> {
    Ok(seed(&home.join("keys").join("identity.key"))?.map(|seed| Identity::from_seed(&seed)))
}

/// Gives the folder this identity, unless it has one. Returns the one that it has now.
pub(crate) fn install(home: &Path, new: Identity, phrase: Option<&Phrase>) -> Result<Identity> {
    let keys = files::folder(home.join("keys"))?;
    let _alone = files::lock(home, "identity")?;
    if let Some(existing) = identity(home)? {
        return Ok(existing);
    }
    // A phrase with no key beside it is all that is left of an address, or the trace of a crash.
    let kept = phrase_path(home);
    if kept.exists() {
        fs::rename(&kept, keys.join(format!("recovery-{}.txt", super::clock().as_millis())))
            .at(&kept)?;
    }
    if let Some(phrase) = phrase {
        files::write(&kept, phrase.reveal().as_bytes())?;
    }
    files::write(&keys.join("identity.key"), &*new.transport_seed())?;
    Ok(new)
}

fn seed(path: &Path) -> Result<Option<Zeroizing<[u8; 32]>>> {
    if !path.try_exists().at(path)? {
        return Ok(None);
    }
    let bytes = Zeroizing::new(fs::read(path).at(path)?);
    let seed = bytes[..].try_into().map_err(|_| {
        let message = format!(
            "{} is damaged: a key file has 32 bytes. Move it away, then restore",
            path.display()
        );
        Error::new("bad_key", message).next("hnode init --restore")
    })?;
    Ok(Some(Zeroizing::new(seed)))
}

impl Store {
    /// The sealing key with this id, if we still have it.
    pub fn sealing_key(&self, id: KeyId) -> Result<Option<SealingKey>> {
        Ok(seed(&self.sealing_path(&hex::encode(id)))?.map(|seed| SealingKey::from_seed(&seed)))
    }

    /// Whether `key` is young enough to stay on our card.
    pub fn is_current(&self, db: &Db, key: &SealingPublic, now: u64) -> Result<bool> {
        let id = hex::encode(key.id());
        let young = db.value(
            "SELECT EXISTS (SELECT 1 FROM sealing WHERE id = ? AND created + ? > ?)",
            (&id, ROTATION, now),
        )?;
        Ok(young && self.sealing_path(&id).exists())
    }

    /// Makes the next sealing key.
    pub fn rotate(&self, db: &Db, now: u64) -> Result<SealingPublic> {
        let key = SealingKey::generate();
        let public = key.public()?;
        let id = hex::encode(public.id());
        files::write(&self.sealing_path(&id), key.seed())?;
        db.run("INSERT INTO sealing (id, created) VALUES (?, ?)", (id, now))?;
        Ok(public)
    }

    /// To be called when every mailbox has `current` and is empty. Deletes the keys that nothing
    /// unexpired can be sealed to, which is what gives forward secrecy.
    pub fn retire(&self, db: &Db, current: KeyId, now: u64) -> Result<()> {
        let older = "UPDATE sealing SET superseded = ? WHERE superseded IS NULL
                     AND rowid < (SELECT rowid FROM sealing WHERE id = ?)";
        db.run(older, (now, hex::encode(current)))?;
        let spent = "DELETE FROM sealing WHERE superseded + ? <= ? RETURNING id";
        for id in db.all(spent, (RETENTION, now), |row| row.text::<String>("id"))? {
            let path = self.sealing_path(&id);
            if path.exists() {
                fs::remove_file(&path).at(&path)?;
            }
        }
        Ok(())
    }

    fn sealing_path(&self, id: &str) -> PathBuf {
        self.home.join("keys").join(format!("sealing-{id}.key"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sealing_key_serves_a_week_and_goes_thirty_days_after_its_successor() {
        let home = tempfile::tempdir().unwrap();
        install(home.path(), Identity::generate(), None).unwrap();
        let store = Store::open(home.path()).unwrap();
        let checked = store.write(|db| {
            let first = store.rotate(db, 0)?;
            assert!(store.is_current(db, &first, ROTATION - 1)?);
            assert!(!store.is_current(db, &first, ROTATION)?);
            let second = store.rotate(db, ROTATION)?;
            let drained = 100 * DAY;
            for (now, kept) in
                [(drained, true), (drained + RETENTION - 1, true), (drained + RETENTION, false)]
            {
                store.retire(db, second.id(), now)?;
                assert_eq!(store.sealing_key(first.id())?.is_some(), kept);
                assert!(store.sealing_key(second.id())?.is_some());
            }
            Ok(())
        });
        checked.unwrap();
    }
}

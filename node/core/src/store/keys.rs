//! `keys/`: the identity, its recovery phrase and the sealing keys.

use std::{
    fs,
    path::{Path, PathBuf},
};

use hnode_keys::{Identity, KeyId, Phrase, SealingKey};
use zeroize::Zeroizing;

use super::Store;
use crate::{
    error::{At, Error, HomeError, Result},
    os::files,
};

/// The folder that a backup is unpacked in.
pub(crate) const RESTORING: &str = "restoring";

/// Where the recovery phrase is kept until its owner moves it.
pub(crate) fn phrase_path(home: &Path) -> PathBuf {
    home.join("keys").join("recovery.txt")
}

/// The folder's identity, if it has one.
pub(crate) fn identity(home: &Path) -> Result<Option<Identity>> {
    Ok(seed(&home.join("keys").join("identity.key"))?.map(|seed| Identity::from_seed(&seed)))
}

/// The same, or else what is left of one.
pub(crate) fn required(home: &Path) -> Result<Identity> {
    // Asked first, since a new node gets its key before its database.
    let (was_node, phrase) = (home.join("node.db").exists(), phrase_path(home));
    Ok(identity(home)?.ok_or_else(|| match was_node {
        _ if home.join(RESTORING).exists() => HomeError::HalfRestored(home.into()),
        true => {
            HomeError::LostIdentity { home: home.into(), phrase: phrase.exists().then_some(phrase) }
        }
        false => HomeError::NoIdentity(home.into()),
    })?)
}

/// Gives the folder this identity, unless it has one. Returns the one that it has now.
pub(crate) fn install(home: &Path, new: Identity, phrase: Option<&Phrase>) -> Result<Identity> {
    let keys = files::folder(home.join("keys"))?;
    let _alone = files::lock(home, "identity")?;
    if let Some(existing) = identity(home)? {
        return Ok(existing);
    }
    files::restrict(&keys);
    // A phrase with no key beside it is all that is left of an address, or the trace of a crash.
    let kept = phrase_path(home);
    if kept.exists() {
        fs::rename(
            &kept,
            keys.join(format!(
                "recovery-{}.txt",
                std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis()
            )),
        )
        .at(&kept)?;
    }
    if let Some(phrase) = phrase {
        files::write(&kept, phrase.reveal().as_bytes())?;
    }
    files::write(&keys.join("identity.key"), &*new.transport_seed())?;
    Ok(new)
}

/// The id in hex of the sealing key at `path`, if that is one.
pub(crate) fn sealing_id(path: &Path) -> Option<&str> {
    path.file_name()?.to_str()?.strip_prefix("sealing-")?.strip_suffix(".key")
}

fn seed(path: &Path) -> Result<Option<Zeroizing<[u8; 32]>>> {
    if !path.try_exists().at(path)? {
        return Ok(None);
    }
    let bytes = Zeroizing::new(fs::read(path).at(path)?);
    let seed = bytes[..].try_into().map_err(|_| HomeError::DamagedKey(path.into()))?;
    Ok(Some(Zeroizing::new(seed)))
}

impl Store {
    /// The sealing key with this id, if we still have it whole.
    pub fn sealing_key(&self, id: KeyId) -> Result<Option<SealingKey>> {
        match seed(&self.sealing_path(&hex::encode(id))) {
            // It is as good as lost, and senders seal again to the next one.
            Err(Error::Home(HomeError::DamagedKey(_))) => Ok(None),
            seed => Ok(seed?.map(|seed| SealingKey::from_seed(&seed))),
        }
    }

    /// The file of the sealing key whose id is this in hex.
    pub fn sealing_path(&self, id: &str) -> PathBuf {
        self.home.join("keys").join(format!("sealing-{id}.key"))
    }
}

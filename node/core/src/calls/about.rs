//! A folder that some contacts may ask about.
//!
//! The client never works in that folder. It is confined to a copy, which holds only what may be
//! read: no link, no `.env` file, nothing that git ignores, and no history.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{File, Metadata},
    io,
    path::{Path, PathBuf},
};

use hnode_keys::Address;
use hnode_protocol::{limits::MIB, trust::Standing};
use hnode_sessions::real_path;
use walkdir::WalkDir;

use super::{Calls, agent::ANSWERING};
use crate::{
    clients::Agent,
    context::is_env_file,
    error::{At, CallError, Error, Result},
    handoffs::unignored,
    os::files,
    people::People,
    store::Store,
    trust::Standings,
};

/// A larger file is data, which the client would not read.
const MAX_FILE: u64 = 4 * MIB;
/// Each question looks at every file, and the copy takes their space again.
const MAX_FILES: usize = 100_000;
const MAX_BYTES: u64 = 1024 * MIB;

/// A folder, and who may ask about it.
#[derive(Debug)]
pub struct About {
    pub folder: PathBuf,
    pub askers: BTreeSet<Address>,
    /// How many of its files could be read when it was chosen.
    pub files: usize,
}

impl Calls {
    /// Lets the contacts `who` ask `agent` about `folder`.
    pub fn about(&self, agent: Agent, folder: &Path, who: &[String]) -> Result<About> {
        // Codex reads through a shell, which needs the system's own folders.
        if agent != Agent::Claude {
            return Err(CallError::CannotConfine(agent.name()).into());
        } else if !folder.is_dir() {
            return Err(Error::NotAFolder(folder.into()));
        }
        let (folder, home) = (real_path(folder).at(folder)?, &self.store.home);
        let home = real_path(home).at(&**home)?;
        if files::within(&folder, &home).or(files::within(&home, &folder)).is_some() {
            return Err(CallError::AboutOwnFolder { folder, home }.into());
        }
        let contact = |who: &String| {
            let address = People::of(&self.courier).full_address(who)?;
            match self.store.read(|db| db.standing(address))? {
                Standing::Contact => Ok(address),
                _ => Err(CallError::AskerNoContact(who.clone()).into()),
            }
        };
        let askers = who.iter().map(contact).collect::<Result<_>>()?;
        match readable(&folder)?.len() {
            0 => Err(CallError::NothingToRead(folder).into()),
            files => Ok(About { folder, askers, files }),
        }
    }
}

impl About {
    /// Brings the copy up to date, and returns where it is.
    pub(super) fn copy(&self, store: &Store) -> Result<PathBuf> {
        let _alone = files::lock(&store.home, ANSWERING)?;
        let copy = files::folder(copy_in(store))?;
        let mut wanted = readable(&self.folder)?;
        let version = |it: &Metadata| (it.is_file(), it.len(), it.modified().ok());
        for entry in WalkDir::new(&copy).min_depth(1).contents_first(true) {
            let entry = entry.map_err(io::Error::from)?;
            let (path, has) = (entry.path(), entry.metadata().map_err(io::Error::from)?);
            let name = path.strip_prefix(&copy).unwrap_or(path);
            if wanted.get(name).is_some_and(|it| version(it) == version(&has)) {
                wanted.remove(name);
            } else if !has.is_dir() || files::entries(path).next().is_none() {
                files::remove(path)?;
            }
        }
        for (name, about) in wanted {
            // It may have gone since it was listed, or be closed to its owner.
            let Ok(mut from) = File::open(self.folder.join(&name)) else { continue };
            let path = copy.join(name);
            files::folder(path.parent().unwrap_or(&copy))?;
            let mut to = File::create(&path).at(&path)?;
            io::copy(&mut from, &mut to)
                .and_then(|_| to.set_modified(about.modified()?))
                .at(&path)?;
        }
        Ok(copy)
    }
}

/// Removes the copy, for a server that begins or ends.
pub(super) fn remove_copy(store: &Store) -> Result<()> {
    files::remove(&copy_in(store))
}

fn copy_in(store: &Store) -> PathBuf {
    store.home.join(ANSWERING).join("project")
}

/// The files that may be read, by their paths within `folder`.
fn readable(folder: &Path) -> Result<BTreeMap<PathBuf, Metadata>> {
    let described = |name: PathBuf| {
        let about = folder.join(&name).symlink_metadata().ok()?;
        let is_env = name.iter().any(|part| is_env_file(&part.to_string_lossy().to_lowercase()));
        (about.is_file() && about.len() <= MAX_FILE && !is_env).then_some((name, about))
    };
    let all = BTreeMap::from_iter(unignored(folder)?.into_iter().filter_map(described));
    if all.len() > MAX_FILES || all.values().map(Metadata::len).sum::<u64>() > MAX_BYTES {
        return Err(CallError::AboutTooLarge(folder.into()).into());
    }
    Ok(all)
}

#[cfg(test)]
// Where a file of zeros takes no room.
#[cfg(unix)]
mod tests {
    use super::*;

    #[test]
    fn a_large_file_is_left_out_and_a_large_folder_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let make = |name: &str, size| {
            File::create(folder.path().join(name)).unwrap().set_len(size).unwrap()
        };
        let fitting = MAX_BYTES / MAX_FILE;
        (0..fitting).for_each(|number| make(&number.to_string(), MAX_FILE));
        make("data", MAX_FILE + 1);
        assert_eq!(readable(folder.path()).unwrap().len() as u64, fitting);
        make("one more", 1);
        assert!(matches!(readable(folder.path()), Err(Error::Call(CallError::AboutTooLarge(_)))));
    }
}

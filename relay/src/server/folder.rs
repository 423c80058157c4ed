//! A relay's data folder. The key and the join string are kept beside the store, not in it, so
//! that members come back by themselves if the store is lost.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use hnode_keys::Identity;
use hnode_protocol::Host;
use hnode_protocol::relay::JoinSecret;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::{ServerError, Settings};
use crate::private;
use crate::store::{Location, Store, Target};

type Result<T> = std::result::Result<T, ServerError>;

pub(super) const KEY: &str = "relay.key";
pub(super) const DATABASE: &str = "relay.db";
const GENERATION: &str = "join.generation";
const STARTED: &str = "started.toml";

/// How the relay was last started, for the commands that administer it. It holds no secret.
#[derive(Serialize, Deserialize)]
pub(super) struct Started {
    pub relay: Host,
    pub key: Option<PathBuf>,
    pub postgres: bool,
}

impl Started {
    pub fn read(folder: &Path) -> Option<Started> {
        toml::from_str(&fs::read_to_string(folder.join(STARTED)).ok()?).ok()
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        replace(&folder.join(STARTED), &toml::to_string(self).unwrap_or_default())
    }
}

pub(super) struct Folder {
    pub path: PathBuf,
    pub identity: Identity,
    pub location: Location,
}

/// Makes the folder if need be, and keeps other relays out for as long as the file is open.
pub(super) fn lock(path: &Path) -> Result<File> {
    let made = private::missing(path);
    private::folder(path).map_err(at(path))?;
    made.into_iter().for_each(sync_parent);
    let file = File::create(path.join("relay.lock")).map_err(at(path))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(ServerError::InUse(path.into())),
        Err(TryLockError::Error(error)) => Err(at(path)(error)),
    }
}

impl Folder {
    /// Reads the key, making one first if there is none and `create` allows it.
    pub fn open(path: &Path, settings: &Settings, create: bool) -> Result<Folder> {
        let key = settings.key.clone().unwrap_or_else(|| path.join(KEY));
        if create && !key.exists() {
            write_key(&key, &Identity::generate())?;
        }
        let text = Zeroizing::new(fs::read(&key).map_err(at(&key))?);
        let digits = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text).trim_ascii();
        let mut seed = Zeroizing::new([0; 32]);
        hex::decode_to_slice(digits, &mut *seed).map_err(|_| ServerError::BadKey(key))?;
        let location = match &settings.store {
            Some(url) => Location::Postgres(Target::parse(url)?.into()),
            None => Location::Sqlite(path.join(DATABASE)),
        };
        Ok(Folder { path: path.into(), identity: Identity::from_seed(&seed), location })
    }

    /// The secret of the current join string. It follows from the key and from how often it has
    /// been replaced. The folder and the store both keep that count, and the higher one holds:
    /// a cluster agrees, and neither a wipe nor a restore brings an old string back.
    pub async fn join_secret(&self, store: &Store, replace: bool) -> Result<JoinSecret> {
        let file = self.path.join(GENERATION);
        let noted = fs::read_to_string(&file).ok().and_then(|text| text.trim().parse().ok());
        let noted = noted.unwrap_or(0);
        let mut generation = store.join_generation(noted).await?;
        if replace {
            generation = store.join_generation(generation + 1).await?;
        }
        if generation != noted {
            self::replace(&file, &generation.to_string())?;
        }
        let mut secret = JoinSecret([0; 16]);
        let mut derive = blake3::Hasher::new_derive_key("hnode/1 join secret");
        derive.update(&*self.identity.transport_seed()).update(&generation.to_be_bytes());
        derive.finalize_xof().fill(&mut secret.0);
        Ok(secret)
    }
}

/// Never replaces a key: of two relays that start at once, both read the winner's.
pub(super) fn write_key(path: &Path, identity: &Identity) -> Result<()> {
    let text = Zeroizing::new(hex::encode(identity.transport_seed()));
    match staged(path, text.as_bytes()).and_then(|staged| Ok(staged.persist_noclobber(path)?)) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(at(path)(error)),
        _ => {
            sync_parent(path);
            Ok(())
        }
    }
}

pub(super) fn replace(path: &Path, text: &str) -> Result<()> {
    let staged = staged(path, text.trim_end().as_bytes());
    staged.and_then(|staged| Ok(staged.persist(path)?)).map(|_| sync_parent(path)).map_err(at(path))
}

/// Makes a new name survive a power cut. Not every system can sync a folder.
fn sync_parent(path: &Path) {
    let _ = File::open(parent(path)).and_then(|folder| folder.sync_all());
}

/// A synced file that only its owner can read, ready to take the name `path`.
fn staged(path: &Path, line: &[u8]) -> io::Result<tempfile::NamedTempFile> {
    let mut file = tempfile::NamedTempFile::new_in(parent(path))?;
    private::restrict(file.path());
    file.write_all(line)?;
    file.write_all(b"\n")?;
    file.as_file().sync_all()?;
    Ok(file)
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub(super) fn at(path: &Path) -> impl FnOnce(io::Error) -> ServerError {
    move |source| ServerError::File { path: path.into(), source }
}

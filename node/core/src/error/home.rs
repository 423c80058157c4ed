//! Faults of the node's folder: its keys, settings and database.

use std::path::PathBuf;

use hnode_keys::Address;
use hnode_protocol::Host;

use crate::text::{date, size};

#[derive(Debug, thiserror::Error)]
pub enum HomeError {
    #[error("there is no home folder to keep the node in")]
    Nowhere,
    #[error("{} holds no identity", .0.display())]
    NoIdentity(PathBuf),
    /// `phrase` is the file of its recovery phrase, if that is still there.
    #[error("{} holds a node's database, but its keys/identity.key is gone", .home.display())]
    LostIdentity { home: PathBuf, phrase: Option<PathBuf> },
    #[error("{} already holds the identity {address}, which is never overwritten", .home.display())]
    IdentityExists { home: PathBuf, address: Address },
    #[error("{} is damaged: a key file has 32 bytes", .0.display())]
    DamagedKey(PathBuf),
    #[error("a name is one line of at most 64 characters")]
    BadName,
    #[error("{}: {why}", .path.display())]
    BadSettings { path: PathBuf, why: String },
    #[error("this database is format {0}, from a newer release; upgrade hnode")]
    NewerDatabase(usize),
    #[error("{why}")]
    DamagedDatabase { path: PathBuf, why: String },
    #[error(
        "node.db is gone or empty, and with it the handoffs, contacts and relay. A backup has them; without one, the node goes on with none"
    )]
    LostDatabase,
    #[error("a restore into {} was cut short", .0.display())]
    HalfRestored(PathBuf),
    #[error("other users have access to")]
    Exposed(Vec<PathBuf>),
    /// `confirmed` if a relay's clock agrees with ours.
    #[error("it reads {}, but this node has run when it read {}", date(*.now), date(*.latest))]
    Clock { now: u64, latest: u64, confirmed: bool },
    #[error("it reads {}, which is over 10 minutes {} the clock of the relay {relay}", date(*.now), if *.ahead { "ahead of" } else { "behind" })]
    Skew { now: u64, relay: Host, ahead: bool },
    #[error("the stored copy of {name} is missing or damaged ({})", .path.display())]
    MissingBlob { name: String, path: PathBuf },
    #[error("the disk has {} free, and {} is needed", size(*.free), size(*.needed))]
    NoRoom { needed: u64, free: u64 },
    #[error("another hnode process has held {} for a minute, and may be suspended; resume or end it", .0.display())]
    Locked(PathBuf),
    #[error("another hnode process is using the database in {}; let it finish, or end it", .0.display())]
    InUse(PathBuf),
    #[error("there is no home folder for a unit")]
    NoPlaceForUnit,
    #[error("a unit cannot hold a line break, or a path that is not UTF-8")]
    UnitText,
    #[error("{} was not written by hnode, and is left as it is", .0.display())]
    ForeignUnit(PathBuf),
}

//! Faults of the node's folder: its keys, settings and database.

use std::path::PathBuf;

use hnode_keys::Address;

use crate::text::date;

#[derive(Debug, thiserror::Error)]
pub enum HomeError {
    #[error("there is no home folder to keep the node in")]
    Nowhere,
    #[error("{} holds no identity", .0.display())]
    NoIdentity(PathBuf),
    #[error("{} already holds the identity {address}, which is never overwritten", .home.display())]
    IdentityExists { home: PathBuf, address: Address },
    #[error("{} is damaged: a key file has 32 bytes. Move it away, then restore", .0.display())]
    DamagedKey(PathBuf),
    #[error("a name is one line of at most 64 characters")]
    BadName,
    #[error("{}: {why}", .path.display())]
    BadSettings { path: PathBuf, why: String },
    #[error("this database is format {0}, from a newer release; upgrade hnode")]
    NewerDatabase(usize),
    #[error("{why}")]
    DamagedDatabase { path: PathBuf, why: String },
    #[error("other users have access to")]
    Exposed(Vec<PathBuf>),
    #[error(
        "it reads {}, but a key or the newest handoff is dated {}; this clock or its sender's is wrong",
        date(*.now), date(*.latest)
    )]
    Clock { now: u64, latest: u64 },
    #[error("there is no home folder for a unit")]
    NoPlaceForUnit,
    #[error("a unit cannot hold a line break, or a path that is not UTF-8")]
    UnitText,
    #[error("{} was not written by hnode, and is left as it is", .0.display())]
    ForeignUnit(PathBuf),
}

//! Keeping a node healthy for years: the chores that it does by itself, and the owner's commands that
//! delete, back up and restore.

#[cfg(feature = "backup")]
mod backup;
mod chores;
mod delete;
#[cfg(feature = "backup")]
mod restore;
mod space;

use crate::delivery::handle;

pub(crate) use self::chores::when_due;
#[cfg(feature = "backup")]
pub use self::restore::{Suspended, restore};
pub use self::{delete::Deleted, space::Space};

handle! {
    /// What the node's folder holds.
    Upkeep
}

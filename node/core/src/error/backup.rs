//! Why a backup was not written, or not restored.

use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    #[error("a backup holds this node's keys, so it needs a passphrase")]
    NoPassphrase,
    #[error("{} exists and is not a backup under this passphrase, so it is left as it is", .0.display())]
    Exists(PathBuf),
    #[error("{} is inside the node's folder, where it would be lost with it", .0.display())]
    InsideHome(PathBuf),
    #[error("{} is not a backup that hnode wrote", .0.display())]
    NotABackup(PathBuf),
    #[error("this is not the passphrase of {}", .0.display())]
    WrongPassphrase(PathBuf),
    #[error("{} is damaged or cut short ({why}), so nothing was restored", .path.display())]
    Damaged { path: PathBuf, why: String },
    #[error("{} exists, and a backup replaces nothing", .0.display())]
    InTheWay(PathBuf),
}

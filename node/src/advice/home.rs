//! The node's folder, its database and its backups. No advice here may lose anything.

use std::path::PathBuf;

use hnode_core::{
    error::{BackupError, HomeError},
    os::quote,
};
use rusqlite::ErrorCode;

use crate::{Error, error::Kind};

const MAKE_ROOM: &str = "df -h  # then make room on that disk; the node itself is sound";

const SET_CLOCK: &str = match cfg!(target_os = "macos") {
    true => "sudo systemsetup -setusingnetworktime on",
    false => "sudo timedatectl set-ntp true",
};

pub(super) fn home(cause: &HomeError) -> Error {
    use HomeError::*;
    let (coded, quoted) = (|code| Error::new(code, cause), |path: &PathBuf| quote(path.display()));
    match cause {
        Nowhere => coded("no_home").next("hnode --home DIR id"),
        NoIdentity(_) => coded("no_identity").next("hnode init"),
        LostIdentity { phrase, .. } => coded("no_identity").next(format!(
            "hnode init --restore < {}",
            phrase.as_ref().map_or("FILE_WITH_YOUR_RECOVERY_PHRASE".into(), quoted)
        )),
        IdentityExists { .. } => {
            coded("identity_exists").next("hnode --home NEW_FOLDER init --restore")
        }
        DamagedKey(path) => coded("bad_key").next(format!(
            "mv -n {0} {0}.damaged && hnode init --restore  # with your recovery phrase",
            quoted(path)
        )),
        BadName => coded("bad_name").next("hnode init --name NAME"),
        BadSettings { path, .. } => {
            coded("bad_config").next(format!("${{EDITOR:-vi}} {}", quoted(path)))
        }
        NewerDatabase(_) => coded("newer_release"),
        DamagedDatabase { .. } => coded("database").next("hnode doctor --repair"),
        LostDatabase => coded("database")
            .next("hnode --home NEW_FOLDER init --from-backup FILE  # or go on with: hnode inbox"),
        HalfRestored(_) => coded("no_identity").next("hnode init --from-backup FILE"),
        MissingBlob { .. } => coded("damaged")
            .and("; its sender can send it as a new handoff, or a backup may hold it")
            .next("hnode doctor"),
        NoRoom { .. } => coded("disk_full").next(MAKE_ROOM),
        Locked(_) | InUse(_) => coded("busy").next("jobs"),
        Exposed(paths) => {
            let paths = paths.iter().map(quoted).collect::<Vec<_>>().join(" ");
            coded("permissions").and(format!(" {paths}")).next(format!("chmod go-rwx {paths}"))
        }
        Clock { confirmed: true, .. } => {
            coded("clock").and("; the relay agrees with it now").next("hnode inbox")
        }
        Clock { .. } => {
            coded("clock").and(". If it is right now, `hnode inbox` mends that").next(SET_CLOCK)
        }
        Skew { .. } => coded("clock").next(SET_CLOCK),
        NoPlaceForUnit => coded("no_home"),
        UnitText => Error::usage(cause).next("hnode setup service --help"),
        ForeignUnit(path) => coded("bad_settings").next(format!("mv {0} {0}.old", quoted(path))),
    }
}

pub(super) fn database(cause: &rusqlite::Error) -> Error {
    let coded = |code| Error::new(code, cause).of(Kind::Internal);
    match cause.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => coded("disk_full").next(MAKE_ROOM),
        Some(ErrorCode::DatabaseBusy) => coded("database")
            .and(": another hnode process has held it for a minute, and may be suspended; resume or end it")
            .next("jobs"),
        _ => coded("database").next("hnode doctor"),
    }
}

pub(super) fn backup(cause: &BackupError) -> Error {
    use BackupError::*;
    let coded = |code| Error::new(code, cause);
    match cause {
        NoPassphrase => coded("bad_passphrase").next("hnode backup FILE < passphrase.txt"),
        Exists(_) => coded("exists").next("hnode backup NEW_FILE"),
        InsideHome(_) => coded("bad_path").next("hnode backup ~/hnode.age"),
        NotABackup(_) | Damaged { .. } => {
            coded("bad_backup").next("hnode init --from-backup OTHER_FILE")
        }
        WrongPassphrase(path) => coded("bad_passphrase")
            .next(format!("hnode init --from-backup {}", quote(path.display()))),
        InTheWay(_) => coded("exists").next("hnode --home NEW_FOLDER init --from-backup FILE"),
    }
}

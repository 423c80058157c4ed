//! The node's folder, its database and its backups. No advice here may lose anything.

use hnode_core::{
    error::{BackupError, HomeError},
    os::{SHELL, quote, remedies},
};
use rusqlite::ErrorCode;

use crate::{Error, error::Kind};

pub(super) fn home(cause: &HomeError) -> Error {
    use HomeError::*;
    let coded = |code| Error::new(code, cause);
    match cause {
        Nowhere => coded("no_home").next("hnode --home DIR id"),
        NoIdentity(_) => coded("no_identity").next("hnode init"),
        LostIdentity { phrase, .. } => {
            let file = phrase.as_deref().unwrap_or("FILE_WITH_YOUR_RECOVERY_PHRASE".as_ref());
            coded("no_identity").next(SHELL.reading("hnode init --restore", file.display()))
        }
        IdentityExists { .. } => {
            coded("identity_exists").next("hnode --home NEW_FOLDER init --restore")
        }
        DamagedKey(path) => coded("bad_key").next(
            SHELL.then(&SHELL.rename(path.display(), ".damaged"), "hnode init --restore")
                + "  # with your recovery phrase",
        ),
        BadName => coded("bad_name").next("hnode init --name NAME"),
        BadSettings { path, .. } => coded("bad_config").next(remedies::edit(path)),
        NewerDatabase(_) => coded("newer_release"),
        DamagedDatabase { .. } => coded("database").next("hnode doctor --repair"),
        LostDatabase => coded("database")
            .next("hnode --home NEW_FOLDER init --from-backup FILE  # or go on with: hnode inbox"),
        HalfRestored(_) => coded("no_identity").next("hnode init --from-backup FILE"),
        MissingBlob { .. } => coded("damaged")
            .and("; its sender can send it as a new handoff, or a backup may hold it")
            .next("hnode doctor"),
        NoRoom { .. } => coded("disk_full").next(make_room()),
        Locked(_) | InUse(_) => coded("busy").next(remedies::list_processes()),
        Exposed(paths) => {
            let listed: String =
                paths.iter().map(|it| format!(" {}", quote(it.display()))).collect();
            coded("permissions").and(listed).next(remedies::make_private(paths))
        }
        Clock { confirmed: true, .. } => {
            coded("clock").and("; the relay agrees with it now").next("hnode inbox")
        }
        Clock { .. } => coded("clock")
            .and(". If it is right now, `hnode inbox` mends that")
            .next(remedies::SET_CLOCK),
        Skew { .. } => coded("clock").next(remedies::SET_CLOCK),
        NoPlaceForUnit => coded("no_home"),
        UnitText => Error::usage(cause).next("hnode setup service --help"),
        ForeignUnit(path) => coded("bad_settings").next(SHELL.rename(path.display(), ".old")),
    }
}

fn make_room() -> String {
    format!("{}  # then make room on that disk; the node itself is sound", remedies::list_disks())
}

pub(super) fn database(cause: &rusqlite::Error) -> Error {
    let coded = |code| Error::new(code, cause).of(Kind::Internal);
    match cause.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => coded("disk_full").next(make_room()),
        Some(ErrorCode::DatabaseBusy) => coded("database")
            .and(": another hnode process has held it for a minute, and may be suspended; resume or end it")
            .next(remedies::list_processes()),
        _ => coded("database").next("hnode doctor"),
    }
}

pub(super) fn backup(cause: &BackupError) -> Error {
    use BackupError::*;
    let coded = |code| Error::new(code, cause);
    match cause {
        NoPassphrase => coded("bad_passphrase").next(SHELL.pick(
            "hnode backup FILE < passphrase.txt",
            "cmd /c 'hnode backup FILE < passphrase.txt'",
        )),
        Exists(_) => coded("exists").next("hnode backup NEW_FILE"),
        InsideHome(_) => coded("bad_path").next(format!("hnode backup {}/hnode.age", SHELL.home())),
        NotABackup(_) | Damaged { .. } => {
            coded("bad_backup").next("hnode init --from-backup OTHER_FILE")
        }
        WrongPassphrase(path) => coded("bad_passphrase")
            .next(format!("hnode init --from-backup {}", quote(path.display()))),
        InTheWay(_) => coded("exists").next("hnode --home NEW_FOLDER init --from-backup FILE"),
    }
}

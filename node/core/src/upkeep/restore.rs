//! Making a node from a backup. It is unpacked and checked whole before any of it is in place.

use std::{
    fs::File,
    io::{self, BufReader},
    path::{Component, Path},
};

use age::{DecryptError, Decryptor, scrypt::Identity};
use hnode_keys::Address;
use hnode_protocol::{Hash, trust::Grant};

use super::backup::{WORK_FACTOR, secret};
use crate::{
    context::{Context, Explain},
    delivery::RosterMail,
    error::{At, BackupError, Error, HomeError, Result},
    os::{command_line, files},
    store::{Columns, Db, Store, keys},
    trust::{GrantRows, InviteRows, Logged, Standings, TrustLog},
};

/// What the backup allowed, and the restored node does not: it may have been taken back since.
#[derive(Debug)]
pub enum Suspended {
    Grant(Address, Grant),
    /// A repository's snapshots, `full` or in outline.
    Share {
        place: String,
        address: Address,
        full: bool,
    },
    Invite(Hash),
}

/// Gives the folder `home`, which holds no node, the one in the backup at `path`.
pub fn restore(
    home: &Path,
    path: &Path,
    passphrase: &str,
    explain: Explain,
) -> Result<Vec<Suspended>> {
    let home = files::folder(std::path::absolute(home).at(home)?)?;
    let _alone = files::lock(&home, "identity")?;
    if let Some(address) = keys::identity(&home)?.map(|me| me.address()) {
        return Err(HomeError::IdentityExists { home, address }.into());
    }
    // `placing` shows that an earlier try was killed as it moved its files in.
    let (unpacked, placing) = (home.join(keys::RESTORING), home.join("restoring.last"));
    files::remove(&unpacked)?;
    files::restrict(&files::folder(unpacked.join("keys"))?);
    let ready = unpack(path, passphrase, &unpacked).and_then(|()| {
        let me = keys::identity(&unpacked)?.filter(|_| unpacked.join("node.db").exists());
        let me = me.ok_or(BackupError::NotABackup(path.into()))?;
        let suspended = Store::open(Context::new(&unpacked, me, explain)?)?.write(suspend)?;
        files::remove(&unpacked.join("locks"))?;
        let mut names: Vec<_> =
            files::entries(&unpacked).filter_map(|it| Some(it.file_name()?.to_owned())).collect();
        // A folder is a node once it has its key.
        names.sort_by_key(|name| name == "keys");
        let is_in_the_way = |path: &Path| path.is_file() || files::entries(path).next().is_some();
        match names.iter().map(|name| home.join(name)).find(|path| is_in_the_way(path)) {
            Some(path) if !placing.exists() => Err(BackupError::InTheWay(path).into()),
            _ => Ok((suspended, names)),
        }
    });
    let (suspended, names) = ready.or_else(|error| files::remove(&unpacked).and(Err(error)))?;
    files::write(&placing, b"")?;
    for name in names {
        let to = home.join(&name);
        files::remove(&to)?;
        files::rename(&unpacked.join(name), &to).at(&to)?;
        files::sync_parent(&to)?;
    }
    files::remove(&unpacked).and(files::remove(&placing)).map(|()| suspended)
}

fn damaged(path: &Path, why: impl ToString) -> BackupError {
    BackupError::Damaged { path: path.into(), why: why.to_string() }
}

/// The archive in the backup at `path`.
pub(super) fn open(path: &Path, passphrase: &str) -> Result<tar::Archive<impl io::Read + use<>>> {
    let mut identity = Identity::new(secret(passphrase));
    identity.set_max_work_factor(WORK_FACTOR + 2);
    let file = BufReader::new(File::open(path).at(path)?);
    let decryptor = Decryptor::new_buffered(file).ok().filter(Decryptor::is_scrypt);
    let decryptor = decryptor.ok_or(BackupError::NotABackup(path.into()))?;
    let opened = decryptor.decrypt([&identity as _].into_iter()).map_err(|error| match error {
        DecryptError::DecryptionFailed => BackupError::WrongPassphrase(path.into()),
        error => damaged(path, error),
    })?;
    Ok(tar::Archive::new(zstd::Decoder::new(opened)?))
}

fn unpack(path: &Path, passphrase: &str, into: &Path) -> Result<()> {
    let mut archive = open(path, passphrase)?;
    for entry in archive.entries().map_err(|error| damaged(path, error))? {
        let mut entry = entry.map_err(|error| damaged(path, error))?;
        let name = entry.path().map_err(|error| damaged(path, error))?.into_owned();
        let is_inside = name.components().all(|part| matches!(part, Component::Normal(_)));
        if !is_inside || !entry.header().entry_type().is_file() {
            return Err(BackupError::NotABackup(path.into()).into());
        }
        let to = into.join(name);
        files::folder(to.parent().unwrap_or(into))?;
        let mut file = files::beside(&to)?;
        io::copy(&mut entry, &mut file).map_err(|error| match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Error::from(error),
            _ => damaged(path, error).into(),
        })?;
        files::keep(file, &to)?;
    }
    // Only its last piece proves that the file is whole.
    Ok(io::copy(&mut archive.into_inner(), &mut io::sink())
        .map(drop)
        .map_err(|error| damaged(path, error))?)
}

/// Ends every grant, share and open invite, and logs each. The rosters may have moved on too.
fn suspend(db: &Db) -> Result<Vec<Suspended>> {
    db.ask_after_rosters()?;
    let mut suspended = Vec::new();
    for address in db.decided()? {
        suspended
            .extend(db.grants(address)?.into_iter().map(|grant| Suspended::Grant(address, grant)));
    }
    db.run("DELETE FROM grants", [])?;
    suspended.extend(db.all("DELETE FROM shares RETURNING *", [], |row| {
        let (place, address, full) = (row.get("place")?, row.text("address")?, row.get("whole")?);
        Ok(Suspended::Share { place, address, full })
    })?);
    suspended.extend(db.open_invites()?.iter().map(|secret| Suspended::Invite(secret.id())));
    // Also those that seem to have expired, since the clock may be wrong.
    db.run("UPDATE invites SET revoked = 1", [])?;
    for each in &suspended {
        let (address, what) = match each {
            Suspended::Grant(to, it) => {
                (*to, format!("{} in {}", command_line(&it.argv), it.dir.display()))
            }
            Suspended::Share { place, address, .. } => (*address, format!("the share of {place}")),
            Suspended::Invite(id) => (db.address(), format!("invite {:.12}", id.to_string())),
        };
        db.log(address, Logged::Suspended, &what)?;
    }
    Ok(suspended)
}

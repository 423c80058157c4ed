//! Letting one contact run one exact command.

use std::path::Path;

use hnode_keys::Address;
use hnode_protocol::{
    live::MAX_CALL,
    trust::{Grant, Standing},
};

use crate::{
    clients::inside_client,
    delivery::handle,
    error::{At, PeopleError, Result, TooLarge},
    os::{command_line, find_program, program_at, quote},
    store::Db,
    trust::{GrantRows, Standings},
};

handle! {
    /// The commands that contacts may run here.
    Grants
}

impl Grants {
    /// The grant that `argv` in `dir` stands for, to be shown to the owner before [`Grants::grant`].
    pub fn propose(&self, to: Address, mut argv: Vec<String>, dir: &Path) -> Result<Grant> {
        if inside_client() {
            return Err(PeopleError::GrantByAgent.into());
        }
        self.store.read(|db| must_be_contact(db, to))?;
        let dir = hnode_sessions::real_path(dir).at(dir)?;
        if !dir.is_dir() || dir.to_str().is_none() {
            return Err(PeopleError::BadGrantFolder(dir).into());
        }
        let typed = argv.first().cloned().unwrap_or_default();
        // Links are not followed: many programs act by the name that they are called by.
        let found = match typed.contains(std::path::is_separator) {
            true => std::path::absolute(dir.join(&typed)).ok().and_then(|path| program_at(&path)),
            false => find_program(&typed),
        };
        let program =
            found.and_then(|path| path.into_os_string().into_string().ok()).ok_or_else(|| {
                PeopleError::NotAProgram { typed: quote(&typed), has_spaces: typed.contains(' ') }
            })?;
        argv.splice(..1, [program]);
        check_length(&argv)?;
        Ok(Grant { argv, typed, dir })
    }

    /// Records a grant that the owner has approved.
    pub fn grant(&self, to: Address, grant: &Grant) -> Result<()> {
        self.store.consent(&format!("let {to} run {}", command_line(&grant.argv)))?;
        self.store.write(|db| {
            must_be_contact(db, to)?;
            db.add_grant(to, grant)
        })
    }

    /// What `address` may run, and where.
    pub fn of_contact(&self, address: Address) -> Result<Vec<Grant>> {
        self.store.read(|db| db.grants(address))
    }

    /// Ends the grant of `argv`, or every grant if that is empty.
    pub fn revoke(&self, from: Address, argv: &[String]) -> Result<()> {
        self.store.consent(&format!("end a grant of {from}"))?;
        match self
            .store
            .write(|db| db.revoke(from, |grant| argv.is_empty() || grant.covers(argv)))?
        {
            0 => Err(PeopleError::NoSuchGrant(from).into()),
            _ => Ok(()),
        }
    }
}

/// Refuses a command line that no call could hold.
pub(crate) fn check_length(argv: &[String]) -> Result<()> {
    // The rest of a call is an address, a tag and a signature.
    match hnode_protocol::encode(&argv).len() + 32 + 1 + 64 {
        ..=MAX_CALL => Ok(()),
        _ => Err(TooLarge::CommandLine.into()),
    }
}

fn must_be_contact(db: &Db, address: Address) -> Result<()> {
    match db.standing(address)? {
        Standing::Contact => Ok(()),
        standing => Err(PeopleError::GrantNeedsContact { address, standing }.into()),
    }
}

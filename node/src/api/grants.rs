//! Letting one contact run one exact command.

use std::path::Path;

use hnode_keys::Address;
use hnode_protocol::trust::{Grant, Standing};

use super::{Listing, Node, input::check_length};
use crate::{
    agents,
    error::{At, Error, Result},
    store::{
        Db,
        trust::{LogEntry, command_line},
    },
    text,
};

impl Node {
    /// The grant that `argv` in `dir` stands for, to be shown to the owner before [`Node::grant`].
    pub(crate) fn propose_grant(
        &self,
        to: Address,
        mut argv: Vec<String>,
        dir: &Path,
    ) -> Result<Grant> {
        if agents::inside_client() {
            let message = "an agent may not grant commands; run this yourself, in a terminal outside the agent client";
            return Err(Error::new("inside_agent", message).next("hnode trust list"));
        }
        self.store().read(|db| self.must_be_contact(db, to))?;
        let dir = dir.canonicalize().at(dir)?;
        if !dir.is_dir() || dir.to_str().is_none() {
            return Err(Error::new(
                "not_found",
                format!("{} is not a folder with a UTF-8 name", dir.display()),
            ));
        }
        let typed = argv.first().cloned().unwrap_or_default();
        // Links are not followed: many programs act by the name that they are called by.
        let found = match typed.contains(std::path::is_separator) {
            true => {
                std::path::absolute(dir.join(&typed)).ok().filter(|path| agents::is_program(path))
            }
            false => agents::find_program(&typed),
        };
        let program =
            found.and_then(|path| path.into_os_string().into_string().ok()).ok_or_else(|| {
                let hint = if typed.contains(' ') {
                    "; no shell reads the command, so give each argument by itself"
                } else {
                    ""
                };
                Error::new(
                    "not_found",
                    format!("{} is not a program that can be run{hint}", text::quote(&typed)),
                )
                .next("hnode trust exec --help")
            })?;
        argv.splice(..1, [program]);
        check_length(&argv)?;
        Ok(Grant { argv, typed, dir })
    }

    /// Records a grant that the owner has approved.
    pub(crate) fn grant(&self, to: Address, grant: &Grant) -> Result<()> {
        self.consent(|| format!("let {to} run {}", command_line(&grant.argv)))?;
        self.store().write(|db| {
            self.must_be_contact(db, to)?;
            db.add_grant(to, grant)
        })
    }

    /// Ends the grant of `argv`, or every grant if that is empty.
    pub(crate) fn revoke_grant(&self, from: Address, argv: &[String]) -> Result<()> {
        self.consent(|| format!("end a grant of {from}"))?;
        match self
            .store()
            .write(|db| db.revoke(from, |grant| argv.is_empty() || grant.covers(argv)))?
        {
            0 => Err(Error::new("not_found", format!("{from} has no such grant"))
                .next("hnode trust list")),
            _ => Ok(()),
        }
    }

    /// Every change of standing or of grants, and every EXEC attempt, newest first.
    pub(crate) fn trust_log(&self, limit: usize) -> Result<Listing<LogEntry>> {
        self.store().read(|db| db.trust_log(limit)).map(|(items, total)| Listing { items, total })
    }

    fn must_be_contact(&self, db: &Db, address: Address) -> Result<()> {
        match self.courier.standing(db, address)? {
            Standing::Contact => Ok(()),
            standing => {
                let message = format!(
                    "only a contact can be granted a command, and the standing of {address} is {standing}"
                );
                Err(Error::new("not_permitted", message).next(format!("hnode trust add {address}")))
            }
        }
    }
}
